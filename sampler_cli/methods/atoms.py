"""Point masses among the draws of a density."""

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.model.model import Atoms
from sampler_cli.stream.categorical import Categorical
from sampler_cli.stream.seeds import Key, generator

# Rows at once, for the processor's cache.
STRIDE = 2**14


class AtomSource:
    def __init__(self, atoms: Atoms) -> None:
        self._x = atoms.x
        self._pick = Categorical(np.r_[atoms.p, atoms.rest])

    def scatter(self, draws: Array, key: Key, start: int) -> None:
        """Replace each draw by an atom, with that atom's probability."""
        random, values = generator(key, 0, start), self._x.astype(draws.dtype)
        for first in range(0, len(draws), STRIDE):
            part = draws[first : first + STRIDE]
            index = self._pick(random.random(len(part)))
            part[:] = np.where(index < len(values), values.take(index, mode="clip"), part)
