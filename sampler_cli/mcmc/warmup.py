"""Warm-up in several variables: from the peaks to a kernel that passes the gate. All adaptation happens here.

Chains start at every peak, and can leave one only by a valid move. So a peak never loses its chains to a wrong
guess at its weight, and if moves between peaks fail, the chains disagree and the gate stays shut.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sampler_cli.mcmc.climb import Places
from sampler_cli.mcmc.fitting import parameters, proposal_from, refitted, split
from sampler_cli.mcmc.gate import NARROW_NECK, RETURN_DRAWS, Verdict, judge_return
from sampler_cli.mcmc.kernels import Glide, Jump, Kernel, LocalMove, Walk
from sampler_cli.mcmc.limits import lost_to_rounding, reject_beyond_floats, reject_infinite_integral
from sampler_cli.mcmc.mixture import Mixture, transform
from sampler_cli.mcmc.pilot import Pilot, Watcher, scatter
from sampler_cli.mcmc.search import has_neck, peaks_above
from sampler_cli.mcmc.tails import Lift, Scouts, carried_back, warp_for_heavy_tails
from sampler_cli.mcmc.target import Target
from sampler_cli.mcmc.trace import Trace, record

ROUND_DRAWS = 8
MOST_ROUNDS, ROUNDS_IN_TAILS, ROUNDS_IN_NECK = 30, 16, 40
# A refit takes about as long as this many sweeps.
FIT_SWEEPS = 30
# Rows this few sweeps apart, and this little lingering, need no better mixture.
GOOD_THIN, GOOD_WAIT = 2.5, 0.15
# So many rounds in a row without this factor and this amount of gain end the attempt at one.
PATIENCE, GAIN_FACTOR, LEAST_GAIN = 2, 1.06, 0.005
# Where jumps are accepted less often than this, or rows are further apart, gradients may be worth their cost.
POOR_RATE, POOR_THIN = 0.3, 8.0
# Slowness is the worst of several noisy measures, and too high by about this over the root of the number of chains.
SLOWNESS_NOISE = 6.0
# With fewer independent points than this for each parameter, more components would fit the noise.
POINTS_PER_PARAMETER = 6
# The components that splitting may lead to at first, and the most that there can be times the number of variables.
FIRST_COMPONENTS, MOST_CENTRE_VALUES = 48, 640
# More peaks than this are likely to be one ridge, or too many to glide in the shape of each.
FEW_PEAKS = 8
# In more than a few variables the tails are too roomy for a mixture to cover; in many, even for scouts to test.
FEW_VARIABLES, MANY_VARIABLES = 5, 20
# The e-folds of a neck that exploring aims at, and that the gate demands. What lies deeper is 0.05% of the mass.
NECK_AIM, NECK_DEPTH = 8.0, 6.0
# A component has settled on its peak when its log volume grows by less than this in a round.
SETTLED = 0.2
# The share of evaluations that floats may fail to settle.
MOST_UNKNOWN = 1e-3


class WarmUp(Pilot):
    def __init__(self, target: Target, peaks: Places, rng: Generator, watch: Watcher, rows: int) -> None:
        self.target = target
        self._most_components = int(np.clip(MOST_CENTRE_VALUES / target.size, 8, 256))
        self.peaks = Mixture.of(peaks.centres, peaks.roots)
        self.fit = self.peaks[: self._most_components]
        self._walk = Walk(2 / math.sqrt(target.size))
        self._scouts: Scouts | None = None
        self._spacing = 1  # sweeps between the draws of a round
        kernel = Kernel(target, [self._walk], proposal_from(self.fit))
        super().__init__(kernel, scatter(target, peaks, rng), rng, watch, rows)

    def converge(self) -> None:
        """Tune and test by turns, until the gate opens or the budget is spent. `verdict` says which."""
        reject_infinite_integral(self.target, self.chains.z)
        if len(self.fit) > 1:
            self._settle()
        self.kernel.moves.insert(0, Jump())
        self._catch_up()
        while not self._attempt():  # each one spends some of the budget
            self._spacing = max(2 * self._spacing, self.thin // 4)
            if not self.can_afford(self._spacing * (4 * self.draws + 3 * ROUND_DRAWS)):
                while self.widen() and not self._passes():
                    pass
                break
            self._rescue()
            self._round()
        reject_infinite_integral(self.target, self.chains.z)

    def _attempt(self) -> bool:
        if self._spacing > 1 or not self._is_good():
            many = self.target.size > MANY_VARIABLES
            self._tune(rounds=1 if many else max(2, self.target.size // 2), may_glide=many)
            if (neck := self._has_neck()) or not many:
                self._explore_tails(neck)
        if not self._is_good():
            self._tune()
        noise = SLOWNESS_NOISE / math.sqrt(len(self.chains.log))
        self.thin = max(1, math.ceil(self._spacing * min(self.trace.slowness, POOR_THIN) - noise))
        if self._passes():
            return True
        if self.trace.rates[0] > POOR_RATE:  # the trial has shown rare places that short rounds miss
            self._improve(2 * FIRST_COMPONENTS * self._spacing)
            self.thin += 1
            if self._passes():
                return True
        return self.widen() and self._passes()

    def _passes(self) -> bool:
        self.target.evaluations = self.target.unknowns = 0
        passed = self.trial()
        reject_beyond_floats(self.target, self.fit, self.trace.points)
        if self.target.unknowns > MOST_UNKNOWN * self.target.evaluations:
            raise lost_to_rounding(self.target, self.chains.z[:, np.abs(self.chains.z).max(0).argmax()])
        if passed:
            self.verdict = self._judge_tails() or self.verdict
        return not self.verdict.fault

    def _has_neck(self) -> bool:
        return has_neck(self.target, self.trace.points, self.trace.log.ravel())

    def _judge_tails(self) -> Verdict | None:
        """See that scouts have been far enough into any neck, and that those that went furthest come back."""
        scouts = self._scouts
        if self._has_neck() and not (scouts and scouts.reach(Lift(self.trace, neck=True)) > NECK_DEPTH):
            return NARROW_NECK
        if not scouts:
            return None
        z, shares = scouts.furthest()
        trace = record(self.kernel, self.kernel.at(z), self.rng, RETURN_DRAWS, self.thin)[1]
        return judge_return(trace, shares, self.trace)

    def _round(self) -> Trace:
        self.target.trust(self.chains.z, self.chains.log)
        return self.run(ROUND_DRAWS, self._spacing, tune=True)

    def _is_good(self) -> bool:
        lingers = self.kernel.moves[-1] is self._walk and self.trace.lingering > GOOD_WAIT
        return self._spacing * self.trace.slowness < GOOD_THIN and not lingers and not self.trace.drifting

    def _adopt(self, fit: Mixture) -> None:
        self.fit, self.kernel.mixture = fit, proposal_from(fit)
        self.chains = self.kernel.at(self.chains.z, self.chains.log)

    def _improve(self, most_components: int = 0) -> None:
        self._refit(most_components)
        reject_beyond_floats(self.target, self.fit, self.trace.points)

    def _refit(self, most_components: int) -> None:
        """Refit to the latest stretch, after splitting as far as it has the points for."""
        trace, local = self.trace, self.kernel.moves[-1]
        points, log = trace.points, trace.log.ravel()
        independent = len(log) * max(min(1.0, 2 / trace.slowness), trace.rates[0], 1 / ROUND_DRAWS)
        supported = int(independent / (POINTS_PER_PARAMETER * parameters(self.target.size)))
        most = min(most_components, supported, self._most_components)
        self._adopt(refitted(split(self.fit, points, log, most) if most > len(self.fit) else self.fit, points, log))
        if isinstance(local, Glide):
            local.shapes = refitted(local.shapes, points)
        self.spend(FIT_SWEEPS)

    def _catch_up(self) -> None:
        """Refit once, after a change of target or of moves."""
        self._round()
        self._improve()
        self._round()

    def _settle(self) -> None:
        """Let chains fill out each peak before any may leave it. A peak sketched too narrow would look too light."""
        for _ in range(MOST_ROUNDS):
            before = self.fit
            self._adopt(refitted(before, self.run(ROUND_DRAWS, 2, tune=True).points))
            if np.quantile(self.fit.log_volumes - before.log_volumes, 0.9) < SETTLED * math.sqrt(self.target.size):
                break

    def _tune(self, rounds: int = MOST_ROUNDS, may_glide: bool = True) -> None:
        """Refit the mixture and split it, for as long as that helps or the chains are still on their way."""
        best, idle, worthwhile, trace = np.zeros(2), 0, self.fit, self.trace
        may_glide &= self.target.size > 2
        for _ in range(rounds):
            self._improve(FIRST_COMPONENTS * self._spacing)
            if self._draw_in_tails():
                best, worthwhile = np.zeros(2), self.fit
            elif may_glide and (self._spacing * trace.slowness > POOR_THIN or trace.rates[0] < POOR_RATE):
                self._consider_gliding()
                may_glide = False
            trace = self._round()
            merits = np.array([trace.rates[0], 1 / (self._spacing * trace.slowness + trace.lingering)])
            gained = trace.drifting or (merits > best * GAIN_FACTOR + LEAST_GAIN).any()
            best = np.maximum(best, merits)
            idle, worthwhile = (0, self.fit) if gained else (idle + 1, worthwhile)
            if idle >= PATIENCE and trace.rates[0] < POOR_RATE:
                self._adopt(worthwhile)  # the later splits only cost time
            if idle >= PATIENCE or self._is_good() or not self.can_afford(ROUND_DRAWS * self._spacing):
                break

    def _explore_tails(self, neck: bool) -> None:
        """Tune for a while with the tails raised, so that components reach places that few draws visit.

        Otherwise the neck of a funnel or the end of a curved ridge stays uncovered. Chains then get there too
        seldom and stay too long, and a pilot of ordinary length sees neither.
        """
        lift, calm = Lift(self.trace, neck), 0
        rounds = ROUNDS_IN_NECK if neck else ROUNDS_IN_TAILS if self.target.size <= FEW_VARIABLES else PATIENCE
        for left in reversed(range(rounds)):
            self._scouts = self._scout(lift)
            covered = self._scouts.reach(lift) > NECK_AIM if neck else self.trace.lingering < GOOD_WAIT
            calm = calm + 1 if covered and (neck or not self.trace.drifting) else 0
            if calm >= PATIENCE or not left or not self.can_afford(FIT_SWEEPS, leeway=0.7):
                break
            self._refit(0 if calm else 2 * FIRST_COMPONENTS * self._spacing)  # scouts may go beyond floats
        assert self._scouts
        self.chains = self.kernel.at(self._scouts.resampled(self.rng, len(self.chains.log)))
        self._catch_up()

    def _scout(self, lift: Lift) -> Scouts:
        self.target.lift = lift
        self.chains = self.kernel.at(self.chains.z)
        self._round()
        self.target.lift = None
        return Scouts(self.trace, self.target.log_at(self.trace.points))

    def _draw_in_tails(self) -> bool:
        """Whether any variable has newly shown heavy tails, and has had its coordinate changed for that."""
        space = self.target.space
        if not (warp := warp_for_heavy_tails(self.trace, self.peaks[:FEW_PEAKS])):
            return False
        if self._scouts:
            self._scouts.z[warp.rows] = warp.back(self._scouts.z[warp.rows])
        self.target.space = replace(space, warps=(warp, *space.warps))
        z = self.chains.z.copy()
        z[warp.rows] = warp.back(z[warp.rows])
        self.chains = self.chains._replace(z=z, log=self.chains.log + warp.forward(z[warp.rows])[1].sum(0))
        self.peaks, self.kernel.moves[2:] = carried_back(warp, self.peaks), []
        self._adopt(carried_back(warp, self.fit))
        self._round()
        return True

    def _consider_gliding(self) -> None:
        """Add a glide, in one shape or in each peak's, if it covers more ground for its cost than the walk does."""
        counts = {1, len(self.peaks)} if len(self.peaks) <= FEW_PEAKS else {1}
        step = 0.8 / self.target.size**0.25
        glides = [Glide(step, refitted(self.peaks[:count], self.trace.points)) for count in sorted(counts)]
        fastest = max([self._walk, *glides], key=self._speed)
        self.kernel.moves[2:] = [] if fastest is self._walk else [fastest]  # the walk stays: it alone fits into a neck

    def _speed(self, move: LocalMove) -> float:
        alone = replace(self.kernel, moves=[Jump(), move])
        for _ in range(2 * ROUND_DRAWS):
            before = self.chains.z
            self.chains, rate = self.kernel.step(move, self.chains, self.rng)
            move.tune(rate)
        travel = transform(self.fit.inverse_roots, self.fit.log_at(before)[1].argmax(0), self.chains.z - before)
        ground = np.minimum(travel**2, 4.0).mean() * (1 if move is self._walk else 2)  # a glide also renews log f
        return float(ground) / alone.cost(before.shape[1])

    def _rescue(self) -> None:
        """Give stuck chains components of their own: they may have found a peak that the search did not."""
        room, stuck = self._most_components - len(self.fit), self.verdict.stuck[: 2 * FEW_PEAKS]
        if room > 0 and len(stuck):
            found = peaks_above(self.target, self.chains.z[:, stuck])
            added = Mixture.of(found.centres, found.roots)[:room]
            self.peaks += added
            self._adopt(self.fit + added.weighted(self.fit.weights.mean() / 10))
