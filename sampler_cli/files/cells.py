"""What one cell of a table holds: a number under a decimal point or comma, a failed value, or a word."""

import math
import re
from collections.abc import Iterable

import numpy as np

from sampler_cli.arrays import Array

MARKS = ".,"
TRUTH = {"true": 1.0, "false": 0.0}
CELLS_AT_ONCE = 4096  # one unusual cell sends only so many down the slow way
SPREADSHEET_ERROR = r"#(?:N/?A|NV|[A-Z/0]+[!?])"

_MISSING = re.compile(rf"[+-]?(?:nan|inf(?:inity)?|∞)|n/?a|n\.[ad]\.|<na>|null|none|missing|{SPREADSHEET_ERROR}", re.I)
_FAILED_NUMBER = re.compile(r"[\W_]*\d.*|[-–—?.*#]+", re.DOTALL)
# The first group has no leading zero, which is what makes 0,125 a fraction.
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other}'’\s])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d*)?")
    for mark, other in zip(MARKS, reversed(MARKS), strict=True)
}
_FORTRAN_EXPONENT = re.compile(r"[dD](?=[+-]\d+$)")


def number(cell: str, mark: str) -> float:
    """The value of a cell whose decimal mark is `mark`; NaN if it has none."""
    text = _FORTRAN_EXPONENT.sub("e", cell.strip())
    if grouped := _GROUPED[mark].fullmatch(text):
        text = text.replace(grouped[1], "")
    if mark == "," and "." in text:
        return math.nan
    try:
        return float(text.replace(mark, "."))
    except ValueError:
        return math.nan


def numbers(cells: list[str], mark: str) -> Array:
    """`number` for a column. It gives up after a cell that is not a number, as nothing later matters."""
    values = np.full(len(cells), math.nan)
    for start in range(0, len(cells), CELLS_AT_ONCE):
        part = cells[start : start + CELLS_AT_ONCE]
        try:
            plain = part if mark == "." else [cell.replace(".", "?").replace(",", ".") for cell in part]
            values[start : start + len(part)] = np.array(plain, dtype=np.float64)
        except ValueError:
            values[start : start + len(part)] = [number(cell, mark) for cell in part]
            if np.isnan(values[start : start + len(part)]).any():
                break
    return values


def marks_that_fit(cell: str) -> str:
    return "".join(mark for mark in MARKS if math.isfinite(number(cell, mark)))


def is_number(cell: str) -> bool:
    return bool(marks_that_fit(cell))


def is_value(cell: str) -> bool:
    """Is this a number, or what stands in the place of one, such as NA, <0.1 or 5 kg?"""
    text = cell.strip()
    return bool(_MISSING.fullmatch(text) or _FAILED_NUMBER.fullmatch(text))


def is_word(cell: str) -> bool:
    return bool(cell.strip()) and not is_value(cell)


def proven_marks(cells: Iterable[str]) -> Iterable[str]:
    """The decimal mark of each cell that has only one reading: 1,5 and 1,234.5 have, 1,234 and 12 have not."""
    return (marks for cell in cells if ("." in cell or "," in cell) and len(marks := marks_that_fit(cell)) == 1)
