"""Finding the peaks of a density in several variables, with no hints.

Climbs begin at random points of every scale, at the boxes that the bounds favour, and at the peak of each term of a
sum. Then they begin again from a dense scan, and from mirror images and rearrangements of the peaks, until that finds
nothing new.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.mcmc.boxes import FURTHEST, promising_points
from sampler_cli.mcmc.climb import Landscape, Places, climb, joined, measured
from sampler_cli.mcmc.constraints import has_edges
from sampler_cli.mcmc.mixture import Mixture
from sampler_cli.mcmc.space import Exponential, Logistic, Simplex
from sampler_cli.mcmc.target import MEANINGLESS, Target
from sampler_cli.mcmc.terms import SingleTerms, patches
from sampler_cli.program import elementary
from sampler_cli.program.order import in_order

PROBES_PER_START = 16
MOST_GENERATIONS = 8
MOST_PEAKS = 400
MOST_PATCHES = 16
# The operations and the coordinates that a scan may take: without a sine or cosine in the formula, and with one.
SCAN_WORK, MOST_SCANNED = (1e7, 3e8), (2**15, 2**19)
# A peak is dropped if Laplace's estimate of its log mass is this far below the best. The estimate can be far out.
NEGLIGIBLE = 20.0
# Two places are one peak if each is within this many widths of the other.
SAME_PEAK = 2.0
# So many places that are roomier than their summits are kept beside the peaks.
MOST_SLOPES = 3
# At a smooth peak, the summit is less than this many times as far above the draws as they are spread.
NECK = 1.5
# By how much log f must exceed what the known peaks explain, for a point to be worth a climb.
SURPRISE = 3.0
# Where to look for a dip this deep, as fractions of the way from a place to each of the heaviest few peaks.
WAYPOINTS, DIP, MOST_PLATEAUS = np.array([0.001, 0.01, 0.07, 0.23, 0.5, 0.71, 0.89]), 0.5, 8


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
    probes = np.hstack([_ordinary(target, rng, count // 4), _probes(target, rng, count * PROBES_PER_START)])
    log = target.log_at(probes)
    in_boxes = promising_points(target, rng, empty_handed=not np.isfinite(log).any())
    log_in_boxes = target.log_at(in_boxes)
    starts = [hints, _pick(probes, log, count), _pick(in_boxes, log_in_boxes, count // 2)]
    for patch in patches(target.density)[:MOST_PATCHES]:
        inside = promising_points(Target(patch, target.space), rng, empty_handed=False)
        starts.append(_pick(inside, target.log_at(inside), count // 4))
    terms, term_peaks = SingleTerms(target, rng, 2 * MOST_PEAKS), []
    if terms.starts:
        summits = _distinct(climb(terms, _ordinary(target, rng, terms.starts))[0])
        term_peaks.append(_sound(target, measured(terms, summits)))
        starts.append(summits.centres.T)
    spanned = _span_of(target, in_boxes[:, log_in_boxes > log_in_boxes.max(initial=-np.inf) - DIP])
    peaks = _heaviest(target, joined(peaks_above(target, np.hstack(starts)), *term_peaks, *spanned))
    if not len(peaks.log) and (inside := np.hstack(starts)).size:  # every climb ended on a cliff or ran off
        widths = np.maximum(np.abs(inside.T), 1e-3)[..., None] * np.eye(target.size) / 100
        unclimbed = Places(inside.T, widths, target.log_at(inside), np.arange(len(widths)))
        peaks = _heaviest(target, unclimbed)
    if not len(peaks.log):
        raise BadInput(
            "the density is zero, or has no real value, at every point that the search tried.\n"
            "Check the formula and its constraints, or give a point of the support with --start."
        )
    peaks = _heaviest(target, joined(peaks, peaks_above(target, _best_of_scan(target, peaks, rng, count))))
    for _ in range(MOST_GENERATIONS):
        relatives = _relatives(target, peaks, rng, count * PROBES_PER_START // 2)
        starts = [
            _pick(*_unexplained(peaks, relatives, target.log_at(relatives)), max(count // 2, 2 * len(peaks.log))),
            _pick(*_unexplained(peaks, in_boxes, log_in_boxes), count),
        ]
        before, peaks = peaks, _heaviest(target, joined(peaks, peaks_above(target, np.hstack(starts))))
        if len(peaks.log) <= len(before.log) and _log_masses(peaks)[0] < _log_masses(before)[0] + 1:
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
    places = joined(_distinct(summits, radius=0.1), slopes)
    return _heaviest(target, _sound(target, measured(whole, places)))


def has_neck(target: Target, z: Array, log: Array) -> bool:
    """Whether log f goes on rising far above the highest of these draws, as at a pole or in the neck of a funnel."""
    summits = climb(_Whole(target), z[:, [log.argmax()]])[0]
    return bool((summits.log - log.max() > NECK * (log.max() - np.median(log)) + target.size / 2).any())


def _ordinary(target: Target, rng: Generator, count: int) -> Array:
    return np.asarray(rng.standard_normal((target.size, count)) * rng.uniform(0.3, 2.0, count))


def _probes(target: Target, rng: Generator, count: int) -> Array:
    """Random points of many scales, in random order. Some are of one sign or sorted, as constraints often ask."""
    z = _ordinary(target, rng, count)
    kind, signs = rng.integers(8, size=count), rng.choice([-1.0, 1.0], count)
    z = np.where(kind % 4 == 1, signs * (np.abs(z) + rng.random(count)), z)
    z = np.where(rng.random(count) < 0.25, np.sort(z, axis=0) * signs, z)
    magnitudes = np.where(kind == 7, rng.uniform(-3, 6, z.shape), np.where(kind < 3, 0.0, rng.normal(0.5, 2, count)))
    opened = target.space.rows_under(Exponential, Logistic, Simplex)[:, None]
    return np.asarray(np.where(opened, z + signs * 2 * magnitudes, z * 10**magnitudes))


def _span_of(target: Target, z: Array) -> list[Places]:
    """What points of one height span, if that is in the support. A flat top has no curvature to show its shape."""
    if z.shape[1] <= 4 * target.size or not has_edges(target.density) or not np.abs(z).max() < FURTHEST:
        return []
    centre = z.mean(1, keepdims=True)
    axes, lengths, _ = np.linalg.svd((z - centre) / np.sqrt(z.shape[1]), full_matrices=False)
    place = Places(centre.T, (axes * lengths)[None], target.log_at(centre), np.zeros(1, int))
    return [_sound(target, measured(_Whole(target), place))] if np.isfinite(place.log[0]) and lengths.min() > 0 else []


def _best_of_scan(target: Target, peaks: Places, rng: Generator, count: int) -> Array:
    """Starts from a dense scan, for a narrow peak among many lesser ones, as in the fit of a frequency.

    Bounded variables are covered evenly. Some variables stay as at the best peak, which thins out fewer dimensions.
    """
    waves = any(node.op in (elementary.sin, elementary.cos) for node in in_order([target.density.form.log]))
    size = target.affordable(SCAN_WORK[waves], count, MOST_SCANNED[waves] // target.size)
    z, bounded = _probes(target, rng, size), target.space.rows_under(Logistic)
    z[bounded] = rng.logistic(size=(np.count_nonzero(bounded), size))
    z = np.where(rng.random(z.shape) < rng.uniform(-0.5, 1.0, size), peaks.centres[0][:, None], z)
    log = target.log_at(z)
    highest = np.argsort(-log, kind="stable")[: count * PROBES_PER_START]
    z, log = _unexplained(peaks, z[:, highest], log[highest])
    return _pick(z, log, count // 2)


def _relatives(target: Target, peaks: Places, rng: Generator, count: int) -> Array:
    """Points where a symmetry, exact or rough, would put a peak: signs flipped, labels swapped, steps repeated."""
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
    return np.asarray(z)


def _pick(z: Array, log: Array, count: int) -> Array:
    """Some of the first points, and some of the highest."""
    inside = np.flatnonzero(log > -np.inf)
    inside = inside[np.sort(np.unique(z[:, inside], axis=1, return_index=True)[1])]
    highest = inside[np.argsort(-log[inside], kind="stable")[: count // 2]]
    return z[:, np.union1d(highest, inside[: count // 2])]


def _sound(target: Target, places: Places) -> Places:
    """No higher than the target itself, and without what is only rounding error."""
    z = places.centres.T
    log = np.minimum(target.log_at(z), places.log)
    meaningful = target.rounding_at(z) < MEANINGLESS
    usable = np.isfinite(log) & np.isfinite(_log_masses(places))
    return places._replace(log=log).take(usable & meaningful if (usable & meaningful).any() else usable)


def _log_masses(places: Places) -> Array:
    return np.asarray(places.log + np.linalg.slogdet(places.roots)[1])


def _unexplained(peaks: Places, z: Array, log: Array) -> tuple[Array, Array]:
    """The points at which log f is well above what normals at the known peaks would give, and log f there."""
    expected = peaks.log[:, None] - Mixture.of(peaks.centres, peaks.roots).distances(z) / 2
    surprising = log > expected.max(0) + SURPRISE
    return z[:, surprising], log[surprising]


def _heaviest(target: Target, places: Places) -> Places:
    masses = _log_masses(places)
    peaks = _distinct(places.take(masses >= masses.max(initial=-np.inf) - NEGLIGIBLE - target.size / 2))
    for i in range(MOST_PLATEAUS):
        if i + 1 < len(peaks.log):
            peaks = peaks.take(~_on_plateau(target, peaks, i))
    return peaks.take(slice(MOST_PEAKS))


def _on_plateau(target: Target, peaks: Places, i: int) -> Array:
    """Which lighter places are no higher or wider than this peak, and have no valley on the way to it.

    Climbs stop anywhere on a flat top, and wherever they meet a constraint.
    """
    volumes = _log_masses(peaks) - peaks.log
    lesser = (np.arange(len(volumes)) > i) & (peaks.log < peaks.log[i] + 1) & (volumes < volumes[i] + 1)
    z = peaks.centres.T[:, lesser, None]
    path = z + (peaks.centres[i][:, None, None] - z) * WAYPOINTS
    lowest = target.log_at(path.reshape(target.size, -1)).reshape(path.shape[1:]).min(1)
    lesser[lesser] = lowest > np.minimum(peaks.log[lesser], peaks.log[i]) - DIP
    return np.asarray(lesser)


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
