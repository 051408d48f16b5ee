"""A place in a formula's tokens: taking them, looking ahead, and errors that point there."""

from sampler_cli.errors import BadInput
from sampler_cli.formula.syntax import COMPARISONS, Syntax, error_at
from sampler_cli.formula.tokens import Token

CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Cursor:
    def __init__(self, source: str, tokens: list[Token]) -> None:
        self.source, self.tokens, self.position = source, tokens, 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    @property
    def last(self) -> Token:
        return self.tokens[self.position - 1]

    def take(self) -> Token:
        self.position += 1
        return self.last

    def error(self, place: Token | Syntax, message: str) -> BadInput:
        return error_at(self.source, place.start, place.end, message)

    def node(self, kind: str, start: int, *args: Syntax, text: str = "", symbol: str = "") -> Syntax:
        return Syntax(kind, start, self.last.end, args, text, symbol=symbol)

    def expect(self, kind: str, opener: Token | None = None) -> None:
        token = self.take()
        if token.kind == kind:
            return
        if token.kind == ",":
            raise self.error(token, "a comma only separates arguments. If it is a decimal comma, write 0.5 for 0,5.")
        if token.kind == "=":
            raise self.error(token, "'=' is not a comparison. Write == to compare, or give a value with --param.")
        if opener and token.kind == "end":
            raise self.error(opener, f"this '{opener.text}' needs a matching '{kind}'.")
        if not opener and token.kind in CLOSERS.values():
            raise self.error(token, f"this '{token.text}' closes no bracket.")
        raise self.error(token, f"expected {f'{kind!r}' if opener else 'an operator'} here, not '{token.text}'.")

    def bar_opens(self) -> bool:
        """Whether the next | begins an absolute value: so it does if its partner comes before any comparison."""
        depth = 0
        for i in range(self.position + 1, len(self.tokens)):
            kind = self.tokens[i].kind
            depth += (kind in CLOSERS) - (kind in CLOSERS.values())
            if depth < 0 or kind in ("end", *COMPARISONS) or (depth == 0 and kind in ("|", ",")):
                break
        return kind == "|" and i > self.position + 1

    def bracketed(self) -> list[Token]:
        """The tokens inside the brackets that open next, if any do."""
        depth = 0
        for i in range(self.position, len(self.tokens)):
            kind = self.tokens[i].kind
            depth += (kind in CLOSERS) - (kind in CLOSERS.values())
            if depth <= 0 or kind == "end":
                break
        return self.tokens[self.position + 1 : i]

    def has_comma(self) -> bool:
        """Whether the brackets that open next hold more than one argument."""
        depth = 0
        for token in self.bracketed():
            depth += (token.kind in CLOSERS) - (token.kind in CLOSERS.values())
            if depth == 0 and token.kind == ",":
                return True
        return False
