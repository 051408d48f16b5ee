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
from sampler_cli.methods.metropolis.fitting import proposal_from, refitted, split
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
# Jumps accepted this often need no better mixture; and rounds in a row without this gain end the attempt at one.
GOOD_RATE, WORTHWHILE_GAIN, PATIENCE = 0.65, 1.06, 2
# Where jumps fare worse than this, gradients may be worth their cost.
POOR_RATE = 0.3
# The range from 0.5% to 99.5%, in interquartile ranges, that marks heavy tails. For a normal it is 3.8.
HEAVY_TAILS = 10.0
# A component has settled on its peak when its log volume grows by less than this in a round.
SETTLED = 0.2
# The share of evaluations that floats may fail to settle.
MOST_UNKNOWN = 1e-3


class WarmUp(Pilot):
    def __init__(self, target: Target, peaks: Places, rng: Generator, watch: Watcher) -> None:
        self.target, self.peaks = target, peaks
        self._most_components = int(np.clip(1600 / target.size, 8, 256))
        self.fit = Mixture.of(peaks.centres, peaks.roots)[: self._most_components]
        kernel = Kernel(target, [Walk(2 / math.sqrt(target.size))], self.fit)
        super().__init__(kernel, _scatter(target, peaks, rng), rng, watch)
        self._may_glide = target.size > 2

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
        best_rate, idle = 0.0, 0
        for round_ in range(MOST_ROUNDS):
            self._round(spacing)
            rate, drifts = self.trace.rates[0], drifting(self.trace)
            best_rate, idle = (rate, 0) if rate > best_rate * WORTHWHILE_GAIN + 0.005 else (best_rate, idle + 1)
            if round_ and not drifts and (rate > GOOD_RATE or idle >= PATIENCE):
                break
            if not self.can_afford(ROUND_DRAWS * spacing):
                break
            points, fit = self.trace.points, self.fit
            if (round_ or spacing > 1) and (rate < GOOD_RATE or spacing > 1):
                most = min(self._most_components, max(len(fit), 48 * spacing))
                fit = split(fit, points, self.trace.log.ravel(), most)
            self._adopt(refitted(fit, points))
            self._check_floats()
            self._draw_in_tails()
            if round_ and rate < POOR_RATE:
                self._consider_gliding()

    def _draw_in_tails(self) -> None:
        space, (low, quarter, median, three_quarters, high) = (
            self.target.space,
            np.quantile(self.trace.points, [0.005, 0.25, 0.5, 0.75, 0.995], axis=1)[..., None],
        )
        heavy = (high - low > HEAVY_TAILS * (three_quarters - quarter)) & (three_quarters > quarter)
        rows = np.flatnonzero(heavy[:, 0] & ~space.rows_under(Sinh))
        if not len(rows):
            return
        warp = Sinh(rows, median[rows], (three_quarters - quarter)[rows])
        self.target.space = replace(space, warps=(warp, *space.warps))
        z = self.chains.z.copy()
        z[rows] = warp.back(z[rows])
        self.chains = self.chains._replace(z=z, log=self.chains.log + warp.forward(z[rows])[1].sum(0))
        centres, roots = _carried_back(warp, self.peaks.centres, self.peaks.roots)
        self.peaks = self.peaks._replace(centres=centres, roots=roots)
        self._adopt(Mixture.of(*_carried_back(warp, self.fit.centres, self.fit.roots), self.fit.weights))
        self._round(1)

    def _consider_gliding(self) -> None:
        """Once: put Hamiltonian moves in place of the walk, if they cover more ground for their cost."""
        if not self._may_glide:
            return
        self._may_glide = False
        glide, walk = Glide(0.8 / self.target.size**0.25), self.kernel.moves[1]
        assert isinstance(walk, LocalMove)
        if self._speed(glide) > self._speed(walk) / 2:  # a glide saves jumps too, and its gain is not only distance
            self.kernel.moves[1] = glide

    def _speed(self, move: LocalMove) -> float:
        for _ in range(ROUND_DRAWS):
            before = self.chains.z
            self.chains, rate = self.kernel.step(move, self.chains, self.rng)
            move.tune(rate)
        travel = transform(self.fit.inverse_roots, self.fit.log_at(before)[1].argmax(0), self.chains.z - before)
        alone = replace(self.kernel, moves=[Jump(), move])
        return float(np.minimum(travel**2, 4.0).mean()) / alone.cost(len(self.chains.log))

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


def _carried_back(warp: Sinh, centres: Array, roots: Array) -> tuple[Array, Array]:
    """Ellipsoids in the coordinates from which a new warp starts."""
    centres, roots = centres.copy(), roots.copy()
    old, widths = centres.T[warp.rows], np.linalg.norm(roots[:, warp.rows], axis=2).T
    centres.T[warp.rows] = warp.back(old)
    roots[:, warp.rows] *= ((warp.back(old + widths) - warp.back(old - widths)) / (2 * widths)).T[..., None]
    return centres, roots
