"""Dividing a formula into statements: any definitions, then the density. Each may begin with a head, as `f(x) =`."""

import re
from collections.abc import Collection
from typing import NamedTuple

from sampler_cli.errors import BadInput
from sampler_cli.formula.cursor import CLOSERS
from sampler_cli.formula.syntax import error_at
from sampler_cli.formula.tokens import BLANK, Token, is_name, plain_name, tokenize
from sampler_cli.functions import table

MOST_STATEMENTS = 1000

_HEAD = re.compile(
    r"""(?: (?P<label>\w+) \s* (?:=|<-) \s* )?
          (?: (?:@|function) \s* \( (?P<handle>[^()]*) \) | lambda\ (?P<lambda>[\w\s,]{1,2000}) : )
      | (?P<name>\w+) \s* (?: [(\[] (?P<call>[\w\s,;|]*) [)\]] \s* )? (?: := | =(?!=) | ∝ )
      | (?P<arrowed>[^\W\d]\w*) \s* <-""",
    re.VERBOSE,
)
_BLANKS = re.compile(f"(?:{BLANK})*+")
_SEPARATORS = re.compile(f"(?:{BLANK}|;)*+")
_OPERAND_ENDS = ("number", "name", "constant", "text", "|", "!", *CLOSERS.values())


class Statement(NamedTuple):
    start: int
    tokens: list[Token]  # those after the head; the last is of kind "end"
    name: str = ""
    arguments: tuple[str, ...] | None = None  # None unless the head is a function's
    has_arrow: bool = False  # whether the head is R's `name <-`

    @property
    def place(self) -> tuple[int, int]:
        """Where its head is, or else its first token."""
        return self.start, self.tokens[0].start


def split(source: str, declared: Collection[str]) -> list[Statement]:
    """At least one statement. All but the last define a new name."""
    statements: list[Statement] = []
    position = _skip(_SEPARATORS, source, 0)
    while position < len(source) or not statements:
        if len(statements) == MOST_STATEMENTS:
            raise error_at(source, position, position, f"the limit is {MOST_STATEMENTS:,} statements in a formula.")
        statements.append(_statement(source, position, _HEAD.match(source, position)))
        position = _skip(_SEPARATORS, source, statements[-1].tokens[-1].start)
    *definitions, last = statements
    if last.has_arrow and _arrow_compares(source, statements, declared):
        last = _statement(source, last.start, None)
    _check_heads(source, definitions, last, declared)
    return [*definitions, last]


def _skip(pattern: re.Pattern[str], source: str, position: int) -> int:
    match = pattern.match(source, position)
    return match.end() if match else position


def _statement(source: str, start: int, head: re.Match[str] | None) -> Statement:
    if not head:
        return Statement(start, _tokens(source, start))
    typed = head["label"] or head["name"] or head["arrowed"] or ""
    name = plain_name(typed) if is_name(typed) else typed
    lists = [head[group] for group in ("handle", "lambda", "call") if head[group] is not None]
    arguments = _arguments(lists[0]) if lists else None
    return Statement(start, _tokens(source, head.end()), name, arguments, has_arrow=bool(head["arrowed"]))


def _arguments(listed: str) -> tuple[str, ...]:
    """What follows ; or | is a parameter, as in p(x; a). Mathematica writes x_."""
    names = [name.strip() for name in re.split("[;|]", listed)[0].split(",")]
    return tuple(plain_name(name.rstrip("_")) for name in names if is_name(name))


def _tokens(source: str, start: int) -> list[Token]:
    """Those up to a `;` or a line that begins with a head, outside all brackets."""
    tokens = []
    depth = 0
    end = len(source)
    has_lines = "\n" in source
    for token in tokenize(source, start):
        if depth <= 0 and token.kind == ";":
            end = token.start
            break
        tokens.append(token)
        depth += (token.kind in CLOSERS) - (token.kind in CLOSERS.values())
        if (
            has_lines
            and depth <= 0
            and token.kind not in ("fraction", "superscript")
            and _head_on_next_line(source, token)
        ):
            end = token.end
            break
    return [*tokens, Token("end", "", end, end)]


def _head_on_next_line(source: str, token: Token) -> bool:
    position = _skip(_BLANKS, source, token.end)
    head = _HEAD.match(source, position) if "\n" in source[token.end : position] else None
    if head and head["arrowed"]:
        return token.kind in _OPERAND_ENDS  # after an operator, x<-1 goes on with the formula
    return head is not None


def _arrow_compares(source: str, statements: list[Statement], declared: Collection[str]) -> bool:
    """Whether the last statement is a test, as `x<-1`, and not R's `f <- exp(-x)`, which has another variable."""
    *definitions, last = statements
    known = {*declared, *(statement.name for statement in definitions)}
    used = {token.text for statement in statements for token in statement.tokens if token.kind == "name"}
    free = [name for name in used - known - {"pi", "e", "inf"} if not table.lookup(name)]
    if free and last.name not in known | used:
        return False
    if source[last.tokens[0].start - 1].isspace():
        message = f"'<-' is ambiguous here. Did you mean {last.name} = ... or the test {last.name} < -...?"
        raise error_at(source, *last.place, message)
    return True


def _check_heads(source: str, definitions: list[Statement], last: Statement, declared: Collection[str]) -> None:
    def error(statement: Statement, message: str) -> BadInput:
        return error_at(source, *statement.place, message)

    defined: set[str] = set()
    for statement in definitions:
        name = statement.name
        if statement.arguments is not None:
            message = "a definition cannot take arguments. Write NAME = FORMULA for each value, and the density last."
            raise error(statement, message)
        if not name:
            raise error(statement, "this defines no name. Put the definitions first, each as NAME = FORMULA.")
        if not is_name(name):
            raise error(statement, "this is not a name. Use letters, digits and _, or a single Greek letter.")
        if name in defined or name == last.name:
            raise error(statement, f"'{name}' is defined twice. Give each definition its own name.")
        if name in declared or name in (last.arguments or ()):
            raise error(statement, f"'{name}' is defined twice: here, and as a variable, a --param or a column.")
        defined.add(name)
