"""Two-sample tests on counts of rows and of exact draws, in classes that neither of them chose.

If the rows are right, they are a random part of all the points together. So the number of them in a box is
hypergeometric, and their mean score is bounded as that of draws with replacement (Hoeffding 1963, theorem 4).
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, ndtr, ndtri, rel_entr

from sampler_cli.arrays import LARGEST, Array
from sampler_cli.fit.criteria import SCORE_LIMIT, chernoff_bound
from sampler_cli.fit.dependence import Chain, chain_after_chain, own_tau, unsettled_mass, visit_length
from sampler_cli.fit.reference import Samples
from sampler_cli.fit.tally import DRAWS_PER_BIN
from sampler_cli.words import simplest_between

# Cuts at equal steps of the mass, of its normal score, and of the value. Together they number the classes in a byte.
MASS_CUTS, SCORE_CUTS, VALUE_CUTS = 127, 65, 60
# Classes along each side of a grid, by its dimension: each grid has about 100,000 boxes.
SIDES = {1: 256, 2: 56, 3: 14, 4: 6}
NUDGE = 1e-14  # relative; a value that lies on a cut falls below it, whatever its last bits
FEWEST_NEARBY, FEWEST_BEYOND = 3, 10  # points of the pilot, to measure a tail inward and outward
TRIED_BOXES = 3  # of a chain; its lingering may explain the first


class Axis:
    """A quantity cut into classes. A class holds the values above one edge and up to the next."""

    def __init__(self, values: Samples, chain: Chain | None, discrete: bool = False) -> None:
        self.chain = chain
        self.discrete = discrete
        self.n = len(values.rows)
        pilot = np.sort(np.nan_to_num(values.pilot))
        cuts = _cuts(pilot, self.n, discrete)
        self.edges = np.r_[-np.inf, cuts, np.inf]
        nudged = cuts + NUDGE * np.abs(cuts)
        self.classes = Samples(*(np.searchsorted(nudged, x).astype(np.uint8) for x in values))
        below = self._shares_below(self.classes.pilot)
        self.score = np.clip(ndtri((below[:-1] + below[1:]) / 2), -SCORE_LIMIT, SCORE_LIMIT)
        lower, upper = np.sort([self.classes.moved, self.classes.moved_back], axis=0)
        self.doubt = self._shares_below(lower) - self._shares_below(upper)  # the mass that may have crossed each edge

        self.tau = chain.safe_tau if chain else 1.0
        self.edge_tau = np.r_[np.inf, np.full(len(cuts), self.tau), np.inf]
        if chain:
            series = chain_after_chain(np.nan_to_num(values.rows), chain.interleaved)
            visits = visit_length(series, np.sort(series), cuts, _decay_lengths(pilot, cuts))
            self.edge_tau[1:-1] = np.maximum(visits, self.tau)
            self.doubt[1:-1] += unsettled_mass(below, self.edge_tau, self.tau, self.n)

    def _shares_below(self, classes: Array) -> Array:
        return np.asarray(np.r_[0, np.cumsum(self.counts(classes))] / len(classes))

    def counts(self, classes: Array) -> Array:
        return np.bincount(classes, minlength=len(self.edges) - 1)

    def own_tau(self, statistic: Array) -> float:
        """For the mean of a value of each row."""
        if not self.chain or self.chain.batches == 1:
            return self.tau
        series = chain_after_chain(statistic.astype(float), self.chain.interleaved)
        means = np.array([part.mean() for part in np.array_split(series, self.chain.batches)])
        return max(float(own_tau(means, series.var(), self.n)), self.tau)


def _quantiles(ordered: Array, levels: Array) -> Array:
    return np.asarray(ordered[np.rint(levels * (len(ordered) - 1)).astype(np.intp)])


def _cuts(pilot: Array, n: int, discrete: bool) -> Array:
    """At round numbers. Few rows get few cuts, since each costs a share of alpha."""
    most = n // DRAWS_PER_BIN // 2 * 2 + 1  # odd, to include the median
    deepest = min(-ndtri(0.5 / (n + 1)), SCORE_LIMIT + 1)
    by_score = _quantiles(pilot, ndtr(np.linspace(-deepest, deepest, min(most, SCORE_CUTS))))
    by_mass = _quantiles(pilot, np.linspace(0, 1, min(most, MASS_CUTS) + 2)[1:-1])
    steps = np.linspace(0, 1, min(most, VALUE_CUTS))
    by_value = _nearest(pilot, by_score[0] * (1 - steps) + by_score[-1] * steps)  # at both sides of each valley
    cuts = np.unique(np.r_[by_score, by_mass, by_value])
    if discrete:
        return np.unique(np.floor(np.r_[cuts[0] - 1, cuts]))
    cuts = np.clip(cuts, -LARGEST / 4, LARGEST / 4)
    gaps = np.diff(cuts, prepend=-np.inf, append=np.inf)
    room = np.nan_to_num(np.minimum(gaps[:-1], gaps[1:]) / 2, posinf=0)
    return np.unique(list(map(simplest_between, (cuts - room).tolist(), (cuts + room).tolist())))


def _nearest(pilot: Array, x: Array) -> Array:
    return np.asarray(pilot[np.searchsorted(pilot[:-1] / 2 + pilot[1:] / 2, x)])


def _decay_lengths(pilot: Array, cuts: Array) -> Array:
    """Over which the tail at each cut falls by a factor e."""
    median = pilot[len(pilot) // 2]
    upper = _upper_decay_lengths(pilot - median, cuts - median)
    lower = _upper_decay_lengths(median - pilot[::-1], median - cuts)
    return np.where(cuts > median, upper, lower)


def _upper_decay_lengths(pilot: Array, cuts: Array) -> Array:
    """Measured both inward and outward, so that the valley before a far peak is not taken for a heavy tail."""
    below = np.searchsorted(pilot, cuts, side="right")
    beyond = len(pilot) - below
    nearby = np.maximum(np.searchsorted(pilot, 2 * cuts, side="right") - below, FEWEST_NEARBY)
    inward = cuts - pilot.take(below - ((math.e - 1) * nearby).astype(np.intp), mode="clip")
    outward = pilot.take(below + ((1 - 1 / math.e) * beyond).astype(np.intp), mode="clip") - cuts
    return np.asarray(np.where(beyond >= FEWEST_BEYOND, np.minimum(inward, outward), inward))


def mean_score(axis: Axis, power: int) -> tuple[float, bool]:
    """The p-value of the rows' mean of a power of the normal scores, and whether that mean is too high."""
    # Tails in which a chain lingers are left to the boxes, which allow for it.
    settled = np.flatnonzero(axis.edge_tau == axis.tau)
    if not len(settled):
        return 1.0, False
    score = axis.score[np.clip(np.arange(len(axis.score)), settled[0] - 1, settled[-1])] ** power
    tau = axis.own_tau(score[axis.classes.rows]) if axis.chain else 1.0
    seen = axis.counts(axis.classes.rows) / tau
    pooled = seen + axis.counts(axis.classes.exact)
    mass = pooled / pooled.sum()
    score -= score @ mass
    mean = float(score @ seen / seen.sum())
    excess = abs(mean) - np.abs(np.diff(score)) @ axis.doubt[1:-1]
    return chernoff_bound(score * np.sign(mean), mass, excess, axis.n / tau), mean > 0


