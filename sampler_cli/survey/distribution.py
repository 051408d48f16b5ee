"""A surveyed density, normalised: its constant, CDF, quantiles and moments.

On each panel, s runs from 0 to 1 and the mass up to s is a polynomial in t = 2s - 1. A discrete panel
is the same for a density on the line that gives [k, k + 1) the mass of k.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import legendre

from sampler_cli.arrays import EPS, Array, log_sum
from sampler_cli.model import Density
from sampler_cli.survey.modes import find_modes
from sampler_cli.survey.panels import MOST_ENUMERATED, ORDER, TO_LEGENDRE, finite_moments, integrate
from sampler_cli.survey.support import Stretch, find_support
from sampler_cli.survey.survey import Survey
from sampler_cli.survey.zones import FLOATS_IN_POLE
from sampler_cli.words import simplest_between

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# A panel whose polynomial is this far from converged holds next to no mass, and is taken as flat.
UNRESOLVED = 1e-3
# Newton's method needs about four steps; where it strays, bisection needs up to this many.
MOST_STEPS = 60
# Newton's method doubles its digits, so after a step this small the rest is rounding.
LAST_STEP = 1e-8

_BASIS = np.eye(ORDER)
_SECOND_DERIVATIVE = np.pad(legendre.legder(_BASIS, 2), ((0, 2), (0, 0))).T
_TO_INTEGRAL = np.array(
    [np.resize(np.r_[legendre.leg2poly(legendre.legint(row, lbnd=-1)), [0] * ORDER], ORDER + 1) for row in _BASIS]
)


class Distribution:
    def __init__(self, density: Density, survey: Survey | None = None) -> None:
        self.density, self.survey = density, survey or Survey(density)
        self._panels = panels = integrate(self.survey)
        self._a, self._b = panels.cells.a, panels.cells.b
        with np.errstate(all="ignore"):
            top = np.nan_to_num(panels.logs.max(axis=1))
            series = self._summable(np.exp(panels.logs - top[:, None]))
            log_mass = np.log(np.maximum(series[:, 0], 0.0)) + top + panels.cells.log_width
            beyond = self.survey.beyond_floats
            self.log_normalizer = log_sum(np.r_[log_mass, beyond])
            self._mass = np.exp(log_mass - log_mass.max())
            self._mass /= self._mass.sum()
            self._before = np.r_[0.0, np.cumsum(self._mass)]
            resolved = np.abs(series[:, -2:]).sum(axis=1) < UNRESOLVED * series[:, 0]
            series = np.where(resolved[:, None], series / series[:, :1], _BASIS[0])
            self._integral = np.ascontiguousarray((series @ _TO_INTEGRAL).T / 2)

            # Rounding errors of different panels are independent, so they add in squares.
            noise = self.survey.share(log_sum(2 * panels.log_noise) / 2)
            zones = sum(self.survey.share(law.log_mass(law.reach)) * law.relative_error for law, _ in self.survey.zones)
            truncation = self.survey.share(log_sum(panels.log_error)) + self.survey.share(log_sum(beyond))
            self.error = truncation + noise + zones + len(self._a) ** 0.5 * EPS  # in probability
            # Away from zero, a pole's own place is known only to a float, and so is the mass next to it.
            at_poles = sum(
                self.survey.share(law.log_mass(math.ulp(law.anchor))) for law in self.survey.poles if law.anchor
            )
            self.normalizer_error = self.error + at_poles + self.survey.rounding + EPS * abs(self.log_normalizer)
            # The most probability on one float.
            spacing = np.minimum(np.spacing(np.abs(panels.cells.point)) / (self._b - self._a), 1.0)
            self.grain = 0.0 if density.variable.discrete else max(at_poles, float(np.max(self._mass * spacing)))

    def _summable(self, values: Array) -> Array:
        """Legendre coefficients from values at the nodes. By Euler-Maclaurin, a sum is the integral of f - f''/24."""
        series, width = values @ TO_LEGENDRE, (self._b - self._a)[:, None]
        if self.density.variable.discrete:
            series -= (series @ _SECOND_DERIVATIVE) * np.where(width > MOST_ENUMERATED, 1 / (6 * width**2), 0.0)
        return np.asarray(series)

    @cached_property
    def support(self) -> list[Stretch]:
        return find_support(self.density, self._panels.cells)

    @cached_property
    def modes(self) -> list[float]:
        found, poles = np.array(find_modes(self.density, self._panels, self._mass)), self.survey.poles
        for law in poles:
            found = found[np.abs(found - law.anchor) > 2 * law.reach + FLOATS_IN_POLE * math.ulp(law.anchor)]
        return sorted({float(x) + 0.0 for x in (*self._to_values(found), *(law.anchor for law in poles))})

    def _to_values(self, x: Array) -> Array:
        return x if self.density.variable.labels is None else self.density.variable.labels[x.astype(np.intp)]

    def pdf(self, x: "ArrayLike") -> Array:
        """The normalised density or, if it is discrete, the probability of each value."""
        at, labels, (lo, hi) = np.asarray(x, np.float64), self.density.variable.labels, self.density.variable.domain
        flat = at.reshape(-1)
        if labels is not None:
            index = np.minimum(np.searchsorted(labels, flat), len(labels) - 1)
            flat = np.where(labels[index] == flat, index, -1.0)
        inside = (
            (lo <= flat)
            & (flat <= hi)
            & np.isfinite(flat)
            & ((flat == np.floor(flat)) | (not self.density.variable.discrete))
        )
        values = np.zeros(len(flat))
        with np.errstate(all="ignore"):
            values[inside] = np.exp(self.density.log_at(flat[inside]) - self.log_normalizer)
        return values.reshape(at.shape)

    def distance_to(self, log_pdf: Callable[[Array], Array]) -> float:
        """The integral of the absolute difference from another normalised density."""
        panels = self._panels
        own, other = (
            np.exp(logs + panels.cells.log_width[:, None])
            for logs in (panels.logs - self.log_normalizer, log_pdf(panels.x))
        )
        return float(self._summable(np.abs(own - other))[:, 0].sum())

    def cdf(self, x: "ArrayLike") -> Array:
        at: Array = np.asarray(x, np.float64)
        if self.density.variable.labels is not None:
            at = np.searchsorted(self.density.variable.labels, at, side="right") - 1.0
        at = np.clip(np.floor(at) + 1 if self.density.variable.discrete else at, self._a[0], self._b[-1])
        i = np.searchsorted(self._a, at, side="right") - 1
        with np.errstate(all="ignore"):
            t = 2 * ((at - self._a[i]) / (self._b[i] - self._a[i])) - 1
            share = np.where(t == -1, 0.0, np.clip(_horner(self._integral[:, i], t), 0.0, 1.0))
            return np.where(at == self._b[-1], 1.0, np.minimum(self._before[i] + self._mass[i] * share, 1.0))

    def ppf(self, p: "ArrayLike") -> Array:
        """The least x whose CDF reaches p. At 0 and 1, the ends of the support; outside, NaN."""
        given = np.asarray(p, np.float64)
        flat = given.reshape(-1)
        inside = (flat > 0) & (flat < 1)
        x = self._to_values(self._invert(np.where(inside, flat, 0.5)))
        ends = np.where(flat == 0, self.support[0][0], np.where(flat == 1, self.support[-1][1], np.nan))
        return np.where(inside, x, ends).reshape(given.shape)

    def _invert(self, p: Array) -> Array:
        """Quantiles for 0 < p < 1; row numbers, for a table of weights. Each depends on its own p alone."""
        # A discrete CDF that should equal p exactly, as 3/6 for a die, may fall short of it by rounding.
        target = np.minimum(p * (1 - 8 * EPS * self.density.variable.discrete), self._before[-1])
        i = np.maximum(np.searchsorted(self._before, target) - 1, 0)
        with np.errstate(all="ignore"):
            t = _solve(self._integral[:, i], np.clip((target - self._before[i]) / self._mass[i], 0.0, 1.0))
        a, b = self._a[i], self._b[i]
        x = a + (b - a) * ((t + 1) / 2)
        return (
            np.clip(np.ceil(x) - 1, a, b - 1)
            if self.density.variable.discrete
            else self.survey.off_poles(np.minimum(x, b))
        )

    @property
    @np.errstate(all="ignore")
    def moment_error(self) -> float:
        """Relative to the spread. A moment can rest on a far tail that holds next to no mass."""
        order, (mean, sd), error = finite_moments(self.survey), self.moments, self.normalizer_error
        for law in self.survey.tails if order else ():
            size = math.log(sd or abs(mean or 0.0) or 1.0)
            share = math.exp(min(0.0, float(law.log_mass(law.reach, order)) - self.log_normalizer - order * size))
            # With a logarithm beside the power, the law holds only half of the tail, and its error twice the estimate.
            error += 4 * share * law._replace(exponent=law.exponent + order).relative_error
        return float(error)

    @cached_property
    def moments(self) -> tuple[float | None, float | None]:
        """The mean and the standard deviation, or None for one that does not exist."""
        order, panels = finite_moments(self.survey), self._panels
        if not order:
            return None, None
        median, tails = float(self.ppf(0.5)), self.survey.tails
        with np.errstate(all="ignore"):
            log_p = panels.logs + panels.cells.log_width[:, None] - self.log_normalizer
            for law in tails:  # its law stands in for these panels
                log_p[law.side * (panels.cells.point - law.anchor) > law.reach] = -np.inf
            offset = self._to_values(panels.x) / 2 - median / 2

            def about_median(k: int, signed: bool = False) -> float:
                """The k-th root of the k-th moment, which is in the float range even if the moment is not."""
                logs = log_p + k * (np.log(np.abs(offset)) + math.log(2))
                beyond = np.array([law.log_mass(law.reach, k) - self.log_normalizer for law in tails])
                top = np.nan_to_num(max(logs.max(), beyond.max(initial=-np.inf)))
                total = self._summable(np.sign(offset) ** signed * np.exp(logs - top))[:, 0].sum()
                total += np.sum(np.exp(beyond - top) * [law.side**signed for law in tails])
                return float(np.sign(total) * np.exp((np.log(np.abs(total)) + top) / k))

            shift, spread = about_median(1, signed=True), about_median(order)
            slack = 8 * EPS * about_median(1)  # so that a symmetric density has mean 0, not 1e-17
        # The mean is never more than one standard deviation from the median, so little cancels here.
        sd = spread and spread * math.sqrt(max(0.0, 1 - (shift / spread) ** 2))
        return simplest_between(median + shift - slack, median + shift + slack), sd if order == 2 else None


def _horner(coefficients: Array, t: Array) -> Array:
    total = coefficients[-1] * t
    for row in coefficients[-2:0:-1]:
        total += row
        total *= t
    return np.asarray(total + coefficients[0])


def _solve(coefficients: Array, share: Array) -> Array:
    """The t in [-1, 1] at which each rising polynomial equals its share: Newton's method, kept inside a bracket."""
    slopes = coefficients[1:] * np.arange(1, ORDER + 1)[:, None]
    t = 2 * share - 1
    result: Array = t.copy()
    lo, hi, todo = np.full(len(t), -1.0), np.ones(len(t)), np.arange(len(t))
    for _ in range(MOST_STEPS):
        excess = _horner(coefficients, t) - share
        lo, hi = np.where(excess < 0, t, lo), np.where(excess > 0, t, hi)
        newton = t - excess / _horner(slopes, t)
        following = np.where((lo <= newton) & (newton <= hi), newton, (lo + hi) / 2)
        going = np.abs(following - t) > LAST_STEP
        result[todo] = t = following
        if not going.all():
            if not going.any():
                break
            todo, t, lo, hi, share = (array[going] for array in (todo, t, lo, hi, share))
            coefficients, slopes = coefficients[:, going], slopes[:, going]
    return result
