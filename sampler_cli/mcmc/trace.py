"""Running chains and keeping a stretch of them, with the quick measures of it that steer warm-up."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import TAIL
from sampler_cli.mcmc.kernels import Chains, Kernel, UniformJump
from sampler_cli.mcmc.target import Target

LOG_DENSITY = "log f"
# The correlation between successive rows that a new spacing aims at.
AIMED_MEMORY = 0.07
# In standard errors. A false alarm costs only more warm-up.
MOST_DRIFT = 4.5
LEVELS = (0.01, 0.1, 0.5, 0.9, 0.99)
# Shorter waits show in the correlation of successive draws, and local moves end longer ones.
WAITS = (3.0, 60.0)
# Up to this cost, log f is worked out afresh: taking the Jacobian out again turns a flat density into rounding noise.
CHEAP = 1e3
# With so few chains, a plain loop over proposals that were evaluated ahead beats array calls for every step.
FEW_CHAINS, LONGEST_SCAN = 64, 2**14


@dataclass
class Trace:
    """A stretch of the chains. Its arrays end in the axes (chains, draws)."""

    target: Target
    z: Array
    log: Array
    log_q: Array
    rates: Array  # of acceptance, for each move

    @property
    def points(self) -> Array:
        return self.z.reshape(len(self.z), -1)

    @cached_property
    def watched(self) -> dict[str, Array]:
        """The variables, and log f."""
        x, log_jacobian = self.target.space.place(self.points)
        log = self.target.density.log_at(*x) if self.target.cost < CHEAP else self.log.ravel() - log_jacobian
        values = np.vstack([x, log]).reshape(-1, *self.log.shape)
        return dict(zip([*self.target.density.names, LOG_DENSITY], values, strict=True))

    @cached_property
    def slowness(self) -> float:
        """How many times further apart draws should be, by how well they remember being in a tail or a half."""
        memories = [0.0]
        for draws in self.watched.values():
            below = draws <= np.quantile(draws, [TAIL, 0.5, 1 - TAIL])[:, None, None]
            share = below.mean((1, 2))
            changes = (below[..., 1:] != below[..., :-1]).mean((1, 2))
            memories += list((1 - changes / (2 * share * (1 - share)))[share < 1])
        return slowness_at(max(memories))

    @cached_property
    def lingering(self) -> float:
        """The sweeps that a chain in a tail can expect to lose, if all places where q falls far short lie in it.

        A chain waits about f/q sweeps for a jump. Rare long waits cost effective size, yet hardly show in `slowness`.
        """
        excess = self.log - self.log_q
        waits = np.clip(np.exp(excess - np.median(excess)), *WAITS) - WAITS[0]
        return float(waits.mean()) / TAIL

    @cached_property
    def drifting(self) -> str:
        """The name of a quantity whose halves differ, if any. R-hat misses a drift that all chains share."""
        half = self.log.shape[1] // 2
        for name, draws in self.watched.items():
            below = draws <= np.quantile(draws, LEVELS)[:, None, None]
            change = below[..., :half].sum(2) - below[..., -half:].sum(2)  # independent from chain to chain
            if (np.abs(change.sum(1)) > MOST_DRIFT * np.sqrt((change**2).sum(1))).any():
                return name
        return ""


def slowness_at(memory: float) -> float:
    """How many times further apart rows must be, if successive ones now have this correlation."""
    return math.log(AIMED_MEMORY) / math.log(np.clip(memory, 1e-3, 0.99))


def record(
    kernel: Kernel, chains: Chains, rng: Generator, draws: int, thin: int, tune: bool = False
) -> tuple[Chains, Trace]:
    """Run on, keeping every `thin`-th sweep."""
    (first, *others), few = kernel.moves, len(chains.log) <= FEW_CHAINS and 0 < draws * thin <= LONGEST_SCAN
    if few and isinstance(first, UniformJump) and not others and first.reaches(chains.z).all():
        return _scan(kernel, first, chains, rng, draws, thin)
    kept, rates = [], np.zeros(len(kernel.moves))
    for _ in range(draws):
        for _ in range(thin):
            for i, move in enumerate(kernel.moves):
                chains, rate = kernel.step(move, chains, rng)
                rates[i] += rate
                if tune:
                    move.tune(rate)
        kept.append(chains[:3])
    z, log, log_q = (np.stack(field, axis=-1) for field in zip(*kept, strict=True))
    return chains, Trace(kernel.target, z, log, log_q, rates / max(1, draws * thin))


def _scan(
    kernel: Kernel, move: UniformJump, chains: Chains, rng: Generator, draws: int, thin: int
) -> tuple[Chains, Trace]:
    """`record`, for proposals that do not depend on where the chain is and need no correction."""
    (size, count), steps = chains.z.shape, draws * thin
    proposals = move.draw(rng, size, count * steps)
    z = np.concatenate([chains.z[..., None], proposals.reshape(size, count, steps)], axis=2)
    log = np.column_stack([chains.log, kernel.target.log_at(proposals).reshape(count, steps)])
    accepted = np.zeros(log.shape, dtype=bool)
    for chain, (logs, bars) in enumerate(
        zip(log.tolist(), (log + rng.standard_exponential(log.shape)).tolist(), strict=True)
    ):
        current = logs[0]
        for step in range(1, steps + 1):
            if bars[step] > current:
                current, accepted[chain, step] = logs[step], True
    held = np.arange(count)[:, None], np.maximum.accumulate(accepted * np.arange(steps + 1), axis=1)[:, thin::thin]
    trace = Trace(kernel.target, z[:, *held], log[held], np.zeros((count, draws)), np.array([accepted[:, 1:].mean()]))
    return kernel.at(trace.z[..., -1], trace.log[:, -1]), trace
