"""The constant, moments, quantiles and correlations of one independent group."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.boxes.cover import Cover
from sampler_cli.boxes.integrate import UNSEEN_POINTS, Integrator, error_of
from sampler_cli.boxes.moments import Tails
from sampler_cli.joint.grid import Grid
from sampler_cli.joint.normal import Normal
from sampler_cli.survey.description import describe_survey
from sampler_cli.survey.survey import Survey

# A moment that is less certain than this, relative to the spread, is undecided.
MOST_MOMENT_ERROR = 0.05
QUARTILES = (0.25, 0.5, 0.75)


class Marginal(NamedTuple):
    """Of one variable. A moment is None where it does not exist, or where `undecided` names it."""

    mean: float | None
    sd: float | None
    undecided: list[str]
    moment_error: float  # relative to the spread
    quantiles: list[dict[str, float]]
    quantile_error: float  # in probability


class Facts(NamedTuple):
    log_normalizer: float
    normalizer_error: float
    marginals: list[Marginal]
    correlations: Array  # NaN where a standard deviation is None
    correlation_error: float = 0.0


def facts_of(shape: Survey | Normal | Cover | Grid, levels: Sequence[float]) -> Facts:
    if isinstance(shape, Normal):
        return _of_normal(shape, levels)
    if isinstance(shape, Grid):
        marginals = [facts_of(survey, levels).marginals[0] for survey in shape.marginals]
        r, error = shape.correlation, shape.error
        return Facts(shape.log_normalizer, error, marginals, np.array([[1, r], [r, 1]]), error)
    if isinstance(shape, Cover):
        with np.errstate(all="ignore"):
            return _of_cover(shape, levels)
    found = describe_survey(shape, levels)
    marginal = Marginal(*(getattr(found, field) for field in Marginal._fields))
    return Facts(found.log_normalizer, found.normalizer_error, [marginal], np.array([[1.0 if found.sd else np.nan]]))


def _of_normal(normal: Normal, levels: Sequence[float]) -> Facts:
    largest = np.abs(normal.factor).max(axis=1)
    sds = largest * np.linalg.norm(normal.factor / largest[:, None], axis=1)
    scores = [NormalDist().inv_cdf(p) if 0 < p < 1 else math.copysign(math.inf, p - 0.5) for p in levels]
    error = normal.error + 8 * EPS
    marginals = [
        Marginal(
            mean, sd, [], error, [{"p": p, "x": mean + sd * z} for p, z in zip(levels, scores, strict=True)], error
        )
        for mean, sd in zip(normal.mean.tolist(), sds.tolist(), strict=True)
    ]
    unit = normal.factor / sds[:, None]
    return Facts(normal.log_normalizer, error, marginals, np.clip(unit @ unit.T, -1, 1), error)


def _of_cover(covered: Cover, levels: Sequence[float]) -> Facts:
    integrator = Integrator(covered)
    sample = integrator.sample()
    first, centre, third = np.array([_weighted_quantiles(x, sample.weights, QUARTILES) for x in sample.points]).T
    ranges = np.where(third > first, third - first, 1.0)
    tails = Tails(covered, sample, centre, ranges)
    means, sds, correlations, unseen = tails.moments()
    marginals = []
    for i, (order, is_decided) in enumerate(tails.orders):
        sd_error = (error_of(sds[i]) + unseen[i]) / (sds[i].mean() or np.finfo(float).tiny)
        spread = sds[i].mean() if order == 2 and sd_error <= MOST_MOMENT_ERROR else 0.0
        errors = {"mean": (error_of(means[i]) + unseen[i]) / (spread or ranges[i]), "sd": sd_error}
        existing = list(errors)[:order]
        known = [key for key in existing if errors[key] <= MOST_MOMENT_ERROR]
        domain = covered.atlas.density.domain[i]
        quantiles, quantile_error = _quantiles(sample.points[i], sample.weights, levels, domain)
        marginals.append(
            Marginal(
                mean=float(means[i].mean()) if "mean" in known else None,
                sd=float(sds[i].mean()) if "sd" in known else None,
                undecided=[key for key in (existing if is_decided else errors) if key not in known],
                moment_error=float(max((errors[key] for key in known), default=0.0)),
                quantiles=quantiles,
                quantile_error=quantile_error,
            )
        )
    has_sd = np.array([bool(marginal.sd) for marginal in marginals])
    correlations[~has_sd] = correlations[:, ~has_sd] = np.nan
    error = float(np.nan_to_num(error_of(correlations)).max())
    return Facts(*integrator.constant(sample), marginals, correlations.mean(axis=-1), error)


def _weighted_quantiles(x: Array, weights: Array, levels: Sequence[float] | Array) -> Array:
    return np.asarray(np.quantile(x[weights > 0], levels, weights=weights[weights > 0], method="inverted_cdf"))


def _quantiles(
    x: Array, weights: Array, levels: Sequence[float], domain: tuple[float, float]
) -> tuple[list[dict[str, float]], float]:
    """Each with the error of its x; and the greatest error in probability. Those at 0 and 1 are the domain's ends."""
    values = _weighted_quantiles(x, weights, levels)
    shares = np.array([(weights * (x <= value)).sum(axis=1) / weights.sum(axis=1) for value in values])
    errors = error_of(shares) + UNSEEN_POINTS / weights.sum()
    lo, hi = _weighted_quantiles(x, weights, np.clip([levels - errors, levels + errors], 0, 1).ravel()).reshape(2, -1)
    entries = [
        {"p": p, "x": domain[int(p)], "error": 0.0} if p in (0, 1) else {"p": p, "x": value, "error": error}
        for p, value, error in zip(levels, values.tolist(), ((hi - lo) / 2).tolist(), strict=True)
    ]
    return entries, float(errors.max())
