"""Steps on integers and on data fall where exact arithmetic puts them."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from sampler_cli import RatioOfUniforms, describe
from sampler_cli.errors import BadInput, Declined
from sampler_cli.model import make_density
from sampler_cli.model.derived import Derived

K = range(121)


def values(formula, k, **options):
    return np.exp(make_density(formula, discrete=True, **options).log_at(np.array(k, float)))


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("mod(3^k,7)", lambda k: 3**k % 7),
        ("mod(k!,11)", lambda k: math.factorial(k) % 11),
        ("mod(k!+1,k+1)==0", lambda k: (math.factorial(k) + 1) % (k + 1) == 0),
        ("mod(choose(120,k),7)", lambda k: math.comb(120, k) % 7),
        ("mod(floor(1.5^k),2)", lambda k: 3**k // 2**k % 2),
        ("-mod(k^11,-7)", lambda k: -(k**11 % -7)),
        ("mod(k*0.1,1)", lambda k: k % 10 / 10),
        ("floor(k*0.1)", lambda k: k // 10),
        ("floor(k/49)", lambda k: k // 49),
        ("ceil(k*0.07/0.01)", lambda k: 7 * k),
        ("k*0.1==0.3", lambda k: k == 3),
        ("0.7*k>=2.1", lambda k: k >= 3),
        ("k<=0.3/0.1", lambda k: k <= 3),
        ("heaviside(0.1*k-0.3)", lambda k: (k > 3) + (k == 3) / 2),
        ("sqrt(k)==floor(sqrt(k))", lambda k: math.isqrt(k) ** 2 == k),
        ("cbrt(k)==floor(cbrt(k))", lambda k: k in (0, 1, 8, 27, 64)),
        ("floor(log(2*k+5)/log(5))", lambda k: (2 * k + 5 >= 25) + (2 * k + 5 >= 125) + 1),
        ("floor(log2(k+1))", lambda k: (k + 1).bit_length() - 1),
        ("sin(pi*k/3)>0", lambda k: k % 6 in (1, 2)),
        ("2+(-1)^floor(k/3)", lambda k: 2 + (-1) ** (k // 3)),
        ("2+(-1)^(k*(k-1)/2)", lambda k: 2 + (-1) ** (k * (k - 1) // 2)),
        ("2+(-1)^(3^k)", lambda k: 1),
        ("(k>0)&(mod(12,k)==0)", lambda k: k in (1, 2, 3, 4, 6, 12)),
        ("1/k>0.1", lambda k: k < 10),
        ("dpois(k*0.1,3)", lambda k: stats.poisson.pmf(k // 10, 3) * (k % 10 == 0)),
        ("+".join(f"{i}*(k/3=={i}/3)" for i in range(1, 11)), lambda k: k * (k <= 10)),
    ],
)
def test_values_and_bounds_are_exact(formula, truth):
    expected = np.array([float(truth(k)) for k in K])
    assert values(formula, K) == pytest.approx(expected, rel=1e-12)
    assert describe(formula, domain="0:120", discrete=True).normalizer == pytest.approx(expected.sum(), rel=1e-12)


def test_random_steps_agree_with_fractions():
    rng, k = np.random.default_rng(2), range(-40, 41)
    for _ in range(40):
        a, b, c = (f"{rng.integers(1, 40) / 10:g}" for _ in range(3))
        u, step = [Fraction(a) * i - Fraction(b) for i in k], Fraction(c)
        found = values(f"9000+floor(({a}*k-{b})/{c})+mod({a}*k-{b},{c})+({a}*k-{b}<={c})", k)
        assert found == pytest.approx([float(9000 + x // step + x % step + (x <= step)) for x in u], rel=1e-12)


def test_bounds_on_a_remainder_hold_over_cells():
    rng = np.random.default_rng(3)
    lo = rng.integers(-50, 50, 400).astype(float)
    hi = lo + rng.integers(0, 9, 400)
    for formula, options, f in [
        ("8+mod(k,7)", {"discrete": True}, lambda k: 8 + k % 7),
        ("8+mod(k,-7)", {"discrete": True}, lambda k: 8 + k % -7),
        ("8+mod(100,k+60)", {"discrete": True}, lambda k: 8 + 100 % (k + 60)),
        ("8+mod(k,2.5)", {}, lambda k: 8 + k % 2.5),
    ]:
        low, high, _ = make_density(formula, **options).over_cells(lo, hi, lo)
        logs = np.log(f(np.minimum(lo + np.arange(9)[:, None], hi)))
        assert (low[0] <= logs).all() and (logs <= high[0]).all()


def test_products_beyond_the_floats_keep_their_last_digits():
    k = range(10**9, 10**9 + 20)
    assert values("mod(1103515245*k+12345,2^31)", k) == pytest.approx([(1103515245 * i + 12345) % 2**31 for i in k])
    assert values("mod(3^k+k!,7)", k) == pytest.approx([pow(3, i, 7) for i in k])


def test_several_variables_and_derived_columns_are_exact():
    density = make_density("mod(m^k,7)*(0.1*k+0.2*m!=0.7)", vars="k,m", discrete=True, derive=["r=mod(m^k,10)"])
    k, m = np.array([[3.0, 50, 41], [2, 3, 9]])
    assert np.exp(density.log_at(k, m)) == pytest.approx([0, 3**50 % 7, 9**41 % 7])
    assert Derived(density.model)(np.column_stack([k, m])).ravel().tolist() == [8, 3**50 % 10, 9**41 % 10]


def test_steps_on_data_are_exact():
    data = {"y": [0.07, 0.29, 0.3, 0.57, 0.58]}
    for term, total in [("floor(y*100)", 181), ("y*10==3", 1), ("mod(y,0.01)", 0), ("y+0.01==0.58", 1)]:
        assert make_density(log_density=f"x*sum({term})", data=data).log_at(np.ones(1)) == pytest.approx([total])
    assert make_density(log_density="x*sum(y>=mean(y))", data={"y": [0.1, 0.2, 0.3]}).log_at(np.ones(1)) == [2]
    counts = make_density("prod(dpois(100*y,x))", data=data).log_at(np.array([30.0]))
    assert counts == pytest.approx([stats.poisson.logpmf([7, 29, 30, 57, 58], 30).sum()])


def test_a_step_of_a_step_of_a_continuous_variable_is_exact():
    assert describe("0.1*floor(x)==0.3").support == [(3, 4)]


def test_the_end_of_a_range_is_exact():
    assert describe("1", domain="0:0.3/0.1", discrete=True).normalizer == pytest.approx(4)


def test_what_is_out_of_reach_is_declined():
    with pytest.raises(Declined):
        describe("mod(floor(1.5^k),2)", domain="1e6:1e6+99", discrete=True)
    # Not where it has no mass.
    expected = sum(3**k // 2**k % 2 / 2**k for k in range(99))
    assert describe("mod(floor(1.5^k),2)/2^k", domain="0:", discrete=True).normalizer == pytest.approx(expected)


def test_odd_integers_are_drawn_far_into_the_tail():
    draws = RatioOfUniforms("(mod(k,2)==1)/k^2", domain="1:", discrete=True).sample(2_000_000, seed=1)
    assert (draws % 2 == 1).all()
    expected = len(draws) * 4 / math.pi**2 / 10**4
    assert abs(np.count_nonzero(draws > 10**4) - expected) < 4 * expected**0.5


@pytest.mark.parametrize(
    ("formula", "domain"),
    [
        ("1.5^k*(-0.5)^(10-k)", "0:10"),
        ("(-1)^k/k!", "0:"),
        ("(-1)^floor(k/3)", "0:10"),
        ("0.5^k*(-1)^(k*(k-1)/2)", "0:"),
        ("dpois(k,3)*(1-2*(k==1000))", "0:"),
        ("1-2*(mod(k,1000)==777)", "0:1e6"),
        ("0.5^k*(cos(k)+0.99999)", "0:"),
    ],
)
def test_a_negative_mass_is_refused(formula, domain):
    with pytest.raises(BadInput, match="negative"):
        RatioOfUniforms(formula, domain=domain, discrete=True)
