"""`describe` against closed forms: what exists, whether each stated error covers the true one, and the modes."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from sampler_cli import Declined, describe
from sampler_cli.cli.describe import _text

PI, LOG2 = math.pi, math.log(2)


def of_powers(integral, count=3):
    """The integrals of f, x f and x**2 f, with None for those that are infinite."""
    return [integral(k) if k < count else None for k in range(3)]


INTEGRALS = {
    ("sin(x)^6/x^6", None): [11 * PI / 20, 0, PI / 4],
    ("sin(x)^4/x^4", None): [2 * PI / 3, 0, PI / 2],
    ("j1(x)^2/x", "0:"): [0.5, None, None],
    ("x^-0.9*(1-x)^-0.9", "0:1"): of_powers(lambda k: mp.beta(0.1 + k, 0.1)),
    ("(1-x^2)^-0.9", "-1:1"): [mp.beta(0.5, 0.1), 0, mp.beta(1.5, 0.1)],
    ("x^-0.9*k0(1+x^9)", "0:0.01"): of_powers(lambda k: mp.besselk(0, 1) * 0.01 ** (k + 0.1) / (k + 0.1)),
    ("(1+5*2^-52-x)^-0.9", "0:1"): of_powers(lambda k: mp.betainc(k + 1, 0.1, 0, 1 - 5 * 2.0**-52)),
    ("x^-0.996*exp(-x)", "0:"): of_powers(lambda k: mp.gamma(0.004 + k)),
    ("1/(x*log(x)^2)", "0:0.5"): of_powers(lambda k: mp.expint(2, k * LOG2) / LOG2),
    ("1/(x*abs(log(x))*log(-log(x))^4)", "0:exp(-e)"): of_powers(
        lambda k: mp.quad(lambda v: mp.exp(-k * mp.exp(v)) / v**4, [1, 2, 5]) if k else 1 / 3
    ),
    ("1/(x^2*log(x))", "2:"): [mp.e1(LOG2), None, None],
    ("1/(x*log(x))^2", "e:"): [mp.expint(2, 1), 1, None],
    ("1/(x^3*log(x)^1.5)", "e:"): [mp.expint(1.5, 2), mp.expint(1.5, 1), 2],
    ("1/(x^1.99*log(x)^10)", "e:"): [mp.expint(10, 0.99), None, None],
    ("log(x)^3/x^2.01", "1:"): [6 / 1.01**4, 6e8, None],
    ("(1.5+sin(log(x)))/x^2", "1:"): [2, None, None],
    ("(1.5+cos(log(x)))/x^2.1", "1:"): [1.5 / 1.1 + 1.1 / 2.21, 15 + 0.1 / 1.01, None],
    ("dlnorm(x,0,19)", None): of_powers(lambda k: mp.exp(180.5 * k**2)),
    ("exp(-x^0.01)", "0:"): of_powers(lambda k: 100 * mp.gamma(100 * (k + 1))),
    ("(x^-2+1e-200/x)^2", "1:"): [1 / 3, None, None],
    ("dt(x,2.001)", None): [1, 0, 2001],
    ("dnorm(x)+1e-12*dnorm(x,1e8,1e-3)", None): [1 + 1e-12, 1e-4, 1 + 1e4],
    ("log(k)/k^2.02", "2:"): of_powers(lambda k: -mp.zeta(2.02 - k, 1, 1), 2),
    ("k^-3.05", "1:"): of_powers(lambda k: mp.zeta(3.05 - k)),
    ("beta(k,2.01)", "1:"): [1 / 1.01, 100, None],
    ("sin(k)^2/k^2", "1:"): [(PI - 1) / 2, None, None],
}


@pytest.mark.parametrize(("formula", "domain"), INTEGRALS)
def test_the_stated_errors_cover_the_true_ones(formula, domain):
    total, first, second = INTEGRALS[formula, domain]
    found = describe(formula, domain=domain, discrete="x" not in formula)
    assert found.undecided == []
    assert abs(found.log_normalizer - mp.log(total)) <= found.normalizer_error
    mean = None if first is None else float(first / total)
    sd = None if second is None else float(mp.sqrt(second / total - mp.mpf(mean) ** 2))
    assert found.mean == (mean if mean is None else pytest.approx(mean, abs=found.distribution.mean.error, rel=0))
    assert found.sd == (sd if sd is None else pytest.approx(sd, rel=found.moment_error))
    assert found.moment_error < (1e-3 if any(rough in formula for rough in ("sin", "j1", "2^-52")) else 1e-6)


@pytest.mark.parametrize(
    ("formula", "domain", "cdf"),
    [
        ("dbeta(x,0.1,0.1)", None, stats.beta(0.1, 0.1).cdf),
        ("1/(x*log(x)^2)", "0:0.5", lambda x: -LOG2 / np.log(x)),
        ("1/((1-x)*log(1-x)^2)", "0.5:1", lambda x: 1 + LOG2 / np.log1p(-x)),
        ("abs(x-1/3)^-0.9", "-2/3:4/3", lambda x: 0.5 + np.sign(x - 1 / 3) * np.abs(x - 1 / 3) ** 0.1 / 2),
        ("sin(x)/sqrt(cos(x)-cos(0.01))", "0:0.01", lambda x: 1 - np.sqrt(1 - (np.sin(x / 2) / np.sin(0.005)) ** 2)),
        ("cos(x)^-0.9", "0:pi/2", lambda x: special.betaincc(0.05, 0.5, np.cos(x) ** 2)),
    ],
)
def test_quantiles_beside_a_strong_pole(formula, domain, cdf):
    levels = [0.01, 0.3, 0.6, 0.75]
    found = describe(formula, domain=domain, quantiles=levels)
    assert cdf(np.array([entry["x"] for entry in found.quantiles])) == pytest.approx(levels, abs=found.quantile_error)
    assert found.quantile_error < 1e-4
    assert found.normalizer_error < 1e-6


@pytest.mark.parametrize(
    ("formula", "domain", "undecided"),
    [
        ("x^(sin(log(x))/1e3-2)", "1:", ["mean"]),
        ("(1.5+cos(log(x)))/x^3.005", "1:", ["sd"]),
        ("dlnorm(x,0,25)", None, ["sd"]),
    ],
)
def test_what_cannot_be_settled_is_undecided(formula, domain, undecided):
    found = describe(formula, domain=domain)
    assert found.as_dict()["undecided"] == undecided
    assert getattr(found, undecided[0]) is None
    assert [line.split()[0] for line in _text(found).splitlines() if "undecided" in line] == undecided


def test_without_a_series_only_an_exponent_far_from_the_threshold_decides():
    unknown = "qgamma((2+sin(log(x)))/4,2)"
    assert describe(f"{unknown}/x^2.5", domain="1:").undecided == []
    assert describe(f"{unknown}/x^2.01", domain="1:").undecided == ["mean"]


def test_a_rough_constant_is_declined():
    with pytest.raises(Declined, match="leaves C uncertain"):
        describe("exp(-1e6*sin(x)**2)/(1+x**2)")


def test_the_text_shows_only_known_digits():
    lines = dict(line.split(maxsplit=1) for line in _text(describe("dpois(k,1e6)", discrete=True)).splitlines()[:7])
    assert lines["log"].split() == ["C", "0"]
    assert lines["sd"] == "1000"


@pytest.mark.parametrize(
    ("formula", "domain", "modes"),
    [
        ("sin(x)^2+cos(x)^2", "0:3", []),
        ("x/x", "-1:3", []),
        ("exp(log(x))/x", "0:3", []),
        ("cosh(x)^2-sinh(x)^2", "-8:8", []),
        ("gamma(x+1)/gamma(x)/x", "1:50", []),
        ("pnorm(x)+pnorm(-x)", "-5:5", []),
        ("atan(x)+atan(1/x)", "0:9", []),
        ("(x^2-1)/(x-1)-x", "0:3", []),
        ("min(exp(-x^2),0.9999)*(sin(x)^2+cos(x)^2)", None, []),
        ("exp(x)*exp(-x)+dnorm(x,5,0.1)", "0:10", [5]),
        ("1-1e-12*(x-0.3)^2", "0:1", [0.3]),
        ("exp(-(x^4-4*x^3+6*x^2-4*x+1))", None, [1]),
        ("k!/(k-1)!/k", "1:100", []),
        ("k!/(k-1)!/k", "50:53", []),
        ("1+k*1e-11", "0:50", [50]),
        ("dpois(k,1000)", None, [999, 1000]),
    ],
)
def test_rounding_noise_is_not_a_mode(formula, domain, modes):
    assert describe(formula, domain=domain, discrete="k" in formula).modes == modes
