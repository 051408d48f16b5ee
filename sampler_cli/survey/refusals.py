"""What is not a density: negative somewhere, zero throughout, or of infinite mass. Each with its likely mend."""

import math
from collections.abc import Iterable

import numpy as np

from sampler_cli.arrays import first_true, log_sum, runs
from sampler_cli.errors import BadInput, Declined
from sampler_cli.model import Density, Flag
from sampler_cli.survey.cells import Cells, beside, split
from sampler_cli.survey.laws import Law
from sampler_cli.survey.refine import faults, open_gaps
from sampler_cli.survey.support import Stretch, stretch, trimmed_runs
from sampler_cli.words import number_text, simplest_between, stretch_text

# A domain is offered for a negative formula only if it keeps all but this share of the positive mass.
LOST_SHARE = 1e-3
# Each round narrows the ends of a negative stretch 32-fold, for the few ends nearest to zero.
SHARPENING_ROUNDS, SHARPENED_ENDS = 12, 8
# An exponent beyond this is not a power law.
STEEPEST_POWER = 100


class NotADensity(BadInput):
    """Whoever catches this may try the `domains`, and offer one that works in place of the `advice`."""

    def __init__(self, cause: str, advice: str, domains: Iterable[Stretch] = ()) -> None:
        super().__init__(f"{cause}\n{advice}".strip())
        self.cause, self.domains = cause, list(domains)


def _halves(density: Density, below: float = 0.0, above: float = 0.0) -> list[Stretch]:
    lo, hi = density.variable.domain
    return [(above, hi), (lo, below)]


def refuse_faults(density: Density, cells: Cells) -> None:
    if not faults(density, cells).any():
        return
    cells = _sharpened(density, cells)
    faulty, positive = faults(density, cells), cells.point_low > -np.inf
    stretches = [
        stretch(density, cells, run)
        for run in runs(~positive & cells.has(Flag.MAYBE_FAULTY) | faulty)
        if faulty[run].any()
    ]
    lo, hi = min(stretches, key=lambda ends: max(ends[0], -ends[1]))  # the nearest to zero
    example = _plain_point(lo, hi, density.variable.discrete)
    if not density.over_boxes(*[np.array([[example]])] * 2).flags[0] & Flag.FAULTY:
        example = cells.point[faulty][np.argmin(np.abs(cells.point[faulty] - example))]
    cause = density.fault_at(
        [example], "" if density.variable.discrete else f" for {stretch_text(density.variable.name, lo, hi)}"
    )
    least = log_sum(cells.seen_mass) - LOST_SHARE
    whole = [
        stretch(density, cells, run)
        for run in trimmed_runs(~faulty, positive)
        if log_sum(cells.seen_mass[run]) >= least
    ]
    advice = "" if "\n" in cause else "Check its signs, or narrow the --domain."
    raise NotADensity(cause, advice, whole + _halves(density)[: hi <= 0])


def _sharpened(density: Density, cells: Cells) -> Cells:
    """Close in on where the faulty stretches end."""
    for _ in range(SHARPENING_ROUNDS):
        faulty = cells.point_flags & Flag.FAULTY != 0
        border = np.logical_or(*(side != faulty for side in beside(faulty, False)))
        undecided = (
            cells.has(Flag.MAYBE_FAULTY) & ~cells.has(Flag.FAULTY) & ~cells.indivisible(density.variable.discrete)
        )
        chosen = np.flatnonzero(undecided & (border | (cells.point_flags & Flag.MAYBE_FAULTY == 0)))
        if not len(chosen):
            break
        pieces = np.ones(len(faulty), np.intp)
        pieces[chosen[np.argsort(np.abs(cells.point[chosen]), kind="stable")[:SHARPENED_ENDS]]] = 32
        cells, _ = split(density, cells, pieces)
    return cells


def _plain_point(lo: float, hi: float, discrete: bool) -> float:
    """A round number well inside a stretch."""
    lo, hi = (min(hi, 0.0) - 2 if math.isinf(lo) else lo), (max(lo, 0.0) + 2 if math.isinf(hi) else hi)
    point = simplest_between(0.7 * lo + 0.3 * hi, 0.3 * lo + 0.7 * hi)
    return float(round(point)) if discrete else point


def refuse_nothing(density: Density, cells: Cells) -> None:
    """Refuse a formula that has no finite, positive value; or a mass function with any infinite one."""
    if (i := first_true(cells.low == np.inf)) is not None:
        k = cells.a[i]
        cause = f"the formula is infinite or 0/0 at {density.place([k])}, so its sum is not finite."
        raise NotADensity(cause, "Give that point a value with where(...).", _halves(density, k - 1, k + 1))
    if log_sum(cells.seen_mass) > -np.inf or (cells.low[cells.high < np.inf] > -np.inf).any():
        return
    if (cells.point_high == np.inf).any():
        raise Declined("the formula is infinite, 0/0 or too large even for its logarithm to be a 64-bit float.")
    if cells.has(Flag.UNREAL).all():
        raise NotADensity("the formula has no real value anywhere in the domain.", "Check its roots and logarithms.")
    if (cells.point_flags & Flag.MAYBE_ZERO == 0).any() and not density.variable.discrete:
        raise Declined("the density is too small, or too narrow, even for its logarithm to be a 64-bit float.")
    if open_gaps(cells, -np.inf, density.variable.discrete).any():
        raise Declined("no point was found where the density is above zero.\nTry a narrower --domain.")
    raise NotADensity(
        "the density is zero throughout the domain, to the precision of floats.",
        "Check its conditions, and the --domain.",
    )


def refuse_divergence(density: Density, law: Law) -> None:
    if not law.diverges:
        return
    name, power = density.variable.name, law.exponent - 1
    verdict = f"the {'sum' if density.variable.discrete else 'integral'} is infinite"
    if not law.is_tail:
        like = f"like distance**{number_text(power, 3)}" if power > -STEEPEST_POWER else "faster than any power"
        cause = f"{verdict}: at {density.place([law.anchor])} the density has a pole that grows {like}."
        raise NotADensity(cause, "Try a --domain that stays away from it.", _halves(density, law.anchor, law.anchor))
    # A formula that vanishes at 0 and 1 is likely a beta density.
    is_beta = (density.over_boxes(*[[np.array([0.0, 1.0])]] * 2).high == -np.inf).all()
    domains = _halves(density) + [(0.0, 1.0)] * bool(is_beta)
    if power > STEEPEST_POWER:
        how, advice = "grows without bound", "Is a minus sign missing? If not, give both ends with --domain LO:HI"
    else:
        trend = f"{'grows' if power > 0 else 'falls'} like |{name}|**{number_text(power, 3)}"
        trend = "levels off" if abs(power) < 1e-3 else trend
        how, advice = f"{trend}, and it must fall faster than 1/|{name}|", "Try a finite --domain LO:HI"
    raise NotADensity(f"{verdict}: as {name} goes to {'-' * (law.side < 0)}inf the density {how}.", advice, domains)
