"""Independent truth for the tests: a fit to closed-form CDFs, and formulas paired with their value in mpmath."""

import mpmath
import numpy as np
from hypothesis import strategies as st
from scipy import stats

# A right sampler falls below this p-value once in a million seeds.
ALPHA = 1e-6
# The classes of the fit reach far into both tails, where a lost peak or a cut tail would show.
_LEVELS = np.r_[0, 1e-4, 1e-3, np.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4, 1]


def fit(draws, cdf):
    """The p-value of a chi-square test of continuous draws against a CDF."""
    counts = np.histogram(cdf(draws), _LEVELS)[0]
    return stats.chisquare(counts, len(draws) * np.diff(_LEVELS)).pvalue


def fit_discrete(draws, cdf):
    """The same for integers, each spread evenly over its own step of the CDF."""
    below, above = cdf(draws - 1), cdf(draws)
    return fit(below + np.random.default_rng(0).random(len(draws)) * (above - below), lambda p: p)


def mixture(*parts):
    """The CDF of (weight, distribution) pairs."""
    return lambda x: sum(weight * part.cdf(x) for weight, part in parts) / sum(weight for weight, _ in parts)


class Unreal(Exception):
    """The formula has no real value here."""


class Extreme(Exception):
    """A pole, or a size that would keep mpmath busy for ever."""


def _checked(f, largest=1e300):
    def call(*args):
        if any(abs(arg) > largest for arg in args):
            raise Extreme
        try:
            value = f(*args)
        except (ZeroDivisionError, ValueError):
            raise Extreme from None
        if isinstance(value, mpmath.mpc):
            raise Unreal
        if not mpmath.isfinite(value):
            raise Extreme
        return mpmath.mpf(value)

    return call


def _on_positives(f):
    return lambda u: f(u) if u >= 0 else 1j * u


CIRCULAR = ("sin", "cos", "tan", "asin", "acos", "atan")
UNARY = {
    "-({})": _checked(lambda u: -u, mpmath.inf),
    "abs({})": _checked(abs, mpmath.inf),
    "sign({})": _checked(mpmath.sign, mpmath.inf),
    "log({})": _checked(mpmath.log, mpmath.inf),
    "sqrt({})": _checked(mpmath.sqrt, mpmath.inf),
    "log2({})": _checked(lambda u: mpmath.log(u, 2)),
    "log10({})": _checked(mpmath.log10),
    "lgamma({})": _checked(lambda u: mpmath.re(mpmath.loggamma(u)), 1e9),
    "(1-exp({}))": _checked(lambda u: -mpmath.expm1(u), 1e9),
    "(1-cos({}))": _checked(lambda u: 2 * mpmath.sin(u / 2) ** 2, 1e9),
    "(1+erf({}))": _checked(lambda u: mpmath.erfc(-u), 1e4),
    "(1-tanh({}))": _checked(lambda u: 2 / (1 + mpmath.exp(2 * u)), 1e9),
    "normcdf({})": _checked(mpmath.ncdf, 1e4),
    "i0({})": _checked(lambda u: mpmath.besseli(0, u), 1e9),
    "i1({})": _checked(lambda u: mpmath.besseli(1, u), 1e9),
    "iv(2.5,{})": _checked(_on_positives(lambda u: mpmath.besseli(2.5, u)), 1e9),
    "kv(1.5,{})": _checked(_on_positives(lambda u: mpmath.besselk(1.5, u)), 1e9),
    "j0({})": _checked(lambda u: mpmath.besselj(0, u), 1e6),
    "jv(-3,{})": _checked(lambda u: mpmath.besselj(-3, u), 1e6),
    "jv(0.5,{})": _checked(_on_positives(lambda u: mpmath.besselj(0.5, u)), 1e6),
    **{f"({{}})**{p}": _checked(lambda u, p=p: u ** mpmath.mpf(p), mpmath.inf) for p in (2, 3, -1, -2, 0.25, -1.5, 40)},
    **{f"{name}({{}})": _checked(getattr(mpmath, name), 1e4) for name in ("erf", "erfc")},
    **{
        f"{name}({{}})": _checked(getattr(mpmath, name), 1e9)
        for name in ("exp", "expm1", "log1p", "floor", "ceil", "gamma", *CIRCULAR, *(f"{f}h" for f in CIRCULAR))
    },
}
BINARY = {
    "({}+{})": _checked(lambda a, b: a + b, mpmath.inf),
    "({}-{})": _checked(lambda a, b: a - b, mpmath.inf),
    "({}*{})": _checked(lambda a, b: a * b, mpmath.inf),
    "({}/{})": _checked(lambda a, b: a / b, mpmath.inf),
    "(abs({})**({}))": _checked(lambda a, b: abs(a) ** b, 1e6),
    "max({},{})": _checked(max, mpmath.inf),
    "min({},{})": _checked(min, mpmath.inf),
    "hypot({},{})": _checked(mpmath.hypot, mpmath.inf),
    "({}<{})": _checked(lambda a, b: int(a < b), mpmath.inf),
}


class Formula:
    """Text for the product, and the same thing as a function for mpmath."""

    def __init__(self, text, value):
        self.text, self.value = text, value

    def __repr__(self):
        return self.text


def _apply(table, template, *parts):
    def value(x):
        if template in (
            "({}*{})",
            "({}/{})",
        ):  # a factor that is exactly zero may mask the other: that has tests of its own
            try:
                return table[template](*(part.value(x) for part in parts))
            except Unreal:
                raise Extreme from None
        return table[template](*(part.value(x) for part in parts))

    return Formula(template.format(*(part.text for part in parts)), value)


def extended(inner):
    return st.one_of(
        st.builds(lambda *args: _apply(UNARY, *args), st.sampled_from(sorted(UNARY)), inner),
        st.builds(lambda *args: _apply(BINARY, *args), st.sampled_from(sorted(BINARY)), inner, inner),
    )


# Every leaf varies: the product rounds constant subexpressions to floats, which mpmath would not.
LEAVES = [
    Formula("x", lambda x: x),
    Formula("(x-1)", lambda x: x - 1),
    Formula("(x/3)", lambda x: x / 3),
    Formula("(300*x)", lambda x: 300 * x),
    Formula("(0.5+x*x)", lambda x: 0.5 + x * x),
]
formulas = st.recursive(st.sampled_from(LEAVES), extended, max_leaves=5)
