"""Power laws for where the arithmetic ends: beyond the floats, at a pole, and where rounding swamps the formula.

At distance d from an anchor, the mass per unit of log d is taken to go as d**exponent. A tail is
integrable if its exponent is negative, and a pole if its exponent is positive.
"""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.model import Density

# A value is trusted when its bounds agree this well, absolutely or relatively.
TRUSTED_WIDTH, TRUSTED_RELATIVE_WIDTH = 1e-6, 1e-9
# Each rung of a ladder looks at several points, which shows whether f oscillates there.
_SPREAD = 1 + np.arange(8) / 64
RUNGS, RUNG_WIDTH = 48, 0.15  # the width in log d
# The points of a rung must be distinct floats with some digits to spare.
FLOATS_IN_RUNG, SMALLEST_DISTANCE = 64, 1e-318
# Along a rung, log f is smooth if its second differences are below this, plus this share of its range.
SMOOTH_BEND, SMOOTH_SHARE = 0.01, 0.2
# The largest step in log d between the three rungs of a fit. Near a pole, f may soon stop being a power.
TAIL_STEP, POLE_STEP = 3.0, 1.0
# How well the envelope of an oscillation gives its exponent.
ENVELOPE_DRIFT = 1e-6
# An exponent this close to zero is zero: 1/x is the commonest divergence, and is measured to about 1e-13.
LEAST_EXPONENT = 1e-10


class Law(NamedTuple):
    anchor: float
    side: int  # 1 if it holds to the right of the anchor, else -1
    is_tail: bool
    reach: float  # the distance beyond which (tail) or within which (pole) it stands in for f
    exponent: float
    log_distance: float  # at which it was measured
    log_level: float  # the mass per unit of log d there
    drift: float  # how fast the exponent changes with log d

    @property
    def diverges(self) -> bool:
        decay = -self.exponent if self.is_tail else self.exponent
        return decay <= max(LEAST_EXPONENT, min(6 * self.drift, 1e-4))

    @property
    def is_pole(self) -> bool:
        """Whether f itself grows towards the anchor, as it does not at a 0/0 point."""
        return not self.is_tail and self.exponent < 1 - min(max(1e-5, 2 * self.drift), 1e-3)

    def log_mass(self, distance: Array | float, moment: int = 0) -> Array:
        """Of d**moment times f, beyond the distance (tail) or within it (pole)."""
        if self.log_level == -math.inf:
            return np.full(np.shape(distance), -np.inf)
        log_d = np.log(distance)
        level = self.log_level + self.exponent * (log_d - self.log_distance)
        return np.asarray(level + (moment * log_d if moment else 0.0) - math.log(abs(self.exponent + moment)))

    @property
    def relative_error(self) -> float:
        """Of its mass, if the exponent goes on drifting over the range that holds it."""
        if self.log_level == -math.inf:
            return 0.0
        return min(1.0, self.drift * (1 / abs(self.exponent) + abs(math.log(self.reach) - self.log_distance)) ** 2)


def vanishing_law(anchor: float, side: int, is_tail: bool, reach: float) -> Law:
    return Law(anchor, side, is_tail, reach, -math.inf if is_tail else math.inf, 0.0, -math.inf, 0.0)


def fit_law(density: Density, anchor: float, side: int, reach: float, limit: float) -> Law | None:
    """Fit to three trusted values, as near to the reach as they can be. None if there are none.

    `limit` is the distance beyond which they are not sought: less than the reach for a tail, more for a pole.
    """
    is_tail, end = limit < reach, math.log(limit) - RUNG_WIDTH
    finest = FLOATS_IN_RUNG * math.ulp(anchor) if anchor else SMALLEST_DISTANCE
    start = math.log(reach) - RUNG_WIDTH if is_tail else math.log(max(reach, finest))
    first = _first_trusted(density, anchor, side, start, end) if (end < start) == is_tail else None
    if first is None:
        return None
    step = np.clip((end - first) / 8, -TAIL_STEP, POLE_STEP)
    x, trusted = _look(density, anchor, side, first + step * np.arange(3))
    log_d = np.log(np.abs(x - anchor))
    logs = density.log_at(x)
    levels = np.where(trusted, logs + log_d, -np.inf)
    smooth = np.abs(np.diff(logs, 2, axis=1)).max(axis=1) < SMOOTH_BEND + SMOOTH_SHARE * np.ptp(logs, axis=1)
    envelope = density.over_boxes([x.min(axis=1)], [x.max(axis=1)]).high
    if wavy := bool(is_tail and not smooth.all() and np.isfinite(envelope).all()):
        levels, log_d = envelope + log_d[:, 0], log_d[:, 0]
    elif levels[0].max() == -np.inf:
        return vanishing_law(anchor, side, is_tail, reach)
    else:
        best = np.argmax(levels, axis=1)
        levels, log_d = levels[range(3), best], log_d[range(3), best]
    exponent, further = np.diff(levels) / np.diff(log_d)
    drift = float(abs((exponent - further) / step)) + ENVELOPE_DRIFT * wavy
    return (
        Law(anchor, side, is_tail, reach, float(exponent), log_d[0], levels[0], drift)
        if np.isfinite(exponent)
        else None
    )


def _first_trusted(density: Density, anchor: float, side: int, start: float, end: float) -> float | None:
    """Going from one log distance to another, the first that can be trusted: by a coarse ladder, then a fine one."""
    for _ in range(2):
        rungs = np.linspace(start, end, RUNGS)
        found = first_true(_look(density, anchor, side, rungs)[1].sum(axis=1) >= len(_SPREAD) / 2)
        if not found:
            return None if found is None else start
        start, end = rungs[found - 1], rungs[found]
    return end


def _look(density: Density, anchor: float, side: int, rungs: Array) -> tuple[Array, Array]:
    """The points of each rung, and whether the formula can be trusted there."""
    x = anchor + side * np.exp(rungs)[:, None] * _SPREAD
    x = np.round(x) if density.variable.discrete else x
    low, high, _ = (values.reshape(x.shape) for values in density.over_boxes([x.ravel()], [x.ravel()]))
    agree = (low > -np.inf) & (high - low < TRUSTED_WIDTH + TRUSTED_RELATIVE_WIDTH * np.abs(low))
    return x, (agree | (high == -np.inf)) & (x != anchor) & np.isfinite(x)
