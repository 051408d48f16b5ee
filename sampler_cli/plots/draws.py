"""What --plot shows of a run, gathered block by block: a histogram of one column, or a corner plot of several."""

from functools import partial
from typing import BinaryIO, Protocol

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import Histogram
from sampler_cli.methods.sampler import Run
from sampler_cli.plots.corner import MOST_COLUMNS, Shown, plot_corner
from sampler_cli.plots.histogram import histogram_for, plot_histogram, plot_plain_histogram
from sampler_cli.survey.distribution import Distribution

# So many first rows make a corner plot, or choose the bins where the density is not known.
KEPT_ROWS = 200_000


class Picture(Protocol):
    def add(self, block: Array) -> None:
        """Take in rows of shape (rows, columns)."""

    def save(self, file: BinaryIO, kind: str) -> None: ...


def picture_of(run: Run) -> Picture:
    name, *others = run.sampler.columns.names
    if others:
        return _Corner(run)
    distribution = run.sampler.marginal(name)
    return _AgainstDensity(run, distribution) if distribution else _PlainHistogram(run)


class _AgainstDensity:
    def __init__(self, run: Run, distribution: Distribution) -> None:
        self._distribution = distribution
        self._histogram = histogram_for(distribution, len(run.settings.rows))

    def add(self, block: Array) -> None:
        self._histogram.add(block[:, 0])

    def save(self, file: BinaryIO, kind: str) -> None:
        plot_histogram(file, kind, self._histogram, self._distribution)


class _FirstRows:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._kept = np.empty(
            (min(KEPT_ROWS, len(run.settings.rows)), min(MOST_COLUMNS, len(run.sampler.columns.names)))
        )
        self._filled = 0

    def _keep(self, block: Array) -> Array:
        """Gives back the rows that there is no room for."""
        room = self._kept[self._filled :][: len(block)]
        room[:] = block[: len(room), : room.shape[1]]
        self._filled += len(room)
        return block[len(room) :]


class _Corner(_FirstRows):
    def add(self, block: Array) -> None:
        self._keep(block)

    def save(self, file: BinaryIO, kind: str) -> None:
        sampler = self._run.sampler
        names, rows = sampler.columns.names, len(self._run.settings.rows)
        note = f"{rows:,} rows" if rows == len(self._kept) else f"the first {len(self._kept):,} rows"
        if len(names) > MOST_COLUMNS:
            note += f"; the first {MOST_COLUMNS} of {len(names):,} columns"
        shown = [Shown(name, values, sampler.marginal(name)) for name, values in zip(names, self._kept.T, strict=False)]
        plot_corner(file, kind, f"{sampler.title}\n{note}", shown)


class _PlainHistogram(_FirstRows):
    _histogram: Histogram | None = None

    def add(self, block: Array) -> None:
        if len(rest := self._keep(block)):
            self._counts().add(rest[:, 0])

    def save(self, file: BinaryIO, kind: str) -> None:
        sampler = self._run.sampler
        plot_plain_histogram(file, kind, sampler.title, self._counts(), sampler.columns.names[0])

    def _counts(self) -> Histogram:
        if self._histogram is None:
            values = self._kept[:, 0]
            ppf = partial(np.quantile, values if len(values) else [0.0, 1.0], method="inverted_cdf")
            self._histogram = Histogram(ppf, len(self._run.settings.rows), None if (values % 1).any() else "integers")
            self._histogram.add(values)
        return self._histogram
