"""The modes and their weights, for the summary: components of the mixture, joined where no valley parts them."""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.mcmc.mixture import Mixture
from sampler_cli.mcmc.trace import Trace
from sampler_cli.survey.distribution import Distribution

# A draw is on the border between two components if the lesser has this share of it.
BORDER = 0.1
# A dip in log f that parts two modes. In more variables, draws show heights less exactly, and it must be deeper.
VALLEY = 0.7
# With a smaller share of the draws, a dip towards a neighbour may be chance.
SPARSE = 0.01
# Fewer draws than this cannot show that they are apart from the rest, nor give a weight.
FEWEST_DRAWS = 5


class Mode(NamedTuple):
    place: tuple[float, ...]
    weight: float


def modes_of_draws(trace: Trace, mixture: Mixture, peaks: Array) -> list[Mode]:
    """The heaviest first. `peaks` are the summits that the search found, as z."""
    z, log = trace.points, trace.log.ravel()
    parts = np.array_split(z, 1 + len(mixture) * z.size // 2**20, axis=1)
    owners, neighbours = np.hstack([_two_likeliest(mixture.log_at(part)[1]) for part in parts])
    heights, passes = np.full(len(mixture), -np.inf), np.full((len(mixture), len(mixture)), -np.inf)
    np.maximum.at(heights, owners, log)
    np.maximum.at(passes, (owners, neighbours), log)
    counts = np.bincount(owners, minlength=len(mixture))
    homes = np.flatnonzero(counts)[mixture[counts > 0].log_at(peaks)[1].argmax(0)]

    groups = np.arange(len(mixture))
    for flat in np.argsort(-passes, axis=None, kind="stable")[: np.isfinite(passes).sum()]:
        pair = groups[list(divmod(flat, len(mixture)))]
        dip = min(heights[groups == group].max() for group in pair) - passes.flat[flat]
        sparse = min(counts[groups == group].sum() for group in pair) < SPARSE * len(log)
        if sparse or dip < VALLEY * math.sqrt(len(z)) or not np.isin(pair, groups[homes]).all():
            groups[groups == pair[0]] = pair[1]

    weights, places = np.bincount(groups[owners], minlength=len(mixture)), trace.target.space.place(peaks)[0].T
    highest_last = np.argsort(trace.target.log_at(peaks), kind="stable")
    summits = {groups[homes[i]]: tuple(places[i].tolist()) for i in highest_last}
    summits = {group: place for group, place in summits.items() if weights[group] >= min(FEWEST_DRAWS, weights.max())}
    total = weights[list(summits)].sum()
    modes = [Mode(place, float(weights[group] / total)) for group, place in summits.items()]
    return sorted(modes, key=lambda mode: -mode.weight)


def _two_likeliest(shares: Array) -> Array:
    """For each point its component, and the one on whose border it lies or else the same again."""
    first = shares.argmax(0)
    shares[first, np.arange(len(first))] = 0
    return np.array([first, np.where(shares.max(0) > BORDER, shares.argmax(0), first)])


def modes_of_survey(distribution: Distribution) -> list[Mode]:
    """In one variable, the mass between the lowest points on either side of each mode."""
    places = np.sort(distribution.modes)
    between = np.linspace(places[:-1], places[1:], 65, axis=1)
    valleys = between[np.arange(len(between)), np.nan_to_num(distribution.pdf(between)).argmin(1)]
    weights = np.diff(np.r_[0.0, distribution.cdf(valleys), 1.0])
    modes = [Mode((float(x),), float(weight)) for x, weight in zip(places, weights, strict=False)]
    return sorted(modes, key=lambda mode: -mode.weight)
