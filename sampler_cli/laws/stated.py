"""A law that is stated by its CDF, survival function or hazard, as a model with atoms."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.laws.atoms import Atom, added
from sampler_cli.laws.cumulative import Cumulative
from sampler_cli.laws.hazard import hazard_parts
from sampler_cli.laws.parts import Parts
from sampler_cli.model import Density
from sampler_cli.model.atoms import with_atoms
from sampler_cli.model.model import Model
from sampler_cli.survey.survey import Survey
from sampler_cli.words import domain_text, number_text

# The probability of inf is offered with so many digits, and is not checked more closely than this.
OFFERED_DIGITS, CLOSEST = 6, 1e-9


def stated_model(key: str, typed: Model, atoms: Sequence[Atom], has_domain: bool) -> Model:
    """The law, conditioned on the domain, shares out what the atoms leave."""
    parts = hazard_parts(typed, has_domain) if key == "hazard" else Cumulative(typed, key == "survival").parts()
    model, variable = parts.model, typed.variables[0]
    arrives = parts.rest + math.fsum(parts.p)
    if not arrives > 0:
        raise BadInput(
            f"--{key} gives the domain no probability, to the precision of floats.\nCheck the formula and the --domain."
        )
    if (kept := arrives + parts.never) < 1 - CLOSEST:
        given = f"given the domain {domain_text(*variable.domain)}, which has probability {number_text(kept)}"
        model = replace(model, text=f"{model.text}, {given}")
    if parts.never:
        finite = [atom for atom in atoms if atom.x < math.inf]
        _check_never(parts.never / kept * (1 - math.fsum(atom.p for atom in finite)), atoms, parts)
        atoms = finite
    return added(with_atoms(model, np.r_[parts.x, math.inf], np.r_[parts.p, parts.never], parts.rest), atoms)


def _check_never(p: float, atoms: Sequence[Atom], parts: Parts) -> None:
    """Mass that never arrives must be stated, since it is as often a slip as it is meant."""
    stated = next((atom for atom in atoms if atom.x == math.inf), None)
    if stated and stated.p and abs(stated.p - p) <= _last_digit(stated.typed) / 2 + CLOSEST * p:
        return
    digits = next((d for d in range(OFFERED_DIGITS, 17) if number_text(p, d) != "1"), 17)
    cause = f"{number_text(p, digits)} of the probability never arrives"
    cause += f", and --atom says {number_text(stated.p, 12)}." if stated else ", however far the variable goes."
    last = Survey(Density(parts.model)).support[-1][1] if parts.rest else math.inf
    if (last := float(parts.x.max(initial=last))) < math.inf:  # as where a table ends
        variable = parts.model.variables[0]
        cause += f"\nNone arrives after {variable.name} = {number_text(last)}. To condition on arriving by then, "
        cause += f"try --domain {domain_text(variable.domain[0], last)}"
    raise BadInput(
        f"{cause}\nIf it is meant to stay out, as a cure fraction is, state it with --atom inf={number_text(p, digits)}"
    )


def _last_digit(typed: float | str) -> float:
    """Its place value; 0 for a formula."""
    try:
        return 10.0 ** int(Decimal(str(typed).strip()).as_tuple().exponent)
    except InvalidOperation:
        return 0.0
