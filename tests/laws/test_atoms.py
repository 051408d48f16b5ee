"""--atom, against closed forms."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

from sampler_cli import BadInput, Inversion, Metropolis, RatioOfUniforms, check, describe
from sampler_cli.laws import make_law

ATOMS = {0: 0.2, 2: 0.1, math.inf: 0.3}


def mixed_draws(n, seed, atoms=ATOMS):
    rng = np.random.default_rng(seed)
    picked = rng.choice([*atoms, np.nan], n, p=[*atoms.values(), 1 - sum(atoms.values())])
    return np.where(np.isnan(picked), rng.exponential(size=n), picked)


@pytest.mark.parametrize("method", [RatioOfUniforms, Inversion])
def test_draws_have_the_atoms_and_the_density(method):
    sampler = method("dexp(x)", atom=ATOMS)
    x = sampler.sample(100_000, seed=1)
    counts = [*(np.sum(x == point) for point in ATOMS), np.sum(~np.isin(x, list(ATOMS)))]
    assert stats.chisquare(counts, [20_000, 10_000, 30_000, 40_000]).pvalue > 1e-3
    assert stats.chisquare(counts, [21_000, 10_000, 30_000, 39_000]).pvalue < 1e-6
    assert stats.kstest(x[~np.isin(x, list(ATOMS))], "expon").pvalue > 1e-3
    assert (pickle.loads(pickle.dumps(sampler)).sample(100, seed=1) == x[:100]).all()


def test_quantiles_rise_and_stratified_points_give_each_atom_its_share():
    sampler = Inversion("dexp(x)", atom=ATOMS, points="stratified")
    p = np.linspace(0, 1, 20_001)
    x = sampler.ppf(p)
    assert (x[1:] >= x[:-1]).all()
    assert (sampler.cdf(x) >= p - 1e-10).all()
    assert sampler.ppf([0.2, 0.4, 0.6, 0.71]) == pytest.approx([0, math.log(2), 2, math.inf])
    assert [np.sum(sampler.sample(1000, seed=1) == point) for point in (0, math.inf)] == [200, 300]


def test_moments_count_the_atoms():
    found = describe("dgamma(x, 2, 0.001)", atom=["0=1-q"], params={"q": 0.1})
    assert (found.mean, found.sd) == pytest.approx((200, math.sqrt(0.1 * 6e6 - 200**2)), rel=1e-12)
    assert found.as_dict()["atoms"] == [{"x": 0, "p": 0.9}]
    cured = describe("dexp(x)", atom={"inf": 0.1})
    assert (cured.mean, cured.sd, cured.undecided) == (None, None, [])


def test_a_mass_function_and_a_table_of_weights_take_atoms():
    counts = Inversion("dpois(k, 3)", discrete=True, atom={0: 0.3})
    assert counts.sample(10, seed=1).dtype == np.int64
    assert counts.distribution.pdf([0, 1]) == pytest.approx(0.7 * stats.poisson.pmf([0, 1], 3) + [0.3, 0])
    table = describe(table=([1, 2], [1, 3]), discrete=True, atom={0.5: 0.2, 2: 0.4}).distribution
    assert table.pdf([0.5, 1, 2]) == pytest.approx([0.2, 0.1, 0.7])


def test_derived_columns_see_an_atom_outside_the_domain():
    rows = RatioOfUniforms("exp(-x)", domain="0:", atom={-1: 0.5}, derive={"y": "abs(x)"}).sample(100, seed=1)
    assert (rows[:, 1] == np.abs(rows[:, 0])).all()
    assert (rows[:, 0] == -1).any()


def test_atoms_are_part_of_the_stream_key():
    first, second = (RatioOfUniforms("dexp(x)", atom={0: p}).sample(100, seed=1) for p in (0.1, 0.2))
    assert not set(first) & set(second) - {0}


@pytest.mark.parametrize("digits", [None, 2])
@pytest.mark.parametrize("atoms", [ATOMS, {0: 0.98}, {1 / 3: 0.3, -5: 0.01}])
def test_check_passes_right_draws_and_fails_a_wrong_atom(atoms, digits):
    x = mixed_draws(50_000, 2, atoms)
    x = x.round(digits) if digits else x
    assert check(x, "dexp(x)", atom=atoms).fits
    assert not check(x, "dexp(x)", atom={point: p * 0.93 for point, p in atoms.items()}).fits
    assert not check(x, "dexp(x, 1.3)", atom=atoms).fits


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("0.3*(x==0)+0.7*dexp(x)", "--atom 0=0.3"),
        ("(3*(x==0)+7*dexp(x))/2", "--atom 0=0.3"),
        ("where(x==0, 0.25, 0.75*dnorm(x))", "--atom 0=0.25"),
        ("0.1*(x==0)+0.2*(x==1)+0.7*dbeta(x,2,2)", "--atom 0=0.1 --atom 1=0.2"),
    ],
)
def test_a_point_mass_in_a_formula_is_offered_as_an_option_that_works(formula, options):
    with pytest.raises(BadInput, match=f"add {options}\n"):
        describe(formula)
    assert describe(formula, atom=options.split()[1::2]).distribution.cdf(0) >= 0.1


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"atom": ["0"]}, "X=P"),
        ({"atom": ["0=1.5"]}, "from 0 to 1"),
        ({"atom": ["0=0.7", "1=0.3"]}, "nothing for the density"),
        ({"atom": ["0=0.1", "0.0=0.1"]}, "twice"),
        ({"atom": ["-inf=0.1"]}, "not at -inf"),
        ({"atom": ["0.5=0.1"], "discrete": True}, "is an integer"),
        ({"atom": ["0=0.1"], "vars": "x,y"}, "one variable"),
    ],
)
def test_bad_atoms_are_refused(options, says):
    with pytest.raises(BadInput, match=says):
        describe("dexp(x)", **options)


def test_an_atom_may_be_sure():
    assert not RatioOfUniforms("dexp(x)", atom={0: 1}).sample(100, seed=1).any()


def test_chains_refuse_atoms():
    with pytest.raises(BadInput, match="cannot draw point masses"):
        Metropolis(make_law("dexp(x)", atom={0: 0.5}))


def test_sf_keeps_its_digits():
    x = np.array([[-3, 0, 4], [9, 9.1, 37]])
    assert Inversion("exp(-x^2/2)").sf(x) == pytest.approx(stats.norm.sf(x), rel=1e-9, abs=0)
    k = [0, 20.5, 100]
    assert Inversion("dpois(k, 3)", discrete=True).sf(k) == pytest.approx(stats.poisson.sf(k, 3), rel=1e-9, abs=0)
    bounded = Inversion("1 - x", domain="0:1").sf([1 - 2**-20, 1, 2, np.inf])
    assert bounded == pytest.approx([2**-40, 0, 0, 0], rel=1e-8, abs=0)
    assert Inversion("dexp(x)", atom={0: 0.5}).sf([0, 50]) == pytest.approx([0.5, math.exp(-50) / 2], rel=1e-9, abs=0)
