"""A matrix of numbers, from a text table or an NPY file, without any labels along its top and its left side."""

import re
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.files import cells
from sampler_cli.files.hints import Hints
from sampler_cli.files.samples import read_npy
from sampler_cli.files.tables import Table
from sampler_cli.files.text import Source, read_bytes, reading

FEWEST_TO_SHOW_LABELS = 4  # fewer weights too often step evenly by chance
FEWEST_TO_SHOW_TOTALS, ROUNDED_TOTAL = 8, 1e-3
ROUNDED_LABEL = 0.05  # as a share of the step from one to the next


class Matrix(NamedTuple):
    values: Array
    labels: tuple[Array | None, Array | None] = (None, None)  # of the rows and of the columns, where they are numbers
    headers: tuple[str, ...] = ()


def read_matrix(source: Source, hints: Hints, row_name: str) -> Matrix:
    """A first column under the `row_name` holds labels."""
    with reading(source):
        raw = read_bytes(source)
        if raw.startswith(np.lib.format.MAGIC_PREFIX):
            return Matrix(read_npy(raw))
    table = Table(raw, source, hints, has_corner=True)
    first, headers, has_header, top = table.first_row, table.headers, table.has_header, None
    if headers[0] and not any(headers[1:]):  # a title
        headers, has_header = [""] * len(headers), False
    corner = first.cell(0)
    if not any(headers) and not cells.is_value(corner) and (not corner or 0 in table.numeric):
        top = np.array([table.number(cell) for cell in first.cells[1 : first.width]])
        table = Table(raw, source, hints._replace(skip=first.next_line - 1))
    stems = [re.sub(r"[-+.\d]", "", header) for header in headers]
    is_unlike_the_rest = len(stems) > 2 and len(set(stems[1:])) == 1 and stems[0] != stems[1]
    is_labelled = is_unlike_the_rest or headers[0].lower() in ("", "unnamed: 0", "row", "index", row_name.lower())
    has_side = top is not None or 0 not in table.numeric or (has_header and is_labelled)
    width = len(table.names)
    with reading(source):
        if width == has_side or (top is not None and (len(top) != width - 1 or not np.isfinite(top).all())):
            raise BadInput(f"line {first.line} is neither a row of weights nor a label for each column.\nTry --skip.")
        table.reject_half_numbers([0] if width == 2 else [])
    values = np.array([table.numbers(i) for i in range(has_side, width)]).T
    side = table.numbers(0) if has_side and 0 in table.numeric else None
    with reading(source):
        _reject_totals(values)
        if top is None and not has_header:
            _reject_labels(values, "row")
        if not has_side and not (stems[0] and len(set(stems)) == 1):
            _reject_labels(values.T, "column")
    return Matrix(values, (side, top), tuple(headers))


@np.errstate(all="ignore")
def _reject_totals(values: Array) -> None:
    """Of few weights, only both margins together are more than chance."""
    margins = {
        what: lines
        for what, lines in (("row", values), ("column", values.T))
        if len(lines) > 2 and np.count_nonzero(lines[:-1].any(axis=1)) > 1
        if np.allclose(lines[:-1].sum(axis=0), lines[-1], ROUNDED_TOTAL, 0)
    }
    if len(margins) == 2 or (margins and values.size >= FEWEST_TO_SHOW_TOTALS and min(values.shape) > 1):
        raise BadInput(f"its last {' and '.join(margins)} may hold totals.\nDelete those; or save weights as NPY.")


@np.errstate(all="ignore")
def _reject_labels(lines: Array, what: str) -> None:
    """Labels count from 0, or step evenly apart from the corner. Weights that do that also do it in the next line."""

    def is_even(line: Array) -> bool:
        steps = np.diff(line)
        return bool(np.ptp(steps) < 2 * ROUNDED_LABEL * abs(steps.mean()))

    if len(lines) < 2 or lines.shape[1] < 3:
        return
    first, second = lines[:2]
    start = int(len(first) > FEWEST_TO_SHOW_LABELS)
    stands_out = len(first) >= FEWEST_TO_SHOW_LABELS and is_even(first[start:]) and not is_even(second[start:])
    if stands_out or (first == np.arange(len(first))).all():
        raise BadInput(
            f"its first {what} steps evenly, so it could be labels or weights.\n"
            "Delete labels, or give them for both rows and columns with an empty corner. "
            "Above weights, put a header such as c1,c2,c3."
        )
