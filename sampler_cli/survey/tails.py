"""The probability above a point, with relative accuracy however small it is."""

import math

import numpy as np

from sampler_cli.arrays import SMALLEST, Array, log_sum
from sampler_cli.errors import BadInput
from sampler_cli.model import Density
from sampler_cli.survey.cells import first_cells
from sampler_cli.survey.distribution import Distribution
from sampler_cli.survey.zones import NO_TAIL

# The CDF is good to about 1e-14, so 1 minus it keeps ten digits down to this.
LEAST_SHARE = 1e-4
# So few floats before the end of the support cannot be integrated over. There only the absolute error is small.
FEW_FLOATS = 1000


@np.errstate(all="ignore")
def is_negligible(density: Density, log_whole: float) -> bool:
    """Whether the first bounds show that its integral, as a share of a whole, is less than any float."""
    cells = first_cells(density)
    is_open = np.isinf(density.variable.domain) & (cells.high[[0, -1]] > NO_TAIL)
    return not is_open.any() and log_sum(cells.high + cells.log_width) - log_whole < math.log(SMALLEST)


def upper_tail(whole: Distribution, x: Array) -> Array:
    """Where 1 - cdf runs out of digits, the density is integrated again from that point on. Atoms do not count."""
    variable = whole.density.variable
    if variable.labels is not None:
        masses = Distribution.pdf(whole, variable.labels)
        return np.asarray(np.r_[np.cumsum(masses[::-1])[::-1], 0.0][np.searchsorted(variable.labels, x, side="right")])
    found, todo = np.zeros(x.shape), np.ones(x.shape, bool)
    part, scale = whole, 1.0
    end = whole.survey.support[-1][1]
    while scale:  # each round settles a point, and gains four decades
        shares = 1 - Distribution.cdf(part, x[todo])
        found[todo] = np.where(np.isnan(x[todo]), np.nan, scale * shares)
        todo[todo] = (shares < LEAST_SHARE) & (x[todo] < end)
        if not todo.any():
            break
        start = float(x[todo].min())
        start = math.floor(start) + 1.0 if variable.discrete else start
        rest = Density(whole.density.model.on_domain((start, variable.domain[1])))
        if end - start < FEW_FLOATS * math.ulp(start) and not variable.discrete:
            break
        found[todo] = 0.0
        try:
            if is_negligible(rest, whole.log_normalizer):
                break
            part = Distribution(rest)
        except BadInput:  # nothing is left
            break
        scale = math.exp(part.log_normalizer - whole.log_normalizer)
    return found
