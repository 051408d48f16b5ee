"""The tests. Each gives its strongest signs of a misfit, with p-values that allow for every place it looked.

All but the chi-squared test rest on exact tail probabilities or on upper bounds, so they hold at any n.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtrc, ndtri, rel_entr

from sampler_cli.arrays import Array, log_sum
from sampler_cli.fit.tally import Tally
from sampler_cli.fit.wording import bin_text, draws_text, empty_stretch, empty_text, values_text

MOST_STRETCHES = 3
WINDOWS_PER_WIDTH = 4  # a window moves on by this fraction of its width
SCORE_LIMIT = 4.0  # so that a few outliers are not taken for a shift
TILTS = np.geomspace(1e-5, 30, 300)  # Chernoff's bound holds for each; the best is taken
# With this many draws expected in each bin, the chi-squared law holds far into its tail.
LEAST_EXPECTED, MOST_CHI_BINS = 100, 100
EVERYWHERE = (-math.inf, math.inf)


class Sign(NamedTuple):
    p_value: float
    text: str
    where: tuple[float, float] = EVERYWHERE
    is_gap: bool = False
    # In several variables: the columns that it speaks of, and its stretch of each if it is a box.
    columns: tuple[int, ...] = ()
    box: tuple[tuple[float, float], ...] = ()


def outside_support(tally: Tally) -> Iterator[Sign]:
    x, distribution = tally.ordered, tally.distribution
    if tally.is_exact:
        starts = np.flatnonzero(np.r_[True, x[1:] > x[:-1]])
        outside = x[np.repeat(distribution.pdf(x[starts]) == 0, np.diff(starts, append=len(x)))]
    else:
        lows, highs = np.array(distribution.support).T
        gaps = np.searchsorted(x, np.stack([np.r_[-np.inf, highs], np.r_[lows, np.inf]], axis=1))
        near = np.concatenate([x[start:stop] for start, stop in gaps])
        reach = tally.rounding.reach(near)
        following = np.searchsorted(highs, near - reach)
        outside = near[near + reach < np.r_[lows, np.inf][following]]
    if len(outside):
        example = outside[len(outside) // 2]
        fraction = tally.is_exact and distribution.density.variable.labels is None and example % 1
        why = "between the integers" if fraction else "outside the support, where the density is zero"
        yield Sign(0.0, f"{draws_text(len(outside))} {why}, such as {float(example)!r}".removesuffix(".0"))


def stray_draw(tally: Tally) -> Iterator[Sign]:
    """The draw where f is lowest. The survey's upper bounds give the mass of all places as low, however small."""
    distribution, x = tally.distribution, tally.ordered
    if distribution.density.variable.labels is not None:
        return
    cells = distribution.survey.cells
    starts = np.searchsorted(x, np.r_[cells.a, cells.b[-1]])
    candidates = np.unique(x[np.clip(np.r_[starts - 1, starts], 0, tally.n - 1)])
    reach = 0.0 if tally.is_exact else tally.rounding.reach(candidates)
    lo, hi, atoms = candidates - reach, candidates + reach, distribution.atoms.x
    is_free = np.searchsorted(atoms, lo) == np.searchsorted(atoms, hi, side="right")  # no atom explains it
    if not is_free.any():
        return
    candidates = candidates[is_free]
    first, last = (np.searchsorted(cells.a[1:], end[is_free], side="right") for end in (lo, hi))
    heights = np.maximum.reduceat(np.r_[cells.high, 0.0], np.stack([first, last + 1], axis=1).ravel())[::2]
    log_mass = log_sum(np.where(cells.high <= heights.min(), cells.high + cells.log_width, -np.inf))
    p_value = tally.n * math.exp(min(log_mass - distribution.log_normalizer, 0.0))
    stray = float(candidates[heights.argmin()])
    yield Sign(p_value, f"a draw at {values_text(stray)[0]}, where the density is next to zero", (stray, stray))


def missing_tail(tally: Tally) -> Iterator[Sign]:
    """All n draws avoid a tail of mass m with probability (1 - m)**n."""
    for draws_before in (0, tally.n):
        gap = empty_stretch(tally, draws_before)
        if (mass := tally.mass_between(*gap) - tally.distribution.error) > 0:
            (tau,) = tally.tau_at(np.array([gap[draws_before == 0]]))
            yield Sign(2 * (1 - mass) ** (tally.n / tau), empty_text(tally, *gap), gap, is_gap=True)


