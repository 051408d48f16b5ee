"""A mixture of multivariate Student's t distributions, from which moves are proposed, and fitting it to draws.

Component k is centres[k] plus a linear map of a standard t vector: roots[k] for the outer coordinates, and scales[k]
for each inner one alone. Points are columns, of which any further rows are ignored. Sums are taken in whitened
coordinates, where even a thin ridge is round.
"""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array, log_sum_exp
from sampler_cli.stream.categorical import Categorical

EM_STEPS = 4
# The old shape counts as this many points, so a component that no chain visits stays as it was.
PRIOR_POINTS = 4.0
# Shared equally among the components, so that the lightest peak is still proposed.
EQUAL_SHARE = 0.1
# The weight and degrees of freedom of the defensive component (Hesterberg 1995).
DEFENSIVE_WEIGHT, DEFENSIVE_FREEDOM = 0.02, 2.0
# Keeps a covariance positive definite whatever the rounding.
RIDGE = 1e-12


@dataclass(frozen=True)
class Mixture:
    centres: Array  # (components, coordinates)
    roots: Array  # (components, outer, outer)
    scales: Array  # (components, inner)
    weights: Array  # need not add up to 1
    freedoms: Array

    @classmethod
    def of(cls, centres: Array, roots: Array, inner: int = 0) -> Self:
        """With tails as heavy as the dimension allows: heavier ones would miss the shell where the mass lies."""
        count, size = len(centres), centres.shape[1] + inner
        centres = np.hstack([centres, np.zeros((count, inner))])
        return cls(centres, roots, np.ones((count, inner)), np.ones(count), np.full(count, 6.0 + 3 * size))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(np.concatenate([getattr(each, f.name) for each in (self, other)]) for f in fields(self)))

    @property
    def size(self) -> int:
        return int(self.centres.shape[1])

    @property
    def outer(self) -> int:
        return int(self.roots.shape[1])

    @property
    def parameters(self) -> int:
        """Of one component."""
        return self.outer * (self.outer - 1) // 2 + 2 * self.size

    @property
    def cost(self) -> float:
        """Of its density at one point."""
        return len(self) * (30 + 3 * self.size + self.outer**2 / 10)

    @cached_property
    def widths(self) -> Array:
        """Of each component along each outer coordinate."""
        return np.asarray(np.hypot.reduce(self.roots, axis=2, initial=0.0))

    @cached_property
    def inverse_roots(self) -> Array:
        """Scales far apart would spoil the linear algebra, so they are taken out first."""
        return np.asarray(np.linalg.inv(self.roots / self.widths[..., None]) / self.widths[:, None])

    @cached_property
    def log_volumes(self) -> Array:
        shapes = np.linalg.slogdet(self.roots / self.widths[..., None])[1]
        return np.asarray(shapes + np.log(self.widths).sum(1) + np.log(self.scales).sum(1))

    @cached_property
    def _log_heights(self) -> Array:
        constants = [
            math.lgamma((nu + self.size) / 2) - math.lgamma(nu / 2) - self.size / 2 * math.log(nu * math.pi)
            for nu in self.freedoms
        ]
        return np.asarray(np.log(self.weights / self.weights.sum()) + constants - self.log_volumes)

    def whiten(self, u: Array) -> Array:
        """With shape (components, coordinates, points)."""
        offsets = u[: self.size] - self.centres[..., None]
        white: Array = self.inverse_roots @ offsets[:, : self.outer]
        if self.outer == self.size:
            return white
        return np.concatenate([white, offsets[:, self.outer :] / self.scales[..., None]], axis=1)

    def coloured(self, components: Array, vectors: Array, transposed: bool = False) -> Array:
        """Each column under the linear map of its component."""
        roots, outer = self.roots.mT if transposed else self.roots, vectors[: self.outer]
        if len(self) > self.outer:
            product = np.einsum("mij,jm->im", roots.take(components, 0), outer)
        else:
            product = roots[0] @ outer
            for k in range(1, len(self)):
                product[:, components == k] = roots[k] @ outer[:, components == k]
        return np.vstack([product, self.scales.T[:, components] * vectors[self.outer :]])

    def distances(self, u: Array) -> Array:
        """Squared, from every component to every point."""
        white = self.whiten(u)
        return np.asarray(np.einsum("kdm,kdm->km", white, white))

    def log_terms(self, distances: Array) -> Array:
        """The log of what each component adds to the density."""
        nu = self.freedoms[:, None]
        return np.asarray(self._log_heights[:, None] - (nu + self.size) / 2 * np.log(1 + distances / nu))

    def log_shares(self, u: Array) -> Array:
        terms = self.log_terms(self.distances(u))
        return np.asarray(terms - log_sum_exp(terms))

    @cached_property
    def _pick(self) -> Categorical:
        return Categorical(self.weights)

    def draw(self, rng: Generator, count: int) -> Array:
        components = self._pick(rng.random(count))
        nu = self.freedoms[components]
        white = rng.standard_normal((self.size, count)) * np.sqrt(nu / rng.chisquare(nu))
        return np.asarray(self.centres.T[:, components] + self.coloured(components, white))


