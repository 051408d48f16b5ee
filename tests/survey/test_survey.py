"""A grid of densities by methods. Each cell gives the closed-form distribution, or demands a refusal."""

import math
import re

import numpy as np
import pytest
from scipy import special, stats
from truth import ALPHA, fit, fit_discrete, mixture

from sampler_cli import BadInput, Declined, Inversion, RatioOfUniforms, describe

N = 300_000
ROOT_TAU = math.sqrt(math.tau)
COMB = np.arange(200) * 5.0
H, C, K, T = 6.62607015e-34, 299792458, 1.380649e-23, 5778

# The formula, its domain, the logarithm of its integral, and its CDF.
CONTINUOUS = {
    "fifth power": ("exp(-abs(x)**5/2)", None, math.log(2**1.2 * math.gamma(1.2)), stats.gennorm(5, scale=2**0.2).cdf),
    "unstated support": (
        "t**-3.5*exp(-1/(2*t))",
        None,
        math.lgamma(2.5) + 2.5 * math.log(2),
        stats.invgamma(2.5, scale=0.5).cdf,
    ),
    "semicircle": ("sqrt(1-x**2)", None, math.log(math.pi / 2), stats.semicircular.cdf),
    "flat": ("1", "-2:5", math.log(7), stats.uniform(-2, 7).cdf),
    "far needle": (
        "exp(-x**2/2)+1e4*exp(-((x+8765.4)/1e-4)**2/2)",
        None,
        math.log(2 * ROOT_TAU),
        mixture((1, stats.norm), (1, stats.norm(-8765.4, 1e-4))),
    ),
    "faint needle": (
        "exp(-x**2/2)+1e-3*exp(-((x-0.377)/1e-5)**2/2)",
        None,
        math.log((1 + 1e-8) * ROOT_TAU),
        mixture((1, stats.norm), (1e-8, stats.norm(0.377, 1e-5))),
    ),
    "end of the floats": (
        "exp(-((x-1e300)/1e298)**2/2)",
        None,
        math.log(1e298 * ROOT_TAU),
        stats.norm(1e300, 1e298).cdf,
    ),
    "mass at the end of a wide cell": ("exp(-x/2e14)", "0:", math.log(2e14), stats.expon(scale=2e14).cdf),
    "constant that cancels": ("dnorm(x)*(x>9)/(1-pnorm(9))", None, 0.0, stats.truncnorm(9, np.inf).cdf),
    "huge constants": ("dt(x,1e15)+dnorm(x,10)", None, math.log(2), mixture((1, stats.norm), (1, stats.norm(10)))),
    "cancels to zero": ("abs(x+1)+abs(x-1)-2abs(x)", None, math.log(2), stats.triang(0.5, -1, 2).cdf),
    "negative order": ("exp(-(x+3)/2)*(x/3)^-0.375*iv(-0.75,sqrt(3x))", None, math.log(2), stats.ncx2(0.5, 3).cdf),
    "zero within rounding": ("acos(x<2)", "0:3", math.log(math.pi / 2), stats.uniform(2, 1).cdf),
    "tiny": ("exp(-x/1e-250)", "0:", math.log(1e-250), stats.expon(scale=1e-250).cdf),
    "expanded square": ("exp(-(x**2-200*x+1e4)/2)", None, math.log(ROOT_TAU), stats.norm(100).cdf),
    "far tail": ("exp(-x**2/2)", "50:", stats.norm.logsf(50) + math.log(ROOT_TAU), stats.truncnorm(50, np.inf).cdf),
    "overflow": ("x**999*exp(-x)", "0:", math.lgamma(1000), stats.gamma(1000).cdf),
    "strong pole": ("x**-0.95*exp(-x)", "0:", math.lgamma(0.05), stats.gamma(0.05).cdf),
    "inner pole": ("abs(x)**-0.5*exp(-abs(x))", None, math.log(2 * math.gamma(0.5)), stats.dgamma(0.5).cdf),
    "log pole": ("-log(x)", "0:1", 0.0, lambda x: x - special.xlogy(x, x)),
    "heavy tail": ("x**-1.1", "1:", math.log(10), stats.pareto(0.1).cdf),
    "gap": ("(0<x<1)+(2<x<4)/2", None, math.log(2), mixture((1, stats.uniform), (1, stats.uniform(2, 2)))),
    "kink": ("max(1-abs(x-0.3),0)", None, 0.0, stats.triang(0.5, -0.7, 2).cdf),
    "zero over zero": (
        "(sin(x)/x)**2*(abs(x)<pi)",
        None,
        math.log(2 * special.sici(math.tau)[0]),
        lambda x: 0.5 + (special.sici(2 * x)[0] - np.sin(x) ** 2 / x) / (2 * special.sici(math.tau)[0]),
    ),
    "cancels at zero": (
        "(log(1+x)-x/(1+x))/x**2",
        "0:9",
        math.log(1 - math.log(10) / 9),
        lambda x: (1 - np.log1p(x) / x) / (1 - math.log(10) / 9),
    ),
    "difference": ("exp(-x)-exp(-2*x)", "0:", math.log(0.5), lambda x: np.expm1(-x) ** 2),
    "two steps": (
        "tanh(x+1)-tanh(x-1)",
        None,
        math.log(4),
        lambda x: (np.logaddexp(0, 2 * x + 2) - np.logaddexp(0, 2 * x - 2)) / 4,
    ),
    "rounded end": ("0.01-x**2", "-0.1:0.1", math.log(4e-3 / 3), stats.beta(2, 2, -0.1, 0.2).cdf),
    "error function": ("exp(-x**2/2)*(1+erf(x/sqrt(2)))", None, math.log(ROOT_TAU), lambda x: stats.norm.cdf(x) ** 2),
    "Bessel I": ("x*exp(-(x**2+40**2)/2)*i0(40*x)", "0:", 0.0, lambda x: stats.ncx2(2, 1600).cdf(x**2)),
    "Bessel K": ("x*k0(x)", "0:", 0.0, lambda x: 1 - x * special.k1(x)),
    "Bessel J": ("j1(x)", "0:3", math.log(1 - special.j0(3)), lambda x: (1 - special.j0(x)) / (1 - special.j0(3))),
    "200 terms": (
        "+".join(f"exp(-(x-{c})**2/2)" for c in COMB),
        None,
        math.log(200 * ROOT_TAU),
        lambda x: (
            (
                np.clip(k := np.round(x / 5), 2, 197)
                - 2
                + sum(special.ndtr(x - 5 * (np.clip(k, 2, 197) + i)) for i in range(-2, 3))
            )
            / 200
        ),
    ),
}
DISCRETE = {
    "Poisson": ("2^k/k!", None, 2.0, stats.poisson(2).cdf),
    "large Poisson": ("1e6^k/k!", "0:", 1e6, stats.poisson(1e6).cdf),
    "Zipf": ("k**-2", "1:", math.log(math.pi**2 / 6), lambda k: 1 - special.zeta(2, k + 1.0) / special.zeta(2)),
    "binomial": ("binomial(500,k)*0.3^k*0.7^(500-k)", None, 0.0, stats.binom(500, 0.3).cdf),
    "Yule-Simon": ("beta(k,2.5)", "1:", -math.log(1.5), lambda k: 1 - 1.5 * special.beta(k + 1.0, 1.5)),
    "wide": ("exp(-k/1e9)", "0:", -math.log(-math.expm1(-1e-9)), lambda k: -np.expm1(-(k + 1) / 1e9)),
    "tiny p": ("(1-1e-12)^k", "0:", math.log(1e12), stats.geom(1e-12, loc=-1).cdf),
    "gamma for a factorial": ("2^k/gamma(k+1)", None, 2.0, stats.poisson(2).cdf),
    "negative binomial": ("(-1)^k*binomial(-2.5,k)*0.5^k", "0:", 2.5 * math.log(2), stats.nbinom(2.5, 0.5).cdf),
    "Gauss-Kuzmin": ("-log2(1-1/(k+1)^2)", "1:", 0.0, lambda k: 1 - np.log2((k + 2) / (k + 1))),
    "die": ("1", "1:6", math.log(6), stats.randint(1, 7).cdf),
    "even only": ("(floor(k/2)==k/2)*0.5^k", "0:", math.log(4 / 3), lambda k: 1 - 0.25 ** (k // 2 + 1)),
}


@pytest.mark.parametrize("method", [RatioOfUniforms, Inversion])
@pytest.mark.parametrize("name", CONTINUOUS)
def test_draws_have_the_distribution(name, method):
    formula, domain, _, cdf = CONTINUOUS[name]
    assert fit(method(formula, domain=domain).sample(N, seed=1), cdf) > ALPHA


@pytest.mark.parametrize("method", [RatioOfUniforms, Inversion])
@pytest.mark.parametrize("name", DISCRETE)
def test_integers_have_the_distribution(name, method):
    formula, domain, _, cdf = DISCRETE[name]
    draws = method(formula, domain=domain, discrete=True).sample(N, seed=1)
    assert draws.dtype == np.int64
    assert fit_discrete(draws, cdf) > ALPHA


def test_the_fit_rejects_near_misses():
    normal = RatioOfUniforms("exp(-x**2/2)").sample(N, seed=1)
    assert fit(normal, stats.norm(0, 1.015).cdf) < ALPHA
    assert fit(normal[abs(normal) < 3.5], stats.norm.cdf) < ALPHA
    assert fit(abs(normal), stats.norm.cdf) < ALPHA  # what drawing v from [0, 1] gives
    assert fit_discrete(RatioOfUniforms("2^k/k!", discrete=True).sample(N, seed=1), stats.poisson(2.03).cdf) < ALPHA


@pytest.mark.parametrize("name", [*CONTINUOUS, *DISCRETE])
def test_the_constant_and_the_quantiles(name):
    formula, domain, log_c, cdf = (CONTINUOUS | DISCRETE)[name]
    levels = np.array([1e-6, 0.01, 0.3, 0.52, 0.9, 1 - 1e-6])
    found = describe(formula, domain=domain, discrete=name in DISCRETE, quantiles=levels)
    x = np.array([entry["x"] for entry in found.quantiles])
    assert found.log_normalizer == pytest.approx(log_c, abs=1e-9, rel=1e-15)
    if name in DISCRETE:
        assert (cdf(x - 1) < levels + 1e-9).all()
        assert (cdf(x) >= levels - 1e-9).all()
    else:
        assert cdf(x) == pytest.approx(levels, abs=1e-10 + found.distribution.grain)
        assert found.quantile_error < 1e-10 + found.distribution.grain < 1e-8


@pytest.mark.parametrize(
    "name", ["fifth power", "far needle", "faint needle", "strong pole", "heavy tail", "gap", "kink"]
)
def test_inversion_is_within_its_promise_everywhere(name):
    formula, domain, _, cdf = CONTINUOUS[name]
    sampler, p = Inversion(formula, domain=domain), np.linspace(0, 1, 400_001)[1:-1]
    x = sampler.ppf(p)
    assert np.abs(cdf(x) - p).max() < 1e-10 + sampler.distribution.grain * 2
    assert np.abs(sampler.cdf(x) - cdf(x)).max() < 1e-10


def test_planck_in_si_units():
    found = describe(f"2*{H}*{C}^2/x^5/(exp({H}*{C}/(x*{K}*{T}))-1)", domain="0:")
    assert found.normalizer == pytest.approx(2 * math.pi**4 * (K * T) ** 4 / (15 * H**3 * C**2), rel=1e-11)
    assert found.modes == pytest.approx([2.897771955e-3 / T], rel=1e-9)


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("x**2*(1-x)**4", {"domain": "0:1"}, {"mean": 3 / 8, "sd": stats.beta(3, 5).std(), "modes": [1 / 3]}),
        ("1/(1+x**2)", {}, {"mean": None, "sd": None, "modes": [0]}),
        ("x**-3", {"domain": "1:"}, {"mean": 2, "sd": None, "modes": [1]}),
        ("x**-3.01", {"domain": "1:"}, {"sd": stats.pareto(2.01).std()}),
        ("exp(-log(x)**2/50)/x", {}, {"mean": math.exp(12.5)}),
        ("exp(-x**2)+exp(-(x-30)**2)", {}, {"mean": 15, "modes": [0, 30]}),
        ("1/sqrt(1-x**2)", {}, {"modes": [-1, 1], "support": [(-1, 1)]}),
        ("2-x/sinh(x)", {"domain": "-1:1"}, {"modes": [-1, 1]}),
        ("(x*coth(x)-1)/sinh(x)**2", {}, {"normalizer": 1}),
        ("erf(x)-2x/sqrt(pi)*exp(-x^2)", {"domain": "0:3"}, {"modes": [3]}),
        ("exp(-x/2e14)", {"domain": "0:"}, {"sd": 2e14}),
        ("(x-sin(x))/x**3", {"domain": "0:3"}, {"modes": [0]}),
        ("(0<x<1)+(2<x<4)", {}, {"modes": [], "support": [(0, 1), (2, 4)]}),
        ("exp(-x**2/2)", {"domain": "100:101"}, {"normalizer": None, "modes": [100]}),
        ("1", {"domain": "1:6", "discrete": True}, {"mean": 3.5, "sd": math.sqrt(35 / 12)}),
        ("1", {"domain": "1:1000", "discrete": True}, {"sd": math.sqrt((1000**2 - 1) / 12)}),
        ("3^k/k!", {"discrete": True}, {"modes": [2, 3], "support": [(0, math.inf)], "mean": 3}),
    ],
)
def test_moments_modes_and_support(formula, options, expected):
    found = describe(formula, **options).as_dict()
    assert found["undecided"] == []
    for key, value in expected.items():
        assert found[key] == (value if value is None or key == "support" else pytest.approx(value, rel=1e-9))


