"""Large histograms and grids against `scipy.stats.rv_histogram`, in CPU time on one thread: python tables.py"""

import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import rv_histogram

from sampler_cli import RatioOfUniforms

BINS, SIDE, DRAWS, REPEATS = 10**6, 2000, 2 * 10**6, 3
SQUARE = {"table_as": "grid", "vars": "x,y", "domain": {"x": (0, 1), "y": (0, 1)}}


def best_time(work):
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def row(label, weights, files, **options):
    """SciPy has no grid, so it draws the flattened cells, and is spared the second coordinate."""
    rng = np.random.default_rng(1)
    peer = rv_histogram((weights.ravel(), np.arange(weights.size + 1.0)), density=False)
    sampler = RatioOfUniforms(**options)
    own = best_time(lambda: sampler.sample(DRAWS, seed=1, jobs=1)) / DRAWS * 1e9
    other = best_time(lambda: peer.rvs(size=DRAWS, random_state=rng)) / DRAWS * 1e9
    sources = {"arrays": options["table"]} | {path.suffix[1:].upper(): path for path in files}
    set_ups = [
        f"{best_time(lambda table=table: RatioOfUniforms(**options | {'table': table}).summary()):.2f} s from {kind}"
        for kind, table in sources.items()
    ]
    print(f"| {label} | {', '.join(set_ups)} | {own:.0f} ns | {other:.0f} ns | {other / own:.1f}x |", flush=True)


def main(folder):
    rng = np.random.default_rng(1)
    print("| Table | Set-up | A draw | SciPy | Ratio |\n|---|---|---|---|---|")
    csv, npy = folder / "table.csv", folder / "table.npy"
    edges = np.arange(BINS + 1.0)
    for label, mean in (("A million bins", 100), ("A million bins, a third of them empty", 1)):
        counts = rng.poisson(mean, BINS)
        np.savetxt(csv, np.c_[edges[:-1], edges[1:], counts], "%d", ",")
        row(label, counts, [csv], table=(edges, counts), table_as="bins")
    counts = rng.poisson(10, (SIDE, SIDE))
    np.savetxt(csv, counts, "%d", ",")
    np.save(npy, counts)
    row(f"A grid of {SIDE} by {SIDE}", counts, [npy, csv], table=counts, **SQUARE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
