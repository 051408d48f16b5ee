"""The table of functions that a formula may call. The parser, `sampler formulas` and the manual read it."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sampler_cli.errors import BadInput
from sampler_cli.functions import forms, steps
from sampler_cli.functions.forms import Form
from sampler_cli.functions.steps import is_whole
from sampler_cli.program import elementary as op
from sampler_cli.program import special, tree
from sampler_cli.program.elementary import every
from sampler_cli.program.tree import ONE, Node, Op, at_most

# SciPy's Bessel functions are not checked beyond this order.
LARGEST_ORDER = 1e6


class Function(NamedTuple):
    signature: str  # such as "dexp(x, rate=1)"
    rule: Callable[..., Form] | str  # how to build its form, or a formula that defines it
    aliases: str = ""
    meaning: str = ""
    formula: str = ""  # beside a rule: the same function in plain terms, for reasoning about it

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]

    @property
    def definition(self) -> str:
        return self.rule if isinstance(self.rule, str) else self.formula

    @property
    def description(self) -> str:
        also = f"also {', '.join(self.aliases.split())}" if self.aliases else ""
        return "; ".join(filter(None, [self.rule if isinstance(self.rule, str) else self.meaning, also]))

    @property
    def parameters(self) -> dict[str, float | None]:
        """Each parameter, with its default if it has one."""
        pairs = (item.partition("=") for item in self.signature[:-1].partition("(")[2].split(", "))
        return {name: float(default) if default else None for name, _, default in pairs}


def _simple(f: Op, sign: str = "any", domain: tuple[float, float] = (-math.inf, math.inf)) -> Callable[[Form], Form]:
    """A function whose log is the log of its value. Its sign is "any", "positive" or "odd" (the argument's)."""

    def rule(u: Form) -> Form:
        lo, hi = domain
        above = ONE if lo == -math.inf else forms.non_negative(u) if lo == 0 else at_most(lo, u.value)
        real = every(u.real, above, ONE if hi == math.inf else at_most(u.value, hi))
        return forms.plain(f(u.value), real, {"odd": u.sign, "positive": ONE}.get(sign))._replace(steep=False)

    return rule


def _logarithm(f: Op, base: float) -> Callable[[Form], Form]:
    """NumPy's own function is exact at powers of the base, which matters under `floor`."""

    def rule(u: Form) -> Form:
        if u.steep or u.extreme or ONE in tree.parts(tree.ADD, [u.value]):
            return forms.multiply([forms.log(u)], [forms.number(math.log(base))])
        return forms.plain(f(u.value), forms.non_negative(u))

    return rule


def _sinh(u: Form) -> Form:
    log = u.magnitude + op.log_one_minus_exp(-2 * u.magnitude) - math.log(2)
    return Form(op.sinh(u.value), u.sign, log, u.real, steep=True)


def _cosh(u: Form) -> Form:
    log = u.magnitude + op.log_abs_one_plus(op.exp(-2 * u.magnitude)) - math.log(2)
    return Form(op.cosh(u.value), ONE, log, u.real, steep=True)


def _tanh(u: Form) -> Form:
    """Its log keeps the digits of 1 - |tanh|, so that a difference of two steps does too."""
    log = op.log_one_minus_exp(-2 * u.magnitude) - op.log_abs_one_plus(op.exp(-2 * u.magnitude))
    return Form(op.tanh(u.value), u.sign, log, u.real)


def _erf(u: Form) -> Form:
    return Form(special.erf(u.value), u.sign, special.log_erf(u.magnitude), u.real)


def _sign(u: Form) -> Form:
    # The comparisons make it a step function, and give the 0 that `u.sign` may leave to the log.
    return forms.plain(forms.is_less(forms.number(0.0), u) - forms.is_less(u, forms.number(0.0)), u.real)


def _gamma(u: Form) -> Form:
    if u.value.names and u.sign is not ONE and is_whole(u.value):
        # At whole numbers below 1, 1/gamma is zero; between them it swings too wildly to be bounded.
        return _factorial(forms.plain(u.value - 1, u.real))
    if u.value.is_number and 0 < u.value.value < 170:
        return forms.plain(tree.constant(math.gamma(u.value.value)), u.real)  # exact for small integers
    sign = ONE if u.sign is ONE else special.gamma_sign(u.value)
    return forms.from_log(sign, special.log_gamma(u.value), u.real, special.gamma(u.value))


def _factorial(u: Form) -> Form:
    return _gamma(forms.plain(u.value + 1, every(u.real, tree.less(-1.0, u.value)), ONE))


def _binomial(n: Form, k: Form) -> Form:
    if n.value.is_number and is_whole(k.value) and not (n.value.value >= 0 and is_whole(n.value)):
        return _alternating_binomial(n, k)
    rest = forms.add([n, forms.negate(k)])
    if n.value.is_number and not n.value.value.is_integer():
        top, *bottom = (_gamma(forms.plain(u.value + 1, u.real)) for u in (n, k, rest))
        return forms.multiply([top], bottom)
    if n.value.is_number and n.value.value < 0:
        raise BadInput("binomial(n, k) with a negative whole n needs --discrete, and a whole k.")
    inside = every(tree.less(-1.0, k.value), tree.less(-1.0, rest.value))
    ways = forms.multiply([_factorial(n)], [_factorial(k), _factorial(rest)])
    return forms.where(forms.indicator(inside, every(n.real, k.real)), ways, forms.number(0.0))


def _alternating_binomial(n: Form, k: Form) -> Form:
    """For a whole k, as (-1)**k gamma(k - n)/(gamma(-n) k!), which has no poles as k grows."""
    alternation = forms.power(forms.number(-1.0), k, whole=True)
    return forms.multiply(
        [alternation, _gamma(forms.plain(k.value - n.value))], [_gamma(forms.negate(n)), _factorial(k)]
    )


def _order(v: Form) -> float:
    if not (v.value.is_number and abs(v.value.value) <= LARGEST_ORDER):
        raise BadInput(f"the order of a Bessel function must be a constant of size {LARGEST_ORDER:g} or less.")
    return float(v.value.value)


def _reflected(u: Form, order: float) -> tuple[Node, Node]:
    """What I and J are at u, relative to |u|: a factor of sign, and whether they are real."""
    return (u.sign if order % 2 == 1 else ONE), (u.real if order.is_integer() else forms.non_negative(u))


def _bessel_i(v: Form, u: Form) -> Form:
    order = abs(_order(v)) if _order(v).is_integer() else _order(v)
    if order < -1:
        raise BadInput("iv(v, x) needs v > -1, or an integer.")
    if order < -0.5:  # by the recurrence, from orders for which the bounds hold
        nearer, further = (_bessel_i(forms.number(order + step), u) for step in (1, 2))
        return forms.add([forms.multiply([forms.number(2 * order + 2), nearer], [u]), further])
    sign, real = _reflected(u, order)
    return forms.from_log(sign, u.magnitude + order * u.log + special.log_reduced_i(u.magnitude, order), real)


def _bessel_k(v: Form, u: Form) -> Form:
    return forms.from_log(ONE, special.log_scaled_k(u.value, abs(_order(v))) - u.value, forms.non_negative(u))


def _bessel_j(v: Form, u: Form) -> Form:
    order = _order(v)
    sign, real = _reflected(u, order)
    if order.is_integer() and order < 0:
        order, sign = -order, -sign if order % 2 else sign
    size = forms.plain(special.bessel_j(u.magnitude, order), real)
    return size._replace(value=sign * size.value, sign=op.sign_product(sign, size.sign))


TABLE = (
    Function("exp(x)", forms.exp),
    Function("expm1(x)", forms.expm1, meaning="exp(x) - 1"),
    Function("log(x)", forms.log, "ln", "natural logarithm"),
    Function("log1p(x)", "log(1 + x)"),
    Function("log2(x)", _logarithm(op.log2, 2)),
    Function("log10(x)", _logarithm(op.log10, 10)),
    Function("sqrt(x)", "x**0.5"),
    Function("cbrt(x)", "sign(x)*abs(x)**(1/3)"),
    Function("square(x)", "x**2"),
    Function("pow(x, y)", "x**y", "power"),
    Function("hypot(x, y)", "sqrt(x**2 + y**2)"),
    Function("abs(x)", forms.absolute, "fabs absolute"),
    Function("sign(x)", _sign, "sgn"),
    Function("floor(x)", steps.floor),
    Function("ceil(x)", steps.ceil, "ceiling"),
    Function("mod(x, y)", steps.mod, meaning="x - y*floor(x/y)", formula="x - y*floor(x/y)"),
    Function("heaviside(x)", "(x > 0) + (x == 0)/2"),
    Function("max(x, y)", forms.larger, "maximum fmax pmax"),
    Function("min(x, y)", "-max(-x, -y)", "minimum fmin pmin"),
    Function("where(test, yes, no)", forms.where, "ifelse", "yes where the test holds, else no"),
    Function("sin(x)", _simple(op.sin)),
    Function("cos(x)", _simple(op.cos)),
    Function("tan(x)", _simple(op.tan)),
    Function("sec(x)", "1/cos(x)"),
    Function("csc(x)", "1/sin(x)", "cosec"),
    Function("cot(x)", "cos(x)/sin(x)"),
    Function("arcsin(x)", _simple(op.arcsin, "odd", op.UNIT), "asin"),
    Function("arccos(x)", _simple(op.arccos, "positive", op.UNIT), "acos"),
    Function("arctan(x)", _simple(op.arctan, "odd"), "atan"),
    Function("sinh(x)", _sinh),
    Function("cosh(x)", _cosh),
    Function("tanh(x)", _tanh),
    Function("sech(x)", "1/cosh(x)"),
    Function("csch(x)", "1/sinh(x)", "cosech"),
    Function("coth(x)", "1/tanh(x)"),
    Function("arcsinh(x)", _simple(op.arcsinh, "odd"), "asinh arsinh"),
    Function("arccosh(x)", _simple(op.arccosh, "positive", (1.0, math.inf)), "acosh arcosh"),
    Function("arctanh(x)", _simple(op.arctanh, "odd", op.UNIT), "atanh artanh"),
    Function("gamma(x)", _gamma, "tgamma"),
    Function("lgamma(x)", _simple(special.log_gamma), "gammaln loggamma", "log(abs(gamma(x)))"),
    Function("beta(a, b)", "gamma(a)*gamma(b)/gamma(a + b)"),
    Function("factorial(k)", _factorial, meaning="gamma(k + 1), for k > -1"),
    Function("binomial(n, k)", _binomial, "choose comb binom nchoosek", "n!/(k!*(n - k)!), and 0 outside 0..n"),
    Function("erf(x)", _erf),
    Function("erfc(x)", forms.erfc),
    Function("normcdf(x, mean=0, sd=1)", "erfc((mean - x)/sd/sqrt(2))/2", "pnorm ndtr Phi"),
    Function("iv(v, x)", _bessel_i, meaning="modified Bessel function I of constant order v"),
    Function("kv(v, x)", _bessel_k, meaning="modified Bessel function K of constant order v"),
    Function("jv(v, x)", _bessel_j, meaning="Bessel function J of constant order v"),
    *(Function(f"{kind}{order}(x)", f"{kind}v({order}, x)") for kind in "ikj" for order in (0, 1)),
    Function("dnorm(x, mean=0, sd=1)", "exp(-((x - mean)/sd)**2/2)/(sd*sqrt(2*pi))", "normpdf"),
    Function("dexp(x, rate=1)", "(x >= 0)*rate*exp(-rate*x)"),
    Function(
        "dgamma(x, shape, rate=1, scale=1)",
        "(x >= 0)*(rate/scale)**shape*x**(shape - 1)*exp(-rate*x/scale)/gamma(shape)",
    ),
    Function("dbeta(x, shape1, shape2)", "(0 <= x <= 1)*x**(shape1 - 1)*(1 - x)**(shape2 - 1)/beta(shape1, shape2)"),
    Function("dt(x, df)", "(1 + x**2/df)**(-(df + 1)/2)/(sqrt(df)*beta(1/2, df/2))"),
    Function("dcauchy(x, location=0, scale=1)", "1/(pi*scale*(1 + ((x - location)/scale)**2))"),
    Function("dlnorm(x, meanlog=0, sdlog=1)", "(x > 0)*dnorm(log(x), meanlog, sdlog)/x"),
    Function("dchisq(x, df)", "dgamma(x, df/2, 1/2)"),
    Function("dpois(k, lambda)", "(k >= 0)*lambda**k*exp(-lambda)/k!"),
    Function("dbinom(k, size, prob)", "binomial(size, k)*prob**k*(1 - prob)**(size - k)"),
    Function("dunif(x, min=0, max=1)", "(min <= x <= max)/(max - min)"),
)

MASS_FUNCTIONS = ("dpois", "dbinom")
# These take their argument at every place of an axis, so the model treats them itself.
OVER_AXIS = ("sum", "prod", "mean", "sd")

_BY_NAME = {name: entry for entry in TABLE for name in (entry.name, *entry.aliases.split())}
_BY_NAME |= {name: Function(f"{name}(x)", "") for name in OVER_AXIS}
NAMES = tuple(_BY_NAME)


def lookup(name: str) -> Function | None:
    """Names count in any case, except Phi: phi is the normal density, not its integral."""
    return _BY_NAME.get(name) or _BY_NAME.get(name.lower())
