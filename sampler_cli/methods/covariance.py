"""A covariance matrix from a file, an array or a DataFrame, checked, and a factor F with F F' equal to it.

All checks are made on the correlations, so that the variables' units play no part.
"""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array, first_true
from sampler_cli.errors import BadInput, Declined
from sampler_cli.files import cells
from sampler_cli.files.hints import NO_HINTS, Hints
from sampler_cli.files.tables import Table, read_table
from sampler_cli.files.text import reading
from sampler_cli.words import direction_text, label_text, number_text

MOST_VARIABLES = 3000
# A correlation may be off by this much however many digits it has, as after arithmetic in 32-bit floats.
NOISE = 1e-6
# And by no more than this however few: a number as short as 0.9 was typed, not rounded.
MOST_ROUNDING = 1e-3
# More digits than these are below the noise.
MOST_DIGITS = 8


class Covariance(NamedTuple):
    names: tuple[str, ...]  # empty if the columns have none
    factor: Array  # square
    std: Array
    rank: int
    moved: float  # the most by which a correlation had to change, if that is more than noise


def read_covariance(source: Any, hints: Hints = NO_HINTS) -> Covariance:
    if not isinstance(source, str | os.PathLike):
        return _factored(*_in_order(*_from_array(source)))
    table = read_table(source, hints)
    found = _from_table(table)
    with reading(source):
        return _factored(*_in_order(*found))


def _from_table(table: Table) -> tuple[Array, list[str], list[str]]:
    """The numbers, and the names of their columns and rows."""
    headers, labels = table.headers, table.texts(0)
    if len(headers) == 1:
        return table.numbers(0)[:, None], headers, []
    if not any(headers) and not labels[0]:  # under an empty corner, names that are numbers were read as a row
        matrix = np.column_stack([table.numbers(i) for i in range(1, len(headers))])
        return matrix[1:], [number_text(name, 15) for name in matrix[0]], labels[1:]
    has_row_names = (
        not cells.is_value(labels[0])
        or (any(headers) and not headers[0])
        or (len(headers) == table.rows + 1 > 2 and _only_count(labels))
    )
    first = 1 if has_row_names else 0
    matrix = np.column_stack([table.numbers(i) for i in range(first, len(headers))])
    if not any(headers) and matrix[0].tolist() == list(range(len(matrix) - 1)):  # pandas numbers unnamed columns
        matrix = matrix[1:]
    return matrix, headers[first:], labels if has_row_names else []


def _from_array(source: Any) -> tuple[Array, list[str], list[str]]:
    try:
        matrix = np.ma.filled(np.ma.array(source).astype(np.float64, casting="same_kind"), np.nan)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim not in (0, 2) or not matrix.size:
        raise BadInput("a covariance matrix is a path, a square array of real numbers, or a DataFrame of them.")
    if not hasattr(source, "columns"):
        return np.atleast_2d(np.asarray(matrix)), [], []
    return matrix, list(map(str, source.columns)), list(map(str, getattr(source, "index", ())))


def _in_order(matrix: Array, columns: list[str], rows: list[str]) -> tuple[Array, tuple[str, ...]]:
    """With the rows in the order of the columns, and the names. Those like 0 or [,1] only count, and name nothing."""
    if matrix.shape[0] != matrix.shape[1]:
        raise BadInput(
            "a covariance matrix is square, and this one is {} by {}.\n".format(*matrix.shape)
            + "It has a row and a column for each variable."
        )
    if len(matrix) > MOST_VARIABLES:
        raise Declined(f"the limit for a covariance matrix is {MOST_VARIABLES:,} variables.")
    for name, count in Counter(filter(None, columns)).items():
        if count > 1:
            raise BadInput(f"two columns are called '{label_text(name)}'.\nRename one.")
    if rows and sorted(rows) == sorted(columns):
        matrix = matrix[[rows.index(name) for name in columns]]
    for names in (columns, rows):
        if len(set(names)) == len(matrix) and all(names) and not _only_count(names):
            return matrix, tuple(names)
    return matrix, ()


def _only_count(names: Sequence[str]) -> bool:
    numbers = [name.strip("[,]") for name in names]
    return any(numbers == [str(first + i) for i in range(len(names))] for first in (0, 1))


