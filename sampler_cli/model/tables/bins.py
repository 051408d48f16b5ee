"""Histograms and cumulative tables. Both are densities that are flat between edges."""

import re
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.model.expression import LINES, STEPS
from sampler_cli.model.tables import kinds
from sampler_cli.model.tables.source import Curve, Domain, Source, as_column, reject_negative, variable_name
from sampler_cli.words import domain_text, label_text, number_text, share_text, simplest_between

# As shares of a bin's width: how far rounding may have moved its centre, and an edge from its neighbour's.
ROUNDED_CENTRE, ROUNDED_EDGE = 0.05, 1e-6
# A sum of rounded probabilities may fall short of 1 by this much.
ROUNDED_TOTAL = 5e-4
# Cumulative values that end between this and 100 are percentages, and not counts.
LEAST_PERCENTAGE = 90

_EDGE = r"(?i)_?(?<![a-z(\[/])(lo|low|lower|left|min|from|start|hi|high|upper|right|max|to|end|edges?)(?![a-z])"
_NOT_A_NAME = rf"{_EDGE}|_?(?<![a-z])(bins?|cent(re|er)s?|mid(dle|point)?s?)(?![a-z])"
_HEIGHT = re.compile(r"(?i)dens|pdf|height|hazard|\bd\w+/d\w")


def read_bins(source: Source) -> Curve:
    if edges_and_weights := _as_numpy_gives(source.given):
        edges, weights = edges_and_weights
        headers, columns = [""] * 3, [edges[:-1], edges[1:], weights]
    else:
        headers, columns = source.read(3, 2)
    name = variable_name(re.sub(_NOT_A_NAME, "", headers[0]).strip("_ "))
    order = np.argsort(columns[0], kind="stable")
    *places, weights = (column[order] for column in columns)
    reject_negative(name, places[0], weights)
    kinds.reject_logarithms(headers[-1:], "bins")
    kinds.reject_cumulative(source, headers[-1], weights, " on the upper edges, below a row for the lowest edge.")
    if len(places) == 1:
        if re.search(_EDGE, headers[0]):
            raise BadInput(
                f"the table's column '{headers[0]}' looks like edges, and with two columns the first holds centres.\n"
                "Give rows of lo,hi,weight."
            )
        edges = even_edges(places[0])
        _reject_heights(source, headers[-1], np.diff(edges))
        text = f"{_bins(weights)} of width {number_text(edges[1] - edges[0])}, by their centres"
        return steps(name, edges, weights, text)
    lo, hi = places if (places[0] <= places[1]).any() else places[::-1]
    with np.errstate(over="ignore"):
        _reject_heights(source, headers[-1], hi - lo)
        return _between_edges(name, lo, hi, weights)


def _reject_heights(source: Source, header: str, widths: Array) -> None:
    """Over equal widths, heights and totals give one distribution, but not one function."""
    if _HEIGHT.search(header) and not np.allclose(widths, 1 if source.function else widths[0], ROUNDED_CENTRE / 10, 0):
        raise BadInput(
            f"the table's column '{label_text(header)}' looks like heights, and a weight is a bin's total.\n"
            "Multiply each by its width. If they are totals, rename the column."
        )


def _as_numpy_gives(given: Any) -> tuple[Array, Array] | None:
    """The edges and the weights, from a pair of them in either order."""
    if not isinstance(given, tuple | list) or len(given) != 2:
        return None
    weights, edges = sorted((as_column(column, "a table's edges and weights") for column in given), key=len)
    return (edges, weights) if len(edges) == len(weights) + 1 else None


def _bins(weights: Array) -> str:
    return "1 bin" if len(weights) == 1 else f"{len(weights):,} bins"


@np.errstate(all="ignore")
def even_edges(centres: Array) -> Array:
    """From rising centres, which may be rounded."""
    if len(centres) < 2:
        raise BadInput("one centre does not show how wide its bin is.\nGive a row of lo,hi,weight.")
    width = (centres[-1] - centres[0]) / (len(centres) - 1)
    error = np.abs(centres - np.linspace(centres[0], centres[-1], len(centres))).max()
    if not error < ROUNDED_CENTRE * width:
        i = int(np.argmax(np.abs(np.diff(centres) - np.median(np.diff(centres)))))
        raise BadInput(
            f"the centres of the bins are not evenly spaced, as from {number_text(centres[i])} to "
            f"{number_text(centres[i + 1])}, so their edges are not known.\n"
            "Give rows of lo,hi,weight, or add any empty bins with a weight of 0."
        )
    slack = error + 4 * EPS * np.abs(centres).max()
    lo, hi = (simplest_between(end - slack, end + slack) for end in (centres[0] - width / 2, centres[-1] + width / 2))
    return np.linspace(lo, hi, len(centres) + 1)


