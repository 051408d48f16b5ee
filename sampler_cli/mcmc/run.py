"""One run: rows from a frozen plan, a block at a time, and the diagnostics of those rows."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import Mixing
from sampler_cli.mcmc.modes import Mode
from sampler_cli.mcmc.plan import Plan
from sampler_cli.mcmc.trace import record
from sampler_cli.survey.description import USUAL_QUANTILES

# A block ends at this many values or, so that progress shows, at this many operations.
BLOCK_VALUES, BLOCK_WORK = 2**17, 3e8
# Diagnostics are of the rows written, up to this many values in all and for each variable.
KEPT_VALUES, KEPT_ROWS = 1_500_000, 200_000
# Rows kept from the end of the run, for the plot of the chains.
LAST_ROWS = 10_000


class Estimates(NamedTuple):
    """Of one variable. What the chains are too short to show is NaN."""

    mean: float
    sd: float
    quantiles: dict[float, float]
    mcse: float
    r_hat: float
    ess_bulk: float
    ess_tail: float


class Diagnostics(NamedTuple):
    variables: dict[str, Estimates]
    rows: int  # the first rows, from which those come; effective sizes and errors are scaled to the whole run
    acceptance: dict[str, float]  # by kind of move
    modes: list[Mode]


class Run:
    """Iterate once, for the blocks. After that, the rest describes the rows."""

    def __init__(self, plan: Plan, n: int, rng: Generator, with_chain: bool, first_chain: int = 0) -> None:
        self._plan, self._n, self._rng = plan, n, rng
        self._with_chain, self._first_chain = with_chain, first_chain
        self.names = plan.kernel.target.density.names
        self.chains, self.thin, self.burn_in, self.warm_up = plan.starts.shape[1], plan.thin, plan.burn_in, plan.warm_up
        self.warnings = plan.warnings
        self.draws = 0  # in each chain
        self._accepted = np.zeros(len(plan.kernel.moves))
        self._kept = [np.empty((len(self.names), self.chains, 0))]
        self._length = -(-n // self.chains)
        self._tenth = min(-(-self._length // 10), LAST_ROWS)
        self._latest = self._kept[0][:, : LAST_ROWS // max(1, self._tenth)]
        self._blocks = self._generate()

    def __iter__(self) -> Iterator[Array]:
        return self._blocks

    def _generate(self) -> Iterator[Array]:
        kernel, size, length = self._plan.kernel, len(self.names), self._length
        most_draws = min(BLOCK_VALUES / (size * self.chains), BLOCK_WORK / (self.thin * kernel.cost(self.chains)))
        with np.errstate(all="ignore"):
            chains = record(kernel, kernel.at(self._plan.starts), self._rng, 1, self.burn_in)[0]
        while self.draws < length:
            draws = min(math.ceil(most_draws), length - self.draws)
            with np.errstate(all="ignore"):
                chains, trace = record(kernel, chains, self._rng, draws, self.thin)
                x = kernel.target.space.place(trace.points)[0].reshape(trace.z.shape)
            rows = self._interleaved(x)[: self._n - self.draws * self.chains]
            self._remember(x, trace.rates)
            yield rows

    def _interleaved(self, x: Array) -> Array:
        if self._with_chain:
            chain, draw = np.indices(x.shape[1:])
            x = np.concatenate([[self._first_chain + chain, self.draws + draw], x])
        rows = np.ascontiguousarray(x.T).reshape(-1, len(x))
        return rows[:, 0] if len(x) == 1 else rows

    def _remember(self, x: Array, rates: Array) -> None:
        room = min(KEPT_VALUES // len(x), KEPT_ROWS) // self.chains + 1 - self.draws
        if room > 0:
            self._kept.append(x[..., :room])
        self._latest = np.concatenate([self._latest, x[:, : self._latest.shape[1]]], axis=2)[..., -self._tenth :]
        self._accepted += rates * x.shape[2]
        self.draws += x.shape[2]

    def first_draws(self) -> Array:
        """The start of the run, or all of a short one, with shape (variables, chains, draws)."""
        return np.concatenate(self._kept, axis=2)[..., : max(1, self._n // self.chains)]

    def first_rows(self) -> Array:
        """The same, with shape (variables, rows)."""
        return np.concatenate(self._kept, axis=2).mT.reshape(len(self.names), -1)[:, : self._n]

    def last_tenth(self) -> Array:
        """The end of the chains, or of a long run some of that, with shape (variables, chains, draws)."""
        return self._latest

    @cached_property
    def diagnostics(self) -> Diagnostics:
        x = self.first_draws()[:, : self._n]
        scale = min(self._n, self.draws * self.chains) / max(1, x[0].size)
        rates = self._accepted / max(1, self.draws)
        with np.errstate(all="ignore"):
            return Diagnostics(
                {name: _estimates(draws, scale) for name, draws in zip(self.names, x, strict=True) if draws.size},
                x[0].size,
                {move.name: float(rate) for move, rate in zip(self._plan.kernel.moves, rates, strict=True)},
                self._plan.modes(),
            )


def _estimates(draws: Array, scale: float) -> Estimates:
    mixing, unit = Mixing(draws), float(np.abs(draws).max()) or 1.0
    return Estimates(
        mean=unit * float(np.mean(draws / unit)),
        sd=unit * float(np.std(draws / unit, ddof=1)) if draws.size > 1 else math.nan,
        quantiles=dict(zip(USUAL_QUANTILES, np.quantile(draws, USUAL_QUANTILES).tolist(), strict=True)),
        mcse=mixing.mcse / math.sqrt(scale),
        r_hat=mixing.r_hat,
        ess_bulk=mixing.ess_bulk * scale,
        ess_tail=mixing.ess_tail * scale,
    )
