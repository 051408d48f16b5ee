"""Matching a call to a function of the table: its name, and its arguments by position and by keyword."""

import re

from sampler_cli.errors import BadInput
from sampler_cli.formula.cursor import Cursor
from sampler_cli.formula.syntax import Syntax
from sampler_cli.formula.tokens import Token
from sampler_cli.functions import table
from sampler_cli.functions.function import LOWER, Function

Named = list[tuple[Token, Syntax]]

# The point at which a distribution is taken: R calls it x or q, and a count is often k.
_POINTS = ("x", "q", "k")
_SHORT_TRUTHS = {"T": "1", "F": "0"}
_ANY_NUMBER_OF_ARGUMENTS = ("max", "min", "pmax", "pmin")
_DECIMAL_COMMA = re.compile(r"(?<![\w.])(\d+),(\d+)")


def matched_call(cursor: Cursor, name: Token, function: Function, unnamed: list[Syntax], named: Named) -> Syntax:
    """The call that the cursor has just passed, with every argument in its place."""
    typed = cursor.source[name.end : cursor.last.end]
    if name.text.lower() in _ANY_NUMBER_OF_ARGUMENTS and len(unnamed) > 2 and not _DECIMAL_COMMA.search(typed):
        halves = unnamed[: len(unnamed) // 2], unnamed[len(unnamed) // 2 :]
        unnamed = [matched_call(cursor, name, function, half, []) if half[1:] else half[0] for half in halves]
    for variant in table.variants(function):
        given = _placed(cursor, variant, unnamed, named)
        if given is not None:
            return _call(cursor, name.start, variant, given)
    raise _misfit(cursor, name, function, len(unnamed) + len(named), named)


def _parameter(function: Function, keyword: Token) -> str:
    """The parameter or switch that a keyword names, or nothing."""
    first = next(iter(function.listed))
    if function.role and keyword.text in _POINTS and first in _POINTS and keyword.text not in function.listed:
        return first
    return keyword.text if keyword.text in (*function.listed, *function.switches) else ""


def _placed(cursor: Cursor, function: Function, unnamed: list[Syntax], named: Named) -> dict[str, Syntax] | None:
    """The arguments by their parameters, if they fit. As in R, those without names fill the places that are left."""
    given = {_parameter(function, keyword): value for keyword, value in named}
    free = [key for key in function.positional if key not in given]
    if "" in given or len(given) < len(named) or len(unnamed) > len(free):
        return None
    for key, value in zip(free, unnamed, strict=False):
        # A number in the place of a switch is more likely a parameter from another language, or a decimal comma.
        if key in function.switches and cursor.source[value.start : value.end].lower() not in ("true", "false"):
            return None
        given[key] = value
    return None if any(default is None and key not in given for key, default in function.listed.items()) else given


def _call(cursor: Cursor, start: int, function: Function, given: dict[str, Syntax]) -> Syntax:
    for switch in function.switches:
        if switch in given and given[switch].kind == "name" and given[switch].text in _SHORT_TRUTHS:
            given[switch] = given[switch]._replace(kind="number", text=_SHORT_TRUTHS[given[switch].text])
    if "lower.tail" in given:
        given[LOWER] = given["lower.tail"]
    parameters = function.parameters.items()
    args = [given.get(key) or cursor.node("number", start, text=f"{default:g}") for key, default in parameters]
    if function.name == "pow":
        return cursor.node("**", start, *args)
    in_logs = any(_is_on(cursor, switch, given[switch]) for switch in ("log", "log.p") if switch in given)
    if in_logs and function.role == "quantile":
        args[0] = cursor.node("call", start, args[0], text="exp")
    call = cursor.node("call", start, *args, text=function.key)
    return cursor.node("call", start, call, text="log") if in_logs and function.role != "quantile" else call


def _is_on(cursor: Cursor, switch: str, value: Syntax) -> bool:
    if value.kind != "number" or float(value.text) not in (0, 1):
        raise cursor.error(value, f"{switch} must be TRUE or FALSE.")
    return float(value.text) == 1


def _misfit(cursor: Cursor, name: Token, function: Function, count: int, named: Named) -> BadInput:
    variants = table.variants(function)
    signatures = " or ".join(variant.signature for variant in variants)
    seen = []
    for keyword, _ in named:
        if keyword.text in seen or not any(_parameter(variant, keyword) for variant in variants):
            hint = " Of the noncentral laws there is only dchisq." if keyword.text == "ncp" else ""
            return cursor.error(keyword, f"'{keyword.text}=' does not fit {signatures}.{hint}")
        seen.append(keyword.text)
    whole_call = cursor.node("call", name.start)
    comma = _DECIMAL_COMMA.search(cursor.source[name.end : cursor.last.end])
    if len(variants) > 1:
        message = f"these arguments fit neither {signatures.replace(' or ', ' nor ')}."
    else:
        message = f"{signatures} cannot take {count} argument{'s' if count > 1 else ''}."
    if comma and not named and count > len(function.listed):
        message += f" Is {comma[0]} two arguments, or a decimal comma? For the number, write {comma[1]}.{comma[2]}."
    return cursor.error(whole_call, message)
