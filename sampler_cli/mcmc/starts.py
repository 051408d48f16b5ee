"""The first phases of warm-up: coordinates with light tails, and chains around every peak."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sampler_cli.mcmc.climb import Places
from sampler_cli.mcmc.kernel import Kernel, Tally
from sampler_cli.mcmc.mixture import Mixture
from sampler_cli.mcmc.space import Sinh
from sampler_cli.mcmc.stage import (
    FEWEST_CHAINS,
    Stage,
    most_components,
)
from sampler_cli.mcmc.target import Target

MOST_CHAINS = 1024
# A tail is drawn in if from so many widths to twice as many log f falls by less than so much. Next to an end that is
# any exponential tail. Elsewhere it takes Student's t below about 12 degrees, since asinh bends a straight ridge.
EXPONENTIAL_TAIL, POWER_TAIL = (12.0, 40.0), (1000.0, 9.0)


def with_light_tails(target: Target, peaks: Places, rng: Generator) -> tuple[Target, Places]:
    """In coordinates that draw in the heavy tails, as seen from the heaviest peak along each axis and each ridge."""
    centre, root = peaks.centres[0, :, None], peaks.roots[0]
    widths = np.linalg.norm(root, axis=1, keepdims=True)
    reach, fall = np.where(target.space.plain, np.vstack(POWER_TAIL), np.vstack(EXPONENTIAL_TAIL))
    ways = reach * np.stack([np.diagflat(widths), root @ (root / widths).T])
    falls = [target.log_at(centre + way) - target.log_at(centre + 2 * way) for way in (*ways, *-ways)]
    heavy = (np.array(falls) < fall).any(0)
    # Free variables that depend on each other have their tails in common, as a rule, so they are drawn in together.
    for radial in (False, True):
        if len(rows := np.flatnonzero(heavy & (target.space.plain == radial))):
            stretch = Sinh(rows, centre[rows], 2 * widths[rows] * (math.sqrt(len(rows)) if radial else 1.0), radial)
            target = replace(target, space=replace(target.space, stretches=(*target.space.stretches, stretch)))
            peaks = _carried_back(stretch, peaks)
    return target, peaks


def _carried_back(stretch: Sinh, peaks: Places) -> Places:
    """Roughly the same ellipsoids: the ends of their axes are carried back."""
    centres = stretch.back(peaks.centres.T)
    ends = [stretch.back(np.hstack(list(peaks.centres[..., None] + side * peaks.roots))) for side in (1, -1)]
    roots = np.array(np.split((ends[0] - ends[1]) / 2, len(peaks.log), axis=1))
    return Places(centres.T, roots, peaks.log + stretch.forward(centres)[1])


def scattered(target: Target, peaks: Places, rng: Generator, rows: int) -> Stage:
    """An equal share of the chains around each peak, drawn closer for as long as they fall off it.

    There are enough to fit a covariance and to meet the rare places that a long run will; fewer if each point is dear.
    """
    shapes = Mixture.of(peaks.centres, peaks.roots, target.head - target.outer)
    kernel = Kernel(target, shapes[: most_components(target)])
    wanted = int(np.clip(max(128 * target.outer, 16 * len(peaks.log), rows / 100), 256, MOST_CHAINS))
    count = max(target.affordable(4e6, min(wanted, max(FEWEST_CHAINS, 4 * target.outer)), wanted), 2 * len(peaks.log))
    homes = np.arange(count) % len(peaks.log)
    u, pending = np.pad(shapes.centres.T[:, homes], ((0, target.size - target.head), (0, 0))), np.arange(count)
    for scale in 0.7 ** np.arange(30):
        white = scale * rng.standard_normal((target.size, len(pending)))
        tried = u[:, pending] + np.vstack([shapes.coloured(homes[pending], white[: target.head]), white[target.head :]])
        sound = target.log_at(tried) > peaks.log[homes[pending]] - target.size - 10  # far below any normal draw
        u[:, pending[sound]], pending = tried[:, sound], pending[~sound]
        if not len(pending):
            break
    chains = kernel.at(u)
    return Stage(kernel, chains, chains, Tally())
