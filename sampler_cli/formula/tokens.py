"""Text to tokens. The spellings of Python, MATLAB, R, C and print all end here as one."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from sampler_cli.formula.syntax import error_at

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱˣᵏᵗᵃᵇ"
_GREEK = "Α-Ωα-ωϑϕϖϱϵµ"
# Each Greek letter is a name of its own, so that 2πσ is a product.
_NAME = rf"[{_GREEK}](?:_[A-Za-z0-9]+|[0-9₀-₉]*)|(?![\d{_SUPERSCRIPTS}])[^\W{_GREEK}{_SUPERSCRIPTS}½¼¾⅓⅔]+"
BLANK = r"[\s\u200b\ufeff]+|\#[^\n]*"
_TOKEN = re.compile(
    rf"""(?P<space>{BLANK})
    |(?P<text>'[^'\n]*'|"[^"\n]*"|[‘’][^’\n]*’|[“”„][^“”\n]*[“”])
    |(?P<keyword>[a-z]+(?:\.[a-z]+)+(?=\s*=(?!=)))
    |(?P<number>(?:[0-9]+(?:_[0-9]+)*(?:\.(?!\^))?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
    |(?P<fraction>[½¼¾⅓⅔])
    |(?P<superscript>[{_SUPERSCRIPTS}]+)
    |(?P<prefix>(?:(?:np|numpy|math|Math|scipy|sp|special|jnp)\.|std::)+)?(?P<name>{_NAME})
    |(?P<symbol>\*\*|\.[*/^]|[<>=!~]=|&&|//|.)""",
    re.VERBOSE | re.DOTALL,
)
_SPELLINGS = {
    "**": "^ .^",
    "*": ".* × · ⋅ ∙ ∗",
    "/": "./ ÷ ∕ ⁄",
    "-": "− – ‐ ‑",
    "<=": "≤ ⩽",
    ">=": "≥ ⩾",
    "!=": "~= ≠",
    "&": "&& and ∧",
    "or": "∨",
    "~": "not ¬",
    "|": "∣",
}
_SYMBOLS = {other: symbol for symbol, others in _SPELLINGS.items() for other in (symbol, *others.split())}
_SYMBOLS |= {symbol: symbol for symbol in ("if", "else", "==", *"+<>=!()[]{},√?:;")}
_CONSTANTS = {"Pi": "pi", "PI": "pi", "M_PI": "pi", "M_E": "e", "Inf": "inf", "Infinity": "inf"}
_LATEX = "this looks like LaTeX, which is not read. Write \\frac{a}{b} as (a)/(b), \\sqrt{x} as sqrt(x) and \\pi as pi."
_HINTS = {
    "\\": _LATEX,
    "$": _LATEX,
    "%": "'%' is not read. For the remainder of a by b, write mod(a, b).",
    "//": "'//' is not read. Write floor(a/b).",
}
_HINTS |= dict.fromkeys("'\"‘’“”„", "this quote is not closed. Quotes go around a label, as in arm == 'new'.")


class Token(NamedTuple):
    kind: str  # number, name, constant, text, fraction, superscript, end, or the symbol itself
    text: str
    start: int
    end: int


def plain_name(name: str) -> str:
    """The one spelling of a name: σ₁ is sigma1."""
    name = unicodedata.normalize("NFKC", name.strip())
    if not re.match(f"[{_GREEK}]", name):
        return name
    letter = unicodedata.name(name[0], name[0]).split()[-1].replace("LAMDA", "LAMBDA")
    return (letter.title() if name[0].isupper() else letter.lower()) + name[1:]


def is_name(text: str) -> bool:
    return re.fullmatch(_NAME, text) is not None and text not in _SYMBOLS


def _number(source: str, start: int, end: int) -> Token:
    text = source[start:end].replace("−", "-").replace("_", "")
    value = float(text)
    if math.isinf(value) or (value == 0 and re.match(r"[0.]*[1-9]", text)):
        raise error_at(source, start, end, "this number is beyond 64-bit floats. Write it as a power, such as 10**400.")
    return Token("number", text.removesuffix("."), start, end)


def _in_brackets(plain: str, start: int, end: int) -> Iterator[Token]:
    return (token._replace(start=start, end=end) for token in tokenize(f"({plain})"))


def tokenize(source: str, position: int = 0) -> Iterator[Token]:
    for match in _TOKEN.finditer(source, position):
        kind, text, (start, end) = match.lastgroup, match.group(), match.span()
        if kind == "number":
            yield _number(source, start, end)
        elif kind == "text":
            yield Token("text", text[1:-1], start, end)
        elif kind == "keyword":  # R's lower.tail=
            yield Token("name", text, start, end)
        elif kind == "fraction":
            if source[:start].rstrip()[-1:].isdigit():
                raise error_at(source, start, end, "this is ambiguous after a number. Write + or * before it.")
            yield Token("fraction", text, start, end)
            yield from _in_brackets(unicodedata.normalize("NFKC", text), start, end)
        elif kind == "superscript":
            yield Token("superscript", text, start, end)
            plain = unicodedata.normalize("NFKC", text)
            if re.search(r"[a-z][a-z0-9]", plain):
                raise error_at(source, start, end, "this superscript is ambiguous. Write it with ^ and parentheses.")
            yield from _in_brackets(plain, start, end)
        elif text in _SYMBOLS:
            yield Token(_SYMBOLS[text], text, start, end)
        elif kind == "name":
            name = plain_name(match["name"])
            fixed = name in _CONSTANTS or (match["prefix"] and name in _CONSTANTS.values())
            yield Token("constant" if fixed else "name", _CONSTANTS.get(name, name), start, end)
        elif text == "∞":
            yield Token("constant", "inf", start, end)
        elif kind != "space":
            raise error_at(source, start, end, _HINTS.get(text, f"{text!r} has no meaning in a formula."))
