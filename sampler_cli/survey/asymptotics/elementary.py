"""The series of each elementary function, from those of its arguments."""

import math
from collections.abc import Callable
from decimal import Decimal

from sampler_cli.arrays import EPS
from sampler_cli.survey.asymptotics.ranges import ONE, PI, between, exactly
from sampler_cli.survey.asymptotics.series import Series, Term

EITHER_TRUTH, EITHER_SIGN = between(0, 1), between(-1, 1)


def power(base: Series, exponent: Series) -> Series:
    if exponent.constant is not None:
        return base**exponent.constant
    if not base and exponent.sign > 0:
        return base
    if base.sign < 0:  # real only where the exponent is whole
        return power(-base, exponent) * EITHER_SIGN
    return (exponent * base.log()).exp()


def comparison(kind: str, a: Series, b: Series) -> Series:
    excess = a - b
    if not excess.has_sign:
        return a.like(EITHER_TRUTH)
    holds_for = {"<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1], "==": [0], "!=": [-1, 1]}
    return a.like(int(excess.sign in holds_for[kind]))


def _max(a: Series, b: Series) -> Series:
    excess = a - b
    if excess.has_sign:
        return a if excess.sign > 0 else b
    order, coefficient = excess.envelope()
    return b + b.of(Term(order, coefficient.through(lambda x: max(x, Decimal(0)))))


def _sign(u: Series) -> Series:
    return u.like(u.sign if u.has_sign else EITHER_SIGN)


def floor(u: Series) -> Series:
    large, level, small = u.parts()
    if large or not level.is_exact:
        return u + between(-1, 0)
    nearest = exactly(level.value.to_integral_value())
    rest = small + (level - nearest)
    return u.like(nearest - ONE if rest.sign < 0 else nearest)


def _wave(u: Series, quarter_turns: int) -> Series:
    """The sine, so many quarter turns ahead."""
    large, level, small = u.parts()
    if large or not level.is_exact:
        return u.like(EITHER_SIGN)
    angle = float(level.value)
    rounding = 4 * EPS * abs(angle)  # so that sin(pi) is 0
    sine = level.value if abs(angle) < EPS else Decimal(math.sin(angle) if abs(math.sin(angle)) > rounding else 0)
    cosine = Decimal(math.cos(angle) if abs(math.cos(angle)) > rounding else 0)
    derivatives = [sine, cosine, -sine, -cosine]
    return small.polynomial([derivatives[(n + quarter_turns) % 4] * c for n, c in enumerate(u.inverse_factorials())])


def in_floats(function: Callable[[float], float]) -> Callable[[Decimal], Decimal]:
    return lambda x: Decimal(function(float(x)))


def _arctan(u: Series) -> Series:
    large, level, small = u.parts()
    if large:
        return u.like(PI) * u.sign / 2 - _arctan(1 / u)
    if not level.is_exact:
        return u.like(u.envelope().coefficient.through(in_floats(math.atan)))
    step = small / (1 + u * level)
    odd_terms = [Decimal(-1) ** (n // 2) / n if n % 2 else Decimal(0) for n in range(u.kept + 2)]
    return step.polynomial(odd_terms) + level.through(in_floats(math.atan))


def _arccos(u: Series) -> Series:
    return 2 * _arctan(((1 - u) / (1 + u)) ** 0.5)


def _arcsin(u: Series) -> Series:
    return _arctan(u / (1 - u * u) ** 0.5)


def _arcsinh(u: Series) -> Series:
    return u.sign * (abs(u) + (u * u + 1) ** 0.5).log()


def _tanh(u: Series) -> Series:
    return 1 - 2 / ((2 * u).exp() + 1)


ELEMENTARY: dict[str, Callable[..., Series]] = {
    "exp": Series.exp,
    "expm1": lambda u: u.exp() - 1,
    "log": Series.log,
    "log2": lambda u: u.log() / u.like(2).log(),
    "log10": lambda u: u.log() / u.like(10).log(),
    "abs": abs,
    "sign": _sign,
    "floor": floor,
    "ceil": lambda u: -floor(-u),
    "mod": lambda x, y: x - y * floor(x / y),
    "max": _max,
    "sin": lambda u: _wave(u, 0),
    "cos": lambda u: _wave(u, 1),
    "tan": lambda u: _wave(u, 0) / _wave(u, 1),
    "arcsin": _arcsin,
    "arccos": _arccos,
    "arctan": _arctan,
    "sinh": lambda u: (u.exp() - (-u).exp()) / 2,
    "cosh": lambda u: (u.exp() + (-u).exp()) / 2,
    "tanh": _tanh,
    "arcsinh": _arcsinh,
    "arccosh": lambda u: (u + (u * u - 1) ** 0.5).log(),
    "arctanh": lambda u: ((1 + u) / (1 - u)).log() / 2,
}
