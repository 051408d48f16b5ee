"""An expression as a product of factors with as few variables each as its spelling allows.

Logarithms turn factors into terms and `exp` turns them back, so the two are split together.
"""

from collections.abc import Callable, Sequence
from functools import cache

from sampler_cli.model.expression import Expression, call, make, number, product, total
from sampler_cli.model.scope import as_formula

# Splitting is recursive, and leaves whole what lies deeper than this.
DEEPEST = 100

_ZERO, _MINUS_ONE, _MINUS_INFINITY = number(0), number(-1), number(-float("inf"))


def factorise(expression: Expression, may_be_negative: Callable[[Expression], bool]) -> list[Expression]:
    """`may_be_negative` is asked of the parts under a root or a logarithm: sqrt(x*y) is not sqrt(x)*sqrt(y)."""

    def spreads(parts: Sequence[Expression]) -> bool:
        return len(parts) > 1 and sum(map(may_be_negative, parts)) <= 1

    @cache
    def factors(whole: Expression, depth: int) -> list[Expression]:
        if len(whole.variables) < 2 or depth > DEEPEST:
            return [whole]
        kind, args, function = whole.kind, whole.args, whole.text if whole.kind == "call" else ""
        depth += 1
        if kind in ("*", "&"):
            found = []
            for arg in args:
                if arg.kind == "inverse":
                    found += [product([], [part]) for part in factors(arg.args[0], depth)]
                else:
                    found += factors(arg, depth)
            return found
        if kind == "negate":
            return [_MINUS_ONE, *factors(args[0], depth)]
        if kind == "+":
            return _with_common_factors(whole, [factors(term, depth) for term in args])
        if kind == "prod" or function == "abs":
            return [whole.with_args([part]) for part in factors(args[0], depth)]
        if function == "exp":
            return [call("exp", term) for term in terms(args[0], depth)]
        if kind == "**" and not args[0].variables and not may_be_negative(args[0]):
            return [make("**", args[0], term) for term in terms(args[1], depth)]
        if kind == "**":
            parts = factors(args[0], depth)
            return [make("**", part, args[1]) for part in parts] if _is_whole(args[1]) or spreads(parts) else [whole]
        if branch := _only_branch(whole, _ZERO):
            return factors(product(branch), depth)
        definition = as_formula(whole, may_be_negative)
        return factors(definition, depth) if definition else [whole]

    @cache
    def terms(whole: Expression, depth: int) -> list[Expression]:
        if len(whole.variables) < 2 or depth > DEEPEST:
            return [whole]
        kind, args = whole.kind, whole.args
        depth += 1
        if kind == "+":
            return [term for arg in args for term in terms(arg, depth)]
        if kind in ("negate", "sum"):
            return [whole.with_args([term]) for term in terms(args[0], depth)]
        if kind == "*":
            widest = max(range(len(args)), key=lambda i: len(args[i].variables) * (args[i].kind != "inverse"))
            return [whole.with_args([*args[:widest], term, *args[widest + 1 :]]) for term in terms(args[widest], depth)]
        if kind == "call" and whole.text == "log":
            parts = factors(args[0], depth)
            return [call("log", part) for part in parts] if spreads(parts) else [whole]
        if branch := _only_branch(whole, _MINUS_INFINITY):
            return terms(total([call("log", branch[0]), branch[1]]), depth)
        return [whole]

    return factors(expression, 0)


def _is_whole(exponent: Expression) -> bool:
    size = exponent.args[0] if exponent.kind == "negate" else exponent
    return size.kind == "number" and float(size.text).is_integer()


def _only_branch(part: Expression, nothing: Expression) -> list[Expression] | None:
    """Of a choice between something and nothing: the test for something, and that."""
    if part.kind != "call" or part.text != "where" or not part.args[0].is_test:
        return None
    test, yes, no = part.args
    if no is nothing:
        return [test, yes]
    if yes is not nothing:
        return None
    failures = [make("~", arg) for arg in test.args] if test.kind == "|" else []
    return [make("&", *failures) if failures else make("~", test), no]


def _with_common_factors(whole: Expression, products: list[list[Expression]]) -> list[Expression]:
    """A sum of products, with the factors that all share taken out."""
    common = [
        part for part in dict.fromkeys(products[0]) if part.variables and all(part in other for other in products)
    ]
    if not common:
        return [whole]
    rests = [list(parts) for parts in products]
    for rest in rests:
        for part in common:
            rest.remove(part)
    return [*common, total([product(rest) for rest in rests])]
