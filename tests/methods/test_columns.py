"""Derived and selected columns, with every method."""

from functools import partial

import numpy as np
import pytest

from sampler_cli import BadInput, BoxMuller, Inversion, Metropolis, RatioOfUniforms, Transform

BELL = "exp(-x^2/2)"
METHODS = {
    "rou": partial(RatioOfUniforms, BELL),
    "table": partial(RatioOfUniforms, table=([-1, 0, 2], [0, 2, 0]), vars="x"),
    "box-muller": partial(BoxMuller, mean=1),
    "gaussian": partial(BoxMuller, BELL),
    "invert": partial(Inversion, BELL, points="sobol"),
    "transform": partial(Transform, "x=log(u/v)"),
    "metropolis": partial(Metropolis, BELL),
}


@pytest.mark.parametrize("name", METHODS)
def test_derived_columns_leave_the_draws_alone(name):
    x = METHODS[name]().sample(500, seed=1)
    sampler = METHODS[name](derive={"y": "k*x^2", "z": "y+x"}, params={"k": 3}, select="z,x")
    assert sampler.names == ("z", "x")
    rows = sampler.sample(500, seed=1)
    assert np.array_equal(rows[:, 1], x)
    assert rows[:, 0] == pytest.approx(3 * x**2 + x)
    assert sampler.marginal("z") is None


@pytest.mark.parametrize("name", ["rou", "box-muller", "transform", "metropolis"])
def test_a_derived_value_that_is_not_finite_stops_the_run(name):
    with pytest.raises(BadInput, match=r"y = .* has no real value at \w = "):
        METHODS[name](derive="y=log(x)").sample(500, seed=1)


def test_chains_are_diagnosed_by_the_columns_written():
    sampler = Metropolis(log_density="-sum(z^2)/2", vars="z[2]", derive="t=10+2*z", select="t", with_chain=True)
    run = sampler.run(2000, seed=1)
    rows = np.concatenate(list(run))
    assert run.names == ("chain", "draw", "t[1]", "t[2]")
    assert list(run.report()["variables"]) == ["t[1]", "t[2]"]
    found = run.diagnostics.variables["t[2]"]
    assert found.mean == pytest.approx(rows[:, 3].mean(), abs=0.02)
    assert found.mean == pytest.approx(10, abs=5 * found.mcse)
    assert found.r_hat < 1.02


def test_selecting_a_definition_says_how_to_write_it():
    with pytest.raises(BadInput, match="--derive r=r"):
        RatioOfUniforms("r = x^2; exp(-r)", select="r")
    x, r = RatioOfUniforms("r = x^2; exp(-r)", derive="r=r").sample(5, seed=1).T
    assert r == pytest.approx(x**2)
