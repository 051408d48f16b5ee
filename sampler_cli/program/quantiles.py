"""Quantiles of the laws that have an incomplete gamma or beta function for their CDF.

A probability comes as its log-odds s, which has the digits of both tails. t is as in `incomplete`.
"""

import math
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.program import interval
from sampler_cli.program.elementary import log_add, log_one_minus_exp, sigmoid
from sampler_cli.program.incomplete import (
    BETA,
    FAR_TAIL,
    GAMMA,
    STRAIGHT_FROM,
    Law,
    elementwise,
    log_tail_at,
    picked,
    tail_and_hazard,
)
from sampler_cli.program.interval import Function, Interval
from sampler_cli.program.monotone import corners, monotone_in_each, smooth
from sampler_cli.program.special import scipy_function
from sampler_cli.program.tails import tail_derivative
from sampler_cli.program.tree import STEPWISE, TRANSCENDENTAL, Node, Op

MOST_NEWTON_STEPS = 100
# Newton's method squares its error, so a step from a miss this small ends at rounding.
LAST_MISS = 1e-8
QUANTILE_ERROR = 1e-11
# With constant shapes, cubics stand for the quantile function over |s| < REACH, each where it is found this accurate.
REACH = 20.0
CUBICS = 8192
CUBIC_ERROR = 1e-12
# A count whose CDF misses a probability by less than this, in log-odds, reaches it: qbinom(1/2, 1, 1/2) is 0.
TIE = 1e-12
# Enough doublings, and then halvings, to find any float.
MOST_SEARCH_STEPS = 2200
MOST_TABULATED_COUNTS = 2**14

_gammaincinv, _gammainccinv, _betaincinv = map(scipy_function, ("gammaincinv", "gammainccinv", "betaincinv"))
_ndtri_exp = scipy_function("ndtri_exp")


def _gamma_start(side: int, log_tail: Array, a: Array) -> Any:
    tail = np.maximum(np.exp(log_tail), FAR_TAIL)
    if side > 0:
        return np.log(_gammaincinv(a, tail))
    return np.log(_gammainccinv(a, tail) + np.maximum(math.log(FAR_TAIL) - log_tail, 0.0))


def _beta_start(side: int, log_tail: Array, a: Array, b: Array) -> Any:
    x = _betaincinv(*(a, b)[::side], np.maximum(np.exp(log_tail), FAR_TAIL))
    return side * np.nan_to_num(np.log(x) - np.log1p(-np.minimum(x, 1 - EPS)))


_STARTS: dict[Law, Function] = {GAMMA: _gamma_start, BETA: _beta_start}


def _newton(law: Law, side: int, target: Array, t: Array, *shapes: Array) -> Array:
    """The t at which a tail has this logarithm. That is concave, so the steps converge from any start."""
    left = np.flatnonzero(np.isfinite(target))
    t = np.where(np.isfinite(target), np.clip(t, -STRAIGHT_FROM, None), side * target)
    for _ in range(MOST_NEWTON_STEPS):
        if not left.size:
            break
        log, slope = tail_and_hazard(law, side, *picked(left, [t, *shapes]))
        miss = target[left] - log
        step = side * miss / slope
        t[left] += step
        left = left[(np.abs(miss) > LAST_MISS * -target[left]) & (np.abs(step) > 8 * EPS * (1 + np.abs(t[left])))]
    t[left] = np.nan
    return t


def _solved(law: Law, s: Array, *shapes: Array, start: Array | None = None) -> Array:
    t = np.full_like(s, np.nan)
    for side, half in ((1, s <= 0), (-1, s > 0)):
        target, its_shapes = -log_add.point(0.0, side * -s[half]), picked(half, shapes)
        guess = _STARTS[law](side, target, *its_shapes) if start is None else start[half]
        t[half] = _newton(law, side, target, guess, *its_shapes)
    return t


@lru_cache(maxsize=32)
def _cubics(law: Law, *constants: float) -> Array:
    """Hermite's coefficients, a row for each power. They are NaN in a slot whose middle they miss."""
    shapes = [np.array(constant) for constant in constants]
    s = np.linspace(-REACH, REACH, 2 * CUBICS + 1)
    coarse = s[::64]
    found = _solved(law, s, *shapes, start=np.interp(s, coarse, _solved(law, coarse, *shapes)))
    t, middles = found[::2], found[1::2]
    slopes = 2 * REACH / CUBICS * sigmoid.point(s[::2]) * sigmoid.point(-s[::2]) / np.exp(law.log_density(t, *shapes))
    rise, first, last = np.diff(t), slopes[:-1], slopes[1:]
    coefficients = np.array([t[:-1], first, 3 * rise - 2 * first - last, first + last - 2 * rise])
    error = np.abs(t[:-1] + rise / 2 + (first - last) / 8 - middles)
    return np.where(error < CUBIC_ERROR * (1 + np.abs(middles)), coefficients, np.nan)


def _by_cubics(law: Law, s: Array, *shapes: Array) -> Array:
    inside = np.abs(s) < REACH
    place = np.where(inside, s + REACH, 0.0) * (CUBICS / (2 * REACH))
    slot = np.minimum(place.astype(np.intp), CUBICS - 1)
    share = place - slot
    c0, c1, c2, c3 = (row[slot] for row in _cubics(law, *map(float, shapes)))
    t: Array = c0 + share * (c1 + share * (c2 + share * c3))
    if (missed := ~inside | np.isnan(t)).any():
        t[missed] = _solved(law, s[missed], *shapes)
    return t


