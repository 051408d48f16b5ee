"""How often `metropolis` refuses a well-behaved target by chance: python benchmarks/refusals.py [SEEDS]"""

import statistics
import sys
import time

from sampler_cli import Metropolis, SamplerError

SCHOOLS = {"g": range(8), "y": [28, 8, -3, 7, -1, 1, 18, 12], "s": [15, 10, 16, 11, 9, 11, 10, 18]}
# All of them take chains: smaller ones would get exact proposals, which chance cannot refuse.
TARGETS = {
    "two peaks": Metropolis("exp(-sum((x+10)**2)/2)+32*exp(-2*sum((x-10)**2))", vars="x[5]"),
    "ball": Metropolis("sum(x**2)<1", vars="x[5]"),
    "Cauchy": Metropolis("(1+sum(x**2))**-3", vars="x[5]"),
    "eight schools": Metropolis(
        log_density="sum(log(dnorm(y,a[g],s)))+sum(log(dnorm(a,mu,tau)))-mu**2/50-log(1+tau**2/25)",
        vars="mu,tau,a[g]",
        domain="tau=0:",
        data=SCHOOLS,
    ),
    "counts": Metropolis(
        log_density="sum(log(dpois(s,exp(a[g]))))+sum(log(dnorm(a,mu,tau)))-tau",
        vars="mu,tau,a[g]",
        domain="tau=0:",
        data=SCHOOLS,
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
