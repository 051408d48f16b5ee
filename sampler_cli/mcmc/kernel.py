"""One sweep of the chains: perhaps a Hamiltonian step; independence proposals; a slice step if all were refused.

f is the target, q the proposal, and the *excess* is log(f/q). A chain refuses a proposal exactly if its own excess is
above a bar that the proposal sets. So those that refused all are distributed as f where the excess is above the highest
bar, and any move that keeps that distribution may follow: a form of delayed rejection (Tierney and Mira 1999).
A slice step (Neal 2003) always moves. So no two rows are equal, at little cost where q fits well.

Those moves change the target's `head`. Any further coordinates are group effects, which take a step of their own first
and count in q as standard normal.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array, log_sum_exp
from sampler_cli.mcmc.limits import MEANINGLESS
from sampler_cli.mcmc.mixture import Mixture, defended
from sampler_cli.mcmc.target import CALL_COST, GRADIENT_COST, Target

INDEPENDENCE, HAMILTONIAN, BY_GROUP = "independence", "Hamiltonian", "by group"
# Of the Student's t from which an effect is proposed: near to the normal, with heavier tails than any concave log f.
EFFECT_FREEDOM = 4.0
# A slice step's interval is this many widths of a component, and one in five is up to so many times longer.
SLICE_WIDTH, LONG_SLICES, LONGEST_SLICE = 5.0, 0.2, 10.0
# By then an interval has shrunk by a factor of about 1e-20.
MOST_SHRINKS, MOST_AHEAD = 100, 8
# A quarter turn in a normal target, after which the position has forgotten where it began.
TRAJECTORY, MOST_LEAPFROG_STEPS = math.pi / 2, 32


class Chains(NamedTuple):
    """Where the chains are. The last axis runs over the chains, or the last two over chains and draws."""

    u: Array
    log: Array  # of f
    excess: Array

    def take(self, which: Array) -> "Chains":
        return Chains(*(field[..., which] for field in self))

    def updated(self, which: Array, new: "Chains") -> "Chains":
        chains = Chains(*(field.copy() for field in self))
        for field, values in zip(chains, new, strict=True):
            field[..., which] = values
        return chains

    def pooled(self) -> "Chains":
        """All the draws of a trace, as if each were a chain."""
        return Chains(self.u.reshape(len(self.u), -1), self.log.ravel(), self.excess.ravel())


class Tally(Counter[tuple[str, bool]]):
    """How often each kind of proposal was accepted, and how often not."""

    def note(self, move: str, accepted: Array) -> None:
        count = int(np.count_nonzero(accepted))
        self.update({(move, True): count, (move, False): accepted.size - count})

    @property
    def rates(self) -> dict[str, float]:
        return {move: self[move, True] / max(1, self[move, True] + self[move, False]) for move, _ in self}


class Umbrella(NamedTuple):
    """In warm-up, an addition to log f that draws chains to where q falls short (Torrie and Valleau 1977).

    It is bounded, which keeps the integral finite.
    """

    start: float = 0.0
    rate: float = 0.0
    depth: float = 0.0

    def __call__(self, excess: Array) -> Array:
        return np.asarray(np.fmin(np.fmax(self.rate * (excess - self.start), 0.0), self.depth))


NO_UMBRELLA = Umbrella()


class Hamiltonian(NamedTuple):
    step: float
    metric: Mixture  # coarser than q, whose small components a trajectory would leave

    @property
    def leapfrog_steps(self) -> int:
        return min(MOST_LEAPFROG_STEPS, math.ceil(TRAJECTORY / self.step))


@dataclass(frozen=True)
class Kernel:
    target: Target
    fit: Mixture
    tries: int = 1  # independence proposals in a sweep
    hamiltonian: Hamiltonian | None = None
    umbrella: Umbrella = NO_UMBRELLA
    # Far out, a formula such as lgamma(a+b)-lgamma(a) is all rounding error, and a chain that landed on a large error
    # would never leave. So an excess above this is believed only if the bounds bear it out.
    ceiling: float = math.inf

    @cached_property
    def proposal(self) -> Mixture:
        return defended(self.fit)

    @cached_property
    def _fitted_part(self) -> Mixture:
        """Of the proposal: without the defensive component, whose shape fits nowhere."""
        return self.proposal[:-1]

    @cached_property
    def cost(self) -> float:
        """Of one point."""
        return self.target.cost + self.proposal.cost

    @property
    def sweep_cost(self) -> float:
        """For one chain that refuses its independence proposals."""
        gradients = self.hamiltonian.leapfrog_steps if self.hamiltonian else 0
        return (self.tries + 3) * self.cost + gradients * GRADIENT_COST * self.target.cost

    def at(self, u: Array) -> Chains:
        return self._with_terms(u)[0]

    def log_proposal(self, u: Array) -> tuple[Array, Array]:
        """log q, and the log of each fitted component's share."""
        terms = self.proposal.log_terms(self.proposal.distances(u))
        log_fit, log_effects = log_sum_exp(terms[:-1]), -(u[self.target.head :] ** 2 + math.log(math.tau)).sum(0) / 2
        return np.logaddexp(log_fit, terms[-1]) + log_effects, terms[:-1] - log_fit

    def _with_terms(self, u: Array) -> tuple[Chains, Array]:
        """Also those shares."""
        target = self.target

        def evaluate(u: Array) -> Array:
            log, (log_q, log_shares) = target.piece_at(u), self.log_proposal(u)
            return np.vstack([log, log - log_q, log_shares])

        values = target.effort.spread(evaluate, u, self.cost)
        values[:2, ~(values[1] < np.inf)] = -np.inf
        if len(doubtful := np.flatnonzero(values[1] > self.ceiling)):
            values[:2, doubtful[target.rounding_at(u[:, doubtful]) > 1 / MEANINGLESS]] = -np.inf
        return Chains(u, values[0], values[1]), values[2:]

    def record(self, chains: Chains, rng: Generator, draws: int, thin: int, tally: Tally) -> tuple[Chains, Chains]:
        """Run on. Gives the chains, and their trace: every `thin`-th sweep."""
        kept = []
        for _ in range(draws):
            for _ in range(thin):
                chains = self.sweep(chains, rng, tally)
            kept.append(chains)
        return chains, Chains(*(np.stack(field, axis=-1) for field in zip(*kept, strict=True)))

    def sweep(self, chains: Chains, rng: Generator, tally: Tally) -> Chains:
        self.target.effort.sweeps += 1
        if self.target.head < self.target.size:
            chains = self.group_step(chains, rng, tally)
        if self.hamiltonian:
            chains = self.hamiltonian_step(self.hamiltonian, chains, rng, tally)
        chains, left, bars = self.independence_steps(chains, rng, tally)
        return chains.updated(left, self.slice_step(chains.take(left), bars, rng)) if len(left) else chains

    def _weight(self, chains: Chains) -> Array:
        return np.asarray(chains.excess + self.umbrella(chains.excess)) if self.umbrella.depth else chains.excess

    def _height(self, chains: Chains, bars: Array | float = -math.inf) -> Array:
        """The log density that local moves keep."""
        return np.where(self._weight(chains) >= bars, chains.log + self.umbrella(chains.excess), -np.inf)

    def independence_steps(self, chains: Chains, rng: Generator, tally: Tally) -> tuple[Chains, Array, Array]:
        """The chains afterwards, those that did not move, and their highest bars."""
        count, effects = len(chains.log), chains.u[self.target.head :]
        proposed = self.at(np.vstack([self.proposal.draw(rng, self.tries * count), np.tile(effects, self.tries)]))
        weights = self._weight(proposed).reshape(self.tries, count)
        bars = weights + rng.standard_exponential(weights.shape)
        current, held, accepted = self._weight(chains), np.full(count, -1), np.empty(bars.shape, dtype=bool)
        for k in range(self.tries):
            accepted[k] = bars[k] > current
            current, held = np.where(accepted[k], weights[k], current), np.where(accepted[k], k, held)
        tally.note(INDEPENDENCE, accepted)
        moved, left = np.flatnonzero(held >= 0), np.flatnonzero(held < 0)
        return chains.updated(moved, proposed.take(held[moved] * count + moved)), left, bars[:, left].max(0)

    def slice_step(self, chains: Chains, bars: Array, rng: Generator) -> Chains:
        """Along a random line in the shape of a component, which is picked by its share and counts as a variable."""
        size, count = self.target.head, len(chains.log)
        components, log_shares = _picked(self._fitted_part.log_shares(chains.u), rng)
        level = self._height(chains, bars) + log_shares - rng.standard_exponential(count)
        directions = rng.standard_normal((size, count))
        # Inner coordinates are many and fit well. The step is for the outer ones, in whose tails chains are held up.
        directions[self.target.outer :] /= max(1, size - self.target.outer)
        lengths = SLICE_WIDTH * LONGEST_SLICE ** np.maximum(1 - rng.random(count) / LONG_SLICES, 0.0)
        directions = self.fit.coloured(components, directions * lengths / np.linalg.norm(directions, axis=0))
        directions, hi = self._padded(directions), rng.random(count)
        lo, pending = hi - 1, np.arange(count)
        for _ in range(MOST_SHRINKS):
            # The points to try after a failure are known beforehand, so cheap ones are evaluated several at a time.
            steps = rng.random((int(np.clip(2 * CALL_COST / (self.cost * len(pending)), 1, MOST_AHEAD)), len(pending)))
            for step in steps:
                step[:] = lo + (hi - lo) * step
                lo, hi = np.where(step < 0, step, lo), np.where(step < 0, hi, step)
            owners = np.tile(pending, len(steps))
            tried, shares = self._with_terms(chains.u[:, owners] + steps.ravel() * directions[:, owners])
            heights = self._height(tried, bars[owners]) + shares[components[owners], np.arange(len(owners))]
            inside = (heights >= level[owners]).reshape(steps.shape)
            done = inside.any(0)
            chains = chains.updated(pending[done], tried.take(inside.argmax(0)[done] * len(done) + done.nonzero()[0]))
            lo, hi, pending = lo[~done], hi[~done], pending[~done]
            if not len(pending):
                break
        return chains

    def _padded(self, shifts: Array) -> Array:
        return np.vstack([shifts, np.zeros((self.target.size - len(shifts), shifts.shape[1]))])

    def group_step(self, chains: Chains, rng: Generator, tally: Tally) -> Chains:
        """An independence step for each group, by its own terms. The whole then faces whatever those leave out, such
        as a constraint (Christen and Fox 2005).
        """
        target, count = self.target, len(chains.log)
        old = chains.u[target.head :].reshape(*target.view.effects, count)
        new = rng.standard_t(EFFECT_FREEDOM, old.shape)
        points = np.vstack([target.place(chains.u)[0], new.reshape(-1, count)])
        logs = target.effort.spread(
            lambda piece: target.view.log_by_group(*np.split(piece, [target.size])), points, 2 * target.cost
        )
        gains = logs[1] - logs[0]
        hastings = (EFFECT_FREEDOM + 1) / 2 * np.log((EFFECT_FREEDOM + new**2) / (EFFECT_FREEDOM + old**2)).sum(0)
        taken = gains + hastings > -rng.standard_exponential(gains.shape)
        proposed = self.at(np.vstack([chains.u[: target.head], np.where(taken, new, old).reshape(-1, count)]))
        left_out = self._height(proposed) - self._height(chains) - np.where(taken, gains, 0.0).sum(0)
        accepted = left_out > -rng.standard_exponential(count)
        tally.note(BY_GROUP, taken & accepted)
        return chains.updated(accepted, proposed.take(accepted))

    def hamiltonian_step(self, move: Hamiltonian, chains: Chains, rng: Generator, tally: Tally) -> Chains:
        """By the leapfrog rule, which is reversible and keeps volume (Neal 2011)."""
        u, metric, last = chains.u, move.metric, move.leapfrog_steps
        components, log_shares = _picked(metric.log_shares(u), rng)
        # Varied steps break up periodic orbits, and the short ones get through stiff places.
        steps = move.step * rng.uniform(0.2, 1.8, u.shape[1])
        first: Array = rng.standard_normal((metric.size, len(steps)))
        momentum = first
        for k in range(last + 1):
            gradient = self.target.gradient_at(u, metric.widths.T[:, components])
            force = metric.coloured(components, gradient[: metric.size], True)
            momentum = momentum + steps * (force if 0 < k < last else force / 2)
            if k < last:
                u = u + self._padded(steps * metric.coloured(components, momentum))
        proposed = self.at(u)
        gain = self._height(proposed) + metric.log_shares(u)[components, np.arange(len(steps))]
        gain += ((first**2).sum(0) - (momentum**2).sum(0)) / 2 - self._height(chains) - log_shares
        accepted = gain > -rng.standard_exponential(len(steps))
        tally.note(HAMILTONIAN, accepted)
        return chains.updated(accepted, proposed.take(accepted))


def _picked(log_shares: Array, rng: Generator) -> tuple[Array, Array]:
    """A component for each point, by the Gumbel trick, and the log of its share."""
    components = (log_shares - np.log(rng.standard_exponential(log_shares.shape))).argmax(0)
    return components, log_shares[components, np.arange(len(components))]
