"""Random streams keyed by purpose and position, so that threads, shards and prefixes all see the same values."""

import operator
import os

import numpy as np

from sampler_cli.errors import BadInput


def checked_seed(seed: int | None) -> int:
    """The seed, or a fresh one short enough to type."""
    if seed is None:
        return int.from_bytes(os.urandom(6))
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise BadInput(f"a seed is a whole number, zero or more, not {seed!r}.")
    return operator.index(seed)


def generator(seed: int, purpose: int, *position: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(purpose, *position))))
