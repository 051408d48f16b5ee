"""The series of the special functions. One with no rule here opens into its formula, or is not known."""

import math
from collections.abc import Callable
from decimal import Decimal

from sampler_cli.survey.asymptotics.elementary import EITHER_SIGN, EITHER_TRUTH, floor, in_floats
from sampler_cli.survey.asymptotics.ranges import PI, VAGUE, Unknown, between
from sampler_cli.survey.asymptotics.series import Series

# Steps of the gamma function's recurrence that are taken to reach a positive argument.
MOST_STEPS = 20
LEAST_LOG_GAMMA = -0.1215  # of a positive argument

_POSITIVE = between("1e-9999", "1e9999")  # a value that is not worth working out


def _erfc(u: Series) -> Series:
    large, level, small = u.parts()
    root_pi = u.like(PI) ** 0.5
    if large and u.sign < 0:
        return 2 - _erfc(-u)
    if large:
        return (-u * u).exp() / (u * root_pi) * (u**-2).polynomial([1, -0.5, 0.75, -1.875])
    if not level.is_exact:
        return u.like(u.envelope().coefficient.through(in_floats(math.erfc)))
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
    if level.is_exact:
        return small.polynomial([math.lgamma(level.value)])
    ends = u.envelope().coefficient  # it is convex, so largest at one of them
    return u.like(between(LEAST_LOG_GAMMA, max(math.lgamma(ends.lo), math.lgamma(ends.hi))))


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


def _erfinv(u: Series) -> Series:
    if u.growth < 0:
        return u.like(PI) ** 0.5 / 2 * u * (u * u * PI).polynomial([1, 1 / Decimal(12)])
    rest = 1 - abs(u)
    if rest.growth >= 0:
        return u.like(_POSITIVE) * u.sign
    depth = -rest.log()
    return u.sign * (depth - (depth * PI).log() / 2 + depth.log() / depth * VAGUE) ** 0.5


def _tail(lower: Series, is_lower: bool, probability: Series) -> Series:
    """The tail that is asked for, given the one that is known."""
    if lower.constant is None:
        raise Unknown
    return probability if bool(lower) == is_lower else 1 - probability


def _gamma_cdf(q: Series, shape: Series, rate: Series, lower: Series) -> Series:
    z = q * rate
    if z.sign <= 0:
        return _tail(lower, True, z.of())
    ratio = z / (shape + 1)
    if not ratio.growth:
        if z.growth:
            raise Unknown
        return z.like(_POSITIVE)
    kernel = (shape * z.log() - z).exp() / _gamma(shape)
    if ratio.growth < 0:
        return _tail(lower, True, kernel / shape * ratio.polynomial([1, 1]))
    return _tail(lower, False, kernel / z * (1 + (shape - 1) / z + ratio**-2 * VAGUE))


def _beta_cdf(q: Series, a: Series, b: Series, lower: Series) -> Series:
    for x, near, far, is_lower in ((q, a, b, True), (1 - q, b, a, False)):
        if x.sign <= 0:
            return _tail(lower, is_lower, x.of())
        if a.growth or b.growth:
            raise Unknown
        if x.growth < 0:
            kernel = (near * x.log() + far * (1 - x).log()).exp() * _gamma(a + b) / (_gamma(a) * _gamma(b))
            return _tail(lower, is_lower, kernel / near * x.polynomial([1, (a + b) / (near + 1)]))
    return q.like(_POSITIVE)


def _f_cdf(q: Series, df1: Series, df2: Series, lower: Series) -> Series:
    return _beta_cdf(q / (q + df2 / df1) if q.sign > 0 else q.of(), df1 / 2, df2 / 2, lower)


def _poisson_cdf(q: Series, mean: Series, lower: Series) -> Series:
    if q.sign < 0:
        return _tail(lower, True, q.of())
    if q.growth <= 0:
        return _gamma_cdf(mean, floor(q) + 1, q.like(1), 1 - lower)
    if (mean / q).growth >= 0:
        raise Unknown
    # The upper tail falls with the count, which lies between q - 1 and q.
    return _tail(lower, False, _gamma_cdf(mean, q, q.like(1), q.like(1)) * EITHER_TRUTH)


def _negative_binomial_cdf(q: Series, size: Series, prob: Series, lower: Series) -> Series:
    if q.sign < 0:
        return _tail(lower, True, q.of())
    if q.growth <= 0:
        return _beta_cdf(prob, size, floor(q) + 1, lower)
    if size.growth or prob.growth or (1 - prob).growth:
        raise Unknown
    return _tail(lower, False, (q * (1 - prob).log() + (size - 1) * q.log()).exp() * _POSITIVE)


def _voigt(x: Series, sigma: Series, gamma: Series) -> Series:
    if sigma.growth or gamma.growth:
        raise Unknown
    if x.growth <= 0:
        return x.like(_POSITIVE)
    return gamma / (x * x * PI) * (x**-2).polynomial([1, 3 * sigma * sigma - gamma * gamma])


SPECIAL: dict[str, Callable[..., Series]] = {
    "gamma": _gamma,
    "lgamma": lambda u: _log_gamma(u) if u.growth > 0 else abs(_gamma(u)).log(),
    "factorial": _factorial,
    "binomial": _binomial,
    "erf": lambda u: 1 - _erfc(u),
    "erfc": _erfc,
    "iv": _bessel_i,
    "jv": _bessel_j,
    "kv": _bessel_k,
    "erfinv": _erfinv,
    "pgamma": _gamma_cdf,
    "pbeta": _beta_cdf,
    "pf": _f_cdf,
    "ppois": _poisson_cdf,
    "pnbinom": _negative_binomial_cdf,
    "dvoigt": _voigt,
}
