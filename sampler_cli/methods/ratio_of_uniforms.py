"""Ratio-of-uniforms: if (u, v) is uniform on the region 0 < u <= sqrt(f(v/u)), then v/u has density f.

Needs: a density in one variable with a finite integral. No mode, scale or bounds.
Cost: a few milliseconds to survey it; then about one uniform and one look-up a draw.
Fails: by refusing, with the cause, what the survey cannot bound or floats cannot carry.
Source: Kinderman and Monahan (1977); a polygonal envelope with a squeeze as in Leydold (2000).
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.facts import bounds_line, density_lines, survey_record
from sampler_cli.errors import BadInput
from sampler_cli.methods.box import Box
from sampler_cli.methods.columns import Selection, columns_of
from sampler_cli.methods.envelope import Envelope
from sampler_cli.methods.fan import Fan
from sampler_cli.methods.independent import IndependentSampler
from sampler_cli.methods.sampler import Line
from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.stream.seeds import Key, request_key
from sampler_cli.survey.survey import Survey

if TYPE_CHECKING:
    from sampler_cli.survey.distribution import Distribution

ENVELOPES: dict[str, type[Envelope]] = {"fan": Fan, "box": Box}


class RatioOfUniforms(IndependentSampler):
    """Exact independent draws from a density, a mass function or a table."""

    def __init__(
        self,
        density: str | Density | None = None,
        *,
        envelope: str = "fan",
        select: Selection = None,
        **options: Unpack[DensityOptions],
    ) -> None:
        if envelope not in ENVELOPES:
            raise BadInput(f"the envelope is 'fan' or 'box', not {envelope!r}.")
        self.density = make_density(density, **options)
        self.columns = columns_of(self.density, select)
        self.title = self.density.text
        self._request = request_key("rou", envelope, self.density.key)
        self.survey = Survey(self.density)
        self.envelope = ENVELOPES[envelope](self.survey)

    @cached_property
    def distribution(self) -> "Distribution":
        """The normalised density, with `pdf`, `cdf` and `ppf`. Drawing does not need it."""
        from sampler_cli.survey.distribution import Distribution

        return Distribution(self.density, self.survey)

    def marginal(self, name: str) -> "Distribution | None":
        return self.distribution if name in self.density.names else None

    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        if self.density.variable.labels is None:
            self.envelope.fill(out[:, 0], key, start)
        else:
            rows = np.empty(len(out), np.int64)
            self.envelope.fill(rows, key, start)
            out[:, 0] = self.density.variable.labels.take(rows)

    def summary(self) -> list[Line]:
        lines = [*density_lines(self.survey), bounds_line(self.survey)]
        if isinstance(self.envelope, Box):
            lines.append(("box", self.envelope.text()))
        return lines

    def report(self) -> dict[str, Any]:
        return survey_record(self.survey) | {"acceptance": self.envelope.acceptance}
