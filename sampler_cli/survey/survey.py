"""The survey of a density in one variable: bounded cells that cover all of its mass, or the reason why not."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array, log_sum
from sampler_cli.errors import BadInput, Declined, SamplerError
from sampler_cli.model import Density
from sampler_cli.survey.cells import EXTRAPOLATED, PROBED, Cells, bins_as_cells, first_cells, is_histogram
from sampler_cli.survey.integers import check_integers
from sampler_cli.survey.laws import Law
from sampler_cli.survey.limits import converges
from sampler_cli.survey.refine import open_gaps, refine
from sampler_cli.survey.refusals import NotADensity, refuse_divergence, refuse_faults, refuse_nothing
from sampler_cli.survey.support import Stretch, find_support
from sampler_cli.survey.zones import (
    FLOATS_IN_POLE,
    extrapolate,
    find_zones,
    probe_tails,
    sharpen,
    widen_poles,
    zone_text,
)
from sampler_cli.words import domain_text, number_text, share_text, simplest_between

# What 64-bit floats can carry: shares of the mass, and an uncertainty in log f.
MOST_BEYOND_FLOATS, MOST_ON_ONE_FLOAT, MOST_AT_POLE, MOST_ROUNDING = 1e-9, 0.01, 0.1, 1e-6
# A power law is good enough for draws, unless it may misplace this share of the mass.
WORTH_A_SERIES = 1e-7
# However steady a law looks, it may not stand in for more of the mass than this, except at a pole.
MOST_EXTRAPOLATED = 1e-4
# Sampling would slow to a crawl if less of the envelope than this lay under f.
LEAST_ACCEPTANCE = 0.05
# Of the usual budget, for checking that a domain works before it is offered.
TRIAL_EFFORT = 0.1


class Estimate(NamedTuple):
    """A part of the domain whose mass rests on something weaker than interval arithmetic."""

    where: str
    share: float


class Survey:
    def __init__(self, density: Density, effort: float = 1.0) -> None:
        if len(density.names) > 1:
            raise BadInput(
                f"this works in one variable, and there are {len(density.names)}: {', '.join(density.names)}.\n"
                "Try `sampler metropolis`, or give values to the others with --param."
            )
        self.density, self.name = density, density.variable.name
        try:
            with np.errstate(all="ignore"):
                self._survey(effort)
        except NotADensity as error:
            domain = next(filter(self._works_on, error.domains if effort == 1 else ()), None)
            raise BadInput(f"{error.cause}\nTry --domain {domain_text(*domain)}" if domain else str(error)) from None

    def _survey(self, effort: float) -> None:
        density = self.density
        cells = bins_as_cells(density) if is_histogram(density) else refine(density, first_cells(density), effort)
        refuse_faults(density, cells)
        if density.variable.discrete:
            check_integers(density, cells)
        refuse_nothing(density, cells)
        cells = probe_tails(density, cells)
        zones = find_zones(density, cells)
        for zone in zones:
            refuse_divergence(density, zone.law)
        log_seen = log_sum(cells.seen_mass)
        cells, self.zones = widen_poles(density, cells, sharpen(density, zones, log_seen + math.log(WORTH_A_SERIES)))
        self._decline_unmeasured()
        self.cells = extrapolate(cells, self.zones)
        self._upper = self.cells.high + self.cells.log_width
        self.log_upper = log_sum(self._upper)
        self.gap = 1 - self.share(log_sum(self.cells.low + self.cells.log_width))
        self._decline_unresolved(log_seen)
        self._decline_beyond_floats()
        self._decline_strong_poles()
        self._decline_grain()
        self.rounding = self._checked_rounding()

    def _works_on(self, domain: Stretch) -> bool:
        density, (lo, hi) = self.density, self.density.variable.domain
        if not lo <= domain[0] < domain[1] <= hi or domain == (lo, hi):
            return False
        try:
            Survey(Density(density.model.on_domain(domain)), TRIAL_EFFORT)
        except SamplerError:
            return False
        return True

    @property
    def tails(self) -> list[Law]:
        return [zone.law for zone in self.zones if zone.law.is_tail]

    @property
    def poles(self) -> list[Law]:
        return [zone.law for zone in self.zones if zone.law.is_pole]

    def has_moment(self, k: int) -> bool | None:
        """None if that is undecided."""
        verdicts = [converges(self.density, law, k) for law in self.tails]
        return False if False in verdicts else None if None in verdicts else True

    @cached_property
    def at_poles(self) -> dict[float, float]:
        """For each pole, the share of the mass that is nearer to it than the next float is."""
        shares: dict[float, float] = {}
        if not self.poles:
            return shares
        with np.errstate(all="ignore"):
            log_total = log_sum(np.where(self.cells.has(EXTRAPOLATED), self._upper, self.cells.seen_mass))
        for law in self.poles:
            gap = abs(math.nextafter(law.anchor, law.side * math.inf) - law.anchor)
            shares[law.anchor] = shares.get(law.anchor, 0.0) + math.exp(min(float(law.log_mass(gap)) - log_total, 0.0))
        return shares

    @cached_property
    def support(self) -> list[Stretch]:
        return find_support(self.density, self.cells)

    def share(self, log_mass: float | Array) -> float:
        """As a share of all the mass under the upper bounds."""
        return math.exp(min(float(log_mass) - self.log_upper, 0.0))

    def off_poles(self, x: Array) -> Array:
        """Move any value that is a pole itself to the nearest float at which f is finite."""
        for law in self.poles:
            x[x == law.anchor] = math.nextafter(law.anchor, law.side * math.inf)
        return x

    @cached_property
    def estimates(self) -> list[Estimate]:
        found: dict[str, float] = {}
        for law, run in self.zones:
            if run.stop > run.start:
                where = zone_text(self.name, law)
                found[where] = found.get(where, 0.0) + self.share(log_sum(self._upper[run]))
        probed, peak = self.cells.has(PROBED), np.argmax(self._upper)
        for sign, part, edges in (("<", slice(peak), self.cells.b), (">", slice(peak, None), self.cells.a)):
            if (inside := np.flatnonzero(probed[part])).size:
                edge = edges[part][inside[0 if sign == ">" else -1]]
                found[f"{self.name} {sign} {number_text(edge, 3)}"] = self.share(log_sum(self._upper[part][inside]))
        return [Estimate(*item) for item in found.items()]

    def _decline_unresolved(self, log_total: float) -> None:
        gaps = open_gaps(self.cells, log_total, self.density.variable.discrete)
        loose = log_sum(np.where(gaps > 0, self._upper, -np.inf))
        if loose > log_total - math.log(LEAST_ACCEPTANCE) or not math.isfinite(self.log_upper):
            x = min(self.cells.point[gaps == gaps.max()], key=abs)
            raise Declined(
                f"the formula could not be bounded within the budget, for example near {self.density.place([x])}: "
                "it has too much fine detail there, or large terms that cancel.\nTry a narrower --domain."
            )

    def _decline_unmeasured(self) -> None:
        """The integral is finite, but f has not begun to fall where the floats end."""
        for law, _ in self.zones:
            if not law.log_mass(law.reach) < np.inf:
                raise Declined(
                    f"64-bit floats lack the range or precision for this formula: its mass for "
                    f"{zone_text(self.name, law)} cannot be measured.\nTry a --domain that stops short of that."
                )

    def log_beyond_floats(self, law: Law) -> float:
        """The mass of a tail that lies past the last cell."""
        return float(law.log_mass(abs((self.cells.b[-1] if law.side > 0 else self.cells.a[0]) - law.anchor)))

    def _decline_beyond_floats(self) -> None:
        limit = "2**53, where floats skip integers" if self.density.variable.discrete else "the largest 64-bit float"
        for beyond in map(self.log_beyond_floats, self.tails):
            share = math.exp(beyond - np.logaddexp(beyond, self.log_upper))
            if share > MOST_BEYOND_FLOATS:
                raise Declined(
                    f"the tail is so heavy that about {share_text(share)} of the mass lies beyond {limit}.\n"
                    "Try a finite --domain, or sample the variable's logarithm."
                )

    def _decline_strong_poles(self) -> None:
        for anchor, share in self.at_poles.items():
            if share > MOST_AT_POLE:
                raise self._too_concentrated(anchor, share)

    def _decline_grain(self) -> None:
        cells = self.cells
        if self.density.variable.discrete:
            return
        grain = np.minimum(np.log(np.spacing(np.abs(cells.point))), cells.log_width)
        on_one_float = cells.high - self.log_upper + grain  # in this order, since log f may dwarf the rest
        for law, run in self.zones:
            if law.is_pole:
                on_one_float[run] = -np.inf
        worst = on_one_float.argmax()
        share = math.exp(min(on_one_float[worst], 0.0))
        if share > MOST_ON_ONE_FLOAT:
            raise self._too_concentrated(simplest_between(cells.a[worst], cells.b[worst]), share)

    def _too_concentrated(self, x: float, share: float) -> Declined:
        return Declined(
            f"the density is too concentrated for 64-bit floats: one float, at {self.density.place([x])}, would carry "
            f"{share_text(min(share, 1.0))} of the mass.\n"
            "Try sampling the offset from there, or that offset's logarithm."
        )

    def _checked_rounding(self) -> float:
        """The uncertainty in log f, averaged over the mass."""
        cells = self.cells
        # Even an exact log f loses digits when it is huge and a cell's width is added to it.
        noise = np.maximum(cells.noise if self.density.variable.discrete else cells.rounding, EPS * abs(self.log_upper))
        mass = np.minimum(cells.high, cells.point_high + 1) + cells.log_width
        log_total = log_sum(mass)
        errors = noise.clip(0, 1) * np.exp(mass - log_total)
        for law, run in self.zones:
            errors[run] = _zone_errors(self.density, cells.take(run), law, log_total)
        if errors.sum() > MOST_ROUNDING:
            hint = " With large counts, dbinom and dpois keep their digits." if self.density.variable.discrete else ""
            raise Declined(
                "64-bit floats lack the precision for this formula: near "
                f"{self.density.place([cells.point[errors.argmax()]])} rounding leaves log f uncertain, "
                f"by {number_text(errors.sum(), 1)} on average over the mass.\n"
                f"Try a form without huge terms that cancel, or measure the variable from the peak.{hint}"
            )
        return float(errors.sum())


def _zone_errors(density: Density, cells: Cells, law: Law, log_total: float) -> Array:
    """The share of the mass that the law may get wrong, in each of the cells that it stands in for."""
    shares = np.exp(cells.high + cells.log_width - log_total)
    is_at_pole = law.reach <= FLOATS_IN_POLE * math.ulp(law.anchor) or (law.is_pole and law.series)
    is_believed = is_at_pole or shares.sum() < MOST_EXTRAPOLATED
    errors = shares * (law.relative_error() if is_believed else 1.0)
    if law.holds_within:
        return np.asarray(errors)
    # A value that meets its upper bound is no noise: only whether it is real was in doubt, as for acos(-1).
    seen = density.log_at(cells.point)
    firm = (np.abs(seen - cells.point_high) < MOST_ROUNDING) & (seen > cells.high + 1)
    overlooked = np.where(firm, np.exp(np.minimum(seen + cells.log_width - log_total, 0.0)), 0.0)
    return np.asarray(errors + overlooked)
