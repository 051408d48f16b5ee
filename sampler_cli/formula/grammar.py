"""Tokens to a syntax tree, by precedence climbing."""

from collections.abc import Collection

from sampler_cli.formula.calls import matched_call
from sampler_cli.formula.cursor import CLOSERS, Cursor
from sampler_cli.formula.syntax import (
    AND,
    COMPARISON,
    COMPARISONS,
    CONDITIONAL,
    NOT,
    OR,
    PRODUCT,
    SIGN,
    SUM,
    Syntax,
    as_function,
)
from sampler_cli.formula.tokens import Token
from sampler_cli.functions import table
from sampler_cli.functions.function import Function

DEEPEST_NESTING = 120
TOO_DEEP = f"the formula is nested too deeply: the limit is {DEEPEST_NESTING} levels."

_STRENGTHS = {"if": CONDITIONAL, "?": CONDITIONAL, "or": OR, "&": AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT}
_STRENGTHS |= dict.fromkeys(COMPARISONS, COMPARISON)
_OPERANDS = ("number", "name", "constant", "fraction", "√", *CLOSERS)
_NESTED_BARS = " For bars inside bars, write abs(...)."
_TRUTHS = {"true": "1", "false": "0"}
_STATISTICS = ("mean", "sd")
# Functions whose names are at least as common for values.
_ALSO_VALUES = ("gamma", "beta", *_STATISTICS)


