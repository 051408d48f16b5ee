"""Climbing to peaks from many starts at once by Newton's method, and measuring how wide they are.

Newton's method does not care about units, so scales a million apart and thin ridges cost it nothing.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from sampler_cli.arrays import EPS, Array

MOST_STEPS = 60
# A climb ends when Newton's method expects to gain less than this in log f.
SUMMIT = 1e-4
# Multiples of the last good stride to try, beside the full Newton step.
STRIDES = np.array([4.0, 1.0, 1 / 4, 1 / 32])
SHORTEST_STRIDE = 1e-9
# The finite difference for curvature, in widths.
NUDGE = 1e-4
# Differences cannot tell a smaller relative curvature from none.
FLATTEST = 1e-13
# The width of a peak is where log f has fallen by this much: one standard deviation of a normal.
FALL = 0.5
MOST_DOUBLINGS = 40


class Landscape(Protocol):
    """A log density that may differ from start to start. `starts` says to which each point belongs."""

    def log_at(self, z: Array, starts: Array) -> Array: ...

    def gradient_at(self, z: Array, starts: Array) -> Array: ...


class Places(NamedTuple):
    """Points as rows, each with the axes of an ellipsoid as the columns of its root."""

    centres: Array
    roots: Array
    log: Array
    starts: Array

    def take(self, which: Array | slice) -> "Places":
        return Places(*(field[which] for field in self))


def joined(*places: Places) -> Places:
    return Places(*map(np.concatenate, zip(*places, strict=True)))


def climb(landscape: Landscape, z: Array) -> tuple[Places, Places]:
    """The summits; and on each way up, the place with the most mass by Laplace's estimate.

    They differ at a pole or in the neck of a funnel, which is high but holds nothing.
    """
    size, count = z.shape
    z, starts = z.copy(), np.arange(count)
    log, strides, widths = landscape.log_at(z, starts), np.ones(count), 1e-3 * np.maximum(np.abs(z), 1e-3)
    roots = np.tile(np.eye(size), (count, 1, 1))
    roomiest, most_mass = Places(z.T.copy(), roots.copy(), log.copy(), starts), np.full(count, -np.inf)
    active = starts[log > -np.inf]
    for _ in range(MOST_STEPS):
        if not len(active):
            break
        gradient, roots[active], widths[:, active] = _curvature(landscape, z[:, active], widths[:, active], active)
        mass = log[active] + np.linalg.slogdet(roots[active])[1]
        better = active[mass > most_mass[active]]
        most_mass[active] = np.fmax(mass, most_mass[active])
        roomiest.centres[better], roomiest.roots[better], roomiest.log[better] = z.T[better], roots[better], log[better]

        slope = np.einsum("mij,im->jm", roots[active], gradient)
        steep = (slope**2).sum(0) / 2 > SUMMIT
        direction, active = np.einsum("mij,jm->im", roots[active], slope)[:, steep], active[steep]
        tried = np.vstack([np.ones(len(active)), STRIDES[:, None] * strides[active]])
        trials = z[:, None, active] + direction[:, None] * tried
        heights = landscape.log_at(trials.reshape(size, -1), np.tile(active, len(tried))).reshape(tried.shape)
        best = heights.argmax(0), np.arange(len(active))
        gained = heights[best] > log[active] + SUMMIT / 100
        strides[active] = np.where(gained, tried[best], strides[active] * STRIDES[-1] / 8)
        z[:, active[gained]], log[active[gained]] = trials[:, *best][:, gained], heights[best][gained]
        active = active[strides[active] > SHORTEST_STRIDE]
    found = log > -np.inf
    return Places(z.T, roots, log, starts).take(found), roomiest.take(found)


def _curvature(landscape: Landscape, z: Array, widths: Array, starts: Array) -> tuple[Array, Array, Array]:
    """The gradient, a root of the inverse Hessian with its eigenvalues made positive, and each variable's width."""
    size, count = z.shape
    nudges = (z + np.maximum(NUDGE * widths, 1e3 * EPS * np.abs(z))) - z
    points = z[:, None] + np.eye(size, size + 1, 1)[..., None] * nudges[:, None]
    slopes = landscape.gradient_at(points.reshape(size, -1), np.tile(starts, size + 1)).reshape(size, size + 1, count)
    gradient = slopes[:, 0]
    hessian = np.nan_to_num((slopes[:, :1] - slopes[:, 1:]) / nudges, posinf=0.0, neginf=0.0).transpose(2, 0, 1)
    # Where there is no curvature, this keeps a step within some multiple of the distance from the origin.
    reach = 10 * np.maximum(np.abs(z), 1.0)
    diagonal = np.abs(np.einsum("mii->im", hessian))
    damping = np.abs(gradient) / reach + (diagonal == 0) / reach**2
    widths = np.clip((diagonal + damping) ** -0.5, 1e-150, 1e150)
    scaled = np.clip(hessian * widths.T[:, None] * widths.T[..., None], -1e100, 1e100)
    values, axes = np.linalg.eigh((scaled + scaled.mT) / 2)
    values = np.abs(values) + np.einsum("mij,im->mj", axes**2, np.fmin(damping * widths**2, 1.0)) + FLATTEST
    return gradient, widths.T[..., None] * axes / np.sqrt(values)[:, None], np.minimum(widths, reach)


def measured(landscape: Landscape, places: Places) -> Places:
    """With each axis scaled to where the density has really fallen, which curvature misjudges at edges and kinks."""
    count, size = places.centres.shape
    axes = np.concatenate([places.roots, -places.roots], axis=2).transpose(1, 0, 2).reshape(size, -1)
    owners = np.repeat(np.arange(count), 2 * size)

    def is_high(which: Array, lengths: Array) -> Array:
        z = places.centres.T[:, owners[which]] + axes[:, which] * lengths
        return np.asarray(landscape.log_at(z, places.starts[owners[which]]) > places.log[owners[which]] - FALL)

    active = np.arange(len(owners))
    lengths = np.full(len(owners), math.sqrt(0.5))  # so that the truth for a normal lies midway to the next length
    growing = is_high(active, lengths)
    factors = np.where(growing, 2.0, 0.5)
    for _ in range(MOST_DOUBLINGS):
        lengths[active] *= factors[active]
        active = active[is_high(active, lengths[active]) == growing[active]]
        if not len(active):
            break
    lengths[active[~growing[active]]] = 0.0  # a cliff, or a pole
    # Floats cannot measure a width that is finer than they are, so there the curvature stands.
    measurable = (np.abs(axes) > 16 * np.spacing(np.abs(places.centres.T[:, owners]))).any(0)
    lengths = np.where(measurable, lengths / np.sqrt(factors), 1.0).reshape(count, 2, size).mean(1)
    return places._replace(roots=places.roots * lengths[:, None])
