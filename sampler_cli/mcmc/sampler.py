"""The sampler that users hold."""

from typing import Unpack

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.mcmc.choices import Values, read_choices
from sampler_cli.mcmc.parts import enveloped_groups
from sampler_cli.mcmc.plan import make_plan
from sampler_cli.mcmc.run import WARM_UP, ChainRun
from sampler_cli.mcmc.target import Effort
from sampler_cli.methods.columns import Selection, columns_of
from sampler_cli.methods.sampler import Sampler, Settings
from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.stream.seeds import generator, request_key
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import domain_text, share_text

CHAIN_COLUMNS = ("chain", "draw")
# The share of the mass that a uniform proposal may leave out of reach.
MOST_UNREACHED = 1e-9


class Metropolis(Sampler[ChainRun]):
    """Rows that can be used as independent draws, from Markov chains in one variable or many.

    `start`, `chains`, `burn_in`, `step` and `proposal` ("normal" or "uniform(A,B)") fix those choices and leave the
    rest automatic. `thin` asks for the chain as it is: poor diagnostics are then a warning, not a refusal.
    `with_chain` puts the columns `chain` and `draw` first.
    """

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
        select: Selection = None,
        **options: Unpack[DensityOptions],
    ) -> None:
        self.density = make_density(density, **options)
        self.density.model.reject_atoms("metropolis")
        self.columns = columns_of(self.density, select)
        self.counters = CHAIN_COLUMNS if with_chain else ()
        if taken := set(self.counters) & set(self.columns.names):
            raise BadInput(f"--with-chain adds a column '{min(taken)}', so no other can have that name.")
        self.title = self.density.text
        with np.errstate(all="ignore"):
            self._choices = read_choices(self.density, start, chains, burn_in, step, proposal, thin)
        if self.density.variable.labels is not None and (self._choices.own_moves or start is not None):
            raise BadInput(
                "a table of masses has no steps between its rows.\nLeave out --start, --step and --proposal."
            )
        choices = [np.asarray(choice).tolist() for choice in vars(self._choices).values()]
        self._request = request_key("metropolis", choices, self.density.key)
        self._ready, self._others = enveloped_groups(self.density)
        if len(self.density.names) == 1 and self._choices.uniform:
            _reject_unreached_mass(self.distribution or Distribution(self.density), *self._choices.uniform)

    @property
    def distribution(self) -> "Distribution | None":
        """In one variable, the normalised density."""
        return self.marginal(self.density.names[0]) if len(self.density.names) == 1 else None

    def marginal(self, name: str) -> Distribution | None:
        return next((part.sampler.marginal(name) for part in self._ready if name in part.names), None)

    def joint_density(self) -> Density:
        return self.density

    def _start(self, settings: Settings) -> ChainRun:
        """Warm up and pass the gate, or raise Declined. Each shard is an independent run."""
        rng, effort = generator(settings.key, WARM_UP, settings.part), Effort(settings.jobs, settings.watch)
        with np.errstate(all="ignore"):
            plan = make_plan(
                self.density, self._ready, self._others, self._choices, effort, rng, settings.n, len(settings.rows)
            )
        return ChainRun(self, settings, self.density, plan)


def _reject_unreached_mass(distribution: Distribution, lo: float, hi: float) -> None:
    below, up_to = distribution.cdf([lo, hi])
    if (missed := float(below + 1 - up_to)) > MOST_UNREACHED:
        ends = distribution.density.domain[0]
        mend = f", or say that you mean to cut it off with --domain {domain_text(max(lo, ends[0]), min(hi, ends[1]))}"
        raise BadInput(
            f"the proposal never leaves {domain_text(lo, hi)}, so {share_text(missed)} of the mass is out of reach.\n"
            f"Widen the proposal{mend if missed < 1 else '.'}"
        )
