"""What is left when a formula is pasted from print and loses its superscripts or its spaces: e−x, x2, sinx."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sampler_cli.errors import BadInput
from sampler_cli.formula.guards import shapes
from sampler_cli.formula.guards.scope import Scope
from sampler_cli.formula.syntax import Syntax, error_at

PRINTED_MINUS = "−"

_CALL = re.compile(r"((?:a|arc)?(?:sin|cos|tan)h?|exp|ln|log|sqrt|abs|e)(\d*[xyzt])")
_POWER = re.compile(r"([^\W\d_])([2-9])")
_SCIENTIFIC = re.compile(r"(?!1e)([\d.]+)e([-−]?[1-9])")


def check(scope: Scope, statement: Syntax) -> None:
    names = scope.names(statement)
    for node in statement.walk():
        if node.kind == "+":
            _check_sum(scope, node.args)
        elif node.kind == "*":
            _check_product(scope, node.args)
    for node in statement.walk():
        if node.kind == "name" and node.text not in scope.declared:
            _check_name(scope, node, names)
    for term in statement.args if statement.kind == "+" else (statement,):
        _check_scientific(scope, shapes.factors(term))


def _check_sum(scope: Scope, terms: Sequence[Syntax]) -> None:
    """e−λx and (1 + x)−3 have lost an exponent; e - x and 1/(e−1) have not."""
    for term, follower in pairwise(terms):
        if follower.kind != "negate" or follower.bracketed:
            continue
        last = shapes.factors(term)[-1]
        sign = scope.source[term.end : follower.args[0].start]
        exponent = scope.typed(follower)
        if scope.is_e(last) and not last.bracketed and scope.names(follower) and (last.joint or sign != " - "):
            raise scope.ambiguous((last, follower), f"e^({exponent})", f"exp(1){exponent}")
        has_idle_brackets = term.kind == "+" and term is terms[0] and scope.varies(term)
        if has_idle_brackets and sign == PRINTED_MINUS and not scope.varies(follower):
            base = scope.typed(term)
            raise scope.ambiguous((term, follower), f"{base}^({exponent})", f"{base} - {exponent[1:]}")


def _check_product(scope: Scope, factors: Sequence[Syntax]) -> None:
    """eλx and x½ have lost an exponent."""
    for i, (factor, follower) in enumerate(pairwise(factors), start=1):
        if scope.is_e(factor) and not factor.bracketed and follower.joint:
            last = factors[-1]
        elif follower.symbol == "fraction" and follower.joint == "glued" and follower is factors[-1]:
            last = follower
        else:
            continue
        base, exponent = scope.typed(factor), scope.typed(factors[i], last)
        raise scope.ambiguous((factor, last), f"{base}^({exponent})", f"{base}*{exponent}")


def _check_name(scope: Scope, node: Syntax, names: set[str]) -> None:
    """An undeclared name is taken as the variable, so sinx would be sampled as if it were x."""
    typed = scope.typed(node).strip("()[]{} ")
    if call := _CALL.fullmatch(typed):
        raise _undeclared(scope, node, f"{'exp' if call[1] == 'e' else call[1]}({call[2]})")
    power = _POWER.fullmatch(typed)
    if not power or f"{node.text[:-1]}1" in names:
        return
    if power[1] in "xyzt" or PRINTED_MINUS in scope.source:  # typed by hand, s2 and r2 are ordinary names
        raise _undeclared(scope, node, f"{power[1]}^{power[2]}")


def _undeclared(scope: Scope, node: Syntax, meant: str) -> BadInput:
    message = f"'{node.text}' is ambiguous. Write {meant}, or declare it with --vars or --param."
    return error_at(scope.source, node.start, node.end, message)


def _check_scientific(scope: Scope, factors: Sequence[Syntax]) -> None:
    """As a term of a density, 2e−2x is more likely 2*e^(−2x) than 0.02*x."""
    for factor, follower in pairwise(factors):
        number = _SCIENTIFIC.fullmatch(scope.typed(factor)) if factor.kind == "number" else None
        if number and (follower.joint == "glued" or (follower.joint and PRINTED_MINUS in number[2])):
            rest = scope.typed(follower)
            raise scope.ambiguous((factor, follower), f"{number[1]}*e^({number[2]}{rest})", f"{number[0]}*{rest}")
