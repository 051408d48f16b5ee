"""`describe`: in one variable by quadrature, and in several group by group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.joint.groups import Group, groups_of
from sampler_cli.laws import LawOptions, make_law
from sampler_cli.laws.formulas import with_formulas, without_formulas
from sampler_cli.model import Density
from sampler_cli.survey.description import USUAL_QUANTILES, Description, check_constant, describe_survey, in_float_range
from sampler_cli.survey.survey import Estimate, Survey

if TYPE_CHECKING:
    from sampler_cli.joint.marginals import Marginal


@dataclass(frozen=True)
class JointDescription:
    formula: str
    log_normalizer: float
    normalizer: float | None  # None if it is outside the float range
    normalizer_error: float  # relative
    variables: "dict[str, Marginal]"
    correlations: dict[str, dict[str, float | None]]  # within groups: variables of different groups are independent
    correlation_error: float
    undecided: list[str]  # such as "x.sd"
    estimated: list[Estimate]
    density: Density = field(repr=False, compare=False)
    groups: list[Group] = field(repr=False, compare=False)
    expectations: list[dict[str, Any]] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        from sampler_cli.joint.facts import joint_record

        fields = {name: value for name, value in vars(self).items() if name not in ("density", "groups")}
        variables = {name: marginal._asdict() for name, marginal in self.variables.items()}
        return fields | {"variables": variables} | joint_record(self.density, self.groups)


def describe(
    density: str | Density | None = None,
    *,
    quantiles: Sequence[float] = USUAL_QUANTILES,
    expect: str | Sequence[str] = (),
    **options: Unpack[LawOptions],
) -> Description | JointDescription:
    for p in quantiles:
        if not 0 <= p <= 1:
            raise BadInput(f"a quantile is asked for by a probability from 0 to 1, such as 0.95, not {p:g}.")
    formulas = [expect] if isinstance(expect, str) else list(expect)
    if not all(isinstance(formula, str) for formula in formulas):
        raise BadInput('an expectation is asked for by a formula in text, such as "x**2" or "x > 3".')
    options["derive"] = with_formulas(options.get("derive"), formulas, "expect")
    made = make_law(density, **options)
    model, expressions = without_formulas(made.model, len(formulas))
    made = Density(model) if formulas else made
    found = describe_survey(Survey(made), quantiles) if len(made.names) == 1 else _describe_groups(made, quantiles)
    if not formulas:
        return found
    from sampler_cli.joint.expectations import expectation

    means = [expectation(model, *pair) for pair in zip(formulas, expressions, strict=True)]
    undecided = [f"E[{mean['formula']}]" for mean in means if mean["value"] is None]
    return replace(found, expectations=means, undecided=found.undecided + undecided)


def _describe_groups(density: Density, levels: Sequence[float]) -> JointDescription:
    from sampler_cli.joint.facts import estimates_of
    from sampler_cli.joint.marginals import facts_of

    groups = groups_of(density)
    found = [(facts_of(group.shape, levels), group.columns) for group in groups]
    log_c = math.fsum(facts.log_normalizer * len(copies) for facts, copies in found)
    error = math.fsum(facts.normalizer_error * len(copies) for facts, copies in found)
    check_constant(error)
    marginals: dict[str, Marginal] = {}
    correlations: dict[str, dict[str, float | None]] = {}
    for facts, copies in found:
        for columns in copies:
            names = [density.names[i] for i in columns]
            for name, marginal, row in zip(names, facts.marginals, facts.correlations.tolist(), strict=True):
                marginals[name] = marginal
                pairs = zip(names, row, strict=True)
                correlations[name] = {other: None if np.isnan(r) else r for other, r in pairs if other != name}
    return JointDescription(
        formula=density.text,
        log_normalizer=log_c,
        normalizer=in_float_range(log_c),
        normalizer_error=error,
        variables={name: marginals[name] for name in density.names},
        correlations={name: correlations[name] for name in density.names},
        correlation_error=max(facts.correlation_error for facts, _ in found),
        undecided=[f"{name}.{key}" for name in density.names for key in marginals[name].undecided],
        estimated=estimates_of(groups),
        density=density,
        groups=groups,
    )
