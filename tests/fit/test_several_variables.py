"""`check --vars`: right rows pass, and wrong ones are caught with the fault named, their dependence included."""

import contextlib
import io
import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special, stats

from sampler_cli import BadInput, Declined, Inversion, Metropolis, RatioOfUniforms, check
from sampler_cli.files.samples import read_samples
from sampler_cli.fit import joint
from sampler_cli.fit.counts import log_hypergeometric_tail

N = 10_000
CORRELATED = {"density": "exp(-(x**2-x*y+y**2)/1.5)", "vars": "x,y"}
DISC = {"density": "x**2+y**2 < 1", "vars": "x,y"}
FAR = {"density": "exp(-((x-1e6)**2-(x-1e6)*y+y**2)/1.5)", "vars": "x,y"}
INPUTS = {"density": "exp(-x**2/2-y)", "vars": "x,y,z", "domain": ["y=0:", "z=0:1"]}
COUNTS = {"density": "x**(k+2)*exp(-2*x)/k!", "vars": "x,k", "integers": "k", "domain": ["x=0:", "k=0:"]}
PEAKS = {"density": "exp(-(x**2+y**2)/2)+0.005*exp(-((x-100)**2+(y-100)**2)/2)", "vars": "x,y"}


def normals(size):
    names = [f"x{i}" for i in range(size)]
    return {"log_density": f"-({'+'.join(f'{name}**2' for name in names)})/2", "vars": names}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def mixed(z, rho=0.5):
    return np.c_[z[:, 0], rho * z[:, 0] + math.sqrt(1 - rho**2) * z[:, 1]]


def correlated(rng, rho=0.5, n=N):
    return mixed(rng.normal(size=(n, 2)), rho)


