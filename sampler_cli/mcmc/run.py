"""One run: rows from a frozen plan, a block at a time, and the diagnostics of those rows."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import Mixing
from sampler_cli.mcmc.choices import MOST_CHAINS
from sampler_cli.mcmc.modes import Mode
from sampler_cli.mcmc.plan import Plan
from sampler_cli.mcmc.trace import record
from sampler_cli.methods.sampler import MOST_SUMMARISED, Line, Run, Sampler, Settings
from sampler_cli.survey.description import USUAL_QUANTILES
from sampler_cli.words import LISTED, digits_for, label_text, number_text, share_text, shortened

# A block ends at this many values or, so that progress shows, at this many operations.
BLOCK_VALUES, BLOCK_WORK = 2**17, 3e8
# Diagnostics are of the rows written, up to this many values in all and for each variable.
KEPT_VALUES, KEPT_ROWS = 1_500_000, 200_000
# Rows kept from the end of the run, for the plot of the chains.
LAST_ROWS = 10_000
HEADINGS = ("mean", "sd", "2.5%", "50%", "97.5%", "mcse", "R-hat", "ESS bulk", "ESS tail")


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


class ChainRun(Run):
    """Its diagnostics and the draws that it keeps are of the columns written, apart from the counters."""

    def __init__(self, sampler: "Sampler[ChainRun]", settings: Settings, plan: Plan, rng: Generator) -> None:
        super().__init__(sampler, settings)
        self._plan, self._n, self._rng = plan, len(settings.rows), rng
        self._columns = sampler.columns
        self._density = plan.kernel.target.density
        self.chains, self.thin, self.burn_in, self.warm_up = plan.starts.shape[1], plan.thin, plan.burn_in, plan.warm_up
        self.warnings = plan.warnings
        self.draws = 0  # in each chain
        self._accepted = np.zeros(len(plan.kernel.moves))
        self._kept = [np.empty((len(self._columns.names), self.chains, 0))]
        self._length = -(-self._n // self.chains)
        self._tenth = min(-(-self._length // 10), LAST_ROWS)
        self._latest = self._kept[0][:, : LAST_ROWS // max(1, self._tenth)]
        self._blocks = self._generate()

    def blocks(self) -> Iterator[Array]:
        return self._blocks

    def __iter__(self) -> Iterator[Array]:
        return self._blocks

    def _generate(self) -> Iterator[Array]:
        kernel, size, length = self._plan.kernel, self._columns.width, self._length
        most_draws = min(BLOCK_VALUES / (size * self.chains), BLOCK_WORK / (self.thin * kernel.cost(self.chains)))
        with np.errstate(all="ignore"):
            chains = record(kernel, kernel.at(self._plan.starts), self._rng, 1, self.burn_in)[0]
        while self.draws < length:
            draws = min(math.ceil(most_draws), length - self.draws)
            with np.errstate(all="ignore"):
                chains, trace = record(kernel, chains, self._rng, draws, self.thin)
                x = kernel.target.space.place(trace.points)[0].reshape(trace.z.shape)
            rows = self._columns(np.ascontiguousarray(x.T).reshape(-1, len(x)))  # the chains take turns
            block = self._counted(rows)[: self._n - self.draws * self.chains]
            self._remember(rows.reshape(draws, self.chains, -1).T.astype(np.float64, order="C"), trace.rates)
            yield block[:, 0] if len(self.names) == 1 else block

    def _counted(self, rows: Array) -> Array:
        if not self.sampler.counters:
            return rows
        draw, chain = np.divmod(np.arange(len(rows)), self.chains)
        return np.column_stack([self.settings.part * MOST_CHAINS + chain, self.draws + draw, rows])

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
                {
                    name: _estimates(draws, scale)
                    for name, draws in zip(self._columns.names, x, strict=True)
                    if draws.size
                },
                x[0].size,
                {move.name: float(rate) for move, rate in zip(self._plan.kernel.moves, rates, strict=True)},
                self._plan.modes(),
            )

    def summary(self) -> list[Line]:
        found = self.diagnostics
        rates = ", ".join(f"{name} {rate:.0%}" for name, rate in found.acceptance.items())
        burn_in = f", burn-in {self.burn_in}" if self.burn_in else ""
        lines = [
            ("density", shortened(self._density.text)),
            ("chains", f"{self.chains}{burn_in}, thinned by {self.thin}; accepted: {rates}"),
        ]
        if len(found.modes) > 1:
            places = [f"{self._density.place(mode.place)} ({share_text(mode.weight)})" for mode in found.modes[:LISTED]]
            if len(found.modes) > LISTED:
                places.append("...")
            lines.append(("modes", shortened(f"{len(found.modes)} found: {'; '.join(places)}")))
        return lines + _table(found.variables)

    def report(self) -> dict[str, Any]:
        found, names = self.diagnostics, self._density.names
        return {
            "formula": self._density.text,
            **{key: getattr(self, key) for key in ("chains", "warm_up", "burn_in", "thin", "warnings")},
            "acceptance": found.acceptance,
            "modes": [{"at": dict(zip(names, at, strict=True)), "weight": weight} for at, weight in found.modes],
            "rows_diagnosed": found.rows,
            "variables": {
                name: each._asdict() | {"quantiles": [{"p": p, "x": x} for p, x in each.quantiles.items()]}
                for name, each in found.variables.items()
            },
        }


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


def _table(variables: dict[str, Estimates]) -> list[Line]:
    names = list(variables)[:MOST_SUMMARISED]
    if not names:
        return []
    cells = [HEADINGS, *(_cells(variables[name]) for name in names)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    texts = ["  ".join(map(str.rjust, row, widths)) for row in cells]
    lines = list(zip(["", *map(label_text, names)], texts, strict=True))
    if rest := list(variables.values())[len(names) :]:
        r_hat = max(each.r_hat for each in rest)
        size = min(min(each.ess_bulk, each.ess_tail) for each in rest)
        lines.append(("...", f"{len(rest):,} more in --report: R-hat at most {r_hat:.3f}, ESS at least {size:,.0f}"))
    return lines


def _cells(estimates: Estimates) -> tuple[str, ...]:
    low, median, high = (estimates.quantiles[p] for p in (0.025, 0.5, 0.975))
    digits = digits_for(median, high - low, 2)
    cells = (
        number_text(estimates.mean, digits),
        number_text(estimates.sd, 3),
        *(number_text(x, digits) for x in (low, median, high)),
        number_text(estimates.mcse, 2),
        f"{estimates.r_hat:.3f}",
        f"{estimates.ess_bulk:,.0f}",
        f"{estimates.ess_tail:,.0f}",
    )
    return tuple(cell.replace("nan", "-") for cell in cells)
