"""The two parts of a Poisson term in its saddle-point form, in which nothing cancels however large the count.

    mean**k exp(-mean)/k! = exp(-deviance(k, mean) - stirling_rest(k))

The binomial, gamma and beta terms are products and ratios of these. k is real and not negative.
"""

import math
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.program import interval
from sampler_cli.program.elementary import NON_NEGATIVE, SAFE_RANGE, log_abs, unary
from sampler_cli.program.interval import Interval, monotone
from sampler_cli.program.special import no_derivative, scipy_function
from sampler_cli.program.tree import TRANSCENDENTAL, Node, Op

# From here on, the five terms of Stirling's series below are exact to rounding.
SERIES_FROM = 16.0
# Within this of (k - mean)/(k + mean) = 0 the deviance is summed as a series; beyond, its terms lose one digit.
NEAR = 0.1
DEVIANCE_ERROR = 256 * EPS
STIRLING_ERROR = 128 * EPS

_gammaln, _digamma, _xlogy = map(scipy_function, ("gammaln", "digamma", "xlogy"))


def stirling_rest_at(k: Array) -> Any:
    """log k! - (k log k - k), which rises from 0 as log(2 pi k)/2 does."""
    w = 1 / (k * k)
    series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / k
    far = (math.log(2 * math.pi) + np.log(k)) / 2 + series
    if np.all(k >= SERIES_FROM):
        return far
    return np.where(k >= SERIES_FROM, far, _gammaln(k + 1) - _xlogy(k, k) + k)


def _stirling_slope_at(k: Array) -> Any:
    w = 1 / (k * k)
    far = 0.5 / k - w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240 - w / 132))))
    return np.where(k >= SERIES_FROM, far, _digamma(k + 1) - np.log(k))


def deviance_at(k: Array, mean: Array, log_mean: Array) -> Any:
    """k log(k/mean) + mean - k. The logarithm of the mean serves where the mean itself is out of range."""
    v = (k - mean) / (k + mean)
    w = v * v
    series = 1 / 17
    for odd in range(15, 1, -2):
        series = 1 / odd + w * series
    near = v * (k - mean + 2 * w * series * k)
    ratio = k / mean
    in_range = (ratio > SAFE_RANGE[0]) & (ratio < SAFE_RANGE[1]) & (mean > SAFE_RANGE[0])
    log_ratio = np.where(in_range, np.log(ratio), np.log(k) - log_mean)
    far = np.where((k == 0) | (mean == np.inf), mean, k * (log_ratio - 1) + mean)
    return np.where((np.abs(v) < NEAR) & (k + mean < np.inf), near, far)


def _enclose_deviance(k: Interval, mean: Interval, log_mean: Interval) -> Interval:
    """It is zero where the two are equal, and rises as either moves away from the other."""
    k, mean = interval.clip(k, *NON_NEGATIVE), interval.clip(mean, *NON_NEGATIVE)
    least_k, most_k = deviance_at(k.lo, mean.hi, log_mean.hi), deviance_at(k.hi, mean.lo, log_mean.lo)
    lo = np.where(k.lo > mean.hi, least_k, np.where(k.hi < mean.lo, most_k, 0.0))
    bounds = interval.outward(lo, np.maximum(least_k, most_k), DEVIANCE_ERROR, SAFE_RANGE[0])
    return interval.clip(bounds, *NON_NEGATIVE)


def _deviance_derivative(node: Node, dk: Node, _: Node, d_log_mean: Node) -> Node:
    """The mean and its logarithm change together, so one of them carries the whole change."""
    k, mean, log_mean = node.args
    return (log_abs(k) - log_mean) * dk + (mean - k) * d_log_mean


deviance = Op("deviance", deviance_at, _enclose_deviance, _deviance_derivative, traits=TRANSCENDENTAL, cost=8)
_stirling_slope = Op(
    "stirling_slope",
    _stirling_slope_at,
    monotone(_stirling_slope_at, falling=True, domain=NON_NEGATIVE, relative=1e-12),
    no_derivative,
    cost=8,
)
stirling_rest = unary(
    "stirling_rest",
    stirling_rest_at,
    monotone(stirling_rest_at, domain=NON_NEGATIVE, image=NON_NEGATIVE, relative=4 * EPS, absolute=STIRLING_ERROR),
    _stirling_slope,
    cost=8,
)
