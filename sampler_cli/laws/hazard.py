"""--hazard: the density is h exp(-H), where H is the integral of the hazard h from the domain's lower end.

H comes from adaptive Clenshaw-Curtis quadrature, whose nodes include the ends of a panel, so no jump can hide there.
A narrow peak of h can. But then the density, which is surveyed by bounds, does not integrate to 1 - exp(-H), and the
survey's own panels show where to look.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from sampler_cli.arrays import EPS, LARGEST, Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.laws.calculus import negative, with_upper_tails
from sampler_cli.laws.parts import MARGIN, ROUNDING, Parts, integral_of, negative_means, unaccounted
from sampler_cli.model import Density
from sampler_cli.model.expression import call, make, number, product
from sampler_cli.model.model import Model
from sampler_cli.survey.survey import Survey
from sampler_cli.words import domain_text

ORDER = 17
NODES = chebyshev.chebpts2(ORDER)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, ORDER - 1)).T
# The error of H that one panel may add. It is also the relative error of the density from there on.
TOLERANCE = 1e-16
# Beyond this H, the chance to survive is below the smallest float, and rough panels will do.
DEEPEST = 750.0
# A polynomial with a larger relative error may not even be positive, and the panel's mean takes its place.
UNRESOLVED = 1e-3
# A hazard with this relative error has lost its digits.
LOST = 1e-6
# However rough the panels, the density's integral must be right within this.
MOST_DOUBT = 1e-6
# The text of an integral whose far end is a guess.
GUESSED = "guessed"
PIECES, MOST_ROUNDS, MOST_PANELS, MOST_PASSES = 4, 128, 60_000, 3
# The first panels are octaves of the distance from each end and from zero. This one has floats enough to be measured.
_OCTAVES, MEASURABLE = 2.0 ** np.arange(-1000, 1024), 12


class _Panels(NamedTuple):
    a: Array
    b: Array
    series: Array  # of the integral from a
    mass: Array
    error: Array
    floor: Array  # the error that rounding alone would leave
    noise: Array  # of log h


@np.errstate(all="ignore")
def hazard_parts(typed: Model, has_domain: bool) -> Parts:
    variable = typed.variables[0]
    if variable.discrete:
        raise BadInput(
            "--hazard is a rate in continuous time, and takes no --discrete.\n"
            f'For whole periods, try --derive "k=ceil({variable.name})", or give the --survival function.'
        )
    lo, hi = variable.domain
    hazard = Density(replace(typed, expression=with_upper_tails(typed.expression)))
    if not has_domain and (hazard.over_boxes([-_OCTAVES], [-_OCTAVES]).high > -np.inf).any():
        raise BadInput(
            "a hazard needs the time at which it starts.\nTry --domain 0: or, for the whole line, --domain -inf:"
        )
    edges = np.r_[lo, lo + _OCTAVES, -_OCTAVES, 0.0, _OCTAVES, hi - _OCTAVES, hi]
    edges = np.clip(edges, max(lo, -LARGEST), min(hi, LARGEST))
    for _ in range(MOST_PASSES):
        with negative_means("the hazard is negative"):
            known, panels, is_guessed = _integrated(hazard, np.unique(edges))
            before, rate = np.r_[0.0, np.cumsum(panels.mass)], known.model.expression
            table = np.vstack([panels.a, panels.b, before[:-1], np.cumsum(panels.error), panels.series.T])
            cumulative = make("integral", variable.expression, rate, text=GUESSED if is_guessed else "", values=table)
            density = product([rate, call("exp", negative(cumulative))])
            text = f"h*exp(-H) for the hazard h = {typed.text}"
            model = replace(typed, expression=density, text=text, assumed="H, whose error is estimated")
            rest, rest_error, finer = integral_of(model)
        sudden = first_true((panels.mass == np.inf) & (before[:-1] < -math.log(ROUNDING)))
        if sudden is not None:
            raise BadInput(
                f"the hazard is infinite by {hazard.place([panels.b[sudden]])}, with survivors left.\n"
                "For a sudden loss, give the --survival function with its jump."
            )
        doubt = MARGIN * (rest_error + ROUNDING + float(np.nansum(panels.error * np.exp(-before[:-1]))))
        doubt = min(doubt, MOST_DOUBT)
        if math.isinf(hi) and abs(1 - rest) <= doubt:
            return Parts(model, rest)
        if abs(rest + math.expm1(-before[-1])) <= doubt:
            return Parts(model, rest, never=math.exp(-before[-1]) if math.isinf(hi) else 0.0)
        edges = np.r_[edges, finer]
    raise unaccounted(rest, -math.expm1(-before[-1]), "hazard")


def _integrated(hazard: Density, edges: Array) -> tuple[Density, _Panels, bool]:
    """Far out, where nothing survives, dnorm/(1 - pnorm) or sin(t) loses its digits.

    H then goes on as a power of t, with a wide error. The last result says whether it does.
    """
    try:
        panels = _refined(hazard, edges)
    except BadInput as error:
        if "negative" in str(error):
            Survey(hazard)  # which says where
        raise
    before = np.r_[0.0, np.cumsum(panels.mass)]
    i = (first_true((before[1:] > DEEPEST) & (panels.noise > LOST) & (panels.mass < np.inf)) or 1) - 1
    last, t = float(panels.a[i]), hazard.variable.expression
    if last <= 0 or before[i] < DEEPEST:
        return hazard, panels, False
    power = math.log(before[i] / np.interp(last / 2, panels.a, before[:-1]), 2)
    power = round(power) or power  # an oscillation blurs it
    growth = make("**", product([t], [number(last)]), number(float(power - 1)))
    beyond = product([number(float(power * before[i] / last)), growth])
    rate = call("where", make("<", t, number(last)), hazard.model.expression, beyond)
    hazard = Density(replace(hazard.model, expression=rate))
    panels = _refined(hazard, np.union1d(edges, panels.a[: i + 1]))
    return hazard, panels._replace(error=np.where(panels.a < last, panels.error, panels.mass / 2)), True


def _refined(hazard: Density, edges: Array) -> _Panels:
    panels = _measured(hazard, edges[:-1], edges[1:])
    _check_start(hazard, panels)
    most = len(edges) + MOST_PANELS
    for _ in range(MOST_ROUNDS):
        surely = np.r_[0.0, np.cumsum(np.where(panels.error < UNRESOLVED * panels.mass, panels.mass, 0.0))[:-1]]
        is_rough = (
            (panels.error > TOLERANCE + panels.floor) & (surely < DEEPEST) & (panels.b > np.nextafter(panels.a, np.inf))
        )
        # The earliest first, since they decide whether the later ones matter.
        chosen = np.flatnonzero(is_rough)[: min(max(len(panels.a) // 8, 64), (most - len(panels.a)) // PIECES)]
        if not len(chosen):
            break
        cuts = np.linspace(panels.a[chosen], panels.b[chosen], PIECES + 1)
        a, b = cuts[:-1].ravel(), cuts[1:].ravel()
        new = _measured(hazard, a[a < b], b[a < b])
        joined = [np.concatenate([np.delete(old, chosen, axis=0), more]) for old, more in zip(panels, new, strict=True)]
        order = np.argsort(joined[0], kind="stable")
        panels = _Panels(*(field[order] for field in joined))
    return panels


def _measured(hazard: Density, a: Array, b: Array) -> _Panels:
    width = b - a
    # Short of the ends, where h may be infinite or belong to the next piece. The panel at zero has no finer ones.
    room = np.where(width <= _OCTAVES[0], width / PIECES, 0.0)
    first, last = np.nextafter(a + room, b), np.nextafter(b - room, a)
    x = np.clip(a[:, None] + width[:, None] * ((NODES + 1) / 2), first[:, None], last[:, None])
    logs = hazard.log_at(x)
    logs = np.where((logs == np.inf) & (x[:, :1] >= x[:, -1:]), np.nan, logs)  # a pole on one float has no mass
    values = np.nan_to_num(np.exp(logs) * width[:, None], posinf=np.inf)
    series = chebyshev.chebint(values @ TO_SERIES, lbnd=-1, scl=0.5, axis=1)
    mass = np.where(values.max(axis=1) < LARGEST / ORDER**2, series.sum(axis=1), np.inf)
    error = np.abs(series[:, -3:]).sum(axis=1)
    is_flat = ~(error <= UNRESOLVED * mass) | (mass == np.inf)
    series[is_flat] = 0.0
    series[is_flat, :2] = np.where(mass < np.inf, mass / 2, 0.0)[is_flat, None]
    low, high, _ = hazard.over_boxes(*[[x[:, ORDER // 3]]] * 2)  # no round number, at which a step might lie
    noise = np.where(high > -np.inf, np.fmin(high - low, 1.0), 0.0) + EPS
    floor = noise * values.mean(axis=1) + np.ptp(values, axis=1) * (np.spacing(np.abs(x[:, 0])) / width)
    return _Panels(a, b, series, mass, np.where(is_flat, mass / 2, error), np.nan_to_num(floor, posinf=0.0), noise)


def _check_start(hazard: Density, panels: _Panels) -> None:
    """Towards the lower end, the integral over each octave must shrink."""
    earlier, later = panels.mass.take([MEASURABLE, MEASURABLE + 1], mode="clip")
    if len(panels.a) > 2 * MEASURABLE and earlier > ROUNDING and earlier > (1 - UNRESOLVED) * later:
        lo, hi = hazard.variable.domain
        start = min(0.0, hi - 1) if math.isinf(lo) else min(lo + 1, lo / 2 + hi / 2)
        raise BadInput(
            f"the hazard's integral is infinite from the start, at {hazard.place([lo])}, so nothing survives it.\n"
            f"Try a later start, such as --domain {domain_text(start, hi)}"
        )
