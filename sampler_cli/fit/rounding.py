"""How finely the draws were recorded, judged from their digits.

Counts are taken between edges that lie halfway between two recordable values. Rounding moves no draw
across such an edge, so the counts are those of the draws before they were rounded.
"""

import math
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, SMALLEST, Array
from sampler_cli.model.variables import Variable
from sampler_cli.words import number_text

VALUES_READ = 2000
MOST_DIGITS = 15  # further digits are noise from arithmetic, as in 0.30000000000000004
DIGITS_WORTH_TELLING = 12
FEWEST_TO_SHOW_STEP = 5  # fewer values share a factor too often by chance
FLOATS_OF_SLACK = 4  # for the arithmetic of whoever made the draws
# Narrow floats are allowed for only if other draws would resemble them by chance less often than this.
CHANCE_RESEMBLANCE = 1e-6


class Floats(NamedTuple):
    name: str
    bits: int  # of the significand
    smallest: float
    dtype: type[np.floating[Any]] | None  # if NumPy has it

    def spacing(self, x: Array) -> Array:
        exponent = np.where(x == 0, -1074, np.frexp(x)[1])
        return np.asarray(np.maximum(np.ldexp(1.0, exponent - self.bits), self.smallest))

    def nearest(self, x: Array) -> Array:
        spacing = self.spacing(x)
        return np.asarray(np.rint(x / spacing) * spacing)


BFLOAT16 = Floats("bfloat16", 8, 2.0**-133, None)
FLOAT16 = Floats("16-bit floats", 11, 2.0**-24, np.float16)
FLOAT32 = Floats("32-bit floats", 24, 2.0**-149, np.float32)
FLOAT64 = Floats("64-bit floats", 53, SMALLEST, np.float64)


class Rounding(NamedTuple):
    """To a fixed step, to significant digits and to a kind of float: at each x, the coarsest of these counts."""

    step: float = 0.0
    digits: int = MOST_DIGITS
    floats: Floats = FLOAT64
    text: str = ""

    @property
    def is_negligible(self) -> bool:
        return not self.text and self.digits == MOST_DIGITS and self.floats == FLOAT64

    def widened(self, x: Array) -> Array:
        """16-bit floats in full, since the shortest spelling of one may lie right on a border."""
        return self.floats.nearest(x) if self.floats in (BFLOAT16, FLOAT16) else x

    def _steps(self, x: Array) -> tuple[Array, Array]:
        """The decimal and the binary distance between recordable values near x."""
        decimal = np.maximum(10.0 ** (np.floor(np.log10(np.abs(x))) + 1 - self.digits), self.step)
        return decimal, self.floats.spacing(x)

    def step_at(self, x: Array) -> Array:
        return np.asarray(np.maximum(*self._steps(x)))

    def nearest(self, x: Array) -> Array:
        step = self.step_at(x)
        return np.asarray(np.rint(x / step) * step)

    def border(self, x: Array, side: int) -> Array:
        """The one below (side -1) or above (side 1) the recordable value nearest to each x."""
        x = self.nearest(x) + side * self.step_at(x) / 20  # short of the next value, even if the step shrinks tenfold
        step = self.step_at(x)  # it changes at a power of ten or two
        return np.asarray((np.floor(x / step) + 0.5) * step)

    def slack(self, x: Array) -> Array:
        """How far a draw may have crossed a border all the same, by being rounded twice."""
        return np.asarray(np.minimum(*self._steps(x)) / 2 + FLOATS_OF_SLACK * FLOAT64.spacing(x))

    def reach(self, x: Array) -> Array:
        """How far from x a draw may have been before it was recorded as x."""
        return np.where(x == np.inf, 0.0, self.step_at(x) / 2 + self.slack(x))


def rounding_of(ordered: Array, variable: Variable) -> Rounding:
    if variable.labels is not None:
        return Rounding()
    return _integer_rounding(ordered) if variable.discrete else _real_rounding(ordered)


