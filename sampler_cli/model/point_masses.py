"""A formula that gives one point of a continuous variable a value of its own states a point mass, and is refused.

No draw would ever land there, so the mass would be lost without a sign. Such a point is one where the sides of a typed
comparison meet. It is harmless where f is zero, where the comparison holds along a stretch, and where the value fills a
hole of the rest with its limit, as in where(x == 0, 1, sin(x)/x). Steps such as sign(x) hold comparisons too.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.formula.syntax import COMPARISONS
from sampler_cli.model.expression import Expression
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.program.order import in_order
from sampler_cli.words import exact_text, number_text

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
# Comparisons of a variable with a point that give at the point what they give on its left, and on its right.
_AS_ON_SIDE = ({"<=", ">"}, {"<", ">="})


class PointMasses(BadInput):
    """Those of a model in one variable: for each place, the comparisons of the `spelled` model that single it out."""

    def __init__(self, model: Model, spelled: Model, places: dict[float, list[Expression]]) -> None:
        self.model, self.spelled, self.places = model, spelled, places
        super().__init__(self.text(" ".join(f"--atom {exact_text(x)}=P" for x in places) + ", with its probability P"))

    def __reduce__(self) -> tuple[Any, ...]:
        return BadInput, self.args

    def text(self, options: str) -> str:
        name = self.model.names[0]
        return (
            f"{_cause(name, next(iter(self.places)))}\nFor a point mass, add {options}"
            f"\nIf {name} is an integer, add --discrete. If no mass is meant, drop the test."
        )


def reject_point_masses(model: Model) -> None:
    parts = in_order([model.expression], lambda part: part.args if part.variables else ())
    if any(part.kind in COMPARISONS for part in parts):
        _inspect(model, model, _suspects(model))
    is_on_line = len(model.names) == 1 and not model.variables[0].discrete
    if is_on_line and any(part.is_step for part in parts):
        from sampler_cli.model.spikes import with_spikes

        _inspect(model, *with_spikes(model.unrolled()))


def may_have_point_masses(model: Model) -> bool:
    return bool(_suspects(model))


def _inspect(typed: Model, model: Model, suspects: list[Expression]) -> None:
    if not suspects:
        return
    from sampler_cli.model.meetings import Inspection

    places: dict[float, list[Expression]] = {}
    with np.errstate(all="ignore"):
        inspection = Inspection(model, suspects)
        for suspect in suspects:
            for point, column in inspection.places(suspect):
                if not inspection.has_mass(point, column):
                    continue
                if len(model.names) > 1:
                    raise BadInput(_refusal(model, suspect, point, column))
                places.setdefault(float(point[column]), []).append(suspect)
    if places:
        raise PointMasses(typed, model, places)


def _cause(name: str, x: float) -> str:
    return (
        f"the formula has a value of its own at {name} = {number_text(x, 12)}, and a density cannot hold a point mass: "
        "no draw would land there."
    )


def _refusal(model: Model, suspect: Expression, point: Array, column: int) -> str:
    continuous = [each for each in model.variables if each.name in suspect.variables and not each.discrete]
    is_joint = any(part.kind in ("sum", "prod") and part.variables for part in in_order([suspect]))
    if is_joint or len(continuous) > 1:
        left, right = suspect.args
        return (
            f"{left!r} equals {right!r} only on a surface, and that has no volume: no draw would land on it.\n"
            "Leave out one variable and give it with --derive, or build the points with `sampler transform`."
        )
    x, name = number_text(point[column], 12), continuous[0].name
    return (
        f"{_cause(model.names[column], point[column])}\n"
        f'To mix a point with a density, try sampler transform "where(u1<0.3, {x}, -log(u2))". '
        f"If {name} is an integer, add --integers {name}. If no mass is meant, drop the test."
    )


def _suspects(model: Model) -> list[Expression]:
    """The comparisons that may single out a point. Most formulas have none, and are spared all further work."""
    continuous = {variable.name: variable for variable in model.variables if not variable.discrete}
    root = model.expression
    suspects = []
    for term in root.args if root.kind == "+" else [root]:
        thresholds = defaultdict(list)
        for part in in_order([term], lambda part: part.args if part.variables else ()):
            if part.kind not in COMPARISONS or part.variables.isdisjoint(continuous):
                continue
            left, right = part.args
            is_turned = not left.variables
            side, other = (right, left) if is_turned else (left, right)
            if part.is_equality:
                suspects.append(part)
            elif side.kind in ("variable", "gather") and other.is_constant:
                kind = _MIRRORED[part.kind] if is_turned else part.kind
                thresholds[side, float(Lowering()(other).value.value)].append((kind, part))
        for (side, x), tests in thresholds.items():
            lo, hi = continuous[min(side.variables)].domain
            kinds = {kind for kind, _ in tests}
            is_ordinary = (x > lo and kinds <= _AS_ON_SIDE[0]) or (x < hi and kinds <= _AS_ON_SIDE[1])
            is_masked = term.kind == "*" and any(kind in "<>" and test in term.args for kind, test in tests)
            if lo <= x <= hi and not is_ordinary and not is_masked:
                suspects.append(tests[0][1])
    return list(dict.fromkeys(suspects))
