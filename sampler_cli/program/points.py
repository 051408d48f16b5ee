"""The values of trees at points, through numexpr.

numexpr gets only text that we generate: our own operand names, float literals and full parentheses.
What it lacks is left to NumPy and SciPy, so a tree becomes a short list of steps.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numexpr
import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.program import tree
from sampler_cli.program.elementary import EITHER
from sampler_cli.program.tree import ALL_ROWS, Node

# Well inside numexpr's limits of 63 inputs, about 245 constants and 200 levels of parentheses.
MOST_INPUTS = 24
LONGEST_TEXT = 700
MOST_OPERANDS = 12
# Points times rows evaluated at once: small enough for the processor's cache.
CHUNK = 2**16

_SMALL_POWERS = {2.0: "({0}*{0})", 3.0: "({0}*{0}*{0})", -1.0: "(1.0/{0})"}
_NAN = tree.constant(np.nan)

Step = Callable[[dict[Node, Any]], Any]


class Points:
    """Evaluates trees on arrays, one per variable. Safe to call from several threads."""

    def __init__(self, roots: Sequence[Node], names: Sequence[str]) -> None:
        self._roots, self._variables = roots, [tree.variable(name) for name in names]
        self._columns = [node for node in tree.in_order(roots) if node.rows and not node.op]
        self.rows = max((node.rows for node in self._columns), default=0)
        self._local = threading.local()  # a compiled numexpr program must not be shared between threads

    def __call__(self, *columns: Array, kept: Mapping[int, Array] = ALL_ROWS) -> list[Array]:
        if not hasattr(self._local, "plan"):
            self._local.plan = _Plan(self._roots)
        with np.errstate(all="ignore"):
            if not self.rows:
                return self._evaluate(columns, {})
            data = {node: node.value[kept.get(node.rows, slice(None))] for node in self._columns}
            step, flat = max(1, CHUNK // max(map(len, data.values()))), [column.reshape(-1, 1) for column in columns]
            chunks = [[column[i : i + step] for column in flat] for i in range(0, max(1, len(flat[0])), step)]
            results = [self._evaluate(chunk, data) for chunk in chunks]
        return [np.concatenate(parts).reshape(columns[0].shape) for parts in zip(*results, strict=True)]

    def _evaluate(self, columns: Sequence[Array], data: dict[Node, Array]) -> list[Array]:
        shape = columns[0].shape
        values = self._local.plan.run(data | dict(zip(self._variables, columns, strict=True)))
        return [value if np.shape(value) == shape else np.broadcast_to(value, shape) for value in values]


class _Plan:
    """The steps that compute some trees, in order."""

    def __init__(self, roots: Sequence[Node]) -> None:
        self.roots = roots
        self.steps: dict[Node, Step] = {}
        self.texts: dict[Node, tuple[str, dict[str, Node]]] = {}  # numexpr text not yet compiled, and its inputs
        self.labels: dict[Node, str] = {}
        for node in tree.in_order(roots, lambda node: node.args[:1] if node.op is EITHER else node.args):
            if node.op is EITHER:
                self.compile(node.args[0])
                self.steps[node] = _fallback(*node.args)
            elif node.op and node.op.numexpr:
                self.texts[node] = self.inline(node)
            elif node.op:
                for arg in node.args:
                    self.compile(arg)
                self.steps[node] = _call(node.op.point, node.args)
        for root in roots:
            self.compile(root)

    def run(self, values: dict[Node, Any]) -> list[Any]:
        for node, step in self.steps.items():
            if node not in values:
                values[node] = step(values)
        return [values.get(root, root.value) for root in self.roots]

    def operand(self, node: Node) -> tuple[str, dict[str, Node]]:
        if node.is_number and np.isfinite(node.value):
            return f"({float(node.value)!r})", {}
        label = self.labels.setdefault(node, f"a{len(self.labels)}")
        return self.texts.get(node, (label, {label: node}))

    def inline(self, node: Node) -> tuple[str, dict[str, Node]]:
        """The text of a node, after giving steps of their own to operands that are too big or the same in each row."""
        assert node.op and node.op.numexpr
        args, template = list(node.args), node.op.numexpr
        while len(args) > MOST_OPERANDS:
            head = Node(node.op, tuple(args[:MOST_OPERANDS]))
            self.texts[head] = self.inline(head)
            args[:MOST_OPERANDS] = [head]
        if node.op is tree.POWER:
            template = _SMALL_POWERS.get(float(args[1].value), template)
        elif len(template) == 1:
            template = f"({template.join(f'{{{i}}}' for i in range(len(args)))})"
        for arg in args:
            if node.rows and not arg.rows:
                self.compile(arg)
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
            self.steps[node] = _call(program, [inputs[label] for label in program.input_names])


def _call(function: Callable[..., Any], args: Sequence[Node]) -> Step:
    return lambda values: function(*[values.get(arg, arg.value) for arg in args])


def _fallback(first: Node, second: Node) -> Step:
    """The second way is compiled and run only if the first fails somewhere."""
    plans: list[_Plan] = []

    def step(values: dict[Node, Any]) -> Any:
        value = values.get(first, first.value)
        if not np.isnan(value).any():
            return value
        if not plans:
            plans.append(_Plan([second]))
        return EITHER.point(value, plans[0].run(values)[0])

    return step
