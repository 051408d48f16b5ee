"""Bounded boxes that cover all the mass of a density in a few variables, or the reason why not."""

import math
from contextlib import suppress

import numpy as np

from sampler_cli.arrays import EPS, LARGEST_INTEGER, Array, log_sum
from sampler_cli.boxes import divergence, refine
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import FURTHEST, Boxes, centres, floats_across, joined, near_and_far
from sampler_cli.boxes.charts import charts_of
from sampler_cli.boxes.squares import with_squares_completed
from sampler_cli.errors import BadInput, Declined
from sampler_cli.model import Density
from sampler_cli.model.model import Model
from sampler_cli.survey.survey import MOST_BEYOND_FLOATS, MOST_ROUNDING, Estimate
from sampler_cli.words import LISTED, share_text

# Boxes close surely in up to four variables, and seldom in more than this.
SURELY_CLOSING, MOST_VARIABLES = 4, 8
# Boxes to aim for, by the number of variables. A costly formula gets fewer, within the work allowed.
BOXES = {1: 4_000, 2: 12_000, 3: 50_000}
MOST_BOXES, FEWEST_BOXES, MOST_WORK = 100_000, 3_000, 6e7
# Below the first share of accepted draws, more is tried; below the second, sampling would slow to a crawl.
GOOD_ACCEPTANCE, LEAST_ACCEPTANCE = 0.05, 0.005
# Shares of the mass: that may lie within a few hundred floats of a pole, and on a single float.
MOST_AT_POLES, MOST_ON_ONE_FLOAT = 1e-6, 0.01
NEAR_POLE = 256
# Boxes may be left out only from this many times as far as the bulk reaches. Work on the tails stops at this share.
LEAST_REACH, NEGLIGIBLE = 4.0, 1e-12


def cover(model: Model) -> "Cover":
    """Boxes along the variables, if they do well; else with charts and more work. The variables must have no axes."""
    if len(model.variables) > MOST_VARIABLES:
        raise Declined(f"{len(model.variables)} variables depend on each other, too many to bound.\n{_USE_METROPOLIS}")
    model = with_squares_completed(model)
    density = Density(model)
    plain = None
    with np.errstate(all="ignore"):
        with suppress(Declined):
            plain = Cover(Atlas(density), is_thorough=False)
        if plain and (plain.acceptance > GOOD_ACCEPTANCE or len(model.variables) > SURELY_CLOSING):
            return plain
        try:
            thorough = Cover(Atlas(density, list(charts_of(model))), is_thorough=True)
        except Declined:
            if plain:
                return plain
            raise
    return plain if plain and plain.acceptance > thorough.acceptance else thorough


_USE_METROPOLIS = "Try `sampler metropolis` with the same options."


