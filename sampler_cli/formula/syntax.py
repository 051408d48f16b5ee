"""A formula as it was typed: a tree with source positions, and its plain spelling."""

from collections.abc import Iterator
from typing import NamedTuple

from sampler_cli.errors import BadInput
from sampler_cli.functions import table

# Of the source line shown under an error.
SHOWN_WIDTH = 100

# Binding strengths, shared by the parser and the printer.
CONDITIONAL, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(10)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_QUOTES = ("''", '""', "“”")


class Syntax(NamedTuple):
    """`kind` is number, name, constant, text, index, call, +, *, negate, inverse, **, &, |, ~ or a comparison."""

    kind: str
    start: int
    end: int
    args: tuple["Syntax", ...] = ()
    text: str = ""  # of a number, a name, a label, an indexed name or a function
    # How it was typed, which the guards read and its meaning does not depend on.
    bracketed: bool = False
    symbol: str = ""  # ^, .^, superscript, √, |, fraction (as ½) or chain (as 0 < x < 1)
    joint: str = ""  # "glued" or "spaced", for a factor that follows another with no * between them

    def walk(self) -> Iterator["Syntax"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += node.args[::-1]

    @property
    def is_condition(self) -> bool:
        return self.kind in (*COMPARISONS, "&", "|", "~")


def as_function(name: str) -> str:
    """Among the declared names, that of a table which a formula may call."""
    return f"{name}()"


def error_at(source: str, start: int, end: int, message: str) -> BadInput:
    """An error that shows its place in the source."""
    if "\n" in source.strip():
        line_start = source.rfind("\n", 0, min(start, len(source.rstrip()))) + 1
        source = source[line_start:].partition("\n")[0]
        start = min(start - line_start, len(source))
        end = min(end - line_start, len(source))
    first = max(0, start - SHOWN_WIDTH // 2) if len(source) > SHOWN_WIDTH else 0
    line = "".join(char if char.isprintable() else " " for char in source[first : first + SHOWN_WIDTH])
    marks = "^" * max(1, min(end, first + SHOWN_WIDTH) - start)
    return BadInput(f"{message}\n  {line}\n  {' ' * (start - first)}{marks}")


def show(node: Syntax, context: int = CONDITIONAL, explicit: bool = False) -> str:
    """The formula in the plainest notation. If `explicit`, it has every bracket that a guard could ask for."""

    def part(arg: Syntax, context: int = CONDITIONAL) -> str:
        if explicit and arg.kind not in ("negate", "inverse") and (arg.bracketed or arg.kind == "**"):
            return f"({show(arg, CONDITIONAL, explicit)})"
        return show(arg, ATOM if explicit and arg.bracketed else context, explicit)

    kind, args, strength = node.kind, node.args, ATOM
    if kind == "call":
        text = table.spelled(node.text, [part(arg) for arg in args])
    elif kind == "index":
        text = f"{node.text}[{part(args[0])}]"
    elif kind == "text":
        quotes = next((pair for pair in _QUOTES if not set(pair) & set(node.text)), "‘’")
        text = quotes[0] + node.text + quotes[1]
    elif kind == "+":
        rest = [f" - {part(a.args[0], PRODUCT)}" if a.kind == "negate" else f" + {part(a, PRODUCT)}" for a in args[1:]]
        text, strength = part(args[0], SUM) + "".join(rest), SUM
    elif kind == "*":
        rest = [f"/{part(a.args[0], POWER)}" if a.kind == "inverse" else f"*{part(a, POWER)}" for a in args[1:]]
        text, strength = part(args[0], PRODUCT) + "".join(rest), PRODUCT
    elif kind == "negate":
        text, strength = f"-{part(args[0], POWER)}", SIGN
    elif kind == "**":
        text, strength = f"{part(args[0], ATOM)}**{part(args[1], ATOM)}", POWER
    elif kind == "~":
        text, strength = f"~{part(args[0], ATOM)}", NOT
    elif kind in COMPARISONS:
        text, strength = f"{part(args[0], SUM)} {kind} {part(args[1], SUM)}", COMPARISON
    elif args:
        text, strength = f" {kind} ".join([part(arg, ATOM) for arg in args]), OR
    else:
        text = node.text
    return f"({text})" if strength < context else text
