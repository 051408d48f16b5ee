"""Change of variables: formulas of independent uniforms, one column each. Box-Muller is one case.

Needs: formulas whose free names begin with u or v.
Cost: one evaluation of each formula a row.
Fails: with an error at the first result that is not a finite real number.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampler_cli.arrays import Array, scratch
from sampler_cli.errors import BadInput
from sampler_cli.formula.parse import parse
from sampler_cli.formula.syntax import show
from sampler_cli.formula.tokens import plain_name, tokenize
from sampler_cli.functions import forms
from sampler_cli.methods.columns import Columns, Selection
from sampler_cli.methods.independent import IndependentSampler
from sampler_cli.methods.sampler import MOST_SUMMARISED, Line
from sampler_cli.model.build import CONSTANTS, build
from sampler_cli.model.request import Params, read_params, reject_repeats, reject_unused
from sampler_cli.program import tree
from sampler_cli.program.points import Points
from sampler_cli.stream.blocks import block_rows
from sampler_cli.stream.seeds import Key, request_key
from sampler_cli.stream.uniforms import Uniforms
from sampler_cli.words import shortened

# A block of rows is held for each uniform and each column.
MOST_COLUMNS = 100

_GLUED = re.compile(r"(?:[uvUV]\d*){2,}")
_NAMED = re.compile(r"\s*([^\W\d]\w*)\s*=(?!=)")


class Transform(IndependentSampler):
    """One column per formula. `NAME=FORMULA` names it, and later formulas may use that name."""

    def __init__(self, *formulas: str, params: Params = None, points: str = "random", select: Selection = None) -> None:
        self._arguments = (formulas, {"params": params, "points": points, "select": select})
        numbers = read_params(params)
        given = [plain_name(match[1]) if (match := _NAMED.match(text)) else "" for text in formulas]
        names = tuple(name or ("x" if len(given) == 1 else f"x{i + 1}") for i, name in enumerate(given))
        declared = [*numbers, *filter(None, given)]
        parsed = [parse(text, [*declared, *_numbered_uniforms(text)]) for text in formulas]
        used = {name for formula in parsed for name in formula.names}
        self.uniforms = sorted(name for name in used if name[0] in "uvUV" and name not in declared)
        if glued := next(filter(_GLUED.fullmatch, self.uniforms), None):
            raise BadInput(f"'{glued}' is ambiguous. For a product of uniforms, put * between them.")
        reject_repeats([*names, *numbers])
        reject_unused(params, parsed)
        values = {name: forms.number(value) for name, value in numbers.items()}
        values |= {name: forms.plain(tree.variable(name), sign=tree.ONE) for name in self.uniforms}
        columns = []
        for formula, name in zip(parsed, given, strict=True):
            for node in formula.syntax.walk():
                if node.kind == "name" and node.text not in values and node.text not in CONSTANTS:
                    mend = f"A uniform's name begins with u or v; for a number, give --param {node.text}=VALUE."
                    raise formula.error(node, f"'{node.text}' has no value. {mend}")
            columns.append(build(formula, values))
            values[name] = columns[-1]
        if not self.uniforms:
            raise BadInput('give at least one formula of a uniform, such as "-log(u)".')
        if max(len(formulas), len(self.uniforms)) > MOST_COLUMNS:
            raise BadInput(f"the limit is {MOST_COLUMNS} formulas and {MOST_COLUMNS} uniforms.")
        self.texts = [show(formula.syntax) for formula in parsed]
        self._points = Points([node for column in columns for node in (column.value, column.real)], self.uniforms)
        self._always_real = [column.real is tree.ONE for column in columns]
        self.columns = Columns(names, [False] * len(names), select=select)
        self._formulas = [f"{name} = {text}" for name, text in zip(names, self.texts, strict=True)]
        self.title = "; ".join(self._formulas)
        self._request = request_key("transform", points, self._formulas, sorted(numbers.items()))
        self._uniforms = Uniforms(points, self.block_rows)
        self._can_stock = points == "random"

    @property
    def block_rows(self) -> int:
        return block_rows(len(self.uniforms) + len(self.columns.drawn))

    def __reduce__(self) -> tuple[Any, ...]:
        return _remake, self._arguments

    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        uniforms = scratch("uniforms", (len(self.uniforms), len(out)))
        self._uniforms.fill(uniforms, key, start, n)
        results = self._points(*uniforms)
        for i, (value, real) in enumerate(zip(results[::2], results[1::2], strict=True)):
            good = np.isfinite(value) if self._always_real[i] else np.isfinite(value) & (real == 1)
            if not good.all():
                row = int(np.argmin(good))
                at = ", ".join(f"{name} = {u:.6g}" for name, u in zip(self.uniforms, uniforms[:, row], strict=True))
                what = "has no real value" if real[row] < 1 else "is not finite"
                raise BadInput(f"{self.texts[i]} {what} at {at}.\nIt must be finite for all uniforms inside (0, 1).")
            out[:, i] = value

    def summary(self) -> list[Line]:
        lines = [("formula", shortened(text)) for text in self._formulas[:MOST_SUMMARISED]]
        if rest := len(self._formulas) - len(lines):
            lines.append(("...", f"{rest} more in --report"))
        return [*lines, ("uniforms", shortened(", ".join(self.uniforms)))]

    def report(self) -> dict[str, Any]:
        return {"formulas": self._formulas, "uniforms": self.uniforms}


def _numbered_uniforms(text: str) -> list[str]:
    """Names that are uniforms even before a bracket, as in u1(1 - u2)."""
    return [token.text for token in tokenize(text) if re.fullmatch(r"[uvUV]\d*", token.text)]


def _remake(formulas: Sequence[str], keywords: dict[str, Any]) -> Transform:
    return Transform(*formulas, **keywords)