class Cover:
    """`boxes` are those with bounds. `guessed` have none, and their value at the centre stands for them.

    `reach` has, for each variable, a distance from zero within which no box was left out; `beyond` is the share of the
    mass that is estimated to lie further out.
    """

    def __init__(self, atlas: Atlas, is_thorough: bool) -> None:
        self.atlas = atlas
        self.density = atlas.density
        self.reach: dict[str, float] = {}
        self.beyond = 0.0
        self._nearest_open: Boxes | None = None
        size = len(self.density.names)
        affordable = max(FEWEST_BOXES, int(MOST_WORK / self.density.cost_of_box))
        usual = BOXES.get(size, MOST_BOXES)
        aim = min(usual, affordable)
        overdraft = min(2 * usual, 12 * affordable) if is_thorough else 0
        boxes = refine.close(atlas, atlas.first_boxes(), min(2 * usual, affordable), overdraft)
        self._refuse_infinite(boxes)
        refine.follow_doubts(atlas, boxes, aim // 2)
        self._refuse_nothing(boxes)
        boxes, guessed = self._settled(boxes.take(boxes.high > -np.inf))
        boxes = refine.tighten(atlas, boxes, boxes.count // 2 + aim)
        if _acceptance(boxes) < GOOD_ACCEPTANCE:
            boxes = refine.tighten(atlas, boxes, min(boxes.count + 2 * aim, 2 * affordable))
        self.boxes = boxes.take(boxes.high > -np.inf)
        self.guessed = guessed._replace(
            low=guessed.seen_mass - guessed.log_volume, high=guessed.seen_mass - guessed.log_volume
        )
        self.log_total = joined([self.boxes, guessed]).log_total
        self.acceptance = _acceptance(self.boxes)
        if not self.acceptance >= LEAST_ACCEPTANCE:
            self._decline_open(self.boxes.take(np.array([self.boxes.log_gap.argmax()])))
        self.heaviest = self._heaviest_point(self.boxes)
        self._check_tails(aim // 2)
        self.rounding = self._checked_rounding()
        self.estimates = self._checked_poles()

    def _share(self, log_masses: Array) -> float:
        return math.exp(min(log_sum(log_masses) - self.log_total, 0.0))

    def _heaviest_point(self, boxes: Boxes) -> Array:
        box = boxes.take(np.array([boxes.seen_mass.argmax()]))
        centre = centres(box.lo, box.hi, self.atlas.integer)[0]
        return self.atlas.at(centre, box.chart, box.branch)[0][:, 0]

    def _refuse_infinite(self, boxes: Boxes) -> None:
        if boxes.log_total == -np.inf:
            return
        base = self._heaviest_point(boxes)
        divergence.refuse_tails(self.atlas, base)
        divergence.refuse_poles(self.atlas, boxes, base)
        ends = np.where(self.atlas.integer[:, 0], LARGEST_INTEGER / 16, FURTHEST**0.98)
        if (np.abs(base) > ends).any():  # along a ridge or a funnel, too thin for a ray to follow
            far = np.abs(base) > np.sqrt(ends)
            raise divergence.spreading(self.atlas, {int(row): base[row] for row in np.flatnonzero(far)})

    def _refuse_nothing(self, boxes: Boxes) -> None:
        if boxes.log_total > -np.inf:
            return
        if (boxes.high > -np.inf).any():
            raise Declined(
                "no point was found where the density is above zero and within the range of floats. If it lies on a "
                "curve or a surface, it has no volume.\nTry a narrower --domain; or for a surface, `sampler transform`."
            )
        raise BadInput(
            "the density is zero, or has no real value, throughout the domain.\nCheck its conditions, and the --domain."
        )

    def _settled(self, boxes: Boxes) -> tuple[Boxes, Boxes]:
        """The boxes that are closed, and those that are guessed. Far ones that stay open are left out."""
        self.log_total = log_total = boxes.log_total
        self._scale = scale = refine.bulk_scale(self.atlas, boxes)
        remoteness = refine.remoteness(self.atlas, boxes, scale)[0]
        is_open = refine.is_open(boxes, log_total)
        log_share = np.minimum(np.log(boxes.hi - boxes.lo) - np.log(scale), 0.0).sum(axis=0)
        is_thin = boxes.stuck | (log_share < math.log(MOST_AT_POLES / (1 + is_open.sum())))
        is_unbounded = (boxes.high == np.inf) | (boxes.noise == np.inf)
        # Where poles meet, the budget may end among them. Thin boxes beside those are then guessed too.
        is_crowded = (is_unbounded & is_thin & ~boxes.stuck & (remoteness <= 0)).any()
        guessed = is_open & is_thin & (is_unbounded | is_crowded)
        left = is_open & ~guessed & ~boxes.stuck
        ends = np.log(np.where(self.atlas.integer, LARGEST_INTEGER, FURTHEST)) - np.log(scale)
        self._limit = float(ends[np.isinf(np.ptp(self.density.domain, axis=1))].min(initial=np.inf))
        if left.any():
            self._limit = min(self._limit, float(remoteness[left].min()))
            self._nearest_open = boxes.take(np.flatnonzero(left)[[remoteness[left].argmin()]])
            # Their neighbours are barely closed, and would take the work that the bulk needs.
            is_loose = (boxes.log_gap > log_total + 3 * refine.OPEN) & (boxes.seen_mass < log_total + 6 * refine.OPEN)
            left |= (remoteness >= self._limit) & (is_loose | guessed)
            guessed &= ~left
            self.beyond = self._share(boxes.seen_mass[left])
            if self._limit < math.log(LEAST_REACH) or self.beyond > MOST_BEYOND_FLOATS:
                self._decline_open(self._nearest_open)
            decades = np.floor(np.minimum(self._limit + np.log(scale[:, 0]), np.log(FURTHEST)) / np.log(10))
            for name, decade, (lo, hi) in zip(self.density.names, decades, self.density.domain, strict=True):
                if 10.0**decade < max(hi, -lo):
                    self.reach[name] = float(10.0**decade)
        return boxes.take(~left & ~guessed), boxes.take(guessed)

    def _check_tails(self, budget: int) -> None:
        """Under a power law, the mass falls as much in the second half of the way out, in logarithms, as in the first."""
        if self._limit == np.inf:
            return
        enough = self.log_total + math.log(NEGLIGIBLE * refine.OUTSIDE_BULK) / 2
        shell = (self._limit / 2, 3 * self._limit / 4)
        halfway = self._share(refine.upper_mass_in(self.atlas, self.boxes, self._scale, shell, enough, budget))
        self.beyond += halfway**2 / refine.OUTSIDE_BULK
        if self.beyond <= MOST_BEYOND_FLOATS:
            return
        if self._nearest_open:
            self._decline_open(self._nearest_open)
        raise Declined(
            "the tails are so heavy that some of the mass lies beyond what 64-bit floats can hold, if the total is "
            "finite at all.\nTry a finite --domain, or sample the variables' logarithms."
        )

    def _decline_open(self, box: Boxes) -> None:
        names = self.density.names
        if len(names) > SURELY_CLOSING:
            raise Declined(
                f"{len(names)} variables depend on each other, and their bounds do not close.\n{_USE_METROPOLIS}"
            )
        place = self._place(box)
        raise Declined(
            f"the formula could not be bounded within the budget, for example near {place}: it has too much fine "
            "detail there, large terms that cancel, or an infinite integral.\n"
            "Try a narrower --domain, or `sampler metropolis`."
        )

    def _checked_rounding(self) -> float:
        """The uncertainty in log f, averaged over the mass."""
        boxes = self.boxes
        errors = np.minimum(boxes.noise + EPS * abs(self.log_total), 1.0) * np.exp(boxes.seen_mass - self.log_total)
        across = np.where(self.atlas.integer, np.inf, floats_across(boxes.lo, boxes.hi)).min(axis=0)
        on_one_float = self._share(boxes.seen_mass[across < 8])
        if errors.sum() > MOST_ROUNDING or on_one_float > MOST_ON_ONE_FLOAT:
            place = self.density.place(self.heaviest)
            raise Declined(
                f"64-bit floats lack the precision for this formula near {place}: it is too narrow there, or rounding "
                "leaves log f uncertain.\n"
                "Try a form without huge terms that cancel, or measure the variables from the peak."
            )
        return float(errors.sum())

    def _checked_poles(self) -> list[Estimate]:
        """Mass in the guessed boxes is not known; so that next to them, which is, must be negligible too."""
        guessed, boxes = self.guessed, self.boxes
        if not guessed.count:
            return []
        near_zero = near_and_far(boxes.lo, boxes.hi)[1] < FURTHEST**-0.97
        close = (((floats_across(boxes.lo, boxes.hi) < NEAR_POLE) | near_zero) & ~self.atlas.integer).any(axis=0)
        share = self._share(np.r_[guessed.seen_mass, boxes.seen_mass[close]])
        order = np.argsort(-guessed.seen_mass, kind="stable")
        if share > MOST_AT_POLES:
            worst = guessed.take(order[:1])
            if not worst.stuck[0]:
                self._decline_open(worst)
            raise Declined(
                f"the pole at {divergence.pole_text(self.atlas, worst)} is so strong that {share_text(share)} of "
                "the mass lies closer to it than floats resolve, if the total is finite at all.\n"
                "Try a --domain that stays away from it, or sample the logarithm of the distance."
            )
        poles = order[guessed.stuck[order]][: 16 * LISTED]
        places = [f"next to {divergence.pole_text(self.atlas, guessed.take(poles[[i]]))}" for i in range(len(poles))]
        if len(others := order[~guessed.stuck[order]]):
            places.append(f"slivers such as one near {self._place(guessed.take(others[:1]))}")
        distinct = dict.fromkeys(places)
        return [Estimate(place, share / len(distinct)) for place in distinct]

    def _place(self, box: Boxes) -> str:
        centre = centres(*self.atlas.extent(box), self.atlas.integer)[0][:, 0]
        return self.density.place([float(f"{x:.3g}") for x in centre])


def _acceptance(boxes: Boxes) -> float:
    return math.exp(min(boxes.log_total - log_sum(boxes.upper_mass), 0.0))
