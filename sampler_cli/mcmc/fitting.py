"""Fitting the mixture to where the chains have been, and splitting it where it fits badly.

All sums are taken in a component's own whitened coordinates u, where even a very thin ridge is round.
"""

from dataclasses import replace

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.mcmc.mixture import Mixture

EM_STEPS = 3
# The old shape counts as this many points, so a component that no chain visits stays as it was.
PRIOR_POINTS = 4.0
# Shared equally among the components, so that the lightest peak is still proposed.
EQUAL_SHARE = 0.1
# The weight and degrees of freedom of a component that spans all the others and reaches far beyond them.
BLANKET_WEIGHT, BLANKET_FREEDOM = 0.03, 2.0
# A point's weight in the fit is this power of f/q, whose log is capped so that no one point takes over.
EMPHASIS, MOST_EXCESS = 0.8, 4.0
# A component is split if its shortfall is at least this many times the mean.
WORTH_SPLITTING = 0.9
# Keeps a covariance positive definite whatever the rounding.
RIDGE = 1e-12


def refitted(mixture: Mixture, z: Array, log: Array | None = None) -> Mixture:
    """Some steps of expectation-maximisation for t components (Peel and McLachlan 2000).

    Given the target's log density, points count for more where the mixture falls short of it. That is where
    chains linger, and the slowest corner sets the spacing of all rows.
    """
    size = len(z)
    for _ in range(EM_STEPS):
        u = mixture.whiten(z)
        distances = np.einsum("kdm,kdm->km", u, u)
        log_q, shares = mixture.log_from(distances)
        if log is not None:
            shares *= np.exp(EMPHASIS * np.minimum(_excess(log, log_q), MOST_EXCESS))
        nu = mixture.freedoms[:, None]
        pull = shares * (nu + size) / (nu + distances)
        counts, total = shares.sum(1), pull.sum(1)[:, None, None] + PRIOR_POINTS
        shift = u @ pull[..., None] / total
        u -= shift
        scatter = (u * pull[:, None]) @ u.mT + PRIOR_POINTS * np.eye(size)
        mixture = _moved(mixture, shift, scatter / total).weighted(counts + 1e-3)
    return mixture


def proposal_from(mixture: Mixture) -> Mixture:
    """Safe to propose from: no component is starved, and a last one, the blanket, covers the gaps."""
    weights = mixture.weights / mixture.weights.sum()
    centre = weights @ mixture.centres
    spans = np.concatenate([mixture.roots, (mixture.centres - centre)[..., None]], axis=2)
    root = np.linalg.qr(np.concatenate(list(spans.mT * np.sqrt(weights)[:, None, None]))).R.T
    blanket = Mixture(centre[None], root[None], np.array([BLANKET_WEIGHT]), np.array([BLANKET_FREEDOM]))
    return mixture.weighted((1 - EQUAL_SHARE) * weights + EQUAL_SHARE / len(mixture)) + blanket


def split(mixture: Mixture, z: Array, log: Array, most: int) -> Mixture:
    """Halve the components that fall furthest short of the target, up to a total of `most`."""
    log_q, shares = mixture.log_at(z)
    shortfall = shares @ np.minimum(_excess(log, log_q), MOST_EXCESS) ** 2
    owners, size = shares.argmax(0), len(z)
    worst = np.argsort(-shortfall, kind="stable")[: max(0, most - len(mixture))]
    populous = np.bincount(owners, minlength=len(mixture)) >= 8 + 2 * parameters(size)
    chosen = [k for k in worst if populous[k] and shortfall[k] >= shortfall.mean() * WORTH_SPLITTING]
    halves = (_halved(mixture[[k]], z[:, owners == k]) for k in chosen)
    return sum(halves, mixture[~np.isin(np.arange(len(mixture)), chosen)])


def parameters(size: int) -> int:
    """Of one component."""
    return size * (size + 3) // 2


def _excess(log: Array, log_q: Array) -> Array:
    excess = log - log_q
    return np.asarray(np.maximum(excess - np.median(excess), 0.0))


def _halved(component: Mixture, z: Array) -> Mixture:
    """Cut at the median of whichever variable leaves the two smallest halves."""
    u, half = component.whiten(z)[0], z.shape[1] // 2
    best: tuple[float, Array, Array] | None = None
    for order in np.argsort(z, axis=1, kind="stable"):
        sides = np.stack([u[:, order[:half]], u[:, order[-half:]]])
        shift = sides.mean(2, keepdims=True)
        sides -= shift
        covariance = (sides @ sides.mT + np.eye(len(z))) / half
        volume = np.linalg.slogdet(covariance)[1].sum()
        if best is None or volume < best[0]:
            best = volume, shift, covariance
    assert best
    return _moved(component[[0, 0]], *best[1:]).weighted(component.weights / 2)


def _moved(mixture: Mixture, shift: Array, covariance: Array) -> Mixture:
    """With new centres and covariances, given in the old whitened coordinates."""
    sound = np.isfinite(covariance).all((1, 2), keepdims=True)
    identity = np.eye(covariance.shape[1])
    covariance = np.where(sound, covariance * (1 + RIDGE * identity), identity)
    centres = mixture.centres + (mixture.roots @ np.where(sound, shift, 0.0))[..., 0]
    return replace(mixture, centres=centres, roots=mixture.roots @ np.linalg.cholesky(covariance))
