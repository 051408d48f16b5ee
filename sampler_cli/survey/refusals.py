"""What is not a density: negative somewhere, zero throughout, or of infinite mass. Each with its likely mend."""

import math
from collections.abc import Iterable

import numpy as np

from sampler_cli.arrays import first_true, log_sum, runs
from sampler_cli.errors import BadInput, Declined
from sampler_cli.model import Density, Flag
from sampler_cli.survey.cells import Cells, beside, split
from sampler_cli.survey.laws import Law
from sampler_cli.survey.limits import asymptote_at, converges
from sampler_cli.survey.refine import faults, open_gaps
from sampler_cli.survey.support import Stretch, stretch, trimmed_runs
from sampler_cli.words import number_text, simplest_between, stretch_text

# A domain is offered for a negative formula only if it keeps all but this share of the positive mass.
LOST_SHARE = 1e-3
# Each round narrows the ends of a negative stretch 32-fold, for the few ends nearest to zero.
SHARPENING_ROUNDS, SHARPENED_ENDS = 12, 8
# An exponent beyond this is not a power law.
STEEPEST_POWER = 100
# One below this is worded as none.
LEVEL_POWER = 1e-3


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
    """Refuse an infinite integral, and decline one that may be."""
    finite = converges(density, law)
    if finite:
        return
    name = density.variable.name
    total = "sum" if density.variable.discrete else "integral"
    where = f"as {name} goes to {law.side * math.inf}" if law.is_tail else f"at {density.place([law.anchor])}"
    advice = "Try a finite --domain LO:HI" if law.is_tail else "Try a --domain that stays away from it."
    if finite is None:
        raise Declined(
            f"it is undecided whether the {total} is finite: {where}, "
            f"neither the formula nor its values in 64-bit floats settle that.\n{advice}"
        )
    power, is_plain = _power(density, law)
    like = f"**{number_text(power)}" if is_plain else f"**{number_text(power)} times a slower factor"
    cause = f"the {total} is infinite: {where} the density"
    if not law.is_tail:
        how = f"like distance{like}" if power > -STEEPEST_POWER else "faster than any power"
        raise NotADensity(f"{cause} has a pole that grows {how}.", advice, _halves(density, law.anchor, law.anchor))
    domains = _halves(density)
    if (density.over_boxes(*[[np.array([0.0, 1.0])]] * 2).high == -np.inf).all():
        domains.append((0.0, 1.0))  # a formula that vanishes at 0 and 1 is likely a beta density
    if power > STEEPEST_POWER:
        advice = "Is a minus sign missing? If not, give both ends with --domain LO:HI"
        raise NotADensity(f"{cause} grows without bound.", advice, domains)
    if abs(power) < LEVEL_POWER:
        trend = "levels off" if is_plain else "changes more slowly than any power"
    else:
        trend = f"{'grows' if power > 0 else 'falls'} like |{name}|{like}"
    need = "which is too slow" if power == -1 and not is_plain else f"and it must fall faster than 1/|{name}|"
    raise NotADensity(f"{cause} {trend}, {need}.", advice, domains)


def _power(density: Density, law: Law) -> tuple[float, bool]:
    """The power of the distance that f follows, and whether that is all."""
    series = asymptote_at(density, law)
    if series and series.converges(attained=True) is False and not math.isnan(series.power):
        return series.power, series.is_plain_power
    return float(number_text(law.exponent - 1, 3)), True
