"""Warm-up in several variables: from the peaks to a kernel that passes the gate. All adaptation happens here.

Chains start at every peak, and can leave one only by a valid move. So a peak never loses its chains to a wrong
guess at its weight, and if moves between peaks fail, the chains disagree and the gate stays shut.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.methods.metropolis.climb import Places
from sampler_cli.methods.metropolis.fitting import parameters, proposal_from, refitted, split
from sampler_cli.methods.metropolis.gate import drifting, memory, slowness_at
from sampler_cli.methods.metropolis.kernels import Glide, Jump, Kernel, LocalMove, Walk
from sampler_cli.methods.metropolis.limits import lost_to_rounding, reject_beyond_floats, reject_infinite_integral
from sampler_cli.methods.metropolis.mixture import Mixture, transform
from sampler_cli.methods.metropolis.pilot import Pilot, Watcher, population
from sampler_cli.methods.metropolis.search import peaks_above
from sampler_cli.methods.metropolis.space import Sinh
from sampler_cli.methods.metropolis.target import Target

ROUND_DRAWS = 8
MOST_ROUNDS = 30
# Rows this few sweeps apart need no better mixture; and rounds in a row without this gain end the attempt at one.
GOOD_THIN, WORTHWHILE_GAIN, LEAST_GAIN, PATIENCE = 2.5, 1.06, 0.005, 2
# Where jumps fare worse than this, gradients may be worth their cost.
POOR_RATE, POOR_THIN = 0.3, 8.0
# With fewer independent points than this for each parameter, more components would fit the noise.
POINTS_PER_PARAMETER = 6
# The components that splitting may lead to at first; more if the gate stays shut.
SPLITS = 48
FEW_PEAKS = 8
# A refit takes about as long as this many sweeps.
FIT_SWEEPS = 30
# The range from 0.5% to 99.5%, in interquartile ranges, that marks heavy tails. For a normal it is 3.8.
HEAVY_TAILS = 10.0
# A component has settled on its peak when its log volume grows by less than this in a round.
SETTLED = 0.2
# The share of evaluations that floats may fail to settle.
MOST_UNKNOWN = 1e-3


class WarmUp(Pilot):
    def __init__(self, target: Target, peaks: Places, rng: Generator, watch: Watcher, rows: int) -> None:
        self.target, self.peaks = target, peaks
        self._most_components = int(np.clip(640 / target.size, 8, 256))
        self.fit = Mixture.of(peaks.centres, peaks.roots)[: self._most_components]
        self._walk = Walk(2 / math.sqrt(target.size))
        super().__init__(Kernel(target, [self._walk], self.fit), _scatter(target, peaks, rng), rng, watch, rows)

    def converge(self) -> None:
        """Tune and test by turns, until the gate opens or the budget is spent. `verdict` says which."""
        reject_infinite_integral(self.target, self.chains.z)
        if len(self.fit) > 1:
            self._settle()
        self.kernel.moves.insert(0, Jump())
        self._adopt(self.fit)
        spacing = 1
        while True:  # each turn spends some of the budget
            self._tune(spacing)
            self.thin = math.ceil(spacing * min(slowness_at(memory(self.trace)), 8.0) - 0.2) or 1
            if self._passes() or (self.widen() and self._passes()):
                break
            spacing = max(2 * spacing, self.thin // 4)
            if not self.can_afford(spacing * ROUND_DRAWS * 12):
                while self.widen() and not self._passes():
                    pass
                break
            self._rescue()
        reject_infinite_integral(self.target, self.chains.z)

    def _passes(self) -> bool:
        self.target.evaluations = self.target.unknowns = 0
        passed = self.trial()
        self._check_floats()
        if self.target.unknowns > MOST_UNKNOWN * self.target.evaluations:
            raise lost_to_rounding(self.target, self.chains.z[:, np.abs(self.chains.z).max(0).argmax()])
        return passed

    def _round(self, spacing: int) -> None:
        self.target.trust(self.chains.z, self.chains.log)
        self.run(ROUND_DRAWS, spacing, tune=True)

    def _check_floats(self) -> None:
        reject_beyond_floats(self.target, self.fit, self.trace.points)

    def _adopt(self, fit: Mixture) -> None:
        self.fit = fit
        self.kernel.mixture = proposal_from(fit)
        self.chains = self.kernel.at(self.chains.z, self.chains.log)

    def _settle(self) -> None:
        """Let chains fill out each peak before any may leave it. A peak sketched too narrow would look too light."""
        for _ in range(MOST_ROUNDS):
            self._round(2)
            before = self.fit
            self.fit = self.kernel.mixture = refitted(before, self.trace.points)
            self.chains = self.kernel.at(self.chains.z, self.chains.log)
            growth = self.fit.log_volumes - before.log_volumes
            if np.quantile(growth, 0.9) < SETTLED * math.sqrt(self.target.size):
                break

    def _tune(self, spacing: int) -> None:
        """Refit the mixture and split it, for as long as that helps or the chains are still on their way."""
        best, idle, worthwhile, may_glide = np.zeros(2), 0, self.fit, self.target.size > 2
        for round_ in range(MOST_ROUNDS):
            self._round(spacing)
            rate, slowness, drifts = self.trace.rates[0], slowness_at(memory(self.trace)), bool(drifting(self.trace))
            merits, good = np.array([rate, 1 / (spacing * slowness)]), spacing * slowness < GOOD_THIN
            gained = drifts or (merits > best * WORTHWHILE_GAIN + LEAST_GAIN).any()
            best = np.maximum(best, merits)
            idle, worthwhile = (0, self.fit) if gained else (idle + 1, worthwhile)
            if idle >= PATIENCE and rate < POOR_RATE:
                self._adopt(worthwhile)  # the later splits only cost time
            if idle >= PATIENCE or (round_ and good and not drifts) or not self.can_afford(ROUND_DRAWS * spacing):
                break
            begun = round_ > 0 or spacing > 1
            independent = self.trace.log.size * max(min(1.0, 2 / slowness), rate, 1 / ROUND_DRAWS)
            room = independent / (POINTS_PER_PARAMETER * parameters(self.target.size))
            self._improve(int(min(room, self._most_components, SPLITS * spacing)) if begun and not good else 0)
            if begun and not good and self._draw_in_tails(HEAVY_TAILS ** (1 + drifts)):
                best, worthwhile, may_glide = np.zeros(2), self.fit, self.target.size > 2
            elif begun and may_glide and (spacing * slowness > POOR_THIN or rate < POOR_RATE):
                self._consider_gliding()
                may_glide = False

    def _improve(self, most_components: int) -> None:
        points, log, local = self.trace.points, self.trace.log.ravel(), self.kernel.moves[1]
        fit = split(self.fit, points, log, most_components) if most_components > len(self.fit) else self.fit
        self._adopt(refitted(fit, points, log))
        if isinstance(local, Glide):
            local.shapes = refitted(local.shapes, points)
        self.spend(FIT_SWEEPS)
        self._check_floats()

    def _draw_in_tails(self, heavy: float) -> bool:
        """Whether any variable has newly shown heavy tails, and has had its coordinate changed for that."""
        space, points = self.target.space, self.trace.points
        # Measured from each point's own peak, or two peaks of different widths would pass for heavy tails.
        peaks = Mixture.of(self.peaks.centres, self.peaks.roots)[:FEW_PEAKS]
        homes = peaks.log_at(points)[1].argmax(0)
        offsets = (points - peaks.centres.T[:, homes]) / np.linalg.norm(peaks.roots, axis=2).T[:, homes]
        lower, median, upper = np.quantile(points, [0.25, 0.5, 0.75], axis=1)[..., None]
        is_heavy = (_tail_weight(points) > heavy) & (_tail_weight(offsets) > heavy) & (upper > lower)[:, 0]
        rows = np.flatnonzero(is_heavy & ~space.rows_under(Sinh))
        if not len(rows):
            return False
        warp = Sinh(rows, median[rows], (upper - lower)[rows])
        self.target.space = replace(space, warps=(warp, *space.warps))
        z = self.chains.z.copy()
        z[rows] = warp.back(z[rows])
        self.chains = self.chains._replace(z=z, log=self.chains.log + warp.forward(z[rows])[1].sum(0))
        centres, roots = _carried_back(warp, self.peaks.centres, self.peaks.roots)
        self.peaks = self.peaks._replace(centres=centres, roots=roots)
        self._adopt(Mixture.of(*_carried_back(warp, self.fit.centres, self.fit.roots), self.fit.weights))
        self.kernel.moves[1] = self._walk
        self._round(1)
        return True

    def _consider_gliding(self) -> None:
        """Take whichever local move covers most ground for its cost: the walk, or a glide in one shape or several."""
        peaks, step = Mixture.of(self.peaks.centres, self.peaks.roots), 0.8 / self.target.size**0.25
        counts = {1, len(peaks)} if len(peaks) <= FEW_PEAKS else {1}
        glides = [Glide(step, refitted(peaks[:count], self.trace.points)) for count in sorted(counts)]
        self.kernel.moves[1] = max([self._walk, *glides], key=self._speed)

    def _speed(self, move: LocalMove) -> float:
        alone = replace(self.kernel, moves=[Jump(), move])
        for _ in range(2 * ROUND_DRAWS):
            before = self.chains.z
            self.chains, rate = self.kernel.step(move, self.chains, self.rng)
            move.tune(rate)
        travel = transform(self.fit.inverse_roots, self.fit.log_at(before)[1].argmax(0), self.chains.z - before)
        # A glide keeps its direction, so its ground counts for more than a walk's.
        return float(np.minimum(travel**2, 4.0).mean()) * (1 + (move is not self._walk)) / alone.cost(before.shape[1])

    def _rescue(self) -> None:
        """Give stuck chains components of their own: they may have found a peak that the search did not."""
        room, stuck = self._most_components - len(self.fit), self.verdict.stuck[:16]
        if room > 0 and len(stuck):
            found = peaks_above(self.target, self.chains.z[:, stuck])
            added = Mixture.of(found.centres, found.roots).weighted(self.fit.weights.mean() / 10)
            self._adopt(self.fit + added[:room])


def _scatter(target: Target, peaks: Places, rng: Generator) -> Array:
    """An equal share of the chains around each peak, drawn closer for as long as they fall off it."""
    homes = np.arange(max(population(target), 2 * len(peaks.log))) % len(peaks.log)
    z, pending = peaks.centres.T[:, homes], np.arange(len(homes))
    for scale in 0.7 ** np.arange(30):
        offsets = transform(peaks.roots, homes[pending], rng.standard_normal((target.size, len(pending))))
        tried = z[:, pending] + scale * offsets
        sound = target.log_at(tried) > peaks.log[homes[pending]] - target.size - 10
        z[:, pending[sound]], pending = tried[:, sound], pending[~sound]
        if not len(pending):
            break
    return z


def _tail_weight(values: Array) -> Array:
    low, lower, upper, high = np.quantile(values, [0.005, 0.25, 0.75, 0.995], axis=1)
    return np.asarray((high - low) / (upper - lower))


def _carried_back(warp: Sinh, centres: Array, roots: Array) -> tuple[Array, Array]:
    """Ellipsoids in the coordinates from which a new warp starts."""
    centres, roots = centres.copy(), roots.copy()
    old, widths = centres.T[warp.rows], np.linalg.norm(roots[:, warp.rows], axis=2).T
    centres.T[warp.rows] = warp.back(old)
    roots[:, warp.rows] *= ((warp.back(old + widths) - warp.back(old - widths)) / (2 * widths)).T[..., None]
    return centres, roots
