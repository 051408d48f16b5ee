"""Operations that change the axis: reductions over it, and the gather with its adjoint, the segment sum.

In an array, a node's axis is the last. A node without one has length 1 there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array, log_sum_exp
from sampler_cli.program import interval, tree
from sampler_cli.program.elementary import exp, minimum
from sampler_cli.program.interval import Interval, exactly_rising
from sampler_cli.program.least_squares import as_few_squares
from sampler_cli.program.tree import Axis, Node, Op


def no_axis(*_: Node) -> None:
    return None


def total(node: Node, axis: Axis) -> Node:
    """The sum over an axis. What is the same all along it is taken out of the sum."""
    if not node.axis:
        return node * axis.size
    if node.op is tree.ADD:
        return tree.add(*(total(term, axis) for term in node.args))
    if node.op is tree.DIVIDE and not node.args[1].axis:
        return total(node.args[0], axis) / node.args[1]
    if node.op is tree.MULTIPLY and (common := [factor for factor in node.args if not factor.axis]):
        return tree.multiply(*common, total(tree.multiply(*(f for f in node.args if f.axis)), axis))
    return as_few_squares(node) or SUM(node)


def _axis_of(reduction: Node) -> Axis:
    axis = reduction.args[0].axis
    assert axis
    return axis


def _reduction(name: str, f: Callable[..., Any], rule: interval.Rule, weight: Callable[[Node], Node] | None) -> Op:
    """`weight` is its derivative by each of the values that it reduces."""
    if weight is None:
        return Op(name, f, rule, axis=no_axis)
    return Op(
        name,
        f,
        rule,
        lambda node, du: total(weight(node) * du, _axis_of(node)),
        axis=no_axis,
        adjoint=lambda node, adjoint: weight(node) * adjoint,
    )


def _least(u: Array) -> Any:
    return u.min(-1, keepdims=True)


def _log_total(logs: Array) -> Array:
    return log_sum_exp(logs, -1)[..., None]


def _enclose_log_total(logs: Interval) -> Interval:
    return interval.outward(_log_total(logs.lo), _log_total(logs.hi), EPS, interval.PAIRWISE_ERROR)


def _enclose_sign_product(signs: Interval) -> Interval:
    known = (signs.lo == signs.hi).all(-1, keepdims=True)
    product, floor = signs.lo.prod(-1, keepdims=True), np.minimum(_least(signs.lo), 0.0)
    return Interval(np.where(known, product, floor), np.where(known, product, 1.0))


SUM = _reduction("sum", lambda u: u.sum(-1, keepdims=True), interval.total, lambda _: tree.ONE)
log_total = _reduction("log_sum_exp", _log_total, _enclose_log_total, lambda n: exp(minimum(n.args[0] - n, 0.0)))
least = _reduction("least", _least, exactly_rising(_least), None)
sign_product = _reduction("product", lambda signs: signs.prod(-1, keepdims=True), _enclose_sign_product, None)


class Lookup:
    """For each place on the `target` axis, an index into the `source` axis. Without a target, there is one index."""

    def __init__(self, source: Axis, target: Axis | None, index: Array) -> None:
        self._source = source
        self._index = index.astype(np.intp)
        self._order = np.argsort(self._index, kind="stable")
        self._counts = np.bincount(self._index, minlength=source.size)
        self._used = np.flatnonzero(self._counts)
        self._starts = (np.cumsum(self._counts) - self._counts)[self._used]
        self.gather: Op = Op(
            "gather",
            self._take,
            exactly_rising(self._take),
            lambda _, du: self.gather(du) if du.axis else du,
            axis=lambda _: target,
            adjoint=lambda _, adjoint: self._adjoint(adjoint),
        )
        self._segment_sum: Op = Op(
            "segment_sum",
            self._add_up,
            self._enclose_sum,
            lambda _, du: self._adjoint(du),
            axis=lambda _: source,
            adjoint=lambda _, adjoint: self.gather(adjoint) if adjoint.axis else adjoint,
        )

    def _adjoint(self, adjoint: Node) -> Node:
        return self._segment_sum(adjoint) if adjoint.axis else adjoint * tree.constant(self._counts, self._source)

    def _take(self, u: Array) -> Array:
        return u.take(self._index, axis=-1)

    def _add_up(self, u: Array) -> Array:
        sums = np.zeros((*u.shape[:-1], self._source.size))
        sums[..., self._used] = np.add.reduceat(u.take(self._order, axis=-1), self._starts, axis=-1)
        return sums

    def _enclose_sum(self, u: Interval) -> Interval:
        lo_error, hi_error = (self._add_up(np.abs(end)) * (self._counts * EPS) for end in u)
        return interval.outward(self._add_up(u.lo) - lo_error, self._add_up(u.hi) + hi_error, absolute=0.0)
