"""The Box-Muller transform: with r = sqrt(-2 log u) and a uniform angle, r cos and r sin are independent normals.

Needs: a mean and a standard deviation, or a formula that is Gaussian.
Cost: one logarithm, root and tangent for two draws.
Fails: by refusing any other density. A 53-bit uniform reaches 8.57 standard deviations, beyond which lies 1e-17.
Source: Box and Muller (1958).
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput, Declined, SamplerError
from sampler_cli.methods.columns import Columns, Selection, columns_of
from sampler_cli.methods.independent import STRIDE, IndependentSampler
from sampler_cli.methods.normals import StandardNormals
from sampler_cli.methods.sampler import Line
from sampler_cli.stream.seeds import Key, request_key
from sampler_cli.words import number_text, simplest_between, support_text

if TYPE_CHECKING:
    from sampler_cli.model import DensityOptions
    from sampler_cli.survey.distribution import Distribution

FURTHEST = 9.0  # standard deviations, more than any draw reaches
# The float spacing, in standard deviations, at which one float would carry 1% of the mass.
COARSEST = 0.025
# The share of the mass by which a formula may differ from the normal, beyond its own rounding.
GAUSSIAN_TOLERANCE = 1e-11

_USE_ROU = "Try `sampler rou` with the same options: it takes any density."


class BoxMuller(IndependentSampler):
    """Normal draws."""

    def __init__(
        self,
        density: str | None = None,
        *,
        mean: float | None = None,
        std: float | None = None,
        select: Selection = None,
        **options: "Unpack[DensityOptions]",
    ) -> None:
        self.mean, self.std = 0.0 if mean is None else float(mean), 1.0 if std is None else float(std)
        if density is not None or options.get("log_density") is not None:
            if mean is not None or std is not None:
                raise BadInput("give either a density or --mean and --std, not both.")
            self.distribution = _surveyed(density, options)
            self.mean, self.std = _gaussian(self.distribution)
            self.columns = columns_of(self.distribution.density, select)
        else:
            self.columns = _columns_of_x(options, select)
        if not (math.isfinite(self.mean) and 0 < self.std < math.inf):
            raise BadInput(
                f"--mean must be finite, and --std finite and above zero, not {self.mean:g} and {self.std:g}."
            )
        if math.isinf(abs(self.mean) + 2 * FURTHEST * self.std) or math.ulp(self.mean) > COARSEST * self.std:
            raise Declined(
                "64-bit floats cannot carry a normal this narrow or this wide.\nTry other units, or --mean 0"
            )
        self.title = f"normal: {self._text()}"
        self._request = request_key("box-muller", self.columns.drawn, float(self.mean), float(self.std))

    @cached_property
    def distribution(self) -> "Distribution":
        """The normalised density, with `pdf`, `cdf` and `ppf`."""
        shifted = f"(x {'+' if self.mean < 0 else '-'} {abs(self.mean):.15g})" if self.mean else "x"
        return _surveyed(f"exp(-({shifted}/{self.std:.15g})**2/2)" if self.std != 1 else f"exp(-{shifted}**2/2)", {})

    def marginal(self, name: str) -> "Distribution | None":
        return self.distribution if name in self.columns.drawn else None

    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        normals = StandardNormals(key, start)
        for offset in range(0, len(out), 2 * STRIDE):
            z = out[offset : offset + 2 * STRIDE, 0]
            normals.fill(z)
            if self.std != 1:
                z *= self.std
            if self.mean:
                z += self.mean

    def summary(self) -> list[Line]:
        return [("normal", self._text())]

    def report(self) -> dict[str, Any]:
        return {"mean": self.mean, "std": self.std}

    def _text(self) -> str:
        return f"mean {number_text(self.mean, 12)}, sd {number_text(self.std, 12)}"


def _columns_of_x(options: "DensityOptions", select: Selection) -> Columns:
    """Where --mean and --std say which normal, parameters can serve only derived columns."""
    derive = options.get("derive")
    allowed = ("derive", "params") if derive else ()
    if any(value for key, value in options.items() if key not in allowed):
        raise BadInput(
            "without a density, box-muller takes only --mean and --std.\nTo cut the normal, try `sampler rou`."
        )
    if not derive:
        return Columns(["x"], [False], select=select)
    from sampler_cli.model import make_density

    on_the_line = make_density("exp(-x**2)", vars="x", derive=derive, params=options.get("params"))
    return columns_of(on_the_line, select)


def _surveyed(formula: str | None, options: "DensityOptions") -> "Distribution":
    from sampler_cli.model import make_density
    from sampler_cli.survey.distribution import Distribution

    density = make_density(formula, **options)
    if density.variable.discrete or any(math.isfinite(end) for ends in density.domain for end in ends):
        raise BadInput(f"box-muller draws from the whole normal, which this domain would cut.\n{_USE_ROU}")
    try:
        return Distribution(density)
    except SamplerError as error:
        raise type(error)(f"{error}\nA density that is not Gaussian needs `sampler rou`.") from None


def _gaussian(distribution: "Distribution") -> tuple[float, float]:
    """The mean and standard deviation, if the density is the normal that has them."""
    if distribution.support != [(-math.inf, math.inf)]:
        support = support_text(distribution.density.variable.name, distribution.support)
        raise BadInput(f"box-muller draws from the whole normal, but this density has only {support}.\n{_USE_ROU}")
    mean, std = distribution.moments
    if mean is not None and std:
        with np.errstate(all="ignore"):
            normal = distribution.distance_to(lambda x: -(((x - mean) / std) ** 2) / 2 - math.log(std * math.tau**0.5))
        if normal <= GAUSSIAN_TOLERANCE + 4 * (distribution.normalizer_error + distribution.grain):
            slack = 4 * distribution.error * std
            return simplest_between(mean - slack, mean + slack), simplest_between(std - slack, std + slack)
    raise BadInput(f"this density is not Gaussian: its logarithm is not a quadratic.\n{_USE_ROU}")
