"""The columns of --data, from a file or a mapping, as numbers or as labels."""

import os
from collections.abc import Sequence
from operator import length_hint
from typing import Any

import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.files.cells import TRUTH
from sampler_cli.files.hints import NO_HINTS, Hints
from sampler_cli.files.tables import Table, read_table
from sampler_cli.files.text import reading
from sampler_cli.formula.tokens import is_name, plain_name


class DataColumns:
    """The columns under the names that a formula can use: `dose (mg)` is dose_mg. Those not used may hold anything."""

    def __init__(self, data: Any, hints: Hints = NO_HINTS) -> None:
        self._table = read_table(data, hints) if isinstance(data, str | os.PathLike) else MappedColumns(data)
        self.names = [usable_name(header, i) for i, header in enumerate(self._table.names)]

    @property
    def rows(self) -> int:
        return self._table.rows

    def numbers(self, name: str) -> Array:
        """Finite floats. A column of TRUE and FALSE gives 1 and 0."""
        return self._table.column(self._index(name))

    def labels(self, name: str) -> list[str]:
        """Each row's cell as text. A column of TRUE and FALSE has two labels, each as it is first spelled."""
        labels = self._table.labels(self._index(name))
        if not all(label.lower() in TRUTH for label in labels):
            return labels
        spellings: dict[str, str] = {}
        return [spellings.setdefault(label.lower(), label) for label in labels]

    def check_used(self, names: Sequence[str]) -> None:
        """Given all the names in a formula, refuses to use half of what may be one number, as in the row 1,5."""
        if isinstance(self._table, Table):
            with reading(self._table.source):
                self._table.reject_half_numbers([i for i, name in enumerate(self.names) if name in names])

    def _index(self, name: str) -> int:
        if self.names.count(name) > 1:
            raise BadInput(f"the data has two columns called '{name}'. Rename one.")
        return self.names.index(name)


def usable_name(header: str, index: int) -> str:
    name = plain_name("_".join("".join(c if c.isalnum() or c == "_" else " " for c in header).split()))
    return name if is_name(name) else f"column{index + 1}"


class MappedColumns:
    """A dict of columns or a DataFrame, read like a `Table`."""

    def __init__(self, data: Any) -> None:
        try:
            keys = list(data.columns if hasattr(data, "columns") else data.keys())
        except (AttributeError, TypeError):
            raise BadInput("data is a path, or a mapping from names to columns.") from None
        self.names = [str(key) for key in keys]
        self._columns: list[Any] = [data[key] for key in keys]

    @property
    def rows(self) -> int:
        lengths = {length_hint(column) for column in self._columns if not np.isscalar(column)}
        if len(lengths) != 1 or 0 in lengths:
            raise BadInput("the columns of the data must have one length, of at least one row.")
        return lengths.pop()

    def column(self, index: int, allow_infinite: bool = False) -> Array:
        cells = self._cells(index)
        if cells.dtype.kind in "biuf":
            values: Array = cells.astype(np.float64).filled(np.nan)
        else:
            values = np.array([_number(cell) for cell in cells.tolist()])
        if (i := first_true(np.isnan(values) if allow_infinite else ~np.isfinite(values))) is not None:
            raise self._fault(index, i, f"{str(cells[i])[:40]!r} is not a finite number.")
        return values

    def labels(self, index: int) -> list[str]:
        labels = [_label(cell) for cell in self._cells(index, object).tolist()]
        if "" in labels:
            raise self._fault(index, labels.index(""), "the cell is empty.")
        return labels

    def _cells(self, index: int, dtype: type | None = None) -> Any:
        try:
            cells: Any = np.ma.array(self._columns[index], dtype=dtype)
        except (TypeError, ValueError):
            cells = None
        if cells is None or cells.shape != (self.rows,):
            raise BadInput(f"'{self.names[index]}' must be one column, with a value for each row of the data.")
        return cells

    def _fault(self, index: int, row: int, cause: str) -> BadInput:
        return BadInput(f"the data's row {row + 1}, column '{self.names[index][:40]}': {cause}")


def _number(cell: Any) -> float:
    try:
        return float(TRUTH.get(str(cell).strip().lower(), cell))
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _label(cell: Any) -> str:
    """Empty for what stands for a missing value in Python, NumPy or pandas."""
    text = str(cell).strip()
    if not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT"):
        return ""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return text
