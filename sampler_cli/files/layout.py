"""Where the table is in a text.

It is the longest block of lines that hold numbers in a steady layout, with all that follows and every line above that
could be one of its rows. The line above those is the header, and the rest is preamble.
"""

import re
from collections import Counter
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise
from statistics import multimode

from sampler_cli.errors import BadInput
from sampler_cli.files.cells import is_number, is_word
from sampler_cli.files.rows import BLANKS, COMMENT, MOST_COLUMNS, Row, lines_of, split_rows, uncommented

HEAD_ROWS, HEAD_CHARACTERS = 300, 2_000_000  # the layout is judged from no more than this
# Of long lines, so many are enough, once they hold so many characters.
ENOUGH_LINES, ENOUGH_CHARACTERS = 12, 100_000
SEPARATORS = ";|\t, "  # of those that do equally well the first is taken, since the later ones also occur in cells

_RULE = re.compile(r"(?:[+|: ]*[-=_]){2,}[+|: ]*")
_UNIT = re.compile(r"[(\[].*[)\]]|.*[/%°].*|-|[kMGcmµμn]?(?:m|g|s|V|A|W|J|K|N|Pa|Hz|eV|[lL]|mol)|min|h|units?|a\.u\.")
_SURELY_DECIMAL = re.compile(r"-0,.*|.*,0\d.*")  # nobody writes two integers as 1,05
_UNSPLIT = re.compile(r".*[;|\t].*|[-+.,\deE]*\d(?: +[-+.,\deE]*\d)+")  # a cell that looks like several


def find_layout(text: str, separator: str | None, has_corner: bool = False) -> "Layout":
    """With `has_corner`, the first row may be a word and then numbers, as above a matrix."""
    head = text[: text.find("\n", HEAD_CHARACTERS) + 1 or None]
    long_lines = [line.end() for line in re.finditer(f"(?m)^.{{{ENOUGH_CHARACTERS // HEAD_ROWS},}}", head)]
    if len(long_lines) > ENOUGH_LINES:
        head = head[: head.find("\n", max(long_lines[ENOUGH_LINES], ENOUGH_CHARACTERS)) + 1 or None]
    layouts = []
    for candidate in separator or SEPARATORS:
        lines = (uncommented(line, candidate) for line in lines_of(head))
        with suppress(BadInput):  # a cell is too long, as under the wrong separator
            rows = list(islice(split_rows(lines, candidate, strict=False), HEAD_ROWS))
            if len(rows) > 1 or any(row.values for row in rows):
                layouts.append(Layout(head, candidate, rows))
    if not layouts:
        raise BadInput("it has no rows of numbers.\nIf it has, try --delimiter, --encoding or --skip.")
    layout = max(layouts, key=lambda layout: layout.merit)
    tied = [other.separator for other in layouts if other.merit == layout.merit]
    if tied == [",", BLANKS] and not layout.header and re.search(r"\d,\d", head):  # as in "lot 1,5"
        raise BadInput(f"line {layout.head[0].line} could be split at commas or at spaces.\nTry --delimiter")
    layout.reject_doubts(has_corner)
    return layout


