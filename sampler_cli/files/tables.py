"""The one reader of text tables. It gives every row of a column, or names the line that it could not read."""

import math
import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat, starmap

import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.files import cells
from sampler_cli.files.hints import NO_HINTS, Hints
from sampler_cli.files.layout import Layout, counts_rows, find_layout
from sampler_cli.files.rows import BLANKS, COMMENT, Row, lines_of, split_rows, uncommented
from sampler_cli.files.text import ENCODINGS, Source, decode, label_of, misreadings, read_bytes, reading

FOOTER_ROWS, FOOTER_CHARACTERS = 5, 10_000
TOTAL_TOLERANCE = 0.02  # relative; a total or a mean is printed with few digits
NAMES_SHOWN = 12

_SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|somme|suma|totaa?le?|mean|average|итого|合[计計])\b")
_MEND = "Correct it, or put # and a space before the line."
_NUMBERED_LABEL = re.compile(r"#\d+(?: +[^\W\d].*)?")  # as in "#2 pencil"
_LOOK_ALIKES = {"−": "-", "－": "-", "．": ".", "，": ",", "；": ";"}


def read_table(source: Source, hints: Hints = NO_HINTS) -> "Table":
    """From a path, or from standard input for "-"."""
    with reading(source):
        raw = read_bytes(source)
    return Table(raw, source, hints)


