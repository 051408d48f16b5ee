"""Notation, names, and the traps of evaluating text."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from sampler_cli import BadInput
from sampler_cli.formula.parse import LONGEST_FORMULA, parse
from sampler_cli.formula.syntax import show
from sampler_cli.model import make_density

X = np.array([0.2, 0.7, 0.9])
BELL = np.exp(-(X**2) / 2)


def values(formula, x=X, **options):
    return np.exp(make_density(formula, **options).log_at(np.array(x, float)))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        *(
            (spelling, BELL)
            for spelling in (
                "exp(-x^2/2)",
                "e^(-x^2/2)",
                "e^{-x²/2}",
                "exp(-x.^2./2)",
                "np.exp(-np.power(x,2)/2)",
                "math.exp(-pow(x,2)/2.)",
                "Exp[-x^2/2]",
                "EXP(−½X²)",
                "f(x) = exp(-0.5x^2)",
                "p(x|a) ∝ exp(-x·x/2)",
                "f = @(t) exp(-t.^2/2);",
                "function(x) dnorm(x)*√(2π)",
                "lambda x: exp(-x**2/2)",
                "exp( - θ ** 2\n / 2 )  # a bell",
            )
        ),
        ("x(1-x)", X * (1 - X)),
        ("3x^2(1-x)^4 e^(-2x)", 3 * X**2 * (1 - X) ** 4 * np.exp(-2 * X)),
        ("x^2e^-x", X**2 * np.exp(-X)),
        ("2|x-1| + ||x|-2|", 2 * abs(X - 1) + abs(X - 2)),
        ("sin^2(x) + cos²(2x)", np.sin(X) ** 2 + np.cos(2 * X) ** 2),
        ("x⁻¹", 1 / X),
        ("2^3^x", 2 ** (3**X)),
        ("4-x^2", 4 - X**2),
        ("10^2", [100] * 3),
        ("x!", special.gamma(X + 1)),
        ("Γ(x)", special.gamma(X)),
        ("ln(1+x)/asin(x)", np.log1p(X) / np.arcsin(X)),
        ("0.5<x<0.8", [0, 1, 0]),
        ("x<0.5 | x>0.8", [1, 0, 1]),
        ("|x|<0.5 || |x|>0.8", [1, 0, 1]),
        ("not x<0.5 and x ≠ 0.9", [0, 1, 0]),
        ("~(x<0.5) && (x<=0.7)", [0, 1, 0]),
        ("1 if x<0.5 else 2 if x<0.8 else 3", [1, 2, 3]),
        ("x<0.5 ? 1 : 2", [1, 2, 2]),
        ("(x>0)+(x>0.5)", [1, 2, 2]),
        ("max(0.8-abs(x),0)", [0.6, 0.1, 0]),
        ("where(x>0,10,1)**10", [1e10] * 3),
        ("mod(10x,4)+heaviside(x-0.7)", [2, 3.5, 2]),
        ("dchisq(x,3)", stats.chi2(3).pdf(X)),
        ("dpois(2,x)*dbinom(1,3,x)", stats.poisson(X).pmf(2) * stats.binom(3, X).pmf(1)),
        ("hypot(x,2)", np.hypot(X, 2)),
        ("beta(x,2)", special.beta(X, 2)),
        ("binomial(5,x)", special.binom(5, X)),
        ("dnorm(x, sd=2, mean=1)", stats.norm(1, 2).pdf(X)),
        ("dexp(x,3)", stats.expon(scale=1 / 3).pdf(X)),
        ("dgamma(x,2,3)", stats.gamma(2, scale=1 / 3).pdf(X)),
        ("dgamma(x,2,scale=3)", stats.gamma(2, scale=3).pdf(X)),
        ("dbeta(x,2,3)", stats.beta(2, 3).pdf(X)),
        ("dt(x,4)", stats.t(4).pdf(X)),
        ("dcauchy(x,1,2)", stats.cauchy(1, 2).pdf(X)),
        ("dlnorm(x,1,2)", stats.lognorm(2, scale=math.e).pdf(X)),
        ("dunif(x,0.5,2.5)", [0, 0.5, 0.5]),
    ],
)
def test_notation(formula, expected):
    assert values(formula) == pytest.approx(expected, rel=1e-12)
    assert values(make_density(formula).text) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("exp(-lambda*E)", {"params": {"lambda": "1/4"}}, np.exp(-X / 4)),
        ("λe^(-λx)", {"params": ["λ=2"]}, 2 * np.exp(-2 * X)),
        ("1/(x^2+gamma^2)", {"params": {"gamma": 3}}, 1 / (X**2 + 9)),
        ("beta(1-x)", {"params": {"beta": 3}}, 3 * (1 - X)),
        ("x^beta/beta(2,beta)", {"params": {"beta": 3}}, X**3 * 12),
        ("a(1+x)", {"params": ["b=2", "a=b*pi"]}, 2 * np.pi * (1 + X)),
        ("pi**3*(1-pi)", {"vars": "pi"}, X**3 * (1 - X)),
        ("e*x", {"params": {"e": 2}}, 2 * X),
    ],
)
def test_any_name_may_be_a_value(formula, options, expected):
    assert values(formula, **options) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("formula", "options", "says"),
    [
        ("e⁻ˣ²", {}, "ambiguous"),
        ("sinx", {}, "sin(x)"),
        ("exp(-0,5*x)", {}, "decimal comma"),
        ("0,5*x", {}, "decimal comma"),
        ("sinc(x)", {}, "sin(x)/x or sin(pi*x)/(pi*x)"),
        ("gamma(x)*gamma", {"params": {"gamma": 2}}, "both a function and a value"),
        (r"\frac{1}{x}", {}, "LaTeX"),
        ("exq(-x)", {}, "Did you mean 'exp'?\n  exq(-x)\n  ^^^"),
        ("xexp(-x)", {}, "x*exp"),
        ("exp(-x", {}, "matching ')'"),
        ("sin x", {}, "parentheses"),
        ("x 2", {}, "operator is missing"),
        ("exp(-x)\nexp(-2*x)", {}, "operator is missing"),
        ("x[0]**2*x", {}, "indexing"),
        ("x & 1", {}, "join comparisons"),
        ("1e999*x", {}, "beyond 64-bit floats"),
        ("x/0", {}, "divides by zero"),
        ("9**9**9**9*x", {}, "too large"),
        ("iv(x,x)", {}, "order"),
        ("dnorm(x, sigma=1)", {}, "does not fit"),
        ("dpois(k,3)", {}, "--discrete"),
        ("prod(e^(-(y-m)^2))", {"data": {"y": [1, 2], "e": [3, 4]}}, "both a constant and a column"),
        ("sum(y-mu)", {"data": {"y": [1, 2], "mu": [3, 4]}}, "no variable"),
        ("sum(y-mu)", {"data": {"y": np.ma.array([1, 2], mask=[0, 1])}}, "finite"),
        ("sum(a*time)", {"data": {"time (s)": [1, 2], "a": [2, 3]}, "vars": "b"}, "are: time_s, a."),
        ("sum(x)", {}, "--data"),
        ("__import__('os').getcwd()", {}, "no meaning"),
        ("", {}, "empty"),
        ("exp(-(x-mu)**2)", {}, "--param mu=VALUE, or make it a variable with --vars x,mu"),
        ("pi**3*(1-pi)**6", {}, "--vars pi"),
        ("exp(-kx)", {"params": {"k": 2}}, "k*x"),
        ("k*x", {"params": ["k=1", "k=2"]}, "defined twice"),
        ("x", {"params": {"x": 1}, "vars": "x"}, "defined twice"),
        ("k*x", {"params": {"k": math.nan}}, "NaN"),
        ("x", {"domain": ["0:1", "x=1:2"]}, "two domains"),
        ("x*y", {"vars": "x,y", "domain": "0:1"}, "needs a name"),
        ("x", {"domain": "t=0:1"}, "the variables are: x"),
        ("x", {"domain": "0,1"}, "LO:HI"),
        ("x", {"domain": (2, 1)}, "--domain 1:2"),
        ("x", {"log_density": "x"}, "exactly one"),
        ("(" * 5000 + "x" + ")" * 5000, {}, "nested too deeply"),
        ("x" + "²!" * 5000, {}, "nested too deeply"),
        ("x+" * LONGEST_FORMULA + "x", {}, "the limit is"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_name_the_cause(formula, options, says):
    with pytest.raises(BadInput, match=re.escape(says)):
        make_density(formula, **options)


PIECES = [
    *[
        "x",
        "y",
        "2",
        "0.5",
        "e",
        "pi",
        "+",
        "-",
        "*",
        "/",
        "^",
        "(",
        ")",
        "[",
        "]",
        "|",
        "!",
        "<",
        "==",
        "&",
        "~",
        ",",
        "²",
        "√",
        "?",
        ":",
        "=",
        "@",
        "if",
        "else",
        "not",
        "exp(",
        "max(",
        "gamma",
        "dnorm(",
        ".",
        ";",
        "'a'",
        "½",
        "1",
        "3",
        "\n",
    ],
    " ",
]


@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(st.one_of(st.text(max_size=20), st.lists(st.sampled_from(PIECES), max_size=12).map("".join)))
def test_any_text_gives_a_tree_or_an_error_with_its_place(text):
    try:
        shown = parse(text).text
    except BadInput as error:
        assert str(error).endswith("^")
    else:
        assert show(parse(shown).syntax) == show(parse(text).syntax)
