"""An unnormalised density f: its logarithm at points, and bounds on that logarithm over cells and boxes."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.functions.forms import TWO_READINGS
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable, by_variable
from sampler_cli.program import tree
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.derivatives import derivative, gradient
from sampler_cli.program.interval import Interval
from sampler_cli.program.points import Points
from sampler_cli.program.program import KEEP_ALL, Kept, Program
from sampler_cli.program.pruning import Pruner
from sampler_cli.words import LISTED, exp_text, number_text

# Interval arithmetic turns a logarithm of -inf into a huge negative number. Below this it means zero.
LOG_ZERO = -1e300
# A mixture of this many terms is evaluated in stretches of so many cells or points, each with its own few terms.
FEWEST_PRUNED, CELL_STRETCH, POINT_STRETCH = 24, 256, 2048


class Flag:
    """Bits that say what the bounds show of the sign of f over a cell."""

    UNREAL = 1  # no real value anywhere in it
    ZERO = 2  # zero or without a real value throughout
    MAYBE_ZERO = 4
    NEGATIVE = 8
    TWO_READINGS = 16  # an odd root of a negative number throughout
    MAYBE_FAULTY = 32  # one of the last two may hold somewhere in it
    FAULTY = NEGATIVE | TWO_READINGS


class LogBounds(NamedTuple):
    low: Array
    high: Array
    flags: Array


Columns = Sequence[Array] | Array  # an array for each column of the model, all of one shape


class Density:
    """A model as one program, with its readers."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.text = model.text
        self.names = model.names
        self.domain = tuple(variable.domain for variable in model.variables for _ in variable.names)
        lowered = model.unrolled() if len(self.names) == 1 else model  # so that one variable never has an axis
        self._variables = lowered.variables
        self.form = form = Lowering(lowered.variables)(lowered.expression)
        constants = [term.value for term in tree.parts(tree.ADD, [form.log]) if not term.names]
        if form.real is not tree.ZERO and not all(constant < math.inf for constant in constants):
            raise BadInput("a constant in the formula is infinite, or too large even for its logarithm to be a float.")
        self._is_mixed = len(self.names) > 1 and any(variable.discrete for variable in model.variables)
        self.inputs = [variable.node for variable in lowered.variables]
        self.program = Program([form.log, form.sign, form.real], self.inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Density, (self.model,)  # compiled programs cannot be pickled

    @property
    def variable(self) -> Variable:
        """The only one."""
        return self._variables[0]

    @property
    def key(self) -> bytes:
        return self.model.key

    @cached_property
    def _points(self) -> Points:
        return Points(self.program)

    @cached_property
    def _gradient(self) -> Points:
        return Points(Program(gradient(self.form.log, self.inputs), self.inputs))

    @cached_property
    def _plain_bounds(self) -> Bounds:
        return Bounds(self.program)

    @cached_property
    def _centred_bounds(self) -> Bounds:
        return Bounds(self.program, centred=len(self.program.roots))

    @cached_property
    def _slope_bounds(self) -> Bounds:
        return Bounds(Program([derivative(self.form.log, self.inputs[0])], self.inputs))

    @cached_property
    def _pruner(self) -> Pruner | None:
        if len(self.names) > 1 or self.program.width() < FEWEST_PRUNED:
            return None
        pruner = Pruner(self.program)
        return pruner if pruner.terms else None

    def _pruned(self, read: Callable[..., Any], stretch: int, lo: Array, hi: Array, *more: Array) -> Any:
        """read(kept, lo, hi, *more). For a mixture, a stretch at a time, with only the terms that matter there."""
        if not self._pruner or lo.size < stretch / 4:
            return read(KEEP_ALL, lo, hi, *more)
        order = np.argsort(lo, axis=None, kind="stable")
        results = []
        for start in range(0, lo.size, stretch):
            part = [array.ravel()[order[start : start + stretch]] for array in (lo, hi, *more)]
            results.append(read(self._pruner.kept(part[0][0], part[1].max()), *part))
        found = np.concatenate(results, -1)
        found[..., order] = found.copy()
        return found.reshape(*found.shape[:-1], *lo.shape)

    def _by_variable(self, columns: Columns) -> list[Array]:
        return by_variable(self._variables, columns)

    def cost(self, lo: Array, hi: Array) -> tuple[int, float]:
        """Interval operations for each call of `over_cells`, and for each of cells like these."""
        bounds = self._centred_bounds
        if not self._pruner:
            return bounds.steps, bounds.cost()
        starts = (np.arange(0.5, 8) / 8 * max(0, len(lo) - CELL_STRETCH)).astype(int)
        kept = (self._pruner.kept(float(lo[i]), hi[i : i + CELL_STRETCH][-1]) for i in starts)
        return bounds.steps, float(np.mean([bounds.cost(terms) for terms in kept]))

    @property
    def cost_of_box(self) -> int:
        """Interval operations for each box of `over_centred_boxes`."""
        return self._centred_bounds.cost()

    def log_at(self, *columns: Array) -> Array:
        """log f: -inf where f is zero or not real, NaN where floats cannot tell. Raises BadInput if negative."""
        if self._pruner:
            x = columns[0]
            log, sign, real = self._pruned(lambda kept, x, _: self._points(x, kept=kept), POINT_STRETCH, x, x)
        else:
            log, sign, real = self._points(*self._by_variable(columns))
        if self.form.sign is tree.ONE and self.form.real is tree.ONE:
            return np.asarray(log)
        suspect = ((sign < 0) & (real == 1)) | (real == TWO_READINGS)
        if suspect.any():  # the bounds say whether that is more than rounding
            points = [column[suspect] for column in columns]
            if (faulty := self.over_boxes(points, points).flags & Flag.FAULTY != 0).any():
                i = np.argmax(np.where(faulty, np.nan_to_num(log[suspect]), -np.inf))  # the most convincing
                raise BadInput(self.fault_at([float(column[i]) for column in points]))
        is_zero = (real < 1) | (sign <= 0)
        if self._is_mixed and (unclear := is_zero & np.isnan(log)).any():  # 0/0 on an integer has mass, but no value
            points = [column[unclear] for column in columns]
            is_zero[unclear] = self.over_boxes(points, points).high < np.inf
        return np.where(is_zero, -np.inf, np.where(np.isnan(real), np.nan, log))

    def gradient_at(self, *columns: Array) -> Array:
        """The gradient of log f, with one row for each column. It means nothing where f is zero."""
        rows = np.empty((len(columns), *columns[0].shape))
        start = 0
        slopes = self._gradient(*self._by_variable(columns))
        for variable, root, slope in zip(self.inputs, self._gradient.program.roots, slopes, strict=True):
            rows[start : start + variable.width] = np.moveaxis(slope, -1, 0) if root.axis else slope
            start += variable.width
        return rows

    def over_boxes(self, lows: Columns, highs: Columns) -> LogBounds:
        """Bounds on log f over boxes, by plain intervals."""
        return log_bounds(*self._plain_bounds(*map(Interval, self._by_variable(lows), self._by_variable(highs))))

    def over_centred_boxes(self, lows: Columns, highs: Columns, centres: Columns) -> LogBounds:
        """Tighter bounds, by the mean-value form. Row 0 is for the boxes, and row 1 for a point inside each."""
        return log_bounds(*self._centred(KEEP_ALL, lows, highs, centres))

    def _centred(self, kept: Kept, lows: Columns, highs: Columns, centres: Columns) -> list[Interval]:
        ends = zip(*map(self._by_variable, (lows, highs, centres)), strict=True)
        boxes = [Interval(np.array([lo, centre]), np.array([hi, centre])) for lo, hi, centre in ends]
        return self._centred_bounds(*boxes, kept=kept)

    def over_cells(self, lo: Array, hi: Array, point: Array) -> LogBounds:
        """The same in one variable."""
        found = self._pruned(lambda kept, *ends: self._centred(kept, *([x] for x in ends)), CELL_STRETCH, lo, hi, point)
        return log_bounds(*(Interval(*ends) for ends in found))

    def slope_over(self, lo: Array, hi: Array) -> Interval:
        """In one variable, bounds on the derivative of log f. They are infinite where it may jump."""
        found = self._pruned(
            lambda kept, *ends: self._slope_bounds(Interval(*ends), kept=kept)[0], CELL_STRETCH, lo, hi
        )
        return Interval(*found)

    def place(self, point: Sequence[float] | Array) -> str:
        values = [f"{name} = {number_text(x)}" for name, x in zip(self.names, point, strict=True)]
        return ", ".join(values if len(values) <= 3 * LISTED else [*values[: 3 * LISTED], "..."])

    def fault_at(self, point: Sequence[float] | Array, stretch: str = "") -> str:
        """What is wrong at a point that the bounds flag as faulty."""
        log, _, real = (float(value[0]) for value in self._points(*self._by_variable(np.array(point)[:, None])))
        if real == TWO_READINGS:
            return (
                f"a power such as x**(2/3) has two readings on a negative base, as at {self.place(point)}: "
                "a real root, or no value.\nWrite abs(...) around the base for the root, or restrict it with --domain."
            )
        return f"the density is negative{stretch}, for example -{exp_text(log, 4)} at {self.place(point)}."


def log_bounds(log: Interval, sign: Interval, real: Interval) -> LogBounds:
    is_real, maybe_real = real.lo == 1, real.hi == 1
    zero, maybe_zero = ~maybe_real | (sign.hi <= 0), ~is_real | (sign.lo <= 0)
    flags = (
        ~maybe_real * Flag.UNREAL
        + zero * Flag.ZERO
        + maybe_zero * Flag.MAYBE_ZERO
        + (is_real & (sign.hi < 0) & (log.lo > -np.inf)) * Flag.NEGATIVE
        + ((real.lo == TWO_READINGS) & (real.hi == TWO_READINGS)) * Flag.TWO_READINGS
        + ((maybe_real & (sign.lo < 0)) | (real.lo == TWO_READINGS)) * Flag.MAYBE_FAULTY
    )
    low = np.where(maybe_zero | (log.lo < LOG_ZERO), -np.inf, log.lo)
    return LogBounds(low, np.where(zero | (log.hi < LOG_ZERO), -np.inf, log.hi), flags)
