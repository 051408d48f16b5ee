"""Noticing heavy tails, and changing coordinates so that they become light."""

from dataclasses import replace

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.methods.metropolis.mixture import Mixture
from sampler_cli.methods.metropolis.space import Sinh
from sampler_cli.methods.metropolis.trace import Trace

# The range from 0.5% to 99.5%, in interquartile ranges, that marks heavy tails: a normal has 3.8, and a Cauchy 64.
HEAVY = 10.0
# Chains that are still spreading out have stragglers, so it then takes more.
HEAVY_IF_DRIFTING = 100.0


def warp_for_heavy_tails(trace: Trace, peaks: Mixture) -> Sinh | None:
    """For the variables that need one and have none yet."""
    points, homes = trace.points, peaks.log_at(trace.points)[1].argmax(0)
    # Also measured from each point's own peak, or two peaks of different widths would pass for heavy tails.
    offsets = (points - peaks.centres.T[:, homes]) / np.linalg.norm(peaks.roots, axis=2).T[:, homes]
    weight = np.minimum(_tail_weight(points), _tail_weight(offsets))
    lower, median, upper = np.quantile(points, [0.25, 0.5, 0.75], axis=1)[..., None]
    heavy = (weight > (HEAVY_IF_DRIFTING if trace.drifting else HEAVY)) & (upper > lower)[:, 0]
    rows = np.flatnonzero(heavy & ~trace.target.space.rows_under(Sinh))
    return Sinh(rows, median[rows], (upper - lower)[rows]) if len(rows) else None


def _tail_weight(values: Array) -> Array:
    low, lower, upper, high = np.quantile(values, [0.005, 0.25, 0.75, 0.995], axis=1)
    return np.asarray((high - low) / (upper - lower))


def carried_back(warp: Sinh, mixture: Mixture) -> Mixture:
    """Roughly the same mixture, in the coordinates from which a new warp starts."""
    centres, roots = mixture.centres.copy(), mixture.roots.copy()
    old, widths = centres.T[warp.rows], np.linalg.norm(roots[:, warp.rows], axis=2).T
    centres.T[warp.rows] = warp.back(old)
    roots[:, warp.rows] /= np.hypot(np.hypot(old - warp.centre, warp.scale), widths / 2).T[..., None]
    return replace(mixture, centres=centres, roots=roots)
