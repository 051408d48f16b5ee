"""Formulas as they are printed, whose terms cancel or overflow far out."""

import math

import mpmath
import numpy as np
import pytest
from scipy import special

from sampler_cli import describe
from sampler_cli.model import make_density

FAR = np.r_[-np.logspace(100, -100, 21), np.logspace(-100, 100, 21)]


@pytest.mark.parametrize(
    "formula",
    [
        "x+sqrt(x**2+1)",
        "sqrt(x**2/9+0.1)-x/3",
        "x-1+sqrt(x**2-2*x+2)",
        "sqrt(x**2+pi)-abs(x)",
        "sqrt(1+x**2)-1",
        "1-x/sqrt(2+x**2)",
        "sqrt(x**2+2)-sqrt(x**2+1)",
        "1/sqrt(x**2+1)-1/sqrt(x**2+4)",
        "(x**2+1)**1.5-(x**2+1)*x",
        "1/(1+x**2)-1/(2+x**2)",
        "1-1/(1+x**2)",
        "1-x**2/(3+x**2)",
    ],
)
def test_a_difference_keeps_its_digits(formula):
    density = make_density(formula)
    with mpmath.workdps(450):
        logs = [float(mpmath.log(eval(formula, {**vars(mpmath), "x": mpmath.mpf(x)}))) for x in FAR]
    low, high, _ = density.over_boxes([FAR], [FAR])
    assert (low <= logs).all() and (logs <= high).all()
    if "1.5" not in formula:  # that one is left as it is, since its numerator has too many terms
        assert density.log_at(FAR) == pytest.approx(logs, rel=1e-13, abs=1e-12)
        assert (high - low).max() < 1e-10


def test_a_difference_close_to_one_keeps_the_digits_of_its_logarithm():
    assert make_density("(1-1/(1+x))^1e12").log_at(np.array([1e12])) == pytest.approx([-1], rel=1e-11)


def test_rewritten_sums_have_the_values_of_the_typed_ones():
    rng, x = np.random.default_rng(5), np.array([-2.3, -0.7, 0.1, 0.6, 1.9])
    terms = ["x", "2*x", "1", "3", "abs(x)", "sqrt(x**2+1)", "sqrt(4*x**2+9)", "x/sqrt(x**2+1)", "1/(x+3)", "x/(x+3)"]
    terms += ["1/x", "sqrt(x+3)", "exp(x)/(1+exp(x))", "1/sqrt(x+3)", "sqrt(2)*x", "sqrt(2*x**2+1)"]
    for _ in range(80):
        chosen = rng.choice(terms, rng.integers(2, 4), replace=False)
        formula = "".join(sign + term for sign, term in zip(rng.choice(["+", "-"], 3), chosen, strict=False))
        expected = eval(formula, {**vars(np), "x": x})
        assert make_density(f"exp({formula})").log_at(x) == pytest.approx(expected, abs=1e-12), formula


@pytest.mark.parametrize(
    ("formula", "domain", "normalizer"),
    [
        ("exp(-x)*abs(x)*kv(1,3*abs(x))", ":", 3 * math.pi / 8**1.5),
        ("exp(2*x)*k0(3*abs(x))", ":", math.pi / math.sqrt(5)),
        ("exp(-3*sqrt(1+x^2)+2*x)", ":", 6 * special.k1(math.sqrt(5)) / math.sqrt(5)),
        ("dnorm(2+0.1*log(x+sqrt(x^2+1)))/sqrt(x^2+1)", ":", 10),
        ("(x-sqrt(x^2-1))^2", "1:", 1 / 3),
        ("1-x/sqrt(1+x^2)", "0:", 1),
    ],
)
def test_printed_densities_are_integrated(formula, domain, normalizer):
    assert describe(formula, domain=domain).normalizer == pytest.approx(normalizer, rel=1e-10)


@pytest.mark.parametrize(("a", "b"), [(3, 2), (0.01, 40), (5000, 4000)])
def test_skellam_as_printed(a, b):
    found = describe("exp(-a-b)*(a/b)^(k/2)*iv(abs(k),2*sqrt(a*b))", params={"a": a, "b": b}, discrete=True)
    assert (found.normalizer, found.mean, found.sd) == pytest.approx((1, a - b, math.sqrt(a + b)), rel=1e-9)


def test_bounds_on_bessel_functions_of_whole_order_hold():
    density, rng = make_density("iv(k,x)", vars="k,x", integers="k", domain={"x": "0:"}), np.random.default_rng(6)
    k, x = np.floor(10 ** rng.uniform(-0.5, 3, 60)), 10 ** rng.uniform(-8, 3, 60)
    logs = [float(mpmath.log(mpmath.besseli(int(v), u))) for v, u in zip(k, x, strict=True)]
    assert density.log_at(-k, x) == pytest.approx(logs, rel=1e-11, abs=1e-11)
    for width in (0, 0.3):
        low, high, _ = density.over_boxes([k, x * (1 - width)], [np.ceil(k * (1 + width)), x * (1 + width)])
        assert (low <= logs).all() and (logs <= high).all()
