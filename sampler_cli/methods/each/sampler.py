"""The sampler and the run: blocks of rows go to their family, and what that leaves to the method itself."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any, NamedTuple, cast

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.summary import Summary
from sampler_cli.errors import BadInput, Declined, SamplerError
from sampler_cli.files import parts
from sampler_cli.files.hints import Hints, hints_in
from sampler_cli.methods.columns import Columns, picked
from sampler_cli.methods.each import groups
from sampler_cli.methods.each.family import Family
from sampler_cli.methods.each.request import RowRequest
from sampler_cli.methods.each.tables import Rows, RowSource, split_arrays
from sampler_cli.methods.independent import IndependentSampler, summary_lines
from sampler_cli.methods.sampler import Line, Run, Sampler, Settings
from sampler_cli.methods.transform import Transform
from sampler_cli.model.data import usable_name
from sampler_cli.model.derived import Derived
from sampler_cli.model.request import DensityOptions, files_in
from sampler_cli.stream.blocks import MOST_ROWS, block_rows, ordered_map
from sampler_cli.stream.seeds import Key, generator, request_key, subkey
from sampler_cli.stream.uniforms import Uniforms
from sampler_cli.words import names_text, number_text, shortened

# From so many draws a row, the method's own sampler is the quicker.
MANY_DRAWS = 2**15
# Each thread holds a part of the table, and the reader cannot feed more.
MOST_JOBS = 2
# Samplers kept for rows that recur.
KEPT_SAMPLERS = 32


class Block(NamedTuple):
    """Rows `start` to `stop` of a part of the table, with the `draws` of each that are made together."""

    part: Rows
    start: int
    stop: int
    draws: range
    first: int  # the number of its first row in the whole table
    columns: dict[str, Array]
    family: Family | None


class EachRow(Sampler["EachRun"]):
    """n draws for each row, in order. With `beside`, the table's own columns may be selected, for a writer to add."""

    def __init__(
        self,
        method: type[IndependentSampler],
        formulas: Sequence[str],
        options: Mapping[str, Any],
        beside: bool = False,
    ) -> None:
        options = {key: value for key, value in options.items() if value is not None}
        if formulas and method is not Transform:
            formulas, options["density"] = (), *formulas
        elif not formulas and method is Transform:
            raise BadInput('give at least one formula of a uniform, such as "-log(u)".')
        arrays, options["params"] = split_arrays(options.get("params"))
        if arrays and "each" in options:
            raise BadInput("the rows come from `each` or from arrays in `params`, not from both.")
        self.source = RowSource(options.pop("each", arrays), hints_in(options))
        if not files_in(cast(DensityOptions, options)):
            options = {key: value for key, value in options.items() if key not in Hints._fields}
        if options.get("envelope") == "fan":
            del options["envelope"]
        select, self.points = options.pop("select", None), options.get("points", "random")
        self.method, headers = method, self.source.headers
        self.inputs = [usable_name(header, i) for i, header in enumerate(self.source.names)]
        try:
            self.request = RowRequest(formulas, options, self.inputs)
        except BadInput as error:
            listing = f"\nThe columns of --each are: {names_text(self.inputs)}." if "has no value" in str(error) else ""
            raise BadInput(f"{error}{listing}") from None
        model, own = self.request.model, self.request.variables
        self.drawn = [name for variable in own for name in variable.names]
        advice = (
            "It must be finite for all uniforms inside (0, 1)." if formulas else "It must be finite for every draw."
        )
        self.derived = Derived(model, advice) if model.derived else None
        new = [] if formulas else [(name, self.request.whole(variable)) for variable in own for name in variable.names]
        new += zip(self.derived.names, self.derived.whole, strict=True) if self.derived else ()
        if taken := [name for name, _ in new if name in self.inputs]:
            raise BadInput(f"--each already has a column '{taken[0]}'.\nGive the new one another name.")
        # What is written: each is a column of the table, by its number, or a new one, by its name.
        offered: list[int | str] = [*(range(len(headers)) if beside else ()), *(name for name, _ in new)]
        if select:
            spellings = [self.inputs[column] if isinstance(column, int) else column for column in offered]
            offered = [offered[i] for i in picked(spellings, select)]
        self.layout = offered
        names, whole = zip(*new, strict=True)
        self.columns = Columns(names, whole, select=[name for name in offered if isinstance(name, str)])
        self.title = f"{model.text}, for each row"
        self._request = request_key("each", method.__name__, self.points, self.request.key)

    def _start(self, settings: Settings) -> "EachRun":
        if len(settings.rows) != settings.n:
            raise BadInput("--shard does not go with --each.\nSplit the file instead, and run each piece.")
        return EachRun(self, settings)


class EachRun(Run):
    """`settings.rows` is known only at the end. `block` is that of the rows last given."""

    sampler: EachRow
    block: Block

    def __init__(self, sampler: EachRow, settings: Settings) -> None:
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
        for block in self.blocks():
            for summary, values in zip(self._summaries.values(), block.reshape(len(block), -1).T, strict=True):
                summary.add(values)
            yield block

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
        random = generator(self._key(block), 0, block.first)
        return block, groups.draw(block.family, block.columns, block.stop - block.start, len(block.draws), random)

    def _completed(self, block: Block, drawn: groups.Drawn | None) -> Array:
        """The drawn and derived columns, once each row that has no draws yet has had them from its own sampler."""
        count, width = block.stop - block.start, len(self.sampler.drawn)
        values = drawn.values[..., None] if drawn else np.full((count, len(block.draws), width), np.nan)
        key, alone = self._key(block), np.flatnonzero(np.isnan(values).any((1, 2)))
        tries = [drawn] if drawn else []
        if len(alone) and block.family and block.family.other:
            columns, random = (
                {name: each[alone] for name, each in block.columns.items()},
                generator(key, 2, block.first),
            )
            tries.append(groups.draw(block.family.other, columns, len(alone), len(block.draws), random))
            values[alone, :, 0] = tries[-1].values
            alone = alone[np.isnan(tries[-1].values).any(1)]
        self._envelopes += sum(each.envelopes for each in tries)
        self._estimated = max([self._estimated, *(each.left_out for each in tries)])
        self._alone += 0 if block.draws.start else len(alone)
        alike: dict[tuple[float, ...], list[int]] = {}
        for row, *parameters in zip(
            alone.tolist(), *(each[alone].tolist() for each in block.columns.values()), strict=True
        ):
            alike.setdefault(tuple(parameters), []).append(row)
        for given, members in alike.items():
            with self._naming(block, members[0]):
                for together in [members] if self._is_free else [[row] for row in members]:
                    own_key = subkey(key, 1, block.first + together[0])
                    values[together] = self._own_draws(self._own_sampler(given), len(together), block.draws, own_key)
        rows = values.reshape(-1, width)
        return np.hstack([rows, self._derived(block, rows)]) if self.sampler.derived else rows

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
            self._uniforms.fill(uniforms, subkey(key, 1, block.first), block.draws.start, self.settings.n)
        else:
            for row, own in enumerate(np.hsplit(uniforms, count), block.first):
                self._uniforms.fill(own, subkey(key, 1, row), block.draws.start, self.settings.n)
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
