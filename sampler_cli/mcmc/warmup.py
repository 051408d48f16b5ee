"""Warm-up: from the peaks to a kernel that passes the gate. Each phase is a function from one `Stage` to the next.

Chains start at every peak, and can leave one only by a valid move. So a peak never loses its chains to a wrong
guess at its weight, and if moves between peaks fail, the chains disagree and the gate stays shut.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc.climb import Places, climb
from sampler_cli.mcmc.gate import LOG_DENSITY, OUTSKIRTS, Verdict, judge
from sampler_cli.mcmc.kernel import HAMILTONIAN, INDEPENDENCE, Chains, Hamiltonian, Kernel, Tally, Umbrella
from sampler_cli.mcmc.limits import reject_beyond_floats, reject_infinite_tails, reject_undecided
from sampler_cli.mcmc.mixture import Mixture, grown, refitted
from sampler_cli.mcmc.space import Sinh
from sampler_cli.mcmc.target import Effort, Target, place_text
from sampler_cli.stream.categorical import Categorical
from sampler_cli.words import share_text

# In operations: roughly twenty seconds, or this many evaluations of the density if they take longer.
BUDGET, FEWEST_EVALUATIONS = 2e10, 2e5
ROUND_DRAWS, PILOT_DRAWS, MOST_ROUNDS = 8, 32, 20
FEWEST_CHAINS, MOST_CHAINS = 64, 1024
# Independence proposals in a sweep: under the umbrella or beside other moves, and otherwise.
FEW_TRIES, MOST_TRIES = 4, 32
# The share of the chains that may refuse all those of a sweep.
UNMOVED = 0.2
# A pilot takes fewer chains if fewer than this many pilots would spend the budget.
PILOTS_IN_BUDGET = 16
# Components times variables: for those that stay on the peaks, and half as many for those that are added.
MOST_CENTRE_VALUES = 512
# Of a refit, in evaluations of q at each point.
FIT_COST = 16
# With fewer points than this for each parameter, more components would fit the noise.
POINTS_PER_PARAMETER = 6
# A tail is drawn in if from so many widths to twice as many log f falls by less than so much. Next to an end that is
# any exponential tail. Elsewhere it takes Student's t below about 12 degrees, since asinh bends a straight ridge.
EXPONENTIAL_TAIL, POWER_TAIL = (12.0, 40.0), (1000.0, 9.0)
# Under the umbrella, chains visit a place up to exp(this) times as often.
UMBRELLA_DEPTH = 7.0
# q fits well enough if no chain under the umbrella finds an excess this far above the median.
GOOD_EXCESS = 2.0
# A long run meets rarer places, so for each of its rows this many operations may go into covering them.
WORK_PER_ROW = 1e4
# A change in a log weight that counts as none.
SETTLED = 0.1
# Where fewer independence proposals are accepted, gradients may be worth their cost.
GOOD_RATE, HAMILTONIAN_RATE = 0.3, 0.8
# More peaks than this are likely to be one ridge, so one metric serves for all.
FEW_PEAKS = 8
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


class Stage(NamedTuple):
    kernel: Kernel
    chains: Chains
    trace: Chains  # their latest draws
    tally: Tally  # of those draws
    thin: int = 1


def warm_up(target: Target, peaks: Places, rng: Generator, rows: int) -> tuple[Stage, Verdict]:
    """Tune and test by turns, until the gate opens or the budget is spent."""
    limit = Limit.from_now(target)
    target, peaks = with_light_tails(target, peaks, rng)
    stage = scattered(target, peaks, rng, rows)
    reject_infinite_tails(target, stage.chains.u)
    per_peak = stage.kernel.fit
    anchors = len(per_peak) if len(per_peak) > 1 else 0
    while True:  # each pass spends some of the budget
        stage = adapted(stage, anchors, rng, limit, rows) if target.head == target.size else fitted(stage, anchors, rng)
        if stage.tally.rates[INDEPENDENCE] < GOOD_RATE and target.head > 2:
            stage = with_hamiltonian(stage, per_peak, rng)
        pilot, verdict = tested(stage, rng, rows, limit)
        if not verdict.fault or not limit.allows(2 * PILOT_DRAWS * pilot.thin):
            reject_infinite_tails(target, pilot.chains.u)
            reject_undecided(target, pilot.trace.pooled().u, rng)
            return pilot, verdict
        stage = stage._replace(thin=max(stage.thin, pilot.thin // 2))


class Limit(NamedTuple):
    effort: Effort
    operations: float  # spent before
    sweeps: int
    cost: float  # of the density at one point
    share: float  # of the budget

    @classmethod
    def from_now(cls, target: Target, share: float = 1.0) -> "Limit":
        return cls(target.effort, target.effort.operations, target.effort.sweeps, target.view.cost, share)

    @property
    def spent(self) -> float:
        return self.effort.operations - self.operations

    def allows(self, sweeps: int) -> bool:
        """So many more, at the mean cost of those so far."""
        done = self.effort.sweeps - self.sweeps
        expected = self.spent * (1 + sweeps / max(1, done))
        return expected <= self.share * max(BUDGET, FEWEST_EVALUATIONS * self.cost)


def with_light_tails(target: Target, peaks: Places, rng: Generator) -> tuple[Target, Places]:
    """In coordinates that draw in the heavy tails, as seen from the heaviest peak along each axis and each ridge."""
    centre, root = peaks.centres[0, :, None], peaks.roots[0]
    widths = np.linalg.norm(root, axis=1, keepdims=True)
    reach, fall = np.where(target.space.plain, np.vstack(POWER_TAIL), np.vstack(EXPONENTIAL_TAIL))
    ways = reach * np.stack([np.diagflat(widths), root @ (root / widths).T])
    falls = [target.log_at(centre + way) - target.log_at(centre + 2 * way) for way in (*ways, *-ways)]
    heavy = (np.array(falls) < fall).any(0)
    # Free variables that depend on each other have their tails in common, as a rule, so they are drawn in together.
    for radial in (False, True):
        if len(rows := np.flatnonzero(heavy & (target.space.plain == radial))):
            stretch = Sinh(rows, centre[rows], 2 * widths[rows] * (math.sqrt(len(rows)) if radial else 1.0), radial)
            target = replace(target, space=replace(target.space, stretches=(*target.space.stretches, stretch)))
            peaks = _carried_back(stretch, peaks)
    return target, peaks


def _carried_back(stretch: Sinh, peaks: Places) -> Places:
    """Roughly the same ellipsoids: the ends of their axes are carried back."""
    centres = stretch.back(peaks.centres.T)
    ends = [stretch.back(np.hstack(list(peaks.centres[..., None] + side * peaks.roots))) for side in (1, -1)]
    roots = np.array(np.split((ends[0] - ends[1]) / 2, len(peaks.log), axis=1))
    return Places(centres.T, roots, peaks.log + stretch.forward(centres)[1])


def _most_components(target: Target) -> int:
    return max(2 * FEW_PEAKS, MOST_CENTRE_VALUES // max(2, target.outer))


def scattered(target: Target, peaks: Places, rng: Generator, rows: int) -> Stage:
    """An equal share of the chains around each peak, drawn closer for as long as they fall off it.

    There are enough to fit a covariance and to meet the rare places that a long run will; fewer if each point is dear.
    """
    shapes = Mixture.of(peaks.centres, peaks.roots, target.head - target.outer)
    kernel = Kernel(target, shapes[: _most_components(target)])
    wanted = int(np.clip(max(128 * target.outer, 16 * len(peaks.log), rows / 100), 256, MOST_CHAINS))
    count = max(target.affordable(4e6, min(wanted, max(FEWEST_CHAINS, 4 * target.outer)), wanted), 2 * len(peaks.log))
    homes = np.arange(count) % len(peaks.log)
    u, pending = np.pad(shapes.centres.T[:, homes], ((0, target.size - target.head), (0, 0))), np.arange(count)
    for scale in 0.7 ** np.arange(30):
        white = scale * rng.standard_normal((target.size, len(pending)))
        tried = u[:, pending] + np.vstack([shapes.coloured(homes[pending], white[: target.head]), white[target.head :]])
        sound = target.log_at(tried) > peaks.log[homes[pending]] - target.size - 10  # far below any normal draw
        u[:, pending[sound]], pending = tried[:, sound], pending[~sound]
        if not len(pending):
            break
    chains = kernel.at(u)
    return Stage(kernel, chains, chains, Tally())


def advanced(stage: Stage, kernel: Kernel, rng: Generator, draws: int, thin: int = 1) -> Stage:
    """Under this kernel, from where the chains are."""
    effort, tally = kernel.target.effort, Tally()
    effort.watch(f"warming up {len(stage.chains.log)} chains, sweep {effort.sweeps:,}")
    chains = stage.chains if kernel.fit is stage.kernel.fit else kernel.at(stage.chains.u)
    kernel = replace(kernel, ceiling=chains.excess.max() + UMBRELLA_DEPTH)
    return Stage(kernel, *kernel.record(chains, rng, draws, thin, tally), tally, stage.thin)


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
            limit.spent < np.clip(rows * WORK_PER_ROW, BUDGET / 60, BUDGET / 6)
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
        kernel = replace(kernel, umbrella=umbrella, tries=min(FEW_TRIES, _tries(rate, kernel.target.head)))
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
    room = min(_most_components(kernel.target) // 2, count // (POINTS_PER_PARAMETER * fit.parameters)) - (
        len(fit) - anchors
    )
    shortfall = umbrella(draws.excess) ** 2
    if room > 0 and kernel.umbrella.depth and shortfall.any():
        seeds = np.unique(Categorical(shortfall)(rng.random(min(room, 1 + len(fit) // 2, 8))))
        fit = grown(fit, draws.u[:, seeds])
    kernel.target.effort.operations += FIT_COST * count * fit.cost
    return refitted(fit, pool, anchors)


def _tries(rate: float, size: int) -> int:
    """Enough for most chains to accept one. Where hardly any would, local moves do more for the cost."""
    enough = math.log(UNMOVED) / math.log1p(-min(max(rate, 1e-9), 0.99))
    return max(1, math.ceil(min(enough, 50 * rate * size, MOST_TRIES)))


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


def tested(stage: Stage, rng: Generator, rows: int, limit: Limit) -> tuple[Stage, Verdict]:
    """Take the umbrella away and put the kernel to the gate, with more work for each row until it passes."""
    kernel = replace(stage.kernel, umbrella=Umbrella(), tries=1)
    rate = advanced(stage, replace(kernel, hamiltonian=None), rng, 4).tally.rates[INDEPENDENCE]
    by_tries_alone = not kernel.hamiltonian and kernel.target.head == kernel.target.size
    tries, thin = min(_tries(rate, kernel.target.head), MOST_TRIES if by_tries_alone else FEW_TRIES), stage.thin
    for _ in range(3):
        kernel = replace(kernel, tries=tries)
        affordable = int(BUDGET / PILOTS_IN_BUDGET / (PILOT_DRAWS * thin * kernel.sweep_cost))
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
