"""A density over boxes and at points, whichever chart each is in."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array, first_true
from sampler_cli.boxes.boxes import FURTHEST, Boxes, centres, joined
from sampler_cli.boxes.charts import Chart
from sampler_cli.boxes.shear import Shear
from sampler_cli.errors import BadInput, Declined
from sampler_cli.model import Flag, LogBounds
from sampler_cli.survey.cells import BLIND_RELATIVE_WIDTH, BLIND_WIDTH

# A box changes its chart if log f falls by this much between u = 0 and half-way out.
THIN = 6.0


class Atlas:
    """Here the variables are a shear's coordinates, and must have no axes. Charts are numbered from 1."""

    def __init__(self, shear: Shear, charts: Sequence[Chart] = ()) -> None:
        self.shear = shear
        self.density = density = shear.density
        self.charts = charts
        self.integer = np.array([[variable.discrete] for variable in density.model.variables])

    def _by_chart(self, numbers: Array) -> Iterator[tuple[Chart, Array]]:
        for number in np.unique(numbers[numbers > 0]) if self.charts else ():
            yield self.charts[number - 1], np.flatnonzero(numbers == number)

    def place(self, point: Array) -> str:
        """In the user's own variables."""
        return self.shear.original.place(self.shear.variables_at(point[:, None])[:, 0])

    def first_boxes(self) -> Boxes:
        """The domain, cut at zero along each variable."""
        sides = []
        for variable in self.density.model.variables:
            lo, hi = variable.domain
            if variable.discrete:
                lo, hi = max(np.ceil(lo), -LARGEST_INTEGER), min(np.floor(hi) + 1, LARGEST_INTEGER)
                if lo >= hi:
                    raise BadInput(f"the domain of {variable.name} holds no integer that a 64-bit float can.")
            lo, hi = max(lo, -FURTHEST), min(hi, FURTHEST)
            if lo >= hi:
                raise Declined(f"the domain of {variable.name} is too far out for 64-bit floats.\nTry other units.")
            sides.append([(lo, 0.0), (0.0, hi)] if lo < 0 < hi else [(lo, hi)])
        lo, hi = np.array(list(product(*sides)), dtype=np.float64).T
        count = lo.shape[1]
        blank = Boxes(*np.zeros((len(Boxes._fields), count), np.int16))._replace(
            branch=np.zeros((2 if self.charts else 0, count)),
            seen=np.full(count, -np.inf),
            seen_mass=np.full(count, -np.inf),
            stuck=np.zeros(count, bool),
        )
        return self.bounded(blank, lo, hi)

    def rough(self, lo: Array, hi: Array, chart: Array, branch: Array) -> LogBounds:
        """Bounds by plain intervals, which cost a fraction of the mean-value form."""
        last = hi - self.integer
        if not self.charts:
            return self.density.over_boxes(lo, last)
        found = LogBounds(np.empty(len(chart)), np.empty(len(chart)), np.empty(len(chart), np.intp))
        plain = np.flatnonzero(chart == 0)
        parts = [(plain, self.density.over_boxes(lo[:, plain], last[:, plain]))]
        parts += [(i, each.over_boxes(lo[:, i], last[:, i], branch[:, i])) for each, i in self._by_chart(chart)]
        for index, part in parts:
            for field, values in zip(found, part, strict=True):
                field[index] = values
        return found

    def log_at(self, columns: Array) -> Array:
        """At values of the variables. On integers a value that cannot be told has mass, so it is not passed over."""
        logs = self.density.log_at(*columns)
        if self.integer.any() and (i := first_true(np.isnan(logs))) is not None:
            raise Declined(
                f"the formula is 0/0, or has a step that cannot be decided, at {self.place(columns[:, i])}.\n"
                "Give that point a value with where(...), or try a narrower --domain."
            )
        return logs

    def at(self, points: Array, chart: Array, branch: Array) -> tuple[Array, Array]:
        """The variables at points, and the log density in each point's own chart."""
        if not self.charts:
            return points, self.log_at(points)
        columns, log = points.copy(), np.empty(len(chart))
        log[chart == 0] = self.log_at(points[:, chart == 0])
        for each, i in self._by_chart(chart):
            columns[:, i], log[i] = each.at(points[:, i], branch[:, i])
        return columns, log

    def heaviest_point(self, boxes: Boxes) -> Array:
        """The variables at the centre of the box with the most mass."""
        box = boxes.one(boxes.seen_mass.argmax())
        return self.at(centres(box.lo, box.hi, self.integer)[0], box.chart, box.branch)[0][:, 0]

    def extent(self, boxes: Boxes) -> tuple[Array, Array]:
        """The ends of the variables in each box."""
        lo, hi = boxes.lo.copy(), boxes.hi.copy()
        for each, i in self._by_chart(boxes.chart):
            y = each.variable_over(lo[:, i], hi[:, i] - self.integer, boxes.branch[:, i])[0]
            lo[each.row, i], hi[each.row, i] = y.lo, np.maximum(*y)
        return lo, hi

    def bounded(self, parents: Boxes, lo: Array, hi: Array) -> Boxes:
        """New boxes, given the parent of each."""
        centre, log_weight = centres(lo, hi, self.integer)
        (low, point_low), (high, point_high), (flags, point_flags) = self._over(parents, lo, hi, centre)
        if (faulty := point_flags & Flag.FAULTY != 0).any():
            self._refuse_fault(centre[:, faulty])
        noise = np.where(point_high > point_low, point_high - point_low, 0.0) / 2
        is_blind = ~(noise <= BLIND_WIDTH + BLIND_RELATIVE_WIDTH * np.abs(point_high)) | (point_high == np.inf)
        log_volume = np.log(hi - lo).sum(axis=0)
        seen = np.minimum(np.where(is_blind, parents.seen, point_low), high)
        seen_mass = np.minimum(seen + log_weight, np.where(is_blind, parents.seen_mass, np.inf))
        return parents._replace(
            lo=lo,
            hi=hi,
            low=low,
            high=high,
            flags=flags,
            log_volume=log_volume,
            seen=seen,
            seen_mass=np.clip(seen_mass, low + log_volume, high + log_volume),
            noise=np.where(is_blind, np.inf, noise),
        )

    def _over(self, parents: Boxes, lo: Array, hi: Array, centre: Array) -> LogBounds:
        """Row 0 is for the boxes, and row 1 for their centres."""
        plain = parents.chart == 0
        found = LogBounds(*(np.zeros((2, len(plain)), kind) for kind in (float, float, np.int16)))
        last = hi - self.integer
        part = self.density.over_centred_boxes(lo[:, plain], last[:, plain], centre[:, plain])
        for field, values in zip(found, part, strict=True):
            field[:, plain] = values
        for each, i in self._by_chart(parents.chart):
            branch = parents.branch[:, i]
            found.low[0, i], found.high[0, i], found.flags[0, i] = each.over_boxes(lo[:, i], last[:, i], branch)
            logs = each.at(centre[:, i], branch)[1]
            found.low[1, i] = found.high[1, i] = np.where(np.isnan(logs), np.inf, logs)
        if len(single := np.flatnonzero((lo == last).all(axis=0) & (found.flags[1] & Flag.FAULTY == 0))):
            found.low[:, single] = found.high[:, single] = self._at_integers(lo[:, single])
        return found

    def _at_integers(self, points: Array) -> Array:
        """A point of a lattice has one value, even where bounds cannot decide it."""
        logs = self.density.log_at(*points)
        if not (logs < np.inf).all():
            place = self.place(points[:, np.argmin(logs < np.inf)])
            raise BadInput(
                f"the formula is infinite or 0/0 at {place}, so its sum is not finite.\n"
                "Give that point a value with where(...), or leave it out with --domain."
            )
        return logs

    def _refuse_fault(self, points: Array) -> None:
        """At a round point, if there is one."""
        density, points = self.shear.original, self.shear.variables_at(points)
        point = points[:, np.argmin(np.abs(np.arcsinh(points)).sum(axis=0))]
        roundings = np.array([[float(f"{x:.{digits}g}") for digits in range(1, 18)] for x in point])
        lo, hi = np.array(density.domain).T[..., None]
        roundings = np.clip(roundings, lo, hi)
        faulty = density.over_boxes(roundings, roundings).flags & Flag.FAULTY != 0
        cause = density.fault_at(roundings[:, faulty.argmax()] if faulty.any() else point)
        raise BadInput(cause if "\n" in cause else f"{cause}\nCheck its signs, or narrow the --domain.")

    def straightened(self, boxes: Boxes) -> tuple[Boxes, Boxes]:
        """Those that stay as they are, and in place of the others their two sides of u = 0, in the best chart."""
        plain = np.flatnonzero(boxes.chart == 0)
        lo, hi = boxes.lo[:, plain], boxes.hi[:, plain]
        centre = centres(lo, hi, self.integer)[0]
        best, numbers = np.zeros(len(plain)), np.zeros(len(plain), np.int16)
        ends = np.zeros((2, len(plain)))
        for number, chart in enumerate(self.charts, 1):
            fall, share, u = chart.merit(lo, hi - self.integer, centre)
            score = np.where(fall > THIN, np.log(np.minimum(fall, FURTHEST)) + share, 0.0)
            better = score > best
            best[better], numbers[better], ends[:, better] = score[better], number, np.array(u)[:, better]
        changed = np.flatnonzero(numbers)
        old = boxes.take(plain[changed])
        side = (np.array([chart.row for chart in self.charts])[numbers[changed] - 1], np.arange(len(changed)))
        old = old._replace(chart=numbers[changed], branch=np.array([old.lo[side], old.hi[side]]))
        halves = []
        for u_lo, u_hi in ((ends[0, changed], 0.0), (0.0, ends[1, changed])):
            half = old._replace(lo=old.lo.copy(), hi=old.hi.copy())
            half.lo[side], half.hi[side] = u_lo, u_hi
            halves.append(half.take(half.lo[side] < half.hi[side]))
        new = joined(halves)
        return boxes.take(np.setdiff1d(np.arange(boxes.count), plain[changed])), self.bounded(new, new.lo, new.hi)
