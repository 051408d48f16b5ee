"""The local maxima of a density, found among the quadrature nodes and then pinned down by its slope."""

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.density import Density
from sampler_cli.survey.panels import ORDER, Panels
from sampler_cli.words import simplest_between

# A rise and fall of log f smaller than this, beyond its rounding, is not a peak.
LEAST_RISE = 1e-9
# Peaks with less of the mass than this between their valleys are left out, and so are all but the heaviest.
LEAST_MASS, MOST_MODES = 1e-9, 1000
BISECTIONS = 70


def find_modes(density: Density, panels: Panels, mass: Array) -> list[float]:
    """In order of position. A flat top has no mode."""
    x, logs, noise = panels.x.ravel(), panels.logs.ravel(), panels.cells.noise
    rise = LEAST_RISE + 4 * float(np.sum(mass * np.minimum(noise, 1e-5)))
    before = np.r_[0.0, np.cumsum(mass)]
    peaks = [
        (before[stop // ORDER + 1] - before[start // ORDER], start, top, stop)
        for start, top, stop in _peaks(logs, rise)
    ]
    heaviest = sorted((peak for peak in peaks if peak[0] >= LEAST_MASS), reverse=True)[:MOST_MODES]
    brackets = []
    for _, start, top, stop in sorted(heaviest, key=lambda peak: peak[1]):
        level = start + np.flatnonzero(logs[start : stop + 1] >= logs[top] - rise)
        lo = x[level[0] - 1] if level[0] else panels.cells.a[0]
        hi = x[level[-1] + 1] if level[-1] + 1 < len(x) else panels.cells.b[-1] - density.discrete
        brackets.append((lo, hi, x[top], logs[top] - rise))
    with np.errstate(all="ignore"):
        return (_on_integers if density.discrete else _on_the_line)(density, *np.array(brackets).reshape(-1, 4).T)


def _peaks(logs: Array, rise: float) -> list[tuple[int, int, int]]:
    """For each peak that stands out by `rise`, the indices of the valley before it, its top and the valley after."""
    moves = np.flatnonzero(logs[1:] != logs[:-1])
    climbing = logs[moves + 1] > logs[moves]
    turns = np.r_[0, moves[:-1][climbing[1:] != climbing[:-1]] + 1, len(logs) - 1]
    tops, valleys, going_up, best = [], [0], True, 0
    for i, value in zip(turns.tolist(), logs[turns].tolist(), strict=True):
        if (value > logs[best]) if going_up else (value < logs[best]):
            best = i
        elif (value < logs[best] - rise) if going_up else (value > logs[best] + rise):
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
    wide, modes = hi - lo > 4, []
    if wide.any() and density.labels is None:
        best[wide] = _bisect(density, lo[wide], hi[wide], best[wide], level[wide])[0]
    for a, b, centre in zip(np.ceil(lo), np.floor(hi), np.round(best), strict=True):
        near = np.arange(max(a, centre - 2), min(b, centre + 2) + 1)
        logs = np.nan_to_num(density.log_at(near), nan=-np.inf)
        ties = near[logs >= logs.max() - 8 * EPS * (1 + abs(logs.max()))]
        modes += ties.tolist() if len(ties) <= 2 else []
    return modes
