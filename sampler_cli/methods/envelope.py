"""What the two envelopes of the ratio-of-uniforms region share: rejection, and the exact test."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, first_true, scratch
from sampler_cli.errors import Declined
from sampler_cli.stream.seeds import Key, generator
from sampler_cli.survey.survey import Survey

# A point's value may stray this far outside its bounds, absolutely and relatively, before the bounds are asked again.
SLACK, RELATIVE_SLACK = 1e-9, 1e-13
MOST_CANDIDATES = 2**15
# No envelope accepts under one candidate in a thousand, so this many refusals in a row mean a fault.
MOST_REFUSALS = 10**6

_TESTED = 0  # the purpose of a block's random stream


class Candidates(NamedTuple):
    """Uniform points of an envelope. In the (u, v) plane they are u = exp(log_height/2) and v = x*u."""

    x: Array
    log_height: Array
    accepted: Array


class Envelope(ABC):
    acceptance: float  # roughly, the share of it that the region fills
    tested_share = 1.0  # the share of it that is not known to lie inside the region

    def __init__(self, survey: Survey) -> None:
        self.survey, self.density = survey, survey.density

    @abstractmethod
    def test(self, uniforms: Array, whole: bool = False) -> Candidates:
        """From three rows of uniforms, points of the tested share; or of the whole envelope, for a plot."""

    @abstractmethod
    def outline(self) -> tuple[Array, Array]:
        """Its corners in order, as x and log u**2."""

    def fill(self, out: Array, key: Key, start: int) -> None:
        """Put the tested draws in their places, among the draws from the untested share that `out` holds.

        In a sequence of points of the whole envelope, the number of untested ones before each tested one is
        geometric. An accepted point then takes the next place, and a rejected one takes none.
        """
        random, share, filled, refusals = generator(key, _TESTED, start), self.tested_share, 0, 0
        while filled < len(out) and share:
            expected = (len(out) - filled) * share / self.acceptance
            count = min(int(expected + 4 * expected**0.5) + 2, MOST_CANDIDATES)
            uniforms = random.random(out=scratch("candidates", (count, 4))).T
            skipped = np.floor(np.log(1 - uniforms[0]) / (math.log1p(-share) if share < 1 else -math.inf))
            places = filled + skipped.cumsum()
            needed = int(places.searchsorted(len(out)))
            if needed:
                x, _, accepted = self.test(uniforms[1:, :needed])
                taken = places[:needed][accepted].astype(np.intp) + np.arange(np.count_nonzero(accepted))
                inside = int(taken.searchsorted(len(out)))
                out[taken[:inside]] = x[accepted][:inside]
                filled, refusals = int(places[needed - 1]) + len(taken), 0 if len(taken) else refusals + needed
            if needed < len(places):
                return
            if refusals > MOST_REFUSALS:
                raise Declined("no candidate falls under the density.\nTry a narrower --domain.")

    def log_density(self, x: Array, low: Array | float, high: Array | float) -> Array:
        """log f at points, each checked against the bounds that the envelope assumed for it."""
        x = np.floor(x) if self.density.variable.discrete else x
        logs = self.density.log_at(x)
        slack = SLACK + RELATIVE_SLACK * np.abs(high)
        astray = ~((low - slack <= logs) & (logs <= high + slack))
        if astray.any():  # overflow, or more rounding than interval arithmetic has
            again = self.density.over_boxes([x[astray]], [x[astray]])
            least, most = (np.broadcast_to(end, x.shape)[astray] for end in (low - slack, high + slack))
            if (i := first_true((again.low > most) | (again.high < least))) is not None:
                raise Declined(
                    f"the density at {self.density.place([x[astray][i]])} lies outside its bounds, "
                    "so the draws cannot be vouched for.\nTry a --domain that leaves that place out."
                )
            logs = logs.copy()
            logs[astray] = np.where(again.low > -np.inf, np.clip(again.low / 2 + again.high / 2, least, most), least)
        return logs
