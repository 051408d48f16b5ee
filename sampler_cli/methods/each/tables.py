"""Where the rows of parameters come from: a file or a pipe, a part at a time; or arrays."""

import os
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.files.hints import Hints
from sampler_cli.files.parts import read_parts
from sampler_cli.model.data import MappedColumns


class Rows(Protocol):
    names: list[str]

    @property
    def rows(self) -> int: ...

    def values(self, index: int) -> Array:
        """The numbers of one column, which may be infinite."""

    def place(self, row: int) -> str:
        """How a message names a row."""


class Arrays(MappedColumns):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self._columns = deepcopy(self._columns)  # the caller may fill its arrays anew

    def values(self, index: int) -> Array:
        return self.column(index, allow_infinite=True)

    def place(self, row: int) -> str:
        return f"row {row + 1}"


class RowSource:
    """Each pass gives the parts in order. A pipe allows only one."""

    def __init__(self, given: Any, hints: Hints) -> None:
        self._given, self._hints = given, hints
        self.is_file = isinstance(given, str | os.PathLike)
        self._arrays = None if self.is_file else Arrays(given)
        rest = self._parts()
        first = next(rest)
        self.names, self.headers = first.names, getattr(first, "headers", first.names)  # the second as typed
        self._begun: list[tuple[Rows, Iterator[Rows]]] = [(first, rest)]

    def __getstate__(self) -> Mapping[str, Any]:
        return self.__dict__ | {"_begun": []}  # an open file cannot be pickled

    def _parts(self) -> Iterator[Rows]:
        return iter([self._arrays]) if self._arrays else read_parts(self._given, self._hints)

    def __iter__(self) -> Iterator[Rows]:
        if self._begun:
            first, rest = self._begun.pop()
            yield first
            del first
            yield from rest
        elif self.is_file and (self._given == "-" or not os.path.isfile(self._given)):
            raise BadInput("the rows came from a pipe, and can be read only once.")
        else:
            yield from self._parts()


def split_arrays(params: Any) -> tuple[dict[str, Any], Any]:
    """The parameters that have a value for each row, and the others."""
    if not isinstance(params, Mapping) and not hasattr(params, "columns"):
        return {}, params
    arrays = {name: value for name, value in params.items() if isinstance(value, list | tuple) or np.ndim(value)}
    return arrays, {name: value for name, value in params.items() if name not in arrays}
