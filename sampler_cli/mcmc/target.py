"""What chains sample: a `View` of the density, in the coordinates of a `Space`. Points are columns."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc.space import Space
from sampler_cli.model import Density
from sampler_cli.model.variables import Variable
from sampler_cli.program.elementary import EITHER
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import TRANSCENDENTAL, Node
from sampler_cli.words import LISTED, number_text

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Costs are in operations of about a nanosecond. Budgets count these, since clocks do not repeat.
SLOW_OPERATION, BOUNDS_COST, CALL_COST, GRADIENT_COST = 8, 25, 1.5e5, 3
# Points are evaluated in pieces of this much work, which fit the cache and repay a thread.
PIECE = 3e6
# The step of a central difference, in widths of the target.
DIFFERENCE = 1e-2


def cost_of(roots: Sequence[Node]) -> int:
    """Of their values at one point."""
    steps = in_order(roots, lambda node: node.args[:1] if node.op is EITHER else node.args)
    return 1 + sum(node.width * (SLOW_OPERATION if node.op.traits & TRANSCENDENTAL else 1) for node in steps if node.op)


class View(ABC):
    """A density over some of the model's variables, `outer`, and then `inner` values that are about standard normal.

    A point may leave out the inner values, which are then zero.
    """

    density: Density
    outer: Sequence[Variable]  # as scalars
    inner = 0
    effects = (0, 0)  # the last inner values, as (kinds, groups), if each group is independent given the rest
    normals = 0  # variables that are integrated out
    cost: float
    bounds_cost: float
    has_gradient = False  # by the outer variables too

    @abstractmethod
    def log_at(self, x: Array) -> Array: ...

    @abstractmethod
    def bounds_at(self, x: Array) -> Array:
        """Two rows between which the exact value lies, anywhere within a float of the point."""

    @abstractmethod
    def gradient_at(self, x: Array) -> Array:
        """By all the rows, or else by the inner ones."""

    def log_by_group(self, x: Array, others: Array) -> Array:
        """The terms of log f that hold each group's effects: as they are, and with other values in their place."""
        raise NotImplementedError

    @abstractmethod
    def complete(self, x: Array, normals: Array) -> Array:
        """All the model's variables, given `normals` rows of standard normal values."""

    @abstractmethod
    def reduce(self, x: Array) -> Array:
        """The inverse of `complete`."""


class Joint(View):
    """The density as it is."""

    has_gradient = True

    def __init__(self, density: Density) -> None:
        self.density = density
        self.outer = [scalar for variable in density.model.variables for scalar in variable.scalars()]
        self.cost = cost_of(density.program.roots)
        self.bounds_cost = BOUNDS_COST * sum(step.width for step in density.program.steps)

    def log_at(self, x: Array) -> Array:
        return self.density.log_at(*x)

    def bounds_at(self, x: Array) -> Array:
        return np.array(self.density.over_boxes(*neighbours(x, self.outer))[:2])

    def gradient_at(self, x: Array) -> Array:
        return self.density.gradient_at(*x)

    def complete(self, x: Array, normals: Array) -> Array:
        return x

    def reduce(self, x: Array) -> Array:
        return x


def neighbours(x: Array, variables: Sequence[Variable]) -> list[Array]:
    """The floats on either side, within the domain. Integers are exact."""
    ends = np.array([variable.domain for variable in variables]).reshape(-1, 2).T[..., None]
    exact = np.array([variable.discrete for variable in variables], dtype=bool)[:, None]
    return [np.where(exact, x, np.nextafter(x, end)) for end in ends]


@dataclass
class Effort:
    """The work that a run may share out, and has done."""

    jobs: int
    watch: Callable[[str], None]
    operations: float = 0.0
    sweeps: int = 0

    def spread(self, function: Callable[[Array], Array], points: Array, cost: float) -> Array:
        """The pieces do not depend on the number of threads, so neither does the result."""
        self.operations += CALL_COST + cost * points.shape[1]
        count = min(points.shape[1], 2 * round(cost * points.shape[1] / (2 * PIECE)))
        if count <= 1:
            return function(points)

        def quietly(piece: Array) -> Array:
            with np.errstate(all="ignore"):
                return function(piece)

        apply = _threads(os.getpid(), self.jobs).map if self.jobs > 1 else map
        return np.concatenate(list(apply(quietly, np.array_split(points, count, axis=1))), axis=-1)


