"""A population of chains on trial: it runs within a budget, and finds how far apart rows must be to pass the gate."""

import math
from collections.abc import Callable

from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.methods.metropolis.gate import PILOT_DRAWS, Trace, Verdict, judge, record
from sampler_cli.methods.metropolis.kernels import Kernel
from sampler_cli.methods.metropolis.target import Target

# In the operations that Kernel.cost counts: roughly half a minute, or this many sweeps if they take longer.
BUDGET, FEWEST_SWEEPS = 3e10, 600
# A short pilot cannot measure a long memory, so the spacing grows by at most this factor at a time.
FASTEST_GROWTH = 4.0

Watcher = Callable[[str], None]


def population(target: Target) -> int:
    """Enough chains to fit a covariance and fill NumPy's loops; fewer when each point is dear."""
    return target.affordable(2e7, min(1024, max(128, 16 * target.size)), 1024)


class Pilot:
    trace: Trace  # the latest stretch
    verdict: Verdict  # on the latest trial

    def __init__(self, kernel: Kernel, z: Array, rng: Generator, watch: Watcher) -> None:
        self.kernel, self.chains, self.rng, self.watch = kernel, kernel.at(z), rng, watch
        self.thin = 1
        self.sweeps = 0
        self._spent = 0.0

    def run(self, draws: int, thin: int, tune: bool = False) -> Trace:
        self.watch(f"{'tuning' if tune else 'testing'} {len(self.chains.log)} chains, sweep {self.sweeps:,}")
        self.sweeps += draws * thin
        self._spent += draws * thin * self.kernel.cost(len(self.chains.log))
        self.chains, self.trace = record(self.kernel, self.chains, self.rng, draws, thin, tune)
        return self.trace

    def can_afford(self, sweeps: float) -> bool:
        cost = sweeps * self.kernel.cost(len(self.chains.log))
        return self._spent + cost <= BUDGET or self.sweeps + sweeps <= FEWEST_SWEEPS

    def trial(self) -> bool:
        """Put the kernel, as it stands, to the gate."""
        self.verdict = judge(self.run(PILOT_DRAWS, self.thin))
        return not self.verdict.fault

    def widen(self, most: float = math.inf) -> bool:
        """Space the rows further apart, after a failed trial. False if the budget would not cover another."""
        wanted = math.ceil(self.thin * min(max(self.verdict.slowness, 1.25), FASTEST_GROWTH))
        thin = int(min(wanted, most))
        if thin == self.thin or not self.can_afford(PILOT_DRAWS * thin):
            return False
        self.thin = thin
        return True
