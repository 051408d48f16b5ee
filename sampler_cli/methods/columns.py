"""The columns that a sampler writes: those that its method draws, then derived ones, and of those the selected."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array
from sampler_cli.errors import BadInput
from sampler_cli.words import label_text

if TYPE_CHECKING:
    from sampler_cli.model import Density
    from sampler_cli.model.derived import Derived
    from sampler_cli.model.variables import Variable

# Names that a message lists.
MOST_NAMED = 12

Selection = str | Sequence[str] | None


class Columns:
    """Turns drawn rows into written ones. Both have shape (rows, columns); `whole` marks the columns of integers."""

    def __init__(
        self, drawn: Sequence[str], whole: Sequence[bool], derived: "Derived | None" = None, select: Selection = None
    ) -> None:
        self.drawn = tuple(drawn)
        self.drawn_type = value_type(whole)
        names = (*drawn, *derived.names) if derived else self.drawn
        whole = (*whole, *derived.whole) if derived else whole
        self._picked = picked(names, select) if select else list(range(len(names)))
        self._derived = derived if max(self._picked) >= len(drawn) else None
        self.names = tuple(names[i] for i in self._picked)
        self.whole = tuple(bool(whole[i]) for i in self._picked)
        self.as_drawn = self.names == self.drawn
        self.width = len(names)  # of the widest array on the way

    def __call__(self, rows: Array) -> Array:
        if self.as_drawn:
            return rows
        if self._derived:
            rows = np.column_stack([rows, self._derived(rows)])
        return rows.take(self._picked, axis=1).astype(value_type(self.whole), copy=False)


def columns_of(density: "Density", select: Selection) -> Columns:
    """Those of a density's variables, and those that its request derives."""
    model = density.model
    whole = [_is_whole(variable) for variable in model.variables for _ in variable.names]
    if np.isinf(model.atoms.x).any():
        whole = [False]
    if not model.derived:
        return Columns(model.names, whole, select=select)
    from sampler_cli.model.derived import Derived

    return Columns(model.names, whole, Derived(model), select)


def _is_whole(variable: "Variable") -> bool:
    """A mass function gives integers, unless it is a table on other points."""
    if variable.labels is None:
        return variable.discrete
    return bool(np.all((variable.labels % 1 == 0) & (np.abs(variable.labels) <= LARGEST_INTEGER)))


def value_type(whole: Sequence[bool]) -> type[np.float64] | type[np.int64]:
    """Among floats, integers are held as floats too."""
    return np.int64 if all(whole) else np.float64


def picked(names: Sequence[str], select: str | Sequence[str]) -> list[int]:
    """The positions of the columns that lists of names stand for. An indexed name stands for all its elements."""
    spellings = _spellings(names)
    most_pieces = 1 + max(name.count(",") for name in names)
    found_at: list[int] = []
    for text in [select] if isinstance(select, str) else select:
        pieces = str(text).split(",")
        while pieces:  # a label may hold commas and brackets, so the longest run of pieces that is a name is taken
            runs = {_spelling(",".join(pieces[:count])): count for count in range(most_pieces, 0, -1)}
            found = next((spelling for spelling in runs if spelling in spellings), None)
            if found is None:
                raise _unknown(pieces, names)
            found_at += spellings[found]
            pieces = pieces[runs[found] :]
    counts = np.bincount(found_at)
    if counts.max() > 1:
        raise BadInput(f"--select names the column '{label_text(names[int(counts.argmax())])}' twice.")
    return found_at


def _spellings(names: Sequence[str]) -> dict[str, list[int]]:
    """Each column's name, the same with its label quoted as in a formula, and each indexed name."""
    spellings: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        base, bracket, label = _spelling(name).partition("[")
        if bracket:
            spellings.setdefault(base, []).append(i)
            spellings |= {f"{base}[{quote}{label[:-1]}{quote}]": [i] for quote in "'\""}
    return spellings | {_spelling(name): [i] for i, name in enumerate(names)}


def _spelling(name: str) -> str:
    from sampler_cli.formula.tokens import plain_name  # slow to load, and a plain box-muller reads no formula

    base, bracket, label = name.strip().partition("[")
    return plain_name(base) + bracket + label


def _unknown(pieces: Sequence[str], names: Sequence[str]) -> BadInput:
    asked = pieces[0]
    if "[" in asked:
        asked = "".join(",".join(pieces).partition("]")[:2])
    base = _spelling(asked).partition("[")[0]
    elements = [name for name in names if name.startswith(f"{base}[")]
    offered = elements or list(dict.fromkeys(name.partition("[")[0] for name in names))
    listing = ", ".join(map(label_text, offered[:MOST_NAMED]))
    if len(offered) > MOST_NAMED:
        listing += ", ..."
    if base.isidentifier() and "[" not in asked:
        listing += f". To write a definition, add --derive {base}={base}"
    return BadInput(f"--select: there is no column '{label_text(asked.strip())}'.\nChoose from: {listing}")
