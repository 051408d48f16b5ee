"""The independent groups of a density's variables, and what is known of each."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from sampler_cli.errors import BadInput, SamplerError
from sampler_cli.model import Density
from sampler_cli.model.expression import Expression, make, rewrite
from sampler_cli.model.model import Model
from sampler_cli.survey.survey import Survey

if TYPE_CHECKING:
    from sampler_cli.boxes.cover import Cover
    from sampler_cli.joint.grid import Grid
    from sampler_cli.joint.normal import Normal

    Shape = Survey | Normal | Cover | Grid


class Group(NamedTuple):
    """Groups that differ only in their variables' names are one, with a list of columns for each."""

    shape: "Shape"
    columns: list[list[int]]


def groups_of(density: Density, shape_of: "Callable[[Model], Shape] | None" = None) -> list[Group]:
    """The density is the product of their densities. A method that takes only some shapes gives its own `shape_of`."""
    if len(density.names) == 1:
        return [Group(Survey(density), [[0]])]
    column_of = {name: i for i, name in enumerate(density.names)}
    alike: dict[object, list[Model]] = {}
    for model in density.model.unrolled().groups():
        alike.setdefault(_nameless(model), []).append(model)
    groups = []
    negative: list[BadInput] = []
    for models in alike.values():
        shape, fault = _signed_shape(models[0], shape_of or any_shape, may_flip=len(models) > 1 or len(alike) > 1)
        groups.append(Group(shape, [[column_of[name] for name in model.names] for model in models]))
        if fault and len(models) % 2:
            negative.append(fault)
    if len(negative) % 2:
        raise negative[0]
    return groups


def _nameless(model: Model) -> object:
    places = {name: make("variable", text=str(i)) for i, name in enumerate(model.names)}

    def rule(part: Expression) -> Expression:
        return places[part.text] if part.kind == "variable" else part

    return rewrite(model.expression, rule), tuple((variable.domain, variable.discrete) for variable in model.variables)


def _signed_shape(
    model: Model, shape_of: "Callable[[Model], Shape]", may_flip: bool
) -> "tuple[Shape, BadInput | None]":
    """The shape of a group; or, if it is negative throughout, that of its negative, and the refusal that it earned.

    log(x)*log(y) is a density on the unit square, though neither factor is.
    """
    try:
        return shape_of(model), None
    except BadInput as error:
        if not may_flip or "negative" not in str(error):
            raise
        try:
            return shape_of(replace(model, expression=make("negate", model.expression))), error
        except SamplerError:
            raise error from None


def any_shape(model: Model) -> "Shape":
    if model.expression.is_grid:
        from sampler_cli.joint.grid import Grid

        return Grid(model)
    from sampler_cli.boxes.cover import cover
    from sampler_cli.joint.normal import is_normal, normal_of

    density = Density(model)
    if len(model.variables) > 1:
        return normal_of(density) if is_normal(density) else cover(model)
    try:
        return Survey(density)
    except SamplerError as error:  # among several variables, a domain needs its name
        name = model.names[0].partition("[")[0]
        raise type(error)(re.sub(r"--domain (?=\S*:)", f"--domain {name}=", str(error))) from None
