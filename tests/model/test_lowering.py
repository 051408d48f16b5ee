"""The sign-and-log form keeps a formula's value, at any size."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats

from sampler_cli.formula.parse import DEEPEST_NESTING
from sampler_cli.model import make_density

X = np.array([0.2, 0.7, 0.9])
BELL = np.exp(-(X**2) / 2)


def values(formula, x=X, **options):
    return np.exp(make_density(formula, **options).log_at(np.array(x, float)))


@pytest.mark.parametrize(
    ("formula", "x", "log"),
    [
        ("x**999*exp(-x)", 1000, 999 * math.log(1000) - 1000),
        ("exp(x)/(1+exp(x))**2", 800, -800),
        ("1/(1+x**2)", 1e200, -400 * math.log(10)),
        ("exp(x)-1", 1e-300, math.log(1e-300)),
        ("1-cos(x)", 1e-100, math.log(0.5e-200)),
        ("exp(-x)-exp(-2*x)", 2000, -2000),
        ("1-pnorm(x)", 50, stats.norm.logsf(50)),
        ("erf(x+1)-erf(x-1)", 20, math.log(special.erfc(19))),
        ("10**400*x", 1, 400 * math.log(10)),
        ("1000**500/gamma(500)*x", 1, 500 * math.log(1000) - math.lgamma(500)),
        ("gamma(x)/gamma(x+2)", 1e15, -2 * math.log(1e15)),
        ("x**x", 0, 0),
        ("10^x<=1000", 3, 0),
        ("(2^x*3^x>=36)*(factorial(x)>=2)*(binomial(5,x)>=10)", 2, 0),
        ("1+sign(min(x,0)**40)", -1, math.log(2)),
        ("1-exp(x)/(1+exp(x))", 900, -900),
        ("1-2*x/(2*x-3)", 1, math.log(3)),
        ("x*2^x>0", 0, -math.inf),
        ("exp(-x)>exp(-2*x)", 2000, 0),
        ("floor(x/49.0)", 49, 0),
        ("(x>0)*sqrt(x)+1", -1, 0),
        ("(1-(x<0))*log(x)/x+1", -1, 0),
        ("where((x>0)&(log(x)<1),2,1)", -1, 0),
        ("sqrt(x)+1", -1, -math.inf),
        ("sqrt(x)-sqrt(x)+1", -1, -math.inf),
        ("0.01-x**2", 0.1, -math.inf),
    ],
)
def test_overflow_is_not_mistaken_for_zero(formula, x, log):
    assert make_density(formula).log_at(np.array([float(x)]))[0] == pytest.approx(log, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("wrap", ["sin({})", "(1+x*{})", "where(x<9,{},0)", "exp(-{})", "1/(1+{})"])
def test_formulas_nested_close_to_the_limit_work(wrap):
    formula, expected = "x", X
    for _ in range(DEEPEST_NESTING // 2 - 2):
        formula = wrap.format(formula)
        expected = eval(wrap.format("inner"), {**vars(np), "x": X, "inner": expected})
    assert values(formula) == pytest.approx(expected)


def test_sums_past_the_limits_of_numexpr_work():
    unlike = "+".join(f"x**{k / 100}*{k}" for k in range(1, 1001))
    alike = "+".join(f"{k}*exp(-(x-{k / 7})**2)" for k in range(1, 1001))
    k = np.arange(1, 1001)[:, None]
    assert values(unlike) == pytest.approx((X ** (k / 100) * k).sum(axis=0))
    assert values(alike) == pytest.approx((k * np.exp(-((X - k / 7) ** 2))).sum(axis=0))


def test_a_pruned_mixture_has_the_values_of_the_whole():
    centres, x = np.arange(100) * 3.0, np.random.default_rng(1).uniform(-20, 320, 5000)
    density = make_density("+".join(f"exp(-(x-{c})**2)" for c in centres))
    assert density.log_at(x) == pytest.approx(special.logsumexp(-((x[:, None] - centres) ** 2), axis=1), abs=1e-12)


def test_one_density_serves_several_threads():
    density, x = make_density("exp(-x**2)*(2+sin(x))"), np.linspace(-3, 3, 50_000)
    with ThreadPoolExecutor(4) as pool:
        for logs in pool.map(density.log_at, [x] * 40):
            assert np.allclose(logs, -(x**2) + np.log(2 + np.sin(x)))
