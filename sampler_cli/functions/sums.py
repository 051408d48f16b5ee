"""Sums of forms, over terms or along an axis, and the comparisons that rest on their differences."""

import math
from collections.abc import Sequence
from functools import reduce

from sampler_cli.functions.forms import Form, erfc, expm1, from_log, multiply, negate, number, plain, power, sigmoid
from sampler_cli.program import axes, special, tree
from sampler_cli.program import elementary as op
from sampler_cli.program.elementary import choose, either, every, sign_product
from sampler_cli.program.tree import MINUS_INFINITY, MINUS_ONE, ONE, ZERO, Axis, Node, at_most, less


def _one_plus(node: Node, side: float) -> Form | None:
    """1 + side*node without the cancellation, for the functions that come close to 1 or -1."""
    if not node.op:
        return None
    u = plain(node.args[0])._replace(steep=False)
    if node.op is special.erfc and side == -0.5:
        return multiply([number(0.5), erfc(negate(u))])
    if abs(side) != 1:
        return None
    if node.op is op.sigmoid and side < 0:
        return sigmoid(-u.value)
    if node.op is op.exp and side < 0:
        return negate(expm1(u))
    if node.op is op.cos or (node.op is op.cosh and side < 0):
        half, scale = (op.sinh, -2.0) if node.op is op.cosh else (op.sin if side < 0 else op.cos, 2.0)
        return multiply([number(scale), power(plain(half(u.value / 2))._replace(steep=False), number(2.0))])
    if node.op is special.erf:
        return erfc(plain(-side * u.value))
    if node.op is op.tanh:
        return from_log(ONE, math.log(2) - op.log_add(0.0, -2 * side * u.value), ONE)
    return None


def _spare_cancellation(terms: Sequence[Form]) -> list[Form]:
    """Replace a constant and the term that cancels it, such as exp(x) - 1, by one term."""
    for constant in (term for term in terms if term.value.is_number and term.value is not ZERO and not term.extreme):
        for term in terms:
            coefficient, node = tree.split_coefficient(term.value)
            side = coefficient / float(constant.value.value)
            if merged := _one_plus(node, side):
                return [multiply([constant, merged]), *(t for t in terms if t is not constant and t is not term)]
    return list(terms)


def _part(u: Form, side: Node) -> Node:
    """The log of u where it has this sign, else -inf. A sign of 0 is left to the log, which may know it for 0/0."""
    return choose(at_most(0.0, u.sign * side), u.log, MINUS_INFINITY)


def _log_sum(logs: Sequence[Node]) -> Node:
    return reduce(op.log_add, [log for log in logs if log is not MINUS_INFINITY] or [MINUS_INFINITY])


def _difference(positive: Node, negative: Node) -> tuple[Node, Node]:
    """The sign and log of exp(positive) - exp(negative)."""
    if MINUS_INFINITY in (positive, negative):
        return (ONE, positive) if negative is MINUS_INFINITY else (MINUS_ONE, negative)
    excess, largest = positive - negative, op.maximum(positive, negative)
    sign, log = op.sign(excess), largest + op.log_one_minus_exp(-op.absolute(excess))
    if not (positive.traits & negative.traits & tree.INFINITE):
        return sign, log
    nonzero = less(MINUS_INFINITY, largest)
    return choose(nonzero, sign, ZERO), choose(nonzero, log, MINUS_INFINITY)


def _direct_log(terms: Sequence[Form], value: Node) -> Node:
    """The log of a sum from its value. With a 1 among the terms, it keeps the digits of the rest."""
    if all(term.value.is_number for term in terms) and ONE in (numbers := [term.value for term in terms]):
        return op.log_abs_one_plus(math.fsum([-1.0, *(number.value for number in numbers)]))  # as in (1 - p)**k
    for one in (ONE, MINUS_ONE):
        if one in tree.parts(tree.ADD, [value]):
            return op.log_abs_one_plus((value - one) * one)
    return op.log_abs(value)


