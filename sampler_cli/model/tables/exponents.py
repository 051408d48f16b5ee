"""A table is zero outside its points, so there 10**f(x) is 1. That is seldom meant, and may outweigh all the rest."""

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.model.density import Density
from sampler_cli.model.expression import Expression, rewrite
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.interval import Interval
from sampler_cli.program.order import in_order
from sampler_cli.program.program import Program
from sampler_cli.words import domain_text

ROUNDED_END = 1e-12  # of a table's range: so far may rounding take its argument beyond it
_LINEAR = ("+", "*", "negate")


def reject_powers_of_nothing(density: Density) -> None:
    model = density.model
    for power in in_order([model.expression, *model.derived.values()]):
        if (power.kind, power.text) == ("call", "exp") or (power.kind == "**" and power.args[0].is_constant):
            for part in in_order(power.args[-1:], lambda part: part.args if part.kind in _LINEAR else ()):
                if part.kind == "table" and part.variables and not part.has_axes:
                    _reject_reach_beyond(model, part)


def _reject_reach_beyond(model: Model, table: Expression) -> None:
    (x, f), (argument,) = table.values, table.args
    used = [variable for variable in model.variables if variable.name in argument.variables]
    place = Lowering(used)(argument).value
    program = Program([place], [variable.node for variable in used])
    (reach,) = Bounds(program)(*(Interval(*np.array(variable.domain)[:, None]) for variable in used))
    slack = ROUNDED_END * (x[-1] - x[0])
    for value, lo, hi in ((f[0], reach.lo[0], x[0] - slack), (f[-1], x[-1] + slack, reach.hi[0])):
        stretch = (np.ceil(lo), np.floor(hi)) if place.whole else (lo, hi)
        stand_in = Variable("the argument", stretch, place.whole)
        if value and stretch[0] <= stretch[1] and _may_have_mass(model, argument, stand_in):
            mend = "a --domain that keeps its argument within that"
            if argument.kind == "variable":
                mend = f"--domain {argument.text}={domain_text(*np.clip(used[0].domain, x[0], x[-1]))}"
            raise BadInput(
                f"a table in an exponent is zero outside {domain_text(x[0], x[-1])}, so there the power would be 1.\n"
                f"Try {mend}. If 1 is meant, end the table with jumps to 0."
            )


def _may_have_mass(model: Model, argument: Expression, stand_in: Variable) -> bool:
    """Where the argument lies in the domain of its stand-in. Another factor may be zero there."""
    expression = rewrite(
        model.expression, lambda part: stand_in.expression if part is argument else part, lambda p: p is not argument
    )
    density = Density(Model((*model.variables, stand_in), expression, ""))
    return bool(density.over_boxes(*np.array(density.domain).T[..., None]).high[0] > -np.inf)
