"""A distribution with point masses. The density has the share `rest` of the probability."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.model import Density
from sampler_cli.survey.distribution import Distribution
from sampler_cli.survey.moments import Moment, Moments
from sampler_cli.survey.support import Stretch, find_support, joined_support
from sampler_cli.survey.survey import Survey

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# When an axis is laid out: the quantiles that stand for the density, and the most that an atom weighs beside it.
LEVELS, ATOM_ON_AXIS = 4000, 0.02


class WithAtoms(Distribution):
    """`pdf` integrates to `rest`; for integers it holds the atoms too. The constant and the modes are the density's."""

    def __init__(self, density: Density, survey: Survey | None = None) -> None:
        super().__init__(density, survey)
        self._x, self._p, self._rest = self.atoms.x, self.atoms.p, self.atoms.rest
        self._below = np.r_[0.0, np.cumsum(self._p)]  # the atoms before each
        self._above = np.r_[np.cumsum(self._p[::-1])[::-1], 0.0]  # each, and those after it
        self._tops = self.cdf(self._x)

    @cached_property
    def support(self) -> list[Stretch]:
        return joined_support(self.density, find_support(self.density, self._panels.cells))

    def pdf(self, x: "ArrayLike") -> Array:
        values = self._rest * super().pdf(x)
        return values + self.atoms.at(np.asarray(x, np.float64)) if self.density.variable.discrete else values

    def cdf(self, x: "ArrayLike") -> Array:
        at = np.asarray(x, np.float64)
        found = self._rest * super().cdf(at) + self._below[np.searchsorted(self._x, at, side="right")]
        return np.where(at == np.inf, 1.0, np.minimum(found, 1.0))

    def sf(self, x: "ArrayLike") -> Array:
        at = np.asarray(x, np.float64)
        found = self._rest * super().sf(at) + self._above[np.searchsorted(self._x, at, side="right")]
        return np.asarray(np.minimum(found, 1.0))

    def _quantiles(self, p: Array) -> Array:
        # A CDF that should reach p exactly at an atom may fall short of it by rounding.
        i = np.searchsorted(self._tops * (1 + 4 * EPS), p)
        following: Array = np.r_[self._x, np.inf][i]
        is_between = p <= np.r_[self._tops - self._p, 1.0][i]
        share = np.clip((p - self._below[i])[is_between] / self._rest, np.finfo(float).tiny, 1 - EPS / 2)
        previous = np.r_[-np.inf, self._x][i[is_between]]
        following[is_between] = np.clip(self.density_quantiles(share), previous, following[is_between])
        return following

    def shown_quantiles(self) -> Callable[[Array], Array]:
        """Heavy atoms would squeeze the density into a corner, so each counts for little."""
        is_finite = self._x < np.inf
        x = np.r_[self.density_quantiles((np.arange(LEVELS) + 0.5) / LEVELS), self._x[is_finite]]
        weights = np.r_[np.full(LEVELS, 1 / LEVELS), np.minimum(self._p[is_finite] / self._rest, ATOM_ON_AXIS)]
        ends = [self.support[0][0], max(hi for lo, hi in self.support if lo < np.inf)]
        return lambda p: np.select([p == 0, p == 1], ends, np.quantile(x, p, weights=weights, method="inverted_cdf"))

    def quantile_error(self, x: Array) -> float:
        return super().quantile_error(x[self.atoms.at(x) == 0])

    @cached_property
    def mean(self) -> Moment:
        if np.isinf(self._x).any():
            return Moment()
        own = self._moment(1, Moments.mean)
        if own.value is None:
            return own
        terms = np.r_[self._rest * own.value, self._p * self._x]
        error = self._rest * own.error + 4 * EPS * float(np.abs(terms).sum())
        return Moment(math.fsum(terms), error, own.relative_error + 4 * EPS)

    @cached_property
    def sd(self) -> Moment:
        """By the law of total variance."""
        centre, own = self._moment(1, Moments.mean), self._moment(2, Moments.sd)
        if self.mean.value is None or centre.value is None or own.value is None:
            return Moment(undecided=own.undecided and bool(np.isfinite(self._x).all()))
        distances = np.r_[own.value, centre.value - self.mean.value, self._x - self.mean.value]
        sd = math.hypot(*(distances * np.sqrt(np.r_[self._rest, self._rest, self._p])))
        error = math.sqrt(self._rest) * (own.error + centre.error) + self.mean.error + 4 * EPS * sd
        return Moment(sd, error, error / sd if sd else 0.0)
