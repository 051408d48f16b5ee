"""What has two readings is refused, showing both; what has one is not."""

import itertools
import math
import random
import re

import pytest

from sampler_cli import BadInput
from sampler_cli.formula.parse import parse
from sampler_cli.formula.syntax import show

PARAMS = {"a": 1.7, "b": 2.3, "s": 0.6, "n": 3.0, "lambda": 1.3, "nu": 4.0}

# Each formula, and the reading that its author had in mind.
TWO_READINGS = {
    "e^-(x-1)^2/(2*s^2)": "exp(-(x-1)**2/(2*s**2))",
    "e^-(x-a)^2/(2*a^2*x)": "exp(-(x-a)**2/(2*a**2*x))",
    "e^-x/b": "exp(-x/b)",
    "e**-x / b": "exp(-x/b)",
    "x*e^-x²/2": "x*exp(-x**2/2)",
    "e^x/2": "exp(x/2)",
    "e^(x-1)^2/2": "exp((x-1)**2/2)",
    "e^-|x|/b": "exp(-abs(x)/b)",
    "e^-log(x)^2/2": "exp(-log(x)**2/2)",
    "e^-1/x": "exp(-1/x)",
    "e^-a/(x+a)": "exp(-a/(x+a))",
    "1/(1+e^-x/s)": "1/(1+exp(-x/s))",
    "e^2x": "exp(2*x)",
    "e^-λx": "exp(-lambda*x)",
    "e^-λ x": "exp(-lambda*x)",
    "λ*e^-λ*x": "lambda*exp(-lambda*x)",
    "e^-0.5*x^2": "exp(-x**2/2)",
    "e^-x*a": "exp(-x*a)",
    "e^a cos(x)": "exp(a*cos(x))",
    "e^-(1/2)(x-1)^2": "exp(-(x-1)**2/2)",
    "e^-½x²": "exp(-x**2/2)",
    "e^½x": "exp(x/2)",
    "e^-2x/b": "exp(-2*x/b)",
    "2^-x/b": "2**(-x/b)",
    "(1/2)^x/b": "0.5**(x/b)",
    "10^x/10": "10**(x/10)",
    "10^-0.4 x": "10**(-0.4*x)",
    "a^-x/b": "a**(-x/b)",
    "x^2a": "x**(2*a)",
    "x^2(a-1)": "x**(2*a-2)",
    "x^1/2": "sqrt(x)",
    "x^1/a": "x**(1/a)",
    "x^3/2*exp(-x)": "x**1.5*exp(-x)",
    "x^n/2": "x**(n/2)",
    "x^-2/3": "x**(-2/3)",
    "(1+x^2)^-3/2": "(1+x**2)**(-1.5)",
    "1/(1+x^2)^3/2": "(1+x**2)**(-1.5)",
    "(1+x^2/nu)^-(nu+1)/2": "(1+x**2/nu)**(-(nu+1)/2)",
    "(1+x^2)^-nu/2": "(1+x**2)**(-nu/2)",
    "(1+a*x)^-1/a": "(1+a*x)**(-1/a)",
    "exp(-x^1/3)": "exp(-x**(1/3))",
    "x^a-1*exp(-x)": "x**(a-1)*exp(-x)",
    "x^n/2-1 e^(-x/2)": "x**(n/2-1)*exp(-x/2)",
    "x.^2.^3": "x**6",
    "exp(-1/2x)": "exp(-1/(2*x))",
    "1/x(1+x)": "1/(x*(1+x))",
    "√2x": "sqrt(2*x)",
    "√1−x²": "sqrt(1-x**2)",
    "1/√x²+1": "1/sqrt(x**2+1)",
    "exp(-√1+x^2)": "exp(-sqrt(1+x**2))",
    "√(x-1)²+a²": "sqrt((x-1)**2+a**2)",
    "√x/b": "sqrt(x/b)",
    "√x*(1-x)": "sqrt(x*(1-x))",
    "√(2-x)(1+x)": "sqrt((2-x)*(1+x))",
    "x/√2*π": "x/sqrt(2*pi)",
    "exp(-|2|x|-1|)": "exp(-abs(2*abs(x)-1))",
    "|x-2|x|+1|": "abs(x-2*abs(x)+1)",
    "|2 |x-1| - x|": "abs(2*abs(x-1)-x)",
    "|2|-x|-1|": "abs(2*abs(x)-1)",
    "exp(-x)*x>0": "exp(-x)*(x>0)",
    "(1-x^2)*|x|<1": "(1-x**2)*(abs(x)<1)",
    "(1-x^2/a^2)*abs(x)<a": "(1-x**2/a**2)*(abs(x)<a)",
    "(2-x)*x^2<1": "(2-x)*(x**2<1)",
    "2*x*x<1": "2*x*(x<1)",
    "exp(-x)*(x-1)>0": "exp(-x)*(x>1)",
    "x(1-x)*0<x<1": "x*(1-x)*(0<x<1)",
    "x*a<x<b": "x*(a<x<b)",
    "1+exp(-x)*x>1": "1+exp(-x)*(x>1)",
    "0.5*(exp(-x)*x>0)+1": "0.5*exp(-x)*(x>0)+1",
    "sqrt((1-x^2)*|x|<1)": "sqrt((1-x**2)*(abs(x)<1))",
    "x>0*exp(-x)": "(x>0)*exp(-x)",
    "x>a*exp(-x)": "(x>a)*exp(-x)",
    "x>1/2*exp(-x)": "(x>0.5)*exp(-x)",
    "x>=1/x^2": "(x>=1)/x**2",
    "|x|<2*(4-x^2)": "(abs(x)<2)*(4-x**2)",
    "0<x<2*x": "(0<x<2)*x",
    "0<x*exp(-x)": "(0<x)*exp(-x)",
    "3*(x<1*x^2)": "3*(x<1)*x**2",
    "x>a*x<b": "(x>a)*(x<b)",
    "0<x<2 * 1<x<3": "(0<x<2)*(1<x<3)",
    "-a<x<a*-b<2*x<b": "(-a<x<a)*(-b<2*x<b)",
    "x>(a-1)*exp(-x)": "(x>a-1)*exp(-x)",
    "x>a-1*exp(-x)": "(x>a-1)*exp(-x)",
    "1/(1+x^2)^4/3": "(1+x**2)**(-4/3)",
    "2^-a*x": "2**(-a*x)",
    "x>0 + x>1": "(x>0)+(x>1)",
    "λe−λx": "lambda*exp(-lambda*x)",
    "λ e − λ x": "lambda*exp(-lambda*x)",
    "x*e-x": "x*exp(-x)",
    "1/(1+e−x)": "1/(1+exp(-x))",
    "e−x²/2": "exp(-x**2/2)",
    "eλx": "exp(lambda*x)",
    "2e−2x": "2*exp(-2*x)",
    "(1+x²)−3/2": "(1+x**2)**(-1.5)",
    "(1+x²)½": "sqrt(1+x**2)",
}

