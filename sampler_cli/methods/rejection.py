"""Rejection with a squeeze: most of an envelope lies under the density and needs no test. The rest is tested."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, first_true, scratch
from sampler_cli.errors import Declined
from sampler_cli.model import Density
from sampler_cli.stream.seeds import Key, generator

# A point's value may stray this far outside its bounds, absolutely and relatively, before the bounds are asked again.
SLACK, RELATIVE_SLACK = 1e-9, 1e-13
MOST_CANDIDATES = 2**15
# No envelope accepts under one candidate in a thousand, so this many refusals in a row mean a fault.
MOST_REFUSALS = 10**6

_TESTED = 0  # the purpose of a block's random stream
_EXPONENT_OF_ONE = np.float64(1).view(np.uint64)


class Candidates(NamedTuple):
    """Uniform points of an envelope: where each lies, and how high."""

    x: Array
    log_height: Array
    accepted: Array


class Rejection(ABC):
    acceptance: float  # roughly, the share of the envelope that lies under the density
    tested_share = 1.0  # the share of it that is not known to
    size = 1  # coordinates of a point

    @abstractmethod
    def test(self, uniforms: Array) -> Candidates:
        """Points of the tested share, from two rows of uniforms and one more for each coordinate."""

    def fill(self, out: Array, key: Key, start: int) -> None:
        """Put the tested draws in their places, among the draws from the untested share that `out` holds.

        In a sequence of points of the whole envelope, the number of untested ones before each tested one is
        geometric. An accepted point then takes the next place, and a rejected one takes none.
        """
        random, share, filled, refusals = generator(key, _TESTED, start), self.tested_share, 0, 0
        while filled < len(out) and share:
            expected = (len(out) - filled) * share / self.acceptance
            count = min(int(expected + 4 * expected**0.5) + 2, MOST_CANDIDATES)
            uniforms = random.random(out=scratch("candidates", (count, 3 + self.size))).T
            skipped = np.floor(np.log(1 - uniforms[0]) / (math.log1p(-share) if share < 1 else -math.inf))
            places = filled + skipped.cumsum()
            needed = int(places.searchsorted(len(out)))
            if needed:
                x, _, accepted = self.test(uniforms[1:, :needed])
                kept = np.flatnonzero(accepted)
                taken = places.take(kept).astype(np.intp) + np.arange(len(kept))
                inside = int(taken.searchsorted(len(out)))
                _put(out, taken[:inside], x.take(kept[:inside], axis=0))
                filled, refusals = int(places[needed - 1]) + len(taken), 0 if len(taken) else refusals + needed
            if needed < len(places):
                return
            if refusals > MOST_REFUSALS:
                raise Declined("no candidate falls under the density.\nTry a narrower --domain.")


def _put(out: Array, places: Array, values: Array) -> None:
    """NumPy places rows several times as fast if each is one item."""
    if out.ndim > 1:
        row = np.dtype((np.void, out.itemsize * out.shape[1]))
        out, values = out.view(row)[:, 0], np.ascontiguousarray(values).view(row)[:, 0]
    out[places] = values


def share_out(areas: Array, size: int) -> tuple[Array, float]:
    """How many of `size` equal slots each area holds, and the area of a slot: as large as will fit."""
    if not (total := float(areas.sum())):
        return np.zeros(len(areas), np.intp), 0.0
    enough, too_few = size + len(areas) + 1.0, size - 1.0  # slots in the total; each area loses less than one
    for _ in range(8):
        middle = (enough + too_few) / 2
        enough, too_few = (middle, too_few) if np.floor(areas / total * middle).sum() >= size else (enough, middle)
    filled = np.minimum(np.cumsum(np.floor(areas / total * enough)), size).astype(np.intp)
    return np.diff(filled, prepend=0), total / enough


def as_fractions(words: Array) -> Array:
    """Random words as uniforms in [0, 1), in place, for less than a conversion costs. Their low bits are not used."""
    words >>= 12
    words |= _EXPONENT_OF_ONE
    fractions = words.view(np.float64)
    fractions -= 1.0
    return fractions


def within_bounds(
    density: Density, columns: Sequence[Array] | Array, logs: Array, low: Array | float, high: Array | float
) -> Array:
    """log f at points, each checked against the bounds that an envelope assumed for it."""
    slack = SLACK + RELATIVE_SLACK * np.abs(high)
    astray = ~((low - slack <= logs) & (logs <= high + slack))
    if not astray.any():
        return logs
    # Overflow, or more rounding than interval arithmetic has.
    points = [column[astray] for column in columns]
    again = density.over_boxes(points, points)
    least, most = (np.broadcast_to(end, logs.shape)[astray] for end in (low - slack, high + slack))
    if (i := first_true((again.low > most) | (again.high < least))) is not None:
        raise Declined(
            f"the density at {density.place([column[i] for column in points])} lies outside its bounds, "
            "so the draws cannot be vouched for.\nTry a --domain that leaves that place out."
        )
    logs = logs.copy()
    logs[astray] = np.where(again.low > -np.inf, np.clip(again.low / 2 + again.high / 2, least, most), least)
    return logs
