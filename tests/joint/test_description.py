"""`describe` in several variables: each stated error covers the true one."""

import json
import math

import pytest
from scipy import stats

from sampler_cli import describe
from sampler_cli.cli.joint_text import joint_text


def check_marginal(found, law):
    spread = law.std() if found.sd else law.ppf(0.75) - law.ppf(0.25)
    for value, truth in ((found.mean, law.mean()), (found.sd, law.std())):
        assert (value is None) == (not math.isfinite(truth))
        assert value is None or abs(value - truth) <= found.moment_error * spread + 1e-14
    assert found.undecided == []
    assert found.moment_error < 0.01
    for entry in found.quantiles:
        assert abs(law.cdf(entry["x"]) - entry["p"]) <= found.quantile_error < 0.005


@pytest.mark.parametrize(
    ("formula", "options", "constant", "laws", "correlation"),
    [
        (
            "x^2*y*(1-x-y)^3*(x+y<1)",
            {"domain": ["x=0:", "y=0:"]},
            12 / 40320,
            (stats.beta(3, 6), stats.beta(2, 7)),
            -((1 / 7) ** 0.5),
        ),
        ("(1+(x^2-1.8*x*y+y^2)/(3*0.19))^-2.5", {}, math.tau * 0.19**0.5, (stats.t(3),) * 2, 0.9),
        ("(1+(x^2+y^2)/2)^-2", {}, math.tau, (stats.t(2),) * 2, None),
        ("exp(-x^2/2-(y-x-1)^2/8)", {}, 2 * math.tau, (stats.norm(), stats.norm(1, 5**0.5)), 5**-0.5),
    ],
)
def test_constant_moments_quantiles_and_correlation(formula, options, constant, laws, correlation):
    found = describe(formula, vars="x,y", **options)
    assert abs(found.normalizer / constant - 1) <= found.normalizer_error <= 1e-3
    assert abs(found.normalizer / (1.001 * constant) - 1) > found.normalizer_error  # the control
    for marginal, law in zip(found.variables.values(), laws, strict=True):
        check_marginal(marginal, law)
    assert found.correlations["x"]["y"] == (correlation and pytest.approx(correlation, abs=found.correlation_error))
    assert f"{found.normalizer:.3g}"[:3] in joint_text(found)


@pytest.mark.parametrize(
    ("formula", "options", "mean", "sd"),
    [
        ("0.999*dnorm(x)*dnorm(y)+0.001*dnorm(x,1e5)*dnorm(y,1e5)", {}, 100, (1 + 0.999e7) ** 0.5),
        ("where(y==1,0.9*(x==0),0.1*dpois(x,1000))", {"discrete": True, "domain": "y=0:1"}, 100, 90100**0.5),
        ("where(x==1,1e-8*dnorm(y,3),dnorm(y))", {"integers": "x", "domain": "x=0:1"}, 1e-8, 1e-4),
        ("dnorm(y,0,3)*dnorm(x,0,exp(y))", {}, 0, math.exp(9)),
        ("exp(-abs(y-1e9)-abs(x-y))", {}, 1e9, 2),
    ],
)
def test_moments_that_lie_far_from_the_quartiles(formula, options, mean, sd):
    found = describe(formula, vars="x,y", **options).variables["x"]
    assert max(abs(found.mean - mean), abs(found.sd - sd)) <= found.moment_error * sd <= 0.01 * sd


def test_groups_multiply():
    found = describe("prod(x^2*exp(-x))*2^k/k!", vars="x[25],k", integers="k", domain="x=0:")
    assert found.log_normalizer == pytest.approx(25 * math.log(2) + 2, abs=1e-10)
    check_marginal(found.variables["x[25]"], stats.gamma(3))
    assert found.variables["k"].mean == pytest.approx(2)
    assert "14 more in --json" in joint_text(found)
    record = json.loads(json.dumps(found.as_dict()))
    assert record["groups"][-1] == {"variables": ["k"], "method": "fan"}