def _windows(tally: Tally) -> tuple[Array, Array, Array]:
    """Pairs of edges, and the factor for each one's p-value. Every width gets an equal part of alpha."""
    last, inner = len(tally.edges) - 1, tally.coarse[1:-1]
    lower = tally.mass[inner] < 0.5
    families = [(np.where(lower, 0, inner), np.where(lower, inner, last))]
    for width in sorted({round(2 ** (k / 2)) for k in range(int(2 * math.log2(last)))} - {last}):
        starts = np.arange(0, last - width + 1, max(1, width // WINDOWS_PER_WIDTH))
        families.append((starts, starts + width))
    sizes = np.array([len(starts) for starts, _ in families])
    i, j = np.concatenate(families, axis=1)
    return i, j, np.repeat(2 * len(families) * sizes, sizes)


def stretch_counts(tally: Tally) -> Iterator[Sign]:
    """The count in a stretch is binomial. Stretches of every width are tried, and both tails at every depth."""
    i, j, factor = _windows(tally)
    seen, mass = (tally.count[j] - tally.count[i]) / tally.n, tally.mass[j] - tally.mass[i]
    doubt = tally.doubt[i] + tally.doubt[j]
    mass = np.clip(seen, mass - doubt, mass + doubt)
    batch_means = None if tally.batches is None else tally.batches[:, j] - tally.batches[:, i]
    tau = tally.edge_tau
    n = np.minimum(tally.effective_size(batch_means, seen * (1 - seen)), tally.n / np.minimum(tau[i], tau[j]))
    # The deviance ranks them, because it is cheap and does not underflow. A gap is the plainest to report.
    surprise = n * (rel_entr(seen, mass) + rel_entr(1 - seen, 1 - mass)) - np.log(factor)
    for _ in range(MOST_STRETCHES):
        k = surprise.argmax()
        if surprise[k] == -np.inf or seen[k] == mass[k]:
            return
        share, chance = (seen[k], mass[k]) if seen[k] > mass[k] else (1 - seen[k], 1 - mass[k])
        p_value = float(factor[k] * betainc(n[k] * share, n[k] * (1 - share) + 1, chance))
        lo, hi = tally.edges[i[k]], tally.edges[j[k]]
        if seen[k] == 0:
            below, above = empty_stretch(tally, tally.count[i[k]])
            gap = min(lo, below), max(hi, above)
            yield Sign(p_value, empty_text(tally, *gap), gap, is_gap=True)
        else:
            yield Sign(p_value, bin_text(tally, i[k], j[k]), (lo, hi))
        surprise[(i < j[k]) & (j > i[k])] = -np.inf


def _mean_score(tally: Tally, power: int) -> tuple[float, bool]:
    """The p-value of the mean of a power of the normal scores, and whether that mean is too high."""
    # Tails in which a chain lingers are left to the tests that allow for it.
    edges = np.union1d(tally.coarse[[0, -1]], tally.coarse[tally.edge_tau[tally.coarse] == tally.tau])
    mass, seen = np.diff(tally.mass[edges]), np.diff(tally.count[edges]) / tally.n
    score = np.clip(ndtri(tally.mass[edges[:-1]] + mass / 2), -SCORE_LIMIT, SCORE_LIMIT) ** power
    score -= score @ mass
    mean = float(score @ seen)
    excess = abs(mean) - np.abs(np.diff(score)) @ tally.doubt[edges[1:-1]]
    batch_means = None if tally.batches is None else np.diff(tally.batches[:, edges]) @ score
    n = tally.effective_size(batch_means, (score - mean) ** 2 @ seen)
    return chernoff_bound(score * np.sign(mean), mass, excess, float(n)), mean > 0


def chernoff_bound(score: Array, mass: Array, excess: float, n: float) -> float:
    """On the chance that the mean of n centred scores reaches `excess`; doubled, since either side would count."""
    rate = np.max(TILTS * excess - np.log(np.exp(np.outer(TILTS, score)) @ mass))
    return 2 * math.exp(-n * max(rate, 0.0))


def _excess(tally: Tally) -> Array:
    return np.asarray(tally.count / tally.n - tally.mass)


def location(tally: Tally) -> Iterator[Sign]:
    p_value, too_high = _mean_score(tally, 1)
    excess = _excess(tally)[1:-1]
    worst = 1 + int(excess.argmin() if too_high else excess.argmax())
    yield Sign(p_value, f"the draws lie too {'high' if too_high else 'low'}: {bin_text(tally, 0, worst)}")


def spread(tally: Tally) -> Iterator[Sign]:
    p_value, too_wide = _mean_score(tally, 2)
    excess, middle = _excess(tally) * (1 if too_wide else -1), int(np.searchsorted(tally.mass, 0.5))
    i, j = int(excess[:middle].argmax()), middle + int(excess[middle:].argmin())
    if j - i < len(excess) - 1:
        yield Sign(p_value, f"the draws are spread too {'widely' if too_wide else 'narrowly'}: {bin_text(tally, i, j)}")


def chi_squared(tally: Tally) -> Iterator[Sign]:
    """For a faint misfit that is spread over many places, such as a ripple."""
    least = max(LEAST_EXPECTED * tally.tau / tally.n, 1 / MOST_CHI_BINS)
    edges = [0]
    while (j := int(np.searchsorted(tally.mass, tally.mass[edges[-1]] + least))) < len(tally.mass):
        edges.append(j)
    if len(edges) < 3:
        return
    edges[-1] = len(tally.mass) - 1
    mass, seen = np.diff(tally.mass[edges]), np.diff(tally.count[edges]) / tally.n
    batch_means = None if tally.batches is None else np.diff(tally.batches[:, edges])
    excess = np.maximum(np.abs(seen - mass) - tally.doubt[edges[:-1]] - tally.doubt[edges[1:]], 0.0)
    terms = tally.effective_size(batch_means, seen * (1 - seen)) * excess**2 / mass
    k = int(terms.argmax())
    p_value = float(chdtrc(len(terms) - 1, terms.sum()))
    yield Sign(p_value, f"the shape differs, most of all with {bin_text(tally, edges[k], edges[k + 1])}")
