"""Many small surveys at once: for each box of rows, cells on which f is bounded for every row in the box.

A factor that is free of x does not change a row's distribution, but it would part the bounds. So they are bounds on
log f less a linear function of the parameters, the tilt, which follows the logarithm of the normalising constant.

Only what is plainly a density gets an envelope. Whatever is in doubt is left to a smaller box, or to the full survey.
"""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, LARGEST, LARGEST_INTEGER, Array
from sampler_cli.methods.each.family import Family
from sampler_cli.model import Flag
from sampler_cli.program.interval import Interval
from sampler_cli.survey.cells import FLOATS_OF_SLACK, POINT_POSITION, between
from sampler_cli.survey.refine import FAINT, FEW_DOUBTS
from sampler_cli.survey.survey import MOST_AT_POLE, MOST_BEYOND_FLOATS, MOST_ROUNDING

MOST_ROUNDS = 64
# Cells that one box may bound: about the cost of a full survey.
MOST_CELLS = 5000
# A round has a fixed cost of about this many cells, so few cells are cut into many pieces.
ROUND_CELLS, FEWEST_PIECES, MOST_PIECES = 4096, 4, 32
# A box is given up once splitting cells could gain only this share of its mass; the first, if it looks too wide.
ROUGH_GAP, FINE_GAP = 0.6, 0.15
# A share of the mass, as a logarithm, that is far below what the bits of one uniform can pick.
NEGLIGIBLE = math.log(1e-20)
# Nearer to zero than the first, cells are not split. Beyond the second, overflow may hide f, if it has been falling.
TINY, FAR = 2.0**-1000, 2.0**100
# A bound on log f above this comes from an overflow.
OVERFLOW = 1e100
# Far cells are given up only once their ends are within this factor.
FAR_RATIO = 2.0**64
# A pole's exponent is read at this many times the width of its cell, which is at most two floats.
POLE_DISTANCE = 1024
# The mass of a pole or a tail must shrink at least like this power of the distance.
LEAST_DECAY = 0.01
# Where overflow hides that power, a share of the mass this small, as a logarithm, will do instead.
VANISHING = -200.0
# A share of the mass on one float, above which the full survey must judge.
MOST_ON_ONE_FLOAT = 1e-3
# What a parameter adds to the spread of log f counts as no more than this, so that several jumps take turns.
MOST_BLAME = 1e3

_FIRST_EDGES = np.array([-np.inf, -FAR, -1e3, -1, -1e-3, -TINY, 0, TINY, 1e-3, 1, 1e3, FAR, np.inf])


class Cells(NamedTuple):
    """In order of their boxes. Bounds have a row for the cell and one for its point; slopes, for each parameter."""

    box: Array
    a: Array
    b: Array
    low: Array
    high: Array
    flags: Array
    centre_low: Array  # for the parameters at the centre of the box
    centre_high: Array
    slope_low: Array
    slope_high: Array

    def take(self, index: Array) -> "Cells":
        return Cells(*(field.take(index, -1) for field in self))


