"""Traces of the chains, and the autocorrelation of their first and last tenth."""

import textwrap
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import autocorrelation
from sampler_cli.mcmc import ChainRun
from sampler_cli.plots.corner import view_of
from sampler_cli.plots.figure import BLUE, GREEN, GREY, RED, drawing
from sampler_cli.words import label_text

MOST_VARIABLES = 6
# More draws than this would fill the panel with ink.
LONGEST_TRACE = 2000
FEWEST_LAGS, MOST_LAGS = 10, 200
CHAIN_COLOURS = (BLUE, RED, GREEN, GREY)
# Widened for a trace, in which excursions matter more than detail.
ZOOM_OUT = 3.0
# Characters that fit beside a panel.
LABEL_WIDTH = 16


def plot_chain(file: BinaryIO, kind: str, run: ChainRun) -> None:
    """With many variables, it shows those that mix most slowly."""
    sizes = [estimates.ess_bulk for estimates in run.diagnostics.variables.values()]
    shown = np.sort(np.argsort(sizes, kind="stable")[:MOST_VARIABLES]) if sizes else np.arange(1)
    first, last = run.first_draws(), run.last_tenth()
    note = f"{min(run.chains, len(CHAIN_COLOURS))} of {run.chains} chains" if run.chains > 1 else "one chain"
    if run.thin > 1:
        note += f", thinned by {run.thin}"
    if len(shown) < len(sizes):
        note += f"; the {len(shown)} slowest of {len(sizes):,} columns"
    with drawing(file, kind, f"{run.sampler.title}\n{note}", (9.0, 1.6 + 1.4 * max(len(shown), 1.5))) as figure:
        grid = figure.subplots(len(shown), 2, squeeze=False, sharex="col", width_ratios=[2, 1])
        tenths = [(first[i, :, : last.shape[2]], last[i]) for i in shown]
        curves = [[autocorrelation(tenth)[: MOST_LAGS + 1] for tenth in pair] for pair in tenths]
        lags = max(FEWEST_LAGS, *(3 * int(np.argmax(np.r_[curve, 0] < 0.1)) for pair in curves for curve in pair))
        for (left, right), i, pair in zip(grid, shown, curves, strict=True):
            _traces(left, first[i, : len(CHAIN_COLOURS), :LONGEST_TRACE])
            left.set_ylabel(textwrap.fill(label_text(run.sampler.columns.names[i]), LABEL_WIDTH), parse_math=False)
            _correlations(right, pair[0][: lags + 1], pair[1][: lags + 1])
        grid[0, 1].set_title("autocorrelation of ranks")
        grid[0, 1].legend()
        grid[0, 0].set_title("trace" if run.draws <= LONGEST_TRACE else f"trace of the first {LONGEST_TRACE:,} draws")
        grid[-1, 0].set_xlabel("draw")
        grid[-1, 1].set_xlabel("lag")


def _traces(axes: Axes, chains: Array) -> None:
    for chain, colour in zip(chains, CHAIN_COLOURS, strict=False):
        axes.plot(chain, color=colour, linewidth=0.7, alpha=0.85)
    if chains.size:
        (lo, hi), (least, greatest) = view_of(chains), axes.get_ylim()
        axes.set_ylim(max(least, lo - ZOOM_OUT * (hi - lo)), min(greatest, hi + ZOOM_OUT * (hi - lo)))
    axes.margins(x=0)


def _correlations(axes: Axes, first: Array, last: Array) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.plot(first, color=BLUE, label="first tenth")
    axes.plot(last, color=RED, linestyle="--", label="last tenth")
    axes.set_ylim(min(-0.25, axes.get_ylim()[0]), 1.05)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
