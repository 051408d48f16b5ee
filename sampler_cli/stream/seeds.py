"""Random streams keyed by seed, request, purpose and position.

Threads, shards and prefixes of a run therefore all see the same values, and different requests see independent ones.
"""

import os
import struct
from hashlib import blake2b
from typing import Any, NewType

import numpy as np
from numpy.random import SFC64, Generator
from numpy.random.bit_generator import ISeedSequence

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput

Key = NewType("Key", bytes)
Seed = int | Generator | None

KEY_BYTES = 32


def checked_seed(seed: Seed) -> int:
    """The seed; or a fresh one, short enough to type; or one drawn from the generator, which moves on."""
    if seed is None:
        return int.from_bytes(os.urandom(6))
    if isinstance(seed, Generator):
        return int(seed.integers(2**63))
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise BadInput(f"a seed is a whole number, zero or more, or a NumPy Generator; not {seed!r}.")
    return int(seed)


def request_key(*parts: object) -> bytes:
    """A digest of what decides a distribution and its method: Python's own text, bytes, numbers and tuples of them."""
    return _digest(ascii(parts).encode())


def run_key(seed: int, request: bytes, stream: str | None = None) -> Key:
    """A stream's name takes the place of the request, so that different requests can share their random numbers."""
    if stream is not None:
        if not isinstance(stream, str):
            raise BadInput(f"a stream is named by text, such as 'arrivals', not {stream!r}.")
        request = request_key("stream", stream)
    return _digest(b"%x:%b" % (seed, request))


def subkey(key: Key, *position: int) -> Key:
    """The key of an independent part of a run, such as one group of its columns."""
    return _digest(key + struct.pack(f"<{len(position)}q", *position))


def generator(key: Key, purpose: int, *position: int) -> Generator:
    return Generator(SFC64(_State(subkey(key, purpose, *position))))  # type: ignore[arg-type]


def _digest(message: bytes) -> Key:
    return Key(blake2b(message, digest_size=KEY_BYTES).digest())


class _State(ISeedSequence):
    """Hands a key to a bit generator as it is. NumPy's SeedSequence would mix it again, at many times the cost."""

    def __init__(self, key: Key) -> None:
        self._key = key

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        return np.frombuffer(self._key, dtype, n_words)
