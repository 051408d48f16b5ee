"""The Voigt profile V: a standard normal density convolved with a Cauchy density of half-width g.

It is a mixture of normal densities by their variance. So V/g is completely monotone in r = x**2 and in g**2: its
logarithm falls with each, and its derivatives by them rise with each.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.program import interval
from sampler_cli.program.elementary import NON_NEGATIVE
from sampler_cli.program.interval import Interval
from sampler_cli.program.monotone import corners, monotone_in_each, smooth
from sampler_cli.program.special import no_derivative, scipy_function
from sampler_cli.program.tree import Op

# From this distance on, V is the Cauchy density to rounding.
CAUCHY_FROM = 1e9
VOIGT_ERROR = 1e-12
# The step of a difference quotient in a square, as a share of the distance over which the logarithm bends.
STEP = 1e-5
# V/g has no limit at g = 0, and underflow spoils the wings of V below this.
NARROWEST = 1e-280

_wofz = scipy_function("wofz")


def _faddeeva(x: Array, g: Array) -> Any:
    return _wofz(np.minimum(x, CAUCHY_FROM) / math.sqrt(2) + 1j * (np.minimum(g, CAUCHY_FROM) / math.sqrt(2)))


def _log_reduced_voigt(x: Array, g: Array) -> Any:
    """log(V/g), for x >= 0."""
    distance = np.hypot(x, g)
    near = np.where(g > NARROWEST, np.log(_faddeeva(x, g).real / g) - math.log(2 * math.pi) / 2, np.nan)
    return np.where(distance < CAUCHY_FROM, near, -math.log(math.pi) - 2 * np.log(distance))


_enclose = monotone_in_each(_log_reduced_voigt, (-1, -1), VOIGT_ERROR, VOIGT_ERROR, 0.0)


def _by_square(i: int) -> Op:
    """The derivative by the square of argument i. The closed form cancels in the wings, so chords stand for it."""

    def chord(args: Sequence[Array], direction: int) -> Interval:
        square = args[i] ** 2
        reach = square + (0 if i else 1 + args[1] ** 2)
        moved = list(args)
        moved[i] = np.sqrt(np.maximum(square + direction * STEP * reach, 0.0))
        here, there = (_enclose(*map(interval.exact, point)) for point in (args, moved))
        run = (moved[i] - args[i]) * (moved[i] + args[i])
        return interval.divide(interval.add(there, interval.negate(here)), interval.outward(run, run, 4 * EPS))

    def rule(*args: Interval) -> Interval:
        low, high = corners([interval.clip(u, *NON_NEGATIVE) for u in args], (1, 1))
        # By r it is minus half the mean of a precision that is under 1. That serves at 0, which has no chord before it.
        least = -np.inf if i else -0.5
        return interval.clip(Interval(chord(low, -1).lo, chord(high, 1).hi), least, 0.0)

    return Op("voigt_slope", lambda *args: sum(chord(args, 1)) / 2, rule, no_derivative, cost=60)


_by_x_squared, _by_g_squared = map(_by_square, (0, 1))
log_reduced_voigt = smooth(
    "log_reduced_voigt",
    _log_reduced_voigt,
    _enclose,
    [lambda x, g: 2 * x * _by_x_squared(x, g), lambda x, g: 2 * g * _by_g_squared(x, g)],
    cost=15,
)
