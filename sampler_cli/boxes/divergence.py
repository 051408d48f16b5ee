"""Infinite integrals, found along rays.

Let k of the variables go together towards infinity or a pole, at distance r, in a direction that is not special.
The mass per unit of log r is then r**k times f. If that has stopped falling at the end of the floats, there is a
whole cone along which the integral diverges.
"""

from itertools import combinations

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import FURTHEST, Boxes, across_pole
from sampler_cli.boxes.refusals import pole_text
from sampler_cli.errors import BadInput
from sampler_cli.survey.cells import POINT_POSITION
from sampler_cli.words import direction_text

DIRECTIONS = 32
# Distances, the most extreme last: towards infinity, the same for integers, and in floats from a pole.
FAR, FAR_INTEGERS, CLOSE = (1e140, 1e280), (2.0**44, 2.0**52), (2.0**26, 2.0**20, 2.0**14)
# A fall of the log mass by less than this, between the last two, is rounding.
LEVEL, LEVEL_AT_POLE = 1e-6, 0.01
# Of the rise in the log mass from one distance to the next: a loss that a power law could not show.
FLATTENING = 0.5
# A logarithm beyond the first size has too few digits to show that fall; beyond the second, it has outgrown any power.
LEGIBLE, EXPLODED = 1e10, 1e100
# Mass has piled up at the end of the floats, or of the integers that they hold, if its bulk lies beyond these.
PILED_UP, PILED_UP_INTEGERS = FURTHEST**0.98, LARGEST_INTEGER / 16
# Boxes at poles to try, and the least that their other sides must measure: in a thinner box, rays would start so near
# another pole that both count.
MOST_POLES, ROOM = 16, 1e-5


def refuse_divergence(atlas: Atlas, boxes: Boxes) -> None:
    if boxes.log_total == -np.inf:
        return
    base = atlas.heaviest_point(boxes)
    refuse_tails(atlas, base)
    _refuse_poles(atlas, boxes, base)
    ends = np.where(atlas.integer[:, 0], PILED_UP_INTEGERS, PILED_UP)
    if (np.abs(base) > ends).any():  # along a ridge or a funnel, too thin for a ray to follow
        raise _endless_along(atlas, np.where(np.abs(base) > np.sqrt(ends), base, 0.0))


def _infinite(atlas: Atlas, cause: str) -> BadInput:
    return BadInput(f"the {'sum' if atlas.integer.all() else 'integral'} is infinite: {cause}")


def _endless(atlas: Atlas, where: str, name: str) -> BadInput:
    return _infinite(atlas, f"the mass does not fall off {where}.\nTry a finite --domain, such as {name}=LO:HI")


def _endless_along(atlas: Atlas, direction: Array) -> BadInput:
    direction = direction / np.abs(direction).max()
    if atlas.shear.matrix is not None:
        direction = atlas.shear.matrix @ direction
    rows = np.flatnonzero(direction)
    names = [atlas.shear.original.names[row] for row in rows]
    return _endless(atlas, direction_text(names, direction[rows].tolist()), names[0])


def _directions(size: int) -> Array:
    """Fixed, so that a run repeats; with every pattern of signs, if there are few."""
    lengths = np.random.Generator(np.random.SFC64(size)).uniform(0.2, 1.0, (size, DIRECTIONS))
    is_negative = np.arange(DIRECTIONS) >> np.arange(size)[:, None] % 5 & 1
    return np.where(is_negative, -lengths, lengths)


