"""The mean and the standard deviation, each with its error, from the panels and the laws of the tails."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array, log_sum
from sampler_cli.survey.laws import Law
from sampler_cli.survey.panels import Panels
from sampler_cli.words import simplest_between

# A constant or a moment with a larger relative error than this is not given.
MOST_ERROR = 1e-3


class Moment(NamedTuple):
    value: float | None = None  # None if it does not exist, or is undecided
    error: float = 0.0
    relative_error: float = 0.0
    undecided: bool = False


class _Root(NamedTuple):
    """The k-th root of a k-th moment, which is in the float range even if the moment is not."""

    value: float
    error: float


class Moments:
    """About the median. `x` has the value at each node, and `total` sums values at the nodes over the panels."""

    def __init__(
        self, panels: Panels, x: Array, total: Callable[[Array], float], log_c: float, median: float, tails: list[Law]
    ) -> None:
        self._panels = panels
        self._total = total
        self._log_c = log_c
        self._median = median
        self._tails = tails
        self._offset = x / 2 - median / 2  # halved, so that it cannot overflow
        self._log_offset = np.log(np.abs(self._offset)) + math.log(2)
        for law in tails:  # its law stands in for these panels
            self._log_offset[law.side * (panels.cells.point - law.anchor) > law.reach] = -np.inf

    def mean(self, error_of_c: float) -> Moment:
        """Its error is relative to its size, or to the mean distance from the median if that is more."""
        shift, size = self._root(1, signed=True), self._root(1)
        slack = 8 * EPS * size.value  # so that a symmetric density has mean 0, not 1e-17
        mean = self._median + shift.value
        error = size.error + error_of_c * size.value + 2 * slack + EPS * abs(mean)
        if not math.isfinite(error):
            return Moment(undecided=True)
        return _if_accurate(simplest_between(mean - slack, mean + slack), error, max(abs(mean), size.value))

    def sd(self, error_of_c: float) -> Moment:
        shift, spread = self._root(1, signed=True), self._root(2)
        if not spread.value:
            return Moment(0.0)
        # The mean is never more than one standard deviation from the median, so little cancels here.
        ratio = shift.value / spread.value
        sd = spread.value * math.sqrt(max(0.0, 1 - ratio**2))
        return _if_accurate(sd, 2 * (spread.error + abs(ratio) * shift.error) + (error_of_c + 8 * EPS) * sd, sd)

    def _root(self, k: int, signed: bool = False) -> _Root:
        panels, tails = self._panels, self._tails
        logs = panels.logs + panels.cells.log_width[:, None] - self._log_c + k * self._log_offset
        beyond = np.array([law.log_mass(law.reach, k) - self._log_c for law in tails])
        top = max(logs.max(), beyond.max(initial=-np.inf))
        if not math.isfinite(top):
            return _Root(0.0, 0.0) if top == -np.inf else _Root(math.nan, math.inf)
        inside, outside = np.exp(logs - top), np.exp(beyond - top)
        size = self._total(inside) + outside.sum()
        total = size
        if signed:
            total = self._total(np.sign(self._offset) * inside) + np.sum(outside * [law.side for law in tails])

        weight = k * self._log_offset.max(axis=1) - self._log_c - top
        error = np.exp(log_sum(panels.log_error + weight)) + np.exp(log_sum(2 * (panels.log_noise + weight)) / 2)
        # Each logarithm is rounded, and a law measures from its anchor and not from the median.
        error += EPS * self._total(inside * np.nan_to_num(np.abs(panels.logs) + k * np.abs(self._log_offset)))
        for law, share in zip(tails, outside, strict=True):
            if share:
                error += share * (law.relative_error(k) + k * abs(law.anchor - self._median) / law.reach)
        root = np.exp((np.log(size) + top) / k)
        return _Root(float(root * (total / size)), float(root * (error / size) / k))


def _if_accurate(value: float, error: float, scale: float) -> Moment:
    if not (math.isfinite(value) and error <= MOST_ERROR * scale):
        return Moment(undecided=True)
    return Moment(value, error, error / scale if scale else 0.0)