ONE_READING = """
    x^2/2; exp(-x^2/2); exp(-|x|^3/2); -abs(x)^3/2; exp(-x^a/b); x^3/4; 3x^2/8; x^-2/2; x^-0.5/2; x^-1/(1+x); x^n/n!
    x^a/b; x³/2; 2^x/x!; 0.9^x/x; 2^x/3^x; 10^-3/a; 10^-3*x; x^2(1-x); x^2a^2; x^2e^-x; x^2 a; s^2(1+x^2); e^(x)/2
    e^-x/x; e^-x/(1+e^-x)^2; e^x/(e^x-1)^2; e^-(x-a)/(1+e^-(x-a))^2; e^-x^2/sqrt(pi); e^-x/gamma(a); e^-(a*x)/x
    lambda^x*e^-lambda/x!; e^-λ λ^x/x!; e^-x*sin(x)^2; e^-x (1+x); e^-x*(x>1); e^-x+e^-(2x); e^x-1; pow(x,3)/2
    pi^-0.5 x; 1/x^2/2; √x; √2*x; 1+√x; √x*exp(-x); √x e^-x; √x+√a; √(2π)s*x; (√x)/2; exp(-x²/2)/√(2π); √x<1
    |x|-2|x-1|+9; ||x|-2|; |x||x-1|; |x| a |x-1|; |x|*a*|x-1|; 2|x|a; a|x|b; |x|^2/2+2|x|
    2*x>1; a*x<1; x*2<1; (x+a)*b<9; x*(1-x)>0.1; a*x*(3.5-a-x)>0.4; x*x+a*a<9; x^2+a^2<2*x; x*exp(-x)>0.1; x/a<1
    (x*x<1)*x; where(x*x<1, 1, 2); (exp(-x)*x)>0; a<2*exp(-x); 0<a<x*(3-x); x<2*pi; x>-1*a; 0<2*x<1; x<a*(b-a)
    (x*x<1); e - x; exp(x)/(e-1); log(e+x); (x/e)^x; 1e-3x; exp(-2e-3x); 2e-2*x; (1+x)-1; x(3−x)−0.1
"""


