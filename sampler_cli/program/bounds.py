"""Bounds on the results of a program over boxes.

Plain interval arithmetic forgets that two appearances of x are one number. So a node in which they meet may also be
bounded by the mean-value form: its value at a centre, plus each bounded derivative times the distance along its
variable. That survives cancellation.
"""

from collections.abc import Sequence

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.program import axes, interval, tree
from sampler_cli.program.derivatives import derivatives, gradient
from sampler_cli.program.elementary import TRUSTED, times_log
from sampler_cli.program.interval import Interval
from sampler_cli.program.order import in_order
from sampler_cli.program.program import KEEP_ALL, Kept, Program, width_of
from sampler_cli.program.tree import ZERO, Node

# Values in one array, for the processor's cache; and in all arrays together, to bound memory.
CHUNK = 2**15
MOST_VALUES = 2**21
# Inner nodes take a forward pass for each variable. With more variables, only the first root gets the mean-value form.
MOST_FORWARD_PASSES = 8

Slopes = dict[Node, Node]  # for each variable, the derivative by it


def _operands(node: Node) -> Sequence[Node]:
    """Terms of a sum that have the same variables are added first, so that they may cancel without the others."""
    if node.op is tree.ADD and len(node.names) > 1:
        alike: dict[frozenset[str], list[Node]] = {}
        for term in node.args:
            alike.setdefault(term.names, []).append(term)
        if len(alike) > 1:
            return [tree.ADD(*terms) if len(terms) > 1 else terms[0] for terms in alike.values()]
    return node.args[:1] if node.op is TRUSTED else node.args


def _can_cancel(node: Node) -> bool:
    combines = node.op in (tree.ADD, tree.MULTIPLY, tree.DIVIDE, times_log)
    return node.op is axes.SUM or (combines and sum(len(arg.names) for arg in node.args) > len(node.names))


def _slopes(inputs: Sequence[Node], roots: Sequence[Node]) -> dict[Node, Slopes]:
    """The nodes that get the mean-value form, with their derivatives."""
    if len(inputs) > MOST_FORWARD_PASSES or any(variable.axis for variable in inputs):
        return {roots[0]: dict(zip(inputs, gradient(roots[0], inputs, jumps=True), strict=True))}
    cancelling = [node for node in in_order(roots, _operands) if _can_cancel(node)]
    passes = {variable: derivatives(cancelling, variable) for variable in inputs}
    return {node: {variable: found.get(node, ZERO) for variable, found in passes.items()} for node in cancelling}


class Bounds:
    """Bounds on each root, given an interval for each input.

    The first `centred` roots get the mean-value form. If any do, arrays have two rows: the boxes, and their centres.
    It may be taken `along` some inputs only. The others then have the same interval in both rows.
    """

    def __init__(self, program: Program, centred: int = 0, along: Sequence[Node] = ()) -> None:
        self._program = program
        self._along = along or program.inputs
        self._rows = 2 if centred else 1
        slopes = _slopes(along or program.inputs, program.roots[:centred]) if centred else {}
        # Each step encloses a node or, given its slopes, tightens it. A node is tightened before anything uses it.
        self._steps: list[tuple[Node, Slopes]] = []
        done: set[Node] = set()
        for node in in_order(reversed(program.roots), _operands):
            used = {variable: slope for variable, slope in slopes.get(node, {}).items() if slope is not ZERO}
            for part in in_order([*used.values(), node], lambda n: () if n in done else _operands(n)):
                if part.op and part not in done:
                    self._steps.append((part, {}))
                done.add(part)
            if used:
                self._steps.append((node, used))
        self._operands = {node: _operands(node) for node in done}
        self._constants = {node: interval.exact(node.value) for node in done if not node.names}
        self.steps = len(self._steps)

    def cost(self, kept: Kept = KEEP_ALL) -> int:
        """Operations for one box."""
        return 1 + sum(
            (len(slopes) or (node.op.cost if node.op else 1)) * width_of(node.axis, kept)
            for node, slopes in self._steps
        )

    def __call__(self, *inputs: Interval, kept: Kept = KEEP_ALL) -> list[Interval]:
        constants = self._constants | {
            node: Interval(lo[kept[node.axis]], hi[kept[node.axis]])
            for node, (lo, hi) in self._constants.items()
            if node.axis and node.axis in kept
        }
        width = self._program.width(kept)
        boxes = max(1, min(CHUNK // width, MOST_VALUES // (1 + self.steps * width)) // self._rows)

        def read(ends: list[Array]) -> list[Array]:
            known = constants | dict(zip(self._program.inputs, map(Interval, ends[::2], ends[1::2]), strict=True))
            return [end for root in self._evaluate(known) for end in root]

        with np.errstate(all="ignore"):
            ends = self._program.in_chunks(read, [end for box in inputs for end in box], boxes, self._rows - 1, 2)
        return list(map(Interval, ends[::2], ends[1::2]))

    def _evaluate(self, known: dict[Node, Interval]) -> list[Interval]:
        reaches: dict[Node, Interval] = {}
        for node, slopes in self._steps:
            if slopes:
                reaches = reaches or {variable: _reach(known[variable]) for variable in self._along}
                changes = [_change(known[slope], reaches[variable], variable) for variable, slope in slopes.items()]
                known[node] = _tightened(known[node], changes)
            elif node.op:
                rule = (node.whole and node.op.enclose_whole) or node.op.enclose
                known[node] = rule(*[known[arg] for arg in self._operands[node]])
        return [known[root] for root in self._program.roots]


def _reach(x: Interval) -> Interval:
    """From the centre to anywhere in the box."""
    return interval.outward(x.lo[0] - x.lo[1], x.hi[0] - x.lo[1])


def _change(slope: Interval, reach: Interval, variable: Node) -> Interval:
    if np.ndim(slope.lo) > reach.lo.ndim:  # it is not a constant, so it has a row for the centres
        slope = Interval(slope.lo[0], slope.hi[0])
    change = interval.multiply(reach, slope)
    return interval.total(change) if variable.axis else change


def _tightened(value: Interval, changes: list[Interval]) -> Interval:
    at_centre = Interval(value.lo[1], value.hi[1])
    lo, hi = interval.intersect(Interval(value.lo[0], value.hi[0]), interval.add(at_centre, *changes))
    return Interval(np.array([lo, at_centre.lo]), np.array([hi, at_centre.hi]))