def chains(rng, memory, rho=0.5):
    noise = rng.normal(size=(N // 4, 4, 2))
    noise[1:] *= math.sqrt(1 - memory**2)
    return mixed(signal.lfilter([1], [1, -memory], noise, axis=0).reshape(N, 2), rho)


def disc(rng, hole=0.0):
    z = np.sqrt(rng.uniform(hole**2, 1, N)) * np.exp(2j * np.pi * rng.random(N))
    return np.c_[z.real, z.imag]


def counts(rng):
    rate = rng.gamma(3, size=N)
    return np.c_[rate, rng.poisson(rate)]


def inputs(rng):
    return np.c_[rng.normal(size=N), rng.exponential(size=N), rng.random(N)]


def sobol(rng, size):
    return special.ndtri(stats.qmc.Sobol(size, seed=rng).random_base2(12) + 2.0**-32)


def parity(rng):
    rows = rng.normal(size=(2000, 8))
    rows[:, 6] = np.copysign(rows[:, 6], rows[:, 1] * rows[:, 4])
    return rows


def student_copula(rng):
    return special.ndtri(special.stdtr(4, correlated(rng, 0.507) / np.sqrt(rng.chisquare(4, (N, 1)) / 4)))


def shuffled(rng, rows):
    return np.c_[rows[:, 0], rng.permutation(rows[:, 1])]


RIGHT = {
    "few": (CORRELATED, lambda rng: correlated(rng, n=40), "only a gross fault"),
    "whole numbers": (CORRELATED, lambda rng: correlated(rng).round(), "whole numbers"),
    "rounded twice": (
        FAR,
        lambda rng: (correlated(rng) + np.array([1e6, 0])).astype("f4").astype("f8").round(1),
        "32-bit",
    ),
    "rounded out of the support": (DISC, lambda rng: disc(rng).round(1), "rounding"),
    "integers": (COUNTS, counts, ""),
    "independent": (INPUTS, lambda rng: inputs(rng).astype("f4"), "32-bit"),
    "chains": (CORRELATED, lambda rng: chains(rng, 0.9), "4 interleaved chains"),
    "sobol": (normals(4), lambda rng: sobol(rng, 4), "not in random order"),
}
WRONG = {
    "lost peak": (PEAKS, lambda rng: rng.normal(size=(N, 2)), r"no draws with [xy] > \d.*where 0\.[45]\d% of the mass"),
    "peak lost by a chain": (PEAKS, lambda rng: chains(rng, 0.3, 0.0), "with [xy] > "),
    "shuffled": (COUNTS, lambda rng: shuffled(rng, counts(rng)), "x and k depend on each other too little"),
    "correlation": (CORRELATED, lambda rng: correlated(rng, 0.55, 2 * N), "x and y depend on each other too much"),
    "sign": (CORRELATED, lambda rng: correlated(rng, -0.5, 300), "in the wrong direction"),
    "copula": (CORRELATED, student_copula, "would be expected"),
    "parity": (normals(8), parity, "no draws with .*x1.* and .*x4.* and .*x6"),
    "not independent": (normals(2), lambda rng: correlated(rng, 0.1), "x0 and x1 depend on each other too much"),
    "cut": (CORRELATED, lambda rng: (rows := correlated(rng))[rows.sum(axis=1) < 4.5], "no draws with x.* > "),
    "swapped": (INPUTS, lambda rng: inputs(rng)[:, [0, 2, 1]], "in z, .* outside the support"),
    "ring": (DISC, lambda rng: disc(rng, 0.1), "no draws with -0.* < x < 0.* and -0.* < y < 0"),
    "outside": (DISC, lambda rng: np.r_[disc(rng), [[0.8, 0.7]]], "1 draw outside the support"),
    "fraction": (COUNTS, lambda rng: np.r_[counts(rng), [[2.1, 1.5]]], "outside the support.*k = 1.5"),
    "stray": (CORRELATED, lambda rng: np.r_[correlated(rng), [[6, -6]]], "a draw at x = 6, y = -6"),
    "chains": (CORRELATED, lambda rng: chains(rng, 0.5, 0.65), "too much"),
    "sobol": (normals(4), lambda rng: 1.1 * sobol(rng, 4), "too widely|would be expected"),
    "constant": (CORRELATED, lambda rng: np.full((500, 2), 0.123), "no draws"),
    "huge": (CORRELATED, lambda rng: 1e307 * correlated(rng, n=500), "outside the support"),
}


@pytest.mark.parametrize("case", RIGHT)
def test_right_rows_fit(rng, case):
    request, draw, note = RIGHT[case]
    verdict = check(draw(rng), **request)
    assert verdict.p_value > 0.01
    assert note in "".join(verdict.notes)


@pytest.mark.parametrize("case", WRONG)
def test_wrong_rows_are_caught_and_explained(rng, case):
    request, draw, says = WRONG[case]
    verdict = check(draw(rng), **request)
    assert not verdict.fits
    assert re.search(says, verdict.findings[0])


def test_a_wrong_dependence_is_named_before_the_stray_rows_that_it_makes(rng):
    verdict = check(correlated(rng, 0.0, 2000), "exp(-(x**2-1.98*x*y+y**2)/0.0398)", vars="x,y")
    assert "x and y depend on each other too little" in verdict.findings[0]


@pytest.mark.filterwarnings("ignore:a pilot run")
def test_the_chains_of_metropolis_fit_their_own_density_only():
    rows = Metropolis(**CORRELATED, proposal="normal", thin=1, chains=4).sample(2 * N, 1)
    verdict = check(rows, **CORRELATED)
    assert verdict.fits
    assert verdict.effective_size < N / 2
    assert not check(rows, "exp(-(x**2-0.6*x*y+y**2)/1.82)", vars="x,y").fits  # a correlation of 0.3


@pytest.mark.parametrize("seed", [1, 3])
def test_quasi_random_rows_keep_their_full_worth(seed):
    request = normals(2)
    for rows in (Inversion(**request, points="sobol").sample(4096, seed), sobol(np.random.default_rng(seed), 2)):
        verdict = check(rows, **request)
        assert verdict.fits
        assert verdict.effective_size == len(rows)
    assert not check(1.1 * rows, **request).fits


def test_false_alarms_are_no_more_frequent_than_alpha(rng):
    sampler = RatioOfUniforms(**CORRELATED)
    alarms = sum(not joint.judge_rows(list(correlated(rng, n=200).T), sampler, 0.2) for _ in range(25))
    assert alarms <= 5
    assert sum(part for _, part in joint.TESTS.values()) + joint.COLUMNS_PART + joint.STRAY_PART == pytest.approx(1)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 300), st.integers(1, 3000), st.floats(0, 1), st.floats(0, 1))
