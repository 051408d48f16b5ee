"""Adaptive Gauss-Legendre quadrature on the survey's cells: a polynomial for f on each, with its error.

Quadrature alone would step over a faint needle. So a cell is also split while the bounds on its slope
are much wider than its neighbours', for as long as it could hide mass that matters.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from sampler_cli.arrays import Array, log_sum
from sampler_cli.model import Density, Flag
from sampler_cli.survey.cells import EXTRAPOLATED, PROBED, Cells, beside, cut_at, split
from sampler_cli.survey.corners import table_corners
from sampler_cli.survey.laws import Law
from sampler_cli.survey.survey import Survey
from sampler_cli.survey.zones import Zone, extrapolate

ORDER = 8
NODES, WEIGHTS = legendre.leggauss(ORDER)
# Values at the nodes to Legendre coefficients.
TO_LEGENDRE = legendre.legvander(NODES, ORDER - 1) * WEIGHTS[:, None] * (np.arange(ORDER) + 0.5)

# Shares of the mass, or of a finite moment, that one panel may get wrong or may hide.
TOLERANCE, HIDDEN_TOLERANCE = 2e-14, 1e-12
# The rounding of a law's values, whose logarithms run to several hundred.
LAW_NOISE = 1e-13
# A cell is suspect if its curvature bound is this many times a neighbour's, or if log f may bend this much in it.
ROUGHER, WILD = 8.0, 0.25
# Slope bounds that stay evenly wide after so many rounds are just loose, as near a 0/0 point.
WILD_ROUNDS = 2
# So is an upper bound on log f that drops by this much when its cell shrinks to a quarter.
LOOSE = 0.5
# A fall in log f across the nodes that no polynomial of this order can follow.
STEEP = 10.0
# Up to this many integers are added one by one. A wider cell has all its nodes between its first and last integer.
MOST_ENUMERATED = 64
MOST_NEW_PANELS, NEW_PER_ROUND, MOST_ROUNDS = 150_000, 40_000, 40
# A costly formula gets fewer, but a mixture gets enough for each of its terms.
FEWEST_NEW_PANELS, PANELS_PER_TERM, MOST_TERMS = 10_000, 120, 1000
MOST_WORK = 3e7  # as the survey counts it


class Panels(NamedTuple):
    cells: Cells
    x: Array  # the nodes, one row per panel
    logs: Array  # log f there
    log_mass: Array
    log_error: Array  # of the mass, where the budget ran out or the error is below the tolerance
    log_noise: Array  # of the mass, where rounding or float spacing sets the limit


class _Measured(NamedTuple):
    x: Array
    logs: Array
    log_mass: Array
    log_error: Array
    slope_width: Array
    firm: Array  # the upper bound holds up in a small part of the cell, so it is not just loose
    by_law: Array  # the values come from the law of a pole


def integrate(survey: Survey, zones: list[Zone]) -> Panels:
    """The zones are the survey's, with laws that may be sharper."""
    density = survey.density
    moment = sum(bool(survey.has_moment(k)) for k in (1, 2))
    poles = [law for law, _ in zones if law.holds_within]
    with np.errstate(all="ignore"):
        cells = extrapolate(survey.cells, [zone for zone in zones if zone not in survey.zones])
        if len(corners := table_corners(density, cells)):
            cells = cut_at(density, cells, np.ceil(corners) if density.variable.discrete else corners)
        measured = _measure(density, cells, poles)
        affordable = max(FEWEST_NEW_PANELS, MOST_WORK / density.cost(cells.a, cells.b)[1])
        most = len(cells.a) + int(
            min(MOST_NEW_PANELS, affordable + PANELS_PER_TERM * min(density.program.width() - 1, MOST_TERMS))
        )
        for round_number in range(MOST_ROUNDS + 1):
            seen = measured.logs.max(axis=1)
            hides_peak = cells.high > np.maximum(seen, np.maximum(*beside(seen, -np.inf))) + 1
            # Nodes that were rounded to integers may all have one parity, and so miss a jagged mass function.
            jagged = density.variable.discrete & (measured.slope_width * (cells.b - cells.a) > WILD)
            unbounded = hides_peak | jagged | (measured.slope_width == np.inf)
            wild = (unbounded & measured.firm) | (round_number < WILD_ROUNDS)
            (error, noise), hidden = _errors(density, cells, measured), _hidden(density, cells, measured, wild)
            weight, per_mass = _log_weight(cells, measured.log_mass, moment), -log_sum(measured.log_mass)
            # Slope bounds are loose far out, so there only a cell that may hide a whole peak counts towards a moment.
            excess = np.maximum(
                error - math.log(TOLERANCE) + weight,
                hidden - math.log(HIDDEN_TOLERANCE) + np.where(hides_peak, weight, per_mass),
            )
            pieces = _pieces(density, cells, excess, weight, most - len(cells.a))
            if pieces.max() == 1 or round_number == MOST_ROUNDS:
                break
            cells, origin = split(density, cells, pieces)
            measured = _Measured(*(field[origin] for field in measured))
            for field, values in zip(measured, _measure(density, cells.take(origin < 0), poles), strict=True):
                field[origin < 0] = values
        unsettled = hidden + per_mass > math.log(HIDDEN_TOLERANCE)
        unsettled |= jagged  # there it is no mere doubt, however little it is
        return Panels(cells, *measured[:3], np.where(unsettled, np.maximum(hidden, error), error), noise)


