"""Where a CDF jumps, and by how much.

Interval bounds close in on each place where one of its steps changes. The jump there is the difference between the
formula with its steps as they are on the right and as they are on the left, so a steep rise is never taken for one.
"""

from collections.abc import Sequence

import numpy as np

from sampler_cli.arrays import LARGEST, Array
from sampler_cli.errors import Declined
from sampler_cli.laws.calculus import difference, is_step, substituted
from sampler_cli.model.crossings import rank, unrank
from sampler_cli.model.expression import Expression
from sampler_cli.model.lower import Lowering
from sampler_cli.model.variables import Variable
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.interval import Interval
from sampler_cli.program.order import in_order
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.words import simplest_between

# Thirty-two rounds of four pieces close in on one of the 2**64 floats.
PIECES, ROUNDS = 4, 32
# Of cells in one round, times the rows of any data.
MOST_CELLS, MOST_VALUES = 80_000, 2e7
# A jump is followed down to the first size. Bounds that are wider than the second at a point are not just rounding.
FAINTEST, ROUNDING = 1e-300, 1e-12
# A step that rounding moves by up to this many floats still belongs to the round number beside it.
SLACK = 8


class Reader:
    """Values and bounds of an expression, for any real arguments. Both are NaN where it has no value."""

    def __init__(self, expression: Expression, names: Sequence[str], discrete: bool = False) -> None:
        variables = [Variable(name, discrete=discrete) for name in names]
        form = Lowering(variables)(expression)
        self.program = Program([form.value, form.real], [variable.node for variable in variables])
        self._bounds = Bounds(self.program)

    def at(self, *x: Array) -> Array:
        value, real = Points(self.program)(*x)
        return np.where(real == 1, value, np.nan)

    def over(self, *boxes: Interval) -> Interval:
        value, real = self._bounds(*boxes)
        return Interval(*(np.where(real.hi == 1, end, np.nan) for end in value))

    def around(self, *x: Array) -> Interval:
        return self.over(*map(Interval, x, x))


def find_jumps(cdf: Expression, variable: Variable) -> tuple[Array, Array]:
    """The places in the domain, its ends included, and the jump at each. NaN stands for one from or to no value."""
    lower = Lowering([Variable(variable.name)])
    steps = [lower(part).value for part in in_order([cdf]) if is_step(part)]
    if not steps:
        return np.empty(0), np.empty(0)
    names = ["left", "left_steps", "right", "right_steps"]
    left, left_steps, right, right_steps = (Variable(name).expression for name in names)
    rise = Reader(
        difference(
            cdf, lambda part: substituted(part, left, left_steps), lambda part: substituted(part, right, right_steps)
        ),
        names,
    )
    a, b = _changes(Bounds(Program(steps, [Variable(variable.name).node])), rise, variable)
    x = np.clip(list(map(simplest_between, a.tolist(), b.tolist())), *variable.domain)
    # A branch may lack a value at the very point where it ends.
    is_known = np.isfinite(rise.at(x, a, x, b))
    sides = np.where(is_known, x, a), a, np.where(is_known, x, b), b
    least, most = rise.around(*sides)
    sizes = np.clip(rise.at(*sides), least, most)  # floats may take a step later than the bounds do
    # The true place is known only to a few floats, over which two branches that meet may differ.
    drift = np.fmin(np.abs(rise.at(a, a, a, b) - rise.at(b, a, b, b)), ROUNDING)
    is_jump = ~((least <= drift) & (most >= -drift))
    return x[is_jump], sizes[is_jump]


def _changes(steps: Bounds, rise: Reader, variable: Variable) -> tuple[Array, Array]:
    """The ends of each narrow stretch in which a step changes, and the CDF is not level."""

    def may_change(a: Array, b: Array) -> Array:
        found = steps(Interval(unrank(a), unrank(b)))
        return np.asarray(np.any([(lo != hi).reshape(len(a), -1).any(axis=1) for lo, hi in found], axis=0))

    def span(a: Array, b: Array) -> Array:
        least, most = rise.over(*[Interval(unrank(a), unrank(b))] * 4)
        return np.asarray(most - least)

    last = rank(np.array([LARGEST]))[0]
    lo, hi = np.clip(rank(np.clip(variable.domain, -LARGEST, LARGEST)) + np.array([-SLACK, SLACK]), -last, last)
    edges = np.unique([lo, np.clip(0, lo, hi), hi])
    a, b, done = edges[:-1], edges[1:], [np.empty((2, 0), np.int64)]
    followed = 0
    for _ in range(ROUNDS + 1):
        if len(a) > min(MOST_CELLS, MOST_VALUES / rise.program.width()):
            name = variable.name
            raise Declined(f"the formula has too many steps to follow.\nIf {name} is an integer, add --discrete.")
        inner, other = (a + ((b - a) * share).astype(np.int64) for share in (0.3819, 0.7071))  # no round numbers
        is_open = may_change(a, b)
        if np.count_nonzero(is_open) > followed:  # this costs more than following as many cells as before
            noise = span(inner, inner)
            is_open &= span(a, b) > FAINTEST + np.where(noise < ROUNDING, 2 * noise, 0.0)
        followed = int(np.count_nonzero(is_open))
        is_done = (b - a == 1) | (may_change(inner, inner) & may_change(other, other))
        done.append(np.array([a, b])[:, is_open & is_done])
        a, b = a[is_open & ~is_done, None], b[is_open & ~is_done, None]
        if not len(a):
            break
        cuts = np.c_[a + (b - a) // PIECES * np.arange(PIECES) + np.minimum(np.arange(PIECES), (b - a) % PIECES), b]
        a, b = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        a, b = a[a < b], b[a < b]
    a, b = np.sort(np.concatenate(done, axis=1))
    is_apart = a[1:] - SLACK > b[:-1] + SLACK
    a, b = np.r_[a[:1], a[1:][is_apart]], np.r_[b[:-1][is_apart], b[-1:]]
    return unrank(np.maximum(a - SLACK // 2, -last)), unrank(np.minimum(b + SLACK // 2, last))
