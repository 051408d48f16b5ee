"""The one reader of text tables. It gives every row of a column, or names the line that it could not read."""

import math
import os
import re
import sys
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import charset_normalizer
import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.files import cells
from sampler_cli.files.hints import NO_HINTS, Hints
from sampler_cli.files.layout import counts_rows, find_layout, lines_of, split_rows, uncommented

MOST_BYTES = 256 * 2**20  # ten million draws with all their digits fit
MOST_LINES = 20_000_000
FOOTER_ROWS, FOOTER_CHARACTERS = 5, 10_000
# What spreadsheets write. Each further candidate costs a pass over the file, and makes a short header a wilder guess.
UNICODE = ["ascii", "utf_8", "utf_16", "utf_32"]
ENCODINGS = [*UNICODE, "cp1252", "cp1250", "cp1251", "cp932", "cp949", "cp950", "gb18030"]
ANY_MESS = 100.0  # by default the library turns down text that is mostly digits and signs
TOTAL_TOLERANCE = 1e-6  # relative; a total is printed with fewer digits than it was added with
NAMES_SHOWN = 12

Source = str | os.PathLike[str]

_SUMMARY = re.compile(
    r"(?:grand |sub)?totals?|sum|summe|gesamt|somme|suma|totaa?le?|mean|average|итого|合计|合計", re.I
)
_MAYBE_TOTALS = re.compile(rf"{_SUMMARY.pattern}|\n[\" ]*[,;|\t].*$", re.I)
_LOOK_ALIKES = {"−": "-", "－": "-", "．": ".", "，": ",", "；": ";"}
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


def read_table(source: Source, hints: Hints = NO_HINTS) -> "Table":
    """From a path, or from standard input for "-"."""
    with reading(source):
        raw = read_bytes(source)
    return Table(raw, source, hints)