def _from_law(law: Law, cells: Cells, x: Array, logs: Array) -> tuple[Array, Array]:
    """Which cells beside a pole follow its law, and log f at their nodes as they are before rounding to floats."""
    unit = 2.0 ** math.floor(math.log2(law.holds_within))  # distances from zero may be denormal, and lack digits
    a, b = ((end - law.anchor) * law.side / unit for end in (cells.a, cells.b))
    inside = (np.minimum(a, b) > 0) & (np.maximum(a, b) <= law.holds_within / unit) & ~cells.has(EXTRAPOLATED)
    near = np.flatnonzero(inside)
    rounded = np.abs(x[near] - law.anchor)
    # A pole that is not a float lies up to one float from the anchor.
    slack = 4 * (cells.noise[near, None] + law.mismatch + math.ulp(law.anchor) / rounded)
    near = near[(np.abs(law.log_height(np.log(rounded)) - logs[near]) <= slack).all(axis=1)]
    exact = a[near, None] + (b - a)[near, None] * ((NODES + 1) / 2)
    return near, law.log_height(np.log(exact) + math.log(unit))


def _measure(density: Density, cells: Cells, poles: list[Law]) -> _Measured:
    a, width, last = cells.a[:, None], (cells.b - cells.a)[:, None], cells.b - density.variable.discrete
    x = np.clip(a - density.variable.discrete / 2 + width * ((NODES + 1) / 2), a, last[:, None])
    logs, slope_width = np.repeat(cells.high[:, None], ORDER, axis=1), np.zeros(len(a))
    live = np.flatnonzero((cells.high > cells.low) & ~cells.has(EXTRAPOLATED))
    if len(live):
        lo, hi = density.slope_over(cells.a[live], last[live])
        slope_width[live] = np.where(cells.has(Flag.MAYBE_ZERO)[live], np.inf, hi - lo)
        if density.variable.discrete:  # between the integers such a formula may mean nothing
            x = np.where(slope_width[:, None] * width > WILD, np.round(x), x)
        logs[live] = np.fmin(np.fmax(density.log_at(x[live]), cells.low[live, None]), cells.high[live, None])
    by_law = np.zeros(len(a), bool)
    for law in poles:
        near, values = _from_law(law, cells, x, logs)
        logs[near] = values
        by_law[near] = True
    top = np.nan_to_num(logs.max(axis=1))
    series = np.exp(logs - top[:, None]) @ TO_LEGENDRE
    firm = np.ones(len(a), bool)
    if len(doubtful := np.flatnonzero((cells.high > top + LOOSE) & (slope_width > 0))):
        point, reach = cells.point[doubtful], width[doubtful, 0] / 8
        ends = np.maximum(point - reach, cells.a[doubtful]), np.minimum(point + reach, last[doubtful])
        firm[doubtful] = density.over_cells(*ends, point).high[0] > cells.high[doubtful] - LOOSE
    scale = top + cells.log_width
    # The integral up to any point is off by a fraction of the first coefficient left out, smaller than the last kept.
    error = np.where(cells.high > cells.low, np.abs(series[:, -2:]).sum(axis=1) / ORDER, 0.0)
    # Where f is this steep, its mass may lie between the end of the cell and the first node.
    steep = (top - logs.min(axis=1) > STEEP) & ~cells.blind
    log_error = np.where(steep, cells.high + cells.log_width, np.log(error) + scale)
    return _Measured(x, logs, np.log(series[:, 0]) + scale, log_error, slope_width, firm, by_law)


