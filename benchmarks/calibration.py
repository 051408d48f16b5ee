"""How often `check` rejects right draws, and how often it catches wrong ones beside the Kolmogorov-Smirnov test.

    python benchmarks/calibration.py [RUNS]

The draws come from NumPy's generators and from plain Metropolis chains written here, never from the package.
"""

import math
import sys
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import signal, special, stats

from sampler_cli import Declined
from sampler_cli.arrays import Array
from sampler_cli.fit.verdict import judge
from sampler_cli.model import make_density
from sampler_cli.survey.distribution import Distribution

ALPHAS = (0.05, 0.01, 1e-3, 1e-4)
CHAINS_AT_ONCE = 200
GOLDEN_RATIO = (5**0.5 - 1) / 2

Draw = Callable[[Generator], Array]  # one sample, or one in each row

DENSITIES = {
    "normal": ("exp(-x**2/2)", {}),
    "cauchy": ("1/(1+x**2)", {}),
    "exponential": ("exp(-x)", {"domain": "0:"}),
    "arcsine": ("(x*(1-x))**-0.5", {"domain": "0:1"}),
    "two peaks": ("exp(-x**2/2)+0.1*exp(-(x-6)**2/2)", {}),
    "faint peak": ("exp(-x**2/2)+0.0002*exp(-(x-50)**2/2)", {}),
    "ripple": ("exp(-x**2/2)*(1+0.05*sin(20*x))", {}),
    "fine ripple": ("exp(-x**2/2)*(1+0.05*sin(1000*x))", {}),
    "deep ripple": ("1+cos(x)", {"domain": "0:1e4"}),
    "rippled masses": ("1+0.1*cos(k)", {"domain": "0:9999", "discrete": True}),
    "integers": ("1", {"domain": "0:1999999", "discrete": True}),
    "poisson": ("3**k/k!", {"domain": "0:", "discrete": True}),
    "zipf": ("k**-2", {"domain": "1:", "discrete": True}),
    "textbook": ("t**-3.5*exp(-1/(2*t))", {"domain": "0:"}),
    "textbook to 3": ("t**-3.5*exp(-1/(2*t))", {"domain": "0:3"}),
}
TEXTBOOK = stats.invgamma(2.5, scale=0.5)


@cache
def distribution(name: str) -> Distribution:
    formula, options = DENSITIES[name]
    return Distribution(make_density(formula, **options))


