"""What a guard knows besides the tree, and how it refuses."""

from collections.abc import Collection
from typing import NamedTuple

from sampler_cli.errors import BadInput
from sampler_cli.formula.syntax import Syntax, error_at

# From the start of one node to the end of another.
Span = tuple[Syntax, Syntax]


class Scope(NamedTuple):
    source: str
    declared: Collection[str]

    def typed(self, first: Syntax, last: Syntax | None = None) -> str:
        return self.source[first.start : (last or first).end]

    def names(self, *nodes: Syntax) -> set[str]:
        """Those of values other than pi, e and inf."""
        used = {part.text for node in nodes for part in node.walk() if part.kind in ("name", "index")}
        return {name for name in used if name in self.declared or name not in ("pi", "e", "inf")}

    def varies(self, node: Syntax) -> bool:
        """Whether it surely holds a variable. A declared name may be a variable or a constant."""
        return any(name not in self.declared for name in self.names(node))

    def is_e(self, node: Syntax) -> bool:
        if node.kind == "constant":
            return node.text == "e"
        return node.kind == "name" and node.text == "e" and "e" not in self.declared

    def ambiguous(self, place: Span, first: str, second: str) -> BadInput:
        """Either reading can be pasted over the `place`."""
        message = f"this is ambiguous. Did you mean {first} or {second}?"
        return error_at(self.source, place[0].start, place[1].end, message)

    def needs_brackets(self, first: Span, second: Span) -> BadInput:
        """The two readings are those with brackets around one span or the other."""
        opening = min(first[0], second[0], key=lambda node: node.start)
        closing = max(first[1], second[1], key=lambda node: node.end)
        place = (opening, closing)
        return self.ambiguous(place, self.bracketed(place, first), self.bracketed(place, second))

    def bracketed(self, place: Span, *spans: Span) -> str:
        """The text of the `place`, with brackets around each span."""
        text = ""
        position = place[0].start
        for first, last in spans:
            text += f"{self.source[position : first.start]}({self.typed(first, last)})"
            position = last.end
        return text + self.source[position : place[1].end]
