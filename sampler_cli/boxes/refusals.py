"""Why there is no cover, other than a negative density or an infinite integral: each cause with what to try."""

import numpy as np

from sampler_cli.arrays import EPS
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import FURTHEST, Boxes, across_pole, centres, floats_across
from sampler_cli.errors import BadInput, Declined
from sampler_cli.survey.survey import MOST_ROUNDING
from sampler_cli.words import number_text, share_text, simplest_between

# In more variables than this, boxes that do not close are put down to their number.
SURELY_CLOSING = 4
# Boxes of fewer floats across than this may hold so much of the mass.
COARSE, MOST_IN_COARSE = 8, 0.01
# Rounding a row to floats may move log f by so much, as the mean over so many points.
MOST_DRIFT, DRIFT_POINTS = 0.01, 1024
# A pole's place is rounded within this many floats, or this distance from zero.
FLOATS_OF_SLACK, NEARLY_ZERO = 64, FURTHEST**-0.8


def centre_text(atlas: Atlas, box: Boxes) -> str:
    centre = atlas.shear.variables_at(centres(*atlas.extent(box), atlas.integer)[0])[:, 0]
    return atlas.shear.original.place([float(f"{x:.3g}") for x in centre])


def pole_text(atlas: Atlas, box: Boxes) -> str:
    """Where a box lies, by the sides that floats cannot make shorter."""
    names = list(atlas.density.names)
    if number := int(box.chart[0]):
        chart = atlas.charts[number - 1]
        names[chart.row] = repr(chart.u)
    values = []
    for row in np.flatnonzero(across_pole(box, atlas.integer)):
        lo, hi = float(box.lo[row, 0]), float(box.hi[row, 0])
        slack = FLOATS_OF_SLACK * np.spacing(max(hi, -lo)) + NEARLY_ZERO
        values.append(f"{names[row]} = {number_text(simplest_between(lo - slack, hi + slack))}")
    return ", ".join(values) or centre_text(atlas, box)


def too_many(count: int) -> Declined:
    return Declined(
        f"{count} variables depend on each other, which is too many for bounds to close.\n"
        "Try `sampler metropolis` with the same options."
    )


def unbounded(atlas: Atlas, box: Boxes) -> Declined:
    if len(box.lo) > SURELY_CLOSING:
        return too_many(len(box.lo))
    return Declined(
        f"the formula could not be bounded within the budget, for example near {centre_text(atlas, box)}: it has too "
        "much fine detail there, large terms that cancel, or an infinite integral.\n"
        "Try a narrower --domain, or `sampler metropolis`."
    )


def too_heavy() -> Declined:
    return Declined(
        "the tails are so heavy that some of the mass lies beyond what 64-bit floats can hold, if the total is "
        "finite at all.\nTry a finite --domain, or sample the variables' logarithms."
    )


def too_strong(atlas: Atlas, box: Boxes, share: float) -> Declined:
    return Declined(
        f"the pole at {pole_text(atlas, box)} is so strong that {share_text(share)} of the mass lies closer to it "
        "than 64-bit floats resolve, if the total is finite at all.\n"
        "Try a --domain that stays away from it, or sample the logarithm of the distance."
    )


def refuse_nothing(boxes: Boxes) -> None:
    if boxes.log_total > -np.inf:
        return
    if (boxes.high == -np.inf).all():
        raise BadInput(
            "the density is zero, or has no real value, throughout the domain.\nCheck its conditions, and the --domain."
        )
    if len(boxes.lo) > SURELY_CLOSING:
        raise too_many(len(boxes.lo))
    raise Declined(
        "no point was found where the density is above zero. If it lies on a curve or a surface, it has no volume.\n"
        "Check its conditions, or try a narrower --domain."
    )


def checked_rounding(atlas: Atlas, boxes: Boxes) -> float:
    """The uncertainty in log f, averaged over the mass."""
    noise = np.minimum(boxes.noise + EPS * abs(boxes.log_total), 1.0)
    rounding = boxes.share(boxes.seen_mass + np.log(noise))
    is_coarse = ((floats_across(boxes.lo, boxes.hi) < COARSE) & ~atlas.integer).any(axis=0)
    if rounding > MOST_ROUNDING or boxes.share(boxes.seen_mass[is_coarse]) > MOST_IN_COARSE:
        raise _imprecise(atlas.place(atlas.heaviest_point(boxes)))
    return rounding


def checked_drift(atlas: Atlas, boxes: Boxes) -> float:
    """How far log f moves, on average, when points of a shear's coordinates are rounded to values of the variables."""
    shear, density = atlas.shear, atlas.shear.original
    if shear.matrix is None:
        return 0.0
    masses = np.exp(boxes.seen_mass - boxes.log_total).cumsum()
    some = boxes.take(masses.searchsorted((np.arange(DRIFT_POINTS) + 0.5) / DRIFT_POINTS * masses[-1]))
    some = some.take(some.chart == 0)
    u = centres(some.lo, some.hi, atlas.integer)[0]
    x = shear.variables_at(u)
    drifts = np.fmin(np.abs(density.log_at(*x) - (shear.whole or shear).density.log_at(*u)), 1.0)
    if (drift := drifts.sum() / DRIFT_POINTS) > MOST_DRIFT:
        raise _imprecise(density.place(x[:, drifts.argmax()]))
    return float(drift)


def _imprecise(place: str) -> Declined:
    return Declined(
        f"64-bit floats lack the precision for this formula near {place}: it is too narrow there, or rounding "
        "leaves log f uncertain.\n"
        "Try a form without huge terms that cancel, or measure the variables from the peak."
    )
