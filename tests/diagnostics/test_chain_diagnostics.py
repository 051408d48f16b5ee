"""R-hat, effective sizes and Monte Carlo error agree with ArviZ and with theory."""

import math

import arviz
import numpy as np
import pytest
from scipy import signal

from sampler_cli.diagnostics.chains import Mixing, autocorrelation


def autoregressive(rho, chains, draws, seed=1):
    noise = np.random.default_rng(seed).standard_normal((chains, draws + 200))
    return signal.lfilter([math.sqrt(1 - rho**2)], [1, -rho], noise)[:, 200:]


CHAINS = {
    "independent": autoregressive(0.0, 4, 500),
    "slow": autoregressive(0.95, 4, 1001),
    "antithetic": autoregressive(-0.6, 3, 400),
    "many and short": autoregressive(0.3, 300, 32),
    "very short": autoregressive(0.3, 10, 7),
    "apart": autoregressive(0.2, 4, 300) + np.arange(4)[:, None],
    "unequal spread": autoregressive(0.2, 4, 300) * np.arange(1, 5)[:, None],
    "heavy tails": autoregressive(0.5, 4, 500) / autoregressive(0.5, 4, 500, seed=2),
    "ties": np.round(autoregressive(0.7, 4, 500), 1),
}


@pytest.mark.parametrize("name", CHAINS)
def test_agrees_with_arviz(name):
    draws, mixing = CHAINS[name], Mixing(CHAINS[name])
    assert mixing.r_hat == pytest.approx(arviz.rhat(draws), rel=1e-5)
    assert mixing.ess_bulk == pytest.approx(arviz.ess(draws, method="bulk"), rel=1e-4)
    assert mixing.ess_tail == pytest.approx(arviz.ess(draws, method="tail"), rel=1e-4)
    assert mixing.mcse == pytest.approx(np.ravel(arviz.mcse(draws))[0], rel=1e-4)


def test_effective_size_and_autocorrelation_of_an_autoregression():
    draws = autoregressive(0.8, 8, 20_000)
    assert Mixing(draws).ess_bulk == pytest.approx(draws.size * 0.2 / 1.8, rel=0.1)
    assert autocorrelation(draws)[:5] == pytest.approx(0.8 ** np.arange(5), abs=0.02)


def test_chains_that_disagree_or_never_move_are_flagged():
    assert Mixing(CHAINS["independent"]).r_hat < 1.01 < Mixing(CHAINS["unequal spread"]).r_hat
    assert Mixing(np.repeat([[0.0], [1.0], [3.0]], 50, axis=1)).r_hat == math.inf


def test_chains_too_short_to_tell():
    mixing = Mixing(autoregressive(0.0, 4, 3))
    assert np.isnan([mixing.r_hat, mixing.ess_bulk, mixing.ess_tail, mixing.mcse]).all()


def test_huge_values_do_not_overflow():
    draws = CHAINS["independent"]
    assert Mixing(draws * 1e300).mcse == pytest.approx(Mixing(draws).mcse * 1e300)
