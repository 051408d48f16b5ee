"""Climbing the terms of a sum one at a time.

In `wide + narrow`, no slope leads to the narrow peak, since the wide one hides it everywhere else. The narrow
term alone has a slope that leads straight there, from any distance and in any number of variables.
"""

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.functions import forms
from sampler_cli.mcmc.target import Target
from sampler_cli.model import Density
from sampler_cli.program import axes, elementary, tree
from sampler_cli.program.derivatives import gradient
from sampler_cli.program.order import in_order
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.program.tree import Node


class SingleTerms:
    """The landscape in which each start sees just one term of every sum that is a factor of the density."""

    def __init__(self, target: Target, rng: np.random.Generator, starts: int) -> None:
        self._space, names = target.space, target.density.inputs
        self._counts: list[int] = []
        log = self._one_term(target.density.form.log)
        inputs = [*names, *(tree.variable(_picker_name(i)) for i in range(len(self._counts)))]
        self._log = Points(Program([log], inputs))
        self._gradient = Points(Program(gradient(log, names) if self._counts else [log], inputs))
        self.starts = min(starts, 8 * int(np.prod(self._counts, dtype=float))) if self._counts else 0
        self._picks = np.array([rng.permutation(self.starts) % count for count in self._counts], dtype=float)

    def log_at(self, z: Array, starts: Array) -> Array:
        x, log_jacobian = self._space.place(z)
        log = self._log(*x, *self._picks[:, starts])[0] + log_jacobian
        return np.where(log < np.inf, log, -np.inf)

    def gradient_at(self, z: Array, starts: Array) -> Array:
        slopes = np.array(self._gradient(*self._space.place(z)[0], *self._picks[:, starts]))
        return np.nan_to_num(self._space.pull_back(z, slopes), posinf=0.0, neginf=0.0)

    def _one_term(self, log: Node) -> Node:
        if log.op is tree.ADD:
            return tree.add(*map(self._one_term, log.args))
        if log.op is elementary.EITHER:  # its second way is by the logs of the terms
            return self._one_term(log.args[1])
        if log.op is elementary.WHERE:
            return elementary.choose(log.args[0], *map(self._one_term, log.args[1:]))
        if log.op is axes.log_total and (axis := log.args[0].axis):
            picked = tree.equal(self._picker(axis.size), tree.constant(np.arange(axis.size, dtype=float), axis))
            return axes.total(elementary.choose(picked, log.args[0], tree.ZERO), axis)
        if log.op in (elementary.log_add, elementary.maximum):
            nodes = in_order([log], lambda node: node.args if node.op is log.op else ())
            terms = [node for node in nodes if node.op is not log.op]
            picker = self._picker(len(terms))
            picks = (
                elementary.choose(tree.equal(picker, i), self._one_term(t), tree.ZERO) for i, t in enumerate(terms)
            )
            return tree.add(*picks)
        return log

    def _picker(self, count: int) -> Node:
        self._counts.append(count)
        return tree.variable(_picker_name(len(self._counts) - 1))


def patches(density: Density) -> list[Density]:
    """Indicators of the regions where a term of a sum, or a branch of a choice, is switched on.

    Beside a term that is nowhere zero, neither a slope nor an edge of the support gives such a region away.
    """
    sums = (elementary.log_add, elementary.maximum)
    joins = (*sums, tree.ADD, elementary.EITHER, elementary.WHERE)
    tests: list[Node] = []
    for node in in_order([density.form.log], lambda node: node.args if node.op in joins else ()):
        if node.op in sums:
            vanishing = (term for term in node.args if term.op not in sums and term.traits & tree.INFINITE)
            tests += [tree.less(-elementary.SAFE_RANGE[1], term) for term in vanishing]
        elif node.op is elementary.WHERE and tree.MINUS_INFINITY not in node.args:
            tests += [tree.less(tree.equal(node.args[0], 0.0), 1.0), tree.equal(node.args[0], 0.0)]
    regions = []
    for test in [test for test in dict.fromkeys(tests) if test.names]:
        regions.append(region := Density(density.model))
        region.form = forms.indicator(test, tree.ONE)
        region.program = Program([region.form.log, region.form.sign, region.form.real], region.inputs)
    return regions


def _picker_name(index: int) -> str:
    return f"term {index}"  # no variable of a formula can have a space in its name