def autoregressive(rng: Generator, n: int, rho: float, chains: int = 1) -> Array:
    noise = rng.normal(size=(n // chains, chains))
    noise[1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=0).ravel()


def metropolis(rng: Generator, n: int, log_f: Callable[[Array], Array], x: Array, propose: Callable) -> Array:
    """One chain in each row. They start from exact draws, so every row is right."""
    rows, log = np.empty((n, len(x))), log_f(x)
    for row in rows:
        y = propose(x)
        log_y = log_f(y)
        moves = rng.exponential(size=len(x)) > log - log_y
        x, log = np.where(moves, y, x), np.where(moves, log_y, log)
        row[:] = x
    return np.ascontiguousarray(rows.T)


def random_walk(n: int, step: float, log_f: Callable[[Array], Array], start: Callable) -> Draw:
    return lambda rng: metropolis(rng, n, log_f, start(rng, CHAINS_AT_ONCE), lambda x: rng.normal(x, step))


def textbook_chain(n: int) -> Draw:
    def draw(rng: Generator) -> Array:
        start = TEXTBOOK.ppf(rng.random(CHAINS_AT_ONCE) * TEXTBOOK.cdf(3))
        return metropolis(rng, n, lambda t: -3.5 * np.log(t) - 0.5 / t, start, lambda t: 3 - 3 * rng.random(len(t)))

    return draw


def ensemble(steps: int, walkers: int) -> Draw:
    """The stretch move of Goodman and Weare on a normal, with the walkers interleaved as emcee writes them."""

    def draw(rng: Generator) -> Array:
        x = rng.normal(size=(CHAINS_AT_ONCE, 2, walkers // 2))
        rows = np.empty((CHAINS_AT_ONCE, steps, walkers))
        for step in range(steps):
            for half in (0, 1):
                own = x[:, half]
                other = np.take_along_axis(x[:, 1 - half], rng.integers(0, walkers // 2, own.shape), axis=1)
                y = other + (1 + rng.random(own.shape)) ** 2 / 2 * (own - other)
                x[:, half] = np.where(rng.exponential(size=own.shape) > (y**2 - own**2) / 2, y, own)
            rows[:, step] = x.reshape(CHAINS_AT_ONCE, walkers)
        return rows.reshape(CHAINS_AT_ONCE, -1)

    return draw


def in_a_row(rng: Generator, n: int, rho: float, chains: int) -> Array:
    return autoregressive(rng, n, rho, chains).reshape(-1, chains).T.ravel()


def rippled(rng: Generator, x: Array, wave: Callable[[Array], Array]) -> Array:
    """About half of the draws, kept in proportion to 1 + wave."""
    return x[2 * rng.random(len(x)) < 1 + wave(x)]


def golden(rng: Generator, n: int) -> Array:
    return special.ndtri((np.arange(n) * GOLDEN_RATIO + rng.random()) % 1)


def sobol(rng: Generator, n: int) -> Array:
    return special.ndtri(stats.qmc.Sobol(1, seed=rng).random_base2(math.ceil(math.log2(n)))[:n, 0] + 2.0**-32)


def sorted_pieces(rng: Generator, n: int) -> Array:
    return np.sort(rng.normal(size=(10, n // 10))).ravel()


def antithetic(rng: Generator, n: int) -> Array:
    return np.outer([1, -1], rng.normal(size=n // 2)).ravel()


def bad_shards(shards: int, bad: int, shift: float) -> Draw:
    def draw(rng: Generator) -> Array:
        x = rng.normal(size=(shards, 100_000 // shards))
        x[rng.choice(shards, bad, replace=False)] += shift
        return x.ravel()

    return draw


def halves(x: Array) -> Array:
    return x.astype("f2").astype("f8")


def two_digits(x: Array) -> Array:
    return np.array([float(f"{value:.2g}") for value in x])


def below(x: Array, limit: float) -> Array:
    return x[x < limit]


RIGHT: list[tuple[str, str, Draw]] = [
    *((f"normal, n = {n:,}", "normal", lambda rng, n=n: rng.normal(size=n)) for n in (20, 1000, 20_000)),
    ("Cauchy, n = 1,000", "cauchy", lambda rng: rng.standard_cauchy(1000)),
    ("two poles, float32, n = 1,000", "arcsine", lambda rng: rng.beta(0.5, 0.5, 1000).astype("f4").astype("f8")),
    ("normal, whole numbers, n = 1,000", "normal", lambda rng: rng.normal(size=1000).round()),
    ("exponential, 2 digits, n = 1,000", "exponential", lambda rng: two_digits(rng.exponential(size=1000))),
    ("normal, float16, n = 10,000", "normal", lambda rng: halves(rng.normal(size=10_000))),
    ("1 + cos x, n = 1,000", "deep ripple", lambda rng: rippled(rng, rng.uniform(0, 1e4, 2000), np.cos)),
    (
        "1 + cos x, whole numbers, n = 1,000",
        "deep ripple",
        lambda rng: rippled(rng, rng.uniform(0, 1e4, 2000), np.cos).round(),
    ),
    (
        "masses 1 + 0.1 cos k, n = 1,000",
        "rippled masses",
        lambda rng: rippled(rng, rng.integers(0, 10_000, 2000) * 1.0, lambda k: 0.1 * np.cos(k)),
    ),
    ("2 million integers, n = 1,000", "integers", lambda rng: rng.integers(0, 2_000_000, 1000) * 1.0),
    ("golden-ratio order, n = 1,000", "normal", lambda rng: golden(rng, 1000)),
    ("10 sorted pieces, n = 1,000", "normal", lambda rng: sorted_pieces(rng, 1000)),
    ("antithetic halves, n = 2,000", "normal", lambda rng: antithetic(rng, 2000)),
    ("Poisson, n = 20", "poisson", lambda rng: rng.poisson(3, 20) * 1.0),
    ("Zipf, n = 1,000", "zipf", lambda rng: rng.zipf(2, 1000) * 1.0),
    *(
        (
            f"AR(1) {rho}, {chains} chain(s), n = {n:,}",
            "normal",
            lambda rng, a=(n, rho, chains): autoregressive(rng, *a),
        )
        for n, rho, chains in [
            (30, 0.5, 1),
            (30, 0.9, 1),
            (100, 0.9, 1),
            (1000, 0.1, 1),
            (1000, 0.9, 1),
            (1000, 0.99, 4),
            (10_000, 0.9, 8),
            (10_000, 0.5, 2000),
        ]
    ),
    ("AR(1) 0.9, 4 chains in a row, n = 10,000", "normal", lambda rng: in_a_row(rng, 10_000, 0.9, 4)),
    ("AR(1) -0.5, 4 chains in a row, n = 4,000", "normal", lambda rng: in_a_row(rng, 4000, -0.5, 4)),
    (
        "a tenth of the variance AR(1) 0.99, n = 10,000",
        "normal",
        lambda rng: 0.9**0.5 * rng.normal(size=10_000) + 0.1**0.5 * autoregressive(rng, 10_000, 0.99),
    ),
    ("stretch move, 32 walkers, n = 16,000", "normal", ensemble(500, 32)),
    (
        "sticky chain on 2 million integers, n = 10,000",
        "integers",
        lambda rng: np.repeat(rng.integers(0, 2_000_000, 1000) * 1.0, rng.geometric(0.1, 1000)),
    ),
    (
        "random walk, normal, n = 10,000",
        "normal",
        random_walk(10_000, 0.5, lambda x: -(x**2) / 2, Generator.standard_normal),
    ),
    (
        "sticky walk, normal, n = 10,000",
        "normal",
        random_walk(10_000, 30, lambda x: -(x**2) / 2, Generator.standard_normal),
    ),
    (
        "random walk, exponential, n = 10,000",
        "exponential",
        random_walk(10_000, 1, lambda x: np.where(x > 0, -x, -np.inf), Generator.standard_exponential),
    ),
    (
        "random walk, Cauchy, n = 10,000",
        "cauchy",
        random_walk(10_000, 3, lambda x: -np.log1p(x**2), Generator.standard_cauchy),
    ),
    (
        "random walk, two peaks, n = 10,000",
        "two peaks",
        random_walk(
            10_000,
            1.5,
            lambda x: np.logaddexp(-(x**2) / 2, np.log(0.1) - (x - 6) ** 2 / 2),
            lambda rng, n: rng.normal(6.0 * (rng.random(n) < 1 / 11)),
        ),
    ),
    ("textbook chain on 0:3, n = 10,000", "textbook to 3", textbook_chain(10_000)),
]
WRONG: list[tuple[str, str, Draw, Callable[[Array], Array] | None]] = [
    ("cut at 3", "textbook", lambda rng: below(0.5 / rng.gamma(2.5, size=100_000), 3), TEXTBOOK.cdf),
    ("textbook chain, cut at 3", "textbook", textbook_chain(100_000), None),
    ("normal cut at 3.5", "normal", lambda rng: below(rng.normal(size=100_000), 3.5), stats.norm.cdf),
    (
        "far peak of 0.02% lost",
        "faint peak",
        lambda rng: rng.normal(size=100_000),
        lambda x: stats.norm.cdf(x) / 1.0002,
    ),
    ("shift of 0.02 sd", "normal", lambda rng: rng.normal(0.02, size=100_000), stats.norm.cdf),
    ("sd 1.5% too large", "normal", lambda rng: rng.normal(0, 1.015, 100_000), stats.norm.cdf),
    ("one draw at 12 sd", "normal", lambda rng: np.r_[rng.normal(size=99_999), 12], stats.norm.cdf),
    ("ripple of 5% lost", "ripple", lambda rng: rng.normal(size=100_000), lambda x: distribution("ripple").cdf(x)),
    ("ripple of 5% lost, wavelength 0.006", "fine ripple", lambda rng: rng.normal(size=100_000), stats.norm.cdf),
    ("ripple of 10% lost from masses", "rippled masses", lambda rng: rng.integers(0, 10_000, 100_000) * 1.0, None),
    ("only multiples of 7", "integers", lambda rng: rng.integers(0, 285_715, 100_000) * 7.0, None),
    *(
        (f"{bad} shard(s) in {shards} off by {shift} sd", "normal", bad_shards(shards, bad, shift), stats.norm.cdf)
        for shards, bad, shift in [(2, 1, 0.1), (10, 1, 0.3), (100, 1, 2), (100, 20, 0.5)]
    ),
    ("drift of 0.1 sd", "normal", lambda rng: rng.normal(np.linspace(0, 0.1, 100_000)), stats.norm.cdf),
    *(
        (f"sd 2% too large, {label}", "normal", lambda rng, f=order: 1.02 * f(rng, 100_000), stats.norm.cdf)
        for label, order in [("Sobol", sobol), ("golden ratio", golden), ("10 sorted pieces", sorted_pieces)]
    ),
    ("shift of 0.02 sd, float16", "normal", lambda rng: halves(rng.normal(0.02, size=100_000)), None),
    ("AR(1) 0.9, shift of 0.1 sd", "normal", lambda rng: autoregressive(rng, 100_000, 0.9) + 0.1, None),
    ("Poisson, mean 3.04 for 3", "poisson", lambda rng: rng.poisson(3.04, 100_000) * 1.0, None),
]


def samples(draw: Draw, runs: int) -> Iterator[Array]:
    rng = np.random.default_rng(1)
    while runs:
        batch = np.atleast_2d(draw(rng))[:runs]
        runs -= len(batch)
        yield from batch


def p_value(x: Array, name: str, alpha: float) -> float:
    """NaN if declined."""
    try:
        return judge(x, distribution(name), alpha).p_value
    except Declined:
        return np.nan


def main(runs: int) -> None:
    print(f"| Right draws, {runs:,} runs |", *(f"p <= {alpha:g} |" for alpha in ALPHAS), "Declined |")
    print("|---" * (len(ALPHAS) + 2) + "|")
    for label, name, draw in RIGHT:
        p = np.array([p_value(x, name, max(ALPHAS)) for x in samples(draw, runs)])
        print(f"| {label} |", *(f"{np.sum(p <= alpha)} |" for alpha in ALPHAS), f"{np.isnan(p).sum()} |", flush=True)
    runs = max(runs // 10, 1)
    print(f"\n| Wrong draws, n = 100,000, {runs} runs | Caught at 1e-4 | Declined | By Kolmogorov-Smirnov |")
    print("|---" * 4 + "|")
    for label, name, draw, cdf in WRONG:
        p = np.array(
            [
                (p_value(x, name, 1e-4), stats.kstest(x, cdf, method="asymp").pvalue if cdf else 1)
                for x in samples(draw, runs)
            ]
        )
        ours, theirs = np.sum(p <= 1e-4, axis=0)
        print(f"| {label} | {ours} | {np.isnan(p).sum()} | {theirs if cdf else 'does not apply'} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