class Table:
    """Columns are read when they are asked for, so those that are not used may hold anything."""

    def __init__(self, raw: bytes, source: Source, hints: Hints = NO_HINTS, has_corner: bool = False) -> None:
        self.source = source
        self._delimiter = hints.delimiter
        with reading(source):
            text = decode(raw, hints.encoding or ENCODINGS)
            for sign, plain in _LOOK_ALIKES.items():
                text = text.replace(sign, plain)
            if hints.skip:  # emptied, so that the other lines keep their numbers
                text = "\n" * min(hints.skip, len(text)) + "".join(lines_of(text, hints.skip + 1))
            layout = find_layout(text, hints.delimiter, has_corner)
        self._lay_out(layout, text.split("\n", layout.first_line - 1)[-1].rstrip("\n"), layout.first_line)

    def _lay_out(self, layout: Layout, body: str, first_line: int) -> None:
        self._layout, self._body, self._first_line = layout, body, first_line
        self.headers = [" ".join(name.split()) for name in layout.header or [""] * layout.width]
        self.names = [name or f"column{i + 1}" for i, name in enumerate(self.headers)]
        self.has_header, self.first_row = bool(layout.header), layout.head[0]
        self.numeric = layout.numeric  # the columns that mostly hold numbers
        self._marks = set(cells.proven_marks(row.cell(i) for row in layout.head for i in layout.numeric))
        if not self._marks and (layout.separator != ";" or layout.width == 1):
            self._marks = {"."}

    @cached_property
    def rows(self) -> int:
        return len(next(iter(self._plain_columns.values()))) if self._plain_columns else len(self.lines)

    @cached_property
    def lines(self) -> Sequence[int]:
        """The line of each row."""
        return array("i", (row.line for row in self._rows()))

    @property
    def has_gaps(self) -> bool:
        """Whether some lines among the rows are not rows. It is quicker than `lines`."""
        return self._body.count("\n") >= self.rows

    def column(self, index: int) -> Array:
        """The `numbers` of a column of data, which must not end in its total."""
        values = self.numbers(index)
        self._reject_totals(index, values)
        return values

    def numbers(self, index: int) -> Array:
        """Finite numbers. A column of TRUE and FALSE gives 1 and 0."""
        values = self._plain_columns.get(index)
        if values is None or not np.isfinite(values).all():
            values = self._numbers(index)
        return np.ascontiguousarray(values)

    def number(self, cell: str) -> float:
        """Of one cell, with the table's decimal mark; NaN if it has none."""
        return cells.number(cell, next(cells.proven_marks([cell]), max(self._marks, default=".")))

    def times(self, index: int) -> Array:
        """The `numbers` of a column in which inf stands for an event that never comes."""
        values = self._plain_columns.get(index)
        if values is None or not (values > -np.inf).all():
            values = self._numbers(index, [np.inf])
        return np.ascontiguousarray(values)

    def texts(self, index: int) -> list[str]:
        return [row.cell(index) for row in self._rows()]

    def labels(self, index: int) -> list[str]:
        texts = self.texts(index)
        for i, text in enumerate(texts):
            if not text or cells.MISSING.fullmatch(text):
                raise self._fault(i, index, f"the cell is {text or 'empty'}, and a label is needed.\n{_MEND}")
        # Some systems store accents apart from their letters, and some pad with NUL.
        return [unicodedata.normalize("NFC", text.rstrip("\0")) for text in texts]

    def pick(self, columns: Sequence[str | int] | None, count: int) -> list[int]:
        """The indices of `count` columns: those given by name or number, or else the only ones that can be meant."""
        rows, across = len(self._layout.head), len(self._layout.numeric)
        # A small table may well be wider than long, if the user knows which columns to take.
        is_sideways = across > max(count, rows**2 if columns and rows > count else rows)
        with reading(self.source):
            if is_sideways and not self._layout.header and self.rows == rows:
                raise BadInput(
                    f"it seems to lie on its side, with {across} numbers across and {rows} down.\n"
                    "Transpose it, so that each point or draw has a line. If it is upright, put a header above it."
                )
            return pick_columns(self.names, columns, count) if columns else self._only_columns(count)

    def reject_half_numbers(self, used: Sequence[int]) -> None:
        """To use both columns of rows such as 1,5 says that they are two; to use one says nothing."""
        if self._layout.maybe_one_column and len(used) == 1 and not self._delimiter:
            row = self._layout.head[0]
            raise BadInput(
                f"rows such as {self._layout.separator.join(row.cells)} (line {row.line}) could be two numbers, or one "
                "with a decimal comma or thousands separator.\n"
                f"For two, try --delimiter '{self._layout.separator}'; for one, --delimiter ';'"
            )

    def evident_columns(self, count: int) -> list[int]:
        """Without a column of row names before them, and columns of remarks after them, while more than `count`."""
        head, header = self._layout.head, self._layout.header
        left = [i for i in range(len(self.names)) if (header and header[i]) or any(row.cell(i) for row in head)]
        while len(left) > count and not any(cells.is_number(row.cell(left[-1])) for row in head):
            left.pop()
        names_rows = self._layout.has_row_names or counts_rows(head)
        if len(left) > count and header[:1] in ([""], ["Unnamed: 0"]) and names_rows:
            left.pop(0)
        return left

    def _only_columns(self, count: int) -> list[int]:
        left = self.evident_columns(count)
        self.reject_half_numbers(left[:count])
        return left if len(left) == count else pick_columns(self.names, None, count)

    def _lines(self, text: str) -> Iterator[str]:
        """With the comments emptied."""
        if not any(sign in text for sign in ("#", "%", "//", "`")):
            return lines_of(text)
        if 0 in self._layout.numeric:
            return map(uncommented, lines_of(text), repeat(self._layout.separator))
        return starmap(self._uncommented, enumerate(lines_of(text), self._first_line))

    def _uncommented(self, number: int, line: str) -> str:
        """In a table that begins with labels, a label may begin like a comment."""
        layout = self._layout
        if not COMMENT.match(line) or line.lstrip().startswith(("# ", "`")):
            return uncommented(line, layout.separator)
        row = next(split_rows([line], layout.separator, strict=False))
        if _NUMBERED_LABEL.fullmatch(row.cells[0]) and row.width > 1:
            return line
        if any(cells.is_number(row.cell(i)) for i in layout.numeric):
            raise BadInput(
                f"line {number} could be a comment or a row of data: {line.strip()[:60]}\n"
                "If it is data, put its label in double quotes; if not, begin it with # and a space."
            )
        return ""

    def _rows(self) -> Iterator[Row]:
        separator, width = self._layout.separator, self._layout.width
        with reading(self.source):
            for row in split_rows(self._lines(self._body), separator, self._first_line):
                # Between blanks a missing cell leaves no trace, so the others may have moved.
                if len(row.cells) != width and (separator == BLANKS or row.width > width):
                    found = f"{len(row.cells)} cells" if len(row.cells) > 1 else "1 cell"
                    raise BadInput(
                        f"line {row.line} has {found}, but the table has {width}.\n"
                        "Look for a missing cell, or a separator inside one. Or try --delimiter, or --skip for a title."
                    )
                yield row

    @cached_property
    def _plain_columns(self) -> dict[int, Array]:
        """The columns of numbers, all at once and several times as fast; none if any row needs a closer look."""
        layout, text = self._layout, self._body
        if self._marks == {","} and layout.separator != ",":
            text = text.replace(".", "?").replace(",", ".")
        elif "," in self._marks or (not self._marks and "." in text):
            return {}
        numeric = [i for i in layout.numeric if cells.is_number(layout.head[0].cell(i))]
        fields = np.dtype([(str(i), "f8" if i in numeric else "U1") for i in range(layout.width)])
        try:
            rows = np.loadtxt(
                self._lines(text), fields, None, layout.separator.strip(BLANKS) or None, ndmin=1, quotechar='"'
            )
        except ValueError:
            return {}
        if '"' in text and len(rows) != text.count("\n") + 1:
            return {}  # a stray quotation mark may have swallowed rows
        return {i: rows[str(i)] for i in numeric}

    def _numbers(self, index: int, infinities: Sequence[float] = ()) -> Array:
        texts = self.texts(index)
        if all(text.lower() in cells.TRUTH for text in texts):
            return np.array([cells.TRUTH[text.lower()] for text in texts])
        mark = self._decimal_mark(index, texts)
        values = np.array([cells.number(text, mark) for text in texts])
        is_allowed = np.isfinite(values)
        for row in np.flatnonzero(~is_allowed):
            value = -np.inf if texts[row].startswith("-") else np.inf
            if cells.INFINITY.fullmatch(texts[row]) and value in infinities:
                values[row], is_allowed[row] = value, True
        if (i := first_true(~is_allowed)) is None:
            return values
        if cells.is_number(texts[i]) and math.isnan(values[i]):
            raise self._fault(
                i, index, f"{texts[i][:40]!r} has another decimal mark than the rest.\nUse one throughout."
            )
        cause = f"{texts[i][:40]!r} is not a finite number" if texts[i] else "the cell is empty"
        raise self._fault(i, index, f"{cause}.\n{_MEND}")

    def _decimal_mark(self, index: int, texts: list[str]) -> str:
        """The column's own cells decide. Failing that, 1,234 is a fraction only if the table shows that it is."""
        for mark in cells.proven_marks(texts):
            return mark
        for i, text in enumerate(texts):
            if (found := re.search("[.,]", text)) and cells.is_number(text):
                if self._marks == {found[0]}:
                    return found[0]
                readings = f"{cells.number(text, found[0]):g} or {text.replace(found[0], '')}"
                mend = "Save the numbers without thousands separators, or with one more decimal."
                raise self._fault(i, index, f"{text} could be {readings}.\n{mend}")
        return "."

    def _reject_totals(self, index: int, values: Array) -> None:
        """Their label may be in a column that is not used. It is data, unless the number bears it out."""
        separator = self._layout.separator
        lines = [uncommented(line, separator) for line in self._body[-FOOTER_CHARACTERS:].split("\n")]
        footer = [row for line in filter(None, lines) for row in split_rows([line], separator, strict=False)]
        for i, row in zip(range(len(values) - 1, 1, -1), footer[::-1][:FOOTER_ROWS], strict=False):
            is_labelled = any(map(_SUMMARY.match, row.cells))
            if is_labelled or (i == len(values) - 1 > 2 and self._layout.head[0].cells[0] and not row.cells[0]):
                total = sum(values[:i].tolist())
                summaries = (total, total / i, total / 2) if is_labelled else (total,)  # subtotals double the sum
                if total and any(math.isclose(values[i], value, rel_tol=TOTAL_TOLERANCE) for value in summaries):
                    raise self._fault(
                        i, index, "this looks like a row of totals, not data.\nPut # and a space before it."
                    )

    def _fault(self, row: int, index: int, cause: str) -> BadInput:
        return BadInput(f"{label_of(self.source)}: line {self.lines[row]}, column '{self.names[index][:40]}': {cause}")


