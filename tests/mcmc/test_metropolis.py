"""The sampler's contract: shapes, seeds, the choices that a user may fix, and the command."""

import json
import pickle
import subprocess
import sys

import arviz
import numpy as np
import pandas
import pytest
from scipy import stats

from sampler_cli import BadInput, Declined, Metropolis
from sampler_cli.mcmc import budget, gate, target
from sampler_cli.mcmc import run as runs

NORMAL = {"log_density": "-(x**2+(y-5)**2/4)/2", "vars": ["x", "y"]}
# Neither normal nor few enough for boxes, so it takes chains. y is Student's t with 9 degrees.
CHAINED = {"density": "(1+(x**2+y**2+z**2+v**2+w**2)/9)**-7", "vars": "x,y,z,v,w"}
TEXTBOOK = {"density": "t**-3.5*exp(-1/(2*t))", "domain": "0:3", "proposal": "uniform(0,3)"}
TWO_PEAKS = {"density": "exp(-x**2/2)+3*exp(-(x-50)**2/2)"}
LEVEL = 1e-4


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(budget, "BUDGET", 2e8)


def command(*args, cwd):
    code = "from sampler_cli.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", code, "metropolis", *args], cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize("n", [0, 1, 10, 1003])
def test_shapes(n):
    assert Metropolis("exp(-x**2)").sample(n, seed=1).shape == (n,)
    run = Metropolis(**NORMAL, with_chain=True).run(n, seed=1)
    assert sum(block.size for block in run) == 4 * n
    assert len(run.diagnostics.variables) == (2 if n else 0)


def test_the_same_seed_gives_the_same_rows(monkeypatch):
    monkeypatch.setattr(target, "PIECE", 5e4)
    sampler = Metropolis(**CHAINED)
    rows = sampler.sample(2000, seed=1, jobs=1)
    assert np.array_equal(rows, np.concatenate(list(sampler.blocks(2000, seed=1, jobs=2))))
    assert np.array_equal(rows, pickle.loads(pickle.dumps(sampler)).sample(2000, seed=1))
    assert np.array_equal(rows, Metropolis(**CHAINED, with_chain=True).sample(2000, seed=1)[:, 2:])
    assert not np.isin(rows, sampler.sample(2000, seed=2)).any()


def test_shards_are_independent_runs():
    sampler = Metropolis(**NORMAL, with_chain=True)
    first, second = (np.concatenate(list(sampler.blocks(1001, seed=1, shard=(k, 2)))) for k in (1, 2))
    assert (len(first), len(second)) == (500, 501)
    assert not np.isin(first[:, 2], second[:, 2]).any() and not np.isin(first[:, 0], second[:, 0]).any()


def test_a_prefix_of_an_endless_run_is_a_fair_sample():
    block = next(Metropolis(**NORMAL).blocks(1e12, seed=1))
    assert block.nbytes < 2**22
    assert stats.kstest(block[:1000, 1], stats.norm(5, 2).cdf).pvalue > LEVEL


def test_the_textbook_chain_is_given_as_it_is():
    with pytest.warns(UserWarning, match="leave out --thin"):
        rows = Metropolis(**TEXTBOOK, start=0.3, chains=1, thin=1, burn_in=0).sample(100_000, seed=1)
    law = stats.invgamma(2.5, scale=0.5)
    assert 0.1 < np.mean(np.diff(rows) != 0) < 0.25
    assert stats.kstest(rows[::40], lambda t: law.cdf(t) / law.cdf(3)).pvalue > LEVEL


@pytest.mark.parametrize(
    "choices",
    [
        {"start": "y=-40,x=pi"},
        {"start": [3, 3], "proposal": "normal"},
        {"step": 1e-3},
        {"step": "1.5,3", "proposal": "normal", "chains": 50},
        {"chains": 3000, "burn_in": 0},
    ],
    ids=str,
)
def test_fixed_choices_leave_the_rest_automatic(choices):
    run = Metropolis(**NORMAL, **choices).run(3000, seed=1)
    rows = np.concatenate(list(run))
    assert run.chains == choices.get("chains", run.chains) and not run.warnings
    assert stats.kstest(rows[:, 1], stats.norm(5, 2).cdf).pvalue > LEVEL


@pytest.mark.parametrize("choices", [{"start": "30,-30,2,0,1"}, {"step": 0.5, "chains": 60}, {"chains": 2500}], ids=str)
def test_fixed_choices_beside_automatic_chains(choices):
    rows = Metropolis(**CHAINED, **choices).sample(2500, seed=1)
    assert stats.kstest(rows[:, 1], stats.t(9).cdf).pvalue > LEVEL


def test_rows_that_break_the_promise_are_drawn_again_or_refused(monkeypatch):
    """The pilot is made to pass a walk at a spacing that is far too short."""
    monkeypatch.setattr("sampler_cli.mcmc.plan.judge", lambda watched: gate.Verdict())
    run = Metropolis(**NORMAL, proposal="normal").run(5000, seed=1)
    assert run.thin == 1 and sum(map(len, run)) == 5000 and run.thin > 2
    assert min(min(each.ess_bulk, each.ess_tail) for each in run.diagnostics.variables.values()) >= 2500
    monkeypatch.setattr(runs, "ATTEMPTS", 1)
    with pytest.raises(Declined, match="in the rows drawn"):
        next(Metropolis(**NORMAL, proposal="normal").blocks(5000, seed=1))


