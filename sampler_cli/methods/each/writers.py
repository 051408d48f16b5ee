"""The draws of --each, written beside their rows' own columns."""

import io
from collections.abc import Iterable
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.files.draws import CsvWriter, NpyWriter
from sampler_cli.files.parts import Part, quoted
from sampler_cli.methods.each.run import EachRun
from sampler_cli.methods.sampler import Run

# Rows joined into text at once.
TEXT_ROWS = 2**14


def writer_beside(file: BinaryIO, run: Run, format: str, has_header: bool) -> "CsvBeside | NpyBeside":
    assert isinstance(run, EachRun)
    return NpyBeside(file, run) if format == "npy" else CsvBeside(file, run, has_header)


class CsvBeside:
    """The table's cells pass through as text, so every digit and label stays as it was."""

    def __init__(self, file: BinaryIO, run: EachRun, has_header: bool) -> None:
        self._file, self._run, sampler = file, run, run.sampler
        self._stretches: list[list[Any]] = [list(columns) for _, columns in groupby(sampler.layout, type)]
        self._part: Part | None = None
        self._cells: dict[int, Array] = {}
        if has_header:
            names = [sampler.source.headers[column] if isinstance(column, int) else column for column in sampler.layout]
            self._put([",".join(map(quoted, names))])

    def write(self, block: Array) -> None:
        part, first, _, draws, *_ = self._run.block
        assert isinstance(part, Part)
        if part is not self._part:
            self._part = part
            self._cells = {
                i: np.array(part.cells(columns), object)
                for i, columns in enumerate(self._stretches)
                if isinstance(columns[0], int)
            }
        for start in range(0, len(block), TEXT_ROWS):
            values = block.reshape(len(block), -1)[start : start + TEXT_ROWS]
            rows = first + np.arange(start, start + len(values)) // len(draws)
            texts = [
                self._cells[i][rows].tolist() if i in self._cells else self._numbers(values, columns)
                for i, columns in enumerate(self._stretches)
            ]
            self._put(
                [line or '""' for line in texts[0]] if len(texts) == 1 else map(",".join, zip(*texts, strict=True))
            )

    def _numbers(self, values: Array, names: list[str]) -> list[str]:
        text, columns = io.BytesIO(), list(map(self._run.names.index, names))
        CsvWriter(text, None, [self._run.whole[i] for i in columns]).write(values[:, columns])
        return text.getvalue().decode().split()

    def _put(self, lines: Iterable[str]) -> None:
        self._file.write(("\n".join(lines) + "\n").encode(errors="surrogateescape"))


class NpyBeside:
    """The header holds the number of rows, so it is written again after each block."""

    def __init__(self, file: BinaryIO, run: EachRun) -> None:
        if not file.seekable() or file.tell():
            raise BadInput("NPY begins with its number of rows, which --each knows only at the end.\nTry -o draws.npy")
        self._file, self._run, self._rows = file, run, 0
        self._type = run.sampler.dtype if all(isinstance(column, str) for column in run.sampler.layout) else np.float64
        self._header()

    def _header(self) -> None:
        self._file.seek(0)
        NpyWriter(self._file, list(map(str, self._run.sampler.layout)), self._rows, self._type)  # always of one length
        self._file.seek(0, io.SEEK_END)

    def write(self, block: Array) -> None:
        part, start, stop, draws, *_ = self._run.block
        new = dict(zip(self._run.names, block.reshape(len(block), -1).T, strict=True))
        try:
            columns = [
                np.repeat(part.values(column)[start:stop], len(draws)) if isinstance(column, int) else new[column]
                for column in self._run.sampler.layout
            ]
        except BadInput as error:
            cause = str(error).partition("\n")[0]
            raise BadInput(
                f"{cause}\nNPY holds only numbers. Leave that column out with --select, or write CSV."
            ) from None
        self._file.write(np.column_stack(columns).data)
        self._rows += len(block)
        self._header()
