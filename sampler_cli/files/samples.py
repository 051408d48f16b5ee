"""Someone's draws to check: columns of a text table, of an NPY file, of an array or of a DataFrame."""

import io
import os
from collections.abc import Mapping, Sequence
from tokenize import TokenError
from typing import Any

import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.files.hints import NO_HINTS, Hints
from sampler_cli.files.tables import Table, pick_columns
from sampler_cli.files.text import read_bytes, reading
from sampler_cli.words import label_text, names_text

Columns = Sequence[str | int] | None

_RAGGED = "draws must be rows of real numbers, all of one length."


def read_samples(
    source: Any, variables: Sequence[str], columns: Columns, hints: Hints = NO_HINTS, infinite: bool = False
) -> list[Array]:
    """An array for each variable. The content of a file says which format it is, since a pipe has no suffix.

    With `infinite`, a draw may be inf.
    """
    if not isinstance(source, str | os.PathLike):
        return _from_array(source, variables, columns, infinite)
    with reading(source):
        raw = read_bytes(source)
        if raw.startswith(np.lib.format.MAGIC_PREFIX):
            return _from_array(read_npy(raw), variables, columns, infinite)
    table = Table(raw, source, hints)
    with reading(source):
        columns = columns or _by_name(table.names, variables)
    return [table.times(index) if infinite else table.column(index) for index in table.pick(columns, len(variables))]


def _by_name(header: Sequence[str], variables: Sequence[str]) -> Columns:
    """The variables, if the header names them. If it names only some, its order cannot be trusted for the rest."""
    if len(variables) == 1:
        return variables if variables[0] in header else None
    known = {name.casefold() for name in header}
    missing = [name for name in variables if name.casefold() not in known]
    if len(header) < len(variables):
        raise BadInput(f"the variables are {names_text(variables)}, but the draws have only {names_text(header)}.")
    if 0 < len(missing) < len(variables):
        raise BadInput(
            f"no column is called {names_text(missing)}. The columns are: {names_text(header)}.\n"
            "Give --columns with a name or number for each variable, in the order of --vars."
        )
    return None if missing else variables


def read_npy(raw: bytes) -> Array:
    file = io.BytesIO(raw)
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError, MemoryError):
        raise BadInput("it is cut short or damaged, or holds Python objects.\nSave an array of numbers.") from None
    if file.read(1):
        raise BadInput("more follows its first array.\nJoin the parts with numpy.concatenate.")
    return array


def _from_array(source: Any, variables: Sequence[str], columns: Columns, infinite: bool) -> list[Array]:
    fields = getattr(getattr(source, "dtype", None), "names", None)
    if fields or isinstance(source, Mapping) or hasattr(source, "columns"):
        keys = list(fields or getattr(source, "columns", source))
        header = list(map(str, keys))
    else:
        source = _numbers(source, dimensions=(1, 2))
        source = source.reshape(len(source), -1).T
        keys = list(range(len(source)))
        header = [f"column{i + 1}" for i in keys]
    picked = pick_columns(header, columns or _by_name(header, variables), len(variables))
    draws = [np.ascontiguousarray(_numbers(source[keys[i]], dimensions=(1,)), dtype=np.float64) for i in picked]
    for name, values in zip(variables, draws, strict=True):
        if len(values) != len(draws[0]):
            raise BadInput(_RAGGED)
        if (i := first_true(~(values > -np.inf if infinite else np.isfinite(values)))) is not None:
            whose = f" of {label_text(name)}" if len(variables) > 1 else ""
            raise BadInput(f"draw {i + 1:,}{whose} is {values[i]}, which is not a finite number.")
    return draws


def _numbers(source: Any, dimensions: tuple[int, ...]) -> Array:
    try:
        is_masked = isinstance(source, np.ma.MaskedArray)
        array = np.ma.filled(source.astype(float), np.nan) if is_masked else np.asarray(source)
    except ValueError:
        raise BadInput(_RAGGED) from None
    if not array.size:
        raise BadInput("there are no draws.")
    if array.ndim == 3:
        raise BadInput(
            f"draws must be rows of real numbers, not an array with shape {array.shape}.\n"
            f"If it holds several chains, try draws.reshape(-1, {array.shape[-1]})"
        )
    if array.dtype.kind not in "biuf" or array.ndim not in dimensions:
        raise BadInput(f"draws must be rows of real numbers, not an array of {array.dtype} with shape {array.shape}.")
    return array
