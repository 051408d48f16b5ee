"""Borrowed names mean what their owners mean, new names spare old formulas, and suggestions mend only slips."""

import math

import numpy as np
import pytest
from scipy import special

from sampler_cli import BadInput
from sampler_cli.formula.parse import definition
from sampler_cli.formula.unknown import unknown_function
from sampler_cli.functions import table
from sampler_cli.model import make_density

X = np.array([-2.5, -0.4, 0.3, 0.9, 7.0])
K = np.arange(-3, 8)


def falling(n, k):
    return math.prod(n - i for i in range(k)) / math.factorial(k) if k >= 0 else 0.0


@pytest.mark.parametrize(
    ("formula", "x", "owner"),
    [
        ("fmax(sqrt(x), 0.6)", X, lambda x: np.fmax(np.sqrt(x), 0.6)),
        ("fmin(log(x), log(1 - x))", X, lambda x: np.fmin(np.log(x), np.log(1 - x))),
        ("maximum(sqrt(x), 0.6)", X, lambda x: np.maximum(np.sqrt(x), 0.6)),
        ("max(x, -x, 0.5) + min(x, 1, -x, x/2, 3)", X, lambda x: np.maximum(abs(x), 0.5) - abs(x)),
        ("log(x, base=3)", X, lambda x: np.log(x) / np.log(3)),
        ("loggamma(x)", X, special.loggamma),
        ("gammaln(x)", X, special.gammaln),
        ("choose(x, 3)", X, lambda x: [falling(n, 3) for n in x]),
        ("choose(x, 2)", K, lambda x: [falling(n, 2) for n in x]),
        (
            "choose(-3, x) + choose(0.5, x) + choose(4, x)",
            K,
            lambda x: [falling(-3, k) + falling(0.5, k) + falling(4, k) for k in x],
        ),
        ("binomial(x, 3)", X, lambda x: special.binom(x, 3)),
        ("binomial(x - 1, 2)", K, lambda x: special.comb(x - 1, 2)),
        ("binom(4, x)", X, lambda x: special.binom(4, x)),
        ("comb(4, x) + comb(x, 2)", X, lambda x: special.comb(4, x) + special.comb(x, 2)),
        ("comb(-3, x) + nchoosek(5, x)", K, lambda x: special.comb(5, x)),
        ("atan2(x, -1) + arctan2(2, x)", X, lambda x: np.arctan2(x, -1) + np.arctan2(2, x)),
        ("erfinv(x)", X, special.erfinv),
        ("erfcinv(x)", X, special.erfcinv),
        ("ndtri(x)", X, special.ndtri),
        ("logit(x)", X, special.logit),
        ("logit(expit(300*x))", X, lambda x: 300 * x),
        ("logaddexp(500*x, 3)", X, lambda x: np.logaddexp(500 * x, 3)),
        ("gamma_p(2.5, x)", X, lambda x: special.gammainc(2.5, x)),
        ("gammaincc(x, 2)", X, lambda x: special.gammaincc(x, 2)),
        ("ibeta(2, 3, x)", X, lambda x: special.betainc(2, 3, x)),
        ("betaln(x, 3.2)", X, lambda x: special.betaln(x, 3.2)),
        (
            "boxcox(x, 0) + boxcox(3, x) + boxcox(x, 2)",
            X,
            lambda x: np.log(x) + special.boxcox(3, x) + special.boxcox(x, 2),
        ),
        ("inv_boxcox(0.5, x)", X, lambda x: special.inv_boxcox(0.5, x)),
        ("voigt_profile(x, 0.5, 2)", X, lambda x: special.voigt_profile(x, 0.5, 2)),
        ("x + i0(0)", X, lambda x: x + 1),
    ],
)
def test_names_mean_what_their_owners_mean(values, formula, x, owner):
    with np.errstate(all="ignore"):
        expected = owner(x)
    assert values(formula, x=x) == pytest.approx(expected, rel=1e-12, abs=1e-14, nan_ok=True)


@pytest.mark.parametrize(
    ("formula", "says"),
    [
        ("choose(5, x)", "write binomial"),
        ("log(x, 2)", r"log\(x, \*, base\)"),
        ("max(x, 0,5)", "decimal comma"),
        ("maximum(x, 1, 2)", "fit neither"),
        ("dt(x, 3, ncp=1)", "only dchisq"),
        ("max(x)", "two arguments"),
        ("gammainc(2, x)", "Write pgamma"),
        ("betainc(x, 2, 3)", "Write pbeta"),
    ],
)
def test_names_with_two_meanings_are_refused(formula, says):
    with pytest.raises(BadInput, match=says):
        make_density(formula)


@pytest.mark.parametrize(
    ("formula", "params", "expected"),
    [
        ("pt exp(-pt)", {}, 2 * math.exp(-2)),
        ("pT^2(1 + pT)", {}, 12),
        ("qt(1 + qt)", {}, 6),
        ("df*(1 + x) + df(1 + x)", {"df": 3}, 18),
        ("dt(x, df)*pf", {"df": 1, "pf": 5}, 1 / math.pi),
        ("df(x, df, df)", {"df": 2}, 1 / 9),
        ("exp(-logit)", {}, math.exp(-2)),
    ],
)
def test_the_name_of_a_function_can_be_a_value(formula, params, expected):
    assert np.exp(make_density(formula, params=params).log_at(np.array([2.0]))) == pytest.approx(expected)


def test_every_definition_uses_only_its_parameters():
    for function in table.TABLE:
        if function.definition:
            assert set(definition(function.key).names) <= {*function.parameters, "pi"}, function.signature


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *zip(
            ["exq", "epx", "sqtr", "sqt", "gama", "dnrom", "dnorn", "dweibul", "logg"],
            ["exp", "exp", "sqrt", "sqrt", "gamma", "dnorm", "dnorm", "dweibull", "log"],
            strict=True,
        ),
        ("xexp", "x*exp"),
    ],
)
def test_a_slip_is_mended(typed, meant):
    assert f"Did you mean '{meant}'?" in unknown_function(typed, ["x"])


def test_no_suggestion_is_made_for_a_function_of_another_library():
    libraries = [*dir(np), *dir(special), *dir(math)]
    from_r = "rnorm rgamma rt dtnorm dsnorm dmvnorm phyper qhyper ptukey trigamma cospi round cor cov mad seq rep"
    from_matlab = "sind cosd tand acot asec lognpdf gampdf tpdf tcdf normrnd erfi expint sinint rem fix"
    for name in [*libraries, *from_r.split(), *from_matlab.split()]:
        if not table.lookup(name) and name != "sinc":
            assert "Did you mean" not in unknown_function(name, ["x", "a", "r"]), name
