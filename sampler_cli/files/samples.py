"""Someone's draws to check: one column of a text table, of an NPY file or of an array."""

import io
from collections.abc import Sequence
from tokenize import TokenError

import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.files.hints import NO_HINTS, Hints
from sampler_cli.files.tables import Table, pick_columns
from sampler_cli.files.text import Source, read_bytes, reading


def read_samples(source: Source, columns: Sequence[str | int] | None, hints: Hints = NO_HINTS) -> Array:
    """The content says which format it is, since a pipe has no suffix."""
    with reading(source):
        raw = read_bytes(source)
        if raw.startswith(np.lib.format.MAGIC_PREFIX):
            return column_of(_npy(raw), columns)
    table = Table(raw, source, hints)
    return table.column(*table.pick(columns, 1))


def _npy(raw: bytes) -> Array:
    file = io.BytesIO(raw)
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError, MemoryError):
        raise BadInput("it is cut short or damaged, or holds Python objects.\nSave an array of numbers.") from None
    if file.read(1):
        raise BadInput("more follows its first array.\nJoin the parts with numpy.concatenate.")
    return array


def column_of(array: Array, columns: Sequence[str | int] | None) -> Array:
    if not array.size:
        raise BadInput("there are no draws.")
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise BadInput(f"draws must be rows of real numbers, not an array of {array.dtype} with shape {array.shape}.")
    if array.ndim == 1:
        array = array.reshape(-1, 1)
    (index,) = pick_columns([f"column{i + 1}" for i in range(array.shape[1])], columns, 1)
    draws = np.ascontiguousarray(array[:, index], dtype=np.float64)
    if (i := first_true(~np.isfinite(draws))) is not None:
        raise BadInput(f"draw {i + 1:,} is {draws[i]}, which is not a finite number.")
    return draws