def test_inversion_declines_endless_oscillation_that_rou_takes():
    with pytest.raises(Declined, match="sampler rou"):
        Inversion("(sin(x)/x)**2")
    draws = RatioOfUniforms("(sin(x)/x)**2").sample(N, seed=1)
    assert fit(draws, lambda x: 0.5 + (special.sici(2 * x)[0] - np.sin(x) ** 2 / x) / math.pi) > ALPHA


def test_a_tail_that_cannot_be_bounded_is_probed_and_says_so():
    sampler = RatioOfUniforms("((x**2+1)**0.25*(x**2+1)**0.25-x)**2", domain="0:")
    assert any(0 < estimate.share < 2e-3 for estimate in sampler.survey.estimates)
    assert fit(sampler.sample(N, seed=1), lambda x: 1 - (3 * (t := np.exp(-np.arcsinh(x))) + t**3) / 4) > ALPHA
    assert RatioOfUniforms("exp(-x**4)").survey.estimates == []


@pytest.mark.parametrize("method", [RatioOfUniforms, Inversion])
def test_no_draw_lands_on_a_pole(method):
    draws = method("(x*(1-x))**-0.8", domain="0:1").sample(N, seed=1)
    assert draws.min() > 0
    assert draws.max() == 1 - 2**-53


@pytest.mark.parametrize("method", [RatioOfUniforms, Inversion])
def test_mass_next_to_a_pole_goes_to_the_nearest_float(method):
    sampler = method("dbeta(x,0.1,0.1)")
    draws = sampler.sample(N, seed=1)
    floats = np.r_[1.5, 2.5, 10.5, 1e3, 1e6, 1e12] * 2.0**-53
    expected = N * np.diff(np.r_[0, stats.beta(0.1, 0.1).cdf(floats), 1])
    counts = np.bincount(np.searchsorted(floats, 1 - draws))
    assert stats.chisquare(counts, expected).pvalue > ALPHA
    assert stats.chisquare(np.bincount(np.searchsorted(floats * 2, 1 - draws)), expected).pvalue < ALPHA
    assert "1.3% of the mass is within one float of x = 1" in dict(sampler.summary())["poles"]


