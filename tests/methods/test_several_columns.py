"""box-muller and invert in several variables."""

import pickle

import numpy as np
import pytest
from scipy import stats
from truth import ALPHA, fit, fit_discrete

from sampler_cli import BadInput, BoxMuller, Declined, Inversion, RatioOfUniforms

COV = np.array([[4.0, -1.5], [-1.5, 1.0]])


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    return write


def normal_fit(rows, mean, cov):
    """The p-value of the squared Mahalanobis distances."""
    offsets = rows - mean
    return fit((offsets @ np.linalg.inv(cov) * offsets).sum(axis=1), stats.chi2(len(cov)).cdf)


def test_a_covariance_matrix_gives_its_normal():
    rows = BoxMuller(cov=COV, mean=[1, -2]).sample(200_000, seed=1)
    assert normal_fit(rows, [1, -2], COV) > ALPHA
    assert fit(rows.sum(axis=1), stats.norm(-1, 2**0.5).cdf) > ALPHA
    assert normal_fit(rows, [1, -2], [[4, -1.45], [-1.45, 1]]) < ALPHA


def test_independent_normals_take_one_value_or_one_each():
    sampler = BoxMuller(mean=5, std=[1, 2, 3])
    assert sampler.names == ("x1", "x2", "x3")
    rows = sampler.sample(100_000, seed=1)
    assert normal_fit(rows, 5, np.diag([1, 4, 9])) > ALPHA
    assert normal_fit(rows, 5, np.diag([4, 1, 9])) < ALPHA


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a,b\n4,-1.5\n-1.5,1\n", ("a", "b")),
        ("4 -1.5\n-1.5 1\n", ("x1", "x2")),
        ('"","(Intercept)","wt"\n"(Intercept)",4,-1.5\n"wt",-1.5,1\n', ("(Intercept)", "wt")),
        ('"a" "b"\n"a" 4 -1.5\n"b" -1.5 1\n', ("a", "b")),
        ("     [,1] [,2]\n[1,]  4.0 -1.5\n[2,] -1.5  1.0\n", ("x1", "x2")),
        (",0,1\n0,4.0,-1.5\n1,-1.5,1.0\n", ("x1", "x2")),
        ("0,1\n4.0,-1.5\n-1.5,1.0\n", ("x1", "x2")),
        (",2020,2021\n2020,4.0,-1.5\n2021,-1.5,1.0\n", ("2020", "2021")),
        (",a,b\nb,-1.5,1\na,4,-1.5\n", ("a", "b")),
        ("a;b\n4;-1,5\n-1,5;1\n", ("a", "b")),
    ],
)
def test_a_matrix_is_read_as_programs_write_it(text, names, file):
    sampler = BoxMuller(cov=file(text))
    assert sampler.names == names
    assert sampler.cov == pytest.approx(COV)


def test_a_frame_names_the_columns_and_a_labelled_mean_follows_them():
    class Frame:
        columns = index = ("a", "b (mg)")

        def __array__(self, dtype=None, copy=None):
            return COV

    sampler = BoxMuller(cov=Frame(), mean={"b (mg)": 2, "a": 1}, derive="total=a+b_mg")
    assert sampler.names == ("a", "b (mg)", "total")
    assert sampler.mean.tolist() == [1, 2]
    a, b, total = sampler.sample(10, seed=1).T
    assert total == pytest.approx(a + b)


def test_labelled_means_and_deviations_are_matched_by_name():
    sampler = BoxMuller(mean={"a": 1, "b": 2}, std={"b": 4, "a": 3})
    assert (sampler.names, sampler.std.tolist()) == (("a", "b"), [3, 4])


def test_std_scales_a_correlation_matrix():
    assert BoxMuller(cov=[[1, -0.75], [-0.75, 1]], std="2,1").cov == pytest.approx(COV)


def test_a_singular_matrix_keeps_its_constraint(file):
    sampler = BoxMuller(cov=file(",a,b,total\na,1,0,1\nb,0,2,2\ntotal,1,2,3\n"))
    rows = sampler.sample(50_000, seed=1)
    assert rows[:, 2] == pytest.approx(rows[:, 0] + rows[:, 1], abs=1e-13)
    assert normal_fit(rows[:, :2], 0, np.diag([1, 2])) > ALPHA
    assert "rank 2" in dict(sampler.summary())["cov"]


