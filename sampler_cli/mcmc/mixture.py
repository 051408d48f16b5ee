"""A mixture of multivariate Student's t distributions: a sketch of the target, from which moves are proposed.

Component k is `centres[k] + roots[k] @ u`, where u is a standard t vector. Points are columns.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sampler_cli.arrays import Array


@dataclass(frozen=True)
class Mixture:
    centres: Array  # (components, variables)
    roots: Array  # (components, variables, variables)
    weights: Array  # need not add up to 1
    freedoms: Array

    @classmethod
    def of(cls, centres: Array, roots: Array, weights: Array | None = None) -> Self:
        """With tails as heavy as the dimension allows: heavier ones would miss the shell where the mass lies."""
        count, size = centres.shape
        return cls(centres, roots, np.ones(count) if weights is None else weights, np.full(count, 4.0 + 2 * size))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: Any) -> Self:
        return type(self)(self.centres[which], self.roots[which], self.weights[which], self.freedoms[which])

    def __add__(self, other: Self) -> Self:
        fields = ("centres", "roots", "weights", "freedoms")
        return type(self)(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in fields))

    def weighted(self, weights: Array | float) -> Self:
        return replace(self, weights=weights * np.ones(len(self)))

    @cached_property
    def _rescaled(self) -> tuple[Array, Array]:
        """Each variable's scale, and the roots without it: scales far apart would spoil the linear algebra."""
        scales = np.abs(self.roots).max(2, keepdims=True)
        return scales, self.roots / scales

    @cached_property
    def inverse_roots(self) -> Array:
        scales, roots = self._rescaled
        return np.asarray(np.linalg.inv(roots) / scales.mT)

    @cached_property
    def log_volumes(self) -> Array:
        scales, roots = self._rescaled
        return np.asarray(np.linalg.slogdet(roots)[1] + np.log(scales).sum((1, 2)))

    @cached_property
    def _log_heights(self) -> Array:
        size = self.centres.shape[1]
        constants = [
            math.lgamma((nu + size) / 2) - math.lgamma(nu / 2) - size / 2 * math.log(nu * math.pi)
            for nu in self.freedoms
        ]
        return np.asarray(np.log(self.weights / self.weights.sum()) + constants - self.log_volumes)

    def whiten(self, z: Array) -> Array:
        """The points as u of every component: shape (components, variables, points)."""
        return np.asarray(self.inverse_roots @ (z - self.centres[..., None]))

    def distances(self, z: Array) -> Array:
        """|u|^2, for every component and point."""
        u = self.whiten(z)
        return np.asarray(np.einsum("kdm,kdm->km", u, u))

    def log_at(self, z: Array) -> tuple[Array, Array]:
        """The log density, and each component's share of it."""
        return self.log_from(self.distances(z))

    def log_from(self, distances: Array) -> tuple[Array, Array]:
        nu = self.freedoms[:, None]
        logs = np.log(distances + nu)
        logs *= -(nu + self.centres.shape[1]) / 2
        logs += self._log_heights[:, None] + np.log(nu) * (nu + self.centres.shape[1]) / 2
        top = logs.max(0)
        logs -= top
        shares = np.exp(logs, out=logs)
        total = shares.sum(0)
        shares /= total
        return top + np.log(total), shares

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        edges = np.cumsum(self.weights)
        components = np.searchsorted(edges[:-1], rng.random(count) * edges[-1])
        nu = self.freedoms[components]
        u = rng.standard_normal((self.centres.shape[1], count)) * np.sqrt(nu / rng.chisquare(nu))
        return np.asarray(self.centres.T[:, components] + transform(self.roots, components, u))


def transform(matrices: Array, which: Array, vectors: Array) -> Array:
    """Each column of `vectors`, multiplied by the matrix that `which` picks for it."""
    if len(matrices) > len(vectors):
        return np.asarray(np.einsum("mij,jm->im", matrices.take(which, 0), vectors))
    product = matrices[0] @ vectors
    for k in range(1, len(matrices)):
        product[:, which == k] = matrices[k] @ vectors[:, which == k]
    return np.asarray(product)
