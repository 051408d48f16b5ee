"""A population of chains on trial: it runs within a budget, and finds how far apart rows must be to pass the gate."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc.climb import Places
from sampler_cli.mcmc.gate import Verdict, judge
from sampler_cli.mcmc.kernels import Kernel
from sampler_cli.mcmc.mixture import transform
from sampler_cli.mcmc.target import Target
from sampler_cli.mcmc.trace import Trace, record

# In the operations that Kernel.cost counts: roughly twenty seconds, or this many sweeps if they take longer.
BUDGET, FEWEST_SWEEPS = 2e10, 600
# A long run meets rarer places where chains linger, so its trial is longer: this share of it, as memory allows.
FEWEST_DRAWS, PILOT_SHARE, MOST_VALUES = 32, 0.1, 1e6
# A trial that wants rows less than this much further apart may overrun the budget by this factor.
NEAR_MISS, LEEWAY = 2.5, 2.5
# A short pilot cannot measure a long memory, so the spacing grows by at most this factor at a time.
FASTEST_GROWTH = 4.0
MOST_RETREATS = 30

Watcher = Callable[[str], None]


def population(target: Target) -> int:
    """Enough chains to fit a covariance and fill NumPy's loops; fewer when each point is dear."""
    return target.affordable(2e7, min(1024, max(64, 16 * target.size)), 1024)


def scatter(target: Target, peaks: Places, rng: Generator) -> Array:
    """An equal share of the chains around each peak, drawn closer for as long as they fall off it."""
    homes = np.arange(max(population(target), 2 * len(peaks.log))) % len(peaks.log)
    z, pending = peaks.centres.T[:, homes], np.arange(len(homes))
    for scale in 0.7 ** np.arange(MOST_RETREATS):
        offsets = transform(peaks.roots, homes[pending], rng.standard_normal((target.size, len(pending))))
        tried = z[:, pending] + scale * offsets
        sound = target.log_at(tried) > peaks.log[homes[pending]] - target.size - 10  # far below any normal draw
        z[:, pending[sound]], pending = tried[:, sound], pending[~sound]
        if not len(pending):
            break
    return z


class Pilot:
    trace: Trace  # the latest stretch
    verdict: Verdict  # on the latest trial

    def __init__(self, kernel: Kernel, z: Array, rng: Generator, watch: Watcher, rows: int) -> None:
        self.kernel, self.chains, self.rng, self.watch = kernel, kernel.at(z), rng, watch
        self.rows, count = rows, z.shape[1]
        self.draws = max(FEWEST_DRAWS, int(min(PILOT_SHARE * rows, MOST_VALUES / (len(z) + 2))) // count)
        self.thin = 1
        self.sweeps = 0
        self._spent = 0.0

    def like_this(self, kernel: Kernel, z: Array) -> "Pilot":
        """Other chains for the same run, with a budget of their own."""
        return Pilot(kernel, z, self.rng, self.watch, self.rows)

    def run(self, draws: int, thin: int, tune: bool = False) -> Trace:
        self.watch(f"{'tuning' if tune else 'testing'} {len(self.chains.log)} chains, sweep {self.sweeps:,}")
        self.sweeps += draws * thin
        self.spend(draws * thin)
        self.chains, self.trace = record(self.kernel, self.chains, self.rng, draws, thin, tune)
        return self.trace

    def spend(self, sweeps: int) -> None:
        self._spent += sweeps * self.kernel.cost(len(self.chains.log))

    def can_afford(self, sweeps: float, leeway: float = 1.0) -> bool:
        cost = sweeps * self.kernel.cost(len(self.chains.log))
        return self._spent + cost <= leeway * BUDGET or self.sweeps + sweeps <= leeway * FEWEST_SWEEPS

    def trial(self) -> bool:
        """Put the kernel, as it stands, to the gate."""
        self.verdict = judge(self.run(self.draws, self.thin))
        return not self.verdict.fault

    @property
    def nearly_passed(self) -> bool:
        return self.verdict.slowness < NEAR_MISS and not len(self.verdict.stuck)

    def widen(self, most: float = math.inf) -> bool:
        """Space the rows further apart, after a failed trial. False if that would not help, or would cost too much."""
        if math.isinf(self.verdict.slowness):
            return False
        wanted = math.ceil(self.thin * min(max(self.verdict.slowness, 1.25), FASTEST_GROWTH))
        thin = int(min(wanted, most))
        if thin == self.thin or not self.can_afford(self.draws * thin, LEEWAY if self.nearly_passed else 1.0):
            return False
        self.thin = thin
        return True
