"""Trees as one linear program, in which every shared part is one step."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import Axis, Node

# A reader may be told which places to keep on an axis. By default it keeps all.
Kept = Mapping[Axis, Array]
KEEP_ALL: Kept = {}
Reader = Callable[[list[Array]], list[Array]]


class Program:
    """Computes the `roots` from the `inputs`, which are variables.

    A reader takes one array for each input. They have one shape, followed by the axis of an input that has one.
    """

    def __init__(self, roots: Sequence[Node], inputs: Sequence[Node]) -> None:
        self.roots = list(roots)
        self.inputs = list(inputs)
        nodes = in_order(self.roots)
        self.steps = [node for node in nodes if node.op]
        self.columns = [node for node in nodes if node.axis and not node.names]
        self.axes = {node.axis for node in (*nodes, *inputs) if node.axis}

    def width(self, kept: Kept = KEEP_ALL) -> int:
        """The most values that a step has for one point."""
        return max((width_of(axis, kept) for axis in self.axes), default=1)

    def in_chunks(
        self, read: Reader, arrays: Sequence[Array], points: int, leading: int = 0, each: int = 1
    ) -> list[Array]:
        """Apply a reader to so many points at a time, which it sees in one dimension after the `leading` ones.

        It takes `each` arrays for an input, and gives as many for a root.
        """
        shape = arrays[0].shape[:-1] if self.inputs[0].axis else arrays[0].shape
        count = math.prod(shape[leading:])
        flat_shape = (*shape[:leading], count)
        if self.axes:
            flat = [array.reshape(*flat_shape, self.inputs[i // each].width) for i, array in enumerate(arrays)]
            results = [np.empty((*flat_shape, root.width)) for root in self.roots for _ in range(each)]
        else:
            flat = [array.reshape(flat_shape) for array in arrays]
            results = [np.empty(flat_shape) for _ in range(each * len(self.roots))]
        for start in range(0, count, points):
            part = (*[slice(None)] * leading, slice(start, start + points))
            for result, values in zip(results, read([array[part] for array in flat]), strict=True):
                result[part] = values
        return [
            result.reshape((*shape, result.shape[-1]) if self.roots[i // each].axis else shape)
            for i, result in enumerate(results)
        ]

    def __str__(self) -> str:
        labels = {node: f"t{i}" for i, node in enumerate(self.steps)}
        return "\n".join(
            f"{labels[node]} = {node.op.name.strip()}({', '.join(labels.get(arg) or arg.text() for arg in node.args)})"
            for node in self.steps
            if node.op
        )


def width_of(axis: Axis | None, kept: Kept) -> int:
    if axis is None:
        return 1
    return len(kept[axis]) if axis in kept else axis.size
