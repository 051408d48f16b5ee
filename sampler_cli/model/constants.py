"""A running error analysis of a formula's constant parts. One that floats get wrong is worked out with more digits.

An error here is relative, which is the same as an absolute error of the logarithm.
"""

import math
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction

from sampler_cli.arrays import EPS, LARGEST_INTEGER
from sampler_cli.errors import BadInput
from sampler_cli.functions import forms
from sampler_cli.functions.forms import Form
from sampler_cli.model.expression import Expression
from sampler_cli.model.rationals import Rationals
from sampler_cli.program import tree

# A constant may lose three digits, of its value and of its logarithm, before mpmath is worth loading.
TOLERATED = 1000 * EPS
# A change of an argument that shows how sensitive a function is to it: far above rounding, and still linear.
NUDGE = 1e-9
# Beyond this, too many numbers are within rounding of a whole one for that to be a sign of anything.
LARGEST_NEAR_WHOLE = 1e12

_NO_ROUNDING = ("inverse", "negate")


class Constants:
    """`combine` gives the form of an expression from forms of its arguments."""

    def __init__(self, combine: Callable[[Expression, Sequence[Form]], Form]) -> None:
        self._combine = combine
        self._errors: dict[Expression, float] = {}

    def copy(self, source: Expression, target: Expression) -> None:
        self._errors[target] = self._errors.get(source, EPS)

    def checked(self, part: Expression, form: Form, args: Sequence[Form]) -> Form:
        """The form as it is, or a better one."""
        if part.has_axes or form.real is not tree.ONE:
            return form
        size = abs(_log(form)) if math.isfinite(_log(form)) else 1.0
        error = self._inherited(part, form, args) + _own_error(part, form, args, size)
        is_rough = error > TOLERATED * min(size, 1.0) + 4 * EPS * size
        is_doubtful = part.args and part.kind not in _NO_ROUNDING and (is_rough or _may_be_whole(form, error))
        if is_doubtful and (better := _better(part)):
            form = better
            error = _rounding(abs(_log(form))) if 0 < abs(_log(form)) < math.inf else 0.0
        self._errors[part] = error
        return form

    def _inherited(self, part: Expression, form: Form, args: Sequence[Form]) -> float:
        errors = [self._errors.get(arg, EPS) for arg in part.args]
        if part.kind in ("*", "inverse", "negate"):
            return sum(errors)
        if part.kind == "+":
            shares = [math.exp(min(_log(arg) - _log(form), 700.0)) if arg.sign is not tree.ZERO else 0 for arg in args]
            return sum(error * share for error, share in zip(errors, shares, strict=True))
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


def _may_be_whole(form: Form, error: float) -> bool:
    """0.3/0.1 must be 3, and not just close to it, as an exponent or at the end of a range of integers."""
    value = float(form.value.value)
    return 0.5 < abs(value) < LARGEST_NEAR_WHOLE and 0 < abs(math.remainder(value, 1)) <= 4 * error * abs(value)


def _better(part: Expression) -> Form | None:
    ratio = Rationals({})(part)
    if not ratio.known[0]:
        from sampler_cli.model.precise import precise_form  # mpmath is slow to load, and seldom needed

        return precise_form(part)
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


def _log(form: Form) -> float:
    return float(form.log.value)


def _is_exact(form: Form) -> bool:
    return bool(abs(form.value.value) < LARGEST_INTEGER and form.value.value.is_integer() and not form.extreme)


def _own_error(part: Expression, form: Form, args: Sequence[Form], size: float) -> float:
    """Of the last step. Arithmetic on whole numbers is exact; a function of them may just round to one."""
    if part.kind in _NO_ROUNDING or part.text == "inf" or part.is_test:
        return 0.0
    if _is_exact(form) and (part.kind == "number" or all(map(_is_exact, args))) and (part.kind != "call" or not size):
        return 0.0
    return _rounding(max([size, *(abs(_log(arg)) for arg in args if arg.extreme and part.kind == "*")]))


def _rounding(size: float) -> float:
    """Of a constant whose logarithm has this size: an extreme one is carried by that logarithm."""
    return EPS * (size if size > forms.EXTREME_LOG else 0.5)
