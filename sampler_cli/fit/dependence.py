"""Whether the draws come from Markov chains, and how much each then repeats those before it.

A chain forgets, and does so all along its run. So correlation is a chain's only if it shows within a typical piece
of the run, which a drift or a bad shard does not; and if it fades for good, which a pattern in the order does not.
Any other order leaves the values as informative as independent ones.

tau is the integrated autocorrelation time: n draws are worth n/tau independent ones.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, ndtri

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.chains import autocovariance

LONGEST_SEARCHED = 2**19  # for the number of interleaved chains
LONGEST_SERIES = 2**17  # for an estimate of tau; a longer series is averaged in blocks
RANK_CLASSES = 32
PIECES, SHORT_PIECES, SHORTEST_PIECE = 32, 512, 50
TAIL_PARTS = np.array([0.01, 0.03, 0.1, 0.9, 0.97, 0.99])
# Standard errors that a correlation must reach: at lag 1, and at the best of all other lags.
NEIGHBOUR_Z, ANY_LAG_Z = 3.0, 5.5
SCREENING_Z = 5.2  # a little less, for the noise that a quicker estimate adds
EVEN_GAP, EVEN_BY_CHANCE = 4, 1e-6  # single gaps are uneven even in a Sobol sequence
SUSPECT_CORRELATION = 0.3  # at lag 1 this counts however short the series is
AS_STRONG = 0.95  # of the strongest correlation; at a shorter lag, this much counts whatever chance allows
RARE = 0.05  # of the draws
SHORT_BLOCK = 8  # a faint but long memory shows far better in means of so many draws than in single ones
NEGLIGIBLE_TAU = 1.1  # the tests are conservative by more than this
# By Bartlett's formula, the squared autocorrelations that noise leaves after a chain has forgotten add up to about
# those before. A pattern that comes round k times leaves about k times as much.
MOST_ECHO = 10.0
MOST_ONE_WAY = 0.9  # share of the moves; a reversible chain goes down as often as up
# The means of a chain's pieces scatter as its tau says. Chance and the bias of a short piece stay within this factor.
MOST_SCATTER = 4.0
# Counts in a chain come in clusters, and tau is only estimated, with a relative error near 3.5/sqrt(n/tau).
MARGIN, ESTIMATION_MARGIN = 1.15, 7.0
# A walk with moves of size s stays about 2 (L/s)**2 steps in a tail that falls by a factor e over a length L.
LINGERING = 3.0
FEW_VISITS = 5


class Chain(NamedTuple):
    series: Array  # the draws, chain after chain
    interleaved: int  # the number of chains that took turns
    tau: float
    batches: int  # each statistic's own tau is measured on so many consecutive parts, if more than one
    calm: "Chain | None" = None  # if bad shards could explain part of tau: the chain without that part

    @property
    def effective_size(self) -> float:
        return len(self.series) / self.tau

    @property
    def safe_tau(self) -> float:
        return self.tau * (MARGIN + ESTIMATION_MARGIN / math.sqrt(self.effective_size))


class Order(NamedTuple):
    is_random: bool
    chain: Chain | None = None


class _Memory(NamedTuple):
    tau: float
    fades: bool


def find_order(draws: Array, ordered: Array) -> Order:
    if (draws == ordered).all() or (draws == ordered[::-1]).all():
        return Order(is_random=False)
    scores = _scores(draws, ordered)
    if not scores:
        return Order(is_random=True)
    lag, chain = _best_chain(draws, scores)
    if chain and is_spread_evenly(ordered):
        return Order(is_random=False)
    # Among rare events, a few coincidences are enough to make some lag stand out.
    is_rare = ordered[int(RARE * len(ordered))] == ordered[-1 - int(RARE * len(ordered))]
    return Order(not chain and (not lag or is_rare), chain)


def is_spread_evenly(ordered: Array) -> bool:
    """As quasi-random points are, and no chain is: neighbouring gaps are more alike than those of independent draws.

    Whatever the density, where an independent draw lies between those m places below and above it is Beta(m, m).
    """
    marks = ordered[::EVEN_GAP]
    below, x, above = marks[:-2:2], marks[1:-1:2], marks[2::2]
    off_centre = 2 * np.nan_to_num((x - below) / (above - below)) - 1
    return bool(chdtr(len(x), (2 * EVEN_GAP + 1) * off_centre @ off_centre) < EVEN_BY_CHANCE)


def _best_chain(draws: Array, scores: list[Array]) -> tuple[int, Chain | None]:
    """The lag that stands out, or 0; and the chain that the draws could be."""
    searched = [score[:LONGEST_SEARCHED] for score in scores]
    if not any(map(_any_lag_stands_out, searched)):  # a faint but long memory may still show in the pieces
        return 0, _as_chain(draws, scores, 1)
    correlations = np.array(list(map(_autocorrelation, searched)))
    strongest = correlations.max(axis=0)
    lag = _leading_lag(strongest, scores)
    chain = _as_chain(draws, scores, max(lag, 1))
    # Points that are spread evenly on purpose take turns too, but unlike chains they avoid each other.
    if chain and lag > 1 and correlations[:, :lag].min() < -_by_chance(strongest, lag, chain.tau):
        return lag, None
    return lag, chain


def own_tau(batch_means: Array, variance: Array | float, n: int) -> Array:
    """That of statistics of n draws. A chain may linger far longer in one place than its overall tau suggests."""
    return np.asarray(batch_means.var(axis=0, ddof=1) * (n / len(batch_means)) / np.maximum(variance, 1e-300))


def visit_length(series: Array, ordered: Array, x: Array, length: Array) -> Array:
    """The steps that a chain would stay beyond each x, where the tail falls by a factor e over `length`.

    In a heavy tail a random walk makes rare, long visits. A run that has had none cannot show how long.
    """
    return np.nan_to_num(LINGERING * (length / _tail_jumps(series, ordered, x)) ** 2)


def unsettled_mass(mass_below: Array, edge_tau: Array, tau: float, n: int) -> float:
    """The mass so deep in heavy tails that the chain may well not have been there. It shifts every other count."""
    tails = np.stack([mass_below, 1 - mass_below])
    rare = (edge_tau > tau) & (n * tails < FEW_VISITS * edge_tau) & (tails < 0.5)
    return float(tails[rare].max(initial=0.0))


def _tail_jumps(series: Array, ordered: Array, x: Array) -> Array:
    """The chain's root-mean-square move in the part of a tail that holds each x; inf if x is in no tail."""
    cuts = ordered[(TAIL_PARTS * len(ordered)).astype(np.intp)]
    part = np.searchsorted(cuts, series[:-1])
    squares, counts = (np.bincount(part, weights, len(cuts) + 1) for weights in (np.diff(series) ** 2, None))
    counts[len(cuts) // 2] = 0
    return np.asarray(np.where(counts > 0, np.sqrt(squares / counts), np.inf)[np.searchsorted(cuts, x)])


def _as_chain(draws: Array, scores: list[Array], interleaved: int) -> Chain | None:
    in_series = [chain_after_chain(score, interleaved) for score in scores]
    typical_tau = max(map(_typical_tau, in_series))
    if typical_tau <= NEGLIGIBLE_TAU:
        return None
    series = chain_after_chain(draws, interleaved)
    memories = [_memory(score) for score in in_series]
    courses = [series, *_pieces(series), *(_pieces(score).mean(axis=1) for score in scores)]
    if any(map(_runs_one_way, courses)) or not all(memory.fades for memory in memories):
        return None
    if interleaved > 1:  # the chains may also move together
        memories += map(_memory, scores)
    tau = max(typical_tau, *(memory.tau for memory in memories))
    chain = Chain(series, interleaved, min(tau, len(draws)), min(PIECES, len(draws)))
    if not any(_is_correlated(_pieces(score, SHORT_PIECES)) for score in in_series):  # it could be many bad shards
        return chain._replace(calm=chain._replace(tau=1.0, batches=1))
    if max(map(_tau_between_pieces, scores + in_series)) > MOST_SCATTER * typical_tau:
        return chain._replace(calm=chain._replace(tau=typical_tau, batches=1))
    return chain


def _scores(draws: Array, ordered: Array) -> list[Array]:
    """Normal scores of the ranks, which heavy tails cannot upset; and their size, since the sign may mix faster."""
    cuts = np.unique(ordered[np.arange(RANK_CLASSES) * len(ordered) // RANK_CLASSES])
    below = np.r_[np.searchsorted(ordered, cuts, side="right"), len(ordered)] / len(ordered)
    levels = ndtri(np.minimum((np.r_[0, below[:-1]] + below) / 2, 1 - 0.5 / len(ordered))).astype(np.float32)
    rank_class = np.zeros(len(draws), np.uint8)
    for cut in cuts:  # several times as fast as a binary search
        rank_class += draws > cut
    score = levels[rank_class]
    return [series for series in (score, np.abs(score)) if _varies(series)]


def _varies(score: Array) -> Array:
    return np.asarray(np.ptp(score, axis=-1) > 1e-6)


def _autocovariance(series: Array) -> Array:
    return autocovariance(series[None] - series.mean(dtype=np.float64))


def _autocorrelation(series: Array) -> Array:
    covariance = _autocovariance(series)
    return np.asarray(covariance / (covariance[0] or 1.0))


def _any_lag_stands_out(score: Array) -> bool:
    """By the circular autocovariance, which mixes up short and long lags but takes a fraction of the time."""
    length = 1 << (len(score) - 1).bit_length()
    spectrum = np.fft.rfft(score - score.mean(), length)
    covariance = np.fft.irfft(spectrum.real**2 + spectrum.imag**2, length)
    return bool(covariance[1:].max() > SCREENING_Z / math.sqrt(len(score)) * covariance[0])


def _leading_lag(correlation: Array, scores: list[Array]) -> int:
    """The number of chains that the draws would be, or 0 if no correlation stands out from noise."""
    noise = ANY_LAG_Z / math.sqrt(len(correlation))
    lag = int(correlation[1:].argmax()) + 1
    strongest = correlation[lag]
    if strongest <= noise:
        return 0
    if lag == 1:
        return 1
    # A shorter lag leads if it is comparable, and more than so many slow chains would show between them by chance.
    tau = max(_memory(chain_after_chain(score, lag)).tau for score in scores)
    chance = min(_by_chance(correlation, lag, tau), AS_STRONG * strongest)
    lag = int(np.argmax(correlation[1:] > max(noise, chance, strongest / 2))) + 1
    # Chains that take turns are unrelated to those in between, whereas a drift raises all short lags alike.
    takes_turns = lag > 1 and correlation[lag] - correlation[1:lag].mean() > noise
    return lag if takes_turns else 1


def _by_chance(correlation: Array, chains: int, tau: float) -> float:
    """The most correlation that so many unrelated chains would show between them, by Bartlett's formula."""
    sum_of_squares = 1 + max(tau - 1, 0.0) * correlation[chains]
    return ANY_LAG_Z * math.sqrt(sum_of_squares / len(correlation))


def chain_after_chain(draws: Array, chains: int) -> Array:
    if chains == 1:
        return draws
    padded = np.pad(draws, (0, -len(draws) % chains), constant_values=np.nan).reshape(-1, chains).T.ravel()
    return np.asarray(padded[~np.isnan(padded)])


def _pieces(series: Array, most: int = PIECES) -> Array:
    """One in each row. The few draws that are left over are dropped."""
    count = min(max(len(series) // SHORTEST_PIECE, 1), most)
    return series[: len(series) // count * count].reshape(count, -1)


def _is_correlated(pieces: Array) -> bool:
    """Are neighbours alike in the median piece, about that piece's own mean?"""
    pieces = pieces[_varies(pieces)]
    if not len(pieces):  # it moves only now and then
        return True
    # Von Neumann's ratio, because in a short series the autocovariance understates a strong correlation.
    neighbours = 1 - np.mean(np.diff(pieces) ** 2, axis=1) / (2 * pieces.var(axis=1, ddof=1))
    return bool(np.median(neighbours) > min(NEIGHBOUR_Z / math.sqrt(pieces.size), SUSPECT_CORRELATION))


def _typical_tau(score: Array) -> float:
    """That of the median piece, or 1 if it shows no correlation."""
    pieces = _pieces(score)
    scales = [pieces]
    if pieces.shape[1] >= 2 * SHORTEST_PIECE:
        scales.append(_block_means(pieces, SHORT_BLOCK))
    if not any(map(_is_correlated, scales)):
        return 1.0
    taus = [_memory(piece, LONGEST_SERIES // PIECES).tau if _varies(piece) else len(piece) for piece in pieces]
    return float(np.median(taus))


def _block_means(series: Array, block: int) -> Array:
    whole = series[..., : series.shape[-1] // block * block]
    return np.asarray(whole.reshape(*series.shape[:-1], -1, block).mean(axis=-1))


def _tau_between_pieces(score: Array) -> float:
    pieces = _pieces(score)
    return float(pieces.shape[1] * pieces.mean(axis=1).var() / score.var())


def _memory(score: Array, longest: int = LONGEST_SERIES) -> _Memory:
    """By Geyer's initial positive sequence: it lasts while sums of neighbouring autocovariances are positive."""
    block = -(-len(score) // longest)
    covariance = _autocovariance(_block_means(score, block))
    pairs = covariance[:-1:2] + covariance[1::2]
    within, after = np.split(covariance, [max(2 * int(np.argmax(np.r_[pairs, 0.0] <= 0)), 1)])
    tau = block * (2 * within.sum() - covariance[0]) / score.var(dtype=np.float64)
    return _Memory(float(tau), fades=bool(after @ after <= MOST_ECHO * (within @ within)))


def _runs_one_way(series: Array) -> bool:
    """Then it never forgets its direction, as in sorted pieces or strata."""
    ups = np.count_nonzero(series[1:] > series[:-1])
    downs = np.count_nonzero(series[1:] < series[:-1])
    moves = ups + downs
    return bool(max(ups, downs) > MOST_ONE_WAY * moves and abs(ups - downs) > ANY_LAG_Z * math.sqrt(moves))
