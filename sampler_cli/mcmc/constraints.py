"""Reading constraints out of the formula, so that the chains' coordinates can open them out like a stated domain.

Two kinds are common enough: a variable that keeps one sign, and shares that add up to less than one. Any other
constraint stays a wall that chains bounce off. Each is used only if the bounds prove the density zero beyond it.
"""

from collections.abc import Iterator

import numpy as np

from sampler_cli.arrays import SMALLEST, Array
from sampler_cli.mcmc.space import Simplex, Space
from sampler_cli.model import Density, Flag
from sampler_cli.program import elementary, tree
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.derivatives import derivative
from sampler_cli.program.interval import Interval
from sampler_cli.program.order import in_order
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.program.tree import Node

MOST_TESTS = 200


def has_edges(density: Density) -> bool:
    """Whether the formula itself may be zero or without a value somewhere."""
    return not (density.form.sign.is_number and density.form.real.is_number)


def space_for(density: Density) -> Space:
    domain = _narrowed_by_sign(density)
    simplexes: list[Simplex] = []
    planes = dict(_planes(density, domain[:, 0]))
    for slopes in planes.values():
        rows = np.flatnonzero(slopes)
        alike = [test for test, other in planes.items() if np.allclose(other, slopes, rtol=1e-14, atol=0)]
        free = not any(np.isin(rows, simplex.rows).any() for simplex in simplexes)
        beyond = np.where(slopes > 0, domain[:, 0] + 2 / slopes, 0.0)
        if free and _vanishes(density, domain, alike, beyond):
            simplexes.append(Simplex(rows, domain[rows, :1], 1 / slopes[rows, None]))
    return Space.opened(domain.tolist(), simplexes, _in_bands(density, domain))


def _in_bands(density: Density, domain: Array) -> list[int]:
    """Variables in a test such as abs(x - y) < 1e-4, if their domains differ: opening those out would bend the band."""
    rows: list[int] = []
    for test in in_order([density.form.sign, density.form.real]):
        if test.op in (tree.less, tree.at_most) and any(arg.op is elementary.absolute for arg in test.args):
            among = [i for i, name in enumerate(density.names) if name in test.names]
            rows += among if (domain[among] != domain[among[0]]).any() else []
    return rows


def _narrowed_by_sign(density: Density) -> Array:
    """The domain as rows (lo, hi), cut at zero wherever the density vanishes on one side."""
    domain = np.array(density.domain)
    for i in np.flatnonzero((domain[:, 0] < 0) & (domain[:, 1] > 0)) if has_edges(density) else ():
        lows, highs = np.repeat(domain[:, :1], 2, axis=1), np.repeat(domain[:, 1:], 2, axis=1)
        highs[i, 0], lows[i, 1] = -SMALLEST, SMALLEST
        empty = density.over_boxes(lows, highs).flags & (Flag.ZERO | Flag.MAYBE_FAULTY) == Flag.ZERO
        if empty.sum() == 1:
            domain[i, empty.argmax()] = 0.0
    return domain


def _planes(density: Density, corner: Array) -> Iterator[tuple[Node, Array]]:
    """The tests that change their answer where slopes @ (x - corner) = 1, for several slopes above zero."""
    nodes = in_order([density.form.sign, density.form.real])
    tests = [node for node in nodes if node.op in (tree.less, tree.at_most, elementary.sign)]
    for test in [test for test in tests if len(test.names) > 1 and not test.axis][:MOST_TESTS]:
        excess = test.args[0] - test.args[1] if test.args[1:] else test.args[0]
        gradient = [derivative(excess, variable) for variable in density.inputs]
        if all(slope.is_number for slope in gradient) and not excess.traits & ~tree.CONTINUOUS:
            slopes = np.array([slope.value for slope in gradient])
            slopes /= -_values(density, [excess], np.where(slopes != 0, corner, 0.0))[0]
            if np.isfinite(slopes).all() and slopes.min() >= 0 and np.count_nonzero(slopes) > 1:
                yield test, slopes


def _vanishes(density: Density, domain: Array, tests: list[Node], point: Array) -> bool:
    """Whether the density is zero wherever these tests answer as they do at this point."""
    roots = [density.form.sign, density.form.real]
    known = dict(zip(tests, map(tree.constant, _values(density, tests, point)), strict=True))
    for node in in_order(roots):
        if node not in known:
            known[node] = node.op(*(known[arg] for arg in node.args)) if node.op else node
    inside = Space.plain(domain.tolist())
    sign, real = Bounds(Program([known[root] for root in roots], density.inputs))(*map(Interval, inside.lo, inside.hi))
    return bool(real.hi[0] == 0 or (sign.lo[0] == sign.hi[0] == 0))


def _values(density: Density, nodes: list[Node], point: Array) -> list[float]:
    return [float(value[0]) for value in Points(Program(nodes, density.inputs))(*point[:, None])]