def defended(mixture: Mixture) -> Mixture:
    """Safe to propose from: no component is starved, and a last one spans them all and reaches far beyond."""
    weights = mixture.weights / mixture.weights.sum()
    centre = weights @ mixture.centres
    spans = np.concatenate([mixture.roots, (mixture.centres - centre)[:, : mixture.outer, None]], axis=2)
    root = np.linalg.qr(np.concatenate(list(spans.mT * np.sqrt(weights)[:, None, None]))).R.T
    shape = centre, root, weights @ mixture.scales, DEFENSIVE_WEIGHT, DEFENSIVE_FREEDOM
    shared = replace(mixture, weights=(1 - EQUAL_SHARE) * weights + EQUAL_SHARE / len(mixture))
    return shared + Mixture(*(np.array([value]) for value in shape))


def refitted(mixture: Mixture, u: Array, anchors: int = 0) -> Mixture:
    """Some steps of expectation-maximisation for t components (Peel and McLachlan 2000).

    The first `anchors` components change only in weight.
    """
    outer, identity = mixture.outer, np.eye(mixture.outer)
    for _ in range(EM_STEPS if len(mixture) > 1 else 2):
        white = mixture.whiten(u)
        distances = np.einsum("kdm,kdm->km", white, white)
        terms = mixture.log_terms(distances)
        shares = np.exp(terms - log_sum_exp(terms))
        nu = mixture.freedoms[:, None]
        pull = shares * (nu + mixture.size) / (nu + distances)
        pull[:anchors] = 0.0
        total = pull.sum(1)[:, None, None] + PRIOR_POINTS
        shift = white @ pull[..., None] / total
        white -= shift
        pulled = white * pull[:, None]
        covariance = (pulled[:, :outer] @ white[:, :outer].mT + PRIOR_POINTS * identity) / total
        variances = (np.vecdot(pulled[:, outer:], white[:, outer:]) + PRIOR_POINTS) / total[:, 0]
        if not np.isfinite(covariance).all() or not np.isfinite(variances).all():
            break
        # The change that chance alone would give, with successive draws somewhat alike, is not taken for real.
        noise = 3 * mixture.parameters / total
        change = (
            ((covariance - identity) ** 2).sum((1, 2)) / 2 + (shift**2).sum((1, 2)) + ((variances - 1) ** 2).sum(1) / 2
        )
        trust = 1 - noise / np.maximum(change[:, None, None] + noise / 2, noise)
        covariance = trust * covariance * (1 + RIDGE * identity) + (1 - trust) * identity
        mixture = replace(
            mixture,
            centres=mixture.centres + mixture.coloured(np.arange(len(mixture)), (trust * shift)[..., 0].T).T,
            roots=mixture.roots @ np.linalg.cholesky(covariance),
            scales=mixture.scales * np.sqrt(1 + trust[:, 0] * (variances - 1)),
            weights=shares.sum(1) + 1e-3,
        )
    return mixture


def grown(mixture: Mixture, seeds: Array) -> Mixture:
    """With a further component at each of these points, in the shape of the nearest and a little smaller."""
    parents = mixture[mixture.log_shares(seeds).argmax(0)]
    shrunk = parents.roots * 0.5 ** (1 / max(2, mixture.outer))
    added = Mixture.of(seeds[: mixture.size].T, shrunk)
    return mixture + replace(added, scales=parents.scales, weights=parents.weights / 4)
