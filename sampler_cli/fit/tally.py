"""The draws and the mass counted up to each of many edges. The edges depend on the density, not on the draws."""

import numpy as np
from scipy.special import ndtr

from sampler_cli.arrays import LARGEST, Array
from sampler_cli.fit.dependence import Chain, own_tau, unsettled_mass, visit_length
from sampler_cli.fit.rounding import Rounding
from sampler_cli.survey.distribution import Distribution

DRAWS_PER_BIN, MOST_BINS = 4, 2**14
EVEN_EDGES = 256  # evenly spaced in x, so that some fall in the valleys between peaks
MOST_ATOMS = 64
NORMAL_QUANTILES = ndtr(np.arange(-7, 7.01, 0.125))  # out to 1e-12 in each tail


class Tally:
    """A bin holds the draws above one edge and up to the next. The first and last edges are infinite."""

    def __init__(self, ordered: Array, distribution: Distribution, rounding: Rounding, chain: Chain | None) -> None:
        self.ordered = ordered
        self.distribution = distribution
        self.rounding = rounding
        self.chain = chain
        self.n = len(ordered)
        self.is_exact = distribution.density.variable.discrete and not rounding.text

        bins = min(self.n // DRAWS_PER_BIN + 2, MOST_BINS)
        lo, hi = distribution.ppf([0.1 / self.n, 1 - 0.1 / self.n])
        steps = np.linspace(0, 1, min(bins, EVEN_EDGES))
        coarse = self._edges_at(distribution.ppf(NORMAL_QUANTILES))
        fine = self._edges_at(np.r_[distribution.ppf(np.arange(1, bins) / bins), lo * (1 - steps) + hi * steps])
        if atoms := distribution.atoms:  # the heaviest get bins of their own
            heaviest = np.argsort(-atoms.p, kind="stable")[:MOST_ATOMS]
            coarse = np.union1d(coarse, self._edges_at(np.minimum(atoms.x[heaviest], LARGEST / 2)))
        self.edges = np.union1d(coarse, fine)
        self.coarse = np.searchsorted(self.edges, coarse)  # few, but they reach far into the tails

        inner = self.edges[1:-1]
        slack = 0.0 if self.is_exact else rounding.slack(inner)
        least, most = distribution.cdf(inner - slack), distribution.cdf(inner + slack)
        self.mass = np.maximum.accumulate(np.r_[0.0, (least + most) / 2, 1.0])
        self.doubt = np.r_[0.0, (most - least) / 2 + distribution.error, 0.0]
        self.count = np.searchsorted(ordered, self.edges, side="right")

        self.tau = chain.safe_tau if chain else 1.0
        self.edge_tau = np.r_[np.inf, self.tau_at(inner), np.inf]
        self.doubt[1:-1] += unsettled_mass(self.mass, self.edge_tau, self.tau, self.n)
        self.batches: Array | None = None  # for a chain, `count` as shares of each of its consecutive parts
        self.batch_count = chain.batches if chain else 1
        if chain and chain.batches > 1:
            parts = np.array_split(chain.series, chain.batches)
            self.batches = np.array([np.searchsorted(np.sort(x), self.edges, side="right") / len(x) for x in parts])

    def _edges_at(self, x: Array) -> Array:
        """The edges on either side of each x that rounding allows, or that set a discrete value apart."""
        labels = self.distribution.density.variable.labels
        if labels is not None:
            index = np.minimum(np.searchsorted(labels, x), len(labels) - 1)
            edges = labels[np.r_[index, np.maximum(index - 1, 0)]]
        elif self.is_exact:
            edges = np.r_[np.floor(x), np.floor(x) - 1]
        else:
            # An edge within the slack of an atom would leave all of its probability in doubt.
            room = np.where(self.distribution.atoms.at(x) > 0, 4 * self.rounding.slack(x), 0.0)
            below, above = self.rounding.border(x - room, -1), self.rounding.border(x + room, 1)
            matters = self.distribution.cdf(above) - self.distribution.cdf(below) > 1 / self.n
            edges = np.r_[below[matters], above]
        return np.unique(np.r_[-np.inf, edges[np.abs(edges) < LARGEST], np.inf])

    def mass_between(self, lo: float, hi: float) -> float:
        return max(float(np.diff(self.distribution.cdf([lo, hi]))[0]), 0.0)

    def tau_at(self, x: Array) -> Array:
        """That of the chain, or more in a tail where it would linger."""
        density = self.distribution.density
        if self.chain is None or density.variable.labels is not None:
            return np.full(len(x), self.tau)
        length = np.fmin(np.abs(x - self.ordered[self.n // 2]), 1 / np.abs(density.gradient_at(x)[0]))
        return np.maximum(visit_length(self.chain.series, self.ordered, x, length), self.tau)

    def effective_size(self, batch_means: Array | None, variance: Array | float) -> Array:
        """For statistics with these means in the batches, and this variance for one draw."""
        if batch_means is None:
            return np.asarray(self.n / self.tau)
        return np.asarray(self.n / np.maximum(own_tau(batch_means, variance, self.n), self.tau))
