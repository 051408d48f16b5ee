"""Ratio-of-uniforms: if (u, v) is uniform on the region 0 < u <= sqrt(f(v/u)), then v/u has density f.

Several variables are split into independent groups. One variable gets that method, a normal its Cholesky factor, and
any other group rejection from boxes.

Needs: a density with a finite integral, whose groups are normal or have a few variables. No mode, scale or bounds.
Cost: milliseconds to survey one variable, and up to seconds for boxes; then about one uniform and look-up a value.
Fails: by refusing, with the cause, what cannot be bounded or floats cannot carry.
Source: Kinderman and Monahan (1977); a polygonal envelope with a squeeze as in Leydold (2000).
"""

from typing import TYPE_CHECKING, Any, Protocol, Unpack

import numpy as np

from sampler_cli.arrays import Array, scratch
from sampler_cli.diagnostics.facts import bounds_line, density_lines, survey_record
from sampler_cli.errors import BadInput
from sampler_cli.joint.groups import Group, groups_of
from sampler_cli.laws import LawOptions, make_law
from sampler_cli.methods.columns import Selection, columns_of
from sampler_cli.methods.envelope import Envelope
from sampler_cli.methods.fan import Fan
from sampler_cli.methods.independent import ByRowSampler
from sampler_cli.methods.rectangle import Rectangle
from sampler_cli.methods.sampler import Line
from sampler_cli.model import Density
from sampler_cli.stream.blocks import BLOCK, BLOCK_VALUES
from sampler_cli.stream.seeds import Key, request_key, subkey
from sampler_cli.survey.survey import Survey

if TYPE_CHECKING:
    from sampler_cli.methods.atoms import AtomSource
    from sampler_cli.survey.distribution import Distribution

ENVELOPES: dict[str, type[Envelope]] = {"fan": Fan, "box": Rectangle}


class Source(Protocol):
    def fill(self, out: Array, key: Key, start: int) -> None:
        """The draws of one group: shape (rows,) for one variable, (rows, variables) for more."""


