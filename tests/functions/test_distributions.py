"""The d, p and q functions against SciPy's distributions, with constants and with variables for their parameters."""

import mpmath
import numpy as np
import pytest
from scipy import stats
from truth import ALPHA, fit

from sampler_cli import BadInput, Transform
from sampler_cli.model import make_density
from sampler_cli.model.lower import Lowering
from sampler_cli.model.scope import opened
from sampler_cli.program.tree import ONE

CONTINUOUS = [
    ("norm", (1, 2), stats.norm(1, 2)),
    ("lnorm", (0.5, 2), stats.lognorm(2, scale=np.exp(0.5))),
    ("unif", (-1, 3), stats.uniform(-1, 4)),
    ("exp", (3,), stats.expon(scale=1 / 3)),
    ("gamma", (2.5, 3), stats.gamma(2.5, scale=1 / 3)),
    ("gamma", (0.2, "scale=3"), stats.gamma(0.2, scale=3)),
    ("invgamma", (3, 2), stats.invgamma(3, scale=2)),
    ("chisq", (7,), stats.chi2(7)),
    ("beta", (0.7, 40), stats.beta(0.7, 40)),
    ("t", (3.5,), stats.t(3.5)),
    ("f", (5, 9), stats.f(5, 9)),
    ("cauchy", (1, 2), stats.cauchy(1, 2)),
    ("logis", (1, 2), stats.logistic(1, 2)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("weibull", (1.5, 2), stats.weibull_min(1.5, scale=2)),
    ("pareto", (2, 3), stats.pareto(3, scale=2)),
    ("gev", (1, 2, 0.3), stats.genextreme(-0.3, 1, 2)),
    ("gev", (1, 2, -0.3), stats.genextreme(0.3, 1, 2)),
    ("gev", (1, 2, 0), stats.gumbel_r(1, 2)),
]
DISCRETE = [
    ("pois", (7.5,), stats.poisson(7.5)),
    ("binom", (30, 0.3), stats.binom(30, 0.3)),
    ("geom", (0.2,), stats.geom(0.2, loc=-1)),
    ("nbinom", (2.5, 0.2), stats.nbinom(2.5, 0.2)),
    ("nbinom", (3, "mu=12"), stats.nbinom(3, 0.2)),
]
LEVELS = np.array([1e-7, 1e-3, 0.11, 0.4, 0.5, 0.83, 0.9991])


def spellings(name, parameters, as_variables):
    """Calls of the d, p and q functions, with a place for a switch; and the values of the parameters' variables."""
    given = {}
    words = []
    for letter, parameter in zip("abc", parameters, strict=False):
        keyword, equals, value = str(parameter).rpartition("=")
        words.append(f"{keyword}{equals}{letter if as_variables else value}")
        if as_variables:
            given[letter] = int(value) if (name, letter) == ("binom", "a") else float(value)
    return [f"{kind}{name}(x, {', '.join(words)}{{}})".format for kind in "dpq"], given


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=1e-300, nan_ok=True)


@pytest.mark.parametrize("as_variables", [False, True])
@pytest.mark.parametrize(("name", "parameters", "law"), CONTINUOUS, ids=[case[0] for case in CONTINUOUS])
def test_continuous_laws(values, name, parameters, law, as_variables):
    (d, p, q), given = spellings(name, parameters, as_variables)
    x = np.r_[law.ppf(LEVELS), -20.0, 20.0]
    assert values(d(""), x=x, **given) == close(law.pdf(x))
    assert values(d(", log=TRUE"), x=x[:-2], **given) == close(law.logpdf(x[:-2]))
    assert values(p(""), x=x, **given) == close(law.cdf(x), 1e-8)
    assert values(p(", lower.tail=FALSE"), x=x, **given) == close(law.sf(x))
    assert values(q(""), x=LEVELS, **given) == pytest.approx(law.ppf(LEVELS), rel=1e-9, abs=1e-14)
    assert values(q(", lower.tail=F, log.p=T"), x=np.log(LEVELS), **given) == pytest.approx(
        law.isf(LEVELS), rel=1e-8, abs=1e-14
    )
    assert np.isnan(values(q(""), x=np.array([-0.1, 1.1]), **given)).all()
    assert values(q(""), x=np.array([0.0, 1.0]), **given) == close(np.array(law.support(), float))