class Layout:
    """The table that the first rows of a text hold under one separator."""

    def __init__(self, text: str, separator: str, rows: list[Row]) -> None:
        self.separator = separator
        self._block = _longest_block(rows)
        typical = self._block or rows[1:]  # a table of labels alone begins with its header
        self.width = max(multimode(row.width for row in typical))
        counts = Counter(i for row in typical for i in row.values)
        most = max(counts.values(), default=0)
        self.numeric = sorted(i for i, count in counts.items() if 2 * count > most)
        start = self._start(rows) if self._block else 1
        self._above = [row for row in rows[:start] if not _is_rule(row)]
        names, start = self._header(rows, start)
        self.head = rows[start:]
        after_header = rows[start - 1].next_line if start else 1
        # Where rows begin with a label, what looks like a comment above the first may be a row too.
        self.first_line = self.head[0].line if 0 in self.numeric else after_header
        self.header = names or self._header_in_comment(text)
        self.width = len(self.header) or self.width
        self.has_row_names = bool(names) and len(rows[start - 1].cells) == self.width - 1 and not names[0]
        # One name that stands apart is a title, and says nothing on whether 1,5 is one number or two.
        self._is_named = bool(names) and (self.width > 1 or after_header == self.head[0].line)
        joined = (separator.join(row.cells) for row in self._block)
        self.maybe_one_column = not self.header and self.width > 1 and all(map(is_number, joined))

    @cached_property
    def merit(self) -> tuple[int, int, bool, bool, bool, bool]:
        """The most rows, with the header as one; then several columns, each named; then the tidiest cells and rows."""
        is_one = self.maybe_one_column and any(_SURELY_DECIMAL.fullmatch(",".join(row.cells)) for row in self._block)
        return (
            _pure_rows(self._block),
            len(self._block) + self._is_named,
            self.width > 1 and not is_one,
            not self.has_row_names,
            not any(_UNSPLIT.fullmatch(cell) for row in self._block for cell in row.cells),
            all(row.width == self.width for row in self.head),
        )

    @property
    def passed_over(self) -> list[Row]:
        """The lines above the rows that are as wide as they are: the header, and any of units or settings."""
        return [row for row in self._above if row.line < self.first_line and len(row.cells) >= self.width]

    def reject_doubts(self, has_corner: bool) -> None:
        first = self.head[0]
        if self.width > MOST_COLUMNS:
            raise BadInput(f"it has more than the limit of {MOST_COLUMNS:,} columns.\nPut each draw on its own line.")
        if not self.header and self.separator != BLANKS and self._above:
            last = self._above[-1]
            if last.width == self.width > 1 and last.next_line == first.line:
                raise _header_or_row(last)
            if last.width > 1 and last.next_line == first.line:
                raise BadInput(
                    f"line {last.line} has {last.width} cells, but the rows below have {self.width}.\n"
                    f"If the numbers hold commas, use semicolons between them. If it is a title, try --skip {last.line}"
                )
        for row in self.head[1:]:
            if self.numeric and not row.values and all(is_word(row.cell(i)) for i in self.numeric):
                raise BadInput(
                    f"line {row.line} has words in place of numbers, below lines that could be data.\n"
                    f"If it is the header, try --skip {row.line - 1}; if not, put # and a space before it."
                )
        is_apart = not self.header or any(row.line > first.next_line for row in self.head[1:2])
        like_pandas = not self.header and len(self.head) > 3 and first.cells == [str(i) for i in range(self.width)]
        like_pandas = like_pandas and all("." in cell for row in self.head[1:] for cell in row.cells)
        if like_pandas or (is_apart and any(is_word(first.cell(i)) for i in self.numeric if i or not has_corner)):
            raise _header_or_row(first)

    def _start(self, rows: list[Row]) -> int:
        """The first row of data. A faulty row counts as one, so that it is reported."""
        if self._is_pandas_header(rows[0]) and counts_rows(rows[1:]):
            return 1
        start = next((i for i, row in enumerate(rows) if self._is_row(row)), rows.index(self._block[0]))
        while start and self._could_be_row(rows[start - 1], rows[start]):
            start -= 1
        return start

    def _is_pandas_header(self, row: Row) -> bool:
        """pandas numbers the columns that have no names."""
        return row.cells == ["", *map(str, range(self.width - 1))]

    def _is_row(self, row: Row) -> bool:
        if any(re.search(r"\n.*\d.*\n", cell) for cell in row.cells):  # a stray quotation mark has taken in rows
            return True
        return len(row.values) == row.width > 1 or (row.width == self.width and row.values.issuperset(self.numeric))

    def _could_be_row(self, row: Row, below: Row) -> bool:
        values = row.values
        if row.width != self.width and row.next_line < below.line:  # it stands apart
            return len(values) == row.width
        if row.width != self.width and self.separator == BLANKS:  # its cells may have moved
            return len(values) >= min(row.width, len(self.numeric))
        cells = [row.cells[i] for i in self.numeric if i < len(row.cells)]
        return bool(values.intersection(self.numeric) or (cells and not any(map(is_word, cells)) and not _is_rule(row)))

    def _header(self, rows: list[Row], start: int) -> tuple[list[str], int]:
        """The names, if any, and the first row of data. Under a header may be units, or a row that is all words."""
        if not self._above:
            return [], start
        lower = self._above[-1]
        if self._is_pandas_header(lower):
            return [""] * self.width, start
        upper = self._above[-2] if len(self._above) > 1 and self._above[-2].next_line == lower.line else Row(0, 0, [])
        names = self._names(upper)
        is_complete = len(names) == upper.width and all(names[i] for i in self.numeric)
        if is_complete and lower.width - len(lower.values) <= upper.width:
            cells = [lower.cell(i) for i in self.numeric]
            if any(map(_UNIT.fullmatch, cells)):
                return names, start
            is_title = len(cells) == 1 and re.search("[ :=]", "".join(names))
            are_names = len(set(filter(is_word, cells))) == len(cells) > 1  # "failed,failed" are not
            if not are_names and not is_title:
                return names, rows.index(lower)
        return self._names(lower), start

    def _names(self, row: Row) -> list[str]:
        """The cells as names for the columns, or none if they cannot be that."""
        cells = row.cells[: max(row.width, self.width)]
        if self.separator == BLANKS and len(cells) > self.width:
            cells = re.split(r"\n(?![(\[])", "\n".join(cells))  # a unit in brackets belongs to the name before it
            if cells[0].endswith(":") or not is_word(cells[0]):  # as in "Data:  y  x"
                cells = cells[1:]
            if len(cells) != self.width:
                return []
        elif len(cells) == self.width - 1 and self._has_row_names(row):
            cells = ["", *cells]
        over_numbers = [cells[i] for i in self.numeric if i < len(cells)] or cells
        is_header = any(map(is_word, over_numbers)) and not any(map(is_number, over_numbers))
        return cells if is_header and len(cells) >= max([self.width, *(i + 1 for i in self.numeric)]) else []

    def _has_row_names(self, header: Row) -> bool:
        """As R writes them, under no name; unless one cell too many may come from a separator inside a number."""
        if {row.width for row in self._block} != {self.width} or header.next_line != self._block[0].line:
            return False
        labels = {row.cells[0] for row in self._block if row.cells[0].isdigit() or not is_number(row.cells[0])}
        may_join = (
            any(is_number(self.separator.join(pair)) for pair in pairwise(" ".join(row.cells).split()))
            for row in self._block
        )
        is_sure = (self.separator == BLANKS and (self.width > 2 or counts_rows(self._block))) or not all(may_join)
        return is_sure and len(labels) == len(self._block)

    def _header_in_comment(self, text: str) -> list[str]:
        """As NumPy's savetxt and gnuplot files have it."""
        line = next(lines_of(text, max(1, self.head[0].line - 1)))
        if not (sign := COMMENT.match(line)) or "`" in sign[0]:
            return []
        names = [name.strip() for name in line[sign.end() :].split(self.separator.strip(BLANKS) or None)]
        return names if len(names) == self.width and all(map(is_word, names)) else []


