"""What the front ends of --cdf, --survival and --hazard have in common: a law in parts, whose sum is checked."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.model import Density
from sampler_cli.model.model import Model
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import number_text

# A probability this small is what rounding leaves of a difference from 1.
ROUNDING = 1e-13
# A sum is believed within so many times its estimated error.
MARGIN = 8.0


class Parts(NamedTuple):
    """Probabilities, before conditioning on the domain."""

    model: Model  # of the density
    rest: float  # its integral
    x: Array = np.empty(0)  # of the jumps
    p: Array = np.empty(0)
    never: float = 0.0  # what is left at an open upper end


def integral_of(model: Model) -> tuple[float, float, Array]:
    """With its error, and the edges of the stretches on which the density is smooth."""
    try:
        found = Distribution(Density(model))
    except BadInput as error:
        if "zero throughout" not in str(error):
            raise
        return 0.0, 0.0, np.empty(0)
    value = float(np.exp(found.log_normalizer))
    return value, value * found.normalizer_error, found.edges


@contextmanager
def negative_means(fault: str) -> Iterator[None]:
    """Say what a negative density means for the formula that the user typed."""
    try:
        yield
    except BadInput as error:
        found = re.match(r"the density is negative(.*), for example \S+ (at .*)", str(error))
        if not found:
            raise
        raise BadInput(f"{fault}{found[1]}, for example {found[2]}") from None


def unaccounted(found: float, expected: float, noun: str) -> Declined:
    return Declined(
        f"the {noun} puts {number_text(expected, 12)} of the probability in the domain, but its density and jumps "
        f"account for {number_text(found, 12)}.\nWrite any jump as a test such as (x >= 1), or give the --density."
    )
