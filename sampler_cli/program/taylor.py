"""The second-order Taylor expansion of a tree in some of its variables z, for any value of the others, t.

A tree is a sum of terms g(a, b, ...), perhaps over an axis, whose *predictors* a, b, ... are linear in z. By the chain
rule its Hessian is made of Gram matrices of the predictors' coefficients. Where t enters those only as a factor, the
sums over data are taken once, here, and the cost at each t does not grow with the data.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.program import axes, tree
from sampler_cli.program.degree import degree
from sampler_cli.program.derivatives import derivative
from sampler_cli.program.elementary import EITHER, TRUSTED
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import ONE, ZERO, Axis, Node

# Multiplying out stops here, since each product is a column as long as the data.
MOST_PRODUCTS = 64

Separated = dict[Node, Any]  # a sum of functions of t, each times a number or a column


class Entry(NamedTuple):
    """At each place of an axis, node(t) times the product of the columns is a part of the derivative by z[i], z[j].

    An index of -1 stands for no derivative. Each pair of unlike indices is given once.
    """

    i: Any
    j: Any
    node: Node
    columns: tuple[Any, ...]
    size: int  # of the axis


def substituted(root: Node, rule: Callable[[Node], Node | None]) -> Node:
    """With every outermost part replaced for which the rule gives a node."""
    done: dict[Node, Node] = {}

    def below(node: Node) -> Sequence[Node]:
        if replacement := rule(node):
            done[node] = replacement
        return () if replacement else node.args

    for node in in_order([root], below):
        if node not in done:
            args = tuple(done[arg] for arg in node.args)
            build = tree.add if node.op is tree.ADD else tree.multiply if node.op is tree.MULTIPLY else node.op
            done[node] = build(*args) if build and args != node.args else node
    return done[root]


def outermost(roots: Sequence[Node], wanted: Callable[[Node], object]) -> list[Node]:
    return [node for node in in_order(roots, lambda node: () if wanted(node) else node.args) if wanted(node)]


def is_element(node: Node) -> bool:
    """Whether it is a variable, or elements of one."""
    return bool(node.names) and (node.op is None or node.op.name == "gather")


def _is_local(root: Node, names: Set[str]) -> bool:
    """Whether these variables go through no reduction over an axis."""
    return not any(node.op and node.op.axis is axes.no_axis and node.names & names for node in in_order([root]))


class Term:
    """`body`, summed over `axis` if there is one."""

    def __init__(self, body: Node, axis: Axis | None, names: Set[str]) -> None:
        self.body = body
        self.size = axis.size if axis else 1
        self.elements = [node for node in outermost([body], is_element) if node.names <= names]
        self.predictors = outermost([body], lambda node: node.names & names and degree(node, names) == 1)
        self.is_local = _is_local(body, names)

    @cached_property
    def _derivatives(self) -> tuple[list[Node], dict[tuple[int, int], Node]]:
        """A variable for each predictor, and the derivatives of the body by pairs of those."""
        stand_ins = [tree.variable(f"predictor {r}") for r in range(len(self.predictors))]
        found = {(-1, -1): substituted(self.body, dict(zip(self.predictors, stand_ins, strict=True)).get)}
        for r, stand_in in enumerate(stand_ins):
            found[r, -1] = derivative(found[-1, -1], stand_in)
            found |= {(r, s): derivative(found[r, -1], stand_ins[s]) for s in range(r + 1)}
        return stand_ins, found

    @cached_property
    def _coefficients(self) -> list[list[tuple[Node, Node, Any]]]:
        """For each predictor: an element, and a function of t and a column whose product multiplies it."""
        stand_ins = {element: tree.variable(f"element {k}") for k, element in enumerate(self.elements)}
        linear = [substituted(predictor, stand_ins.get) for predictor in self.predictors]
        return [
            [
                (element, node, column)
                for element, stand_in in stand_ins.items()
                for node, column in separated(derivative(predictor, stand_in)).items()
            ]
            for predictor in linear
        ]

    def expansion(self, centre: Array | None, positions: Mapping[str, Array]) -> Iterator[Entry]:
        """About z = centre, or else about any z. `positions` says where in z each variable's elements are."""
        index = {element: place_of(element, positions) for element in self.elements}
        at_centre = {each: tree.constant(centre[i], each.axis) for each, i in index.items() if centre is not None}
        stand_ins, derivatives = self._derivatives
        values = {new: substituted(old, at_centre.get) for new, old in zip(stand_ins, self.predictors, strict=True)}
        features = [[(index[element], *rest) for element, *rest in each] for each in self._coefficients]
        features.append([(-1, ONE, 1.0)])
        for (r, s), slope in derivatives.items():
            for weight, column in separated(substituted(slope, values.get)).items():
                for f, (i, first, left) in enumerate(features[r]):
                    weighted = column * left
                    for g, (j, second, right) in enumerate(features[s][: f + 1] if r == s else features[s]):
                        both_ways = 1.0 if (r, f) == (s, g) else 1.0 + (i == j)
                        yield Entry(i, j, tree.multiply(weight, first, second), (weighted, right, both_ways), self.size)


