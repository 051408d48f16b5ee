"""What only a mass function can get wrong: one negative value far out, or steps beyond exact arithmetic."""

import math

import numpy as np

from sampler_cli.arrays import log_sum
from sampler_cli.errors import Declined
from sampler_cli.model import Density, Flag
from sampler_cli.survey.cells import Cells

# Values to spend on integers whose sign the bounds leave open.
MOST_TRIED = 2**13
# The share of the mass that may rest on steps that could not be settled.
MOST_UNSETTLED = 1e-13


def check_integers(density: Density, cells: Cells) -> None:
    _try_doubtful_signs(density, cells)
    _decline_unsettled(density, cells)


def _try_doubtful_signs(density: Density, cells: Cells) -> None:
    """Refinement follows the mass, and would pass over a negative value where there is next to none."""
    doubtful = cells.take(cells.has(Flag.MAYBE_FAULTY) & (cells.b - cells.a > 1))
    if not len(doubtful.a):
        return
    doubtful = doubtful.take(np.argsort(np.abs(doubtful.point), kind="stable"))
    ends = np.cumsum(doubtful.b - doubtful.a)
    places = np.arange(min(ends[-1], MOST_TRIED // density.program.width() + 1))
    i = np.searchsorted(ends, places, side="right")
    density.log_at(doubtful.b[i] - (ends[i] - places))  # it refuses a negative value


def _decline_unsettled(density: Density, cells: Cells) -> None:
    """A step that is out of reach does no harm where the mass is negligible."""
    vague = cells.take(cells.blind & (cells.point_high < np.inf))
    vague = vague.take(np.isnan(density.log_at(vague.point))) if len(vague.a) else vague
    upper = vague.point_high + vague.log_width
    if log_sum(upper) > log_sum(cells.seen_mass) + math.log(MOST_UNSETTLED):
        raise Declined(
            f"at {density.place([vague.point[upper.argmax()]])}, floor, ceil, mod or a test is out of reach "
            "of exact arithmetic, and rounding would decide it.\nTry a narrower --domain."
        )
