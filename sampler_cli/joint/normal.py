"""Multivariate normals, and finding one in a density whose logarithm is a quadratic."""

import math
from collections.abc import Sequence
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
    precision = -_hessian(density)
    if not np.isfinite(precision).all():
        raise Declined("the coefficients of this quadratic are beyond 64-bit floats.\nTry other units.")
    units = 1 / np.sqrt(np.where(np.diag(precision) != 0, np.abs(np.diag(precision)), 1.0))
    scaled = precision * units * units[:, None]
    doubt = _checked_curvature(names, scaled, units)
    root = np.linalg.cholesky(scaled)
    factor = units[:, None] * np.linalg.inv(root).T
    mean = np.zeros(len(names))
    for _ in range(NEWTON_STEPS):
        step = factor.T @ density.gradient_at(*mean[:, None])[:, 0]
        mean = mean + factor @ step
    low, high, _ = density.over_boxes(mean[:, None], mean[:, None])
    if not (np.spacing(np.abs(mean)) < COARSEST * units).all():
        raise Declined(
            "64-bit floats cannot carry a normal this narrow.\nTry measuring the variables from their means."
        )
    log_volume = np.log(units).sum() - np.log(np.diag(root)).sum() + len(names) * math.log(math.tau) / 2
    error = doubt * len(names) + float(high[0] - low[0]) + float(step @ step)
    return Normal(names, mean, factor, float(low[0] / 2 + high[0] / 2 + log_volume), error)


def _hessian(density: Density) -> Array:
    """By a second reverse pass, over the gradient times a direction. No difference of gradients loses digits."""
    inputs, size = density.inputs, len(density.inputs)
    directions = [tree.variable(f"direction {i}") for i in range(size)]
    along = tree.add(*map(tree.multiply, gradient(density.form.log, inputs), directions))
    product = Points(Program(gradient(along, inputs), [*inputs, *directions]))
    # At a round point, u may be zero in abs(u)**2, whose second derivative is then lost.
    point = np.random.default_rng(0).uniform(1, 2, size)
    hessian = np.array(product(*[np.full(size, x) for x in point], *np.eye(size)))
    return np.asarray(hessian / 2 + hessian.T / 2)


def _checked_curvature(names: Sequence[str], scaled: Array, units: Array) -> float:
    """The relative error that rounding leaves in the least curvature."""
    values = np.linalg.eigvalsh(scaled)
    rounding = 4 * EPS * np.abs(values).max()
    if values[0] > rounding / MOST_ROUNDING:
        return float(rounding / values[0])
    direction = direction_text(names, (np.linalg.eigh(scaled)[1][:, 0] * units).tolist())
    if values[0] > rounding:
        raise Declined(
            f"this normal is so nearly flat {direction} that rounding leaves its width uncertain.\n"
            "Try variables that run along and across that direction."
        )
    how = "grows without bound" if values[0] < -rounding else "does not fall off"
    raise BadInput(
        f"the integral is infinite: the density {how} {direction}.\n"
        f"Check the formula's signs, or try a finite --domain, such as {names[0]}=LO:HI"
    )
