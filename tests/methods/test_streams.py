"""Different requests are independent even with one seed, unless they name one stream."""

import numpy as np
import pytest
from scipy import stats

from sampler_cli import BadInput, BoxMuller, Inversion, Metropolis, RatioOfUniforms, Transform

N = 10_000
PAIRS = {
    "rou": lambda k: RatioOfUniforms("exp(-k*x^2)", params={"k": k}),
    "domain": lambda k: RatioOfUniforms("exp(-x)", domain=(0, 20 + k)),
    "invert": lambda k: Inversion(f"exp(-abs(x)^{k})"),
    "sobol": lambda k: Inversion(f"exp(-abs(x)^{k})", points="sobol"),
    "stratified": lambda k: Inversion(f"exp(-abs(x)^{k})", points="stratified"),
    "box-muller": lambda k: BoxMuller(std=k),
    "transform": lambda k: Transform("-log(u)/k", params={"k": k}),
    "transform's names": lambda k: Transform(f"x{k}=-log(u)"),
}


@pytest.mark.parametrize("name", PAIRS)
def test_one_seed_gives_independent_runs_and_one_stream_does_not(name):
    samplers = PAIRS[name](1), PAIRS[name](2)
    assert abs(stats.spearmanr(*(each.sample(N, seed=1) for each in samplers)).statistic) < 7 / N**0.5
    assert stats.spearmanr(*(each.sample(N, seed=1, stream="a") for each in samplers)).statistic > 0.5


def test_one_stream_gives_the_same_quantiles_whatever_the_request():
    p = Transform("u").sample(200_000, seed=1, stream="a")
    x = Inversion("exp(-x)", domain="0:").sample(200_000, seed=1, stream="a")
    assert np.abs(stats.expon.cdf(x) - p).max() < 1e-9
    assert not np.isin(Transform("u").sample(99, seed=1, stream="b"), p).any()
    assert not np.isin(Transform("u").sample(99, seed=2, stream="a"), p).any()


def test_chains_are_keyed_in_the_same_way():
    def rows(name, **keywords):
        return Metropolis(f"exp(-{name}^2)").sample(50, seed=1, **keywords)

    assert not np.isin(rows("x"), rows("y")).any()
    assert np.array_equal(rows("x", stream="a"), rows("y", stream="a"))


def test_a_generator_is_a_seed_and_moves_on():
    sampler, random = BoxMuller(), np.random.default_rng(1)
    first, second = sampler.sample(9, random), sampler.sample(9, random)
    assert np.array_equal(first, sampler.sample(9, np.random.default_rng(1)))
    assert not np.isin(first, second).any()


def test_a_stream_is_named_by_text():
    with pytest.raises(BadInput, match="named by text"):
        BoxMuller().sample(9, seed=1, stream=object())
