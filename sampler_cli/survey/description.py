"""The normalising constant, support, modes, moments and quantiles of a density in one variable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sampler_cli.errors import Declined
from sampler_cli.survey.distribution import Distribution, distribution_of
from sampler_cli.survey.moments import MOST_ERROR
from sampler_cli.survey.survey import Estimate, Survey
from sampler_cli.words import number_text

USUAL_QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
# The logarithms of the smallest and largest floats that keep all their digits.
LOG_RANGE = (-708.39, 709.78)


@dataclass(frozen=True)
class Description:
    formula: str
    variable: str
    log_normalizer: float
    normalizer: float | None  # the integral or sum of f; None if it is outside the float range
    normalizer_error: float  # relative
    support: list[tuple[float, float]]
    atoms: list[dict[str, float]]  # each {"x": ..., "p": ...}
    modes: list[float]
    mean: float | None  # None where it does not exist, or is undecided
    sd: float | None
    undecided: list[str]  # the keys whose None does not mean that they do not exist
    moment_error: float  # relative
    quantiles: list[dict[str, float]]  # each {"p": ..., "x": ...}
    quantile_error: float  # in probability
    estimated: list[Estimate]
    distribution: Distribution = field(repr=False, compare=False)
    expectations: list[dict[str, Any]] = field(default_factory=list)  # each with a formula, a value and an error

    def as_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "distribution"}
        return fields | {"estimated": [estimate._asdict() for estimate in self.estimated]}


def check_constant(error: float) -> None:
    if not error <= MOST_ERROR:
        raise Declined(
            f"rounding or fine detail leaves C uncertain by {number_text(error, 1)} of itself, and more than "
            f"{MOST_ERROR:g} is not given.\nTry a narrower --domain."
        )


def in_float_range(log_c: float) -> float | None:
    return math.exp(log_c) if LOG_RANGE[0] < log_c < LOG_RANGE[1] else None


def describe_survey(survey: Survey, quantiles: Sequence[float]) -> Description:
    distribution = distribution_of(survey.density, survey)
    check_constant(distribution.normalizer_error)
    log_c = distribution.log_normalizer
    moments = {"mean": distribution.mean, "sd": distribution.sd}
    # The median of a symmetric density is 0, not 1e-16.
    at_zero = np.isclose(distribution.cdf(0.0), quantiles, rtol=1e-14, atol=0) & (distribution.pdf(0.0) > 0)
    at_zero &= not distribution.atoms
    points = np.where(at_zero & (np.array(quantiles) % 1 > 0), 0.0, distribution.ppf(quantiles))
    return Description(
        formula=distribution.density.text,
        variable=distribution.density.variable.name,
        log_normalizer=log_c,
        normalizer=in_float_range(log_c),
        normalizer_error=distribution.normalizer_error,
        support=distribution.support,
        atoms=distribution.atoms.record(),
        modes=distribution.modes,
        mean=distribution.mean.value,
        sd=distribution.sd.value,
        undecided=[key for key, moment in moments.items() if moment.undecided],
        moment_error=max(distribution.normalizer_error, *(moment.relative_error for moment in moments.values())),
        quantiles=[{"p": p, "x": float(x)} for p, x in zip(quantiles, points, strict=True)],
        quantile_error=distribution.quantile_error(points),
        estimated=distribution.survey.estimates,
        distribution=distribution,
    )
