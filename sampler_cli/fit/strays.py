"""Single rows that no right sampler would give. No comparison of counts can tell those from chance."""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from sampler_cli.arrays import SMALLEST, Array
from sampler_cli.boxes.cover import Cover
from sampler_cli.fit.criteria import Sign
from sampler_cli.fit.reference import Comparison
from sampler_cli.fit.wording import draws_text
from sampler_cli.joint.grid import Grid
from sampler_cli.joint.normal import Normal


def impossible_rows(comparison: Comparison, part: float) -> Iterator[tuple[str, Sign]]:
    """Rows where f is zero; or else the row where it is lowest against a wide density g.

    By Markov's inequality, a right row has f/C < t g with probability at most t. That test has a `part` of alpha.
    """
    log_g = reduce(np.add, (_log_wide_density(comparison, i) for i in range(len(comparison.names))))
    log_ratio = np.nan_to_num(comparison.log_f.rows - log_g, nan=-np.inf, neginf=-np.inf) - _log_normalizer(comparison)
    is_suspect = log_ratio < -math.log(comparison.n)
    for x, variable in zip(comparison.given, comparison.variables, strict=True):
        is_suspect |= (x < variable.domain[0]) | (x > variable.domain[1]) | (variable.discrete and x != np.floor(x))
    suspects = np.flatnonzero(is_suspect)
    if not len(suspects):
        return
    points = np.array([x[suspects] for x in comparison.given])
    highest = _highest_near(comparison, points)
    everything = tuple(range(len(points)))
    if len(outside := np.flatnonzero(highest == -np.inf)):
        example = comparison.density.place(points[:, outside[len(outside) // 2]])
        text = f"{draws_text(len(outside))} outside the support, where the density is zero, such as {example}"
        yield "support", Sign(0.0, text, columns=everything)
        return
    log_p = highest - log_g[suspects] - _log_normalizer(comparison) + math.log(comparison.n / part)
    k = int(np.nan_to_num(log_p).argmin())
    text = f"a draw at {comparison.density.place(points[:, k])}, where the density is next to zero"
    yield "stray draw", Sign(math.exp(np.fmin(log_p[k], 0.0)), text, columns=everything)


def _log_wide_density(comparison: Comparison, i: int) -> Array:
    """A Cauchy density about the column's bulk, at each row."""
    low, middle, high = np.quantile(comparison.columns[i].pilot, [0.1, 0.5, 0.9])
    scale = max((high - low) / 2, 1.0 if comparison.variables[i].discrete else SMALLEST)
    return np.asarray(math.log(scale / math.pi) - 2 * np.log(np.hypot(scale, comparison.given[i] - middle)))


def _log_normalizer(comparison: Comparison) -> float:
    total = 0.0
    for shape, copies in comparison.sampler.groups:
        if isinstance(shape, Cover):
            total += len(copies) * shape.log_total
        else:
            known = shape if isinstance(shape, Normal | Grid) else comparison.marginal(copies[0][0])
            total += len(copies) * known.log_normalizer
    return total


def _highest_near(comparison: Comparison, points: Array) -> Array:
    """An upper bound on log f over all that may have been recorded as each point."""
    lows, highs = [], []
    for x, variable, rounding in zip(points, comparison.variables, comparison.roundings, strict=True):
        reach = 0.0 if variable.discrete and not rounding.text else rounding.reach(x)
        low = np.maximum(x - reach, variable.domain[0])
        high = np.minimum(x + reach, variable.domain[1])
        lows.append(np.ceil(low) if variable.discrete else low)
        highs.append(np.floor(high) if variable.discrete else high)
    low, high = np.array(lows), np.array(highs)
    inside = (low <= high).all(axis=0)
    highest = np.full(points.shape[1], -np.inf)
    if inside.any():
        highest[inside] = comparison.density.over_boxes(low[:, inside], high[:, inside]).high
    return highest
