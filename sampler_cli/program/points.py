"""The results of a program at points, through numexpr.

numexpr gets only text that we generate: our own operand names, float literals and full parentheses. Steps that have
one user are fused into it. What numexpr lacks is left to NumPy and SciPy.
"""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numexpr
import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.program import axes, tree
from sampler_cli.program.elementary import EITHER, exp
from sampler_cli.program.least_squares import linear_parts
from sampler_cli.program.order import in_order
from sampler_cli.program.program import KEEP_ALL, Kept, Program
from sampler_cli.program.tree import Node

# Well inside numexpr's limits of 63 inputs, about 245 constants and 200 levels of parentheses.
MOST_INPUTS = 24
LONGEST_TEXT = 700
MOST_OPERANDS = 12
# numexpr computes a repeated part once, but is slow to find that a long one repeats.
LONGEST_REPEATED = 60
# Points times the width of an axis evaluated at once: small enough for the processor's cache.
CHUNK = 2**16
# With fewer, a call of NumPy costs more than it saves.
FEWEST_PREDICTORS, FEWEST_ROWS = 3, 64

_SMALL_POWERS = {2.0: "({0}*{0})", 3.0: "({0}*{0}*{0})", -1.0: "(1.0/{0})"}
_NAN = tree.constant(np.nan)

Values = dict[Node, Any]
Kernel = tuple[Callable[..., Any], Sequence[Node]]  # a function, and the nodes whose values it takes


class Points:
    """The value of each root, given an array for each input. Safe to call from several threads."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._local = threading.local()  # a compiled numexpr program must not be shared between threads

    def __call__(self, *inputs: Array, kept: Kept = KEEP_ALL) -> list[Array]:
        program = self.program
        if not hasattr(self._local, "plan"):
            self._local.plan = _Plan(program.roots)
        data = {node: node.value[kept[node.axis]] for node in program.columns if node.axis and node.axis in kept}

        def read(arrays: Sequence[Array]) -> list[Array]:
            values = data | dict(zip(program.inputs, arrays, strict=True))
            self._local.plan.run(values)
            return [values.get(root, root.value) for root in program.roots]

        with np.errstate(all="ignore"):
            if program.axes:
                return program.in_chunks(read, inputs, max(1, CHUNK // program.width(kept)))
            shape = inputs[0].shape
            return [value if np.shape(value) == shape else np.broadcast_to(value, shape) for value in read(inputs)]


def _first_ways(node: Node) -> Sequence[Node]:
    return node.args[:1] if node.op is EITHER else node.args


def _weighted_sum(node: Node) -> Kernel | None:
    """A sum of values times a column of data needs no array of the products."""
    if node.op is not axes.SUM or node.args[0].op is not tree.MULTIPLY:
        return None
    *factors, column = node.args[0].args
    if column.names:
        return None
    return lambda a, b: np.vecdot(a, b)[..., None], [tree.multiply(*factors), column]


def _matrix_product(node: Node) -> Kernel | None:
    """A linear predictor is its coefficients times a matrix of data."""
    linear = linear_parts(node) if node.axis and node.op in (tree.ADD, tree.MULTIPLY) and len(node.names) > 2 else None
    if not linear or len(linear) < FEWEST_PREDICTORS or node.width < FEWEST_ROWS:
        return None
    matrix = np.array([np.broadcast_to(column, node.width) for column in linear.values()])
    return lambda *coefficients: np.concatenate(np.broadcast_arrays(*coefficients), -1) @ matrix, list(linear)


def _own_kernel(node: Node) -> Kernel | None:
    """What NumPy does better over many rows of data. Its exponential is vectorised, and numexpr's is not."""
    if node.op is exp and node.width >= FEWEST_ROWS:
        return np.exp, node.args
    return _matrix_product(node) or _weighted_sum(node)


