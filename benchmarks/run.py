"""Time each feature beside its fastest peer, in turn within one run. Prints a Markdown table of medians.

python benchmarks/run.py [WORD ...]     only the rows whose names hold one of these words
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import peers
from scipy import special, stats

from sampler_cli import BoxMuller, Inversion, RatioOfUniforms

SAMPLER = str(Path(sys.executable).with_name("sampler"))
PEERS = (sys.executable, peers.__file__)
MANY = 2 * 10**7
FIFTH_POWER = ("--density", "exp(-abs(x)**5/2)")
SCHOOLS = "-mu**2/50-log(1+tau**2/25)" + "".join(
    f"-z{i}**2/2-({y}-mu-tau*z{i})**2/{2 * s * s}"
    for i, (y, s) in enumerate(zip(peers.EFFECTS, peers.ERRORS, strict=True))
)
CHAINS = {
    "banana": ("--log-density", "-x**2/200-(y+0.03*x**2-3)**2/2", "--vars", "x,y"),
    "eight-schools": ("--log-density", SCHOOLS, "--vars", "mu,tau,z0,z1,z2,z3,z4,z5,z6,z7", "--domain", "tau=0:"),
}
KNOTS = np.linspace(0, 10, 200)
HEIGHTS = 1 + np.sin(KNOTS) ** 2

# Our request; the peer's function, and its hints.
DENSITIES = {
    "smooth": ({"density": FIFTH_POWER[1]}, peers.fifth_power, {}),
    "pole": (
        {"density": "x**-0.5*exp(-x)", "domain": "0:"},
        lambda x: x**-0.5 * math.exp(-x),
        {"domain": (1e-20, 50), "center": 1},
    ),
    "heavy tail": ({"density": "1/(1+x**2)"}, lambda x: 1 / (1 + x * x), {}),
    "ten peaks": (
        {"density": "+".join(f"exp(-(x-{4 * i})**2)" for i in range(10))},
        lambda x: sum(math.exp(-((x - 4 * i) ** 2)) for i in range(10)),
        {"domain": (-6, 42), "center": 16},
    ),
    "Bessel": (
        {"density": "x*exp(-(x**2+9)/2)*i0(3*x)", "domain": "0:"},
        lambda x: x * math.exp(-((x - 3) ** 2) / 2) * special.i0e(3 * x),
        {"domain": (0, 12), "center": 3},
    ),
    "table": ({"table": (KNOTS, HEIGHTS)}, lambda x: np.interp(x, KNOTS, HEIGHTS), {"domain": (0, 10), "center": 5}),
}
# Our request; the peer's table of weights, which has to stop somewhere.
MASS_FUNCTIONS = {
    "Poisson(20)": ({"density": "20**k/k!"}, stats.poisson(20).pmf(np.arange(80))),
    "Poisson(1e6)": ({"density": "1e6**k/k!"}, stats.poisson(1e6).pmf(np.arange(993_000, 1_007_000))),
    "Zipf": ({"density": "k**-2", "domain": "1:"}, np.arange(1.0, 10**5) ** -2),
}


def process(*command):
    """Runs it, and returns its peak memory in MB. A small go-between keeps our own memory out of that figure."""
    go_between = (
        "import os, sys, time; start = time.perf_counter()\n"
        "_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)\n"
        "print(time.perf_counter() - start, usage.ru_maxrss / 1024, file=sys.stderr); sys.exit(status != 0)"
    )

    def run():
        for old in Path().glob("out.*"):  # deleting a large file is no part of the work
            old.unlink()
        done = subprocess.run([sys.executable, "-Sc", go_between, *command], capture_output=True, check=True)
        return tuple(map(float, done.stderr.split()[-2:]))

    return run


def call(function, *args, times=1, **options):
    def run():
        start = time.perf_counter()
        for _ in range(times):
            function(*args, **options)
        return (time.perf_counter() - start) / times, None

    return run


def sampler(*args, n=None, to="out.npy"):
    return process(
        SAMPLER,
        *args,
        *(("-n", n, "--seed", "1", "-o", to, "--format", "csv" if to.endswith("csv") else "npy") if n else ()),
    )


def api_rows():
    """Each row: its name, ours, the peer's name, the peer, and the number of turns."""
    for kind, (request, pdf, hints) in DENSITIES.items():
        peer = peers.polynomial_inversion(pdf, **hints)
        for method in (RatioOfUniforms, Inversion):
            draw = method(**request).sample
            for jobs in (1, 2):
                name = f"`{method.__name__}.sample(2e7)`, {kind}, {jobs} core{'s' * (jobs - 1)}"
                yield name, call(draw, MANY, jobs=jobs), "SciPy PINV", call(peer.rvs, MANY), 5
    for kind, (request, weights) in MASS_FUNCTIONS.items():
        ours = call(RatioOfUniforms(**request, discrete=True).sample, MANY, jobs=2)
        yield (
            f"`RatioOfUniforms.sample(2e7)`, {kind}, 2 cores",
            ours,
            "SciPy alias urn",
            call(peers.alias_urn(weights).rvs, MANY),
            5,
        )
    normal = call(np.random.default_rng(1).standard_normal, MANY)
    for jobs in (1, 2):
        yield (
            f"`BoxMuller.sample(2e7)`, {jobs} core{'s' * (jobs - 1)}",
            call(BoxMuller().sample, MANY, jobs=jobs),
            "NumPy",
            normal,
            7,
        )
    draw, peer = RatioOfUniforms(FIFTH_POWER[1]).sample, peers.polynomial_inversion(peers.fifth_power)
    for n, times in ((100, 10_000), (1000, 1000), (10**6, 10), (10**8, 1)):
        name = f"`RatioOfUniforms.sample({n:g})`, smooth".replace("e+0", "e")
        yield name, call(draw, n, times=times), "SciPy PINV", call(peer.rvs, n, times=times), 3
    yield (
        "`RatioOfUniforms.sample(100, seed=1)`, smooth",
        call(draw, 100, seed=1, times=1000),
        "SciPy PINV",
        call(peer.rvs, 100, times=1000),
        3,
    )
    set_up = call(partial(peers.polynomial_inversion, peers.fifth_power))
    for method in (RatioOfUniforms, Inversion):
        yield f"`{method.__name__}(...)` set-up, smooth", call(method, FIFTH_POWER[1]), "SciPy PINV", set_up, 9


