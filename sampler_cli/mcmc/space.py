"""The coordinates u in which chains move, and the bijector to the variables x. Arrays have a row for each variable.

A bounded variable is opened out to the whole line, which turns a pole or a hard edge into a tail. Its ends may be
linear in earlier variables, as in an ordering or a simplex. A heavy tail is drawn in by asinh. An integer k takes up
the stretch from k to k + 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import LARGEST, SMALLEST, Array
from sampler_cli.model.variables import Variable

# Measured from ends this far off on both sides, values near zero would lose their digits. Such ends stay walls.
REMOTE_END = 1e4
# Keeps sinh(r)/r from being 0/0.
LEAST_RADIUS = 1e-9


class End(NamedTuple):
    """Constants, in a column. Or, with `slopes`, the tightest of the linear forms slopes @ x + offsets."""

    side: int  # 1 if the variable lies above it, else -1
    offsets: Array
    slopes: Array | None = None

    def at(self, x: Array) -> Array:
        if self.slopes is None:
            return self.offsets
        return np.asarray(self.side * (self.side * (self.slopes @ x + self.offsets)).max(0, keepdims=True))

    def pull_back(self, x: Array, adjoint: Array, gradient: Array) -> None:
        if self.slopes is not None:
            gradient += self.slopes[(self.side * (self.slopes @ x + self.offsets)).argmax(0)].T * adjoint


class Opening(NamedTuple):
    """Variables that lie beyond one end, by the exponential function, or between two, by the logistic."""

    rows: Array
    ends: tuple[End, ...]  # the lower one first

    def forward(self, u: Array, x: Array) -> tuple[Array, Array]:
        """Their values, and the logs of their derivatives."""
        if len(self.ends) == 1:
            return self.ends[0].at(x) + self.ends[0].side * np.exp(u), u
        lo, hi = (end.at(x) for end in self.ends)
        odds = np.exp(-np.abs(u))
        inset = (hi - lo) * odds / (1 + odds)  # from the nearer end, to keep the digits there
        return np.where(u < 0, lo + inset, hi - inset), np.log(hi - lo) - np.abs(u) - 2 * np.log1p(odds)

    def back(self, x: Array) -> Array:
        logs = [np.log(np.maximum(end.side * (x[self.rows] - end.at(x)), SMALLEST)) for end in self.ends]
        return np.asarray(logs[0] - sum(logs[1:]))

    def pull_back(self, u: Array, x: Array, gradient: Array) -> None:
        slope = gradient[self.rows]
        if len(self.ends) == 1:
            self.ends[0].pull_back(x, slope, gradient)
            gradient[self.rows] = slope * self.ends[0].side * np.exp(u) + 1
            return
        width = self.ends[1].at(x) - self.ends[0].at(x)
        for end in self.ends:
            end.pull_back(x, slope / (1 + np.exp(end.side * u)) - end.side / width, gradient)
        gradient[self.rows] = slope * width / (2 + 2 * np.cosh(u)) - np.tanh(u / 2)


class Sinh(NamedTuple):
    """Stretches the distance from the origin, which makes a tail that falls as a power exponential, and an exponential
    one lighter than a normal's. The distance is that of all the rows if it is `radial`, and else of each alone.
    """

    rows: Array
    centre: Array
    scale: Array
    radial: bool = False

    def _dot(self, a: Array, b: Array) -> Array:
        return np.asarray((a * b).sum(0, keepdims=True) if self.radial else a * b)

    def _radius(self, u: Array) -> Array:
        return np.maximum(np.hypot.reduce(u, keepdims=True) if self.radial else np.abs(u), LEAST_RADIUS)

    def forward(self, u: Array) -> tuple[Array, Array]:
        """All the rows, and the log of the Jacobian."""
        stretched, r = u.copy(), self._radius(u[self.rows])
        gain = np.sinh(r) / r
        stretched[self.rows] = self.centre + self.scale * gain * u[self.rows]
        return stretched, np.log(self.scale * gain).sum(0) + np.log(r / np.tanh(r)).sum(0)

    def back(self, stretched: Array) -> Array:
        u, offsets = stretched.copy(), (stretched[self.rows] - self.centre) / self.scale
        distance = self._radius(offsets)
        u[self.rows] = offsets * np.arcsinh(distance) / distance
        return u

    def pull_back(self, u: Array, gradient: Array) -> None:
        u, slope = u[self.rows], gradient[self.rows] * self.scale
        r = self._radius(u)
        gain, others = np.sinh(r) / r, len(u) - 1 if self.radial else 0
        outwards = self._dot(u, slope) / r * (np.cosh(r) - gain) + others * (1 / np.tanh(r) - 1 / r) + np.tanh(r)
        gradient[self.rows] = gain * slope + outwards * u / r


@dataclass(frozen=True)
class Space:
    lo: Array  # the first and last values inside the domain, as columns
    hi: Array
    integers: Array  # which rows are
    openings: tuple[Opening, ...]  # of different rows, each after those that its ends depend on
    stretches: tuple[Sinh, ...] = ()  # of different rows; they apply to u before the openings

    @classmethod
    def of(cls, variables: Sequence[Variable], linked: Sequence[Opening] = ()) -> Self:
        """For scalar variables, of which some may have their openings already."""
        integers = np.array([variable.discrete for variable in variables], dtype=bool)
        lo, hi = np.array([variable.domain for variable in variables], dtype=float).reshape(-1, 2).T[..., None]
        first, last = np.nextafter(lo, hi), np.nextafter(hi, lo)
        first[integers], last[integers] = np.ceil(lo[integers]), np.floor(hi[integers])
        lo[integers], hi[integers] = first[integers], last[integers] + 1
        free = ~np.isin(np.arange(len(lo)), [opening.rows for opening in linked])
        free &= ((lo > -REMOTE_END) | (hi < REMOTE_END))[:, 0]
        below, above = free & np.isfinite(lo[:, 0]), free & np.isfinite(hi[:, 0])
        ends = End(1, lo), End(-1, hi)
        openings = [
            Opening(np.flatnonzero(rows), tuple(End(end.side, end.offsets[rows]) for end in own))
            for rows, own in ((below & ~above, ends[:1]), (above & ~below, ends[1:]), (below & above, ends))
            if rows.any()
        ]
        return cls(np.maximum(first, -LARGEST), np.minimum(last, LARGEST), integers, (*openings, *linked))

    @property
    def plain(self) -> Array:
        """Which rows are not opened out."""
        return ~np.isin(np.arange(len(self.lo)), [row for opening in self.openings for row in opening.rows])

    @property
    def ends(self) -> list[tuple[int, int]]:
        """For each finite end of a real variable, its row and the way in which u goes to reach it."""
        ways = [(int(i), way) for each in self.openings for i in each.rows for way in (-1, 1)[: len(each.ends)]]
        return [(i, way) for i, way in ways if not self.integers[i]]

    def _stretched(self, u: Array) -> tuple[Array, Array]:
        stretched, log_jacobian = u.copy(), np.zeros(u.shape[1])
        for stretch in self.stretches:
            stretched, log_slopes = stretch.forward(stretched)
            log_jacobian += log_slopes
        return stretched, log_jacobian

    def _forward(self, u: Array) -> tuple[Array, Array]:
        x, log_jacobian = self._stretched(u)
        for opening in self.openings:
            x[opening.rows], log_slopes = opening.forward(x[opening.rows], x)
            log_jacobian += log_slopes.sum(0)
        return x, log_jacobian

    def place(self, u: Array, relaxed: bool = False) -> tuple[Array, Array]:
        """x, and the log of the Jacobian, which is -inf outside the domain. `relaxed` leaves integers unrounded."""
        x, log_jacobian = self._forward(u)
        if self.integers.any():
            within = np.clip(x - 0.5, self.lo, self.hi) if relaxed else np.floor(x)
            x[self.integers] = within[self.integers]
        inside = np.clip(x, self.lo, self.hi)
        if (inside != x).any():  # what merely rounded onto an end goes to the nearest float inside
            outside = ~((np.nextafter(inside, x) == x) & (np.abs(x) <= LARGEST)).all(0)
            log_jacobian[outside] = -np.inf
            inside = np.fmin(np.fmax(inside, self.lo), self.hi)
        return inside, log_jacobian

    def locate(self, x: Array, rng: Generator) -> Array:
        """The inverse of `place`. An integer goes anywhere in its stretch."""
        x = np.clip(x, self.lo, self.hi)
        x[self.integers] += rng.random(x[self.integers].shape)
        return self.back(x)

    def back(self, x: Array) -> Array:
        u = x.copy()
        for opening in self.openings:
            u[opening.rows] = opening.back(x)
        for stretch in self.stretches:
            u = stretch.back(u)
        return u

    def pull_back(self, u: Array, gradient: Array) -> Array:
        """From the gradient of log f by x, that of log f plus the log of the Jacobian by u. Overwrites it."""
        x, stretched = self._forward(u)[0], self._stretched(u)[0]
        for opening in reversed(self.openings):
            opening.pull_back(stretched[opening.rows], x, gradient)
        for stretch in self.stretches:
            stretch.pull_back(u, gradient)
        return gradient

    def probes(self, rng: Generator, count: int) -> Array:
        """Random u. Every other one is ordinary, and would be uniform between two ends. The rest are of all scales."""
        u = rng.logistic(size=(len(self.lo), count))
        decades = rng.normal(0.5, 2.0, count) + rng.normal(size=u.shape) * rng.uniform(0, 2, count)
        # Between ends, most go close to one, and some close to the middle.
        multiplied = self.plain[:, None] | (decades < 0).all(0)
        scaled = np.where(multiplied, u * 10**decades, u + 2 * decades * rng.choice([-1, 1], count))
        return np.where(np.arange(count) % 2, scaled, u)
