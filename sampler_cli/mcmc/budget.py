"""How much work warm-up may do. It is counted in operations, so that a seed has one outcome on any machine."""

from typing import NamedTuple

from sampler_cli.mcmc.target import Effort, Target

# In operations: roughly twenty seconds, or this many evaluations of the density if they take longer.
BUDGET, FEWEST_EVALUATIONS = 2e10, 2e5


class Limit(NamedTuple):
    effort: Effort
    operations: float  # spent before
    sweeps: int
    cost: float  # of the density at one point
    share: float  # of the budget

    @classmethod
    def from_now(cls, target: Target, share: float = 1.0) -> "Limit":
        return cls(target.effort, target.effort.operations, target.effort.sweeps, target.view.cost, share)

    @property
    def spent(self) -> float:
        return self.effort.operations - self.operations

    def allows(self, sweeps: int) -> bool:
        """So many more, at the mean cost of those so far."""
        done = self.effort.sweeps - self.sweeps
        expected = self.spent * (1 + sweeps / max(1, done))
        return expected <= self.share * max(BUDGET, FEWEST_EVALUATIONS * self.cost)
