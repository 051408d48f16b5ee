"""Inversion: if p is uniform, the quantile of p has the distribution.

Needs: a density in one variable whose CDF the quadrature can bring within 1e-10.
Cost: tens of milliseconds to set up; then one look-up and one cubic a draw.
Fails: by declining where rounding or endless oscillation allows less.
Source: Devroye (1986), chapter 2.
"""

from typing import TYPE_CHECKING, Unpack

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.density import Density, DensityOptions, make_density
from sampler_cli.errors import BadInput, Declined
from sampler_cli.methods.independent import STRIDE, IndependentSampler, value_type
from sampler_cli.methods.uniforms import HIGHEST, LOWEST, POINTS
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import number_text

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

ACCURACY = 1e-10  # in probability
# The unit interval is cut into this many slots, each with a cubic. Those where it misses use the CDF's own inverse.
SLOTS = 2**13
CUBIC_TOLERANCE = ACCURACY / 5
# Within a slot: where the cubic is exact, and where its error peaks.
_KNOTS, _CHECKS = np.array([0.25, 0.75, 1.0]), np.array([0.1, 0.5, 0.9])


class Inversion(IndependentSampler):
    """Draws by the inverse CDF, from random, stratified or Sobol points."""

    def __init__(
        self, density: str | Density | None = None, *, points: str = "random", **options: Unpack[DensityOptions]
    ) -> None:
        if points not in POINTS:
            raise BadInput(f"points are one of {', '.join(POINTS)}; not {points!r}.")
        self.density, self.points = make_density(density, **options), points
        self.distribution = distribution = Distribution(self.density)
        self.names, self.dtype = self.density.names, value_type(self.density)
        if distribution.error > ACCURACY + 2 * distribution.grain:
            raise Declined(
                f"rounding or endless oscillation leaves the CDF uncertain by {number_text(distribution.error, 1)}, "
                f"and inversion promises {ACCURACY:g}.\nTry `sampler rou`, which needs no CDF, or a narrower --domain."
            )
        with np.errstate(all="ignore"):
            self._cubics = self._fit()

    def _fit(self) -> Array:
        """One row of coefficients per slot; NaN where no cubic will do."""
        distribution, slots = self.distribution, np.arange(SLOTS)[:, None]
        x = distribution.ppf(np.clip((slots + _KNOTS) / SLOTS, LOWEST, HIGHEST))
        start = np.r_[np.nan, x[:-1, -1]][:, None]
        cubics = np.c_[start, (x - start) @ np.linalg.inv(np.vander(_KNOTS, 4, increasing=True)[:, 1:]).T]
        if self.density.discrete:
            good = (x == start).all(axis=1)
        else:
            found = np.nan_to_num(start + cubics[:, 1:] @ np.vander(_CHECKS, 4, increasing=True)[:, 1:].T)
            miss = np.abs(distribution.cdf(found) - (slots + _CHECKS) / SLOTS)
            spacing = np.spacing(np.abs(found)) / (x[:, -1:] - start) / SLOTS  # the probability on one float
            good = (miss <= CUBIC_TOLERANCE + np.minimum(spacing, 1e-2 / SLOTS)).all(axis=1)
        good[[0, -1]] = False  # far quantiles keep their relative accuracy, and stay inside the support
        cubics[~good] = np.nan
        return cubics

    def cdf(self, x: "ArrayLike") -> Array:
        return self.distribution.cdf(x)

    def ppf(self, p: "ArrayLike") -> Array:
        """Quantiles. At 0 and 1, the ends of the support; outside, NaN."""
        given = np.asarray(p, np.float64)
        inside = (given > 0) & (given < 1)
        x = np.where(inside, given, 0.5)
        self._invert(x.reshape(-1))
        x[~inside] = self.distribution.ppf(given[~inside])
        return x

    def _fill(self, out: Array, seed: int, block: int, n: int) -> None:
        x = out if out.dtype == np.float64 else np.empty(len(out))
        POINTS[self.points](x, seed, block, n)
        self._invert(x)
        if x is not out:
            out[:] = x

    def _invert(self, values: Array) -> None:
        """Replace probabilities by their quantiles."""
        size, places, missed = min(len(values), STRIDE // 2), [], []
        buffers = np.empty(size), np.empty(size), np.empty(size, np.intp), np.empty((size, 4))
        for start in range(0, len(values), STRIDE // 2):
            x = values[start : start + size]
            s, whole, index, cubics = (buffer[: len(x)] for buffer in buffers)
            np.multiply(x, SLOTS, out=s)
            index[:] = np.floor(s, out=whole)
            s -= whole
            c0, c1, c2, c3 = self._cubics.take(index, axis=0, out=cubics, mode="wrap").T
            np.multiply(c3, s, out=x)
            x += c2
            x *= s
            x += c1
            x *= s
            x += c0
            failed = np.isnan(x).nonzero()[0]
            places.append(failed + start)
            missed.append((whole[failed] + s[failed]) / SLOTS)
        if any(map(len, places)):
            values[np.concatenate(places)] = self.distribution.ppf(np.concatenate(missed))
