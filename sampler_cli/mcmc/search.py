"""Finding the peaks of a target, with no hints.

Climbs begin at the best of a pool of points: random ones of every scale, and those that the bounds favour. They begin
again wherever the peaks found so far do not explain a point of the pool, or a mirror image of a peak; and from the best
points of a `scan`, if the density is rugged.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array, log_sum
from sampler_cli.errors import BadInput
from sampler_cli.mcmc.beam import beam_width, promising_points, searchable
from sampler_cli.mcmc.climb import Places, climb, joined, measured, unlike
from sampler_cli.mcmc.limits import MEANINGLESS, reject_infinite_poles
from sampler_cli.mcmc.mixture import Mixture
from sampler_cli.mcmc.scan import scan
from sampler_cli.mcmc.target import Target
from sampler_cli.model import Density

# The operations for one step of all climbs, and for the random points.
CLIMB_WORK, POOL_WORK = 3e6, 3e7
CANDIDATES_PER_CLIMB = 8
# The ends that are approached, by so many e-folds, and the points that are tried along each other variable there.
MOST_ENDS, TOWARDS_END, LINE_POINTS = 8, 4.0, 32
MOST_GENERATIONS, MOST_PEAKS = 8, 256
# The fewest climbs from a scan in a generation, and the gain in log mass after which the scan is made again.
SCANNED_CLIMBS, RESCAN = 48, 3.0
# Places that are no summit, from one generation.
MOST_SLABS = 4
# In log mass below the heaviest peak; with a further half for each variable, since Laplace's estimate is rough.
NEGLIGIBLE = 12.0
# A peak that is this far below all together, in log mass, would not be missed.
SLIGHT = 7.0
# In widths of the narrower one.
SAME_PEAK = 1.5
# A point is unexplained if log f there is this far above what the known peaks give, and dips by so much on the way.
SURPRISE, DIP = 2.0, 0.5
WAYPOINTS = np.array([0.001, 0.01, 0.07, 0.23, 0.5, 0.71, 0.89])


class Beam(NamedTuple):
    density: Density  # of some of the outer variables
    points: Array


class Peaks(NamedTuple):
    places: Places  # the heaviest first
    unused: Array  # if the search was still finding peaks: the summits after a further generation, as a test
    unscanned: list[str]  # variables along which the density is too rugged to be searched


def find_peaks(target: Target, rng: Generator, hints: Array) -> Peaks:
    """In the outer variables. `hints` are further places from which to climb."""
    size = target.outer
    count = target.affordable(CLIMB_WORK / (size + 3) ** 2, 4, 64)
    probes = target.space.probes(rng, target.affordable(POOL_WORK, 16 * count, 2**16 // size))
    beams = [_beamed(target, each, rng) for each in searchable(target.view.density, target.view.outer)]
    pool = np.hstack([probes, *(_put_in(target, beam, probes, rng) for beam in beams)])
    log = target.log_at(pool)
    pool, log = pool[:, log > -np.inf], log[log > -np.inf]
    if not len(log) + hints.shape[1]:
        raise BadInput(
            "the density is zero, or has no real value, at every point that the search tried.\n"
            "Check the formula and its constraints, or give a point of the support with --start."
        )
    peaks = _heaviest(target, _above(target, np.hstack([hints, pool[:, _picked(log, count, rng)]])))
    partial = [beam for beam in beams if beam.density is not target.view.density]
    starts = [_towards_ends(target, peaks, rng), *(_on_hills(target, beam, peaks.centres[0], rng) for beam in partial)]
    if np.hstack(starts).size:
        peaks = _heaviest(target, joined(peaks, _above(target, np.hstack(starts))))
    scanned_at, queue = -np.inf, np.empty((size, 0))
    for generation in range(MOST_GENERATIONS + 1):
        # The peaks that a first scan finds show a second one what the other variables, such as a phase, may be.
        if peaks.log_masses[0] > scanned_at + RESCAN or (generation == 1 and queue.size):
            (queue, unscanned), scanned_at = scan(target, peaks, rng), peaks.log_masses[0]
        scanned, queue = np.split(queue, [SCANNED_CLIMBS + 2 * len(peaks.log)], axis=1)
        images = _images(peaks, rng, CANDIDATES_PER_CLIMB * max(count, len(peaks.log)))
        starts = [
            scanned,
            _unexplained(target, peaks, pool, log, count, rng),
            _unexplained(target, peaks, images, target.log_at(images), max(count, 2 * len(peaks.log)), rng),
        ]
        before = peaks
        if np.hstack(starts).size:
            peaks = _heaviest(target, joined(peaks, _above(target, np.hstack(starts))))
        if len(peaks.log) <= min(len(before.log), MOST_PEAKS - 1) and peaks.log_masses[0] < before.log_masses[0] + 1:
            return Peaks(peaks, np.empty((size, 0)), unscanned)
        if len(before.log) > MOST_PEAKS / 2 or generation == MOST_GENERATIONS:
            break
    return Peaks(before, peaks.centres.T[:, peaks.log_masses > log_sum(peaks.log_masses) - SLIGHT], unscanned)


def _beamed(target: Target, density: Density, rng: Generator) -> Beam:
    x = np.empty((len(density.names), 0))
    # Some factors may be negative where their product with the rest is not.
    with suppress(*(() if density is target.view.density else (BadInput,))):
        x = promising_points(density, beam_width(density), rng)
    return Beam(density, x)


def _put_in(target: Target, beam: Beam, others: Array, rng: Generator) -> Array:
    """As many of its points as can be afforded, with the variables that it lacks taken from the others."""
    points = rng.permutation(beam.points, axis=1)[:, : target.affordable(POOL_WORK / 2, 64, 2**16)]
    x = target.place(others[:, np.arange(points.shape[1]) % others.shape[1]])[0]
    names = [variable.name for variable in target.view.outer]
    x[list(map(names.index, beam.density.names))] = points
    return target.space.locate(x, rng)


def _on_hills(target: Target, beam: Beam, centre: Array, rng: Generator) -> Array:
    """Its highest point on each hill, if it has several, with the variables that it lacks made to fit."""
    density, x = beam
    log, tops = density.log_at(*x), [x[:, :0]]
    while len(log) and len(tops) <= MOST_GENERATIONS:
        tops.append(top := x[:, [log.argmax()]])
        beyond = ~_leads_to(lambda path: density.log_at(*path), x, log, top.T, np.full(len(log), log.max()))
        x, log = x[:, beyond], log[beyond]
    if len(tops) <= 2:
        return np.empty((target.outer, 0))
    u = _put_in(target, Beam(density, np.hstack(tops)), centre[:, None], rng)
    held = np.array([[variable.name in density.names] * u.shape[1] for variable in target.view.outer])
    return climb(target, u, held)[0].centres.T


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
    chosen = chosen[~_leads_to(target.log_at, u[:, chosen], log[chosen], peaks.centres[homes], peaks.log[homes])]
    return u[:, chosen[_picked(log[chosen], count, rng)]]


def _leads_to(log_at: Callable[[Array], Array], u: Array, log: Array, summits: Array, tops: Array) -> Array:
    """Whether each point is no higher than the top at its summit, and has no valley on the straight way there."""
    path = u[..., None] + (summits.T - u)[..., None] * WAYPOINTS
    heights = np.column_stack([log, log_at(path.reshape(len(u), -1)).reshape(path.shape[1:]), tops])
    return np.asarray((np.maximum.accumulate(heights, axis=1) - heights).max(1) < DIP)


def _heaviest(target: Target, places: Places) -> Places:
    """Climbs stop anywhere on a flat top, and wherever they meet a wall. Such places give way to a heavier one."""
    masses = places.log_masses
    peaks = _distinct(places.take(masses >= masses.max(initial=-np.inf) - NEGLIGIBLE - target.outer / 2), SAME_PEAK)
    for i in range(MOST_GENERATIONS):
        if i + 1 < len(peaks.log):
            lesser = (np.arange(len(peaks.log)) > i) & (peaks.log_volumes < peaks.log_volumes[i] + 1)
            u, log = peaks.centres.T[:, lesser], peaks.log[lesser]
            lesser[lesser] = _leads_to(target.log_at, u, log, peaks.centres[[i]], np.full(len(log), peaks.log[i]))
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