@pytest.mark.parametrize(("name", "parameters", "law"), CONTINUOUS, ids=[case[0] for case in CONTINUOUS])
def test_a_cdf_undoes_its_quantile_function_far_into_an_endless_tail(values, name, parameters, law):
    (_, p, q), _ = spellings(name, parameters, False)
    logs = np.array([-3.0, -50.0, -600.0])
    for end, lower in zip(law.support(), ("TRUE", "FALSE"), strict=True):
        if np.isinf(end):
            switches = f", lower.tail={lower}, log.p=TRUE"
            assert values(p(switches), x=values(q(switches), x=logs)) == close(logs)


@pytest.mark.parametrize("as_variables", [False, True])
@pytest.mark.parametrize(("name", "parameters", "law"), DISCRETE, ids=[case[0] for case in DISCRETE])
def test_discrete_laws(values, name, parameters, law, as_variables):
    (d, p, q), given = spellings(name, parameters, as_variables)
    k = np.array([-3, -1, 0, 1, 2, 9, 29, 30, 31, 200])
    assert values(d(""), x=k, **given) == close(law.pmf(k))
    assert values(p(""), x=k + 0.5, **given) == close(law.cdf(k))
    assert values(p(", lower.tail=FALSE"), x=k, **given) == close(law.sf(k))
    levels = np.random.default_rng(0).random(200)
    assert values(q(""), x=levels, **given).tolist() == law.ppf(levels).tolist()
    assert values(q(", lower.tail=FALSE"), x=LEVELS, **given).tolist() == law.isf(LEVELS).tolist()
    assert values(q(""), x=law.cdf(np.arange(12)), **given).tolist() == list(range(12))
    assert values(q(""), x=np.array([0.0, 1.0]), **given).tolist() == [0, law.support()[1]]


@pytest.mark.parametrize(
    ("formula", "x", "expected"),
    [
        ("dchisq(x, 200, 2000)", [1500.0, 2200, 3500], stats.ncx2(200, 2000).pdf),
        ("dchisq(x, df=0.4, ncp=3)", [-1.0, 1e-9, 2, 90], stats.ncx2(0.4, 3).pdf),
        ("dchisq(x, 2, ncp=0)", [-1.0, 0, 2], stats.chi2(2).pdf),
        ("dvonmises(x, 1, 800)", [0.9, 1, 1.5], stats.vonmises(800, 1).pdf),
        ("dvonmises(x, 1, 0)", [0.9], lambda _: 1 / (2 * np.pi)),
        ("dhyper(x, 12, 30, 35)", [-1, 4, 5, 9, 12, 13], stats.hypergeom(42, 12, 35).pmf),
        ("dhyper(3, 12, x, 10)", [6, 7, 30, 10**6], lambda n: np.nan_to_num(stats.hypergeom(12 + n, 12, 10).pmf(3))),
        ("dhyper(x, 0, 0, 0)", [0, 1], lambda k: 1.0 * (k == 0)),
        ("dbinom(x, 10, 1) + 2*dbinom(x, 10, 0)", [0, 1, 9, 10], lambda _: [2, 0, 0, 1]),
        ("dbinom(x, 1e9, 1) + 2*dbinom(x, 1e9, 0)", [0, 1, 10**9], lambda _: [2, 0, 1]),
        ("dbinom(0, 4, x) + 2*dbinom(4, 4, x)", [-0.1, 0.0, 1.0, 1.1], lambda _: [np.nan, 1, 2, np.nan]),
        ("dbinom(2, x, 0.3)", [-1, 0, 1, 2, 500], lambda n: stats.binom(n, 0.3).pmf(2)),
        ("dpois(x, 0) + dgeom(x, 1) + dnbinom(x, 3, 1) + dnbinom(x, 3, mu=0)", [0, 1], lambda _: [4, 0]),
        ("dpois(0, x) + 2*dpois(1, x)", [-1.0, 0.0], lambda _: [np.nan, 1]),
        ("dpois(x/2, 3)", [3, 4], lambda k: stats.poisson(3).pmf(k / 2)),
        ("dpois(x*1.1, 50)", [49, 50], lambda _: [0, stats.poisson(50).pmf(55)]),
        ("dbinom(x*1.1, 55, 0.9)", [50, 60], lambda _: [0.9**55, 0]),
        ("dpois(floor(x), 3)", [-0.5, 2.5], lambda x: stats.poisson(3).pmf(np.floor(x))),
        ("x*pgamma(inf, 2)*pt(inf, 3)*pbeta(1, 2, 3)*plnorm(inf)*pweibull(inf, 2)*pf(inf, 2, 3)", [2.0], lambda x: x),
        ("x*pgev(inf)*ppois(inf, 3)*pbinom(inf, 3, 0.5)*pgeom(inf, 0.5)", [2.0], lambda x: x),
        ("dnbinom(x, 1e15, mu=4)", [0, 3, 20], stats.poisson(4).pmf),
        ("qpois(x, 0) + qbinom(x, 5, 0) + qbinom(x, 7, 1) + qgeom(x, 1)", [0.1, 0.9, 1.0], lambda _: [7, 7, 7]),
        ("ppois(x, 0) + pbinom(x, 5, 0) + pbinom(x, 2, 1)", [-1, 0, 2], lambda _: [0, 2, 3]),
        ("dbinom(0, 1, plogis(x), log=TRUE)", [-700.0, 0, 1e4], lambda x: -np.logaddexp(0, x)),
        (
            "dbinom(2, 3, pnorm(x), log=TRUE)",
            [-50.0, 30],
            lambda x: np.log(3) + 2 * stats.norm.logcdf(x) + stats.norm.logsf(x),
        ),
        ("qnorm(pnorm(x))", [-50.0, -1, 9, 30], lambda x: x),
        ("qexp(pnorm(x))", [-30.0, 9, 30], lambda x: -stats.norm.logsf(x)),
        ("qgamma(pnorm(x), 3)", [9.0, 30], lambda x: stats.gamma(3).isf(stats.norm.sf(x))),
        ("log(pgamma(qgamma(pnorm(x), 3), 3, lower.tail=FALSE))", [50.0], stats.norm.logsf),
        ("qt(pnorm(x), 4)", [-9.0, 9], lambda x: np.sign(x) * stats.t(4).isf(stats.norm.sf(abs(x)))),
        ("log(1 - pgamma(x, 3))", [200.0], stats.gamma(3).logsf),
    ],
)
def test_edges_and_tails(values, formula, x, expected):
    x = np.array(x)
    assert values(formula, x=x) == close(expected(x))