def place_of(element: Node, positions: Mapping[str, Array]) -> Any:
    """Its index in z, or one for each place of its axis."""
    index = positions[min(element.names)]
    if element.op:
        index = element.op.point(index)
    return index if element.axis else int(index[0])


def split_terms(root: Node, names: Set[str]) -> tuple[list[Term], Node]:
    """The terms that depend on these variables, and the sum of the others."""
    terms, others = [], []
    stack: list[tuple[Node, Node, Axis | None]] = [(one_way(root, names), ONE, None)]
    while stack:
        node, scale, axis = stack.pop()
        varying = [arg for arg in node.args if arg.names & names]
        # A sum over an axis takes its factors inside, since a term can have only one axis and no sum.
        inner = varying if len(varying) == 1 else [arg for arg in varying if not _is_local(arg, names)]
        if not (node.names | scale.names) & names:
            others.append(axes.total(scale * node, axis) if axis else scale * node)
        elif node.op is tree.ADD and varying:
            stack += [(arg, scale, axis) for arg in node.args]
        elif node.op is axes.SUM and varying and not axis:
            stack.append((node.args[0], scale, node.args[0].axis))
        elif node.op is tree.MULTIPLY and len(inner) == 1:
            stack.append((inner[0], tree.multiply(scale, *(arg for arg in node.args if arg not in inner)), axis))
        elif node.op is tree.DIVIDE and varying == [node.args[0]]:
            stack.append((varying[0], scale / node.args[1], axis))
        else:
            terms.append(Term(scale * node, axis, names))
    return terms, tree.add(*others)


def one_way(root: Node, names: Set[str]) -> Node:
    """Where there are two ways to a value and one is a polynomial, only that."""

    def rule(node: Node) -> Node | None:
        if node.op not in (EITHER, TRUSTED) or not node.names & names or degree(node, names) > 2:
            return None
        return one_way(min(node.args[: 2 if node.op is EITHER else 1], key=lambda way: degree(way, names)), names)

    return substituted(root, rule)


def separated(root: Node) -> Separated:
    """The tree with its data apart from its variables, or else whole."""
    found: dict[Node, Separated] = {}
    arithmetic = (tree.ADD, tree.MULTIPLY, tree.DIVIDE, tree.POWER)
    for node in in_order([root], lambda node: node.args if node.axis and node.op in arithmetic else ()):
        if not node.names:
            found[node] = {} if node is ZERO else {ONE: node.value}
            continue
        parts = _combined(node, [found[arg] for arg in node.args]) if node.axis and node.op in arithmetic else None
        gains = parts is not None and (len(parts) < 2 or not any(part.axis for part in parts))
        found[node] = parts if parts is not None and gains else {node: 1.0}
    return found[root]


def _combined(node: Node, args: list[Separated]) -> Separated | None:
    if node.op is tree.ADD:
        return _collected([pair for arg in args for pair in arg.items()])
    if node.op is not tree.MULTIPLY:
        base, power = (args[1], -1.0) if node.op is tree.DIVIDE else (args[0], float(node.args[1].value))
        if len(base) == 1 and power.is_integer():
            powers = [{part**power: column**power for part, column in base.items()}]
        elif power == 2:
            powers = [base, base]
        else:
            return None
        args = [args[0], *powers] if node.op is tree.DIVIDE else powers
    if np.prod([float(len(arg)) for arg in args]) > MOST_PRODUCTS:
        return None
    return reduce(lambda a, b: _collected([(p * q, a[p] * b[q]) for p in a for q in b]), args)


def _collected(pairs: list[tuple[Node, Any]]) -> Separated:
    total: Separated = {}
    for node, column in pairs:
        total[node] = total[node] + column if node in total else column
    return total
