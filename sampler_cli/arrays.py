"""The array type, the limits of 64-bit floats, scratch space, and three operations that NumPy lacks."""

import math
import sys
import threading
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

EPS = sys.float_info.epsilon
LARGEST = sys.float_info.max
SMALLEST = 5e-324
LARGEST_INTEGER = 2.0**53


_scratch = threading.local()


def scratch(purpose: str, shape: tuple[int, ...], dtype: type = np.float64) -> Array:
    """Room that this thread is given again when it next asks for the same purpose, which always has one type.

    A new array of more than some 100 KB comes from the kernel, and its page faults take longer than arithmetic on it.
    """
    size = math.prod(shape)
    room: Array | None = getattr(_scratch, purpose, None)
    if room is None or len(room) < size:
        room = np.empty(size, dtype)
        setattr(_scratch, purpose, room)
    return room[:size].reshape(shape)


def log_sum(logs: Array) -> float:
    """log(sum(exp(logs)))."""
    top = float(logs.max(initial=-np.inf))
    return top + float(np.log(np.exp(logs - top).sum())) if np.isfinite(top) else top


def first_true(mask: Array) -> int | None:
    """The index of the first true value."""
    return int(mask.argmax()) if mask.any() else None


def runs(mask: Array) -> list[slice]:
    """The stretches over which the mask is true."""
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(map(slice, changes[::2], changes[1::2]))
