"""An expression as a series, part by part."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache, reduce
from operator import mul

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.formula.syntax import COMPARISONS
from sampler_cli.functions import table
from sampler_cli.model import mixtures
from sampler_cli.model.expression import REDUCTIONS, Expression, total
from sampler_cli.model.lower import Lowering
from sampler_cli.model.scope import expanded
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import Axis
from sampler_cli.survey.asymptotics.elementary import EITHER_TRUTH, ELEMENTARY, comparison, power
from sampler_cli.survey.asymptotics.ranges import PI, Range, Unknown, between, exactly
from sampler_cli.survey.asymptotics.series import CONSTANT, Series, Term
from sampler_cli.survey.asymptotics.special import SPECIAL

# Parts times terms kept: a limit of about a second's work.
MOST_WORK = 10_000
# So many like terms of a sum are expanded as one, with ranges for the constants in which they differ.
FEWEST_STACKED = 12
# A constant whose logarithm is larger than this is read from that logarithm.
LARGEST_LOG = 700

# By a function's key in the table. Any other function opens into its formula.
RULES = ELEMENTARY | SPECIAL


def expand(expression: Expression, name: str, variable: Series) -> Series | None:
    """The series of the expression, given that of its one variable. None where it is not known, or not real."""
    opened: dict[Expression, Expression | None] = {}

    def needs(part: Expression) -> Sequence[Expression]:
        if _is_worked_out(part):
            return ()
        opened[part] = simpler = _opened(part)
        return [simpler] if simpler else part.args

    found: dict[Expression, Series | None] = {}
    parts = in_order([expression], needs)
    if len(parts) * variable.kept > MOST_WORK:
        return None
    for part in parts:
        try:
            if part not in opened:
                found[part] = variable.like(_constant(part))
            elif simpler := opened[part]:
                found[part] = found[simpler]
            elif part.kind == "variable":
                found[part] = variable if part.text == name else None
            else:
                found[part] = _step(part, [found[arg] for arg in part.args], variable)
        except (ArithmeticError, ValueError, BadInput):
            found[part] = None  # which does no harm in a branch that is not taken
    return found[expression]


def _is_worked_out(part: Expression) -> bool:
    """Whether it is a constant that is left to floats. Plain arithmetic is not, as decimals keep it exact."""
    if part.variables or part.kind == "inverse":  # which has no form of its own
        return False
    calls = {_name(inner) for inner in in_order([part]) if inner.kind == "call"}
    return part.has_axes or not calls <= {"exp", "log", "sqrt"}


def _name(call: Expression) -> str:
    function = table.lookup(call.text)
    return function.key if function else ""


def _opened(part: Expression) -> Expression | None:
    """A call without a rule as its formula, and a long sum with its like terms stacked."""
    if part.kind == "call":
        return None if _name(part) in RULES else expanded(part)
    if part.kind != "+" or len(part.args) < FEWEST_STACKED:
        return None
    terms = []
    for alike in mixtures.alike_terms(part.args):
        terms += alike if len(alike) < FEWEST_STACKED else [mixtures.stacked(alike, Axis("like terms", len(alike)))]
    return total(terms) if len(terms) < len(part.args) else None


@lru_cache(maxsize=64)
def _constant(part: Expression) -> Range:
    form = Lowering()(part)
    value, sign, log, real = (np.asarray(node.value) for node in form[:4])
    if (real != 1).any() or not (log < np.inf).all():
        raise Unknown
    if ((np.abs(log) < LARGEST_LOG) | (sign == 0) | (log == -np.inf)).all():
        return between(float(value.min()), float(value.max()))
    if sign.min() != sign.max():
        raise Unknown
    return between(float(log.min()), float(log.max())).through(Decimal.exp) * exactly(float(sign.min()))


def _step(part: Expression, maybe_args: list[Series | None], unit: Series) -> Series | None:
    kind = part.kind
    name = _name(part) if kind == "call" else ""
    args = [arg for arg in maybe_args if arg is not None]
    if kind in ("*", "&") and not all(args):  # a zero masks what has no value
        return unit.of()
    if kind == "|" and any(arg.constant == 1 for arg in args):
        return unit.like(1)
    if name == "where":
        return _where(*maybe_args)
    if len(args) < len(maybe_args):
        return None
    if kind == "number":
        return unit.like(exactly(part.text))
    if kind == "constant":
        return {"pi": unit.like(PI), "e": unit.like(Decimal(1).exp())}.get(part.text)
    if kind == "+":
        return unit.of(*(term for arg in args for term in arg.terms))
    if kind in ("*", "&"):
        return reduce(mul, args)
    if kind == "|":
        return 1 - reduce(mul, [1 - arg for arg in args])
    if kind == "~":
        return 1 - args[0]
    if kind == "negate":
        return -args[0]
    if kind == "inverse":
        return args[0] ** -1
    if kind == "**":
        return power(*args)
    if kind in COMPARISONS:
        return comparison(kind, *args)
    if kind == "table" and args[0].growth > 0 and args[0].has_sign:
        return unit.of()
    if kind in REDUCTIONS and part.over:
        return args[0] * part.over.size if kind == "sum" else args[0] ** part.over.size
    return RULES[name](*args) if name in RULES else None


def _where(test: Series | None, yes: Series | None, no: Series | None) -> Series | None:
    if test is None:
        return None
    if test.has_sign:
        return yes if test else no
    if yes is None or no is None:
        return None
    return no + (yes - no) * EITHER_TRUTH


def variable_series(anchor: float, side: int, kept: int) -> Series:
    """x is t or -t towards an infinite end, and anchor + side/t beside a point."""
    if math.isinf(anchor):
        return Series([Term(0, exactly(math.copysign(1, anchor)))], kept)
    inverse = (Term(1, exactly(-1)),)
    return Series([Term(CONSTANT, exactly(anchor)), Term(inverse, exactly(side))], kept)
