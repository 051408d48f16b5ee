"""How finely the draws were recorded, judged from their digits.

Counts are taken between edges that lie halfway between two recordable values. Rounding moves no draw
across such an edge, so the counts are those of the draws before they were rounded.
"""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.words import number_text

VALUES_READ = 2000
MOST_DIGITS = 15  # further digits are noise from arithmetic, as in 0.30000000000000004
DIGITS_WORTH_TELLING = 12
FEWEST_TO_SHOW_STEP = 5  # fewer values share a factor too often by chance
FLOATS_OF_SLACK = 4  # for the arithmetic of whoever made the draws
FLOAT32_BITS, FLOAT32_SMALLEST = 24, 2.0**-149


class Rounding(NamedTuple):
    """To a fixed step, to significant digits and to float32: at each x, the coarsest of these counts."""

    step: float = 0.0
    digits: int = MOST_DIGITS
    float32: bool = False
    text: str = ""

    def _steps(self, x: Array) -> tuple[Array, Array]:
        """The decimal and the binary distance between recordable values near x."""
        decimal = np.maximum(10.0 ** (np.floor(np.log10(np.abs(x))) + 1 - self.digits), self.step)
        exponent = np.where(x == 0, -1074, np.frexp(x)[1])
        return decimal, np.maximum(np.ldexp(1.0, exponent - FLOAT32_BITS), FLOAT32_SMALLEST) * self.float32

    def _step(self, x: Array) -> Array:
        return np.asarray(np.maximum(np.maximum(*self._steps(x)), _float_spacing(x)))

    def border(self, x: Array, side: int) -> Array:
        """The one below (side -1) or above (side 1) the recordable value nearest to each x."""
        step = self._step(x)
        x = (np.rint(x / step) + side / 2) * step
        step = self._step(x)  # it changes at a power of ten or two
        return np.asarray((np.floor(x / step) + 0.5) * step)

    def slack(self, x: Array) -> Array:
        """How far a draw may have crossed a border all the same, by being rounded twice."""
        return np.asarray(np.minimum(*self._steps(x)) / 2 + FLOATS_OF_SLACK * _float_spacing(x))

    def reach(self, x: Array) -> Array:
        """How far from x a draw may have been before it was recorded as x."""
        return np.asarray(np.maximum(*self._steps(x)) / 2 + self.slack(x))


def _float_spacing(x: Array) -> Array:
    return np.asarray(2 * np.abs(np.spacing(x / 2)))  # finite even at the largest float


def find_rounding(ordered: Array) -> Rounding:
    values = np.unique(ordered[np.linspace(0, len(ordered) - 1, VALUES_READ).astype(np.intp)])
    singles = values.astype(np.float32)
    exactly_single = bool((singles == values).all())
    texts = map(str, singles) if exactly_single else (f"{x:.{MOST_DIGITS}g}" for x in values)
    decimals = [number.normalize() for number in map(Decimal, texts) if number]
    if not decimals:
        return Rounding(1.0)
    digits = max(len(number.as_tuple().digits) for number in decimals)
    exponent = min(int(number.as_tuple().exponent) for number in decimals)
    step = 10.0 ** min(exponent, 0)
    if len(values) >= FEWEST_TO_SHOW_STEP:  # also halves, quarters, hundreds
        step = float(Decimal(math.gcd(10**9, *(int(number.scaleb(-exponent)) for number in decimals))).scaleb(exponent))
    rounding = Rounding(step, digits)
    as_printed = np.array([float(str(single)) for single in singles])
    float32 = bool(((as_printed == values) | (np.abs(values - singles) <= rounding.reach(values))).all())
    return Rounding(step, digits, float32, _text(decimals, step, digits, exponent, float32))


def _text(decimals: list[Decimal], step: float, digits: int, exponent: int, float32: bool) -> str:
    if digits > DIGITS_WORTH_TELLING or len(decimals) == 1:
        return ""
    if float32 and digits > np.finfo(np.float32).precision + 1:
        return "32-bit floats"
    # Whichever rule holds, most values use the last digit that it allows.
    at_step = sum(number.as_tuple().exponent == exponent for number in decimals)
    if at_step < sum(len(number.as_tuple().digits) == digits for number in decimals):
        return f"{digits} significant digit{'s' * (digits > 1)}"
    return "whole numbers" if step == 1 else f"multiples of {number_text(step)}"
