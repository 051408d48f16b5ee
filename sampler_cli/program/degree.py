"""Degree analysis: whether a tree is a polynomial in some of its variables, whatever the others are."""

import math
from collections.abc import Set

from sampler_cli.program import axes, tree
from sampler_cli.program.elementary import EITHER, TRUSTED, WHERE, absolute, times_log
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import Node


def degree(root: Node, names: Set[str]) -> float:
    """An upper bound on its total degree in these variables; inf if it is not seen to be a polynomial."""
    degrees: dict[Node, float] = {}
    for node in in_order([root], lambda node: () if names.isdisjoint(node.names) else node.args):
        if names.isdisjoint(node.names):
            degrees[node] = 0
        else:
            degrees[node] = _degree(node, degrees) if node.op else 1
    return degrees[root]


def _degree(node: Node, degrees: dict[Node, float]) -> float:
    op, of_args = node.op, [degrees[arg] for arg in node.args]
    assert op
    if op in (tree.ADD, axes.SUM) or op.name == "gather" or (op is WHERE and not of_args[0]):
        return max(of_args)
    if op in (tree.MULTIPLY, times_log):
        return sum(of_args)
    if op is TRUSTED or (op is tree.DIVIDE and not of_args[1]):
        return of_args[0]
    if op is EITHER:
        return min(of_args)
    if op is tree.POWER and (power := float(node.args[1].value)) > 0 and power.is_integer():
        base = node.args[0]
        return power * degrees[base.args[0] if base.op is absolute and power % 2 == 0 else base]
    return math.inf
