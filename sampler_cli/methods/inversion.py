"""Inversion: if p is uniform, the quantile of p has the distribution.

Needs: a density in independent variables, whose CDFs the quadrature can bring within 1e-10.
Cost: tens of milliseconds to set up for each; then one look-up and one cubic a value.
Fails: by refusing coupled variables, and declining where rounding or endless oscillation allows less.
Source: Devroye (1986), chapter 2.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sampler_cli.arrays import Array, scratch
from sampler_cli.diagnostics.facts import bounds_line, density_lines, survey_record
from sampler_cli.errors import BadInput, Declined
from sampler_cli.joint.groups import Group, any_shape, groups_of
from sampler_cli.laws import LawOptions, make_law
from sampler_cli.methods.columns import Selection, columns_of
from sampler_cli.methods.cubics import Cubics
from sampler_cli.methods.independent import ByRowSampler
from sampler_cli.methods.sampler import Line
from sampler_cli.model import Density
from sampler_cli.model.model import Model
from sampler_cli.stream.seeds import Key, request_key
from sampler_cli.stream.uniforms import Uniforms
from sampler_cli.survey.distribution import Distribution, distribution_of
from sampler_cli.survey.survey import Survey
from sampler_cli.words import names_text, number_text, shortened

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sampler_cli.joint.groups import Shape

ACCURACY = 1e-10  # in probability
MOST_SOBOL_DIMENSIONS = 21201  # for which SciPy has direction numbers


class Inversion(ByRowSampler):
    """Draws by the inverse CDF, from random, stratified or Sobol points."""

    def __init__(
        self,
        density: str | Density | None = None,
        *,
        points: str = "random",
        select: Selection = None,
        each: Any = None,
        **options: Unpack[LawOptions],
    ) -> None:
        self.density = make_law(density, **options)
        self.columns = columns_of(self.density, select)
        self.title = self.density.text
        if points == "sobol" and len(self.density.names) > MOST_SOBOL_DIMENSIONS:
            raise BadInput(f"Sobol points have at most {MOST_SOBOL_DIMENSIONS:,} dimensions.\nTry --points stratified")
        self._request = request_key("invert", points, self.density.key)
        self._uniforms = Uniforms(points, self.block_rows)
        self._can_stock = points == "random"
        self.groups = groups_of(self.density, _one_variable)
        self._inverses = [_Inverse(group) for group in self.groups]
        self._by_name = {self.density.names[i]: each for each in self._inverses for i in each.columns}

    @property
    def distribution(self) -> Distribution:
        """In one variable, the normalised density, with `pdf`, `cdf` and `ppf`."""
        if len(self.density.names) > 1:
            raise BadInput("each of several variables has its own distribution.\nTry marginal(name).")
        return self._inverses[0].distribution

    def cdf(self, x: "ArrayLike") -> Array:
        """Probabilities. With several variables, the last axis runs over them, and each has its own CDF."""
        return self._by_column(x, lambda inverse, values: inverse.distribution.cdf(values))

    def sf(self, x: "ArrayLike") -> Array:
        """Probabilities above x, laid out as for `cdf`. They keep their digits far into the tail."""
        return self._by_column(x, lambda inverse, values: inverse.distribution.sf(values))

    def ppf(self, p: "ArrayLike") -> Array:
        """Quantiles, laid out as for `cdf`. At 0 and 1, the ends of the support; outside, NaN."""
        return self._by_column(p, _Inverse.ppf)

    def _by_column(self, given: "ArrayLike", function: "Callable[[_Inverse, Array], Array]") -> Array:
        values: Array = np.asarray(given, np.float64)
        size = len(self.density.names)
        if size == 1:
            return function(self._inverses[0], values)
        if values.shape[-1:] not in ((), (1,), (size,)):
            raise BadInput(
                f"the last axis must have one value for all {size} variables or one for each, not {values.shape[-1]}."
            )
        values = np.broadcast_to(values, (*values.shape[:-1], size))
        out = np.empty(values.shape)
        for inverse in self._inverses:
            out[..., inverse.columns] = function(inverse, values[..., inverse.columns])
        return out

    def marginal(self, name: str) -> Distribution | None:
        return self._by_name[name].distribution if name in self._by_name else None

    def joint_density(self) -> Density:
        return self.density

    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        in_place = out.dtype == np.float64 and out.shape[1] == 1
        x = out.T if in_place else scratch("quantiles", out.T.shape)
        self._uniforms.fill(x, key, start, n)
        for inverse in self._inverses:
            inverse.invert(x)
        if not in_place:
            out[:] = x.T

    def summary(self) -> list[Line]:
        if len(self.density.names) > 1:
            from sampler_cli.joint.facts import joint_bounds_line

            lines = [("density", shortened(self.density.text)), ("variables", names_text(self.density.names))]
            return [*lines, joint_bounds_line(self.groups)]
        return [*density_lines(self.distribution.survey), bounds_line(self.distribution.survey)]

    def report(self) -> dict[str, Any]:
        error = {"cdf_error": max(inverse.distribution.error for inverse in self._inverses)}
        if len(self.density.names) > 1:
            from sampler_cli.joint.facts import estimates_of

            estimated = [estimate._asdict() for estimate in estimates_of(self.groups)]
            return {"formula": self.density.text, "estimated": estimated} | error
        return survey_record(self.distribution.survey) | error


class _Inverse:
    """The quantile function of one variable, and of those that differ from it only in name."""

    def __init__(self, group: Group) -> None:
        assert isinstance(group.shape, Survey)
        self.columns = [column for (column,) in group.columns]
        self.distribution = distribution = distribution_of(group.shape.density, group.shape)
        if distribution.error > ACCURACY + 2 * distribution.grain:
            raise Declined(
                f"rounding or endless oscillation leaves the CDF of {group.shape.name} uncertain by "
                f"{number_text(distribution.error, 1)}, and inversion promises {ACCURACY:g}.\n"
                "Try `sampler rou`, which needs no CDF, or a narrower --domain."
            )
        self._quantiles = Cubics(distribution)

    def ppf(self, p: Array) -> Array:
        inside = (p > 0) & (p < 1)
        x: Array = np.where(inside, p, 0.5).flatten()
        self._quantiles.invert(x)
        x = x.reshape(p.shape)
        x[~inside] = self.distribution.ppf(p[~inside])
        return x

    def invert(self, points: Array) -> None:
        """Of uniforms with a row for each variable, replace its own by their quantiles."""
        if len(self.columns) == 1:
            self._quantiles.invert(points[self.columns[0]])
            return
        own = points[self.columns]  # in one call, since the rare slow values have a fixed cost
        self._quantiles.invert(own.reshape(-1))
        points[self.columns] = own


def _one_variable(model: Model) -> "Shape":
    if len(model.names) > 1:
        raise BadInput(
            f"invert needs independent variables, but the formula couples {names_text(model.names)}.\n"
            "Try `sampler rou` with the same density. If it is a product after all, write it as one."
        )
    return any_shape(model)
