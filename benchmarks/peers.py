"""What a user would run in place of `sampler`, given the hints that it needs. Also runs as a script:

python peers.py scipy N FILE      the fifth-power density by SciPy, to CSV or NPY
python peers.py emcee NAME N      so many rows of a target, thinned by its autocorrelation time
"""

import math
import sys

import numpy as np

WALKERS = 512
EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18])


def polynomial_inversion(pdf, **hints):
    from scipy.stats.sampling import NumericalInversePolynomial

    density = type("Density", (), {"pdf": staticmethod(pdf)})()
    return NumericalInversePolynomial(density, random_state=np.random.default_rng(1), **hints)


def alias_urn(weights):
    from scipy.stats.sampling import DiscreteAliasUrn

    return DiscreteAliasUrn(weights, random_state=np.random.default_rng(1))


def fifth_power(x):
    return math.exp(-(abs(x) ** 5) / 2)


def banana(points):
    x, y = points.T
    return -(x**2) / 200 - (y + 0.03 * x**2 - 3) ** 2 / 2


def eight_schools(points):
    mu, tau, z = points[:, :1], points[:, 1:2], points[:, 2:]
    fit = (z**2 + ((EFFECTS - mu - tau * z) / ERRORS) ** 2).sum(axis=1) / 2
    return np.where(tau[:, 0] > 0, -(mu[:, 0] ** 2) / 50 - np.log1p(tau[:, 0] ** 2 / 25) - fit, -np.inf)


def scipy_script(n, path):
    draws = polynomial_inversion(fifth_power).rvs(n)
    if path.endswith(".npy"):
        np.save(path, draws)
    elif n <= 10**4:  # quicker than importing Polars
        np.savetxt(path, draws)
    else:
        import polars

        polars.DataFrame({"x": draws}).write_csv(path)


def emcee_script(name, n):
    """The autocorrelation time comes from the first half of the run, whose draws are kept."""
    import emcee

    log_density, size = {"banana": (banana, 2), "eight-schools": (eight_schools, 10)}[name]
    sampler = emcee.EnsembleSampler(WALKERS, size, log_density, vectorize=True)
    state = sampler.run_mcmc(np.random.default_rng(1).random((WALKERS, size)), 1000, store=False)
    state = sampler.run_mcmc(state, 500, thin_by=10)
    tau = math.ceil(10 * emcee.autocorr.integrated_time(sampler.get_chain()[:, :64], tol=0).max())
    sampler.run_mcmc(state, max(1, math.ceil(n / WALKERS) - 5000 // tau), thin_by=tau)


if __name__ == "__main__":
    if sys.argv[1] == "scipy":
        scipy_script(int(float(sys.argv[2])), sys.argv[3])
    else:
        emcee_script(sys.argv[2], int(float(sys.argv[3])))
