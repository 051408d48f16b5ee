"""The gate: are the rows of these chains as good as independent draws? It judges a pilot run, with tuning frozen."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import Mixing
from sampler_cli.methods.metropolis.kernels import Chains, Kernel
from sampler_cli.methods.metropolis.target import Target

LOG_DENSITY = "log f"
MOST_R_HAT = 1.01
# Effective draws per row. The promise is a half, and the rest is margin for the pilot's own noise.
LEAST_EFFICIENCY = 0.7
# The correlation between successive rows that a new spacing aims at.
AIMED_MEMORY = 0.07
# A chain is stuck if it spends the whole pilot in a part of the range that holds only this share of the draws.
OUTSKIRTS = 0.01
# In standard errors. A false alarm costs only another pilot.
MOST_DRIFT = 4.5
LEVELS = (0.01, 0.1, 0.5, 0.9, 0.99)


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
        log = self.target.density.log_at(*x) if self.target.cost < 1e3 else self.log.ravel() - log_jacobian
        values = np.vstack([x, log]).reshape(-1, *self.log.shape)
        return dict(zip([*self.target.density.names, LOG_DENSITY], values, strict=True))


def record(
    kernel: Kernel, chains: Chains, rng: Generator, draws: int, thin: int, tune: bool = False
) -> tuple[Chains, Trace]:
    """Run on, keeping every `thin`-th sweep."""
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


class Verdict(NamedTuple):
    fault: str  # empty if the chains pass
    culprit: str
    slowness: float  # the factor by which rows should be further apart
    stuck: Array  # the numbers of such chains


def judge(trace: Trace) -> Verdict:
    mixing = {name: Mixing(draws) for name, draws in trace.watched.items()}
    efficiency = {name: min(m.ess_bulk, m.ess_tail) / trace.log.size for name, m in mixing.items()}
    slowest = min(efficiency, key=efficiency.__getitem__)
    slowness = slowness_at((1 - efficiency[slowest]) / (1 + efficiency[slowest]))
    stuck = {name: _stuck(draws) for name, draws in trace.watched.items()}
    all_stuck = np.flatnonzero(np.any([*stuck.values(), _stuck(trace.log - trace.log_q)], axis=0))

    def failed(name: str, fault: str) -> Verdict:
        return Verdict(fault, name, slowness, all_stuck)

    for name in trace.target.density.names:
        if not np.ptp(trace.watched[name]):
            return failed(name, f"no chain moves in {name}")
    if efficiency[slowest] < LEAST_EFFICIENCY:
        r_hat, share = mixing[slowest].r_hat, efficiency[slowest]
        return failed(slowest, f"{slowest} mixes too slowly (R-hat {r_hat:.3f}, {share:.2g} effective draws a row)")
    for name, each in mixing.items():
        if each.r_hat > MOST_R_HAT:
            return failed(name, f"the chains disagree about {name} (R-hat {each.r_hat:.3f})")
    if name := drifting(trace):
        return failed(name, f"the distribution of {name} is still drifting")
    if len(all_stuck):
        name = max(stuck, key=lambda name: stuck[name].sum())
        return failed(name, f"{len(all_stuck)} of {len(trace.log)} chains are stuck in the outskirts of {name}")
    return Verdict("", "", slowness, all_stuck)


def slowness_at(memory: float) -> float:
    """How many times further apart rows must be, if successive ones now have this correlation."""
    return math.log(AIMED_MEMORY) / math.log(np.clip(memory, 1e-3, 0.99))


def memory(trace: Trace) -> float:
    """The greatest correlation between successive draws of being in a tail or above the median: a quick estimate."""
    correlations = [0.0]
    for draws in trace.watched.values():
        below = draws <= np.quantile(draws, [0.05, 0.5, 0.95])[:, None, None]
        share = below.mean((1, 2))
        changes = (below[..., 1:] != below[..., :-1]).mean((1, 2))
        correlations += list((1 - changes / (2 * share * (1 - share)))[share < 1])
    return float(max(correlations))


def drifting(trace: Trace) -> str:
    """The name of a quantity whose second half differs from its first. R-hat misses a drift that all chains share."""
    half = trace.log.shape[1] // 2
    for name, draws in trace.watched.items():
        below = draws <= np.quantile(draws, LEVELS)[:, None, None]
        change = below[..., :half].sum(2) - below[..., -half:].sum(2)  # independent from chain to chain
        if (np.abs(change.sum(1)) > MOST_DRIFT * np.sqrt((change**2).sum(1))).any():
            return name
    return ""


def agrees(trace: Trace, reference: Trace) -> bool:
    """Whether chains at their last draw are distributed as the reference is, as far as their number can show."""
    for name, draws in reference.watched.items():
        edges = np.quantile(draws, LEVELS[1:-1])[:, None]
        expected, seen = (draws.ravel() <= edges).mean(1), (trace.watched[name][:, -1] <= edges).mean(1)
        if (np.abs(seen - expected) > MOST_DRIFT * np.sqrt(expected * (1 - expected) / len(trace.log))).any():
            return False
    return True


def _stuck(draws: Array) -> Array:
    lo, hi = np.quantile(draws, [OUTSKIRTS, 1 - OUTSKIRTS])
    return np.asarray((draws < lo).all(1) | (draws > hi).all(1))
