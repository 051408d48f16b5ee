"""A grid of weights as the shape of two variables. Its cells are known, so nothing is searched or bounded."""

import math
from functools import cached_property

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.model import Density
from sampler_cli.model.model import Model
from sampler_cli.model.tables.bins import steps
from sampler_cli.survey.survey import Survey


class Grid:
    def __init__(self, model: Model) -> None:
        self.variables = model.variables
        self.heights: Array = model.expression.values
        self.sides = np.ptp([variable.domain for variable in model.variables], axis=1) / self.heights.shape  # of a cell

    @property
    def log_normalizer(self) -> float:
        return math.log(self.heights.sum()) + float(np.log(self.sides).sum())

    @property
    def error(self) -> float:
        """Of the constant and the correlation: only rounding."""
        return EPS * (sum(self.heights.shape) + abs(self.log_normalizer) + 8)

    def _shares(self, i: int) -> Array:
        return np.asarray(self.heights.sum(axis=1 - i) / self.heights.sum())

    @cached_property
    def marginals(self) -> list[Survey]:
        return [self._histogram(0), self._histogram(1)]

    def _histogram(self, i: int) -> Survey:
        variable, shares = self.variables[i], self._shares(i)
        curve = steps(variable.name, np.linspace(*variable.domain, len(shares) + 1), shares, "bins")
        return Survey(Density(curve.model(variable.domain)))

    @property
    def correlation(self) -> float:
        scores = []
        for shares in map(self._shares, (0, 1)):
            offsets = np.arange(len(shares)) - np.arange(len(shares)) @ shares
            scores.append(offsets / math.sqrt(offsets**2 @ shares + 1 / 12))  # a cell has that variance of its own
        return float(scores[0] @ (self.heights / self.heights.sum()) @ scores[1])
