"""From text to rows of cells, without the comments."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from sampler_cli.errors import BadInput
from sampler_cli.files.cells import MISSING, is_value

MOST_COLUMNS = 10_000
BLANKS = " "  # as a separator: any run of spaces and tabs
COMMENT = re.compile(rf"\s*(?:(?!{MISSING.pattern}|#+[,;\t])#+|%+(?=\s|$)|//|```)")


@dataclass
class Row:
    line: int  # counted from 1
    next_line: int  # a quoted cell may hold line breaks
    cells: list[str]
    typed: list[str] = field(default_factory=list)  # the same, with any blanks around them

    @property
    def width(self) -> int:
        """Without the empty cells at the end."""
        return max((i + 1 for i, cell in enumerate(self.cells) if cell), default=1)

    @cached_property
    def values(self) -> set[int]:
        """The columns that hold a number, or what stands in for one."""
        return {i for i, cell in enumerate(self.cells) if is_value(cell)}

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


def lines_of(text: str, first: int = 1) -> Iterator[str]:
    """The lines from number `first` on. A StringIO would take four bytes for each character."""
    return islice(
        io.TextIOWrapper(io.BytesIO(text.encode(errors="surrogatepass")), "utf-8", "surrogatepass"),
        min(first - 1, len(text)),
        None,
    )


def uncommented(line: str, separator: str) -> str:
    """A comment takes a whole line, or follows a number. Any other # is part of a label."""
    if COMMENT.match(line):
        return ""
    if " # " in line and (end := re.search(rf"(?:^|[\t{re.escape(separator)}]) ?[-+.,\deE]*\d(?= +# )", line)):
        return line[: end.end()]
    return line


def split_rows(lines: Iterable[str], separator: str, first: int = 1, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty. The first line has the number `first`."""
    lines = ("" if line.isspace() else line for line in lines)
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)  # a quoted cell keeps its line breaks
    elif separator == "|":
        lines = (line.strip().removeprefix("|") if line.rstrip().endswith("|") else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells[: MOST_COLUMNS + 1]]
            if any(stripped) or cells == [""]:  # pandas writes a lone missing value as ""
                yield Row(line, first + reader.line_num, stripped, cells)
            line = first + reader.line_num
    except csv.Error as error:
        raise BadInput(f"line {line} cannot be split into cells: {error}.\nLook for a stray quotation mark.") from None
