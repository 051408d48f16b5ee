"""A step up less a step down, as in f*(x > 0) - f*(x > 1), becomes f times a window.

Bounds on a difference of rounded terms never close to zero, but steps are whole numbers, and cancel exactly.
"""

from collections import defaultdict

from sampler_cli.model.expression import Expression, make, number, product, total

_HALF = make("inverse", number(2))


def with_windows(part: Expression) -> Expression:
    """The same sum, with the terms collected that differ only in their steps and signs."""
    if not any(_is_step(factor) for term in part.args for factor in _factors(term)[1]):
        return part
    groups = defaultdict(list)
    for term in part.args:
        is_negated, factors = _factors(term)
        height, steps = _parted(factors)
        groups[height].append((term, is_negated, make("negate", steps) if is_negated else steps))
    terms: list[Expression] = []
    for height, group in groups.items():
        typed, signs, signed_steps = zip(*group, strict=True)
        if height and len(set(signs)) == 2 and any(steps.variables for steps in signed_steps):
            terms.append(product([total(signed_steps), *height]))
        else:
            terms += typed
    return part if len(terms) == len(part.args) else total(terms)


def _is_step(factor: Expression) -> bool:
    return factor.is_test or (factor.is_step and factor.kind == "call")


def _factors(term: Expression) -> tuple[bool, tuple[Expression, ...]]:
    """Whether a minus sign leads it, and its factors without that sign."""
    if term.kind == "negate":
        is_negated, factors = _factors(term.args[0])
        return not is_negated, factors
    if term.kind != "*":
        return False, (term,)
    first, *rest = term.args
    return (True, (*first.args, *rest)) if first.kind == "negate" else (False, term.args)


def _parted(factors: tuple[Expression, ...]) -> tuple[tuple[Expression, ...], Expression]:
    """Those that are no steps, and the product of the steps."""
    height, steps = [], []
    for factor in factors:
        if _is_step(factor) and factor.text == "heaviside":
            steps.append(make("+", *(make(kind, *factor.args, number(0)) for kind in (">", ">="))))
            height.append(_HALF)
        elif _is_step(factor):
            steps.append(factor)
        else:
            height.append(factor)
    height.sort(key=lambda factor: factor is _HALF)
    return tuple(height), product(steps)
