"""Rows with nearby parameters share an envelope. A group that gets none is cut into smaller ones, down to lone rows."""

from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.methods.each.envelopes import Envelopes
from sampler_cli.methods.each.family import Family, Rows
from sampler_cli.methods.rejection import within_bounds
from sampler_cli.program.interval import Interval

# A group is halved this often between tries.
HALVINGS = 3
# Fewer rows than this are bounded one by one: a box costs as much as several rows, and may fail.
FEWEST_SHARING = 12
# Boxes bounded together, for memory; and candidates tested together, for the processor's cache.
BOXES_AT_ONCE, CANDIDATES_AT_ONCE = 2**10, 2**16
# The share of an envelope that must lie under its lower bounds: the first for one draw, the second for very many.
SQUEEZES, DRAWS_PER_CELL = (0.04, 0.25), 150
# A candidate has at least the least squeeze as its chance, so this many rounds leave none in 1e30 over.
MOST_ROUNDS = 1000
# Of a side that has any width, so that some side is always cut.
LEAST_BLAME = 1e-9


class Drawn(NamedTuple):
    values: Array  # n for each row; NaN in the rows that are left to the full survey
    envelopes: int
    left_out: float  # the largest share of a row's mass that is estimated to lie next to poles or beyond floats


def draw(family: Family, columns: dict[str, Array], count: int, n: int, random: np.random.Generator) -> Drawn:
    values, envelopes, left_out = np.full((count, n), np.nan), 0, 0.0
    with np.errstate(all="ignore"):
        rows = family.rows(columns, count)
        members = np.flatnonzero(rows.ordinary)
        # The last side is the size of the shift, in octaves: floats may be too coarse for some rows of one shape.
        sides = np.vstack([rows.vectors, np.frexp(np.abs(rows.shifts).max(0).clip(1))[1]])
        group, ranks = np.zeros(len(members), np.intp), _Ranks(sides)
        while len(members):
            sizes = np.bincount(group)
            lo, hi = _boxes(sides.take(members, 1), group, len(sizes))
            shifts = _boxes(np.abs(rows.shifts[:, members]), group, len(sizes)).hi.max(0)
            squeeze = np.clip(np.sqrt(sizes * n) / DRAWS_PER_CELL, *SQUEEZES)
            is_point = (lo == hi)[:-1].all(0)
            is_open, blame = np.array((lo < hi).any(0)), np.zeros(lo.shape)
            for batch in [*_batches(is_point), *_batches(~is_point)]:
                made = Envelopes(family, Interval(lo[:-1, batch], hi[:-1, batch]), shifts[batch], squeeze[batch])
                is_open[batch[made.found]], blame[:-1, batch] = False, made.blame
                box = np.full(len(sizes), -1)
                box[batch[made.found]] = np.flatnonzero(made.found)
                served = np.flatnonzero(box[group] >= 0)
                values[members[served]] = _by_rejection(
                    family, made, rows, members[served], box[group[served]], n, random
                )
                envelopes += int(made.found.sum())
                left_out = max(left_out, float(made.left_out.max(initial=0.0, where=made.found)))
            members, group = members[is_open[group]], group[is_open[group]]
            group = _cut(ranks, members, group, np.where(lo < hi, np.fmax(blame, LEAST_BLAME), 0.0))
    if rows.atoms.size:
        places, chances = rows.atoms
        which = (random.random((count, n)) >= chances.cumsum(0)[..., None]).sum(0)
        row, column = np.nonzero((which < len(places)) & ~np.isnan(values))
        values[row, column] = places[which[row, column], row]
    return Drawn(values, envelopes, left_out)


def _batches(chosen: Array) -> list[Array]:
    index = np.flatnonzero(chosen)
    return [index[start : start + BOXES_AT_ONCE] for start in range(0, len(index), BOXES_AT_ONCE)]


def _boxes(vectors: Array, group: Array, count: int) -> Interval:
    lo, hi = np.full((len(vectors), count), np.inf), np.full((len(vectors), count), -np.inf)
    for least, most, values in zip(lo, hi, vectors, strict=True):
        if count == 1 or (values == values[:1]).all():  # as an end of the domain often is
            least[:], most[:] = values.min(initial=np.inf), values.max(initial=-np.inf)
        else:
            np.minimum.at(least, group, values)
            np.maximum.at(most, group, values)
    return Interval(lo, hi)


class _Ranks(dict[int, Array]):
    """For each side of the boxes, the rows' places among its distinct values. Cuts by those suit any scale."""

    def __init__(self, vectors: Array) -> None:
        self._vectors = vectors

    def __missing__(self, side: int) -> Array:
        return self.setdefault(side, np.unique(self._vectors[side], return_inverse=True)[1].astype(np.float64))


def _cut(ranks: _Ranks, members: Array, group: Array, blame: Array) -> Array:
    """The members' new groups, numbered from 0. Each halving takes the side that then has the most blame."""
    count, pieces = blame.shape[1], np.ones(blame.shape, np.intp)
    for _ in range(HALVINGS):
        pieces[(blame / pieces).argmax(0), np.arange(count)] *= 2
    piece = np.zeros(len(members), np.intp)
    for side in np.flatnonzero((pieces[:, np.bincount(group, minlength=count) > 0] > 1).any(1)).tolist():
        rank, own = ranks[side][members], pieces[side, group]
        (lo,), (hi,) = _boxes(rank[None], group, count)
        piece = piece * own + ((rank - lo[group]) * own / (hi - lo + 1)[group]).astype(np.intp)
    label = (group << HALVINGS) + piece
    is_lone = np.bincount(label)[label] < FEWEST_SHARING
    label[is_lone] = (count << HALVINGS) + np.arange(np.count_nonzero(is_lone))
    return np.asarray((np.cumsum(np.bincount(label) > 0) - 1)[label])


def _by_rejection(
    family: Family, made: Envelopes, rows: Rows, members: Array, box: Array, n: int, random: np.random.Generator
) -> Array:
    vectors = rows.vectors.take(members, 1)
    tilts = (made.tilt[:, box] * (vectors[:-2] - made.centre[:, box])).sum(0)
    found = np.full(len(members) * n, np.nan)
    waiting = np.arange(len(found))
    for _ in range(MOST_ROUNDS):
        if not len(waiting):
            break
        for start in range(0, len(waiting), CANDIDATES_AT_ONCE):
            places = waiting[start : start + CANDIDATES_AT_ONCE]
            row = places // n
            pick, across, height = random.random((3, len(row)))
            x, cell = made.candidates(box[row], pick, across)
            inside = np.flatnonzero((vectors[-2, row] <= x) & (x <= vectors[-1, row]))
            x, cell, row = x[inside], cell[inside], row[inside]
            low, high = made.low[cell] + tilts[row], made.high[cell] + tilts[row]
            columns = [x, *vectors[:-2].take(row, 1)]
            logs = within_bounds(family.density, columns, family.density.log_at(*columns), low, high)
            accepted = np.log1p(-height[inside]) + high <= logs
            found[places[inside[accepted]]] = x[accepted]
        waiting = waiting[np.isnan(found[waiting])]
    offsets = found.reshape(-1, n)
    shift = np.where(offsets > 0, *rows.shifts[:, members, None])
    x = offsets + shift
    # The shift itself may be a pole, or an open end of the support.
    x = np.where((x == shift) & (offsets != 0), np.nextafter(x, offsets * np.inf), x)
    return np.asarray(x.clip(rows.lo[members, None], rows.hi[members, None]))
