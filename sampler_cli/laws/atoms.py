"""--atom: reading it, and working out the one that a formula with a point mass stands for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sampler_cli.errors import BadInput, SamplerError
from sampler_cli.laws.formulas import with_formulas, without_formulas
from sampler_cli.model import Density, make_density
from sampler_cli.model.atoms import with_atoms
from sampler_cli.model.expression import Expression, number, rewrite, total
from sampler_cli.model.model import Model
from sampler_cli.model.parameters import Parameters, read_value
from sampler_cli.model.point_masses import PointMasses
from sampler_cli.program.order import in_order
from sampler_cli.words import exact_text, number_text

if TYPE_CHECKING:
    from sampler_cli.laws.request import GivenAtoms

# A smaller share for the density is what rounding leaves of probabilities that add up to 1.
LEAST_REST = 1e-14
OFFERED_DIGITS = 10


class Atom(NamedTuple):
    x: float
    p: float
    typed: float | str  # p, as it was given


def atom_pairs(given: "GivenAtoms") -> list[tuple[float | str, float | str]]:
    if isinstance(given, Mapping):
        return list(given.items())
    pairs: list[tuple[float | str, float | str]] = []
    for item in [given] if isinstance(given, str) else given or ():
        x, _, p = str(item).partition("=")
        if not x.strip() or not p.strip() or "=" in p:
            raise BadInput(f"--atom takes X=P, a value and its probability, such as 0=0.3 or inf=0.1, not {item!r}.")
        pairs.append((x, p))
    return pairs


def read(
    source: "str | Density | None", given: "GivenAtoms", options: dict[str, Any], key: str = "density"
) -> tuple[Model, list[Atom]]:
    """The model without the atoms, and those. Either side of one may be a formula in the parameters."""
    pairs = atom_pairs(given)
    params = Parameters(options.get("params")).values
    atoms = [Atom(read_value(x, params, "--atom"), read_value(p, params, "--atom"), p) for x, p in pairs]
    for i, atom in enumerate(atoms):
        if not 0 <= atom.p <= 1:
            raise BadInput(f"--atom {number_text(atom.x)}: a probability lies from 0 to 1, and {atom.p:g} does not.")
        if atom.x == -math.inf:
            raise BadInput("an --atom lies at a number or at inf, not at -inf.\nTry the variable's negative.")
        if atom.x in [other.x for other in atoms[:i]]:
            raise BadInput(f"--atom gives {number_text(atom.x)} twice. Give it once, with its whole probability.")
    # Naming them as formulas tells the request that their parameters are used.
    texts = [side for pair in pairs for side in pair if isinstance(side, str)] if params else []
    options = options | {"derive": with_formulas(options.get("derive"), texts, "atom")}
    masses = None
    try:
        model = make_density(source, **options).model
    except PointMasses as error:
        model, masses = error.model, error
    model, _ = without_formulas(model, len(texts))
    if len(model.names) > 1:
        raise BadInput(
            f"--atom, --cdf, --survival and --hazard are for one variable, and there are {len(model.names)}."
        )
    if masses and key == "hazard":
        raise BadInput(
            f"the hazard has a value of its own at {model.names[0]} = {number_text(min(masses.places))}, and a rate at "
            "one instant has no effect.\nFor a sudden loss, give the --survival function with its jump."
        )
    if masses and key == "density" and not set(masses.places) <= {atom.x for atom in atoms}:
        raise with_offer(masses)
    return model, atoms


def added(model: Model, atoms: Sequence[Atom]) -> Model:
    rest = math.fsum([1.0, *(-atom.p for atom in atoms)])
    is_sure = not rest and any(atom.p == 1 and atom.x < math.inf for atom in atoms)  # as a parameter may make it
    if rest < LEAST_REST and not is_sure:
        raise BadInput(
            f"the probabilities of --atom add up to {number_text(1 - rest)}, which leaves nothing for the density.\n"
            "They must add up to less than 1. For points alone, try --table with --discrete."
        )
    if model.variables[0].labels is not None:  # they become rows of its table, so only the text can tell of them
        model = replace(
            model, text=", ".join([model.text, *(f"atom {a.p:g} at {a.x:g}" for a in atoms if a.x < math.inf)])
        )
    return with_atoms(model, np.array([atom.x for atom in atoms]), np.array([atom.p for atom in atoms]), rest)


def with_offer(error: PointMasses) -> BadInput:
    """The refusal with exact options, if the formula's value at each point is read as a weight beside its integral."""
    from sampler_cli.survey.distribution import Distribution

    try:
        logs = [_log_weight(error.spelled, tests, x) for x, tests in error.places.items()]
        log_rest = Distribution(Density(error.model)).log_normalizer
    except SamplerError:
        return error
    shares = np.exp(logs - np.logaddexp.reduce([*logs, log_rest]))
    options = [
        f"--atom {exact_text(x)}={number_text(p, OFFERED_DIGITS)}" for x, p in zip(error.places, shares, strict=True)
    ]
    return BadInput(error.text(" ".join(options))) if (shares > 0).all() else error


def _log_weight(model: Model, tests: Sequence[Expression], x: float) -> float:
    """The formula at x, without the terms that are merely added to those with the tests."""

    def holds_test(part: Expression) -> bool:
        return not set(tests).isdisjoint(in_order([part]))

    def rule(part: Expression) -> Expression:
        if part.kind != "+" or not holds_test(part):
            return part
        return total([term for term in part.args if holds_test(term) or not term.variables] or [number(0)])

    return float(Density(replace(model, expression=rewrite(model.expression, rule))).log_at(np.array([x]))[0])
