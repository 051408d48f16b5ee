"""The moves. Each proposes a new point for every chain, and one Metropolis-Hastings test serves them all.

f is the target and q the mixture. A move returns its proposal and the log of the Hastings correction:
the density of proposing the way back, over that of proposing the way there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc.mixture import Mixture, transform
from sampler_cli.mcmc.target import Target

# One step in five is scaled by up to this much either way, for necks, poles and tails that the mixture misses.
ODD_STEPS, ODD_RANGE = 0.2, (0.01, 10.0)
# A quarter turn in a normal target, after which the position has forgotten where it began.
TRAJECTORY = math.pi / 2
MOST_LEAPS = 24
# Keeps shares that have all underflowed from being 0/0.
TINY_SHARE = 1e-300
# What the NumPy calls of one move cost, in operations, however few the chains.
MOVE_COST = 1e5


class Chains(NamedTuple):
    """Where the chains are, with what has been worked out there. The last axis runs over the chains."""

    z: Array
    log: Array
    log_q: Array
    shares: Array  # of each component in q


@dataclass
class Move:
    name: ClassVar[str]
    best_rate: ClassVar[float | None] = None  # the acceptance rate at which to aim the step, if it has one

    def propose(self, kernel: "Kernel", now: Chains, rng: Generator) -> tuple[Chains, Array | float]:
        raise NotImplementedError

    def tune(self, rate: float) -> None:
        """Only warm-up calls this."""

    @property
    def evaluations(self) -> float:
        return 1.0


@dataclass
class Kernel:
    """A sweep: each move once, in order."""

    target: Target
    moves: list[Move]
    mixture: Mixture | None = None

    def at(self, z: Array, log: Array | None = None) -> Chains:
        log = self.target.log_at(z) if log is None else log
        sketch = self.mixture.log_at(z) if self.mixture else (np.zeros(len(log)), np.ones((1, len(log))))
        return Chains(z, log, *sketch)

    def cost(self, chains: int) -> float:
        """Of a sweep, in the operations that `Target.cost` counts."""
        size, components = self.target.size, len(self.mixture or ())
        each_move = MOVE_COST + chains * (20 * size + components * (8 + 2 * size + size**2 / 20))
        each_evaluation = MOVE_COST / 4 + chains * (self.target.cost + 4 * size)
        return sum(each_move + move.evaluations * each_evaluation for move in self.moves)

    def step(self, move: Move, now: Chains, rng: Generator) -> tuple[Chains, float]:
        """The chains after one move, and the share of them that accepted it."""
        proposed, correction = move.propose(self, now, rng)
        accepted = proposed.log - now.log + correction > -rng.standard_exponential(len(now.log))
        after = Chains(*(np.where(accepted, new, old) for new, old in zip(proposed, now, strict=True)))
        return after, np.count_nonzero(accepted) / len(accepted)


@dataclass
class Jump(Move):
    """A draw from the mixture, wherever the chain is. It carries chains between peaks in the right proportion."""

    name = "jump"

    def propose(self, kernel: Kernel, now: Chains, rng: Generator) -> tuple[Chains, Array]:
        assert kernel.mixture
        proposed = kernel.at(kernel.mixture.draw(rng, len(now.log)))
        return proposed, now.log_q - proposed.log_q


@dataclass
class SurveyJump(Move):
    """In one variable, a draw from the survey's inverse CDF, whose density is f itself."""

    name = "jump"
    ppf: Callable[[Array], Array]

    def propose(self, kernel: Kernel, now: Chains, rng: Generator) -> tuple[Chains, Array]:
        proposed = kernel.at(kernel.target.space.locate(self.ppf(rng.random(len(now.log)))[None]))
        return proposed, now.log - proposed.log


@dataclass
class UniformJump(Move):
    """Anywhere in a range, wherever the chain is. From outside the range there is no way back, so no way in."""

    name = "uniform"
    lo: float
    hi: float

    def propose(self, kernel: Kernel, now: Chains, rng: Generator) -> tuple[Chains, Array]:
        return kernel.at(self.draw(rng, *now.z.shape)), np.where(self.reaches(now.z), 0.0, -np.inf)

    def draw(self, rng: Generator, size: int, count: int) -> Array:
        return rng.uniform(self.lo, self.hi, (size, count))

    def reaches(self, z: Array) -> Array:
        return np.asarray(((self.lo <= z) & (z <= self.hi)).all(0))


