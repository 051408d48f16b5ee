"""Someone's draws against a density: a histogram and a Q-Q plot, or in several variables maps of two columns."""

from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import FixedLocator, NullLocator
from scipy.special import betaincinv

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import CROWDED, Histogram
from sampler_cli.fit.criteria import EVERYWHERE
from sampler_cli.fit.verdict import Column, Rows, Verdict
from sampler_cli.model import Density
from sampler_cli.plots.corner import MOST_BARS, view_of
from sampler_cli.plots.figure import BLUE, PALE_BLUE, RED, drawing
from sampler_cli.plots.histogram import draw_histogram, histogram_for
from sampler_cli.words import label_text, names_text

POOLED_LEVELS = (np.arange(4000) + 0.5) / 4000
QQ_POINTS = 150  # for the middle, and again for each tail
BAND = 0.999
TICKS_PER_SIDE = 3
NOTABLE_EXCESS = 6.0  # standard errors; on a scale this long, noise stays pale
GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples fill the unit interval evenly


@np.errstate(all="ignore")
def plot_fit(file: BinaryIO, kind: str, verdict: Verdict) -> None:
    if isinstance(verdict.evidence, Column):
        _plot_column(file, kind, verdict, verdict.evidence)
    else:
        _plot_rows(file, kind, verdict, verdict.evidence)


def _title(density: Density, verdict: Verdict) -> str:
    return f"f({names_text(density.names)}) = {density.text}\n{'; '.join([verdict.headline, *verdict.findings[:1]])}"


def _plot_rows(file: BinaryIO, kind: str, verdict: Verdict, rows: Rows) -> None:
    """The first two columns of the findings: the rows, exact draws, and their difference."""
    comparison = rows.comparison
    shown = sorted(list(dict.fromkeys([*rows.suspects, 0, 1]))[:2])
    x, y = (comparison.columns[i] for i in shown)
    names = [comparison.names[i] for i in shown]
    bins = int(np.clip(verdict.effective_size**0.5 / 5, 8, 60))
    box = [verdict.places[0].get(name, EVERYWHERE) if verdict.places else EVERYWHERE for name in names]
    inside = np.all([(lo < own.pilot) & (own.pilot <= hi) for own, (lo, hi) in zip((x, y), box, strict=True)], axis=0)
    edges = [_map_edges(column.rows, column.pilot, column.pilot[inside], bins) for column in (x, y)]
    seen = np.histogram2d(x.rows, y.rows, edges)[0].T
    per_exact = verdict.n / len(x.exact)
    expected = per_exact * np.histogram2d(x.exact, y.exact, edges)[0].T
    # Anscombe's roots have a standard error of a half, for small counts too.
    excess = 2 * (np.sqrt(seen + 3 / 8) - np.sqrt(expected + 3 / 8))
    excess /= np.sqrt(verdict.n / verdict.effective_size + per_exact)
    limit = max(NOTABLE_EXCESS, np.abs(excess).max())
    shades = PowerNorm(0.5, 0, max(seen.max(), expected.max(), 1))
    with drawing(file, kind, _title(comparison.density, verdict), (12.6, 4.6)) as figure:
        panels = figure.subplots(1, 3, sharex=True, sharey=True)
        for axes, counts in zip(panels, (seen, expected), strict=False):
            mesh = axes.pcolormesh(*edges, np.ma.masked_equal(counts, 0), cmap="Blues", norm=shades, rasterized=True)
        figure.colorbar(mesh, ax=panels[:2], label="draws in a cell", pad=0.02)
        mesh = panels[2].pcolormesh(*edges, excess, cmap="RdBu", vmin=-limit, vmax=limit, rasterized=True)
        figure.colorbar(mesh, ax=panels[2], label="standard errors")
        for axes, title in zip(panels, ("the draws", "the density", "too many (blue) or too few (red)"), strict=True):
            axes.set_title(title)
            axes.set_xlabel(label_text(names[0]), parse_math=False)
            if box != [EVERYWHERE] * 2:
                axes.plot(*_outline(box, edges, [comparison.variables[i].discrete for i in shown]), color=RED)
        panels[0].set_ylabel(label_text(names[1]), parse_math=False)


def _map_edges(rows: Array, exact: Array, in_misfit: Array, bins: int) -> Array:
    """They show the mass where there are no rows, and the rows where there is no mass."""
    ends = [end for values in (rows, exact, in_misfit) if len(values) for end in view_of(values)]
    values = np.unique(exact)
    step = np.diff(values).min() if 1 < len(values) < len(exact) / 2 else 0.0
    lo, hi = min(ends), max(ends)
    if step < (hi - lo) / bins / 100:
        return np.linspace(lo, hi, bins + 1)
    # Integers and rounded values would make stripes, unless each cell holds equally many of them.
    width = step * np.ceil((hi - lo) / step / max(bins, MOST_BARS))
    return np.arange((np.floor(lo / step) + 0.5) * step, hi + width, width)


def _outline(box: list[tuple[float, float]], edges: list[Array], discrete: list[bool]) -> tuple[Array, Array]:
    """The corners of the part that is in view. On the integers, its sides lie between two of them."""
    x, y = (
        np.clip(np.add(side, 0.5 if on_integers else 0.0), own[0], own[-1])
        for side, own, on_integers in zip(box, edges, discrete, strict=True)
    )
    return x[[0, 1, 1, 0, 0]], y[[0, 0, 1, 1, 0]]