def value(node, x):
    """The tree's value by plain arithmetic."""
    args = [value(arg, x) for arg in node.args]
    if node.kind == "number":
        return float(node.text)
    if node.kind in ("name", "constant"):
        return {"x": x, "e": math.e, "pi": math.pi, **PARAMS}[node.text]
    return OPERATIONS[node.text or node.kind](*args)


OPERATIONS = {name: getattr(math, name) for name in ("exp", "log", "cos", "sqrt")} | {
    "abs": abs,
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "negate": lambda a: -a,
    "inverse": lambda a: 1 / a,
    "**": math.pow,
    "<": lambda a, b: a < b,
    ">": lambda a, b: a > b,
    ">=": lambda a, b: a >= b,
    "&": lambda *tests: all(tests),
}


def values(source):
    syntax = parse(source, PARAMS).syntax
    found = []
    for x in (-0.4, 0.3, 0.8, 1.4, 1.9, 2.6):
        try:
            found.append(float(value(syntax, x)))
        except ValueError:
            found.append(math.nan)
    return found


def same(source, other):
    return values(source) == pytest.approx(values(other), rel=1e-12, nan_ok=True)


def pasted_readings(source):
    """The formula with each of the readings that its refusal offers, pasted over the marked place."""
    with pytest.raises(BadInput) as refusal:
        parse(source, PARAMS)
    message, _, marks = str(refusal.value).split("\n")
    start, end = marks.index("^") - 2, len(marks) - 2
    readings = re.fullmatch(r"this is ambiguous\. Did you mean (.*) or (.*)\?", message).groups()
    return [source[:start] + reading + source[end:] for reading in readings]


@pytest.mark.parametrize(("source", "meant"), TWO_READINGS.items())
def test_a_refusal_offers_the_reading_that_was_meant_and_another(source, meant):
    assert sorted(same(reading, meant) for reading in pasted_readings(source)) == [False, True]


@pytest.mark.parametrize("source", re.split(r"\s*[;\n]\s*", ONE_READING.strip()))
def test_one_sensible_reading_is_taken_and_reads_back(source):
    formula = parse(source, PARAMS)
    assert show(parse(formula.text, PARAMS).syntax) == show(formula.syntax)


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("exp(-x2/2)", "x^2"),
        ("exp(−v2)", "v^2"),
        ("e−x2/2", "e^(−x2/2)"),
        ("sin2x", "sin(2x)"),
        ("ex", "exp(x)"),
        ("(1−x)2", "for a power, '^'"),
        ("|1-2|x||", "abs(...)"),
        ("x>0*y>0", "(x>0)*(y>0)"),
        ("(1-x^2-y^2)*x^2+y^2<1", "(1-x^2-y^2)*(x^2+y^2<1)"),
        ("a | b | s", "'or b or'"),
        ("(x<0)|b|(x>1)", "'or b or'"),
    ],
)
def test_other_refusals_say_what_to_write(source, says):
    with pytest.raises(BadInput, match=re.escape(says)):
        parse(source, PARAMS)


