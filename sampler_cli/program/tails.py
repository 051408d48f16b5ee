"""The logarithms of the tails in `incomplete` as operations on trees, whose arguments are t and the shapes."""

import math
from collections.abc import Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.program import interval
from sampler_cli.program.elementary import NON_NEGATIVE
from sampler_cli.program.incomplete import Law, elementwise, log_tail_at, tail_and_hazard
from sampler_cli.program.interval import Function, Interval
from sampler_cli.program.monotone import corners, smooth
from sampler_cli.program.special import no_derivative
from sampler_cli.program.tree import Op

# Several times the worst relative error that the tests find against mpmath. It grows with the root of the shapes.
TAIL_ERROR = 1e-11
TAIL_ERROR_GROWTH = 1e-14
# A hazard is the exponential of a difference of logarithms, and magnifies their errors by their size.
HAZARD_ERROR_FACTOR = 1000.0
MEAN_ERROR = 1e-12
# The step of a difference quotient, as a share of the distance that a shape must move to change the law.
SHAPE_STEP = 1e-5


def _relative_error(shapes: Sequence[Array]) -> Any:
    return TAIL_ERROR + TAIL_ERROR_GROWTH * np.sqrt(np.minimum(reduce(np.minimum, shapes), 1e16))


def _box(t: Interval, *shapes: Interval) -> list[Interval]:
    """The arguments, with room for the rounding of the variate, which large shapes magnify."""
    return [interval.outward(*t, 4 * EPS, 4 * EPS), *(interval.clip(shape, *NON_NEGATIVE) for shape in shapes)]


def _rule(f: Function, directions: list[int], error_factor: float, image: tuple[float, float]) -> interval.Rule:
    def rule(*args: Interval) -> Interval:
        low, high = corners(_box(*args), directions)
        error = error_factor * np.maximum(_relative_error(low[1:]), _relative_error(high[1:]))
        return interval.clip(interval.outward(f(*low), f(*high), error, 1e-290), *image)

    return rule


def _directions(law: Law, side: int) -> list[int]:
    return [side, *(-side * shift for shift in law.shifts)]


def _moved(args: Sequence[Array], i: int, direction: int) -> list[Array]:
    """The arguments, with shape i a small step up or down."""
    step = SHAPE_STEP * np.minimum(args[i], np.sqrt(args[i]))
    return [*args[:i], args[i] + direction * step, *args[i + 1 :]]


def _by_t(law: Law, side: int) -> Op:
    f = partial(elementwise, lambda *args: side * tail_and_hazard(law, side, *args)[1])
    image = NON_NEGATIVE if side > 0 else (-math.inf, 0.0)
    return Op(
        f"{law.name}_hazard", f, _rule(f, _directions(law, -1), HAZARD_ERROR_FACTOR, image), no_derivative, cost=60
    )


def _by_shape(law: Law, side: int, i: int) -> Op:
    """There is no closed form, but a shape multiplies a monotone statistic in the log-density.

    So the derivative is that statistic's mean in the tail, less its mean over all. The first is monotone in every
    argument, and is the slope of a convex function, the logarithm of the unregularised tail: chords bound it.
    """
    tail = log_tail(law, side)
    shift = law.shifts[i - 1]

    def difference(*args: Array) -> Any:
        above, below = _moved(args, i, 1), _moved(args, i, -1)
        return (tail.point(*above) - tail.point(*below)) / (above[i] - below[i])

    def mean(args: Sequence[Array]) -> Interval:
        value = law.means(*args[1:])[i - 1]
        return interval.outward(value, value, MEAN_ERROR, MEAN_ERROR)

    def mean_in_tail(corner: Sequence[Array], direction: int) -> Interval:
        """Its upper end holds for a step up, and its lower end for a step down."""
        moved = _moved(corner, i, direction)
        here, there = (tail.enclose(*map(interval.exact, args)) for args in (corner, moved))
        chord = interval.divide(interval.add(there, interval.negate(here)), interval.exact(moved[i] - corner[i]))
        return interval.add(chord, mean(moved))

    def rule(*args: Interval) -> Interval:
        low, high = corners(_box(*args), [shift * direction for direction in (1, *law.shifts)])
        bounds = interval.outward(mean_in_tail(low, -1).lo - mean(high).hi, mean_in_tail(high, 1).hi - mean(low).lo)
        return interval.clip(bounds, *(NON_NEGATIVE if side * shift < 0 else (-math.inf, 0.0)))

    return Op(f"{law.name}_tail_by_shape", difference, rule, no_derivative, cost=200)


@cache
def tail_derivative(law: Law, side: int, i: int) -> Op:
    """That of `log_tail` by its argument i."""
    return _by_shape(law, side, i) if i else _by_t(law, side)


@cache
def log_tail(law: Law, side: int) -> Op:
    f = partial(elementwise, partial(log_tail_at, law, side))
    directions = _directions(law, side)
    partials = [lambda *args, i=i: tail_derivative(law, side, i)(*args) for i in range(len(directions))]
    name = f"log_{'lower' if side > 0 else 'upper'}_{law.name}"
    return smooth(name, f, _rule(f, directions, 1.0, (-math.inf, 0.0)), partials, cost=40)
