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
from sampler_cli.survey.laws import Law
from sampler_cli.survey.limits import sharpened
from sampler_cli.survey.modes import find_modes
from sampler_cli.survey.moments import Moment, Moments
from sampler_cli.survey.panels import MOST_ENUMERATED, ORDER, TO_LEGENDRE, integrate
from sampler_cli.survey.support import Stretch, find_support
from sampler_cli.survey.survey import Survey
from sampler_cli.survey.zones import FLOATS_IN_POLE, sharpen

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# A panel whose polynomial is this far from converged holds next to no mass, and is taken as flat.
UNRESOLVED = 1e-3
# A power law is good enough for integrals, unless it may misplace this share of the mass.
WORTH_A_SERIES = 1e-14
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
    @np.errstate(all="ignore")
    def __init__(self, density: Density, survey: Survey | None = None) -> None:
        self.density = density
        self.atoms = density.model.atoms  # only `WithAtoms` counts them
        self.survey = survey = survey or Survey(density)
        zones = sharpen(density, survey.zones, survey.log_upper + math.log(WORTH_A_SERIES))
        self._laws = [law for law, _ in zones]
        self._panels = panels = integrate(survey, zones)
        self._a, self._b = panels.cells.a, panels.cells.b

        top = np.nan_to_num(panels.logs.max(axis=1))
        series = self._summable(np.exp(panels.logs - top[:, None]))
        log_mass = np.log(np.maximum(series[:, 0], 0.0)) + top + panels.cells.log_width
        beyond = np.array([survey.log_beyond_floats(law) for law in self._laws if law.is_tail])
        self.log_normalizer = log_sum(np.r_[log_mass, beyond])
        self._mass = np.exp(log_mass - log_mass.max())
        self._mass /= self._mass.sum()
        self._before = np.r_[0.0, np.cumsum(self._mass)]
        resolved = np.abs(series[:, -2:]).sum(axis=1) < UNRESOLVED * series[:, 0]
        series = np.where(resolved[:, None], series / series[:, :1], _BASIS[0])
        self._integral = np.ascontiguousarray((series @ _TO_INTEGRAL).T / 2)

        # Rounding errors of different panels are independent, so they add in squares.
        error = self._share(log_sum(panels.log_error)) + self._share(log_sum(2 * panels.log_noise) / 2)
        error += sum(map(self._error_of, self._laws)) + len(self._a) ** 0.5 * EPS
        self.error: float = error + self._share(log_sum(beyond))  # in probability
        self.most_error: float = self.error + survey.rounding  # should the rounding errors not cancel
        self.normalizer_error = error + survey.rounding + EPS * abs(self.log_normalizer)
        # The most probability on one float.
        spacing = np.minimum(np.spacing(np.abs(panels.cells.point)) / (self._b - self._a), 1.0)
        self.grain = 0.0 if density.variable.discrete else float(np.max(self._mass * spacing))

    def _share(self, log_mass: float | Array) -> float:
        return math.exp(min(float(log_mass) - self.log_normalizer, 0.0))

    def _error_of(self, law: Law) -> float:
        """The share of the mass that a law may get wrong."""
        error = self._share(law.log_mass(law.reach)) * law.relative_error()
        if law.holds_within:
            return error + self._share(law.log_mass(law.holds_within)) * law.mismatch
        if law.is_pole and law.anchor:  # its place is known only to a float, and so is the mass next to it
            return error + self._share(law.log_mass(math.ulp(law.anchor)))
        return error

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

    @property
    def edges(self) -> Array:
        """Of the panels, on each of which f is smooth."""
        return np.append(self._a, self._b[-1])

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

    @np.errstate(all="ignore")
    def distance_to(self, log_pdf: Callable[[Array], Array]) -> float:
        """The integral of the absolute difference from another normalised density."""
        panels = self._panels
        own, other = (
            np.exp(logs + panels.cells.log_width[:, None])
            for logs in (panels.logs - self.log_normalizer, log_pdf(panels.x))
        )
        return self._total(np.abs(own - other))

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

    def sf(self, x: "ArrayLike") -> Array:
        """The probability above x. Unlike 1 - cdf(x), it keeps its digits far into the tail."""
        from sampler_cli.survey.tails import upper_tail

        at = np.asarray(x, np.float64)
        return upper_tail(self, at.reshape(-1)).reshape(at.shape)

    def ppf(self, p: "ArrayLike") -> Array:
        """The least x whose CDF reaches p. At 0 and 1, the ends of the support; outside, NaN."""
        given = np.asarray(p, np.float64)
        flat = given.reshape(-1)
        inside = (flat > 0) & (flat < 1)
        x = self._quantiles(np.where(inside, flat, 0.5))
        ends = np.where(flat == 0, self.support[0][0], np.where(flat == 1, self.support[-1][1], np.nan))
        return np.where(inside, x, ends).reshape(given.shape)

    @property
    def stems(self) -> Array:
        """The atoms that a picture shows apart. Among integers, a finite one is just part of its bar."""
        x = self.atoms.x
        return x[x == np.inf] if self.density.variable.discrete else x

    def shown_masses(self, edges: Array) -> Array:
        """The probability between each edge and the next, without the stems."""
        apart = np.r_[0.0, np.cumsum(self.atoms.at(self.stems))][np.searchsorted(self.stems, edges, side="right")]
        return np.asarray(np.maximum(np.diff(self.cdf(edges) - apart), 0.0))

    def shown_quantiles(self) -> Callable[[Array], Array]:
        """The quantile function that lays out a picture's axis."""
        return self.ppf

    def quantile_error(self, x: Array) -> float:
        """Of these quantiles, in probability. The CDF rises in a step from each float to the next."""
        if self.density.variable.discrete:
            return self.most_error
        steps = np.maximum(
            self.cdf(np.nextafter(x, np.inf)) - self.cdf(x), self.cdf(x) - self.cdf(np.nextafter(x, -np.inf))
        )
        return self.most_error + float(steps.max(initial=0.0))

    def _quantiles(self, p: Array) -> Array:
        return self.density_quantiles(p)

    def density_quantiles(self, p: Array) -> Array:
        """For 0 < p < 1, those of the density alone, whatever atoms there are."""
        return self._to_values(self._invert(p))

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
    def moments(self) -> tuple[float | None, float | None]:
        """The mean and the standard deviation, or None for one that does not exist or is undecided."""
        return self.mean.value, self.sd.value

    @cached_property
    def mean(self) -> Moment:
        return self._moment(1, Moments.mean)

    @cached_property
    def sd(self) -> Moment:
        return self._moment(2, Moments.sd)

    @np.errstate(all="ignore")
    def _moment(self, k: int, find: Callable[[Moments, float], Moment]) -> Moment:
        exists = self.survey.has_moment(k)
        if not exists:
            return Moment(undecided=exists is None)
        # A moment can rest on a far tail that holds next to no mass.
        tails = [sharpened(self.density, law) for law in self._laws if law.is_tail]
        x, median = self._to_values(self._panels.x), float(self.density_quantiles(np.array([0.5]))[0])
        moments = Moments(self._panels, x, self._total, self.log_normalizer, median, tails)
        return find(moments, self.normalizer_error)

    def _total(self, values: Array) -> float:
        """The sum of each panel's mean, from values at the nodes."""
        return float(self._summable(values)[:, 0].sum())


def distribution_of(density: Density, survey: Survey | None = None) -> Distribution:
    """With the atoms of its model, if that has any."""
    if not density.model.atoms:
        return Distribution(density, survey)
    from sampler_cli.survey.atoms import WithAtoms

    return WithAtoms(density, survey)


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
