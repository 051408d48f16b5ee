"""The fan: one triangle of the (u, v) plane for each cell of the survey.

A cell [a, b] with upper bound M is the triangle between the rays v/u = a and v/u = b, cut at u = sqrt(M).
A uniform point of it has x = v/u uniform on [a, b], and u**2 uniform below M. The cell's lower bound
gives an inner triangle, where no test is needed. Those inner triangles are cut into slots of equal
area, so that most draws are one uniform and one look-up. The other slots stand for the rest of the fan.
"""

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.methods.envelope import Candidates, Envelope
from sampler_cli.methods.independent import STRIDE
from sampler_cli.stream.seeds import generator
from sampler_cli.survey.survey import Survey

# Each cell wastes half a slot, but a larger table falls out of the processor's cache.
SLOTS_PER_CELL, FEWEST_SLOTS, MOST_SLOTS = 32, 2**15, 2**18
# Integers in wide cells need a second uniform. Below this share of the mass, it is quicker to treat them as the rest.
RARELY_WIDE = 0.05

_SLOT, _OFFSET, _REST, _SPARE = range(4)  # the purposes of a block's random streams


class _Chooser:
    """Picks indices in proportion to weights. A guide table spares most of the binary searches."""

    def __init__(self, weights: Array) -> None:
        self.ends = np.cumsum(weights)
        self.ends /= self.ends[-1] or 1.0
        self.size = 2 ** min(20, (4 * len(weights)).bit_length())
        self.guide = np.cumsum(np.bincount(np.ceil(self.ends * self.size).astype(np.intp), minlength=self.size))

    def __call__(self, uniforms: Array) -> Array:
        index = self.guide[(uniforms * self.size).astype(np.intp)]
        further = np.flatnonzero(self.ends[index] <= uniforms)
        index[further] = np.searchsorted(self.ends, uniforms[further], side="right")
        return index


class Fan(Envelope):
    def __init__(self, survey: Survey) -> None:
        super().__init__(survey)
        with np.errstate(all="ignore"):
            area = np.exp(survey.cells.high + survey.cells.log_width - survey.log_upper)
            self.cells = cells = survey.cells.take(area > 0)
            area, self._width = area[area > 0], cells.b - cells.a
            self._inner = np.exp(cells.low - cells.high)  # as a share of the cell's height
        self.acceptance = 1 - survey.gap / 2
        wanted = SLOTS_PER_CELL * int(np.count_nonzero(area > 1 / MOST_SLOTS))
        self._size = min(max(FEWEST_SLOTS << self.density.discrete, 2 ** wanted.bit_length()), MOST_SLOTS)
        counts = np.floor(area * self._inner * self._size).astype(np.intp)
        if self.density.discrete and counts[self._width > 1].sum() < RARELY_WIDE * self._size:
            counts[self._width > 1] = 0
        self._used = int(counts.sum())
        self._taken = counts / self._size / area  # by the slots, as a share of the cell's height
        self._whole, self._rest = _Chooser(area), _Chooser(np.maximum(area - counts / self._size, 0.0))
        self._make_slots(counts)

    def _make_slots(self, counts: Array) -> None:
        cell = np.zeros(self._size, np.intp)
        cell[: self._used] = np.repeat(np.arange(len(counts)), counts)
        a, width = self.cells.a[cell], self._width[cell]
        if self.density.discrete:
            self._slots = a.astype(np.int64)
            self._slot_widths = width if width[: self._used].max(initial=1) > 1 else None
            return
        # The slots of a cell lie side by side, so that every bit of the uniform moves x.
        position = np.arange(self._size) - (np.cumsum(counts) - counts)[cell]
        step, b = width / np.maximum(counts, 1)[cell], self.cells.b[cell]
        position[self._used :] = 0
        self._slots = np.empty(self._size, np.complex128)  # start and width as one item, for one look-up
        self._slots.real = np.minimum(a + step * position, b)
        self._slots.imag = np.minimum(a + step * (position + 1), b) - self._slots.real

    def fill(self, out: Array, seed: int, block: int) -> None:
        from_slots = self._integers_from_slots if self.density.discrete else self._from_slots
        places = from_slots(out, seed, block)
        if len(places):
            x, _, accepted = self._try(generator(seed, _REST, block), len(places), self._rest)
            refused = np.flatnonzero(~accepted)
            if len(refused):  # start again from the whole fan: staying in the rest would favour it
                x[refused] = self.accepted(generator(seed, _SPARE, block), len(refused))
            out[places] = x

    def _from_slots(self, out: Array, seed: int, block: int) -> Array:
        """Fill in the draws that fall on slots, and return the places of the others."""
        random, size, places = generator(seed, _SLOT, block), min(len(out), STRIDE), []
        buffers = np.empty(size), np.empty(size, np.intp), np.empty(size, np.complex128)
        for start in range(0, len(out), STRIDE):
            x = out[start : start + STRIDE]
            whole, index, slots = (buffer[: len(x)] for buffer in buffers)
            random.random(out=x)
            x *= self._size
            index[:] = np.floor(x, out=whole)
            x -= whole
            self._slots.take(index, out=slots, mode="wrap")  # "raise" would copy the result once more
            x *= slots.imag
            x += slots.real
            places.append((index >= self._used).nonzero()[0] + start)
        return np.concatenate(places)

    def _integers_from_slots(self, out: Array, seed: int, block: int) -> Array:
        """An integer needs only the bits that pick its slot, so one random word serves two or four draws."""
        random, places = generator(seed, _SLOT, block).bit_generator, []
        offsets = None if self._slot_widths is None else generator(seed, _OFFSET, block)
        kind, buffer = np.dtype(np.uint16 if self._size == 2**16 else np.uint32), np.empty(STRIDE, np.intp)
        for start in range(0, len(out), STRIDE):
            k = out[start : start + STRIDE]
            bits, index = random.random_raw(-(-len(k) * kind.itemsize // 8)).view(kind)[: len(k)], buffer[: len(k)]
            if self._size > 2**16:
                bits &= self._size - 1
            index[:] = bits
            self._slots.take(index, out=k, mode="wrap")
            if offsets and self._slot_widths is not None:
                k += (offsets.random(len(k)) * self._slot_widths.take(index, mode="wrap")).astype(np.int64)
            places.append((bits >= self._used).nonzero()[0] + start)
        return np.concatenate(places)

    def candidates(self, random: np.random.Generator, count: int) -> Candidates:
        return self._try(random, count, self._whole)

    def _try(self, random: np.random.Generator, count: int, part: _Chooser) -> Candidates:
        pick, across, height = random.random((count, 3)).T
        cell, cells = part(pick), self.cells
        offset = across * self._width[cell]
        if self.density.discrete:
            x = cells.a[cell] + np.floor(offset)
        else:
            x = self.survey.off_poles(np.minimum(cells.a[cell] + offset, cells.b[cell]))
        height = 1 - (height if part is self._whole else height * (1 - self._taken[cell]))
        accepted, high = height <= self._inner[cell], cells.high[cell]
        log_height = np.log(height) + high
        doubtful = np.flatnonzero(~accepted)
        if len(doubtful):
            logs = self.log_density(x[doubtful], cells.low[cell[doubtful]], high[doubtful])
            accepted[doubtful] = log_height[doubtful] <= logs
        return Candidates(x, log_height, accepted)

    def outline(self) -> tuple[Array, Array]:
        cells = self.survey.cells
        return np.stack([cells.a, cells.b], axis=1).ravel(), np.repeat(cells.high, 2)
