"""What the samplers of independent draws share: a run is a sequence of blocks, each of which can be made alone."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.summary import Summary
from sampler_cli.errors import BadInput
from sampler_cli.methods.sampler import MOST_SUMMARISED, Line, Run, Sampler, Settings
from sampler_cli.stream.blocks import block_rows, checked_count, checked_jobs, ordered_map
from sampler_cli.stream.seeds import Key, Seed
from sampler_cli.words import label_text

# Rows worked on at once within a block: few enough for the processor's cache, enough that threads seldom wait.
STRIDE = 2**16
# Values derived at once, however many columns that makes.
PIECE_VALUES = 2**17
# One reader cannot use the blocks of more threads than this, and each would hold one in memory.
MOST_STREAMING_JOBS = 3
# Values in one chunk of a Dask array: 32 MiB.
DASK_VALUES = 2**22
# Small calls without a seed are served from a stock of this many values, which spares each its fixed cost.
STOCK = 2**16

_stocks: "WeakKeyDictionary[IndependentSampler, tuple[int, Array]]" = WeakKeyDictionary()  # with the process's id


class IndependentSampler(Sampler["IndependentRun"]):
    _can_stock = True  # any rows of a run are as good as a run of their own

    @abstractmethod
    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        """Draw into `out`, of shape (rows, drawn columns), the block that begins at row `start` of a run of n.

        `out` may end before the block does, and the values must not depend on where.
        """

    @abstractmethod
    def summary(self) -> list[Line]:
        """What every run's summary says of the request and the method."""

    @abstractmethod
    def report(self) -> dict[str, Any]:
        """The same for a report."""

    @property
    def block_rows(self) -> int:
        return block_rows(len(self.columns.drawn))

    def _start(self, settings: Settings) -> "IndependentRun":
        return IndependentRun(self, settings)

    def sample(self, n: float, seed: Seed = None, jobs: int | None = None, *, stream: str | None = None) -> Array:
        if seed is None and stream is None and self._can_stock:
            n = checked_count(n)
            if jobs is not None:
                checked_jobs(jobs)
            if 0 < n * self.columns.width <= STOCK // 16:
                return self._from_stock(n)
        return super().sample(n, seed, jobs, stream=stream)

    def to_dask(self, n: float, seed: Seed = None, *, stream: str | None = None) -> Any:
        """A lazy Dask array with the values of `sample(n, seed)`."""
        try:
            import dask
            import dask.array
        except ImportError:
            raise BadInput('to_dask needs Dask. In the project\'s folder, try: pip install ".[dask]"') from None
        settings = self.run(n, seed, stream=stream).settings
        template = self.empty(0)
        rows = self.block_rows * max(1, DASK_VALUES // (self.block_rows * len(self.names)))
        chunks = dask.array.core.normalize_chunks({0: rows}, (settings.n, *template.shape[1:]))
        # As one delayed object, the tables are sent to each worker once, not with every chunk.
        shared = dask.delayed(self, traverse=False)
        return dask.array.map_blocks(
            _dask_chunk, shared, settings.n, settings.seed, stream, chunks=chunks, dtype=self.dtype, meta=template
        )

    def _from_stock(self, n: int) -> Array:
        """The stock is taken out while in use, and a forked process starts its own, so no row is given twice."""
        owner, rows = _stocks.pop(self, (0, np.empty(0)))
        if owner != os.getpid() or len(rows) < n:
            rows = super().sample(STOCK // self.columns.width)
        _stocks[self] = (os.getpid(), rows[n:])
        return rows[:n].copy()


class ByRowSampler(IndependentSampler):
    """Given `each`, or arrays among its `params`, the class makes a sampler of draws for each row instead."""

    def __new__(cls, *formulas: Any, **options: Any) -> Any:
        params = options.get("params")
        values = [value for _, value in params.items()] if params is not None and hasattr(params, "items") else []
        has_arrays = any(isinstance(value, list | tuple) or np.ndim(value) for value in values)
        if options.get("each") is None and not has_arrays:
            return super().__new__(cls)
        from sampler_cli.methods.each.sampler import EachRow

        return EachRow(cls, formulas, options)


class IndependentRun(Run):
    sampler: IndependentSampler

    def __init__(self, sampler: IndependentSampler, settings: Settings) -> None:
        super().__init__(sampler, settings)
        self._summaries: dict[str, Summary] = {}

    def blocks(self) -> Iterator[Array]:
        starts = self._starts()
        for drawn in ordered_map(self._drawn, starts, min(self.settings.jobs, len(starts), MOST_STREAMING_JOBS)):
            yield from self._written(drawn)

    def __iter__(self) -> Iterator[Array]:
        self._summaries = {name: Summary() for name in self.names}
        return summarised(self.blocks(), self._summaries)

    def array(self) -> Array:
        """Each thread puts its blocks in their places."""
        sampler, rows, starts = self.sampler, self.settings.rows, self._starts()
        out = sampler.empty(len(rows))

        def place(start: int) -> None:
            if sampler.columns.as_drawn and start >= rows.start:
                room = out[start - rows.start :][: starts.step]
                sampler.fill(room.reshape(len(room), -1), self.settings.key, start, self.settings.n)
                return
            filled = max(0, start - rows.start)
            for piece in self._written(self._drawn(start)):
                out[filled : filled + len(piece)] = piece
                filled += len(piece)

        for _ in ordered_map(place, starts, min(self.settings.jobs, len(starts))):
            pass
        return out

    def summary(self) -> list[Line]:
        return self.sampler.summary() + summary_lines(self._summaries)

    def report(self) -> dict[str, Any]:
        return self.sampler.report() | {"draws": {name: each.as_dict() for name, each in self._summaries.items()}}

    def _starts(self) -> range:
        """The first rows of the blocks that hold this shard."""
        rows, step = self.settings.rows, self.sampler.block_rows
        return range(rows.start - rows.start % step, rows.stop, step) if rows else range(0)

    def _drawn(self, start: int) -> Array:
        """This shard's rows of one block."""
        sampler, rows = self.sampler, self.settings.rows
        shape = min(sampler.block_rows, rows.stop - start), len(sampler.columns.drawn)
        out = np.empty(shape, sampler.columns.drawn_type)
        sampler.fill(out, self.settings.key, start, self.settings.n)
        return out[max(0, rows.start - start) :]

    def _written(self, drawn: Array) -> Iterator[Array]:
        columns = self.sampler.columns
        step = len(drawn) if columns.as_drawn else max(1, PIECE_VALUES // columns.width)
        for start in range(0, len(drawn), step):
            piece = columns(drawn[start : start + step])
            yield piece[:, 0] if len(self.names) == 1 else piece


def summarised(blocks: Iterator[Array], summaries: dict[str, Summary]) -> Iterator[Array]:
    """The same blocks, with each column added to its summary."""
    for block in blocks:
        for summary, values in zip(summaries.values(), block.reshape(len(block), -1).T, strict=True):
            summary.add(values)
        yield block


def summary_lines(summaries: dict[str, Summary]) -> list[Line]:
    lines = [(label_text(name), summary.text()) for name, summary in list(summaries.items())[:MOST_SUMMARISED]]
    if rest := len(summaries) - len(lines):
        lines.append(("...", f"{rest:,} more in --report"))
    return lines


def _dask_chunk(sampler: IndependentSampler, n: int, seed: int, stream: str | None, block_info: Any = None) -> Array:
    settings = sampler.run(n, seed, jobs=1, stream=stream).settings
    rows = range(*block_info[None]["array-location"][0])
    return IndependentRun(sampler, settings._replace(rows=rows)).array()
