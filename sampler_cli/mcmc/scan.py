"""Scanning a variable along which the density is rugged, as a periodogram is along its frequency.

Peaks there are narrow, and no slope or bound leads from one to the next. But the background shows how fine a scan must
be to meet them all: a *cell* is the distance over which its slope makes as much change as there is between far points.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc.climb import Places
from sampler_cli.mcmc.target import Target

# A line through the peak is looked at in so many random places: at first, and if it is rugged.
GLANCES, LOOKS = 96, 1024
# It is rugged if they show so many crests, each this far above both neighbours, beyond rounding; or half as
# many gaps over which the slope would make `STEEP` times the change.
FEWEST_CRESTS, CREST, ROUNDING, STEEP = 6, 0.5, 1e-9, 3.0
# Slopes are taken over this share of the way to the next place, and averaged over so many places.
NUDGE, WINDOW = 1e-6, 15
# Cells are left out if their log mass is this far below that of the upper quartile.
HOPELESS = 25.0
# Points for a cell in one, two and more variables: the others may have to change too, as a phase does.
POINTS_PER_CELL = (6, 16, 64)
# The operations of a scan, and the share of the wanted points with which it is still trusted.
WORK, LEAST_COVER = 5e9, 0.25
PIECE = 2**14


class Scan(NamedTuple):
    points: Array  # the best of each pair of cells, in order of merit
    unfinished: list[str]  # the variables that could not be scanned finely enough


def scan(target: Target, peaks: Places, rng: Generator) -> Scan:
    centre, found, unfinished = peaks.centres[0], [np.empty((target.outer + 1, 0))], []
    per_cell = POINTS_PER_CELL[min(target.outer, len(POINTS_PER_CELL)) - 1]
    affordable = WORK / (target.cost + 100 * target.outer)
    for axis, values in enumerate(_anywhere(target, centre, rng, GLANCES)):

        def log_along(values: Array, axis: int = axis) -> Array:
            return target.log_at(np.where(np.arange(len(centre))[:, None] == axis, values, centre[:, None]))

        if _is_rugged(*_profile(log_along, values)):
            values, log, slopes = _profile(log_along, _anywhere(target, centre, rng, LOOKS)[axis])
            unseen, seen = _cells(values, log, slopes)
            if LEAST_COVER * per_cell * unseen.sum() > affordable:
                unfinished.append(target.view.outer[axis].name)
            else:
                cells = np.r_[0.0, np.cumsum(unseen + seen)]
                found.append(_along(target, peaks, axis, values, cells, min(per_cell * cells[-1], affordable), rng))
    best = np.hstack(found)
    return Scan(best[:-1, np.argsort(-best[-1], kind="stable")], unfinished)


def _anywhere(target: Target, centre: Array, rng: Generator, count: int) -> Array:
    """Random u: of all scales, or within a factor of some tens of the centre."""
    folds = rng.normal(0, 1.5, (len(centre), count))
    near = np.where(target.space.plain[:, None], centre[:, None] * np.exp(folds), centre[:, None] + folds)
    return np.where(rng.random(count) < 0.3, near, target.space.probes(rng, count))


def _crests(log: Array) -> Array:
    rises = log[1:-1] - np.maximum(log[:-2], log[2:])
    return np.asarray((CREST + ROUNDING * np.abs(log[1:-1]) < rises) & (rises < np.inf))


def _profile(log_along: Callable[[Array], Array], values: Array) -> tuple[Array, Array, Array]:
    """These places in order, as far as f is above zero; log f there; and the size of its slope at all but the last."""
    values = np.unique(values)
    log = log_along(values)
    values, log = values[log > -np.inf], log[log > -np.inf]
    nudges = NUDGE * np.diff(values)
    return values, log, np.abs(log_along(values[:-1] + nudges) - log[:-1]) / nudges


def _is_rugged(values: Array, log: Array, slopes: Array) -> bool:
    steep = np.minimum(slopes[:-1], slopes[1:]) * np.diff(values[:-1]) > STEEP * (np.abs(np.diff(log[:-1])) + CREST)
    return bool(np.count_nonzero(_crests(log)) + 2 * np.count_nonzero(steep) >= FEWEST_CRESTS)


def _cells(values: Array, log: Array, slopes: Array) -> tuple[Array, Array]:
    """The cells in each gap of a profile: those that it misses, and those that it shows."""
    gaps = np.diff(values)

    def around(x: Array) -> Array:
        return np.asarray(np.median(sliding_window_view(np.pad(x, WINDOW // 2, "edge"), WINDOW), axis=1))

    widths = (around(np.abs(np.diff(log))) + CREST) / around(slopes)
    masses = around(log[:-1]) + np.log(np.fmin(widths, around(gaps)))
    hopeful = masses > np.quantile(masses, 0.75) - HOPELESS
    unseen = np.where(hopeful & (around(gaps) > STEEP * widths), gaps / widths, 0.0)
    return unseen, 3.0 * np.r_[False, _crests(log)] * hopeful + 1 / WINDOW


def _along(
    target: Target, peaks: Places, axis: int, values: Array, cells: Array, total: float, rng: Generator
) -> Array:
    """The best of so many points, with their log f as a last row. `cells` counts those up to each of the values."""
    size, count = target.outer, min(PIECE, math.ceil(total))
    best = np.empty((size + 2, 0))
    for _ in range(math.ceil(total / count)):
        u = peaks.centres.T[:, rng.integers(len(peaks.log), size=count)]
        changed = rng.random(u.shape) < 1 / max(2, size - 1)
        u = np.where(changed, np.where(rng.random(u.shape) < 0.5, -u, rng.logistic(size=u.shape)), u)
        places = (np.arange(count) + rng.random(count)) * cells[-1] / count
        u[axis] = np.interp(places, cells, values)
        best = np.hstack([best, np.vstack([u, target.log_at(u), places // 2])])
        order = np.argsort(-best[size], kind="stable")[: min(PIECE // 4, np.count_nonzero(best[size] > -np.inf))]
        best = best[:, order[np.unique(best[-1, order], return_index=True)[1]]]
    return best[:-1]
