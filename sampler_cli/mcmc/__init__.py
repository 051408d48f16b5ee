"""Metropolis-Hastings on many chains at once, tuned and tested before the first row.

Needs: a density whose independent groups have up to 200 variables each, not counting group effects.
Costs: a warm-up of some thousands to a million evaluations, then one or a few for each row.
Fails: by declining, when a pilot run or the rows do not mix. Where boxes do not close, a peak that no search finds is
missed.
Sources: Hastings (1970); Tierney (1994) for mixing kernels; Vehtari et al. (2021) for the diagnostics.

`sampler` reads the `choices`, makes a `plan` of independent `parts` and starts a `run`. A part that needs chains goes

    collapse (marginal, normal) -> walls -> search (beam, scan, climb) -> warmup (starts, tuning, pilot)

Chains move by a `kernel`, or by the `textbook` moves, and see the density through `target` and `space`.
"""

from sampler_cli.mcmc.modes import Mode
from sampler_cli.mcmc.run import ChainRun, Diagnostics, Estimates
from sampler_cli.mcmc.sampler import Metropolis

__all__ = ["ChainRun", "Diagnostics", "Estimates", "Metropolis", "Mode"]
