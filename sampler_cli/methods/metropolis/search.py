"""Finding the peaks of a density in several variables, with no hints.

Climbs begin at random points of every scale, at the boxes that the bounds favour, and at the peak of each term of a
sum. Then they begin again from mirror images and rearrangements of the peaks, until that finds nothing new.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.methods.metropolis.boxes import promising_points
from sampler_cli.methods.metropolis.climb import Landscape, Places, climb, joined, measured
from sampler_cli.methods.metropolis.mixture import Mixture
from sampler_cli.methods.metropolis.space import Exponential, Logistic
from sampler_cli.methods.metropolis.target import MEANINGLESS, Target
from sampler_cli.methods.metropolis.terms import SingleTerms

PROBES_PER_START = 16
MOST_GENERATIONS = 8
MOST_PEAKS = 400
# A peak is dropped if Laplace's estimate of its log mass is this far below the best. The estimate can be far out.
NEGLIGIBLE = 20.0
# Two places are one peak if each is within this many widths of the other.
SAME_PEAK = 2.0
# So many places that are roomier than their summits are kept beside the peaks.
MOST_SLOPES = 3


class Peaks(NamedTuple):
    places: Places  # the heaviest first
    exhausted: bool  # the last generation of climbs found nothing new


@dataclass
class _Whole:
    """The target as a landscape."""

    target: Target

    def log_at(self, z: Array, starts: Array) -> Array:
        return self.target.log_at(z)

    def gradient_at(self, z: Array, starts: Array) -> Array:
        return self.target.gradient_at(z)


def find_peaks(target: Target, rng: Generator, hints: Array) -> Peaks:
    count = target.affordable(3e6 / (target.size + 3) ** 2, 8, 128)
    probes = _probes(target, rng, count * PROBES_PER_START)
    log = target.log_at(probes)
    from_boxes = promising_points(target, rng, count // 2, empty_handed=not np.isfinite(log).any())
    starts = [hints, _pick(probes, log, count), from_boxes]
    terms, term_peaks = SingleTerms(target, rng, 2 * MOST_PEAKS), []
    if terms.starts:
        summits = _distinct(climb(terms, _ordinary(target, rng, terms.starts))[0])
        term_peaks.append(_sound(target, measured(terms, summits)))
        starts.append(summits.centres.T)
    peaks = _heaviest(joined(peaks_above(target, np.hstack(starts)), *term_peaks))
    if not len(peaks.log):
        raise BadInput(
            "the density is zero, or has no real value, at every point that the search tried.\n"
            "Check the formula and its constraints, or give a point of the support with --start."
        )
    for _ in range(MOST_GENERATIONS):
        relatives = _relatives(target, peaks, rng, count * PROBES_PER_START // 2)
        more = peaks_above(target, _pick(relatives, target.log_at(relatives), max(count // 2, 2 * len(peaks.log))))
        before, peaks = peaks, _heaviest(joined(peaks, more))
        if _near(before, peaks.centres.T).all():
            return Peaks(peaks, exhausted=True)
        if len(peaks.log) == MOST_PEAKS:
            break
    return Peaks(peaks, exhausted=False)


def peaks_above(target: Target, starts: Array) -> Places:
    """The distinct summits above these points, and any place on the way that holds clearly more than its summit."""
    whole: Landscape = _Whole(target)
    summits, roomiest = climb(whole, starts)
    roomier = roomiest.take(_log_masses(roomiest) > _log_masses(summits) + 1)
    slopes = roomier.take(np.argsort(-_log_masses(roomier), kind="stable")[:MOST_SLOPES])
    # Curvature can put the width of a flat top at anything, so only coinciding summits are merged before measuring.
    places = joined(_distinct(summits, radius=0.1 if target.size > 1 else 0.0), slopes)
    return _heaviest(_sound(target, measured(whole, places))) if len(places.log) else places


def _ordinary(target: Target, rng: Generator, count: int) -> Array:
    return np.asarray(rng.standard_normal((target.size, count)) * rng.uniform(0.3, 2.0, count))


def _probes(target: Target, rng: Generator, count: int) -> Array:
    """Random points of many scales, in random order. Some are of one sign or sorted, as constraints often ask."""
    z = _ordinary(target, rng, count)
    kind, signs = rng.integers(8, size=count), rng.choice([-1.0, 1.0], count)
    z = np.where(kind % 4 == 1, signs * (np.abs(z) + rng.random(count)), z)
    z = np.where(rng.random(count) < 0.25, np.sort(z, axis=0) * signs, z)
    magnitudes = np.where(kind == 7, rng.uniform(-3, 6, z.shape), np.where(kind < 3, 0.0, rng.normal(0.5, 2, count)))
    opened = target.space.rows_under(Exponential, Logistic)[:, None]
    return np.where(opened, z + signs * 2 * magnitudes, z * 10**magnitudes)


def _relatives(target: Target, peaks: Places, rng: Generator, count: int) -> Array:
    """Points where a symmetry, exact or rough, would put another peak: signs flipped, labels swapped, steps repeated."""
    parents, others, thirds = (peaks.centres.T[:, rng.integers(len(peaks.log), size=count)] for _ in range(3))
    kind, some = rng.integers(6, size=count), rng.random(parents.shape) < rng.uniform(0, 1.3, count)
    swapped, each = parents.copy(), np.arange(count)
    for repeat in range(3):
        i, j = rng.integers(target.size, size=(2, count))
        j = np.where(each % 3 >= repeat, j, i)
        swapped[i, each], swapped[j, each] = swapped[j, each], swapped[i, each]
    widths = np.abs(peaks.roots[0]).max(1, keepdims=True)
    scattered = parents + widths * _ordinary(target, rng, count) * 10 ** rng.uniform(0.5, 2.5, count)
    flipped, crossed = np.where(some, -parents, parents), np.where(some, others, parents)
    z = np.choose(kind, [flipped, swapped, swapped, crossed, parents + others - thirds, scattered])
    return z[:, ~_near(peaks, z)]


def _pick(z: Array, log: Array, count: int) -> Array:
    """Of points in random order, some of the highest and some of any height."""
    inside = np.flatnonzero(log > -np.inf)
    inside = inside[np.sort(np.unique(z[:, inside], axis=1, return_index=True)[1])]
    highest = inside[np.argsort(-log[inside], kind="stable")[: count // 2]]
    return z[:, np.union1d(highest, inside[: count // 2])]


def _sound(target: Target, places: Places) -> Places:
    """With the target's own log f, and without what is only rounding error."""
    z = places.centres.T
    log = target.log_at(z)
    meaningful = target.rounding_at(z) < MEANINGLESS
    usable = np.isfinite(log) & np.isfinite(_log_masses(places))
    return places._replace(log=log).take(usable & meaningful if (usable & meaningful).any() else usable)


