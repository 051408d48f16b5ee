"""How far an exponent, a root, a divisor or a pair of bars reaches, when no bracket says."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sampler_cli.formula.guards import shapes
from sampler_cli.formula.guards.scope import Scope
from sampler_cli.formula.guards.shapes import is_number, unsigned
from sampler_cli.formula.syntax import Syntax


def check(scope: Scope, node: Syntax, is_factor: bool = True) -> None:
    """`is_factor` says that the node is a factor of the whole statement, so that scaling it would be idle."""
    if node.kind == "*":
        _check_product(scope, node.args, is_factor and node.args[0].kind != "negate")
    elif node.kind == "+":
        _check_sum(scope, node.args)
    elif node.symbol == ".^":
        _check_matlab_power(scope, node)
    if node.kind in ("*", "+") and any(bar in scope.typed(node) for bar in "|∣"):
        _check_bars(scope, node)
    for i, arg in enumerate(node.args):
        stays_factor = node.kind in ("*", "inverse") or (i == 0 and (node.kind == "**" or node.text == "sqrt"))
        check(scope, arg, is_factor and stays_factor)


def _check_product(scope: Scope, factors: Sequence[Syntax], is_factor: bool) -> None:
    for i, (factor, follower) in enumerate(pairwise(factors), start=1):
        for power in shapes.open_powers(factor):
            if _exponent_goes_on(scope, power, follower, is_factor) or _divides_twice(factor, power, follower):
                raise scope.needs_brackets((power.args[1], _reach(factors, i)), (power, power))
        for root in shapes.bare_roots(factor):
            if _root_goes_on(root.args[0], follower):
                raise scope.needs_brackets((root.args[0], _reach(factors, i)), (root, root))
        if factor.kind == "inverse" and follower.joint:
            raise scope.needs_brackets((factors[0], factor), (factor.args[0], _reach(factors, i)))


def _reach(factors: Sequence[Syntax], i: int) -> Syntax:
    """The last factor that would go with the one at i, in the longer reading."""
    for last, factor in pairwise(factors[i:]):
        if _stands_apart(factor) or not (factor.joint == "glued" or (factor.kind == "inverse" and last.joint)):
            return last
    return factors[-1]


def _stands_apart(factor: Syntax) -> bool:
    """Whether it is of a kind that is a factor of a density in its own right."""
    if factor.kind == "inverse":
        return shapes.is_normalizer(factor)
    return factor.is_condition or shapes.is_exponential(factor) or shapes.is_normalizer(factor)


def _exponent_goes_on(scope: Scope, power: Syntax, follower: Syntax, is_factor: bool) -> bool:
    base, exponent = power.args
    is_constant_base = not scope.names(base)
    if follower.joint == "glued":
        return is_constant_base or _glued_to_exponent(scope, base, follower)
    if scope.is_e(base):
        return _exponential_goes_on(scope, exponent, follower)
    if is_number(base, 10) and is_number(unsigned(exponent)) and unsigned(exponent).text.isdigit():
        return False  # 10^-3/2 is scientific notation
    if follower.kind != "inverse":
        decays = is_constant_base and exponent.kind == "negate" and (bool(scope.names(exponent)) or is_number(base, 10))
        return decays and _exponential_goes_on(scope, exponent, follower)
    if is_constant_base and scope.names(exponent):
        return _exponential_goes_on(scope, exponent, follower)
    return _is_fraction(scope, power, follower.args[0], is_factor)


def _divides_twice(factor: Syntax, power: Syntax, follower: Syntax) -> bool:
    """In 1/x^4/3 the second / is more likely the exponent's."""
    top = power.args[1]
    bottom = unsigned(follower)
    if not (factor.kind == follower.kind == "inverse" and is_number(bottom)):
        return False
    return _in_lowest_terms(top, bottom) if is_number(top) else is_number(bottom, 2)


def _in_lowest_terms(top: Syntax, bottom: Syntax) -> bool:
    numbers = [float(top.text), float(bottom.text)]
    return all(number.is_integer() for number in numbers) and math.gcd(*map(int, numbers)) == 1


def _glued_to_exponent(scope: Scope, base: Syntax, follower: Syntax) -> bool:
    """So in x^2y and x^2(a - 1); not in x^2y^2, x^2(1 - x) or x^2exp(-x)."""
    if follower.kind in ("name", "constant", "index"):
        return True
    return follower.kind == "+" and scope.varies(base) and not scope.varies(follower)


def _exponential_goes_on(scope: Scope, exponent: Syntax, follower: Syntax) -> bool:
    """So in e^-x/b and e^-a*x; not in e^-x/x, e^-x*sin(x) or e^-a/k!."""
    if _stands_apart(follower):
        return False
    if scope.varies(follower) and not scope.varies(exponent):
        return True
    if follower.kind == "inverse":
        return not shapes.recurs(exponent, follower)
    return not scope.names(exponent) & scope.names(follower)