@pytest.mark.parametrize(
    ("formula", "options", "kind", "says"),
    [
        ("exp(x**2/2)", {}, BadInput, "minus sign"),
        ("exp(-x)", {}, BadInput, "goes to -inf the density grows without bound.\nTry --domain 0:"),
        ("1/(1+abs(x))", {}, BadInput, "integral is infinite"),
        ("exp(-x**2)+1e-300", {}, BadInput, "levels off"),
        ("sin(x)**2/x", {"domain": "0:"}, BadInput, "falls like |x|**-1,"),
        ("1/abs(x-0.3)", {"domain": "0:1"}, BadInput, "at x = 0.3 the density has a pole"),
        ("tan(x)", {"domain": "0:pi/2"}, BadInput, "integral is infinite"),
        ("x*exp(-x)", {}, BadInput, "negative for x < 0, for example -2.718 at x = -1.\nTry --domain 0:"),
        ("exp(-x**2)*(1+1e-30/abs(x-1))", {}, BadInput, "at x = 1 the density has a pole"),
        ("x**-1.5+1e-200/x", {"domain": "1:"}, BadInput, "falls like |x|**-1,"),
        ("x**2*(1-x)**2", {}, BadInput, "Try --domain 0:1"),
        ("sin(pi*k)**2", {"domain": "0:10", "discrete": True}, BadInput, "zero throughout"),
        ("x*x<max(0.5,x*x)", {"domain": "0:3"}, Declined, "precision"),
        ("acos(1/ceil(x))", {"domain": "-2:2"}, Declined, "precision"),
        ("exp(-1e26)", {"domain": "-2:2"}, Declined, "precision"),
        ("exp(x**40)", {"domain": "0:3"}, Declined, "precision"),
        ("1-x**2", {}, BadInput, "Try --domain -1:1"),
        ("1-1.0000001*exp(-((x-0.3)*1e9)**2)", {"domain": "0:1"}, BadInput, "-1e-7 at x = 0.3"),
        ("exp(-x**2)*((x-100)**2-1e-6)", {}, BadInput, "negative for 99.999 < x < 100.001"),
        ("exp(-x**(2/3))", {}, BadInput, "abs("),
        ("exp(-x**⅔)", {}, BadInput, "two readings"),
        ("exp(-x**(2.0/5.0))", {}, BadInput, "two readings"),
        ("0*x", {}, BadInput, "zero throughout"),
        ("sin(x)**2+cos(x)**2-1", {"domain": "0:1"}, BadInput, "zero throughout"),
        ("sqrt(-1-x**2)", {}, BadInput, "no real value"),
        ("1/k", {"domain": "0:10", "discrete": True}, BadInput, "Try --domain 1:10"),
        ("sin(k)/k", {"domain": "0:3", "discrete": True}, BadInput, "0/0 at k = 0"),
        ("1/k", {"domain": "1:", "discrete": True}, BadInput, "sum is infinite"),
        ("1", {"domain": "0.2:0.7", "discrete": True}, BadInput, "no integer"),
        ("k**-1.1", {"domain": "1:", "discrete": True}, Declined, "2**53"),
        ("x**-1.001", {"domain": "1:"}, Declined, "largest 64-bit float"),
        ("x**-0.999*exp(-x)", {"domain": "0:"}, Declined, "one float, at x = 0, would carry 48%"),
        ("(1-x)**-0.95", {"domain": "0:1"}, Declined, "one float, at x = 1, would carry 16%"),
        ("1/(x*abs(log(x)))", {"domain": "0:0.5"}, BadInput, "like distance**-1 times a slower factor"),
        ("1/(x**1.001*log(x)**10)", {"domain": "0:0.5"}, BadInput, "integral is infinite"),
        ("1/(x**0.99*log(x)**10)", {"domain": "e:"}, BadInput, "integral is infinite"),
        ("1/(k*log(k))", {"domain": "2:", "discrete": True}, BadInput, "sum is infinite"),
        ("(x**-2+1e-200/sqrt(x))**2", {"domain": "1:"}, BadInput, "integral is infinite"),
        ("1/(x*log(x)**2)", {"domain": "e:"}, Declined, "0.14% of the mass lies beyond"),
        ("log(x)**20/x**1.01", {"domain": "e:"}, Declined, "lies beyond"),
        ("x**(sin(log(x))/1e3-1)", {"domain": "1:"}, Declined, "undecided whether the integral is finite"),
        ("exp(-((x-1e9)*1e12)**2)", {}, Declined, "one float"),
        ("exp(1e15*cos(x))", {"domain": "-pi:pi"}, Declined, "rounding"),
        ("exp(-(x**2-2e9*x+1e18))", {}, Declined, "precision"),
        ("exp(-1e14*sin(x)**2)/(1+x**2)", {}, Declined, "budget"),
    ],
)
def test_refusals_name_the_cause(formula, options, kind, says):
    with pytest.raises(kind, match=re.escape(says)):
        RatioOfUniforms(formula, **options)
