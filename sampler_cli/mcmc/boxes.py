"""Branch and bound over boxes, to find mass that no slope leads to: a far support, a needle, a second island.

An upper bound on a box cannot overlook what lies inside. So boxes are cut up for as long as their bounds are far
apart and leave room for mass. A negative stretch is found the same way, and is an error.
"""

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.mcmc.constraints import has_edges
from sampler_cli.mcmc.target import Target
from sampler_cli.model import Flag

FURTHEST = 1e30
# Boxes are cut evenly in asinh(x / FINEST): by orders of magnitude at first, and then by digits.
FINEST = 1e-30
PIECES = 4
# A box whose bounds on log f are this close hides nothing much.
RESOLVED = 3.0
# Nor does one that can hold at most exp(-this) of the mass in the best resolved box.
NEGLIGIBLE = 9.0
ROUNDS_PER_VARIABLE = 24
# Along an edge, boxes multiply without end. The oldest are then given up, so that rounds stay quick.
MOST_WAITING = 20_000
# In more variables boxes are too many to resolve, and are worth trying only for a support, which rules most out.
MOST_SMOOTH = 4
# Operations of the formula, summed over rounds, after which the search stops; and more while it has found nothing.
PATIENCE, PATIENCE_IF_EMPTY = 12_000, 150_000


def promising_points(target: Target, rng: np.random.Generator, empty_handed: bool) -> Array:
    """Points in the support, as z. Those from boxes with much mass come first, as a rule."""
    density, size = target.density, target.size
    ends = np.array([target.space.lo, target.space.hi])
    reach = FURTHEST * np.maximum(1.0, np.abs(np.clip(0.0, *ends)))
    new = np.clip(ends, -reach, reach)  # boxes have shape (2 ends, variables, boxes)
    waiting, promise = new[..., :0], np.empty((3, 0))  # log upper mass, upper bound, and whether it may be negative
    seen: list[Array] = []
    beam, best_mass, found = target.affordable(2e4, 3, 96), -np.inf, not empty_handed
    operations = min(target.cost, 30 * size)
    rounds = min(ROUNDS_PER_VARIABLE * size, PATIENCE // operations) if has_edges(density) or size <= MOST_SMOOTH else 0
    for round_ in range(PATIENCE_IF_EMPTY // operations):
        middles = _cuts(new[0], new[1], rng.uniform(0.4, 0.6, new[0].shape))  # off centre, where poles like to sit
        log, (low, high, flags) = density.log_at(*middles), density.over_boxes(*new)
        log_volume = np.log(new[1] - new[0]).sum(0)
        resolved = (high - low < RESOLVED) & (flags & Flag.MAYBE_FAULTY == 0)
        inside = np.isfinite(log)
        seen.append(np.vstack([middles, log + log_volume])[:, inside])
        best_mass = np.max(log + log_volume, where=resolved, initial=best_mass)
        waiting = np.concatenate([waiting, new[..., ~resolved]], axis=2)
        promise = np.hstack([promise, np.array([high + log_volume, high, flags & Flag.MAYBE_FAULTY])[:, ~resolved]])
        alive = (promise[0] > best_mass - NEGLIGIBLE) | (promise[2] > 0)
        found = found or bool(inside.any())
        if not alive.any() or (found and round_ >= rounds):
            break
        chosen = _choose(promise, np.flatnonzero(alive), beam, rng)
        new, alive[chosen] = _divide(waiting[..., chosen], rng), False
        alive[:-MOST_WAITING] = False
        waiting, promise = waiting[..., alive], promise[:, alive]
    points = np.hstack(seen)
    merit = points[size] + rng.gumbel(size=points.shape[1])  # in strict order, one broad peak would crowd out the rest
    return target.space.locate(points[:size, np.argsort(-merit, kind="stable")[: target.affordable(1e7, 16, 4096)]])


def _choose(promise: Array, alive: Array, beam: int, rng: np.random.Generator) -> Array:
    """The boxes that may hold most, those that may reach highest, and some of the newest, in case bounds are loose."""
    mass, height = promise[0, alive], promise[1, alive]
    newness = np.arange(len(alive)) + rng.random(len(alive)) * beam * PIECES
    highest = np.lexsort((newness, np.round(height)))[-(beam // 3) :]
    others = (np.argsort(merit, kind="stable")[-(beam // 3) :] for merit in (mass, newness))
    return np.asarray(alive[np.unique(np.concatenate([highest, *others]))])


def _divide(boxes: Array, rng: np.random.Generator) -> Array:
    """Cut each box across one variable: as a rule the one of which the fewest digits are settled."""
    count = boxes.shape[2]
    spans = np.diff(np.arcsinh(boxes / FINEST), axis=0)[0]
    across, each = np.argmax(spans * rng.random(spans.shape) ** 2, axis=0), np.arange(count)
    lo, hi = boxes[:, across, each]
    cuts = np.vstack([lo, _cuts(lo, hi, np.arange(1, PIECES)[:, None] / PIECES), hi])
    pieces = np.repeat(boxes[..., None], PIECES, axis=3)
    pieces[0, across, each], pieces[1, across, each] = cuts[:-1].T, cuts[1:].T
    return pieces.reshape(2, -1, count * PIECES)


def _cuts(lo: Array, hi: Array, fractions: Array) -> Array:
    a, b = np.arcsinh(lo / FINEST), np.arcsinh(hi / FINEST)
    by_magnitude = FINEST * np.sinh(a + (b - a) * fractions)
    return np.asarray(np.where(b - a < 1, lo + (hi - lo) * fractions, by_magnitude)).clip(lo, hi)
