"""The variables of a model: where each lives, and what its density is measured against."""

import math
from dataclasses import dataclass, field

import numpy as np

from sampler_cli.arrays import Array


@dataclass(frozen=True, eq=False)
class Variable:
    """Its measure is length; or counting, if it is discrete. With `labels`, what is counted is rows of a table."""

    name: str
    domain: tuple[float, float] = (-math.inf, math.inf)
    discrete: bool = False
    labels: Array | None = None  # the value that each integer stands for
    knots: Array = field(default_factory=lambda: np.empty(0))  # where a table has its corners
