"""What every method gives: a Sampler, set up once for a request, and from it a Run for each seed and number of rows.

A method supplies its `columns`, its `_request` and `_start`; its Run supplies the blocks and what to say about them.
Everything else, in Python and in the command, is written once on top of those.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.methods.columns import Columns, value_type
from sampler_cli.stream.blocks import checked_count, checked_jobs, shard_rows
from sampler_cli.stream.seeds import Key, Seed, checked_seed, run_key

if TYPE_CHECKING:
    from sampler_cli.model import Density
    from sampler_cli.survey.distribution import Distribution

# Columns that a summary has a line for.
MOST_SUMMARISED = 12

Line = tuple[str, str]  # of a summary: a label and its text
Shard = tuple[int, int] | None


class Settings(NamedTuple):
    """What one run is asked for, checked."""

    n: int  # rows in all shards together
    rows: range  # those of this shard
    part: int  # the shard's number, from 0
    seed: int
    key: Key
    jobs: int
    watch: Callable[[str], None]  # is told how a long start is going
    stream: str | None = None


class Run(ABC):
    """Iterate once, for the blocks: shape (rows,) for one column, (rows, d) for more. Then the rest describes them."""

    warnings: Sequence[str] = ()  # known before the first block

    def __init__(self, sampler: "Sampler[Any]", settings: Settings) -> None:
        self.sampler = sampler
        self.settings = settings
        self.names = sampler.names
        self.whole = sampler.whole

    @abstractmethod
    def blocks(self) -> Iterator[Array]:
        """The rows alone, for a reader who needs no summary or report."""

    @abstractmethod
    def __iter__(self) -> Iterator[Array]:
        """The same rows, noting what the summary and the report will say of them."""

    @abstractmethod
    def summary(self) -> list[Line]:
        """A few lines for people, however many columns there are."""

    @abstractmethod
    def report(self) -> dict[str, Any]:
        """The `diagnostics` of a report."""

    def array(self) -> Array:
        """All the blocks as one."""
        out = self.sampler.empty(len(self.settings.rows))
        filled = 0
        for block in self.blocks():
            out[filled : filled + len(block)] = block
            filled += len(block)
        return out


OwnRun = TypeVar("OwnRun", bound=Run, covariant=True)


class Sampler(ABC, Generic[OwnRun]):
    columns: Columns
    counters: tuple[str, ...] = ()  # columns of integers that come first and number the rows; they are not summarised
    title: str  # of a plot
    _request: bytes  # from `request_key`: all that decides the drawn values, apart from the seed

    @abstractmethod
    def _start(self, settings: Settings) -> OwnRun:
        """Do all that can refuse a run before its first row."""

    def marginal(self, name: str) -> "Distribution | None":
        """The distribution of one column, if it is known."""
        return None

    def joint_density(self) -> "Density | None":
        """That of the drawn columns in their order, if a formula for it is at hand."""
        return None

    @property
    def digest(self) -> str:
        """Of all that decides the drawn values apart from the seed, with the contents of any table or data."""
        return self._request.hex()

    @property
    def names(self) -> tuple[str, ...]:
        return self.counters + self.columns.names

    @property
    def whole(self) -> tuple[bool, ...]:
        """For each column, whether it holds integers."""
        return (True,) * len(self.counters) + self.columns.whole

    @property
    def dtype(self) -> type[np.float64] | type[np.int64]:
        return value_type(self.columns.whole)

    def empty(self, rows: int) -> Array:
        """Room for so many rows."""
        width = len(self.names)
        return np.empty((rows,) if width == 1 else (rows, width), self.dtype)

    def run(
        self,
        n: float,
        seed: Seed = None,
        jobs: int | None = None,
        shard: Shard = None,
        watch: Callable[[str], None] = lambda stage: None,
        *,
        stream: str | None = None,
    ) -> OwnRun:
        """The rows of `blocks`, with their summary, report and warnings. `watch` is told how a long start is going."""
        n = checked_count(n)
        rows = shard_rows(n, shard, seeded=seed is not None)
        part = shard[0] - 1 if shard else 0
        seed = checked_seed(seed)
        key = run_key(seed, self._request, stream)
        return self._start(Settings(n, rows, part, seed, key, checked_jobs(jobs), watch, stream))

    def sample(self, n: float, seed: Seed = None, jobs: int | None = None, *, stream: str | None = None) -> Array:
        """n rows: shape (n,) for one column, (n, d) for more. The same seed gives the same values for any jobs.

        Different requests are independent, even with one seed, unless they also name the same `stream`.
        """
        return _warned(self.run(n, seed, jobs, stream=stream)).array()

    def blocks(
        self, n: float, seed: Seed = None, jobs: int | None = None, shard: Shard = None, *, stream: str | None = None
    ) -> Iterator[Array]:
        """The rows of `sample` in pieces, in bounded memory. `shard=(K, N)` gives only part K of N."""
        return _warned(self.run(n, seed, jobs, shard, stream=stream)).blocks()


def _warned(run: Run) -> Run:
    for warning in run.warnings:
        warnings.warn(warning, stacklevel=3)
    return run
