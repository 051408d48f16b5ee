"""Splitting cells until the upper and lower bounds on f hold nearly the same mass. No peak can hide from that."""

import numpy as np

from sampler_cli.arrays import Array, log_sum
from sampler_cli.model import Density, Flag
from sampler_cli.survey.cells import FLOATS_OF_SLACK, Cells, beside, split

# The share of the mass between the bounds. Draws are exact for any gap; those inside it are just slower.
TARGET_GAP = 0.007
# With many peaks or decades, or a costly formula, a smaller gap would cost more than it saves.
EASY_CELLS, EASY_WORK, TOLERABLE_GAP = 20_000, 8e6, 0.2
# Work is counted in interval operations on one cell, some 20 ns each, and not in seconds: runs must repeat exactly.
MOST_WORK, WORK_PER_CALL = 3e7, 1500
# A sum over many rows may bound this many cells whatever that costs, up to a limit.
ASSURED_CELLS, MOST_ASSURED_WORK = 30_000, 2e9
MOST_CELLS = 300_000
MOST_ROUNDS = 80
MOST_PIECES = 64
# A cell with this much of the gap has not been resolved at all, so its gap says nothing of the pieces that it needs.
UNRESOLVED = 0.1
# Aim a little under the target, and lean to rounding up, so that one round is usually enough.
AIM, ROUND_UP = 0.85, 0.6
# Cells whose sign is in doubt get this many rounds, enough to close in on one float from anywhere.
DOUBT_ROUNDS, DOUBTS_PER_ROUND = 16, 128
# A share of the mass, as a logarithm, below which doubts are followed only while they are few.
FAINT, FEW_DOUBTS = -70.0, 24


def refine(density: Density, cells: Cells, effort: float = 1.0) -> Cells:
    """Stops early at a cell that is flagged as faulty, and when the budget is spent."""
    most_cells, work = MOST_CELLS + 2 * len(density.variable.knots), 0.0
    assured = min(ASSURED_CELLS * density.cost(cells.a, cells.b)[1], MOST_ASSURED_WORK) if density.program.axes else 0.0
    most_work = effort * max(MOST_WORK, assured)
    for round_number in range(MOST_ROUNDS):
        steps, cost = density.cost(cells.a, cells.b)
        if faults(density, cells).any() or work > most_work or len(cells.a) > most_cells:
            break
        room = int(np.clip(EASY_WORK / cost / 4, 256, 16_384)) + len(cells.a) // 2
        divisible, log_total = ~cells.indivisible(density.variable.discrete), log_sum(cells.seen_mass)
        gaps = open_gaps(cells, log_total, density.variable.discrete)
        pieces = _pieces_for_gaps(cells, gaps, min(EASY_CELLS, EASY_WORK / cost), room)
        if round_number < DOUBT_ROUNDS or pieces.max() > 1:
            doubts = _doubts(cells, divisible, log_total)
            pieces[doubts] = np.maximum(pieces[doubts], np.clip(min(room, 1024) // max(1, len(doubts)), 4, MOST_PIECES))
        if pieces.max() == 1:
            break
        cells, origin = split(density, cells, pieces)
        work += WORK_PER_CALL * steps + cost * np.count_nonzero(origin < 0) + 2 * len(origin)
    return cells


def faults(density: Density, cells: Cells) -> Array:
    """Cells at whose point f is surely negative, or has two readings."""
    faulty = cells.point_flags & Flag.FAULTY != 0
    if faulty.any() and not density.variable.discrete:  # an end typed as 0.1*3 may overshoot a zero by a few floats
        for end in density.variable.domain:
            faulty &= ~(np.abs(cells.point - end) <= 2 * FLOATS_OF_SLACK * np.spacing(abs(end)))
    return np.asarray(faulty)


def open_gaps(cells: Cells, log_total: float, discrete: bool) -> Array:
    """Each cell's mass between its bounds, as a share of the total, up to 1; or 0 where splitting cannot help."""
    scale = cells.log_width - log_total
    upper = np.exp(np.fmin(cells.high + scale, 0.0))
    spread = cells.high - cells.low
    gaps = np.where(cells.high > -np.inf, upper * -np.expm1(-spread), 0.0)
    stuck = cells.indivisible(discrete) | ((spread <= 6 * cells.noise) & (spread < np.inf))
    if not discrete and (blind := cells.blind).any():
        left, right = beside(blind, True)
        hopeless = (cells.point_high + scale > np.log(TARGET_GAP / 100)) | (cells.high < cells.point_high + 1)
        stuck |= blind & left & right & hopeless
    return np.where(stuck, 0.0, gaps)


def _pieces_for_gaps(cells: Cells, gaps: Array, easy_cells: float, room: int) -> Array:
    """k pieces leave 1/k of a cell's gap, so the fewest cells reach a target with k in proportion to its root.

    Their number is then the square of the sum of the roots, over the target.
    """
    roots, pieces = np.sqrt(gaps), np.ones(len(gaps), np.intp)
    total = roots[gaps < UNRESOLVED].sum() + 2 * np.minimum(roots[gaps >= UNRESOLVED].sum(), 1.0)
    target = np.clip(total**2 / easy_cells, TARGET_GAP, TOLERABLE_GAP)
    if gaps.sum() <= target:
        return pieces
    wanted = np.floor(roots * total / (AIM * target) + ROUND_UP)
    wanted[gaps.argmax()] = max(2, wanted[gaps.argmax()])
    chosen = np.flatnonzero(wanted > 1)
    if len(chosen) > room // 2:  # from the peak outward, so that a stubborn tail cannot starve the bulk
        peak = np.argmax(cells.seen_mass)
        left, right = beside(gaps >= UNRESOLVED, False)
        crowded = (gaps[chosen] >= UNRESOLVED) & left[chosen] & right[chosen]
        chosen = chosen[np.lexsort((np.abs(chosen - peak) * crowded - gaps[chosen], crowded))[: room // 2]]
    most = MOST_PIECES
    while most > 2 and np.minimum(wanted[chosen], most).sum() > room:
        most //= 2
    pieces[chosen] = np.minimum(wanted[chosen], most)
    return pieces


def _doubts(cells: Cells, divisible: Array, log_total: float) -> Array:
    """Cells that may hide a negative stretch, however narrow, or that hold an edge of the support or of a zone."""
    zero, blind = cells.has(Flag.ZERO), cells.blind
    at_edge = cells.has(Flag.MAYBE_ZERO) & ~zero & np.logical_or(*beside(zero, False))
    # Where even the point's sign is in doubt, that is rounding, and counts as zero.
    unsigned = cells.has(Flag.MAYBE_FAULTY) & (cells.point_flags & Flag.MAYBE_FAULTY == 0)
    # A blind stretch may end inside a cell that also holds real mass.
    half_blind = blind & ~np.logical_and(*beside(blind, True)) & (cells.high > cells.point_high + 2)
    doubts = np.flatnonzero((at_edge | unsigned | half_blind) & divisible)
    share = np.where(zero[doubts], 0.0, cells.high[doubts] + cells.log_width[doubts] - log_total)
    faint = share < FAINT
    if np.count_nonzero(faint) > FEW_DOUBTS:
        doubts, share = doubts[~faint], share[~faint]
    return doubts[np.argsort(-share, kind="stable")[:DOUBTS_PER_ROUND]]
