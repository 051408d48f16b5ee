"""The last phase of warm-up: a pilot run on a frozen kernel, which must leave no chain stuck and pass the gate."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc import budget
from sampler_cli.mcmc.budget import Limit
from sampler_cli.mcmc.climb import climb
from sampler_cli.mcmc.gate import LOG_DENSITY, OUTSKIRTS, Verdict, judge
from sampler_cli.mcmc.kernel import INDEPENDENCE, Chains, Kernel, Tally, Umbrella
from sampler_cli.mcmc.limits import reject_beyond_floats
from sampler_cli.mcmc.stage import (
    FEW_TRIES,
    FEWEST_CHAINS,
    GOOD_RATE,
    MOST_TRIES,
    PILOT_DRAWS,
    ROUND_DRAWS,
    Stage,
    advanced,
    enough_tries,
)
from sampler_cli.mcmc.target import Target, place_text
from sampler_cli.words import share_text

# A pilot takes fewer chains if fewer than this many pilots would spend the budget.
PILOTS_IN_BUDGET = 16
# The mass from which chains may be slow to return is under two rows, and within these limits.
STRANDED = (5e-5, 5e-4)
# The rows in which they must: a fraction of the length of a chain in a run.
RETURN_DRAWS = 24
# The mass in a neck that may lie deeper than any chain has been.
NECK_MASS = 3e-4
# A rise in log f beyond the highest draw that shows a neck, however widely the draws are spread.
NECK_RISE = 10.0
NARROW_NECK = Verdict("the density rises into a funnel or a pole that is narrower than the chains can follow")
# The gate watches so many inner coordinates: those that move least.
WATCHED_INNER = 8


def tested(stage: Stage, rng: Generator, rows: int, limit: Limit) -> tuple[Stage, Verdict]:
    """Take the umbrella away and put the kernel to the gate, with more work for each row until it passes."""
    kernel = replace(stage.kernel, umbrella=Umbrella(), tries=1)
    rate = advanced(stage, replace(kernel, hamiltonian=None), rng, 4).tally.rates[INDEPENDENCE]
    by_tries_alone = not kernel.hamiltonian and kernel.target.head == kernel.target.size
    tries, thin = min(enough_tries(rate, kernel.target.head), MOST_TRIES if by_tries_alone else FEW_TRIES), stage.thin
    for _ in range(3):
        kernel = replace(kernel, tries=tries)
        affordable = int(budget.BUDGET / PILOTS_IN_BUDGET / (PILOT_DRAWS * thin * kernel.sweep_cost))
        chains = stage.chains.take(rng.permutation(len(stage.chains.log))[: max(2 * FEWEST_CHAINS, affordable)])
        pilot, verdict = _returned(
            stage._replace(chains=chains, thin=thin), kernel, rng, float(np.clip(2 / max(1, rows), *STRANDED))
        )
        if not verdict.fault:
            pilot = advanced(pilot, kernel, rng, PILOT_DRAWS, thin)
            reject_beyond_floats(kernel.target, pilot.trace.pooled().u)
            verdict = judge(watched(kernel.target, pilot.trace))
        if verdict.fault and rate > GOOD_RATE and tries < MOST_TRIES // 4 and by_tries_alone:
            tries = math.ceil(tries * verdict.growth)
        else:
            thin = math.ceil(thin * verdict.growth)
            if verdict.is_enough or not verdict.fault:
                pilot = pilot._replace(thin=thin)
                return pilot, Verdict() if _follows_any_neck(stage.trace.pooled(), pilot, rng) else NARROW_NECK
        if not limit.allows(PILOT_DRAWS * thin):
            break
    return pilot, verdict


def _returned(stage: Stage, kernel: Kernel, rng: Generator, tolerance: float) -> tuple[Stage, Verdict]:
    """See that the chains come back from where the umbrella led them. A place slow to leave is as slow to enter.

    Those that do not are dropped, if the mass that they stand for is negligible.
    """
    weights = np.exp(-stage.kernel.umbrella(stage.chains.excess))
    back = advanced(stage, kernel, rng, ROUND_DRAWS, stage.thin)
    edge = np.quantile(stage.chains.excess, 1 - OUTSKIRTS, weights=weights, method="inverted_cdf")
    stranded = (back.trace.excess > edge).all(1)
    late = np.flatnonzero(stranded)
    chains = back.chains.take(late)
    for _ in range(RETURN_DRAWS * stage.thin):
        if weights[late].sum() <= tolerance * weights.sum():
            break
        chains = kernel.sweep(chains, rng, Tally())
        late, chains = late[chains.excess > edge], chains.take(chains.excess > edge)
    if (mass := weights[late].sum() / weights.sum()) > tolerance:
        place = place_text(kernel.target.view.outer, kernel.target.place(chains.u)[0][:, 0])
        return back, Verdict(
            f"chains get stuck in a narrow part that holds about {share_text(mass)} of the mass, as at {place}", 2.0
        )
    others = rng.choice(np.flatnonzero(~stranded), np.count_nonzero(stranded))
    return back._replace(chains=back.chains.updated(stranded, back.chains.take(others))), Verdict()


def _follows_any_neck(umbrella_draws: Chains, pilot: Stage, rng: Generator) -> bool:
    """If f goes on rising far above the draws, as in a funnel or at a pole, chains must go deep into that and return.

    No umbrella shows the mass of a place that chains enter too slowly. It is judged from the upper tail of log f.
    """
    kernel, draws = pilot.kernel, pilot.trace.pooled()
    median, high, higher, top = np.quantile(draws.log, [0.5, 0.8, 0.95, 1.0])
    if kernel.target.view.inner or kernel.target.outer < 2:
        return True
    summit = climb(kernel.target, draws.u[:, [draws.log.argmax()]])[0].log[0]
    if summit < top + min(top - median, NECK_RISE) + kernel.target.size / 2:
        return True
    level = high + (higher - high) * math.log(0.2 / NECK_MASS) / math.log(0.2 / 0.05)
    deep = np.hstack([each.u[:, each.log > level] for each in (draws, umbrella_draws)])
    if not deep.size:
        return False
    chains = kernel.at(rng.permutation(deep, axis=1)[:, :FEWEST_CHAINS])
    trace = kernel.record(chains, rng, RETURN_DRAWS, pilot.thin, Tally())[1]
    return bool((trace.log < higher).any(1).mean() > 0.8)


def watched(target: Target, trace: Chains) -> dict[str, Array]:
    x = target.place(trace.pooled().u)[0].reshape(trace.u.shape)
    quantities = {variable.name: draws for variable, draws in zip(target.view.outer, x, strict=False)}
    inner = x[target.outer :]
    travel = np.diff(inner).var((1, 2)) / inner.var((1, 2))
    for i in np.argsort(travel, kind="stable")[:WATCHED_INNER]:
        quantities[f"group effect {i + 1}"] = inner[i]
    return quantities | {LOG_DENSITY: trace.log}
