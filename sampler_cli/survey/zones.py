"""Settling the cells that arithmetic could not bound, and the tails beyond the last cell."""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import LARGEST, LARGEST_INTEGER, Array, log_sum, runs
from sampler_cli.errors import Declined
from sampler_cli.model import Density, Flag
from sampler_cli.survey.cells import BLIND_RELATIVE_WIDTH, EXTRAPOLATED, PROBED, Cells, cut_at
from sampler_cli.survey.laws import TRUSTED_WIDTH, Law, fit_law, vanishing_law
from sampler_cli.survey.limits import asymptote_at, converges, sharpened
from sampler_cli.survey.refine import TARGET_GAP, open_gaps
from sampler_cli.words import number_text

# Blind cells whose upper bounds hold less of the mass than this, as a logarithm, are left as they are.
NEGLIGIBLE = math.log(1e-13)
# Below this, log f at the last float falls faster than any power that a user would type.
NO_TAIL = -1e20
# A tail is probed only beyond the point where this share of the mass is left.
PROBED_SHARE = 1e-3
MOST_ZONES = 200
# Next to blind cells, a law is more accurate than values that are this uncertain.
NOISY = 1e-4
# A zone of at most this many floats is a point; a wider one is a stretch where the formula cannot be evaluated.
FLOATS_IN_POLE = 4096
# An exponent that drifts less than this belongs to a real power law.
STEADY_DRIFT = 1e-2
# A rise of log f from one float to the next that may be the foot of a pole.
FOOT_OF_POLE = 0.01
# Rounding may leave an end this many floats short of the pole that it was meant to be.
FLOATS_PAST = 2
# So many floats beside a strong pole get their mass from its law. Further out, f at a float is close to its mean.
FLOATS_APART = 64


class Zone(NamedTuple):
    law: Law
    cells: slice  # those that it covers; none, for a tail that begins beyond the last cell


def probe_tails(density: Density, cells: Cells) -> Cells:
    """Where bounds stay loose all the way out along a tail whose values fall steadily, go by those values."""
    log_total = log_sum(cells.seen_mass)
    gaps = open_gaps(cells, log_total, density.variable.discrete)
    if gaps.sum() <= TARGET_GAP or not math.isfinite(log_total):
        return cells
    high, flags, share = cells.high.copy(), cells.flags.copy(), np.exp(cells.seen_mass - log_total)
    for side in (-1, 1):
        order = np.arange(len(gaps))[::side]
        tail = order[np.cumsum(share[order]) > 1 - PROBED_SHARE]
        loose = (cells.high + cells.log_width > log_total)[tail] & ~cells.blind[tail]
        if np.count_nonzero(loose) < 16 or not (loose[-1] or cells.blind[tail[-1]]):
            continue
        seen = tail[~cells.blind[tail]]
        if (cells.point_low[seen[1:]] <= cells.point_high[seen[:-1]]).all():
            high[seen[1:]] = np.minimum(high[seen[1:]], cells.point_high[seen[:-1]])
            flags[seen[1:]] |= np.where(high[seen[1:]] < cells.high[seen[1:]], PROBED, 0)
    return cells._replace(high=high, flags=flags)


def find_zones(density: Density, cells: Cells) -> list[Zone]:
    log_total, count = log_sum(cells.seen_mass), len(cells.a)
    unknown = cells.blind | (cells.high == np.inf)
    upper = np.where(unknown, cells.high + cells.log_width, -np.inf)
    noisy = cells.rounding > NOISY + BLIND_RELATIVE_WIDTH * np.abs(cells.point_high)
    unknown_runs = [run for run in runs(unknown | noisy) if log_sum(upper[run]) > min(log_total + NEGLIGIBLE, LARGEST)]
    zones = []
    for side, end in zip((-1, 1), density.variable.domain, strict=True):
        last = count - 1 if side > 0 else 0
        if math.isinf(end) and cells.high[last] > NO_TAIL:
            run = next((run for run in unknown_runs if run.start <= last < run.stop), None)
            unknown_runs = [other for other in unknown_runs if other is not run]
            zones.append(_tail_zone(density, cells, side, run or slice(*[count * (side > 0)] * 2)))
    if density.variable.discrete:  # integers have no poles between them
        return zones
    if unknown_runs and not all(converges(density, zone.law) for zone in zones):  # that is the cause to name
        return zones
    if len(unknown_runs) > MOST_ZONES:
        raise Declined(
            f"the formula has over {MOST_ZONES} places where it is infinite or lost in rounding, such as "
            f"{density.place([min((cells.a[run.start] for run in unknown_runs), key=abs)])}.\nTry a narrower --domain."
        )
    for run in unknown_runs:
        zones += _pole_zones(density, cells, run)
    return zones + _poles_past_the_ends(density, cells, zones)


