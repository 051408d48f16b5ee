"""Rejection from boxes, for a few coupled variables.

A box with upper bound M is a block of height M. Up to the lower bound it lies wholly under the density. Those parts
are cut into slots of equal volume, so that most rows are one look-up and one random word for each variable.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array, log_sum, scratch
from sampler_cli.boxes.cover import Cover
from sampler_cli.joint.grid import Grid
from sampler_cli.methods.affine import Affine
from sampler_cli.methods.independent import STRIDE
from sampler_cli.methods.rejection import Candidates, Rejection, as_fractions, share_out, within_bounds
from sampler_cli.stream.categorical import Categorical
from sampler_cli.stream.seeds import Key, generator

# Each box wastes half a slot, but a larger table falls out of the processor's cache.
SLOTS_PER_BOX, MOST_SLOTS = 12, 2**19

_SLOT, _SIGNS = 1, 2  # the purposes of a block's random streams


class BoxEnvelope(Rejection):
    @np.errstate(all="ignore")
    def __init__(self, cover: Cover) -> None:
        self._atlas = cover.atlas
        self.size = len(cover.atlas.density.names)
        boxes = cover.all_boxes
        volume = np.exp(boxes.upper_mass - log_sum(boxes.upper_mass))
        boxes, volume = boxes.take(volume > 0), volume[volume > 0]
        inner = np.exp(boxes.low - boxes.high)
        slotted = np.where(boxes.chart == 0, volume * inner, 0.0)
        wanted = SLOTS_PER_BOX * int(np.count_nonzero(slotted > 1 / MOST_SLOTS))
        counts, slot_volume = share_out(slotted, min(2 ** wanted.bit_length(), MOST_SLOTS))
        rest = np.maximum(volume - counts * slot_volume, 0.0)
        self._slots = np.repeat(np.arange(boxes.count, dtype=np.min_scalar_type(boxes.count)), counts)
        self._rest = Categorical(rest)
        self._corners = np.ascontiguousarray(boxes.lo.T)
        self._sides = np.ascontiguousarray((boxes.hi - boxes.lo).T)
        # For each box; the last two are shares of its height.
        self._heights = np.stack([boxes.low, boxes.high, inner, rest / volume], axis=1)
        self._chart, self._branch = boxes.chart, boxes.branch
        self._integers = np.flatnonzero(self._atlas.integer).tolist()
        matrix, shift = cover.atlas.shear.matrix, cover.atlas.shear.shift
        self._to_variables = None if matrix is None or shift is None else Affine(matrix, shift)
        self.acceptance = cover.acceptance
        self.tested_share = min(float(rest.sum()), 1.0) if slot_volume else 1.0

    def fill(self, out: Array, key: Key, start: int) -> None:
        if self.tested_share < 1:
            self._from_slots(out, key, start)
        super().fill(out, key, start)
        if mirrored := self._atlas.shear.mirrored:
            _give_signs(out, mirrored, generator(key, _SIGNS, start))
        if self._to_variables:
            self._to_variables.apply(out)

    def _from_slots(self, out: Array, key: Key, start: int) -> None:
        """The low bits of a row's first random word pick the slot."""
        random, step = generator(key, _SLOT, start).bit_generator, STRIDE // (2 * self.size)
        for offset in range(0, len(out), step):
            rows = out[offset : offset + step]
            words = random.random_raw(rows.shape)
            index = scratch("index", (len(rows),), np.int64)
            np.bitwise_and(words.view(np.int64)[:, 0], len(self._slots) - 1, out=index)
            index[:] = self._slots.take(index, mode="wrap")
            self._place(index, as_fractions(words), rows)
            del words  # so that the next words take the same memory

    def _place(self, index: Array, across: Array, out: Array) -> None:
        """Points so far across their boxes, in each box's own coordinates. `across` is overwritten."""
        room = scratch("sides", across.shape)
        across *= self._sides.take(index, axis=0, out=room, mode="wrap")
        for i in self._integers:
            np.floor(across[:, i], out=across[:, i])
        np.add(across, self._corners.take(index, axis=0, out=room, mode="wrap"), out=out, casting="unsafe")

    def test(self, uniforms: Array) -> Candidates:
        index = self._rest(uniforms[0])
        x = np.array(uniforms[2:].T, order="C")
        self._place(index, x, x)
        low, high, inner, rest = self._heights.take(index, axis=0).T
        height = 1 - uniforms[1] * rest
        accepted, log_height = height <= inner, np.log(height) + high
        if not self._atlas.charts:
            doubtful = np.flatnonzero(~accepted)
            columns = np.ascontiguousarray(x.take(doubtful, axis=0).T)
            logs = within_bounds(
                self._atlas.density, columns, self._atlas.log_at(columns), low[doubtful], high[doubtful]
            )
            accepted[doubtful] = log_height[doubtful] <= logs
            return Candidates(x, log_height, accepted)
        chart = self._chart.take(index)
        with np.errstate(all="ignore"):
            columns, logs = self._atlas.at(np.ascontiguousarray(x.T), chart, self._branch.take(index, axis=1))
        plain = np.flatnonzero((chart == 0) & ~accepted)
        logs[plain] = within_bounds(self._atlas.density, columns[:, plain], logs[plain], low[plain], high[plain])
        return Candidates(columns.T, log_height, (log_height <= logs) | (accepted & (chart == 0)))


class GridCells:
    """The boxes of a grid lie wholly under its density, so a row is one pick and a place in that box."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self._pick = grid, Categorical(grid.heights.ravel())

    def fill(self, out: Array, key: Key, start: int) -> None:
        random, grid = generator(key, _SLOT, start), self._grid
        for offset in range(0, len(out), STRIDE // 4):
            rows = out[offset : offset + STRIDE // 4]
            pick, *across = random.random(out=scratch("candidates", (len(rows), 3))).T
            for i, place in enumerate(np.divmod(self._pick(pick), grid.heights.shape[1])):
                lo, hi = grid.variables[i].domain
                np.minimum(lo + (place + across[i]) * grid.sides[i], hi, out=rows[:, i])


def _give_signs(out: Array, columns: Sequence[int], random: Generator) -> None:
    """In place, from one random byte for each value."""
    step = 8 * math.ceil(min(len(out), STRIDE // 4) / 8)
    is_mirrored = np.tile(np.isin(np.arange(out.shape[1]), columns).astype(np.int8), (step, 1))
    for offset in range(0, len(out), step):
        rows = out[offset : offset + step]
        bits = random.bit_generator.random_raw(is_mirrored.size // 8).view(np.int8).reshape(step, -1) & is_mirrored
        rows *= 1 - 2 * bits[: len(rows)]