def _log_masses(places: Places) -> Array:
    return np.asarray(places.log + np.linalg.slogdet(places.roots)[1])


def _near(peaks: Places, z: Array) -> Array:
    return np.asarray((Mixture.of(peaks.centres, peaks.roots).distances(z) < SAME_PEAK**2).any(0))


def _heaviest(places: Places) -> Places:
    masses = _log_masses(places)
    heavy = places.take(masses > masses.max(initial=-np.inf) - NEGLIGIBLE - places.centres.shape[1] / 2)
    return _distinct(heavy).take(np.s_[:MOST_PEAKS])


def _distinct(places: Places, radius: float = SAME_PEAK) -> Places:
    """One place for each peak, the heaviest first. A narrow peak on top of a wide one is a peak of its own."""
    masses = _log_masses(places)
    order = np.argsort(-masses, kind="stable")
    places = places.take(order[np.isfinite(masses[order])])
    shapes = Mixture.of(places.centres, places.roots)
    left, kept = np.arange(len(shapes)), []
    while len(left):
        first, left = left[0], left[1:]
        kept.append(first)
        offsets = (places.centres[left] - places.centres[first])[..., None]
        apart = np.maximum(*(((shapes.inverse_roots[k] @ offsets) ** 2).sum((1, 2)) for k in (first, left)))
        unlike = np.abs(shapes.log_volumes[left] - shapes.log_volumes[first]) > 1 + places.centres.shape[1] / 3
        left = left[(apart >= radius**2) | (unlike & (radius == SAME_PEAK))]
    return places.take(np.array(kept, dtype=int))
