"""The gate: are the rows of these chains as good as independent draws? It judges a pilot run, with tuning frozen."""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import Mixing
from sampler_cli.mcmc.trace import LEVELS, LOG_DENSITY, MOST_DRIFT, Trace, slowness_at

MOST_R_HAT = 1.01
# Effective draws per row. The promise is a half, and the rest is margin for the pilot's own noise.
LEAST_EFFICIENCY = 0.7
# A chain is stuck if it spends the whole pilot in a part of the range that holds only this share of the draws.
OUTSKIRTS = 0.01
# The share of the mass from which chains may fail to return within this many rows.
MOST_STRANDED, RETURN_DRAWS = 5e-5, 16


class Verdict(NamedTuple):
    fault: str  # empty if the chains pass
    culprit: str
    slowness: float  # the factor by which rows should be further apart; infinite if no spacing would do
    stuck: Array  # the numbers of such chains


NARROW_NECK = Verdict(
    "the density rises into a neck or pole narrower than the chains can follow", LOG_DENSITY, math.inf, np.empty(0, int)
)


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
        return failed(slowest, f"{slowest} mixes too slowly ({efficiency[slowest]:.2g} effective draws a row)")
    for name, each in mixing.items():
        if each.r_hat > MOST_R_HAT:
            return failed(name, f"the chains disagree about {name} (R-hat {each.r_hat:.3f})")
    if name := trace.drifting:
        return failed(name, f"the distribution of {name} is still drifting")
    if len(all_stuck):
        name = max(stuck, key=lambda name: stuck[name].sum())
        return failed(name, f"{len(all_stuck)} of {len(trace.log)} chains are stuck in the outskirts of {name}")
    return Verdict("", "", slowness, all_stuck)


def judge_return(scouts: Trace, shares: Array, pilot: Trace) -> Verdict | None:
    """The fault, if chains that were led far into the tails do not come back. Each stands for a share of the mass.

    A place that is slow to leave is as slow to enter, so the pilot may never have been there.
    """
    stuck = {name: _stuck(draws, pilot.watched[name]) for name, draws in scouts.watched.items()}
    if shares[np.any(list(stuck.values()), axis=0)].sum() <= MOST_STRANDED:
        return None
    name = max(stuck, key=lambda name: shares[stuck[name]].sum())
    return Verdict(f"chains that reach the far tail of {name} get stuck there", name, math.inf, np.empty(0, dtype=int))


def agrees(trace: Trace, reference: Trace) -> bool:
    """Whether chains at their last draw are distributed as the reference is, as far as their number can show."""
    for name, draws in reference.watched.items():
        edges = np.quantile(draws, LEVELS[1:-1])[:, None]
        expected, seen = (draws.ravel() <= edges).mean(1), (trace.watched[name][:, -1] <= edges).mean(1)
        if (np.abs(seen - expected) > MOST_DRIFT * np.sqrt(expected * (1 - expected) / len(trace.log))).any():
            return False
    return True


def _stuck(draws: Array, reference: Array | None = None) -> Array:
    lo, hi = np.quantile(draws if reference is None else reference, [OUTSKIRTS, 1 - OUTSKIRTS])
    return np.asarray((draws < lo).all(1) | (draws > hi).all(1))
