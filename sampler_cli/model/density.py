"""An unnormalised density f: its logarithm at points, and bounds on that logarithm over cells and boxes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.functions.forms import TWO_READINGS, Form
from sampler_cli.model.variables import Variable
from sampler_cli.program import tree
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.interval import Interval
from sampler_cli.program.points import Points
from sampler_cli.program.pruning import Pruner
from sampler_cli.program.tree import ALL_ROWS
from sampler_cli.words import exp_text, number_text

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


class Density:
    """Made by `make_density`, which also checks the request."""

    def __init__(
        self,
        form: Form,
        text: str,
        domain: dict[str, tuple[float, float]],
        discrete: bool = False,
        knots: Array | None = None,
        labels: Array | None = None,
    ) -> None:
        self.form = form
        self._roots = [form.log, form.sign, form.real]
        self.text = text  # as it was understood
        self.names = tuple(domain)
        self.domain = tuple(domain.values())
        self.discrete = discrete
        self.knots = np.empty(0) if knots is None else knots  # where a table has its corners
        self.labels = labels  # for a table of weights: the value that each integer stands for
        self.variable = Variable(self.names[0], self.domain[0], discrete, labels, self.knots)
        self.key = ascii((text, domain, discrete)).encode()  # equal for equal requests; it keys their random streams
        self.remake: tuple[Callable[..., Density], tuple[Any, ...]]

    def __reduce__(self) -> tuple[Callable[..., "Density"], tuple[Any, ...]]:
        return self.remake  # compiled programs cannot be pickled, so the request travels instead

    @cached_property
    def _points(self) -> Points:
        return Points(self._roots, self.names)

    @cached_property
    def _slopes(self) -> list[tree.Node]:
        return [tree.derivative(self.form.log, name) for name in self.names]

    @cached_property
    def _gradient(self) -> Points:
        return Points(self._slopes, self.names)

    @cached_property
    def _boxes(self) -> Bounds:
        return Bounds(self._roots, self.names)

    @cached_property
    def _cells(self) -> Bounds:
        return Bounds(self._roots, self.names, centred=True)

    @cached_property
    def _slope_bounds(self) -> Bounds:
        return Bounds(self._slopes, self.names)

    @property
    def rows(self) -> int:
        """The most rows, of data or of a mixture, that one evaluation runs over."""
        return self._points.rows

    @cached_property
    def _pruner(self) -> Pruner | None:
        if len(self.names) > 1 or self.rows < FEWEST_PRUNED:
            return None
        pruner = Pruner(self._roots, self.names[0])
        return pruner if pruner.terms else None

    def _locally(self, evaluate: Callable[..., Any], lo: Array, hi: Array, stretch: int, *more: Array) -> Any:
        """evaluate(lo, hi, *more, kept). For a mixture, a stretch at a time, with only the terms that matter there."""
        if not self._pruner or lo.size < stretch / 4:
            return evaluate(lo, hi, *more, ALL_ROWS)
        order = np.argsort(lo, axis=None, kind="stable")
        parts = [
            [array.ravel()[order[i : i + stretch]] for array in (lo, hi, *more)] for i in range(0, lo.size, stretch)
        ]
        found = np.concatenate(
            [evaluate(*part, self._pruner.kept_rows(part[0][0], part[1].max())) for part in parts], -1
        )
        found[..., order] = found.copy()
        return found.reshape(*found.shape[:-1], *lo.shape)

    def cost(self, lo: Array, hi: Array) -> tuple[int, float]:
        """Interval operations for each call of `over_cells`, and for each of cells like these."""
        if not self._pruner:
            return self._cells.steps, self._cells.cost()
        starts = (np.arange(0.5, 8) / 8 * max(0, len(lo) - CELL_STRETCH)).astype(int)
        kept = (self._pruner.kept_rows(float(lo[i]), hi[i : i + CELL_STRETCH][-1]) for i in starts)
        return self._cells.steps, float(np.mean([self._cells.cost(rows) for rows in kept]))

    def log_at(self, *columns: Array) -> Array:
        """log f, given one array per variable: -inf where f is zero or not real, NaN where floats cannot tell.

        Raises BadInput where f is negative.
        """
        log, sign, real = self._locally(
            lambda x, _, kept: self._points(x, *columns[1:], kept=kept), columns[0], columns[0], POINT_STRETCH
        )
        if self.form.sign is tree.ONE and self.form.real is tree.ONE:
            return np.asarray(log)
        suspect = ((sign < 0) & (real == 1)) | (real == TWO_READINGS)
        if suspect.any():  # the bounds say whether that is more than rounding
            points = [column[suspect] for column in columns]
            if (faulty := self.over_boxes(points, points).flags & Flag.FAULTY != 0).any():
                i = np.argmax(np.where(faulty, np.nan_to_num(log[suspect]), -np.inf))  # the most convincing
                raise BadInput(self.fault_at([float(column[i]) for column in points]))
        return np.where((real < 1) | (sign <= 0), -np.inf, log)

    def gradient_at(self, *columns: Array) -> Array:
        """The gradient of log f, one row per variable. It means nothing where f is zero."""
        return np.array(self._gradient(*columns))

    def over_boxes(self, lows: Sequence[Array] | Array, highs: Sequence[Array] | Array) -> LogBounds:
        """Bounds on log f over boxes, given one array of lower ends and one of upper ends per variable."""
        return _log_bounds(*self._boxes(*map(Interval, lows, highs)))

    def over_cells(self, lo: Array, hi: Array, point: Array) -> LogBounds:
        """In one variable, tighter bounds. Row 0 is for the cells, and row 1 for a point inside each."""

        def evaluate(lo: Array, hi: Array, point: Array, kept: Mapping[int, Array]) -> list[Interval]:
            return self._cells(Interval(np.stack([lo, point]), np.stack([hi, point])), kept=kept)

        return _log_bounds(*(Interval(*ends) for ends in self._locally(evaluate, lo, hi, CELL_STRETCH, point)))

    def slope_over(self, lo: Array, hi: Array) -> Interval:
        """In one variable, bounds on the derivative of log f. They are infinite where it may jump."""
        return Interval(
            *self._locally(lambda *ends: self._slope_bounds(Interval(*ends[:2]), kept=ends[2])[0], lo, hi, CELL_STRETCH)
        )

    def place(self, point: Sequence[float]) -> str:
        return ", ".join(f"{name} = {number_text(x)}" for name, x in zip(self.names, point, strict=True))

    def fault_at(self, point: Sequence[float], stretch: str = "") -> str:
        """What is wrong at a point that the bounds flag as faulty."""
        log, _, real = (float(value[0]) for value in self._points(*(np.array([x]) for x in point)))
        if real == TWO_READINGS:
            return (
                f"a power such as x**(2/3) has two readings on a negative base, as at {self.place(point)}: "
                "a real root, or no value.\nWrite abs(...) around the base for the root, or restrict it with --domain."
            )
        return f"the density is negative{stretch}, for example -{exp_text(log, 4)} at {self.place(point)}."


def _log_bounds(log: Interval, sign: Interval, real: Interval) -> LogBounds:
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
