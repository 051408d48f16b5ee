"""Derivatives of trees, as further trees. Both passes use the one rule that each operation has.

The forward pass gives the derivative of every node by one variable, which is what the mean-value form needs of
inner nodes. The reverse pass gives the derivatives of one root by every variable, for a few times the root's cost.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from sampler_cli.program import axes, interval, tree
from sampler_cli.program.elementary import EITHER, TRUSTED, choose, either
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import ONE, ZERO, Node, Op

# The derivative of a step function: zero at points, and unbounded over an interval in which it steps.
JUMP = Op("jump", np.zeros_like, interval.jump, None, "(0.0*{0})")


def _jump(node: Node) -> Node:
    return JUMP(node.op.steps(node)) if node.op and node.op.steps else ZERO


def derivatives(roots: Iterable[Node], variable: Node) -> dict[Node, Node]:
    """The derivative of every node that depends on a variable, which must have no axis."""
    slopes = {variable: ONE}
    for node in in_order(roots, lambda node: node.args if variable.names <= node.names else ()):
        if node.op and variable.names <= node.names:
            rule = node.op.derivative
            slope = rule(node, *(slopes.get(arg, ZERO) for arg in node.args)) if rule else ZERO
            jump = _jump(node)
            slopes[node] = slope + jump if variable.names <= jump.names else slope
    return slopes


def derivative(root: Node, variable: Node) -> Node:
    return derivatives([root], variable).get(root, ZERO)


def gradient(root: Node, variables: Sequence[Node], jumps: bool = False) -> list[Node]:
    """The derivative by each variable, or by each of its elements. With `jumps`, its bounds allow for those.

    Where the root has two ways to a value, so has the gradient: by all the first ways, or by all the second.
    """
    first = _reverse_pass(root, variables, 0, jumps)
    if not any(node.op is EITHER for node in in_order([root])):
        return first
    return list(map(either, first, _reverse_pass(root, variables, 1, jumps)))


def _reverse_pass(root: Node, variables: Sequence[Node], way: int, jumps: bool) -> list[Node]:
    def carriers(node: Node) -> list[int]:
        """The positions of the arguments through which a change reaches the node."""
        if not node.op or not node.op.derivative:
            return []
        if node.op is EITHER:
            return [way]
        return [i for i, arg in enumerate(node.args[:1] if node.op is TRUSTED else node.args) if arg.names]

    nodes = in_order([root], lambda node: [node.args[i] for i in carriers(node)])
    terms: defaultdict[Node, list[Node]] = defaultdict(list, {root: [ONE]})
    for node in reversed(nodes):
        adjoint = terms[node][0] if len(terms[node]) == 1 else tree.add(*terms[node])
        for i in carriers(node) if adjoint is not ZERO else ():
            terms[node.args[i]].append(_pulled_back(node, i, adjoint))
    if jumps:
        steps = [axes.total(step, step.axis) if step.axis else step for step in map(_jump, nodes) if step.names]
        for variable in variables:
            terms[variable] += [step for step in steps if variable.names <= step.names]
    return [tree.add(*terms[variable]) for variable in variables]


def _pulled_back(node: Node, i: int, adjoint: Node) -> Node:
    """What a node's adjoint adds to that of its argument i."""
    op, arg = node.op, node.args[i]
    assert op and op.derivative
    if op is EITHER:
        return adjoint
    if op.adjoint:
        share = op.adjoint(node, adjoint)
    else:
        share = op.derivative(node, *(adjoint if j == i else ZERO for j in range(len(node.args))))
    # In a branch that is not taken the adjoint is zero, and must stay so even if that branch has no value.
    if adjoint.traits & tree.STEPWISE and op.axis is tree.common_axis and share is not adjoint:
        share = choose(adjoint, share, ZERO)
    return axes.total(share, node.axis) if node.axis and not arg.axis else share
