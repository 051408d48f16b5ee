"""The gate: are the rows of these chains as good as independent draws? It judges a pilot run, with tuning frozen."""

from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import Mixing
from sampler_cli.methods.metropolis.trace import LEVELS, MOST_DRIFT, Trace, slowness_at

MOST_R_HAT = 1.01
# Effective draws per row. The promise is a half, and the rest is margin for the pilot's own noise.
LEAST_EFFICIENCY = 0.7
# A chain is stuck if it spends the whole pilot in a part of the range that holds only this share of the draws.
OUTSKIRTS = 0.01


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
