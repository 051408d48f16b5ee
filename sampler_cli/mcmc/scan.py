"""Scanning a variable along which the density is rugged, as a periodogram is along its frequency.

Peaks there are narrow, and no slope or bound leads from one to the next. But one peak shows how wide the others are,
and so how fine a scan must be to meet them all.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc.climb import Places
from sampler_cli.mcmc.target import Target

# A line through the peak is first looked at in so many random places, and at these distances in widths.
GLANCES, DISTANCES = 96, 2.0 ** np.arange(0, 12, 0.5)
# It is rugged if the random places show so many crests, each this far above both neighbours, beyond rounding.
FEWEST_CRESTS, CREST, ROUNDING = 6, 0.5, 1e-9
# A peak's base is where it stands above this share of the line.
BACKGROUND = 0.9
# Points for a base in one, two and more variables: the others may have to change too, as a phase does.
POINTS_PER_BASE = (16, 64, 192)
# The operations of a scan, and the share of the wanted points with which it is still trusted.
WORK, LEAST_COVER = 4e9, 0.2
PIECE = 2**14


class Scan(NamedTuple):
    points: Array  # the best in each stretch as wide as a base, in order of merit
    unfinished: list[str]  # the variables that could not be scanned finely enough


def scan(target: Target, peaks: Places, rng: Generator) -> Scan:
    found, unfinished = [], []
    for axis, base in _rugged_axes(target, peaks, rng):
        points, log, cover = _along(target, peaks, axis, base, rng)
        found.append(np.vstack([points, log]))
        if cover < LEAST_COVER:
            unfinished.append(target.view.outer[axis].name)
    best = np.hstack([np.empty((target.outer + 1, 0)), *found])
    return Scan(best[:-1, np.argsort(-best[-1], kind="stable")], unfinished)


def _anywhere(target: Target, centre: Array, rng: Generator, count: int) -> Array:
    """Random u: of all scales, or within a factor of some tens of the centre."""
    folds = rng.normal(0, 1.5, (len(centre), count))
    near = np.where(target.space.plain[:, None], centre[:, None] * np.exp(folds), centre[:, None] + folds)
    return np.where(rng.random(count) < 0.3, near, target.space.probes(rng, count))


def _rugged_axes(target: Target, peaks: Places, rng: Generator) -> list[tuple[int, Array]]:
    """Each with the ends of the heaviest peak's base."""
    centre, widths = peaks.centres[0], 1 / np.linalg.norm(np.linalg.inv(peaks.roots[0]), axis=0)

    def log_along(axis: int, values: Array) -> Array:
        return target.log_at(np.where(np.arange(len(centre))[:, None] == axis, values, centre[:, None]))

    rugged = []
    for axis, values in enumerate(np.sort(_anywhere(target, centre, rng, GLANCES))):
        log = log_along(axis, values)
        log = log[log > -np.inf]
        rises = log[1:-1] - np.maximum(log[:-2], log[2:])
        if np.count_nonzero(rises > CREST + ROUNDING * np.abs(log[1:-1])) >= FEWEST_CRESTS:
            steps = np.outer([-1, 1], widths[axis] * DISTANCES)
            is_low = log_along(axis, centre[axis] + steps.ravel()).reshape(2, -1) <= np.quantile(log, BACKGROUND)
            is_low[:, -1] = True
            rugged.append((axis, centre[axis] + steps[[0, 1], is_low.argmax(1)]))
    return rugged


def _along(target: Target, peaks: Places, axis: int, base: Array, rng: Generator) -> tuple[Array, Array, float]:
    """The best points, their log f, and the share of the wanted points that fell on the base."""
    size, hits = target.outer, 0
    wanted, count = POINTS_PER_BASE[min(size, len(POINTS_PER_BASE)) - 1], target.affordable(WORK / 64, 64, PIECE)
    best, heights = np.empty((size, 0)), np.empty(0)
    for _ in range(max(1, int(WORK / (count * (target.cost + 100 * size))))):
        u = peaks.centres.T[:, rng.integers(len(peaks.log), size=count)]
        changed = rng.random(u.shape) < 1 / max(2, size - 1)
        u = np.where(changed, np.where(rng.random(u.shape) < 0.5, -u, rng.logistic(size=u.shape)), u)
        u[axis] = _anywhere(target, peaks.centres[0], rng, count)[axis]
        hits += int(np.count_nonzero((base[0] <= u[axis]) & (u[axis] <= base[1])))
        best, heights = np.hstack([best, u]), np.r_[heights, target.log_at(u)]
        order = np.argsort(-heights, kind="stable")[: min(PIECE // 4, np.count_nonzero(heights > -np.inf))]
        kept = order[np.unique(best[axis, order] // (base[1] - base[0]), return_index=True)[1]]
        best, heights = best[:, kept], heights[kept]
        if hits >= wanted:
            break
    return best, heights, hits / wanted