def _poles_past_the_ends(density: Density, cells: Cells, zones: list[Zone]) -> list[Zone]:
    """tan(x) is finite at the float pi/2, but whoever ends the domain there means its pole."""
    found = []
    for side, end, i in zip((1, -1), density.variable.domain, (0, len(cells.a) - 1), strict=True):
        is_free = math.isfinite(end) and len(cells.a) > 1 and not any(run.start <= i < run.stop for _, run in zones)
        if not (is_free and cells.point_high[i] > cells.point_high[i + side] + FOOT_OF_POLE):
            continue
        width = float(cells.b[i] - cells.a[i])
        law = _pole_law(density, end, side, width) if width <= math.ulp(end) else None
        series = law and asymptote_at(density, law)
        if law and series and series.power < 0:
            at_end, inside = density.log_at(end + side * FLOATS_PAST * math.ulp(end) * np.arange(2))
            if at_end - inside > -series.power * math.log(2):  # the distance to the pole has at least doubled
                found.append(Zone(law, slice(i, i + 1)))
    return found


def _edges(cells: Cells) -> Array:
    return np.append(cells.a, cells.b[-1])


def _found(law: Law | None, density: Density, x: float) -> Law:
    if law is None:
        raise Declined(
            f"64-bit floats lack the precision for this formula near {density.place([x])}: it overflows or cancels.\n"
            "Try a --domain that stops short of that, or a form with no difference of nearly equal terms."
        )
    return law


def _tail_law(density: Density, anchor: float, side: int, edge: float, bulk: float) -> Law | None:
    reach = side * (edge - anchor)
    return fit_law(density, anchor, side, reach, bulk) if reach > bulk else None


def _tail_zone(density: Density, cells: Cells, side: int, run: slice) -> Zone:
    """Distances are from the peak. If the mass lies far out, as when it diverges, they are from zero."""
    edge, peak = float(_edges(cells)[run.start if side > 0 else run.stop]), int(np.argmax(cells.seen_mass))
    anchor, bulk = float(cells.point[peak]), float(cells.b[peak] - cells.a[peak])
    bulk_from_zero = max(1.0, side * density.variable.domain[side < 0])
    if (side * (edge - anchor) < 1e3 * bulk and abs(edge) >= LARGEST_INTEGER) or abs(edge - anchor) == math.inf:
        anchor, bulk = 0.0, bulk_from_zero
    fitted = _tail_law(density, anchor, side, edge, bulk)
    if not fitted and (from_zero := _tail_law(density, 0.0, side, edge, bulk_from_zero)):
        fitted = from_zero if converges(density, from_zero) is False else None  # so that the refusal names the cause
    law = _found(fitted, density, edge)
    if _bounds_only_rounding(density, cells, law):
        law = _from_last_values(density, cells, law, bulk)
    if run.stop > run.start:  # where f drops to zero, or falls faster than a power, its bound at the edge says more
        first = run.start if side > 0 else run.stop - 1
        log_d = math.log(abs(cells.point[first] - anchor))
        steeper = (cells.point_high[first] + log_d - law.log_level) / (log_d - law.log_distance)
        if -math.inf < steeper < law.exponent - 1:
            law = law._replace(exponent=float(steeper), drift=float(steeper - law.exponent))
    return Zone(law, run)


def _bounds_only_rounding(density: Density, cells: Cells, law: Law) -> bool:
    """Whether it was fitted to bounds on a difference, such as F(k + 1) - F(k), that has cancelled or underflowed."""
    if not law.mismatch or cells.point_low[-(law.side > 0)] > -np.inf:
        return False
    if law.decay() <= 0 and law.log_level < log_sum(cells.seen_mass) + NEGLIGIBLE:
        return True
    series = asymptote_at(density, law)
    return series is not None and not series.is_upper_bound


def _from_last_values(density: Density, cells: Cells, law: Law, bulk: float) -> Law:
    if (series := asymptote_at(density, law)) and series.is_zero:  # as where a step up and a step down have cancelled
        return vanishing_law(law.anchor, law.side, True, law.reach)
    low, high, _ = density.over_boxes([cells.point], [cells.point])
    is_seen = high - low < TRUSTED_WIDTH
    reach = float(np.max(law.side * (cells.point[is_seen] - law.anchor), initial=0.0))
    earlier = fit_law(density, law.anchor, law.side, reach, bulk) if reach > bulk else None
    return earlier._replace(reach=law.reach) if earlier and not earlier.vanishes else law


def _pole_law(density: Density, anchor: float, side: int, reach: float) -> Law | None:
    room = min(abs(density.variable.domain[side > 0] - anchor), LARGEST / 4)
    return fit_law(density, anchor, side, reach, room) if room > reach else None


