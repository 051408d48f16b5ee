"""Coefficients: a number, or a range for one that oscillates or differs from row to row of the data.

They are decimals, so that typed exponents add up exactly and a coefficient such as exp(-5000) is not zero.
"""

import decimal
from collections.abc import Callable
from contextlib import AbstractContextManager
from decimal import Decimal

# Digits that are carried. A point other than zero is known only as a float, so more would tell nothing there.
MANY_DIGITS, FLOAT_DIGITS = 30, 18
# A sum that is left with only these last digits of its terms is zero.
SPARE_DIGITS = 3
# A larger sum that is still this far below its terms may be the rounding of floats, so its sign is not known.
DOUBTFUL = Decimal("1e-13")

_INFINITY = Decimal("inf")


class Unknown(ArithmeticError):
    """The analysis cannot tell."""


def arithmetic(digits: int = MANY_DIGITS) -> AbstractContextManager[decimal.Context]:
    """Within this, whatever leaves the range of decimals raises an ArithmeticError."""
    traps = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow, decimal.Underflow]
    return decimal.localcontext(decimal.Context(digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=traps))


class Range:
    """An infinite end stands for a finite one that is not known."""

    __slots__ = ("hi", "lo")

    def __init__(self, lo: Decimal, hi: Decimal) -> None:
        self.lo = lo
        self.hi = hi

    def __repr__(self) -> str:
        return f"{self.lo:.6g}" if self.is_exact else f"[{self.lo:.6g}, {self.hi:.6g}]"

    @property
    def is_exact(self) -> bool:
        return self.lo == self.hi

    @property
    def is_zero(self) -> bool:
        return not self.lo and not self.hi

    @property
    def is_vague(self) -> bool:
        """Whether it is the constant of a big O."""
        return self.lo.is_infinite() or self.hi.is_infinite()

    @property
    def has_sign(self) -> bool:
        return self.lo > 0 or self.hi < 0

    @property
    def sign(self) -> int:
        if not self.has_sign:
            raise Unknown
        return 1 if self.lo > 0 else -1

    @property
    def value(self) -> Decimal:
        if not self.is_exact:
            raise Unknown
        return self.lo

    def __neg__(self) -> "Range":
        return Range(-self.hi, -self.lo)

    def __abs__(self) -> "Range":
        return Range(max(self.lo, -self.hi, Decimal(0)), max(-self.lo, self.hi))

    def __add__(self, other: "Range") -> "Range":
        lo, hi = _sum(self.lo, other.lo)
        if self.is_exact and other.is_exact:
            return Range(lo, hi)
        return Range(lo, _sum(self.hi, other.hi)[1])

    def __sub__(self, other: "Range") -> "Range":
        return self + -other

    def __mul__(self, other: "Range") -> "Range":
        if self.is_exact and other.is_exact:
            product = self.lo * other.lo
            return Range(product, product)
        products = [a * b if a and b else Decimal(0) for a in (self.lo, self.hi) for b in (other.lo, other.hi)]
        return Range(min(products), max(products))

    def __pow__(self, p: Decimal) -> "Range":
        if p < 0 and not self.has_sign:
            raise Unknown
        if p != p.to_integral_value():  # the negative part has no real power, and counts as zero
            if self.hi <= 0:
                raise Unknown
            return Range(max(self.lo, Decimal(0)), self.hi).through(lambda x: x**p)
        return (self if int(p) % 2 else abs(self)).through(lambda x: x**p)

    def through(self, monotone: Callable[[Decimal], Decimal]) -> "Range":
        first = monotone(self.lo)
        last = first if self.is_exact else monotone(self.hi)
        return Range(min(first, last), max(first, last))


def _sum(a: Decimal, b: Decimal) -> tuple[Decimal, Decimal]:
    """The least and the most that it may be."""
    total = a + b
    if not total or total.is_infinite() or abs(total) > DOUBTFUL * abs(a):
        return total, total
    if abs(total) < 2 * abs(a).scaleb(SPARE_DIGITS - decimal.getcontext().prec):
        return Decimal(0), Decimal(0)
    return -2 * abs(total), 2 * abs(total)


def between(lo: float | Decimal | str, hi: float | Decimal | str) -> Range:
    """A float counts as its shortest spelling, so that 0.1 is a tenth."""
    return Range(Decimal(str(lo)), Decimal(str(hi)))


def exactly(value: float | Decimal | str) -> Range:
    return between(value, value)


ZERO, ONE, PI = exactly(0), exactly(1), exactly("3.14159265358979323846264338328")
VAGUE = Range(-_INFINITY, _INFINITY)
