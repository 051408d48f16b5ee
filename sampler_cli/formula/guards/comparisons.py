"""A test beside a product. By precedence, exp(-x)*x>0 is one test; but it is surely meant as exp(-x)*(x>0).

Of a side's factors, the *near* one is next to the comparison's sign, and the *rest* might be a weight on the test.
"""

from collections.abc import Sequence
from itertools import pairwise

from sampler_cli.formula.guards import shapes
from sampler_cli.formula.guards.scope import Scope
from sampler_cli.formula.guards.shapes import is_number, is_run, is_subject
from sampler_cli.formula.syntax import COMPARISONS, Syntax


def check(scope: Scope, node: Syntax, is_enclosed: bool = False) -> None:
    """`is_enclosed` says that brackets, or its place in a choice, show the node to be meant as a test."""
    is_enclosed = is_enclosed or node.bracketed
    if node.kind in COMPARISONS or node.symbol == "chain":
        links = node.args if node.symbol == "chain" else (node,)
        sides = [links[0].args[0], *(link.args[1] for link in links)]
        _check_middles(scope, links)
        _check_left(scope, sides, is_enclosed)
        _check_right(scope, sides, is_enclosed)
        for side in sides:
            check(scope, side)
        return
    for i, arg in enumerate(node.args):
        is_test = node.kind == "~" or (node.text == "where" and i == 0)
        check(scope, arg, is_test or (is_enclosed and node.is_condition))


def _terms(side: Syntax) -> Sequence[Syntax]:
    return side.args if is_run(side, "+") else (side,)


def _check_middles(scope: Scope, links: Sequence[Syntax]) -> None:
    """x>a*x<b, x>0*y>0 and 0<x<a * 0<y<b are each one chain by precedence, and two tests by intent."""
    for i, (first, second) in enumerate(pairwise(links), start=1):
        left, middle = first.args
        if not (is_run(middle, "*") or is_run(middle, "+")):
            continue
        subject = _last_factor(left)
        bound = shapes.factors(_terms(middle)[0])[0]
        again = _last_factor(middle)
        turns = {first.kind[0], second.kind[0]} == {"<", ">"}
        repeats = is_number(bound) and shapes.recurs(subject, again)
        is_idle = is_number(bound, 0) or (
            middle.kind == "*" and middle.args[1].kind != "inverse" and is_number(bound, 1)
        )
        joins_ranges = middle.kind == "*" and 2 <= i <= len(links) - 2
        if turns or repeats or is_idle or joins_ranges:
            start = _last_factor(links[0].args[0])
            place = (links[0], links[-1].args[1])
            two_tests = scope.bracketed(place, (start, bound), (again, place[1]))
            raise scope.ambiguous(place, two_tests, scope.bracketed(place, (middle, middle)))


def _last_factor(side: Syntax) -> Syntax:
    if is_run(side, "+"):
        return shapes.factors(side.args[-1])[-1]
    return side.args[-1] if is_run(side, "*") else side


def _check_left(scope: Scope, sides: Sequence[Syntax], is_enclosed: bool) -> None:
    side, other = sides[:2]
    compared = scope.names(other)
    whole = scope.names(side)
    for term in _terms(side):
        factors = shapes.factors(term)
        split = max(i for i, factor in enumerate(factors) if factor.kind != "inverse")
        near = factors[split]
        rest = factors[:split]
        weighted = scope.names(*rest)
        if not weighted:
            continue
        is_shared = bool(weighted & scope.names(near) or weighted & compared)
        is_range = is_shared and is_subject(near) and (is_subject(other) or not compared & whole)
        if near is _last_factor(side) and _is_idle(near, is_shared):
            is_weight = True
        elif is_enclosed:
            is_weight = term is side and is_number(other, 0) and any(_is_positive(scope, factor) for factor in rest)
        elif any(map(shapes.is_exponential, rest)):
            is_weight = True
        elif term is side:
            is_curve = any(part.kind in ("call", "**") for factor in rest for part in factor.walk())
            is_weight = is_range or (is_curve and not near.args)
        else:
            is_weight = is_range and weighted >= whole  # not so in x*x + y*y < 1
        if is_weight:
            raise scope.needs_brackets((near, sides[-1]), (side, side))


def _check_right(scope: Scope, sides: Sequence[Syntax], is_enclosed: bool) -> None:
    other, side = sides[-2:]
    compared = scope.names(other)
    for term in _terms(side):
        near, *rest = shapes.factors(term)
        is_first = term is _terms(side)[0]
        subject = compared or scope.names(near)
        is_bound = is_subject(near) or not subject & scope.names(near)
        for last, factor in pairwise([near, *rest]):
            is_shared = bool(subject & scope.names(factor))
            is_multiplied = last is near and factor.kind != "inverse"
            if is_first and (is_number(near, 0) or (is_multiplied and _is_idle(near, is_shared))):
                is_weight = True
            elif is_enclosed or not (is_shared and is_bound):
                is_weight = False
            else:
                is_range = is_first and bool(compared) and is_subject(other)
                is_weight = is_range or shapes.is_exponential(factor)
            if is_weight:
                raise scope.needs_brackets((sides[0], last), (side, side))


def _is_idle(near: Syntax, is_shared: bool) -> bool:
    """Whether it is a number that nobody multiplies by. A program may write y < 1*x, but not x < 1*x."""
    return is_number(near, 0) or (is_shared and is_number(shapes.unsigned(near), 1))


def _is_positive(scope: Scope, factor: Syntax) -> bool:
    """Such a factor cannot matter in a comparison with 0."""
    return (factor.kind, factor.text) == ("call", "exp") or (factor.kind == "**" and scope.is_e(factor.args[0]))
