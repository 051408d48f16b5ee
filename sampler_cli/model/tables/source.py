"""A table as the user gave it, and the curve in one variable that it becomes."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.files.hints import NO_HINTS, Hints
from sampler_cli.files.tables import read_table
from sampler_cli.model.data import usable_name
from sampler_cli.model.expression import STEPS, Expression, make
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.words import domain_text, number_text

Domain = tuple[float, float]

_FOR_BINS = '\nWith table_as="bins" it may be (lo, hi, weights), or edges and weights.'


class Source:
    """A file, or in Python its columns. `function` is its name in a formula, if it has one."""

    def __init__(
        self, given: Any, columns: Sequence[str | int] | None = None, hints: Hints = NO_HINTS, function: str = ""
    ) -> None:
        self.table = read_table(given, hints) if isinstance(given, str | os.PathLike) else None
        self.columns = columns.split(",") if isinstance(columns, str) else columns
        self.function = function
        self.prefix = function and f"{function}="  # of the value of an option
        self.given = given
        if not self.table and columns:
            raise BadInput("--columns picks from a file, and this table is none.")

    def read(self, *counts: int) -> tuple[list[str], list[Array]]:
        """The headers and the values of as many columns as one of the counts; in doubt, the first."""
        if self.table:
            count = len(self.columns) if self.columns else len(self.table.evident_columns(min(counts)))
            picked = self.table.pick(self.columns, count if count in counts else counts[0])
            return [self.table.headers[i] for i in picked], [self.table.column(i) for i in picked]
        if not isinstance(self.given, Sequence | np.ndarray) or len(self.given) not in counts:
            raise BadInput(f"a table is a path, or a pair of the points and the density at each.{_FOR_BINS}")
        columns = [as_column(column, "a table's points and values") for column in self.given]
        if len(set(map(len, columns))) > 1:
            raise BadInput(f"a table needs at least two points, each with one value.{_FOR_BINS}")
        return [""] * len(columns), columns


def as_column(values: Any, what: str) -> Array:
    try:
        column = np.ma.array(values, dtype=np.float64, copy=True).filled(np.nan)
    except (TypeError, ValueError):
        raise BadInput(f"{what} must be numbers.") from None
    if column.ndim != 1 or not np.isfinite(column).all():
        raise BadInput(f"{what} must be one column of finite numbers.")
    return column


def variable_name(header: str) -> str:
    return re.sub(r"^column\d+$", "x", usable_name(header, 0))


def reject_negative(name: str, x: Array, f: Array, mend: str = "") -> None:
    if (i := first_true(f < 0)) is not None:
        raise BadInput(
            f"the table is negative at {name} = {number_text(x[i])}: {number_text(f[i])}.\n"
            f"If such values are noise around zero, set them to 0.{mend}"
        )


class Curve(NamedTuple):
    name: str  # of the variable
    x: Array  # rising
    f: Array
    rule: str  # what lies between the points
    text: str  # how the table was read
    jumps: Array | None = None  # of cumulative values: a row of places, and a row of sizes

    def of(self, argument: Expression) -> Expression:
        return make("table", argument, text=self.rule, values=np.stack([self.x, self.f]))

    def model(self, domain: Domain, discrete: bool = False) -> Model:
        """The curve as a density; or, if it is discrete, as weights on its points."""
        x, f = self.x, self.f
        lo, hi = max(domain[0], float(x[0])), min(domain[1], float(x[-1]))
        inside = (lo <= x) & (x <= hi)
        if not (inside.any() if discrete else lo < hi):
            raise BadInput(f"the domain holds no part of the table, which covers {domain_text(x[0], x[-1])}.")
        labels = None
        if discrete:  # sampled by row number, since the points need not be integers
            labels, f = x[inside], f[inside]
            x, lo, hi = np.arange(len(f), dtype=np.float64), 0.0, len(f) - 1.0
        # The survey takes steps as they are, and so has no corners to look for.
        variable = Variable(self.name, (lo, hi), discrete, labels, knots=x[:0] if self.rule == STEPS else x)
        return Model((variable,), self._replace(x=x, f=f).of(variable.expression), f"a table of {self.text}")
