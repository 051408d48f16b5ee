"""A running error analysis of a formula's constant parts. One that floats get wrong is worked out with more digits.

An error here is relative, which is the same as an absolute error of the logarithm.
"""

import math
from collections.abc import Callable, Sequence

from sampler_cli.arrays import EPS, LARGEST_INTEGER
from sampler_cli.errors import BadInput
from sampler_cli.functions import forms
from sampler_cli.functions.forms import Form
from sampler_cli.model.expression import Expression
from sampler_cli.program import tree

# A constant may lose three digits before mpmath is worth loading.
TOLERATED = 1000 * EPS
# A change of an argument that shows how sensitive a function is to it: far above rounding, and still linear.
NUDGE = 1e-9
# Beyond this, too many numbers are within rounding of a whole one for that to be a sign of anything.
LARGEST_NEAR_WHOLE = 1e12

_NO_ROUNDING = ("inverse", "negate")
# These take a constant that floats cannot hold by its logarithm. Others would see only 0 or inf.
_BY_LOGS = ("log", "log2", "log10", "abs", "max")


class Constants:
    """`combine` gives the form of an expression from forms of its arguments."""

    def __init__(self, combine: Callable[[Expression, Sequence[Form]], Form]) -> None:
        self._combine = combine
        self._errors: dict[Expression, float] = {}
        self._settled: set[Expression] = set()

    def copy(self, source: Expression, target: Expression) -> None:
        self._errors[target] = self._errors.get(source, EPS)

    def checked(self, part: Expression, form: Form, args: Sequence[Form]) -> Form:
        """The form as it is, or a better one."""
        if part.has_axes or form.real is not tree.ONE:
            return form
        size = abs(_log(form)) if math.isfinite(_log(form)) else 1.0
        self._errors[part] = error = self._inherited(part, form, args) + _own_error(part, form, args, size)
        return self._improved(part, form) if error > TOLERATED + 4 * EPS * size else form

    def sharpened(self, part: Expression, form: Form, with_log: bool = False) -> Form:
        """For an exponent, a count or the end of a range of integers, 0.3/0.1 must be 3 and not just close to it.

        `with_log`: a logarithm close to 0 must have its digits too, as for the base of a varying power.
        """
        error = self._errors.get(part, 0.0)
        if not error or not part.is_constant or part in self._settled or not (part.args or with_log):
            return form
        size = abs(float(form.value.value))
        may_be_whole = 0.5 < size < LARGEST_NEAR_WHOLE and 0 < abs(math.remainder(size, 1)) <= 4 * error * size
        lacks_log = with_log and error > TOLERATED * abs(_log(form))
        return self._improved(part, form) if may_be_whole or lacks_log else form

    def _improved(self, part: Expression, form: Form) -> Form:
        if part.kind == "inverse" or not (better := _better(part)):
            return form
        self._settled.add(part)
        self._errors[part] = _rounding(abs(_log(better))) if math.isfinite(_log(better)) else 0.0
        return better

    def _inherited(self, part: Expression, form: Form, args: Sequence[Form]) -> float:
        errors = [self._errors.get(arg, EPS) for arg in part.args]
        if part.kind in ("*", "inverse", "negate"):
            return sum(errors)
        if part.kind == "+":
            shares = [math.exp(min(_log(arg) - _log(form), 700.0)) if arg.sign is not tree.ZERO else 0 for arg in args]
            partial_sums = EPS / 2 if len(args) > 2 and not all(map(_is_exact, args)) else 0.0
            return sum((error + partial_sums) * share for error, share in zip(errors, shares, strict=True))
        return sum(error * self._condition(part, form, args, i) for i, error in enumerate(errors) if error)

    def _condition(self, part: Expression, form: Form, args: Sequence[Form], i: int) -> float:
        """The relative change of the result for a relative change of argument i."""
        changes = []
        for factor in (1 - NUDGE, 1 + NUDGE):
            nudged = [*args[:i], forms.multiply([args[i], forms.number(factor)]), *args[i + 1 :]]
            try:
                log = _log(self._combine(part, nudged))
            except BadInput:
                return math.inf
            changes.append(0.0 if log == _log(form) else abs(log - _log(form)) / NUDGE)
        return math.inf if math.isnan(sum(changes)) else max(changes)


def _better(part: Expression) -> Form | None:
    from sampler_cli.model.rationals import rational_form

    if form := rational_form(part):
        return form
    from sampler_cli.model.precise import precise_form  # mpmath is slow to load, and seldom needed

    return precise_form(part)


def _log(form: Form) -> float:
    return float(form.log.value)


def _is_exact(form: Form) -> bool:
    return bool(abs(form.value.value) < LARGEST_INTEGER and form.value.value.is_integer() and not form.extreme)


def _is_exact_at_zero_or_one(form: Form, args: Sequence[Form]) -> bool:
    """As are exp(0), log(1) and gamma(2). At other whole numbers a function may just round to one, as tanh(30) does."""
    return form.value in (tree.ZERO, tree.ONE) and all(_is_exact(arg) and abs(arg.value.value) <= 2 for arg in args)


def _own_error(part: Expression, form: Form, args: Sequence[Form], size: float) -> float:
    """Of the last step. Arithmetic on whole numbers is exact."""
    if part.kind in _NO_ROUNDING or part.text == "inf" or part.is_test:
        return 0.0
    if part.kind == "number":  # one below 1e-308 has fewer digits
        value = float(form.value.value)
        is_held = part.text.isdigit() and value < LARGEST_INTEGER
        return 0.0 if is_held else max(EPS / 2, math.ulp(value) / (value or 1.0) / 2)
    if part.kind == "call" and part.text not in _BY_LOGS and any(arg.beyond_floats for arg in args):
        return math.inf
    if part.kind == "**" and args[0].sign is tree.MINUS_ONE and not _is_exact(args[1]):  # the last digit sets the sign
        return math.inf
    if part.kind == "call" and part.text == "binomial":  # a quotient of factorials, each carried by its logarithm
        return _rounding(abs(float(args[0].value.value) * _log(args[0])) if args[0].sign is not tree.ZERO else 0.0)
    if _is_exact(form) and all(map(_is_exact, args)) and part.kind not in ("call", "constant"):
        return 0.0
    if part.kind == "call" and _is_exact(form) and _is_exact_at_zero_or_one(form, args):
        return 0.0
    return _rounding(max([size, *(abs(_log(arg)) for arg in args if arg.extreme and part.kind == "*")]))


def _rounding(size: float) -> float:
    """Of a constant whose logarithm has this size: an extreme one is carried by that logarithm."""
    return EPS * (size if size > forms.EXTREME_LOG else 0.5)
