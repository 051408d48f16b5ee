"""Histograms, power laws, cumulative values and grids; and tables as functions in a formula."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

from sampler_cli import BadInput, Inversion, Metropolis, RatioOfUniforms, check, describe
from sampler_cli.model import make_density
from sampler_cli.stream.categorical import Categorical

PLANE = {"table_as": "grid", "vars": "x,y", "domain": {"x": (0, 2), "y": (0, 3)}}
WEIGHTS = np.array([[1, 2, 3], [4, 0, 10]])
RAMP = {"f": ([0, 1, 2], [1, 1, 0])}
LOGS = {"f": ([8, 9, 12], [-1, -2, -5])}
JAGGED = np.linspace(0, 10, 301), np.random.default_rng(1).random(301)


@pytest.fixture
def saved(tmp_path):
    def save(rows):
        (tmp_path / "table.csv").write_text(rows.replace(" ", "\n"))
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    ("rows", "options", "total", "mean"),
    [
        ("lo,hi,count 0,1,20 1,2,50 2,10,30", {"table_as": "bins"}, 100, 2.65),
        ("hi,lo,count 10,2,30 2,1,50 1,0,20", {"table_as": "bins"}, 100, 2.65),
        ("5,10,30 -1,1,20 2,3,50", {"table_as": "bins"}, 100, 3.5),
        ("0,0.30000000000000004,1 0.3,0.6,1", {"table_as": "bins"}, 2, 0.3),
        ("0,1,20 1,2,50 2,10,30", {"table_as": "bins", "domain": (0.5, 1.5)}, 35, (7.5 + 31.25) / 35),
        ("time(min),count 2.5,30 1.5,50 0.5,20", {"table_as": "bins"}, 100, 1.6),
        ("0.167,1 0.5,1 0.833,1 1.167,1 1.5,1 1.833,1", {"table_as": "bins"}, 6, 1),
        ("x,cdf 3,1 2,0.9 1,0.6 0,0", {"table_as": "cdf"}, 1, 1),
        ("x,percent 0,0 1,60 2,90 3,100", {"table_as": "cdf"}, 100, 1),
        ("1,0.2 2,0.5 3,0.8", {"table_as": "cdf", "domain": (1, 3)}, 0.6, 2),
        ("0,0 1,0.3 1,0.6 2,1", {"table_as": "cdf"}, 0.7, 1.05),
        ("0,0 1,0.3 1,0.6 2,1", {"table_as": "cdf", "domain": (0.5, 1.5)}, 0.35, 0.6625 / 0.65),
        ("t,survival 0,1 1,0.4 2,0.1 3,0", {"table_as": "cdf"}, 1, 1),
        ("k,cdf 1,0.2 2,0.7 3,1", {"table_as": "cdf", "discrete": True}, 1, 2.1),
        ("100,1e-4 10,0.01 1,1", {"table_as": "loglog"}, 0.99, math.log(100) / 0.99),
        ("1,1 10,0.01 10,1 100,0.01", {"table_as": "loglog"}, 9.9, 101 * math.log(10) / 9.9),
        ("x,cdf 0,0 1,1", {"table_as": "points"}, 0.5, 2 / 3),
    ],
)
def test_each_kind_has_its_distribution(saved, rows, options, total, mean):
    found = describe(table=saved(rows), **options)
    assert (found.normalizer, found.mean) == pytest.approx((total, mean), rel=1e-11)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("lo,hi,count 0,1,20 1,2,50", {}, "--table-as bins --columns 1,2,3"),
        ("n,lo,hi 20,0,1 50,1,2", {"columns": "lo,n"}, "--table-as bins --columns 2,3,1"),
        ("x,cdf 0,0 1,0.6 3,1", {}, "--table-as cdf"),
        ("x,F(x) 0,0 1,0.6 3,1", {}, "--table-as cdf"),
        ("percentile,income 0,1 50,3 100,9", {}, "--table-as cdf"),
        ("m,log10(phi) 8,3 9,2", {}, "logarithms"),
        ("8,-3 9,-2", {}, "logarithms"),
        ("0,2,1 1,3,1", {"table_as": "bins"}, "overlap"),
        ("0,1,1 1,1,1", {"table_as": "bins"}, "no width"),
        ("1,1 2,1 4,1", {"table_as": "bins"}, "not evenly spaced"),
        ("left,count 0,1 1,1 2,1", {"table_as": "bins"}, "looks like edges"),
        ("lo,hi,density 0,1,1 1,5,1", {"table_as": "bins"}, "looks like heights"),
        ("0,1,1 1,2,-1", {"table_as": "bins"}, "negative"),
        ("1,0.1 2,1", {"table_as": "cdf"}, "10% of the mass at or below x = 1"),
        ("1,0 2,95", {"table_as": "cdf"}, "of the mass above x = 2"),
        ("0,1 1,0.5 2,0", {"table_as": "cdf"}, "from 1 to 0.5"),
        ("p,x 0,1 1,4", {"table_as": "cdf"}, "--columns 2,1"),
        ("flux,energy 9,1 1,10", {"table_as": "loglog"}, "--columns 2,1"),
        ("logE,logN 1,9 2,7", {"table_as": "loglog"}, "values themselves"),
        ("t,survival 0,1 1,0.4 3,0", {}, "--table-as cdf"),
        ("t,survival 0,1 1,0.4", {"table_as": "cdf"}, "40% of the mass above t = 1"),
        ("E,cdf 1,0.1 10,0.5 100,1", {"table_as": "loglog"}, "--table-as cdf"),
        ("lo,hi,log10(N) 0,1,3 1,2,2", {"table_as": "bins"}, "logarithms"),
        ("1,1 10,0", {"table_as": "loglog"}, "positive numbers"),
        ("1,1 10,1", {"table_as": "histogram"}, "points, loglog"),
        ("1,2 3,4", {"table_as": "grid"}, "--vars x,y --domain"),
        ("1,2 3,-4", PLANE, "row 2, column 2"),
        ("0,1,2 1,2,3 4,0,10", PLANE, "first row steps evenly"),
        ("10,1,7 20,0,2 30,5,1 40,1,1", PLANE, "first column steps evenly"),
        ("0,0.5,1.5,2.5 0.5,1,2,3 1.5,4,0,10", PLANE, "corner"),
        (",10,20,30 0.5,1,2,3 1.5,4,0,10", PLANE, "--domain y=5:35"),
        ("0,0,1 0,1,2 1,0,3 1,1,4", PLANE, "x,y,weight"),
        ("1,2,3,6 4,0,10,14 5,2,13,20", PLANE, "totals"),
    ],
)
def test_what_would_be_misread_is_refused(saved, rows, options, cause):
    with pytest.raises(BadInput, match=cause):
        make_density(table=saved(rows), **options)


@pytest.mark.parametrize(
    "header", ["x,F", "logM,dN/dlogM", "x,lognormal", "x,logistic", "t,logins", "x,cucumbers", "quantile,loss"]
)
def test_ordinary_points_are_not_refused(saved, header):
    rows = "0,2 1,0 2,2" if "quantile" in header else "0,0 1,1 2,2"
    assert describe(table=saved(f"{header} {rows}")).normalizer == pytest.approx(2)


@pytest.mark.parametrize("method", [RatioOfUniforms, Inversion])
def test_draws_follow_a_histogram(method):
    counts, edges = np.random.default_rng(1).poisson(1, 3000), np.geomspace(1, 100, 3001) - 5
    draws = method(table=(counts, edges), table_as="bins").sample(10**5, seed=1)
    assert counts[edges.searchsorted(draws) - 1].all()
    assert stats.kstest(draws, stats.rv_histogram((counts, edges), density=False).cdf).pvalue > 1e-3
    assert stats.kstest(draws, stats.rv_histogram((counts, edges), density=True).cdf).pvalue < 1e-9


def test_a_pick_among_very_many_weights_is_the_inverse_of_their_sums():
    rng = np.random.default_rng(1)
    weights, uniforms = rng.random(400_000) ** 20, rng.random(10**5)
    assert (Categorical(weights)(uniforms) == (weights.cumsum() / weights.cumsum()[-1]).searchsorted(uniforms)).all()


@pytest.mark.parametrize(
    "rows",
    [
        "1,2,3 4,0,10",
        "V1,V2,V3 1,2,3 4,0,10",
        "a,1,2,3 b,4,0,10",
        "Counts,, ,, 1,2,3 4,0,10",
        ",0,1,2 0,1,2,3 1,4,0,10",
        '"","V1","V2","V3" "1",1,2,3 "2",4,0,10',
        "x,a,b,c 0.5,1,2,3 1.5,4,0,10",
        "x\\y,2.5,1.5,0.5 1.5,10,0,4 0.5,3,2,1",
        ";0,5;1,5;2,5 0,5;1;2;3 1,5;4;0;10",
    ],
)
def test_a_grid_is_the_same_with_any_labels(saved, rows):
    assert make_density(table=saved(rows), **PLANE).key == make_density(table=WEIGHTS, **PLANE).key


def test_labels_count_in_python_too():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(WEIGHTS[::-1], index=[1.5, 0.5], columns=[0.5, 1.5, 2.5])
    for table in (frame, (WEIGHTS, np.arange(3.0), np.arange(4.0))):
        assert make_density(table=table, **PLANE).key == make_density(table=WEIGHTS, **PLANE).key
    with pytest.raises(BadInput, match="x=0:4"):
        make_density(table=(WEIGHTS, 2 * np.arange(3.0), np.arange(4.0)), **PLANE)


def test_heights_are_not_divided_by_widths_in_a_formula(saved):
    with pytest.raises(BadInput, match="heights"):
        make_density("h(t)", table={"h": saved("from,to,hazard 0,5,0.1 5,10,0.2")}, table_as="bins")


def test_a_grid_is_drawn_described_and_checked(tmp_path):
    np.save(tmp_path / "grid.npy", np.asfortranarray(WEIGHTS))
    draws = pickle.loads(pickle.dumps(RatioOfUniforms(table=tmp_path / "grid.npy", **PLANE))).sample(20_000, seed=1)
    counts = np.histogram2d(*draws.T, bins=(4, 6), range=((0, 2), (0, 3)))[0]
    expected = np.kron(WEIGHTS, np.ones((2, 2))) * 250
    assert not counts[expected == 0].any()
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3
    found = describe(table=WEIGHTS, **PLANE)
    assert (found.normalizer, found.variables["x"].mean, found.variables["y"].mean) == pytest.approx((20, 1.2, 1.9))
    assert found.correlations["x"]["y"] == pytest.approx(0.02 / math.sqrt((0.21 + 1 / 12) * (0.74 + 1 / 12)))
    assert check(draws[:3000], table=WEIGHTS, **PLANE).fits
    assert not check(draws[:3000], table=np.outer(WEIGHTS.sum(1), WEIGHTS.sum(0)), **PLANE).fits


@pytest.mark.parametrize(
    ("formula", "options", "total"),
    [
        ("f(E)*E^2", {"table": RAMP}, 1.25),
        ("f(x)/f(1.5)", {"table": RAMP}, 3),
        ("f(x)/sqrt(x)", {"table": RAMP}, 2 + 4 * (2**0.5 - 1) - 2 / 3 * (2**1.5 - 1)),
        ("f(x) + 1e-3*dnorm(x, 0.4, 1e-7)", {"table": RAMP}, 1.501),
        ("f(k/10)", {"table": RAMP, "discrete": True}, 15.5),
        ("10^f(2*m)*(8 < 2*m < 12)", {"table": LOGS}, 0.09999 / math.log(100)),
        ("dbinom(k-8, 1, 0.5)*10^f(k)", {"table": LOGS, "discrete": True, "domain": (8, 12.5)}, 0.055),
        ("10^f(m)", {"table": LOGS, "domain": (8, 12)}, 0.09999 / math.log(10)),
        ("(10^f(log10(m)))/m", {"table": LOGS, "domain": (1e8, 1e12)}, 0.09999),
        ("f(x)", {"table": {"f": JAGGED}, "table_as": "bins"}, JAGGED[1].sum()),
        ("f(log(x))/x", {"table": {"f": JAGGED}, "table_as": "bins"}, JAGGED[1].sum()),
        ("f(x^2)*abs(x)", {"table": {"f": JAGGED}}, np.trapezoid(*JAGGED[::-1])),
        ("f(x)*g(x)", {"table": RAMP | {"g": ([1, 10], [1, 0.1])}, "table_as": {"g": "loglog"}}, 2 * math.log(2) - 1),
    ],
)
def test_a_table_is_a_function_in_a_formula(formula, options, total):
    found = describe(formula, **options)
    assert found.normalizer_error < 1e-10
    assert found.normalizer == pytest.approx(total, rel=found.normalizer_error + 1e-14)


@pytest.mark.parametrize(
    ("formula", "table", "cause"),
    [
        ("10^f(m)", LOGS, "--domain m=8:12"),
        ("10^(-0.4*f(m))", LOGS, "--domain m=8:12"),
        ("exp(f(2*m)/2 - m^2)", LOGS, "power would be 1"),
        ("f(m)", LOGS, "negative"),
        ("f*x", RAMP, "called with one value"),
        ("exp(-x^2)", RAMP, "not used"),
        ("gamma(x)", {"gamma": RAMP["f"]}, "already know"),
        ("f(x)", RAMP["f"], "name the table"),
        (None, RAMP, "function for a formula"),
    ],
)
def test_slips_with_named_tables(formula, table, cause):
    with pytest.raises(BadInput, match=cause):
        RatioOfUniforms(formula, table=table)


@pytest.mark.parametrize("kind", ["points", "loglog", "bins"])
def test_bounds_hold_a_table_and_its_slope(kind):
    rng = np.random.default_rng(2)
    x, f = JAGGED[0] + 1, JAGGED[1] - 0.5 * (kind == "points")
    density = make_density("20 + f(x^2)", table={"f": (x, f)}, table_as=kind)
    lo = rng.uniform(0, 4, 5000)
    hi = lo + 10 ** rng.uniform(-6, 0.5, 5000)
    inside = rng.uniform(lo, hi)
    truth = {
        "points": np.interp(inside**2, x, f, 0, 0),
        "loglog": np.exp(np.interp(np.log(inside**2), np.log(x), np.log(np.abs(f)), -np.inf, -np.inf)),
        "bins": np.r_[0, 30 * f, 0][np.linspace(1 - 1 / 60, 11 + 1 / 60, 302).searchsorted(inside**2)],
    }[kind]
    logs, bounds = density.log_at(inside), density.over_cells(lo, hi, lo / 2 + hi / 2)
    assert np.exp(logs) - 20 == pytest.approx(truth, abs=1e-10)
    assert ((bounds.low[0] <= logs) & (logs <= bounds.high[0])).all()
    slope, mean_slope = density.slope_over(lo, hi), (density.log_at(hi) - density.log_at(lo)) / (hi - lo)
    assert ((slope.lo - 1e-6 <= mean_slope) & (mean_slope <= slope.hi + 1e-6)).all()
    assert ((slope.lo <= density.gradient_at(inside)[0]) & (density.gradient_at(inside)[0] <= slope.hi)).all()


@pytest.mark.parametrize("method", [RatioOfUniforms, Metropolis])
def test_tables_in_several_variables_and_derived_columns(method):
    """With the ramp in y - x, that difference follows the ramp."""
    sampler = method("f(y-x)*exp(-x^2)", table=RAMP, vars="x,y", derive={"d": "y-x", "w": "f(d)"})
    _, _, d, w = sampler.sample(3000, seed=1).T
    assert w == pytest.approx(np.minimum(1, 2 - d))
    assert stats.kstest(d, lambda t: (t - np.maximum(t - 1, 0) ** 2 / 2) / 1.5).pvalue > 1e-3
    assert stats.kstest(d, stats.uniform(0, 2).cdf).pvalue < 1e-9


def test_keys_and_pickles_see_the_contents():
    sampler, other = (RatioOfUniforms("f(x)*x", table={"f": ([0, 1, 2], [1, top, 0])}) for top in (1, 2))
    assert sampler.digest != other.digest
    assert (pickle.loads(pickle.dumps(sampler)).sample(50, seed=1) == sampler.sample(50, seed=1)).all()
    assert make_density(table=WEIGHTS, **PLANE).key != make_density(table=WEIGHTS.reshape(3, 2), **PLANE).key
