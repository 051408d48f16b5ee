"""From what the user gave to a density, for the commands that take point masses."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack, cast

from sampler_cli.errors import BadInput
from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.model.model import Model
from sampler_cli.model.point_masses import PointMasses

GivenAtoms = Mapping[Any, float | str] | Sequence[str] | None


class LawOptions(DensityOptions, total=False):
    cdf: str | None
    survival: str | None
    hazard: str | None
    atom: GivenAtoms


def make_law(density: "str | Density | None" = None, **options: Unpack[LawOptions]) -> Density:
    """As `make_density`, with the further keywords."""
    given = cast(dict[str, Any], options)
    atom = given.pop("atom", None)
    stated = {key: formula for key in ("cdf", "survival", "hazard") if (formula := given.pop(key, None)) is not None}
    table = given.get("table")
    others = [density, given.get("log_density"), None if isinstance(table, Mapping) else table]
    if len(stated) + any(other is not None for other in others) != 1 and (stated or not table):
        raise BadInput(
            "give exactly one of --density, --log-density, --table, --cdf, --survival and --hazard.\n"
            'Try --density "exp(-x**2/2)"'
        )
    if stated:
        return Density(_stated(*stated.popitem(), atom, given))
    if not atom:
        try:
            return make_density(density, **given)
        except PointMasses as error:
            from sampler_cli.laws.atoms import with_offer

            raise with_offer(error) from None
    from sampler_cli.laws import atoms

    return Density(atoms.added(*atoms.read(density, atom, given)))


def _stated(key: str, formula: object, atom: GivenAtoms, options: dict[str, Any]) -> Model:
    from sampler_cli.laws.atoms import read
    from sampler_cli.laws.stated import stated_model

    if not isinstance(formula, str):
        raise BadInput(f"--{key} is a formula in text.")
    typed, atoms = read(formula, atom, options, key)
    return stated_model(key, typed, atoms, bool(options.get("domain")))
