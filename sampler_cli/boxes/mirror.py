"""Coordinates in which a density is even. Boxes then cover only the positive half, and a draw takes a random sign."""

import math
from dataclasses import replace

import numpy as np

from sampler_cli.boxes.shear import Shear, opened_expression
from sampler_cli.model import Density
from sampler_cli.model.expression import Expression, make, number, product
from sampler_cli.program.order import in_order

EVEN, ODD, NEITHER = 1, -1, 0
FUNCTIONS = dict.fromkeys(["abs", "cos", "cosh", "hypot"], EVEN) | dict.fromkeys(["sin", "sinh", "tanh"], ODD)


def mirrored(shear: Shear) -> Shear:
    """The density on the positive halves is doubled for each, so that its integral stays the same."""
    model = shear.density.model
    parts = in_order([opened_expression(model)])
    is_even = [
        not variable.discrete and variable.domain[0] == -variable.domain[1] and _parity(parts, variable.name) == EVEN
        for variable in model.variables
    ]
    if not any(is_even):
        return shear
    halves = [
        replace(variable, domain=(0.0, variable.domain[1])) if even else variable
        for variable, even in zip(model.variables, is_even, strict=True)
    ]
    doubled = product([number(2 ** sum(is_even)), model.expression])
    half = Density(replace(model, variables=tuple(halves), expression=doubled))
    return replace(shear, density=half, mirrored=tuple(np.flatnonzero(is_even).tolist()), whole=shear)


def _parity(parts: list[Expression], name: str) -> int:
    """Of the last part, in one variable. Each part comes after its arguments."""
    zeros = (number(0), make("negate", number(0)))
    found: dict[Expression, int] = {}
    for part in parts:
        args = [found[arg] for arg in part.args]
        if part.kind == "variable":
            found[part] = ODD if part.text == name else EVEN
        elif NEITHER in args or ODD not in args:
            found[part] = NEITHER if NEITHER in args else EVEN
        elif part.kind in ("*", "inverse", "negate"):
            found[part] = math.prod(args)
        elif part.kind == "+":
            found[part] = ODD if all(found[arg] == ODD for arg in part.args if arg not in zeros) else NEITHER
        elif part.kind == "**" and part.args[1].kind == "number" and float(part.args[1].text).is_integer():
            found[part] = ODD if float(part.args[1].text) % 2 else EVEN
        else:
            found[part] = FUNCTIONS.get(part.text, NEITHER) if part.kind == "call" else NEITHER
    return found[parts[-1]]
