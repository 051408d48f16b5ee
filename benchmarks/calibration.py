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

from sampler_cli import Declined, RatioOfUniforms
from sampler_cli.arrays import Array
from sampler_cli.fit.joint import judge_rows
from sampler_cli.fit.single import judge
from sampler_cli.model import make_density
from sampler_cli.survey.distribution import Distribution

ALPHAS = (0.05, 0.01, 1e-3, 1e-4)
CHAINS_AT_ONCE = 200
GOLDEN_RATIO = (5**0.5 - 1) / 2

Draw = Callable[[Generator], Array]  # one sample, or several along a first axis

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
JOINT_DENSITIES = {
    "correlated": ("exp(-(x**2-x*y+y**2)/1.5)", {}),
    "disc": ("x**2+y**2 < 1", {}),
    "bivariate cauchy": ("(1+x**2+y**2)**-1.5", {}),
    "far peak": ("exp(-(x**2+y**2)/2)+0.005*exp(-((x-100)**2+(y-100)**2)/2)", {}),
    "ring": ("(x**2+y**2)**8*exp(-x**2-y**2)", {}),
    "ring and peak": ("(x**2+y**2)**8*exp(-x**2-y**2)/8!+0.05*exp(-10*(x**2+y**2))", {}),
    "counts": ("x**(k+2)*exp(-2*x)/k!", {"vars": "x,k", "integers": "k", "domain": ["x=0:", "k=0:"]}),
    "inputs": ("exp(-x**2/2-y)", {"vars": "x,y,z", "domain": ["y=0:", "z=0:1"]}),
    "3 normals": ("exp(-(x**2+y**2+z**2)/2)", {"vars": "x,y,z"}),
    "20 normals": (f"exp(-({'+'.join(f'x{i}**2' for i in range(20))})/2)", {"vars": [f"x{i}" for i in range(20)]}),
}
TEXTBOOK = stats.invgamma(2.5, scale=0.5)


@cache
def distribution(name: str) -> Distribution:
    formula, options = DENSITIES[name]
    return Distribution(make_density(formula, **options))


@cache
def sampler(name: str) -> RatioOfUniforms:
    formula, options = JOINT_DENSITIES[name]
    return RatioOfUniforms(formula, **{"vars": "x,y"} | options)


