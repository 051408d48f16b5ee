"""Flat walls of the support, such as x > 0, a < b or x + y < 1, so that the coordinates can open them out.

For each linear part of a factor, the bounds find the range outside which the factor is zero. So the spelling does not
matter. A curved wall stays a wall, which chains bounce off.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.mcmc.space import End, Opening, Space
from sampler_cli.model import Density
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.program import tree
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.degree import degree
from sampler_cli.program.derivatives import derivative
from sampler_cli.program.interval import Interval
from sampler_cli.program.program import Program
from sampler_cli.program.taylor import outermost, substituted
from sampler_cli.program.tree import Node
from sampler_cli.words import simplest_between

# Walls are looked for within this distance, by cutting into so many pieces until neighbouring floats are left.
FURTHEST, PIECES, CUTS = 1e30, 16, 17
# Elimination can multiply the walls without end. Past this many for each variable, slanted ones stay walls.
MOST_WALLS = 8

_PART = tree.variable("the linear part")


def space_for(density: Density, variables: Sequence[Variable]) -> Space:
    """For some of the density's variables, as scalars. A wall is a row w for which w @ [x, 1] >= 0."""
    size = len(variables)
    ends = [
        np.r_[side * np.eye(size)[i], -side * end]
        for i, variable in enumerate(variables)
        for side, end in zip((1, -1), variable.domain, strict=True)
        if np.isfinite(end) and not variable.discrete
    ]
    found = (
        [] if density.form.sign.is_number and density.form.real.is_number else list(_walls(density.model, variables))
    )
    if not found:
        return Space.of(variables)
    walls = np.array([*ends, *found])
    return (
        _eliminated(walls, variables)
        or _eliminated(walls[np.count_nonzero(walls[:, :-1], axis=1) == 1], variables)
        or Space.of(variables)
    )


def _walls(model: Model, variables: Sequence[Variable]) -> Iterator[Array]:
    names = {variable.name for variable in variables if not variable.discrete}
    lower = Lowering(model.variables)
    scalars = {scalar.name: scalar for variable in model.variables for scalar in variable.scalars()}
    wanted = {variable.name for variable in model.variables if variable.names[0] in names}
    for whole in model.factors:
        if not (lower(whole).sign.names | lower(whole).real.names) & wanted:
            continue
        unrolled = Model(tuple(each for each in model.variables if each.name in whole.variables), whole, "").unrolled()
        for form in map(Lowering(unrolled.variables), unrolled.factors):
            roots = [substituted(root, _as_difference) for root in (form.sign, form.real)]
            for part in outermost(roots, lambda node: node.names <= names and _is_linear(node)):
                slopes = [derivative(part, variable.node) for variable in variables]
                offset = substituted(part, lambda node: tree.ZERO if node.names and not node.op else None)
                if all(slope.is_number for slope in slopes):
                    inputs = [scalars[name] for name in sorted(roots[0].names | roots[1].names)]
                    for side, end in _ends([substituted(root, {part: _PART}.get) for root in roots], inputs):
                        yield side * np.array([*(slope.value for slope in slopes), offset.value - end])


def _is_linear(node: Node) -> bool:
    return not node.axis and degree(node, node.names) == 1


def _as_difference(node: Node) -> Node | None:
    if node.op and node.op in (tree.less, tree.at_most) and all(map(_is_linear, node.args)):
        return node.op(node.args[0] - node.args[1], 0.0)
    return None


def _ends(roots: list[Node], inputs: list[Variable]) -> Iterator[tuple[int, float]]:
    """Of the range of the linear part outside which the factor with this sign and realness is zero."""
    bounds = Bounds(Program(roots, [_PART, *(variable.node for variable in inputs)]))
    for side in (1, -1):

        def vanishes(ends: Array, side: int = side) -> Array:
            beyond = np.sort([np.full(len(ends), -side * np.inf), side * ends], axis=0)
            others = [Interval(*(np.full(len(ends), end) for end in variable.domain)) for variable in inputs]
            sign, real = bounds(Interval(*beyond), *others)
            return np.asarray((real.hi == 0) | ((sign.lo == 0) & (sign.hi == 0)))

        if list(vanishes(np.array([-FURTHEST, FURTHEST]))) == [True, False]:
            hi = int(np.float64(FURTHEST).view(np.int64))
            lo = -hi
            for _ in range(CUTS):
                cuts = [lo + (hi - lo) * k // PIECES for k in range(PIECES + 1)]
                last = np.count_nonzero(vanishes(_floats(cuts[1:-1])))
                lo, hi = cuts[last], cuts[last + 1]
            # Bounds are rounded outwards, and a pole at the wall needs the wall where it is.
            yield side, side * simplest_between(*_floats([lo, hi + PIECES]).tolist())


def _floats(ranks: list[int]) -> Array:
    """By their places in the order of all floats."""
    return np.asarray(np.sign(ranks) * np.abs(ranks).view(np.float64))


def _eliminated(walls: Array, variables: Sequence[Variable]) -> Space | None:
    """The ends of each variable given the earlier ones, by Fourier-Motzkin elimination."""
    narrowed, linked = list(variables), []
    for i in reversed(range(len(variables))):
        scaled = np.unique(walls[walls[:, i] != 0] / np.abs(walls[walls[:, i] != 0, i, None]), axis=0)
        lower, upper = scaled[scaled[:, i] > 0], scaled[scaled[:, i] < 0]
        implied = (lower[:, None] + upper).reshape(-1, walls.shape[1])
        walls = np.vstack([walls[walls[:, i] == 0], implied[implied[:, :-1].any(1)]])
        lo = np.max(-lower[~lower[:, :i].any(1), -1], initial=variables[i].domain[0])
        hi = np.min(upper[~upper[:, :i].any(1), -1], initial=variables[i].domain[1])
        if len(walls) > MOST_WALLS * len(variables) or lo >= hi:
            return None
        narrowed[i] = replace(variables[i], domain=(lo, hi))
        if scaled[:, :i].any():
            earlier = np.arange(len(variables)) < i
            sides = ((1, -lower), (-1, upper))
            ends = tuple(End(side, forms[:, -1:], forms[:, :-1] * earlier) for side, forms in sides if len(forms))
            linked.append(Opening(np.array([i]), ends))
    return Space.of(narrowed, linked[::-1])
