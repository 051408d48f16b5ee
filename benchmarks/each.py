"""`rou --each` as a whole command, beside a loop over SciPy's NumericalInversePolynomial. Prints a Markdown table.

The loop is timed on the first rows alone, without reading or writing, and is told where each row's mode lies.
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peers import polynomial_inversion

PEER_ROWS, TURNS = 200, 3


def gamma(k, r):
    def pdf(x):
        return math.exp((k - 1) * math.log(x * r / k) + k - r * x) if 0 < x < math.inf else 0.0

    return polynomial_inversion(pdf, domain=(0, math.inf), center=(k - 1) / r)


def normal(m, s):
    return polynomial_inversion(lambda x: math.exp(-(((x - m) / s) ** 2) / 2), center=m)


def lognormal(m, s):
    def pdf(x):
        return math.exp(-(((math.log(x) - m) / s) ** 2) / 2) / x if x > 0 else 0.0

    return polynomial_inversion(pdf, domain=(0, math.inf), center=math.exp(m))


# A name, the options, the rows, the range of each parameter, and the peer.
CASES = [
    ("Gamma", ["x^(k-1)*exp(-r*x)", "--domain", "0:"], 10**6, {"k": (1, 20), "r": (0.5, 2)}, gamma),
    ("Normal, far apart", ["dnorm(x,m,s)"], 10**6, {"m": (-1e5, 1e5), "s": (0.5, 2)}, normal),
    ("Narrow lognormal: no two share", ["dlnorm(x,m,s)"], 10**5, {"m": (0, 10), "s": (1e-5, 2e-5)}, lognormal),
]


def timed(command):
    """Seconds on the clock, and of the processors."""
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, check=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main(folder):
    print("| Density | Rows | Seconds | Processor seconds | The loop, ms a row | Ratio of processor time |")
    print("|---|---|---|---|---|---|")
    for name, options, count, ranges, peer in CASES:
        rows = np.random.default_rng(1).uniform(*zip(*ranges.values(), strict=True), (count, len(ranges)))
        np.savetxt(folder / "rows.csv", rows, "%.17g", ",", header=",".join(ranges), comments="")
        command = [sys.executable, "-m", "sampler_cli", "rou", "--density", *options]
        command += ["--each", folder / "rows.csv", "-o", folder / "draws.csv", "-q"]
        clock, ours = map(statistics.median, zip(*(timed(command) for _ in range(TURNS)), strict=True))
        peer(*rows[0])  # its import is not timed
        start = time.process_time()
        for row in rows[:PEER_ROWS].tolist():
            peer(*row).rvs(1)
        theirs = (time.process_time() - start) / PEER_ROWS
        print(f"| {name} | {count:,} | {clock:.1f} | {ours:.1f} | {1e3 * theirs:.1f} | {theirs * count / ours:,.0f}x |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