def _errors(density: Density, cells: Cells, measured: _Measured) -> tuple[Array, Array]:
    """As logarithms of mass: the error that splitting can mend, and the error that it cannot."""
    width, fall = cells.b - cells.a, np.nan_to_num(np.ptp(measured.logs, axis=1), nan=0.0, posinf=1.0)
    one_float = np.spacing(np.abs(cells.point)) / width
    floor = np.minimum(cells.noise, 1.0) + 2 * fall * one_float
    floor = np.where(measured.by_law, np.minimum(floor, LAW_NOISE), floor)
    stuck = (measured.log_error <= measured.log_mass + np.log(floor)) | cells.indivisible(density.variable.discrete)
    # Nodes that fall on one integer, or on a handful of floats, cannot show the error.
    unseen = (width == 1) * cells.noise / 8 if density.variable.discrete else np.fmin(fall, 1.0) * one_float**2
    lasting = np.fmax(measured.log_error, measured.log_mass + np.log(unseen))
    # Across one float, only the whole integral counts, and that has twice the order of the polynomial.
    whole = np.where(one_float >= 1, 2 * measured.log_error - measured.log_mass, measured.log_error)
    lasting = np.where(measured.by_law, whole, lasting)
    return np.where(stuck, -np.inf, measured.log_error), np.where(stuck, lasting, -np.inf)


def _hidden(density: Density, cells: Cells, measured: _Measured, wild: Array) -> Array:
    """The logarithm of the mass that each suspect cell could hide between its nodes."""
    width, spread, upper = cells.b - cells.a, cells.high - cells.low, cells.high + cells.log_width
    curvature, bend = measured.slope_width / width, measured.slope_width * width
    # Loose bounds look rougher in a wider cell, so much narrower neighbours count only if there are no others.
    neighbours = np.array(beside(np.where(spread > 0, curvature, np.inf), np.inf))
    alike = np.array(beside(width, 0.0)) > width / 2
    smoothest = np.where(alike | ~alike.any(axis=0), neighbours, np.inf).min(axis=0)
    suspect = (wild & (bend > WILD)) | (curvature > ROUGHER * smoothest)
    suspect &= measured.firm | np.logical_or(*beside(measured.firm, True))
    suspect &= (
        ~cells.has(PROBED) & ~cells.indivisible(density.variable.discrete) & (~cells.blind | density.variable.discrete)
    )
    suspect &= ~measured.by_law & (spread > 0) & (not len(density.variable.knots))
    hidden = np.where(suspect, upper + np.log(np.fmin(bend / 4, -np.expm1(-spread))), -np.inf)
    # With too few integers, an integral cannot stand in for their sum at all.
    return np.where(density.variable.discrete & (width > 1) & (width <= MOST_ENUMERATED), upper, hidden)


def _log_weight(cells: Cells, log_mass: Array, moment: int) -> Array:
    """What a unit of mass in each cell adds to the total, or to a finite moment, as a share of it."""
    weight = np.full(len(log_mass), -log_sum(log_mass))
    centre = cells.point[np.argmax(log_mass)] / 2
    distance = np.log(np.maximum(np.abs(cells.a / 2 - centre), np.abs(cells.b / 2 - centre)))
    for k in range(1, moment + 1):
        weight = np.fmax(weight, k * distance - log_sum(k * distance + log_mass))
    return weight


def _pieces(density: Density, cells: Cells, excess: Array, weight: Array, room: int) -> Array:
    chosen = np.flatnonzero(excess > 0)
    wanted = np.clip(np.ceil(1.2 * np.exp(excess[chosen] / (ORDER - 2))), 2, 8 if len(chosen) > 500 else 32)
    if density.variable.discrete:
        width = (cells.b - cells.a)[chosen]
        wanted = np.where(width <= MOST_ENUMERATED, width, wanted)
    order = np.argsort((weight - excess)[chosen], kind="stable")  # the largest errors in mass first
    order = order[np.cumsum(wanted[order]) <= min(room, NEW_PER_ROUND)]
    pieces = np.ones(len(excess), np.intp)
    pieces[chosen[order]] = wanted[order]
    return pieces