def autoregressive(rng: Generator, n: int, rho: float, chains: int = 1) -> Array:
    noise = rng.normal(size=(n // chains, chains))
    noise[1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=0).ravel()


def metropolis(rng: Generator, n: int, log_f: Callable[[Array], Array], x: Array, propose: Callable) -> Array:
    """One chain in each row. They start from exact draws, so every row is right."""
    rows, log = np.empty((n, len(x)), x.dtype), log_f(x)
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


def correlated(rng: Generator, n: int, rho: float = 0.5, size: int = 2) -> Array:
    """Normals whose correlation falls by a factor rho from each column to the next."""
    return autoregressive(rng, n * size, rho, chains=n).reshape(size, n).T


def joint_chains(rng: Generator, n: int, rho: float, chains: int, correlation: float = 0.5) -> Array:
    x, noise = (autoregressive(rng, n, rho, chains) for _ in range(2))
    return np.c_[x, correlation * x + math.sqrt(1 - correlation**2) * noise]


def joint_walk(n: int, step: float, log_f: Callable[[Array], Array], start: Callable) -> Draw:
    """The two columns walk as one complex number."""

    def draw(rng: Generator) -> Array:
        x = start(rng, CHAINS_AT_ONCE) @ [1, 1j]
        z = metropolis(rng, n, log_f, x, lambda z: z + rng.normal(0, step, (len(z), 2)) @ [1, 1j])
        return np.stack([z.real, z.imag], axis=-1)

    return draw


def student(rng: Generator, n: int, degrees: float, rho: float = 0.0) -> Array:
    return correlated(rng, n, rho) / np.sqrt(rng.chisquare(degrees, (n, 1)) / degrees)


def disc(rng: Generator, n: int, hole: float = 0.0) -> Array:
    z = np.sqrt(rng.uniform(hole**2, 1, n)) * np.exp(2j * np.pi * rng.random(n))
    return np.c_[z.real, z.imag]


def ring(rng: Generator, n: int) -> Array:
    z = np.sqrt(rng.gamma(9, size=n)) * np.exp(2j * np.pi * rng.random(n))
    return np.c_[z.real, z.imag]


def counts(rng: Generator, n: int) -> Array:
    rate = rng.gamma(3, size=n)
    return np.c_[rate, rng.poisson(rate)]


def inputs(rng: Generator, n: int) -> Array:
    return np.c_[rng.normal(size=n), rng.exponential(size=n), rng.random(n)]


def joint_sobol(rng: Generator, n: int, size: int) -> Array:
    return special.ndtri(stats.qmc.Sobol(size, seed=rng).random_base2(math.ceil(math.log2(n)))[:n] + 2.0**-32)


def shuffled(rng: Generator, rows: Array) -> Array:
    return np.c_[rows[:, :-1], rng.permutation(rows[:, -1])]


def parity(rng: Generator, n: int, size: int, share: float) -> Array:
    """In a share of the rows, the signs of the first two columns decide that of the last."""
    rows = rng.normal(size=(n, size))
    tied = rng.random(n) < share
    rows[tied, -1] = np.copysign(rows[:, -1], rows[:, 0] * rows[:, 1])[tied]
    return rows


def one_pair(rng: Generator, n: int, size: int, rho: float) -> Array:
    return np.c_[rng.normal(size=(n, size - 2)), correlated(rng, n, rho)]


def student_copula(rng: Generator, n: int, degrees: float) -> Array:
    return special.ndtri(special.stdtr(degrees, student(rng, n, degrees, 0.505)))


JOINT_RIGHT: list[tuple[str, str, Draw]] = [
    *((f"correlated, n = {n:,}", "correlated", lambda rng, n=n: correlated(rng, n)) for n in (40, 1000)),
    ("correlated, whole numbers, n = 1,000", "correlated", lambda rng: correlated(rng, 1000).round()),
    ("correlated, float16, n = 3,000", "correlated", lambda rng: halves(correlated(rng, 3000))),
    ("disc, 2 decimals, n = 1,000", "disc", lambda rng: disc(rng, 1000).round(2)),
    ("bivariate Cauchy, n = 1,000", "bivariate cauchy", lambda rng: student(rng, 1000, 1)),
    ("a rate and its count, n = 1,000", "counts", lambda rng: counts(rng, 1000)),
    ("3 independent inputs, n = 1,000", "inputs", lambda rng: inputs(rng, 1000)),
    ("3 normals, Sobol, n = 1,024", "3 normals", lambda rng: joint_sobol(rng, 1024, 3)),
    ("AR(1) 0.9, 8 chains, n = 10,000", "correlated", lambda rng: joint_chains(rng, 10_000, 0.9, 8)),
    (
        "random walk, ring, n = 10,000",
        "ring",
        joint_walk(10_000, 1.5, lambda z: 16 * np.log(abs(z)) - abs(z) ** 2, ring),
    ),
    (
        "random walk, bivariate Cauchy, n = 10,000",
        "bivariate cauchy",
        joint_walk(10_000, 3, lambda z: -1.5 * np.log1p(abs(z) ** 2), lambda rng, n: student(rng, n, 1)),
    ),
]
JOINT_WRONG: list[tuple[str, str, Draw]] = [
    ("far peak of 0.5% lost", "far peak", lambda rng: rng.normal(size=(10_000, 2))),
    ("AR(1) 0.3, far peak of 0.5% lost", "far peak", lambda rng: joint_chains(rng, 10_000, 0.3, 4, 0.0)),
    ("peak of 0.5% lost, inside a ring", "ring and peak", lambda rng: ring(rng, 10_000)),
    ("a shuffled column", "counts", lambda rng: shuffled(rng, counts(rng, 10_000))),
    ("correlation 0.55 for 0.5", "correlated", lambda rng: correlated(rng, 10_000, 0.55)),
    ("t copula (5 degrees), equal correlation", "correlated", lambda rng: student_copula(rng, 10_000, 5)),
    ("correlation 0.08 for none", "3 normals", lambda rng: one_pair(rng, 10_000, 3, 0.08)),
    ("correlation 0.1 in one pair of 20 columns", "20 normals", lambda rng: one_pair(rng, 10_000, 20, 0.1)),
    ("XOR of three signs in 20% of the rows", "3 normals", lambda rng: parity(rng, 10_000, 3, 0.2)),
    ("the same in 30%, among 20 columns", "20 normals", lambda rng: parity(rng, 10_000, 20, 0.3)),
    ("cut at x + y = 4.5", "correlated", lambda rng: (rows := correlated(rng, 10_000))[rows.sum(axis=1) < 4.5]),
    ("sd 4% too large, Sobol", "3 normals", lambda rng: 1.04 * joint_sobol(rng, 10_000, 3)),
    ("swapped columns", "inputs", lambda rng: inputs(rng, 10_000)[:, [0, 2, 1]]),
    ("a disc with a hole of radius 0.1", "disc", lambda rng: disc(rng, 10_000, 0.1)),
    ("one row at (8, -8)", "correlated", lambda rng: np.r_[correlated(rng, 9999), [[8, -8]]]),
    ("AR(1) 0.5, correlation 0.6 for 0.5", "correlated", lambda rng: joint_chains(rng, 10_000, 0.5, 4, 0.6)),
]


def samples(draw: Draw, runs: int, dimensions: int) -> Iterator[Array]:
    rng = np.random.default_rng(1)
    while runs:
        drawn = draw(rng)
        batch = drawn[:runs] if drawn.ndim > dimensions else [drawn]
        runs -= len(batch)
        yield from batch


def p_value(x: Array, name: str, alpha: float) -> float:
    """NaN if declined."""
    try:
        if name in JOINT_DENSITIES:
            return judge_rows(list(x.T), sampler(name), alpha).p_value
        return judge(x, distribution(name), alpha).p_value
    except Declined:
        return np.nan


def print_header(*titles: str) -> None:
    print("\n|", " | ".join(titles), "|")
    print("|---" * len(titles) + "|")


def false_alarms(title: str, kinds: list[tuple[str, str, Draw]], runs: int, dimensions: int) -> None:
    print_header(f"{title}, {runs:,} runs", *(f"p <= {alpha:g}" for alpha in ALPHAS), "Declined")
    for label, name, draw in kinds:
        p = np.array([p_value(x, name, max(ALPHAS)) for x in samples(draw, runs, dimensions)])
        print(f"| {label} |", *(f"{np.sum(p <= alpha)} |" for alpha in ALPHAS), f"{np.isnan(p).sum()} |", flush=True)


def power(runs: int) -> None:
    print_header(f"Wrong draws, n = 100,000, {runs} runs", "Caught at 1e-4", "Declined", "By Kolmogorov-Smirnov")
    for label, name, draw, cdf in WRONG:
        p = np.array(
            [
                (p_value(x, name, 1e-4), stats.kstest(x, cdf, method="asymp").pvalue if cdf else 1)
                for x in samples(draw, runs, 1)
            ]
        )
        ours, theirs = np.sum(p <= 1e-4, axis=0)
        print(f"| {label} | {ours} | {np.isnan(p).sum()} | {theirs if cdf else 'does not apply'} |", flush=True)


def joint_power(runs: int) -> None:
    print_header(f"Wrong rows, n = 10,000, {runs} runs", "Caught at 1e-4", "Declined")
    for label, name, draw in JOINT_WRONG:
        p = np.array([p_value(rows, name, 1e-4) for rows in samples(draw, runs, 2)])
        print(f"| {label} | {np.sum(p <= 1e-4)} | {np.isnan(p).sum()} |", flush=True)


def main(runs: int) -> None:
    """Wrong draws take longer and get a tenth of the runs."""
    false_alarms("Right draws", RIGHT, runs, 1)
    power(max(runs // 10, 1))
    false_alarms("Right rows", JOINT_RIGHT, runs, 2)
    joint_power(max(runs // 10, 1))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
