"""The asymptotic analysis, against what calculus says of each formula."""

import math

import numpy as np
import pytest

from sampler_cli import BadInput, describe
from sampler_cli.model import make_density
from sampler_cli.survey.asymptotics import asymptote

INF = math.inf


def at(formula, anchor, side=1, **options):
    density = make_density(formula, **options)
    return asymptote(density.model.expression, density.variable.name, anchor, side)


# How many of the integrals of f, x f and x**2 f are finite at infinity.
TAILS = {
    "1/x": 0,
    "1/(x*log(x))": 0,
    "1/(x*log(x)*log(log(x)))": 0,
    "1/(x*log(x)*log(log(x))^1.01)": 1,
    "1/(x^0.99*log(x)^10)": 0,
    "1/(x^2*log(x))": 1,
    "1/(x*log(x))^2": 2,
    "log(x)^50/x^2.02": 2,
    "x^-2.1*x^1.1": 0,
    "(x^(1/3))^-6": 1,
    "x^-pi*x^(pi-3)": 2,
    "(1.5+sin(log(x)))/x^2": 1,
    "(1.5+cos(log(x)))/x^2.1": 2,
    "sin(x)^4/x^4": 3,
    "sin(x)^2/x^4+1/x^2": 1,
    "x^(-5+sin(x))": 3,
    "exp(-x^0.001)": 3,
    "exp(-sqrt(log(x)))": 0,
    "exp(-sqrt(log(x)))/x^2": 2,
    "exp(-log(x)^1.01)": 3,
    "x^-log(log(x))": 3,
    "dlnorm(x,0,100)": 3,
    "exp(-x+10^(-400)*x^2)": 0,
    "exp(-exp(x))*exp(x^9)": 3,
    "dnorm(x)+exp(-5000)/x^2": 1,
    "(x^-9+1e-200/x)^2": 1,
    "dnorm(x,1000)-dnorm(x)": 3,
    "dt(x,2)": 2,
    "dt(x,2.0001)": 3,
    "sqrt(x^2+1)-x": 0,
    "(sqrt(x^2+1)-x)^3": 2,
    "1/x-1/(x+1)": 1,
    "1/x-sin(1/x)": 2,
    "log(1+4/x^2)": 1,
    "1-cos(1/x)": 1,
    "(1+1/x)^x-e+2*e/x": 0,
    "pi/2-atan(x)": 0,
    "1-tanh(log(x))": 1,
    "erfc(sqrt(2*log(x)))": 1,
    "1-erf(x)": 3,
    "gamma(x)/gamma(x+2)": 1,
    "beta(x,2.5)": 2,
    "binomial(2*x,x)/4^x/(x+1)": 1,
    "x^x*exp(-x)/gamma(x+2)": 1,
    "exp(-x)*i1(x)/x": 1,
    "exp(x)*k0(x)/x^2.5": 2,
    "dvoigt(x,1,2)": 1,
    "pt(-x,2)": 1,
    "1-pf(x,3,6)": 2,
    "pgamma(1/x,2,scale=3)": 1,
    "pgamma(log(x),4,2,lower.tail=FALSE)": 1,
    "dt(x,2)*pt(-x,1)": 3,
    "exp(-qnorm(1/x)^2)": 1,
    "1/floor(x)^2": 1,
    "(1+mod(x,2))/x^3": 2,
    "min(1/x,1/x^3)": 2,
    "max(exp(-x),1e-9/x^2)": 1,
    "where(x<5,log(-x),1/x^2)": 1,
    "(x<0)*sqrt(-x)": 3,
    "1/asinh(x)^2/x": 1,
    "+".join(f"dcauchy(x,{i})" for i in range(300)): 1,
}


@pytest.mark.parametrize("formula", TAILS, ids=lambda formula: formula[:40])
def test_which_moments_a_tail_has(formula):
    assert [at(formula, INF).converges(k) for k in range(3)] == [k < TAILS[formula] for k in range(3)]