def _real_rounding(ordered: Array) -> Rounding:
    values = _some_values(ordered)
    singles = values.astype(np.float32)
    rounding = _decimal_rounding(singles if (singles == values).all() else values)
    if _could_be(FLOAT32, values, rounding):  # too fine to cost any power, so it needs no evidence
        rounding = rounding._replace(floats=FLOAT32)
        if np.finfo(np.float32).precision + 1 < rounding.digits <= DIGITS_WORTH_TELLING:
            rounding = rounding._replace(text=FLOAT32.name)
    floats = next((kind for kind in (BFLOAT16, FLOAT16) if _must_be(kind, values, rounding)), None)
    if floats is None:
        return rounding
    # They may have been rounded to decimals first, which only their shortest spellings show.
    before = _decimal_rounding(values.astype(np.float16)) if floats == FLOAT16 else rounding
    return max(rounding, before, key=lambda one: one.step)._replace(floats=floats, text=floats.name)


def _integer_rounding(ordered: Array) -> Rounding:
    """Integers are exact, unless they had too few digits or bits: then their step grows with their size."""
    values = _some_values(ordered)
    if (ordered != np.floor(ordered)).any() or np.abs(values).max() > LARGEST_INTEGER:
        return Rounding()
    integers = values.astype(np.int64)
    finest_step = np.gcd.reduce(np.diff(integers))
    digits = max(len(str(abs(integer)).rstrip("0")) for integer in integers.tolist())
    kinds = [Rounding(1.0, floats=floats, text=floats.name) for floats in (BFLOAT16, FLOAT16, FLOAT32)]
    for rounding in (Rounding(1.0, digits, text=_digits_text(digits)), *kinds):
        steps = rounding.step_at(values)
        is_evident = steps.max() > finest_step and (1 / steps).prod() < CHANCE_RESEMBLANCE
        if is_evident and _could_be(rounding.floats, values, Rounding(1.0)):
            return rounding
    return Rounding()


def _some_values(ordered: Array) -> Array:
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, VALUES_READ).astype(np.intp)])


def _could_be(floats: Floats, values: Array, printing: Rounding) -> bool:
    """Is each value such a float, printed in that way or with the fewest digits that identify it?"""
    others = values[np.abs(values - floats.nearest(values)) >= printing.reach(values)]
    return all(floats.dtype and float(str(floats.dtype(value))) == value for value in others)


def _must_be(floats: Floats, values: Array, printing: Rounding) -> bool:
    chances = np.minimum(2 * printing.reach(values) / floats.spacing(values), 1.0)
    return bool(chances.prod() < CHANCE_RESEMBLANCE) and _could_be(floats, values, printing)


def _decimal_rounding(values: Array) -> Rounding:
    """Narrow floats are read by their shortest spellings."""
    texts = (f"{x:.{MOST_DIGITS}g}" for x in values) if values.dtype == np.float64 else map(str, values)
    decimals = [number.normalize() for number in map(Decimal, texts) if number and number.is_finite()]
    if not decimals:
        return Rounding(1.0)
    digits = max(len(number.as_tuple().digits) for number in decimals)
    exponent = min(int(number.as_tuple().exponent) for number in decimals)
    step = 10.0 ** min(exponent, 0)
    if len(values) >= FEWEST_TO_SHOW_STEP:  # also halves, quarters, hundreds
        step = float(Decimal(math.gcd(10**9, *(int(number.scaleb(-exponent)) for number in decimals))).scaleb(exponent))
    return Rounding(step, digits, text=_text(decimals, step, digits, exponent))


def _text(decimals: list[Decimal], step: float, digits: int, exponent: int) -> str:
    if digits > DIGITS_WORTH_TELLING or len(decimals) == 1:
        return ""
    # Whichever rule holds, most values use the last digit that it allows.
    at_step = sum(number.as_tuple().exponent == exponent for number in decimals)
    if at_step < sum(len(number.as_tuple().digits) == digits for number in decimals):
        return _digits_text(digits)
    return "whole numbers" if step == 1 else f"multiples of {number_text(step)}"


def _digits_text(digits: int) -> str:
    return "1 significant digit" if digits == 1 else f"{digits} significant digits"
