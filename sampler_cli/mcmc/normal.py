"""The normal distribution of z given t, at many t at once.

With d = z - centre, log f is -[d, 1] M(t) [d, 1] / 2. Its Cholesky factor turns that into -|U d + r|^2 / 2 and a
remainder. Group effects come first in z and meet only those of the same group, so the cost is linear in the groups.
Arrays here have a row for each point.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.program.taylor import Entry
from sampler_cli.program.tree import Node

# A matrix product is this many times as fast, for each value, as scattering is.
DENSE_ADVANTAGE = 16
# A pivot that is negative by this many times its rounding error is negative for certain.
CLEARLY = 1e4


class Layout(NamedTuple):
    """z holds `effects` variables with one element for each of `groups`, and then `shared` values.

    The upper triangle of M is stored as a block (effects, effects + shared + 1, groups), and a square for the rest.
    """

    effects: int
    groups: int
    shared: int

    @property
    def local(self) -> int:
        return self.effects * self.groups

    @property
    def size(self) -> int:
        return self.local + self.shared

    @property
    def square_start(self) -> int:
        return self.local * (self.effects + self.shared + 1)

    @property
    def entries(self) -> int:
        return self.square_start + (self.shared + 1) ** 2

    def position(self, i: Any, j: Any) -> Any:
        """Of M[i, j]. The last row and column are -1."""
        i, j = i % (self.size + 1), j % (self.size + 1)
        row, column = np.minimum(i, j), np.maximum(i, j)
        effect, group = np.divmod(row, self.groups)
        across = np.where(column < self.local, column // self.groups, self.effects + column - self.local)
        in_block = (effect * (self.effects + self.shared + 1) + across) * self.groups + group
        in_square = self.square_start + (row - self.local) * (self.shared + 1) + column - self.local
        return np.where(row < self.local, in_block, in_square)


class Assembly:
    """M, as a linear function of the values of some `nodes` of t."""

    def __init__(self, layout: Layout, entries: Iterable[Entry]) -> None:
        summed: defaultdict[Node, Array] = defaultdict(lambda: np.zeros(layout.entries))
        by_place: defaultdict[Node, list[Array]] = defaultdict(list)
        for i, j, node, (left, right, factor), size in entries:
            position = layout.position(i, j)
            factor = -factor * np.where(position == layout.entries - 1, 2.0, 1.0)  # the constant has no half
            if node.axis:
                by_place[node].append(np.array(np.broadcast_arrays(np.arange(size), position, left * right * factor)))
            elif position.ndim:
                summed[node] += np.bincount(position, left * right * factor, layout.entries)
            elif np.ndim(left) and np.ndim(right):
                summed[node][position] += factor * (left @ right)
            else:
                summed[node][position] += factor * size * np.mean(left * right)
        self.nodes = [*summed, *by_place]
        self._summed = np.array(list(summed.values())).reshape(len(summed), layout.entries)
        self._scatters = [Scatter(*np.hstack(parts)) for parts in by_place.values()]
        self.cost = self._summed.size // 4 + sum(scatter.cost for scatter in self._scatters)

    def __call__(self, values: list[Array], count: int) -> Array:
        scalars = np.array(values[: len(self._summed)]).reshape(-1, count)
        matrix: Array = scalars.T @ self._summed
        for scatter, value in zip(self._scatters, values[len(scalars) :], strict=True):
            matrix[:, scatter.positions] += scatter(value)
        return matrix


class Scatter:
    """Adds up weighted values, from places on an axis to `positions`."""

    def __init__(self, places: Array, positions: Array, weights: Array) -> None:
        order = np.argsort(positions, kind="stable")
        self._places, self._weights = places[order].astype(np.intp), weights[order]
        self.positions, self._starts, which = np.unique(positions[order].astype(np.intp), True, True)
        self._dense = None
        self.cost = 3 * len(places)
        if (shape := (self._places.max() + 1, len(self.positions)))[0] * shape[1] < DENSE_ADVANTAGE * len(places):
            self._dense = np.zeros(shape)
            np.add.at(self._dense, (self._places, which), self._weights)
            self.cost = self._dense.size // 4

    def __call__(self, values: Array) -> Array:
        if self._dense is not None:
            return np.asarray(values @ self._dense)
        return np.add.reduceat(values.take(self._places, axis=1) * self._weights, self._starts, axis=1)


class Conditional:
    """Factors M in place. Where M is not positive definite the results are NaN."""

    def __init__(self, layout: Layout, matrix: Array) -> None:
        self._layout = effects, groups, shared = layout
        self._block = block = matrix[:, : layout.square_start].reshape(
            len(matrix), effects, effects + shared + 1, groups
        )
        self._square = square = matrix[:, layout.square_start :].reshape(len(matrix), shared + 1, shared + 1)
        diagonal, constant = self._diagonal(), square[:, -1, -1].copy()
        pivots = np.empty_like(diagonal)
        for k in range(effects):
            for earlier in range(k):
                block[:, k, k:] -= block[:, earlier, k, None] * block[:, earlier, k:]
            pivots[:, k * groups : (k + 1) * groups] = block[:, k, k]
            block[:, k, k:] /= np.sqrt(block[:, k, k, None])
            square -= block[:, k, effects:] @ block[:, k, effects:].mT
        for k in range(shared):
            square[:, k, k:] -= np.vecmat(square[:, :k, k], square[:, :k, k:])
            pivots[:, layout.local + k] = square[:, k, k]
            square[:, k, k:] /= np.sqrt(square[:, k, k, None])
        self.offsets = np.hstack([block[:, :, -1].reshape(len(matrix), -1), square[:, :-1, -1]])  # r
        self.pivots = pivots
        self.log_volume = -np.log(pivots).sum(1) / 2
        self.height = (
            np.vecdot(square[:, :-1, -1], square[:, :-1, -1]) - square[:, -1, -1]
        ) / 2  # of log f at the mean
        losses = EPS * np.abs(diagonal / pivots)
        self.rounding = np.vecdot(losses, 1 + self.offsets**2) + EPS * np.abs(constant)
        self.is_flat = (diagonal == 0).any(1)
        self.rises = (pivots < 0) & (np.cumsum(losses, axis=1) * CLEARLY < 1) if (pivots < 0).any() else None

    @property
    def log_integral(self) -> Array:
        return np.asarray(self.height + self.log_volume + self._layout.size / 2 * math.log(2 * math.pi))

    def _diagonal(self) -> Array:
        local = np.einsum("pkkg->pkg", self._block[:, :, : self._layout.effects]).reshape(len(self._block), -1)
        return np.hstack([local, np.einsum("pkk->pk", self._square)[:, :-1]])

    def _parts(self, vectors: Array) -> tuple[Array, Array]:
        """Views, of shapes (points, effects, groups) and (points, shared)."""
        effects, groups, _ = self._layout
        return vectors[:, : effects * groups].reshape(len(vectors), effects, groups), vectors[:, effects * groups :]

    def solve(self, e: Array) -> Array:
        """The d for which U d + r = e. It has the conditional distribution if e is standard normal."""
        effects, block, square = self._layout.effects, self._block, self._square
        d = np.ascontiguousarray(e - self.offsets)
        local, shared = self._parts(d)
        for k in reversed(range(shared.shape[1])):
            shared[:, k] = (shared[:, k] - np.vecdot(square[:, k, k + 1 : -1], shared[:, k + 1 :])) / square[:, k, k]
        for k in reversed(range(effects)):
            known = np.vecmat(shared, block[:, k, effects:-1]) + (block[:, k, k + 1 : effects] * local[:, k + 1 :]).sum(
                1
            )
            local[:, k] = (local[:, k] - known) / block[:, k, k]
        return d

    def standardise(self, d: Array) -> Array:
        """U d + r."""
        effects, block = self._layout.effects, self._block
        local, shared = self._parts(d)
        rows = [
            np.vecmat(shared, block[:, k, effects:-1]) + (block[:, k, k:effects] * local[:, k:]).sum(1)
            for k in range(effects)
        ]
        return np.asarray(np.hstack([*rows, np.matvec(np.triu(self._square[:, :-1, :-1]), shared)]) + self.offsets)

    def pull_back(self, gradient: Array) -> Array:
        """From a gradient by d, that by e."""
        effects, block, square = self._layout.effects, self._block, self._square
        pulled = np.array(gradient, order="C")
        local, shared = self._parts(pulled)
        for k in range(effects):
            local[:, k] = (local[:, k] - (block[:, :k, k] * local[:, :k]).sum(1)) / block[:, k, k]
            shared -= np.matvec(block[:, k, effects:-1], local[:, k])
        for k in range(shared.shape[1]):
            shared[:, k] = (shared[:, k] - np.vecdot(square[:, :k, k], shared[:, :k])) / square[:, k, k]
        return pulled
