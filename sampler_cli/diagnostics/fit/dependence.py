"""How much each draw repeats those before it, in one chain or in interleaved chains.

tau is the integrated autocorrelation time: n draws are worth n/tau independent ones.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import autocovariance

LONGEST_SERIES = 2**19  # for one FFT; a longer series is averaged in blocks
RANK_CLASSES = 32
TAIL_PARTS = np.array([0.01, 0.03, 0.1, 0.9, 0.97, 0.99])
# Standard errors that a correlation must reach: at lag 1, and at the best of all other lags.
NEIGHBOUR_Z, ANY_LAG_Z = 3.0, 5.5
SUSPECT_CORRELATION = 0.3  # at lag 1 this counts however short the series is
NEGLIGIBLE_TAU = 1.1  # the tests are conservative by more than this
# Counts in a chain come in clusters, and tau is only estimated, with a relative error near 3.5/sqrt(n/tau).
MARGIN, ESTIMATION_MARGIN = 1.15, 7.0


class Dependence(NamedTuple):
    tau: float
    lag: int  # the number of chains, if they are interleaved
    series: Array  # the draws, chain after chain

    @property
    def effective_size(self) -> float:
        return len(self.series) / self.tau

    @property
    def safe_tau(self) -> float:
        return self.tau * (MARGIN + ESTIMATION_MARGIN / math.sqrt(self.effective_size))


def tail_jumps(series: Array, ordered: Array, x: Array) -> Array:
    """The chain's root-mean-square move in the part of a tail that holds each x; inf if x is in no tail."""
    cuts = ordered[(TAIL_PARTS * len(ordered)).astype(np.intp)]
    part = np.searchsorted(cuts, series[:-1])
    squares, counts = (np.bincount(part, weights, len(cuts) + 1) for weights in (np.diff(series) ** 2, None))
    counts[len(cuts) // 2] = 0
    return np.asarray(np.where(counts > 0, np.sqrt(squares / counts), np.inf)[np.searchsorted(cuts, x)])


def find_dependence(draws: Array, ordered: Array) -> Dependence | None:
    """None if the draws look independent."""
    lag = _strongest_lag(_scores(draws[:LONGEST_SERIES], ordered))
    if not lag:
        return None
    series = _chain_after_chain(draws, lag)
    orders = (draws, series) if lag > 1 else (draws,)
    tau = max(_tau(score) for order in orders for score in _scores(order, ordered))
    return Dependence(min(tau, len(draws)), lag, series) if tau > NEGLIGIBLE_TAU else None


def _scores(draws: Array, ordered: Array) -> list[Array]:
    """Normal scores of the ranks, which heavy tails cannot upset; and their size, since the sign may mix faster."""
    cuts = np.unique(ordered[np.arange(RANK_CLASSES) * len(ordered) // RANK_CLASSES])
    below = np.r_[np.searchsorted(ordered, cuts, side="right"), len(ordered)] / len(ordered)
    levels = ndtri(np.minimum((np.r_[0, below[:-1]] + below) / 2, 1 - 0.5 / len(ordered))).astype(np.float32)
    score = levels[np.searchsorted(cuts, draws)]
    return [series for series in (score, np.abs(score)) if np.ptp(series) > 1e-6]


def _autocovariance(series: Array) -> Array:
    return autocovariance(series[None] - series.mean(dtype=np.float64))


def _strongest_lag(scores: list[Array]) -> int:
    """0 if no lag stands out from noise."""
    if not scores:
        return 0
    correlation = np.max([covariance[1:] / covariance[0] for covariance in map(_autocovariance, scores)], axis=0)
    noise = 1 / math.sqrt(len(scores[0]))
    if correlation.max() > ANY_LAG_Z * noise:
        return int(correlation.argmax()) + 1
    # Von Neumann's ratio, because in a short series the autocovariance understates a strong correlation.
    neighbours = max(1 - np.mean(np.diff(score) ** 2) / (2 * score.var(ddof=1)) for score in scores)
    return int(neighbours > min(NEIGHBOUR_Z * noise, SUSPECT_CORRELATION))


def _chain_after_chain(draws: Array, chains: int) -> Array:
    if chains == 1:
        return draws
    padded = np.pad(draws, (0, -len(draws) % chains), constant_values=np.nan).reshape(-1, chains).T.ravel()
    return np.asarray(padded[~np.isnan(padded)])


def _tau(series: Array) -> float:
    """Geyer's initial positive sequence: add autocovariances in pairs while the pairs are positive."""
    block = -(-len(series) // LONGEST_SERIES)
    covariance = _autocovariance(series[: len(series) // block * block].reshape(-1, block).mean(axis=1))
    pairs = covariance[:-1:2] + covariance[1::2]
    positive = pairs[: np.argmax(np.r_[pairs, 0.0] <= 0)]
    return float(block * (2 * positive.sum() - covariance[0]) / series.var(dtype=np.float64))