class Box(NamedTuple):
    p_value: float  # allowing for every box of its grid
    stretches: tuple[tuple[float, float], ...]
    rows: int
    mass: float


def empty_tails(axis: Axis) -> Iterator[Box]:
    """Beyond the least and the greatest row. Tails are nested, so trying every edge costs no part of alpha."""
    m = len(axis.classes.exact)
    below = np.r_[0, np.cumsum(axis.counts(axis.classes.exact))]
    edges = np.arange(len(axis.edges))
    lower = np.where(edges <= axis.classes.rows.min(), below, 0)
    upper = np.where(edges > axis.classes.rows.max(), m - below, 0)
    for beyond, end in ((lower, -math.inf), (upper, math.inf)):
        certain = np.maximum(beyond - m * axis.doubt, 0)
        k = int(np.argmax(certain / axis.edge_tau))
        if certain[k]:
            log_p = log_hypergeometric_tail(0, axis.n / axis.edge_tau[k], certain[k], m)
            lo, hi = sorted([float(axis.edges[k]), end])
            yield Box(2 * math.exp(log_p), ((lo, hi),), 0, beyond[k] / m)


class _Side(NamedTuple):
    """The windows along one side of a grid."""

    kept: Array  # those of the axis's edges that the grid has
    start: Array  # among the kept
    stop: Array
    log_looks: Array  # each width has an equal part of alpha, and so have the tails


