"""What the formula itself says at a law's pole or infinite end: whether an integral is finite, and how much it is."""

import math
import sys
from typing import TYPE_CHECKING

import numpy as np

from sampler_cli.arrays import LARGEST, LARGEST_INTEGER, SMALLEST, Array
from sampler_cli.model import Density
from sampler_cli.model.expression import Expression
from sampler_cli.program.order import in_order
from sampler_cli.survey.laws import RUNGS, TRUSTED_RELATIVE_WIDTH, Law, look

if TYPE_CHECKING:
    from sampler_cli.survey.asymptotics import Asymptote

# A law that decays faster than this is no power that anyone types, and needs no analysis.
STEEP_DECAY = 1e4
# A drift below this is rounding: the law is a plain power.
STEADY = 1e-10
# A measured exponent decides only this far from the threshold, and further by so many times its drift so far.
FAR_FROM_THRESHOLD = 0.05
DRIFT_TOWARDS, DRIFT_AWAY = 4.0, 0.5
# The stretches over which a tail is measured, if it reaches this far in log d.
STRETCHES, SHORTEST_TAIL = 4, 30.0
# Beside a point, f may still be turning into its power law. It is taken as integrable if it is measured this tame.
TAME_DECAY = 0.5
# An upper bound is attained if f comes within this factor of it, as a logarithm, at some of the furthest points.
ATTAINED, FURTHEST_POINTS, FEWEST_ATTAINING = math.log(1e-3), 128, 8
# Distances from a pole, in floats, at which a law is compared with f. Beyond the first, rounding x does no harm.
COMPARED_FLOATS = 2.0 ** np.array([32, 24, 16])
# Mismatches of log f: one that is as good as none, and the most with which a series is still used.
CLOSE, MOST_MISMATCH = 1e-9, 1e-3
# The relative error of a power law that no oscillation would leave by chance.
WELL_MEASURED = 1e-6

_ONE_TERM = ("variable", "*", "inverse", "negate", "**", "exp", "abs", "sqrt")


def asymptote_at(density: Density, law: Law, precise: bool = False) -> "Asymptote | None":
    from sampler_cli.survey.asymptotics import asymptote  # most densities never need it

    anchor = law.side * math.inf if law.is_tail else law.anchor
    return asymptote(density.model.expression, density.variable.name, anchor, law.side, precise)


@np.errstate(all="ignore")
def converges(density: Density, law: Law, moment: int = 0) -> bool | None:
    """Whether the integral of d**moment times f is finite there. None if that is undecided."""
    if law.decay(moment) > STEEP_DECAY:
        return True
    is_power = not moment and abs(law.drift) < STEADY and not law.mismatch
    if is_power and law.decay() > FAR_FROM_THRESHOLD and not _may_hide_a_term(density.model.expression):
        return True
    if series := asymptote_at(density, law):
        verdict = series.converges(moment)
        if verdict is None and series.is_upper_bound and _is_attained(density, law, series):
            verdict = series.converges(moment, attained=True)
        if verdict is not None:
            return verdict
    verdict = _by_measure(law, moment)
    return _over_decades(density, law, moment) if verdict is None and law.is_tail else verdict


def _may_hide_a_term(expression: Expression) -> bool:
    """Whether a term too faint to be measured could outgrow the rest. In a polynomial divisor, it only lowers f."""
    parts = in_order(
        [expression], lambda part: () if part.kind == "inverse" and _is_polynomial(*part.args) else part.args
    )
    return any(part.variables and part.kind not in _ONE_TERM and part.text not in _ONE_TERM for part in parts)


def _is_polynomial(expression: Expression) -> bool:
    return all(
        part.kind in ("+", "*", "variable") or (part.kind == "**" and part.args[1].kind == "number")
        for part in in_order([expression])
        if part.variables
    )


def _is_attained(density: Density, law: Law, series: "Asymptote") -> bool:
    """Whether f keeps coming back to its upper bound, as sin(x)**2 does and sin(pi*k)**2 does not."""
    furthest = math.log(LARGEST_INTEGER if density.variable.discrete else LARGEST) - 1
    ladder = np.linspace(0.0 if density.variable.discrete else math.log(SMALLEST), furthest, 1024)
    rungs = look(density, 0.0 if law.is_tail else law.anchor, law.side, ladder if law.is_tail else ladder[::-1])
    may_be_near = _is_near(rungs.high, series.log_bounds(rungs.log_d, -1)[1])
    # Where terms cancel, f has no digits left to trust, but is still known to be far below the bound.
    is_decided = rungs.trusted | ~may_be_near
    return bool(np.count_nonzero(may_be_near[is_decided][-FURTHEST_POINTS:]) >= FEWEST_ATTAINING)


