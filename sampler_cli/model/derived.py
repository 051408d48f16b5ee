"""Further columns, computed from the columns of a model's variables."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.functions.steps import is_whole
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable, by_variable
from sampler_cli.program import tree
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.degree import degree
from sampler_cli.program.interval import Interval
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.words import LISTED, number_text


class Derived:
    """A formula that runs over the elements of a variable gives a column for each. `advice` ends its errors."""

    def __init__(self, model: Model, advice: str = "It must be finite for every draw.") -> None:
        self._model, self._advice = model, advice
        self._variables = [_as_drawn(variable, model.atoms.x) for variable in model.variables]
        self._forms = list(map(Lowering(self._variables), model.derived.values()))
        inputs = [variable.node for variable in self._variables]
        self._points = Points(Program([node for form in self._forms for node in (form.value, form.real)], inputs))
        elements = {variable.axis: variable.elements for variable in model.variables}
        self._columns = [
            Variable(name, axis=expression.axis, elements=elements[expression.axis] if expression.axis else ()).names
            for name, expression in model.derived.items()
        ]
        self.names = tuple(name for names in self._columns for name in names)
        # Which columns hold integers: those made of integer variables, that a 64-bit integer is sure to hold.
        self.whole = tuple(
            whole
            for form, names in zip(self._forms, self._columns, strict=True)
            for whole in [self._is_whole(form.value)] * len(names)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Derived, (self._model, self._advice)

    def __call__(self, rows: Array, out: Array | None = None) -> Array:
        """From rows of the variables, as many rows of the derived columns, always in two dimensions."""
        columns = rows.reshape(len(rows), len(self._model.names)).T.astype(np.float64, copy=False)
        results = self._points(*by_variable(self._variables, columns))
        out = np.empty((len(rows), len(self.names))) if out is None else out
        start = 0
        for i, expression in enumerate(self._model.derived.values()):
            form, names = self._forms[i], self._columns[i]
            value, real = results[2 * i : 2 * i + 2]
            part = out[:, start : start + len(names)]
            part[:] = value.reshape(len(rows), form.value.width)
            is_real = True if form.real is tree.ONE else real.reshape(len(rows), form.real.width) == 1
            if not (np.isfinite(value).all() and np.all(is_real)):
                row, column = np.argwhere(~(np.isfinite(part) & is_real))[0]
                what = "is not finite" if np.broadcast_to(is_real, part.shape)[row, column] else "has no real value"
                if np.isnan(real).any():
                    what = "is out of reach of exact arithmetic"
                column_text = f"{names[column]} = {expression!r}"
                raise BadInput(f"{column_text} {what} at {self._place(form.value, columns[:, row])}.\n{self._advice}")
            if self.whole[start] and np.abs(part).max(initial=0.0) > LARGEST_INTEGER:
                row, column = np.argwhere(np.abs(part) > LARGEST_INTEGER)[0]
                raise Declined(
                    f"{names[column]} = {expression!r} is above 2^53 at {self._place(form.value, columns[:, row])}, "
                    "so its last digits would be wrong.\nWith a finite --domain it is written as a float."
                )
            start += len(names)
        return out

    def _is_whole(self, value: tree.Node) -> bool:
        if not value.names or not is_whole(value):
            return False
        ends = np.array([variable.domain for variable in self._variables for _ in variable.names]).T[..., None]
        lows, highs = (by_variable(self._variables, end) for end in np.clip(ends, -LARGEST_INTEGER, LARGEST_INTEGER))
        ((lo, hi),) = Bounds(Program([value], self._points.program.inputs))(*map(Interval, lows, highs))
        # Beyond 2**53 its last digits would be made up. A multiple of a variable gets there only if that nearly does.
        is_open = np.isinf(ends).any() and degree(value, value.names) <= 1
        return bool(max(-lo.min(), hi.max()) <= (2.0**62 if is_open else LARGEST_INTEGER))

    def _place(self, value: tree.Node, row: Array) -> str:
        used = {name for variable in self._variables if variable.name in value.names for name in variable.names}
        pairs = [(name, x) for name, x in zip(self._model.names, row, strict=True) if name in used or not used]
        return ", ".join(f"{name} = {number_text(x)}" for name, x in pairs[: 2 * LISTED])


def _as_drawn(variable: Variable, atoms: Array) -> Variable:
    """Rows hold a table's own values, not the row numbers that its variable counts. Atoms may lie anywhere."""
    if variable.labels is None:
        domain = float(atoms.min(initial=variable.domain[0])), float(atoms.max(initial=variable.domain[1]))
        return replace(variable, domain=domain, discrete=variable.discrete and bool(np.isfinite(atoms).all()))
    return replace(variable, domain=(-math.inf, math.inf), discrete=False, labels=None)
