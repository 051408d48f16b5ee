"""Interval arithmetic on arrays, rounded outward.

Each rule returns an interval that contains the exact result for every choice of arguments at which
that result is real. An overflow becomes [LARGEST, inf] and an indeterminate form the whole line, so
no rule returns NaN. Callers silence NumPy's floating-point warnings.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, LARGEST, LARGEST_INTEGER, SMALLEST, Array

# NumPy's vectorised elementary functions are documented to be within 4 units in the last place.
LIBRARY_ERROR = 4 * EPS
# NumPy adds pairwise, so a sum of a million values rounds at most this often along any path.
PAIRWISE_ERROR = 32 * EPS
# Under pi, so that a narrower interval holds at most one turning point or pole of a circular function.
HALF_TURN = 3.0
# On so many values, clipping takes longer than all the arithmetic, and is done only where it is needed.
MANY_VALUES = 2000


class Interval(NamedTuple):
    lo: Array
    hi: Array


Rule = Callable[..., Interval]
Function = Callable[..., Any]


def exact(value: Any) -> Interval:
    return Interval(np.fmax(np.minimum(value, LARGEST), -np.inf), np.fmin(np.maximum(value, -LARGEST), np.inf))


def outward(lo: Array, hi: Array, relative: Array | float = EPS, absolute: Array | float = SMALLEST) -> Interval:
    if np.size(lo) > MANY_VALUES:
        with np.errstate(all="ignore"):
            found = _widened(lo, hi, relative, absolute)
        if found.lo.max() < np.inf and found.hi.min() > -np.inf:  # so there is no NaN
            return found
    lo, hi = _widened(np.minimum(lo, LARGEST), np.maximum(hi, -LARGEST), relative, absolute)
    return Interval(np.fmax(lo, -np.inf), np.fmin(hi, np.inf))


def _widened(lo: Array, hi: Array, relative: Array | float, absolute: Array | float) -> Interval:
    return Interval(lo - (np.abs(lo) * relative + absolute), hi + (np.abs(hi) * relative + absolute))


def anything(*_: Interval) -> Interval:
    """The rule for an operation that is used only for its values at points."""
    return exact(np.nan)


def clip(u: Interval, lo: float, hi: float) -> Interval:
    if lo > -np.inf:
        u = Interval(np.maximum(u.lo, lo), np.maximum(u.hi, lo))
    if hi < np.inf:
        u = Interval(np.minimum(u.lo, hi), np.minimum(u.hi, hi))
    return u


def intersect(a: Interval, b: Interval) -> Interval:
    lo, hi = np.maximum(a.lo, b.lo), np.minimum(a.hi, b.hi)
    # They can be disjoint only where the formula has no real value, and any answer will do there.
    return Interval(np.minimum(lo, hi), hi)


def unbounded_unless(known: Array, u: Interval) -> Interval:
    return Interval(np.where(known, u.lo, -np.inf), np.where(known, u.hi, np.inf))


def add(*terms: Interval) -> Interval:
    # A sum cannot underflow, so an exact zero stays exact.
    return reduce(lambda a, b: outward(a.lo + b.lo, a.hi + b.hi, absolute=0.0), terms)


def negate(u: Interval) -> Interval:
    return Interval(-u.hi, -u.lo)


def _corners(*values: Array) -> Interval:
    """The hull of the values, passing over any 0*inf or inf/inf: the other corners cover those."""
    return Interval(reduce(np.fmin, values), reduce(np.fmax, values))


def _with_sign(lo: Array, hi: Array, a: Interval, b: Interval) -> Interval:
    """A product or quotient of a and b, rounded outward, but not across zero if their signs rule that out.

    Else a further factor that overflows would make it unbounded on the wrong side.
    """
    found = outward(lo, hi)
    if not np.count_nonzero((lo == 0) | (hi == 0)):
        return found
    may_be_negative = ((a.lo < 0) & (b.hi > 0)) | ((a.hi > 0) & (b.lo < 0))
    may_be_positive = ((a.hi > 0) & (b.hi > 0)) | ((a.lo < 0) & (b.lo < 0))
    return Interval(
        np.where((lo == 0) & ~may_be_negative, 0.0, found.lo), np.where((hi == 0) & ~may_be_positive, 0.0, found.hi)
    )


def _times(a: Interval, b: Interval) -> Interval:
    if np.ndim(a.lo) == 0 and a.lo == a.hi:
        if abs(a.lo) == 1:
            return b if a.lo > 0 else negate(b)
        lo, hi = b if a.lo > 0 else b[::-1]
        return _with_sign(a.lo * lo, a.lo * hi, a, b)
    return _with_sign(*_corners(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi), a, b)


def multiply(*factors: Interval) -> Interval:
    return reduce(_times, factors)


def multiply_signs(a: Interval, b: Interval) -> Interval:
    return _corners(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi)


def divide(a: Interval, b: Interval) -> Interval:
    lo, hi = b.lo + 0.0, -(0.0 - b.hi)  # a zero at either end takes the sign of the rest
    quotient = _with_sign(*_corners(a.lo / lo, a.lo / hi, a.hi / lo, a.hi / hi), a, b)
    return unbounded_unless((lo > 0) | (hi < 0) | ((lo == 0) != (hi == 0)), quotient)


def _outward_if_large(u: Interval, limit: float = LARGEST_INTEGER) -> Interval:
    """For whole numbers, on which floats make no error below the limit."""
    return outward(*u, np.where((u.lo > -limit) & (u.hi < limit), 0.0, 2 * EPS), 0.0)


def add_whole(*terms: Interval) -> Interval:
    return reduce(lambda a, b: _outward_if_large(Interval(a.lo + b.lo, a.hi + b.hi)), terms)


def multiply_whole(*factors: Interval) -> Interval:
    return reduce(lambda a, b: _outward_if_large(multiply_signs(a, b)), factors)


def quotient(a: Interval, b: Interval) -> Interval:
    """floor(a/b). NumPy finds it from the exact remainder, and then rounds twice."""
    corners = [np.where(np.isfinite(p) & np.isfinite(p / q), np.floor_divide(p, q), p / q) for p in a for q in b]
    return unbounded_unless((b.lo > 0) | (b.hi < 0), _outward_if_large(_corners(*corners), LARGEST_INTEGER / 8))


def remainder(a: Interval, b: Interval) -> Interval:
    """a - b*floor(a/b), which lies between 0 and b."""
    between = Interval(np.minimum(b.lo, 0.0), np.maximum(b.hi, 0.0))
    return intersect(outward(*_remainder_in_one_period(a, b), absolute=0.0), between)


def remainder_whole(a: Interval, b: Interval) -> Interval:
    between = _outward_if_large(Interval(np.minimum(b.lo + 1, 0.0), np.maximum(b.hi - 1, 0.0)))
    return intersect(_outward_if_large(_remainder_in_one_period(a, b)), between)


def _remainder_in_one_period(a: Interval, b: Interval) -> Interval:
    """Within a period it is linear in a and in b. Elsewhere this gives the whole line."""
    periods = quotient(a, b)
    is_point = (a.lo == a.hi) & (b.lo == b.hi) & (b.lo != 0)
    return unbounded_unless((periods.lo == periods.hi) | is_point, _corners(*(np.mod(p, q) for p in a for q in b)))


def absolute(u: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(u.lo, -u.hi), 0.0), np.maximum(-u.lo, u.hi))


def power(u: Interval, exponent: Interval) -> Interval:
    """A constant power."""
    p = float(exponent.lo)
    if p % 2 == 1:
        lo, hi = (np.copysign(np.abs(end) ** abs(p), end) for end in u)
        odd = outward(lo, hi, LIBRARY_ERROR)
        return odd if p > 0 else divide(exact(1.0), odd)
    base = absolute(u) if p % 2 == 0 else clip(u, 0.0, np.inf)
    lo, hi = base if p > 0 else base[::-1]
    lo, hi = outward(lo**p, hi**p, EPS if p == 2 else LIBRARY_ERROR)
    return Interval(np.maximum(lo, 0.0), hi)


def monotone(
    f: Function,
    *,
    falling: bool = False,
    domain: tuple[float, float] = (-np.inf, np.inf),
    image: tuple[float, float] = (-np.inf, np.inf),
    relative: float = LIBRARY_ERROR,
    absolute: float = SMALLEST,
) -> Rule:
    """The rule for a function that is monotone in its first argument; any others are constants."""

    def rule(u: Interval, *constants: Interval) -> Interval:
        ends = [f(end, *(constant.lo for constant in constants)) for end in clip(u, *domain)]
        lo, hi = ends[::-1] if falling else ends
        return clip(outward(lo, hi, relative, absolute), *image)

    return rule


def exactly_rising(f: Function) -> Rule:
    """The rule for a function that rises with each argument and does not round."""
    return lambda *args: Interval(f(*(u.lo for u in args)), f(*(u.hi for u in args)))


def wave(f: Function, slope: Function) -> Rule:
    """The rule for sine and cosine: a turning point lies inside where the slope changes sign."""

    def rule(u: Interval) -> Interval:
        narrow = u.hi - u.lo < HALF_TURN
        a, b = np.where(narrow, u.lo, 0.0), np.where(narrow, u.hi, 0.0)
        lo, hi = clip(outward(*_corners(f(a), f(b)), relative=LIBRARY_ERROR), -1.0, 1.0)
        rises_at_a, rises_at_b = slope(a) > 0, slope(b) > 0
        return Interval(
            np.where(~narrow | (~rises_at_a & rises_at_b), -1.0, lo),
            np.where(~narrow | (rises_at_a & ~rises_at_b), 1.0, hi),
        )

    return rule


def tangent(u: Interval) -> Interval:
    lo, hi = np.tan(u.lo), np.tan(u.hi)
    return unbounded_unless((u.hi - u.lo < HALF_TURN) & (lo <= hi), outward(lo, hi, LIBRARY_ERROR))


def log_abs_one_plus(f: Function) -> Rule:
    """The rule for log|1 + u|, which falls to -inf at -1 and rises on both sides."""

    def rule(u: Interval) -> Interval:
        lo, hi = _corners(f(u.lo), f(u.hi))
        return outward(np.where((u.lo < -1) & (u.hi > -1), -np.inf, lo), hi, LIBRARY_ERROR)

    return rule


def _truth(surely: Array, possibly: Array) -> Interval:
    return Interval(np.multiply(surely, 1.0), np.multiply(possibly, 1.0))


def less(a: Interval, b: Interval) -> Interval:
    return _truth(a.hi < b.lo, a.lo < b.hi)


def at_most(a: Interval, b: Interval) -> Interval:
    return _truth(a.hi <= b.lo, a.lo <= b.hi)


def equal(a: Interval, b: Interval) -> Interval:
    return _truth((a.hi <= b.lo) & (b.hi <= a.lo), (a.lo <= b.hi) & (b.lo <= a.hi))


def where(condition: Interval, a: Interval, b: Interval) -> Interval:
    true, false = (condition.lo > 0) | (condition.hi < 0), (condition.lo == 0) & (condition.hi == 0)
    return Interval(
        np.where(true, a.lo, np.where(false, b.lo, np.minimum(a.lo, b.lo))),
        np.where(true, a.hi, np.where(false, b.hi, np.maximum(a.hi, b.hi))),
    )


def jump(steps: Interval) -> Interval:
    """The slope of a step function: zero unless it takes two values."""
    size = np.where(steps.lo == steps.hi, 0.0, np.inf)
    return Interval(-size, size)


def total(u: Interval) -> Interval:
    lo, hi = (end.sum(-1, keepdims=True) for end in u)
    lo_size, hi_size = (np.abs(end).sum(-1, keepdims=True) for end in u)
    return outward(lo - lo_size * PAIRWISE_ERROR, hi + hi_size * PAIRWISE_ERROR, absolute=0.0)