def _is_near(logs: Array, bound: Array) -> Array:
    return np.asarray(logs > bound + ATTAINED - TRUSTED_RELATIVE_WIDTH * np.abs(bound))


def _by_measure(law: Law, moment: int) -> bool | None:
    """A logarithm beside a power shifts its exponent by the drift times log d."""
    decay = law.decay(moment)
    if decay < 0 and law.mismatch:  # it was fitted to upper bounds, which may just be loose
        return None
    if abs(decay) > STEEP_DECAY or (decay > TAME_DECAY and not law.is_tail):
        return decay > 0
    moves_away = law.drift * (law.exponent + moment) > 0
    unsteadiness = (DRIFT_AWAY if moves_away else DRIFT_TOWARDS) * abs(law.drift) * max(1.0, abs(law.log_distance))
    return decay > 0 if abs(decay) > FAR_FROM_THRESHOLD + unsteadiness else None


def _over_decades(density: Density, law: Law, moment: int) -> bool | None:
    """An exponent that swings from place to place may be steady over long stretches of the tail's outer half."""
    if law.log_distance < SHORTEST_TAIL:
        return None
    rungs = look(density, law.anchor, law.side, np.linspace(0.5, 1.0, STRETCHES * RUNGS) * law.log_distance)
    levels = np.where(rungs.trusted, rungs.logs + (moment + 1) * rungs.log_d, -np.inf)
    decays = -np.diff(levels.reshape(STRETCHES, -1).max(axis=1)) / (law.log_distance / 2 / STRETCHES)
    is_far = np.abs(decays).min() > FAR_FROM_THRESHOLD + DRIFT_TOWARDS * np.ptp(decays)
    return bool(decays[0] > 0) if is_far else None


@np.errstate(all="ignore")
def sharpened(density: Density, law: Law) -> Law:
    """The law with the formula's series, if that agrees with f. For a pole, it says how far that holds."""
    if law.series or law.decay() > STEEP_DECAY:
        return law
    series = asymptote_at(density, law, precise=True)
    candidate = law._replace(series=series)
    if law.is_tail:  # a series measures from zero
        candidate = candidate._replace(anchor=0.0, reach=min(law.side * law.anchor + law.reach, LARGEST))
    better = _compared(density, candidate) if series and candidate.reach > 0 else None
    # A coefficient that is known only as a range may be plain to measure.
    if better and not (law.relative_error() < WELL_MEASURED < better.relative_error()):
        return better
    return _compared(density, law) or law


def _compared(density: Density, law: Law) -> Law | None:
    """The law with its mismatch, at the furthest distance where it has none to speak of. None if it fails."""
    ladder = np.log(COMPARED_FLOATS * max(math.ulp(law.anchor), sys.float_info.min))
    ladder = ladder[(ladder > law.log_distance) & (not law.is_tail)]
    if law.series:  # a power law was fitted there, so would pass in any case
        ladder = np.append(ladder, law.log_distance)
    if not len(ladder):
        return None
    rungs = look(density, law.anchor, law.side, ladder)
    low, high = law.series.log_bounds(rungs.log_d, -1) if law.series else [law.log_height(rungs.log_d)] * 2
    if not _is_near(rungs.logs, high).any():
        return None
    outside = np.maximum(low - rungs.logs, rungs.logs - high)
    outside = np.where(rungs.trusted & (rungs.logs > -np.inf), np.nan_to_num(outside, nan=np.inf), -np.inf).max(axis=1)
    mismatches = np.where(outside > -np.inf, np.maximum(outside, 0.0), np.inf)
    best = np.argmin(np.maximum(mismatches, CLOSE))
    if mismatches[best] > (MOST_MISMATCH if law.series else CLOSE):
        return None
    law = law._replace(mismatch=float(mismatches[best]), holds_within=0.0 if law.is_tail else math.exp(ladder[best]))
    return law if law.log_mass(law.reach) < np.inf else None
