"""Integrals over a cover, by importance sampling from its upper bounds.

Boxes are picked systematically, in the order of how well the density fills them, and points come in antithetic pairs.
No weight exceeds 1, so the spread between independent batches is an honest guide to the error.
"""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, log_sum
from sampler_cli.boxes.cover import Cover

BATCHES = 32
# Student's t with 31 degrees of freedom exceeds this about once in a million times.
STANDARD_ERRORS = 6.0
# A place where so many points were expected is all but sure to have had one.
UNSEEN_POINTS = 15
# Points for the moments and quantiles, and at most for the constant; and the operations that those may cost.
POINTS, MOST_POINTS, MOST_WORK, FEWEST_POINTS = 2**20, 2**24, 3e9, 2**15
# The relative error of the constant at which work stops.
AIM = 5e-4


class Weighted(NamedTuple):
    """The mean of weights times g(points) over a batch, times exp(log_unit), estimates the integral of g times f."""

    points: Array  # by variable, batch and point
    weights: Array  # by batch and point
    log_unit: float

    @property
    def log_integral(self) -> float:
        return self.log_unit + math.log(self.weights.mean())

    @property
    def unseen(self) -> float:
        """The share of the mass that may lie where no point has been."""
        return float(UNSEEN_POINTS / self.weights.sum())


def error_of(batch_values: Array) -> Array:
    """Of the mean of estimates from the batches, which run along the last axis."""
    return np.asarray(STANDARD_ERRORS * batch_values.std(axis=-1, ddof=1) / math.sqrt(batch_values.shape[-1]))


class Integrator:
    """Its random numbers are always the same, so that a description repeats."""

    def __init__(self, cover: Cover) -> None:
        self._cover = cover
        boxes = cover.all_boxes
        boxes = boxes.take(boxes.upper_mass > -np.inf)
        self._boxes = boxes.take(np.argsort(boxes.seen - boxes.high, kind="stable"))
        self._log_unit = log_sum(boxes.upper_mass)
        self._ends = np.cumsum(np.exp(self._boxes.upper_mass - self._log_unit))
        self._random = np.random.Generator(np.random.SFC64(0))
        cost = sum(node.width for node in cover.atlas.density.program.steps)
        self._affordable = int(np.clip(MOST_WORK / (1 + cost), FEWEST_POINTS, MOST_POINTS))

    @np.errstate(all="ignore")
    def _batch(self, size: int) -> tuple[Array, Array]:
        boxes, atlas, pairs = self._boxes, self._cover.atlas, size // 2
        index = self._ends.searchsorted((np.arange(pairs) + self._random.random()) * (self._ends[-1] / pairs))
        index = np.tile(np.minimum(index, boxes.count - 1), 2)
        across = np.maximum(self._random.random((len(boxes.lo), pairs)), 2.0**-53)
        offsets = np.hstack([across, 1 - across]) * (boxes.hi - boxes.lo).take(index, axis=1)
        points = boxes.lo.take(index, axis=1) + np.where(atlas.integer, np.floor(offsets), offsets)
        columns, logs = atlas.at(points, boxes.chart.take(index), boxes.branch.take(index, axis=1))
        low, high = boxes.low.take(index), boxes.high.take(index)
        for row in atlas.shear.mirrored:
            signs = self._random.choice([-1.0, 1.0], pairs)
            columns[row] *= np.r_[signs, -signs]
        return atlas.shear.variables_at(columns), np.exp(np.fmin(np.fmax(logs, low), high) - high)

    def sample(self, most: int = POINTS) -> Weighted:
        points, weights = zip(
            *(self._batch(min(most, self._affordable // 4) // BATCHES) for _ in range(BATCHES)), strict=True
        )
        return Weighted(np.stack(points, axis=1), np.stack(weights), self._log_unit)

    def constant(self, first: Weighted, aim: float = AIM) -> tuple[float, float]:
        """log C and its error, from more points than the first if those leave it too uncertain."""
        means, size = first.weights.mean(axis=1), first.weights.shape[1]
        wanted = size * (_relative_error(means, size) / aim) ** 2
        if wanted > size:
            size = int(min(1.5 * wanted, self._affordable / BATCHES))
            means = np.array([self._batch(size)[1].mean() for _ in range(BATCHES)])
        cover = self._cover
        unproven = 2 * cover.beyond + cover.rounding + sum(estimate.share for estimate in cover.estimates)
        return self._log_unit + math.log(means.mean()), _relative_error(means, size) + unproven


def _relative_error(means: Array, size: int) -> float:
    return float((error_of(means) + UNSEEN_POINTS / (size * len(means))) / means.mean())
