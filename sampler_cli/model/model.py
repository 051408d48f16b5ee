"""A model: variables, and a density that is a product of factors. Formulas and tables are front ends to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.model.expression import Expression, digest, product
from sampler_cli.model.lower import Lowering
from sampler_cli.model.variables import Variable
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.interval import Interval
from sampler_cli.program.program import Program


@dataclass(frozen=True, eq=False)
class Atoms:
    """Point masses of a model in one variable: the probability p at each x, in rising order. The last may be inf."""

    x: Array = field(default_factory=lambda: np.empty(0))
    p: Array = field(default_factory=lambda: np.empty(0))
    rest: float = 1.0  # the probability that the density shares out

    def __len__(self) -> int:
        return len(self.x)

    def at(self, x: Array) -> Array:
        """The probability of the atom at each x, or 0."""
        i = np.searchsorted(self.x, x)
        return np.where(np.r_[self.x, np.nan][i] == x, np.r_[self.p, 0.0][i], 0.0)

    def record(self) -> list[dict[str, float]]:
        return [{"x": x, "p": p} for x, p in zip(self.x.tolist(), self.p.tolist(), strict=True)]


@dataclass(frozen=True, eq=False)
class Model:
    variables: tuple[Variable, ...]
    expression: Expression  # the density
    text: str  # as it was understood
    derived: Mapping[str, Expression] = field(default_factory=dict)  # further columns
    atoms: Atoms = Atoms()  # set by `with_atoms`
    assumed: str = ""  # what bounds on it take on trust, as a summary says it

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the columns: one for each variable, or for each of its elements."""
        return tuple(name for variable in self.variables for name in variable.names)

    @cached_property
    def key(self) -> bytes:
        """The same for the same density over the same variables, whatever is derived from them."""
        labels = [None if variable.labels is None else variable.labels.tobytes() for variable in self.variables]
        spaces = [(variable.names, variable.domain, variable.discrete) for variable in self.variables]
        atoms = [self.atoms.x.tobytes(), self.atoms.p.tobytes()] if self.atoms else []
        return digest(self.expression, spaces, labels, *atoms)

    @cached_property
    def factors(self) -> list[Expression]:
        """Each knows the `variables` that it touches."""
        from sampler_cli.model.factors import factorise

        lower = Lowering(self.variables)
        by_name = {variable.name: variable for variable in self.variables}

        def may_be_negative(factor: Expression) -> bool:
            form = lower(factor)
            if not form.sign.names:
                return bool(np.any(form.sign.value < 0))
            used = [by_name[name] for name in sorted(factor.variables)]
            box = [Interval(*(np.full(_shape(variable), end) for end in variable.domain)) for variable in used]
            (sign,) = Bounds(Program([form.sign], [variable.node for variable in used]))(*box)
            return bool((sign.lo < 0).any())

        return factorise(self.expression, may_be_negative)

    def groups(self) -> list["Model"]:
        """Independent models whose product this is: the connected components of the variables and factors.

        Constant factors go to the first. A group may be negative throughout, if another is too.
        """
        group_of = {variable.name: {variable.name} for variable in self.variables}
        for factor in self.factors:
            touched = {id(group_of[name]): group_of[name] for name in factor.variables}
            if len(touched) > 1:
                joined = set.union(*touched.values())
                group_of |= dict.fromkeys(joined, joined)
        members: dict[int, list[Variable]] = {}
        for variable in self.variables:
            members.setdefault(id(group_of[variable.name]), []).append(variable)
        if len(members) == 1:
            return [self]
        factors: dict[int, list[Expression]] = {group: [] for group in members}
        for factor in self.factors:
            factors[id(group_of[min(factor.variables, default=self.variables[0].name)])].append(factor)
        return [Model(tuple(members[group]), product(factors[group]), self.text) for group in members]

    def unrolled(self) -> "Model":
        """The same density, with one variable for each column."""
        if not any(variable.axis for variable in self.variables):
            return self
        from sampler_cli.model.unroll import unroll

        scalars = tuple(scalar for variable in self.variables for scalar in variable.scalars())
        return Model(scalars, unroll(self.expression, self.variables), self.text)

    def reject_atoms(self, command: str) -> None:
        if self.atoms:
            raise BadInput(f"{command} cannot draw point masses.\nTry `sampler rou` or `sampler invert`.")

    def on_domain(self, domain: tuple[float, float]) -> "Model":
        """The same formula, with its one variable on another domain."""
        return replace(self, variables=(replace(self.variables[0], domain=domain),))


def _shape(variable: Variable) -> tuple[int, ...]:
    return (variable.axis.size,) if variable.axis else ()