class _Plan:
    """The kernels that compute some trees, in order. Second ways are compiled only once a first way has failed."""

    def __init__(self, roots: Sequence[Node]) -> None:
        self.kernels: dict[Node, Kernel] = {}
        self.texts: dict[Node, tuple[str, dict[str, Node]]] = {}  # numexpr text not yet compiled, and its inputs
        self.labels: dict[Node, str] = {}
        self.schedules: dict[Node, list[Node]] = {}
        self.own = cache(_own_kernel)
        nodes = in_order(roots, self.operands)
        shared = self.shared(nodes, roots)
        uses = Counter(arg for node in nodes for arg in self.operands(node))
        for node in nodes:
            if self.fuses(node):
                self.texts[node] = self.inline(node)
                if node in shared or (uses[node] > 1 and len(self.texts[node][0]) > LONGEST_REPEATED):
                    self.compile(node)
            elif node.op:
                self.kernels[node] = self.own(node) or (node.op.point, _first_ways(node))

    def fuses(self, node: Node) -> bool:
        return bool(node.op and node.op.numexpr and not self.own(node))

    def operands(self, node: Node) -> Sequence[Node]:
        kernel = self.own(node) if node.op else None
        return kernel[1] if kernel else _first_ways(node)

    def shared(self, nodes: list[Node], roots: Sequence[Node]) -> set[Node]:
        """The nodes that need an array of their own. Within one kernel, numexpr itself computes a part only once."""
        kernel_of = {root: root for root in roots}
        for node in reversed(nodes):
            for arg in self.operands(node):
                fuses = self.fuses(node) and self.fuses(arg) and arg.axis == node.axis
                if not fuses or kernel_of.setdefault(arg, kernel_of[node]) is not kernel_of[node]:
                    kernel_of[arg] = arg
        return {node for node, kernel in kernel_of.items() if kernel is node}

    @cached_property
    def second_ways(self) -> "_Plan":
        return _Plan([node.args[1] for node in self.kernels if node.op is EITHER])

    def run(self, values: Values, root: Node | None = None) -> None:
        """Add to the values: all that the plan computes, or only what one root needs."""
        if root and root not in self.schedules:
            needed = in_order([root], lambda node: self.kernels[node][1] if node in self.kernels else ())
            self.schedules[root] = [node for node in needed if node in self.kernels]
        for node in self.schedules[root] if root else self.kernels:
            if node not in values:
                function, args = self.kernels[node]
                operands = [values.get(arg, arg.value) for arg in args]
                values[node] = self.either(node, values, *operands) if node.op is EITHER else function(*operands)

    def either(self, node: Node, values: Values, first: Any) -> Any:
        if not np.isnan(first).any():
            return first
        second = node.args[1]
        if node.width < FEWEST_ROWS or first.ndim < 2:
            self.second_ways.run(values, second)
            return EITHER.point(first, values.get(second, second.value))
        # Over many rows of data, only the points that need it go the slower way.
        failed, result = np.isnan(first).any(-1), first.copy()
        some = {part: value[failed] if np.ndim(value) == 2 else value for part, value in values.items()}
        self.second_ways.run(some, second)
        result[failed] = EITHER.point(first[failed], some.get(second, second.value))
        return result

    def operand(self, node: Node) -> tuple[str, dict[str, Node]]:
        if node.is_number and np.isfinite(node.value):
            return f"({float(node.value)!r})", {}
        label = self.labels.setdefault(node, f"a{len(self.labels)}")
        return self.texts.get(node, (label, {label: node}))

    def inline(self, node: Node) -> tuple[str, dict[str, Node]]:
        """The text of a node, after giving kernels of their own to operands that would make it too long."""
        assert node.op and node.op.numexpr
        args, template = list(node.args), node.op.numexpr
        while len(args) > MOST_OPERANDS:
            head = Node(node.op, tuple(args[:MOST_OPERANDS]), axis=node.axis)
            self.texts[head] = self.inline(head)
            args[:MOST_OPERANDS] = [head]
        if node.op is tree.POWER:
            template = _SMALL_POWERS.get(float(args[1].value), template)
        elif len(template) == 1:
            template = f"({template.join(f'{{{i}}}' for i in range(len(args)))})"
        waiting = sorted(args, key=lambda arg: len(self.operand(arg)[0]))
        while True:  # at worst until every operand is a name
            operands = [self.operand(arg) for arg in args]
            text = template.format(*(text for text, _ in operands))
            inputs = {label: source for _, used in operands for label, source in used.items()}
            if not waiting or (len(text) <= LONGEST_TEXT and len(inputs) <= MOST_INPUTS):
                return text, inputs | ({"nan": _NAN} if "nan" in template else {})
            self.compile(waiting.pop())

    def compile(self, node: Node) -> None:
        if node in self.texts:
            text, inputs = self.texts.pop(node)
            # Its optimiser changes results: x/49.0 becomes a product, and floor(x/49.0) is then 0 at 49.
            program = numexpr.NumExpr(text, sanitize=False, optimization="none", truediv=True)  # inputs are float64
            self.kernels[node] = (program, [inputs[label] for label in program.input_names])