@pytest.mark.parametrize("seed", range(10))
def test_rounding_and_units_do_not_spoil_a_valid_matrix(seed):
    random = np.random.default_rng(seed)
    size = random.integers(2, 12)
    factor = random.normal(size=(size, random.integers(1, size + 1))) * 10 ** random.uniform(-20, 20, (size, 1))
    exact = factor @ factor.T
    printed = [[float(f"{x:.5g}") for x in row] for row in exact]
    scale = np.sqrt(np.outer(np.diag(exact), np.diag(exact)))
    assert BoxMuller(cov=printed).cov / scale == pytest.approx(exact / scale, abs=3e-4)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"cov": [[1, 0.5], [0.4, 1]]}, "not symmetric"),
        ({"cov": [[1.2345, 0.5001], [0.5004, 1.2345]]}, "not symmetric"),
        ({"cov": [[1, 2], [2, 1]]}, "semi-definite"),
        ({"cov": [[1, 1.001], [1.001, 1]]}, "semi-definite"),
        ({"cov": [[1, 0.9, 0.9], [0.9, 1, 0.6], [0.9, 0.6, 1]]}, "eigenvalue -0.00767"),
        ({"cov": [[0, 1e-9], [1e-9, 1]]}, "semi-definite"),
        ({"cov": [[-1, 0], [0, 1]]}, "variance of x1"),
        ({"cov": [[1, np.nan], [0, 1]]}, "not a finite"),
        ({"cov": [[1, 0, 0], [0, 1, 0]]}, "2 by 3"),
        ({"cov": [[1, 0], [1]]}, "square array"),
        ({"cov": COV, "mean": [1, 2, 3]}, "2 in --cov, but 3 in --mean"),
        ({"cov": COV, "vars": "a"}, "1 in --vars"),
        ({"cov": COV, "std": 2}, "correlations"),
        ({"cov": COV, "density": "exp(-x^2)"}, "not both"),
        ({"density": "exp(-x^2-y^4)", "vars": "x,y"}, "(?s)in y.*sampler rou"),
        ({"density": "exp(-x^2-(y-x^2)^2)", "vars": "x,y"}, "(?s)in x, y.*sampler rou"),
        ({"density": "exp(-x^2-y^2)", "vars": "x,y", "domain": "y=0:"}, "sampler rou"),
    ],
)
def test_what_is_no_normal_is_refused_with_the_cause(options, says):
    with pytest.raises(BadInput, match=says):
        BoxMuller(**options)


def test_vars_cannot_seem_to_reorder_a_matrix(file):
    with pytest.raises(BadInput, match="--select"):
        BoxMuller(cov=file("a,b\n4,1\n1,1\n"), vars="b,a")


@pytest.mark.parametrize(
    ("options", "mean", "cov"),
    [
        (
            {"density": "dnorm(x,1)*dnorm(z)*dnorm(y,x,2)", "vars": "x,z,y"},
            [1, 0, 1],
            [[1, 0, 1], [0, 1, 0], [1, 0, 5]],
        ),
        ({"log_density": "-sum((x-3)^2)/8", "vars": "x[3]"}, [3, 3, 3], 4 * np.eye(3)),
        ({"log_density": "-abs(x-y)^2/2-y^2/2", "vars": "x,y"}, [0, 0], [[2, 1], [1, 1]]),
        (
            {"log_density": "-sum((y-a-b*t)^2)/2", "vars": "a,b", "data": {"t": [0, 1], "y": [1, 3]}},
            [1, 2],
            [[1, -1], [-1, 2]],
        ),
    ],
)
def test_a_quadratic_gives_its_normal(options, mean, cov):
    sampler = BoxMuller(**options)
    assert sampler.mean == pytest.approx(mean)
    assert sampler.cov == pytest.approx(np.array(cov))
    assert normal_fit(sampler.sample(20_000, seed=1), mean, cov) > ALPHA


