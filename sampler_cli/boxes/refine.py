"""Which boxes to cut: first those whose bounds are open, then those with the most gap, then those that may be negative.

Work is counted in interval operations on one box, and not in seconds, so that a run repeats exactly.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sampler_cli.arrays import LARGEST, Array, log_sum
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import Boxes, joined, near_and_far
from sampler_cli.boxes.splitting import split
from sampler_cli.model import Flag

# A box is open while its gap is more than this share of the mass, as a logarithm.
OPEN = np.log(1e-3)
# A round has a fixed cost of about this many boxes, so fewer are each cut into more pieces.
ROUND, MOST_PIECES = 256, 16
MOST_ROUNDS = 300
# A budget is spread over about this many rounds: a peak may lie that many cuts deep.
ROUNDS = 50
# While boxes are open within this factor of the bulk's scale, a budget may be overdrawn.
NEARBY = np.log(100.0)
# Of the mass. Draws are exact for any gap; those inside it are just slower.
TARGET_GAP = 0.02
OUTSIDE_BULK = 0.1


def is_open(boxes: Boxes, log_total: float) -> Array:
    return np.asarray((boxes.log_gap > log_total + OPEN) | (boxes.high == np.inf))


def bulk_scale(atlas: Atlas, boxes: Boxes) -> Array:
    """For each variable, a column: the distance from zero that leaves out only the share `OUTSIDE_BULK` of the mass."""
    if boxes.log_total == -np.inf:
        return np.ones((len(boxes.lo), 1))
    heavy = boxes.take(boxes.seen_mass >= boxes.seen_mass.max() + 2 * OPEN)
    near, far = near_and_far(*atlas.extent(heavy))
    sizes = np.where(near > 0, np.minimum(far, np.sqrt(near) * np.sqrt(far) * 2), far)
    weights = np.exp(heavy.seen_mass - heavy.seen_mass.max())
    return np.asarray(np.quantile(sizes, 1 - OUTSIDE_BULK, axis=1, weights=weights, method="inverted_cdf"))[:, None]


def remoteness(atlas: Atlas, boxes: Boxes, scale: Array) -> Array:
    """Two rows: the logarithms of each box's least and greatest distance from zero, in units of the scale."""
    distances = np.maximum(near_and_far(*atlas.extent(boxes)), 0.0)
    return np.asarray((np.log(distances) - np.log(scale)).max(axis=1))


