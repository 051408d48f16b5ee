"""Matching a call to a function of the table: its name, and its arguments by position and by keyword."""

import re

from sampler_cli.formula.cursor import Cursor
from sampler_cli.formula.syntax import Syntax
from sampler_cli.formula.tokens import Token
from sampler_cli.functions import table


def matched_call(
    cursor: Cursor, name: Token, function: table.Function, unnamed: list[Syntax], named: list[tuple[Token, Syntax]]
) -> Syntax:
    """The call that the cursor has just passed, with every argument in its place."""
    parameters = function.parameters
    given: dict[str, Syntax] = {}
    for keyword, value in named:
        if keyword.text not in parameters or keyword.text in given:
            raise cursor.error(keyword, f"'{keyword.text}=' does not fit {function.signature}.")
        given[keyword.text] = value
    count = len(given) + len(unnamed)
    given |= zip([key for key in parameters if key not in given], unnamed, strict=False)
    if count > len(parameters) or any(v is None and key not in given for key, v in parameters.items()):
        typed = cursor.source[name.end : cursor.last.end]
        raise cursor.error(cursor.node("call", name.start), _wrong_count(function, count, typed))
    args = [given.get(key) or cursor.node("number", name.start, text=f"{v:g}") for key, v in parameters.items()]
    if function.name == "pow":
        return cursor.node("**", name.start, *args)
    return cursor.node("call", name.start, *args, text=function.name)


def _wrong_count(function: table.Function, count: int, typed: str) -> str:
    message = f"{function.signature} cannot take {count} argument{'s' * (count > 1)}."
    comma = re.search(r"(\d+),(\d+)", typed)
    if comma and count > len(function.parameters):
        number = f"{comma[1]}.{comma[2]}"
        return f"{message} Is {comma[0]} two arguments, or a decimal comma? For the number, write {number}."
    return message


def unknown_function(name: str) -> str:
    from difflib import get_close_matches

    if name.lower() == "sinc":
        return "'sinc' is ambiguous. Did you mean sin(x)/x or sin(pi*x)/(pi*x)?"
    if name.lower().startswith("bessel") and table.lookup(f"{name[6:]}v"):
        return f"the order of {name}'s arguments differs between languages. Write {name[6:].lower()}v(order, x)."
    glued = [f"{name[:i]}*{name[i:]}" for i in (1, 2) if len(name) > i + 2 and table.lookup(name[i:])]
    if close := glued or get_close_matches(name.lower(), table.NAMES, 1):
        return f"unknown function '{name}'. Did you mean '{close[0]}'?"
    return f"unknown function '{name}'. For a product, write {name}*(...); `sampler formulas` lists the functions."
