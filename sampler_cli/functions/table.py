"""The table of functions that a formula may call. The parser, `sampler formulas` and the manual read it."""

import math
from collections.abc import Sequence

from sampler_cli.functions import classical, forms, logistic, steps, sums
from sampler_cli.functions.classical import simple
from sampler_cli.functions.distributions import DISTRIBUTIONS
from sampler_cli.functions.function import Function, later
from sampler_cli.program import elementary as op
from sampler_cli.program import special

TABLE = (
    Function("exp(x)", forms.exp),
    Function("expm1(x)", forms.expm1, meaning="exp(x) - 1"),
    Function("log(x)", forms.log, "ln", "natural logarithm"),
    Function("log(x, *, base)", "log(x)/log(base)", needs="base > 0", variant=True),
    Function("log1p(x)", "log(1 + x)"),
    Function("log2(x)", classical.logarithm(op.log2, 2)),
    Function("log10(x)", classical.logarithm(op.log10, 10)),
    Function("sqrt(x)", "x**0.5"),
    Function("cbrt(x)", "sign(x)*abs(x)**(1/3)"),
    Function("square(x)", "x**2"),
    Function("pow(x, y)", "x**y", "power"),
    Function("hypot(x, y)", "sqrt(x**2 + y**2)"),
    Function("abs(x)", forms.absolute, "fabs absolute"),
    Function("sign(x)", classical.sign, "sgn"),
    Function("floor(x)", steps.floor),
    Function("ceil(x)", steps.ceil, "ceiling"),
    Function("mod(x, y)", steps.mod, meaning="x - y*floor(x/y)", formula="x - y*floor(x/y)"),
    Function("heaviside(x)", "(x > 0) + (x == 0)/2"),
    Function("max(x, y)", sums.larger, "maximum pmax", "the larger, at each row of a column; of two or more"),
    Function("min(x, y)", "-max(-x, -y)", "minimum pmin"),
    Function(
        "fmax(x, y)",
        classical.larger_of_known,
        meaning="max(x, y), or the one of them that has a value",
        formula="max(x, y)",
        only_if=classical.lacks_values,
    ),
    Function("fmin(x, y)", "-fmax(-x, -y)"),
    Function("where(test, yes, no)", forms.where, "ifelse", "yes where the test holds, else no"),
    Function("sin(x)", simple(op.sin)),
    Function("cos(x)", simple(op.cos)),
    Function("tan(x)", simple(op.tan)),
    Function("sec(x)", "1/cos(x)"),
    Function("csc(x)", "1/sin(x)", "cosec"),
    Function("cot(x)", "cos(x)/sin(x)"),
    Function("arcsin(x)", simple(op.arcsin, "odd", op.UNIT), "asin"),
    Function("arccos(x)", simple(op.arccos, "positive", op.UNIT), "acos"),
    Function("arctan(x)", simple(op.arctan, "odd"), "atan"),
    Function(
        "arctan2(y, x)",
        later("inverses.arctan2"),
        "atan2",
        "the angle of the point (x, y), from -pi to pi",
        "where(x > 0, arctan(y/x), where(y == 0, pi*(x < 0), sign(y)*pi/2 - arctan(x/y)))",
    ),
    Function("sinh(x)", classical.sinh),
    Function("cosh(x)", classical.cosh),
    Function("tanh(x)", classical.tanh),
    Function("sech(x)", "1/cosh(x)"),
    Function("csch(x)", "1/sinh(x)", "cosech"),
    Function("coth(x)", "1/tanh(x)"),
    Function("arcsinh(x)", simple(op.arcsinh, "odd"), "asinh arsinh"),
    Function("arccosh(x)", simple(op.arccosh, "positive", (1.0, math.inf)), "acosh arcosh"),
    Function("arctanh(x)", simple(op.arctanh, "odd", op.UNIT), "atanh artanh"),
    Function("gamma(x)", classical.gamma, "tgamma"),
    Function("lgamma(x)", simple(special.log_gamma), "gammaln", "log(abs(gamma(x)))"),
    Function("loggamma(x)", "lgamma(x)", meaning="lgamma(x), for x > 0", needs="x > 0"),
    Function("beta(a, b)", "gamma(a)*gamma(b)/gamma(a + b)"),
    Function("lbeta(a, b)", "log(abs(beta(a, b)))", "betaln"),
    Function("factorial(k)", classical.factorial, meaning="gamma(k + 1), for k > -1"),
    Function("lfactorial(k)", "log(k!)"),
    Function("binomial(n, k)", classical.binomial, meaning="n!/(k!*(n - k)!), and 0 for a count k outside 0..n"),
    Function(
        "choose(n, k)",
        classical.choose,
        meaning="R's: n*(n - 1)*...*(n - k + 1)/k! for any n and a whole k",
        formula="where(n < 0, (-1)**k*binomial(k - n - 1, k), binomial(n, k))",
    ),
    Function("lchoose(n, k)", "log(abs(choose(n, k)))"),
    Function("comb(n, k)", "where(0 <= k <= n, binomial(abs(n), k), 0)", "nchoosek"),
    Function(
        "binom(n, k)",
        classical.binom,
        formula="gamma(n + 1)/(gamma(k + 1)*gamma(n - k + 1))",
        source="SciPy",
    ),
    Function("gamma_p(a, x)", "pgamma(x, a)", meaning="regularised lower incomplete gamma", needs="a > 0, x >= 0"),
    Function(
        "gamma_q(a, x)", "pgamma(x, a, lower.tail=FALSE)", "gammaincc", "1 - gamma_p(a, x)", needs="a > 0, x >= 0"
    ),
    Function(
        "ibeta(a, b, x)", "pbeta(x, a, b)", "inc_beta", "regularised incomplete beta", needs="a > 0, b > 0, 0 <= x <= 1"
    ),
    Function("erf(x)", classical.erf),
    Function("erfc(x)", forms.erfc),
    Function("erfinv(x)", later("inverses.erfinv"), meaning="the inverse of erf"),
    Function("erfcinv(x)", "-qnorm(x/2)/sqrt(2)", meaning="the inverse of erfc", needs="0 <= x <= 2"),
    Function("expit(x)", logistic.expit, "inv_logit invlogit sigmoid", formula="1/(1 + exp(-x))"),
    Function("logit(p)", logistic.logit, formula="log(p/(1 - p))", needs="0 <= p <= 1"),
    Function("logaddexp(x, y)", logistic.logaddexp, "log_sum_exp", formula="log(exp(x) + exp(y))"),
    Function(
        "boxcox(x, lmbda)",
        later("inverses.box_cox"),
        meaning="(x**lmbda - 1)/lmbda, and log(x) at lmbda = 0",
        formula="where(lmbda == 0, log(x), expm1(lmbda*log(x))/(lmbda + (lmbda == 0)))",
        only_if=later("inverses.may_be_zero"),
    ),
    Function(
        "inv_boxcox(y, lmbda)",
        later("inverses.inverse_box_cox"),
        meaning="(1 + lmbda*y)**(1/lmbda), and exp(y) at lmbda = 0",
        formula="exp(where(lmbda == 0, y, log1p(lmbda*y)/(lmbda + (lmbda == 0))))",
        only_if=later("inverses.may_be_zero"),
    ),
    Function("iv(v, x)", later("bessel.bessel_i"), meaning="modified Bessel function I of constant or whole order v"),
    Function("kv(v, x)", later("bessel.bessel_k"), meaning="modified Bessel function K of constant order v"),
    Function("jv(v, x)", later("bessel.bessel_j"), meaning="Bessel function J of constant order v"),
    *(Function(f"{kind}{order}(x)", f"{kind}v({order}, x)") for kind in "ikj" for order in (0, 1)),
    *DISTRIBUTIONS,
)

