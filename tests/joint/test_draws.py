"""Exact rows in several variables, against closed forms. Each case names statistics whose law is known."""

import math
import pickle
import re
from functools import cache

import numpy as np
import pytest
from scipy import special, stats
from truth import ALPHA, fit, fit_discrete, mixture

from sampler_cli import BadInput, Declined, RatioOfUniforms

N = 100_000
SQUARE = ["x=0:1", "y=0:1"]
NORMAL, UNIFORM = stats.norm.cdf, stats.uniform.cdf


def radius(*columns):
    return np.sqrt(sum(column**2 for column in columns))


# The formula, its variables and domain, and from the columns a list of (statistic, its CDF).
CASES = {
    "disc": (
        "x^2+y^2<1",
        "x,y",
        None,
        lambda x, y: [(x * x + y * y, UNIFORM), (np.arctan2(y, x) / math.tau + 0.5, UNIFORM)],
    ),
    "banana": (
        "exp(-x^2/200-(y+0.03*x^2-3)^2/2)",
        "x,y",
        None,
        lambda x, y: [(x / 10, NORMAL), (y + 0.03 * x * x - 3, NORMAL)],
    ),
    "funnel": (
        "dnorm(v,0,3)*dnorm(x,0,exp(v/2))",
        "v,x",
        None,
        lambda v, x: [(v / 3, NORMAL), (x * np.exp(-v / 2), NORMAL)],
    ),
    "far needle": (
        "exp(-(x^2+y^2)/2)+1e8*exp(-((x+4321.5)^2+(y-9)^2)/2e-8)",
        "x,y",
        None,
        lambda x, y: [(x, mixture((1, stats.norm), (1, stats.norm(-4321.5, 1e-4))))],
    ),
    "t as printed": (
        "(1+(x^2-1.8*x*y+y^2)/(3*0.19))^-2.5",
        "x,y",
        None,
        lambda x, y: [(x, stats.t(3).cdf), ((x * x - 1.8 * x * y + y * y) / 0.38, stats.f(2, 3).cdf)],
    ),
    "Plummer": (
        "r^2*v^2*(1/sqrt(1+r^2)-v^2/2)^3.5",
        "r,v",
        ["r=0:", "v=0:"],
        lambda r, v: [(r**3 / (1 + r * r) ** 1.5, UNIFORM), (v * v * np.sqrt(1 + r * r) / 2, stats.beta(1.5, 4.5).cdf)],
    ),
    "Hernquist cusp": (
        "r=sqrt(x^2+y^2+z^2); 1/(r*(1+r)^3)",
        "x,y,z",
        None,
        lambda *c: [((radius(*c) / (1 + radius(*c))) ** 2, UNIFORM), (c[2] / radius(*c) / 2 + 0.5, UNIFORM)],
    ),
    "pole along a slanted edge": (
        "x^-0.8*y^-0.5*(1-x-y)^-0.7*(x+y<1)",
        "x,y",
        ["x=0:", "y=0:"],
        lambda x, y: [(x, stats.beta(0.2, 0.8).cdf), (y, stats.beta(0.5, 0.5).cdf)],
    ),
    "pole along a curve": (
        "1/sqrt(1-x^2-y^2)",
        "x,y",
        None,
        lambda x, y: [(np.sqrt(1 - x * x - y * y), UNIFORM), (x / 2 + 0.5, UNIFORM)],
    ),
    "thin ridge to infinity": (
        "dcauchy(x)*dnorm(y,x)",
        "x,y",
        None,
        lambda x, y: [(x, stats.cauchy.cdf), (y - x, NORMAL)],
    ),
    "strong cusp": (
        "r=sqrt(x^2+y^2+z^2); exp(-r)/r^2.5",
        "x,y,z",
        None,
        lambda *c: [(radius(*c), stats.gamma(0.5).cdf), (c[0] / radius(*c) / 2 + 0.5, UNIFORM)],
    ),
    "far pole": (
        "r=sqrt((x-1e9)^2+y^2); exp(-r)/r",
        "x,y",
        "x=0:",
        lambda x, y: [(radius(x - 1e9, y), stats.expon.cdf)],
    ),
    "ridge at a Unix time": (
        "exp(-((x-1.7e9)/0.01)^2/2-abs(y-x))",
        "x,y",
        None,
        lambda x, y: [((x - 1.7e9) / 0.01, NORMAL), (y - x, stats.laplace.cdf)],
    ),
    "very thin normal": (
        "dnorm(x)*dnorm(y,0.3*x,1e-10)",
        "x,y",
        None,
        lambda x, y: [(x, NORMAL), ((y - 0.3 * x) / 1e-10, NORMAL)],
    ),
    "even in one variable, and odd terms in the other": (
        "(1+x*y^2)*(1+x^3)*(|x|<1)*(|y|<1)",
        "x,y",
        None,
        lambda x, y: [(y, lambda y: (5 * (y + 1) + (y**3 + 1) / 3) / (32 / 3))],
    ),
    "radial in six": (
        "exp(-sqrt(sum(x^2)))",
        "x[6]",
        None,
        lambda *c: [(radius(*c), stats.gamma(6).cdf), (np.arctan2(c[0], c[5]) / math.tau + 0.5, UNIFORM)],
    ),
    "a drifting relativistic gas": (
        "exp(-2*sqrt(1+x^2+y^2)+1.2*x+0.9*y)",
        "x,y",
        None,
        lambda x, y: [(x[:500], stats.genhyperbolic(1.5, 3.19**0.5, 1.2).cdf)],
    ),
    "a thin band": (
        "dnorm(x)*dunif(y,x-0.001,x+0.001)",
        "x,y",
        None,
        lambda x, y: [(x, NORMAL), ((y - x) * 500 + 0.5, UNIFORM)],
    ),
    "tiny units": (
        "exp(-sqrt((x/1e-15)^2+((y-3e8)/1e6)^2))",
        "x,y",
        None,
        lambda x, y: [(radius(x / 1e-15, (y - 3e8) / 1e6), stats.gamma(2).cdf)],
    ),
    "ordered": (
        "0<a<b<c<d<1",
        "a,b,c,d",
        None,
        lambda a, b, c, d: [(b, stats.beta(2, 3).cdf), (d - a, stats.beta(3, 2).cdf)],
    ),
    "terms that cancel far out": (
        "exp(-(x^4+y^4-2*x^2*y^2)-4*(x*y)^2)",
        "x,y",
        None,
        lambda x, y: [(x * x + y * y, stats.halfnorm(scale=0.5**0.5).cdf)],
    ),
    "normal": (
        "exp(-((x-1e6)^2-1.98*(x-1e6)*y+y^2)/(2*0.0199))",
        "x,y",
        None,
        lambda x, y: [(y, NORMAL), ((x - 1e6 - 0.99 * y) / 0.0199**0.5, NORMAL)],
    ),
    "groups": (
        "(0<p<q<1)*dexp(t)*dnorm(a,b)*dnorm(b)",
        "p,a,t,q,b",
        None,
        lambda p, a, t, q, b: [(p / q, UNIFORM), (a - b, NORMAL), (t - np.log(q * q), stats.gamma(2).cdf)],
    ),
    "like elements": (
        "prod(x*exp(-x))",
        "x[40]",
        "x=0:",
        lambda *x: [(x[39], stats.gamma(2).cdf), (sum(x), stats.gamma(80).cdf)],
    ),
    "factors that are both negative": (
        "log(x)*log(y)",
        "x,y",
        SQUARE,
        lambda x, y: [(-np.log(x * y), stats.gamma(4).cdf)],
    ),
}