def decode(raw: bytes, encodings: list[str] = ENCODINGS) -> str:
    for start, kind in _NOT_TEXT.items():
        if raw.startswith(start):
            raise BadInput(f"it is {kind}, not text.\nSave it as CSV.")
    matches = charset_normalizer.from_bytes(raw, threshold=ANY_MESS, cp_isolation=encodings)
    # Best first; but the library can rank a code page above valid UTF-8 when a file has few letters.
    match = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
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

    def __init__(self, raw: bytes, source: Source, hints: Hints = NO_HINTS) -> None:
        self.source = source
        with reading(source):
            self._text = decode(raw)
            for sign, plain in _LOOK_ALIKES.items():
                self._text = self._text.replace(sign, plain)
            self._layout = find_layout(self._text)
        self.names = [name or f"column{i + 1}" for i, name in enumerate(self._layout.names)]

    def column(self, index: int) -> Array:
        if (values := self._plain_columns.get(index)) is not None and np.isfinite(values).all():
            return np.ascontiguousarray(values)
        with reading(self.source):
            lines, texts = self._cells(index)
            if all(text.strip().lower() in cells.TRUTH for text in texts):
                return np.array([cells.TRUTH[text.strip().lower()] for text in texts])
            values = cells.numbers(texts, self._decimal_mark(lines, texts))
            if (i := first_true(~np.isfinite(values))) is not None:
                raise BadInput(f"line {lines[i]}, column '{self.names[index][:40]}': {_fault(texts[i])}")
        return values

    @cached_property
    def rows(self) -> int:
        with reading(self.source):
            return len(next(iter(self._plain_columns.values())) if self._plain_columns else self._cells(0)[0])

    def labels(self, index: int) -> list[str]:
        with reading(self.source):
            lines, texts = self._cells(index)
            labels = [text.strip() for text in texts]
            if "" in labels:
                raise BadInput(f"line {lines[labels.index('')]}, column '{self.names[index][:40]}': {_fault('')}")
        return labels

    def pick(self, columns: Sequence[str | int] | None, count: int) -> list[int]:
        """The indices of `count` columns: those given by name or number, or else the only ones that can be meant."""
        with reading(self.source):
            return pick_columns(self.names, columns, count) if columns else self._evident_columns(count)

    def reject_half_numbers(self, used: Sequence[int]) -> None:
        """To use both columns of rows such as 1,5 says that they are two; to use one says nothing."""
        if self._layout.maybe_one_column and len(used) == 1:
            line, row = self._layout.head[0]
            raise BadInput(
                f"rows such as {self._layout.separator.join(row)} (line {line}) could be two numbers, or one with a "
                "decimal comma or thousands separator.\n"
                "Put a header above them that says which, with two names or one."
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
    def _plain_columns(self) -> dict[int, Array]:
        """The columns of numbers, all at once and several times as fast; none if any row needs a closer look."""
        separator, names, head, marks = self._layout[:4]
        body = self._text.split("\n", head[0].line - 1)[-1].rstrip("\n")
        if marks == {","} and separator != ",":
            body = body.replace(".", "?").replace(",", ".")
        elif "," in marks or (separator == ";" and len(names) > 1 and not marks):
            return {}
        numeric = [i for i, cell in enumerate(head[0].cells[: len(names)]) if cells.is_number(cell)]
        if len(numeric) < len(names) and _MAYBE_TOTALS.search(body[-FOOTER_CHARACTERS:]):
            return {}
        lines = lines_of(body)
        if any(sign in body for sign in ("#", "%", "//", "`")):
            lines = map(uncommented, lines)
        fields = np.dtype([(str(i), "f8" if i in numeric else "U1") for i in range(len(names))])
        try:
            rows = np.loadtxt(lines, fields, None, separator.strip(" ") or None, ndmin=1, quotechar='"')
        except ValueError:
            return {}
        if '"' in body and len(rows) != body.count("\n") + 1:  # a stray quotation mark may have swallowed rows
            return {}
        return {i: rows[str(i)] for i in numeric}

    def _cells(self, index: int) -> tuple[Sequence[int], list[str]]:
        """The line of each row, and its cell in this column."""
        first, separator, width = self._layout.head[0].line, self._layout.separator, len(self.names)
        lines, texts, last = array("i"), [], deque[list[str]](maxlen=FOOTER_ROWS)
        for line, row in split_rows(lines_of(self._text, first), separator, first):
            # Between spaces a missing cell leaves no trace, so the others may have moved.
            if len(row) != width and (separator == " " or "".join(row[width:]).strip()):
                raise BadInput(
                    f"line {line} has {len(row)} cell{'s' * (len(row) > 1)}, but the table has {width}.\n"
                    "Look for a missing cell, or a separator inside one. Put # before a remark."
                )
            lines.append(line)
            texts.append(row[index] if index < len(row) else "")
            last.append(row)
        self._reject_totals(lines, texts, last)
        return lines, texts

    def _reject_totals(self, lines: Sequence[int], texts: list[str], last: Sequence[list[str]]) -> None:
        """Their label may be in a column that is not used, where nothing else would notice it."""
        first = self._layout.head[0].cells
        found = [i for i in range(-len(last), 0) if _has_summary_label(last[i]) and not _has_summary_label(first)]
        if not found and len(texts) > 3 and first[0] and not last[-1][0].strip():
            *parts, total = cells.numbers(texts, self._decimal_mark(lines, texts))
            found = [-1] if total and math.isclose(sum(map(float, parts)), total, rel_tol=TOTAL_TOLERANCE) else []
        for i in found:
            raise BadInput(f"line {lines[i]} looks like a row of totals, not data.\nRemove it, or put # before it.")

    def _decimal_mark(self, lines: Sequence[int], texts: list[str]) -> str:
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
                        f"line {lines[i]}: {text.strip()} could be {cells.number(text, mark):g} or "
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
        return "the cell is empty.\nFill it in, or put # before the line."
    if cells.is_number(cell):
        return f"{cell.strip()[:40]!r} has another decimal mark than the rest of the column.\nUse one throughout."
    return f"{cell.strip()[:40]!r} is not a finite number.\nCorrect it, or put # before the line."
