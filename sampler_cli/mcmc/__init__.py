"""Metropolis-Hastings on many chains at once, tuned and tested before the first row.

Needs: a density in up to 200 variables. Costs: a warm-up of some hundred thousand evaluations, then a few for each row.
Fails: by declining, when a pilot run does not mix. In several variables, a peak that no search finds is missed.
Sources: Hastings (1970); Tierney (1994) for mixing kernels; Vehtari et al. (2021) for the diagnostics.

`sampler` reads the `choices`, makes a `plan` and starts a `run`. In several variables the plan goes by way of

    constraints -> search (boxes, terms, climb) -> warmup (fitting, tails, limits) -> pilot (trace, gate)

All of them move chains with `kernels`, which see the density through `target` and `space`.
"""

from sampler_cli.mcmc.modes import Mode
from sampler_cli.mcmc.run import ChainRun, Diagnostics, Estimates
from sampler_cli.mcmc.sampler import Metropolis

__all__ = ["ChainRun", "Diagnostics", "Estimates", "Metropolis", "Mode"]