def command_rows():
    for n, to, turns in (("1000", "out.csv", 11), ("1e6", "out.csv", 5), ("1e7", "out.csv", 5), ("1e8", "out.npy", 5)):
        peer = process(*PEERS, "scipy", n, to)
        yield (
            f"command `rou`, {n} rows of {to[4:].upper()}",
            sampler("rou", *FIFTH_POWER, n=n, to=to),
            "SciPy script",
            peer,
            turns,
        )
    imports = process(sys.executable, "-c", "import numpy.random, numexpr, click")
    yield (
        "command `rou`, 1000 rows of CSV",
        sampler("rou", *FIFTH_POWER, n="1000", to="out.csv"),
        "bare imports",
        imports,
        21,
    )
    for name, request in CHAINS.items():
        ours = sampler("metropolis", *request, n="1e5", to="out.csv")
        yield f"command `metropolis`, 1e5 rows, {name}", ours, "emcee", process(*PEERS, "emcee", name, "1e5"), 1
    sampler("rou", *FIFTH_POWER, n="1e6", to="draws.npy")()
    x = np.linspace(0, 10, 10**6)
    np.savetxt("table.csv", np.c_[x, np.exp(-x)], delimiter=",", header="x,f", comments="")
    noise = np.random.default_rng(1).standard_normal(10**5)
    np.savetxt("data.csv", np.c_[x[::10], 2 * x[::10] + noise], delimiter=",", header="x,y", comments="")
    line = ("--log-density", "sum(-(y-a-b*x)**2/(2*s**2)-log(s))", "--vars", "a,b,s", "--data", "data.csv")
    normal = ("sqrt(-2*log(u1))*cos(2*pi*u2)",)
    for name, ours, turns in (
        ("`metropolis`, 1000 rows, banana", sampler("metropolis", *CHAINS["banana"], n="1000", to="out.csv"), 3),
        ("`metropolis`, 1000 rows, a line through 1e5 data", sampler("metropolis", *line, n="1000"), 1),
        ("`rou --table` of 1e6 points, 1000 rows", sampler("rou", "--table", "table.csv", n="1000"), 3),
        ("`rou --plot`, 1000 rows", sampler("rou", *FIFTH_POWER, "--plot", "out.png", n="1000"), 3),
        ("`rou --plot`, 1e8 rows", sampler("rou", *FIFTH_POWER, "--plot", "out.png", n="1e8"), 3),
        ("`describe`", sampler("describe", *FIFTH_POWER), 5),
        ("`check`, 1e6 draws", sampler("check", "draws.npy", *FIFTH_POWER), 3),
        ("`transform`, 1e7 rows", sampler("transform", *normal, n="1e7"), 3),
        ("`rou`, 1e9 rows", sampler("rou", *FIFTH_POWER, n="1e9", to=os.devnull), 1),
        ("`box-muller`, 1e9 rows", sampler("box-muller", n="1e9", to=os.devnull), 1),
        ("`invert`, 1e9 rows", sampler("invert", *FIFTH_POWER, n="1e9", to=os.devnull), 1),
        ("`transform`, 1e9 rows", sampler("transform", *normal, n="1e9", to=os.devnull), 1),
        ("`metropolis`, 1e7 rows, banana", sampler("metropolis", *CHAINS["banana"], n="1e7", to=os.devnull), 1),
    ):
        yield f"command {name}", ours, "", None, turns


def duration(seconds):
    unit, scale = next((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= s or s == 1e-6)
    return f"{seconds / scale:.3g} {unit}"


def figures(results):
    memory = f", {max(peak for _, peak in results):.0f} MB" if results[0][1] else ""
    return duration(statistics.median(seconds for seconds, _ in results)) + memory


def main(words):
    print("| Work | Ours | Peer | Its time | Times as fast |\n|---|---|---|---|---|")
    for rows in (api_rows, command_rows):
        for name, ours, peer_name, peer, turns in rows():
            if not words or any(word in name for word in words):
                mine, theirs = zip(*((ours(), peer and peer()) for _ in range(turns)), strict=True)
                ratio = peer and f"{statistics.median(b[0] / a[0] for a, b in zip(mine, theirs, strict=True)):.2f}"
                print(
                    f"| {name} | {figures(mine)} | {peer_name} | {figures(theirs) if peer else ''} | {ratio or ''} |",
                    flush=True,
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(sys.argv[1:])
