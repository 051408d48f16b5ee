"""Bounds on the values of trees over intervals or boxes.

Plain interval arithmetic forgets that two appearances of x are one number. So, in one variable, each
sum, product or quotient of varying parts is also bounded by the mean-value theorem: its value at a point
of the interval, plus its bounded slope times the distance. That survives cancellation.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.program import interval, tree
from sampler_cli.program.elementary import SUM_ROWS, TRUSTED, times_log
from sampler_cli.program.interval import Interval
from sampler_cli.program.tree import ALL_ROWS, Node

# Values in one array, for the processor's cache; and in all arrays together, to bound memory.
CHUNK = 2**15
MOST_VALUES = 2**21


def _operands(node: Node) -> Sequence[Node]:
    return node.args[:1] if node.op is TRUSTED else node.args


def _can_cancel(node: Node) -> bool:
    combines = node.op in (tree.ADD, tree.MULTIPLY, tree.DIVIDE, times_log)
    return node.op is SUM_ROWS or (combines and sum(bool(arg.names) for arg in node.args) > 1)


class Bounds:
    """Bounds on trees, given an interval for each variable.

    With `centred`, there is one variable, and its arrays have two rows: intervals, and a point inside each.
    """

    def __init__(self, roots: Sequence[Node], names: Sequence[str], centred: bool = False) -> None:
        self._roots, self._variables = roots, [tree.variable(name) for name in names]
        nodes = tree.in_order(roots, _operands)
        cancelling = [node for node in nodes if centred and _can_cancel(node)]
        slopes = tree.derivatives(cancelling, names[0])
        # Each step encloses a node or, given its slope, tightens it. A node is tightened before anything uses it.
        self._steps: list[tuple[Node, Node | None]] = []
        done: set[Node] = set()
        for node in nodes:
            slope = slopes[node] if centred and _can_cancel(node) else None
            for part in tree.in_order([slope or node, node], lambda n: () if n in done else _operands(n)):
                if part.op and part not in done:
                    self._steps.append((part, None))
                done.add(part)
            if slope:
                self._steps.append((node, slope))
        self._constants = {node: interval.exact(node.value) for node in done if not node.names}
        self._rows = {node.rows for node in done} - {0}
        self.steps = len(self._steps)

    def cost(self, kept: Mapping[int, Array] = ALL_ROWS) -> int:
        """Operations per interval."""
        return 1 + sum(
            (node.op.cost if node.op else 1) * (len(kept[node.rows]) if node.rows in kept else max(1, node.rows))
            for node, _ in self._steps
        )

    def __call__(self, *variables: Interval, kept: Mapping[int, Array] = ALL_ROWS) -> list[Interval]:
        """`kept` names the rows to use, out of each set of so many rows."""
        shape, rows = variables[0].lo.shape, max((len(kept.get(rows, range(rows))) for rows in self._rows), default=0)
        step = max(1, min(CHUNK // max(1, rows), MOST_VALUES // (1 + self.steps * max(1, rows))) // len(shape))
        constants = self._constants | {
            node: Interval(lo[kept[node.rows]], hi[kept[node.rows]])
            for node, (lo, hi) in self._constants.items()
            if node.rows in kept
        }
        results = [Interval(np.empty(shape), np.empty(shape)) for _ in self._roots]
        for start in range(0, shape[-1], step):
            part = np.s_[..., start : start + step, None] if rows else np.s_[..., start : start + step]
            with np.errstate(all="ignore"):
                found = self._evaluate([Interval(lo[part], hi[part]) for lo, hi in variables], constants)
            for result, (lo, hi) in zip(results, found, strict=True):
                result.lo[part], result.hi[part] = lo, hi
        return results

    def each_row(self, lo: float, hi: float) -> list[Interval]:
        """In one variable and over one interval, bounds on trees that have a value per row."""
        with np.errstate(all="ignore"):
            return self._evaluate([Interval(np.array([lo]), np.array([hi]))], self._constants)

    def _evaluate(self, variables: list[Interval], constants: dict[Node, Interval]) -> list[Interval]:
        known = constants | dict(zip(self._variables, variables, strict=True))
        reach = None
        for node, slope in self._steps:
            if slope:
                x = variables[0]
                reach = reach or interval.outward(x.lo[0] - x.lo[1], x.hi[0] - x.lo[1])
                known[node] = _tighten(known[node], known[slope], reach)
            elif node.op:
                known[node] = node.op.enclose(*[known[arg] for arg in _operands(node)])
        return [known[root] for root in self._roots]


def _tighten(value: Interval, slope: Interval, reach: Interval) -> Interval:
    def row(ends: Array, index: int) -> Array:
        return np.asarray(ends[index] if np.ndim(ends) == value.lo.ndim else ends)

    at_point = Interval(value.lo[1], value.hi[1])
    around = interval.add(at_point, interval.multiply(reach, Interval(row(slope.lo, 0), row(slope.hi, 0))))
    lo, hi = interval.intersect(Interval(value.lo[0], value.hi[0]), around)
    return Interval(np.stack([lo, at_point.lo]), np.stack([hi, at_point.hi]))
