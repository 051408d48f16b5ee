"""Text to a formula: its statements, their trees, and the checks that need a whole tree."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from sampler_cli.errors import BadInput
from sampler_cli.formula.grammar import DEEPEST_NESTING, TOO_DEEP, Parser
from sampler_cli.formula.guards import refuse_ambiguity
from sampler_cli.formula.statements import Statement, split
from sampler_cli.formula.syntax import ATOM, CONDITIONAL, Syntax, error_at, show
from sampler_cli.functions import table

LONGEST_FORMULA = 200_000  # characters


@dataclass(frozen=True)
class Formula:
    source: str
    syntax: Syntax  # of the last statement
    arguments: tuple[str, ...]  # named by a head such as f(x) =
    definitions: tuple[tuple[str, Syntax], ...] = ()
    declared: frozenset[str] = frozenset()  # the names that it was told are values

    def walk(self) -> Iterator[Syntax]:
        """Every node of every statement, in order."""
        for _, syntax in self.definitions:
            yield from syntax.walk()
        yield from self.syntax.walk()

    @cached_property
    def names(self) -> list[str]:
        """Those of values that it does not define, in order of first use."""
        defined = dict(self.definitions)
        used = (node.text for node in self.walk() if node.kind in ("name", "index"))
        return [name for name in dict.fromkeys(used) if name not in defined]

    @property
    def text(self) -> str:
        """All statements as they were understood. It reads back to the same meaning."""
        text = self._text(explicit=False)
        if "".join(text.split()) == "".join(self.source.replace("^", "**").split()):
            return text
        try:
            parse(text, self.declared, {node.text for node in self.walk() if node.kind == "index"})
        except BadInput:  # as x**3/2 would be, for x³/2
            return self._text(explicit=True)
        return text

    def _text(self, explicit: bool) -> str:
        def shown(syntax: Syntax) -> str:
            return show(syntax, ATOM if explicit and syntax.bracketed else CONDITIONAL, explicit)

        definitions = [f"{name} = {shown(syntax)}" for name, syntax in self.definitions]
        return "; ".join([*definitions, shown(self.syntax)])

    def error(self, node: Syntax, message: str) -> BadInput:
        return error_at(self.source, node.start, node.end, message)


def parse(source: str, declared: Collection[str] = (), indexed: Collection[str] = ()) -> Formula:
    """`declared` are the names known to be values, so that `a(b)` is a product. Only the `indexed` take `a[b]`."""
    if len(source) > LONGEST_FORMULA:
        raise BadInput(f"the formula has {len(source):,} characters, and the limit is {LONGEST_FORMULA:,}.")
    known = frozenset([*declared, *indexed])
    statements = split(source, known)
    defined = [statement.name for statement in statements[:-1]]
    arguments = statements[-1].arguments or ()
    tokens = [token for statement in statements for token in statement.tokens]
    parser = Parser(source, tokens, {*known, *arguments, *defined}, indexed)
    trees = [parser.statement() for _ in statements]
    _check_order(source, statements, trees)
    for tree in trees:
        _check_depth(source, tree)
        _check_labels(source, tree)
        refuse_ambiguity(source, tree, parser.declared)
    definitions = tuple(zip(defined, trees, strict=False))
    return Formula(source, trees[-1], arguments, definitions, known.union(arguments))


def _check_depth(source: str, tree: Syntax) -> None:
    """A run of postfix signs nests without any bracket, so the grammar's own count misses it."""
    level = [tree]
    for _ in range(2 * DEEPEST_NESTING):
        level = [arg for node in level for arg in node.args]
        if not level:
            return
    raise error_at(source, level[0].start, level[0].end, TOO_DEEP)


def _check_labels(source: str, tree: Syntax) -> None:
    operands = [arg for node in tree.walk() if node.kind not in ("==", "!=", "index") for arg in node.args]
    for node in (tree, *operands):
        if node.kind == "text":
            message = "text in quotes is a label, for use as in arm == 'new' or theta['A']."
            raise error_at(source, node.start, node.end, message)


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
    assert function
    return parse(function.definition, function.parameters)
