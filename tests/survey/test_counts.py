"""Mass functions whose far tails cancel or underflow, against sums of SciPy's values."""

import numpy as np
import pytest
from scipy import stats

from sampler_cli import BadInput, Declined, Inversion, describe

K = np.arange(3000)
MASSES = {
    "pexp(k+1,0.1)-pexp(k,0.1)": stats.geom.pmf(K + 1, -np.expm1(-0.1)),
    "pnorm(k+0.5,10,3)-pnorm(k-0.5,10,3)": stats.norm.sf(K - 0.5, 10, 3) - stats.norm.sf(K + 0.5, 10, 3),
    "pgamma(k+1,2.5,0.3)-pgamma(k,2.5,0.3)": stats.gamma.sf(0.3 * K, 2.5) - stats.gamma.sf(0.3 * (K + 1), 2.5),
    "1-(1-(5/6)^k)^5": 1 - (1 - (5 / 6) ** K) ** 5,
    "1-ppois(k,4)": stats.poisson.sf(K, 4),
    "ppois(k,4)^3-ppois(k-1,4)^3": stats.poisson.cdf(K, 4) ** 3 - stats.poisson.cdf(K - 1, 4) ** 3,
    "1-pnbinom(k,3,0.3)": stats.nbinom.sf(K, 3, 0.3),
    "pbinom(k,4,0.6)^4-pbinom(k-1,4,0.6)^4": stats.binom.cdf(K, 4, 0.6) ** 4 - stats.binom.cdf(K - 1, 4, 0.6) ** 4,
    "punif(k,0,6)^3-punif(k-1,0,6)^3": np.diff(np.minimum(K / 6, 1) ** 3, prepend=0),
}


@pytest.mark.parametrize("formula", MASSES)
def test_a_difference_of_probabilities_is_a_mass_function(formula):
    masses = MASSES[formula]
    found = describe(formula, domain="0:", discrete=True)
    assert found.normalizer == pytest.approx(masses.sum(), rel=1e-10)
    assert found.mean == pytest.approx(K @ masses / masses.sum(), rel=1e-10)


@pytest.mark.parametrize("term", ["1e-40*(mod(k,1000)==7)", "1e-40/(k+1)"])
def test_a_faint_term_that_diverges_is_not_taken_for_rounding(term):
    with pytest.raises((BadInput, Declined), match=r"sum is|budget"):
        describe(f"pexp(k+1,0.1)-pexp(k,0.1)+{term}", domain="0:", discrete=True)


@pytest.mark.parametrize(("size", "mean"), [(0.01, 1e3), (0.5, 1e4), (1, 1e4), (2, 1e6)])
def test_a_widely_spread_negative_binomial_is_inverted(size, mean):
    k = np.array([0, 10, mean, 3 * mean])
    found = Inversion(f"dnbinom(k,{size},mu={mean})", discrete=True).cdf(k)
    assert found == pytest.approx(stats.nbinom.cdf(k, size, size / (size + mean)), abs=1e-9)


def test_the_stated_error_covers_a_jagged_tail():
    found = describe("dnorm(k,0,1e3)*(mod(k,2)==0)", discrete=True)
    assert abs(found.sd / 1e3 - 1) < found.moment_error < 1e-7
