"""Questions that the guards ask of a tree: how a part was typed, and what kind of thing it is."""

from collections.abc import Iterator

from sampler_cli.formula.syntax import Syntax, show

# Calls that are factors of densities, and seldom stand in an exponent or under a root.
_COUNTING = ("factorial", "gamma", "beta", "binomial", "choose", "comb", "binom")


def is_open(node: Syntax) -> bool:
    """Whether nothing marks its end, so that what follows might be meant as more of it."""
    return not node.bracketed or node.symbol == "fraction"


def is_run(node: Syntax, kind: str) -> bool:
    """Whether it is a sum or a product, as `kind` says, with no brackets of its own."""
    return node.kind == kind and not node.bracketed


def is_number(node: Syntax, *values: float) -> bool:
    return node.kind == "number" and (not values or float(node.text) in values)


def unsigned(node: Syntax) -> Syntax:
    return node.args[0] if node.kind in ("negate", "inverse") and not node.bracketed else node


def factors(node: Syntax) -> tuple[Syntax, ...]:
    """Those of a term, without its sign."""
    node = unsigned(node)
    return node.args if is_run(node, "*") else (node,)


def right_edge(node: Syntax) -> Iterator[Syntax]:
    """The node and the parts that end where it does, outermost first: e^-√x, -√x, √x, x."""
    yield node
    goes_on = node.kind in ("*", "+", "negate", "inverse") or node.symbol in ("^", ".^", "√")
    if goes_on and not node.bracketed:
        yield from right_edge(node.args[-1])


def open_powers(node: Syntax) -> list[Syntax]:
    """The powers on its right edge whose exponents have no marked end."""
    powers = [part for part in right_edge(node) if part.symbol in ("^", ".^") and not part.bracketed]
    return [power for power in powers if is_open(power.args[1])]


def bare_roots(node: Syntax) -> list[Syntax]:
    return [part for part in right_edge(node) if part.symbol == "√" and not part.bracketed]


def cores(node: Syntax) -> Iterator[Syntax]:
    """What it is a product of, numbers and signs aside: -2*|x - 1|^3/b has the cores x - 1 and b."""
    if node.kind in ("*", "negate", "inverse") or (node.kind == "call" and node.text in ("abs", "sqrt")):
        for arg in node.args:
            yield from cores(arg)
    elif node.kind == "**" and is_number(node.args[1]):
        yield from cores(node.args[0])
    elif not is_number(node):
        yield node


def recurs(node: Syntax, other: Syntax) -> bool:
    """Whether one of its cores is a part of `other`."""
    wanted = list(cores(node))
    kinds = {core.kind for core in wanted}
    return not {show(core) for core in wanted}.isdisjoint(show(part) for part in other.walk() if part.kind in kinds)


def is_exponential(node: Syntax) -> bool:
    """Whether it is exp(...), a power with a name in its exponent, or one of R's densities."""
    node = unsigned(node)
    if node.kind == "**":
        return any(part.kind in ("name", "index") for part in node.args[1].walk())
    return node.kind == "call" and (node.text == "exp" or node.text.startswith("d"))


def is_normalizer(node: Syntax) -> bool:
    """Whether it holds a factorial or its kin, or the root of a multiple of pi."""
    calls = [part for part in node.walk() if part.kind == "call"]
    under_roots = [part.text for call in calls if call.text == "sqrt" for part in call.walk()]
    return "pi" in under_roots or any(call.text in _COUNTING for call in calls)


def is_subject(node: Syntax) -> bool:
    """Whether it is what a test of a range compares: 2, -a, x, x^2, |x - 1| or a radius."""
    node = unsigned(node)
    if node.kind == "**":
        return is_number(node.args[1]) and is_subject(node.args[0])
    return not node.args or node.kind == "index" or node.text in ("abs", "sqrt")