def _header_or_row(row: Row) -> BadInput:
    return BadInput(
        f"line {row.line} could be a header or a row of data: {', '.join(row.cells)[:60]}\n"
        f"If it is data, put a line of column names above it; if not, try --skip {row.line}"
    )


def counts_rows(rows: list[Row]) -> bool:
    """Is the first column 0, 1, 2, ... or 1, 2, 3, ...?"""
    return len(rows) > 1 and any(all(row.cells[0] == str(i) for i, row in enumerate(rows, first)) for first in (0, 1))


def _longest_block(rows: list[Row]) -> list[Row]:
    """Of rows that each have a value under one of the row before; the last, if several are as long."""
    blocks: list[list[Row]] = [[]]
    before: set[int] = set()
    for row in rows:
        values = row.values | {i for i in before if i < len(row.cells) and not row.cells[i].strip("-?.")}
        if values & before:
            blocks[-1].append(row)
        elif values:
            blocks.append([row])
        before = values
    return max(reversed(blocks), key=lambda block: (_pure_rows(block), len(block)))


def _pure_rows(block: list[Row]) -> int:
    """Rows without a word outweigh any list of settings above them; but one alone may be a setting."""
    count = sum(len(row.values) + row.cells.count("") == len(row.cells) for row in block)
    return count if count > 1 else 0


def _is_rule(row: Row) -> bool:
    return bool(_RULE.fullmatch("|".join(row.cells)))
