"""R-hat, effective sample size and Monte Carlo error, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

Each function takes one quantity as an array of shape (chains, draws). It returns NaN where the chains are too
short to tell.
"""

import math
from functools import cached_property, lru_cache

import numpy as np

from sampler_cli.arrays import Array

FEWEST_DRAWS = 4
TAIL = 0.05
# Knots of the normal quantile function, close enough that straight lines between them err by under 1e-6.
_SCORES = np.linspace(-6.5, 6.5, 2**13)


class Mixing:
    """How well the chains of one quantity agree and move. The measures share their ranking, which is the slow part."""

    def __init__(self, draws: Array) -> None:
        self.size = draws.size
        self._draws = draws
        self._halves = _split(draws)
        self._too_short = draws.shape[1] < FEWEST_DRAWS

    @cached_property
    def _scores(self) -> Array:
        return normal_scores(self._halves)

    @cached_property
    def r_hat(self) -> float:
        """Rank-normalised split R-hat: the larger of that for location and that for spread."""
        if self._too_short:
            return math.nan
        folded = np.abs(self._halves - np.median(self._halves))
        return max(_r_hat(self._scores), _r_hat(normal_scores(folded)))

    @cached_property
    def ess_bulk(self) -> float:
        return math.nan if self._too_short else _ess(self._scores)

    @cached_property
    def ess_tail(self) -> float:
        """The smaller effective size of the 5% and 95% quantiles."""
        if self._too_short:
            return math.nan
        return min(_ess(1.0 * (self._halves <= edge)) for edge in np.quantile(self._draws, [TAIL, 1 - TAIL]))

    @cached_property
    def mcse(self) -> float:
        """The Monte Carlo standard error of the mean."""
        if self._too_short:
            return math.nan
        unit = float(np.abs(self._draws).max()) or 1.0  # so that squares cannot overflow
        return unit * float(np.std(self._draws / unit, ddof=1)) / math.sqrt(_ess(self._halves / unit))


def normal_scores(values: Array) -> Array:
    """Each value replaced by the normal quantile of its rank. Ties share their mean rank."""
    order = np.argsort(values, axis=None)
    ordered = values.ravel()[order]
    ends = np.flatnonzero(np.r_[ordered[1:] != ordered[:-1], True]) + 1
    counts = np.diff(ends, prepend=0)
    scores = np.empty(values.size)
    scores[order] = np.repeat(_half_rank_scores(values.size)[2 * ends - counts - 1], counts)
    return scores.reshape(values.shape)


@lru_cache(maxsize=2)
def _half_rank_scores(size: int) -> Array:
    """The scores of the ranks 1, 1.5, 2, ... size, with Blom's offset."""
    levels = (np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4)
    return np.asarray(np.interp(levels, _normal_cdf(), _SCORES))


@lru_cache
def _normal_cdf() -> Array:
    return np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in _SCORES.tolist()])


def autocorrelation(draws: Array) -> Array:
    """Of the ranks at each lag, about the mean of all the chains, so that it also shows chains that stay apart."""
    if draws.shape[1] < 2 or np.ptp(draws) == 0:
        return np.ones(draws.shape[1])
    scores = normal_scores(draws)
    covariance = autocovariance(scores - scores.mean())
    return np.asarray(covariance / covariance[0])


def autocovariance(deviations: Array) -> Array:
    """At each lag, averaged over the chains."""
    length = deviations.shape[1]
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(deviations, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(0)
    return np.asarray(np.fft.irfft(power, padded)[:length] / length)


def _split(draws: Array) -> Array:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, draws.shape[1] - half :]])


def _r_hat(draws: Array) -> float:
    length = draws.shape[1]
    within, between = draws.var(1, ddof=1).mean(), draws.mean(1).var(ddof=1)
    if np.ptp(draws, axis=1).max() == 0:
        return math.inf if np.ptp(draws) else 1.0
    return math.sqrt((length - 1) / length + between / within)


def _ess(draws: Array) -> float:
    """By Geyer's initial monotone sequence: sums of neighbouring autocorrelations, while they stay positive."""
    if np.ptp(draws) == 0:
        return float(draws.size)
    length, covariance = draws.shape[1], autocovariance(draws - draws.mean(1, keepdims=True))
    within = covariance[0] * length / (length - 1)
    rho = 1 - (within - covariance) / (covariance[0] + draws.mean(1).var(ddof=1))
    rho[0] = 1
    pairs = rho[: 2 * max(1, (length - 1) // 2)].reshape(-1, 2).sum(1)
    stop = int(np.argmax(pairs <= 0)) if (pairs <= 0).any() else len(pairs) - 1
    last = rho[2 * stop] if pairs[stop] >= 0 else max(rho[2 * stop], 0.0)
    time = 2 * np.minimum.accumulate(pairs[:stop]).sum() - 1 + last
    return float(draws.size / max(time, 1 / math.log10(draws.size)))
