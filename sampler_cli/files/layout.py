"""Where the numbers are in the text of a table: its separator, its header and its first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from sampler_cli.errors import BadInput
from sampler_cli.files.cells import SPREADSHEET_ERROR, is_number, is_value, is_word, proven_marks

HEAD_ROWS = 200  # the layout is judged from this many rows, comments aside
HEAD_CHARACTERS = 1_000_000  # and from fewer rows, if they are long
HEAD_LINES = 100_000  # or lie among very many comments
VOTING_LINES = 15
MOST_COLUMNS = 10_000
SEPARATORS = ";\t|, "  # a line that has several is split at the first: the later ones also occur inside cells

_NUMBERED_LABEL = r"#\d+ +[^\W\d][^,;\t]*(?:[,;\t] *[-+.\d]+)+\s*$"  # as in the row "#2 pencil,100"
_COMMENT = re.compile(rf"\s*(?:(?!{SPREADSHEET_ERROR}|{_NUMBERED_LABEL}|#+[,;\t])#+|%+(?=\s|$)|//|```)")
_TRAILING_COMMENT = re.compile(r"(?<=\d) +# .*")
_RULE = re.compile(r"(?=.*[-=_]{3})[-=+|:_ ]*")
_UNIT = re.compile(r"[(\[].*[)\]]|.*[/%°].*|-|[kMGcmµμn]?(?:m|g|s|V|A|W|J|K|N|Pa|Hz|eV|[lL]|mol)|min|h|units?|a\.u\.")
_SURELY_DECIMAL = re.compile(r"-0,.*|.*,0\d.*")


class Row(NamedTuple):
    line: int  # counted from 1
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    names: list[str]  # "" for a column that has none
    head: list[Row]  # the first rows of data
    marks: set[str]  # the decimal marks that those rows prove
    has_header: bool
    maybe_one_column: bool  # rows such as 1,5 with no header to say whether they hold one number or two


def lines_of(text: str, first: int = 1) -> Iterator[str]:
    """The lines from number `first` on, without ever holding them all."""

    def pieces() -> Iterator[str]:
        start = 0
        while start < len(text):
            stop = text.find("\n", start + 2**16) + 1 or len(text) + 1
            yield from text[start : stop - 1].split("\n")
            start = stop

    return islice(pieces(), first - 1, None)


def uncommented(line: str) -> str:
    if "#" in line:
        line = _TRAILING_COMMENT.sub("", line)
    return "" if line.isspace() or _COMMENT.match(line) else line


def split_rows(lines: Iterable[str], separator: str, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Line number and cells of each row that is neither empty nor a comment."""
    lines = map(uncommented, lines)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    elif separator == "|":
        lines = (line.strip().removeprefix("|") if line.rstrip().endswith("|") else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            if cells == [""] or "".join(cells).strip():  # pandas writes a lone missing value as ""
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise BadInput(f"line {line} cannot be split into cells: {error}.\nLook for a stray quotation mark.") from None


def find_layout(text: str) -> Layout:
    lines = _first_lines(text)
    separator = _separator(lines)
    rows = _first_rows(text, separator, len(lines))
    start, numeric = _first_numbers(rows)
    maybe_one_column = separator in ", " and _maybe_one_column(rows, start, separator)
    if maybe_one_column and _surely_one_column(rows, start):
        separator, maybe_one_column = ";", False
        rows = _first_rows(text, separator, len(lines))
        start, numeric = _first_numbers(rows)
    width = Counter(_width(row.cells) for row in rows[start:]).most_common(1)[0][0]
    if width > MOST_COLUMNS:
        raise BadInput(f"it has more than the limit of {MOST_COLUMNS:,} columns.\nPut each draw on its own line.")
    if start == 1 and len(rows[0].cells) == width - 1 and re.match(r'"1"\s+[^"]', lines[rows[1].line - 1]):
        rows[0].cells.insert(0, "")  # R's write.table gives its row numbers no name
    names, start = _header(rows, start, numeric, width, separator)
    head = rows[start:]
    names = names or _header_in_comment(lines[: head[0].line - 1], separator, width)
    if not names:
        _reject_header_of_numbers(head, numeric)
    marks = set(proven_marks(cell for row in head for cell in row.cells))
    padded = [" ".join(name.split()) for name in names] + [""] * (width - len(names))
    return Layout(separator, padded, head, marks, bool(names), maybe_one_column and not names)


def _first_lines(text: str) -> list[str]:
    lines, rows, size = [], 0, 0
    for line in islice(lines_of(text), HEAD_LINES):
        lines.append(line)
        if uncommented(line):
            rows, size = rows + 1, size + len(line)
        if rows >= HEAD_ROWS or size >= HEAD_CHARACTERS:
            break
    return lines


def _first_rows(text: str, separator: str, last_line: int) -> list[Row]:
    rows = []
    for line, cells in split_rows(islice(lines_of(text), 2 * HEAD_LINES), separator):
        if line > last_line:
            break
        rows.append(Row(line, [cell.strip() for cell in cells[: MOST_COLUMNS + 1]]))
    return rows


def _separator(lines: list[str]) -> str:
    """The sniffer judges lines one at a time and they vote, because a title or a faulty row defeats it on the whole."""
    sniffer, votes = csv.Sniffer(), Counter[str]()
    sniffer.preferred = list(SEPARATORS)
    voters = [line.strip(" ")[:1000] for line in map(uncommented, lines) if re.search(r"\d", line)][-VOTING_LINES:]
    for line in voters:
        unquoted = re.sub(r'"[^"]*"|\'', "0", line)
        words = [word for word in re.split("[ \t]", unquoted) if word]
        spaced = len(words) > 1 and all(is_number(word) and not word.endswith(",") for word in words)  # as in 1,5 2,5
        found = ""
        with suppress(csv.Error):
            found = sniffer.sniff(unquoted, "\t " if spaced else SEPARATORS).delimiter
        votes[found] += 1 + any(map(is_number, unquoted.split(found or None)))  # a title counts for less
    if votes[","] and not votes.keys() - {",", ""}:  # in a column of decimal commas, whole numbers have none
        return ","
    separator = votes.most_common(1)[0][0] if votes else ""
    tabbed = [line for line in map(uncommented, lines) if "\t" in line]
    tabs_align = len({line.count("\t") for line in tabbed}) > 1 and len({len(line.split()) for line in tabbed}) == 1
    return " " if separator == "\t" and tabs_align else separator or ";"


def _width(cells: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=1)


def _first_numbers(rows: list[Row]) -> tuple[int, list[int]]:
    """The first row with numbers in most of the columns that mostly hold numbers, and those columns."""
    found = [{i for i, cell in enumerate(row.cells) if is_number(cell)} for row in rows]
    counts = Counter(i for columns in found for i in columns)
    if not counts:
        example = f" Line {rows[-1].line} holds {rows[-1].cells[0][:40]!r}." if rows else ""
        raise BadInput(f"it has no rows of numbers.{example}")
    most = max(counts.values())
    numeric = {i for i, count in counts.items() if 2 * count > most}
    start = next((i for i, columns in enumerate(found) if 2 * len(columns & numeric) > len(numeric)), None)
    return next(i for i, columns in enumerate(found) if columns) if start is None else start, sorted(numeric)


def _maybe_one_column(rows: list[Row], start: int, separator: str) -> bool:
    """Is each row also one number, as 1,5 and 1 234 are?"""
    has_two_names = any(_width(row.cells) > 1 and any(map(is_word, row.cells)) for row in rows[:start])
    body = [separator.join(row.cells) for row in rows[start:] if is_number(row.cells[0])]
    return not has_two_names and all(map(is_number, body)) and any(separator in line for line in body)


def _surely_one_column(rows: list[Row], start: int) -> bool:
    """There is one name right above, or a row such as 1,05 that nobody writes for two integers."""
    named = start > 0 and rows[start - 1].line + 1 == rows[start].line and is_word(rows[start - 1].cells[0])
    return named or any(_SURELY_DECIMAL.fullmatch(",".join(row.cells)) for row in rows[start:])


def _header(rows: list[Row], start: int, numeric: list[int], width: int, separator: str) -> tuple[list[str], int]:
    """The names, if any, and the row where the data begin. A faulty first row is data, so that it is reported."""
    if rows[0].cells == ["", *map(str, range(width - 1))] and counts_rows([row.cells[0] for row in rows[1:]]):
        return [""] * width, 1  # pandas numbers the columns that have no names
    above = [(i, row) for i, row in enumerate(rows[:start]) if not _RULE.fullmatch("|".join(row.cells))]
    headers = [(i, names) for i, row in above if (names := _names(row.cells, numeric, width, separator))]
    if not headers:
        while above and _may_be_data(above[-1][1].cells, width):
            start = above.pop()[0]
        if above and separator != " " and _width((last := above[-1][1]).cells) > 1 and _adjoin(rows, above[-1][0]):
            raise BadInput(
                f"line {last.line} has {_width(last.cells)} cells, but the rows below have {width}.\n"
                "If the numbers have commas in them, separate the columns with semicolons. Put # before a title."
            )
        return [], start
    i, names = headers.pop()
    if headers and headers[-1][0] == i - 1 and _adjoin(rows, i - 1) and all(headers[-1][1][j] for j in numeric):
        upper, lower = headers[-1][1], [names[j] for j in numeric]
        if any(map(_UNIT.fullmatch, lower)):
            names = upper
        elif _is_failed_row(upper, lower):
            return upper, i
    return names, next((j for j, _ in above if j > i), start)


def _adjoin(rows: list[Row], i: int) -> bool:
    return rows[i].line + 1 == rows[i + 1].line


def counts_rows(cells: list[str]) -> bool:
    return len(cells) > 1 and any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))


