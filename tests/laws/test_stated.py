"""--cdf, --survival and --hazard, against closed forms."""

import math
import pickle
import re

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

from sampler_cli import BadInput, Declined, Inversion, RatioOfUniforms, check, describe
from sampler_cli.laws import make_law
from sampler_cli.laws.calculus import _SLOPES, elementary, slope
from sampler_cli.laws.jumps import Reader

LAWS = [
    ("cdf", "1-exp(-x)", "0:", stats.expon()),
    ("cdf", "1-exp(-x)", "40:", stats.expon(40)),
    ("cdf", "where(x<0, 0, 1-(1+x)*exp(-x))", None, stats.gamma(2)),
    ("cdf", "1-pnorm(-x)^3", None, stats.powernorm(3)),
    ("cdf", "pnorm(x)", "0:", stats.halfnorm()),
    ("cdf", "x^2.5/(1+x^2.5)", "0:", stats.fisk(2.5)),
    ("cdf", "pgamma(x, 3, scale=2)", None, stats.gamma(3, scale=2)),
    ("survival", "exp(-(t/3)^1.5)", "0:", stats.weibull_min(1.5, scale=3)),
    ("survival", "pt(t, 5, lower.tail=FALSE)", None, stats.t(5)),
    ("hazard", "0.5*t^-0.5", "0:", stats.weibull_min(0.5)),
    ("hazard", "0.01*exp(t)", "0:", stats.gompertz(0.01)),
    ("hazard", "3/t", "1:", stats.pareto(3)),
    ("hazard", "dlnorm(t)/(1-plnorm(t))", "0:", stats.lognorm(1)),
    ("hazard", "dnorm(t)/(1-pnorm(t))", "-inf:", stats.norm()),
]


@pytest.mark.parametrize(("key", "formula", "domain", "law"), LAWS, ids=[row[1] for row in LAWS])
def test_the_law_is_right_far_into_its_tail(key, formula, domain, law):
    found = describe(domain=domain, **{key: formula})
    p = [0.9, 0.5, 1e-3, 1e-12]
    assert found.distribution.sf(law.isf(p)) == pytest.approx(p, rel=1e-8, abs=0)
    assert found.mean == pytest.approx(law.mean(), rel=1e-7, abs=1e-12)
    assert not found.atoms


@pytest.mark.parametrize("name", _SLOPES)
def test_each_derivative_agrees_with_differences(name):
    expression = elementary(make_law(f"{name}(x^2)").model.expression)
    x = np.array([1.3 if name == "arccosh" else 0.6])
    values = Reader(expression, ["x"])
    rise = (values.at(x + 1e-6) - values.at(x - 1e-6)) / 2e-6
    assert Reader(slope(expression), ["x"]).at(x) == pytest.approx(rise, rel=1e-7)


@pytest.mark.parametrize(
    ("options", "atoms", "mean"),
    [
        ({"cdf": "0.3+0.7*pexp(x)", "domain": "0:"}, {0: 0.3}, 0.7),
        ({"cdf": "(x>=0)*(1-0.7*exp(-x))"}, {0: 0.3}, 0.7),
        ({"cdf": "where(x<0.1, 0, where(x<=0.3, x, 1))"}, {0.1: 0.1, 0.3: 0.7}, 0.26),
        ({"cdf": "where(x<0.3, x^2/0.3, 1-(1-x)^2/0.7)", "domain": "0:1"}, {}, 1.3 / 3),
        ({"cdf": "where(x<0, 0, min(x^0.05, 1))"}, {}, 1 / 21),
        ({"cdf": "where(exp(x)>1, 1, exp(x)/2)"}, {0: 0.5}, -0.5),
        ({"cdf": "min(x, 1)", "domain": "0:", "atom": {2: 0.5}}, {2: 0.5}, 1.25),
        ({"survival": "exp(-t)*(t<2)", "domain": "1:2"}, {2: math.exp(-1)}, 2 - math.exp(-1)),
        ({"survival": "exp(-t)*(t<51)", "domain": "50:51"}, {51: math.exp(-1)}, 51 - math.exp(-1)),
        ({"cdf": "1-exp(-sqrt(x-5))", "domain": "6:"}, {}, 10),
        ({"cdf": "floor(x)/6", "domain": "0:6"}, {}, 3.5),
        ({"cdf": "floor(x)/6", "domain": "2:4"}, {}, 3),
        ({"cdf": "mean(y<=x)", "data": {"y": [1.5, 2.5, 2.5, 7.5]}}, {}, 3.5),
        ({"cdf": "1-0.5^k", "domain": "0:", "discrete": True}, {}, 2),
        ({"cdf": "k/6", "domain": "3:6", "discrete": True}, {}, 4.5),
        ({"hazard": "1/(1-t)", "domain": "0:1"}, {}, 0.5),
        ({"hazard": "where(t<1.1, 1, 2)", "domain": "0:"}, {}, 1 - math.exp(-1.1) / 2),
        ({"hazard": "mod(t,24)<8", "domain": "0:"}, {}, 1 + 16 / math.expm1(8)),
        ({"hazard": "1+cos(t)", "domain": "0:"}, {}, quad(lambda t: math.exp(-t - math.sin(t)), 0, 40)[0]),
        ({"cdf": "1-exp(-1e-7*k)", "domain": "1:", "discrete": True}, {}, 1e7 + 0.5),
        ({"hazard": "1", "domain": "0:2"}, {}, 1 - 2 / math.expm1(2)),
        ({"hazard": "1+0.5*dnorm(t,1.3,1e-6)", "domain": "0:"}, {}, 1 - math.exp(-1.3) + math.exp(-1.8)),
    ],
    ids=str,
)
def test_jumps_and_domains(options, atoms, mean):
    found = describe(**options)
    assert {atom["x"]: atom["p"] for atom in found.atoms} == pytest.approx(atoms, rel=1e-12)
    assert found.mean == pytest.approx(mean, rel=1e-7 if "dnorm" in str(options) else 1e-11)


