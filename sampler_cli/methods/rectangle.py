"""The textbook rectangle 0 < u <= max sqrt(f), min x*sqrt(f) <= v <= max x*sqrt(f), from the survey's bounds."""

import math

import numpy as np

from sampler_cli.arrays import Array, log_sum
from sampler_cli.errors import BadInput, Declined
from sampler_cli.methods.envelope import Envelope
from sampler_cli.methods.rejection import Candidates
from sampler_cli.survey.cells import EXTRAPOLATED, Cells, split
from sampler_cli.survey.survey import Survey
from sampler_cli.words import exp_text, number_text

# How far, as a logarithm, a side may lie beyond the region; it is further if the budget runs out.
TIGHTNESS = 1e-4
MOST_ROUNDS, MOST_NEW_CELLS = 12, 40_000
LEAST_ACCEPTANCE = 1e-3
# The uncertainty of a measured exponent: 1/x**2 is the slowest tail that has a rectangle, and must pass.
EXPONENT_SLACK = 1e-4

_USE_FAN = "\nTry the default, --envelope fan"


class Rectangle(Envelope):
    """Its sides are for f divided by exp(log_top), so that u runs to 1."""

    def __init__(self, survey: Survey) -> None:
        super().__init__(survey)
        if any(law.exponent > -1 + EXPONENT_SLACK for law in survey.tails):
            raise BadInput(f"no finite rectangle holds the region: the tail falls slower than 1/x**2.{_USE_FAN}")
        if survey.poles:
            pole = self.density.place([survey.poles[0].anchor])
            raise BadInput(f"no finite rectangle holds the region: there is a pole at {pole}.{_USE_FAN}")
        with np.errstate(all="ignore"):
            log_u, log_left, log_right = self._log_sides(survey.cells)
            self.log_top = 2 * log_u
            self.v_min, self.v_max = -float(np.exp(log_left - log_u)), float(np.exp(log_right - log_u))
            log_area = np.logaddexp(log_left, log_right) + log_u
            self.acceptance = math.exp(min(0.0, log_sum(survey.cells.seen_mass) - math.log(2) - log_area))
        if self.acceptance < LEAST_ACCEPTANCE or math.isinf(self.v_max - self.v_min):
            raise Declined(f"the region fills only {number_text(self.acceptance, 1)} of its rectangle.{_USE_FAN}")

    def _log_sides(self, cells: Cells) -> Array:
        """The logarithms of the bounds on u, -v and v, after splitting the cells that hold them out."""

        def sides(log_f: Array, a: Array, b: Array) -> Array:
            reach = np.log([np.ones_like(a), np.maximum(-a, 0.0), np.maximum(b, 0.0)])
            return np.asarray(reach + log_f / 2)

        for _ in range(MOST_ROUNDS):
            fixed = cells.has(EXTRAPOLATED) | cells.indivisible(self.density.variable.discrete)
            seen = sides(np.where(fixed, cells.high, cells.point_low), cells.point, cells.point).max(1, keepdims=True)
            excess = np.nan_to_num(sides(cells.high, cells.a, cells.b) - seen, nan=0.0).max(axis=0)
            loose = (excess > max(TIGHTNESS, excess[~fixed].max(initial=0.0) / 16)) & ~fixed & ~cells.blind
            if not 0 < (count := int(loose.sum())) <= MOST_NEW_CELLS // 2:
                break
            cells, _ = split(self.density, cells, np.where(loose, min(16, MOST_NEW_CELLS // count), 1))
        return np.asarray(sides(cells.high, cells.a, cells.b).max(axis=1))

    def test(self, uniforms: Array, whole: bool = False) -> Candidates:
        u = 1 - uniforms[0]
        with np.errstate(all="ignore"):
            x = (self.v_min + uniforms[1] * (self.v_max - self.v_min)) / u
        inside = (self.survey.cells.a[0] <= x) & (x < self.survey.cells.b[-1])
        log_height, accepted = 2 * np.log(u) + self.log_top, np.zeros(len(u), bool)
        accepted[inside] = log_height[inside] <= self.log_density(x[inside], -np.inf, self.log_top)
        return Candidates(np.floor(x) if self.density.variable.discrete else x, log_height, accepted)

    def outline(self) -> tuple[Array, Array]:
        near_axis = 1e-9  # the two corners at u = 0 have no x
        x = np.array([self.v_min / near_axis, self.v_min, self.v_max, self.v_max / near_axis])
        return x, self.log_top + 2 * np.log([near_axis, 1, 1, near_axis])

    def text(self) -> str:
        """Its sides for f itself."""

        def side(length: float) -> str:
            if not length:
                return "0"
            size = exp_text(self.log_top / 2 + math.log(abs(length)), 4)
            return size if length > 0 else f"-{size}"

        return f"0 < u < {side(1.0)}, {side(self.v_min)} < v < {side(self.v_max)}; accepts {self.acceptance:.1%}"
