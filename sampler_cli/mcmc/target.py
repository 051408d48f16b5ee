"""The density as chains see it: in their coordinates, guarded against rounding, and on several threads."""

from collections.abc import Callable

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.mcmc.space import Space
from sampler_cli.model import Density
from sampler_cli.program.order import in_order
from sampler_cli.stream.blocks import ordered_map

# Operations in one call that repay starting threads: a few milliseconds.
WORTH_THREADS = 3e6
# A value of log f whose bounds are further apart than this is an artefact of rounding.
MEANINGLESS = 0.1
# No chain accepts a point this far, in log f, below the lowest that any has visited.
OUT_OF_REACH = 30.0


class Target:
    def __init__(self, density: Density, space: Space, jobs: int = 1) -> None:
        self.density, self.space, self.jobs = density, space, jobs
        self.size = len(density.names)
        # Operations for one point, each about a nanosecond. Budgets count these, since clocks do not repeat.
        self.cost = 1 + sum(node.width for node in in_order([density.form.log]) if node.op)
        self.evaluations = 0
        self.unknowns = 0  # evaluations that may have mattered, and that floats could not settle
        self.lift: Callable[[Array, Array], Array] | None = None  # in warm-up only: an addition, given z and log f
        self._trusted: tuple[Array, Array, float] | None = None

    def affordable(self, operations: float, fewest: int, most: int) -> int:
        """How many points that much work pays for."""
        return int(np.clip(operations / self.cost, fewest, most))

    def trust(self, z: Array, log: Array) -> None:
        """Take values on trust only near these points.

        Far out, a formula such as lgamma(a+b)-lgamma(a) is all rounding error, and a chain that landed on
        a large error would never leave.
        """
        lo, hi = z.min(1, keepdims=True), z.max(1, keepdims=True)
        self._trusted = (lo - (hi - lo) / 2, hi + (hi - lo) / 2, float(log.min()) - OUT_OF_REACH)

    def log_at(self, z: Array) -> Array:
        """The log density of z: finite, or -inf."""
        x, log_jacobian = self.space.place(z)
        log = self._spread(self.density.log_at, x) + log_jacobian
        self.evaluations += len(log)
        if self._trusted:
            lo, hi, floor = self._trusted
            doubtful = np.isnan(log) | (((z < lo) | (z > hi)).any(0) & (log > floor))
            if (doubtful := doubtful & np.isfinite(log_jacobian)).any():
                low, high = self.bounds_at(x[:, doubtful]) + log_jacobian[doubtful]
                known = high - low < MEANINGLESS
                log[doubtful] = np.where(known, np.fmin(np.fmax(log[doubtful], low), high), -np.inf)
                self.unknowns += int(np.count_nonzero(~known & (high > floor)))
        log = np.where(log < np.inf, log, -np.inf)
        return log + self.lift(z, log) if self.lift else log

    def gradient_at(self, z: Array) -> Array:
        """The gradient of `log_at`, with zeros where it has no value."""
        gradient = self.space.pull_back(z, self._spread(self.density.gradient_at, self.space.place(z)[0]))
        return np.where(np.isfinite(gradient), gradient, 0.0)

    def bounds_at(self, x: Array) -> Array:
        """Two rows between which the exact log f lies."""
        return np.array(self.density.over_boxes(x, x)[:2])

    def rounding_at(self, z: Array) -> Array:
        low, high = self.bounds_at(self.space.place(z)[0])
        return np.asarray(high - low)

    def _spread(self, function: Callable[..., Array], x: Array) -> Array:
        jobs = min(self.jobs, x.shape[1], int(self.cost * x.shape[1] / WORTH_THREADS))
        if jobs <= 1:
            return function(*x)
        parts = ordered_map(lambda part: function(*part), np.array_split(x, jobs, axis=1), jobs)
        return np.concatenate(list(parts), axis=-1)