@cache
def sampler_for(name):
    formula, names, domain, _ = CASES[name]
    return RatioOfUniforms(formula, vars=names, domain=domain)


@pytest.mark.parametrize("name", CASES)
def test_rows_have_the_distribution(name):
    rows = sampler_for(name).sample(N, seed=1)
    for statistic, cdf in CASES[name][3](*rows.T):
        assert fit(statistic, cdf) > ALPHA
    assert abs(stats.spearmanr(rows[1:, 0], rows[:-1, 0]).statistic) < 5 / N**0.5


def test_untested_candidates_would_be_seen(monkeypatch):
    """The control: without the test, the envelope's own shape shows."""
    sampler = sampler_for("ordered")
    source, test = sampler._sources[0], sampler._sources[0].test
    monkeypatch.setattr(
        source, "test", lambda uniforms: test(uniforms)._replace(accepted=np.ones(uniforms.shape[1], bool))
    )
    a, b, _, _ = sampler.sample(N, seed=1).T
    assert (a > b).any()
    assert fit(np.clip(a / b, 0, 1), UNIFORM) < ALPHA


def test_integers_alone_and_mixed():
    n, k = RatioOfUniforms("dpois(n,20)*dbinom(k,n,0.3)", vars="n,k", discrete=True).sample(N, seed=1).T
    assert n.dtype == np.int64
    assert fit_discrete(k, stats.poisson(6).cdf) > ALPHA
    assert fit_discrete(n - k, stats.poisson(14).cdf) > ALPHA
    sampler = RatioOfUniforms("dpois(k,rate)*dgamma(rate,2,0.1)", vars="k,rate", integers="k")
    k, rate = sampler.sample(N, seed=1).T
    assert sampler.whole == (True, False)
    assert fit_discrete(k, stats.nbinom(2, 1 / 11).cdf) > ALPHA
    assert fit(special.gammainc(k + 2, 1.1 * rate), lambda p: p) > ALPHA


