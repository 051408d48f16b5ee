"""Further formulas in the names of a request, as --atom and --expect have them.

They travel as derived columns, so they see the same variables, parameters, definitions and tables.
"""

from collections.abc import Sequence
from dataclasses import replace

from sampler_cli.model.expression import Expression
from sampler_cli.model.model import Model
from sampler_cli.model.parameters import named_values
from sampler_cli.model.request import Derive


def with_formulas(derive: Derive, formulas: Sequence[str], key: str) -> Derive:
    """The derived columns, and after them these."""
    if not formulas:
        return derive
    pairs = named_values(derive, "--derive", "r=2*x") + [(f"_{key}{i}", text) for i, text in enumerate(formulas)]
    return [f"{name}={text}" for name, text in pairs]


def without_formulas(model: Model, count: int) -> tuple[Model, list[Expression]]:
    """The model without its last derived columns, and those."""
    items = list(model.derived.items())
    kept = len(items) - count
    return replace(model, derived=dict(items[:kept])), [expression for _, expression in items[kept:]]