@pytest.mark.parametrize(
    ("source", "declared"),
    [
        ("exp(-x2)", ["x2"]),
        ("exp(-s2)", []),
        ("e-x", ["e"]),
        ("x*x+y*y<1", ["x", "y"]),
        ("0<x<2*y<1", ["x", "y"]),
        ("(1+x)^-2/x", ["x"]),
        ("x*y<1", ["x", "y"]),
        ("e^-x*e^-y", ["x", "y"]),
        ("s*t*(3.5-s-t)>0.4", ["s", "t"]),
        ("0<y<x*exp(-x)", ["x", "y"]),
        ("where(a|b, x, 1)*where(b|a, x, 2)", ["a", "b"]),
    ],
)
def test_declared_names_are_taken_as_typed(source, declared):
    assert set(parse(source, declared).names) >= set(declared)


# Factors of densities, each in a plain spelling and then in careless ones.
FACTORS = [
    ["exp(-x/b)", "e^(-x/b)", "e^-(x/b)", "e^-x/b", "e^{−x/b}", "e−x/b", "e**-x / b"],
    ["exp(-a*x)", "e^-a*x", "e^-a x", "e^-(a x)", "e^(-a x)", "e−a x", "e^-x*a"],
    ["exp(-(x-a)^2/(2*s^2))", "e^-(x-a)^2/(2*s^2)", "e^-(x-a)²/2s²", "exp(-(x-a)^2/2s^2)", "e^-½((x-a)/s)²"],
    ["(1+x^2)^(-3/2)", "(1+x²)^-3/2", "(1+x^2)^-1.5", "(1/(1+x²)^3/2)", "(1/√(1+x²)³)"],
    ["x^(1/2)", "x^1/2", "x^½", "√x", "√(x)", "x^.5"],
    ["sqrt(9-x^2)", "√9−x²", "√(9−x²)", "√(3-x)(3+x)", "(9-x²)^1/2"],
    ["abs(2*abs(x)-1)", "|2|x|-1|", "|2*|x|-1|", "|2 |x| - 1|", "|(2|x|-1)|"],
    ["(x>0)", "[0<x]", "(x>=0)"],
]


def test_spellings_of_one_density_agree_or_are_refused():
    generator = random.Random(1)
    outcomes = set()
    for _ in range(1500):
        chosen = generator.sample(FACTORS, generator.randint(1, 3))
        typed = generator.choice(["*", " * ", " ", "·"]).join(map(generator.choice, chosen))
        try:
            agrees = same(typed, "*".join(spellings[0] for spellings in chosen))
        except BadInput:
            outcomes.add("refused")
        else:
            outcomes.add("taken")
            assert agrees, typed
    assert outcomes == {"refused", "taken"}


def test_a_test_without_brackets_beside_a_weight_is_refused():
    weights = ["exp(-x)", "e^(-x^2)", "x", "(1-x)", "x^2", "2*x*(3-x)", "1/(1+x^2)", "dnorm(x)", "sin(x)"]
    tests = ["x>0", "x>=1", "x<a", "|x|<2", "abs(x-1)<=a", "0<x<1", "-a<x<a", "x^2<4"]
    for weight, test in itertools.product(weights, tests):
        for source in (f"{weight}*{test}", f"{test}*{weight}"):
            with pytest.raises(BadInput, match="ambiguous"):
                parse(source, PARAMS)
