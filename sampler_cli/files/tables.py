"""The one reader of text tables. It gives every row of a column, or names the line that it could not read."""

import math
import os
import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice

import charset_normalizer
import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.files import cells
from sampler_cli.files.layout import counts_rows, find_layout, lines_of, split_rows

MOST_BYTES = 256 * 2**20  # ten million draws with all their digits fit
MOST_LINES = 20_000_000
FOOTER_ROWS = 5
NAMES_SHOWN = 12

Source = str | os.PathLike[str]

_SUMMARY = re.compile(
    r"(?:grand |sub)?totals?|sum|summe|gesamt|somme|suma|totaa?le?|mean|average|итого|合计|合計", re.I
)
_NOT_TEXT = {b"PK\x03\x04": "a workbook or zip archive", b"\xd0\xcf\x11\xe0": "a workbook", b"\x1f\x8b": "compressed"}


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Puts the file's name before whatever goes wrong inside."""
    label = "standard input" if source == "-" else os.fspath(source)
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot read {label}: {error.strerror or error}.") from None
    except BadInput as error:
        raise BadInput(f"{label}: {error}") from None


def read_bytes(source: Source) -> bytes:
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise BadInput("nothing is piped in.\nGive the name of a file in place of -.")
        raw: bytes | None = sys.stdin.buffer.read(MOST_BYTES + 1)
    else:
        with open(source, "rb") as file:
            raw = None if os.fstat(file.fileno()).st_size > MOST_BYTES else file.read(MOST_BYTES + 1)
    if raw is None or len(raw) > MOST_BYTES:
        raise BadInput(f"it is larger than the limit of {MOST_BYTES >> 20} MiB.\nTry a part of it.")
    return raw


def read_table(source: Source) -> "Table":
    """From a path, or from standard input for "-"."""
    with reading(source):
        raw = read_bytes(source)
    return Table(raw, source)


def decode(raw: bytes) -> str:
    for start, kind in _NOT_TEXT.items():
        if raw.startswith(start):
            raise BadInput(f"it is {kind}, not text.\nSave it as CSV.")
    match = charset_normalizer.from_bytes(raw).best()
    if match is None:
        raise BadInput("it is not text in any known encoding.\nSave it as CSV in UTF-8.")
    # Joined files have byte-order marks inside, and DOS tools end a file with Ctrl-Z.
    text = str(match).replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").removesuffix("\x1a")
    if not text or text.isspace():
        raise BadInput("it is empty.")
    if text.count("\n") > MOST_LINES:
        raise BadInput(f"it has more than the limit of {MOST_LINES:,} lines.\nTry a part of it.")
    return text


