"""Settling the cells that arithmetic could not bound, and the tails beyond the last cell."""

import math
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, log_sum, runs
from sampler_cli.density import Density, Flag
from sampler_cli.errors import Declined
from sampler_cli.survey.cells import EXTRAPOLATED, PROBED, Cells
from sampler_cli.survey.laws import Law, pole_law, tail_law
from sampler_cli.survey.refine import TARGET_GAP, open_gaps
from sampler_cli.words import number_text

# Blind cells whose upper bounds hold less of the mass than this, as a logarithm, are left as they are.
NEGLIGIBLE = math.log(1e-13)
# Below this, log f at the last float falls faster than any power that a user would type.
NO_TAIL = -1e7
# A tail is probed only beyond the point where this share of the mass is left.
PROBED_SHARE = 1e-3
MOST_ZONES = 200


class Zone(NamedTuple):
    law: Law
    cells: slice  # those that it covers; none, for a tail that begins beyond the last cell


def _outward(count: int, side: int) -> Array:
    return np.arange(count)[::side]


def probe_tails(density: Density, cells: Cells) -> Cells:
    """Where bounds stay loose all the way out along a tail whose values fall steadily, go by those values."""
    log_total = log_sum(cells.seen_mass)
    gaps = open_gaps(cells, log_total, density.discrete)
    if gaps.sum() <= TARGET_GAP or not math.isfinite(log_total):
        return cells
    high, flags, share = cells.high.copy(), cells.flags.copy(), np.exp(cells.seen_mass - log_total)
    for side in (-1, 1):
        order = _outward(len(gaps), side)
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
    upper = cells.high + cells.log_width
    unknown = runs((cells.blind | (cells.high == np.inf)) & (not density.discrete))
    unknown = [run for run in unknown if not log_sum(upper[run]) < log_total + NEGLIGIBLE]
    zones = []
    for side, end in zip((-1, 1), density.domain[0], strict=True):
        last = count - 1 if side > 0 else 0
        if math.isinf(end) and cells.high[last] > NO_TAIL:
            run = next((run for run in unknown if run.start <= last < run.stop), None)
            unknown = [other for other in unknown if other is not run]
            zones.append(_tail_zone(density, cells, side, run or slice(*[count * (side > 0)] * 2)))
    if len(unknown) > MOST_ZONES:
        raise Declined(
            f"the formula has over {MOST_ZONES} places where it is infinite or lost in rounding, "
            f"such as {density.place([cells.a[unknown[len(unknown) // 2].start]])}.\nTry a narrower --domain."
        )
    return zones + [zone for run in unknown for zone in _pole_zones(density, cells, run)]


def _edges(cells: Cells) -> Array:
    return np.append(cells.a, cells.b[-1])


def _found(law: Law | None, density: Density, x: float) -> Law:
    if law is None:
        raise Declined(
            f"64-bit floats cannot evaluate the formula near {density.place([x])}: it overflows or cancels there.\n"
            "Try a --domain that stops short of it, or a form with no difference of nearly equal terms."
        )
    return law


def _tail_zone(density: Density, cells: Cells, side: int, run: slice) -> Zone:
    edge = float(_edges(cells)[run.start if side > 0 else run.stop])
    peak = int(np.argmax(cells.seen_mass))
    anchor, bulk = float(cells.point[peak]), float(cells.b[peak] - cells.a[peak])
    if side * edge > 1e6 * max(abs(anchor), bulk) or side * (edge - anchor) < 4 * bulk or abs(edge) > 1e100:
        # Far out, powers of x are powers of the distance from zero, or from the domain's other end.
        other_end = density.domain[0][side < 0]
        anchor, bulk = 0.0, max(1e-300, abs(edge) * 1e-300, side * other_end, float(density.discrete))
    reach = side * (edge - anchor)
    return Zone(_found(tail_law(density, anchor, side, reach, bulk) if reach > 0 else None, density, edge), run)


def _pole_zones(density: Density, cells: Cells, run: slice) -> list[Zone]:
    """One law on each side of the anchor: zero, an edge of the support, or else the middle."""
    edges, zero = _edges(cells)[run.start : run.stop + 1], np.r_[True, cells.has(Flag.ZERO), True]
    closed_left, closed_right = zero[run.start], zero[run.stop + 1]
    if closed_left and closed_right:  # rounding dust in the midst of zeros, or nothing but dust
        return [Zone(Law(edges[0], 1, False, edges[-1] - edges[0], math.inf, 0.0, -math.inf, 0.0), run)]
    guess = edges[0] if closed_left else edges[-1] if closed_right else edges[0] / 2 + edges[-1] / 2
    middle = int(np.argmin(np.abs(edges - (0.0 if edges[0] <= 0 <= edges[-1] else guess))))
    anchor, zones = float(edges[middle]), []
    for side, part, closed in (
        (-1, slice(run.start, run.start + middle), closed_left),
        (1, slice(run.start + middle, run.stop), closed_right),
    ):
        if reach := float(abs(edges[-(side > 0)] - anchor)):
            nothing = Law(anchor, side, False, reach, math.inf, 0.0, -math.inf, 0.0)
            law = nothing if closed else _found(pole_law(density, anchor, side, reach), density, anchor)
            zones.append(Zone(law, part))
    return zones


def extrapolate(cells: Cells, zones: list[Zone]) -> Cells:
    """Give each cell of a zone the mass that the zone's law puts there."""
    low, high, flags = cells.low.copy(), cells.high.copy(), cells.flags.copy()
    for law, run in zones:
        at_a, at_b = (law.log_mass(np.abs(end[run] - law.anchor)) for end in (cells.a, cells.b))
        mass = np.maximum(at_a, at_b) + np.log(-np.expm1(np.fmin(-np.abs(at_a - at_b), 0.0)))
        low[run] = high[run] = mass - np.log(cells.b[run] - cells.a[run])
        flags[run] |= EXTRAPOLATED
    return cells._replace(low=low, high=high, flags=flags)


def zone_text(name: str, law: Law) -> str:
    if law.is_tail:
        return f"{name} {'>' if law.side > 0 else '<'} {number_text(law.anchor + law.side * law.reach, 2)}"
    if law.reach <= 4 * math.ulp(law.anchor):
        return f"next to {name} = {number_text(law.anchor)}"
    return f"{name} within {number_text(law.reach, 1)} of {number_text(law.anchor)}"