# These take their argument at every place of an axis, so the model treats them itself.
_OVER_AXIS = (
    *(Function(f"{name}(x)", "") for name in ("sum", "prod", "mean", "sd")),
    *(Function(f"{name}(x)", "", variant=True) for name in ("max", "min")),
)
OVER_AXIS = {entry.key: entry.name for entry in _OVER_AXIS}

_BY_NAME = {name: entry for entry in (*TABLE, *_OVER_AXIS) for name in (entry.key, *entry.aliases.split())}
_VARIANTS = [entry for entry in _BY_NAME.values() if entry.variant]
NAMES = tuple(name for name, entry in _BY_NAME.items() if not entry.variant)


def lookup(name: str) -> Function | None:
    """Names count in any case, except Phi: phi is the normal density, not its integral."""
    return _BY_NAME.get(name) or _BY_NAME.get(name.lower())


def takes_one(name: str) -> bool:
    """Whether it is a function that one argument can satisfy. Before anything else, pt and df are only values."""
    function = lookup(name)
    return function is not None and list(function.listed.values()).count(None) == 1


def variants(function: Function) -> list[Function]:
    """It, and the later rows of its name."""
    return [function, *(entry for entry in _VARIANTS if entry.name == function.name)]


def spelled(key: str, args: Sequence[str]) -> str:
    function = _BY_NAME.get(key)
    return function.spelled(args) if function else f"{key}({', '.join(args)})"
