"""Putting point masses on a model of one variable."""

import math
from dataclasses import replace

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.model.density import Density
from sampler_cli.model.expression import LINES
from sampler_cli.model.model import Atoms, Model
from sampler_cli.model.tables.source import Curve
from sampler_cli.words import number_text


def with_atoms(model: Model, x: Array, p: Array, rest: float) -> Model:
    """The weight p at each x, and the weight `rest` for the model's own distribution, with any atoms that it has.

    Only the ratios of the weights count. Where nothing is left but points, the result is a table of weights.
    """
    variable, own = model.variables[0], model.atoms
    x, p, rest = np.r_[x, own.x], np.r_[p, rest * own.p], rest * own.rest
    if not p.any():
        return model
    if variable.labels is not None:
        logs = Density(model).log_at(np.arange(len(variable.labels), dtype=np.float64))
        weights = np.exp(logs - logs.max())
        x, p, rest = np.r_[x, variable.labels], np.r_[p, rest * weights / weights.sum()], 0.0
    x, place = np.unique(x[p > 0] + 0.0, return_inverse=True)
    p = np.bincount(place, p[p > 0])
    is_finite = np.isfinite(x)
    if not rest:
        points = Curve(variable.name, x[is_finite], p[is_finite], LINES, "").model((-math.inf, math.inf), discrete=True)
        model = replace(model, variables=points.variables, expression=points.expression)
        x, p, rest = x[~is_finite], p[~is_finite], math.fsum(p[is_finite])
    elif variable.discrete:
        _check_whole(variable.name, x[is_finite])
    total = math.fsum([*p, rest])
    return replace(model, atoms=Atoms(x, p / total, rest / total))


def _check_whole(name: str, x: Array) -> None:
    if (i := first_true((x % 1 != 0) | (np.abs(x) > LARGEST_INTEGER))) is not None:
        raise BadInput(
            f"--atom {number_text(x[i])}: {name} is an integer, so an atom lies at one below 2^53, or at inf."
        )
