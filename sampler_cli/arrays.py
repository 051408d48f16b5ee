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
# So few terms may be added one after another, within the error of a pairwise sum.
FEW_TERMS = 48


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


def log_sum_exp(logs: Array, axis: int = 0) -> Array:
    """log(sum(exp(logs))) along an axis, without overflow."""
    terms = np.moveaxis(logs, axis, 0) if axis else logs
    if len(terms) < FEW_TERMS:  # NumPy is slow to reduce many short runs
        terms = np.ascontiguousarray(terms)
    top = terms.max(axis=0, initial=-np.inf)
    with np.errstate(all="ignore"):
        # The floor spares exp its slow path for results that underflow, and passes over the NaN of inf - inf.
        return np.asarray(np.log(np.exp(np.fmax(terms - top, -700.0)).sum(axis=0)) + top)


def log_sum(logs: Array) -> float:
    """The same over all the values."""
    return float(log_sum_exp(logs.ravel()))


def first_true(mask: Array) -> int | None:
    """The index of the first true value."""
    return int(mask.argmax()) if mask.any() else None


def runs(mask: Array) -> list[slice]:
    """The stretches over which the mask is true."""
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(map(slice, changes[::2], changes[1::2]))
