"""Indexed variables as one variable for each element, so that elements that do not depend on each other show it."""

from collections.abc import Iterable

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.model.expression import REDUCTIONS, Expression, make, number, product, rewrite, total
from sampler_cli.model.variables import Variable
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import Axis


def unroll(expression: Expression, variables: Iterable[Variable]) -> Expression:
    elements = {
        variable.name: [scalar.expression for scalar in variable.scalars()] for variable in variables if variable.axis
    }

    def at(body: Expression, places: Array) -> Expression:
        """The body on some places of its axis, at all of which each indexed variable has one element."""
        assert body.axis
        part_axis = Axis(f"{body.axis.name} from {places[0] + 1}", len(places))

        def rule(part: Expression) -> Expression:
            if part.axis and part.kind == "variable":
                return elements[part.text][int(places[0])]
            if part.axis and part.kind == "gather":
                return elements[part.args[0].text][int(part.values[places[0]])]
            if part.kind == "column":
                return make("column", text=part.text, over=part_axis, values=part.values[places])
            return part

        return rewrite(body, rule, _runs_along)

    def rule(part: Expression) -> Expression:
        if part.kind == "gather" and not part.axis:
            return elements[part.args[0].text][int(part.values[0])]
        if part.kind not in REDUCTIONS or not (indices := _indices(part.args[0])):
            return part
        pieces = []
        for places in _places_alike(indices):
            piece = at(part.args[0], places)
            if piece.axis or len(places) > 1:
                piece = make(part.kind, piece, over=piece.axis or Axis("like rows", len(places)))
            pieces.append(piece)
        return total(pieces) if part.kind == "sum" else product(pieces)

    return rewrite(expression, rule) if elements else expression


def at_place(body: Expression, i: int) -> Expression:
    """Its value at one place of its axis."""

    def rule(part: Expression) -> Expression:
        if part.axis and part.kind == "variable":
            return make("gather", part, values=np.array([i]))
        if part.axis and part.kind == "gather":
            return make("gather", *part.args, values=part.values[i : i + 1])
        return number(float(part.values[i])) if part.kind == "column" else part

    return rewrite(body, rule, _runs_along)


def _runs_along(part: Expression) -> bool:
    return part.axis is not None and part.kind != "gather"


def _indices(body: Expression) -> list[Array]:
    """For each indexed variable that runs along the body's axis, its element at each place."""
    parts = [part for part in in_order([body], lambda part: part.args if _runs_along(part) else ()) if part.axis]
    return [
        part.values if part.kind == "gather" else np.arange(part.axis.size)
        for part in parts
        if part.axis and part.kind in ("gather", "variable")
    ]


def _places_alike(indices: list[Array]) -> list[Array]:
    _, group, counts = np.unique(np.stack(indices, axis=1), axis=0, return_inverse=True, return_counts=True)
    return np.split(np.argsort(group, kind="stable"), np.cumsum(counts)[:-1])