@np.errstate(all="ignore")
def _factored(matrix: Array, names: tuple[str, ...]) -> Covariance:
    labels = [label_text(name) for name in names] or [f"x{i + 1}" for i in range(len(matrix))]
    _check_entries(matrix, labels)
    std = np.sqrt(np.diag(matrix))
    units = np.where(std > 0, std, 1.0)
    correlation = matrix / units / units[:, None]
    slack = np.clip(_last_place(matrix) / units / units[:, None], NOISE, MOST_ROUNDING)
    slack = np.maximum(slack, slack.T)
    if (pair := _worst(np.abs(correlation - correlation.T) - slack - NOISE)) is not None:
        i, j = pair
        raise BadInput(
            f"the covariance matrix is not symmetric: row {labels[i]} has {number_text(matrix[i, j], 12)} for "
            f"{labels[j]}, but row {labels[j]} has {number_text(matrix[j, i], 12)} for {labels[i]}.\n"
            "Both triangles must hold the covariances."
        )
    np.fill_diagonal(slack, np.where(np.diag(matrix) == 1, NOISE, np.diag(slack)))  # a correlation matrix's are exact
    limit = np.outer(std > 0, std > 0) * (1 + 2 * MOST_ROUNDING)
    if (pair := _worst(np.abs(correlation) - limit)) is not None:
        i, j = pair
        raise BadInput(
            f"the covariance matrix is not positive semi-definite: the covariance of {labels[i]} and {labels[j]}, "
            f"{number_text(matrix[i, j])}, is larger in size than the product of their standard deviations, "
            f"{number_text(std[i] * std[j])}.\nCheck that the diagonal holds variances."
        )
    root, rank = _root(correlation / 2 + correlation.T / 2, slack, labels, units)
    moved = float(np.abs(root @ root.T - correlation).max())
    return Covariance(names, std[:, None] * root, std, rank, moved if moved > NOISE else 0.0)


def _check_entries(matrix: Array, labels: Sequence[str]) -> None:
    if (pair := _worst(~np.isfinite(matrix))) is not None:
        raise BadInput(f"the covariance of {labels[pair[0]]} and {labels[pair[1]]} is not a finite number.")
    if (i := first_true(np.diag(matrix) < 0)) is not None:
        raise BadInput(
            f"the covariance matrix is not positive semi-definite: the variance of {labels[i]} is "
            f"{number_text(matrix[i, i])}.\nIf it is a Hessian, give the inverse of its negative."
        )
    if not matrix.any():
        raise BadInput("the covariance matrix is all zeros, so there is nothing to draw.")


def _worst(excess: Array) -> tuple[int, int] | None:
    """The row and column of the largest entry, if that is above zero."""
    i, j = divmod(int(np.argmax(excess)), len(excess))
    return (i, j) if excess[i, j] > 0 else None


def _last_place(matrix: Array) -> Array:
    """One unit in each entry's last printed digit. A column has a fixed number of decimals, or of digits in all."""
    leading = 10.0 ** np.floor(np.log10(np.abs(matrix)))
    digits = np.ones(matrix.shape)
    for count in range(1, MOST_DIGITS):
        scaled = matrix / leading * 10.0 ** (count - 1)
        digits += np.abs(scaled - np.rint(scaled)) > 8 * EPS * np.abs(scaled)
    finest = np.where(matrix == 0, np.inf, leading * 10 ** (1 - digits)).min(axis=0)
    return np.asarray(np.maximum(np.where(np.isfinite(finest), finest, 0.0), leading * 10 ** (1 - digits.max(axis=0))))


def _root(correlation: Array, slack: Array, labels: Sequence[str], units: Array) -> tuple[Array, int]:
    """A factor and the rank. An eigenvalue is zero if rounding the entries by half their slack could explain it."""
    values, vectors = np.linalg.eigh(correlation)
    is_kept = values > 4 * len(values) * EPS * values[-1]
    if is_kept.all():
        return np.linalg.cholesky(correlation), len(values)
    explained = (np.abs(vectors) * (slack @ np.abs(vectors))).sum(axis=0) / 2
    if (i := first_true(values < -explained)) is not None:
        direction = direction_text(labels, (vectors[:, i] / units).tolist())
        raise BadInput(
            f"the covariance matrix is not positive semi-definite: the variance {direction} would be negative, since "
            f"the correlations have the eigenvalue {number_text(values[i], 3)}.\n"
            "Check the entries. If they were rounded, give more digits."
        )
    root = vectors * np.sqrt(np.where(is_kept, values, 0.0))
    lengths = np.linalg.norm(root, axis=1, keepdims=True)  # the variances stay as they were given
    return root / np.where(lengths > 0, lengths, 1.0), int(is_kept.sum())
