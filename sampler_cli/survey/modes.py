"""The local maxima of a density, found among the quadrature nodes and then pinned down by its slope."""

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.model import Density
from sampler_cli.survey.cells import EXTRAPOLATED, bounded
from sampler_cli.survey.panels import ORDER, WEIGHTS, Panels
from sampler_cli.words import simplest_between

# A rise and fall of log f smaller than this, beyond its rounding, is not a peak.
LEAST_RISE = 1e-9
# Peaks with less of the mass than this between their valleys are left out, and so are all but the heaviest.
LEAST_MASS, MOST_MODES = 1e-9, 1000
# With this much noise in a cell, as at a 0/0 point, values and slopes are no guide.
BLURRED = 1e-4
BISECTIONS, FEW_MODES = 72, 30
# No smooth peak has this share of its mass within rounding of its top.
BROAD_TOP = 0.1
# So few integers are compared one by one.
FEW_INTEGERS = 4

# Distances from a mode at which rounding may still hide the slope, as shares of its top's width.
_BESIDE = np.outer([-1, 1], 0.25 ** np.arange(1, 16)).reshape(-1, 1)
# Where a top is tested for a slope: on either side of its middle, and not at round numbers.
_PROBES = np.array([[0.3871], [0.4523], [0.6093]])


@np.errstate(all="ignore")
def find_modes(density: Density, panels: Panels, mass: Array) -> list[float]:
    """A flat top has no mode."""
    cells, discrete = panels.cells, density.variable.discrete
    legible = np.flatnonzero((~cells.has(EXTRAPOLATED) & (cells.noise < BLURRED)) | (cells.high == -np.inf) | discrete)
    x = panels.x[legible].ravel()
    logs = panels.logs[legible].ravel()
    cell = np.repeat(legible, ORDER)
    noise = np.minimum(4 * cells.noise[cell], 1.0)
    low = logs - noise
    high = logs + noise + LEAST_RISE
    before = np.r_[0.0, np.cumsum(mass[legible, None] * WEIGHTS / 2)]
    found = _peaks(density, x, _turns(logs), low, high)
    peaks = [(before[stop + 1] - before[start], start, top, stop) for start, top, stop in found]
    heaviest = sorted((peak for peak in peaks if peak[0] >= LEAST_MASS), reverse=True)[:MOST_MODES]
    # One more node at each end, for the ends of the domain.
    x = np.r_[cells.a[0], x, cells.b[-1] - discrete]
    cell = np.r_[-1, cell, len(cells.a)]
    tops = []
    for peak_mass, start, top, stop in heaviest:
        level = start + np.flatnonzero(high[start : stop + 1] >= low[top])
        left, right = level[0], level[-1] + 2
        share = (before[level[-1] + 1] - before[level[0]]) / peak_mass
        is_blurred = np.diff(cell[left : right + 1]).max() > 1
        tops.append((x[left], x[right], x[top + 1], 2 * low[top] - high[top], share, is_blurred))
    lo, hi, best, levels, shares, blurred = np.array(tops).reshape(-1, 6).T
    pointed = ~_is_flat(density, lo, hi, levels, shares)
    clear = pointed & (blurred == 0)
    modes = (_on_integers if discrete else _on_the_line)(density, lo[clear], hi[clear], best[clear], levels[clear])
    return modes + list(map(simplest_between, lo[pointed & ~clear], hi[pointed & ~clear]))


def _is_flat(density: Density, lo: Array, hi: Array, level: Array, share: Array) -> Array:
    """For each top from lo to hi, with this share of its peak's mass: whether any slope in it is only rounding."""
    inside = lo * (1 - _PROBES) + hi * _PROBES
    if density.variable.discrete:
        low, high = _at_integers(density, np.round(inside))
        return np.asarray((hi - lo > FEW_INTEGERS) & (share > BROAD_TOP) & (low.max(axis=0) <= high.min(axis=0)))
    doubt = _doubt_of_slope(density, inside, level)
    # Where rounding hides even a steep slope, a peak's top is still narrow.
    return np.asarray(((doubt * (hi - lo) < LEAST_RISE) | ((doubt < np.inf) & (share > BROAD_TOP))).all(axis=0))


def _doubt_of_slope(density: Density, x: Array, level: Array) -> Array:
    """How wide the bounds on the slope are, where they leave its sign open and f is at the level. Else infinite."""
    least, most = (end.reshape(x.shape) for end in density.slope_over(x.ravel(), x.ravel()))
    return np.where((least <= 0) & (most >= 0) & (density.log_at(x) >= level), most - least, np.inf)


