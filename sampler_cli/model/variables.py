"""The variables of a model: where each lives, and what its density is measured against."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.model.expression import Expression, make
from sampler_cli.program import tree
from sampler_cli.program.tree import Axis, Node


@dataclass(frozen=True, eq=False)
class Variable:
    """Its measure is length; or counting, if it is discrete. With `labels`, what is counted is rows of a table."""

    name: str
    domain: tuple[float, float] = (-math.inf, math.inf)
    discrete: bool = False
    labels: Array | None = None  # the value that each integer stands for
    knots: Array = field(default_factory=lambda: np.empty(0))  # of a table that is the density by itself
    axis: Axis | None = None  # of an indexed variable
    elements: tuple[str, ...] = ()  # the name of each place on that axis
    given: bool = False  # it is not drawn, but a parameter that each row of --each gives a value

    @property
    def expression(self) -> Expression:
        return make("variable", text=self.name, over=self.axis)

    @property
    def node(self) -> Node:
        return tree.variable(self.name, self.axis, self.discrete)

    @property
    def names(self) -> list[str]:
        """Those of its columns."""
        return [f"{self.name}[{element}]" for element in self.elements] if self.axis else [self.name]

    def scalars(self) -> list["Variable"]:
        """One variable for each element."""
        return [replace(self, name=name, axis=None, elements=()) for name in self.names]


def by_variable(variables: Sequence[Variable], columns: Sequence[Array] | Array) -> list[Array]:
    """From an array for each column to one for each variable, with its elements along a last axis."""
    arrays: list[Array] = []
    start = 0
    for variable in variables:
        if variable.axis:
            elements = np.asarray(columns[start : start + variable.axis.size])
            arrays.append(np.ascontiguousarray(np.moveaxis(elements, 0, -1)))
        else:
            arrays.append(columns[start])
        start += variable.axis.size if variable.axis else 1
    return arrays
