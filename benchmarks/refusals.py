"""How often `metropolis` refuses a well-behaved target by chance: python benchmarks/refusals.py [SEEDS]"""

import statistics
import sys
import time

from sampler_cli import Metropolis, SamplerError

SCHOOLS = zip([28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18], strict=True)
TARGETS = {
    "banana": Metropolis(log_density="-x**2/200-(y+0.03*x**2-3)**2/2", vars="x,y"),
    "two peaks": Metropolis("exp(-((x+10)**2+(y+10)**2)/2)+16*exp(-2*((x-10)**2+(y-15)**2))", vars="x,y"),
    "disc": Metropolis("x**2+y**2<1", vars="x,y"),
    "Cauchy": Metropolis("(1+x**2+y**2)**-1.5", vars="x,y"),
    "eight schools": Metropolis(
        log_density="-mu**2/50-log(1+tau**2/25)"
        + "".join(f"-z{i}**2/2-({y}-mu-tau*z{i})**2/{2 * s**2}" for i, (y, s) in enumerate(SCHOOLS)),
        vars=["mu", "tau", *(f"z{i}" for i in range(8))],
        domain="tau=0:",
    ),
}


def main(seeds: int) -> int:
    total = 0
    for name, sampler in TARGETS.items():
        refusals, times = 0, []
        for seed in range(seeds):
            started = time.process_time()
            try:
                sampler.run(1000, seed=seed, jobs=1)
            except SamplerError as error:
                refusals += 1
                print(f"{name}, seed {seed}: {error}")
            times.append(time.process_time() - started)
        timing = f"warm-up {statistics.median(times):.2f} s of CPU, at worst {max(times):.2f} s"
        print(f"{name:14} {refusals} refusals in {seeds} seeds; {timing}", flush=True)
        total += refusals
    return int(total > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100))
