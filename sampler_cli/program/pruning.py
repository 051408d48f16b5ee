"""Which terms of a mixture matter on a short stretch of the line. With hundreds of peaks, few do."""

import math

import numpy as np

from sampler_cli.arrays import LARGEST, Array
from sampler_cli.program import axes
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.elementary import log_abs
from sampler_cli.program.interval import Interval
from sampler_cli.program.program import Program
from sampler_cli.program.tree import Axis

# All the terms left out add up to less than this, as a logarithm, of the rest: under the rounding of the sum.
NEGLIGIBLE = -42.0


class Pruner:
    """For a program of one variable. An axis can be pruned if the program only adds over it, at least once by logs."""

    def __init__(self, program: Program) -> None:
        reductions = [node for node in program.steps if node.op and node.op.axis is axes.no_axis]
        prunable = {node.args[0].axis for node in reductions if node.op is axes.log_total}
        prunable -= {node.args[0].axis for node in reductions if node.op not in (axes.log_total, axes.SUM)}
        self.terms = [
            node.args[0] if node.op is axes.log_total else log_abs(node.args[0])
            for node in reductions
            if node.args[0].axis in prunable
        ]
        self._bounds = Bounds(Program(self.terms, program.inputs))

    def kept(self, lo: float, hi: float) -> dict[Axis, Array]:
        """For each axis, the places of the terms that can add to a sum between lo and hi."""
        kept: dict[Axis, Array] = {}
        bounds = self._bounds(Interval(np.array(lo), np.array(hi)))
        for term, (low, high) in zip(self.terms, bounds, strict=True):
            assert term.axis
            matters = (high >= low.max() + NEGLIGIBLE - math.log(term.width)) & (high > -LARGEST)
            matters[high.argmax()] = True
            kept[term.axis] = matters | kept.get(term.axis, False)
        return {axis: np.flatnonzero(matters) for axis, matters in kept.items()}
