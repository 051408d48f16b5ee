"""Densities and data that come as numbers: points joined by straight lines, weights, and columns."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.density.core import Density
from sampler_cli.errors import BadInput
from sampler_cli.files.tables import read_table
from sampler_cli.formula import forms, interval, tree
from sampler_cli.formula.interval import Interval
from sampler_cli.formula.tokens import is_name, plain_name
from sampler_cli.words import domain_text, number_text


def as_column(values: Any, what: str) -> Array:
    try:
        column = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise BadInput(f"{what} must be numbers.") from None
    if column.ndim != 1 or not np.isfinite(column).all():
        raise BadInput(f"{what} must be one column of finite numbers.")
    return column


class DataColumns:
    """The columns of a file or a mapping, under the names that a formula can use: `dose (mg)` is dose_mg."""

    def __init__(self, data: Any) -> None:
        self._table = read_table(data) if isinstance(data, str | os.PathLike) else None
        self._data: Mapping[str, Any] = data
        self._headers = list(self._table.names if self._table else data)
        self.names = [_usable(str(header), i) for i, header in enumerate(self._headers)]

    def __getitem__(self, name: str) -> Array:
        if self.names.count(name) > 1:
            raise BadInput(f"the data has two columns called '{name}'. Rename one.")
        index = self.names.index(name)
        return self._table.column(index) if self._table else as_column(self._data[self._headers[index]], f"'{name}'")


def _usable(header: str, index: int) -> str:
    name = plain_name("_".join("".join(c if c.isalnum() or c == "_" else " " for c in header).split()))
    return name if is_name(name) else f"column{index + 1}"


def read_points(source: Any, columns: Sequence[str | int] | None, discrete: bool) -> tuple[str, Array, Array]:
    """The name of the variable, its values in order, and the density or weight at each."""
    if isinstance(source, str | os.PathLike):
        table = read_table(source)
        picked = table.pick(columns, 2)
        x, f = map(table.column, picked)
        name = _usable(table.names[picked[0]], 0).replace("column1", "x")
    else:
        name, x, f = "x", as_column(source[0], "a table's points"), as_column(source[1], "a table's values")
    if len(x) != len(f) or len(x) < 2 - discrete:
        raise BadInput("a table needs at least two points, each with one value.")
    for i in np.flatnonzero(f < 0)[:1]:
        raise BadInput(
            f"the table is negative at {name} = {number_text(x[i])}: {number_text(f[i])}.\n"
            "If such values are noise around zero, set them to 0."
        )
    points, inverse = np.unique(x, return_inverse=True)
    if discrete:
        return name, points, np.bincount(inverse, f)
    values = np.empty_like(points)
    values[inverse] = f
    for i in np.flatnonzero(values[inverse] != f)[:1]:
        raise BadInput(
            f"the table has two values at {name} = {number_text(x[i], 15)}, {f[i]:g} and {values[inverse[i]]:g}.\n"
            "Keep one; for a jump, move one point slightly."
        )
    return name, points, values


def table_density(name: str, x: Array, f: Array, domain: tuple[float, float], discrete: bool) -> Density:
    text, inside = f"a table of {len(x):,} points", np.flatnonzero((domain[0] <= x) & (x <= domain[1]))
    lo, hi = max(domain[0], float(x[0])), min(domain[1], float(x[-1]))
    if not (len(inside) if discrete else lo < hi):
        raise BadInput(f"the domain holds no part of the table, which covers {domain_text(x[0], x[-1])}.")
    labels = None
    if discrete:  # sampled by row number, since the points need not be integers
        labels, f = x[inside], f[inside]
        x, lo, hi = np.arange(len(f), dtype=np.float64), 0.0, len(f) - 1.0
    value = _joined(x, f)(tree.variable(name))
    return Density(forms.plain(value), text, {name: (lo, hi)}, discrete, x, labels)


def _extremes(values: Array, first: Array, stop: Array) -> Interval:
    """The least and greatest of values[first:stop] for each pair of indices; inf and -inf where that is empty."""
    padded, ranges = np.append(values, 0.0), np.stack([first, stop], axis=-1).ravel()
    least, greatest = (f.reduceat(padded, ranges)[::2].reshape(first.shape) for f in (np.minimum, np.maximum))
    return Interval(np.where(first < stop, least, math.inf), np.where(first < stop, greatest, -math.inf))


def _joined(x: Array, f: Array) -> tree.Op:
    """The points joined by straight lines, as an operation."""
    slopes = np.append(np.diff(f) / np.diff(x), 0.0)

    def segment(u: Array) -> Array:
        return np.maximum(np.searchsorted(x, u, side="right") - 1, 0)

    def value(u: Array) -> Any:
        # A weighted mean of the two ends keeps its relative accuracy next to a zero, which np.interp does not.
        i = segment(u)
        j = np.minimum(i + 1, len(x) - 1)
        width = x[j] - x[i]
        return np.where(u == x[i], f[i], f[i] * ((x[j] - u) / width) + f[j] * ((u - x[i]) / width))

    def enclose(u: Interval) -> Interval:
        a, b, corners = value(u.lo), value(u.hi), _extremes(f, segment(u.lo) + 1, segment(u.hi) + 1)
        lo, hi = np.minimum(np.minimum(a, b), corners.lo), np.maximum(np.maximum(a, b), corners.hi)
        return interval.outward(lo, hi, 4 * EPS, 0.0)

    def enclose_slope(u: Interval) -> Interval:
        first = segment(u.lo)
        return interval.outward(*_extremes(slopes, first, np.maximum(np.searchsorted(x, u.hi), first + 1)), 4 * EPS)

    slope = tree.Op(lambda u: slopes[segment(u)], enclose_slope, tree.step_slope)
    return tree.Op(value, enclose, lambda node, du: slope(*node.args) * du, traits=tree.STEPWISE)
