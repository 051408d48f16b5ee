"""The mean of a formula g, as the integrals of f times its positive and its negative part, over that of f.

Each is surveyed as a density of its own. So its error is relative however small it is, no peak can hide in it, and an
infinite one is known to be.
"""

import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, LARGEST, SMALLEST, Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.joint.groups import groups_of
from sampler_cli.laws.hazard import GUESSED
from sampler_cli.laws.jumps import Reader
from sampler_cli.model import Density, Flag
from sampler_cli.model.expression import Expression, call, make, number, product, rewrite
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.program import tree
from sampler_cli.program.order import in_order
from sampler_cli.survey.distribution import Distribution
from sampler_cli.survey.survey import Survey
from sampler_cli.survey.tails import is_negligible

if TYPE_CHECKING:
    from sampler_cli.joint.groups import Shape

# An integral with a larger relative error leaves the mean undecided.
MOST_ERROR = 0.05


class _Share(NamedTuple):
    value: float
    error: float = 0.0


@np.errstate(all="ignore")
def expectation(model: Model, formula: str, g: Expression) -> dict[str, Any]:
    """The `formula`, its `value` and the absolute `error`. Where the value is no finite number, a `note` says why.

    It is then inf or -inf, NaN if the mean does not exist, or None if that is undecided.
    """
    if g.axis:
        raise BadInput(f"--expect {formula} has a value for each of {g.axis.name}.\nPick one, or put it in sum(...).")
    g = replace(model, expression=g).unrolled().expression
    model = replace(model.unrolled(), atoms=model.atoms)
    try:
        terms = _of_points(model, formula, g)
        if model.variables[0].labels is None:
            terms += [_Share(*(model.atoms.rest * x for x in term)) for term in _of_density(model, formula, g)]
    except Declined as error:
        note = f"undecided, since {str(error).splitlines()[0].removesuffix('.')}"
        return {"formula": formula, "value": None, "error": None, "note": note}
    values = [term.value for term in terms]
    if not np.isfinite(value := sum(values)):
        note = "does not exist" if math.isnan(value) else "infinite" if value > 0 else "minus infinity"
        return {"formula": formula, "value": value, "error": None, "note": note}
    value = math.fsum(values)
    doubt = math.fsum(term.error + 4 * EPS * abs(term.value) for term in terms)
    if abs(value) <= doubt:  # the mean of a symmetric density is 0, not 1e-16
        value, doubt = 0.0, doubt + abs(value)
    return {"formula": formula, "value": min(value, 1.0) if g.is_test else value, "error": doubt}


def _of_points(model: Model, formula: str, g: Expression) -> list[_Share]:
    """The terms of the atoms, and of a table of weights."""
    x, p, labels = model.atoms.x, model.atoms.p, model.variables[0].labels
    if labels is not None:
        weights = model.atoms.rest * Distribution(Density(model)).pdf(labels)
        x, p = np.r_[x, labels[weights > 0]], np.r_[p, weights[weights > 0]]
    if not len(x):
        return []
    reader = Reader(g, model.names, model.variables[0].discrete and not (x % 1).any())
    values: Array = reader.at(x)
    if (is_bad := np.isnan(values)).any():
        raise BadInput(f"--expect {formula} has no value at {model.names[0]} = {x[is_bad][0]:g}, a point mass.")
    lows, highs = reader.around(x)
    errors = np.nan_to_num(highs - lows, posinf=0.0) * (not g.is_test) + len(x) ** 0.5 * 8 * EPS * np.abs(values)
    return [_Share(float(p[side] @ values[side]), float(p[side] @ errors[side])) for side in (values > 0, values <= 0)]


