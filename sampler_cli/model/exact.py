"""A step on integers as an operation of its own.

It takes its value from bounds where they agree, and else from rational arithmetic, or from 250 digits.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from sampler_cli.arrays import EPS, LARGEST_INTEGER, Array
from sampler_cli.errors import Declined
from sampler_cli.functions import table
from sampler_cli.functions.forms import Form, indicator, plain
from sampler_cli.model.expression import REDUCTIONS, Expression, make, number, rewrite
from sampler_cli.model.integers import INPUTS, KEEP_WHOLE, Lower, is_input, is_small_and_whole
from sampler_cli.model.rationals import Rationals
from sampler_cli.model.scope import expanded
from sampler_cli.model.variables import Variable
from sampler_cli.program import elementary as op
from sampler_cli.program import interval, tree
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.interval import Interval
from sampler_cli.program.order import in_order
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.program.tree import Node
from sampler_cli.words import simplest_between

# Points in one evaluation that may need mpmath, at some 0.2 ms each.
MOST_PRECISE = 10_000
# Bounds on a remainder that are this close, for their size, lie on one side of its step.
NARROW = 1e-5
# Of a constant that is not whole. It is generous, since bounds that straddle a step only cost time.
CONSTANT_ERROR = 16 * EPS

LowerRoughly = Callable[[Iterable[Variable]], Lower]  # in other variables, and with steps left to floats

# 1, except at points where its argument is NaN. As a factor of `real`, it lets that NaN through any test.
_SETTLED = tree.Op("settled", lambda u: 1 + 0 * np.sign(u), lambda _: interval.exact(1.0), lambda *_: tree.ZERO)


def exact_value(part: Expression, rough: Form, lower: Lower, lower_roughly: LowerRoughly) -> Form:
    """The form of a step or a count, in place of the `rough` one that floats give."""

    def is_leaf(inner: Expression) -> bool:
        return inner.kind in INPUTS or (inner is not part and not inner.is_constant and is_input(inner, lower))

    leaves = filter(is_leaf, in_order([part], lambda inner: () if is_leaf(inner) else inner.args))
    names = {leaf: make("variable", text=str(i)) for i, leaf in enumerate(leaves)}
    inputs = [lower(leaf).value for leaf in names]
    expression = rewrite(part, lambda inner: names.get(inner, inner), lambda inner: inner not in names)
    summed = [i for i, leaf in enumerate(names) if leaf.kind in REDUCTIONS and not inputs[i].whole]
    step = Step(expression, inputs, summed, lower_roughly)
    value = tree.Op("exact", step.at, step.over, traits=tree.STEPWISE, cost=8, whole=rough.value.whole)(*inputs)
    if not value.names and np.isnan(value.value).any() and not np.isnan(rough.value.value).any():
        raise Declined(f"{part!r} needs exact arithmetic on numbers that are too large for it.")
    real = op.every(rough.real, _SETTLED(value)) if value.names else rough.real
    return indicator(value, real) if part.is_test else plain(value, real)


class Step:
    """An expression whose variables are named by their positions among the inputs. NaN where it is out of reach.

    The `summed` inputs were added up in floats, and count as the shortest decimal within that rounding.
    """

    def __init__(
        self, expression: Expression, inputs: Sequence[Node], summed: list[int], lower_roughly: LowerRoughly
    ) -> None:
        self._expression = expression
        self._summed = summed
        self._variables = [Variable(str(i), discrete=node.whole) for i, node in enumerate(inputs)]
        self._constants: dict[Variable, float] = {}
        lower = lower_roughly(())
        loosened = self._loosened(expression, lower)
        variables = [*self._variables, *self._constants, Variable("unused")]
        form = lower_roughly(variables)(loosened)
        self._program = Program([form.value, form.real], [variable.node for variable in variables])
        self._bounds = Bounds(self._program)

    def _loosened(self, root: Expression, lower: Lower) -> Expression:
        """With a variable for each constant that a float may not hold, so that the bounds allow for its rounding."""

        def loosen(part: Expression) -> Expression:
            if part.variables:
                return part
            if part.kind == "inverse":
                return part.with_args([loosen(part.args[0])])
            form = lower(part)
            value = float(form.value.value)
            if form.real is not tree.ONE:
                return part
            if is_small_and_whole(form.value) and not form.extreme and not part.args:
                return number(value)
            variable = Variable(f"constant {len(self._constants)}")
            self._constants[variable] = value
            return variable.expression

        def rule(part: Expression) -> Expression:
            if part.kind == "call" and (part.variables or part is root):
                function = table.lookup(part.text)
                if function and isinstance(function.rule, str) and (definition := expanded(part)):
                    return self._loosened(definition, lower)
                if part.text not in (*KEEP_WHOLE, "where"):  # it may want a constant, as for an order
                    return part
            if part.kind == "**" and part.variables and not part.args[1].variables and lower(part.args[1]).value.whole:
                return part
            return part.with_args(map(loosen, part.args)) if part.variables or part is root else part

        return rewrite(root, rule, lambda part: part.variables)

    @cached_property
    def _points(self) -> Points:
        return Points(self._program)

    def at(self, *inputs: Array) -> Array:
        lo, hi = self.over(*(Interval(x, x) for x in inputs), unsettled=np.nan)
        return np.where(lo == hi, lo, lo / 2 + hi / 2)

    def over(self, *boxes: Interval, unsettled: float | None = None) -> Interval:
        ends = np.array(np.broadcast_arrays(*(end for box in boxes for end in box), 0.0))
        shape = ends.shape[1:]
        ends = ends.reshape(len(ends), -1)
        lows, highs, zeros = ends[:-1:2], ends[1::2], ends[-1]
        given = [
            Interval(lo, hi) if variable.discrete else interval.outward(lo, hi, interval.PAIRWISE_ERROR)
            for variable, lo, hi in zip(self._variables, lows, highs, strict=True)
        ]
        given += [interval.outward(zeros + c, zeros + c, CONSTANT_ERROR) for c in self._constants.values()]
        (lo, hi), real = self._bounds(*given, Interval(zeros, zeros))
        lo[real.hi < 1] = hi[real.hi < 1] = 0.0  # where it has no value, any will do
        open_points = np.flatnonzero((lo < hi) & (lows == highs).all(axis=0))
        if len(open_points):
            size = interval.absolute(Interval(lo[open_points], hi[open_points])).lo
            straddles = ((hi - lo)[open_points] >= np.minimum(NARROW * size, 1.0)) & (size < LARGEST_INTEGER)
            values = self._exact(lows[:, open_points], straddles)
            known = ~np.isnan(values)
            lo[open_points[known]] = hi[open_points[known]] = values[known]
            if unsettled is not None:
                lo[open_points[straddles & ~known]] = unsettled
        return Interval(lo.reshape(shape), hi.reshape(shape))

    def _exact(self, points: Array, straddles: Array) -> Array:
        _, first, inverse = np.unique(points if len(points) != 1 else points[0], True, True, axis=-1)
        points, straddles = points[:, first], straddles[first]
        for row in self._summed:
            slack = np.abs(points[row]) * interval.PAIRWISE_ERROR / 2
            points[row] = list(map(simplest_between, points[row] - slack, points[row] + slack))
        names = [variable.name for variable in self._variables]
        rationals = Rationals(dict(zip(names, points, strict=True)), len(first))
        values = rationals(self._expression).floats()
        irrational = np.flatnonzero(np.isnan(values) & straddles & ~rationals.too_large)
        if len(irrational) > MOST_PRECISE:
            raise Declined(
                "too many values lie within rounding of a step of floor, ceil, mod or a test.\n"
                "Try a narrower --domain, or write the step in whole numbers, as mod(k,2)==0."
            )
        if len(irrational):
            from sampler_cli.model.precise import precise_values  # mpmath is slow to load, and seldom needed

            places = [dict(zip(names, points[:, i].tolist(), strict=True)) for i in irrational]
            for i, value in zip(irrational, precise_values(self._expression, places), strict=True):
                values[i] = self._by_floats(points[:, i]) if value is None else value
        return np.asarray(values[inverse])

    def _by_floats(self, point: Array) -> float:
        """Where a part has no finite, real value. 1/k > 2 then holds at 0, as it would for a continuous variable."""
        return float(self._points(*np.array([*point, *self._constants.values(), 0.0])[:, None])[0][0])
