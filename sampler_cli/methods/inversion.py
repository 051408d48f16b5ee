"""Inversion: if p is uniform, the quantile of p has the distribution.

Needs: a density in one variable whose CDF the quadrature can bring within 1e-10.
Cost: tens of milliseconds to set up; then one look-up and one cubic a draw.
Fails: by declining where rounding or endless oscillation allows less.
Source: Devroye (1986), chapter 2.
"""

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.facts import bounds_line, density_lines, survey_record
from sampler_cli.errors import Declined
from sampler_cli.methods.columns import Selection, columns_of
from sampler_cli.methods.cubics import Cubics
from sampler_cli.methods.independent import IndependentSampler
from sampler_cli.methods.sampler import Line
from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.stream.seeds import Key, request_key
from sampler_cli.stream.uniforms import Uniforms
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import number_text

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

ACCURACY = 1e-10  # in probability


class Inversion(IndependentSampler):
    """Draws by the inverse CDF, from random, stratified or Sobol points."""

    def __init__(
        self,
        density: str | Density | None = None,
        *,
        points: str = "random",
        select: Selection = None,
        **options: Unpack[DensityOptions],
    ) -> None:
        self.density = make_density(density, **options)
        self.columns = columns_of(self.density, select)
        self.title = self.density.text
        self._request = request_key("invert", points, self.density.key)
        self._uniforms = Uniforms(points, self.block_rows)
        self._can_stock = points == "random"
        self.distribution = distribution = Distribution(self.density)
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

    def marginal(self, name: str) -> Distribution | None:
        return self.distribution if name in self.density.names else None

    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        x = out.T if out.dtype == np.float64 else np.empty(out.T.shape)
        self._uniforms.fill(x, key, start, n)
        self._quantiles.invert(x[0])
        if out.dtype != np.float64:
            out[:] = x.T

    def summary(self) -> list[Line]:
        return [*density_lines(self.distribution.survey), bounds_line(self.distribution.survey)]

    def report(self) -> dict[str, Any]:
        return survey_record(self.distribution.survey) | {"cdf_error": self.distribution.error}
