"""Coordinates taken from the formula's own linear forms, such as y - x, x - 1e9 or the residuals of a regression.

Boxes lie along the coordinates, and floats are finest next to zero. So a ridge that runs across the variables, or a
pole far from the origin, is easy in these. Each new coordinate is an unbounded variable plus a linear function of the
others, so volumes stay as they are.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.model import Density
from sampler_cli.model.expression import Expression, make, number, product, rewrite, total
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.model.scope import opened
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import ONE, Axis
from sampler_cli.words import number_text

# Of a coefficient, relatively. One that is within its rounding error of zero is zero.
ROUNDING = 2 * EPS
NAMED_DIGITS = 12


@dataclass(frozen=True)
class Shear:
    """A density in coordinates u, where its variables are matrix @ u + shift. Without a matrix they are u itself."""

    original: Density
    density: Density
    matrix: Array | None = None
    shift: Array | None = None
    mirrored: tuple[int, ...] = ()  # coordinates of which `density` holds only the positive half
    whole: "Shear | None" = None  # the same with both halves

    def variables_at(self, u: Array) -> Array:
        """From one row for each coordinate."""
        return u if self.matrix is None else np.asarray(self.matrix @ u + self.shift)

    def variables_over(self, lo: Array, hi: Array) -> tuple[Array, Array]:
        lo = lo.copy()
        lo[list(self.mirrored)] = -hi[list(self.mirrored)]
        if self.matrix is None:
            return lo, hi
        spread = np.abs(self.matrix) @ (hi / 2 - lo / 2)
        middle = self.variables_at(lo / 2 + hi / 2)
        return middle - spread, middle + spread

    def variable(self, row: int) -> Expression:
        coordinates = [variable.expression for variable in self.density.model.variables]
        if self.matrix is None or self.shift is None:
            return coordinates[row]
        return _expression(np.r_[self.matrix[row], self.shift[row]][None], coordinates)


def opened_expression(model: Model) -> Expression:
    """With the formulas of functions such as dnorm written out, so that their parts can be seen."""
    lower = Lowering(model.variables)
    return opened(model.expression, lambda part: lower(part).sign is not ONE)


def sheared(model: Model) -> Shear:
    """The variables themselves, unless that leaves the forms with fewer terms, or some forms run over data."""
    density = Density(model)
    expression, forms = _linear_forms(opened_expression(model), model)
    if not forms:
        return Shear(density, density)
    size = len(model.variables)
    # The last rows follow what becomes of the variables themselves.
    before = np.vstack([*forms.values(), np.eye(size, size + 1)])
    is_data = np.repeat([bool(form.axis) for form in forms], [len(rows) for rows in forms.values()])
    after, errors, variables = before, ROUNDING * np.abs(before), list(model.variables)
    for i, variable in enumerate(model.variables):
        sizes = np.abs(after[:-size, i])
        if variable.domain != (-math.inf, math.inf) or variable.discrete or not sizes.any():
            continue
        pivot = np.argmax(sizes * is_data if sizes[is_data].any() else sizes)
        definition = before[pivot] / after[pivot, i]
        variables[i] = replace(variable, name=_name(definition, model))
        after, errors = _eliminated(after, errors, pivot, i)
    is_simpler = np.count_nonzero(after[:-size]) < np.count_nonzero(before[:-size])
    if not np.isfinite(after).all() or not (is_simpler or (after != before)[:-size][is_data].any()):
        return Shear(density, density)

    coordinates = [variable.expression for variable in variables]
    replaced = set(model.names) - {variable.name for variable in variables}
    changed = np.split(after[:-size], np.cumsum([len(rows) for rows in forms.values()])[:-1])
    new = {
        form: _expression(rows, coordinates, form.axis)
        for form, rows in zip(forms, changed, strict=True)
        if form.variables & replaced
    }
    expression = rewrite(expression, lambda part: new.get(part, part), lambda part: part not in forms)
    matrix, shift = np.hsplit(after[-size:], [size])
    return Shear(density, Density(Model(tuple(variables), expression, model.text)), matrix, shift)


def _eliminated(forms: Array, errors: Array, pivot: np.integer, column: int) -> tuple[Array, Array]:
    """The forms, once the pivot's has taken the place of a coordinate; and bounds on their rounding errors."""
    others = forms[pivot] / forms[pivot, column]
    other_errors = (errors[pivot] + np.abs(others) * errors[pivot, column]) / abs(forms[pivot, column])
    others[column] = other_errors[column] = 0.0
    found = forms - np.outer(forms[:, column], others)
    errors = errors + np.outer(errors[:, column], np.abs(others)) + np.outer(np.abs(forms[:, column]), other_errors)
    return np.where(np.abs(found) > errors, found, 0.0), errors


def _linear_forms(root: Expression, model: Model) -> tuple[Expression, dict[Expression, Array]]:
    """The expression with the linear terms of each sum gathered, and its largest linear parts.

    Each has a row of coefficients, with the constant last; or one for each place on its axis.
    """
    units = dict(zip([*model.names, ""], np.eye(len(model.names) + 1)[:, None], strict=True))
    lower = Lowering(model.variables)
    known: dict[Expression, Array] = {}

    def coefficients(part: Expression) -> Array | None:
        if part.kind == "variable":
            return np.asarray(units[part.text])
        if not part.variables:
            form = lower(part)
            value = np.reshape(form.value.value, (-1, 1))
            is_plain = not form.extreme and form.real is ONE and np.isfinite(value).all()
            return units[""] * (1 / value if part.kind == "inverse" else value) if is_plain else None
        if not all(arg in known for arg in part.args):
            return None
        if part.kind == "+":
            return np.asarray(sum(known[arg] for arg in part.args))
        varying = [known[arg] for arg in part.args if arg.variables]
        if part.kind in ("*", "negate") and len(varying) == 1:
            factor = math.prod(known[arg][:, -1:] for arg in part.args if not arg.variables)
            return varying[0] * factor * (-1 if part.kind == "negate" else 1)
        return None

    def rule(part: Expression) -> Expression:
        if (found := coefficients(part)) is not None:
            known[part] = found
        elif part.kind == "+" and len(linear := [arg for arg in part.args if arg in known]) > 1:
            return total([rule(total(linear)), *(arg for arg in part.args if arg not in linear)])
        return part

    root = rewrite(root, rule)
    largest = in_order([root], lambda part: () if part in known else part.args)
    return root, {part: known[part] for part in largest if part in known and part.variables}


def _expression(rows: Array, coordinates: list[Expression], axis: Axis | None = None) -> Expression:
    terms = []
    for values, factors in zip(rows.T, [*([each] for each in coordinates), []], strict=True):
        if values.any():
            coefficient = make("column", text="data", over=axis, values=values) if axis else number(float(values[0]))
            terms.append(factors[0] if factors and coefficient is number(1) else product([coefficient, *factors]))
    return total(terms or [number(0)])


def _name(definition: Array, model: Model) -> str:
    """A coordinate is called by its formula, so that messages can speak of it."""
    terms = []
    for value, name in zip(definition, [*model.names, ""], strict=True):
        if value:
            factors = [name] if name and abs(value) == 1 else [number_text(abs(value), NAMED_DIGITS), name]
            terms.append(f"{'-' if value < 0 else '+'} {'*'.join(filter(None, factors))}")
    text = " ".join(terms)
    return text.removeprefix("+ ") if text.startswith("+") else "-" + text.removeprefix("- ")
