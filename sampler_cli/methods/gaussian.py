"""From a formula to the normal that it is, and from a normal back to a density."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput, Declined, SamplerError
from sampler_cli.joint.groups import groups_of
from sampler_cli.joint.normal import MOST_VARIABLES, Normal, is_normal, normal_of
from sampler_cli.model import Density, make_density
from sampler_cli.model.expression import rewrite
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import names_text, simplest_between, support_text

# The share of the mass by which a formula may differ from the normal, beyond its own rounding.
GAUSSIAN_TOLERANCE = 1e-11

_USE_ROU = "Try `sampler rou` with the same options: it takes any density."


def surveyed(density: Density) -> Distribution:
    """A density in one variable that should be Gaussian."""
    _reject_cuts(density.model.variables)
    try:
        return Distribution(density)
    except SamplerError as error:
        raise type(error)(f"{error}\nA density that is not Gaussian needs `sampler rou`.") from None


def mean_and_std(distribution: Distribution) -> tuple[float, float]:
    """If the density is the normal that has them, however it is written."""
    name = distribution.density.variable.name
    if distribution.support != [(-math.inf, math.inf)]:
        support = support_text(name, distribution.support)
        raise BadInput(f"box-muller draws from the whole normal, but this density has only {support}.\n{_USE_ROU}")
    mean, std = distribution.moments
    if mean is not None and std:
        with np.errstate(all="ignore"):
            normal = distribution.distance_to(lambda x: -(((x - mean) / std) ** 2) / 2 - math.log(std * math.tau**0.5))
        if normal <= GAUSSIAN_TOLERANCE + 4 * (distribution.normalizer_error + distribution.grain):
            slack = 4 * distribution.error * std
            return simplest_between(mean - slack, mean + slack), simplest_between(std - slack, std + slack)
    raise _not_gaussian([name])


def mean_and_factor(density: Density) -> tuple[Array, Array]:
    """Of a density in several variables. If they are independent, the factor is only its diagonal."""
    _reject_cuts(density.model.variables)
    size = len(density.names)
    groups = groups_of(density, _normal)
    are_independent = sum(len(group.columns) for group in groups) == size
    if size > MOST_VARIABLES and not are_independent:
        raise Declined(f"the limit for correlated normals is {MOST_VARIABLES:,} variables.\n{_USE_ROU}")
    mean = np.empty(size)
    factor: Array = np.zeros(size if are_independent else (size, size))
    for normal, copies in groups:
        assert isinstance(normal, Normal)
        for columns in copies:
            mean[columns] = normal.mean
            factor[np.ix_(*[columns] * factor.ndim)] = normal.factor
    return mean, factor


def _normal(model: Model) -> Normal:
    density = Density(model)
    if is_normal(density):
        return normal_of(density)
    if len(model.names) > 1:
        raise _not_gaussian(model.names)
    mean, std = mean_and_std(surveyed(density))
    return Normal(model.names, np.array([mean]), np.array([[std]]))


def _reject_cuts(variables: Sequence[Variable]) -> None:
    if any(variable.discrete or variable.domain != (-math.inf, math.inf) for variable in variables):
        raise BadInput(f"box-muller draws from the whole normal, which this domain would cut.\n{_USE_ROU}")


def _not_gaussian(names: Sequence[str]) -> BadInput:
    return BadInput(
        f"this density is not Gaussian: its logarithm, as written, is not a quadratic in {names_text(names)}.\n"
        f"{_USE_ROU}"
    )


def normal_distribution(name: str, mean: float, std: float) -> Distribution:
    standard = _standard("x", mean, std)
    model = make_density(f"exp(-{standard}**2/2)").model
    variable = Variable(name)  # a formula could not spell every column's name
    expression = rewrite(model.expression, lambda part: variable.expression if part.kind == "variable" else part)
    return Distribution(Density(replace(model, variables=(variable,), expression=expression)))


def bivariate_density(mean: Array, std: Array, correlation: float) -> Density:
    x, y = map(_standard, "xy", mean, std)
    given_x = f"({y} - ({correlation:.17g})*{x})**2/{1 - correlation**2:.17g}"
    return make_density(log_density=f"-({x}**2 + {given_x})/2", vars="x,y")


def _standard(name: str, mean: float, std: float) -> str:
    shifted = f"({name} {'+' if mean < 0 else '-'} {abs(mean):.15g})" if mean else name
    return shifted if std == 1 else f"({shifted}/{std:.15g})"
