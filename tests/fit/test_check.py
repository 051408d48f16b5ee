"""`check`: right draws pass as often as alpha promises, and wrong ones are caught with the fault named."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special, stats

from sampler_cli import BadInput, Declined, check
from sampler_cli.fit.dependence import find_order, is_spread_evenly
from sampler_cli.fit.rounding import FLOAT16, Rounding
from sampler_cli.fit.single import PAIRED_TESTS, TESTS, judge
from sampler_cli.model import make_density
from sampler_cli.survey.distribution import Distribution

NORMAL = {"density": "exp(-x**2/2)"}
EXPONENTIAL = {"density": "exp(-x)", "domain": "0:"}
TEXTBOOK = {"density": "t**-3.5*exp(-1/(2*t))", "domain": "0:"}
POISSON = {"density": "3**k/k!", "domain": "0:", "discrete": True}
WEIGHTS = {"table": ([0.1, 0.2, 0.7], [1, 2, 1]), "discrete": True}
INTEGERS = {"density": "1", "domain": "0:1999999", "discrete": True}
N = 100_000
SOME = 2**14
GOLDEN_RATIO = (5**0.5 - 1) / 2


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def autoregressive(rng, n, rho, chains=1):
    noise = rng.normal(size=(n // chains, chains))
    noise[1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=0).ravel()


def printed(x, form):
    return np.array([float(form % value) for value in x])


def kept(x, wanted):
    return x[wanted(x)]


def halves(x):
    return x.astype("f2")


def bfloats(x):
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 256) / 256, exponent)


def sobol(rng, n):
    return stats.qmc.Sobol(1, seed=rng).random(n)[:, 0] + 2.0**-32


def test_the_parts_of_alpha_add_up():
    assert sum(part for name, (_, part) in (TESTS | PAIRED_TESTS).items() if name != "support") == pytest.approx(1)


@pytest.mark.parametrize(
    ("request_", "draw", "is_right"),
    [
        (NORMAL, lambda rng: rng.normal(size=10), True),
        (NORMAL, lambda rng: rng.normal(size=400), True),
        (NORMAL, lambda rng: rng.normal(size=400).round(), True),
        (NORMAL, lambda rng: autoregressive(rng, 2000, 0.6, chains=4), True),
        (POISSON, lambda rng: rng.poisson(3, 100) * 1.0, True),
        (NORMAL, lambda rng: rng.normal(0.15, size=400), False),
    ],
)
def test_false_alarms_are_no_more_frequent_than_alpha(rng, request_, draw, is_right):
    distribution, runs, alpha = Distribution(make_density(**request_)), 120, 0.1
    alarms = sum(not judge(draw(rng), distribution, alpha).fits for _ in range(runs))
    assert (alarms <= stats.binom.ppf(0.99, runs, alpha)) == is_right


RIGHT = {
    "plain": (NORMAL, lambda rng: rng.normal(size=N), ""),
    "heavy tail": ({"density": "x**-1.1", "domain": "1:"}, lambda rng: rng.pareto(0.1, N) + 1, ""),
    "on the poles": ({"density": "(x*(1-x))**-0.8", "domain": "0:1"}, lambda rng: rng.beta(0.2, 0.2, N), ""),
    "tiny": ({"density": "exp(-(x/1e-300)**2/2)"}, lambda rng: rng.normal(0, 1e-300, N), ""),
    "decimals": (EXPONENTIAL, lambda rng: rng.exponential(size=N).round(1), "multiples of 0.1"),
    "halves": (NORMAL, lambda rng: rng.normal(0, 2, N).round() / 2, "multiples of 0.5"),
    "digits": (NORMAL, lambda rng: printed(rng.normal(size=N), "%.2g"), "2 significant digits"),
    "past the support": ({"density": "1", "domain": "0:pi"}, lambda rng: rng.uniform(0, np.pi, N).round(3), "0.001"),
    "float32": ({"density": "exp(-(x-1e6)**2/2)"}, lambda rng: rng.normal(1e6, 1, N).astype("f4"), "32-bit"),
    "float32 as text": (
        {"density": "exp(-(x-1e6)**2/2)"},
        lambda rng: printed(rng.normal(1e6, 1, N).astype("f4"), "%s"),
        "32-bit",
    ),
    "float16": (NORMAL, lambda rng: halves(rng.normal(size=N)), "16-bit"),
    "float16 as text": (NORMAL, lambda rng: printed(halves(rng.normal(size=N)), "%s"), "16-bit"),
    "float16 to 4 decimals": (NORMAL, lambda rng: printed(halves(rng.normal(size=N)), "%.4f"), "16-bit"),
    "float16 spelled on its borders": (
        {"density": "exp(-((x-5000)/900)**2/2)"},
        lambda rng: printed(halves(rng.normal(5000, 900, N)), "%s"),
        "16-bit",
    ),
    "decimals as float16": (NORMAL, lambda rng: halves(rng.normal(size=N).round(1)), "16-bit"),
    "bfloat16": (EXPONENTIAL, lambda rng: bfloats(rng.exponential(size=N)), "bfloat16"),
    "integers as float16": (INTEGERS | {"domain": "0:9999"}, lambda rng: halves(rng.integers(0, 10**4, N)), "16-bit"),
    "integers as float32": (
        INTEGERS | {"domain": "0:1e9"},
        lambda rng: rng.integers(0, 10**9, N).astype("f4"),
        "32-bit",
    ),
    "integers to 6 digits": (
        INTEGERS | {"domain": "0:1e8"},
        lambda rng: printed(rng.integers(0, 10**8, SOME), "%g"),
        "6 significant digits",
    ),
    "a rare event": (WEIGHTS | {"table": ([0, 1], [999, 1])}, lambda rng: rng.random(N // 2) < 0.001, ""),
    "weights as float16": (WEIGHTS, lambda rng: halves(rng.choice([0.1, 0.2, 0.2, 0.7], 1000)), ""),
    "integers": (INTEGERS, lambda rng: rng.integers(0, 2_000_000, N), ""),
    "rightly even": (
        {"density": "mod(k,2)==0", "domain": "0:1999", "discrete": True},
        lambda rng: 2 * rng.integers(0, 1000, SOME),
        "",
    ),
    "sticky integers": (
        INTEGERS,
        lambda rng: np.repeat(rng.integers(0, 2_000_000, 1000), rng.geometric(0.05, 1000)),
        "autocorrelation",
    ),
    "chains in a row": (NORMAL, lambda rng: autoregressive(rng, N, 0.9, 4).reshape(-1, 4).T.ravel(), "autocorrelation"),
    "overshooting chain": (NORMAL, lambda rng: autoregressive(rng, N, -0.9), "autocorrelation"),
    "slow hidden variable": (
        NORMAL,
        lambda rng: 0.96 * rng.normal(size=N) + 0.28 * autoregressive(rng, N, 0.99),
        "autocorrelation",
    ),
    "chain": (NORMAL, lambda rng: autoregressive(rng, N, 0.98), "autocorrelation"),
    "short chains": (NORMAL, lambda rng: autoregressive(rng, N, 0.95, 5000), "5,000 interleaved chains"),
    "antithetic": (NORMAL, lambda rng: np.outer(rng.normal(size=N), [1, -1]).ravel(), "autocorrelation"),
    "sorted": (NORMAL, lambda rng: np.sort(rng.normal(size=N)), "sorted"),
    "grouped": (NORMAL, lambda rng: np.partition(rng.normal(size=N), N // 2), "not in random order"),
    "zipf": ({"density": "k**-2", "domain": "1:", "discrete": True}, lambda rng: rng.zipf(2, N), ""),
    "weights": (WEIGHTS, lambda rng: rng.choice([0.1, 0.2, 0.2, 0.7], N).astype("f4"), ""),
    "table": ({"table": ([1, 2, 5], [0, 8, 0])}, lambda rng: rng.triangular(1, 2, 5, N), ""),
}
WRONG = {
    "half": (NORMAL, lambda rng: abs(rng.normal(size=1000)), "no draws below 0, where 50% of the mass is"),
    "cut at 3": (
        TEXTBOOK,
        lambda rng: kept(0.5 / rng.gamma(2.5, size=N), lambda t: t < 3),
        "no draws above 3, where 0.30% of the mass is",
    ),
    "lost peak between two": (
        {"density": "exp(-(abs(x)-20)**2/2)+0.001*exp(-x**2/2)"},
        lambda rng: rng.normal(rng.choice([-20, 20], N)),
        "where 0.050% of the mass is",
    ),
    "outside": (EXPONENTIAL, lambda rng: np.r_[rng.exponential(size=N), -1e-9], "1 draw outside the support"),
    "in a gap": (
        {"density": "abs(x)>1e-3", "domain": "-1:1"},
        lambda rng: rng.uniform(-1, 1, N),
        "outside the support",
    ),
    "stray": (NORMAL, lambda rng: np.r_[rng.normal(size=N), 12], "a draw at 12"),
    "largest float": (NORMAL, lambda rng: [-sys.float_info.max, 5e-324, 1], "a draw at -1.798e308"),
    "clipped": (NORMAL, lambda rng: rng.normal(size=N).clip(None, 3), "between 2.99 and 3,"),
    "shift": (NORMAL, lambda rng: rng.normal(0.03, size=N), "too high"),
    "rounded down": (NORMAL, lambda rng: np.floor(rng.normal(0, 10, N)) / 10, "too low"),
    "scale": (NORMAL, lambda rng: rng.normal(0, 1.02, N), "too widely"),
    "ripple": ({"density": "exp(-x**2/2)*(1+0.05*sin(20*x))"}, lambda rng: rng.normal(size=N), "would be expected"),
    "shifted chains": (NORMAL, lambda rng: autoregressive(rng, N, 0.9, 8) + 0.15, "too high"),
    "sorted": (NORMAL, lambda rng: np.sort(rng.normal(0.1, size=N)), "too high"),
    "stuck": (NORMAL, lambda rng: np.full(100, 0.3), "100 draws between"),
    "shifted float16": (NORMAL, lambda rng: halves(rng.normal(0.03, size=N)), "too high"),
    "only even": (INTEGERS, lambda rng: 2 * rng.integers(0, 10**6, 1000), "are even: 100%"),
    "only even, as float16 could be": (
        INTEGERS | {"domain": "0:3999"},
        lambda rng: 2 * rng.integers(0, 2000, 999),
        "even",
    ),
    "steps of 3": (INTEGERS, lambda rng: 3 * rng.integers(0, 666_666, 1000) + 1, "1 more than a multiple of 3"),
    "steps of 10": (INTEGERS, lambda rng: 10 * rng.integers(0, 200_000, 1000), "are multiples of 10"),
    "steps of 101": (INTEGERS, lambda rng: 101 * rng.integers(0, 19_801, 1000), "are multiples of 101"),
    "a lost last digit": (
        INTEGERS,
        lambda rng: kept(rng.integers(0, 2_000_000, SOME), lambda k: k % 10 != 9),
        "too few draws are 9 more than a multiple of 10: none",
    ),
    "off by one": (POISSON, lambda rng: rng.poisson(3, 1000) + 1, "no draws at or below 0"),
    "fractions": (POISSON, lambda rng: np.r_[rng.poisson(3, 1000), 2.5], "between the integers, such as 2.5"),
    "lost value": (WEIGHTS, lambda rng: rng.choice([0.1, 0.7], 100), "no draws at 0.2"),
}


@pytest.mark.parametrize("case", RIGHT)
def test_right_draws_fit(rng, case):
    request, draw, note = RIGHT[case]
    verdict = check(draw(rng), **request)
    assert verdict.fits
    assert not verdict.findings
    assert note in " ".join(verdict.notes) if note else not verdict.notes


@pytest.mark.parametrize("case", WRONG)
def test_wrong_draws_are_caught_and_the_fault_is_named(rng, case):
    request, draw, finding = WRONG[case]
    verdict = check(draw(rng), **request)
    assert not verdict.fits
    assert finding in "\n".join(verdict.findings)


# Uniform values in orders that are no chain's; or, where values repeat, in orders that cost only what they repeat.
ORDERS = {
    "van der Corput": lambda rng: stats.qmc.Halton(1, scramble=False).random(SOME + 1)[1:, 0],
    "Sobol": lambda rng: sobol(rng, SOME),
    "a later Sobol dimension": lambda rng: stats.qmc.Sobol(2, seed=rng).random(SOME)[:, 1] + 2.0**-32,
    "a later Halton dimension": lambda rng: stats.qmc.Halton(3, seed=rng).random(SOME)[:, 2],
    "Sobol runs": lambda rng: np.concatenate([sobol(rng, 256) for _ in range(SOME // 256)]),
    "golden ratio": lambda rng: (np.arange(SOME) * GOLDEN_RATIO + rng.random()) % 1,
    "grid by columns": lambda rng: ((np.arange(SOME) + 0.5) / SOME).reshape(64, -1).T.ravel(),
    "strata": lambda rng: ((np.arange(128)[:, None] + rng.random((128, SOME // 128))) / 128).ravel(),
    "2 sorted pieces": lambda rng: np.sort(rng.random((2, SOME // 2))).ravel(),
    "512 sorted pieces": lambda rng: np.sort(rng.random((512, SOME // 512))).ravel(),
    "antithetic halves": lambda rng: np.r_[(u := rng.random(SOME // 2)), 1 - u],
    "one run twice": lambda rng: np.tile(rng.random(SOME // 2), 2),
}


@pytest.mark.parametrize("order", ORDERS)
def test_the_order_of_the_draws_does_not_hide_a_wrong_scale(rng, order):
    x, distribution = special.ndtri(ORDERS[order](rng)), Distribution(make_density(**NORMAL))
    right = judge(x, distribution, 1e-4)
    assert right.fits
    assert right.effective_size > 0.4 * SOME
    assert not judge(1.1 * x, distribution, 1e-4).fits


@pytest.mark.parametrize("per_value", [1e-9, 1, 4, 100])
def test_only_quasi_random_draws_are_spread_evenly(rng, per_value):
    with np.errstate(invalid="ignore"):
        assert not is_spread_evenly(np.sort(np.rint(rng.random(N) * N / per_value)))
    assert is_spread_evenly(np.sort(special.ndtri(sobol(rng, 1024))))


@pytest.mark.parametrize(
    "offset",
    [
        lambda t: 0.3 * (t > 0.5),
        lambda t: 1.0 * (abs(t - 0.35) < 0.05),
        lambda t: 3.0 * (abs(t - 0.705) < 0.005),
        lambda t: 1.0 * (np.arange(N) % 10 == 3),
        lambda t: 0.2 * t,
        lambda t: 0.5 * np.sin(40 * np.pi * t),
    ],
    ids=["1 shard in 2", "1 in 10", "1 in 100", "every tenth row", "drift", "cycle"],
)
def test_a_bad_shard_or_a_drift_is_not_taken_for_a_chain(rng, offset):
    verdict = check(rng.normal(size=N) + offset(np.linspace(0, 1, N)), **NORMAL)
    assert not verdict.fits
    assert verdict.effective_size == N


def rippled(rng, x, wave):
    return x[2 * rng.random(len(x)) < 1 + wave(x)]


@pytest.mark.parametrize(
    ("request_", "smooth", "wave", "record"),
    [
        ({"density": "1+cos(x)", "domain": "0:1e4"}, lambda rng: rng.uniform(0, 1e4, SOME), np.cos, np.asarray),
        ({"density": "1+cos(x)", "domain": "0:1e4"}, lambda rng: rng.uniform(0, 1e4, SOME), np.cos, np.round),
        (
            {"density": "exp(-x**2/2)*(1+0.2*sin(500*x))"},
            lambda rng: rng.normal(size=SOME),
            lambda x: 0.2 * np.sin(500 * x),
            halves,
        ),
        (
            {"density": "1+0.3*cos(k)", "domain": "0:9999", "discrete": True},
            lambda rng: rng.integers(0, 10_000, SOME),
            lambda k: 0.3 * np.cos(k),
            np.asarray,
        ),
        (
            {"table": (np.arange(5000) / 4, 1 + 0.3 * np.cos(np.arange(5000))), "discrete": True},
            lambda rng: rng.integers(0, 5000, SOME) / 4,
            lambda x: 0.3 * np.cos(4 * x),
            np.asarray,
        ),
    ],
    ids=["plain", "rounded", "faint", "mass function", "weights"],
)
def test_lost_ripples_are_caught_and_kept_ones_pass(rng, request_, smooth, wave, record):
    distribution = Distribution(make_density(**request_))
    assert judge(record(rippled(rng, smooth(rng), wave)).astype(float), distribution, 1e-4).fits
    lost = judge(record(smooth(rng)).astype(float), distribution, 1e-4)
    assert (lost.test, lost.fits) == ("log density", False)
    assert "troughs" in lost.findings[0]


def test_ripples_that_are_too_deep_are_caught(rng):
    verdict = check(rippled(rng, rng.uniform(0, 1e4, SOME), np.cos), "1+0.5*cos(x)", domain="0:1e4")
    assert "crests" in verdict.findings[0]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-6e4, 6e4) | st.sampled_from([-2.0, -1.0, 0.0, 0.5, 1.0, 1024.0]), st.sampled_from([-1, 1]))
def test_borders_lie_halfway_between_16_bit_floats(x, side):
    value = np.float16(x)
    halfway = (float(value) + float(np.nextafter(value, np.float16(side * np.inf)))) / 2
    with np.errstate(all="ignore"):
        assert Rounding(floats=FLOAT16).border(np.array([x]), side) == halfway


def test_the_p_value_of_a_missing_tail_is_its_closed_form(rng):
    x = abs(rng.normal(size=40))
    assert check(x, **NORMAL).p_value == pytest.approx(2 * stats.norm.sf(x.min()) ** 40 / TESTS["missing tail"][1])


def test_the_effective_size_of_interleaved_chains_is_its_closed_form(rng):
    verdict = check(autoregressive(rng, N, 0.8, chains=10), **NORMAL)
    assert verdict.effective_size == pytest.approx(N * (1 - 0.8) / (1 + 0.8), rel=0.15)


def test_the_textbook_chain_is_caught_without_its_tail(rng):
    proposals, chain = 3 - 3 * rng.random(N), [0.3]
    log = -3.5 * np.log(0.3) - 0.5 / 0.3
    for t, log_t, luck in zip(
        proposals, -3.5 * np.log(proposals) - 0.5 / proposals, rng.exponential(size=N), strict=True
    ):
        now, log = (t, log_t) if luck > log - log_t else (chain[-1], log)
        chain.append(now)
    assert check(chain, TEXTBOOK["density"], domain="0:3").fits
    assert "no draws above 3" in check(chain, **TEXTBOOK).findings[0]


def test_slow_chains_that_take_turns_are_always_recognised(rng):
    for _ in range(100):
        x = autoregressive(rng, 1000, 0.99, chains=4)
        assert find_order(x, np.sort(x)).chain.effective_size < 50


def test_a_faint_but_long_memory_is_always_recognised(rng):
    for _ in range(100):
        x = 0.95 * rng.normal(size=10_000) + 0.3 * autoregressive(rng, 10_000, 0.99)
        assert find_order(x, np.sort(x)).chain


def test_a_pass_that_would_mean_nothing_is_declined(rng):
    with pytest.raises(Declined, match="correlated"):
        check(autoregressive(rng, 10_000, 0.9999), **NORMAL)
    with pytest.raises(Declined, match="worth only about"):
        check(autoregressive(rng, 14_000, 0.99) + 0.3, **NORMAL)
    with pytest.raises(Declined, match="parts of the run disagree"):
        check(autoregressive(rng, N, 0.5) + 0.3 * (np.arange(N) < N / 4), **NORMAL)
    with pytest.raises(Declined, match="parts of the run disagree"):
        check(rng.normal(size=N) + np.repeat(0.5 * (rng.permutation(100) < 20), N // 100), **NORMAL)
    with pytest.raises(Declined, match="at least 18 draws"):
        check(abs(rng.normal(size=10)), **NORMAL)
    with pytest.raises(Declined, match="rounded so coarsely"):
        check(rng.integers(0, 2, 1000), "1", domain="0:1")


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (npy(np.array([{}, 1.0], dtype=object)), "Python objects"),
        (npy(np.zeros(100))[:-8], "cut short"),
        (npy(np.zeros(100))[:20], "damaged"),
        (npy(np.zeros(3)) * 2, "more follows"),
        (npy(np.zeros(3, complex)), "real numbers"),
        (npy(np.zeros(0)), "no draws"),
        (npy(np.zeros((5, 2))), "--columns"),
        (npy(np.array([0, np.nan])), "draw 2 is nan"),
        (b"x\n0.5\nnan\n", "line 3"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, says):
    (tmp_path / "draws").write_bytes(content)
    with pytest.raises(BadInput, match=says):
        check(tmp_path / "draws", **NORMAL)


@pytest.mark.parametrize("alpha", [0, 1, float("nan")])
def test_alpha_is_a_probability(alpha):
    with pytest.raises(BadInput, match="--alpha"):
        check([0.5], alpha=alpha, **NORMAL)


def test_columns_are_shared_between_the_draws_and_a_table(rng, tmp_path):
    (tmp_path / "table.csv").write_text("x,f,g\n0,1,0\n1,1,1\n")
    draws = np.c_[rng.random(1000), np.sqrt(rng.random(1000))]
    for columns, fits in (([1, "x", "f"], True), ([2, "x", "g"], True), ([1, "x", "g"], False)):
        assert check(draws, table=tmp_path / "table.csv", columns=columns).fits == fits


def command(*arguments, stdin):
    program = [sys.executable, "-c", "from sampler_cli.cli.main import main; main()", "check", *arguments]
    return subprocess.run(program, input=stdin, capture_output=True, check=False)


def test_the_command_reads_a_pipe_and_sets_its_status(rng, tmp_path):
    x = rng.standard_cauchy(2000)
    right = command("--density", "1/(1+x**2)", "--json", stdin=npy(x))
    assert (right.returncode, json.loads(right.stdout)["n"]) == (0, 2000)
    text = "\n".join(map(str, abs(x))).encode()
    wrong = command("-", "--density", "1/(1+x**2)", "--plot", str(tmp_path / "fit.svg"), stdin=text)
    assert (wrong.returncode, wrong.stderr) == (1, b"")
    assert b"no draws below 0" in wrong.stdout
    assert b"<svg" in (tmp_path / "fit.svg").read_bytes()


@pytest.mark.parametrize("case", ["outside", "stuck", "off by one", "lost value"])
def test_misfits_can_be_plotted(rng, case):
    from sampler_cli.plots.fit import plot_fit

    request, draw, _ = WRONG[case]
    plot_fit(file := io.BytesIO(), "png", check(draw(rng), **request))
    assert file.getvalue().startswith(b"\x89PNG")
