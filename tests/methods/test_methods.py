"""Each method's own mechanics, and the promise of reproducibility that they share."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats
from truth import ALPHA, fit, fit_discrete

from sampler_cli import BadInput, BoxMuller, Declined, Inversion, RatioOfUniforms, Transform
from sampler_cli.diagnostics.summary import Summary
from sampler_cli.methods import independent, normals
from sampler_cli.stream import uniforms
from sampler_cli.stream.blocks import BLOCK
from sampler_cli.survey import refine

SAMPLERS = {
    "fan": lambda: RatioOfUniforms("x**-0.5*exp(-x)", domain=(0, None)),
    "box": lambda: RatioOfUniforms("exp(-x**4)", envelope="box"),
    "integers": lambda: RatioOfUniforms("k**-2", domain="1:", discrete=True),
    "wide integers": lambda: RatioOfUniforms("exp(-k/1e7)", domain="0:", discrete=True),
    "table": lambda: RatioOfUniforms(table=([0, 1, 3], [0, 2, 0])),
    "weights": lambda: RatioOfUniforms(table=([0.5, 1, 3], [1, 2, 1]), discrete=True),
    "box-muller": lambda: BoxMuller(mean=1, std=2),
    "invert": lambda: Inversion("1/(1+x**2)"),
    "sobol": lambda: Inversion("1/(1+x**2)", points="sobol"),
    "transform": lambda: Transform("-log(u)", "a*u*v", params={"a": 2}),
    "derived": lambda: RatioOfUniforms("2^k/k!", discrete=True, derive={"root": "sqrt(k)"}, select="root,k"),
    "selected sobol": lambda: Transform("a=u", "b=v", "c=u*v", points="sobol", select="c,a"),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_threads_prefixes_shards_and_pickles_give_the_same_values(name):
    sampler, n = SAMPLERS[name](), 2 * BLOCK + 777
    whole = sampler.sample(n, seed=5, jobs=1)
    assert np.array_equal(sampler.sample(n, seed=5, jobs=3), whole)
    for short in (0, 1, 7, 1001, BLOCK + 1):
        assert np.array_equal(sampler.sample(short, seed=5), whole[:short])
    shards = [block for k in (1, 2, 3) for block in sampler.blocks(n, seed=5, shard=(k, 3))]
    assert np.array_equal(np.concatenate(shards), whole)
    assert np.array_equal(pickle.loads(pickle.dumps(sampler)).sample(1000, seed=5), whole[:1000])
    assert not np.array_equal(sampler.sample(1000, seed=6), whole[:1000])
    assert not np.array_equal(whole[BLOCK : BLOCK + 1000], whole[:1000])


def test_small_calls_without_a_seed_never_repeat_a_row(monkeypatch):
    sampler = BoxMuller()
    rows = [sampler.sample(1000) for _ in range(100)]
    rows.append(pickle.loads(pickle.dumps(sampler)).sample(1000))
    stock = independent._stocks[sampler]
    rows.append(sampler.sample(1000))
    independent._stocks[sampler] = stock  # as a forked process would find it
    monkeypatch.setattr(independent.os, "getpid", lambda: -1)
    rows.append(sampler.sample(1000))
    assert len(np.unique(rows)) == 103_000
    assert sorted(np.floor(Inversion("1", domain="0:8", points="stratified").sample(8))) == list(range(8))


@pytest.mark.parametrize("points", ["random", "stratified", "sobol"])
def test_a_far_shard_starts_without_the_rows_before_it(points):
    (block,) = Inversion("exp(-x**2)", points=points).blocks(10**14, seed=1, shard=(10**11 - 5, 10**11))
    assert len(np.unique(block)) == 1000


def test_dask_gives_the_same_values_on_two_worker_processes(monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(independent, "DASK_VALUES", 2 * BLOCK)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        for name in ("integers", "box-muller", "invert", "transform", "derived"):
            sampler = SAMPLERS[name]()
            lazy = sampler.to_dask(2 * BLOCK + 5, seed=3)
            assert lazy.numblocks[0] >= 2
            assert np.array_equal(lazy.compute(), sampler.sample(2 * BLOCK + 5, seed=3))


@pytest.mark.parametrize("call", [{"n": -1}, {"n": 1.5}, {"n": math.nan}, {"n": 1, "seed": -1}, {"n": 1, "jobs": 0}])
def test_absurd_numbers_are_refused(call):
    with pytest.raises(BadInput):
        BoxMuller().sample(**call)


def test_the_fan_is_exact_however_wide_its_gap(monkeypatch):
    """At 1% a fault in the tested share would hide. Here that share is about a fifth."""
    monkeypatch.setattr(refine, "TARGET_GAP", 0.3)
    monkeypatch.setattr(refine, "TOLERABLE_GAP", 0.3)
    sampler = RatioOfUniforms("x**2*(1-x)**4", domain="0:1")
    assert sampler.envelope.tested_share > 0.15
    p = stats.beta(3, 5).cdf(sampler.sample(2_000_000, seed=1))
    assert fit(p, lambda p: p) > ALPHA
    neighbours = np.histogram2d(p[::2], p[1::2], 8)[0]
    assert stats.chi2_contingency(neighbours).pvalue > ALPHA

    monkeypatch.setattr(sampler.envelope, "log_density", lambda x, low, high: high)  # the control: no test
    assert fit(sampler.sample(2_000_000, seed=1), stats.beta(3, 5).cdf) < ALPHA


def test_a_point_outside_its_bounds_stops_the_run():
    envelope = RatioOfUniforms("exp(-x**2)").envelope
    with pytest.raises(Declined, match="outside its bounds"):
        envelope.log_density(np.array([0.5]), -3.0, -2.0)


@pytest.mark.parametrize(
    ("formula", "domain", "v_min", "v_max", "cdf"),
    [
        ("exp(-x**2/2)", None, -math.sqrt(2 / math.e), math.sqrt(2 / math.e), stats.norm.cdf),
        (
            "exp(-abs(x)**5/2)",
            None,
            -((0.8 / math.e) ** 0.2),
            (0.8 / math.e) ** 0.2,
            stats.gennorm(5, scale=2**0.2).cdf,
        ),
        ("exp(-x)", "0:", 0, 2 / math.e, stats.expon.cdf),
    ],
)
def test_the_box_is_the_textbook_rectangle(formula, domain, v_min, v_max, cdf):
    sampler = RatioOfUniforms(formula, domain=domain, envelope="box")
    box = sampler.envelope
    assert 0 <= box.log_top < 1e-3
    assert (box.v_min, box.v_max) == pytest.approx((v_min, v_max), rel=1e-3)
    assert box.v_max * math.exp(box.log_top / 2) >= v_max
    assert fit(sampler.sample(200_000, seed=1), cdf) > ALPHA


def test_the_box_holds_the_slowest_tail_that_has_one():
    sampler = RatioOfUniforms("1/(1+x**2)", envelope="box")
    assert 1 <= sampler.envelope.v_max < 1.2
    assert fit(sampler.sample(200_000, seed=1), stats.cauchy.cdf) > ALPHA
    integers = RatioOfUniforms("2^k/k!", envelope="box", discrete=True).sample(200_000, seed=1)
    assert fit_discrete(integers, stats.poisson(2).cdf) > ALPHA
    assert set(RatioOfUniforms("1", domain="1:2", envelope="box", discrete=True).sample(99, seed=1)) == {1, 2}


@pytest.mark.parametrize(
    ("formula", "kind"), [("x**-0.5*exp(-x)", BadInput), ("(1+x)**-1.5", BadInput), ("exp(-(x-1e6)**2)", Declined)]
)
def test_the_box_is_refused_where_none_will_do(formula, kind):
    with pytest.raises(kind, match="--envelope fan"):
        RatioOfUniforms(formula, domain="0:", envelope="box")


def test_box_muller_is_the_transform_itself():
    first, second = np.array([0.0, 0.3, 1 - 2**-53, 0.6]), np.array([0.1, 0.5, 0.0, 0.77])
    radius, angle, out = np.sqrt(-2 * np.log(1 - first)), math.tau * second, np.empty(8)
    normals.transform(first, second, np.empty(4), out)
    assert out[0::2] == pytest.approx(radius * np.cos(angle), abs=1e-14)
    assert out[1::2] == pytest.approx(radius * np.sin(angle), abs=1e-14)


def test_box_muller_pairs_are_independent_normals():
    z = BoxMuller(mean=-10, std=0.25).sample(400_000, seed=1)
    assert fit(z, stats.norm(-10, 0.25).cdf) > ALPHA
    assert fit(z[0::2] - z[1::2], stats.norm(0, 0.25 * math.sqrt(2)).cdf) > ALPHA
    assert fit(z, stats.norm(-10, 0.254).cdf) < ALPHA


@pytest.mark.parametrize(
    ("formula", "mean", "std"),
    [
        ("exp(-x**2/8+3*x/4)", 3, 2),
        ("dnorm(y,1e6,0.5)", 1e6, 0.5),
        ("2^(-x^2)", 0, 1 / math.sqrt(2 * math.log(2))),
        ("sqrt(exp(-abs(x)**2))*exp(x)+exp(x-x*x/2)", 1, 1),
    ],
)
def test_box_muller_knows_a_gaussian_however_it_is_written(formula, mean, std):
    sampler = BoxMuller(formula)
    assert (sampler.mean, sampler.std) == pytest.approx((mean, std), rel=1e-10, abs=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"density": "exp(-x**4)"},
        {"density": "exp(-x)"},
        {"density": "exp(-x**2-1e-7*x**4)"},
        {"density": "exp(-x**2)+1e-3*exp(-((x-0.4)*1e5)**2)"},
        {"density": "exp(-x**2)*(x<50)"},
        {"density": "exp(-x**2)", "domain": "0:"},
        {"domain": "0:"},
    ],
)
def test_box_muller_points_to_rou_for_anything_else(options):
    with pytest.raises(BadInput, match="sampler rou"):
        BoxMuller(**options)


@pytest.mark.parametrize(
    ("options", "kind"), [({"std": 0}, BadInput), ({"mean": math.nan}, BadInput), ({"mean": 1e17}, Declined)]
)
def test_box_muller_refuses_what_is_no_normal(options, kind):
    with pytest.raises(kind):
        BoxMuller(**options)


@pytest.mark.parametrize(("points", "n"), [("stratified", 1000), ("stratified", BLOCK + 12_345), ("sobol", 4 * BLOCK)])
def test_even_points_put_one_draw_in_each_stratum_in_mixed_order(points, n):
    p = Inversion("1", domain="0:1", points=points).sample(n, seed=1)
    assert np.array_equal(np.sort(np.floor(p * n)), np.arange(n))
    assert stats.kstest(p[: n // 10], "uniform").pvalue > ALPHA
    assert points == "sobol" or abs(np.corrcoef(p[1:], p[:-1])[0, 1]) < 5 / math.sqrt(n)


def test_quantiles_at_the_ends_and_outside():
    sampler = Inversion("sqrt(x)*exp(-x)")
    assert np.array_equal(sampler.ppf([0, 1, -0.1, math.nan]), [0, math.inf, math.nan, math.nan], equal_nan=True)
    assert sampler.ppf(0.5) == pytest.approx(stats.gamma(1.5).median())
    p = np.array([[0.1, 0.2], [0.8, 0.9]]).T
    assert sampler.ppf(p) == pytest.approx(stats.gamma(1.5).ppf(p))
    assert sampler.cdf([-1, math.inf]).tolist() == [0, 1]
    assert Inversion("1", domain="1:6", discrete=True).ppf([1 / 6, 0.5, 0.51]).tolist() == [1, 3, 4]


def test_transform_makes_columns_from_shared_uniforms():
    sampler = Transform("r=sqrt(-2*log(u1))", "r*cos(2*pi*u2)", "y = r*sin(2*pi*u2)")
    r, x, y = sampler.sample(200_000, seed=1).T
    assert sampler.names == ("r", "x2", "y")
    assert np.hypot(x, y) == pytest.approx(r)
    assert fit(x + y, stats.norm(0, math.sqrt(2)).cdf) > ALPHA
    assert fit(r, stats.norm.cdf) < ALPHA


def test_whole_powers_are_exact():
    assert set(Transform("floor(2^floor(5*u))").sample(999, seed=1)) == {1, 2, 4, 8, 16}


def test_a_zero_uniform_is_moved_inside(monkeypatch):
    class Zeros:
        def random(self, out):
            out[:] = 0

    monkeypatch.setattr(uniforms, "generator", lambda *_: Zeros())
    assert Transform("-log(u)").sample(1, seed=1) == pytest.approx([54 * math.log(2)])


@pytest.mark.parametrize(
    ("formulas", "says"),
    [
        (["log(u-0.5)"], "no real value at u = "),
        (["exp(1/u**9)"], "not finite"),
        (["u1u2"], "ambiguous"),
        (["k*u"], "--param k"),
        (["3"], "at least one"),
        (["a=u", "a=v"], "twice"),
    ],
)
def test_transform_refusals(formulas, says):
    with pytest.raises(BadInput, match=says):
        Transform(*formulas).sample(1000, seed=1)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e12, 1), (0, 1e300), (0, 1e-300)])
def test_the_running_summary_matches_numpy(shift, scale):
    z, summary = np.random.default_rng(1).standard_normal(5000), Summary()
    for block in np.array_split(shift + scale * z, 7):
        summary.add(block)
    assert summary.as_dict()["sd"] / scale == pytest.approx(z.std(ddof=1), rel=1e-4)
    assert (summary.as_dict()["mean"] - shift) / scale == pytest.approx(z.mean(), abs=1e-3)