def _of_density(model: Model, formula: str, g: Expression) -> list[_Share]:
    g = _almost_everywhere(model, g)
    form = Lowering(model.variables)(g)
    if not g.variables and form.real is tree.ONE:
        return [_Share(float(form.value.value))]
    if len(model.names) > 1 and g.kind == "+":  # each term then touches fewer variables
        shares = [share for term in g.args for share in _of_density(model, formula, term)]
        if all(math.isfinite(share.value) for share in shares):
            return shares
    model = _touched(model, g)
    if len(model.names) == 1 and not model.variables[0].discrete:
        model = _on_support(model)
    log_whole, whole_error = _log_integral(model)

    def mean_of(*factors: Expression) -> _Share:
        weighted = replace(model, expression=product([*factors, model.expression]))
        try:
            log, error = _log_integral(weighted)
        except Declined:
            if len(model.names) > 1 or not is_negligible(Density(weighted), log_whole):
                raise
            return _Share(0.0, SMALLEST)
        except BadInput as refusal:
            if re.match(r"the (sum|integral) is infinite", str(refusal)):
                if any(part.kind == "integral" and part.text == GUESSED for part in in_order([model.expression])):
                    raise Declined("it seems infinite, but floats cannot follow the hazard that far.") from None
                return _Share(math.inf)
            if re.match(r"the density is zero|the formula has no real value", str(refusal)):
                return _Share(0.0)
            raise BadInput(f"--expect {formula}: {str(refusal).splitlines()[0]}") from None
        value = float(np.exp(log - log_whole))
        if value == math.inf or not error <= MOST_ERROR:
            raise Declined("it is too large for a float." if value == math.inf else "its integral is too uncertain.")
        return _Share(value, value * (error + whole_error) + SMALLEST)

    is_positive, is_negative = (make(kind, g, number(0)) for kind in "><")
    if form.real is not tree.ONE and sum(real := mean_of(make("|", make(">=", g, number(0)), is_negative))) < 1:
        raise BadInput(
            f"--expect {formula} has no real value with probability {1 - real.value:.3g}.\n"
            "Give it one there with where(...)."
        )
    if g.is_test or _is_never_negative(model, g):
        return [mean_of(g)]
    size = call("abs", g)
    above = _Share(0.0) if _is_never_negative(model, make("negate", g)) else mean_of(is_positive, size)
    below = mean_of(is_negative, size)
    return [above, below._replace(value=-below.value)]


def _almost_everywhere(model: Model, g: Expression) -> Expression:
    """A continuous variable never equals a given number, though a float can."""
    continuous = {variable.expression for variable in model.variables if not variable.discrete}

    def rule(part: Expression) -> Expression:
        if part.kind not in ("==", "!=", "<=", ">=") or continuous.isdisjoint(part.args):
            return part
        if part.args[0].variables & part.args[1].variables:
            return part
        return make(part.kind[0], *part.args) if part.kind[0] in "<>" else make(part.kind, number(0), number(1))

    return rewrite(g, rule)


def _touched(model: Model, g: Expression) -> Model:
    """The product of the independent groups that hold a variable of g. The others cancel."""
    groups = model.groups()
    kept = [group for group in groups if not g.variables.isdisjoint(group.names)] or groups[:1]
    if len(kept) == len(groups):
        return model
    variables = tuple(variable for group in kept for variable in group.variables)
    expression = product([group.expression for group in kept])
    is_positive = Lowering(variables)(expression).sign is tree.ONE  # a group may be negative, if another is too
    return Model(variables, expression if is_positive else call("abs", expression), model.text)


def _is_never_negative(model: Model, g: Expression) -> bool:
    """As far as one bound over the domain shows. A continuous variable's ends do not count."""
    ends = np.array([variable.domain for variable in model.variables])
    is_discrete = np.array([[variable.discrete] for variable in model.variables])
    lows, highs = np.where(is_discrete, ends, np.nextafter(ends, ends[:, ::-1])).T[..., None]
    return not Density(replace(model, expression=g)).over_boxes(lows, highs).flags[0] & Flag.MAYBE_FAULTY


def _on_support(model: Model) -> Model:
    """With the domain ending where f is proven to, so that g may do as it likes on the float where f begins."""
    density = Density(model)
    support, (lo, hi) = Survey(density).support, density.variable.domain
    first, last = support[0][0], support[-1][1]
    outside = np.array([lo, math.nextafter(last, math.inf)]), np.array([math.nextafter(first, -math.inf), hi])
    below, above = density.over_boxes(*([np.clip(ends, -LARGEST, LARGEST)] for ends in outside)).high == -np.inf
    return model.on_domain((max(first, lo) if below else lo, min(last, hi) if above else hi))


def _log_integral(model: Model) -> tuple[float, float]:
    """With its error."""
    found = [_constant_of(shape) for shape, copies in groups_of(Density(model)) for _ in copies]
    return math.fsum(log for log, _ in found), math.fsum(error for _, error in found)


def _constant_of(shape: "Shape") -> tuple[float, float]:
    if isinstance(shape, Survey):
        found = Distribution(shape.density, shape)
        return found.log_normalizer, found.normalizer_error
    from sampler_cli.boxes.cover import Cover
    from sampler_cli.boxes.integrate import Integrator

    if isinstance(shape, Cover):
        integrator = Integrator(shape)
        return integrator.constant(integrator.sample())
    return shape.log_normalizer, shape.error + 8 * EPS