def test_the_tail_bound_holds_for_fishers_test(n, m, own_share, other_share):
    a, b = round(own_share * n), round(other_share * m)
    law = stats.hypergeom(n + m, n, a + b)
    exact = law.logsf(a - 1) if a * m >= b * n else law.logcdf(a)
    bound = log_hypergeometric_tail(a, n, b, m)
    assert exact - 1e-8 <= bound <= exact + (0.2 if exact < -10 else 2)


def test_no_pass_is_given_where_half_of_the_mass_could_be_missing(rng):
    for n in range(22, 36, 2):
        rows = correlated(rng, n=n)
        with contextlib.suppress(Declined):
            assert not check(rows * np.sign(rows[:, :1]), **CORRELATED)
    with pytest.raises(Declined, match="Give at least"):
        check(correlated(rng, n=20), **CORRELATED)
    with pytest.raises(Declined, match="correlated"):
        check(chains(rng, 0.999), **CORRELATED)
    with pytest.raises(Declined, match="draws of z are rounded so coarsely"):
        check(np.c_[inputs(rng)[:500, :2], rng.integers(0, 2, 500)], **INPUTS)


def test_a_density_without_exact_draws_is_declined(rng):
    request = normals(12)
    with pytest.raises(Declined, match=r"exact draws.*12 variables"):
        check(rng.normal(size=(100, 12)), log_density=f"-({request['log_density']})**2", vars=request["vars"])


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("chain,y,note,a[new]\n0,2,u,1\n1,4,v,3\n", None),
        ("p,q\n1,2\n3,4\n", None),
        ("1 2\n3 4\n", None),
        ("p,q,r\n2,0,1\n4,0,3\n", ["r", 1]),
    ],
)
def test_columns_are_taken_by_name_or_else_in_order(tmp_path, text, columns):
    (tmp_path / "rows").write_text(text)
    assert np.array_equal(read_samples(tmp_path / "rows", ["a[new]", "y"], columns), [[1, 3], [2, 4]])


def test_named_columns_in_memory_are_taken_by_name():
    named = {"y": [2, 4], "label": ["u", "v"], "x": [1, 3]}
    for source in (named, np.rec.fromarrays(list(named.values()), names=list(named))):
        assert np.array_equal(read_samples(source, ["x", "y"], None), [[1, 3], [2, 4]])


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ({"y": [1], "z": [1], "w": [1]}, "no column is called x"),
        (np.ones((5, 2)), "have only column1, column2"),
        (np.ones((5, 4)), "3 are needed"),
        (np.ones((4, 5, 3)), r"reshape\(-1, 3\)"),
        ({"x": [1], "y": [1], "z": [1, 2]}, "one length"),
        ([[1, 2, 3], [1, np.nan, 3]], "draw 2 of y is nan"),
    ],
)
def test_unclear_columns_are_refused(source, says):
    with pytest.raises(BadInput, match=says):
        check(source, **INPUTS)


def test_a_file_is_read_by_its_header_whatever_the_order(rng, tmp_path):
    x, k = counts(rng)[:1000].T
    path = tmp_path / "rows.csv"
    np.savetxt(path, np.c_[k, np.arange(1000), x], "%.6g", ",", header="k,row,x", comments="")
    assert check(path, **COUNTS).fits
    assert not check(path, **COUNTS, columns="k,x").fits


def test_the_command_reads_a_pipe_and_plots(rng, tmp_path):
    np.save(file := io.BytesIO(), disc(rng, 0.3))
    options = ["--density", DISC["density"], "--vars", "x,y", "--json", "--plot", str(tmp_path / "fit.png")]
    command = [sys.executable, "-m", "sampler_cli", "check", *options]
    done = subprocess.run(command, input=file.getvalue(), capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (1, b"")
    assert json.loads(done.stdout)["places"][0].keys() == {"x", "y"}
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
