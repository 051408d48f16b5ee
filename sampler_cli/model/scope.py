"""What each name stands for. A scope turns syntax into expressions, and checks that their axes agree."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.formula.parse import Formula, definition
from sampler_cli.formula.syntax import Syntax, as_function
from sampler_cli.functions import table
from sampler_cli.functions.conditions import conditions
from sampler_cli.model.expression import CONSTANTS, REDUCTIONS, Expression, call, make, number, product, rewrite
from sampler_cli.model.variables import Variable
from sampler_cli.program.tree import Axis

if TYPE_CHECKING:
    from sampler_cli.model.data import DataColumns

ROWS = "the rows of --data"
LABELS_SHOWN = 12
MOST_COMPARED = 5_000  # by max(...) or min(...) of a formula, which is written out for each place


def expanded(expression: Expression) -> Expression | None:
    """A call as the formula that defines its function, if there is one."""
    function = table.lookup(expression.text) if expression.kind == "call" else None
    if not function or not function.definition:
        return None
    return Scope(dict(zip(function.parameters, expression.args, strict=True))).bind(definition(function.key))


def as_formula(part: Expression, may_be_negative: Callable[[Expression], bool]) -> Expression | None:
    """The definition of a function that is nothing but a formula. One with a rule of its own would lose digits.

    A formula does not test its arguments, so a call stays whole if one may be out of range, as a negative sd is.
    """
    function = table.lookup(part.text) if part.kind == "call" else None
    if not function or not isinstance(function.rule, str):
        return None
    given = dict(zip(function.parameters, part.args, strict=True))
    for condition in conditions(function):
        if not condition.text.endswith(" 0") or may_be_negative(given[condition.names[0]]):
            return None
    return expanded(part)


def opened(expression: Expression, may_be_negative: Callable[[Expression], bool]) -> Expression:
    """With each call replaced by its formula, where `as_formula` gives one."""

    def rule(part: Expression) -> Expression:
        definition = as_formula(part, may_be_negative)
        return opened(definition, may_be_negative) if definition else part

    return rewrite(expression, rule)


class Scope:
    def __init__(
        self, values: Mapping[str, Expression], variables: Iterable[Variable] = (), data: "DataColumns | None" = None
    ) -> None:
        self.variables = {variable.name: variable for variable in variables}
        self.values = {**values, **{name: variable.expression for name, variable in self.variables.items()}}
        self._data = data

    def bind(self, formula: Formula) -> Expression:
        """The formula's last statement. Its definitions stay in the scope."""
        for name, syntax in formula.definitions:
            self.values[name] = self._bound(formula, syntax)
        return self._bound(formula, formula.syntax)

    def _bound(self, formula: Formula, node: Syntax) -> Expression:
        takes_labels = node.kind == "index" or any(arg.kind == "text" for arg in node.args)
        args = [] if takes_labels else [self._bound(formula, arg) for arg in node.args]
        if node.kind == "name" and self._is_column(node.text):
            return self._column(self._columns.numbers(node.text), node.text)
        try:
            return self._labelled(node) if takes_labels else self._combined(node, args)
        except BadInput as error:
            raise formula.error(node, str(error)) from None

    def _combined(self, node: Syntax, args: list[Expression]) -> Expression:
        if node.kind == "name":
            return self._named(node.text)
        if node.kind == "text":
            raise BadInput("quoted text can only be compared with a column of --data, or name an element.")
        if node.kind == "call" and as_function(node.text) in self.values:
            return self.values[as_function(node.text)].with_args(args)
        if node.kind == "call" and node.text in table.OVER_AXIS:
            return self._reduced(table.OVER_AXIS[node.text], *args)
        if node.kind in ("&", "|", "~") and not all(map(_is_truth, args)):
            raise BadInput("'and', 'or' and 'not' (&, |, ~) join comparisons, and one of these is not.")
        if len(axes := list(dict.fromkeys(arg.axis for arg in args if arg.axis))) > 1:
            raise BadInput(
                f"this mixes {axes[0].name} with {axes[1].name}. Give each its own sum(...), or pick the element "
                "of each row by a column, as in theta[group]."
            )
        return make(node.kind, *args, text=node.text)

    def _named(self, name: str) -> Expression:
        if name in self.values:
            return self.values[name]
        if name not in CONSTANTS:
            raise BadInput(f"'{name}' has no value here.")
        return make("constant", text=name)

    def _reduced(self, name: str, body: Expression) -> Expression:
        if name in ("max", "min"):
            return _extreme(name, body)
        if not body.axis and not self._data:
            raise BadInput(
                f"{name}(...) runs over the rows of a file, or the elements of a variable. "
                'Give a file with --data, or declare the elements as in --vars "x[10]".'
            )
        axis = body.axis or self._rows
        if name in REDUCTIONS:
            return make(name, body, over=axis)
        mean = product([make("sum", body, over=axis)], [number(axis.size)])
        if name == "mean":
            return mean
        if axis.size < 2:
            raise BadInput("sd(...) needs at least two values.")
        squares = make("**", make("+", body, make("negate", mean)), number(2))
        return call("sqrt", product([make("sum", squares, over=axis)], [number(axis.size - 1)]))

    def _labelled(self, node: Syntax) -> Expression:
        """An element of a variable, or a test of a text column."""
        if node.kind == "index":
            return self._element(self.variables[node.text], node.args[0])
        column, label = sorted([node.args[0], node.args[-1]], key=lambda arg: arg.kind == "text")
        if node.kind not in ("==", "!=") or column.kind != "name" or not self._is_column(column.text):
            raise BadInput("quoted text can only be compared with a column of --data, by == or !=.")
        cells = self._columns.labels(column.text)
        if label.text not in cells:
            raise BadInput(f"the column {column.text} never holds {_missing(label.text, cells)}")
        holds = np.array([cell == label.text for cell in cells])
        return self._column(holds if node.kind == "==" else ~holds, f"({column.text} {node.kind} {label.text!r})")

    def _element(self, variable: Variable, index: Syntax) -> Expression:
        by_row = index.kind == "name" and self._is_column(index.text)
        if by_row:
            labels = self._columns.labels(index.text)
        elif index.kind != "name":
            labels = [index.text]
        elif index.text in self.values and self.values[index.text].kind == "number":
            labels = [self.values[index.text].text]
        else:
            raise BadInput(f"an index is a column of --data, a number or a quoted label, and '{index.text}' is none.")
        places = {element: i for i, element in enumerate(variable.elements)}
        if unknown := [label for label in labels if label not in places]:
            raise BadInput(f"{variable.name} has no element {_missing(unknown[0], variable.elements)}")
        indices = np.array([places[label] for label in labels])
        return make("gather", variable.expression, over=self._rows if by_row else None, values=indices)

    def _is_column(self, name: str) -> bool:
        return self._data is not None and name in self._data.names and name not in self.values

    def _column(self, values: Array, name: str) -> Expression:
        return make("column", text=name, over=self._rows, values=values.astype(np.float64, copy=False))

    @property
    def _columns(self) -> "DataColumns":
        assert self._data
        return self._data

    @property
    def _rows(self) -> Axis:
        return Axis(ROWS, self._columns.rows)


