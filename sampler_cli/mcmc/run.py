"""One run: rows from a frozen plan, a block at a time, and the diagnostics of those rows."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import Mixing
from sampler_cli.errors import Declined
from sampler_cli.mcmc.choices import MOST_CHAINS
from sampler_cli.mcmc.gate import PROMISED, judge_mixing
from sampler_cli.mcmc.kernel import Tally
from sampler_cli.mcmc.modes import MOST_MODES, Mode
from sampler_cli.mcmc.plan import Plan
from sampler_cli.mcmc.stage import PILOT_DRAWS
from sampler_cli.methods.sampler import MOST_SUMMARISED, Line, Run, Sampler, Settings
from sampler_cli.model import Density
from sampler_cli.stream.seeds import generator
from sampler_cli.survey.description import USUAL_QUANTILES
from sampler_cli.words import LISTED, digits_for, label_text, number_text, share_text, shortened, table_rows

# A block ends at this many values or, so that progress shows, at this many operations.
BLOCK_VALUES, BLOCK_WORK = 2**17, 1e9
# A block begins by evaluating the density where the chains are, which this many draws make worth while.
FEWEST_BLOCK_DRAWS = 4
# Diagnostics are of the rows written, up to this many values in all and for each variable.
KEPT_VALUES, KEPT_ROWS, FEWEST_KEPT_CHAINS = 2_000_000, 200_000, 4
# Fewer rows than this measure their effective size too roughly to overrule the pilot.
FEWEST_CHECKED, ATTEMPTS = 2000, 3
# log C is shown to no more places than this.
LEAST_ERROR = 1e-6
# Rows kept from the end of the run, for the plot of the chains.
LAST_ROWS = 10_000
HEADINGS = ("mean", "sd", "2.5%", "50%", "97.5%", "mcse", "R-hat", "ESS bulk", "ESS tail")

WARM_UP, _ROWS, _DIAGNOSTICS = range(3)  # the purposes of the random streams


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
    log_normalizer: float  # log C, where C is the integral of f; NaN if it is not known
    normalizer_error: float


class ChainRun(Run):
    """Its diagnostics and the draws that it keeps are of the columns written, apart from the counters."""

    def __init__(self, sampler: "Sampler[ChainRun]", settings: Settings, density: Density, plan: Plan) -> None:
        super().__init__(sampler, settings)
        self._plan, self._density, self._columns, self._n = plan, density, sampler.columns, len(settings.rows)
        self.chains, self.thin, self.burn_in, self.warm_up = plan.starts.shape[1], plan.thin, plan.burn_in, plan.warm_up
        self.warnings = plan.warnings
        self._length = -(-self._n // self.chains)
        self._tenth = min(-(-self._length // 10), LAST_ROWS)
        room = min(KEPT_VALUES // len(self._columns.names), KEPT_ROWS)
        self._kept_chains = min(self.chains, max(FEWEST_KEPT_CHAINS, room // max(1, min(self._length, PILOT_DRAWS))))
        self._kept_draws = min(self._length, room // self._kept_chains + 1)
        self._forget()
        self._blocks = self._vouched_for()

    def _forget(self) -> None:
        self.draws = 0  # in each chain
        self._tally = Tally()
        self._kept = [np.empty((len(self._columns.names), self._kept_chains, 0))]
        self._latest = self._kept[0][:, : LAST_ROWS // max(1, self._tenth)]
        self._mixing: dict[str, Mixing] = {}

    def blocks(self) -> Iterator[Array]:
        return self._blocks

    def __iter__(self) -> Iterator[Array]:
        return self._blocks

    def _vouched_for(self) -> Iterator[Array]:
        """The first rows are held back until they have shown the promised effective size."""
        rng = generator(self.settings.key, _ROWS, self.settings.part)
        checkable = self._kept_chains == self.chains and self.chains * self._kept_draws >= FEWEST_CHECKED
        if not (self._plan.promises and checkable):
            yield from self._generate(rng)
            return
        for _ in range(ATTEMPTS):
            blocks, held = self._generate(rng), []
            while self.draws < self._kept_draws:
                held.append(next(blocks))
                self.settings.watch(f"drawing and checking the first rows, {self.draws / self._kept_draws:.0%}")
            with np.errstate(all="ignore"):
                self._mixing = self._mixing_of_kept()
                verdict = judge_mixing(self._mixing, PROMISED)
            if not verdict.fault:
                yield from held
                yield from blocks
                return
            self.thin = math.ceil(self.thin * verdict.growth)
            self._forget()
        raise Declined(
            f"the chains did not converge: in the rows drawn, {verdict.fault}.\n"
            "Try a narrower --domain, or variables that depend less on each other. --thin gives the chain as it is."
        )

    def _generate(self, rng: Generator) -> Iterator[Array]:
        moves, effort, x = self._plan.moves, self._plan.effort, self._plan.starts
        most_draws, draws = (
            max(FEWEST_BLOCK_DRAWS, BLOCK_VALUES // (self._columns.width * self.chains)),
            FEWEST_BLOCK_DRAWS,
        )
        if self.burn_in:
            with np.errstate(all="ignore"):
                x = moves.record(x, rng, 1, self.burn_in, Tally())[..., 0]
        while self.draws < self._length:
            draws, before = min(draws, self._length - self.draws), effort.operations
            with np.errstate(all="ignore"):
                trace = moves.record(x, rng, draws, self.thin, self._tally)
            x = trace[..., -1]
            rows = self._columns(np.ascontiguousarray(trace.T, self._columns.drawn_type).reshape(-1, len(x)))
            block = self._counted(rows)[: self._n - self.draws * self.chains]  # the chains take turns
            self._remember(rows.reshape(draws, self.chains, -1).T)
            draws = min(most_draws, max(draws, int(draws * BLOCK_WORK / (1 + effort.operations - before))))
            yield block[:, 0] if len(self.names) == 1 else block

    def _counted(self, rows: Array) -> Array:
        if not self.sampler.counters:
            return rows
        draw, chain = np.divmod(np.arange(len(rows)), self.chains)
        return np.column_stack([self.settings.part * MOST_CHAINS + chain, self.draws + draw, rows])

    def _remember(self, x: Array) -> None:
        if self.draws < self._kept_draws:
            self._kept.append(x[:, : self._kept_chains, : self._kept_draws - self.draws].astype(float, order="C"))
        self._latest = np.concatenate([self._latest, x[:, : self._latest.shape[1]]], axis=2)[..., -self._tenth :]
        self.draws += x.shape[2]

    def first_draws(self) -> Array:
        """The start of the run, or all of a short one, with shape (variables, chains, draws)."""
        return np.concatenate(self._kept, axis=2)[..., : max(1, self._n // self.chains)]

    def last_tenth(self) -> Array:
        """The end of the chains, or of a long run some of that, with shape (variables, chains, draws)."""
        return self._latest

    def _mixing_of_kept(self) -> dict[str, Mixing]:
        x = self.first_draws()[:, : self._n]
        return {name: Mixing(draws) for name, draws in zip(self._columns.names, x, strict=True) if draws.size}

    @cached_property
    def diagnostics(self) -> Diagnostics:
        x = self.first_draws()[:, : self._n]
        scale = min(self._n, self.draws * self.chains) / max(1, x[0].size)
        mixing, automatic = self._mixing or self._mixing_of_kept(), self._plan.automatic
        rng = generator(self.settings.key, _DIAGNOSTICS, self.settings.part)
        with np.errstate(all="ignore"):
            variables = {
                name: _estimates(draws, each, scale) for (name, each), draws in zip(mixing.items(), x, strict=False)
            }
            return Diagnostics(variables, x[0].size, self._tally.rates, automatic.modes(rng), *automatic.evidence(rng))

    def summary(self) -> list[Line]:
        found = self.diagnostics
        rates = ", ".join(f"{name} {rate:.0%}" for name, rate in found.acceptance.items())
        burn_in = f", burn-in {self.burn_in}" if self.burn_in else ""
        lines = [
            ("density", shortened(self._density.text)),
            ("chains", f"{self.chains}{burn_in}, thinned by {self.thin}; accepted: {rates or 'none tried'}"),
            ("log C", _evidence_text(found.log_normalizer, found.normalizer_error)),
        ]
        if len(found.modes) > 1:
            places = [
                f"{self._density.place(_rounded(mode))} ({share_text(mode.weight)})" for mode in found.modes[:LISTED]
            ]
            if len(found.modes) > LISTED:
                places.append("...")
            count = f"{len(found.modes)} found" if len(found.modes) < MOST_MODES else f"{MOST_MODES} or more"
            lines.append(("modes", shortened(f"{count}: {'; '.join(places)}")))
        return lines + _table(found.variables)

    def report(self) -> dict[str, Any]:
        found, names = self.diagnostics, self._density.names
        return {
            "formula": self._density.text,
            **{key: getattr(self, key) for key in ("chains", "warm_up", "burn_in", "thin", "warnings")},
            "acceptance": found.acceptance,
            "log_normalizer": found.log_normalizer,
            "normalizer_error": found.normalizer_error,
            "modes": [{"at": dict(zip(names, mode.place, strict=True)), "weight": mode.weight} for mode in found.modes],
            "rows_diagnosed": found.rows,
            "variables": {
                name: each._asdict() | {"quantiles": [{"p": p, "x": x} for p, x in each.quantiles.items()]}
                for name, each in found.variables.items()
            },
        }


def _evidence_text(log: float, error: float) -> str:
    if math.isnan(log):
        return "not known: the proposal overlaps the density too little"
    error = max(error, LEAST_ERROR)
    return f"{log:.{max(0, -math.floor(math.log10(error)))}f} +- {number_text(error, 1)}"


def _rounded(mode: Mode) -> list[float]:
    """To a tenth of its spread, or to up to ten times that."""
    pairs = zip(mode.place, mode.spread, strict=True)
    return [round(x, -math.ceil(math.log10(spread / 10))) if 0 < spread < math.inf else x for x, spread in pairs]


def _estimates(draws: Array, mixing: Mixing, scale: float) -> Estimates:
    unit = float(np.abs(draws).max()) or 1.0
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
    texts = table_rows([HEADINGS, *(_cells(variables[name]) for name in names)])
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
