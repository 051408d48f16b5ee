"""What a function needs of its arguments. A constant that fails is refused; a variable that fails gives no value."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.functions import forms, sums
from sampler_cli.functions.forms import Form
from sampler_cli.functions.function import LOWER, Function
from sampler_cli.program import elementary as op
from sampler_cli.program import tree
from sampler_cli.program.tree import ONE, ZERO, Node

# As in R, a count may miss an integer by what rounding does: 50*1.1 is 55.
NEARLY_WHOLE = 1e-9
ROUNDING = 1e-14


class Condition(NamedTuple):
    text: str  # such as "0 <= prob <= 1", "sd > 0" or "whole size"
    names: list[str]


@cache
def conditions(function: Function) -> list[Condition]:
    texts = filter(None, function.needs.split(", "))
    return [Condition(text, [word for word in text.split() if word in function.parameters]) for text in texts]


def whole(u: Form, name: str) -> Node:
    """Whether it is an integer. What varies continuously would be one only by accident, and is refused."""
    if u.value.whole:
        return ONE
    if u.value.traits & tree.CONTINUOUS:
        raise BadInput(
            f"this is a mass function on the integers, and its {name} varies continuously. "
            "Try --discrete, or --integers NAME"
        )
    miss = op.absolute(u.value - op.floor(u.value + 0.5))
    return tree.at_most(miss, NEARLY_WHOLE + ROUNDING * op.absolute(u.value))


def where_met(function: Function, args: Sequence[Form]) -> Node:
    """1 where the arguments are valid, and else 0."""
    given = dict(zip(function.parameters, args, strict=True))
    if LOWER in given and given[LOWER].value not in (ZERO, ONE):
        raise BadInput("lower.tail must be TRUE or FALSE.")
    truths = []
    for condition in conditions(function):
        for name in condition.names:
            if name != "x" and not given[name].log.names and np.any(given[name].log.value == np.inf):
                raise BadInput(f"it needs a finite {name}.")
        for truth in _truths(condition, given):
            if not truth.names and truth is not ONE:
                raise BadInput(_failure(condition, given, truth))
            truths.append(truth)
    return op.every(*truths)


def _truths(condition: Condition, given: dict[str, Form]) -> Iterator[Node]:
    words = condition.text.split()
    if words[0] == "whole":
        yield whole(given[words[1]], words[1])
        return
    sides = [given[word] if word in given else forms.number(float(word)) for word in words[::2]]
    for (left, right), relation in zip(pairwise(sides), words[1::2], strict=True):
        small, large = (left, right) if "<" in relation else (right, left)
        yield _is_ordered(small, large, or_equal="=" in relation)


def _is_ordered(small: Form, large: Form, or_equal: bool) -> Node:
    excess = sums.add([large, forms.negate(small)])
    # Equality at isolated points of a continuous variable has no mass, and a known sign then needs no test at all.
    if or_equal or (excess.value.traits & tree.CONTINUOUS and not excess.value.traits & tree.STEPWISE):
        return tree.at_most(0.0, excess.sign)
    return op.every(tree.less(0.0, excess.sign), tree.less(-op.SAFE_RANGE[1], excess.log))


def _failure(condition: Condition, given: dict[str, Form], truth: Node) -> str:
    place = int(np.argmin(truth.value))
    found = []
    for name in condition.names:
        if not (node := given[name].value).names:
            found.append(f"{name} is {node.value[place] if node.axis else node.value:.15g}")
    wanted = f"a {condition.text}" if condition.text.startswith("whole") else condition.text
    message = f"it needs {wanted}"
    if found:
        message += f", but {' and '.join(found)}"
    if truth.axis:
        message += f" at number {place + 1} of {truth.axis.name}"
    return f"{message}."
