"""Two things that no amount of running would mend: an infinite integral, and a target too fine for 64-bit floats."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import EPS, Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.mcmc.climb import Places
from sampler_cli.mcmc.target import Target, place_text
from sampler_cli.model.variables import Variable
from sampler_cli.words import LISTED, number_text, simplest_between

# How far points are carried along a ray, in powers of ten.
DECADES = np.array([0, 2, 4, 6, 9, 12, 30, 90, 240])
# The mass in each decade counts as steady if its log falls by less than this from one of those to the next.
STEADY = 0.02
MOST_PAIRED = 12
# A summit may be a pole if log f changes by over 1 within this many floats of it.
POLE_FLOATS = 1e4
# The rounding of log f that would show in the draws, and the share of them that may have more.
MEANINGLESS, MOST_MEANINGLESS = 0.05, 1e-3
# The operations that each check may take.
CHECK_WORK = 2e7
# Beyond this or within its inverse of zero, floats will soon run out. Rounding beyond the lesser one suggests a cause.
RUNAWAY, FAR = 1e250, 1e9


class Ray(NamedTuple):
    """For each variable that moves, the value that it goes to. Its distance from there, or from 0, is scaled."""

    goals: dict[int, float]

    def carried(self, x: Array) -> tuple[Array, Array]:
        """The points, with shape (variables, decades, points), and the log of the volume that each stands for."""
        points = np.repeat(x[:, None], len(DECADES), axis=1)
        log_volume = np.zeros(points.shape[1:])
        for i, goal in self.goals.items():
            anchor, powers = (0.0, DECADES) if math.isinf(goal) else (goal, -DECADES)
            points[i] = anchor + (x[i] - anchor) * 10.0 ** powers[:, None]
            log_volume += np.log(np.abs(x[i] - anchor)) + math.log(10) * powers[:, None]
        return points, log_volume

    def refusal(self, variables: Sequence[Variable]) -> BadInput:
        names: dict[str, list[str]] = {}
        for i, goal in self.goals.items():
            names.setdefault("infinity" if math.isinf(goal) else number_text(goal), []).append(variables[i].name)
        ways = " and ".join(
            f"{', '.join(who[: 2 * LISTED])} {'go together' if who[1:] else 'goes'} to {goal}"
            for goal, who in names.items()
        )
        if "infinity" in names:
            fault, mend = "does not fall fast enough", _make_it_fall(names["infinity"][0])
        else:
            fault, mend = "rises too fast", "Check the power at that pole, or keep away from it with a --domain."
        return BadInput(f"the integral is infinite: the density {fault} as {ways}.\n{mend}")


def _make_it_fall(name: str) -> str:
    return f"Look for a missing factor or a lost minus sign, or bound it with --domain {name.partition('[')[0]}=LO:HI"


def reject_infinite_tails(target: Target, u: Array) -> None:
    """Carry points of the support along rays: each variable alone, each pair, and all together."""
    variables = target.view.outer
    out = {i: math.inf for i, each in enumerate(variables) if math.isinf(each.domain[1] - each.domain[0])}
    real = {i: variable.domain for i, variable in enumerate(variables) if not variable.discrete}
    in_ = {i: 0.0 for i, (lo, hi) in real.items() if lo <= 0 <= hi}
    singles = [*out.items(), *in_.items()]
    pairs = [dict(pair) for pair in combinations(singles, 2) if len(variables) <= MOST_PAIRED]
    ends = [{i: end} for i, domain in real.items() for end in domain if 0 < abs(end) < math.inf]
    several = [goals for goals in (*pairs, out, in_) if len(goals) > 1]
    rays = [Ray(goals) for goals in (*(dict([single]) for single in singles), *ends, *several)]
    x = target.place(u[: target.outer, : target.affordable(CHECK_WORK / (1 + len(rays) * len(DECADES)), 2, 8)])[0]
    # Chains in a neck narrower than floats would stand on a line such as x = y, of which nothing follows.
    nudges = 16 * EPS * np.arange(len(x)) * ~target.space.integers
    _reject_steady(target, rays, np.clip(x * (1 + nudges[:, None]), target.space.lo, target.space.hi))


def reject_infinite_poles(target: Target, summits: Places) -> None:
    """Carry points in to each summit that is as sharp as floats allow, in the variables in which it is."""
    highest = np.argsort(-summits.log, kind="stable")[: min(2 * LISTED, np.isfinite(summits.log).sum())]
    x = target.place(summits.centres.T[:, highest])[0]
    inwards = np.where(x - target.space.lo < target.space.hi - x, 1.0, -1.0) * ~target.space.integers[:, None]
    rows = np.arange(len(x))
    for top, signs in zip(x.T, inwards.T, strict=True):
        nudges = signs * POLE_FLOATS * np.spacing(np.maximum(np.abs(top), 1e-3))
        log = target.view.log_at(np.column_stack([top, top[:, None] + np.diag(nudges)]))
        if (is_sharp := np.abs(log[1:] - log[0]) > 1).any():
            # With a scale held at all but zero, any funnel would pass for a pole.
            gaps = np.minimum(top - target.space.lo[:, 0], target.space.hi[:, 0] - top)
            nudges = np.where((gaps < 1 / FAR) & ~is_sharp, signs * np.maximum(gaps, np.abs(nudges)), nudges)
            sharp = np.flatnonzero(is_sharp | ((gaps < 1 / FAR) & (signs != 0)))
            goals = list(
                map(simplest_between, (top - 2 * np.abs(nudges)).tolist(), (top + 2 * np.abs(nudges)).tolist())
            )
            starts = np.repeat(top[:, None], 2, axis=1)
            # The others must not stand just where the pole is, which would be a place of no measure.
            starts += (signs * np.maximum(np.abs(top), 1e-3))[:, None] * [1e-3, 2e-3] * ~np.isin(rows, sharp)[:, None]
            starts[sharp] += signs[sharp, None] * np.sqrt(1 + sharp[:, None] + [1, 2]) / 10
            _reject_steady(
                target, [Ray({int(i): goals[i] for i in sharp})], np.clip(starts, target.space.lo, target.space.hi)
            )


def _reject_steady(target: Target, rays: list[Ray], x: Array) -> None:
    """If each decade holds as much mass as the one before, for as far as floats can tell, the integral is infinite.

    That is so however faint the tail is beside the peak. No chain need ever find it.
    """
    if not rays:
        return
    carried = [ray.carried(x) for ray in rays]
    points = np.stack([points for points, _ in carried], axis=1)
    logs = target.effort.spread(target.view.log_at, points.reshape(len(x), -1), target.cost).reshape(points.shape[1:])
    for ray, (points, log_volume), log in zip(rays, carried, logs, strict=True):
        unresolved = np.any([points[i] == goal for i, goal in ray.goals.items()], axis=0)
        masses = np.where(np.isfinite(log) & ~unresolved, log + log_volume, np.nan)
        if np.count_nonzero(_ends_steady(masses, masses, slack=1.0)) < 2:
            continue
        # Values so far out may be all rounding error, so only their bounds count as proof.
        low, high = target.view.bounds_at(points.reshape(len(x), -1)).reshape(2, *log.shape) + log_volume
        steady = _ends_steady(np.where(unresolved, np.nan, low), np.where(unresolved, np.nan, high))
        if np.unique(x[:, steady], axis=1).shape[1] >= 2:  # a single point might lie on a line of no measure
            raise ray.refusal(target.view.outer)


def _ends_steady(low: Array, high: Array, slack: float = STEADY) -> Array:
    """Whether at some stage the mass is known to be no less than at the one before, and at no later one to be less.

    Three stages in a row must be known, or the flank of a very narrow peak would pass for a pole.
    """
    known = high - low < 1
    steady = known[2:] & known[1:-1] & known[:-2] & (low[2:] > high[1:-1] - slack)
    later = np.fmin.accumulate(high[:1:-1], axis=0)[::-1]
    falls = np.logical_or.accumulate((later < low[1:-1] - slack)[::-1], axis=0)[::-1]
    return np.asarray((steady & ~falls).any(0))


def reject_undecided(target: Target, u: Array, rng: Generator) -> None:
    """Chains take a point without a value for one without mass. Among the draws or just beyond them, that is unsafe."""
    first, second = (u[:, rng.integers(u.shape[1], size=target.affordable(CHECK_WORK / 2, 64, 4096))] for _ in range(2))
    x, log_jacobian = target.place(first + (second - first) * rng.uniform(-0.1, 1.1, first.shape[1]))
    undecided = np.isnan(target.effort.spread(target.view.log_at, x, target.cost)) & (log_jacobian > -np.inf)
    if undecided.mean() > MOST_MEANINGLESS:
        place = place_text(target.view.outer, x[:, undecided.argmax()])
        raise Declined(
            f"the formula is 0/0, or cannot be decided in 64-bit floats, at {place}.\n"
            "Give it a value there with where(...), or try a narrower --domain."
        )


def reject_beyond_floats(target: Target, u: Array, most: float = MOST_MEANINGLESS) -> None:
    """Given draws. Chains also end up here when they run along a direction that is flat."""
    affordable = int(np.clip(CHECK_WORK / (1 + target.view.bounds_cost), 4, 4 / most))
    u = u[:, :: -(-u.shape[1] // affordable)]
    x, variables = target.place(u)[0][: target.outer], target.view.outer
    extreme = (np.abs(x) > RUNAWAY) | ((np.abs(x) < 1 / RUNAWAY) & ~target.space.integers[:, None])
    rough = (target.rounding_at(u) > MEANINGLESS) | extreme.any(0)
    if rough.mean() <= most:
        return
    point = x[:, rough][:, np.abs(x[:, rough]).max(0, initial=0.0).argmax()]
    if np.abs(point).max(initial=0.0) > FAR:
        mend = _make_it_fall(variables[int(np.abs(point).argmax())].name)
        raise Declined(
            f"the chains did not converge: they ran off to {place_text(variables, point)}, beyond what 64-bit floats "
            f"can resolve. Most likely the integral is infinite.\n{mend}\n"
            "If the mass does lie there, shift or rescale the variable."
        )
    where = f" near {place_text(variables, point)}" if len(point) else ""
    raise Declined(
        f"64-bit floats cannot resolve the density{where}: rounding swamps it, or the integral diverges there.\n"
        "At a pole, try the distance from it as the variable. Otherwise shift or rescale the variables, so that large "
        "terms do not cancel."
    )
