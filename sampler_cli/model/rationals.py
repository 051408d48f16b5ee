"""Expressions at many points in exact rational arithmetic, on arrays of Python's integers.

A float counts as the shortest decimal that reads back as it, so 0.1 is a tenth.
"""

import math
import sys
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array
from sampler_cli.errors import Declined
from sampler_cli.formula.syntax import COMPARISONS
from sampler_cli.functions import forms
from sampler_cli.functions.forms import Form
from sampler_cli.model.expression import Expression
from sampler_cli.model.scope import expanded
from sampler_cli.program import tree
from sampler_cli.program.order import in_order

# Of one number, which then takes about a millisecond to make: enough for 5000! or 3**30000.
MOST_BITS = 2**16
# Of all the powers and factorials in one evaluation: a few seconds.
MOST_BITS_IN_ALL = 2**29

_TESTS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal}
_TESTS["!="] = np.not_equal
_bits: Callable[[Array], Array] = np.frompyfunc(int.bit_length, 1, 1)


class Ratio(NamedTuple):
    """Not in lowest terms. The denominator is positive, or 0 where the value is unknown."""

    top: Array
    bottom: Array

    @property
    def known(self) -> Array:
        return np.asarray(self.bottom != 0)

    @property
    def is_whole(self) -> Array:
        return np.asarray(self.known & (self.top % self._divisor == 0))

    @property
    def floor(self) -> Array:
        return np.asarray(self.top // self._divisor)

    @property
    def _divisor(self) -> Array:
        return np.where(self.known, self.bottom, 1)

    @property
    def bits(self) -> Array:
        return np.asarray(np.maximum(_bits(self.top), _bits(self.bottom)), np.float64)

    def floats(self) -> Array:
        """Correctly rounded. NaN where it is unknown, or beyond the floats."""
        fits = self.known & (_bits(self.top) - _bits(self.bottom) < 1023)
        return np.where(fits, self.top * fits / self._divisor, np.nan).astype(np.float64)


class Rationals:
    """Evaluates at so many points, given an array for each variable. `too_large` marks those where a number was."""

    def __init__(self, variables: Mapping[str, Array], count: int = 1) -> None:
        self._variables = variables
        self._count = count
        self._values: dict[Expression, Ratio] = {}
        self._spent = 0.0
        self.too_large = np.zeros(count, bool)

    def __call__(self, root: Expression) -> Ratio:
        for part in in_order([root], self._needs):
            if part not in self._values:
                self._values[part] = self._step(part, [self._values[arg] for arg in self._needs(part)])
        return self._values[root]

    def _needs(self, part: Expression) -> tuple[Expression, ...]:
        if part in self._values:
            return ()
        return part.args[1:] if part.kind == "call" and part.text == "mod" else part.args

    def _step(self, part: Expression, args: list[Ratio]) -> Ratio:
        kind = part.kind
        if kind == "variable":
            return _from_floats(self._variables[part.text])
        if kind == "number" and abs((typed := Decimal(part.text)).adjusted()) < MOST_BITS / 4:
            return Ratio(*(np.full(self._count, whole, object) for whole in typed.as_integer_ratio()))
        if kind in ("+", "*"):
            return reduce(lambda a, b: self._capped(_add(a, b) if kind == "+" else _multiply(a, b)), args)
        if kind in ("negate", "inverse"):
            return _negate(args[0]) if kind == "negate" else _inverse(args[0])
        if kind == "**":
            return self._power(*args)
        if part.is_test:
            return _test(kind, args)
        return self._call(part, args) if kind == "call" else self._unknown()

    def _call(self, part: Expression, args: list[Ratio]) -> Ratio:
        name, u = part.text, args[0]
        if name in ("floor", "ceil"):
            return _whole(u.floor if name == "floor" else -_negate(u).floor, u.known)
        if name in ("abs", "sign"):
            return Ratio(np.abs(u.top), u.bottom) if name == "abs" else _whole(np.sign(u.top), u.known)
        if name in ("where", "max"):
            return _choose(*args) if name == "where" else _choose(_test(">", args), *args)
        if name == "mod":
            return self._mod(part.args[0], u)
        if name in ("factorial", "gamma"):
            n = u.floor - (name == "gamma")
            return self._counted(math.factorial, u.is_whole & (n >= 0), n * _bits(n), n)
        if name == "binomial":
            n, k = u.floor, args[1].floor
            is_count = u.is_whole & args[1].is_whole & (n >= 0)
            size = np.minimum(n, np.minimum(k, n - k) * _bits(n))
            return self._counted(math.comb, is_count, size, n, np.where(k < 0, n + 1, k))
        definition = expanded(part)
        return self(definition) if definition else self._unknown()

    def _unknown(self) -> Ratio:
        return Ratio(*np.zeros((2, self._count), object))

    def _capped(self, u: Ratio) -> Ratio:
        fits = u.bits <= MOST_BITS
        self.too_large |= ~fits
        return u if fits.all() else Ratio(u.top * fits, u.bottom * fits)

    def _counted(self, f: Callable[..., int], defined: Array, bits: Array, *args: Array) -> Ratio:
        """A function of integers whose values have at most so many bits."""
        wanted = defined & (bits <= MOST_BITS)
        self.too_large |= defined & ~wanted
        self._spent += np.maximum(bits[wanted], 0).sum()
        if self._spent > MOST_BITS_IN_ALL:
            raise Declined("the formula needs exact arithmetic on too many huge integers.\nTry a narrower --domain.")
        values = np.zeros(self._count, object)
        values[wanted] = np.frompyfunc(f, len(args), 1)(*(arg[wanted] for arg in args))
        return _whole(values, wanted)

    def _power(self, base: Ratio, exponent: Ratio) -> Ratio:
        n = np.abs(exponent.floor)
        defined = base.known & exponent.is_whole
        top, bottom = (self._counted(pow, defined, n * _bits(np.maximum(np.abs(u) - 1, 0)), u, n) for u in base)
        power = Ratio(top.top, bottom.top * top.bottom)
        return _choose(_whole(exponent.top < 0, defined), _inverse(power), power)

    def _mod(self, dividend: Expression, divisor: Ratio) -> Ratio:
        """By modular arithmetic where all is whole, so that no huge power or factorial is needed."""
        is_modulus = divisor.is_whole & (divisor.top != 0)
        residue = self._residue(dividend, np.where(is_modulus, divisor.floor, 1))
        result = Ratio(residue.top, residue.bottom * is_modulus)
        if (rest := ~result.known).any():
            others = self._at(rest)
            result.top[rest], result.bottom[rest] = _remainder(others(dividend), Ratio(*(u[rest] for u in divisor)))
            self.too_large[rest] |= others.too_large
        return result

    def _at(self, chosen: Array) -> "Rationals":
        """For some of the points, with what is known so far."""
        part = Rationals({name: values[chosen] for name, values in self._variables.items()}, int(chosen.sum()))
        part._values = {known: Ratio(u.top[chosen], u.bottom[chosen]) for known, u in self._values.items()}
        return part

    def _residue(self, root: Expression, modulus: Array) -> Ratio:
        """Unknown where a term or factor is not whole."""

        def operands(part: Expression) -> tuple[Expression, ...]:
            return part.args if part.kind in ("+", "*", "negate") else part.args[:1] if part.kind == "**" else ()

        found: dict[Expression, Ratio] = {}
        for part in in_order([root], operands):
            args = [found[arg] for arg in operands(part)]
            if part.kind == "**":
                n = self(part.args[1])
                size = _bits(n.top) * _bits(modulus) // 64
                u = self._counted(pow, args[0].known & n.is_whole & (n.top >= 0), size, args[0].top, n.floor, modulus)
            elif part.kind == "call" and part.text == "factorial":
                n = self(part.args[0])
                least = np.minimum(n.floor, np.abs(modulus))  # from there on it is a multiple
                is_multiple = n.is_whole & (least == np.abs(modulus))
                u = self._counted(math.factorial, n.is_whole & (least >= 0) & ~is_multiple, least * _bits(least), least)
                u = _whole(u.top, u.known | is_multiple)
            else:
                u = self._step(part, args) if args else self(part)
            found[part] = _whole(u.floor % modulus, u.is_whole)
        return found[root]


def rational_form(constant: Expression) -> Form | None:
    """None unless it is rational, and within reach."""
    ratio = Rationals({})(constant)
    if not ratio.known[0]:
        return None
    top, bottom = int(ratio.top[0]), int(ratio.bottom[0])
    if not top:
        return forms.number(0.0)
    sign, size = (1.0 if top > 0 else -1.0), float(abs(ratio.floats()[0]))
    if 0.5 < size < 2:
        log = math.log1p((abs(top) - bottom) / bottom)
    elif size > sys.float_info.min:
        log = math.log(size)
    else:
        shift = top.bit_length() - bottom.bit_length()
        log = math.log(Fraction(abs(top), bottom) / Fraction(2) ** shift) + shift * math.log(2)
    value = sign * (math.inf if math.isnan(size) else size)
    return Form(tree.constant(value), tree.constant(sign), tree.constant(log))


def _whole(values: Array, known: Array) -> Ratio:
    return Ratio(values.astype(object) * 1, known.astype(object) * 1)


def _from_floats(values: Array) -> Ratio:
    is_whole = (np.floor(values) == values) & (np.abs(values) <= LARGEST_INTEGER)
    ratio = _whole(np.where(is_whole, values, 0.0).astype(np.int64), is_whole)
    for i in np.flatnonzero(~is_whole & np.isfinite(values)):
        ratio.top[i], ratio.bottom[i] = Decimal(repr(float(values[i]))).as_integer_ratio()
    return ratio


def _add(a: Ratio, b: Ratio) -> Ratio:
    return Ratio(a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom)


def _multiply(a: Ratio, b: Ratio) -> Ratio:
    return Ratio(a.top * b.top, a.bottom * b.bottom)


def _negate(u: Ratio) -> Ratio:
    return Ratio(-u.top, u.bottom)


def _inverse(u: Ratio) -> Ratio:
    return Ratio(u.bottom * np.sign(u.top), np.abs(u.top) * u.known)


def _remainder(a: Ratio, b: Ratio) -> Ratio:
    divisor = b.top * a.bottom
    return Ratio(a.top * b.bottom % np.where(divisor != 0, divisor, 1), a.bottom * b.bottom * (divisor != 0))


def _choose(condition: Ratio, yes: Ratio, no: Ratio) -> Ratio:
    top, bottom = np.where(condition.top != 0, yes, no)
    return Ratio(top, bottom * condition.known)


def _test(kind: str, args: list[Ratio]) -> Ratio:
    known = np.all([arg.known for arg in args], axis=0)
    if kind in COMPARISONS:
        a, b = args
        return _whole(_TESTS[kind](a.top * b.bottom, b.top * a.bottom), known)
    if kind == "~":
        return _whole(args[0].top == 0, known)
    # One false operand settles an `and`, and one true operand an `or`.
    settled = np.any([arg.known & ((arg.top != 0) == (kind == "|")) for arg in args], axis=0)
    return _whole(settled == (kind == "|"), known | settled)
