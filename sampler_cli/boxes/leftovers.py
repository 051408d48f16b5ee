"""Boxes that stay open. A sliver next to a pole is guessed, and a far box is left out; each only if its mass is
negligible. Any other is a reason to decline.
"""

import math

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array
from sampler_cli.boxes import refine, refusals
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import FURTHEST, Boxes, across_pole, near_and_far
from sampler_cli.survey.survey import MOST_BEYOND_FLOATS, Estimate
from sampler_cli.words import LISTED

# The share of the bulk's volume that guessed boxes may fill, and of the mass that they and their neighbours may hold.
MOST_GUESSED = 1e-6
# A box that is nearer to zero than this counts as such a neighbour.
NEAR_ZERO = FURTHEST**-0.97
# Boxes may be left out only from this many times as far as the bulk reaches.
LEAST_REACH = 4.0
# As logarithms of shares of the mass: beyond the reach, a box with more gap and less seen mass is left out too.
LOOSE, EMPTY = math.log(1e-9), math.log(1e-18)
# Work on the tails stops once the share beyond them is seen to be below this.
NEGLIGIBLE = 1e-12


class Leftovers:
    def __init__(self, atlas: Atlas, boxes: Boxes) -> None:
        self._atlas = atlas
        self._scale = refine.bulk_scale(atlas, boxes)
        log_total, log_scale = boxes.log_total, np.log(self._scale)
        remoteness = refine.remoteness(atlas, boxes, self._scale)[0]
        is_open = refine.is_open(boxes, log_total)
        guessed = self._slivers(boxes, is_open, remoteness)
        # In the bulk nothing can be left out, but a box that is nearly closed may yet be tightened.
        is_nearly_closed = (remoteness < math.log(LEAST_REACH)) & (boxes.log_gap < log_total)
        left = is_open & ~guessed & ~boxes.stuck & ~is_nearly_closed

        # The remoteness up to which no box is missing.
        ends = np.log(np.where(atlas.integer, LARGEST_INTEGER, FURTHEST)) - log_scale
        self._limit = float(ends[np.isinf(np.ptp(atlas.density.domain, axis=1))].min(initial=np.inf))
        self._nearest_open: Boxes | None = None
        self._left_out = 0.0
        self.reach: dict[str, float] = {}
        if left.any():
            nearest = np.flatnonzero(left)[remoteness[left].argmin()]
            self._nearest_open = boxes.one(nearest)
            self._limit = min(self._limit, float(remoteness[nearest]))
            # Their neighbours are barely closed, and would take the work that the bulk needs.
            is_loose = (boxes.log_gap > log_total + LOOSE) & (boxes.seen_mass < log_total + EMPTY)
            left |= (remoteness >= self._limit) & (is_loose | guessed)
            self._left_out = boxes.share(boxes.seen_mass[left])
            if self._limit < math.log(LEAST_REACH) or self._left_out > MOST_BEYOND_FLOATS:
                raise refusals.unbounded(atlas, self._nearest_open)
            self.reach = self._reach()
        self.closed = boxes.take(~left & ~guessed)
        slivers = boxes.take(guessed & ~left)
        height = slivers.seen_mass - slivers.log_volume
        self.guessed = slivers._replace(low=height, high=height)

    def _slivers(self, boxes: Boxes, is_open: Array, remoteness: Array) -> Array:
        log_share = np.minimum(np.log(boxes.hi - boxes.lo) - np.log(self._scale), 0.0).sum(axis=0)
        is_thin = boxes.stuck | (log_share < math.log(MOST_GUESSED / (1 + is_open.sum())))
        is_unbounded = (boxes.high == np.inf) | (boxes.noise == np.inf)
        # Where poles meet, the budget may end among them. Thin boxes beside those are then guessed too.
        is_crowded = (is_unbounded & is_thin & ~boxes.stuck & (remoteness <= 0)).any()
        return np.asarray(is_open & is_thin & (is_unbounded | is_crowded))

    def _reach(self) -> dict[str, float]:
        density = self._atlas.density
        decades = np.floor(np.minimum(self._limit + np.log(self._scale[:, 0]), np.log(FURTHEST)) / np.log(10))
        sizes = zip(density.names, (10.0**decades).tolist(), density.domain, strict=True)
        return {name: size for name, size, (lo, hi) in sizes if size < max(hi, -lo)}

    def beyond(self, boxes: Boxes, budget: int) -> float:
        """The share of the mass outside the boxes.

        Under a power law, it falls as much in the second half of the way out, in logarithms, as in the first.
        """
        if self._limit == np.inf:
            return 0.0
        enough = boxes.log_total + math.log(NEGLIGIBLE * refine.OUTSIDE_BULK) / 2
        shell = (self._limit / 2, 3 * self._limit / 4)
        halfway = boxes.share(refine.upper_mass_in(self._atlas, boxes, self._scale, shell, enough, budget))
        share = self._left_out + halfway**2 / refine.OUTSIDE_BULK
        if share > MOST_BEYOND_FLOATS:
            raise refusals.unbounded(self._atlas, self._nearest_open) if self._nearest_open else refusals.too_heavy()
        return share

    def estimates(self, boxes: Boxes) -> list[Estimate]:
        """The mass in the guessed boxes is not known. So that next to them, which is, must be negligible too."""
        atlas, guessed = self._atlas, self.guessed
        if not guessed.count:
            return []
        is_fine = across_pole(boxes, atlas.integer) | (near_and_far(boxes.lo, boxes.hi)[1] < NEAR_ZERO)
        share = boxes.share(np.r_[guessed.seen_mass, boxes.seen_mass[(is_fine & ~atlas.integer).any(axis=0)]])
        order = np.argsort(-guessed.seen_mass, kind="stable")
        if share > MOST_GUESSED:
            worst = guessed.one(order[0])
            raise refusals.too_strong(atlas, worst, share) if worst.stuck[0] else refusals.unbounded(atlas, worst)
        poles, others = order[guessed.stuck[order]], order[~guessed.stuck[order]]
        places = [f"next to {refusals.pole_text(atlas, guessed.one(i))}" for i in poles[: 16 * LISTED]]
        places += [f"slivers such as one near {refusals.centre_text(atlas, guessed.one(i))}" for i in others[:1]]
        distinct = dict.fromkeys(places)
        return [Estimate(place, share / len(distinct)) for place in distinct]
