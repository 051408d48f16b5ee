"""A table of any length, read a part at a time and written out again beside further columns."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any, TextIO

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.files.hints import Hints
from sampler_cli.files.layout import HEAD_ROWS, Layout, find_layout
from sampler_cli.files.rows import Row
from sampler_cli.files.tables import Table
from sampler_cli.files.text import Source, label_of, reading, reject_binary

# A part ends after so many lines or characters, which the content alone decides, and not the way a pipe delivers it.
PART_LINES, PART_CHARACTERS, LINES_AT_ONCE = 2**18, 2**25, 2**10

_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_NEEDS_QUOTES = re.compile(r'[",\r\n]|^\s|\s$|^[#%]|^//')  # the last would begin a comment for the next reader
_WELL_QUOTED = re.compile(r'(?<![^,\n])(?:"[^"\n]*")+(?![^,\n])')


class Part(Table):
    """Some lines of a table whose layout is known. Bytes that are not UTF-8 are kept as they are."""

    def __init__(self, lines: list[str], first_line: int, layout: Layout, source: Source) -> None:
        self.source = source
        self._lay_out(layout, "".join(lines).rstrip("\n"), first_line)
        self.headers = layout.header

    def values(self, index: int) -> Array:
        """Its `numbers`, among which an infinity may stand for an open end."""
        values = self._plain_columns.get(index)
        if values is None or np.isnan(values).any():
            values = self._numbers(index, [-np.inf, np.inf])
        if np.isfinite(values).all():
            self._reject_totals(index, values)
        return np.ascontiguousarray(values)

    def place(self, row: int) -> str:
        return f"{label_of(self.source)}: line {self.lines[row]}"

    def cells(self, indices: Sequence[int]) -> list[str]:
        """Each row's cells of some columns, as CSV."""
        width = len(self.names)
        if (text := self._as_csv) and list(indices) == list(range(width)):
            return text.split("\n")
        if text and '"' not in text:
            rows = (line.split(",") for line in text.split("\n"))
            return [",".join([row[i] for i in indices]) for row in rows]
        padding = [""] * width
        return [",".join([quoted((row.typed + padding)[i]) for i in indices]) for row in self._kept_rows]

    @cached_property
    def _plain_columns(self) -> dict[int, Array]:
        """Rows of nothing but numbers, as the sampling commands write them, are read as JSON in half the time."""
        import orjson

        raw, width = self._with_commas.encode(errors="replace"), len(self.names)
        ends = raw.translate(None, b"0123456789+-.eE") + b"\n"
        if raw and "," not in self._marks and ends == (b"," * (width - 1) + b"\n") * (len(ends) // width):
            with suppress(ValueError):
                values = np.array(orjson.loads(b"[%b]" % raw.replace(b"\n", b",")), np.float64)
                return dict(enumerate(values.reshape(-1, width).T))
        return super()._plain_columns

    @cached_property
    def _with_commas(self) -> str:
        """Its lines with commas between the cells; or nothing, if that takes more than replacing the separator."""
        separator, body = self._layout.separator, self._body
        if separator == ",":
            return body
        return body.replace(separator, ",") if separator in ";\t" and "," not in body and '"' not in body else ""

    @property
    def _as_csv(self) -> str:
        """The same, if each line is a row and can be written as it is."""
        text = self._with_commas
        is_sound = "#" not in text and ('"' not in text or '"' not in _WELL_QUOTED.sub("", text))
        return text if is_sound and self._plain_columns and not self.has_gaps else ""

    @cached_property
    def _kept_rows(self) -> list[Row]:
        rows = list(super()._rows())
        # Other tables pass over a row that is all empty. Here it would be a row without draws.
        taken = {line for row in rows for line in range(row.line, row.next_line)}
        is_one_column = len(self.names) == 1
        for number, line in enumerate(self._body.split("\n"), self._first_line):
            if number not in taken and not line.strip(f' \t"{self._layout.separator}'):
                is_row = bool(line.strip()) or (is_one_column and bool(rows) and number > rows[0].line)
                if is_row:
                    with reading(self.source):
                        raise BadInput(f"line {number} is empty.\nFill it in, or remove it.")
        return rows

    def _rows(self) -> Iterator[Row]:
        return iter(self._kept_rows)


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def read_parts(source: Source, hints: Hints) -> Iterator[Part]:
    """The first lines show the layout, as they do for any table."""
    with ExitStack() as stack:
        with reading(source):
            file = _opened(source, hints.encoding, stack)
            head = ["\n" for _ in islice(file, hints.skip or 0)]  # emptied, so that the other lines keep their numbers
            head += _next_lines(file, ",", 4 * HEAD_ROWS)
            if not "".join(head).strip():
                raise BadInput("it is empty.")
            layout = find_layout("".join(head), hints.delimiter)
            if not layout.header:
                raise BadInput("it has no header, so its columns have no names.\nPut a line such as k,r above them.")
            if len(above := layout.passed_over) > 1:  # a row that is passed over would get no draws
                raise BadInput(
                    f"line {above[1].line} is not read as a row, and line {above[0].line} could be the header.\n"
                    "Correct the row, or put # and a space before each line that is neither."
                )
        rest, first_line = chain(head[layout.first_line - 1 :], file), layout.first_line
        while True:
            with reading(source):
                lines = _next_lines(rest, layout.separator, PART_LINES)
            if not lines:
                return
            if any(map(str.strip, lines)):
                yield Part(lines, first_line, layout, source)
            first_line += len(lines)


def _opened(source: Source, encoding: str | None, stack: ExitStack) -> TextIO:
    if source == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise BadInput("nothing is piped in.\nGive the name of a file in place of -.")
    raw = sys.stdin.buffer if source == "-" else stack.enter_context(open(source, "rb"))  # noqa: SIM115
    start = raw.read(4)
    reject_binary(start)
    if start == np.lib.format.MAGIC_PREFIX[:4]:
        raise BadInput("it is NPY, whose columns have no names.\nWrite it as CSV.")
    marked = next((name for mark, name in _MARKS.items() if start.startswith(mark)), "utf-8-sig")
    try:
        return io.TextIOWrapper(io.BufferedReader(_Rejoined(start, raw)), encoding or marked, "surrogateescape")
    except LookupError as error:
        raise BadInput(f"{error}.\nTry another --encoding, such as utf-8, cp1252 or shift_jis.") from None


class _Rejoined(io.RawIOBase):
    """A pipe, with the bytes put back that were taken from it."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self._start, self._rest = start, rest

    def readable(self) -> bool:
        return True

    def readinto(self, room: Any) -> int:
        data, self._start = self._start or self._rest.read1(len(room)), b""
        room[: len(data)] = data
        return len(data)


def _next_lines(file: Iterator[str], separator: str, most: int) -> list[str]:
    """So many lines, and any more that a quoted cell runs on into."""
    lines: list[str] = []
    size, has_quotes = 0, False
    try:
        while len(lines) < most and size < PART_CHARACTERS and (more := list(islice(file, LINES_AT_ONCE))):
            text = "".join(more)
            lines += more
            size, has_quotes = size + len(text), has_quotes or '"' in text
        if has_quotes:
            count = len(lines)
            further = (lines.append(line) or line for line in file)  # type: ignore[func-returns-value]
            reader = csv.reader(chain(lines[:count], further), delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):  # splitting the rows will name the line
                next((None for _ in reader if reader.line_num >= count), None)
    except UnicodeError as error:
        raise BadInput(f"{error}.\nTry another --encoding.") from None
    return lines
