"""The series of each primitive function, from those of its arguments. Other functions open into their formulas."""

import math
from collections.abc import Callable
from decimal import Decimal

from sampler_cli.arrays import EPS
from sampler_cli.survey.asymptotics.ranges import ONE, PI, VAGUE, Unknown, between, exactly
from sampler_cli.survey.asymptotics.series import Series, Term

EITHER_TRUTH, EITHER_SIGN = between(0, 1), between(-1, 1)
# Steps of the gamma function's recurrence that are taken to reach a positive argument.
MOST_STEPS = 20

_POSITIVE = between("1e-9999", "1e9999")  # a value that is not worth working out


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


def _floor(u: Series) -> Series:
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


def _in_floats(function: Callable[[float], float]) -> Callable[[Decimal], Decimal]:
    return lambda x: Decimal(function(float(x)))


def _arctan(u: Series) -> Series:
    large, level, small = u.parts()
    if large:
        return u.like(PI) * u.sign / 2 - _arctan(1 / u)
    if not level.is_exact:
        return u.like(u.envelope().coefficient.through(_in_floats(math.atan)))
    step = small / (1 + u * level)
    odd_terms = [Decimal(-1) ** (n // 2) / n if n % 2 else Decimal(0) for n in range(u.kept + 2)]
    return step.polynomial(odd_terms) + level.through(_in_floats(math.atan))


def _arccos(u: Series) -> Series:
    return 2 * _arctan(((1 - u) / (1 + u)) ** 0.5)


def _arcsin(u: Series) -> Series:
    return _arctan(u / (1 - u * u) ** 0.5)


def _arcsinh(u: Series) -> Series:
    return u.sign * (abs(u) + (u * u + 1) ** 0.5).log()


def _tanh(u: Series) -> Series:
    return 1 - 2 / ((2 * u).exp() + 1)


def _erfc(u: Series) -> Series:
    large, level, small = u.parts()
    root_pi = u.like(PI) ** 0.5
    if large and u.sign < 0:
        return 2 - _erfc(-u)
    if large:
        return (-u * u).exp() / (u * root_pi) * (u**-2).polynomial([1, -0.5, 0.75, -1.875])
    if not level.is_exact:
        return u.like(u.envelope().coefficient.through(_in_floats(math.erfc)))
    c = level.value
    if not (value := math.erfc(c)):  # it has underflowed
        raise Unknown
    rise = small.polynomial([0, 1, -c, (2 * c * c - 1) / 3])
    return value - 2 * u.like(-c * c).exp() / root_pi * rise


def _log_gamma(u: Series) -> Series:
    """Of an argument that is positive, and does not go to zero."""
    large, level, small = u.parts()
    if u.sign <= 0:
        raise Unknown
    if large:
        stirling = (1 / u).polynomial([0, 1 / Decimal(12), 0, -1 / Decimal(360), 0])
        return (u - 0.5) * u.log() - u + (2 * u.like(PI)).log() / 2 + stirling
    return small.polynomial([math.lgamma(level.value)])


def _gamma(u: Series) -> Series:
    divisor = u.like(1)
    for _ in range(MOST_STEPS):
        if u.growth >= 0 and u.sign > 0:
            return _log_gamma(u).exp() / divisor
        divisor = divisor * u
        u = u + 1
    raise Unknown


def _factorial(u: Series) -> Series:
    if (u + 1).sign <= 0:
        raise Unknown
    return _gamma(u + 1)


def _binomial(n: Series, k: Series) -> Series:
    if n.constant is None or k.growth <= 0:
        return _factorial(n) / (_factorial(k) * _factorial(n - k))
    if n.constant >= 0 and n.constant == n.constant.to_integral_value():
        return n.of()
    return _gamma(k - n) / (_gamma(-n) * _factorial(k)) * EITHER_SIGN


def _bessel_order(v: Series) -> Decimal:
    if v.constant is None:
        raise Unknown
    return v.constant


def _hankel(v: Series, u: Series) -> Series:
    """The factor in 1/u that I and K share far out, with opposite signs of u."""
    coefficients = [Decimal(1)]
    for n in range(1, u.kept + 1):
        coefficients.append(coefficients[-1] * (4 * _bessel_order(v) ** 2 - (2 * n - 1) ** 2) / (8 * n))
    return (1 / u).polynomial(coefficients)


def _ascending(v: Series, u: Series, sign: int) -> Series:
    """I (sign 1) or J (sign -1) of a small argument."""
    order = _bessel_order(v)
    coefficients = [Decimal(1)]
    for n in range(1, u.kept + 1):
        coefficients.append(coefficients[-1] * sign / (n * (n + order)))
    return (u / 2) ** order / _gamma(v + 1) * (u * u / 4).polynomial(coefficients)


def _bessel_i(v: Series, u: Series) -> Series:
    if u.growth < 0:
        return _ascending(v, u, 1)
    if u.sign < 0:
        return _bessel_i(v, -u) * u.like(-1) ** _bessel_order(v)
    if u.growth > 0:
        return u.exp() / (2 * u * PI) ** 0.5 * _hankel(v, -u)
    return u.like(_POSITIVE)


def _bessel_j(v: Series, u: Series) -> Series:
    if u.growth < 0:
        return _ascending(v, u, -1)
    return abs(u) ** -0.5 * EITHER_SIGN if u.growth > 0 else u.like(VAGUE)


def _bessel_k(v: Series, u: Series) -> Series:
    order = abs(_bessel_order(v))
    if u.sign <= 0:
        raise Unknown
    if u.growth > 0:
        return (-u).exp() * (u.like(PI) / (2 * u)) ** 0.5 * _hankel(v, u)
    if u.growth == 0:
        return u.like(_POSITIVE)
    if not order:
        return -(u / 2).log() - 0.5772156649015329 + u * u * u.log() * VAGUE
    rest = u ** min(2 * order, Decimal(2)) * u.log() * VAGUE
    return _gamma(abs(v)) / 2 * (u / 2) ** -order * (1 + rest)


RULES: dict[str, Callable[..., Series]] = {
    "exp": Series.exp,
    "expm1": lambda u: u.exp() - 1,
    "log": Series.log,
    "log2": lambda u: u.log() / u.like(2).log(),
    "log10": lambda u: u.log() / u.like(10).log(),
    "abs": abs,
    "sign": _sign,
    "floor": _floor,
    "ceil": lambda u: -_floor(-u),
    "mod": lambda x, y: x - y * _floor(x / y),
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
    "gamma": _gamma,
    "lgamma": lambda u: _log_gamma(u) if u.growth > 0 else abs(_gamma(u)).log(),
    "factorial": _factorial,
    "binomial": _binomial,
    "erf": lambda u: 1 - _erfc(u),
    "erfc": _erfc,
    "iv": _bessel_i,
    "jv": _bessel_j,
    "kv": _bessel_k,
}
