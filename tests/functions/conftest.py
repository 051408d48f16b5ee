import numpy as np
import pytest

from sampler_cli.model import make_density
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program


@pytest.fixture
def values():
    """A formula's values at those of its variables, NaN where it has none. An integer array makes an integer."""

    def at(formula, **points):
        arrays = np.broadcast_arrays(*map(np.atleast_1d, points.values()))
        integers = [name for name, array in zip(points, arrays, strict=True) if array.dtype.kind == "i"]
        density = make_density(log_density=formula, vars=list(points), integers=integers)
        program = Program([density.form.log, density.form.real], density.inputs)
        value, real = Points(program)(*(array.astype(float) for array in arrays))
        return np.where(real == 1, value, np.nan)

    return at
