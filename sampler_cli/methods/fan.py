"""The fan: one triangle of the (u, v) plane for each cell of the survey.

A cell [a, b] with upper bound M is the triangle between the rays v/u = a and v/u = b, cut at u = sqrt(M).
A uniform point of it has x = v/u uniform on [a, b], and u**2 uniform below M. The cell's lower bound
gives an inner triangle, which lies wholly inside the region. The inner triangles are cut into slots of
equal area, so that about 99% of draws are one random word and one look-up. The rest of the fan is tested.
"""

import numpy as np

from sampler_cli.arrays import Array, scratch
from sampler_cli.methods.envelope import Envelope
from sampler_cli.methods.independent import STRIDE
from sampler_cli.methods.rejection import Candidates, as_fractions, share_out
from sampler_cli.stream.categorical import Categorical
from sampler_cli.stream.seeds import Key, generator
from sampler_cli.survey.cells import Cells, split
from sampler_cli.survey.survey import Survey

# Each cell wastes half a slot, but a larger table falls out of the processor's cache.
SLOTS_PER_CELL, FEWEST_SLOTS, MOST_SLOTS = 48, 2**16, 2**18
# Integers in wide cells need a second random word. Below this share of the mass, it is quicker to test them.
RARELY_WIDE = 0.04

_SLOT, _OFFSET = 1, 2  # the purposes of a block's random streams


class Fan(Envelope):
    def __init__(self, survey: Survey) -> None:
        super().__init__(survey)
        with np.errstate(all="ignore"):
            cells = _likely_integers_apart(survey) if self.density.variable.discrete else survey.cells
            area = np.exp(cells.high + cells.log_width - survey.log_upper)
            cells, self._area = cells.take(area > 0), area[area > 0] / area.sum()
            width, inner = cells.b - cells.a, np.exp(cells.low - cells.high)
        poles = [law.anchor for law in survey.poles]  # draws next to them must be kept off them
        slotted = np.where(np.isin(cells.a, poles) | np.isin(cells.b, poles), 0.0, self._area * inner)
        if self.density.variable.discrete and slotted[width > 1].sum() < RARELY_WIDE:
            slotted[width > 1] = 0
        wanted = SLOTS_PER_CELL * int(np.count_nonzero(slotted > 1 / MOST_SLOTS))
        size = min(max(FEWEST_SLOTS, 2 ** wanted.bit_length()), MOST_SLOTS)
        counts, slot_area = share_out(slotted, size)
        if self.density.variable.discrete:
            self._slots = np.repeat(cells.a.astype(np.int64), counts)
            self._slot_widths = np.repeat(width, counts) if counts[width > 1].any() else None
        else:
            self._slots = np.repeat(cells.a + 1j * width, counts)  # start and width as one item, for one look-up
        rest = np.maximum(self._area - counts * slot_area, 0.0)
        self._rest = Categorical(rest)
        # For each cell; the last two are shares of its height.
        self._triangles = np.stack([cells.a, width, cells.low, cells.high, inner, rest / self._area], axis=1)
        self.acceptance, self.tested_share = 1 - survey.gap / 2, min(float(rest.sum()), 1.0) if slot_area else 1.0

    def fill(self, out: Array, key: Key, start: int) -> None:
        if self.tested_share < 1:
            (self._integers_from_slots if self.density.variable.discrete else self._from_slots)(out, key, start)
        super().fill(out, key, start)

    def _from_slots(self, out: Array, key: Key, start: int) -> None:
        """The low bits of a random word pick the slot, and the others the place in it."""
        random = generator(key, _SLOT, start).bit_generator
        for offset in range(0, len(out), STRIDE):
            x = out[offset : offset + STRIDE]
            words = random.random_raw(len(x))
            index = np.bitwise_and(words.view(np.int64), len(self._slots) - 1, out=scratch("index", x.shape, np.int64))
            slots = scratch("slots", x.shape, np.complex128)
            self._slots.take(index, out=slots, mode="wrap")  # "raise" would copy once more
            across = as_fractions(words)
            across *= slots.imag
            np.add(across, slots.real, out=x)
            del words, across  # so that the next words take the same memory

    def _integers_from_slots(self, out: Array, key: Key, start: int) -> None:
        """An integer needs only the bits that pick its slot, so one random word serves two or four draws."""
        random = generator(key, _SLOT, start).bit_generator
        offsets = None if self._slot_widths is None else generator(key, _OFFSET, start)
        kind = np.dtype(np.uint16 if len(self._slots) == 2**16 else np.uint32)
        for offset in range(0, len(out), STRIDE):
            k = out[offset : offset + STRIDE]
            index = scratch("index", k.shape, np.int64)
            index[:] = random.random_raw(-(-len(k) * kind.itemsize // 8)).view(kind)[: len(k)]
            if len(self._slots) > 2**16:
                index &= len(self._slots) - 1
            self._slots.take(index, out=k, mode="wrap")
            if offsets and self._slot_widths is not None:
                across, widths = scratch("across", (2, len(k)))
                offsets.random(out=across)
                across *= self._slot_widths.take(index, out=widths, mode="wrap")
                index[:] = across  # rounds down
                k += index

    def test(self, uniforms: Array, whole: bool = False) -> Candidates:
        pick, across, depth = uniforms
        picked = (Categorical(self._area) if whole else self._rest)(pick)
        triangles = scratch("triangles", (len(pick), self._triangles.shape[1]))
        a, width, low, high, inner, rest = self._triangles.take(picked, 0, out=triangles, mode="wrap").T
        x = (
            a + np.floor(across * width)
            if self.density.variable.discrete
            else self.survey.off_poles(a + across * width)
        )
        height = 1 - (depth if whole else depth * rest)
        accepted, log_height = height <= inner, np.log(height) + high
        if len(doubtful := (~accepted).nonzero()[0]):
            accepted[doubtful] = log_height[doubtful] <= self.log_density(x[doubtful], low[doubtful], high[doubtful])
        return Candidates(x, log_height, accepted)

    def outline(self) -> tuple[Array, Array]:
        cells = self.survey.cells
        return np.stack([cells.a, cells.b], axis=1).ravel(), np.repeat(cells.high, 2)


def _likely_integers_apart(survey: Survey) -> Cells:
    """Each integer that would fill several slots gets a cell of its own, whose bounds are then exact."""
    cells = survey.cells
    likely = np.exp(cells.low - survey.log_upper) > 4 / MOST_SLOTS
    pieces = np.where(likely, cells.b - cells.a, 1).astype(np.intp)
    return split(survey.density, cells, pieces)[0] if pieces.max() > 1 else cells