@pytest.mark.parametrize("method", [BoxMuller, RatioOfUniforms])
def test_the_marginals_of_a_normal_are_known(method):
    marginal = method("dnorm(x,1)*dnorm(y,x,2)", vars="x,y").marginal("y")
    assert marginal.cdf([0, 3]) == pytest.approx(stats.norm(1, 5**0.5).cdf([0, 3]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: BoxMuller(cov=COV),
        lambda: BoxMuller(mean=[1, 2, 3]),
        lambda: Inversion("prod(dexp(x))*dpois(k,3)", vars="x[2],k", integers="k", points="sobol"),
    ],
)
def test_rows_do_not_depend_on_how_the_run_is_split(make):
    sampler = make()
    whole = sampler.sample(150_001, seed=1, jobs=1)
    assert np.array_equal(pickle.loads(pickle.dumps(sampler)).sample(333, seed=1), whole[:333])
    shards = [block for k in (1, 2, 3) for block in sampler.blocks(150_001, seed=1, jobs=2, shard=(k, 3))]
    assert np.array_equal(np.concatenate(shards), whole)


def test_each_variable_is_inverted_on_its_own_dimension():
    sampler = Inversion("exp(-a-x^2/2-b)*3^k/k!", vars="a,x,k,b", domain=["a=0:", "b=0:"], integers="k")
    a, x, k, b = sampler.sample(100_000, seed=1).T
    assert fit(a + b, stats.gamma(2).cdf) > ALPHA
    assert fit(x, stats.norm.cdf) > ALPHA
    assert fit_discrete(k, stats.poisson(3).cdf) > ALPHA
    assert fit(a + a, stats.gamma(2).cdf) < ALPHA


@pytest.mark.parametrize(("points", "strata", "cells"), [("random", 0, 0), ("stratified", 1, 0), ("sobol", 1, 1)])
def test_even_points_are_balanced_over_the_columns(points, strata, cells):
    t, x = Inversion("dexp(t)*dnorm(x)", vars="t,x", points=points).sample(256, seed=1).T
    u, v = stats.expon.cdf(t), stats.norm.cdf(x)
    assert (len(set(u * 256 // 1)) == len(set(v * 256 // 1)) == 256) == strata
    assert (len(set(u * 16 // 1 * 16 + v * 16 // 1)) == 256) == cells


def test_quantiles_and_probabilities_go_by_column():
    sampler = Inversion("dexp(t)*dnorm(x)", vars="t,x")
    p = np.array([[0.1, 0.9], [0.5, 0.2], [0.0, 1.0]])
    x = np.column_stack([stats.expon.ppf(p[:, 0]), stats.norm.ppf(p[:, 1])])
    assert sampler.ppf(p) == pytest.approx(x)
    assert sampler.cdf(x) == pytest.approx(p)
    assert sampler.ppf(0.5) == pytest.approx([np.log(2), 0], abs=1e-9)
    with pytest.raises(BadInput, match="last axis"):
        sampler.ppf([0.1, 0.2, 0.3])


def test_coupled_variables_are_refused_before_any_boxes(monkeypatch):
    monkeypatch.delattr("sampler_cli.boxes.cover.Cover")
    with pytest.raises(BadInput, match=r"(?s)couples x, y\..*sampler rou"):
        Inversion("dexp(t)*(x^2+y^2<1)", vars="t,x,y")


def test_a_derived_integer_is_exact_or_not_given():
    options = {"discrete": True, "derive": "m=301*k"}
    assert RatioOfUniforms("exp(-k/1e14)", domain="0:1e15", **options).whole == (True, False)
    with pytest.raises(Declined, match=r"above 2\^53"):
        RatioOfUniforms("exp(-k/1e14)", domain="0:", **options).sample(100, seed=1)


@pytest.mark.parametrize("separator", ", ;")
def test_a_label_keeps_its_line_break(separator, file):
    data = file('g,y\n"a\nb",1\nab,2\n'.replace(",", separator))
    assert BoxMuller(log_density="-sum((y-m[g])^2)", vars="m[g]", data=data).names == ("m[a\nb]", "m[ab]")
