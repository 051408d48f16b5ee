"""Names and constants as options give them: --param, and the ends of a --domain."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from sampler_cli.errors import BadInput
from sampler_cli.formula.parse import Formula, parse
from sampler_cli.formula.syntax import as_function
from sampler_cli.formula.tokens import is_name, plain_name
from sampler_cli.functions.forms import Form
from sampler_cli.model.expression import Expression, number
from sampler_cli.model.lower import Lowering
from sampler_cli.model.scope import Scope
from sampler_cli.program import tree
from sampler_cli.words import exp_text, number_text

Params = Mapping[str, Any] | Sequence[str] | None  # a value is a number, a formula, or an array with one for each row


def read_name(text: str, option: str) -> str:
    name = plain_name(text)
    if not is_name(name):
        raise BadInput(f"{option}: {text!r} is not a name. Use letters, digits and _, beginning with a letter.")
    return name


def reject_repeats(names: Iterable[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise BadInput(f"the name '{name}' is defined twice. Each variable, --param and column needs its own.")
        seen.add(name)


def named_values(given: Params, option: str, example: str) -> list[tuple[str, Any]]:
    """From a mapping, or from texts NAME=VALUE."""
    if isinstance(given, Mapping):
        return [(read_name(name, option), value) for name, value in given.items()]
    items = [given] if isinstance(given, str) else given or ()
    pairs: list[tuple[str, float | str]] = []
    for item in items:
        name, sign, value = item.partition("=")
        if not sign or value.startswith("="):
            raise BadInput(f"{option} takes NAME=VALUE, such as {example}, not {item!r}.")
        pairs.append((read_name(name, option), value))
    return pairs


def _constant(value: float | str, params: Mapping[str, Expression], option: str) -> tuple[Expression, Form]:
    try:
        if isinstance(value, str):
            expression = Scope(params).bind(parse(value, params))
        elif isinstance(value, list | tuple) or getattr(value, "shape", None):
            raise BadInput("it takes one value. Only `params` of RatioOfUniforms, Inversion and Transform take arrays.")
        elif math.isnan(value):
            raise BadInput("NaN is not a number.")
        else:
            expression = number(int(value) if isinstance(value, Integral) else float(value))
        form = Lowering().sharp(expression)
        if form.real is not tree.ONE or math.isnan(form.log.value):
            raise BadInput(f"{value} has no real value.")
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"{option}: {error}") from None
    return expression, form


def read_value(value: float | str, params: Mapping[str, Expression], option: str) -> float:
    """A number, or a constant formula such as pi/2."""
    form = _constant(value, params, option)[1]
    if form.beyond_floats:
        raise BadInput(f"{option}: {value} is {_shown(form)}, which 64-bit floats cannot hold.\nRescale the variable.")
    return float(form.value.value)


class Parameters:
    """Each stands for its formula, just as if that were typed in its place. It may use those before it.

    One may also be an expression, which stands for a column of --each. All are then checked with a row's values.
    """

    def __init__(self, given: Params) -> None:
        pairs = named_values(given, "--param", "k=2.5")
        reject_repeats(name for name, _ in pairs)
        self._given = [value for _, value in pairs]
        self.values: dict[str, Expression] = {}
        self.text = ""  # to follow a formula
        self._by_row = any(isinstance(value, Expression) for value in self._given)
        for name, value in pairs:
            if isinstance(value, str) and self._by_row:
                value = Scope(self.values).bind(parse(value, self.values))
            if isinstance(value, Expression):
                self.values[name] = value
                continue
            self.values[name], form = _constant(value, self.values, f"--param {name}")
            self.text += f", {name} = {_shown(form)}"

    def add_table(self, name: str, table: Expression, text: str) -> None:
        """A function, whose argument each call will replace."""
        self.values[as_function(name)] = table
        self.text += f", {name} = {text}"

    def reject_unused(self, formulas: Sequence[Formula], ends: Iterable[object] = ()) -> None:
        """A parameter may also be used by another, or by the `ends` of a domain."""
        used = [name for formula in formulas for name in formula.names]
        texts = [text for text in (*ends, *self._given) if isinstance(text, str) and text.strip()]
        called = {as_function(node.text) for formula in formulas for node in formula.walk() if node.kind == "call"}
        for name in () if self._by_row else self.values:
            if name.endswith(as_function("")):
                if name not in called:
                    raise BadInput(f"--table {name[:-2]} is not used in the formula. Call it, as in {name[:-1]}x).")
            elif name not in used and all(name not in parse(text, self.values).names for text in texts):
                glued = [word for word in used if name in word and word not in self.values]
                hint = f"\nDid you mean {name}*{glued[0].replace(name, '', 1)} for '{glued[0]}'?" if glued else ""
                raise BadInput(f"--param {name} is not used in the formula.{hint}")


def _shown(form: Form) -> str:
    if not form.extreme:
        return number_text(form.value.value, 10)
    size = exp_text(float(form.log.value), 10)
    return f"-{size}" if form.sign.value < 0 else size
