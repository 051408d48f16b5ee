"""What the samplers of independent draws share: a run is a sequence of seeded blocks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array
from sampler_cli.errors import BadInput
from sampler_cli.stream.blocks import checked_count, checked_jobs, ordered_map, shard_rows
from sampler_cli.stream.seeds import checked_seed

if TYPE_CHECKING:
    from sampler_cli.model import Density

# Rows with one key. Large enough that the rare slow draws of a block are worth a round of array calls.
BLOCK = 2**20
# Rows worked on at once within a block: few enough for the processor's cache, enough that threads seldom wait.
STRIDE = 2**16
# One reader cannot use the blocks of more threads than this, and each would hold one in memory.
MOST_STREAMING_JOBS = 3
# Rows in one chunk of a Dask array: 32 MiB a column.
DASK_ROWS = 2**22
# Small calls without a seed are served from a stock of this many rows, which spares each its fixed cost.
STOCK = 2**16

_stocks: "WeakKeyDictionary[IndependentSampler, tuple[int, Array]]" = WeakKeyDictionary()  # with the process's id


class IndependentSampler(ABC):
    names: tuple[str, ...]
    dtype: type[np.float64] | type[np.int64] = np.float64
    _block = BLOCK
    _can_stock = True  # any rows of a run are as good as a run of their own

    @abstractmethod
    def _fill(self, out: Array, seed: int, block: int, n: int) -> None:
        """Write the first len(out) rows of a block, in a run of n rows. They must not depend on len(out)."""

    def sample(self, n: float, seed: int | None = None, jobs: int | None = None) -> Array:
        """n draws: shape (n,) for one column, (n, d) for more. The same seed gives the same values for any jobs."""
        n, jobs = checked_count(n), jobs if jobs is None else checked_jobs(jobs)
        if seed is None and 0 < n <= STOCK // 16 and self._can_stock:
            return self._from_stock(n)
        return self._rows(0, n, checked_seed(seed), n, checked_jobs(jobs))

    def blocks(
        self, n: float, seed: int | None = None, jobs: int | None = None, shard: tuple[int, int] | None = None
    ) -> Iterator[Array]:
        """The same draws in pieces, in bounded memory. `shard=(K, N)` gives only part K of N."""
        n = checked_count(n)
        rows, seed = shard_rows(n, shard, seed), checked_seed(seed)

        def piece(block: int) -> Array:
            return self._rows(max(rows.start, block * self._block), min(rows.stop, (block + 1) * self._block), seed, n)

        blocks = range(rows.start // self._block, -(-rows.stop // self._block)) if rows else range(0)
        return ordered_map(piece, blocks, min(checked_jobs(jobs), len(blocks), MOST_STREAMING_JOBS))

    def to_dask(self, n: float, seed: int | None = None) -> Any:
        """A lazy Dask array with the values of `sample(n, seed)`."""
        try:
            import dask
            import dask.array
        except ImportError:
            raise BadInput('to_dask needs Dask. In the project\'s folder, try: pip install ".[dask]"') from None
        n, seed, template = checked_count(n), checked_seed(seed), self._empty(0)
        chunks = dask.array.core.normalize_chunks({0: DASK_ROWS}, (n, *template.shape[1:]))
        # As one delayed object, the tables are sent to each worker once, not with every chunk.
        shared = dask.delayed(self, traverse=False)
        return dask.array.map_blocks(_dask_chunk, shared, n, seed, chunks=chunks, dtype=self.dtype, meta=template)

    def _rows(self, start: int, stop: int, seed: int, n: int, jobs: int = 1) -> Array:
        """Part of a run of n rows."""
        skipped = start % self._block
        out = self._empty(stop - start + skipped)

        def fill(offset: int) -> None:
            self._fill(out[offset : offset + self._block], seed, (start + offset) // self._block, n)

        offsets = range(0, len(out), self._block)
        for _ in ordered_map(fill, offsets, min(jobs, len(offsets))):
            pass
        return out[skipped:] if skipped else out

    def _from_stock(self, n: int) -> Array:
        """The stock is taken out while in use, and a forked process starts its own, so no row is given twice."""
        owner, rows = _stocks.pop(self, (0, np.empty(0)))
        if owner != os.getpid() or len(rows) < n:
            rows = self.sample(STOCK)
        _stocks[self] = (os.getpid(), rows[n:])
        return rows[:n].copy()

    def _empty(self, n: int) -> Array:
        return np.empty((n,) if len(self.names) == 1 else (n, len(self.names)), self.dtype)


def value_type(density: "Density") -> type[np.float64] | type[np.int64]:
    """Integers for a mass function, unless it is a table on other points."""
    labels = density.variable.labels
    whole = labels is None or bool(np.all((labels == np.floor(labels)) & (np.abs(labels) <= LARGEST_INTEGER)))
    return np.int64 if density.variable.discrete and whole else np.float64


def _dask_chunk(sampler: IndependentSampler, n: int, seed: int, block_info: Any = None) -> Array:
    start, stop = block_info[None]["array-location"][0]
    return sampler._rows(start, stop, seed, n)