class RatioOfUniforms(ByRowSampler):
    """Exact independent draws from a density, a mass function or a table."""

    def __init__(
        self,
        density: str | Density | None = None,
        *,
        envelope: str = "fan",
        select: Selection = None,
        each: Any = None,
        **options: Unpack[LawOptions],
    ) -> None:
        if envelope not in ENVELOPES:
            raise BadInput(f"the envelope is 'fan' or 'box', not {envelope!r}.")
        self.density = make_law(density, **options)
        self.columns = columns_of(self.density, select)
        self.title = self.density.text
        self._request = request_key("rou", envelope, self.density.key)
        if envelope != "fan" and len(self.density.names) > 1:
            raise BadInput("the textbook rectangle is for one variable.\nTry the default, --envelope fan")
        self.groups = groups_of(self.density)
        self._sources = [_source(group, envelope) for group in self.groups]
        self._atoms = _atom_source(self.density)
        self._distributions: dict[Survey, Distribution] = {}

    @property
    def envelope(self) -> Envelope:
        """Of a density in one variable."""
        if len(self.density.names) > 1 or not isinstance(self._sources[0], Envelope):
            raise BadInput("the ratio-of-uniforms region belongs to a density in one variable.")
        return self._sources[0]

    @property
    def survey(self) -> Survey:
        return self.envelope.survey

    @property
    def distribution(self) -> "Distribution":
        """In one variable, the normalised density, with `pdf`, `cdf` and `ppf`. Drawing does not need it."""
        return self._distribution(self.survey)

    def _distribution(self, survey: Survey) -> "Distribution":
        from sampler_cli.survey.distribution import distribution_of

        if survey not in self._distributions:
            self._distributions[survey] = distribution_of(survey.density, survey)
        return self._distributions[survey]

    def marginal(self, name: str) -> "Distribution | None":
        if name not in self.density.names:
            return None
        column = self.density.names.index(name)
        shape, i = next(
            (shape, copy.index(column)) for shape, copies in self.groups for copy in copies if column in copy
        )
        if isinstance(shape, Survey):
            return self._distribution(shape)
        from sampler_cli.joint.grid import Grid
        from sampler_cli.joint.normal import Normal
        from sampler_cli.methods.gaussian import normal_distribution

        if isinstance(shape, Grid):
            return self._distribution(shape.marginals[i])
        if isinstance(shape, Normal):
            return normal_distribution(name, shape.mean[i], np.hypot.reduce(shape.factor[i]))
        return None

    def joint_density(self) -> Density:
        return self.density

    @property
    def block_rows(self) -> int:
        """Each group has a fixed cost for a block, so blocks are as long as memory allows."""
        return max(1, min(BLOCK, BLOCK_VALUES >> (len(self.density.names) - 1).bit_length()))

    def empty(self, rows: int) -> Array:
        """Unlike groups are drawn one after another, so each column gets a stretch of memory to itself."""
        room = super().empty(rows)
        return np.empty_like(room, order="F") if len(self.groups) > 1 else room

    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        labels = self.density.variable.labels
        if labels is not None:
            rows = np.empty(len(out), np.int64)
            self._sources[0].fill(rows, key, start)
            out[:, 0] = labels.take(rows)
        else:
            for number, (group, source) in enumerate(zip(self.groups, self._sources, strict=True)):
                _fill_group(out, group, source, subkey(key, number) if number else key, start)
        if self._atoms:
            self._atoms.scatter(out[:, 0], subkey(key, 1), start)

    def summary(self) -> list[Line]:
        if len(self.density.names) > 1:
            from sampler_cli.joint.facts import group_lines, joint_bounds_line

            return [*group_lines(self.density, self.groups), joint_bounds_line(self.groups)]
        lines = [*density_lines(self.survey), bounds_line(self.survey)]
        if isinstance(self.envelope, Rectangle):
            lines.append(("box", self.envelope.text()))
        return lines

    def report(self) -> dict[str, Any]:
        if len(self.density.names) > 1:
            from sampler_cli.joint.facts import joint_record

            return joint_record(self.density, self.groups)
        return survey_record(self.survey) | {"acceptance": self.envelope.acceptance}


def _source(group: Group, envelope: str) -> Source:
    if isinstance(group.shape, Survey):
        return ENVELOPES[envelope](group.shape)
    from sampler_cli.boxes.cover import Cover
    from sampler_cli.joint.grid import Grid
    from sampler_cli.methods.boxes import BoxEnvelope, GridCells
    from sampler_cli.methods.normals import CorrelatedNormals

    if isinstance(group.shape, Grid):
        return GridCells(group.shape)
    if isinstance(group.shape, Cover):
        return BoxEnvelope(group.shape)
    return CorrelatedNormals(group.shape.mean, group.shape.factor)


def _atom_source(density: Density) -> "AtomSource | None":
    if not density.model.atoms:
        return None
    from sampler_cli.methods.atoms import AtomSource

    return AtomSource(density.model.atoms)


def _fill_group(out: Array, group: Group, source: Source, key: Key, start: int) -> None:
    """The copies of a group take its draws in turn. They go straight to their columns, if those allow it."""
    size, columns = len(group.columns[0]), [i for copy in group.columns for i in copy]
    shape = (-1,) if size == 1 else (-1, size)
    on_integers = isinstance(group.shape, Survey) and group.shape.density.variable.discrete
    kind = np.int64 if on_integers else np.float64
    adjacent = columns == list(range(columns[0], columns[0] + len(columns)))
    place = slice(columns[0], columns[-1] + 1) if adjacent else columns
    if adjacent and out.dtype == kind and (size == len(columns) == 1 or len(columns) == out.shape[1]):
        source.fill(out[:, place].reshape(shape), key, start)
        return
    draws = scratch(f"group of {kind.__name__}", (len(out), len(columns)), kind)
    source.fill(draws.reshape(shape), key, start)
    out[:, place] = draws
