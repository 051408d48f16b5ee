"""Bounded boxes that cover all the mass of a density in a few variables, or the reason why not."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, log_sum
from sampler_cli.boxes import divergence, refine, refusals
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import Boxes, joined
from sampler_cli.boxes.charts import charts_of
from sampler_cli.boxes.leftovers import Leftovers
from sampler_cli.boxes.mirror import mirrored
from sampler_cli.boxes.shear import Shear, sheared
from sampler_cli.boxes.squares import with_squares_completed
from sampler_cli.errors import Declined
from sampler_cli.model.model import Model
from sampler_cli.survey.survey import Estimate

# Boxes seldom close in more variables than this.
MOST_VARIABLES = 8
# By the number of variables, up to four: boxes that may be made to close the bounds, and boxes to aim for after that.
BUDGETS = {1: (8_000, 4_000), 2: (24_000, 24_000), 3: (100_000, 50_000), 4: (200_000, 100_000)}
# A costly formula gets fewer, within the work allowed.
MOST_WORK, FEWEST_BOXES = 6e7, 3_000
# A thorough attempt may make this many times the boxes that the work allows, to close those near the bulk.
OVERDRAFT = 12
# Above this share of accepted draws, further boxes would lose more in the processor's cache than they save in tests.
AMPLE_ACCEPTANCE = 0.8
# Below the first share of accepted draws, more is tried; below the second, sampling would slow to a crawl.
GOOD_ACCEPTANCE, LEAST_ACCEPTANCE = 0.05, 0.005


class Cover(NamedTuple):
    atlas: Atlas
    boxes: Boxes  # those with bounds
    guessed: Boxes  # slivers that have none, as next to a pole: the value at the centre stands for both bounds
    estimates: list[Estimate]  # where those are
    reach: dict[str, float]  # if boxes were left out: for each variable, a size within which none was
    beyond: float  # the share of the mass that is estimated to lie further out, or beyond the floats
    acceptance: float
    rounding: float  # the uncertainty in log f, averaged over the mass

    @property
    def log_total(self) -> float:
        """Roughly, of the integral."""
        return self.boxes.log_total

    @property
    def heaviest(self) -> Array:
        """A point in the bulk, in the shear's coordinates."""
        return self.atlas.heaviest_point(self.boxes)

    @property
    def all_boxes(self) -> Boxes:
        return joined([self.boxes, self.guessed])


@np.errstate(all="ignore")
def cover(model: Model) -> Cover:
    """The variables must have no axes."""
    if len(model.variables) > MOST_VARIABLES:
        raise refusals.too_many(len(model.variables))
    found = cover_in(sheared(with_squares_completed(model)))
    return found._replace(rounding=found.rounding + refusals.checked_drift(found.atlas, found.boxes))


@np.errstate(all="ignore")
def cover_in(shear: Shear) -> Cover:
    """Boxes along its coordinates, if they do well; else with charts and more work."""
    shear = mirrored(shear)
    model = shear.density.model
    plain = None
    with suppress(Declined):
        plain = _attempt(Atlas(shear), is_thorough=False)
    if plain and (plain.acceptance > GOOD_ACCEPTANCE or len(model.variables) > refusals.SURELY_CLOSING):
        return plain
    try:
        thorough = _attempt(Atlas(shear, list(charts_of(model))), is_thorough=True)
    except Declined:
        if plain:
            return plain
        raise
    return plain if plain and plain.acceptance > thorough.acceptance else thorough


def _attempt(atlas: Atlas, is_thorough: bool) -> Cover:
    closing, usual = BUDGETS[min(len(atlas.density.names), max(BUDGETS))]
    affordable = max(FEWEST_BOXES, int(MOST_WORK / atlas.density.cost_of_box))
    aim = min(usual, affordable)
    overdraft = min(closing, OVERDRAFT * affordable) if is_thorough else 0
    boxes = refine.close(atlas, atlas.first_boxes(), min(closing, affordable), overdraft)
    divergence.refuse_divergence(atlas, boxes)
    refine.follow_doubts(atlas, boxes, aim // 2)
    refusals.refuse_nothing(boxes)

    leftovers = Leftovers(atlas, boxes.take(boxes.high > -np.inf))
    boxes = refine.tighten(atlas, leftovers.closed, leftovers.closed.count // 2 + aim // 2)
    if _acceptance(boxes) < AMPLE_ACCEPTANCE:
        boxes = refine.tighten(atlas, boxes, boxes.count + aim // 2)
    if _acceptance(boxes) < GOOD_ACCEPTANCE:
        boxes = refine.tighten(atlas, boxes, min(boxes.count + 2 * aim, 2 * affordable))
    boxes = boxes.take(boxes.high > -np.inf)
    if not _acceptance(boxes) >= LEAST_ACCEPTANCE:
        raise refusals.unbounded(atlas, boxes.one(boxes.log_gap.argmax()))
    return Cover(
        atlas,
        boxes,
        leftovers.guessed,
        leftovers.estimates(boxes),
        leftovers.reach,
        leftovers.beyond(boxes, aim // 2),
        _acceptance(boxes),
        refusals.checked_rounding(atlas, boxes),
    )


def _acceptance(boxes: Boxes) -> float:
    return math.exp(min(boxes.log_total - log_sum(boxes.upper_mass), 0.0))