@pytest.mark.parametrize(("rows", "origin"), [(20_000, 5), (10, 2000), (30, 1.7e9)])
def test_a_regression_wherever_its_data_lie(rows, origin):
    random = np.random.default_rng(3)
    x = origin + random.normal(size=rows)
    y = 1 + 2 * (x - origin) + random.normal(size=rows)
    sampler = RatioOfUniforms(log_density="sum(log(dnorm(y,a+b*x,s)))-log(s)", vars="a,b,s", data={"x": x, "y": y})
    line = stats.linregress(x, y)
    assert fit((sampler.sample(N, seed=1)[:, 1] - line.slope) / line.stderr, stats.t(len(x) - 2).cdf) > ALPHA
    sampler = RatioOfUniforms(log_density="-sum((y-a-b*x)^2)/2", vars="a,b", data={"x": x, "y": y})
    assert fit((sampler.sample(N, seed=1)[:, 1] - line.slope) * x.std() * rows**0.5, NORMAL) > ALPHA


@pytest.mark.parametrize("name", ["groups", "pole along a curve", "t as printed"])
def test_prefixes_threads_shards_and_pickles_agree(name):
    sampler = sampler_for(name)
    n = sampler.block_rows + 500 if name == "groups" else 5000
    whole = sampler.sample(n, seed=2, jobs=1)
    assert (sampler.sample(333, seed=2) == whole[:333]).all()
    parts = [block for k in (1, 2, 3) for block in sampler.blocks(n, seed=2, jobs=2, shard=(k, 3))]
    assert (np.concatenate(parts) == whole).all()
    assert (pickle.loads(pickle.dumps(sampler)).sample(333, seed=2) == whole[:333]).all()
    assert (sampler.to_dask(5000, seed=2).compute() == whole[:5000]).all()


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("groups", r"p, q \(.* boxes, .*\); a, b \(normal\); t \(fan\) proven$"),
        ("like elements", r"each of x\[1\], x\[2\], \.\.\., x\[40\] \(fan\)"),
        ("pole along a curve", r"proven, but estimated for under 1e-20 of the mass: next to 1 - x\*\*2 - y\*\*2 = 0"),
        ("terms that cancel far out", r"proven for \|x\| < \S+, \|y\| < \S+; beyond that estimated at under 1e-12 of"),
    ],
)
def test_the_summary_says_just_what_is_proven(name, says):
    assert re.search(says, " ".join(text for _, text in sampler_for(name).summary()))


@pytest.mark.parametrize(
    ("formula", "options", "kind", "says"),
    [
        ("exp(-x^2-y^2)*((x-9)^2+(y-7)^2-1e-10)", {}, BadInput, "negative, for example -3.481e-67 at x = 9, y = 7"),
        ("x*exp(-x^2-y^2)", {}, BadInput, "Try --domain x=0:"),
        ("log(x)*y", {"domain": SQUARE}, BadInput, "negative"),
        ("exp(-(x-2*y)^2)", {}, BadInput, "does not fall off along the direction (x, y) = (1, 0.5)"),
        (
            "exp(-abs(x-2*y))",
            {},
            BadInput,
            "infinite: the mass does not fall off along the direction (x, y) = (1, 0.5)",
        ),
        ("1/(1+x^2+y^2)", {}, BadInput, "infinite: the mass does not fall off as x goes to inf and y goes to inf"),
        ("exp(-x^2-y^2)*(1+1e-20/(x^2+y^2))", {}, BadInput, "infinite: the density has a pole at x = 0, y = 0"),
        ("exp(-x^2-y^2)*(1+1e-10/((x-1)^2+(y-1)^2))", {}, BadInput, "has a pole at x = 1, y = 1"),
        ("exp(-(x^2-2.2*x*y+1.21*y^2)/0.37+x)", {}, BadInput, "does not fall off along the direction"),
        ("exp(-abs(x-y)-abs(y-z))", {"vars": "x,y,z"}, BadInput, "along the direction (x, y, z) = (1, 1, 1)"),
        ("exp(-abs(x-5)-abs(y-x))*((y-x)^2+(x-5)^2-1e-6)", {}, BadInput, "at x = 5, y = 5"),
        ("dnorm(x)*dnorm(y,x,1e-14)", {}, Declined, "nearly flat"),
        ("exp(-abs(x-1e6)-1e12*abs(y-x))", {}, Declined, "lack the precision"),
        ("sin(x-3)/(x-3)*(1+x*y)", {"integers": "x", "domain": ["x=2:4", "y=0:1"]}, Declined, "0/0"),
        ("1/abs(x-y)", {"domain": SQUARE}, BadInput, "pole at x - y = 0"),
        ("exp(-x^2)", {}, BadInput, "as y goes to"),
        ("(x^2+y^2<1)*(x+y>2)", {}, BadInput, "zero"),
        ("x^2+y^2==1", {}, BadInput, "volume"),
        ("(1+x^2+y^2)^-1.01", {}, Declined, "Try a"),
        ("exp(-sqrt(sum(x^2)))", {"vars": "x[12]"}, Declined, "sampler metropolis"),
        ("exp(-x^2-y^2)", {"envelope": "box"}, BadInput, "one variable"),
    ],
)
def test_refusals_name_the_cause(formula, options, kind, says):
    with pytest.raises(kind, match=re.escape(says)):
        RatioOfUniforms(formula, **{"vars": "x,y"} | options)