@cache
def quantile(law: Law) -> Op:
    """t, of s and the shapes."""

    def f(s: Array, *shapes: Array) -> Any:
        tabulated = np.ndim(s) and not any(map(np.ndim, shapes))
        return elementwise(partial(_by_cubics if tabulated else _solved, law), s, *shapes)

    def slope_of_odds(i: int, t: Node, *shapes: Node) -> Node:
        return tail_derivative(law, 1, i)(t, *shapes) - tail_derivative(law, -1, i)(t, *shapes)

    def by_argument(i: int, s: Node, *shapes: Node) -> Node:
        """By the rule for an implicit function: s is the difference of the logarithms of the two tails."""
        t = quantile(law)(s, *shapes)
        return (-slope_of_odds(i, t, *shapes) if i else 1) / slope_of_odds(0, t, *shapes)

    partials = [partial(by_argument, i) for i in range(1 + len(law.shifts))]
    rule = monotone_in_each(f, [1, *law.shifts], QUANTILE_ERROR, QUANTILE_ERROR)
    return smooth(f"{law.name}_quantile", f, rule, partials, cost=200)


def _log_odds_below(law: Law, t: Array, *shapes: Array) -> Any:
    def odds(t: Array, *shapes: Array) -> Any:
        below = log_tail_at(law, 1, t, *shapes)
        above = log_one_minus_exp.point(below)
        if (lost := below > -FAR_TAIL).any():
            above[lost] = log_tail_at(law, -1, *picked(lost, [t, *shapes]))
        return below - above

    return elementwise(odds, t, *shapes)


class Counts(NamedTuple):
    """A law on 0, 1, 2, ..."""

    name: str
    log_odds: Function  # (k, *parameters): of a count up to k
    summary: Function  # (*parameters): the mean, the variance and the largest count
    shifts: tuple[int, ...]  # whether each parameter moves the law up (1) or down (-1)


def _poisson_summary(log_mean: Array) -> tuple[Any, Any, Any]:
    return np.exp(log_mean), np.exp(log_mean), np.where(log_mean > -np.inf, np.inf, 0.0)


def _binomial_summary(size: Array, odds: Array) -> tuple[Any, Any, Any]:
    mean = size * sigmoid.point(odds)
    return mean, mean * sigmoid.point(-odds), np.where(odds > -np.inf, size, 0.0)


def _negative_binomial_summary(size: Array, odds: Array) -> tuple[Any, Any, Any]:
    mean = size * np.exp(-odds)
    return mean, mean / sigmoid.point(odds), np.where(odds < np.inf, np.inf, 0.0)


POISSON = Counts("poisson", lambda k, t: -_log_odds_below(GAMMA, t, k + 1), _poisson_summary, (1,))
BINOMIAL = Counts("binomial", lambda k, n, t: -_log_odds_below(BETA, t, k + 1, n - k), _binomial_summary, (1, 1))
NEGATIVE_BINOMIAL = Counts(
    "negative_binomial", lambda k, n, t: _log_odds_below(BETA, t, n, k + 1), _negative_binomial_summary, (1, -1)
)


def _searched(law: Counts, s: Array, *parameters: Array) -> Array:
    """The least count that reaches s: by strides that double from a normal guess, and then by halving."""
    mean, variance, largest = law.summary(*parameters)
    hi = np.where(s == -np.inf, 0.0, largest + np.where(np.isnan(s + variance), np.nan, 0.0))
    lo = np.where(s == np.inf, hi, -1.0)
    z = -np.sign(s) * _ndtri_exp(-log_add.point(0.0, np.abs(s)))
    probe = np.clip(np.round(mean + z * np.sqrt(variance)), 0.0, hi - 1)
    left = np.flatnonzero((lo < probe) & (probe < hi))
    stride = np.maximum(1.0, np.spacing(probe))
    for _ in range(MOST_SEARCH_STEPS):
        if not left.size:
            break
        k = probe[left]
        reached = law.log_odds(k, *picked(left, parameters)) >= s[left]
        hi[left[reached]] = k[reached]
        lo[left[~reached]] = k[~reached]
        middle = np.floor(lo[left] / 2 + hi[left] / 2)
        probe[left] = np.where(reached, np.maximum(k - stride[left], middle), np.minimum(k + stride[left], middle))
        stride[left] *= 2
        left = left[(lo[left] < probe[left]) & (probe[left] < hi[left])]
    return hi


def _least_count(law: Counts, s: Array, *parameters: Array) -> Array:
    s = s - TIE
    if s.size > 2 and not any(map(np.ndim, parameters)):
        first, last = _searched(law, np.array([s.min(), s.max()]), *parameters)
        if last - first < min(MOST_TABULATED_COUNTS, s.size):
            found: Array = first + np.searchsorted(law.log_odds(np.arange(first, last), *parameters), s)
            return found
    return _searched(law, s, *parameters)


@cache
def count_quantile(law: Counts) -> Op:
    """Of s and the parameters."""
    f = partial(elementwise, partial(_least_count, law))

    def rule(*args: Interval) -> Interval:
        low, high = corners(args, [1, *law.shifts])
        return interval.clip(interval.outward(f(*low), f(*high), 0.0, 0.0), 0.0, math.inf)

    return Op(f"{law.name}_quantile", f, rule, traits=STEPWISE | TRANSCENDENTAL, cost=400)
