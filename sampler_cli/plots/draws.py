"""What --plot shows of a run, gathered block by block: a histogram, the plane of two columns, or a corner plot."""

from contextlib import suppress
from functools import partial
from typing import BinaryIO, Protocol

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import Histogram, are_integers
from sampler_cli.diagnostics.plane import Plane
from sampler_cli.errors import BadInput, SamplerError
from sampler_cli.methods.independent import IndependentSampler
from sampler_cli.methods.ratio_of_uniforms import RatioOfUniforms
from sampler_cli.methods.sampler import Run
from sampler_cli.model import Density
from sampler_cli.plots.contours import Surface, affordable_points
from sampler_cli.plots.corner import MOST_COLUMNS, MOST_DOTS, Shown, plot_corner
from sampler_cli.plots.histogram import histogram_for, plot_column, plot_histogram
from sampler_cli.plots.plane import plot_plane
from sampler_cli.stream.seeds import run_key
from sampler_cli.survey.distribution import Distribution

# So many first rows make a corner plot, or choose the bins where the density is not known.
KEPT_ROWS = 200_000
# Over a sum of more terms than this, boxes take longer to build than chains take to run.
WIDEST_FOR_BOXES = 16
# So many rows of a chain place a contour to within 2% of the mass.
CHAIN_ROWS = 1000


class Picture(Protocol):
    def add(self, block: Array) -> None:
        """Take in rows of shape (rows, columns)."""

    def save(self, file: BinaryIO, kind: str) -> None: ...


def picture_of(run: Run) -> Picture:
    name, *others = run.sampler.columns.names
    marginals = map(run.sampler.marginal, run.sampler.columns.names) if len(run.sampler.columns.drawn) == 1 else ()
    if others and any(marginal and np.inf in marginal.atoms.x for marginal in marginals):
        raise BadInput("a plot of several columns has no place for draws at inf.\nPick one column with --select.")
    if others:
        return _Plane(run) if len(others) == 1 else _Corner(run)
    distribution = run.sampler.marginal(name)
    return _AgainstDensity(run, distribution) if distribution else _PlainHistogram(run)


def plot_exact_draws(file: BinaryIO, kind: str, density: Density) -> None:
    """A picture of a density in several variables, which is the same every time."""
    run = RatioOfUniforms(density).run(min(KEPT_ROWS, affordable_points(density)), seed=0)
    picture = picture_of(run)
    for block in run.blocks():
        picture.add(block)
    picture.save(file, kind)


class _AgainstDensity:
    def __init__(self, run: Run, distribution: Distribution) -> None:
        self._sampler, self._distribution = run.sampler, distribution
        self._histogram = histogram_for(distribution, len(run.settings.rows))

    def add(self, block: Array) -> None:
        self._histogram.add(block[:, 0])

    def save(self, file: BinaryIO, kind: str) -> None:
        columns = self._sampler.columns
        if len(columns.drawn) == 1:
            plot_histogram(file, kind, self._histogram, self._distribution)
            return
        title = f"{self._sampler.title}\none column, and its exact marginal"
        plot_column(file, kind, title, self._histogram, columns.names[0], self._distribution)


class _FirstRows:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._room = np.empty(
            (min(KEPT_ROWS, len(run.settings.rows)), min(MOST_COLUMNS, len(run.sampler.columns.names)))
        )
        self._filled = 0

    @property
    def _kept(self) -> Array:
        return self._room[: self._filled]

    def _keep(self, block: Array) -> Array:
        """Gives back the rows that there is no room for."""
        room = self._room[self._filled :][: len(block)]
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
            note = f"the first {MOST_COLUMNS} of {len(names):,} columns; {note}"
        shown = [
            Shown(name, values, _curve_of(sampler.marginal(name)))
            for name, values in zip(names, self._kept.T, strict=False)
        ]
        plot_corner(file, kind, sampler.title, note, shown)


def _curve_of(marginal: Distribution | None) -> Distribution | None:
    """A corner plot has no room for stems."""
    return None if marginal and marginal.atoms else marginal


class _Plane(_FirstRows):
    """Where the density is known, the axes are laid out for its contours, however few the rows."""

    _plane: Plane | None = None

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._surface = _surface_of(run, self._room)

    def add(self, block: Array) -> None:
        if len(rest := self._keep(block)):
            self._counts().add(rest)

    def save(self, file: BinaryIO, kind: str) -> None:
        sampler, plane = self._run.sampler, self._counts()
        dots = self._kept if plane.n <= MOST_DOTS else None
        plot_plane(file, kind, sampler.title, sampler.columns.names, plane, dots, self._surface)

    def _counts(self) -> Plane:
        if self._plane is None:
            n = len(self._run.settings.rows)
            if surface := self._surface:
                self._plane = Plane(surface.draws, n, [surface.density.domain[i] for i in surface.axes])
            else:
                self._plane = Plane(self._kept if n else np.zeros((1, 2)), n, [(-np.inf, np.inf)] * 2)
            self._plane.add(self._kept)
        return self._plane


def _surface_of(run: Run, rows: Array) -> Surface | None:
    """From exact draws if they come quickly; else from chains that have converged, whose first `rows` may serve."""
    sampler, columns = run.sampler, run.sampler.columns
    density = sampler.joint_density() if set(columns.names) == set(columns.drawn) else None
    if density is None:
        return None
    axes = [columns.names.index(name) for name in columns.drawn]
    if isinstance(sampler, IndependentSampler) or density.program.width() <= WIDEST_FOR_BOXES:
        with suppress(SamplerError):
            exact = sampler if isinstance(sampler, RatioOfUniforms) else RatioOfUniforms(density)
            draws = np.empty((min(KEPT_ROWS, affordable_points(density)), 2))
            exact.fill(draws, run_key(0, b"plot"), 0, len(draws))
            return Surface(density, axes, draws[:, axes])
    if len(rows) >= CHAIN_ROWS and not run.warnings:
        return Surface(density, axes, rows)
    from sampler_cli.mcmc import Metropolis

    with suppress(SamplerError):
        return Surface(density, axes, Metropolis(density, select=columns.names).sample(CHAIN_ROWS, seed=0))
    return None


class _PlainHistogram(_FirstRows):
    _histogram: Histogram | None = None

    def add(self, block: Array) -> None:
        if len(rest := self._keep(block)):
            self._counts().add(rest[:, 0])

    def save(self, file: BinaryIO, kind: str) -> None:
        sampler = self._run.sampler
        plot_column(file, kind, sampler.title, self._counts(), sampler.columns.names[0])

    def _counts(self) -> Histogram:
        if self._histogram is None:
            values = self._kept[:, 0]
            ppf = partial(np.quantile, values if len(values) else [0.0, 1.0], method="inverted_cdf")
            self._histogram = Histogram(ppf, len(self._run.settings.rows), "integers" if are_integers(values) else None)
            self._histogram.add(values)
        return self._histogram
