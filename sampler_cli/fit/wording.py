"""Where a misfit lies, in plain words."""

import math
from decimal import ROUND_CEILING, Context

import numpy as np

from sampler_cli.arrays import LARGEST
from sampler_cli.fit.tally import Tally
from sampler_cli.words import number_text, share_text, simplest_between

# The end of an empty stretch moves inward to a round number, if that gives up no more than this much of its mass.
ROUNDING_LOSS = 0.05
EDGE_FREEDOM = 0.25  # other edges move by this much of the way to their neighbours
ALL_BUT_NOTHING = 0.9999  # a stretch with so much of its mass in one atom is named after that


def draws_text(count: int) -> str:
    return f"{f'{count:,}' if count else 'no'} draw{'s' * (count != 1)}"


def values_text(*values: float) -> list[str]:
    """With the digits needed to tell the values apart; whole numbers in full."""
    digits = next((d for d in (4, 7, 10, 13) if len({number_text(x, d - 1) for x in values}) == len(set(values))), 17)
    return [f"{x + 0.0:.0f}" if abs(x) < 1e15 and x == round(x) else number_text(x, digits) for x in values]


def place_text(tally: Tally, lo: float, hi: float) -> str:
    """The values above lo and up to hi."""
    density = tally.distribution.density
    atoms = tally.distribution.atoms
    inside = np.flatnonzero((lo < atoms.x) & (atoms.x <= hi))
    if len(inside) == 1 and atoms.p[inside[0]] > ALL_BUT_NOTHING * tally.mass_between(lo, hi):
        return f"at {values_text(atoms.x[inside[0]])[0]}"
    if not density.variable.discrete:
        lo, hi = (_at_atom(tally, end) for end in (lo, hi))
        # So that a narrow peak far from zero gets its digits.
        quartiles = tally.distribution.density_quantiles(np.array([0.25, 0.75]))
        left, right = (values_text(end, *quartiles)[0] if math.isfinite(end) else "" for end in (lo, hi))
        if left and right:
            return "between {} and {}".format(*values_text(lo, hi))
        return f"above {left}" if left else f"below {right or 'inf'}"
    if density.variable.labels is None:
        first, last = np.floor(lo) + 1, np.floor(hi)
    else:
        i, j = np.searchsorted(density.variable.labels, [lo, hi], side="right")
        first, last = density.variable.labels.take([i, j - 1], mode="clip")
    if math.isinf(lo) or math.isinf(hi):
        return f"at or above {values_text(first)[0]}" if math.isinf(hi) else f"at or below {values_text(last)[0]}"
    return f"at {values_text(last)[0]}" if first == last else "from {} to {}".format(*values_text(first, last))


def _at_atom(tally: Tally, edge: float) -> float:
    """The atom that an edge sets apart, if it does."""
    x = tally.distribution.atoms.x
    return float(next(iter(x[np.isclose(np.minimum(x, LARGEST / 2), edge, rtol=1e-12, atol=1e-300)]), edge))


def _round_edge(tally: Tally, i: int) -> float:
    """A number near an edge that is easier to read, unless the edge has to be where it is."""
    edge = tally.edges[i : i + 1]
    if tally.distribution.density.variable.discrete or not 1 < i < len(tally.edges) - 2:
        return float(edge[0])
    room = EDGE_FREEDOM * np.diff(tally.edges[i - 1 : i + 2])
    is_free = tally.rounding.reach(edge)[0] < EDGE_FREEDOM * room.max() / 10
    simple = simplest_between(float(edge[0] - room[0]), float(edge[0] + room[1]))
    is_heap = np.count_nonzero(tally.ordered == simple) > 1  # as at an atom, which must stay on its side of the edge
    return simple if is_free and not is_heap else float(edge[0])


def bin_text(tally: Tally, i: int, j: int) -> str:
    """The draws between two edges, against the mass there."""
    lo, hi = _round_edge(tally, i), _round_edge(tally, j)
    count = int(np.diff(np.searchsorted(tally.ordered, [lo, hi], side="right"))[0])
    return count_text(count, place_text(tally, lo, hi), tally.n * tally.mass_between(lo, hi))


def count_text(count: int, place: str, expected: float) -> str:
    expected_text = f"{expected:,.0f}" if expected >= 10 else number_text(expected, 2)
    return f"{draws_text(count)} {place}, where {expected_text} would be expected"


def gap_text(place: str, mass: float) -> str:
    return f"no draws {place}, where {share_text(mass)} of the mass is"


def empty_stretch(tally: Tally, draws_before: int) -> tuple[float, float]:
    """The whole gap that follows so many draws, without the part that rounding could explain."""
    ends = tally.ordered[[max(draws_before - 1, 0), min(draws_before, tally.n - 1)]]
    if tally.is_exact:
        lo, hi = ends[0], np.nextafter(ends[1], -np.inf)
    else:
        lo, hi = ends + tally.rounding.reach(ends) * [1, -1]
    return -math.inf if draws_before == 0 else float(lo), math.inf if draws_before == tally.n else float(hi)


def _round_up(x: float, limit: float) -> float:
    """To as few digits as stay within the limit."""
    rounded = (float(Context(digits, ROUND_CEILING).create_decimal(x)) for digits in range(1, 18))
    return 0.0 if x <= 0 <= limit else next((y for y in rounded if y <= limit), limit)


def empty_text(tally: Tally, lo: float, hi: float) -> str:
    distribution = tally.distribution
    if not distribution.density.variable.discrete:
        before, through = distribution.cdf([lo, hi])
        loss = ROUNDING_LOSS * (through - before)
        inner_lo, inner_hi = map(float, distribution.ppf([before + loss, through - loss]))
        slack = 2 * tally.rounding.slack(np.array([lo, hi]))
        lo = _round_up(lo - slack[0], max(lo, inner_lo)) if math.isfinite(lo) else lo
        hi = -_round_up(-hi - slack[1], -min(hi, inner_hi)) if math.isfinite(hi) else hi
    return gap_text(place_text(tally, lo, hi), tally.mass_between(lo, hi))