@cache
def _threads(process: int, jobs: int) -> "Executor":
    """They are kept, since each compiles the formula for itself. A forked process needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(jobs)


@dataclass(frozen=True)
class Target:
    view: View
    space: Space  # of the outer variables
    effort: Effort
    relaxed: bool = False  # integers count as real numbers, so that they have a slope to climb

    @property
    def outer(self) -> int:
        return len(self.view.outer)

    @property
    def size(self) -> int:
        return self.outer + self.view.inner

    @property
    def head(self) -> int:
        """The coordinates that move together. The others are effects, which move a group at a time."""
        return self.size - math.prod(self.view.effects)

    @property
    def cost(self) -> float:
        return self.view.cost + 20 * self.size

    def affordable(self, operations: float, fewest: int, most: int) -> int:
        """How many points that much work pays for."""
        return int(np.clip(operations / self.cost, fewest, most))

    def place(self, u: Array) -> tuple[Array, Array]:
        """A point of the view, and the log of the Jacobian."""
        x, log_jacobian = self.space.place(u[: self.outer], self.relaxed)
        return (np.vstack([x, u[self.outer :]]) if len(u) > self.outer else x), log_jacobian

    def locate(self, x: Array, rng: Generator) -> Array:
        """u, from all the model's variables."""
        x = self.effort.spread(self.view.reduce, x, self.cost)
        return np.vstack([self.space.locate(x[: self.outer], rng), x[self.outer :]])

    def complete(self, u: Array, rng: Generator) -> Array:
        """All the model's variables, from u."""
        points = np.vstack([self.place(u)[0], rng.standard_normal((self.view.normals, u.shape[1]))])
        return self.effort.spread(lambda piece: self.view.complete(piece[: len(u)], piece[len(u) :]), points, self.cost)

    def piece_at(self, u: Array) -> Array:
        """`log_at`, on this thread."""
        x, log_jacobian = self.place(u)
        log = self.view.log_at(x) + log_jacobian
        return np.where(log < np.inf, log, -np.inf)

    def log_at(self, u: Array) -> Array:
        """The log density of u: finite, or -inf."""
        return self.effort.spread(self.piece_at, u, self.cost) if u.shape[1] else np.empty(0)

    def rounding_at(self, u: Array) -> Array:
        if not u.shape[1]:
            return np.empty(0)
        low, high = self.effort.spread(self.view.bounds_at, self.place(u)[0], self.view.bounds_cost)
        return np.asarray(np.nan_to_num(high - low, nan=np.inf))

    def gradient_at(self, u: Array, widths: Array) -> Array:
        """Of `log_at`, with zeros where it has no value. `widths` are the scales on which to take differences."""
        gradient = np.zeros_like(u)
        if self.view.has_gradient or len(u) > self.outer:
            exact = self.effort.spread(self.view.gradient_at, self.place(u)[0], GRADIENT_COST * self.cost)
            gradient[len(u) - len(exact) :] = exact
        if self.view.has_gradient:
            gradient[self.space.integers & (not self.relaxed)] = 0.0
            gradient = self.space.pull_back(u, gradient)
        else:
            steps = DIFFERENCE * np.eye(len(u), self.outer)[..., None] * widths[: self.outer]
            points = np.stack([u[:, None] + steps, u[:, None] - steps], axis=1)
            above, below = self.log_at(points.reshape(len(u), -1)).reshape(2, self.outer, -1)
            gradient[: self.outer] = (above - below) / (2 * DIFFERENCE * widths[: self.outer])
        return np.where(np.isfinite(gradient), gradient, 0.0)


def unbijected(view: View, effort: Effort) -> Target:
    """In the variables as they are."""
    return Target(view, replace(Space.of(view.outer), openings=()), effort)


def place_text(variables: Sequence[Variable], x: Array) -> str:
    values = [f"{variable.name} = {number_text(value, 3)}" for variable, value in zip(variables, x, strict=False)]
    return ", ".join(values if len(values) <= 2 * LISTED else [*values[: 2 * LISTED], "..."])