def _is_fraction(scope: Scope, power: Syntax, divisor: Syntax, is_factor: bool) -> bool:
    """Whether exponent/divisor looks like a fraction. So in x^1/3, x^-2/3 and x^3/2; not in x^2/2 or exp(-x^3/2)."""
    base, exponent = power.args
    top = unsigned(exponent)
    if is_number(exponent, 1):
        return True
    if is_number(top) and not float(top.text).is_integer():
        return False
    if is_number(top) and is_number(divisor) and not _in_lowest_terms(top, divisor):
        return False
    if exponent.kind != "negate":
        return is_factor and is_number(divisor, 2)  # other numbers there are constants of normalization, as in x^3/4
    is_own_factor = scope.varies(divisor) or shapes.is_normalizer(divisor) or shapes.is_exponential(divisor)
    holds_base = bool(scope.names(base)) and scope.names(base) <= scope.names(divisor)
    return not (is_own_factor or holds_base or shapes.recurs(exponent, divisor))


def _root_goes_on(radicand: Syntax, follower: Syntax) -> bool:
    """So in √2x, √x/2 and √(1 - x)(1 + x); not in √2*x, √x*exp(-x) or √x/√y."""
    if not shapes.is_open(radicand):
        return follower.joint == "glued" and radicand.kind == follower.kind == "+"
    if _stands_apart(follower) or unsigned(follower).symbol == "√":
        return False
    is_coefficient = is_number(radicand) and not follower.joint and follower.kind != "inverse"
    return not is_coefficient or follower.text == "pi"


def _check_sum(scope: Scope, terms: Sequence[Syntax]) -> None:
    for term, follower in pairwise(terms):
        following = shapes.factors(follower)
        for root in shapes.bare_roots(term):
            if shapes.is_open(root.args[0]) and not any(unsigned(factor).symbol == "√" for factor in following):
                raise scope.needs_brackets((root.args[0], terms[-1]), (root, root))
        # Nobody multiplies by 1, so in x^a-1*exp(-x) the 1 belongs to the exponent.
        if len(following) > 1 and is_number(following[0], 1) and following[1].kind != "inverse":
            for power in (power for factor in shapes.factors(term)[-2:] for power in shapes.open_powers(factor)):
                if scope.names(power.args[1]):
                    raise scope.needs_brackets((power.args[1], following[0]), (power, term))


def _check_matlab_power(scope: Scope, power: Syntax) -> None:
    """MATLAB takes a.^b.^c from the left, and the other languages from the right."""
    exponent = power.args[1]
    if exponent.symbol == ".^" and not exponent.bracketed:
        raise scope.needs_brackets((power.args[0], exponent.args[0]), (exponent, exponent))


def _operands(node: Syntax) -> Iterator[Syntax]:
    """Its parts from left to right, down to brackets, bars and calls. Each keeps the joint of what it begins."""
    for i, arg in enumerate(node.args):
        part = arg if i else arg._replace(joint=node.joint)
        if not arg.bracketed and (arg.kind in ("+", "*", "negate", "inverse") or arg.symbol in ("^", "superscript")):
            yield from _operands(part)
        else:
            yield part


def _check_bars(scope: Scope, node: Syntax) -> None:
    """A bar between two operands can open or close, as in |2|x|-1|, or mean `or`, as in a|b|c."""
    operands = list(_operands(node._replace(joint="")))
    places = [i for i, operand in enumerate(operands) if operand.symbol == "|" and not operand.bracketed]
    for i, j in pairwise(places):
        first, second = operands[i], operands[j]
        if j > i + 1 and second.joint and _could_nest(scope, first, operands[i + 1], second):
            left, right = scope.typed(first.args[0]), scope.source[second.start + 1 : second.end - 1]
            middle = scope.source[first.end : second.start].strip()
            times = "*" if operands[i + 1].joint else ""
            apart = f"abs({left}){times}{middle}*abs({right})"
            raise scope.ambiguous((first, second), f"abs({left}*abs({middle}){right})", apart)
    for i in places:
        if 0 < i < len(operands) - 1 and _could_be_or(scope, operands[i], operands[i + 1]):
            inside = scope.typed(operands[i].args[0])
            raise scope.ambiguous((operands[i], operands[i]), f"'or {inside} or'", f"'*abs({inside})*'")


def _could_nest(scope: Scope, first: Syntax, after: Syntax, second: Syntax) -> bool:
    """Whether what lies between two pairs of bars could be inside a pair itself."""
    if after.joint == "spaced" and not scope.source[first.end - 2].isspace():
        return False  # the spacing of |x| y |z| shows which bar closes
    if after.joint:
        return True
    # By their signs, |x|-2|y| is two pairs and |2|-x|-1| is not.
    has_sign = scope.source[first.end : after.start].strip() in ("+", "-", "−")
    return has_sign and not (scope.names(first) and scope.names(second))


def _could_be_or(scope: Scope, bars: Syntax, after: Syntax) -> bool:
    def could_be_test(node: Syntax) -> bool:
        return node.is_condition or (node.kind in ("name", "index") and node.text in scope.declared)

    if not (bars.joint and could_be_test(bars.args[0])):
        return False
    is_spaced = bars.joint == "spaced" and scope.source[bars.start + 1].isspace()
    return is_spaced or (bool(after.joint) and (after.is_condition or after.kind in ("name", "index")))