def _side(axis: Axis, most: int) -> _Side:
    kept = np.unique(np.linspace(0, len(axis.edges) - 1, most + 1).round().astype(np.intp))
    last = len(kept) - 1
    inner = np.arange(1, last)
    families = [(np.r_[0 * inner, inner], np.r_[inner, 0 * inner + last])]
    for width in sorted({round(2 ** (k / 2)) for k in range(int(2 * math.log2(last)) + 1)}):
        starts = np.arange(1, last - width, max(1, width // 3))
        if len(starts):
            families.append((starts, starts + width))
    sizes = np.array([len(starts) for starts, _ in families])
    start, stop = np.concatenate(families, axis=1)
    return _Side(kept, start, stop, np.log(np.repeat(len(families) * sizes, sizes)))


def _box_counts(classes: Sequence[Array], sides: Sequence[_Side]) -> Array:
    """For each choice of a window from every side, by a summed-area table."""
    cell = np.zeros(len(classes[0]), np.uint16)
    for own, side in zip(classes, sides, strict=True):
        cell *= len(side.kept)
        cell += np.searchsorted(side.kept, np.arange(side.kept[-1]), side="right").astype(np.uint16).take(own)
    shape = [len(side.kept) for side in sides]
    counts = np.bincount(cell, minlength=math.prod(shape)).reshape(shape)
    for i, side in enumerate(sides):
        below = counts.cumsum(axis=i)
        counts = below.take(side.stop, axis=i) - below.take(side.start, axis=i)
    return counts


def strongest_boxes(axes: Sequence[Axis]) -> Iterator[Box]:
    """Of all the boxes of a grid, those whose counts are most surprising; and the same among the empty ones."""
    sides = [_side(axis, SIDES[len(axes)]) for axis in axes]
    ends = [(axis, side.kept[side.start], side.kept[side.stop]) for axis, side in zip(axes, sides, strict=True)]
    n = axes[0].n
    m = len(axes[0].classes.exact)
    count = _box_counts([axis.classes.rows for axis in axes], sides)
    exact = _box_counts([axis.classes.exact for axis in axes], sides)
    doubt = reduce(np.add.outer, [axis.doubt[i] + axis.doubt[j] for axis, i, j in ends])
    tau = reduce(np.maximum.outer, [np.minimum(axis.edge_tau[i], axis.edge_tau[j]) for axis, i, j in ends])
    log_looks = math.log(2) + reduce(np.add.outer, [side.log_looks for side in sides])
    share = np.clip(exact / m, count / n - doubt, count / n + doubt)

    # The deviance ranks them, because it is cheap.
    size = n / tau
    pooled = (share * size + exact) / (size + m)
    deviance = size * rel_entr(share, pooled) + m * rel_entr(exact / m, pooled)
    surprise = np.nan_to_num(deviance / (1 - pooled), posinf=0) - log_looks
    gaps = np.where(count == 0, surprise, -np.inf)
    if len(axes) == 1:  # a tail says the same as all the rest, and more plainly
        ((axis, i, j),) = ends
        surprise[np.isinf(axis.edges[j] - axis.edges[i]) & (exact > m / 2)] = -np.inf
    tries = min(TRIED_BOXES if axes[0].chain else 1, surprise.size)
    best = np.argpartition(surprise, -tries, axis=None)[-tries:]
    for flat in sorted({*best, gaps.argmax()}):
        k = np.unravel_index(flat, surprise.shape)
        box = [(axis, i[window], j[window]) for (axis, i, j), window in zip(ends, k, strict=True)]
        effective = size[k]
        if axes[0].chain:
            inside = np.all([(i <= axis.classes.rows) & (axis.classes.rows < j) for axis, i, j in box], axis=0)
            effective = min(effective, n / axes[0].own_tau(inside))
        log_p = log_looks[k] + log_hypergeometric_tail(share[k] * effective, effective, float(exact[k]), m)
        stretches = tuple((float(axis.edges[i]), float(axis.edges[j])) for axis, i, j in box)
        yield Box(math.exp(log_p), stretches, int(count[k]), float(exact[k] / m))


def log_hypergeometric_tail(a: float, n: float, b: float, m: float) -> float:
    """A close upper bound for Fisher's one-sided test of a in n against b in m. They need not be whole numbers.

    The terms of the tail fall ever faster, so a geometric series bounds their sum.
    """
    if a * m < b * n:
        a, n, b, m = b, m, a, n
    ratio = (n - a) * b / ((a + 1) * (m - b + 1))
    log_first = _log_choose(n, a) + _log_choose(m, b) - _log_choose(n + m, a + b)
    return min(log_first - math.log1p(-ratio), 0.0)


def _log_choose(n: float, k: float) -> float:
    return float(-math.log1p(n) - betaln(n - k + 1, k + 1))
