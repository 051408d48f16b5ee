"""The array type, the limits of 64-bit floats, and three operations that NumPy lacks."""

import sys
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

EPS = sys.float_info.epsilon
LARGEST = sys.float_info.max
SMALLEST = 5e-324
LARGEST_INTEGER = 2.0**53

# Freeing one large array teaches glibc's malloc to keep that much for reuse. Without it, each of our scratch arrays
# comes fresh from the kernel, and page faults take longer than the arithmetic. It is never touched, so it is free.
np.empty(3 * 2**22, np.uint8)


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