def _extreme(name: str, body: Expression) -> Expression:
    """The largest or the smallest value along an axis."""
    if not body.axis:
        raise BadInput(f"{name}(...) needs two arguments, or one that runs over rows or elements.")
    if body.kind == "column":
        return number(float(body.values.max() if name == "max" else body.values.min()))
    if body.axis.size > MOST_COMPARED:
        raise BadInput(f"{name}(...) of a formula runs over at most {MOST_COMPARED:,} rows or elements.")
    from sampler_cli.model.unroll import at_place

    values = [at_place(body, i) for i in range(body.axis.size)]
    while len(values) > 1:  # in pairs, to keep the expression shallow
        pairs = [values[i : i + 2] for i in range(0, len(values), 2)]
        values = [call(name, *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return values[0]


def _is_truth(expression: Expression) -> bool:
    if expression.kind == "column":
        return bool(np.isin(expression.values, (0, 1)).all())
    return expression.is_test or expression in (number(0), number(1))


def _missing(label: str, known: Iterable[str]) -> str:
    """The label, and those that there are, the nearest first if not all can be shown."""
    labels = list(dict.fromkeys(known))
    if len(labels) <= LABELS_SHOWN:
        return f"{label!r}. Its labels are: {', '.join(map(repr, labels))}."
    from difflib import get_close_matches

    shown = dict.fromkeys([*get_close_matches(label, labels), *labels[: LABELS_SHOWN - 1], labels[-1]])
    return f"{label!r}. Its {len(labels):,} labels include: {', '.join(map(repr, shown))}."
