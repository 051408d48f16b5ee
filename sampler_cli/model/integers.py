"""Steps that rounding must not decide: floor, ceil, mod, sign and tests, of integer variables and of data.

Off the integers a step is met exactly with probability zero. On them, k/10 == 0.3 is met every time that k is 3.
This finds such steps, and `exact` evaluates them.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER
from sampler_cli.formula.syntax import COMPARISONS
from sampler_cli.functions.forms import Form
from sampler_cli.functions.function import Function
from sampler_cli.model.expression import REDUCTIONS, Expression
from sampler_cli.program import tree
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import Node

ROUNDING = ("floor", "ceil", "mod", "sign")
KEEP_WHOLE = (*ROUNDING, "abs", "max", "min")
INPUTS = ("variable", "column", "gather", "stack", "table", *REDUCTIONS)

Lower = Callable[[Expression], Form]


def needs_exactness(part: Expression, lower: Lower) -> bool:
    """Whether it is a step, of whole numbers or data, that floats may take on the wrong side."""
    if not (part.kind in COMPARISONS or (part.kind == "call" and part.text in ROUNDING)):
        return False
    if not all(_is_countable(arg, lower) for arg in part.args):
        return False
    whole = [_is_plainly_whole(arg, lower) for arg in part.args]
    if part.text == "mod":
        return not all(whole)
    if any(whole):  # a constant within rounding of a whole number has been worked out exactly
        is_sharp = [arg.is_constant and not lower(arg).extreme for arg in part.args]
        whole = [a or b for a, b in zip(whole, is_sharp, strict=True)]
    return not all(is_whole or _is_as_given(arg) for is_whole, arg in zip(whole, part.args, strict=True))


def inexact_counts(call: Expression, function: Function, lower: Lower) -> list[Expression]:
    """The arguments that the function tests for being whole, and that rounding may have made otherwise."""
    counted = re.findall(r"(?:whole |floor\()(\w+)", f"{function.needs} {function.definition}")
    given = zip(function.parameters, call.args, strict=True)
    counts = [arg for name, arg in given if name in counted and arg.args and not arg.is_constant]
    return [arg for arg in counts if call.text != "mod" and not lower(arg).value.whole and _is_countable(arg, lower)]


def is_input(part: Expression, lower: Lower) -> bool:
    """Whether exact arithmetic starts from its value. It does from floor(x), even where x is continuous."""
    if part.kind in INPUTS or (part.is_test and part.variables):
        return True
    is_step = part.kind == "call" and part.text in ("floor", "ceil", "sign")
    return is_step and bool(lower(part).value.traits & tree.CONTINUOUS)


def _is_countable(root: Expression, lower: Lower) -> bool:
    """Whether continuous variables reach it only through steps."""
    value = lower(root).value
    if not value.traits & tree.CONTINUOUS or not value.traits & tree.STEPWISE:
        return not value.traits & tree.CONTINUOUS
    parts = in_order([root], lambda part: () if part.is_constant or is_input(part, lower) else part.args)
    inputs = [lower(part).value for part in parts if is_input(part, lower)]
    return all(node.whole or not node.traits & tree.CONTINUOUS for node in inputs)


def _is_as_given(part: Expression) -> bool:
    """Decimals are in the same order as their floats."""
    part = part.args[0] if part.kind == "negate" else part
    return part.kind in ("number", "constant", "column", "stack")


def is_small_and_whole(value: Node) -> bool:
    return value.whole and bool(np.all(np.abs(value.value) < LARGEST_INTEGER))


def _is_plainly_whole(root: Expression, lower: Lower) -> bool:
    """Whether floats hold each step to it exactly, as they do sums of integers but not products."""

    def below(part: Expression) -> Sequence[Expression]:
        is_known = part.is_test or (part.kind == "call" and is_input(part, lower))
        return part.args if part.variables and not is_known else ()

    for part in in_order([root], below):
        if not part.variables:
            if lower(part).extreme or not is_small_and_whole(lower(part).value):
                return False
        elif below(part) and part.kind not in ("gather", "sum", "+", "negate") and part.text not in KEEP_WHOLE:
            return False
    return True
