"""Finding the peaks of a target, with no hints.

Climbs begin at the best of a pool of points: random ones of every scale, and those that the bounds favour. They begin
again wherever the peaks found so far do not explain a point of the pool, or a mirror image of a peak.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.mcmc.beam import NARROWEST, beam_width, promising_points
from sampler_cli.mcmc.climb import Places, climb, joined, measured, unlike
from sampler_cli.mcmc.limits import MEANINGLESS, reject_infinite_poles
from sampler_cli.mcmc.mixture import Mixture
from sampler_cli.mcmc.target import Target
from sampler_cli.model import Density
from sampler_cli.model.expression import product
from sampler_cli.model.model import Model

# The operations for one step of all climbs, and for the random points.
CLIMB_WORK, SCAN_WORK = 3e6, 6e7
CANDIDATES_PER_CLIMB = 8
# The ends that are approached, by so many e-folds, and the points that are tried along each other variable there.
MOST_ENDS, TOWARDS_END, LINE_POINTS = 8, 4.0, 32
MOST_GENERATIONS, MOST_PEAKS = 8, 256
# Places that are no summit, from one generation.
MOST_SLABS = 4
# In log mass below the heaviest peak; with a further half for each variable, since Laplace's estimate is rough.
NEGLIGIBLE = 12.0
# In widths of the narrower one.
SAME_PEAK = 1.5
# A point is unexplained if log f there is this far above what the known peaks give, and dips by so much on the way.
SURPRISE, DIP = 2.0, 0.5
WAYPOINTS = np.array([0.001, 0.01, 0.07, 0.23, 0.5, 0.71, 0.89])


class Peaks(NamedTuple):
    places: Places  # the heaviest first
    exhausted: bool  # the last generation of climbs found nothing new


def find_peaks(target: Target, rng: Generator, hints: Array) -> Peaks:
    """In the outer variables. `hints` are further places from which to climb."""
    size = target.outer
    count = target.affordable(CLIMB_WORK / (size + 3) ** 2, 4, 64)
    probes = target.space.probes(rng, target.affordable(SCAN_WORK, 16 * count, 2**16 // size))
    pool = np.hstack([probes, _from_bounds(target, rng)])
    log = target.log_at(pool)
    pool, log = pool[:, log > -np.inf], log[log > -np.inf]
    if not len(log) + hints.shape[1]:
        raise BadInput(
            "the density is zero, or has no real value, at every point that the search tried.\n"
            "Check the formula and its constraints, or give a point of the support with --start."
        )
    peaks = _heaviest(target, _above(target, np.hstack([hints, pool[:, _picked(log, count, rng)]])))
    if (near_ends := _towards_ends(target, peaks, rng)).size:
        peaks = _heaviest(target, joined(peaks, _above(target, near_ends)))
    for _ in range(MOST_GENERATIONS):
        images = _images(peaks, rng, CANDIDATES_PER_CLIMB * max(count, len(peaks.log)))
        starts = [
            _unexplained(target, peaks, pool, log, count, rng),
            _unexplained(target, peaks, images, target.log_at(images), max(count, 2 * len(peaks.log)), rng),
        ]
        before = peaks
        if np.hstack(starts).size:
            peaks = _heaviest(target, joined(peaks, _above(target, np.hstack(starts))))
        if len(peaks.log) <= len(before.log) and peaks.log_masses[0] < before.log_masses[0] + 1:
            return Peaks(peaks, exhausted=True)
        if len(peaks.log) > MOST_PEAKS / 2:
            break
    return Peaks(peaks, exhausted=False)


def _from_bounds(target: Target, rng: Generator) -> Array:
    """Bounds are those of the density if they can be afforded, and else of some factors, in a narrower beam."""
    density, x = target.view.density, np.empty((target.outer, 0))
    if len(density.names) == target.outer and (width := beam_width(density)):
        x = promising_points(density, width, rng)
    else:
        names = {variable.name for variable in target.view.outer}
        variables = tuple(variable for variable in density.model.variables if variable.names[0] in names)
        factors = [each for each in density.model.factors if each.variables <= {each.name for each in variables}]
        for chosen in (factors, [each for each in factors if not each.has_axes]):
            part = Density(Model(variables, product(chosen), ""))
            if width := beam_width(part):
                with suppress(BadInput):  # they may be negative where their product with the rest is not
                    x = promising_points(part, min(width, 4 * NARROWEST), rng)
                break
    return target.space.locate(rng.permutation(x, axis=1)[:, : target.affordable(SCAN_WORK, 64, 2**16)], rng)


def _picked(log: Array, count: int, rng: Generator) -> Array:
    """Some of the highest points, and some at random."""
    return np.union1d(np.argsort(-log, kind="stable")[: count // 2], rng.permutation(len(log))[: count // 2])


def _towards_ends(target: Target, peaks: Places, rng: Generator) -> Array:
    """Where the density is highest with one variable held close to an end, as a scale may be. Poles lie there."""
    size = target.outer
    ends = target.space.ends[:MOST_ENDS] if size > 1 else []
    steps = np.array([TOWARDS_END * way * np.eye(size)[i] for i, way in ends]).reshape(-1, size).T
    u, held = peaks.centres[0, :, None] + steps, steps != 0
    if not u.size:
        return np.empty((size, 0))
    for _ in range(2):
        u = climb(target, u, held)[0].centres.T
        moved = rng.integers(size, size=LINE_POINTS * size) == np.arange(size)[:, None]
        offsets = moved * rng.normal(0, 8, moved.shape[1]) * np.linalg.norm(peaks.roots[0], axis=1)[:, None]
        trials = u[..., None] + ~held[..., None] * np.c_[np.zeros(size), offsets][:, None]
        best = target.log_at(trials.reshape(size, -1)).reshape(trials.shape[1:]).argmax(1)
        u = trials[:, np.arange(len(best)), best]
    return climb(target, u + steps / 2, held)[0].centres.T


def _above(target: Target, starts: Array) -> Places:
    """The summits above these points, and wider places on the way that hold mass. Failing all, the points."""
    summits, wider = climb(replace(target, relaxed=True), starts)
    reject_infinite_poles(target, summits)
    slabs = _distinct(wider.take(np.argsort(-wider.log_masses, kind="stable")[:MOST_PEAKS]), SAME_PEAK, MOST_SLABS)
    # Curvature can put the width of a flat top at anything, so only coinciding summits are merged before measuring.
    places = _sound(target, joined(_distinct(summits, 0.1), slabs))
    if len(places.log):
        return places
    widths = np.maximum(np.abs(starts.T), 1e-3)[..., None] * np.eye(target.outer) / 100
    return _sound(target, Places(starts.T, widths, np.full(len(widths), np.inf)), any_rounding=True)


def _sound(target: Target, places: Places, any_rounding: bool = False) -> Places:
    """Measured, no higher than the target itself, and without what is only rounding error."""
    places = places._replace(log=np.minimum(target.log_at(places.centres.T), places.log))
    places = measured(target, places.take(places.log > -np.inf))
    return places.take(
        np.isfinite(places.log_masses) & (any_rounding | (target.rounding_at(places.centres.T) < MEANINGLESS))
    )


def _images(peaks: Places, rng: Generator, count: int) -> Array:
    """Points where a symmetry, exact or rough, would put a peak: signs flipped, labels swapped, steps repeated."""
    parents, others, thirds = (peaks.centres.T[:, rng.integers(len(peaks.log), size=count)] for _ in range(3))
    some = rng.random(parents.shape) < rng.uniform(0, 1.3, count)
    swapped, each = parents.copy(), np.arange(count)
    for repeat in range(3):
        i, j = rng.integers(len(parents), size=(2, count))
        j = np.where(each % 3 >= repeat, j, i)
        swapped[i, each], swapped[j, each] = swapped[j, each], swapped[i, each]
    nearby = parents + peaks.roots[0] @ rng.standard_normal(parents.shape) * 10 ** rng.uniform(0.5, 2.5, count)
    kinds = [
        np.where(some, -parents, parents),
        swapped,
        np.where(some, others, parents),
        parents + others - thirds,
        nearby,
    ]
    return np.asarray(np.choose(rng.integers(len(kinds), size=count), kinds))


def _unexplained(target: Target, peaks: Places, u: Array, log: Array, count: int, rng: Generator) -> Array:
    """So many points that may lie below a peak that is not yet known."""
    shapes = Mixture.of(peaks.centres, peaks.roots)
    expected = np.hstack(
        [peaks.log[:, None] - shapes.distances(piece) / 2 for piece in np.array_split(u, len(shapes), 1)]
    )
    surprising = np.flatnonzero(log > expected.max(0) + SURPRISE)
    chosen = surprising[_picked(log[surprising], CANDIDATES_PER_CLIMB * count, rng)]
    homes = expected[:, chosen].argmax(0)
    chosen = chosen[~_leads_to(target, u[:, chosen], log[chosen], peaks.take(homes))]
    return u[:, chosen[_picked(log[chosen], count, rng)]]


def _leads_to(target: Target, u: Array, log: Array, peaks: Places) -> Array:
    """Whether each point is no higher than its peak, and has no valley on the straight way there."""
    path = u[..., None] + (peaks.centres.T - u)[..., None] * WAYPOINTS
    heights = np.column_stack([log, target.log_at(path.reshape(len(u), -1)).reshape(path.shape[1:]), peaks.log])
    return np.asarray((np.maximum.accumulate(heights, axis=1) - heights).max(1) < DIP)


def _heaviest(target: Target, places: Places) -> Places:
    """Climbs stop anywhere on a flat top, and wherever they meet a wall. Such places give way to a heavier one."""
    masses = places.log_masses
    peaks = _distinct(places.take(masses >= masses.max(initial=-np.inf) - NEGLIGIBLE - target.outer / 2), SAME_PEAK)
    for i in range(MOST_GENERATIONS):
        if i + 1 < len(peaks.log):
            lesser = (np.arange(len(peaks.log)) > i) & (peaks.log_volumes < peaks.log_volumes[i] + 1)
            lesser[lesser] = _leads_to(
                target, peaks.centres.T[:, lesser], peaks.log[lesser], peaks.take(np.full(lesser.sum(), i))
            )
            peaks = peaks.take(~lesser)
    return peaks


def _distinct(places: Places, radius: float, most: int = MOST_PEAKS) -> Places:
    """One place for each peak, the heaviest first. A narrow peak on top of a wide one is a peak of its own."""
    masses = places.log_masses
    order = np.argsort(-masses, kind="stable")
    places = places.take(order[np.isfinite(masses[order])])
    shapes = Mixture.of(places.centres, places.roots)
    left = np.arange(len(shapes))
    kept: list[int] = []
    while len(left) and len(kept) < most:
        first, left = left[0], left[1:]
        kept.append(first)
        offsets = (places.centres[left] - places.centres[first])[..., None]
        apart = np.maximum(*(((shapes.inverse_roots[k] @ offsets) ** 2).sum((1, 2)) for k in (first, left)))
        other_size = np.abs(shapes.log_volumes[left] - shapes.log_volumes[first]) > unlike(places.centres.shape[1])
        left = left[(apart >= radius**2) | (other_size & (radius == SAME_PEAK))]
    return places.take(np.array(kept, dtype=int))
