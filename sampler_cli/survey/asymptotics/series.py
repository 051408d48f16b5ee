"""Asymptotic series in a variable t that goes to infinity: a few terms, the largest first.

A term is a coefficient times an order. An order is one of the iterated logarithms t, log t, log log t, ..., written
0, 1, 2, ...; or the exponential of terms that grow without bound, written as those terms. So t**p * log(t)**r is
((1, p), (2, r)), exp(-t) is ((0, -1),) and a constant is (). A last term with a vague coefficient is the big O.
The literature calls such a sum a transseries.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cmp_to_key
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

from sampler_cli.survey.asymptotics.ranges import ONE, VAGUE, Range, Unknown, between, exactly

Order: TypeAlias = "int | tuple[Term, ...]"
CONSTANT: Order = ()

# Of nested exponentials. Orders are compared by recursion.
TALLEST_TOWER = 40
# Sooner or later, all the smaller terms together are less than this share of the first.
_SMALLER_TERMS = between("-1e-9", "1e-9")


class Term(NamedTuple):
    order: Order
    coefficient: Range

    def times(self, other: "Term") -> "Term":
        return Term(order_product(self.order, other.order), self.coefficient * other.coefficient)

    def power(self, p: Decimal) -> "Term":
        factor = Range(p, p)
        order = tuple(Term(order, coefficient * factor) for order, coefficient in log_of(self.order))
        return Term(order, self.coefficient**p)


def log_of(order: Order) -> tuple[Term, ...]:
    return (Term(order + 1, ONE),) if isinstance(order, int) else order


def order_product(a: Order, b: Order) -> Order:
    if CONSTANT in (a, b):
        return b if a == CONSTANT else a
    return collected([*log_of(a), *log_of(b)])


def _height(order: Order) -> int:
    """How many exponentials it nests."""
    return 0 if isinstance(order, int) or not order else 1 + _height(order[0].order)


def is_exact(order: Order) -> bool:
    return isinstance(order, int) or all(term.coefficient.is_exact and is_exact(term.order) for term in order)


def compare(a: Order, b: Order) -> int:
    """1 if a/b goes to infinity, -1 if it goes to zero, and 0 if they are one order."""
    if isinstance(a, int) and isinstance(b, int):
        return (a < b) - (a > b)
    for p, q in zip_longest(log_of(a), log_of(b)):
        ahead = 1 if q is None else -1 if p is None else compare(p.order, q.order)
        if ahead:
            return p.coefficient.sign if ahead > 0 else -q.coefficient.sign
        excess = p.coefficient - q.coefficient
        if not excess.is_zero:
            return excess.sign
    return 0


_largest_first = cmp_to_key(lambda p, q: compare(q.order, p.order))  # type: ignore[attr-defined]


def collected(terms: Iterable[Term]) -> tuple[Term, ...]:
    """In order, with like terms added, up to the first big O."""
    sums: list[Term] = []
    for term in sorted(terms, key=_largest_first):
        if sums and not compare(sums[-1].order, term.order):
            sums[-1] = Term(term.order, sums[-1].coefficient + term.coefficient)
        elif sums and sums[-1].coefficient.is_vague:
            break
        else:
            sums.append(term)
    return tuple(term for term in sums if not term.coefficient.is_zero)


class Series:
    """It keeps so many terms, and a big O for the rest. With none, it is exactly zero."""

    __slots__ = ("kept", "terms")

    def __init__(self, terms: Iterable[Term], kept: int) -> None:
        self.kept = kept
        self.terms = collected(terms)
        if len(self.terms) > kept:
            self.terms = (*self.terms[:kept], Term(self.terms[kept].order, VAGUE))

    def __repr__(self) -> str:
        return f"Series{self.terms}"

    def of(self, *terms: Term) -> "Series":
        return Series(terms, self.kept)

    def like(self, value: "Operand") -> "Series":
        if isinstance(value, Series):
            return value
        return self.of(Term(CONSTANT, value if isinstance(value, Range) else exactly(value)))

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def sign(self) -> int:
        return self.terms[0].coefficient.sign if self else 0

    @property
    def has_sign(self) -> bool:
        return not self or self.terms[0].coefficient.has_sign

    @property
    def growth(self) -> int:
        """1 if its first order goes to infinity, -1 if it goes to zero, and 0 if it is constant."""
        return compare(self.terms[0].order, CONSTANT) if self else -1

    @property
    def constant(self) -> Decimal | None:
        """Its value, if it is just a number."""
        if not self:
            return Decimal(0)
        order, coefficient = self.terms[0]
        return coefficient.lo if len(self.terms) == 1 and order == CONSTANT and coefficient.is_exact else None

    def parts(self) -> tuple["Series", Range, "Series"]:
        """What grows, what stays and what vanishes."""
        by_growth: dict[int, list[Term]] = {1: [], 0: [], -1: []}
        for term in self.terms:
            by_growth[compare(term.order, CONSTANT)].append(term)
        level = by_growth[0][0].coefficient if by_growth[0] else exactly(0)
        return self.of(*by_growth[1]), level, self.of(*by_growth[-1])

    def envelope(self) -> Term:
        """One term whose range takes in the others."""
        order, coefficient = self.terms[0]
        if len(self.terms) > 1:
            size = abs(coefficient)
            coefficient = coefficient + (exactly(size.lo) if size.lo else size) * _SMALLER_TERMS
        return Term(order, coefficient)

    def __neg__(self) -> "Series":
        return self.of(*(Term(order, -coefficient) for order, coefficient in self.terms))

    def __add__(self, other: "Operand") -> "Series":
        return self.of(*self.terms, *self.like(other).terms)

    def __sub__(self, other: "Operand") -> "Series":
        return self + -self.like(other)

    def __rsub__(self, other: "Operand") -> "Series":
        return -self + other

    def __mul__(self, other: "Operand") -> "Series":
        other = self.like(other)
        if not (self and other):
            return self.of()
        if not all(is_exact(term.order) for term in (*self.terms, *other.terms)):  # the products could not be sorted
            return self.of(self.envelope().times(other.envelope()))
        products = []
        for i, p in enumerate(self.terms):
            for j, q in enumerate(other.terms[: self.kept + 1 - i]):
                product = p.times(q)
                products.append(product if i + j < self.kept else Term(product.order, VAGUE))
        return self.of(*products)

    def __truediv__(self, other: "Operand") -> "Series":
        return self * self.like(other) ** -1

    def __rtruediv__(self, other: "Operand") -> "Series":
        return self**-1 * other

    __radd__ = __add__
    __rmul__ = __mul__

    def __abs__(self) -> "Series":
        if self.has_sign:
            return -self if self.sign < 0 else self
        order, coefficient = self.envelope()
        return self.of(Term(order, abs(coefficient)))

    def __pow__(self, exponent: float | Decimal) -> "Series":
        p = exactly(exponent).value
        if not p:
            return self.like(1)
        if not self:
            if p < 0:
                raise Unknown
            return self
        if not self.has_sign:
            return self.of(self.envelope().power(p))
        first, rest = self._factored()
        binomials = [Decimal(1)]
        for n in range(self.kept):
            binomials.append(binomials[-1] * (p - n) / (n + 1))
        return self.of(first.power(p)) * rest.polynomial(binomials)

    def log(self) -> "Series":
        if self.sign <= 0:
            raise Unknown
        (order, coefficient), rest = self._factored()
        excess = coefficient - ONE
        # Next to 1, the sum knows what is only rounding.
        level = excess if not excess.has_sign and coefficient.is_exact else coefficient.through(Decimal.ln)
        small = rest.polynomial([Decimal(0), *(Decimal(-1) ** n / (n + 1) for n in range(self.kept))])
        return self.of(*log_of(order), Term(CONSTANT, level), *small.terms)

    def exp(self) -> "Series":
        large, level, small = self.parts()
        if _height(large.terms) > TALLEST_TOWER:
            raise Unknown
        return self.of(Term(large.terms, level.through(Decimal.exp))) * small.polynomial(self.inverse_factorials())

    def inverse_factorials(self) -> list[Decimal]:
        values = [Decimal(1)]
        for n in range(1, self.kept + 2):
            values.append(values[-1] / n)
        return values

    def polynomial(self, coefficients: Sequence["Operand"]) -> "Series":
        """The power series that begins with these coefficients, at this series, which goes to zero."""
        if not self:
            return self.like(coefficients[0])
        total = self.like(VAGUE)
        for coefficient in reversed(coefficients):
            total = total * self + coefficient
        return total

    def _factored(self) -> tuple[Term, "Series"]:
        """As the first term times 1 plus the rest."""
        first, *others = self.terms
        if not others:
            return first, self.of()
        return first, self.of(*others) * self.of(first.power(Decimal(-1)))


Operand: TypeAlias = Series | Range | Decimal | float
