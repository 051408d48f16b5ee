"""log C, the log of the integral of f, by bridge sampling (Meng and Wong 1996).

It uses draws of f and of q alike, so unlike importance sampling its variance is finite whatever the tails of q.
"""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, log_sum

STEPS = 100
# With fewer draws than this in the overlap of f and q, the error cannot itself be judged.
FEWEST_OVERLAPPING = 20


class Evidence(NamedTuple):
    """Both are NaN if they are not known."""

    log: float
    error: float  # a standard error, or a bound


def bridge(of_chains: Array, of_proposals: Array) -> Evidence:
    """From log(f/q) at draws of f, with shape (chains, draws), and at independent draws of q."""
    log = float(np.median(of_chains))
    odds = math.log(of_chains.size / of_proposals.size)
    for _ in range(STEPS):
        above = -np.logaddexp(odds, log - of_proposals)
        below = -np.logaddexp(odds + of_chains - log, 0.0)
        change = log_sum(above) - log_sum(below) + odds
        log += change
        if not abs(change) > 1e-9:
            break
    if not np.exp(above + odds).sum() > FEWEST_OVERLAPPING * min(1.0, math.exp(odds)) / 2:
        return Evidence(math.nan, math.nan)
    means = np.exp(above), np.exp(below).mean(1)  # of independent things
    return Evidence(log, math.sqrt(sum(np.var(each, ddof=1) / np.mean(each) ** 2 / len(each) for each in means)))
