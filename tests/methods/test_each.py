"""Draws for each row of parameters, against each row's own closed form."""

import pickle

import numpy as np
import pytest
from scipy import stats

from sampler_cli import BadInput, Declined, Inversion, RatioOfUniforms, Transform
from tests.truth import ALPHA

ROWS, DRAWS = 400, 100
RANDOM = np.random.default_rng(1)


def between(lo, hi):
    return RANDOM.uniform(lo, hi, ROWS)


def spread(law):
    """The CDF of a count, with its steps filled in at random."""
    return lambda k, **given: law(**given).cdf(k - 1) + np.random.default_rng(2).random(len(k)) * law(**given).pmf(k)


def least_p_value(places, params):
    """For all rows, and for the lower and upper quarter of each parameter, so that opposite errors cannot cancel."""
    parts = [places]
    for values in params.values():
        parts += [places[values <= np.quantile(values, 0.25)], places[values >= np.quantile(values, 0.75)]]
    return min(stats.kstest(part, "uniform").pvalue for part in parts)


POSITIVE, COUNTS = {"domain": "0:"}, {"discrete": True}
FAMILIES = {
    "pole at zero": (
        "x^(k-1)*exp(-r*x)",
        POSITIVE,
        {"k": between(0.1, 20), "r": between(0.5, 2)},
        lambda x, k, r: stats.gamma.cdf(r * x, k),
    ),
    "poles at both ends": (
        "dbeta(x,a,b)",
        {},
        {"a": between(0.05, 2), "b": between(0.2, 2)},
        lambda x, a, b: stats.beta.cdf(x, a, b),
    ),
    "moving poles": (
        "(x-a)^-0.7*(b-x)^-0.5",
        {"domain": "a:b"},
        {"a": between(-5, 3), "b": between(4, 9)},
        lambda x, a, b: stats.beta.cdf((x - a) / (b - a), 0.3, 0.5),
    ),
    "poles behind a cancellation": (
        "1/sqrt(R^2-x^2)",
        {"domain": "-R:R"},
        {"R": between(1, 9)},
        lambda x, R: 0.5 + np.arcsin(x / R) / np.pi,
    ),
    "moving edge": (
        "dnorm(x,m,1)*(x>m+2)",
        {},
        {"m": between(-1e9, 1e9)},
        lambda x, m: stats.truncnorm.cdf(x - m, 2, np.inf),
    ),
    "plummer": (
        "v^2*(1/sqrt(1+r^2)-v^2/2)^3.5",
        POSITIVE,
        {"r": np.exp(between(-3, 6))},
        lambda v, r: stats.beta.cdf(v**2 / 2 * np.hypot(1, r), 1.5, 4.5),
    ),
    "narrow far peak": (
        "dnorm(x)+dnorm(x,m,1e-3)",
        {},
        {"m": between(1e3, 1e6)},
        lambda x, m: (stats.norm.cdf(x) + stats.norm.cdf(x, m, 1e-3)) / 2,
    ),
    "heavy tail": (
        "x^(-a-1)",
        {"domain": "m:"},
        {"a": between(0.1, 3), "m": between(1, 2)},
        lambda x, a, m: 1 - (m / x) ** a,
    ),
    "overflow": ("exp(-x^2/2+b*x)", {}, {"b": between(-30, 30)}, lambda x, b: stats.norm.cdf(x, b)),
    "whole powers of a negative base": (
        "x^k*exp(-x^2)",
        {},
        {"k": 2 * RANDOM.integers(0, 5, ROWS)},
        lambda x, k: 0.5 + np.sign(x) * stats.gamma.cdf(x**2, (k + 1) / 2) / 2,
    ),
    "poisson": ("dpois(k,mu)", COUNTS, {"mu": np.exp(between(-3, 9))}, spread(stats.poisson)),
    "binomial": (
        "choose(n,k)*p^k*(1-p)^(n-k)",
        COUNTS | {"domain": "0:n"},
        {"n": RANDOM.integers(20, 30, ROWS), "p": between(0.3, 0.6)},
        spread(stats.binom),
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_each_row_has_its_own_distribution(name):
    formula, options, params, cdf = FAMILIES[name]
    run = RatioOfUniforms(formula, params=params, **options).run(DRAWS, seed=1)
    draws, repeated = run.array(), {key: np.repeat(values, DRAWS) for key, values in params.items()}
    assert least_p_value(cdf(draws, **repeated), repeated) > ALPHA
    with np.errstate(all="ignore"):
        assert not least_p_value(np.nan_to_num(cdf(np.roll(draws, DRAWS), **repeated)), repeated) > ALPHA
    assert run.report()["each"]["rows_alone"] == 0


def test_a_shared_envelope_does_not_blur_its_rows():
    k = np.linspace(9, 10, 30)
    run = RatioOfUniforms("x^(k-1)*exp(-x)", domain="0:", params={"k": k}).run(20_000, seed=1)
    draws = run.array().reshape(len(k), -1)
    assert run.report()["each"]["envelopes"] == 1
    assert np.abs((draws.mean(1) - k) / np.sqrt(k / draws.shape[1])).max() < 5


@pytest.mark.parametrize(
    ("formula", "options", "good", "bad", "says"),
    [
        ("exp(-a*x)", POSITIVE, 1, -1, "infinite"),
        ("exp(-a*x)", POSITIVE, 1, 0, "infinite"),
        ("(1+x)^-a", POSITIVE, 2, 1, "infinite"),
        ("x^(a-1)*dnorm(x,10)", POSITIVE, 1, 0, "infinite"),
        ("exp(-x)+a/(1+x)", POSITIVE, 0, 1e-30, "infinite"),
        ("(1-x)^(a-1)", {"domain": "0:1"}, 0.3, 0, "infinite"),
        ("(x-0.3)^2-a", {"domain": "0:1"}, -0.1, 1e-12, "negative"),
        ("x^a*exp(-x^2)", {}, 2, 3, "negative"),
        ("x^a*(1-x)^a", {}, 0.5, 1, "negative"),
        ("exp(-x)*(x<a)", POSITIVE, 1, -1, "zero"),
        ("dnorm(x,0,a)", {}, 1, -1, "sd > 0"),
        ("exp(-x)", {"domain": "1:a"}, 2, 0.5, "empty"),
        ("dbinom(k,a,0.5)", COUNTS, 3, 2.5, "whole"),
        ("dexp(x)", {"atom": "0=a"}, 0.5, 1.5, "probability"),
        ("a*(x==0)+dexp(x)", {}, 0, 0.5, "point mass"),
        ("dnorm(x,a)", {}, 1, np.nan, "not a finite number"),
    ],
)
def test_a_row_without_a_density_is_named(formula, options, good, bad, says):
    values = np.full(40, float(good))
    values[[22, 30]] = bad
    with pytest.raises(BadInput, match=f"(?s)row 23\\b.*{says}"):
        RatioOfUniforms(formula, params={"a": values}, **options).sample(1, seed=1)


def test_what_floats_cannot_carry_is_declined():
    with pytest.raises(Declined, match="row 2"):
        RatioOfUniforms("dnorm(x,m)", params={"m": [0, 1e17]}).sample(1)


def test_a_row_that_floats_cannot_carry_does_not_hold_up_the_others():
    run = RatioOfUniforms("dnorm(x,m)", params={"m": [*between(0, 1), 1e18]}).run(1)
    with pytest.raises(Declined, match=f"row {ROWS + 1}"):
        run.array()
    assert run.report()["each"]["rows_alone"] == 1


@pytest.mark.parametrize(("formula", "domain"), [("10^g(x)", "0:b"), ("10^g(x+b-1)", "0:1"), ("10^g(x)*(x<b)", "0:")])
def test_a_table_in_an_exponent_is_checked_for_each_row(formula, domain):
    with pytest.raises(BadInput, match=r"row 2.*table in an exponent"):
        RatioOfUniforms(formula, table={"g": ([0, 2], [-1, -3])}, domain=domain, params={"b": [1.5, 5]}).sample(1)


def test_the_sampler_keeps_its_own_arrays():
    m = np.array([0.0, 5.0])
    sampler = RatioOfUniforms("dnorm(x,m,1e-3)", params={"m": m})
    m[:] = 1000
    for _ in range(2):
        assert sampler.sample(1) == pytest.approx([0, 5], abs=0.1)


@pytest.mark.parametrize("formula", ["(k<=100*p)", "(k*p<=8.41)", "(k<=floor(100*p))"])
def test_rounding_does_not_decide_a_step(formula):
    sampler = RatioOfUniforms(formula, domain="0:50", discrete=True, params={"p": [0.5, 0.29]})
    assert sampler.sample(2000, seed=1)[2000:].max() == 29


def test_atoms_and_tables_take_their_row():
    p = np.linspace(0.1, 0.9, 20)
    draws = RatioOfUniforms("dexp(x)", atom=["0=p", "inf=0.05"], params={"p": p}).sample(5000, seed=1).reshape(20, -1)
    assert (draws == 0).mean(1) == pytest.approx(p, abs=0.04)
    assert np.isinf(draws).mean() == pytest.approx(0.05, abs=0.004)
    line = ([0, 1], [0, 1])
    cut = RatioOfUniforms(table=line, domain="0:b", params={"b": [0.5, 1]}).sample(5000, seed=1).reshape(2, -1)
    assert cut.mean(1) == pytest.approx([1 / 3, 2 / 3], abs=0.02)
    powers = RatioOfUniforms("f(x)^a", table={"f": line}, params={"a": [1, 3]}).sample(5000, seed=1).reshape(2, -1)
    assert powers.mean(1) == pytest.approx([2 / 3, 4 / 5], abs=0.02)


@pytest.mark.parametrize("stated", [{"hazard": "k*t^(k-1)"}, {"cdf": "1-exp(-t^k)"}, {"survival": "exp(-t^k)"}])
def test_other_statements_of_a_law_take_their_row(stated):
    k = np.repeat([1.5, 4, 1.5], 1000)
    draws = RatioOfUniforms(**stated, domain="0:", params={"k": k}).sample(3, seed=1)
    assert stats.kstest(draws ** np.repeat(k, 3), "expon").pvalue > ALPHA > stats.kstest(draws**1.5, "expon").pvalue


def test_several_variables_and_derived_columns():
    sampler = RatioOfUniforms(
        "exp(-(x^2-2*c*x*y+y^2)/(2*s))", vars="x,y", params={"c": [-0.8, 0.5], "s": "1-c^2"}, derive={"z": "x*y-c"}
    )
    draws = sampler.sample(20_000, seed=1).reshape(2, -1, 3)
    assert sampler.names == ("x", "y", "z")
    assert (draws[..., 0] * draws[..., 1]).mean(1) == pytest.approx([-0.8, 0.5], abs=0.05)
    assert draws[..., 2].mean(1) == pytest.approx([0, 0], abs=0.05)


def test_even_points_are_even_in_each_row():
    rate = np.array([1.0, 10.0, 10.0])
    for sampler in (
        Inversion("exp(-r*x)", domain="0:", params={"r": rate}, points="stratified"),
        Transform("-log(u)/r", params={"r": rate}, points="sobol"),
    ):
        places = -np.expm1(-rate[:, None] * sampler.sample(16, seed=1).reshape(3, 16))
        assert (np.sort(np.floor(16 * places)) == np.arange(16)).all()
        assert not np.allclose(places[1], places[2])


def test_a_stream_gives_common_quantiles():
    slow, fast = (Inversion("exp(-r*x)", domain="0:", params={"r": r}) for r in ([1, 2], [10, 20]))
    assert slow.sample(5, 1, stream="a") == pytest.approx(10 * fast.sample(5, 1, stream="a"), rel=1e-6)


def test_streams_follow_the_rows_and_not_the_jobs_or_derived_columns():
    m = np.zeros(3000)
    sampler = RatioOfUniforms("dnorm(x,m)", params={"m": m})
    first = sampler.sample(400, seed=1, jobs=1)
    assert np.array_equal(first, pickle.loads(pickle.dumps(sampler)).sample(400, seed=1, jobs=2))
    more = RatioOfUniforms("dnorm(x,m)", params={"m": m, "w": m + 1}, derive="y=w*x")
    assert np.array_equal(first, more.sample(400, seed=1)[:, 0])
    moved = RatioOfUniforms("dnorm(x,m)", params={"m": m + 1}).sample(400, seed=1)
    assert abs(np.corrcoef(first, moved)[0, 1]) < 5 / np.sqrt(len(first))


def test_a_misspelled_column_does_not_become_a_uniform():
    with pytest.raises(BadInput, match="'v0' would be a uniform"):
        Transform("v0-log(u)", each={"V0": [100]})


def test_a_transform_names_its_row():
    with pytest.raises(BadInput, match=r"row 3 \(s = 0\)"):
        Transform("u/s", params={"s": [1, 2, 0, 0]}).sample(3)