def _between_edges(name: str, lo: Array, hi: Array, weights: Array) -> Curve:
    """A gap becomes a bin without weight."""
    mend = "Rows are lo,hi,weight, or centre,weight: pick those with --columns."
    if not len(lo):
        raise BadInput("the table has no bins.")
    if (i := first_true(lo >= hi)) is not None:
        raise BadInput(f"the bin from {number_text(lo[i])} to {number_text(hi[i])} has no width.\n{mend}")
    gaps, slack = lo[1:] - hi[:-1], ROUNDED_EDGE * np.minimum((hi - lo)[1:], (hi - lo)[:-1])
    if (i := first_true(gaps < -slack)) is not None:
        raise BadInput(f"the bins {domain_text(lo[i], hi[i])} and {domain_text(lo[i + 1], hi[i + 1])} overlap.\n{mend}")
    after = 1 + np.flatnonzero(gaps > slack)
    text = _bins(weights)
    if len(after):
        text += f", with nothing in the {'gap' if len(after) == 1 else f'{len(after):,} gaps'} between them"
    return steps(name, np.insert(np.append(lo, hi[-1]), after, hi[after - 1]), np.insert(weights, after, 0.0), text)


@np.errstate(all="ignore")
def steps(name: str, edges: Array, weights: Array, text: str) -> Curve:
    heights = weights / np.diff(edges)
    if (i := first_true(~np.isfinite(heights) | ((heights == 0) & (weights > 0)))) is not None:
        raise BadInput(
            f"the density at {name} = {number_text(edges[i])} is beyond the range of 64-bit floats.\nTry other units."
        )
    return Curve(name, edges, np.append(heights, heights[-1]), STEPS, text)


def read_cdf(source: Source, domain: Domain, discrete: bool) -> Curve:
    """The slope of the lines between cumulative values; or, if it is discrete, their differences."""
    headers, (x, cumulative) = source.read(2)
    if not source.columns and _is_probability(headers[0]) and not _is_probability(headers[1]):
        raise BadInput(
            "the table's first column looks like the cumulative values, and its second like the points.\n"
            f"If so, try --columns {source.prefix}2,1; if not, --columns {source.prefix}1,2"
        )
    if len(x) < 2 - discrete or (np.ptp(x) == 0 and not discrete):
        raise BadInput("a table needs at least two points, each with one value.")
    kinds.reject_logarithms(headers[1:], "cdf")
    name, order = variable_name(headers[0]), kinds.order_of(x, cumulative)
    x, cumulative = x[order], cumulative[order]
    reject_negative(name, x, cumulative)
    # On integers, a share above a point may or may not include it.
    is_above = kinds.is_survival(headers[1]) and not discrete
    rises = np.diff(-cumulative if is_above else cumulative)
    if (i := first_true(rises < 0)) is not None:
        raise BadInput(
            f"the cumulative values go from {number_text(cumulative[i], 15)} to {number_text(cumulative[i + 1], 15)} "
            f"at {name} = {number_text(x[i + 1])}.\nThey must rise; or, under a header such as survival, fall."
        )
    total = _total(float(cumulative.max()), headers[1])
    shares = 1 - cumulative / total if is_above else cumulative / total
    _reject_open_ends(name, x, shares, total, (np.inf if discrete else domain[0], domain[1]))
    text = f"{len(x):,} {'survival' if is_above else 'cumulative'} values"
    if discrete:
        points, inverse = np.unique(x, return_inverse=True)
        return Curve(name, points, np.bincount(inverse, np.append(cumulative[0], rises)), LINES, text)
    is_jump = x[1:] == x[:-1]
    curve = steps(name, np.append(x[0], x[1:][~is_jump]), rises[~is_jump], f"{text} joined by straight lines")
    return curve._replace(jumps=np.array([x[1:], rises])[:, is_jump]) if rises[is_jump].any() else curve


def _is_probability(header: str) -> bool:
    is_plain = bool(re.fullmatch(r"(?i)prob(ability)?|percent|pct|%|p", header))
    return is_plain or kinds.is_cumulative(header) or kinds.is_survival(header)


def _total(most: float, header: str) -> float:
    """What cumulative values should reach, as shares, percentages or counts."""
    in_percent = re.search("(?i)%|perc|pct", header) or (most >= LEAST_PERCENTAGE and "count" not in header.lower())
    return max(most, 100.0 if in_percent and most > 1 + ROUNDED_TOTAL else 1.0)


def _reject_open_ends(name: str, x: Array, shares: Array, total: float, domain: Domain) -> None:
    """The table does not say where any mass beyond its ends lies. A domain may leave that out."""
    missing = []
    if shares[0] > 0 and domain[0] < x[0]:
        missing.append(f"{share_text(shares[0])} of the mass at or below {name} = {number_text(x[0])}")
    if shares[-1] < 1 - ROUNDED_TOTAL and domain[1] > x[-1]:
        missing.append(f"{share_text(1 - shares[-1])} of the mass above {name} = {number_text(x[-1])}")
    if missing:
        raise BadInput(
            f"the cumulative values leave {' and '.join(missing)}, and do not say where.\n"
            f"Add rows so that they reach both 0 and {total:g}, where a repeated point is a point mass. "
            f"Or leave that out with --domain {domain_text(x[0], x[-1])}"
        )
