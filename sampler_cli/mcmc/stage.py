"""The frozen state that passes from one phase of warm-up to the next, and what those phases share."""

import math
from dataclasses import replace
from typing import NamedTuple

from numpy.random import Generator

from sampler_cli.mcmc.kernel import Chains, Kernel, Tally
from sampler_cli.mcmc.target import Target

ROUND_DRAWS, PILOT_DRAWS = 8, 32
FEWEST_CHAINS = 64
# Independence proposals in a sweep: under the umbrella or beside other moves, and otherwise.
FEW_TRIES, MOST_TRIES = 4, 32
# The share of the chains that may refuse all those of a sweep.
UNMOVED = 0.2
# Components times variables: for those that stay on the peaks, and half as many for those that are added.
MOST_CENTRE_VALUES = 512
# Under the umbrella, chains visit a place up to exp(this) times as often.
UMBRELLA_DEPTH = 7.0
# Where fewer independence proposals are accepted, gradients may be worth their cost.
GOOD_RATE, HAMILTONIAN_RATE = 0.3, 0.8
# More peaks than this are likely to be one ridge, so one metric serves for all.
FEW_PEAKS = 8


class Stage(NamedTuple):
    kernel: Kernel
    chains: Chains
    trace: Chains  # their latest draws
    tally: Tally  # of those draws
    thin: int = 1


def most_components(target: Target) -> int:
    return max(2 * FEW_PEAKS, MOST_CENTRE_VALUES // max(2, target.outer))


def advanced(stage: Stage, kernel: Kernel, rng: Generator, draws: int, thin: int = 1) -> Stage:
    """Under this kernel, from where the chains are."""
    effort, tally = kernel.target.effort, Tally()
    effort.watch(f"warming up {len(stage.chains.log)} chains, sweep {effort.sweeps:,}")
    chains = stage.chains if kernel.fit is stage.kernel.fit else kernel.at(stage.chains.u)
    kernel = replace(kernel, ceiling=chains.excess.max() + UMBRELLA_DEPTH)
    return Stage(kernel, *kernel.record(chains, rng, draws, thin, tally), tally, stage.thin)


def enough_tries(rate: float, size: int) -> int:
    """Enough for most chains to accept one. Where hardly any would, local moves do more for the cost."""
    enough = math.log(UNMOVED) / math.log1p(-min(max(rate, 1e-9), 0.99))
    return max(1, math.ceil(min(enough, 50 * rate * size, MOST_TRIES)))