def refuse_tails(atlas: Atlas, base: Array) -> None:
    """`base` is a point where f is not zero: the variables that stay are held there."""
    density = atlas.density
    lo, hi = np.array(density.domain).T[..., None]
    endless = np.flatnonzero(np.isinf(hi - lo)).tolist()
    subsets = [list(rows) for size in range(1, len(endless) + 1) for rows in combinations(endless, size)]
    if not subsets:
        return
    # By variable, subset, distance and direction.
    points = np.tile(base[:, None, None, None], (1, len(subsets), 2, DIRECTIONS))
    log_volumes = np.empty((len(subsets), 2, 1))
    for i, rows in enumerate(subsets):
        distances = np.array(FAR_INTEGERS if atlas.integer[rows].any() else FAR)[:, None]
        directions = _directions(len(rows))
        directions = np.where(lo[rows] > -np.inf, np.abs(directions), directions)
        directions = np.where(hi[rows] < np.inf, -np.abs(directions), directions)
        points[rows, i] = np.round(directions[:, None] * distances)
        log_volumes[i] = len(rows) * np.log(distances)
    low, high, _ = density.over_boxes(points, points)
    is_inside = ((lo[..., None, None] <= points) & (points <= hi[..., None, None])).all(axis=(0, 2))
    is_level = ((low + log_volumes)[:, 1] >= (high + log_volumes)[:, 0] - LEVEL) & (low[:, 0] > -np.inf)
    for i, j in np.argwhere(is_inside & (is_level | (low[:, 1] > EXPLODED)))[:1]:
        if atlas.shear.matrix is not None:
            raise _endless_along(atlas, points[:, i, 1, j] - base)
        moves = [f"{density.names[row]} goes to {'inf' if points[row, i, 1, j] > 0 else '-inf'}" for row in subsets[i]]
        raise _endless(atlas, f"as {' and '.join(moves)}", density.names[subsets[i][0]])


def _refuse_poles(atlas: Atlas, boxes: Boxes, base: Array) -> None:
    """Poles lie in the boxes that are stuck without an upper bound. Rays start as near the base as each allows."""
    poles = boxes.take(boxes.stuck & (boxes.high == np.inf))
    sizes = np.where(across_pole(poles, atlas.integer), 1.0, np.minimum(poles.hi - poles.lo, 1.0))
    roomy = np.flatnonzero(sizes.min(axis=0, initial=1.0) > ROOM)
    for i in roomy[np.argsort(-sizes[:, roomy].prod(axis=0), kind="stable")[:MOST_POLES]]:
        pole = poles.one(i)
        holds_base = (pole.lo + ROOM < base[:, None]) & (base[:, None] < pole.hi - ROOM)
        inward = np.minimum(pole.hi - pole.lo, 1.0) * POINT_POSITION
        start = np.where(holds_base, base[:, None], np.where(pole.hi > 0, pole.lo + inward, pole.hi - inward))
        if _diverges_at(atlas, pole, np.where(atlas.integer, np.floor(start), start)):
            where = pole_text(atlas, pole)
            raise _infinite(atlas, f"the density has a pole at {where}.\nTry a --domain that stays away from it.")


def _diverges_at(atlas: Atlas, pole: Boxes, start: Array) -> bool:
    rows = np.flatnonzero(across_pole(pole, atlas.integer))
    if not len(rows):
        return False
    distances = np.array(CLOSE)[:, None] * max(np.spacing(np.abs(start[rows])).max(), 1 / FURTHEST)
    points = np.tile(start[..., None], (1, len(CLOSE), DIRECTIONS))
    points[rows] += _directions(len(rows))[:, None] * distances
    if not pole.chart[0]:
        lo, hi = np.array(atlas.density.domain).T[..., None, None]
        points = points[..., ((lo <= points) & (points <= hi)).all(axis=(0, 1))]
    everywhere = pole.take(np.zeros(len(CLOSE) * points.shape[-1], np.intp))
    logs = atlas.at(points.reshape(len(start), -1), everywhere.chart, everywhere.branch)[1]
    outer, middle, inner = logs.reshape(len(CLOSE), -1) + len(rows) * np.log(distances)
    # A rise that flattens out is the bulk's own: where floats are coarse, the rays start outside it.
    is_level = inner - middle >= np.maximum(middle - outer - FLATTENING, -LEVEL_AT_POLE)
    return bool(np.count_nonzero((np.abs(outer) < LEGIBLE) & is_level) > len(outer) // 8)
