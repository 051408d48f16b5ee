"""The modes and their weights, for the summary."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.mcmc.climb import climb
from sampler_cli.mcmc.target import Target, unbijected

if TYPE_CHECKING:
    from sampler_cli.survey.distribution import Distribution

MOST_MODES = 256
# Draws that are clustered, and the neighbours of each that it may join.
CLUSTERED, NEIGHBOURS = 2048, 8
# These show the spread of a single mode.
FEW_DRAWS = 64
# A dip in log f that parts two modes. In more variables, draws show heights less exactly, and it must be deeper.
VALLEY = 0.7
# Fewer draws than this cannot show that they are apart from the rest, nor give a weight.
FEWEST_DRAWS = 5
# Nor can this share of them, if they touch others with no dip between.
SPARSE = 0.02
# The best of a mode's draws is within this of its summit in log f, and 1 more for each variable.
NECK = 10.0
# In spreads.
SAME_SUMMIT = 0.2


class Mode(NamedTuple):
    place: tuple[float, ...]
    weight: float
    spread: tuple[float, ...]  # of the draws about it: the place is known to a fraction of that


def modes_of_draws(target: Target, u: Array, rng: Generator, single: bool = False) -> list[Mode]:
    """The heaviest first, from draws of the outer coordinates. A mode is the summit above its highest draw."""
    plain = unbijected(target.view, target.effort)
    u = u[:, :FEW_DRAWS] if single else u
    homes = np.full(u.shape[1], target.log_at(u).argmax()) if single else _clusters(u, target.log_at)
    tops, homes, counts = np.unique(homes, return_inverse=True, return_counts=True)
    if len(tops) > 1:  # in the neck of a funnel, heights differ so much that every few draws would be a mode
        in_neck = climb(target, u[:, tops])[0].log > target.log_at(u[:, tops]) + len(u) + NECK
        tops, homes = np.unique(np.where(in_neck, tops[counts.argmax()], tops)[homes], return_inverse=True)
    x = target.place(u[:, tops])[0]
    if len(x):
        x = plain.place(climb(plain, x)[0].centres.T)[0]
    places = target.view.complete(x, np.zeros((target.view.normals, len(tops)))).T
    draws = target.complete(np.vstack([u, rng.standard_normal((target.view.inner, u.shape[1]))]), rng)
    # Along a curved ridge, few draws may seem to be apart from the rest. They climb to the same summit.
    homes = (np.abs(places[:, None] - places) <= SAME_SUMMIT * _spreads(draws, homes)).all(2).argmax(1)[homes]
    tops, homes, counts = np.unique(homes, return_inverse=True, return_counts=True)
    found = zip(places[tops].tolist(), counts / len(homes), _spreads(draws, homes).tolist(), strict=True)
    return sorted((Mode(tuple(x), float(weight), tuple(s)) for x, weight, s in found), key=lambda mode: -mode.weight)


def _spreads(draws: Array, homes: Array) -> Array:
    """The interquartile ranges of each cluster, in a row."""
    quartiles = [np.quantile(draws[:, homes == home], [0.25, 0.75], axis=1) for home in range(homes.max() + 1)]
    return np.array([upper - lower for lower, upper in quartiles])


def _clusters(u: Array, log_at: Callable[[Array], Array]) -> Array:
    """For each draw, the highest draw of its mode.

    Draws join a higher neighbour, from the top down. Two clusters merge where they meet, unless a valley parts them
    (Chazal, Guibas, Oudot and Skraba 2013).
    """
    log = log_at(u)
    lower, median, upper = np.quantile(u, [0.1, 0.5, 0.9], axis=1)[..., None]
    points = np.arcsinh((u - median) / np.where(upper > lower, upper - lower, 1.0))
    distances = sum((row[:, None] - row) ** 2 for row in points.astype(np.float32))
    near = np.argpartition(distances, NEIGHBOURS, axis=1)[:, : NEIGHBOURS + 1]
    a, b = np.repeat(np.arange(len(log)), near.shape[1]), near.ravel()
    # In a sparse cloud the nearest draw may be across a valley. An edge is as high as its lowest point.
    passes = np.minimum(np.minimum(log[a], log[b]), log_at((u[:, a] + u[:, b]) / 2))
    tops, heights, sizes = list(range(len(log))), log.tolist(), [1] * len(log)

    def top(i: int) -> int:
        while tops[i] != i:
            tops[i] = i = tops[tops[i]]
        return i

    order = np.argsort(-passes, kind="stable")
    fewest = np.where(passes < np.minimum(log[a], log[b]) - VALLEY, FEWEST_DRAWS, SPARSE * len(log))
    for least_sizes in (0 * fewest, fewest):
        for i, j, height, least in zip(*(each[order].tolist() for each in (a, b, passes, least_sizes)), strict=True):
            low, high = sorted((top(i), top(j)), key=heights.__getitem__)
            is_shallow = heights[low] - height < VALLEY * math.sqrt(len(u))
            if low != high and (is_shallow or min(sizes[low], sizes[high]) < least):
                tops[low] = high
                sizes[high] += sizes[low]
    return np.array([top(i) for i in range(len(log))])


def modes_of_survey(distribution: "Distribution") -> list[Mode]:
    """In one variable, the mass between the lowest points on either side of each mode."""
    places = np.sort(distribution.modes or distribution.ppf([0.5]))  # a flat density has none
    between = np.linspace(places[:-1], places[1:], 257, axis=1)
    valleys = between[np.arange(len(between)), np.nan_to_num(distribution.pdf(between), nan=np.inf).argmin(1)]
    edges = np.r_[0.0, distribution.cdf(valleys), 1.0]
    spreads = np.diff(distribution.ppf(edges[:-1, None] + np.diff(edges)[:, None] * [0.25, 0.75]), axis=1)[:, 0]
    # The survey has them to many digits, of which a few are of interest.
    modes = [
        Mode((float(x),), float(w), (float(s) / 100,)) for x, w, s in zip(places, np.diff(edges), spreads, strict=False)
    ]
    return sorted(modes, key=lambda mode: -mode.weight)


def combined(groups: Sequence[list[Mode]], columns: Sequence[int]) -> list[Mode]:
    """The heaviest modes of independent groups together. `columns` says where their variables belong."""
    modes = [Mode((), 1.0, ())]
    for group in groups:
        pairs = (
            Mode(a.place + b.place, a.weight * b.weight, a.spread + b.spread) for a in modes for b in group[:MOST_MODES]
        )
        modes = sorted(pairs, key=lambda mode: -mode.weight)[:MOST_MODES]
    order = np.argsort(columns).tolist()
    return [Mode(tuple(m.place[i] for i in order), m.weight, tuple(m.spread[i] for i in order)) for m in modes]