def _log_choose(n, k):
    return mpmath.loggamma(n + 1) - mpmath.loggamma(k + 1) - mpmath.loggamma(n - k + 1)


@pytest.mark.parametrize(
    ("formula", "centre", "truth"),
    [
        ("dpois(x, 1e12)", 10**12, lambda k: k * mpmath.log(1e12) - 1e12 - mpmath.loggamma(k + 1)),
        ("dpois(1e12, x)", 1e12, lambda m: 1e12 * mpmath.log(m) - m - mpmath.loggamma(1e12 + 1)),
        (
            "dbinom(x, 4e12, 0.25)",
            10**12,
            lambda k: _log_choose(4e12, k) + (4e12 - k) * mpmath.log(3) - 4e12 * mpmath.log(4),
        ),
        ("dgamma(x, 1e12)", 1e12, lambda x: (1e12 - 1) * mpmath.log(x) - x - mpmath.loggamma(1e12)),
        (
            "dbeta(x/2^41, 1e12, 1e12)",
            2.0**40,
            lambda x: (1e12 - 1) * mpmath.log(x / 2**41 * (1 - x / 2**41)) - mpmath.log(mpmath.beta(1e12, 1e12)),
        ),
        (
            "dinvgamma(x, 1e12, 1e24)",
            1e12,
            lambda x: 1e12 * mpmath.log(1e24 / x) - 1e24 / x - mpmath.log(x) - mpmath.loggamma(1e12),
        ),
        (
            "df(x/2^40, 2e12, 4e12)",
            2.0**40,
            lambda x: (
                1e12 * mpmath.log(x / 2**41)
                - 3e12 * mpmath.log1p(x / 2**41)
                - mpmath.log(x / 2**40 * mpmath.beta(1e12, 2e12))
            ),
        ),
        ("dnbinom(x, 1e12, 0.5)", 10**12, lambda k: _log_choose(k + 1e12 - 1, k) - (k + 1e12) * mpmath.log(2)),
        ("dhyper(x, 2e12, 2e12, 2e12)", 10**12, lambda k: 2 * _log_choose(2e12, k) - _log_choose(4e12, 2e12)),
    ],
)
def test_huge_counts_keep_their_digits(values, formula, centre, truth):
    x = centre + np.array([-5_000_000, 0, 1_234_567])
    with mpmath.workdps(50):
        expected = [float(truth(mpmath.mpf(float(point)))) for point in x]
    assert values(f"log({formula})", x=x) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("formula", "says"),
    [
        ("dbinom(k, 10, 1.5)", "needs 0 <= prob <= 1, but prob is 1.5"),
        ("dbinom(k, 10.5, 0.5)", "needs a whole size"),
        ("dnorm(k, 0, -1)^2", "needs sd > 0, but sd is -1"),
        ("dexp(k, -1)^2", "rate > 0"),
        ("dpois(k, -1)", "lambda >= 0"),
        ("dunif(k, 2, 1)", "min < max, but min is 2 and max is 1"),
        ("dhyper(k, 3, 4, 8)", "k <= m + n"),
        ("dgamma(k, 2, rate=2, scale=3)", "fit neither"),
        ("dgamma(k, 2, 1, 3)", "fit neither"),
        ("dnbinom(k, 3, prob=0.5, mu=2)", "fit neither"),
        ("dt(k, 3, ncp=1)", "'ncp=' does not fit"),
        ("dt(k, inf)", "needs a finite df"),
        ("dt(k, 3, 1)", "cannot take 3"),
        ("dnorm(k, log=2)", "TRUE or FALSE"),
        ("pnorm(k, lower.tail=k)", "TRUE or FALSE"),
        ("dchisq(3, k, 2)", "df must be a constant"),
    ],
)
def test_invalid_arguments_are_refused(formula, says):
    with pytest.raises(BadInput) as raised:
        make_density(formula, discrete=True)
    assert says in str(raised.value)


