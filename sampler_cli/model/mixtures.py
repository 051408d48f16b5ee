"""Terms of a sum that differ only in their constants, as in a mixture, become one term along an axis of their own."""

from collections.abc import Sequence

from sampler_cli.model.expression import Expression, make
from sampler_cli.program.tree import Axis

FEWEST_STACKED = 8
DEEPEST_STACKED = 60


def alike_terms(terms: Sequence[Expression]) -> list[list[Expression]]:
    """The terms in groups, each of which is worth stacking or has one term."""
    if len(terms) < FEWEST_STACKED:
        return [[term] for term in terms]
    shape_of = _Shapes()
    by_shape: dict[int | None, list[Expression]] = {}
    for term in terms:
        can_stack = term.variables and not term.has_axes and term.depth < DEEPEST_STACKED
        by_shape.setdefault(shape_of[term] if can_stack else None, []).append(term)
    groups = []
    for shape, alike in by_shape.items():
        is_worth_it = shape is not None and len(alike) >= FEWEST_STACKED and len(set(alike)) > 1
        groups += [alike] if is_worth_it else [[term] for term in alike]
    return groups


class _Shapes(dict[Expression, int]):
    """A number for each part, the same for parts that differ only in their constants."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}

    def __missing__(self, part: Expression) -> int:
        args: list[object] = [self[arg] if arg.variables else "/" if arg.kind == "inverse" else "" for arg in part.args]
        if part.kind == "**" and not part.args[1].variables:  # a constant power is quicker, and knows its sign
            args[1] = part.args[1]
        shape = (part.kind, part.text, part.values.tobytes(), *args)
        return self.setdefault(part, self._numbers.setdefault(shape, len(self._numbers)))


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
