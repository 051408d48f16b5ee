"""Point masses in one variable that are written with steps and no comparison, as in 1 - abs(sign(x)).

A step that lies between its neighbours, as heaviside(x) does at zero, is a mere convention. A spike stands above them.
"""

from dataclasses import replace

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.model.crossings import Columns, Crossings
from sampler_cli.model.density import Density
from sampler_cli.model.expression import Expression, call, make, number, rewrite
from sampler_cli.model.lower import Lowering
from sampler_cli.model.meetings import TIGHT, reach_of
from sampler_cli.model.model import Model
from sampler_cli.program.order import in_order

# Below zero, at zero and above it.
_HEIGHTS = {"sign": (-1, 0, 1), "heaviside": (0, 0.5, 1), "": (0, 1, 0)}


def with_spikes(model: Model) -> tuple[Model, list[Expression]]:
    """The model with its steps spelled as comparisons, and those of them at which f stands above both sides."""
    density, columns, lower = Density(model), Columns(model.variables), Lowering(model.variables)
    suspects = []
    with np.errstate(all="ignore"):
        for test in dict.fromkeys(_is_above(part) for part in in_order([model.expression]) if part.is_step):
            crossings = Crossings(test, columns, lower)
            zeros = [x for name in crossings.lines for x in crossings.on_line(np.zeros(1), name)]
            if any(_stands_out(density, x) for x in zeros):
                suspects.append(test)
    spelled = rewrite(model.expression, _spelled)
    return replace(model, expression=spelled), [rewrite(test, _spelled) for test in suspects]


def _stands_out(density: Density, x: float) -> bool:
    lo, hi = density.variable.domain
    sides = [side for side in (x - reach_of(x), x + reach_of(x)) if lo <= side <= hi]
    try:
        at_point, *beside = density.log_at(np.array([x, *sides]))
    except BadInput:  # it is negative there, which the survey says with better advice
        return False
    return bool(np.isfinite(at_point) and all(at_point > log + TIGHT for log in beside))


def _is_above(step: Expression) -> Expression:
    return make(">", step.args[-1], number(0))


def _spelled(part: Expression) -> Expression:
    if not part.is_step:
        return part
    # Each is raised by 2, since a branch that is a plain 0 counts as no part of the formula.
    below, at_zero, above = (number(height + 2) for height in _HEIGHTS[part.text])
    choice = call("where", _is_above(part), above, call("where", make("<", part.args[-1], number(0)), below, at_zero))
    return make("+", choice, number(-2))
