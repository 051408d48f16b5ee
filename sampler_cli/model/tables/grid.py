"""A matrix of weights over the domain of two variables. Its rows run along the first."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.files.hints import Hints
from sampler_cli.files.matrix import ROUNDED_LABEL, Matrix, read_matrix
from sampler_cli.model.expression import make, number, product, total
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.words import domain_text, number_text


def grid_model(given: Any, hints: Hints, variables: Sequence[Variable]) -> Model:
    sides = [variable.domain[1] - variable.domain[0] for variable in variables]
    if len(variables) != 2 or not all(map(math.isfinite, sides)):
        x, y = (variable.name for variable in variables) if len(variables) == 2 else "xy"
        raise BadInput(
            "a grid lies over the finite domains of two variables, with its rows along the first.\n"
            f"Try --vars {x},{y} --domain {x}=0:1 --domain {y}=0:1"
        )
    names = [variable.name for variable in variables]
    matrix = read_matrix(given, hints, names[0]) if isinstance(given, str | os.PathLike) else _from_python(given)
    weights = _checked(matrix.values)
    _reject_long_form(weights, matrix.headers, names)
    _reject_border(weights, variables)
    for axis, (variable, labels) in enumerate(zip(variables, matrix.labels, strict=True)):
        if labels is not None and _runs_backwards(variable, labels, ("rows", "columns")[axis]):
            weights = np.flip(weights, axis)
    rows, columns = weights.shape
    with np.errstate(all="ignore"):
        heights = np.ascontiguousarray(weights * (rows / sides[0] * (columns / sides[1])))
        if not np.finfo(float).tiny < heights.max() <= heights.sum() + weights.sum() < math.inf:
            raise BadInput("the grid's density is beyond the range of 64-bit floats.\nTry other units.")
    places = [
        product([total([variable.expression, number(-variable.domain[0])]), number(count)], [number(side)])
        for variable, count, side in zip(variables, weights.shape, sides, strict=True)
    ]
    shape = f"{rows:,} by {columns:,}"
    text = f"a grid of {shape} cells, with its rows along {variables[0].name}"
    return Model(tuple(variables), make("table", *places, text=shape, values=heights), text)


def _from_python(given: Any) -> Matrix:
    """A matrix; a DataFrame, whose labels count as they do in its CSV; or what numpy.histogram2d returns."""
    if hasattr(given, "index") and hasattr(given, "columns"):
        return Matrix(given, (_numbers(given.index), _numbers(given.columns)), tuple(map(str, given.columns)))
    if isinstance(given, tuple) and [getattr(part, "ndim", 0) for part in given] == [2, 1, 1]:
        weights, x, y = given
        return Matrix(weights, (x[:-1] / 2 + x[1:] / 2, y[:-1] / 2 + y[1:] / 2))
    return Matrix(given)


def _numbers(labels: Any) -> Array | None:
    try:
        return np.array([getattr(label, "mid", label) for label in labels], np.float64)  # an interval has a middle
    except (TypeError, ValueError):
        return None


def _checked(values: Any) -> Array:
    try:
        weights = np.ma.asarray(values)
    except ValueError:
        raise BadInput("a grid must have rows of one length.") from None
    if weights.dtype.kind not in "biuf" or weights.ndim != 2 or not weights.size:
        raise BadInput(f"a grid is a matrix of numbers, not an array of {weights.dtype} with shape {weights.shape}.")
    plain: Array = np.ma.filled(weights.astype(np.float64, copy=False), np.nan)
    if not 0 <= plain.min() <= plain.max() < math.inf:
        row, column = np.argwhere(~np.isfinite(plain) | (plain < 0))[0]
        raise BadInput(
            f"the grid has {number_text(plain[row, column])} in row {row + 1}, column {column + 1}, and a weight "
            "cannot be negative, infinite or missing.\nIf that cell is empty or noise, set it to 0."
        )
    if not plain.any():
        raise BadInput("every weight of the grid is zero.")
    return plain


def _reject_long_form(weights: Array, headers: Sequence[str], names: list[str]) -> None:
    """A row for each cell, with its two coordinates first."""
    is_long = set(names) <= set(headers)
    if weights.shape[1] == 3 < len(weights):
        xs, ys = (len(np.unique(column)) for column in weights.T[:2])
        is_long |= min(xs, ys) > 1 and xs * ys == len(weights) == len(np.unique(weights[:, :2], axis=0))
    if is_long:
        raise BadInput(
            f"the table looks like rows of {names[0]},{names[1]},weight, and a grid is a matrix of weights alone.\n"
            f"Pivot it, to a row for each {names[0]} and a column for each {names[1]}."
        )


def _reject_border(weights: Array, variables: Sequence[Variable]) -> None:
    """The centres of the cells along both sides, with a number in the corner."""
    for variable, line in zip(variables, (weights[1:, 0], weights[0, 1:]), strict=True):
        if len(line) < 2 or not np.allclose(line, np.linspace(*variable.domain, 2 * len(line) + 1)[1::2], atol=0):
            return
    raise BadInput("the grid's first row and column look like its cells' centres.\nIf so, leave the corner empty.")


def _runs_backwards(variable: Variable, labels: Array, what: str) -> bool:
    """Labels either count, or are coordinates: the cells' centres, or their lower or upper edges."""
    count, (lo, hi) = len(labels), variable.domain
    if any((labels == np.arange(first, first + count)).all() for first in (0, 1)):
        return False
    is_backwards = bool(labels[0] > labels[-1])
    rising = labels[::-1] if is_backwards else labels
    offsets = (rising - lo) / (hi - lo) * count - np.arange(count)
    if any(np.abs(offsets - offset).max() <= ROUNDED_LABEL for offset in (0, 0.5, 1)):
        return is_backwards
    half = (rising[-1] - rising[0]) / max(1, count - 1) / 2
    ends = (float(f"{end:.12g}") for end in (rising[0] - half, rising[-1] + half))
    raise BadInput(
        f"the grid's {what} are labelled {number_text(labels[0])} to {number_text(labels[-1])}, which are not the "
        f"places of {count:,} equal cells of {variable.name} in {domain_text(lo, hi)}.\n"
        f"If they are evenly spaced centres, try --domain {variable.name}={domain_text(*ends)}"
    )