@pytest.mark.parametrize(
    ("formula", "anchor", "side", "finite"),
    [
        ("1/(x*log(x)^2)", 0, 1, True),
        ("1/(x*abs(log(x)))", 0, 1, False),
        ("1/(x^1.01*log(x)^20)", 0, 1, False),
        ("log(x)^20/x^0.99", 0, 1, True),
        ("1/((1-x)*abs(log(1-x)))", 1, -1, False),
        ("1/sqrt(1-x^2)", 1, -1, True),
        ("1/abs(x^2-2)", math.sqrt(2), 1, False),
        ("1/abs(3*x-1)", 1 / 3, -1, False),
        ("1/sqrt((x-1)^2+1e-40)", 1, 1, True),
        ("1+1e-30/abs(x-0.3)", 0.3, -1, False),
        ("tan(x)", math.pi / 2, -1, False),
        ("sqrt(tan(x))", math.pi / 2, -1, True),
        ("1/log(x)", 1, 1, False),
        ("1/acos(x)", 1, -1, True),
        ("1/acos(x)^2", 1, -1, False),
        ("(x-sin(x))/x^3.9", 0, 1, True),
        ("(x-sin(x))/x^4", 0, 1, False),
        ("1/(exp(x)-1)", 0, 1, False),
        ("exp(-1/x)/x^9", 0, 1, True),
        ("exp(-1/x)/x^9", 0, -1, False),
        ("gamma(x)", 0, 1, False),
        ("k0(x)", 0, 1, True),
        ("k1(x)", 0, 1, False),
        ("(2+sin(1/x))/x", 0, 1, False),
        ("1/(1+x^2)", -INF, -1, True),
        ("exp(-x)", -INF, -1, False),
    ],
)
def test_whether_an_integral_is_finite(formula, anchor, side, finite):
    assert at(formula, anchor, side).converges() is finite


@pytest.mark.parametrize(
    "formula",
    ["sin(x)^2+cos(x)^2-1", "1/(1+sin(x))/x^2", "x^(-1+sin(x)/2)", "exp(1/x)*exp(-1/x)*x^20-x^20", "sin(x)^2/x"],
)
def test_it_gives_up_where_it_cannot_tell(formula):
    found = at(formula, INF)
    assert found is None or found.converges() is None


def test_a_tall_tower_is_unknown():
    assert at("a0 = x;" + ";".join(f"a{i + 1} = exp(a{i})" for i in range(500)), INF) is None


def test_rows_of_data_are_ranges():
    data = {"y": [1.0, -4.0, 7.0]}
    assert [at("prod(dcauchy(y,x))*x^3", INF, data=data).converges(k) for k in range(3)] == [True, True, False]
    assert at("prod(dnorm(y,x))", -INF, data=data).converges(2)
    assert at("prod(dnorm(y,0,x))*x^2", INF, data=data).converges() is False


def test_a_function_without_a_rule_is_unknown():
    assert at("qgamma(1/x,2)", INF) is None


CALLS = """
    gamma(x)/gamma(x+0.3) gamma(1/x-2) binomial(2*x,x)/4^x erfc(x)*exp(x^2) erf(1/x) erfc(1+1/x) iv(0.3,x)/exp(x)
    iv(2,1/x) kv(2,x)*exp(x) kv(2,1/x) k0(1/x) jv(1,1/x) erfinv(1/x) dvoigt(x,1,2) pgamma(1/x,2.5) pbeta(1/x,2,3)
    pgamma(x,2.5,lower.tail=FALSE)*exp(x) pf(x,3,5,lower.tail=FALSE) pt(-x,3) acos(1-1/x) asin(0.5+1/x) atanh(1-1/x)
    acosh(x) tan(1+1/x) log2(x) ceil(2+1/x)
"""


@pytest.mark.parametrize("formula", CALLS.split())
def test_each_rule_has_its_functions_values(formula):
    density, x = make_density(formula, domain="2:"), np.array([1e4])
    low, high = asymptote(density.model.expression, "x", INF, 1, precise=True).log_bounds(np.log(x), -1)
    assert low == high == pytest.approx(density.log_at(x), abs=1e-3 if formula == "gamma(1/x-2)" else 1e-6)


def test_the_series_has_the_values_of_random_formulas():
    rng = np.random.default_rng(1)
    leaves = ["x", "(1/x)", "log(x)", "(x+2)", "sqrt(x)", "3", "(1+1/x)"]
    shapes = ["({}+{})", "({}*{})", "({}/{})", "{}^1.5", "log(1+{})", "atan({})", "tanh({})", "asinh({})", "erf({})"]
    shapes += ["max({},{})", "exp(1/(1+{}))", "(1-cos(1/(1+{})))", "lgamma(3+{})"]

    def formula(depth):
        return rng.choice(shapes).format(formula(depth - 1), formula(depth - 1)) if depth else rng.choice(leaves)

    x, compared = np.array([1e100]), 0
    for _ in range(60):
        density = make_density(f"{formula(2)}/x", domain="2:")
        if found := asymptote(density.model.expression, "x", INF, 1, precise=True):
            low, high = found.log_bounds(np.log(x), -1)
            compared += bool(low == high)
            assert low - 0.01 <= density.log_at(x) <= high + 0.01, density.text
    assert compared > 50


def test_waves_that_cancel_are_not_called_infinite():
    assert describe("(x>0)*sin(x)+(x>pi)*sin(x-pi)").normalizer == pytest.approx(2, rel=1e-9)


@pytest.mark.parametrize("formula", ["(1+cos(x))/x", "sin(3*x)^2/x"])
def test_a_wave_that_diverges_is_called_infinite(formula):
    with pytest.raises(BadInput, match="integral is infinite"):
        describe(formula, domain="1:")
