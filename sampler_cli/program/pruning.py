"""Which terms of a mixture matter on a short stretch of the line. With hundreds of peaks, few do."""

import math
from collections.abc import Sequence

import numpy as np

from sampler_cli.arrays import LARGEST, Array
from sampler_cli.program import tree
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.elementary import SUM_ROWS, log_abs, log_sum_rows
from sampler_cli.program.tree import Node

# All the terms left out add up to less than this, as a logarithm, of the rest: under the rounding of the sum.
NEGLIGIBLE = -42.0


class Pruner:
    """Sets of rows go by their number. One can be pruned if the trees only add over it, at least once by logs."""

    def __init__(self, roots: Sequence[Node], name: str) -> None:
        reductions = [node for node in tree.in_order(roots) if node.op and node.op.reduces_rows]
        sizes = {node.args[0].rows for node in reductions if node.op is log_sum_rows}
        sizes -= {node.args[0].rows for node in reductions if node.op not in (log_sum_rows, SUM_ROWS)}
        self.terms = [
            node.args[0] if node.op is log_sum_rows else log_abs(node.args[0])
            for node in reductions
            if node.args[0].rows in sizes
        ]
        self._bounds = Bounds(self.terms, [name]) if self.terms else None

    def kept_rows(self, lo: float, hi: float) -> dict[int, Array]:
        """For each set of rows, the indices of those that can add to a sum between lo and hi."""
        kept: dict[int, Array] = {}
        for term, (low, high) in zip(self.terms, self._bounds.each_row(lo, hi) if self._bounds else (), strict=True):
            matters = (high >= low.max() + NEGLIGIBLE - math.log(term.rows)) & (high > -LARGEST)
            matters[high.argmax()] = True
            kept[term.rows] = matters | kept.get(term.rows, False)
        return {rows: np.flatnonzero(matters) for rows, matters in kept.items()}
