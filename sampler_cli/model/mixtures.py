"""Terms of a sum that differ only in their constants, as in a mixture, become one term along an axis of their own."""

from collections.abc import Sequence

from sampler_cli.model.expression import Expression, make, rewrite
from sampler_cli.program.tree import Axis

FEWEST_STACKED = 8
DEEPEST_STACKED = 60

_ANY_CONSTANT = make("constant", text="any")


def alike_terms(terms: Sequence[Expression]) -> list[list[Expression]]:
    """The terms in groups, each of which is worth stacking or has one term."""
    if len(terms) < FEWEST_STACKED:
        return [[term] for term in terms]
    shapes: dict[Expression, list[Expression]] = {}
    for term in terms:
        can_stack = term.variables and not term.has_axes and term.depth < DEEPEST_STACKED
        shapes.setdefault(_shape(term) if can_stack else term, []).append(term)
    groups = []
    for alike in shapes.values():
        groups += [alike] if len(alike) >= FEWEST_STACKED and alike[0] not in shapes else [[term] for term in alike]
    return groups


def _shape(term: Expression) -> Expression:
    """The term without its constants. Exponents stay, since a constant power is quicker and knows its sign."""

    def blank(arg: Expression) -> Expression:
        if arg.variables:
            return arg
        return make("inverse", _ANY_CONSTANT) if arg.kind == "inverse" else _ANY_CONSTANT

    def blanked(part: Expression) -> Expression:
        return part if part.kind == "**" and part.args[0].variables else part.with_args(map(blank, part.args))

    return rewrite(term, lambda part: blanked(part) if part.variables else part, lambda part: part.variables)


def stacked(terms: Sequence[Expression], axis: Axis) -> Expression:
    """The sum of terms that are alike."""
    done: dict[tuple[Expression, ...], Expression] = {}

    def stack(parts: tuple[Expression, ...]) -> Expression:
        first = parts[0]
        if all(part is first for part in parts):
            return first
        if not first.variables and first.kind != "inverse":
            return make("stack", *parts, over=axis)
        if parts not in done:
            done[parts] = first.with_args(map(stack, zip(*(part.args for part in parts), strict=True)))
        return done[parts]

    return make("sum", stack(tuple(terms)), over=axis)