def _names(cells: list[str], numeric: list[int], width: int, separator: str) -> list[str]:
    """The cells as names for the columns, or none if they cannot be that."""
    if separator == " " and len(cells) > width:  # a unit in brackets belongs to the name before it
        cells = re.split(r"\n(?![(\[])", "\n".join(cells))
    if len(cells) < max(width, numeric[-1] + 1) or (separator == " " and len(cells) > width):
        return []
    over_numbers = [cells[i] for i in numeric]
    is_header = any(map(is_word, over_numbers)) and not any(map(is_number, over_numbers))
    return cells[: max(width, _width(cells))] if is_header else []


def _is_failed_row(upper: list[str], lower: list[str]) -> bool:
    """Of two lines of words, is the lower a row of data gone wrong, rather than the upper a title?"""
    if len(lower) == 1 and not re.search("[ :=]", "".join(upper)):
        return True
    if len(set(lower)) < len(lower):  # names differ; "failed,failed" does not
        return True
    return not all(map(is_word, lower)) or all(re.search(r"\s[+-]?[\d.,]+$", cell) for cell in lower)  # "about 5"


def _may_be_data(cells: list[str], width: int) -> bool:
    return (_width(cells) == width and any(map(is_value, cells))) or not any(map(is_word, cells))


def _header_in_comment(lines: list[str], separator: str, width: int) -> list[str]:
    """As NumPy's savetxt and gnuplot files have it."""
    if not lines or not (sign := _COMMENT.match(lines[-1])) or "`" in sign[0]:
        return []
    cells = lines[-1][sign.end() :].split(None if separator == " " else separator)
    return cells if len(cells) == width and all(map(is_word, cells)) else []


def _reject_header_of_numbers(head: list[Row], numeric: list[int]) -> None:
    line, first = head[0]
    rest = [cell for row in head[1:] for cell in row.cells]
    like_pandas = first == [str(i) for i in range(len(first))] and len(head) > 3 and all("." in cell for cell in rest)
    if like_pandas or any(is_word(first[i]) for i in numeric if i < len(first)):
        raise BadInput(
            f"line {line} could be a header or a row of data: {', '.join(first)[:60]}\n"
            "If it is a title or a header, put # before it; if it is data, put a line of column names above it."
        )
