"""Signs that a table is plainly not the points of a density. They count only if the user has not said what it is."""

import re
from contextlib import suppress
from itertools import pairwise

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.model.tables.source import Source
from sampler_cli.words import domain_text, label_text

# Edges are looked for among so many first columns.
MOST_SEARCHED = 12

_CUMULATIVE = re.compile(
    r"(?i:(?<![a-z])([ec]?cdf|cum(ul[a-zé]*|sum|prob[a-z]*|freq[a-z]*|pct|counts?)?|kumul[a-z]*|acumul[a-z]*|exceedance"
    r"|percentiles?|quantiles?|passing|finer)(?![a-z])|^Pr?\(\w+ ?(<|≤|>|≥))|^[Cc]um[A-Z]"
)
_SURVIVAL = re.compile(r"(?i:(?<![a-z])(surviv[a-z]*|exceedance|ccdf|sf)(?![a-z]))|^S\(t\)$|^Pr?\(\w+ ?[>≥]")
_LOGARITHM = re.compile(
    r"(?i:(log(10|2|e)?|ln|lg)(?![ _-]?(norm|logistic|uniform|gamma))"
    r"([\W_]|$|(phi|flux|pdf|prob[a-z]*|dens[a-z]*|lik[a-z]*|post[a-z]*|rate|counts?|sigma|dn.*|[fplny])(?![a-z]))"
    r")|(log(10)?|ln|lg)[A-ZΦφ](?!orm)"
)


def is_cumulative(header: str) -> bool:
    return bool(_CUMULATIVE.search(header))


def is_survival(header: str) -> bool:
    return bool(_SURVIVAL.search(header))


def order_of(x: Array, f: Array) -> Array:
    """By the points; and at a repeated one, the way that the values go from the first point to the last."""
    return np.lexsort((f if f[x.argmin()] <= f[x.argmax()] else -f, x))


def reject_logarithms(headers: list[str], kind: str) -> None:
    """Only points may be logarithms, since only they can be raised to a power in a formula."""
    for header in filter(_LOGARITHM.match, headers):
        raise BadInput(
            f"the column '{label_text(header)}' looks like logarithms, and --table-as {kind} takes the values "
            'themselves.\nConvert them, or rename the column. For points, try --table f=FILE --density "10^f(x)"'
        )


def reject_cumulative(source: Source, header: str, values: Array, otherwise: str) -> None:
    """The values are in the order of their points. A formula may well have a use for a chance of survival."""
    steps = np.diff(values)
    is_called_f = bool(re.fullmatch(r"Fn?(\(\w+\))?", header)) and len(values) > 2 and values[-1] == 1
    rises = (steps >= 0).all() and (is_cumulative(header) or is_called_f)
    falls = (steps <= 0).all() and (is_cumulative(header) or (is_survival(header) and not source.function))
    if rises or falls:
        raise BadInput(
            f"the table's column '{label_text(header)}' looks cumulative.\nTry --table-as {source.prefix}cdf{otherwise}"
        )


def reject_bins(source: Source) -> None:
    """Where each row begins at the end of the one before, in two columns of which one would be taken for the points."""
    if not source.table or len(source.table.names) < 3:
        return
    table, columns = source.table, {}
    for i in table.numeric[:MOST_SEARCHED]:
        with suppress(BadInput):
            columns[i] = table.numbers(i)
    points = table.pick(source.columns, 2)[0] if source.columns and len(source.columns) == 2 else None
    for i, j in pairwise(columns):
        lo, hi = np.sort(columns[i]), np.sort(columns[j])
        is_touching = len(lo) > 1 and (columns[i] < columns[j]).all() and np.allclose(lo[1:], hi[:-1], 1e-12, 0)
        if is_touching and points in (i, j, None) and (weights := [k for k in columns if k not in (i, j)]):
            weight = table.pick(source.columns, 2)[1] if points is not None else max(weights, key=lambda k: k > j)
            if weight not in (i, j):
                raise BadInput(
                    f"columns {i + 1} and {j + 1} of the table are the edges of bins, and not points to be joined.\n"
                    f"Try --table-as {source.prefix}bins --columns {source.prefix}{i + 1},{j + 1},{weight + 1}"
                )


def reject_other_values(source: Source, headers: list[str], x: Array, f: Array) -> None:
    """Cumulative values and logarithms, by their headers."""
    ordered, prefix = f[order_of(x, f)], source.prefix
    otherwise = f"If it does hold the points of a {'function' if prefix else 'density'}, say --table-as {prefix}points"
    reject_cumulative(source, headers[1], ordered, f". {otherwise}")
    if prefix:  # a formula may well use logarithms, or a function of the percentile
        return
    if is_cumulative(headers[0]) and (np.diff(ordered) >= 0).all():
        raise BadInput(
            f"the table's column '{label_text(headers[0])}' looks cumulative.\n"
            f"Try --table-as cdf, with --columns that name it last. {otherwise}"
        )
    if _LOGARITHM.match(headers[1]) or (f < 0).all():
        power = "exp(f(x))" if re.match(r"(?i)ln|loge|log[ _]?(p\b|pdf|lik|post|prob)", headers[1]) else "10^f(x)"
        raise BadInput(
            f"the table's values {'are all negative, and ' if (f < 0).all() else ''}look like logarithms.\n"
            f'Try --table f=FILE --density "{power}" --domain {domain_text(x.min(), x.max())}, with the right base. '
            f"--table-as loglog takes the values themselves. {otherwise if f.min() >= 0 else ''}".rstrip()
        )
