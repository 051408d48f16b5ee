"""Power laws for where the arithmetic ends: beyond the floats, at a pole, and where rounding swamps the formula.

At distance d from an anchor, the mass per unit of log d is taken to go as d**exponent. A tail is
integrable if its exponent is negative, and a pole if its exponent is positive.
"""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.density import Density

# A value is trusted when its bounds agree this well, absolutely or relatively.
TRUSTED_WIDTH, TRUSTED_RELATIVE_WIDTH = 1e-6, 1e-9
# Each rung of the ladder looks at several points and keeps the largest, so that an oscillation shows its envelope.
_SPREAD = 1 + np.arange(8) / 64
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
    drift: float  # how much the exponent differs one step further from the anchor or from infinity

    @property
    def diverges(self) -> bool:
        decay = -self.exponent if self.is_tail else self.exponent
        return decay <= max(LEAST_EXPONENT, min(2 * self.drift, 1e-4))

    def log_mass(self, distance: Array | float, moment: int = 0) -> Array:
        """Of d**moment times f, beyond the distance (tail) or within it (pole)."""
        if self.log_level == -math.inf:
            return np.full(np.shape(distance), -np.inf)
        log_d = np.log(distance)
        level = self.log_level + self.exponent * (log_d - self.log_distance)
        return np.asarray(level + (moment * log_d if moment else 0.0) - math.log(abs(self.exponent + moment)))

    @property
    def relative_error(self) -> float:
        """Of its mass, if the exponent is off by the drift."""
        if self.log_level == -math.inf:
            return 0.0
        return min(1.0, self.drift * (1 / abs(self.exponent) + abs(math.log(self.reach) - self.log_distance)))


def tail_law(density: Density, anchor: float, side: int, reach: float, bulk: float) -> Law | None:
    """`bulk` is the distance within which the ladder would leave the tail."""
    span = max(math.log(reach) - math.log(bulk), 1.0)
    depths = np.r_[np.linspace(0, min(span, 64.0), 48, endpoint=False), np.linspace(min(span, 64.0), span, 80)]
    return _measure(density, anchor, side, True, reach, np.exp(math.log(reach) - depths) / _SPREAD[-1] / 1.001)


def pole_law(density: Density, anchor: float, side: int, reach: float) -> Law | None:
    room = abs(density.domain[0][side > 0] - anchor)
    distances = reach * 2.0 ** np.r_[6:60, 60:1000:24]
    return _measure(density, anchor, side, False, reach, distances[distances * _SPREAD[-1] < room])


def _measure(density: Density, anchor: float, side: int, is_tail: bool, reach: float, rungs: Array) -> Law | None:
    """Fit to the first three trusted rungs that are a few steps apart. None if there are no such rungs."""
    x = anchor + side * rungs[:, None] * _SPREAD
    x = np.round(x) if density.discrete else x
    low, high, _ = (values.reshape(x.shape) for values in density.over_boxes([x.ravel()], [x.ravel()]))
    trusted = (high == -np.inf) | (high - low < TRUSTED_WIDTH + TRUSTED_RELATIVE_WIDTH * np.abs(low))
    trusted &= (x != anchor) & np.isfinite(x) & ((low > -np.inf) | (high == -np.inf))
    found = np.flatnonzero(trusted.sum(axis=1) >= len(_SPREAD) / 2)
    if len(found) < 3:
        return None
    picked = found[:: min(4, (len(found) - 1) // 2)][:3]
    log_d = np.log(np.abs(x[picked] - anchor))
    levels = np.where(trusted[picked], density.log_at(x[picked]) + log_d, -np.inf)
    best = np.argmax(levels, axis=1)
    levels, log_d = levels[range(3), best], log_d[range(3), best]
    if levels[0] == -np.inf:
        return Law(anchor, side, is_tail, reach, -math.inf if is_tail else math.inf, 0.0, -math.inf, 0.0)
    exponent, further = np.diff(levels) / np.diff(log_d)
    if not np.isfinite(exponent):
        return None
    return Law(anchor, side, is_tail, reach, float(exponent), log_d[0], levels[0], float(abs(exponent - further)))
