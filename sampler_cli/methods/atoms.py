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
        self._share = float(atoms.p.sum())
        self._pick = Categorical(atoms.p)

    def scatter(self, draws: Array, key: Key, start: int) -> None:
        """Replace each draw by an atom, with that atom's probability."""
        random = generator(key, 0, start)
        for first in range(0, len(draws), STRIDE):
            part = draws[first : first + STRIDE]
            uniforms = random.random(len(part))
            places = np.flatnonzero(uniforms < self._share)
            part[places] = self._x[self._pick(uniforms[places] / self._share) if len(self._x) > 1 else 0]
