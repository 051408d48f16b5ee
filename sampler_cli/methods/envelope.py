"""What the two envelopes of the ratio-of-uniforms region share.

In the (u, v) plane, a candidate is at u = exp(log_height/2) and v = x*u.
"""

from abc import abstractmethod

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.methods.rejection import Candidates, Rejection, within_bounds
from sampler_cli.survey.survey import Survey


class Envelope(Rejection):
    def __init__(self, survey: Survey) -> None:
        self.survey, self.density = survey, survey.density

    @abstractmethod
    def test(self, uniforms: Array, whole: bool = False) -> Candidates:
        """From three rows of uniforms, points of the tested share; or of the whole envelope, for a plot."""

    @abstractmethod
    def outline(self) -> tuple[Array, Array]:
        """Its corners in order, as x and log u**2."""

    def log_density(self, x: Array, low: Array | float, high: Array | float) -> Array:
        """log f at points, each checked against the bounds that the envelope assumed for it."""
        x = np.floor(x) if self.density.variable.discrete else x
        return within_bounds(self.density, [x], self.density.log_at(x), low, high)
