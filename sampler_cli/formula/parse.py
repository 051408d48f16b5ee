"""Tokens to a syntax tree, by precedence climbing. What has two readings is refused, showing both."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from sampler_cli.errors import BadInput
from sampler_cli.formula.calls import matched_call, unknown_function
from sampler_cli.formula.cursor import CLOSERS, Cursor
from sampler_cli.formula.statements import Statement, split
from sampler_cli.formula.syntax import (
    AND,
    ATOM,
    COMPARISON,
    COMPARISONS,
    CONDITIONAL,
    NOT,
    OR,
    POWER,
    PRODUCT,
    SIGN,
    SUM,
    Syntax,
    error_at,
    show,
)
from sampler_cli.formula.tokens import Token
from sampler_cli.functions import table

LONGEST_FORMULA = 200_000  # characters
DEEPEST_NESTING = 120

_STRENGTHS = {"if": CONDITIONAL, "?": CONDITIONAL, "or": OR, "&": AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT}
_STRENGTHS |= dict.fromkeys(COMPARISONS, COMPARISON)
_OPERANDS = ("number", "name", "constant", "√", *CLOSERS)
_GLUED = re.compile(r"((?:a|arc)?(?:sin|cos|tan)h?|exp|ln|log|sqrt|abs)([xyzt])")
_TRUTHS = {"true": "1", "false": "0"}
_STATISTICS = ("mean", "sd")
# Functions whose names are at least as common for values.
_ALSO_VALUES = ("gamma", "beta", *_STATISTICS)


class Formula(NamedTuple):
    source: str
    syntax: Syntax  # of the last statement
    arguments: tuple[str, ...]  # named by a head such as f(x) =
    definitions: tuple[tuple[str, Syntax], ...] = ()

    def walk(self) -> Iterator[Syntax]:
        """Every node of every statement, in order."""
        for _, syntax in self.definitions:
            yield from syntax.walk()
        yield from self.syntax.walk()

    @property
    def names(self) -> list[str]:
        """Those of values that it does not define, in order of first use."""
        defined = dict(self.definitions)
        used = (node.text for node in self.walk() if node.kind in ("name", "index"))
        return [name for name in dict.fromkeys(used) if name not in defined]

    @property
    def text(self) -> str:
        """All statements as they were understood."""
        definitions = [f"{name} = {show(syntax)}" for name, syntax in self.definitions]
        return "; ".join([*definitions, show(self.syntax)])

    def error(self, node: Syntax, message: str) -> BadInput:
        return error_at(self.source, node.start, node.end, message)


def parse(source: str, declared: Collection[str] = (), indexed: Collection[str] = ()) -> Formula:
    """`declared` are the names known to be values, so that `a(b)` is a product. Only the `indexed` take `a[b]`."""
    if len(source) > LONGEST_FORMULA:
        raise BadInput(f"the formula has {len(source):,} characters, and the limit is {LONGEST_FORMULA:,}.")
    statements = split(source, {*declared, *indexed})
    defined = [statement.name for statement in statements[:-1]]
    arguments = statements[-1].arguments or ()
    tokens = [token for statement in statements for token in statement.tokens]
    parser = _Parser(source, tokens, {*declared, *indexed, *arguments, *defined}, indexed)
    trees = [parser.statement() for _ in statements]
    _check_order(source, statements, trees)
    return Formula(source, trees[-1], arguments, tuple(zip(defined, trees, strict=False)))


def _check_order(source: str, statements: list[Statement], trees: list[Syntax]) -> None:
    """A statement may use only the definitions before it."""
    to_come = {statement.name for statement in statements if statement.arguments is None}
    for statement, tree in zip(statements, trees, strict=True):
        for node in tree.walk():
            if node.kind != "name" or node.text not in to_come:
                continue
            if node.text != statement.name:
                message = f"'{node.text}' is used before it is defined. Put its definition first, and the density last."
            elif source.find("\n", tree.start, node.start) >= 0:
                message = f"the definition of '{node.text}' runs on to this line, and uses itself. End it with ';'."
            elif len(statements) > 1:
                message = f"the definition of '{node.text}' uses itself. Give it a new name, or end it with ';'."
            else:
                continue  # alone, y = exp(-y) defines nothing
            raise error_at(source, node.start, node.end, message)
        to_come.discard(statement.name)


@cache
def definition(name: str) -> Formula:
    """Of a function that the table defines by a formula."""
    function = table.lookup(name)
    assert function and isinstance(function.rule, str)
    return parse(function.rule, function.parameters)


class _Parser(Cursor):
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
        self.reject_loose_text(syntax)
        self.reject_unbracketed_test(syntax)
        level = [syntax]
        for _ in range(2 * DEEPEST_NESTING):  # a run of postfix signs nests without any bracket
            level = [arg for node in level for arg in node.args]
        if level:
            raise self.too_deep(level[0])
        return syntax

    def reject_loose_text(self, syntax: Syntax) -> None:
        loose = [arg for node in syntax.walk() if node.kind not in ("==", "!=", "index") for arg in node.args]
        for node in (syntax, *loose):
            if node.kind == "text":
                raise self.error(node, "text in quotes is a label, for use as in arm == 'new' or theta['A'].")

    def reject_unbracketed_test(self, syntax: Syntax) -> None:
        """As a whole formula, exp(-x)*x>0 is a test; but it was surely meant as a product with one."""
        test = syntax.args[0] if syntax.kind == "&" else syntax
        if test.kind in COMPARISONS and test.start == test.args[0].start and test.args[0].kind == "*":
            *factors, last = test.args[0].args
            if not last.args and any(part.kind in ("call", "**") for factor in factors for part in factor.walk()):
                rest = self.source[last.start : syntax.end]
                meant = f"{show(self.node('*', 0, *factors), PRODUCT)}*({rest})"
                raise self.ambiguous(test.start, meant, f"the test ({self.source[test.start : syntax.end]})")

    def too_deep(self, place: Token | Syntax) -> BadInput:
        return self.error(place, f"the formula is nested too deeply: the limit is {DEEPEST_NESTING} levels.")

    def at_operand(self) -> bool:
        return self.next.kind in _OPERANDS or (self.next.kind == "|" and not self.inside_bars and self.bar_opens())

    def strength(self) -> int:
        if self.at_operand():
            return PRODUCT
        return OR if self.next.kind == "|" and not self.inside_bars else _STRENGTHS.get(self.next.kind, -1)

    def expression(self, weakest: int = CONDITIONAL) -> Syntax:
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise self.too_deep(self.next)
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
            raise self.error(node, "'and', 'or' and 'not' (&, |, ~) join comparisons, and this is not one.")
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
        return links[0] if len(links) == 1 else self.node("&", links[0].start, *links)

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
                raise self.error(self.next, "an operator is missing before this. For a product, write '*'.")
            factors.append(self.signed())
            if factors[-2].kind == "inverse":
                top = show(self.node("*", left.start, *factors[:-2]))
                bottom, last = show(factors[-2].args[0], POWER), show(factors[-1], POWER)
                raise self.ambiguous(left.start, f"({top}/{bottom})*{last}", f"{top}/({bottom}*{last})")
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
                base = self.node("**", sign.start, base, self.atom())
            elif self.next.kind == "!":
                raise self.error(self.next, "this is ambiguous: a double factorial is not read. Did you mean (k!)!?")
            else:
                base = self.node("call", sign.start, base, text="factorial")
        return self.power(base, sign.start) if self.next.kind == "**" else base

    def power(self, base: Syntax, start: int) -> Syntax:
        sign, first = self.take(), self.position
        exponent = self.expression(SIGN)
        if sign.text == ".^" and exponent.kind == "**" and self.tokens[first + 1].text == ".^":  # MATLAB goes leftward
            left, (middle, right) = show(base, ATOM), (show(arg, ATOM) for arg in exponent.args)
            raise self.ambiguous(start, f"({left}**{middle})**{right}", f"{left}**({middle}**{right})")
        whole, glued = self.node("**", start, base, exponent), self.at_operand()
        if self.last.kind in CLOSERS.values() or not (self.may_go_on(base) if glued else self.may_divide(whole)):
            return whole
        rest = ("*" if glued else self.take().kind) + show(self.expression(SIGN), POWER)
        raise self.ambiguous(start, f"{show(base, ATOM)}**({show(exponent)}{rest})", f"({show(whole)}){rest}")

    def may_go_on(self, base: Syntax) -> bool:
        """Could the next operand be part of the exponent? So in e^2x and x^2y; not in x^2(1-x) or x^2y^2."""
        plain = self.tokens[self.position + 1].kind not in ("**", "superscript", *CLOSERS)
        if self.next.start == self.last.end:
            return base.kind == "number" or base.text == "e" or (self.next.kind == "name" and plain)
        return base.text == "e" and self.last.kind == "number" and plain

    def may_divide(self, power: Syntax) -> bool:
        """Could a division by a number be part of the exponent? So in x^1/2 and e^-x^2/2."""
        base, exponent = power.args
        if self.next.kind != "/" or self.tokens[self.position + 1].kind != "number" or base.kind == "number":
            return False
        return show(exponent) in ("1", "-1") or (base.text == "e" and exponent.kind == "negate")

    def atom(self) -> Syntax:
        token = self.take()
        if token.kind in ("number", "constant", "text"):
            return self.node(token.kind, token.start, text=token.text)
        if token.kind == "name":
            return self.name(token)
        if token.kind == "√":
            root = self.node("call", token.start, self.expression(SIGN), text="sqrt")
            if self.at_operand() and self.last.kind not in CLOSERS.values():
                inner, rest = show(root.args[0]), show(self.expression(SIGN), POWER)
                raise self.ambiguous(token.start, f"sqrt({inner}*{rest})", f"sqrt({inner})*{rest}")
            return root
        if token.kind not in (*CLOSERS, "|"):
            found = "the formula ends" if token.kind == "end" else f"'{token.text}' stands"
            raise self.error(token, f"{found} where a number, a name or '(' is needed.")
        outer, self.inside_bars = self.inside_bars, token.kind == "|"
        inner_node = self.expression()
        self.expect(CLOSERS.get(token.kind, "|"), token)
        self.inside_bars = outer
        if token.kind == "|":
            return self.node("call", token.start, inner_node, text="abs")
        return inner_node._replace(start=token.start, end=self.last.end)

    def _power_of_call(self, i: int) -> int:
        """The number of tokens in the exponent of sin^2(x) or sin²(x) at token i; else 0."""
        kinds = [token.kind for token in self.tokens[i + 1 : i + 6]]
        name = self.tokens[i].text
        if table.lookup(name) and name not in self.declared and name.lower() not in _STATISTICS:
            for pattern in (["**", "number", "("], ["superscript", "(", "number", ")", "("]):
                if kinds[: len(pattern)] == pattern:
                    return len(pattern) - 1
        return 0

    def name(self, token: Token) -> Syntax:
        name, function = token.text, table.lookup(token.text)
        is_value = name in self.declared or name in self.bare or name in ("pi", "e")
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
            if function and name not in self.declared and name.lower() not in _ALSO_VALUES and self.at_operand():
                raise self.error(token, f"the argument of {name} needs parentheses: write {name}(...).")
            if name not in self.declared and (glued := _GLUED.fullmatch(name)):
                message = f"'{name}' is ambiguous. Write {glued[1]}({glued[2]}), or declare it with --vars or --param."
                raise self.error(token, message)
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
            raise self.error(token, unknown_function(name))
        return self.node("name", token.start, text=name)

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

    def call(self, token: Token, function: table.Function) -> Syntax:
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
