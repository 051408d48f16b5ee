"""The sampler that users hold."""

from typing import Unpack

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.mcmc.choices import Values, read_choices
from sampler_cli.mcmc.plan import make_plan
from sampler_cli.mcmc.run import ChainRun
from sampler_cli.methods.columns import Selection, columns_of
from sampler_cli.methods.sampler import Sampler, Settings
from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.stream.seeds import generator, request_key
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import domain_text, share_text

CHAIN_COLUMNS = ("chain", "draw")
# The share of the mass that a uniform proposal may leave out of reach.
MOST_UNREACHED = 1e-9

_WARM_UP, _ROWS = range(2)  # the purposes of the random streams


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
        if any(variable.discrete for variable in self.density.model.variables):
            raise BadInput("metropolis samples continuous variables only.\nTry sampler rou --discrete")
        self.columns = columns_of(self.density, select)
        self.counters = CHAIN_COLUMNS if with_chain else ()
        if taken := set(self.counters) & set(self.columns.names):
            raise BadInput(f"--with-chain adds a column '{min(taken)}', so no other can have that name.")
        self.title = self.density.text
        with np.errstate(all="ignore"):
            self._choices = read_choices(self.density, start, chains, burn_in, step, proposal, thin)
        choices = [np.asarray(choice).tolist() for choice in vars(self._choices).values()]
        self._request = request_key("metropolis", choices, self.density.key)
        self.distribution = Distribution(self.density) if len(self.density.names) == 1 else None
        if self.distribution and self._choices.uniform:
            _reject_unreached_mass(self.distribution, *self._choices.uniform)

    def marginal(self, name: str) -> Distribution | None:
        return self.distribution if name in self.density.names else None

    def joint_density(self) -> Density:
        return self.density

    def _start(self, settings: Settings) -> ChainRun:
        """Warm up and pass the gate, or raise Declined. Each shard is an independent run."""
        rng = generator(settings.key, _WARM_UP, settings.part)
        unrolled = self.density.model.unrolled()
        density = self.density if unrolled is self.density.model else Density(unrolled)
        with np.errstate(all="ignore"):
            plan = make_plan(
                density, self.distribution, self._choices, len(settings.rows), rng, settings.jobs, settings.watch
            )
        return ChainRun(self, settings, plan, generator(settings.key, _ROWS, settings.part))


def _reject_unreached_mass(distribution: Distribution, lo: float, hi: float) -> None:
    below, up_to = distribution.cdf([lo, hi])
    if (missed := float(below + 1 - up_to)) > MOST_UNREACHED:
        ends = distribution.density.domain[0]
        mend = f", or say that you mean to cut it off with --domain {domain_text(max(lo, ends[0]), min(hi, ends[1]))}"
        raise BadInput(
            f"the proposal never leaves {domain_text(lo, hi)}, so {share_text(missed)} of the mass is out of reach.\n"
            f"Widen the proposal{mend if missed < 1 else '.'}"
        )
