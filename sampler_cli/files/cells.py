"""What one cell of a table holds: a number under a decimal point or comma, what stands in for one, or a word."""

import math
import re
from collections.abc import Iterable, Iterator

TRUTH = {"true": 1.0, "false": 0.0}
INFINITY = re.compile(r"[+-]?(?:inf|infinity|∞)", re.I)
MISSING = re.compile(r"NA|N/A|n/a|NaN|nan|<NA>|NULL|#(?:N/?A|NV|[A-Z/0]+[!?])")

# Groups of thousands have no leading zero, which is what makes 0,125 a fraction.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d?\d?([{other}'’ \xa0\u2009\u202f])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+|[dD][+-]\d+)?(?<!,)"
    )
    for mark, other in (".,", ",.")
}
_STAND_IN = re.compile(rf"{MISSING.pattern}|[+-]?(?:nan|inf|infinity|∞)|true|false", re.I)
_NO_WORD = re.compile(r"[\W_]*(?:\d.*)?|n\.[ad]\.|none|missing", re.I | re.DOTALL)


def number(cell: str, mark: str) -> float:
    """The value of a cell whose decimal mark is `mark`; NaN if it has none."""
    if not (match := _NUMBER[mark].fullmatch(cell)):
        return math.nan
    return float(cell.replace(match[1] or " ", "").replace(mark, ".").lower().replace("d", "e"))


def proven_marks(cells: Iterable[str]) -> Iterator[str]:
    """The decimal mark of each cell that has only one reading: 1,5 and 1,234.5 have, 1,234 and 12 have not."""
    for cell in cells:
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            yield marks[0]


def is_number(cell: str) -> bool:
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def is_value(cell: str) -> bool:
    """Is this a number, or what programs write in the place of one, such as NA or TRUE?"""
    return is_number(cell) or bool(_STAND_IN.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Could this be a name? A number gone wrong, such as <0.1, 5 kg or ?, could not."""
    return not _NO_WORD.fullmatch(cell) and not _STAND_IN.fullmatch(cell)
