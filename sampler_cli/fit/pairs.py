"""Tests for structure that is too fine for any bin: ripples in f, and residues of integers.

Each draw x gets a partner y, uniform over the stretch that holds x. Given the two points, a right draw is x rather
than y with probability f(x) / (f(x) + f(y)), as in Barker's rule. So any score can be compared between draws and
partners without knowing its distribution: the sum of the differences has independent terms with known means and
variances, and Bernstein's inequality bounds its tails at any n.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.fit.criteria import Sign
from sampler_cli.fit.tally import Tally
from sampler_cli.words import share_text

SEED = 0x9A12_7E25  # fixed, so that a verdict repeats; and unusual, so that it did not also make the draws
MOST_PAIRS = 2**18
MOST_TERMS = 2**24  # in all the pairs, for a density that sums over data
# With less mass than this on each recordable value, no ripple that a survey can resolve is blurred by rounding.
UNBLURRED_MASS = 1e-7
NARROWEST_STRETCH = 1000  # in units of the slack that rounding leaves
MODULI = (*range(2, 14), 16, 100, 256)
LARGEST_MODULUS = 2**16


class Pairs(NamedTuple):
    draw: Array
    partner: Array
    batch: Array  # the part of the chain that each draw is in
    ripple: Array  # log f(draw) - log f(partner), less the trend of log f over their stretch
    swap: Array  # the probability that a right draw would have been the partner
    variance: Array  # of that event


def pair_up(tally: Tally) -> Pairs:
    rng = np.random.default_rng(SEED)
    variable = tally.distribution.density.variable
    draws = tally.chain.series if tally.chain else tally.ordered
    most = min(MOST_PAIRS, MOST_TERMS // tally.distribution.density.program.width())
    rows = np.arange(tally.n) if tally.n <= most else np.flatnonzero(rng.random(tally.n) < most / tally.n)

    edges = tally.edges[tally.coarse]
    stretch = np.searchsorted(edges, draws[rows]) - 1
    usable = _usable_stretches(tally, edges)[stretch]
    rows, stretch = rows[usable], stretch[usable]

    ends = _position(tally, edges)
    widths = np.diff(ends)
    mean_height = np.diff(tally.mass[tally.coarse]) / widths
    trend = np.nan_to_num(np.gradient(np.log(mean_height)) / np.gradient(ends[:-1] + widths / 2), posinf=0, neginf=0)
    is_blurred = (mean_height * tally.rounding.reach(edges[1:]) > UNBLURRED_MASS) & (not variable.discrete)

    partners = _value(tally, ends[stretch] + widths[stretch] * (1 - rng.random(len(rows))))
    draw, own_height = _as_recorded(tally, draws[rows], is_blurred[stretch])
    partner, other_height = _as_recorded(tally, partners, is_blurred[stretch])
    ratio = own_height / other_height
    ripple = np.log(ratio) - trend[stretch] * (_position(tally, draw) - _position(tally, partner))

    swap = 1 / (1 + ratio)
    batch = rows * tally.batch_count // tally.n
    tells = np.isfinite(ripple) & (draw != partner)
    return Pairs(*(field[tells] for field in (draw, partner, batch, ripple, swap, swap * (1 - swap))))


def _usable_stretches(tally: Tally, edges: Array) -> Array:
    """Those that are finite, and in which rounding leaves no doubt of the probability of each value."""
    widths = np.diff(edges)
    farthest = np.maximum(np.abs(edges[:-1]), np.abs(edges[1:]))
    if tally.distribution.density.variable.discrete:
        return np.asarray(np.isfinite(widths) & (tally.is_exact | (tally.rounding.step_at(farthest) <= 1)))
    has_no_atom = np.diff(np.searchsorted(tally.distribution.atoms.x, edges, side="right")) == 0
    return np.asarray(np.isfinite(widths) & has_no_atom & (widths > NARROWEST_STRETCH * tally.rounding.slack(farthest)))


def _position(tally: Tally, x: Array) -> Array:
    """On the scale along which partners are uniform: for a table of weights, its rows."""
    variable = tally.distribution.density.variable
    if variable.labels is not None:
        return np.searchsorted(variable.labels, x, side="right") - 1.0
    return np.floor(x) if variable.discrete else x


def _value(tally: Tally, position: Array) -> Array:
    variable = tally.distribution.density.variable
    if variable.labels is not None:
        return np.asarray(variable.labels[np.ceil(position).astype(np.intp)])
    return np.ceil(position) if variable.discrete else position


def _as_recorded(tally: Tally, x: Array, is_blurred: Array) -> tuple[Array, Array]:
    """x and f(x); or, where rounding blurs f, their means over all that is recorded as the same value."""
    values, index = np.unique(tally.rounding.nearest(x[is_blurred]), return_inverse=True)
    below, above = (tally.rounding.border(values, side) for side in (-1, 1))
    mass = tally.distribution.cdf(above) - tally.distribution.cdf(below)
    middle = x.copy()
    middle[is_blurred] = (below / 2 + above / 2)[index]
    height = tally.distribution.pdf(x)
    height[is_blurred] = (mass / (above - below))[index]
    return middle, height


def _surprise(tally: Tally, sums: Array, variance: Array, largest_term: float) -> Array:
    """Minus the logarithm of Bernstein's bound, for each column of sums over the batches."""
    excess = np.abs(sums.sum(axis=0))
    batch_means = sums * len(sums) / tally.n if len(sums) > 1 else None
    tau = tally.n / tally.effective_size(batch_means, variance / tally.n)
    return np.asarray(np.nan_to_num(excess**2 / (2 * (variance + largest_term * excess / 3)) / tau))


