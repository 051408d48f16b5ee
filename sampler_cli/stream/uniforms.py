"""Points strictly inside the unit cube: independent, a Latin hypercube, or Sobol's. Any block can be made at once.

Sources: McKay, Beckman and Conover (1979); Sobol' (1967), with SciPy's direction numbers and linear scramble; and a
nested shuffle of the rows, as in Burley (2020).
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from sampler_cli.arrays import Array, scratch
from sampler_cli.errors import BadInput
from sampler_cli.stream.seeds import Key, generator, subkey

LOWEST, HIGHEST = 2.0**-54, 1 - 2.0**-53
# Rows with one key, at most: they stay in the processor's cache, and their numbers fit 16 bits.
STRIDE = 2**16
SOBOL_BITS = 52
SHUFFLE_ROUNDS = 4

_POINTS, _ORDER, _DIGITS, _SHIFT = range(4)  # the purposes of the random streams
_EXPONENT_OF_ONE = np.float64(1).view(np.uint64)


class Uniforms:
    """One kind of points, for a sampler whose blocks have so many rows."""

    def __init__(self, kind: str, block_rows: int) -> None:
        if kind not in _KINDS:
            raise BadInput(f"points are one of {', '.join(_KINDS)}; not {kind!r}.")
        self._kind = kind
        self._stride = min(STRIDE, block_rows)

    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        """`out` has a row for each dimension. It takes the points from `start`, where a block begins, of a run of n."""
        for offset in range(0, out.shape[1], self._stride):
            first = start + offset
            _KINDS[self._kind](out[:, offset : offset + self._stride], key, range(first, first + self._stride), n)


def _independent(out: Array, key: Key, rows: range, n: int) -> None:
    for dimension, values in enumerate(out):
        generator(key, _POINTS, dimension, rows.start).random(out=values)
    if out.min() == 0:
        np.maximum(out, LOWEST, out=out)


def _latin_hypercube(out: Array, key: Key, rows: range, n: int) -> None:
    """Each dimension has one point in each of n equal strata, in an order of its own."""
    _independent(out, key, rows, n)
    for dimension, values in enumerate(out):
        numbers = np.arange(rows.start, rows.start + len(values), dtype=np.uint64)
        values += _permuted(numbers, n, generator(key, _ORDER, dimension))
    out /= n
    np.minimum(out, HIGHEST, out=out)


def _permuted(numbers: Array, n: int, random: np.random.Generator) -> Array:
    """Where a random permutation of range(n) sends these numbers. A long one is never held."""
    if n <= STRIDE:
        return np.asarray(random.permutation(n)[numbers])
    bits = (n - 1).bit_length()
    rounds = random.bit_generator.random_raw((SHUFFLE_ROUNDS, 2))

    def mix(values: Array) -> Array:  # each step permutes the integers of this many bits
        shifted = scratch("shifted", values.shape, np.uint64)
        for factor, term in rounds:
            values *= factor | 1
            values += term
            values &= 2**bits - 1
            values ^= np.right_shift(values, bits // 2, out=shifted)
        return values

    result = mix(numbers)
    outside = np.flatnonzero(result >= n)
    while len(outside):  # over half land inside each time, and a cycle must return to where it began
        again = mix(result[outside])
        result[outside] = again
        outside = outside[again >= n]
    return result


def _sobol(out: Array, key: Key, rows: range, n: int) -> None:
    """A point is the XOR of a random shift and the direction numbers of the bits of its index.

    Scrambled digits alone would leave any two runs in step, with the lowest bit of the row picking the half of each.
    So the indices are shuffled too: each bit is flipped at random, by a coin that belongs to the bits above it. That
    sends 2^k rows from any multiple of 2^k to another such stretch, which is as well balanced. Where the bits above
    are all zero, there is no coin: it would only change the shift.
    """
    span = len(rows) if rows.start else out.shape[1]  # the very first rows are shuffled among themselves
    low_bits = (span - 1).bit_length()
    order = _shuffled_low_bits(key, rows, low_bits)[: out.shape[1]]
    high_bits = [bit for bit in range(low_bits, rows.start.bit_length()) if _shuffled_bit(key, rows.start, bit)]
    points = scratch("sobol", (2**low_bits,), np.uint64)
    for values, directions, shift in zip(out, *_scrambled_directions(key, len(out)), strict=True):
        points[0] = np.bitwise_xor.reduce(directions[high_bits]) ^ shift | _EXPONENT_OF_ONE
        for bit in range(low_bits):
            np.bitwise_xor(points[: 2**bit], directions[bit], out=points[2**bit : 2 ** (bit + 1)])
        points.view(np.float64).take(order, out=values, mode="wrap")
    out -= HIGHEST  # from [1, 2) to the middles of the finest strata


def _shuffled_bit(key: Key, row: int, bit: int) -> int:
    above = row >> bit + 1
    coin = subkey(key, _ORDER, bit, above)[0] if above else 0
    return (row >> bit ^ coin) & 1


def _shuffled_low_bits(key: Key, rows: range, bits: int) -> Array:
    """Those bits of the shuffled indices of the first 2**bits of these rows."""
    words = generator(key, _ORDER, rows.start).bit_generator.random_raw(-(-len(rows) // 64))
    coins = np.unpackbits(words.view(np.uint8))
    flips: Array = np.zeros(1, np.uint16)
    for bit in reversed(range(bits)):
        own = coins[len(rows) >> bit + 1 :][: len(flips)]  # laid out as a binary heap
        if not rows.start:
            own[0] = 0
        flips = flips << 1 | own
        flips = (flips * np.uint32(0x10001)).view(np.uint16)  # each twice, quicker than `repeat`
    return np.bitwise_xor(flips, np.arange(2**bits, dtype=np.uint16), out=scratch("order", flips.shape, np.intp))


@lru_cache(maxsize=4)
def _scrambled_directions(key: Key, dimensions: int) -> tuple[Array, Array]:
    """For each dimension, a row of direction numbers; and a shift."""
    from scipy.stats import qmc

    engine = qmc.Sobol(dimensions, bits=SOBOL_BITS, rng=int.from_bytes(subkey(key, _DIGITS)))
    shifts = generator(key, _SHIFT).integers(2**SOBOL_BITS, size=dimensions, dtype=np.uint64)
    return engine._sv, shifts  # its public way to a far point passes through all before it


_KINDS: dict[str, Callable[[Array, Key, range, int], None]] = {
    "random": _independent,
    "stratified": _latin_hypercube,
    "sobol": _sobol,
}
