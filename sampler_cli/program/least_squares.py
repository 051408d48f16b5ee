"""A sum of squared residuals over many rows of data, as a sum of a few squares.

If each residual is a row of A times z, for a few varying nodes z, then the sum is |Rz|**2, where A = QR. That costs
nothing for further rows. Its bounds are tight too, which they are not where each row is bounded on its own.
"""

from typing import Any

import numpy as np

from sampler_cli.program import tree
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import ONE, Node

# With more nodes, the squares would be more steps than the rows are work.
MOST_NODES = 5

Linear = dict[Node, Any]  # nodes without an axis, each with a number or a column that multiplies it


def as_few_squares(square: Node) -> Node | None:
    """The sum of a node over its axis, if it is such a square. The residual may be divided by a common scale."""
    if square.op is not tree.POWER or square.args[1].value != 2:
        return None
    residual, scale = square.args[0], ONE
    if residual.op is tree.DIVIDE and not residual.args[1].axis:
        residual, scale = residual.args
    linear = linear_parts(residual)
    if not linear or len(linear) > MOST_NODES or square.width <= 2 * len(linear):
        return None
    nodes = sorted(linear, key=lambda node: node is ONE)
    matrix = np.column_stack([np.broadcast_to(linear[node], square.width) for node in nodes])
    if not np.isfinite(matrix).all():
        return None
    rows = [
        tree.add(*(node * float(entry) for node, entry in zip(nodes, row, strict=True))) for row in _triangle(matrix)
    ]
    return tree.add(*((row / scale) ** 2 for row in rows))


def _triangle(matrix: Any) -> Any:
    """R, with what is only the rounding of a zero set to zero: dependent columns must leave a flat direction flat."""
    triangle = np.linalg.qr(matrix, mode="r")
    noise = 8 * np.finfo(float).eps * np.abs(triangle).max(axis=0)
    return np.where(np.abs(triangle) > noise, triangle, 0.0)


def linear_parts(root: Node) -> Linear | None:
    """The node as a sum of such products, if it is one."""
    found: dict[Node, Linear] = {}
    for node in in_order([root], lambda node: node.args if node.axis else ()):
        args = [found[arg] for arg in node.args] if node.axis else []
        varying = [i for i, arg in enumerate(node.args) if arg.names]
        if not node.names:
            found[node] = {ONE: node.value}
        elif not node.axis:
            coefficient, rest = tree.split_coefficient(node)
            found[node] = {rest: coefficient}
        elif node.op is tree.ADD:
            found[node] = {key: sum(arg.get(key, 0.0) for arg in args) for arg in args for key in arg}
        elif (
            node.op in (tree.MULTIPLY, tree.DIVIDE)
            and len(varying) == 1
            and (node.op is tree.MULTIPLY or varying == [0])
        ):
            factor = node.op.point(*(1.0 if arg.names else arg.value for arg in node.args))
            found[node] = {key: column * factor for key, column in args[varying[0]].items()}
        else:
            return None
    return found[root]
