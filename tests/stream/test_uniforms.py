"""Even points are balanced in every dimension and every stretch, and independent between keys."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc
from truth import ALPHA

from sampler_cli.stream import uniforms
from sampler_cli.stream.categorical import Categorical
from sampler_cli.stream.seeds import run_key
from sampler_cli.stream.uniforms import STRIDE, Uniforms


def points(kind, dimensions, rows, seed=1, start=0, n=None, block=STRIDE):
    out = np.empty((dimensions, rows))
    Uniforms(kind, block).fill(out, run_key(seed, b""), start, n or rows)
    return out


def one_in_each_stratum(values):
    return np.array_equal(np.sort(np.floor(values * len(values))), np.arange(len(values)))


def table(x, y, size):
    return np.histogram2d(x, y, size, [(0, 1), (0, 1)])[0]


@pytest.mark.parametrize("n", [1, 1000, STRIDE + 4321])
def test_a_latin_hypercube_has_its_dimensions_in_independent_orders(n):
    x = points("stratified", 3, n)
    assert all(map(one_in_each_stratum, x))
    if n > 1:
        other = points("stratified", 1, n, seed=2)[0]
        for y in (x[1], x[2], other):
            assert stats.chi2_contingency(table(x[0], y, 8)).pvalue > ALPHA


@pytest.mark.parametrize("block", [16, STRIDE])
@pytest.mark.parametrize("start", [0, 2**18, 3 * 2**44])
def test_each_aligned_stretch_of_sobol_points_is_a_net(start, block):
    x = points("sobol", 5, 4 * block, start=start, block=block)
    for length in (2, 16, 4 * block):
        for first in (0, 4 * block - length):
            stretch = x[:, first : first + length]
            assert all(map(one_in_each_stratum, stretch))
            assert length < 16 or np.ptp(table(stretch[0], stretch[1], int(length**0.5))) == 0
    assert np.array_equal(points("sobol", 5, 11, start=start, block=block), x[:, :11])


def test_the_direction_numbers_are_those_of_scipys_points():
    engine = qmc.Sobol(7, bits=uniforms.SOBOL_BITS, rng=1)
    words = (engine.random_base2(10) * 2.0**uniforms.SOBOL_BITS).astype(np.uint64)
    steps = [words[2**bit] ^ words[2**bit - 1] for bit in range(10)]  # in Gray code order
    assert np.array_equal(np.transpose(steps), engine._sv[:, :10])


def test_sobol_runs_with_different_keys_are_uncorrelated():
    def largest_correlation(runs):
        return np.abs(np.corrcoef(runs) - np.eye(len(runs))).max()

    n = 2 * STRIDE
    assert largest_correlation([row for seed in range(8) for row in points("sobol", 2, n, seed)]) < 7 / n**0.5
    assert largest_correlation([qmc.Sobol(1, rng=seed).random(n)[:, 0] for seed in range(8)]) > 0.5  # the control


def test_each_sobol_row_is_uniform_over_keys():
    assert stats.kstest([points("sobol", 2, 4, seed)[1, 3] for seed in range(300)], "uniform").pvalue > ALPHA


def test_the_categorical_pick_is_the_inverse_cdf():
    random = np.random.default_rng(1)
    for size in (1, 5, 3000):
        weights = random.pareto(0.5, size) * (np.arange(size) % 3 < 2)
        u = np.r_[0, 1 - 2**-53, random.random(5000)]
        picked = Categorical(weights)(u)
        assert np.array_equal(picked, np.searchsorted(np.cumsum(weights) / np.cumsum(weights)[-1], u, side="right"))
        assert weights[picked].all()
