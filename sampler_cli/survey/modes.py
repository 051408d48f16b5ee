"""The local maxima of a density, found among the quadrature nodes and then pinned down by its slope."""

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.model import Density
from sampler_cli.survey.cells import EXTRAPOLATED
from sampler_cli.survey.panels import ORDER, Panels
from sampler_cli.words import simplest_between

# A rise and fall of log f smaller than this, beyond its rounding, is not a peak.
LEAST_RISE = 1e-9
# Peaks with less of the mass than this between their valleys are left out, and so are all but the heaviest.
LEAST_MASS, MOST_MODES = 1e-9, 1000
# With this much noise in a cell, as at a 0/0 point, values and slopes are no guide.
BLURRED = 1e-4
BISECTIONS = 70


def find_modes(density: Density, panels: Panels, mass: Array) -> list[float]:
    """A flat top has no mode."""
    cells = panels.cells
    legible = np.flatnonzero(
        (~cells.has(EXTRAPOLATED) & (cells.noise < BLURRED)) | (cells.high == -np.inf) | density.variable.discrete
    )
    x, logs, cell = panels.x[legible].ravel(), panels.logs[legible].ravel(), np.repeat(legible, ORDER)
    noise = np.minimum(4 * cells.noise[cell], 1.0)
    low, high, before = logs - noise, logs + noise + LEAST_RISE, np.r_[0.0, np.cumsum(mass)]
    peaks = [
        (before[cell[stop] + 1] - before[cell[start]], start, top, stop) for start, top, stop in _peaks(logs, low, high)
    ]
    heaviest = sorted((peak for peak in peaks if peak[0] >= LEAST_MASS), reverse=True)[:MOST_MODES]
    # One more node at each end, for the ends of the domain.
    x, cell = np.r_[cells.a[0], x, cells.b[-1] - density.variable.discrete], np.r_[-1, cell, len(cells.a)]
    brackets, blurred = [], []
    for _, start, top, stop in heaviest:
        level = start + np.flatnonzero(high[start : stop + 1] >= low[top])
        left, right = level[0], level[-1] + 2
        if np.diff(cell[left : right + 1]).max() > 1:  # it takes in cells that were left out
            blurred.append(simplest_between(x[left], x[right]))
        else:
            brackets.append((x[left], x[right], x[top + 1], 2 * low[top] - high[top]))
    with np.errstate(all="ignore"):
        return blurred + (_on_integers if density.variable.discrete else _on_the_line)(
            density, *np.array(brackets).reshape(-1, 4).T
        )


def _peaks(logs: Array, low: Array, high: Array) -> list[tuple[int, int, int]]:
    """For each peak that stands out from the noise: the indices of the valley before, the top and the valley after."""
    moves = np.flatnonzero(logs[1:] != logs[:-1])
    climbing = logs[moves + 1] > logs[moves]
    turns = np.r_[0, moves[:-1][climbing[1:] != climbing[:-1]] + 1, len(logs) - 1]
    tops: list[int] = []
    valleys, going_up, best = [0], True, 0
    for i in turns.tolist():
        if (low[i] > low[best]) if going_up else (high[i] < high[best]):
            best = i
        elif (high[i] < low[best]) if going_up else (low[i] > high[best]):
            (tops if going_up else valleys).append(best)
            going_up, best = not going_up, i
    tops += [best] * going_up
    return list(zip(valleys, tops, [*valleys[1:], len(logs) - 1], strict=False))


def _bisect(density: Density, lo: Array, hi: Array, best: Array, level: Array) -> tuple[Array, Array]:
    """Follow the slope, except past a jump, where the value shows the way back to the best point seen."""
    for _ in range(BISECTIONS):
        middle = lo / 2 + hi / 2
        way = np.where(density.log_at(middle) >= level, density.gradient_at(middle)[0], best - middle)
        lo, hi = np.where(way < 0, lo, middle), np.where(way > 0, hi, middle)
    return lo, hi


def _on_the_line(density: Density, lo: Array, hi: Array, best: Array, level: Array) -> list[float]:
    quarters = np.array([lo * 0.6 + hi * 0.4, lo * 0.4 + hi * 0.6])
    flat = ((density.gradient_at(quarters)[0] == 0) & (density.log_at(quarters) >= level)).all(axis=0)
    left, right = _bisect(density, lo, hi, best, level)
    slack = 4 * EPS * (np.abs(left) + (hi - lo))
    return [simplest_between(a, b) for a, b in zip((left - slack)[~flat], (right + slack)[~flat], strict=True)]


def _on_integers(density: Density, lo: Array, hi: Array, best: Array, level: Array) -> list[float]:
    """Two neighbours that tie, as for a Poisson with a whole mean, are both modes; more are a flat top."""
    modes: list[float] = []
    wide = hi - lo > 4
    if wide.any() and density.variable.labels is None:
        best[wide] = _bisect(density, lo[wide], hi[wide], best[wide], level[wide])[0]
    for a, b, centre in zip(np.ceil(lo), np.floor(hi), np.round(best), strict=True):
        near = np.arange(max(a, centre - 2), min(b, centre + 2) + 1)
        logs = np.nan_to_num(density.log_at(near), nan=-np.inf)
        ties = near[logs >= logs.max() - 8 * EPS * (1 + abs(logs.max()))]
        modes += ties.tolist() if len(ties) <= 2 else []
    return modes