class Parser(Cursor):
    def __init__(self, source: str, tokens: list[Token], declared: set[str], indexed: Collection[str]) -> None:
        super().__init__(source, tokens)
        self.declared, self.depth = declared, 0
        self.indexed = indexed
        self.inside_bars = False
        self.bare = {
            token.text
            for i, token in enumerate(tokens)
            if token.kind == "name" and tokens[i + 1].kind not in (*CLOSERS, "=") and not self._power_of_call(i)
        }

    def statement(self) -> Syntax:
        if self.next.kind == "end":
            raise self.error(self.next, "the formula is empty.")
        syntax = self.expression()
        self.expect("end")
        return syntax

    def at_operand(self) -> bool:
        return self.next.kind in _OPERANDS or (self.next.kind == "|" and not self.inside_bars and self.bar_opens())

    def strength(self) -> int:
        if self.at_operand():
            return PRODUCT
        return OR if self.next.kind == "|" and not self.inside_bars else _STRENGTHS.get(self.next.kind, -1)

    def expression(self, weakest: int = CONDITIONAL) -> Syntax:
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise self.error(self.next, TOO_DEEP)
        left = self.signed()
        while (strength := self.strength()) >= weakest:
            if strength == PRODUCT:
                left = self.product(left)
            elif strength == SUM:
                left = self.sum(left)
            elif strength == COMPARISON:
                left = self.comparison(left)
            elif strength == CONDITIONAL:
                left = self.conditional(left)
            else:
                left = self.junction(left, strength)
        self.depth -= 1
        return left

    def conditional(self, left: Syntax) -> Syntax:
        word = self.take()
        middle = self.expression(OR)
        self.expect("else" if word.kind == "if" else ":", word)
        test, yes = (middle, left) if word.kind == "if" else (left, middle)
        return self.node("call", left.start, test, yes, self.expression(), text="where")

    def condition(self, node: Syntax) -> Syntax:
        if not node.is_condition and node.kind not in ("name", "index"):
            hint = _NESTED_BARS if any(part.symbol == "|" for part in node.walk()) else ""
            raise self.error(node, f"'and', 'or' and 'not' (&, |, ~) join comparisons, and this is not one.{hint}")
        return node

    def junction(self, left: Syntax, strength: int) -> Syntax:
        operands = [self.condition(left)]
        while self.strength() == strength:
            if self.take().kind == "|" == self.next.kind and self.next.start == self.last.end:
                self.take()
            operands.append(self.condition(self.expression(strength + 1)))
        return self.node("&" if strength == AND else "|", left.start, *operands)

    def comparison(self, left: Syntax) -> Syntax:
        links: list[Syntax] = []
        while self.next.kind in COMPARISONS:
            kind, right = self.take().kind, self.expression(SUM)
            links.append(self.node(kind, left.start, left, right))
            if len(links) > 1 and any(node.is_condition for node in left.walk()):  # it would be repeated
                raise self.error(left, "the middle of a chain of comparisons cannot hold another comparison.")
            left = right
        return links[0] if len(links) == 1 else self.node("&", links[0].start, *links, symbol="chain")

    def sum(self, left: Syntax) -> Syntax:
        terms = [left]
        while self.next.kind in ("+", "-"):
            sign, term = self.take(), self.expression(PRODUCT)
            terms.append(term if sign.kind == "+" else self.node("negate", sign.start, term))
        return self.node("+", left.start, *terms)

    def product(self, left: Syntax) -> Syntax:
        factors = [left]
        while self.strength() == PRODUCT:
            if self.next.kind in ("*", "/"):
                sign, factor = self.take(), self.signed()
                factors.append(factor if sign.kind == "*" else self.node("inverse", sign.start, factor))
                continue
            if "\n" in self.source[self.last.end : self.next.start]:
                message = "an operator is missing before this. For a product, write '*'; to end a definition, ';'."
                raise self.error(self.next, message)
            if self.next.kind == "number":
                message = "an operator is missing before this. For a product, write '*'; for a power, '^'."
                raise self.error(self.next, message)
            joint = "glued" if self.next.start == self.last.end else "spaced"
            factors.append(self.signed()._replace(joint=joint))
        return self.node("*", left.start, *factors)

    def signed(self) -> Syntax:
        """An operand with its signs, powers and factorials."""
        sign = self.next
        if sign.kind in ("+", "-"):
            self.take()
            operand = self.expression(SIGN)
            return operand if sign.kind == "+" else self.node("negate", sign.start, operand)
        if sign.kind in ("~", "!"):
            self.take()
            return self.node("~", sign.start, self.condition(self.expression(NOT if sign.text == "not" else SIGN)))
        base = self.atom()
        while self.next.kind in ("!", "superscript"):
            if self.take().kind == "superscript":
                base = self.node("**", sign.start, base, self.atom(), symbol="superscript")
            elif self.next.kind == "!":
                raise self.error(self.next, "this is ambiguous: a double factorial is not read. Did you mean (k!)!?")
            else:
                base = self.node("call", sign.start, base, text="factorial")
        if self.next.kind != "**":
            return base
        symbol = ".^" if self.take().text == ".^" else "^"
        return self.node("**", sign.start, base, self.expression(SIGN), symbol=symbol)

    def atom(self) -> Syntax:
        token = self.take()
        if token.kind in ("number", "constant", "text"):
            return self.node(token.kind, token.start, text=token.text)
        if token.kind == "name":
            return self.name(token)
        if token.kind == "√":
            return self.node("call", token.start, self.expression(SIGN), text="sqrt", symbol="√")
        if token.kind == "fraction":
            return self.atom()._replace(symbol="fraction")
        if token.kind not in (*CLOSERS, "|"):
            found = "the formula ends" if token.kind == "end" else f"'{token.text}' stands"
            hint = _NESTED_BARS if self.inside_bars else ""
            raise self.error(token, f"{found} where a number, a name or '(' is needed.{hint}")
        outer, self.inside_bars = self.inside_bars, token.kind == "|"
        inner_node = self.expression()
        self.expect(CLOSERS.get(token.kind, "|"), token)
        self.inside_bars = outer
        if token.kind == "|":
            return self.node("call", token.start, inner_node, text="abs", symbol="|")
        return inner_node._replace(start=token.start, end=self.last.end, bracketed=True)

    def _power_of_call(self, i: int) -> int:
        """The number of tokens in the exponent of sin^2(x) or sin²(x) at token i; else 0."""
        kinds = [token.kind for token in self.tokens[i + 1 : i + 6]]
        name = self.tokens[i].text
        if table.takes_one(name) and name not in self.declared and name.lower() not in _STATISTICS:
            for pattern in (["**", "number", "("], ["superscript", "(", "number", ")", "("]):
                if kinds[: len(pattern)] == pattern:
                    return len(pattern) - 1
        return 0

    def name(self, token: Token) -> Syntax:
        name, function = token.text, table.lookup(token.text)
        is_value = name in self.declared or name in self.bare or name in ("pi", "e")
        if as_function(name) in self.declared:
            return self.table_call(token)
        if name.lower() in _TRUTHS and name not in self.declared:
            return self.node("number", token.start, text=_TRUTHS[name.lower()])
        if self.next.kind == "[" and name in self.indexed:
            return self.index(token)
        if self.looks_indexed(name, is_value):
            raise self.error(token, self.not_indexed(name))
        if function and is_value and function.name in _STATISTICS and not self.may_hold_column():
            function = None
        if function and self._power_of_call(self.position - 1):
            self.take()
            exponent = self.atom()
            return self.node("**", token.start, self.call(token, function), exponent)
        if self.next.kind not in ("(", "["):
            could_be_call = table.takes_one(name) and name.lower() not in _ALSO_VALUES
            if could_be_call and name not in self.declared and self.at_operand():
                raise self.error(token, f"the argument of {name} needs parentheses: write {name}(...).")
            return self.node("name", token.start, text=name)
        if function and is_value and len(function.parameters) == 1:
            raise self.error(
                token,
                f"'{name}' is ambiguous: it is both a function and a value here. For the product write {name}*(...), "
                f"and for the function {function.name.upper() if name.islower() else function.name}(...).",
            )
        if function and not (is_value and not self.has_comma()):
            return self.call(token, function)
        if not is_value:
            from sampler_cli.formula.unknown import unknown_function

            raise self.error(token, unknown_function(name, self.declared | self.bare))
        return self.node("name", token.start, text=name)

    def table_call(self, token: Token) -> Syntax:
        name = token.text
        if self.next.kind != "(" or name in self.declared or self.has_comma():
            raise self.error(token, f"'{name}' is a --table, so it can only be called with one value: {name}(x).")
        return self.node("call", token.start, self.atom()._replace(bracketed=False), text=name)

    def may_hold_column(self) -> bool:
        """Whether the brackets that open next hold a name that mean() or sd() could run over."""
        return any(token.kind == "name" and token.text in self.declared for token in self.bracketed())

    def looks_indexed(self, name: str, is_value: bool) -> bool:
        """Whether brackets follow that could pick an element: a[school], or MATLAB's x(1)."""
        if self.next.kind not in ("(", "["):
            return False
        kinds = [token.kind for token in self.tokens[self.position + 1 : self.position + 3]]
        is_function = table.lookup(name) is not None
        if self.next.kind == "(":
            if name in self.indexed:
                return kinds[1:] == [")"]
            return kinds == ["number", ")"] and not is_function
        if is_value:
            return name != "pi" or name in self.declared
        return kinds[1:] == ["]"] and (name in _ALSO_VALUES or not is_function)

    def not_indexed(self, name: str) -> str:
        inside = self.bracketed()
        typed = self.source[inside[0].start : inside[-1].end] if len(inside) == 1 else "..."
        product = f"For a product, write {name}*({typed})."
        if name in self.indexed:
            return f"this is ambiguous. For an element, write {name}[{typed}]. {product}"
        axis = typed if len(inside) == 1 and inside[0].kind == "name" else "N"
        return f'this is ambiguous. For indexing, declare it with --vars "{name}[{axis}]". {product}'

    def index(self, token: Token) -> Syntax:
        opener = self.take()
        key = self.take()
        if key.kind not in ("number", "name", "text") or self.next.kind not in ("]", "end"):
            name = token.text
            examples = f"{name}[3], {name}[group] or {name}['A']"
            raise self.error(key, f"an index is one number, column or quoted label, as in {examples}.")
        element = self.node(key.kind, key.start, text=key.text)
        self.expect("]", opener)
        return self.node("index", token.start, element, text=token.text)

    def call(self, token: Token, function: Function) -> Syntax:
        opener = self.take()
        outer, self.inside_bars = self.inside_bars, False
        named: list[tuple[Token, Syntax]] = []
        unnamed: list[Syntax] = []
        while self.last is opener or (self.next.kind == "," and self.take()):
            if self.next.kind == "name" and self.tokens[self.position + 1].kind == "=":
                keyword, _ = self.take(), self.take()
                named.append((keyword, self.expression()))
            else:
                unnamed.append(self.expression())
        self.expect(CLOSERS[opener.kind], opener)
        self.inside_bars = outer
        return matched_call(self, token, function, unnamed, named)
