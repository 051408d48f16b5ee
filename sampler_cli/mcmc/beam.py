"""A beam search over boxes, to find mass that no slope leads to: a needle, a far support, a second island.

An upper bound on a box cannot overlook what lies inside, however the formula is spelt. So boxes are halved for as long
as their bounds leave room for much more than is seen at their centres. A negative stretch is found the same way.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.boxes.squares import with_squares_completed
from sampler_cli.mcmc.target import Joint
from sampler_cli.model import Density, Flag
from sampler_cli.model.expression import Expression, product
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.program.degree import degree
from sampler_cli.program.order import in_order

FURTHEST = 1e30
# Halvings of each variable: enough to reach nine digits, though most searches end long before.
HALVINGS = 40
# The operations that the boxes of one such round of halvings may cost, and the widths that are worth it.
WORK, NARROWEST, WIDEST = 2e7, 48, 2048
# A box hides nothing much if its upper bound is this close to the value at its centre,
RESOLVED = 1.0
# or if it can hold at most exp(-this) of what another is proven to hold.
NEGLIGIBLE = 12.0
# Sums over more rows than this are not cheap.
FEW_ROWS = 20


def beam_width(density: Density) -> int:
    """Zero if the density costs too much to be searched."""
    size = len(density.names)
    width = int(min(WORK / (size * (Joint(density).bounds_cost + 40 * size)), WIDEST, 128 * size**2))
    return width if width >= NARROWEST else 0


def searchable(density: Density, outer: Sequence[Variable]) -> list[Density]:
    """What a beam can afford: the density, and the independent groups of its cheap factors in the outer variables."""
    names = {variable.name for variable in outer}
    variables = tuple(variable for variable in density.model.variables if variable.names[0] in names)
    longest = max(FEW_ROWS, len(outer))

    def is_cheap(factor: Expression) -> bool:
        rows = max((part.over.size for part in in_order([factor], lambda part: part.args) if part.over), default=0)
        return rows <= longest and factor.variables <= {variable.name for variable in variables}

    found = [density] if len(density.names) == len(outer) else []
    if len(cheap := list(filter(is_cheap, density.model.factors))) < len(density.model.factors):
        groups = map(Density, Model(variables, product(cheap), "").groups())
        found += [each for each in groups if each.form.sign.names or degree(each.form.log, each.form.log.names) > 2]
    return list(filter(beam_width, found))


def _without_cancellation(density: Density) -> Density:
    """The bounds of x**2 - 10*x say nothing of a wide box, and those of (x - 5)**2 do."""
    model = density.model.unrolled()
    completed = with_squares_completed(model, always=True)
    return density if completed is model else Density(completed)


def promising_points(density: Density, width: int, rng: Generator) -> Array:
    """Points of the support: of the boxes of each round, those that were kept or resolved."""
    density, size = _without_cancellation(density), len(density.names)
    integers = np.array([variable.discrete for variable in Joint(density).outer])[:, None]
    ends = np.array(density.domain).T[..., None]
    reach = FURTHEST * np.maximum(1.0, np.abs(np.clip(0.0, *ends)))
    lo, hi = np.clip(ends, -reach, reach)
    lo, hi = np.where(integers, np.ceil(lo), lo), np.where(integers, np.floor(hi), hi)
    seen, proven = [np.empty((size, 0))], -np.inf
    for _ in range(HALVINGS * size):
        a, b = np.arcsinh(lo), np.arcsinh(hi)
        fractions = rng.uniform(0.45, 0.55, (size, 1))  # off centre, since peaks and poles like to sit there
        centres = np.where(b - a < 1, lo + (hi - lo) * fractions, np.sinh(a + (b - a) * fractions))
        centres = np.where(integers, np.floor(centres), centres).clip(lo, hi)
        log = np.nan_to_num(density.log_at(*centres), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
        low, high, flags = density.over_boxes(lo, hi)
        log_volume = np.log(hi - lo + integers).sum(0)
        proven = np.fmax.reduce(low + log_volume, initial=proven)
        matters = high + log_volume > proven - NEGLIGIBLE
        excess = np.where(flags & Flag.MAYBE_FAULTY, np.inf, np.where(matters, high - log, 0.0))
        spans = np.where(centres < hi, b - a, -1.0)
        resolved = np.flatnonzero(matters & ~(excess > RESOLVED))
        open_ = np.flatnonzero((excess > RESOLVED) & (spans.max(0) > 0))
        merits = (high, high + log_volume, excess, log + log_volume)
        kept = _best(open_, merits, log_volume + rng.gumbel(size=len(log)), width)
        shown = np.r_[kept, resolved]
        shown = rng.permutation(shown[log[shown] > -np.inf])
        seen.append(centres[:, np.r_[shown[:NARROWEST], shown[np.argsort(-log[shown], kind="stable")[:NARROWEST]]]])
        if not len(kept):
            break
        across, each = spans[:, kept].argmax(0), np.arange(len(kept))
        lo, hi = np.tile(lo[:, kept], 2), np.tile(hi[:, kept], 2)
        hi[across, each] = centres[across, kept]
        lo[across, each + len(kept)] = centres[across, kept] + integers[across, 0]
    return np.hstack(seen)


def _best(boxes: Array, merits: tuple[Array, ...], ties: Array, width: int) -> Array:
    """An equal share by each merit, among those not yet taken."""
    if len(boxes) <= width:
        return boxes
    left = boxes[np.argsort(-ties[boxes], kind="stable")]
    kept = []
    for merit in merits:
        order = np.argsort(-merit[left], kind="stable")
        kept.append(left[order[: width // len(merits)]])
        left = left[np.sort(order[width // len(merits) :])]
    return np.concatenate(kept)
