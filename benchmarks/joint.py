"""Exact draws in several variables, beside rusampling, in turn on one core. Prints a Markdown table of medians.

The peer needs Python 3.12; without it, only our side is timed. It is given a point inside the support to start from.
Its rows count as right if they pass `check`.

python benchmarks/joint.py [WORD ...]     only the rows whose names hold one of these words
"""

import signal
import statistics
import sys
import time
import warnings
from contextlib import redirect_stdout
from functools import partial

import numpy as np

from sampler_cli import RatioOfUniforms, SamplerError, check

try:
    from rusampling import Ru
except ImportError:
    Ru = None

ROWS, PEER_ROWS, TURNS = 10**6, 10**5, 5
PATIENCE = 10  # seconds, for the peer's set-up and first rows


def log_where(inside, density):
    return np.log(np.where(inside, density, 0.0))


def length(*columns):
    return np.sqrt(sum(column * column for column in columns))


# Our formula, variables and domain; the peer's log density of columns, and its start.
TARGETS = {
    "banana": (
        "exp(-x^2/200-(y+0.03*x^2-3)^2/2)",
        "x,y",
        None,
        lambda x, y: -x * x / 200 - (y + 0.03 * x * x - 3) ** 2 / 2,
        [1, 2],
    ),
    "correlated normal": (
        "exp(-(x^2-1.8*x*y+y^2)/0.38)",
        "x,y",
        None,
        lambda x, y: -(x * x - 1.8 * x * y + y * y) / 0.38,
        [0.1, 0.2],
    ),
    "Student's t in 2": (
        "(1+(x^2-x*y+y^2)/5)^-3.5",
        "x,y",
        None,
        lambda x, y: -3.5 * np.log1p((x * x - x * y + y * y) / 5),
        [0.1, 0.2],
    ),
    "normal-gamma": (
        "t^2.5*exp(-2*t-2*t*(m-1)^2)",
        "m,t",
        "t=0:",
        lambda m, t: np.where(t > 0, 2.5 * np.log(t) - 2 * t * (1 + (m - 1) ** 2), -np.inf),
        [1.1, 1],
    ),
    "Dirichlet": (
        "x^2*y*(1-x-y)^3*(x+y<1)",
        "x,y",
        ["x=0:", "y=0:"],
        lambda x, y: log_where((x > 0) & (y > 0) & (x + y < 1), x * x * y * (1 - x - y) ** 3),
        [0.3, 0.2],
    ),
    "disc": ("x^2+y^2<1", "x,y", None, lambda x, y: log_where(x * x + y * y < 1, 1.0), [0.1, 0.2]),
    "ring": ("exp(-(x^2+y^2-25)^2/2)", "x,y", None, lambda x, y: -((x * x + y * y - 25) ** 2) / 2, [3, 4.1]),
    "Dalitz plot": (
        "(1/((s-0.6)^2+0.0133)+0.3/((t-0.79)^2+0.002))*(s*t*(3.5-s-t)>0.4)",
        "s,t",
        ["s=0:", "t=0:"],
        lambda s, t: log_where(
            (s > 0) & (t > 0) & (s * t * (3.5 - s - t) > 0.4),
            1 / ((s - 0.6) ** 2 + 0.0133) + 0.3 / ((t - 0.79) ** 2 + 0.002),
        ),
        [0.7, 0.9],
    ),
    "Plummer sphere": (
        "r^2*v^2*(1/sqrt(1+r^2)-v^2/2)^3.5",
        "r,v",
        ["r=0:", "v=0:"],
        lambda r, v: log_where((r > 0) & (v > 0), (r * v) ** 2 * np.maximum(1 / length(1, r) - v * v / 2, 0) ** 3.5),
        [1, 0.5],
    ),
    "two peaks": (
        "exp(-(x^2+y^2)/2)+4*exp(-2*((x-9)^2+y^2))",
        "x,y",
        None,
        lambda x, y: np.logaddexp(-(x * x + y * y) / 2, np.log(4) - 2 * ((x - 9) ** 2 + y * y)),
        [0.1, 0.2],
    ),
    "poles on edges": (
        "(x*y*(1-x-y))^-0.5*(x+y<1)",
        "x,y",
        ["x=0:", "y=0:"],
        lambda x, y: log_where((x > 0) & (y > 0) & (x + y < 1), (x * y * (1 - x - y)) ** -0.5),
        [0.3, 0.2],
    ),
    "1s orbital": ("exp(-2*sqrt(x^2+y^2+z^2))", "x,y,z", None, lambda *x: -2 * length(*x), [0.1, 0.2, 0.3]),
    "3d orbital": (
        "(2*z^2-x^2-y^2)^2*exp(-2*sqrt(x^2+y^2+z^2)/3)",
        "x,y,z",
        None,
        lambda x, y, z: np.log((2 * z * z - x * x - y * y) ** 2) - 2 * length(x, y, z) / 3,
        [0.1, 0.2, 5],
    ),
    "Student's t in 3": (
        "(1+(x^2+y^2+z^2)/5)^-4",
        "x,y,z",
        None,
        lambda x, y, z: -4 * np.log1p((x * x + y * y + z * z) / 5),
        [0.1, 0.2, 0.3],
    ),
    "Hernquist cusp": (
        "r=sqrt(x^2+y^2+z^2); 1/(r*(1+r)^3)",
        "x,y,z",
        None,
        lambda *x: -np.log((r := length(*x)) * (1 + r) ** 3),
        [0.1, 0.2, 0.3],
    ),
    "ball in 4": ("a^2+b^2+c^2+d^2<1", "a,b,c,d", None, lambda *x: log_where(length(*x) < 1, 1.0), [0.1] * 4),
    "exponential in 4": ("exp(-sqrt(a^2+b^2+c^2+d^2))", "a,b,c,d", None, lambda *x: -length(*x), [0.1] * 4),
    "five independent": (
        "prod(x^1.5*exp(-x))",
        "x[5]",
        "x=0:",
        lambda *x: sum(np.where(each > 0, 1.5 * np.log(each) - each, -np.inf) for each in x),
        [1.0] * 5,
    ),
}


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def give_up(*_):
    raise TimeoutError