def _with_direct(terms: Sequence[Form], sign: Node, log: Node, real: Node) -> Form:
    """A sum, given its sign and log by way of the terms' logs. Adding the values is often better, so keep both."""
    value, steep = tree.add(*(term.value for term in terms)), any(term.steep for term in terms)
    if any(term.extreme for term in terms):  # its value was rounded to 0 or inf
        return from_log(sign, log, real)
    if sign.is_number and sum(term.steep for term in terms) > 1:  # a mixture: nothing cancels, and much underflows
        return Form(value, sign, log, real, steep)
    direct = _direct_log(terms, value)
    if not steep and all(tree.split_coefficient(node)[1].op is None for node in tree.parts(tree.ADD, [value])):
        return Form(value, sign if sign.is_number else op.sign(value), direct, real)  # linear: as exact as can be
    # Logs keep more digits through a cancellation than values do, unless the terms are plain powers.
    logs_help = not sign.is_number and (value.traits & tree.TRANSCENDENTAL or direct.op is op.log_abs_one_plus)
    size = tree.add(*(term.magnitude for term in terms)) if logs_help else ZERO
    if not sign.is_number:
        sign = either(op.TRUSTED(op.sign(value), value, size), sign)
    return Form(value, sign, either(op.TRUSTED(direct, value, size), log), real, steep)


def add(terms: Sequence[Form]) -> Form:
    real = every(*(term.real for term in terms))
    terms = _spare_cancellation([term for term in terms if term.sign is not ZERO])
    if len(terms) <= 1:
        return (terms[0] if terms else number(0.0))._replace(real=real)
    sign, log = _difference(*(_log_sum([_part(term, side) for term in terms]) for side in (ONE, MINUS_ONE)))
    return _with_direct(terms, sign, log, real)


def _all_along(real: Node) -> Node:
    return axes.least(real) if real.axis else real


def total(u: Form, axis: Axis) -> Form:
    """The sum over an axis."""

    def log_sum(log: Node) -> Node:
        return axes.log_total(log) if log.axis else log + math.log(axis.size)

    sign, log = _difference(log_sum(_part(u, ONE)), log_sum(_part(u, MINUS_ONE)))
    by_logs = Form(axes.total(u.value, axis), sign, log, _all_along(u.real), u.steep)
    if u.extreme:  # its values were rounded to 0 or inf
        return from_log(sign, log, by_logs.real)
    if u.steep and sign.is_number:
        return by_logs
    direct = plain(by_logs.value)
    return by_logs._replace(
        sign=sign if sign.is_number else either(op.TRUSTED(direct.sign, direct.value, ZERO), sign),
        log=either(op.TRUSTED(direct.log, direct.value, ZERO), log),
    )


def product(u: Form, axis: Axis) -> Form:
    """The product over an axis."""
    sign = axes.sign_product(u.sign) if u.sign.axis else u.sign if axis.size % 2 else op.absolute(u.sign)
    return from_log(sign, axes.total(u.log, axis), _all_along(u.real))


def is_less(a: Form, b: Form, or_equal: bool = False) -> Node:
    compare = at_most if or_equal else less
    sides = [tree.parts(tree.ADD, [side.value]) for side in (a, b)]
    # A term that both sides have would only round the rest away, as in t + 1 < 1.
    shared = {term for term in sides[0] if term in sides[1] and not term.traits & tree.INFINITE}
    rests = (tree.add(*(term for term in terms if term not in shared)) for terms in sides)
    direct = compare(*rests) if shared else compare(a.value, b.value)
    if not (a.steep or b.steep):
        return direct
    # Their values may both have overflowed or underflowed. The log then tells an isolated zero, which the sign may not.
    excess = add([b, negate(a)])
    by_logs = compare(0.0, sign_product(excess.sign, less(-op.SAFE_RANGE[1], excess.log)))
    if a.extreme or b.extreme:
        return by_logs
    return either(op.TRUSTED(direct, op.maximum(a.magnitude, b.magnitude), ZERO), by_logs)


def larger(a: Form, b: Form) -> Form:
    value, sign, real = op.maximum(a.value, b.value), op.maximum(a.sign, b.sign), every(a.real, b.real)
    if not (a.steep or b.steep):
        return plain(value, real, sign)
    if a.sign is b.sign and a.sign.is_number:
        return Form(value, sign, (op.maximum if sign is ONE else op.minimum)(a.log, b.log), real, steep=True)
    return Form(value, sign, choose(is_less(a, b), b.log, a.log), real, steep=True)
