"""Points strictly inside (0, 1), block by block: independent, one in each of n strata, or scrambled Sobol."""

from functools import lru_cache

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.methods.independent import BLOCK
from sampler_cli.stream.seeds import generator

LOWEST, HIGHEST = 2.0**-54, 1 - 2.0**-53
SOBOL_BITS = 52
SHUFFLE_ROUNDS = 4

_POINTS, _ORDER = range(2)


def independent(out: Array, seed: int, block: int, n: int = 0, stream: int = 0) -> None:
    generator(seed, _POINTS, block, stream).random(out=out)
    if out.min() == 0:
        np.maximum(out, LOWEST, out=out)


def stratified(out: Array, seed: int, block: int, n: int) -> None:
    independent(out, seed, block)
    out += _shuffled(np.arange(block * BLOCK, block * BLOCK + len(out), dtype=np.uint64), n, seed)
    out /= n
    np.minimum(out, HIGHEST, out=out)


def _shuffled(rows: Array, n: int, seed: int) -> Array:
    """Where a seeded permutation of range(n) sends these rows, without holding the permutation."""
    random = generator(seed, _ORDER)
    if n <= BLOCK:
        return np.asarray(random.permutation(n)[rows])
    bits, keys = (n - 1).bit_length(), random.bit_generator.random_raw((SHUFFLE_ROUNDS, 2))

    def mix(values: Array) -> Array:  # each step permutes the integers of this many bits
        for factor, term in keys:
            values *= factor | 1
            values += term
            values &= 2**bits - 1
            values ^= values >> bits // 2
        return values

    result = mix(rows)
    outside = np.flatnonzero(result >= n)
    while len(outside):  # over half land inside each time, and a cycle must return to where it began
        result[outside] = again = mix(result[outside])
        outside = outside[again >= n]
    return result


def sobol(out: Array, seed: int, block: int, n: int) -> None:
    """SciPy gives the first block. The sequence is linear over bits, so each later one is that, XOR a constant."""
    shift, first_bit = 0, SOBOL_BITS - BLOCK.bit_length()
    for bit in range(block.bit_length()):
        if block >> bit & 1:  # this bit's direction number, scrambled as the others are: random below its leading 1
            lead = 1 << first_bit - bit
            shift ^= lead | int(generator(seed, _ORDER, bit).integers(lead))
    out[:] = _first_sobol_block(seed, (min(n, BLOCK) - 1).bit_length())[: len(out)] ^ shift
    out += 0.5
    out *= 2.0**-SOBOL_BITS


@lru_cache(maxsize=1)
def _first_sobol_block(seed: int, log2_count: int) -> Array:
    from scipy.stats import qmc

    points = qmc.Sobol(1, bits=SOBOL_BITS, rng=generator(seed, _POINTS)).random_base2(log2_count)
    return np.asarray(points[:, 0] * 2.0**SOBOL_BITS).astype(np.int64)


POINTS = {"random": independent, "stratified": stratified, "sobol": sobol}
