"""Normal draws by the Box-Muller transform, and correlated ones by a Cholesky factor."""

import math

import numpy as np

from sampler_cli.arrays import Array, scratch
from sampler_cli.methods.affine import Affine
from sampler_cli.methods.independent import STRIDE
from sampler_cli.stream.seeds import Key, generator

_RADIUS, _ANGLE = range(2)


class StandardNormals:
    """A stream of them. It may be read in pieces of even length."""

    def __init__(self, key: Key, start: int) -> None:
        self._radii, self._angles = generator(key, _RADIUS, start), generator(key, _ANGLE, start)

    def fill(self, out: Array) -> None:
        r, t, d = scratch("polar", (3, (len(out) + 1) // 2))
        transform(self._radii.random(out=r), self._angles.random(out=t), d, out)


def transform(r: Array, t: Array, d: Array, out: Array) -> None:
    """Turn the uniforms in r and t into pairs of normals, in place; d is scratch space.

    With t = tan(angle/2) and d = 2r/(1 + t**2), r cos is d - r and r sin is d*t: one call in place of two.
    """
    np.subtract(1.0, r, out=r)  # a uniform may be 0, but never 1
    np.log(r, out=r)
    r *= -2.0
    np.sqrt(r, out=r)
    t *= math.pi
    np.tan(t, out=t)
    np.square(t, out=d)
    d += 1.0
    np.divide(r, d, out=d)
    d += d
    np.subtract(d, r, out=out[0::2])
    np.multiply(d[: len(out) // 2], t[: len(out) // 2], out=out[1::2])


class IndependentNormals:
    def __init__(self, mean: Array, std: Array) -> None:
        # NumPy is slow to broadcast over short rows, so these are repeated to the length of a piece.
        rows = 1 if len(mean) == 1 else 2 * max(1, STRIDE // len(mean))
        self._means = np.tile(mean, rows) if mean.any() else None
        self._stds = np.tile(std, rows) if (std != 1).any() else None

    def fill(self, out: Array, key: Key, start: int) -> None:
        normals, step = StandardNormals(key, start), 2 * max(1, STRIDE // out.shape[1])
        for offset in range(0, len(out), step):
            z = out[offset : offset + step].reshape(-1, copy=False)
            normals.fill(z)
            if self._stds is not None:
                z *= self._stds[: len(z)]
            if self._means is not None:
                z += self._means[: len(z)]


class CorrelatedNormals:
    """mean + factor @ z, for standard normals z."""

    def __init__(self, mean: Array, factor: Array) -> None:
        self._affine = Affine(factor, mean)

    def fill(self, out: Array, key: Key, start: int) -> None:
        normals = StandardNormals(key, start)
        self._affine.fill(out, lambda z, _: normals.fill(z.reshape(-1)))