def test_integers_come_as_integers():
    rows = Metropolis("1/k!", domain="0:", discrete=True).sample(4000, seed=1)
    assert rows.dtype == np.int64 and np.mean(rows == 0) == pytest.approx(np.exp(-1), abs=0.03)


def test_modes_are_printed_to_the_digits_that_are_known():
    run = Metropolis("dnorm(x,-20.01234,2)*dnorm(y,1.2345678,0.002)+3*dnorm(x,20.01234,2)*dnorm(y,2,0.002)", vars="x,y")
    lines = dict(run.run(0, seed=1).summary())
    assert lines["modes"].startswith("2 found: x = 20, y = 2 (7") and "x = -20, y = 1.235 (2" in lines["modes"]
    assert float(lines["log C"].split()[0]) == pytest.approx(np.log(4), abs=0.03)


def test_a_mode_where_the_formula_is_0_over_0():
    modes = Metropolis("sin(x)^2/x^2", domain="-10:10").run(0, seed=1).diagnostics.modes
    assert modes[0].place == pytest.approx([0], abs=1e-4) and modes[0].weight == pytest.approx(0.934, abs=0.001)


def test_a_start_in_one_peak_still_gives_both():
    assert np.mean(Metropolis(**TWO_PEAKS, start=0).sample(4000, seed=1) > 25) == pytest.approx(0.75, abs=0.03)


@pytest.mark.usefixtures("small_budget")
def test_a_walk_that_cannot_cross_is_declined_unless_thin_is_given():
    with pytest.raises(Declined, match=r"(?s)did not converge.*Leave out --proposal"):
        Metropolis(**TWO_PEAKS, proposal="normal", step=1, start=0, chains=1).sample(100, seed=1)
    with pytest.warns(UserWarning, match="did not converge"):
        assert Metropolis(**TWO_PEAKS, step=1, start=0, chains=1, thin=20).sample(100, seed=1).max() < 25


def test_a_burn_in_too_short_for_the_start_is_declined():
    with pytest.raises(Declined, match="Try --burn-in"):
        Metropolis("exp(-x**2/2)", proposal="normal", start=500, burn_in=0).sample(1000, seed=1)


@pytest.mark.parametrize(
    ("request_", "says"),
    [
        (TEXTBOOK | {"domain": "0:"}, r"(?s)0\.30% of the mass.*--domain 0:3"),
        (TEXTBOOK | {"start": 4}, "outside the domain"),
        (TEXTBOOK | {"step": 1}, "uniform proposal has none"),
        (TEXTBOOK | {"proposal": "uniform(3,0)"}, "lower one first"),
        (TEXTBOOK | {"proposal": "cauchy"}, "normal or uniform"),
        (NORMAL | {"proposal": "uniform(-9,9)"}, "--domain x=-9:9"),
        (NORMAL | {"start": "1,2,3"}, "one value for each"),
        (NORMAL | {"start": "x=1,z=2"}, "one value for each"),
        (NORMAL | {"start": "inf"}, "finite"),
        (NORMAL | {"step": 0}, "above zero"),
        (NORMAL | {"chains": 0}, "--chains"),
        (NORMAL | {"thin": 1.5}, "--thin"),
        ({"density": "x**2+y**2<1", "vars": "x,y", "start": "1,1"}, "zero.* at the start"),
        ({"density": "exp(-chain**2)", "with_chain": True}, "'chain'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(request_, says):
    with pytest.raises(BadInput, match=says):
        Metropolis(**request_)


def test_the_command_writes_what_arviz_loads(tmp_path):
    args = "--vars x,y -n 2000 --seed 1 --with-chain -o d.csv --report r.json --plot p.png --plot-chain c.svg"
    done = command("--log-density", NORMAL["log_density"], *args.split(), cwd=tmp_path)
    assert done.returncode == 0 and not done.stdout and "R-hat" in done.stderr
    assert (tmp_path / "p.png").read_bytes()[1:4] == b"PNG" and "<svg" in (tmp_path / "c.svg").read_text()

    table = pandas.read_csv(tmp_path / "d.csv")
    rows = np.loadtxt(tmp_path / "d.csv", delimiter=",", skiprows=1, usecols=(2, 3))
    assert np.array_equal(rows, Metropolis(**NORMAL).sample(2000, seed=1))
    summary = arviz.summary(table.set_index(["chain", "draw"]).to_xarray(), round_to="none")
    for name, ours in json.loads((tmp_path / "r.json").read_text())["diagnostics"]["variables"].items():
        for key in ("mean", "sd", "r_hat", "ess_bulk", "ess_tail"):
            assert ours[key] == pytest.approx(summary.loc[name, key], rel=1e-4)


def test_the_command_leaves_no_rows_when_it_refuses(tmp_path):
    done = command("--log-density", "-(x+0.3*y)**2", "--vars", "x,y", "-o", "d.csv", "--seed", "1", cwd=tmp_path)
    assert done.returncode in (2, 3) and "integral is infinite" in done.stderr and not any(tmp_path.iterdir())


def test_a_quiet_command_still_warns(tmp_path):
    done = command("--density", "exp(-x**2)", "--step", "0.01", "--thin", "1", "-n", "5", "-q", cwd=tmp_path)
    assert done.returncode == 0 and done.stderr.startswith("Warning") and len(done.stdout.split()) == 6
