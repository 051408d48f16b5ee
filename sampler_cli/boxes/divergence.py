"""Infinite integrals, found along rays.

Let k of the variables go together towards infinity or a pole, at distance r, in a direction that is not special.
The mass per unit of log r is then r**k times f. If that has stopped falling at the end of the floats, there is a
whole cone along which the integral diverges.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import FURTHEST, Boxes
from sampler_cli.boxes.splitting import at_floor
from sampler_cli.errors import BadInput
from sampler_cli.survey.cells import POINT_POSITION
from sampler_cli.words import direction_text, number_text, simplest_between

DIRECTIONS = 32
# Pairs of distances, the more extreme last: towards infinity, the same for integers, and in floats from a pole.
FAR, FAR_INTEGERS, CLOSE = (1e140, 1e280), (2.0**44, 2.0**52), (2.0**26, 2.0**14)
# A fall of the log mass by less than this, between the two, is rounding.
LEVEL, LEVEL_AT_POLE = 1e-6, 0.01
# A logarithm this large has grown faster than any power.
EXPLODED = 1e100
# A logarithm larger than this has too few digits to show that fall.
LEGIBLE = 1e10
# Boxes to try, and the least that their other sides must measure.
MOST_POLES, ROOM = 16, 1e-5


class Divergent(BadInput):
    def __init__(self, atlas: Atlas, how: str, advice: str) -> None:
        super().__init__(f"the {'sum' if atlas.integer.all() else 'integral'} is infinite: {how}.\n{advice}")


def _directions(size: int) -> Array:
    """Fixed, so that a run repeats; with every pattern of signs, if there are few."""
    sizes = np.random.Generator(np.random.SFC64(size)).uniform(0.2, 1.0, (size, DIRECTIONS))
    return np.asarray(sizes * (1 - 2 * (np.arange(DIRECTIONS) >> np.arange(size)[:, None] % 5 & 1)))


def _subsets(rows: Sequence[int]) -> Iterator[list[int]]:
    return (list(subset) for size in range(1, len(rows) + 1) for subset in combinations(rows, size))


def refuse_tails(atlas: Atlas, base: Array) -> None:
    """`base` is a point where f is not zero: the variables that stay are held there."""
    density = atlas.density
    lo, hi = np.array(density.domain).T[..., None]
    subsets = list(_subsets(np.flatnonzero(np.isinf(hi - lo)).tolist()))
    if not subsets:
        return
    points = np.tile(base[:, None, None, None], (1, len(subsets), 2, DIRECTIONS))
    powers = np.empty((len(subsets), 2, 1))
    for i, rows in enumerate(subsets):
        distances = np.array(FAR_INTEGERS if atlas.integer[rows].any() else FAR)[:, None]
        directions = _directions(len(rows))
        directions = np.where(
            lo[rows] > -np.inf, np.abs(directions), np.where(hi[rows] < np.inf, -np.abs(directions), directions)
        )
        points[rows, i] = np.round(directions[:, None] * distances)
        powers[i] = len(rows) * np.log(distances)
    low, high, _ = density.over_boxes(points, points)
    inside = ((lo[..., None, None] <= points) & (points <= hi[..., None, None])).all(axis=(0, 2))
    level = ((low + powers)[:, 1] >= (high + powers)[:, 0] - LEVEL) & (low[:, 0] > -np.inf)
    for i, j in np.argwhere(inside & (level | (low[:, 1] > EXPLODED)))[:1]:
        raise spreading(atlas, {row: points[row, i, 1, j] for row in subsets[i]}, is_cone=True)


def spreading(atlas: Atlas, far: dict[int, float], is_cone: bool = False) -> Divergent:
    """`far` has the values of the variables that are far out, by their rows."""
    names = [atlas.density.names[row] for row in far]
    if is_cone or len(far) == 1:
        moves = [f"{name} goes to {'inf' if x > 0 else '-inf'}" for name, x in zip(names, far.values(), strict=True)]
        where = f"as {' and '.join(moves)}"
    else:
        where = direction_text(names, list(far.values()))
    return Divergent(atlas, f"the mass does not fall off {where}", f"Try a finite --domain, such as {names[0]}=LO:HI")


def refuse_poles(atlas: Atlas, boxes: Boxes, base: Array) -> None:
    """Poles lie in the boxes that are stuck without an upper bound. Rays start as near the base as each allows."""
    poles = boxes.take(boxes.stuck & (boxes.high == np.inf))
    sizes = np.where(at_floor(poles, atlas.integer), 1.0, np.minimum(poles.hi - poles.lo, 1.0))
    # In a thinner box, rays would start so near another pole that both count.
    roomy = np.flatnonzero(sizes.min(axis=0, initial=1.0) > ROOM)
    poles = poles.take(roomy[np.argsort(-np.log(sizes[:, roomy]).sum(axis=0), kind="stable")[:MOST_POLES]])
    closest = at_floor(poles, atlas.integer) & ~atlas.integer
    holds_base = (poles.lo + ROOM < base[:, None]) & (base[:, None] < poles.hi - ROOM)
    inward = np.minimum(poles.hi - poles.lo, 1.0) * POINT_POSITION
    starts = np.where(holds_base, base[:, None], np.where(poles.hi > 0, poles.lo + inward, poles.hi - inward))
    starts = np.where(atlas.integer, np.floor(starts), starts)
    lo, hi = np.array(atlas.density.domain).T[..., None]
    for i in np.flatnonzero(closest.any(axis=0)):
        rows, start = np.flatnonzero(closest[:, i]), starts[:, i]
        unit = max(np.spacing(np.abs(start[rows])).max(), 1 / FURTHEST)
        points = np.tile(start[:, None, None], (1, 2, DIRECTIONS))
        points[rows] += _directions(len(rows))[:, None] * np.array(CLOSE)[:, None] * unit
        flat = points.reshape(len(start), -1)
        if not poles.chart[i]:
            flat = flat[:, np.tile(((lo <= flat) & (flat <= hi)).all(axis=0).reshape(2, -1).all(axis=0), 2)]
        which = np.full(flat.shape[1], i)
        logs = atlas.at(flat, poles.chart[which], poles.branch[:, which])[1]
        outer, inner_mass = logs.reshape(2, -1) + len(rows) * np.log(CLOSE)[:, None]
        if np.count_nonzero((np.abs(outer) < LEGIBLE) & (inner_mass >= outer - LEVEL_AT_POLE)) > len(outer) // 8:
            place = pole_text(atlas, poles.take(np.array([i])))
            raise Divergent(
                atlas,
                f"the density has a pole at {place} that holds no finite mass",
                "Try a --domain that stays away from it.",
            )


def pole_text(atlas: Atlas, box: Boxes, fine: Array | None = None) -> str:
    """Where one box lies, by its finest sides."""
    rows = np.flatnonzero((at_floor(box, atlas.integer) & ~atlas.integer if fine is None else fine)[:, 0])
    names = list(atlas.density.names)
    if number := int(box.chart[0]):
        chart = atlas.charts[number - 1]
        names[chart.row] = repr(chart.u)
    values = []
    for row in rows if len(rows) else range(len(names)):
        lo, hi = float(box.lo[row, 0]), float(box.hi[row, 0])
        slack = 64 * np.spacing(max(hi, -lo)) + (FURTHEST**-0.8 if len(rows) else 0.0)
        values.append(f"{names[row]} = {number_text(simplest_between(lo - slack, hi + slack))}")
    return ", ".join(values)
