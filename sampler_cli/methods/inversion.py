"""Inversion: if p is uniform, the quantile of p has the distribution.

Needs: a density in one variable whose CDF the quadrature can bring within 1e-10.
Cost: tens of milliseconds to set up; then one look-up and one cubic a draw.
Fails: by declining where rounding or endless oscillation allows less.
Source: Devroye (1986), chapter 2.
"""

from typing import TYPE_CHECKING, Unpack

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.methods.cubics import Cubics
from sampler_cli.methods.independent import IndependentSampler, value_type
from sampler_cli.methods.uniforms import POINTS
from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import number_text

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

ACCURACY = 1e-10  # in probability


class Inversion(IndependentSampler):
    """Draws by the inverse CDF, from random, stratified or Sobol points."""

    def __init__(
        self, density: str | Density | None = None, *, points: str = "random", **options: Unpack[DensityOptions]
    ) -> None:
        if points not in POINTS:
            raise BadInput(f"points are one of {', '.join(POINTS)}; not {points!r}.")
        self.density, self.points = make_density(density, **options), points
        self._can_stock = points == "random"
        self.distribution = distribution = Distribution(self.density)
        self.names, self.dtype = self.density.names, value_type(self.density)
        if distribution.error > ACCURACY + 2 * distribution.grain:
            raise Declined(
                f"rounding or endless oscillation leaves the CDF uncertain by {number_text(distribution.error, 1)}, "
                f"and inversion promises {ACCURACY:g}.\nTry `sampler rou`, which needs no CDF, or a narrower --domain."
            )
        self._quantiles = Cubics(distribution)

    def cdf(self, x: "ArrayLike") -> Array:
        return self.distribution.cdf(x)

    def ppf(self, p: "ArrayLike") -> Array:
        """Quantiles. At 0 and 1, the ends of the support; outside, NaN."""
        given = np.asarray(p, np.float64)
        inside = (given > 0) & (given < 1)
        x: Array = np.where(inside, given, 0.5).flatten()
        self._quantiles.invert(x)
        x = x.reshape(given.shape)
        x[~inside] = self.distribution.ppf(given[~inside])
        return x

    def _fill(self, out: Array, seed: int, block: int, n: int) -> None:
        x = out if out.dtype == np.float64 else np.empty(len(out))
        POINTS[self.points](x, seed, block, n)
        self._quantiles.invert(x)
        if x is not out:
            out[:] = x