def test_a_mass_function_wants_an_integer():
    with pytest.raises(BadInput, match="--discrete"):
        make_density("dgeom(x, 0.5)")


def test_columns_serve_as_any_argument(tmp_path):
    data = tmp_path / "rows.csv"
    data.write_text("y,n,p\n0,0,0.5\n3,3,1\n0,4,0\n2,9,0.25\n")
    y, n, p = np.loadtxt(data, delimiter=",", skiprows=1).T
    density = make_density("prod(dbinom(y, n, p*x)*dpois(y, n*x)*pgamma(x, n + 1)*dbinom(y, n, p))", data=data)
    logs = stats.binom.logpmf(y, n, [p * 0.7, p]).sum() + stats.poisson.logpmf(y, n * 0.7).sum()
    assert density.log_at(np.array([0.7])) == close(logs + stats.gamma.logcdf(0.7, n + 1).sum())
    with pytest.raises(BadInput, match="prob is 3 at number 2 of the rows"):
        make_density("x*prod(dbinom(y, n, y))", data=data)


@pytest.mark.parametrize(
    "formula",
    ["pgamma(x, 2, scale=3, lower.tail=FALSE)", "dnbinom(3, mu=x, size=2)", "qt(-x, 3, FALSE, TRUE)", "log(x, base=3)"],
)
def test_the_text_of_a_call_reads_back(formula):
    density = make_density(formula)
    assert make_density(density.text).model.expression is density.model.expression


def test_a_gaussian_copula_has_its_margins_and_its_rank_correlation():
    formulas = ["a = qgamma(u, 2.5)", "b = qbeta(pnorm(0.6*qnorm(u) + 0.8*qnorm(v)), 2, 5)"]
    a, b = Transform(*formulas).sample(20_000, seed=1).T
    assert fit(a, stats.gamma(2.5).cdf) > ALPHA
    assert fit(b, stats.beta(2, 5).cdf) > ALPHA
    assert fit(b, stats.beta(2, 5.5).cdf) < ALPHA
    assert stats.spearmanr(a, b)[0] == pytest.approx(6 / np.pi * np.arcsin(0.3), abs=0.025)


def test_a_call_is_opened_only_where_its_arguments_are_surely_valid():
    for domain, is_opened in ((None, False), ("s=0:", True)):
        model = make_density("dnorm(x, 0, s)^2", vars="x,s", domain=domain).model
        lower = Lowering(model.variables)
        expression = opened(model.expression, lambda part, lower=lower: lower(part).sign is not ONE)
        assert (expression is not model.expression) == is_opened