class Table:
    """Columns are read when they are asked for, so those that are not used may hold anything."""

    def __init__(self, raw: bytes, source: Source) -> None:
        self.source = source
        with reading(source):
            self._text = decode(raw)
            self._layout = find_layout(self._text)
        self.names = [name or f"column{i + 1}" for i, name in enumerate(self._layout.names)]

    def column(self, index: int) -> Array:
        if self._grid is not None and np.isfinite(values := self._grid[:, index]).all():
            return np.ascontiguousarray(values)
        with reading(self.source):
            texts = self._cells(index)
            values = cells.numbers(texts, self._decimal_mark(texts))
            for i in np.flatnonzero(~np.isfinite(values))[:1]:
                raise BadInput(f"line {self._line(i)}, column '{self.names[index]}': {_fault(texts[i])}")
        return values

    def pick(self, columns: Sequence[str | int] | None, count: int) -> list[int]:
        """The indices of `count` columns: those given by name or number, or else the only ones that can be meant."""
        with reading(self.source):
            return pick_columns(self.names, columns, count) if columns else self._evident_columns(count)

    def reject_half_numbers(self, used: Sequence[int]) -> None:
        """To use both columns of rows such as 1,5 says that they are two; to use one says nothing."""
        if self._layout.maybe_one_column and len(used) == 1:
            line, row = self._layout.head[0]
            raise BadInput(
                f"rows such as {','.join(row)} (line {line}) could be one number with a decimal comma, or two.\n"
                "Put a header above them that says which: x or x,y"
            )

    def _evident_columns(self, count: int) -> list[int]:
        """Without a column of row numbers before them, and columns of remarks after them."""
        left = list(range(len(self.names)))
        heads = [[row.cells[i] for row in self._layout.head if row.cells[i:] and row.cells[i]] for i in left]
        given = self._layout.names
        left = [i for i in left if heads[i] or given[i]]
        while len(left) > count and not any(map(cells.is_number, heads[left[-1]])):
            left.pop()
        if len(left) > count and self._layout.has_header and given[0] in ("", "Unnamed: 0") and counts_rows(heads[0]):
            left.pop(0)
        self.reject_half_numbers(left[:count])
        return left if len(left) == count else pick_columns(self.names, None, count)

    @cached_property
    def _grid(self) -> Array | None:
        """All columns at once and several times as fast, if the table holds plain numbers and nothing else."""
        separator, names, head, marks = self._layout[:4]
        if "," in marks or (separator == ";" and len(names) > 1 and not marks):
            return None
        try:
            lines = lines_of(self._text, head[0].line)
            grid = np.loadtxt(lines, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
        except ValueError:
            return None
        return grid if grid.shape[1] == len(names) else None

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        first = self._layout.head[0].line
        return split_rows(lines_of(self._text, first), self._layout.separator, first)

    def _line(self, row: int) -> int:
        return next(islice(self._rows(), row, None))[0]

    def _cells(self, index: int) -> list[str]:
        texts, width, last = [], len(self.names), deque[tuple[int, list[str]]](maxlen=FOOTER_ROWS)
        for item in self._rows():
            line, row = item
            if len(row) != width:
                # Between spaces a missing cell leaves no trace, so the others may have moved.
                if "".join(row[width:]).strip() or self._layout.separator == " ":
                    raise BadInput(
                        f"line {line} has {len(row)} cell{'s' * (len(row) > 1)}, but the table has {width}.\n"
                        "Look for a missing cell, or a separator inside one. Put # before a remark."
                    )
                row = row + [""] * width
            texts.append(row[index])
            last.append(item)
        self._reject_totals(last, texts)
        return texts

    def _reject_totals(self, last: Sequence[tuple[int, list[str]]], texts: list[str]) -> None:
        """Their label may be in a column that is not used, where nothing else would notice it."""
        first = self._layout.head[0].cells
        lines = [line for line, row in last if _has_summary_label(row) and not _has_summary_label(first)]
        if not lines and len(texts) > 3 and first[0] and not last[-1][1][0].strip():
            *parts, total = cells.numbers(texts, self._decimal_mark(texts))
            lines = [last[-1][0]] if total and math.isclose(sum(map(float, parts)), total, rel_tol=1e-6) else []
        if lines:
            raise BadInput(f"line {lines[0]} looks like a row of totals, not data.\nRemove it, or put # before it.")

    def _decimal_mark(self, texts: list[str]) -> str:
        """The column's own cells decide. Failing that, 1,234 is a fraction only if the table shows that it is."""
        for mark in cells.proven_marks(texts):
            return mark
        marks = self._layout.marks
        usual = {"."} if self._layout.separator != ";" or len(self.names) == 1 else set()
        for i, text in enumerate(texts):
            for mark in cells.MARKS:
                if mark in text and cells.is_number(text):
                    if (marks or usual) == {mark}:
                        return mark
                    raise BadInput(
                        f"line {self._line(i)}: {text.strip()} could be {cells.number(text, mark):g} or "
                        f"{text.strip().replace(mark, '')}.\n"
                        "Save the numbers without thousands separators, or with one more decimal."
                    )
        return "."


def pick_columns(names: Sequence[str], columns: Sequence[str | int] | None, count: int) -> list[int]:
    listing = ", ".join(name[:40] for name in names[:NAMES_SHOWN]) + ", ..." * (len(names) > NAMES_SHOWN)
    if len(names) < count:
        raise BadInput(
            f"it has one column ({listing}), and two are needed: the points and the density at each.\n"
            "If the rows do hold two numbers, put a header such as x,f above them."
        )
    if isinstance(columns, str):
        columns = columns.split(",")
    if not columns and len(names) == count:
        return list(range(count))
    if not columns or len(columns) != count:
        raise BadInput(
            f"it has {len(names)} column{'s' * (len(names) > 1)} ({listing}), and {('one is', 'two are')[count - 1]} "
            f"needed.\nPick by name or number: --columns {','.join(map(str, range(1, count + 1)))}"
        )
    picked = [_find(names, column, listing) for column in columns]
    if len(set(picked)) < count:
        raise BadInput("--columns names one column twice.")
    return picked


def _find(names: Sequence[str], column: str | int, listing: str) -> int:
    wanted = str(column).strip()
    for fold in (str, str.casefold) if isinstance(column, str) else ():
        found = [i for i, name in enumerate(names) if fold(name) == fold(wanted)]
        if len(found) > 1:
            raise BadInput(f"it has two columns called '{wanted}'.\nPick by number, such as {found[0] + 1}.")
        if found:
            return found[0]
    if wanted in map(str, range(1, len(names) + 1)):
        return int(wanted) - 1
    raise BadInput(f"it has no column '{wanted}'. The columns, numbered from 1, are: {listing}.")


def _has_summary_label(row: list[str]) -> bool:
    return any(_SUMMARY.fullmatch(cell.strip(" :")) for cell in row)


def _fault(cell: str) -> str:
    if not cell.strip():
        return "the cell is empty.\nFill it in, or remove the row."
    if cells.is_number(cell):
        return f"{cell.strip()[:40]!r} has another decimal mark than the rest of the column.\nUse one throughout."
    return f"{cell.strip()[:40]!r} is not a finite number.\nCorrect it, or remove the row."
