"""Rows times a matrix, plus a shift, with values that do not depend on how many rows there are."""

from collections.abc import Callable

import numpy as np

from sampler_cli.arrays import Array, scratch
from sampler_cli.methods.independent import STRIDE

# Rows in one product of matrices. It always has this shape, since BLAS may round differently for another.
TILE = 256


class Affine:
    """matrix @ u + shift, for each row u."""

    def __init__(self, matrix: Array, shift: Array) -> None:
        self._matrix = np.ascontiguousarray(matrix.T)
        self._shifts = np.tile(shift.ravel(), (TILE, 1))  # NumPy is slow to broadcast along a short axis

    def fill(self, out: Array, read: Callable[[Array, Array], None]) -> None:
        """`read(u, rows)` gives the u for some rows of `out`. It may have room for further rows."""
        size = out.shape[1]
        step = TILE * max(1, STRIDE // (TILE * size))
        for offset in range(0, len(out), step):
            rows = out[offset : offset + step]
            u, x = scratch("affine", (2, -(-len(rows) // TILE), TILE, size))
            read(u.reshape(-1, size), rows)
            np.matmul(u, self._matrix, out=x)
            x += self._shifts
            rows[:] = x.reshape(-1, size)[: len(rows)]

    def apply(self, out: Array) -> None:
        """In place."""

        def read(u: Array, rows: Array) -> None:
            u[: len(rows)], u[len(rows) :] = rows, 0.0

        self.fill(out, read)
