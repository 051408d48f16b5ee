"""The sampler that users hold."""

import warnings
from collections.abc import Iterator
from typing import Unpack

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.mcmc.choices import MOST_CHAINS, Values, read_choices
from sampler_cli.mcmc.pilot import Watcher
from sampler_cli.mcmc.plan import make_plan
from sampler_cli.mcmc.run import Run
from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.stream.blocks import checked_count, checked_jobs, shard_rows
from sampler_cli.stream.seeds import checked_seed, generator
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import domain_text, share_text

CHAIN_COLUMNS = ("chain", "draw")
# The share of the mass that a uniform proposal may leave out of reach.
MOST_UNREACHED = 1e-9
WARM_UP_STREAM, ROW_STREAM = 40, 41


class Metropolis:
    """Rows that can be used as independent draws, from Markov chains in one variable or many.

    `start`, `chains`, `burn_in`, `step` and `proposal` ("normal" or "uniform(A,B)") fix those choices and leave the
    rest automatic. `thin` asks for the chain as it is: poor diagnostics are then a warning, not a refusal.
    `with_chain` puts the columns `chain` and `draw` first.
    """

    dtype = np.float64

    def __init__(
        self,
        density: str | Density | None = None,
        *,
        start: Values | None = None,
        chains: int | None = None,
        burn_in: int | None = None,
        step: Values | None = None,
        proposal: str | None = None,
        thin: int | None = None,
        with_chain: bool = False,
        **options: Unpack[DensityOptions],
    ) -> None:
        self.density = make_density(density, **options)
        if self.density.variable.discrete:
            raise BadInput("metropolis samples continuous variables only.\nTry sampler rou --discrete")
        if with_chain and (taken := set(CHAIN_COLUMNS) & set(self.density.names)):
            raise BadInput(f"--with-chain adds a column '{min(taken)}', so no variable can have that name.")
        self.names = CHAIN_COLUMNS * with_chain + self.density.names
        self._with_chain = with_chain
        with np.errstate(all="ignore"):
            self._choices = read_choices(self.density, start, chains, burn_in, step, proposal, thin)
        self.distribution = Distribution(self.density) if len(self.density.names) == 1 else None
        if self.distribution and self._choices.uniform:
            _reject_unreached_mass(self.distribution, *self._choices.uniform)

    def run(
        self,
        n: float,
        seed: int | None = None,
        jobs: int | None = None,
        shard: tuple[int, int] | None = None,
        watch: Watcher = lambda stage: None,
    ) -> Run:
        """Warm up and pass the gate, or raise Declined. Iterate the result for blocks; then read its `diagnostics`.

        `shard=(K, N)` is an independent run for part K of the rows. `watch` is told how warm-up is going.
        """
        rows = len(shard_rows(checked_count(n), shard, seed))
        seed, part = checked_seed(seed), shard[0] - 1 if shard else 0
        with np.errstate(all="ignore"):
            rng = generator(seed, WARM_UP_STREAM, part)
            plan = make_plan(self.density, self.distribution, self._choices, rows, rng, checked_jobs(jobs), watch)
        return Run(plan, rows, generator(seed, ROW_STREAM, part), self._with_chain, part * MOST_CHAINS)

    def blocks(
        self, n: float, seed: int | None = None, jobs: int | None = None, shard: tuple[int, int] | None = None
    ) -> Iterator[Array]:
        """The rows of `sample` in pieces, in bounded memory."""
        run = self.run(n, seed, jobs, shard)
        for warning in run.warnings:
            warnings.warn(warning, stacklevel=2)
        return iter(run)

    def sample(self, n: float, seed: int | None = None, jobs: int | None = None) -> Array:
        """n rows: shape (n,) for one column, (n, d) for more. The same seed gives the same values for any jobs."""
        n, filled = checked_count(n), 0
        out = np.empty((n,) if len(self.names) == 1 else (n, len(self.names)))
        for block in self.blocks(n, seed, jobs):
            out[filled : filled + len(block)] = block
            filled += len(block)
        return out


def _reject_unreached_mass(distribution: Distribution, lo: float, hi: float) -> None:
    below, up_to = distribution.cdf([lo, hi])
    if (missed := float(below + 1 - up_to)) > MOST_UNREACHED:
        ends = distribution.density.domain[0]
        mend = f", or say that you mean to cut it off with --domain {domain_text(max(lo, ends[0]), min(hi, ends[1]))}"
        raise BadInput(
            f"the proposal never leaves {domain_text(lo, hi)}, so {share_text(missed)} of the mass is out of reach.\n"
            f"Widen the proposal{mend if missed < 1 else '.'}"
        )
