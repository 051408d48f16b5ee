"""The phases of warm-up that tune the kernel: the independence proposal q, and a Hamiltonian step."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc import budget
from sampler_cli.mcmc.budget import Limit
from sampler_cli.mcmc.kernel import HAMILTONIAN, INDEPENDENCE, Chains, Hamiltonian, Kernel, Tally, Umbrella
from sampler_cli.mcmc.limits import reject_beyond_floats
from sampler_cli.mcmc.mixture import Mixture, grown, refitted
from sampler_cli.mcmc.stage import (
    FEW_PEAKS,
    FEW_TRIES,
    FEWEST_CHAINS,
    HAMILTONIAN_RATE,
    PILOT_DRAWS,
    ROUND_DRAWS,
    UMBRELLA_DEPTH,
    Stage,
    advanced,
    enough_tries,
    most_components,
)
from sampler_cli.stream.categorical import Categorical

MOST_ROUNDS = 20
# Of a refit, in evaluations of q at each point.
FIT_COST = 16
# With fewer points than this for each parameter, more components would fit the noise.
POINTS_PER_PARAMETER = 6
# q fits well enough if no chain under the umbrella finds an excess this far above the median.
GOOD_EXCESS = 2.0
# A long run meets rarer places, so for each of its rows this many operations may go into covering them.
WORK_PER_ROW = 1e4
# A change in a log weight that counts as none.
SETTLED = 0.1


def adapted(stage: Stage, anchors: int, rng: Generator, limit: Limit, rows: int) -> Stage:
    """Refit q and add to it, under an umbrella. Rare places where q falls short would trap chains in a long run.

    The first `anchors` components stay on their peaks, even if the chains leave those for a while.
    """
    kernel, calm, before, pool = stage.kernel, 0, math.inf, stage.chains.u[:, :0]
    # If there are too few draws for a second component, a few refits are all that can be done.
    can_grow = len(stage.chains.log) * ROUND_DRAWS > POINTS_PER_PARAMETER * kernel.fit.parameters
    for _ in range(MOST_ROUNDS if can_grow else 3):
        stage = advanced(stage, kernel, rng, ROUND_DRAWS, math.ceil(stage.thin / 4))
        reject_beyond_floats(kernel.target, stage.chains.u[:, :FEWEST_CHAINS], most=0.25)
        draws, rate = stage.trace.pooled(), stage.tally.rates[INDEPENDENCE]
        weights = np.exp(-kernel.umbrella(draws.excess))
        umbrella = _umbrella(draws.excess, weights)
        # The mean wait of a chain for an independence proposal, up to a constant. It steers fitting.
        wait = umbrella.start + math.log(np.average(np.exp(umbrella(draws.excess)), weights=weights)) / umbrella.rate
        calm = calm + 1 if abs(wait - before) * umbrella.rate < SETTLED and kernel.umbrella.depth else 0
        if (
            limit.spent < np.clip(rows * WORK_PER_ROW, budget.BUDGET / 60, budget.BUDGET / 6)
            and draws.excess.max() > umbrella.start + 2 * GOOD_EXCESS
        ):
            calm = 0
        fits = draws.excess.max() < umbrella.start + GOOD_EXCESS and rate > 0.5
        if (fits and kernel.umbrella.depth) or calm >= 2 or not limit.allows(4 * PILOT_DRAWS * stage.thin):
            break
        before = wait
        # Earlier draws fade slowly, or a rare place would lose its component as soon as it no longer held chains.
        pool = np.hstack([draws.u, pool[:, rng.random(pool.shape[1]) < 0.5]]) if kernel.umbrella.depth else pool
        if not fits:
            kernel = replace(
                kernel, fit=_improved(kernel, anchors, draws, pool if pool.size else draws.u, umbrella, rng)
            )
            umbrella = _umbrella(draws.log - kernel.log_proposal(draws.u)[0], weights)
        kernel = replace(kernel, umbrella=umbrella, tries=min(FEW_TRIES, enough_tries(rate, kernel.target.head)))
    return stage


def fitted(stage: Stage, anchors: int, rng: Generator) -> Stage:
    """Refit q with no umbrella. Where effects move by group, the excess says more about them than about q."""
    kernel = stage.kernel
    for added in (0, 2, 0):
        stage = advanced(stage, kernel, rng, ROUND_DRAWS, math.ceil(stage.thin / 4))
        reject_beyond_floats(kernel.target, stage.chains.u[:, :FEWEST_CHAINS], most=0.25)
        fit = grown(kernel.fit, stage.chains.u[:, :added]) if added else kernel.fit
        kernel = replace(kernel, fit=refitted(fit, stage.trace.pooled().u, anchors), tries=2)
    return stage._replace(kernel=kernel, chains=kernel.at(stage.chains.u))


def _umbrella(excess: Array, weights: Array) -> Umbrella:
    """It makes up for the whole excess if that varies little, and else raises its upper tail by a part."""
    median, high = np.quantile(excess, [0.5, 0.95], weights=weights, method="inverted_cdf")
    return Umbrella(median, 1 / max(1.0, (high - median) / math.log(5)), UMBRELLA_DEPTH)


def _improved(kernel: Kernel, anchors: int, draws: Chains, pool: Array, umbrella: Umbrella, rng: Generator) -> Mixture:
    """New components start where q falls short, as far as there are the draws to fit them."""
    fit, count = kernel.fit, pool.shape[1]
    if len(fit) == anchors:
        fit = grown(fit, fit.centres[:FEW_PEAKS].T)
    room = min(most_components(kernel.target) // 2, count // (POINTS_PER_PARAMETER * fit.parameters)) - (
        len(fit) - anchors
    )
    shortfall = umbrella(draws.excess) ** 2
    if room > 0 and kernel.umbrella.depth and shortfall.any():
        seeds = np.unique(Categorical(shortfall)(rng.random(min(room, 1 + len(fit) // 2, 8))))
        fit = grown(fit, draws.u[:, seeds])
    kernel.target.effort.operations += FIT_COST * count * fit.cost
    return refitted(fit, pool, anchors)


def with_hamiltonian(stage: Stage, per_peak: Mixture, rng: Generator) -> Stage:
    """With a Hamiltonian step, if it covers more ground for its cost than slice steps do."""
    # The gradient knows nothing of the umbrella, under which even the shortest steps would often be refused.
    kernel = replace(stage.kernel, umbrella=Umbrella())
    chains = stage.chains.take(np.arange(FEWEST_CHAINS))
    effort, bars = kernel.target.effort, np.full(len(chains.log), -np.inf)
    metric = refitted(per_peak if len(per_peak) <= FEW_PEAKS else per_peak[:1], stage.trace.pooled().u)
    step = kernel.hamiltonian.step if kernel.hamiltonian else 1 / kernel.target.head**0.25

    def speed(before: Chains, after: Chains, spent: float) -> float:
        homes, each = metric.log_shares(before.u).argmax(0), np.arange(len(bars))
        travel = (metric.whiten(after.u) - metric.whiten(before.u))[homes, :, each]
        return float(np.minimum(travel**2, 4.0).mean() / (effort.operations - spent))

    spent = effort.operations
    slice_speed = speed(chains, kernel.slice_step(chains, bars, rng), spent)
    for _ in range(ROUND_DRAWS):
        before, spent, tally = chains, effort.operations, Tally()
        chains = kernel.hamiltonian_step(Hamiltonian(step, metric), chains, rng, tally)
        step = float(np.clip(step * math.exp(tally.rates[HAMILTONIAN] - HAMILTONIAN_RATE), 1e-3, 2))
    # A trajectory also renews log f, which slice steps change only a little at a time.
    move = Hamiltonian(step, metric) if 2 * speed(before, chains, spent) > slice_speed else None
    return stage._replace(kernel=replace(stage.kernel, hamiltonian=move))
