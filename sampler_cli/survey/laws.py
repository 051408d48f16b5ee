"""Laws for where the arithmetic ends: beyond the floats, at a pole, and where rounding swamps the formula.

At distance d from an anchor, the mass per unit of log d is measured to go as d**exponent. Where that is not
accurate enough, the formula's asymptotic series takes its place.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array, first_true, log_sum_exp
from sampler_cli.model import Density
from sampler_cli.survey.cells import bounded

if TYPE_CHECKING:
    from sampler_cli.survey.asymptotics import Asymptote

# A value is trusted when its bounds agree this well, absolutely or relatively.
TRUSTED_WIDTH, TRUSTED_RELATIVE_WIDTH = 1e-6, 1e-9
# Each rung of a ladder looks at several points, which shows whether f oscillates there.
_SPREAD = 1 + np.arange(8) / 64
RUNGS, RUNG_WIDTH = 48, 0.15  # the width in log d
# The points of a rung must be distinct floats with some digits to spare.
FLOATS_IN_RUNG, SMALLEST_DISTANCE = 64, 1e-318
# Along a rung, log f is smooth if its second differences are below this, plus this share of its range.
SMOOTH_BEND, SMOOTH_SHARE = 0.01, 0.2
# An upper bound on log f this far above its values, and above zero, comes of huge terms that cancel.
LOOSE_ENVELOPE = 1e6
# The largest step in log d between the three rungs of a fit. Near a pole, f may soon stop being a power.
TAIL_STEP, POLE_STEP = 3.0, 1.0
# With a logarithm beside the power, a power law misses a few times what its drift suggests.
DRIFT_MARGIN = 4.0
# A series is integrated by the trapezoid rule in s, where log d is exp(sinh(s)) from its start: 1e-18 to 1e290.
S_RANGE, S_STEP = (-4.4, 7.2), 1 / 128
# Of those integrals, for the cells of one zone.
MOST_INTEGRALS = 130


class Law(NamedTuple):
    anchor: float
    side: int  # 1 if it holds to the right of the anchor, else -1
    is_tail: bool
    reach: float  # the distance beyond which (tail) or within which (pole) it stands in for f
    exponent: float
    log_distance: float  # at which it was measured
    log_level: float  # the mass per unit of log d there
    drift: float  # how fast the exponent changes, for each unit of log d towards the pole or infinity
    mismatch: float = 0.0  # with f, where the two were compared
    series: "Asymptote | None" = None
    holds_within: float = 0.0  # the distance up to which it is known to be as good as a pole's own formula

    @property
    def vanishes(self) -> bool:
        return self.log_level == -math.inf

    def decay(self, moment: int = 0) -> float:
        """Positive if d**moment times f, as it was measured, has a finite integral."""
        return -(self.exponent + moment) if self.is_tail else self.exponent + moment

    @property
    def is_pole(self) -> bool:
        """Whether f itself grows towards the anchor, as it does not at a 0/0 point."""
        return not self.is_tail and self.exponent < 1 - min(max(1e-5, 2 * abs(self.drift)), 1e-3)

    def log_height(self, log_d: Array) -> Array:
        """log f at these distances."""
        if self.series:
            return np.asarray(np.logaddexp(*self.series.log_bounds(log_d, -1)) - math.log(2))
        return self.log_level + self.exponent * (log_d - self.log_distance) - log_d

    def log_mass(self, distance: Array | float, moment: int = 0) -> Array:
        """Of d**moment times f, beyond the distance (tail) or within it (pole). Infinite if the law cannot tell."""
        if self.series:
            return self._integrated(self.series, distance, moment)[0]
        if self.vanishes or self.decay(moment) <= 0:
            return np.full(np.shape(distance), -np.inf if self.vanishes else np.inf)
        log_d = np.log(distance)
        level = self.log_level + self.exponent * (log_d - self.log_distance)
        return np.asarray(level + (moment * log_d if moment else 0.0) - math.log(self.decay(moment)))

    def log_masses(self, distances: Array) -> Array:
        """The same at any number of distances. A series is integrated at some, and power laws join those."""
        if not self.series or len(distances) <= MOST_INTEGRALS:
            return self.log_mass(distances)
        ordered = np.sort(distances[distances > 0])
        knots = ordered[np.linspace(0, len(ordered) - 1, MOST_INTEGRALS).astype(int)]
        return np.where(distances > 0, np.interp(np.log(distances), np.log(knots), self.log_mass(knots)), -np.inf)

    def relative_error(self, moment: int = 0) -> float:
        """Of what lies past its reach. For a power law, if the exponent goes on drifting over all that."""
        if self.series:
            return self.mismatch + float(self._integrated(self.series, self.reach, moment)[1])
        if self.vanishes or self.decay(moment) <= 0:
            return 0.0 if self.vanishes else math.inf
        span = 1 / self.decay(moment) + abs(math.log(self.reach) - self.log_distance)
        return self.mismatch + min(1.0, DRIFT_MARGIN * abs(self.drift) * span**2)

    @np.errstate(all="ignore")
    def _integrated(self, series: "Asymptote", distance: Array | float, moment: int) -> tuple[Array, Array]:
        """The logarithm of the mass, and its relative error."""
        s, start = np.arange(*S_RANGE, S_STEP), np.log(distance)
        log_d = np.add.outer(start, np.exp(np.sinh(s)) * (1 if self.is_tail else -1))
        low, high = (logs + np.sinh(s) + np.log(S_STEP * np.cosh(s)) for logs in series.log_bounds(log_d, moment))
        middle = np.logaddexp(low, high) - math.log(2)
        log_rest, rest_error = _geometric_rest(middle)
        log_mass = np.logaddexp(log_sum_exp(middle, -1), log_rest)
        spread = np.expm1(log_sum_exp(high, -1) - log_sum_exp(middle, -1))
        coarser = np.expm1(log_sum_exp(middle[..., ::2], -1) + math.log(2) - log_sum_exp(middle, -1))
        error = spread + np.abs(coarser) + rest_error * np.exp(log_rest - log_mass) + 4 * EPS * np.abs(log_mass)
        return np.where(np.isinf(start), -np.inf, log_mass), np.where(log_mass == -np.inf, 0.0, error)


def _geometric_rest(logs: Array) -> tuple[Array, Array]:
    """The logarithm of what would follow these terms if they went on falling as they do, and its relative error."""
    earlier = logs[..., -3] - logs[..., -2]
    fall = logs[..., -2] - logs[..., -1]
    is_nothing = logs[..., -1] < logs.max(axis=-1) + math.log(EPS) * 2
    log_rest = np.where(fall > 0, logs[..., -1] - np.log(np.expm1(fall)), np.inf)
    error = np.minimum(DRIFT_MARGIN * np.abs(fall - earlier) / fall**2, DRIFT_MARGIN)
    return np.where(is_nothing, -np.inf, log_rest), np.where(is_nothing, 0.0, error)


def vanishing_law(anchor: float, side: int, is_tail: bool, reach: float) -> Law:
    return Law(anchor, side, is_tail, reach, -math.inf if is_tail else math.inf, 0.0, -math.inf, 0.0)


def fit_law(density: Density, anchor: float, side: int, reach: float, limit: float) -> Law | None:
    """Fit to three trusted values, as near to the reach as they can be. None if there are none.

    `limit` is the distance beyond which they are not sought: less than the reach for a tail, more for a pole.
    """
    is_tail, end = limit < reach, math.log(limit) - RUNG_WIDTH
    finest = FLOATS_IN_RUNG * math.ulp(anchor) if anchor else SMALLEST_DISTANCE
    start = math.log(reach) - RUNG_WIDTH if is_tail else math.log(max(reach, finest))
    if (end < start) != is_tail:
        return None

    def rungs_from(first: float) -> Rungs:
        return look(density, anchor, side, first + np.clip((end - first) / 8, -TAIL_STEP, POLE_STEP) * np.arange(3))

    rungs = rungs_from(start)
    if not rungs.mostly_trusted[0]:
        first = _first_trusted(density, anchor, side, start, end)
        if first is None:
            return None
        rungs = rungs_from(first)
    x, log_d = rungs.x, rungs.log_d
    # Where a term overflows, a point's value may be NaN although its bounds show that f is zero.
    logs = np.where(rungs.trusted & (rungs.logs == -np.inf), -np.inf, density.log_at(x))
    levels = np.where(rungs.trusted, logs + log_d, -np.inf)
    smooth = np.abs(np.diff(logs, 2, axis=1)).max(axis=1) < SMOOTH_BEND + SMOOTH_SHARE * np.ptp(logs, axis=1)
    wavy = is_tail and not smooth.all()
    if wavy:
        envelope = density.over_boxes([x.min(axis=1)], [x.max(axis=1)]).high
        wavy = bool((np.isfinite(envelope) & (envelope < np.fmax(logs.max(axis=1), 0.0) + LOOSE_ENVELOPE)).all())
    if wavy:
        levels, log_d = envelope + log_d[:, 0], log_d[:, 0]
    elif levels[0].max() == -np.inf:
        return vanishing_law(anchor, side, is_tail, reach)
    else:
        best = np.argmax(levels, axis=1)
        levels, log_d = levels[range(3), best], log_d[range(3), best]
    exponent, further = np.diff(levels) / np.diff(log_d)
    if not np.isfinite(exponent):
        return None
    drift = (exponent - further) / abs(log_d[1] - log_d[0])
    # An envelope says nothing of how much of it f fills.
    return Law(anchor, side, is_tail, reach, float(exponent), log_d[0], levels[0], float(drift), float(wavy))


def _first_trusted(density: Density, anchor: float, side: int, start: float, end: float) -> float | None:
    """Going from one log distance to another, the first that can be trusted: by a coarse ladder, then a fine one."""
    for _ in range(2):
        ladder = np.linspace(start, end, RUNGS)
        found = first_true(look(density, anchor, side, ladder).mostly_trusted)
        if not found:
            return None if found is None else start
        start, end = ladder[found - 1], ladder[found]
    return end


class Rungs(NamedTuple):
    """A row of points for each rung."""

    x: Array
    log_d: Array
    logs: Array  # the middle of the bounds on log f
    high: Array  # the upper one
    trusted: Array

    @property
    def mostly_trusted(self) -> Array:
        return np.asarray(self.trusted.mean(axis=1) >= 0.5)


def look(density: Density, anchor: float, side: int, ladder: Array) -> Rungs:
    """At each of these log distances."""
    x = anchor + side * np.exp(ladder)[:, None] * _SPREAD
    if density.variable.discrete:
        x = np.round(x)
        cells = bounded(density, x.ravel(), x.ravel() + 1)
        low, high = cells.point_low, cells.point_high
    else:
        low, high, _ = density.over_boxes([x.ravel()], [x.ravel()])
    low, high = low.reshape(x.shape), high.reshape(x.shape)
    agree = (low > -np.inf) & (high - low < TRUSTED_WIDTH + TRUSTED_RELATIVE_WIDTH * np.abs(low))
    trusted = (agree | (high == -np.inf)) & (x != anchor) & np.isfinite(x)
    return Rungs(x, np.log(np.abs(x - anchor)), low / 2 + high / 2, high, trusted)
