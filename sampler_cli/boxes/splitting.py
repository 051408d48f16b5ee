"""Where to cut a box. Several ways are tried with cheap bounds, and the one that leaves the least gap is taken.

A way is a coordinate and a spacing: even, or geometric. Gain alone is short-sighted in a box that spans many orders of
magnitude, so while one is being closed, only its longest sides on a logarithmic scale may be cut.
"""

from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, log_sum_exp
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import FURTHEST, Boxes, at_floor, centres, log_gap, near_and_far
from sampler_cli.survey.cells import WIDE_RATIO

# Ways count as equal, and the coordinates take turns, if their log gaps are this close, or within this share of what is
# still to be gained, as far as the orders of magnitude that the box may have to cross explain it.
TIE = 0.03
# As logarithms of the ratio of a side's ends: a box with a longer side than this spans many orders of magnitude; and
# its longest sides are those within this factor of the longest.
LONG, LONGEST = 4.0, 3.0


EVEN, GEOMETRIC = range(2)


class Ways(NamedTuple):
    """Ways to cut boxes, one for each entry."""

    spacing: Array
    axis: Array
    box: Array


def split(atlas: Atlas, boxes: Boxes, count: int, log_goal: float) -> tuple[Boxes, Array, Array]:
    """So many pieces of each box; for each piece, the index of its box; and the indices of the boxes that are stuck.

    `log_goal` is the mass that their bounds should come down to, or inf if any gain will do.
    """
    starts = _log_starts(boxes, atlas.integer)
    best, stuck = _best_ways(atlas, boxes, starts, count, log_goal)
    lo, hi = _pieces(boxes, best, starts, count, atlas.integer)
    real = (lo < hi).all(axis=0)
    origin = np.tile(best.box, count)[real]
    turn = (np.tile(best.axis, count)[real] + 1) % len(lo)
    parents = boxes.take(origin)._replace(turn=turn.astype(np.int16))
    return atlas.bounded(parents, lo[:, real], hi[:, real]), origin, stuck


def _depth(boxes: Boxes) -> Array:
    """How far from 1 the ends of a box lie, other than zeros, as a logarithm."""
    sizes = np.abs(np.log(np.abs([boxes.lo, boxes.hi])))
    return np.asarray(np.where(sizes < np.inf, sizes, 0.0).max(axis=(0, 1)))


def _log_starts(boxes: Boxes, integer: Array) -> Array:
    """Where geometric spacing begins on each side: at its nearer end, unless that is zero.

    A long side from zero begins at 1. A short one begins at the box's most extreme scale, or if it is there already,
    as many orders of magnitude further in, so that any scale is reached in a few cuts. Next to a pole it begins at the
    end of the floats.
    """
    near, far = np.log(near_and_far(boxes.lo, boxes.hi))
    floor, depth = -np.log(FURTHEST), _depth(boxes)
    inner = np.where(far > LONG - depth, np.minimum(far, -depth), far - depth) - LONG
    inner = np.where(boxes.high < np.inf, np.maximum(inner, 2 * floor - far), -np.inf)
    smallest = np.where(near > -np.inf, near, far).min(axis=0)
    is_long = far > np.maximum(np.log(WIDE_RATIO), np.where(boxes.high < np.inf, -smallest / LONGEST, 0.0))
    return np.where(near > -np.inf, near, np.where(integer | is_long, 0.0, inner))


def _pieces(boxes: Boxes, ways: Ways, starts: Array, count: int, integer: Array) -> tuple[Array, Array]:
    """The first piece of every way, then the second, and so on. Some may be empty."""
    side = (ways.axis, ways.box)
    a, b, shares = boxes.lo[side], boxes.hi[side], np.linspace(0, 1, count + 1)[:, None]
    edges = a + (b - a) * shares
    if len(i := np.flatnonzero(ways.spacing == GEOMETRIC)):
        start, stop = starts[side][i], np.log(np.maximum(b, -a)[i])
        sizes = np.maximum(np.exp(np.fmax(start + shares * (stop - start), -np.inf)), 1 / FURTHEST)
        edges[:, i] = np.where(b[i] > 0, sizes, -sizes[::-1])
    edges = np.clip(np.where(integer[ways.axis, 0], np.floor(edges), edges), a, b)
    edges[0], edges[-1] = a, b
    lo, hi = (ends.take(np.tile(ways.box, count), axis=1) for ends in (boxes.lo, boxes.hi))
    side = (np.tile(ways.axis, count), np.arange(lo.shape[1]))
    lo[side], hi[side] = edges[:-1].ravel(), edges[1:].ravel()
    return lo, hi


