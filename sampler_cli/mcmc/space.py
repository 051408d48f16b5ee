"""The coordinates z in which chains move, and their map to the variables x. Arrays have one row per variable.

A bounded variable is opened out to the whole line, which turns a pole or a hard edge at its end into a tail.
A variable with heavy tails is drawn in by asinh, which turns a power into an exponential.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from sampler_cli.arrays import LARGEST, Array

# Measured from ends this far off on both sides, values near zero would lose their digits. Such ends stay walls.
REMOTE_END = 1e4


class Warp(Protocol):
    """A smooth one-to-one map of some rows, towards x."""

    @property
    def rows(self) -> Array: ...

    def forward(self, z: Array) -> tuple[Array, Array]:
        """The value, and rows that add up to the log of the Jacobian."""

    def pull_back(self, z: Array, gradient: Array) -> Array:
        """From the gradient of a log density at the value, that of the log density of z."""

    def back(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class Exponential:
    rows: Array
    end: Array
    side: Array  # 1 if the domain lies above its end, else -1

    def forward(self, z: Array) -> tuple[Array, Array]:
        return self.end + self.side * np.exp(z), z

    def pull_back(self, z: Array, gradient: Array) -> Array:
        return np.asarray(gradient * self.side * np.exp(z) + 1)

    def back(self, x: Array) -> Array:
        return np.asarray(np.log(np.abs(x - self.end)))


@dataclass(frozen=True)
class Logistic:
    rows: Array
    lo: Array
    hi: Array

    def forward(self, z: Array) -> tuple[Array, Array]:
        odds, width = np.exp(-np.abs(z)), self.hi - self.lo
        inset = width * odds / (1 + odds)  # from the nearer end, to keep the digits there
        return np.where(z < 0, self.lo + inset, self.hi - inset), np.log(width) - np.abs(z) - 2 * np.log1p(odds)

    def pull_back(self, z: Array, gradient: Array) -> Array:
        return np.asarray(gradient * (self.hi - self.lo) / (2 + 2 * np.cosh(z)) - np.tanh(z / 2))

    def back(self, x: Array) -> Array:
        return np.asarray(np.log(x - self.lo) - np.log(self.hi - x))


@dataclass(frozen=True)
class Simplex:
    """Shares (x - corner) / lengths that add up to less than 1. z is the log of each over what is left."""

    rows: Array
    corner: Array
    lengths: Array

    def forward(self, z: Array) -> tuple[Array, Array]:
        logs = self._log_shares(z)
        return self.corner + self.lengths * np.exp(logs[:-1]), logs + np.log(self.lengths).sum() / len(logs)

    def pull_back(self, z: Array, gradient: Array) -> Array:
        shares, along = np.exp(self._log_shares(z)[:-1]), gradient * self.lengths
        return np.asarray(shares * (along - (shares * along).sum(0) - len(z) - 1) + 1)

    def back(self, x: Array) -> Array:
        shares = (x - self.corner) / self.lengths
        return np.asarray(np.log(shares) - np.log(1 - shares.sum(0)))

    @staticmethod
    def _log_shares(z: Array) -> Array:
        logs = np.vstack([z, np.zeros(z.shape[1])])
        logs -= logs.max(0)
        return np.asarray(logs - np.log(np.exp(logs).sum(0)))


@dataclass(frozen=True)
class Sinh:
    rows: Array
    centre: Array
    scale: Array

    def forward(self, z: Array) -> tuple[Array, Array]:
        return self.centre + self.scale * np.sinh(z), np.log(self.scale * np.cosh(z))

    def pull_back(self, z: Array, gradient: Array) -> Array:
        return np.asarray(gradient * self.scale * np.cosh(z) + np.tanh(z))

    def back(self, x: Array) -> Array:
        return np.asarray(np.arcsinh((x - self.centre) / self.scale))


@dataclass(frozen=True)
class Space:
    lo: Array  # the first and last floats inside the domain, as columns
    hi: Array
    warps: tuple[Warp, ...] = ()  # in the order in which they apply to z

    @classmethod
    def plain(cls, domain: Sequence[tuple[float, float]]) -> Self:
        """The variables as they are."""
        lo, hi = np.array(domain, dtype=float).T[..., None]
        return cls(np.nextafter(lo, hi), np.nextafter(hi, lo))

    @classmethod
    def opened(
        cls, domain: Sequence[tuple[float, float]], simplexes: Sequence[Simplex] = (), straight: Sequence[int] = ()
    ) -> Self:
        """Bounded variables are opened out to the whole line, except the `straight` ones."""
        lo, hi = np.array(domain, dtype=float).T[..., None]
        ends = (np.isfinite(lo) * 1 + np.isfinite(hi)) * ((lo > -REMOTE_END) | (hi < REMOTE_END))
        ends[list(straight)] = 0
        for simplex in simplexes:
            ends[simplex.rows] = 0
        one, two = np.flatnonzero(ends == 1), np.flatnonzero(ends == 2)
        above = np.isfinite(lo[one])
        warps: list[Warp] = [
            Exponential(one, np.where(above, lo[one], hi[one]), np.where(above, 1.0, -1.0)),
            Logistic(two, lo[two], hi[two]),
            *simplexes,
        ]
        return replace(cls.plain(domain), warps=tuple(warp for warp in warps if len(warp.rows)))

    def rows_under(self, *kinds: type) -> Array:
        """For each variable, whether a warp of these kinds applies to it."""
        rows = [row for warp in self.warps if isinstance(warp, kinds) for row in warp.rows]
        return np.isin(np.arange(len(self.lo)), rows)

    def place(self, z: Array) -> tuple[Array, Array]:
        """x, and the log of the Jacobian, which is -inf outside the domain."""
        x, log_jacobian = z.copy(), np.zeros(z.shape[1])
        for warp in self.warps:
            x[warp.rows], log_slope = warp.forward(x[warp.rows])
            log_jacobian += log_slope.sum(0)
        inside = np.clip(x, self.lo, self.hi)
        if (inside != x).any():  # what merely rounded onto an end goes to the nearest float inside
            outside = ~((np.nextafter(inside, x) == x) & (np.abs(x) <= LARGEST)).all(0)
            log_jacobian[outside] = -np.inf
        return inside, log_jacobian

    def locate(self, x: Array) -> Array:
        z = np.clip(x, self.lo, self.hi)
        for warp in reversed(self.warps):
            z[warp.rows] = warp.back(z[warp.rows])
        return z

    def pull_back(self, z: Array, gradient: Array) -> Array:
        """From the gradient of log f in x, that of log f plus the log of the Jacobian in z. Overwrites it."""
        inner, steps = z.copy(), []
        for warp in self.warps:
            steps.append((warp, inner[warp.rows]))
            inner[warp.rows] = warp.forward(inner[warp.rows])[0]
        for warp, source in reversed(steps):
            gradient[warp.rows] = warp.pull_back(source, gradient[warp.rows])
        return gradient
