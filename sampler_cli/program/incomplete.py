"""The incomplete gamma and beta functions, as logarithms of tail probabilities that survive far out.

Both are taken along t: the logarithm of a gamma variate, or the log-odds of a beta variate. Its density is
log-concave, so the hazard of each tail (the density over the tail's probability) is monotone, as the tail itself is.
`side` is 1 for the lower tail and -1 for the upper.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.program.elementary import log_add, log_one_minus_exp, sigmoid
from sampler_cli.program.interval import Function
from sampler_cli.program.special import scipy_function
from sampler_cli.program.stirling import deviance_at, stirling_rest_at

# Below this SciPy's terms begin to underflow, and a tail is the density over its hazard, a continued fraction.
FAR_TAIL = 1e-200
# With a shape this small a tail can be tiny where it is not far out, and the fraction does not converge there.
SMALLEST_SHAPE = 1e-100
# SciPy's series for the lower gamma tail stops too early for large shapes, beyond 4.5 standard deviations.
TRUSTED_DEVIATIONS = 4.0
# Enough for a fraction to converge from that many standard deviations on.
FRACTION_TERMS = 48
# A tail whose logarithm is above this is found from the other one, which has the digits.
NEAR_ONE = -0.1
# Past this |t| the variate underflows, and the logarithm of a tail is a straight line.
STRAIGHT_FROM = 600.0

_gammainc, _gammaincc, _betainc, _betaincc = map(scipy_function, ("gammainc", "gammaincc", "betainc", "betaincc"))
_digamma = scipy_function("digamma")


class Law(NamedTuple):
    name: str
    log_density: Function  # (t, *shapes)
    tail: Function  # (side, t, *shapes), by SciPy; 0 where that is not to be trusted
    far_hazard: Function  # (side, t, *shapes)
    means: Function  # (*shapes): for each shape, the mean of what it multiplies in the log-density
    shifts: tuple[int, ...]  # whether each shape moves the law up (1) or down (-1)
    curved: tuple[float, float]  # the range of t outside which a tail's logarithm is straight


def _fraction(terms: Function) -> Any:
    """b(0) + a(1)/(b(1) + a(2)/(b(2) + ...)), where `terms` gives a(m + 1) and b(m)."""
    value = terms(FRACTION_TERMS)[1]
    for m in range(FRACTION_TERMS - 1, -1, -1):
        numerator, denominator = terms(m)
        value = denominator + numerator / value
    return value


def _lower_hazard(a: Array, x: Array | float, bx: Array, excess: Array) -> Any:
    """DiDonato and Morris's fraction for the beta tail, with excess = a (1 - x) - b x. At x = 0 it is the gamma's."""

    def terms(m: int) -> tuple[Any, Any]:
        after = a + (2 * m + 1)
        numerator = (m + 1) * (a + m) / after * (bx + (a + m) * x) / after * (bx - (m + 1) * x)
        denominator = (a + m) / after * (excess + 1 + m * (2 - x))
        return numerator, denominator + m + m * (bx - m * x) / (after - 2) if m else denominator

    return _fraction(terms)


def _gamma_log_density(t: Array, a: Array) -> Any:
    return np.log(a) - deviance_at(a, np.exp(t), t) - stirling_rest_at(a)


def _gamma_tail(side: int, t: Array, a: Array) -> Any:
    x = np.exp(t)
    if side < 0:
        return _gammaincc(a, x)
    return np.where(x < a - TRUSTED_DEVIATIONS * np.sqrt(a), 0.0, _gammainc(a, x))


def _gamma_hazard(side: int, t: Array, a: Array) -> Any:
    x = np.exp(t)
    if side > 0:
        return _lower_hazard(a, 0.0, x, a - x)
    return _fraction(lambda m: ((m + 1) * (a - m - 1), x - a + (2 * m + 1)))  # Legendre's


def _beta_log_density(t: Array, a: Array, b: Array) -> Any:
    n = a + b
    deviances = 0.0
    for count, odds in ((a, t), (b, -t)):
        log_mean = np.log(n) - log_add.point(0.0, -odds)
        deviances += deviance_at(count, n * sigmoid.point(odds), log_mean)
    rests = stirling_rest_at(n) - stirling_rest_at(a) - stirling_rest_at(b)
    return np.log(a) + np.log(b / n) + rests - deviances


def _beta_tail(side: int, t: Array, a: Array, b: Array) -> Any:
    """SciPy gets the smaller of x and 1 - x. Its complement is slow, and is called only where 1 - p loses digits."""
    if side < 0:
        t, a, b = -t, b, a
    flipped = t > 0
    args = np.where(flipped, b, a), np.where(flipped, a, b), sigmoid.point(-np.abs(t))
    tail = _betainc(*args)
    cancels = flipped & (tail > 0.99)
    tail = np.where(flipped, 1 - tail, tail)
    tail[cancels] = _betaincc(*picked(cancels, args))
    return tail


def _beta_hazard(side: int, t: Array, a: Array, b: Array) -> Any:
    if side < 0:
        t, a, b = -t, b, a
    x, y = sigmoid.point(t), sigmoid.point(-t)
    return _lower_hazard(a, x, b * x, a * y - b * x)


def _gamma_means(a: Array) -> list[Array]:
    return [_digamma(a)]


def _beta_means(a: Array, b: Array) -> list[Array]:
    return [_digamma(shape) - _digamma(a + b) for shape in (a, b)]


GAMMA = Law("gamma", _gamma_log_density, _gamma_tail, _gamma_hazard, _gamma_means, (1,), (-STRAIGHT_FROM, math.inf))
BETA = Law("beta", _beta_log_density, _beta_tail, _beta_hazard, _beta_means, (1, -1), (-STRAIGHT_FROM, STRAIGHT_FROM))


def picked(where: Any, arrays: Sequence[Array]) -> list[Array]:
    """Some places of each array. A single number stays one, so that what depends on it alone is computed once."""
    return [array[where] if np.ndim(array) else array for array in arrays]


def elementwise(f: Function, first: Array, *others: Array) -> Any:
    """Call a function that takes one flat array, and then others of that length or single numbers."""
    shape = np.broadcast_shapes(np.shape(first), *map(np.shape, others))
    flat = [np.broadcast_to(array, shape).ravel() if np.ndim(array) else np.float64(array) for array in others]
    return f(np.broadcast_to(first, shape).ravel(), *flat).reshape(shape)


def _log_small_tail(law: Law, side: int, t: Array, *shapes: Array) -> Array:
    tail = law.tail(side, t, *shapes)
    log: Array = np.log(tail)
    if (far := tail < FAR_TAIL).any():
        t, *rest = picked(far, [t, *shapes])
        found = law.log_density(t, *rest) - np.log(law.far_hazard(side, t, *rest))
        log[far] = np.where(reduce(np.minimum, rest) > SMALLEST_SHAPE, found, np.nan)
    return log


def log_tail_at(law: Law, side: int, t: Array, *shapes: Array) -> Array:
    edge = np.clip(t, *law.curved)
    log = _log_small_tail(law, side, edge, *shapes)
    if (large := log > NEAR_ONE).any():
        log[large] = np.log1p(-np.exp(_log_small_tail(law, -side, *picked(large, [edge, *shapes]))))
    if (beyond := side * t < side * edge).any():
        log[beyond] += law.far_hazard(side, *picked(beyond, [edge, *shapes])) * side * (t - edge)[beyond]
    if (opposite := side * t > side * edge).any():
        log[opposite] = log_one_minus_exp.point(log_tail_at(law, -side, *picked(opposite, [t, *shapes])))
    return log


def tail_and_hazard(law: Law, side: int, t: Array, *shapes: Array) -> tuple[Array, Array]:
    """The logarithm of a tail, and the size of its derivative by t."""
    log = log_tail_at(law, side, t, *shapes)
    hazard = np.exp(law.log_density(t, *shapes) - log)
    if (far := log < math.log(FAR_TAIL)).any():  # the two logarithms are huge, and their difference is rounding
        hazard[far] = law.far_hazard(side, *picked(far, [t, *shapes]))
    return log, hazard
