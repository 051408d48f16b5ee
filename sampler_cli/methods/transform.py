"""Change of variables: formulas of independent uniforms, one column each. Box-Muller is one case.

Needs: formulas whose free names begin with u or v.
Cost: one evaluation of each formula a row.
Fails: with an error at the first result that is not a finite real number.
"""

from typing import Any

from sampler_cli.arrays import Array, scratch
from sampler_cli.methods.columns import Columns, Selection
from sampler_cli.methods.independent import ByRowSampler
from sampler_cli.methods.sampler import MOST_SUMMARISED, Line
from sampler_cli.model.derived import Derived
from sampler_cli.model.expression import digest, make
from sampler_cli.model.parameters import Params
from sampler_cli.model.request import Derive
from sampler_cli.model.transforms import transform_model
from sampler_cli.stream.blocks import block_rows
from sampler_cli.stream.seeds import Key, request_key
from sampler_cli.stream.uniforms import Uniforms
from sampler_cli.words import shortened


class Transform(ByRowSampler):
    """One column per formula. `NAME=FORMULA` names it, and later formulas may use that name."""

    def __init__(
        self,
        *formulas: str,
        params: Params = None,
        points: str = "random",
        derive: Derive = None,
        select: Selection = None,
        each: Any = None,
    ) -> None:
        model, self.texts = transform_model(formulas, params, derive)
        self.uniforms = list(model.names)
        self._derived = Derived(model, "It must be finite for all uniforms inside (0, 1).")
        self.columns = Columns(self._derived.names, [False] * len(self._derived.names), select=select)
        own = dict(list(model.derived.items())[: len(formulas)])  # what `derive` adds must not change their values
        self._formulas = [f"{name} = {text}" for name, text in zip(own, self.texts, strict=True)]
        self.title = "; ".join(self._formulas)
        self._request = request_key("transform", points, tuple(own), digest(make("stack", *own.values())))
        self._uniforms = Uniforms(points, self.block_rows)
        self._can_stock = points == "random"

    @property
    def block_rows(self) -> int:
        return block_rows(len(self.uniforms) + len(self.texts))

    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        uniforms = scratch("uniforms", (len(self.uniforms), len(out)))
        self._uniforms.fill(uniforms, key, start, n)
        self._derived(uniforms.T, out)

    def summary(self) -> list[Line]:
        lines = [("formula", shortened(text)) for text in self._formulas[:MOST_SUMMARISED]]
        if rest := len(self._formulas) - len(lines):
            lines.append(("...", f"{rest} more in --report"))
        return [*lines, ("uniforms", shortened(", ".join(self.uniforms)))]

    def report(self) -> dict[str, Any]:
        return {"formulas": self._formulas, "uniforms": self.uniforms}