def peer_for(request, log_density, start):
    """Its drawing function, or why it has none."""
    if Ru is None:
        return "not run"
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    try:
        peer = Ru(lambda x: log_density(*np.atleast_2d(x).T), d=len(start), ics=np.array(start, float))
        draw = partial(Ru.rvs_detail, peer, n=PEER_ROWS)  # its `rvs` works only once
        rows = draw()["rvs"]
    except TimeoutError:
        return "stalls"
    except Exception:  # whatever else the peer raises counts as its refusal
        return "fails"
    finally:
        signal.alarm(0)
    try:
        return draw if check(rows, alpha=1e-6, **request).fits else "wrong"
    except SamplerError:
        return "wrong"


def row(name):
    """Its text, and the ratio if the peer is right."""
    formula, names, domain, log_density, start = TARGETS[name]
    request = {"density": formula, "vars": names, "domain": domain}
    set_up, sampler = timed(lambda: RatioOfUniforms(**request))
    with redirect_stdout(sys.stderr):  # the peer prints its warnings
        peer = peer_for(request, log_density, start)
    ours, theirs = [], []
    for _ in range(TURNS):
        ours.append(timed(partial(sampler.sample, ROWS, jobs=1))[0] / ROWS)
        if callable(peer):
            theirs.append(timed(peer)[0] / PEER_ROWS)
    text = f"| {name} | {len(start)} | {set_up:.2f} s | {statistics.median(ours) * 1e9:.0f} ns |"
    if not theirs:
        return f"{text} {peer} | |", None
    ratio = statistics.median(np.divide(theirs, ours))
    return f"{text} {statistics.median(theirs) * 1e9:,.0f} ns | {ratio:.1f} |", ratio


def independent_columns():
    """The time for unlike independent variables together, over that for each alone."""
    factors = {"a": "dnorm(a)", "b": "dexp(b)", "c": "dgamma(c,3)", "d": "dcauchy(d)", "g": "dbeta(g,2,3)"}
    together = RatioOfUniforms("*".join(factors.values()), vars=list(factors))
    apart = [RatioOfUniforms(factor) for factor in factors.values()]
    return statistics.median(
        timed(lambda: together.sample(ROWS, jobs=1))[0]
        / timed(lambda: [each.sample(ROWS, jobs=1) for each in apart])[0]
        for _ in range(2 * TURNS + 1)
    )


def main():
    warnings.simplefilter("ignore")  # the peer's log densities divide by zero outside their supports
    RatioOfUniforms("x^2+y^2<1", vars="x,y")  # so that no row pays for the imports
    print("| Target | Variables | Our set-up | Ours, a row | rusampling, a row | Times as fast |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name in TARGETS:
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            text, ratio = row(name)
            print(text, flush=True)
            ratios += [ratio] if ratio else []
    if ratios:
        print(
            f"\nWhere the peer is right, the median is {statistics.median(ratios):.1f} and the least {min(ratios):.1f}."
        )
    print(f"Five unlike independent variables take {independent_columns():.2f} times as long together as apart.")


if __name__ == "__main__":
    main()