class Envelopes:
    """`found` marks the boxes that have one. For the others, `blame` says how much each side is in the way."""

    def __init__(self, family: Family, boxes: Interval, shifts: Array, least_squeeze: Array) -> None:
        """`shifts` has the size of each box's largest. `least_squeeze` is the share wanted under the lower bounds."""
        self._family, self._boxes, self._shifts, self._least_squeeze = family, boxes, shifts, least_squeeze
        self._count = len(shifts)
        self._is_point = bool((boxes.lo == boxes.hi).all())
        self.centre = family.centre(boxes)
        self._radius = np.maximum(boxes.hi[:-2] - self.centre, self.centre - boxes.lo[:-2])
        self._limit = LARGEST_INTEGER if family.discrete else LARGEST
        self.found = np.zeros(self._count, bool)
        self.tilt = np.zeros(self.centre.shape)
        self.blame = np.where(boxes.hi > boxes.lo, MOST_BLAME, 0.0)
        self.left_out = np.zeros(self._count)  # the share of the mass next to poles and beyond the last cell
        self._log_least = np.zeros(self._count)  # of the mass
        self._spent = np.zeros(self._count)
        self._finished = [np.empty((5, 0))]
        self._unbounded = [np.empty((3, 0))]
        cells = self._first_cells()
        for _ in range(MOST_ROUNDS):
            if not len(cells.a):
                break
            cells = self._round(cells)
        self._check_unbounded()
        box, self._a, self._b, self.low, self.high = np.concatenate(self._finished, 1)
        self._tabulate(box.astype(np.intp))

    def candidates(self, box: Array, pick: Array, across: Array) -> tuple[Array, Array]:
        """From two uniforms each, points of these boxes' envelopes, and their cells."""
        place = self._place[box]
        cell = np.minimum(self._shares.searchsorted(place + pick, "right"), self._last[place])
        a = self._a[cell]
        offset = across * (self._b[cell] - a)
        return a + (np.floor(offset) if self._family.discrete else offset), cell

    def _tabulate(self, box: Array) -> None:
        """The cells of the k-th finished box share out the stretch from k to k + 1."""
        upper = self.high + np.log(self._b - self._a)
        self._shares = np.cumsum(np.exp(upper - self._log_sums(box, upper)[box]))
        self._last = np.flatnonzero(np.diff(box, append=-1))
        self._place = np.zeros(self._count, np.intp)
        self._place[box[self._last]] = np.arange(len(self._last))
        if len(box):  # rounding must not add up from box to box
            place, ends = self._place[box], np.r_[0.0, self._shares[self._last]]
            self._shares = place + (self._shares - ends[place]) / np.diff(ends)[place]

    def _first_cells(self) -> Cells:
        start, stop = self._boxes.lo[-2], self._boxes.hi[-1]
        edges = _FIRST_EDGES
        if self._family.discrete:
            start, stop, edges = np.ceil(start), np.floor(stop) + 1, np.floor(edges)
        edges = edges.clip(start[:, None], stop[:, None]).clip(-self._limit, self._limit)
        box, i = np.nonzero(edges[:, :-1] < edges[:, 1:])
        return self._bounded(box, edges[box, i], edges[box, i + 1])

    def _box_of(self, box: Array) -> Interval:
        lo = self._boxes.lo.take(box, 1)
        return Interval(lo, lo if self._is_point else self._boxes.hi.take(box, 1))

    def _bounded(self, box: Array, a: Array, b: Array) -> Cells:
        family, sides = self._family, self._box_of(box)
        self._spent += np.bincount(box, minlength=self._count)
        last = b - family.discrete
        point = between(a, last, POINT_POSITION, family.discrete)
        low, high, flags = centre = family.over_cells(a, last, point, sides)
        slopes = Interval(*np.empty((2, 0, len(a))))
        if not self._is_point:
            middle = np.vstack([self.centre[:, box], sides.lo[-2:]])
            centre = family.over_cells(a, last, point, Interval(middle, middle))
            slopes = family.slopes(a, last, sides)
            in_all_domains = (np.array([a, point]) >= sides.hi[-2]) & (np.array([last, point]) <= sides.lo[-1])
            low = np.where(in_all_domains, low, -np.inf)
        return Cells(box, a, b, low, high, flags, centre.low, centre.high, *slopes)

    def _sums(self, box: Array, values: Array) -> Array:
        return np.bincount(box, values, self._count)

    def _tops(self, box: Array, values: Array) -> Array:
        tops = np.full(self._count, -np.inf)
        np.maximum.at(tops, box, values)
        return tops

    def _log_sums(self, box: Array, logs: Array) -> Array:
        tops = self._tops(box, logs).clip(-LARGEST, LARGEST)
        return np.asarray(np.log(self._sums(box, np.exp(logs - tops[box]))) + tops)

    def _tilted(self, cells: Cells, weights: Array) -> tuple[Array, Array, Array]:
        """Bounds on the tilted log f, by the mean-value form in the parameters; and what each of those adds to them."""
        middles = np.nan_to_num(cells.slope_low / 2 + cells.slope_high / 2, posinf=0.0, neginf=0.0)
        counted = weights * (cells.flags[0] & Flag.MAYBE_ZERO == 0)
        for side, slopes in enumerate(middles):
            means = np.nan_to_num(self._sums(cells.box, counted * slopes), posinf=0.0, neginf=0.0)
            self.tilt[side, cells.box] = means[cells.box]
        tilt, radius = self.tilt[:, cells.box], self._radius[:, cells.box]
        changes = np.where(radius > 0, np.maximum(cells.slope_high - tilt, tilt - cells.slope_low) * radius, 0.0)
        # It says nothing where f may be zero, since the centre may then be outside the support.
        change = np.where(cells.flags[0] & Flag.MAYBE_ZERO, np.inf, changes.sum(0))
        swing = (np.abs(tilt) * radius).sum(0)
        low = np.where(cells.low > -np.inf, np.fmax(cells.low - swing, cells.centre_low - change), -np.inf)
        return low, np.fmin(cells.high + swing, cells.centre_high + change), changes

    def _round(self, cells: Cells) -> Cells:
        """Finish the boxes whose bounds are close, give up those that are too large, and split cells of the rest."""
        box, a, b = cells[:3]
        log_width = np.log(b - a)
        narrow = b - a <= (1 if self._family.discrete else np.maximum(np.maximum(-a, b) * EPS, TINY))
        low, high, changes = cells.low, cells.high, cells.slope_low
        if not self._is_point:
            seen = np.where(cells.centre_low[1] < np.inf, cells.centre_low[1] + log_width, -np.inf)
            low, high, changes = self._tilted(cells, np.nan_to_num(np.exp(seen - self._log_sums(box, seen)[box])))
        hidden = self._hidden(cells, high[0], narrow)
        log_least = self._log_sums(box, low[0] + log_width)
        upper = np.where(hidden, -np.inf, high[0] + log_width)
        # Each cell's mass by its bounds, and by those at its point, in units of its box's largest.
        top = self._tops(box, upper).clip(-LARGEST, LARGEST)
        scale = np.where(hidden, -np.inf, log_width - top[box])
        most, most_seen = np.exp(np.fmin(high + scale, 0.0)) * ~hidden
        least, least_seen = np.exp(np.fmin(low + scale, 0.0)) * ~hidden
        # What the points leave between their own bounds is due to the box, and no splitting of cells gains it.
        gaps = np.where(upper > OVERFLOW, 1.0, np.maximum(most - most_seen + least_seen - least, 0.0))
        gaps[narrow] = 0.0
        mass, gap = self._sums(box, most), self._sums(box, gaps)

        doubts, faults = self._signs(cells, upper - log_least[box], ~narrow & ~hidden)
        is_faulty, in_doubt = self._sums(box, faults) > 0, self._sums(box, doubts) > 0
        is_close = (np.exp(log_least - top) >= self._least_squeeze * mass) & np.isfinite(log_least) & (top < LARGEST)
        is_too_wide = self._sums(box, least_seen) < self._least_squeeze * self._sums(box, most_seen)
        is_stuck = ~is_close & (gap <= mass * (np.where(is_too_wide, ROUGH_GAP, FINE_GAP) if not self._is_point else 0))
        is_over = is_faulty | (is_stuck & ~(in_doubt & self._is_point)) | (self._spent > MOST_CELLS)
        is_done = is_close & ~in_doubt & ~is_over
        if not self._is_point and (is_over[box]).any():
            self._lay_blame(cells, np.where(is_faulty[box], faults, most) * is_over[box], changes, is_over)
        if (done := np.flatnonzero(is_done[box] & (most > 0))).size:
            self._finish(cells.take(done), low[0, done], high[0, done], log_least)

        live = ~(is_done | is_over)[box] & ~hidden & (doubts | (upper > log_least[box] + NEGLIGIBLE))
        # Splitting goes to the cells whose gap is near the mean of those that matter, or above it.
        mean_gap = gap / np.maximum(self._sums(box, gaps > 0.01 * gap[box]), 4)
        chosen = doubts | (~is_close[box] & (gaps > 0) & (gaps >= np.minimum(mean_gap, self._tops(box, gaps))[box] / 4))
        return self._split(cells, np.flatnonzero(live & ~chosen), np.flatnonzero(live & chosen))

    def _signs(self, cells: Cells, log_shares: Array, divisible: Array) -> tuple[Array, Array]:
        """The cells that may hide a negative stretch, and those that show one for some row of the box.

        As in the survey, a lone row's doubt at one point is rounding, and many faint doubts are not followed.
        """
        unsigned, unsigned_at_point = cells.flags & Flag.MAYBE_FAULTY != 0
        faint = (log_shares < FAINT) & (cells.flags[0] & Flag.ZERO == 0)
        doubts = unsigned & divisible & ~(unsigned_at_point & self._is_point)
        doubts &= ~faint | (self._sums(cells.box, doubts & faint) <= FEW_DOUBTS)[cells.box]
        return doubts, (cells.flags[1] & Flag.FAULTY != 0) | (doubts & unsigned_at_point)

    def _hidden(self, cells: Cells, high: Array, narrow: Array) -> Array:
        """Cells that no splitting will bound, at poles and in far tails. They are noted, to be checked at the end."""
        if self._family.discrete or not (unbounded := high > OVERFLOW).any():
            return np.zeros(len(high), bool)
        near, far = np.minimum(np.abs(cells.a), np.abs(cells.b)), np.maximum(-cells.a, cells.b)
        ratio = np.where(cells.centre_high[1] > OVERFLOW, FAR_RATIO, 2.0)
        hidden = unbounded & (narrow | ((near >= FAR) & (far / near <= ratio) & (cells.centre_high[0] > OVERFLOW)))
        self._unbounded.append(np.array(cells[:3])[:, hidden])
        return np.asarray(hidden)

    def _lay_blame(self, cells: Cells, weights: Array, changes: Array, is_over: Array) -> None:
        box, (lo, hi) = cells.box, self._box_of(cells.box)
        ends = np.array([cells.a < hi[-2], cells.b > lo[-1]]) & (hi[-2:] > lo[-2:])
        # An edge of the support need not show in the slopes, so there every parameter that matters is suspect.
        edge = (cells.flags[1] & Flag.MAYBE_ZERO != 0) & (changes > 0)
        for blame, each in zip(self.blame, [*np.fmin(changes + edge, MOST_BLAME), *ends], strict=True):
            blame[is_over] = (self._sums(box, weights * each) / self._sums(box, weights))[is_over]

    def _finish(self, cells: Cells, low: Array, high: Array, log_least: Array) -> None:
        """Keep the envelopes, unless the limits of floats may matter."""
        box, log_width = cells.box, np.log(cells.b - cells.a)
        logs = np.minimum(cells.centre_high[0], cells.centre_high[1] + 1) + log_width
        shares = np.exp(logs - self._log_sums(box, logs)[box])  # roughly, for the row at the centre
        size = np.maximum(-cells.a, cells.b)
        grain = np.minimum((size + self._shifts[box]) * EPS / (cells.b - cells.a), 1.0)
        spread, noise = np.nan_to_num(cells.centre_high - cells.centre_low).clip(0, 1) / 2
        if not self._family.discrete:
            noise[noise <= FLOATS_OF_SLACK * np.minimum(spread * grain, MOST_ON_ONE_FLOAT / 100)] = 0.0
        is_sound = self._sums(box, shares * noise) <= MOST_ROUNDING
        if not self._family.discrete:
            # Next to its shift, x is finer than the variable, and a pole's mass goes to the nearest floats.
            at_shift = size <= FLOATS_OF_SLACK * EPS * self._shifts[box]
            is_sound &= self._sums(box, shares * at_shift) <= MOST_AT_POLE / 2
            is_sound &= self._tops(box, shares * grain * ~at_shift) <= MOST_ON_ONE_FLOAT
        self.found[box] = is_sound[box]
        self._log_least[box] = log_least[box]
        self._finished.append(np.array([box, cells.a, cells.b, low, high]))

    def _split(self, cells: Cells, kept: Array, chosen: Array) -> Cells:
        if not len(chosen):
            return cells.take(chosen)
        pieces = min(max(ROUND_CELLS // len(chosen), FEWEST_PIECES), MOST_PIECES)
        a, b = cells.a[chosen, None], cells.b[chosen, None]
        edges = np.hstack([a, between(a, b, np.arange(1, pieces) / pieces, self._family.discrete), b])
        edges = np.maximum.accumulate(edges, 1)
        parent, i = np.nonzero(edges[:, :-1] < edges[:, 1:])
        new = self._bounded(cells.box[chosen[parent]], edges[parent, i], edges[parent, i + 1])
        order = np.argsort(np.r_[kept, chosen[parent]], kind="stable")
        return Cells(*(np.concatenate(pair, -1) for pair in zip(cells.take(kept), new, strict=True))).take(order)

    def _check_unbounded(self) -> None:
        """Beside each pole and at the end of each tail, f must follow a power whose mass is finite and slight."""
        box, a, b = np.concatenate(self._unbounded, 1)
        box, is_far = box.astype(np.intp), np.minimum(np.abs(a), np.abs(b)) >= FAR
        for side in (-1, 1):
            edge, end = (b, self._boxes.hi[-1]) if side > 0 else (a, self._boxes.lo[-2])
            x = edge + side * POLE_DISTANCE * (b - a)
            near = np.flatnonzero(~is_far & self.found[box] & (side * x < side * end[box]))
            self._check_power(box[near], x[near], side * (POLE_DISTANCE + 1) * (b - a)[near], is_pole=True)
            reach = np.where(side * end > self._limit, self._limit / 2, np.inf)
            outer = is_far & (side * a > 0)
            np.minimum.at(reach, box[outer], np.minimum(np.abs(a), np.abs(b))[outer] / 2)
            tails = np.flatnonzero(self.found & (reach < np.inf))
            self._check_power(tails, side * reach[tails], side * reach[tails], is_pole=False)

    def _check_power(self, box: Array, x: Array, distance: Array, is_pole: bool) -> None:
        """Under the power p of the distance d, the mass is f*d/(1 + p) within d, and its negative beyond."""
        if not len(box):
            return
        sides = self._box_of(box)
        high = self._family.over_cells(x, x, x, sides).high[1] + (np.abs(self.tilt) * self._radius).sum(0)[box]
        log_share = high + np.log(np.abs(distance)) - self._log_least[box]
        decays = (1 if is_pole else -1) * (1 + distance * np.array(self._family.slope_in_x(x, sides)))
        if is_pole:  # only its own cell is left out
            log_share -= decays.min(0).clip(0, 1) * math.log(POLE_DISTANCE)
        is_slight = (log_share < VANISHING) & ((decays.max(0) > LEAST_DECAY) | (high == -np.inf))
        share = np.where(decays.min(0) > LEAST_DECAY, np.exp(log_share) / decays.min(0), np.where(is_slight, 0.0, 1.0))
        self.found[box[~(share <= (MOST_ROUNDING if is_pole else MOST_BEYOND_FLOATS))]] = False
        np.maximum.at(self.left_out, box, share)
