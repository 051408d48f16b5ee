"""Tails in warm-up: raising them so that chains explore them, and changing coordinates to make heavy ones light."""

import math
from dataclasses import replace

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.mcmc.mixture import Mixture
from sampler_cli.mcmc.space import Sinh
from sampler_cli.mcmc.trace import Trace

# The range from 0.5% to 99.5%, in interquartile ranges, that marks heavy tails: a normal has 3.8, and a Cauchy 64.
HEAVY = 10.0
# Chains that are still spreading out have stragglers, so it then takes more.
HEAVY_IF_DRIFTING = 100.0
# A raised tail falls more slowly by this share, for this many e-folds. The limit keeps the integral finite.
LIFT, LIFT_DEPTH = 0.85, 9.0
# A tail begins at the first of these shares, and its rate of decay is measured from there to the second.
TAIL_START, TAIL_MARK = 0.2, 0.05


class Lift:
    """An addition to log f that grows with the depth in any tail: of a variable, or of log f itself.

    With `neck`, only the upper tail of log f is raised, which is where a pole or the neck of a funnel lies.
    """

    def __init__(self, trace: Trace, neck: bool) -> None:
        levels = [[TAIL_START, 1 - TAIL_START], [TAIL_MARK, 1 - TAIL_MARK]]
        self._starts, marks = np.quantile(np.vstack([trace.points, trace.log.ravel()]), levels, axis=1)[..., None]
        self._rates = np.where(marks != self._starts, math.log(TAIL_START / TAIL_MARK) / (marks - self._starts), 0.0)
        if neck:
            self._rates[0] = self._rates[1, :-1] = 0.0

    def depths(self, z: Array, log: Array) -> Array:
        """In e-folds of the tail."""
        return np.asarray(np.fmax.reduce((np.vstack([z, log]) - self._starts) * self._rates, axis=(0, 1), initial=0.0))

    def __call__(self, z: Array, log: Array) -> Array:
        return LIFT * np.fmin(self.depths(z, log), LIFT_DEPTH)


class Scouts:
    """A stretch of chains under a lift, weighted to stand for the true target."""

    def __init__(self, lifted: Trace, log: Array) -> None:
        """`log` is the true log f at the points."""
        self.z, self._log = lifted.points.copy(), log
        self._weights = np.exp(np.fmin(log.reshape(lifted.log.shape) - lifted.log, 0.0))
        self._weights /= self._weights.sum()

    def reach(self, lift: Lift) -> float:
        """The depth that a fair number of them have attained."""
        return float(np.quantile(lift.depths(self.z, self._log), 0.99))

    def resampled(self, rng: np.random.Generator, count: int) -> Array:
        return self.z[:, rng.choice(self._weights.size, count, p=self._weights.ravel())]

    def furthest(self) -> tuple[Array, Array]:
        """Where the chains that went furthest ended up, and the share of the mass that each stands for."""
        shares = self._weights[:, -1] / self._weights[:, -1].sum()
        chosen = np.argsort(shares, kind="stable")[: len(shares) // 2]
        return self.z.reshape(len(self.z), len(shares), -1)[:, chosen, -1], shares[chosen]


def warp_for_heavy_tails(trace: Trace, peaks: Mixture) -> Sinh | None:
    """For the variables that need one and have none yet."""
    points, homes = trace.points, peaks.log_at(trace.points)[1].argmax(0)
    # Also measured from each point's own peak, or two peaks of different widths would pass for heavy tails.
    offsets = (points - peaks.centres.T[:, homes]) / np.linalg.norm(peaks.roots, axis=2).T[:, homes]
    weight = np.minimum(_tail_weight(points), _tail_weight(offsets))
    lower, median, upper = np.quantile(points, [0.25, 0.5, 0.75], axis=1)[..., None]
    heavy = (weight > (HEAVY_IF_DRIFTING if trace.drifting else HEAVY)) & (upper > lower)[:, 0]
    rows = np.flatnonzero(heavy & ~trace.target.space.rows_under(Sinh))
    return Sinh(rows, median[rows], (upper - lower)[rows]) if len(rows) else None


def _tail_weight(values: Array) -> Array:
    low, lower, upper, high = np.quantile(values, [0.005, 0.25, 0.75, 0.995], axis=1)
    return np.asarray((high - low) / (upper - lower))


def carried_back(warp: Sinh, mixture: Mixture) -> Mixture:
    """Roughly the same mixture, in the coordinates from which a new warp starts."""
    centres, roots = mixture.centres.copy(), mixture.roots.copy()
    old, widths = centres.T[warp.rows], np.linalg.norm(roots[:, warp.rows], axis=2).T
    centres.T[warp.rows] = warp.back(old)
    roots[:, warp.rows] /= np.hypot(np.hypot(old - warp.centre, warp.scale), widths / 2).T[..., None]
    return replace(mixture, centres=centres, roots=roots)