def log_density(tally: Tally, pairs: Pairs) -> Iterator[Sign]:
    """Is log f at the draws as high as it should be, against its level around them?"""
    if not len(pairs.draw):
        return
    score = np.tanh(pairs.ripple / 2)  # bounded, so that a zero of f does not swamp the rest
    sums = np.bincount(pairs.batch, score * pairs.swap, tally.batch_count)[:, None]
    (surprise,) = _surprise(tally, sums, np.array([score**2 @ pairs.variance]), np.abs(score).max())
    where = "on its crests" if sums.sum() > 0 else "in its troughs"
    yield Sign(2 * math.exp(-surprise), f"the draws miss the density's fine structure: too many lie {where}")


def residues(tally: Tally, pairs: Pairs) -> Iterator[Sign]:
    """The modulus m gets 1/(m(m-1)) of alpha. These add up to 1 over all m, so the draws may suggest one."""
    if not tally.distribution.density.variable.discrete or not len(pairs.draw):
        return
    values = np.stack([pairs.draw, pairs.partner])
    integers = values.astype(np.int64)
    if (integers != values).any():
        return
    common = int(np.gcd.reduce(integers[0] - integers[0, 0]))
    moduli = {*MODULI, common} if 1 < common <= LARGEST_MODULUS else MODULI
    log_p, modulus, residue, too_many = min(_worst_residue(tally, pairs, integers, m) for m in moduli)
    share = np.mean(tally.ordered % modulus == residue)
    kind = f"multiples of {modulus}" if residue == 0 else f"{residue} more than a multiple of {modulus}"
    if modulus == 2:
        kind = "odd" if residue else "even"
    amount = share_text(float(share)) if share else "none"
    yield Sign(math.exp(log_p), f"too {'many' if too_many else 'few'} draws are {kind}: {amount} of them")


def _worst_residue(tally: Tally, pairs: Pairs, integers: Array, modulus: int) -> tuple[float, int, int, bool]:
    """The logarithm of its p-value, the modulus, the residue, and whether too many draws have it."""
    own, other = integers - integers // modulus * modulus  # several times as fast as %
    first = pairs.batch * modulus
    size = tally.batch_count * modulus
    sums = np.bincount(first + own, pairs.swap, size) - np.bincount(first + other, pairs.swap, size)
    sums = sums.reshape(-1, modulus)
    weights = pairs.variance * (own != other)
    variance = np.bincount(own, weights, modulus) + np.bincount(other, weights, modulus)
    surprise = _surprise(tally, sums, variance, 1.0)
    residue = int(surprise.round(6).argmax())  # even and odd are equally surprising
    looks = 2 * modulus**2 * (modulus - 1)
    return math.log(looks) - surprise[residue], modulus, residue, bool(sums[:, residue].sum() > 0)