def _at_integers(density: Density, k: Array) -> tuple[Array, Array]:
    """Bounds on log f."""
    cells = bounded(density, k.ravel(), k.ravel() + 1)
    return cells.point_low.reshape(k.shape), cells.point_high.reshape(k.shape)


def _turns(logs: Array) -> Array:
    """The indices of both ends, and of each change of direction."""
    moves = np.flatnonzero(logs[1:] != logs[:-1])
    climbing = logs[moves + 1] > logs[moves]
    return np.asarray(np.r_[0, moves[:-1][climbing[1:] != climbing[:-1]] + 1, len(logs) - 1])


def _peaks(density: Density, x: Array, turns: Array, low: Array, high: Array) -> list[tuple[int, int, int]]:
    """For each peak that stands out from the noise: the indices of the valley before, the top and the valley after."""
    if not density.variable.discrete:  # the rounding at a node can be far more than at its cell's point
        bounds = density.over_boxes([x[turns]], [x[turns]])
        low, high = low.copy(), high.copy()
        low[turns] = np.minimum(low[turns], bounds.low)
        high[turns] = np.maximum(high[turns], bounds.high + LEAST_RISE)
    tops: list[int] = []
    valleys, going_up, best = [0], True, 0
    for i in turns.tolist():
        if (low[i] > low[best]) if going_up else (high[i] < high[best]):
            best = i
        elif (high[i] < low[best]) if going_up else (low[i] > high[best]):
            (tops if going_up else valleys).append(best)
            going_up, best = not going_up, i
    tops += [best] * going_up
    return list(zip(valleys, tops, [*valleys[1:], len(low) - 1], strict=False))


def _bisect(density: Density, lo: Array, hi: Array, best: Array, level: Array) -> tuple[Array, Array]:
    """Follow the slope, except past a jump, where the value shows the way back to the best point seen."""
    halvings = 4 if len(lo) <= FEW_MODES else 1  # at once: a call costs the same for a few points as for one
    shares, each = np.linspace(0, 1, 2**halvings + 1)[:, None], np.arange(len(lo))
    for _ in range(0, BISECTIONS, halvings):
        x = np.clip(lo * (1 - shares) + hi * shares, lo, hi)
        way = np.where(density.log_at(x[1:-1]) >= level, density.gradient_at(x[1:-1])[0], best - x[1:-1])
        way = np.vstack([way, np.full(len(lo), -1.0)])
        turn = np.argmin(way > 0, axis=0)
        hi = x[turn + 1, each]
        lo = np.where(way[turn, each] < 0, x[turn, each], hi)
    return lo, hi


def _on_the_line(density: Density, lo: Array, hi: Array, best: Array, level: Array) -> list[float]:
    left, right = _bisect(density, lo, hi, best, level)
    steps = _BESIDE * (hi - lo)
    hidden = _doubt_of_slope(density, np.clip(left + steps, lo, hi), level) < np.inf
    slack = 4 * EPS * (np.abs(left) + (hi - lo)) + 2 * np.where(hidden, np.abs(steps), 0.0).max(axis=0)
    return list(map(simplest_between, np.maximum(left - slack, lo), np.minimum(right + slack, hi)))


def _on_integers(density: Density, lo: Array, hi: Array, best: Array, level: Array) -> list[float]:
    """Two neighbours that tie, as for a Poisson with a whole mean, are both modes; more are a flat top."""
    modes: list[float] = []
    wide = hi - lo > FEW_INTEGERS
    if wide.any() and density.variable.labels is None:
        best[wide] = _bisect(density, lo[wide], hi[wide], best[wide], level[wide])[0]
    for a, b, centre in zip(np.ceil(lo), np.floor(hi), np.round(best), strict=True):
        near = np.arange(max(a, centre - 2), min(b, centre + 2) + 1)
        low, high = _at_integers(density, near)
        ties = near[high >= low.max()]
        if len(ties) > 2 and b - a > FEW_INTEGERS:  # a peak so wide that its bounds cannot tell neighbours apart
            logs = np.nan_to_num(density.log_at(near), nan=-np.inf)
            ties = near[logs >= logs.max() - 8 * EPS * (1 + abs(logs.max()))]
        modes += ties.tolist() if len(ties) <= 2 else []
    return modes
