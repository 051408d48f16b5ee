"""Boxes, each with bounds on the log density over it. Arrays have one column for each box.

No box has zero inside it along any coordinate. Along an integer coordinate a box holds lo to hi - 1.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, log_sum
from sampler_cli.survey.cells import POINT_POSITION, WIDE_RATIO

# Boxes reach from this size to its inverse, so that no width or volume of one leaves the float range.
FURTHEST = 2.0**1000
# Each coordinate has its own position for the centre, since formulas are often singular where two variables are equal.
STAGGER = 0.0083
# A side of fewer floats than this is not cut.
FEWEST_FLOATS = 4
# Rounding may spread a pole over so many floats.
POLE_FLOATS = 256


class Boxes(NamedTuple):
    lo: Array  # one row for each coordinate
    hi: Array
    chart: Array  # which coordinates those are: 0 for the variables themselves
    branch: Array  # in any other chart, the two ends of the variable that is not a coordinate
    low: Array
    high: Array
    flags: Array
    log_volume: Array
    seen: Array  # log density at the centre
    seen_mass: Array  # as a logarithm: the mass that the value at the centre suggests
    noise: Array  # how uncertain rounding leaves that value; inf where it is the parent's, for want of its own
    turn: Array  # the coordinate to split when none is better than another
    crowd: Array  # how many of its ancestors had more than one child that needed splitting
    stuck: Array  # splitting cannot help

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.low)

    def take(self, index: Array) -> "Boxes":
        places = np.flatnonzero(index) if index.dtype == bool else index
        return Boxes(*(field.take(places, axis=-1) for field in self))

    def one(self, index: int | np.integer) -> "Boxes":
        return self.take(np.array([index]))

    def share(self, log_masses: Array) -> float:
        """What these add up to, as a share of the seen mass."""
        return math.exp(min(log_sum(log_masses) - self.log_total, 0.0))

    def has(self, flag: int) -> Array:
        return np.asarray(self.flags & flag != 0)

    @property
    def upper_mass(self) -> Array:
        return np.asarray(self.high + self.log_volume)

    @property
    def log_total(self) -> float:
        return log_sum(self.seen_mass)

    @property
    def log_gap(self) -> Array:
        """The mass that splitting could save from being tested. In a chart all is tested, so only waste counts."""
        floor = np.where(self.chart > 0, 2 * self.seen - self.high, self.low)
        return log_gap(floor, self.high) + self.log_volume


def log_gap(low: Array, high: Array) -> Array:
    """log(exp(high) - exp(low))."""
    return np.where(np.isfinite(high), high + np.log(-np.expm1(np.fmin(low - high, 0.0))), high)


def joined(parts: Sequence[Boxes]) -> Boxes:
    return Boxes(*(np.concatenate(fields, axis=-1) for fields in zip(*parts, strict=True)))


def near_and_far(lo: Array, hi: Array) -> tuple[Array, Array]:
    """The distances of the ends from zero."""
    return np.maximum(lo, -hi) + 0.0, np.maximum(hi, -lo)


def centres(lo: Array, hi: Array, integer: Array) -> tuple[Array, Array]:
    """A point in each box, geometric along a wide side; and the log volume that its value stands for."""
    near, far = near_and_far(lo, hi)
    position = np.broadcast_to(POINT_POSITION + STAGGER * np.arange(len(lo))[:, None], lo.shape)
    point, length = lo + (hi - lo) * position, hi - lo
    if (wide := (far > WIDE_RATIO * near) & (near > 0)).any():
        span = np.log(far[wide]) - np.log(near[wide])
        size = np.exp(np.log(near[wide]) + position[wide] * span)
        point[wide], length[wide] = np.copysign(size, point[wide]), size * span
    return np.where(integer, np.floor(point), point), np.log(length).sum(axis=0)


def floats_across(lo: Array, hi: Array) -> Array:
    """How many values a side can tell apart, roughly."""
    return np.asarray((hi - lo) / np.maximum(np.spacing(np.maximum(hi, -lo)), 1 / FURTHEST))


def across_pole(boxes: Boxes, integer: Array) -> Array:
    """The sides that are as short as those of a box that holds a pole."""
    return np.asarray((floats_across(boxes.lo, boxes.hi) < POLE_FLOATS) & ~integer)


def at_floor(boxes: Boxes, integer: Array) -> Array:
    """The sides that cannot be cut."""
    return np.where(integer, boxes.hi - boxes.lo == 1, floats_across(boxes.lo, boxes.hi) < FEWEST_FLOATS)
