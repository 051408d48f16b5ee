"""Picking indices in proportion to weights, by inversion with a guide table (Chen and Asau, 1974)."""

import numpy as np

from sampler_cli.arrays import Array

# A larger guide would fall out of the processor's cache. That is still better than searching very many weights.
MOST_GUIDE_BITS = 18
# While so many picks are left, a step to the next index costs less than a binary search.
FEW_SEARCHES, MOST_STEPS = 64, 4


class Categorical:
    """The weights need not sum to 1. An index of weight zero is never picked."""

    def __init__(self, weights: Array) -> None:
        self._ends = np.cumsum(weights, dtype=np.float64)
        self._ends /= self._ends[-1] or 1.0
        self._size = 2 ** max(min(MOST_GUIDE_BITS, (8 * len(weights)).bit_length()), len(weights).bit_length())
        starts = np.bincount(np.ceil(self._ends * self._size).astype(np.intp), minlength=self._size)
        self._guide = np.cumsum(starts, dtype=np.int32)

    def __call__(self, uniforms: Array) -> Array:
        """An index for each of a row of uniforms in [0, 1). The guide spares most of the binary searches."""
        index: Array = self._guide.take((uniforms * self._size).astype(np.intp)).astype(np.intp)
        further = (self._ends.take(index) <= uniforms).nonzero()[0]
        for _ in range(MOST_STEPS):
            if len(further) <= FEW_SEARCHES:
                break
            index[further] = following = index.take(further) + 1
            further = further[self._ends.take(following) <= uniforms[further]]
        index[further] = self._ends.searchsorted(uniforms[further], side="right")
        return index