def _allowed(boxes: Boxes, starts: Array, integer: Array, closing: bool) -> Array:
    """For each spacing, coordinate and box: whether that way is worth trying."""
    near, far = near_and_far(boxes.lo, boxes.hi)
    can_cut, is_unbounded = ~at_floor(boxes, integer), boxes.high == np.inf
    lengths = np.log(far) - starts
    geometric = can_cut & (lengths > np.log(WIDE_RATIO)) & (boxes.high - boxes.low > np.log(WIDE_RATIO))
    even = can_cut & ~(geometric & is_unbounded)
    if closing:
        goes_inward = (near == 0) & (starts < 0)
        longest = np.where(geometric & ~goes_inward, lengths, 0.0).max(axis=0)
        spans_scales = (longest > LONG) & ~is_unbounded
        even &= ~spans_scales
        geometric &= ~spans_scales | goes_inward | (lengths * LONGEST > longest)
    return np.array([even, geometric])


def _trial_bounds(
    atlas: Atlas, boxes: Boxes, lo: Array, hi: Array, origin: Array, closing: bool
) -> tuple[Array, Array]:
    """On pieces of the boxes. Where terms cancel, plain intervals would blame the wrong coordinate."""
    low, high, _ = atlas.rough(lo, hi, boxes.chart[origin], boxes.branch[:, origin])
    looseness = atlas.rough(boxes.lo, boxes.hi, boxes.chart, boxes.branch).high - boxes.high
    cancels = (looseness > (TIE if closing else boxes.high - boxes.low)) & (boxes.chart == 0)
    if len(i := np.flatnonzero(cancels[origin] & (lo < hi).all(axis=0))):
        centre = centres(lo[:, i], hi[:, i], atlas.integer)[0]
        found = atlas.density.over_centred_boxes(lo[:, i], hi[:, i] - atlas.integer, centre)
        low[i], high[i] = found.low[0], found.high[0]
    return low, high


def _best_ways(atlas: Atlas, boxes: Boxes, starts: Array, count: int, log_goal: float) -> tuple[Ways, Array]:
    """One for each box that is not stuck; and the indices of those that are."""
    allowed = _allowed(boxes, starts, atlas.integer, log_goal < np.inf)
    ways = Ways(*np.nonzero(allowed))
    lo, hi = _pieces(boxes, ways, starts, count, atlas.integer)
    low, high = _trial_bounds(atlas, boxes, lo, hi, np.tile(ways.box, count), log_goal < np.inf)
    log_volume = np.log(hi - lo).sum(axis=0).reshape(count, -1)
    is_real = log_volume > -np.inf
    gaps = np.where(is_real, log_gap(low, high).reshape(count, -1) + log_volume, -np.inf)
    is_cut = is_real.sum(axis=0) > 1

    # The least gap; or if all ways leave unbounded pieces, the fewest of those.
    unbounded, gap = np.full(allowed.shape, count + 1), np.full(allowed.shape, np.inf)
    unbounded[ways] = np.where(is_cut, (gaps == np.inf).sum(axis=0), count + 1)
    gap[ways] = np.where(is_cut, log_sum_exp(gaps), np.inf)
    fewest = unbounded.min(axis=(0, 1))
    least = gap.min(axis=(0, 1))
    excess = np.nan_to_num(least - log_goal, nan=np.inf, posinf=np.inf, neginf=-np.inf)
    is_good = (unbounded == fewest) & (gap <= least + TIE * np.clip(excess, 1.0, 1 + LONG * _depth(boxes)))

    size = len(boxes.lo)
    wait = (np.arange(size)[:, None] - boxes.turn) % size
    # Among equals, geometric spacing is for a box that has far to go.
    is_far = excess > 2 * LONG
    ranks = np.where(is_good, [wait + size * (is_far & (boxes.high < np.inf)), wait + size * ~is_far], np.inf)
    spacing, axis = np.divmod(ranks.reshape(2 * size, -1).argmin(axis=0), size)
    # Along a pole that floats cannot come closer to, cutting would only multiply the boxes.
    along_pole = (boxes.high == np.inf) & (fewest > 1) & (at_floor(boxes, atlas.integer) & ~atlas.integer).any(axis=0)
    stuck = (fewest > count) | along_pole
    going = np.flatnonzero(~stuck)
    return Ways(spacing[going], axis[going], going), np.flatnonzero(stuck)