def _round_size(atlas: Atlas) -> int:
    """The number of boxes whose work equals the fixed cost of a round."""
    return max(2 * MOST_PIECES, ROUND // atlas.density.program.width())


def _spent(atlas: Atlas, chosen: Array) -> int:
    return max(_round_size(atlas) // 2, 2 * len(chosen))


def _beam(rankings: Sequence[Array], size: int) -> Array:
    """Equal numbers of the lowest in each ranking, so that no one stubborn region can take all the work."""
    share = size // len(rankings)
    return np.unique([np.argsort(ranking, kind="stable")[:share] for ranking in rankings])


def _cut(
    atlas: Atlas,
    boxes: Boxes,
    chosen: Array,
    log_goal: float = np.inf,
    needs_more: Callable[[Boxes], Array] | None = None,
) -> Boxes:
    """Pieces where f is zero are left out, unless its sign is in doubt.

    `needs_more` is given while boxes are being closed, and says which pieces count towards their siblings' crowd.
    """
    count = int(np.clip(_round_size(atlas) // len(chosen), 2, MOST_PIECES)) if needs_more else 2
    rest = np.ones(boxes.count, bool)
    rest[chosen] = False
    new, parents = [], boxes.take(chosen)
    if atlas.charts and needs_more:
        parents, straightened = atlas.straightened(parents)
        new.append(straightened)
    pieces, origin, stuck = split(atlas, parents, count, log_goal)
    if needs_more:
        crowded = np.bincount(origin, needs_more(pieces), parents.count)[origin]
        pieces = pieces._replace(crowd=pieces.crowd + np.ceil(np.log2(np.maximum(crowded, 1))).astype(np.int16))
    new += [pieces, parents.take(stuck)._replace(stuck=np.ones(len(stuck), bool))]
    return joined([boxes.take(rest), *(part.take((part.high > -np.inf) | part.has(Flag.MAYBE_FAULTY)) for part in new)])


def close(atlas: Atlas, boxes: Boxes, budget: int, overdraft: int) -> Boxes:
    """Cut open boxes until none is left, or about `budget` new ones have been made.

    If not all can be closed, the work goes to those nearest the mass, to the highest bounds and values, which lead to
    peaks, and to the least crowded, as a box is that holds a far needle.
    """
    batch = max(_round_size(atlas) // 4, budget // (2 * ROUNDS))
    for _ in range(MOST_ROUNDS):
        log_total = boxes.log_total
        chosen = np.flatnonzero(is_open(boxes, log_total) & ~boxes.stuck)
        if not len(chosen) or budget <= -overdraft:
            break
        if len(chosen) > batch or budget <= 0:
            some = boxes.take(chosen)
            least, most = remoteness(atlas, some, bulk_scale(atlas, boxes))
            distance = np.maximum(np.maximum(least, -most / len(some.lo)), 0.0)
            if budget <= 0 and not ((distance < NEARBY) & (some.high < np.inf)).any():
                break
            height = np.where(some.high < np.inf, -some.high, np.inf)
            nearest = np.lexsort((some.crowd, distance))[: batch // 2]
            chosen = chosen[np.union1d(nearest, _beam([height, -some.seen_mass, some.crowd], batch // 2))]
        budget -= _spent(atlas, chosen)
        boxes = _cut(atlas, boxes, chosen, log_total, partial(is_open, log_total=log_total))
    return boxes


def tighten(atlas: Atlas, boxes: Boxes, most: int) -> Boxes:
    """Cut the boxes with the most gap, until it is small or there are about `most` boxes."""
    for _ in range(MOST_ROUNDS):
        gaps = np.where(boxes.stuck, -np.inf, boxes.log_gap)
        log_gap, room = log_sum(gaps), most - boxes.count
        if log_gap < boxes.log_total + np.log(TARGET_GAP) or room < most / 16 or log_gap == -np.inf:
            break
        order = np.argsort(-gaps, kind="stable")
        above_mean = np.count_nonzero(gaps >= min(log_gap - np.log(boxes.count), gaps[order[0]]))
        boxes = _cut(atlas, boxes, order[: min(room, above_mean)])
    return boxes


def upper_mass_in(
    atlas: Atlas, boxes: Boxes, scale: Array, shell: tuple[float, float], enough: float, budget: int
) -> Array:
    """As logarithms, upper bounds on the mass between two remotenesses. They are tightened until below `enough`."""
    for _ in range(MOST_ROUNDS):
        least, most = remoteness(atlas, boxes, scale)
        boxes = boxes.take((most > shell[0]) & (least < shell[1]))
        masses = np.where(boxes.stuck, -np.inf, boxes.upper_mass)
        if (log_mass := log_sum(masses)) < enough or budget <= 0:
            break
        chosen = np.flatnonzero(masses >= min(log_mass - np.log(boxes.count), masses.max()))
        budget -= _spent(atlas, chosen)
        boxes = _cut(atlas, boxes, chosen, enough, lambda pieces: pieces.upper_mass > enough)
    return boxes.upper_mass


def follow_doubts(atlas: Atlas, boxes: Boxes, budget: int) -> None:
    """Look for a negative patch, however small or faint. Bounding a box at whose centre f is negative refuses it.

    Doubt also lines every curve along which f is zero. There it spreads, and the bounds on |f| fall with each cut.
    """

    def in_doubt(boxes: Boxes) -> Array:
        return boxes.has(Flag.MAYBE_FAULTY) & ~boxes.stuck

    boxes = boxes._replace(crowd=np.zeros_like(boxes.crowd))
    batch = max(_round_size(atlas) // 4, budget // 64)
    for _ in range(MOST_ROUNDS):
        boxes = boxes.take(in_doubt(boxes))
        if not boxes.count or budget <= 0:
            return
        chosen = _beam([-boxes.high, boxes.crowd], batch)
        budget -= _spent(atlas, chosen)
        boxes = _cut(atlas, boxes, chosen, LARGEST, in_doubt)
