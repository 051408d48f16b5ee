"""A run of --each: blocks of rows go to their family, and what that leaves goes to the method itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.summary import Summary
from sampler_cli.errors import BadInput, Declined, SamplerError
from sampler_cli.files import parts
from sampler_cli.methods.each import groups
from sampler_cli.methods.each.family import Family
from sampler_cli.methods.each.tables import Rows
from sampler_cli.methods.independent import IndependentSampler, summarised, summary_lines
from sampler_cli.methods.sampler import Line, Run, Settings
from sampler_cli.stream.blocks import MOST_ROWS, block_rows, ordered_map
from sampler_cli.stream.seeds import Key, generator, subkey
from sampler_cli.stream.uniforms import Uniforms
from sampler_cli.words import names_text, number_text, shortened

if TYPE_CHECKING:
    from sampler_cli.methods.each.sampler import EachRow

# From so many draws a row, the method's own sampler is the quicker.
MANY_DRAWS = 2**15
# Each thread holds a part of the table, and the reader cannot feed more.
MOST_JOBS = 2
# Samplers kept for rows that recur.
KEPT_SAMPLERS = 32

_SHARED, _OWN, _OTHER_FORM = range(3)  # the purposes of the random streams


class Block(NamedTuple):
    """Rows `start` to `stop` of a part of the table, with the `draws` of each that are made together."""

    part: Rows
    start: int
    stop: int
    draws: range
    first: int  # the number of its first row in the whole table
    columns: dict[str, Array]
    family: Family | None


class EachRun(Run):
    """`settings.rows` is known only at the end. `block` is that of the rows last given."""

    sampler: "EachRow"
    block: Block

    def __init__(self, sampler: "EachRow", settings: Settings) -> None:
        super().__init__(sampler, settings._replace(rows=range(MOST_ROWS)))
        self._is_transform = bool(sampler.request.formulas)
        self._block_draws = block_rows(len(sampler.drawn))
        self._uniforms = Uniforms(sampler.points, self._block_draws)
        # Independent draws are the same by any method. Even or common points need each row's own quantiles.
        is_common = settings.stream is not None and sampler.method.__name__ == "Inversion"
        self._is_free = sampler.points == "random" and not is_common
        self._may_share = self._is_free and settings.n < MANY_DRAWS
        self._samplers: dict[tuple[float, ...], IndependentSampler] = {}
        self._summaries: dict[str, Summary] = {}
        self._rows = self._alone = self._envelopes = 0
        self._estimated = 0.0

    def blocks(self) -> Iterator[Array]:
        for block, drawn in ordered_map(self._shared, self._blocks(), min(self.settings.jobs, MOST_JOBS)):
            self.block = block
            if not block.first:  # the method's checks of the request itself are made once
                with self._naming(block, 0):
                    self._own_sampler(tuple(float(column[0]) for column in block.columns.values()))
            values = self._transformed(block) if self._is_transform else self._completed(block, drawn)
            written = self.sampler.columns(values).astype(self.sampler.dtype, copy=False)
            yield written[:, 0] if len(self.names) == 1 else written
        self.settings = self.settings._replace(rows=range(self._rows * self.settings.n))

    def __iter__(self) -> Iterator[Array]:
        self._summaries = {name: Summary() for name in self.names}
        return summarised(self.blocks(), self._summaries)

    def array(self) -> Array:
        return np.concatenate([self.sampler.empty(0), *self.blocks()])

    def _blocks(self) -> Iterator[Block]:
        sampler, n = self.sampler, self.settings.n
        step = min(parts.PART_LINES, max(1, self._block_draws // max(n, 1))) if n < MANY_DRAWS else 1
        for part in sampler.source:
            whole = {name: part.values(sampler.inputs.index(name)) for name in sampler.request.used}
            family = sampler.request.family(whole) if self._may_share and part.rows else None
            for start in range(0, part.rows, step):
                stop = min(start + step, part.rows)
                columns = {name: values[start:stop] for name, values in whole.items()}
                for first in range(0, n, self._block_draws):
                    draws = range(first, min(first + self._block_draws, n))
                    yield Block(part, start, stop, draws, self._rows + start, columns, family)
            self._rows += part.rows

    def _key(self, block: Block) -> Key:
        """The rows' values are part of the request, unless a stream takes its place."""
        if self.settings.stream is not None:
            return self.settings.key
        digest = blake2b(self.settings.key, digest_size=len(self.settings.key))
        for name in self.sampler.request.deciding:
            digest.update(block.columns[name].tobytes())
        return Key(digest.digest())

    def _shared(self, block: Block) -> tuple[Block, groups.Drawn | None]:
        if not block.family:
            return block, None
        random = generator(self._key(block), _SHARED, block.first)
        return block, groups.draw(block.family, block.columns, block.stop - block.start, len(block.draws), random)

    def _completed(self, block: Block, drawn: groups.Drawn | None) -> Array:
        """The drawn and derived columns, once every row has its draws."""
        count, width = block.stop - block.start, len(self.sampler.drawn)
        values = self._noted(drawn) if drawn else np.full((count, len(block.draws), width), np.nan)
        if len(left := _undrawn(values)) and block.family and block.family.other:
            columns = {name: each[left] for name, each in block.columns.items()}
            random = generator(self._key(block), _OTHER_FORM, block.first)
            values[left] = self._noted(groups.draw(block.family.other, columns, len(left), len(block.draws), random))
        self._draw_alone(block, values)
        rows = values.reshape(-1, width)
        return np.hstack([rows, self._derived(block, rows)]) if self.sampler.derived else rows

    def _noted(self, drawn: groups.Drawn) -> Array:
        self._envelopes += drawn.envelopes
        self._estimated = max(self._estimated, drawn.left_out)
        return drawn.values[..., None]

    def _draw_alone(self, block: Block, values: Array) -> None:
        """Fill in the rows that have no draws yet, each from the method's own sampler. Equal rows share that."""
        key, alone = self._key(block), _undrawn(values)
        self._alone += 0 if block.draws.start else len(alone)
        alike: dict[tuple[float, ...], list[int]] = {}
        columns = [each[alone].tolist() for each in block.columns.values()]
        for row, *parameters in zip(alone.tolist(), *columns, strict=True):
            alike.setdefault(tuple(parameters), []).append(row)
        for given, members in alike.items():
            with self._naming(block, members[0]):
                for together in [members] if self._is_free else [[row] for row in members]:
                    own_key = subkey(key, _OWN, block.first + together[0])
                    values[together] = self._own_draws(self._own_sampler(given), len(together), block.draws, own_key)

    def _own_sampler(self, values: tuple[float, ...]) -> IndependentSampler:
        request = self.sampler.request
        if values not in self._samplers:
            if len(self._samplers) >= KEPT_SAMPLERS:
                self._samplers.popitem()
            self._samplers[values] = made = self.sampler.method(*request.formulas, **request.keywords(values))
            self._estimated = max(self._estimated, sum(each["share"] for each in made.report().get("estimated", ())))
        return self._samplers[values]

    def _own_draws(self, own: IndependentSampler, rows: int, draws: range, key: Key) -> Array:
        out = np.empty((rows * len(draws), len(self.sampler.drawn)), own.columns.drawn_type)
        for start in range(0, len(out), own.block_rows):
            own.fill(out[start : start + own.block_rows], key, draws.start + start, rows * self.settings.n)
        return out.reshape(rows, len(draws), -1)

    def _transformed(self, block: Block) -> Array:
        count, key = block.stop - block.start, self._key(block)
        uniforms = np.empty((len(self.sampler.drawn), count * len(block.draws)))
        if self.sampler.points == "random":
            self._uniforms.fill(uniforms, subkey(key, _OWN, block.first), block.draws.start, self.settings.n)
        else:
            for row, own in enumerate(np.hsplit(uniforms, count), block.first):
                self._uniforms.fill(own, subkey(key, _OWN, row), block.draws.start, self.settings.n)
        return self._derived(block, uniforms.T)

    def _derived(self, block: Block, drawn: Array) -> Array:
        derived, n = self.sampler.derived, len(block.draws)
        assert derived
        rows = np.column_stack([drawn, *(np.repeat(values, n) for values in block.columns.values())])
        try:
            return derived(rows)
        except SamplerError:
            start, stop = 0, len(rows)
            while stop - start > 1:  # bisection, for the first row that fails
                middle = (start + stop) // 2
                try:
                    derived(rows[start:middle])
                    start = middle
                except SamplerError:
                    stop = middle
            with self._naming(block, start // n):
                derived(rows[start:stop])
            raise

    @contextmanager
    def _naming(self, block: Block, row: int) -> Iterator[None]:
        """Puts the row's place and values before what goes wrong inside."""
        try:
            yield
        except SamplerError as error:
            values = [f"{name} = {number_text(column[row], 10)}" for name, column in block.columns.items()]
            place = block.part.place(block.start + row) + (f" ({shortened(', '.join(values))})" if values else "")
            raise (BadInput if isinstance(error, BadInput) else Declined)(f"{place}: {error}") from None

    def summary(self) -> list[Line]:
        lines = [(self.sampler.request.label, shortened(self.sampler.request.model.text))]
        text = f"{self.settings.n:,} for each of {self._rows:,} rows".replace("each of 1 rows", "one row")
        if not self._is_transform:
            text += f" (envelopes: {self._envelopes:,}; rows set up alone: {self._alone:,})"
        else:
            lines.append(("uniforms", names_text(self.sampler.drawn)))
        lines.append(("draws", text))
        if self._estimated >= 1e-12:
            lines.append(("bounds", f"proven but for at most {number_text(self._estimated, 1)} of a row's mass"))
        elif not self._is_transform:
            lines.append(("bounds", "proven but for under 1e-12 of a row's mass"))
        return lines + summary_lines(self._summaries)

    def report(self) -> dict[str, Any]:
        each = {"rows": self._rows, "parameters": self.sampler.request.used, "envelopes": self._envelopes}
        each |= {"rows_alone": self._alone, "largest_estimated_share": self._estimated}
        draws = {name: summary.as_dict() for name, summary in self._summaries.items()}
        return {"formula": self.sampler.request.model.text, "each": each, "draws": draws}


def _undrawn(values: Array) -> Array:
    return np.flatnonzero(np.isnan(values).any((1, 2)))