def _plot_column(file: BinaryIO, kind: str, verdict: Verdict, column: Column) -> None:
    density, histogram = column.distribution.density, _histogram(verdict, column)
    title = _title(density, verdict)
    count = len(histogram.windows)
    with drawing(file, kind, title, (9.6 + 1.6 * (count - 1), 4.6)) as figure:
        *panels, quantiles = np.ravel(figure.subplots(1, count + 1, width_ratios=[1.4 / count**0.7] * count + [1]))
        draw_histogram(panels, histogram, density.variable.name, column.distribution)
        _draw_quantiles(quantiles, verdict, column)
        for axes in (*panels, quantiles):
            _shade_misfits(axes, verdict)


def _shade_misfits(axes: Axes, verdict: Verdict) -> None:
    """A misfit that many draws prove may be too small to see."""
    left, right = axes.get_xlim()
    for lo, hi in verdict.places:
        if lo <= right and left <= hi:
            axes.axvspan(max(lo, left), min(hi, right), color=RED, alpha=0.2, linewidth=1.5, zorder=0)
    axes.set_xlim(left, right)


def _histogram(verdict: Verdict, column: Column) -> Histogram:
    distribution, draws = column.distribution, column.ordered
    if distribution.density.variable.discrete:
        histogram = histogram_for(distribution, verdict.n)
        histogram.add(draws)
        return histogram
    # Rounded draws would make a comb of the bins, so each is spread over the values that it stands for.
    offsets = 2 * (np.arange(verdict.n) * GOLDEN_RATIO % 1) - 1
    spread = draws + offsets * column.rounding.reach(draws) if column.rounding.text else draws
    if atoms := distribution.atoms:
        spread = np.where(atoms.at(draws) > 0, draws, spread)
        histogram = histogram_for(distribution, verdict.n)
        histogram.add(spread)
        return histogram
    # The axis has to show the mass where there are no draws, and the draws where there is no mass.
    pooled = np.r_[distribution.ppf(POOLED_LEVELS), draws[(POOLED_LEVELS * verdict.n).astype(np.intp)]]
    lowest, highest = min(distribution.support[0][0], draws[0]), max(distribution.support[-1][1], draws[-1])

    def ppf(p: Array) -> Array:
        return np.select([p == 0, p == 1], [lowest, highest], np.quantile(pooled, p, method="nearest"))

    histogram = Histogram(ppf, verdict.n)
    histogram.add(np.clip(spread, lowest, highest))
    return histogram


def _draw_quantiles(axes: Axes, verdict: Verdict, column: Column) -> None:
    n, ppf = verdict.n, column.distribution.ppf
    tail = np.geomspace(1, n, QQ_POINTS) - 1
    ranks = np.unique(np.r_[tail, n - 1 - tail, np.linspace(0, n - 1, QQ_POINTS)].round().astype(np.intp))
    p, seen = (ranks + 0.5) / n, column.ordered[ranks]
    is_finite = np.isfinite(ppf(p) + seen)  # all but an atom at infinity
    if not is_finite.any():
        return
    p, seen = p[is_finite], seen[is_finite]
    expected = ppf(p)
    shown = np.r_[expected, seen]
    _scale(axes, shown, column.distribution.density_quantiles(np.array([0.25, 0.5, 0.75])))
    axes.plot(expected, seen, "o", color=BLUE, markersize=2.5, label="draws")
    axes.plot(*[[shown.min(), shown.max()]] * 2, color=RED, linewidth=1, label="perfect fit")
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # the band of a heavy tail would set them far too wide
    if not column.distribution.density.variable.discrete:  # there, many ranks share a point and their bands would merge
        # The CDF at an order statistic has a beta distribution.
        shapes = p * verdict.effective_size + 0.5, (1 - p) * verdict.effective_size + 0.5
        low, high = (ppf(betaincinv(*shapes, level)) for level in ((1 - BAND) / 2, (1 + BAND) / 2))
        axes.vlines(expected, low, high, PALE_BLUE, linewidth=3, zorder=0, label=f"{BAND:.1%} range")
    axes.set(xlabel="quantile of the density", ylabel="quantile of the draws")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, columnspacing=1, handletextpad=0.4, handlelength=1.2)


def _scale(axes: Axes, shown: Array, quartiles: Array) -> None:
    """Stretch both axes alike if the tails would crowd out the middle."""
    spread = quartiles[2] - quartiles[0] or 1.0
    if np.ptp(shown) <= CROWDED * spread or abs(quartiles[1]) > CROWDED * spread:
        return
    if shown.min() > 0:
        axes.set(xscale="log", yscale="log")
        return
    knee, top = np.round(np.log10(spread / 2)), np.log10(np.abs(shown).max())
    stride = np.ceil((top - knee) / TICKS_PER_SIDE)
    ticks = 10.0 ** np.arange(knee + stride, top + 0.3, stride)
    ticks = np.r_[-ticks[-ticks > 2 * shown.min()], 0, ticks[ticks < 2 * shown.max()]]
    for axis, set_scale in ((axes.xaxis, axes.set_xscale), (axes.yaxis, axes.set_yscale)):
        set_scale("asinh", linear_width=10.0**knee)
        axis.set_major_locator(FixedLocator(ticks.tolist()))  # its own ticks collide around zero
        axis.set_minor_locator(NullLocator())