def _anchor(density: Density, edges: Array, closed: dict[int, bool], is_narrow: bool) -> float:
    """Where the trouble lies. `closed` says on which sides of the zone the support ends."""
    if edges[0] <= 0 <= edges[-1] and (is_narrow or not any(closed.values())):
        return 0.0
    guess = edges[0] if closed[-1] else edges[-1] if closed[1] else edges[0] / 2 + edges[-1] / 2
    infinite = edges[density.log_at(edges) == np.inf] if is_narrow else []
    return float(min(infinite, key=lambda x: abs(x - guess), default=guess))


def _pole_zones(density: Density, cells: Cells, run: slice) -> list[Zone]:
    """One law on each side of the anchor."""
    edges, zero = _edges(cells)[run.start : run.stop + 1], np.r_[True, cells.has(Flag.ZERO), True]
    closed = {-1: zero[run.start], 1: zero[run.stop + 1]}
    is_narrow = edges[-1] - edges[0] <= FLOATS_IN_POLE * math.ulp(edges[0])
    guess = _anchor(density, edges, closed, is_narrow)
    if all(closed.values()):  # rounding dust in the midst of zeros
        is_dust = is_narrow or (cells.point_low[run].max() == -np.inf and cells.point_high[run].max() < np.inf)
        dust = vanishing_law(guess, 1, False, edges[-1] - guess) if is_dust else None
        return [Zone(_found(dust, density, guess), run)]
    middle = int(np.argmin(np.abs(edges - guess)))
    anchor, zones = float(edges[middle]), []
    for side, part in ((-1, slice(run.start, run.start + middle)), (1, slice(run.start + middle, run.stop))):
        reach = float(abs(edges[-(side > 0)] - anchor))
        if not reach and is_narrow and not closed[side]:  # a pole between two floats has a second side too
            reach = abs(math.nextafter(anchor, side * math.inf) - anchor)
        if not reach:
            continue
        law = vanishing_law(anchor, side, False, reach) if closed[side] else _pole_law(density, anchor, side, reach)
        if law and law.decay() <= 0 and anchor and not is_narrow and abs(law.drift) > STEADY_DRIFT:
            law = None  # not a pole, but the flank of a peak that rounding hides
        zones.append(Zone(_found(law, density, anchor), part))
    return zones


def sharpen(density: Density, zones: list[Zone], log_least: float) -> list[Zone]:
    """Sharpen each law that may get more than this mass wrong, or has more than that on the float beside its pole."""

    def matters(law: Law) -> bool:
        if law.is_pole and law.log_mass(math.ulp(law.anchor)) > log_least:
            return True
        return not law.vanishes and bool(law.log_mass(law.reach) + np.log(law.relative_error()) > log_least)

    return [Zone(sharpened(density, law) if matters(law) else law, run) for law, run in zones]


def widen_poles(density: Density, cells: Cells, zones: list[Zone]) -> tuple[Cells, list[Zone]]:
    """Beside a pole whose law is known to hold, give each float a cell, and the law those cells."""
    edges = _edges(cells)
    stretches = [(edges[run.start], edges[run.stop]) for _, run in zones]
    laws = [law for law, _ in zones]
    floats = []
    for i, law in enumerate(laws):
        near = law.anchor + law.side * math.ulp(law.anchor) / 2 * np.arange(2 * FLOATS_APART + 1)
        reach = abs(float(near[-1]) - law.anchor)
        if law.is_pole and law.reach < reach < law.holds_within:
            laws[i] = law._replace(reach=reach)
            stretches[i] = (near.min(), near.max())
            floats.append(near)
    if not floats:
        return cells, zones
    cells = cut_at(density, cells, np.concatenate(floats))
    parts = [slice(*np.searchsorted(_edges(cells), stretch).tolist()) for stretch in stretches]
    return cells, list(map(Zone, laws, parts))


def extrapolate(cells: Cells, zones: list[Zone]) -> Cells:
    """Give each cell of a zone the mass that its law puts there. A mere fit may not exceed the upper bound."""
    low, high, flags = cells.low.copy(), cells.high.copy(), cells.flags.copy()
    for law, run in zones:
        if run.stop == run.start:
            continue
        totals = law.log_masses(np.abs(np.append(cells.a[run], cells.b[run.stop - 1]) - law.anchor))
        mass = np.maximum(totals[:-1], totals[1:]) + np.log(-np.expm1(np.fmin(-np.abs(np.diff(totals)), 0.0)))
        height = mass - np.log(cells.b[run] - cells.a[run])
        low[run] = high[run] = height if law.holds_within else np.minimum(height, cells.high[run])
        flags[run] |= EXTRAPOLATED
    return cells._replace(low=low, high=high, flags=flags)


def zone_text(name: str, law: Law) -> str:
    if law.is_tail:
        return f"{name} {'>' if law.side > 0 else '<'} {number_text(law.anchor + law.side * law.reach, 2)}"
    if law.reach <= FLOATS_APART * math.ulp(law.anchor):
        return f"next to {name} = {number_text(law.anchor)}"
    return f"{name} within {number_text(law.reach, 1)} of {number_text(law.anchor)}"