def test_small_jumps_keep_their_digits():
    found = describe(cdf="(x>=0)*(1-0.5^floor(x))").distribution
    assert found.pdf(200) == pytest.approx(2.0**-200, rel=1e-11, abs=0)


@pytest.mark.parametrize("method", [RatioOfUniforms, Inversion])
def test_draws_from_a_hazard(method):
    sampler = pickle.loads(pickle.dumps(method(hazard="2*t", domain="0:")))
    x = sampler.sample(50_000, seed=1)
    assert stats.kstest(x**2, "expon").pvalue > 1e-3
    assert check(x, survival="exp(-t^2)", domain="0:").fits
    assert not check(x, hazard="2.1*t", domain="0:").fits


@pytest.mark.parametrize("law", [{"hazard": "exp(-t)"}, {"survival": "exp(exp(-t)-1)"}])
def test_mass_that_never_arrives_must_be_stated_to_its_typed_digits(law):
    for atom in (None, ["inf=0.36"], ["inf=0.370"], ["inf=0"], ["inf=1/3"]):
        with pytest.raises(BadInput, match=r"--atom inf=0.367879$"):
            describe(domain="0:", atom=atom, **law)
    for atom in (["inf=0.367879"], {math.inf: 0.37}, ["inf=1/e"]):
        assert describe(domain="0:", atom=atom, **law).atoms == [{"x": math.inf, "p": pytest.approx(1 / math.e, 1e-12)}]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"cdf": "1-exp(-x)"}, "Try --domain 0:"),
        ({"cdf": "x^2"}, "Try --domain 0:1"),
        ({"cdf": "floor(x)/6"}, "Try --domain 1:6"),
        ({"cdf": "sin(x)", "domain": "0:3"}, "the CDF falls for 1.5708 < x < 3"),
        ({"cdf": "pnorm(x)-0.1*(1<x<2)"}, "falls by 0.1 at x = 1"),
        ({"survival": "1-exp(-t)", "domain": "0:"}, "survival function rises"),
        ({"cdf": "0.3+0.7*pexp(x)"}, "levels off at 0.3"),
        ({"cdf": "1-0.7*exp(-x)", "domain": "0:"}, "two readings"),
        ({"cdf": "1-x*kv(1,x)", "domain": "0:"}, "no rule for kv"),
        ({"cdf": "pnorm(x)", "density": "dnorm(x)"}, "exactly one"),
        ({"cdf": "pnorm(x)*pnorm(y)", "vars": "x,y"}, "one variable"),
        ({"hazard": "0.001*exp(t/10)"}, "Try --domain 0:"),
        ({"hazard": "1/t", "domain": "0:"}, "infinite from the start"),
        ({"hazard": "1-t", "domain": "0:"}, "the hazard is negative for t > 1"),
        ({"hazard": "where(t<100, 0.01, inf)", "domain": "0:"}, "sudden loss"),
        ({"cdf": "pnorm(1/x)", "domain": "0:"}, "the CDF falls"),
        ({"cdf": "0.8*pexp(k, 1e-5)", "discrete": True}, "--atom inf=0.2"),
        ({"hazard": "t<3", "domain": "0:"}, "try --domain 0:3"),
        ({"hazard": "0", "domain": "0:"}, "no probability"),
        ({"hazard": "0.1", "domain": "0:", "discrete": True}, "continuous time"),
    ],
    ids=str,
)
def test_refusals_name_the_cause(options, says):
    with pytest.raises(BadInput, match=re.escape(says)):
        describe(**options)


def test_a_jump_that_is_not_written_as_a_step_is_not_lost():
    with pytest.raises(Declined, match=r"account for 0\.5"):
        describe(cdf="0.5 + atan(x)/(2*pi) + x/sqrt(x^2)/4")


def test_the_summary_says_that_a_hazards_integral_is_estimated():
    assert ("bounds", "proven given H, whose error is estimated") in RatioOfUniforms(hazard="t", domain="0:").summary()
    assert ("bounds", "proven") in RatioOfUniforms(survival="exp(-t^2/2)", domain="0:").summary()
