"""Multivariate normals, and finding one in a density whose logarithm is a quadratic."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.model import Density
from sampler_cli.program import tree
from sampler_cli.program.degree import degree
from sampler_cli.program.derivatives import gradient
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.survey.survey import MOST_ROUNDING
from sampler_cli.words import direction_text

MOST_VARIABLES = 3000
# The float spacing, in standard deviations, at which one float would carry 1% of the mass.
COARSEST = 0.025
# The first step reaches the mean, and the others take out its rounding.
NEWTON_STEPS = 3
# A curvature that the matrix has lost is checked so many standard deviations out. With a relative error below the
# second, it is surely not zero.
PROBE, LEGIBLE = 32.0, 0.1


class Normal(NamedTuple):
    """Its draws are mean + factor @ z, for standard normals z."""

    names: tuple[str, ...]
    mean: Array
    factor: Array
    log_normalizer: float = 0.0
    error: float = 0.0  # of that logarithm, by rounding

    @property
    def covariance(self) -> Array:
        return np.asarray(self.factor @ self.factor.T)


def is_normal(density: Density) -> bool:
    """Whether it is the exponential of a quadratic, on all of space. Its variables must have no axes."""
    form, variables = density.form, density.model.variables
    on_all = all(variable.domain == (-math.inf, math.inf) and not variable.discrete for variable in variables)
    return on_all and form.sign is tree.ONE and form.real is tree.ONE and degree(form.log, set(density.names)) <= 2


@np.errstate(all="ignore")
def normal_of(density: Density) -> Normal:
    """For a density that `is_normal`. Refuses one that does not fall off in every direction."""
    names = density.names
    if len(names) > MOST_VARIABLES:
        raise Declined(f"the limit for a normal is {MOST_VARIABLES:,} variables.\nTry `sampler metropolis`.")
    curvature = _curvature(density)
    precision = curvature(np.eye(len(names)))
    if not np.isfinite(precision).all():
        raise Declined("the coefficients of this quadratic are beyond 64-bit floats.\nTry other units.")
    units = 1 / np.sqrt(np.where(np.diag(precision) != 0, np.abs(np.diag(precision)), 1.0))
    scaled = precision * units * units[:, None]
    if _doubt(np.linalg.eigvalsh(scaled)) <= MOST_ROUNDING:
        return _checked_width(_normal_along(density, np.diag(units), scaled), units)

    # The matrix has lost its least curvatures, but a sum of squares keeps them. Measure again, along the matrix's axes.
    values, vectors = np.linalg.eigh(scaled)
    rounding = _rounding(values)
    lengths = np.maximum(values, rounding or 1.0) ** -0.5
    axes = units[:, None] * vectors * lengths
    scaled = curvature(axes)
    doubt = _doubt(np.linalg.eigvalsh(scaled))
    if doubt <= MOST_ROUNDING:
        normal = _normal_along(density, axes, scaled)
        doubt = _misfit(density, normal, values < rounding / MOST_ROUNDING)
        if doubt <= MOST_ROUNDING:
            return _checked_width(normal._replace(error=normal.error + doubt * len(names)), units)
    direction = direction_text(names, axes[:, 0].tolist())
    if values[0] > rounding or doubt < LEGIBLE:
        raise Declined(
            f"this normal is so nearly flat {direction} that rounding leaves its width uncertain.\n"
            "Try variables that run along and across that direction."
        )
    how = "grows without bound" if values[0] < -rounding else "does not fall off"
    raise BadInput(
        f"the integral is infinite: the density {how} {direction}.\n"
        f"Check the formula's signs, or try a finite --domain, such as {names[0]}=LO:HI"
    )


def _curvature(density: Density) -> Callable[[Array], Array]:
    """Minus the Hessian of log f, in the coordinates of some axes, which are columns.

    It comes from a second reverse pass, over the gradient times a direction. No difference of gradients loses digits.
    """
    inputs, size = density.inputs, len(density.inputs)
    directions = [tree.variable(f"direction {i}") for i in range(size)]
    along = tree.add(*map(tree.multiply, gradient(density.form.log, inputs), directions))
    product = Points(Program(gradient(along, inputs), [*inputs, *directions]))
    # At a round point, u may be zero in abs(u)**2, whose second derivative is then lost.
    point = np.random.default_rng(0).uniform(1, 2, size)

    def curvature(axes: Array) -> Array:
        hessian = axes.T @ np.array(product(*[np.full(size, x) for x in point], *axes))
        return np.asarray(-hessian / 2 - hessian.T / 2)

    return curvature


def _rounding(values: Array) -> float:
    """Of any of these eigenvalues."""
    return float(4 * EPS * np.abs(values).max())


def _doubt(values: Array) -> float:
    """The relative error of the first, which is the least."""
    return _rounding(values) / float(values[0]) if values[0] > 0 else math.inf


def _normal_along(density: Density, axes: Array, curvature: Array) -> Normal:
    size = len(axes)
    root = np.linalg.cholesky(curvature)
    factor = axes @ np.linalg.inv(root).T
    mean = np.zeros(size)
    for _ in range(NEWTON_STEPS):
        step = factor.T @ density.gradient_at(*mean[:, None])[:, 0]
        mean = mean + factor @ step
    low, high, _ = density.over_boxes(mean[:, None], mean[:, None])
    log_volume = np.linalg.slogdet(axes).logabsdet - np.log(np.diag(root)).sum() + size * math.log(math.tau) / 2
    error = _doubt(np.linalg.eigvalsh(curvature)) * size + float(high[0] - low[0]) + float(step @ step)
    return Normal(density.names, mean, factor, float(low[0] / 2 + high[0] / 2 + log_volume), error)


def _misfit(density: Density, normal: Normal, columns: Array) -> float:
    """Along some columns of the factor: by how much the bounds on log f may differ from the quadratic, relatively."""
    points = normal.mean[:, None] + PROBE * np.c_[np.zeros(len(columns)), normal.factor[:, columns]]
    low, high, _ = density.over_boxes(points, points)
    falls = np.r_[high[0] - low[1:], low[0] - high[1:]]
    return float(np.nan_to_num(np.abs(falls / (PROBE**2 / 2) - 1), nan=np.inf).max())


def _checked_width(normal: Normal, units: Array) -> Normal:
    """The units are each variable's standard deviation, given the others."""
    reach = np.abs(normal.mean) + np.abs(normal.factor).max(axis=1)
    if not (np.spacing(reach) < COARSEST * units).all():
        raise Declined(
            "64-bit floats cannot carry a normal this narrow.\nTry measuring the variables from their means."
        )
    thinness = float((np.abs(normal.factor).max(axis=1) / units).max())  # rounding of the data counts so many times
    return normal._replace(error=normal.error + 4 * EPS * len(units) * thinness)
