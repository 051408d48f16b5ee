"""Draws as CSV or NPY, a block at a time."""

import csv
import io
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from sampler_cli.arrays import Array

# Values turned into text at once: the text then stays in the processor's cache.
TEXT_CHUNK = 2**14


class NpyWriter:
    def __init__(self, file: BinaryIO, names: Sequence[str], rows: int, dtype: type) -> None:
        shape = (rows,) if len(names) == 1 else (rows, len(names))
        npy.write_array_header_1_0(file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape})
        self._file = file

    def write(self, block: Array) -> None:
        self._file.write(np.ascontiguousarray(block).data)


class CsvWriter:
    """Each value is the shortest text that reads back to it. `whole` marks the columns of integers."""

    def __init__(self, file: BinaryIO, header: Sequence[str] | None, whole: Sequence[bool]) -> None:
        self._file = file
        self._whole = np.flatnonzero(whole)
        if header:
            line = io.StringIO()
            csv.writer(line).writerow(header)  # with this line ending, it quotes names that hold either kind
            file.write(line.getvalue().removesuffix("\r\n").encode(errors="backslashreplace") + b"\n")

    def write(self, block: Array) -> None:
        step = max(1, TEXT_CHUNK // (block[:1].size or 1))
        for start in range(0, len(block), step):
            self._file.write(_text(block[start : start + step], self._whole).data)


def _listed(values: Array) -> bytes:
    """As JSON has them; but the draw of an atom at infinity is inf, where orjson writes null."""
    import orjson

    text = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    if np.isfinite(values).all():
        return text
    if not (values > -np.inf).all():
        raise ValueError("a draw is not finite")
    return text.replace(b"null", b"inf")


def _text(rows: Array, whole: Array) -> Array:
    among_floats = len(whole) > 0 and rows.dtype.kind == "f"
    if among_floats:
        rows = rows.copy()
        rows[:, whole] += 0.0  # an integer is never -0
    values = np.ascontiguousarray(rows).ravel()
    # "[1.5,2.5,3.5,4.5]" becomes "1.5,2.5\n3.5,4.5\n".
    text = np.frombuffer(_listed(values), np.uint8)[1:].copy()
    text[-1] = ord(",")
    if rows.ndim == 1:
        text -= (text == ord(",")).view(np.uint8) * np.uint8(ord(",") - ord("\n"))
        return text
    ends = np.flatnonzero(text == ord(",")).reshape(rows.shape)
    text[ends[:, -1]] = ord("\n")
    if not among_floats:
        return text
    ends = ends[:, whole].ravel()
    ends = ends[text[ends - 2] == ord(".")]  # one as large as 1e16 has no ".0" to drop
    return np.delete(text, np.r_[ends - 2, ends - 1])
