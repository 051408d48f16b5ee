"""Climbing to peaks from many starts at once by Newton's method, and measuring how wide they are.

Newton's method does not care about units, so scales a million apart and thin ridges cost it nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.mcmc.target import Target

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


class Places(NamedTuple):
    """Points as rows, each with the axes of an ellipsoid as the columns of its root."""

    centres: Array
    roots: Array
    log: Array

    @property
    def log_volumes(self) -> Array:
        return np.asarray(np.linalg.slogdet(self.roots)[1])

    @property
    def log_masses(self) -> Array:
        """By Laplace's estimate, up to a constant."""
        return np.asarray(self.log + self.log_volumes)

    def take(self, which: Array | slice) -> "Places":
        return Places(*(field[which] for field in self))


def joined(*places: Places) -> Places:
    return Places(*map(np.concatenate, zip(*places, strict=True)))


def unlike(size: int) -> float:
    """A difference in log volume at which one component could not stand in for the other."""
    return 1 + size / 3


def climb(target: Target, u: Array, held: Array | None = None) -> tuple[Places, Places]:
    """The summits; and the places on the way that are much wider than theirs, as a slab is under a spike.

    Those are where a climb stood, and where Newton's method expected a summit, as far as f bore that out. The
    coordinates that are `held` stay as they are in a short climb. A start outside the support stays there with a log
    of -inf.
    """
    size, count = u.shape
    u, log = u.copy(), target.log_at(u)
    strides, widths = np.ones(count), 1e-3 * np.maximum(np.abs(u), np.where(target.space.plain, 1e-3, 1.0)[:, None])
    roots = np.tile(np.eye(size), (count, 1, 1))
    passed, owners = [Places(u.T, roots, log).take(slice(0))], [np.empty(0, int)]
    active, free = np.flatnonzero(log > -np.inf), np.ones(u.shape, dtype=bool) if held is None else ~held
    for _ in range(MOST_STEPS if held is None else MOST_STEPS // 6):
        if not len(active):
            break
        gradient, roots[active], widths[:, active] = _curvature(
            target, u[:, active], widths[:, active], free[:, active]
        )
        slope = np.einsum("mij,im->jm", roots[active], gradient)
        promise = (slope**2).sum(0) / 2
        steep = promise > SUMMIT
        direction, active = np.einsum("mij,jm->im", roots[active], slope)[:, steep], active[steep]
        tried = np.vstack([np.ones(len(active)), STRIDES[:, None] * strides[active]])
        trials = u[:, None, active] + direction[:, None] * tried
        heights = target.log_at(trials.reshape(size, -1)).reshape(tried.shape)

        stood = Places(u.T, roots, log).take(active)
        passed += [stood, Places(trials[:, 0].T, stood.roots, np.fmin(heights[0], stood.log + promise[steep]))]
        owners += [active, active]

        best = heights.argmax(0), np.arange(len(active))
        gained = heights[best] > log[active] + SUMMIT / 100
        strides[active] = np.where(gained, tried[best], strides[active] * STRIDES[-1] / 8)
        u[:, active[gained]], log[active[gained]] = trials[:, *best][:, gained], heights[best][gained]
        active = active[strides[active] > SHORTEST_STRIDE]
    summits, places = Places(u.T, roots, log), joined(*passed)
    return summits, places.take(places.log_volumes > summits.log_volumes[np.hstack(owners)] + 2 * unlike(size))


def _curvature(target: Target, u: Array, widths: Array, free: Array) -> tuple[Array, Array, Array]:
    """The gradient, a root of the inverse Hessian with its eigenvalues made positive, and each variable's width."""
    size, count = u.shape
    nudges = (u + np.maximum(NUDGE * widths, 1e3 * EPS * np.abs(u))) - u
    points = u[:, None] + np.eye(size, size + 1, 1)[..., None] * nudges[:, None]
    slopes = target.gradient_at(points.reshape(size, -1), np.tile(widths, size + 1)).reshape(size, size + 1, count)
    slopes *= free[:, None]
    gradient = slopes[:, 0]
    hessian = np.nan_to_num((slopes[:, :1] - slopes[:, 1:]) * free / nudges, posinf=0.0, neginf=0.0).transpose(2, 0, 1)
    # Where there is no curvature, this keeps a step within some multiple of the distance from the origin.
    reach = 10 * np.maximum(np.abs(u), 1.0)
    diagonal = np.abs(np.einsum("mii->im", hessian))
    damping = np.abs(gradient) / reach + (diagonal == 0) / reach**2
    widths = np.clip((diagonal + damping) ** -0.5, 1e-150, 1e150)
    scaled = np.clip(hessian * widths.T[:, None] * widths.T[..., None], -1e100, 1e100)
    values, axes = np.linalg.eigh((scaled + scaled.mT) / 2)
    values = np.abs(values) + np.einsum("mij,im->mj", axes**2, np.fmin(damping * widths**2, 1.0)) + FLATTEST
    return gradient, widths.T[..., None] * axes / np.sqrt(values)[:, None], np.minimum(widths, reach)


def measured(target: Target, places: Places) -> Places:
    """With each axis scaled to where the density has really fallen, which curvature misjudges at edges and kinks."""
    count, size = places.centres.shape
    axes = np.concatenate([places.roots, -places.roots], axis=2).transpose(1, 0, 2).reshape(size, -1)
    owners = np.repeat(np.arange(count), 2 * size)

    def is_high(which: Array, lengths: Array) -> Array:
        u = places.centres.T[:, owners[which]] + axes[:, which] * lengths
        return np.asarray(target.log_at(u) > places.log[owners[which]] - FALL)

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