@dataclass
class NormalWalk(Move):
    """The textbook random walk, with a standard deviation for each variable."""

    name = "walk"
    best_rate = 0.35
    step: Array

    def propose(self, kernel: Kernel, now: Chains, rng: Generator) -> tuple[Chains, Array]:
        space = kernel.target.space  # the step is in the units of x, so the Jacobian comes out again
        x, log_jacobian = space.place(now.z)
        x = x + self.step[:, None] * rng.standard_normal(x.shape)
        proposed = kernel.at(space.locate(x))
        inside = ((space.lo <= x) & (x <= space.hi)).all(0)
        return proposed, np.where(inside, log_jacobian - space.place(proposed.z)[1], -np.inf)

    def tune(self, rate: float) -> None:
        self.step = self.step * math.exp(2 * (rate - self.best_rate))


@dataclass
class LocalMove(Move):
    """A move in the shape of one component of a mixture, picked by its share at the chain's position.

    That share differs at the proposal, and the ratio of the two is part of the correction.
    """

    best_rate: ClassVar[float]
    step: float

    def tune(self, rate: float) -> None:
        self.step = float(np.clip(self.step * math.exp(rate - self.best_rate), 1e-3, 4.0))


def _pick(shares: Array, rng: Generator) -> Array:
    edges = np.cumsum(shares, axis=0)
    return np.asarray((edges[:-1] < edges[-1] * rng.random(shares.shape[1])).sum(0))


def _log_share(shares: Array, components: Array) -> Array:
    return np.asarray(np.log(shares[components, np.arange(len(components))] / shares.sum(0)))


@dataclass
class Walk(LocalMove):
    """A normal step. It passes over the last component of q, the blanket, whose shape fits nowhere."""

    name = "walk"
    best_rate = 0.35

    def propose(self, kernel: Kernel, now: Chains, rng: Generator) -> tuple[Chains, Array]:
        assert kernel.mixture
        before, count = now.shares[:-1] + TINY_SHARE, len(now.log)
        components = _pick(before, rng)
        odd = np.exp(rng.uniform(math.log(ODD_RANGE[0]), math.log(ODD_RANGE[1]), count))
        steps = self.step * np.where(rng.random(count) < ODD_STEPS, odd, 1.0)
        offsets = transform(kernel.mixture.roots, components, rng.standard_normal((len(now.z), count)))
        proposed = kernel.at(now.z + steps * offsets)
        return proposed, _log_share(proposed.shares[:-1] + TINY_SHARE, components) - _log_share(before, components)


@dataclass
class Glide(LocalMove):
    """Hamiltonian dynamics by the leapfrog rule, which is reversible and keeps volume (Neal 2011).

    It has a coarser mixture of its own, since it would glide out of the small components of q.
    """

    name = "glide"
    best_rate = 0.8
    shapes: Mixture

    @property
    def leaps(self) -> int:
        return min(MOST_LEAPS, math.ceil(TRAJECTORY / self.step))

    @property
    def evaluations(self) -> float:
        return 1 + 3 * (self.leaps + 1)  # a gradient costs about three values

    def propose(self, kernel: Kernel, now: Chains, rng: Generator) -> tuple[Chains, Array]:
        z, roots, shares = now.z, self.shapes.roots, self.shapes.log_at(now.z)[1]
        components = _pick(shares, rng)
        # Varied steps break up periodic orbits, and the short ones get through stiff places.
        steps = self.step * rng.uniform(0.2, 1.8, z.shape[1])
        momentum = first = rng.standard_normal((len(z), len(steps)))
        for leap in range(self.leaps + 1):
            kick = steps * transform(roots.mT, components, kernel.target.gradient_at(z))
            momentum = momentum + (kick if 0 < leap < self.leaps else kick / 2)
            if leap < self.leaps:
                z = z + steps * transform(roots, components, momentum)
        shift = _log_share(self.shapes.log_at(z)[1], components) - _log_share(shares, components)
        return kernel.at(z), shift + ((first**2).sum(0) - (momentum**2).sum(0)) / 2
