"""The survey of a density in one variable: bounded cells that cover all of its mass, or the reason why not."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, log_sum, runs
from sampler_cli.density import Density, Flag
from sampler_cli.errors import BadInput, Declined, SamplerError
from sampler_cli.formula import tree
from sampler_cli.survey.cells import EXTRAPOLATED, PROBED, Cells, beside, first_cells, split
from sampler_cli.survey.laws import Law
from sampler_cli.survey.refine import faults, open_gaps, refine
from sampler_cli.survey.zones import extrapolate, find_zones, probe_tails, zone_text
from sampler_cli.words import domain_text, number_text, share_text, simplest_between, stretch_text

MOST_BEYOND_FLOATS = 1e-9
MOST_ON_ONE_FLOAT = 0.01
MOST_ROUNDING = 1e-6
# Sampling would slow to a crawl if less of the envelope than this lay under f.
LEAST_ACCEPTANCE = 0.05
# An error in log f that moving x by this many floats would explain is float spacing, not rounding.
FLOATS_OF_SLACK = 16
# A zone of at most this many floats is a pole; a wider one is a stretch where the formula cannot be evaluated.
FLOATS_IN_POLE = 4096
# Of the usual budget, for checking that a suggested domain works.
TRIAL_EFFORT = 0.2


class Estimate(NamedTuple):
    """A part of the domain whose mass rests on something weaker than interval arithmetic."""

    where: str
    share: float


class Survey:
    def __init__(self, density: Density, trial: bool = False) -> None:
        if len(density.names) > 1:
            raise BadInput(
                f"this works in one variable, and there are {len(density.names)}: {', '.join(density.names)}.\n"
                "Try `sampler metropolis`, or give values to the others with --param."
            )
        self.density, self.name, self._trial = density, density.names[0], trial
        with np.errstate(all="ignore"):
            cells = refine(density, first_cells(density), TRIAL_EFFORT if trial else 1.0)
            self._refuse_faults(cells)
            self._refuse_nothing(cells)
            cells = probe_tails(density, cells)
            self.zones = find_zones(density, cells)
            for zone in self.zones:
                self._refuse_divergence(zone.law)
            self.cells = extrapolate(cells, self.zones)
            self._upper = self.cells.high + self.cells.log_width
            self.log_upper = log_sum(self._upper)
            self.gap = -math.expm1(log_sum(self.cells.low + self.cells.log_width) - self.log_upper)
            self._decline_unresolved(cells)
            self._decline_beyond_floats()
            self.rounding = self._rounding()
            self._decline_grain()

    @property
    def tails(self) -> list[Law]:
        return [zone.law for zone in self.zones if zone.law.is_tail]

    def share(self, log_mass: float | Array) -> float:
        """As a share of all the mass under the upper bounds."""
        return math.exp(min(float(log_mass) - self.log_upper, 0.0))

    def off_poles(self, x: Array) -> Array:
        """Move any value that is a pole itself to the nearest float at which f is finite."""
        for law, _ in self.zones:
            if not law.is_tail and law.exponent < 1:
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
                found[f"{self.name} {sign} {number_text(edge, 2)}"] = self.share(log_sum(self._upper[part][inside]))
        return [Estimate(*item) for item in found.items()]

    @cached_property
    def support(self) -> list[tuple[float, float]]:
        cells = self.cells
        kept = ~cells.has(Flag.ZERO) & ((cells.high > -np.inf) | (not self.density.discrete) | (cells.b - cells.a > 1))
        return [self._stretch(cells, run) for run in runs(kept) if (cells.point_low[run] > -np.inf).any()]

    def _stretch(self, cells: Cells, run: slice) -> tuple[float, float]:
        """The ends of a run of cells, as the round numbers that they are within rounding."""
        lo, hi = self.density.domain[0]
        a, b = float(cells.a[run.start]), float(cells.b[run.stop - 1]) - self.density.discrete
        if self.density.labels is not None:
            return float(self.density.labels[int(a)]), float(self.density.labels[int(b)])
        if self.density.discrete:
            lo, hi = np.ceil(lo), np.floor(hi)
        else:
            a, b = (simplest_between(x - (slack := FLOATS_OF_SLACK * math.ulp(x)), x + slack) for x in (a, b))
        # A formula that overflows on its way to zero has no edge there.
        open_left = run.start == 0 or (math.isinf(lo) and a < -1e100 and cells.point_high[run.start] < -1e200)
        open_right = run.stop == len(cells.a) or (
            math.isinf(hi) and b > 1e100 and cells.point_high[run.stop - 1] < -1e200
        )
        return float(lo if open_left else a), float(hi if open_right else b)

    def _working_domain(self, candidates: list[tuple[float, float]]) -> str:
        """A line that offers the first of the domains on which the formula is a density, if there is one."""
        density = self.density
        for lo, hi in () if self._trial else candidates:
            if density.domain[0][0] <= lo < hi <= density.domain[0][1] and (lo, hi) != density.domain[0]:
                try:
                    Survey(Density(density.form, density.text, {self.name: (lo, hi)}, density.discrete), trial=True)
                except SamplerError:
                    continue
                return f"\nTry --domain {domain_text(lo, hi, 17 if float(f'{lo + hi:.15g}') != lo + hi else 15)}"
        return ""

    def _refuse_faults(self, cells: Cells) -> None:
        if not faults(self.density, cells).any():
            return
        if self._trial:
            raise BadInput("not a density")
        cells = _sharpen_faults(self.density, cells)
        faulty, positive = faults(self.density, cells), cells.point_low > -np.inf
        stretches = [self._stretch(cells, run) for run in _trimmed_runs(~positive, faulty)]
        lo, hi = min(stretches, key=lambda ends: max(ends[0], -ends[1]))  # the nearest to zero
        example = _plain_point(lo, hi, self.density.discrete)
        if not self.density.over_boxes(*[np.array([[example]])] * 2).flags[0] & Flag.FAULTY:
            example = cells.point[faulty][np.argmin(np.abs(cells.point[faulty] - example))]
        where = f" for {stretch_text(self.name, lo, hi)}" if not self.density.discrete else ""
        message, good = self.density.fault_at([example], where), _trimmed_runs(~faulty, positive)
        whole = [run for run in good if log_sum(cells.seen_mass[run]) > log_sum(cells.seen_mass) - 1e-3]
        mend = self._working_domain([self._stretch(cells, run) for run in whole])
        raise BadInput(message + (mend or ("" if "\n" in message else "\nCheck its signs, or narrow the --domain.")))

    def _refuse_nothing(self, cells: Cells) -> None:
        if self.density.discrete:
            for k in cells.a[(cells.low == np.inf)][:1]:
                lo, hi = self.density.domain[0]
                raise BadInput(
                    f"the formula is infinite or 0/0 at {self.density.place([k])}, so its sum is not finite."
                    + (self._working_domain([(k + 1, hi), (lo, k - 1)]) or "\nGive that point a value with where(...).")
                )
        infinite = (cells.point_low > 1e307) & (cells.point_high == np.inf) & ~cells.indivisible(self.density.discrete)
        if infinite.any() and not (cells.point_high[cells.point_low > -np.inf] < np.inf).any():
            raise BadInput("the formula is infinite, or too large even for its logarithm to be a float.")
        if log_sum(cells.seen_mass) > -np.inf or (cells.low > -np.inf).any():
            return
        if cells.has(Flag.UNREAL).all():
            raise BadInput("the formula has no real value anywhere in the domain.\nCheck its roots and logarithms.")
        if not cells.has(Flag.ZERO).all() and (cells.point_flags & Flag.MAYBE_ZERO == 0).any():
            raise Declined("the density is too small, or too narrow, even for its logarithm to be a 64-bit float.")
        if open_gaps(cells, -np.inf, self.density.discrete).any():
            raise Declined("no point was found where the density is above zero.\nTry a narrower --domain.")
        raise BadInput("the density is zero throughout the domain.\nCheck the formula's conditions, and the --domain.")

    def _refuse_divergence(self, law: Law) -> None:
        if not law.diverges:
            return
        name, (lo, hi), power = self.name, self.density.domain[0], law.exponent - 1
        total = "sum" if self.density.discrete else "integral"
        if not law.is_tail:
            like = f"like distance**{number_text(power, 3)}" if power > -100 else "faster than any power"
            raise BadInput(
                f"the {total} is infinite: at {self.density.place([law.anchor])} the density has a pole that grows {like}."
                + (
                    self._working_domain([(law.anchor, hi), (lo, law.anchor)])
                    or "\nTry a --domain that stays away from it."
                )
            )
        if power > 100:
            how, mend = "grows without bound", "Is a minus sign missing? If not, give both ends with --domain LO:HI"
        else:
            trend = "levels off" if abs(power) < 1e-3 else f"goes like |{name}|**{number_text(power, 3)}"
            how, mend = f"{trend}, and must fall faster than 1/|{name}|", "Try a finite --domain LO:HI"
        raise BadInput(
            f"the {total} is infinite: as {name} goes to {'-' * (law.side < 0)}inf the density {how}."
            + (self._working_domain([(0.0, hi), (lo, 0.0)]) or f"\n{mend}")
        )

    def _decline_unresolved(self, before_zones: Cells) -> None:
        log_total = log_sum(before_zones.seen_mass)
        gaps = open_gaps(self.cells, log_total, self.density.discrete)
        loose = log_sum(np.where(gaps > 0, self._upper, -np.inf))
        if loose > log_total - math.log(LEAST_ACCEPTANCE) or not math.isfinite(self.log_upper):
            worst = np.flatnonzero(gaps == gaps.max())
            x = self.cells.point[worst[np.argmin(np.abs(self.cells.point[worst]))]]
            raise Declined(
                f"the formula could not be bounded within the budget, for example near {self.density.place([x])}: "
                "it has too much fine detail there, or large terms that cancel.\nTry a narrower --domain."
            )

    def _decline_beyond_floats(self) -> None:
        for law in self.tails:
            last = self.cells.b[-1] if law.side > 0 else self.cells.a[0]
            beyond = float(law.log_mass(abs(last - law.anchor)))
            share = math.exp(beyond - np.logaddexp(beyond, self.log_upper))
            if share > MOST_BEYOND_FLOATS:
                limit = "2**53, where floats skip integers" if self.density.discrete else "the largest 64-bit float"
                raise Declined(
                    f"the tail is so heavy that about {share_text(share)} of the mass lies beyond {limit}, "
                    "if the total is finite at all.\nTry a finite --domain, or sample the variable's logarithm."
                )

    def _rounding(self) -> float:
        """The uncertainty in log f, averaged over the mass."""
        cells = self.cells
        noise = np.where(cells.has(EXTRAPOLATED), 0.0, np.minimum(cells.noise, 1.0))
        if self.density.discrete:  # at an integer, the bounds cannot decide a step that the value can
            steps = self.density.form.log.traits & tree.STEPWISE
            noise = np.where((noise > 1e-3) & bool(steps) | (cells.point_low == -np.inf), 0.0, noise)
            explained = np.zeros_like(noise)
        else:
            explained = (
                FLOATS_OF_SLACK * (cells.high - cells.low) * (np.spacing(np.abs(cells.point)) / (cells.b - cells.a))
            )
        shares = np.exp(np.minimum(cells.high, cells.point_high + 1) + cells.log_width - self.log_upper)
        errors = shares * np.where(cells.noise > explained, noise, 0.0)
        for law, run in self.zones:
            is_pole = not law.is_tail and law.reach <= FLOATS_IN_POLE * math.ulp(law.anchor)
            errors[run] = np.exp(self._upper[run] - self.log_upper) * (law.relative_error if is_pole else 1.0)
        if errors.sum() > MOST_ROUNDING:
            self._decline_grain()
            raise Declined(
                f"64-bit floats lack the precision for this formula: near {self.density.place([cells.point[errors.argmax()]])} "
                f"rounding leaves log f uncertain, by {number_text(errors.sum(), 1)} on average over the mass.\n"
                "Try a form without huge terms that cancel, or measure the variable from the peak."
            )
        return float(errors.sum())

    def _decline_grain(self) -> None:
        cells = self.cells
        on_one_float = np.minimum(cells.high + np.log(np.spacing(np.abs(cells.point))), self._upper)
        share = self.share(on_one_float.max())
        if share > MOST_ON_ONE_FLOAT and not self.density.discrete:
            raise Declined(
                f"the density is too concentrated for 64-bit floats: one float, at "
                f"{self.density.place([simplest_between(*(end[on_one_float.argmax()] for end in cells[:2]))])}, would "
                f"carry {share_text(share)} of the mass.\nTry sampling the offset from there, or that offset's logarithm."
            )


def _sharpen_faults(density: Density, cells: Cells) -> Cells:
    """Close in on where the faulty stretches end, for the message."""
    for _ in range(12):
        faulty = cells.point_flags & Flag.FAULTY != 0
        left, right = beside(faulty, False)
        left[0], right[-1] = faulty[0], faulty[-1]
        border = (left != faulty) | (right != faulty) | (cells.point_flags & Flag.MAYBE_FAULTY == 0)
        undecided = cells.has(Flag.MAYBE_FAULTY) & ~cells.has(Flag.FAULTY) & ~cells.indivisible(density.discrete)
        chosen = np.flatnonzero(border & undecided)
        if not len(chosen):
            break
        pieces = np.ones(len(faulty), np.intp)
        pieces[chosen[np.argsort(np.abs(np.log(np.abs(cells.point[chosen]) + 1)), kind="stable")[:8]]] = 32
        cells, _ = split(density, cells, pieces)
    return cells


def _trimmed_runs(allowed: Array, wanted: Array) -> list[slice]:
    """Each run of allowed cells, from its first wanted cell to its last."""
    found = [run.start + np.flatnonzero(wanted[run]) for run in runs(allowed)]
    return [slice(inside[0], inside[-1] + 1) for inside in found if len(inside)]


def _plain_point(lo: float, hi: float, discrete: bool) -> float:
    """A round number well inside a stretch."""
    lo, hi = (min(hi, 0.0) - 2 if math.isinf(lo) else lo), (max(lo, 0.0) + 2 if math.isinf(hi) else hi)
    point = simplest_between(0.7 * lo + 0.3 * hi, 0.3 * lo + 0.7 * hi)
    return float(round(point)) if discrete else point