def pick_columns(names: Sequence[str], columns: Sequence[str | int] | None, count: int) -> list[int]:
    listing = ", ".join(name[:40] for name in names[:NAMES_SHOWN]) + ", ..." * (len(names) > NAMES_SHOWN)
    if len(names) < count:
        raise BadInput(
            f"it has one column ({listing}), and two are needed: the points and the density at each.\n"
            "If the rows do hold two numbers, put a header such as x,f above them, or try --delimiter."
        )
    if isinstance(columns, str):
        columns = columns.split(",")
    if not columns and len(names) == count:
        return list(range(count))
    if not columns or len(columns) != count:
        amount = {1: "one is", 2: "two are"}.get(count, f"{count} are")
        raise BadInput(
            f"it has {len(names)} column{'s' * (len(names) > 1)} ({listing}), and {amount} "
            f"needed.\nPick by name or number: --columns {','.join(map(str, range(1, count + 1)))}"
        )
    picked = [_find(names, column, listing) for column in columns]
    if len(set(picked)) < count:
        raise BadInput("--columns names one column twice.")
    return picked


def _find(names: Sequence[str], column: str | int, listing: str) -> int:
    wanted = str(column).strip()
    tests = (wanted.__eq__, lambda name: name.casefold() == wanted.casefold(), misreadings(wanted).__contains__)
    for fits in tests if isinstance(column, str) else ():
        found = [i for i, name in enumerate(names) if fits(name)]
        if len(found) > 1:
            raise BadInput(f"it has two columns called '{wanted}'.\nPick by number, such as {found[0] + 1}.")
        if found:
            return found[0]
    if wanted in map(str, range(1, len(names) + 1)):
        return int(wanted) - 1
    raise BadInput(f"it has no column '{wanted}'. The columns, numbered from 1, are: {listing}.")
