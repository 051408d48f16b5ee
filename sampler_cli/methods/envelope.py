"""What the two envelopes of the ratio-of-uniforms region share: rejection, and the exact test."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import Declined
from sampler_cli.stream.seeds import generator
from sampler_cli.survey.survey import Survey

# A point's value may stray this far outside its bounds, absolutely and relatively, before the bounds are asked again.
SLACK, RELATIVE_SLACK = 1e-9, 1e-13
MOST_CANDIDATES = 2**16
# No envelope accepts under one candidate in a thousand, so this many refusals in a row mean a fault.
MOST_REFUSALS = 10**6


class Candidates(NamedTuple):
    """Uniform points of an envelope. In the (u, v) plane they are u = exp(log_height/2) and v = x*u."""

    x: Array
    log_height: Array
    accepted: Array


class Envelope(ABC):
    acceptance: float  # roughly, the share of it that the region fills

    def __init__(self, survey: Survey) -> None:
        self.survey, self.density = survey, survey.density

    @abstractmethod
    def candidates(self, random: np.random.Generator, count: int) -> Candidates:
        """The next points of the stream. How they are batched does not change them."""

    @abstractmethod
    def outline(self) -> tuple[Array, Array]:
        """Its corners in order, as x and log u**2."""

    def fill(self, out: Array, seed: int, block: int) -> None:
        out[:] = self.accepted(generator(seed, 0, block), len(out))

    def accepted(self, random: np.random.Generator, count: int) -> Array:
        """The first so many candidates that lie in the region."""
        found, missing, refusals = [], count, 0
        while missing > 0:
            batch = min(math.ceil(1.05 * missing / self.acceptance) + 4, MOST_CANDIDATES)
            x, _, accepted = self.candidates(random, batch)
            found.append(x[accepted])
            missing -= len(found[-1])
            refusals = 0 if len(found[-1]) else refusals + batch
            if refusals > MOST_REFUSALS:
                raise Declined("no candidate falls under the density.\nTry a narrower --domain.")
        return np.concatenate(found)[:count]

    def log_density(self, x: Array, low: Array | float, high: Array | float) -> Array:
        """log f at points, each checked against the bounds that the envelope assumed for it."""
        x = np.floor(x) if self.density.discrete else x
        logs = self.density.log_at(x)
        slack = SLACK + RELATIVE_SLACK * np.abs(high)
        astray = ~((low - slack <= logs) & (logs <= high + slack))
        if astray.any():  # overflow, or more rounding than interval arithmetic has
            again = self.density.over_boxes([x[astray]], [x[astray]])
            least, most = (np.broadcast_to(end, x.shape)[astray] for end in (low - slack, high + slack))
            for place in x[astray][(again.low > most) | (again.high < least)][:1]:
                raise Declined(
                    f"the density at {self.density.place([place])} lies outside the bounds that were found for it, "
                    "so the draws cannot be vouched for.\nTry a --domain that leaves that place out."
                )
            logs = logs.copy()
            logs[astray] = np.where(again.low > -np.inf, np.clip(again.low / 2 + again.high / 2, least, most), least)
        return logs
