"""The moves that a user may ask for: a random walk or a uniform proposal, in the variables as they are."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc.kernel import Tally
from sampler_cli.mcmc.parts import Part
from sampler_cli.mcmc.target import Target

WALK, UNIFORM = "walk", "uniform"
# With so few chains, a plain loop over proposals that were evaluated ahead beats array calls for every step.
FEW_CHAINS, LONGEST_SCAN = 64, 2**16


@dataclass(frozen=True)
class Walk:
    """A normal step, rounded for an integer. With `also`, each follows a sweep of the automatic moves."""

    target: Target  # without bijectors
    step: Array
    also: Part | None = None

    def record(self, x: Array, rng: Generator, draws: int, thin: int, tally: Tally) -> Array:
        log, kept = self.target.log_at(x), []
        for sweep in range(1, draws * thin + 1):
            self.target.effort.sweeps += 1
            if self.also:
                x = self.also.record(x, rng, 1, 1, tally)[..., 0]
                log = self.target.log_at(x)
            steps = self.step[:, None] * rng.standard_normal(x.shape)
            proposed = x + np.where(self.target.space.integers[:, None], np.rint(steps), steps)
            new = self.target.log_at(proposed)
            accepted = new - log > -rng.standard_exponential(len(log))
            tally.note(WALK, accepted)
            x, log = np.where(accepted, proposed, x), np.where(accepted, new, log)
            if sweep % thin == 0:
                kept.append(x)
        return np.stack(kept, axis=-1)


@dataclass(frozen=True)
class Uniform:
    """Anywhere in a range, wherever the chain is."""

    target: Target  # without bijectors
    lo: float
    hi: float

    def record(self, x: Array, rng: Generator, draws: int, thin: int, tally: Tally) -> Array:
        kept, total, most = [], draws * thin, max(1, LONGEST_SCAN // x.shape[1])
        for done in range(0, total, most):
            path = self._scan(x, rng, min(most, total - done), tally)
            kept.append(path[..., (-done - 1) % thin :: thin])
            x = path[..., -1]
        return np.concatenate(kept, axis=-1)

    def _scan(self, x: Array, rng: Generator, steps: int, tally: Tally) -> Array:
        """The proposals do not depend on where a chain is, so all are evaluated at once."""
        (size, count), integers = x.shape, self.target.space.integers
        self.target.effort.sweeps += steps
        points = np.concatenate([x[..., None], rng.uniform(self.lo, self.hi, (size, count, steps))], axis=2)
        points[integers, :, 1:] = (
            rng.integers(np.ceil(self.lo), np.floor(self.hi) + 1, points[integers, :, 1:].shape)
            if integers.any()
            else 0
        )
        log = self.target.log_at(points.reshape(size, -1)).reshape(count, -1)
        bars, accepted = log + rng.standard_exponential(log.shape), np.zeros(log.shape, dtype=bool)
        if count > FEW_CHAINS:
            current = log[:, 0]
            for step in range(1, steps + 1):
                accepted[:, step] = bars[:, step] > current
                current = np.where(accepted[:, step], log[:, step], current)
        else:
            for chain, (logs, levels) in enumerate(zip(log.tolist(), bars.tolist(), strict=True)):
                height = logs[0]
                for step in range(1, steps + 1):
                    if levels[step] > height:
                        height, accepted[chain, step] = logs[step], True
        tally.note(UNIFORM, accepted[:, 1:])
        held = np.maximum.accumulate(accepted * np.arange(steps + 1), axis=1)[:, 1:]
        return points[:, np.arange(count)[:, None], held]
