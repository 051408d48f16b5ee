"""The gate: are the rows of these chains as good as independent draws? It judges a pilot run, with tuning frozen."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import Mixing

LOG_DENSITY = "log f"
# Effective draws per row. The promise is a half, and the rest is margin for the pilot's own noise.
PROMISED, LEAST_EFFICIENCY, AIMED_EFFICIENCY = 0.5, 0.65, 0.68
# A short pilot cannot measure a long memory, so the spacing grows by factors between these.
LEAST_GROWTH, MOST_GROWTH = 1.25, 4.0
# A chain is stuck if it spends the whole pilot in a part of the range that holds only this share of the draws.
OUTSKIRTS = 0.01
# In standard errors. A false alarm costs only more warm-up.
MOST_DRIFT = 4.5
LEVELS = (0.01, 0.1, 0.5, 0.9, 0.99)

Watched = Mapping[str, Array]  # quantities, each with shape (chains, draws)


class Verdict(NamedTuple):
    fault: str = ""  # empty if the chains pass
    growth: float = 1.0  # the factor by which rows should be further apart
    is_enough: bool = False  # whether that is sure to mend the fault


def judge(watched: Watched) -> Verdict:
    verdict = judge_mixing({name: Mixing(draws) for name, draws in watched.items()}, LEAST_EFFICIENCY)
    if verdict.fault and not verdict.is_enough:
        return verdict
    for name, draws in watched.items():
        edges = np.quantile(draws, [*LEVELS, OUTSKIRTS, 1 - OUTSKIRTS])
        if stuck := np.count_nonzero((draws < edges[-2]).all(1) | (draws > edges[-1]).all(1)):
            return Verdict(f"{stuck} of {len(draws)} chains are stuck in the outskirts of {name}", 2.0)
        below, half = draws <= edges[:-2, None, None], draws.shape[1] // 2
        change = below[..., :half].sum(2) - below[..., -half:].sum(2)  # independent from chain to chain
        if (np.abs(change.sum(1)) > MOST_DRIFT * np.sqrt((change**2).sum(1))).any():
            return Verdict(f"the distribution of {name} is still drifting", LEAST_GROWTH)
    return verdict


def judge_mixing(mixing: Mapping[str, Mixing], least: float) -> Verdict:
    """Effective sizes also fall if chains disagree, since they are measured against the spread of all."""
    efficiency, name = min((min(each.ess_bulk, each.ess_tail) / each.size, name) for name, each in mixing.items())
    if not efficiency < least:
        return Verdict()
    # Rows k times as far apart have at most 1/k of the sum of the correlations, if those fall with the lag.
    growth = (1 / efficiency - 1) / (1 / AIMED_EFFICIENCY - 1)
    fault = f"{name} mixes too slowly ({efficiency:.2g} effective draws a row)"
    return Verdict(fault, min(max(growth, LEAST_GROWTH), MOST_GROWTH), growth <= MOST_GROWTH)


def agrees(x: Array, reference: Array) -> bool:
    """Whether independent points are distributed as the reference is, as far as their numbers can show."""
    edges = np.quantile(reference, LEVELS[1:-1], axis=1)[..., None]
    expected, seen = (reference <= edges).mean(2), (x <= edges).mean(2)
    variance = expected * (1 - expected) * (1 / x.shape[1] + 1 / reference.shape[1])
    return not (np.abs(seen - expected) > MOST_DRIFT * np.sqrt(variance)).any()
