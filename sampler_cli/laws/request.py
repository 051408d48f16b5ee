"""From what the user gave to a density, for the commands that take point masses."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack, cast

from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.model.point_masses import PointMasses

GivenAtoms = Mapping[Any, float | str] | Sequence[str] | None


class LawOptions(DensityOptions, total=False):
    atom: GivenAtoms


def make_law(density: "str | Density | None" = None, **options: Unpack[LawOptions]) -> Density:
    """As `make_density`, with the further keywords."""
    given = cast(dict[str, Any], options)
    atom = given.pop("atom", None)
    if not atom:
        try:
            return make_density(density, **given)
        except PointMasses as error:
            from sampler_cli.laws.atoms import with_offer

            raise with_offer(error) from None
    from sampler_cli.laws import atoms

    return Density(atoms.added(*atoms.read(density, atom, given)))
