"""`metropolis` against CmdStan, by CPU time: python benchmarks/stan.py CMDSTAN_FOLDER [MODEL ...]

Ours is the whole command for 10,000 rows, the better of two runs. CmdStan's is its warm-up plus its sampling, scaled to
10,000 effective draws of the slowest variable, with the better of its diagonal and dense metrics and without compiling.
The data are simulated. CmdStan is optional: conda-forge has it, as `cmdstan`, and its compiler must be on the path. The
compiled programs are kept in the system's temporary folder, so only the first run builds them.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sampler_cli.diagnostics.chains import Mixing

ROWS, STAN_DRAWS = 10_000, 2000
BUILDS = Path(tempfile.gettempdir()) / "sampler-stan-models"
# An installed package has its bytecode compiled.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
RNG = np.random.default_rng(1)


class Case(NamedTuple):
    data: dict[str, np.ndarray]  # columns; those named x0, x1, ... are also the matrix X for Stan, and g counts from 1
    formula: str
    variables: str
    positive: str
    parameters: str  # the blocks of the Stan program
    model: str
    more: tuple[str, ...] = ()


def design(rows: int, count: int) -> tuple[dict[str, np.ndarray], np.ndarray, str, str]:
    """Correlated predictors, a linear predictor's values, its formula, and its coefficients."""
    x = RNG.normal(size=(count, rows)) + 0.5 * RNG.normal(size=rows) + 1
    names = [f"b{i}" for i in range(count)]
    formula = "+".join(f"b{i}*x{i}" for i in range(count))
    return {f"x{i}": row for i, row in enumerate(x)}, RNG.normal(0, 0.5, count) @ x, formula, ",".join(names)


def regression(rows: int, count: int) -> Case:
    data, mean, formula, names = design(rows, count - 1)
    return Case(
        data | {"y": mean + RNG.normal(size=rows)},
        f"sum(dnorm(y,c+{formula},s,log=TRUE))",
        f"c,{names},s",
        "s",
        "real c; vector[K] b; real<lower=0> s;",
        "y ~ normal_id_glm(X, c, b, s);",
    )


def logistic(rows: int) -> Case:
    data, mean, formula, names = design(rows, 3)
    return Case(
        data | {"y": 1 * (RNG.logistic(size=rows) < mean)},
        f"sum(log(dbinom(y,1,plogis(c+{formula}))))",
        f"c,{names}",
        "",
        "real c; vector[K] b;",
        "y ~ bernoulli_logit_glm(X, c, b);",
    )


def mixture(rows: int) -> Case:
    return Case(
        {"y": RNG.normal(np.where(RNG.random(rows) < 0.6, -2.75, 2.75))},
        "sum(log(w*dnorm(y,m1,s1)+(1-w)*dnorm(y,m2,s2)))+log(m1<m2)-(m1^2+m2^2+s1^2+s2^2)/8",
        "m1,m2,s1,s2,w",
        "s1 s2",
        "ordered[2] m; vector<lower=0>[2] s; real<lower=0, upper=1> w;",
        "m ~ normal(0, 2); s ~ normal(0, 2);"
        "for (i in 1:N) target += log_mix(w, normal_lpdf(y[i] | m[1], s[1]), normal_lpdf(y[i] | m[2], s[2]));",
        ("--domain", "w=0:1"),
    )


def intercepts(rows: int, groups: int) -> Case:
    data, mean, formula, names = design(rows, 2)
    g = np.r_[np.arange(groups), RNG.integers(groups, size=rows - groups)]
    return Case(
        data | {"g": g + 1, "y": mean + RNG.normal(1.5, 0.16, groups)[g] + RNG.normal(0, 0.73, rows)},
        f"sum(dnorm(y,a[g]+{formula},s,log=TRUE))+sum(dnorm(a,mu,tau,log=TRUE))-(s^2+tau^2)/2",
        f"mu,{names},s,tau,a[g]",
        "s tau",
        "real mu; vector[K] b; real<lower=0> s; real<lower=0> tau; vector[max(g)] a;",
        "y ~ normal_id_glm(X, a[g], b, s); a ~ normal(mu, tau); s ~ std_normal(); tau ~ std_normal();",
    )


def binomial_effects(groups: int) -> Case:
    data, mean, formula, names = design(groups, 3)
    y = RNG.binomial(40, 1 / (1 + np.exp(RNG.normal(0, 0.3, groups) - mean)))
    return Case(
        data | {"g": np.arange(groups) + 1, "y": y},
        f"sum(log(dbinom(y,40,plogis(c+{formula}+a[g]))))+sum(dnorm(a,0,1/sqrt(p),log=TRUE))+log(dgamma(p,.001,.001))",
        f"c,{names},p,a[g]",
        "p",
        "real c; vector[K] b; real<lower=0> p; vector[N] a;",
        "y ~ binomial_logit(40, c + X * b + a); a ~ normal(0, inv_sqrt(p)); p ~ gamma(0.001, 0.001);",
    )


def growth(groups: int) -> Case:
    g, x = np.repeat(np.arange(groups), 5), np.tile(7.0 * np.arange(-2, 3), groups)
    y = RNG.normal(RNG.normal(240, 14, groups)[g] + RNG.normal(6, 0.5, groups)[g] * x, 6)
    return Case(
        {"g": g + 1, "x0": x, "y": y},
        "sum(dnorm(y,a[g]+b[g]*x0,s,log=TRUE))+sum(dnorm(a,ma,sa,log=TRUE))+sum(dnorm(b,mb,sb,log=TRUE))",
        "ma,mb,s,sa,sb,a[g],b[g]",
        "s sa sb",
        "real ma, mb; real<lower=0> s, sa, sb; vector[max(g)] a, b;",
        "y ~ normal(a[g] + b[g] .* X[:, 1], s); a ~ normal(ma, sa); b ~ normal(mb, sb);",
    )


CASES = {
    "regression-10": regression(476, 9),
    "regression-25": regression(5000, 25),
    "logistic": logistic(3020),
    "mixture": mixture(1000),
    "intercepts": intercepts(919, 85),
    "binomial-effects": binomial_effects(21),
    "growth": growth(30),
}


def cpu_time(command: list[str], folder: Path) -> float:
    before = os.times()
    subprocess.run(command, cwd=folder, check=True, capture_output=True, env=ENVIRONMENT)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def ours(case: Case, folder: Path) -> float:
    table = np.column_stack(list(case.data.values()))
    np.savetxt(folder / "data.csv", table, "%.17g", ",", header=",".join(case.data), comments="")
    domains = [word for name in case.positive.split() for word in ("--domain", f"{name}=0:")]
    request = ["--log-density", case.formula, "--vars", case.variables, "--data", "data.csv", *domains, *case.more]
    run = ["-n", str(ROWS), "--seed", "1", "--jobs", "1", "-o", "ours.csv"]
    command = [sys.executable, "-m", "sampler_cli", "metropolis", *request, *run]
    return min(cpu_time(command, folder) for _ in range(2))


def compiled(case: Case, cmdstan: Path, folder: Path) -> Path:
    """Cases with one program share its build."""
    y, predictors = case.data["y"], [column for name, column in case.data.items() if name.startswith("x")]
    x = np.reshape(predictors, (len(predictors), len(y))).T
    data = {"N": len(y), "K": x.shape[1], "X": x, "y": y, "g": case.data.get("g", np.ones(len(y), int))}
    (folder / "data.json").write_text(json.dumps({name: np.asarray(value).tolist() for name, value in data.items()}))
    outcome = "array[N] int y" if y.dtype.kind == "i" else "vector[N] y"
    declared = f"int N, K; matrix[N, K] X; {outcome}; array[N] int g;"
    text = f"data {{ {declared} }} parameters {{ {case.parameters} }} model {{ {case.model} }}"
    program = BUILDS / f"model{hashlib.sha256(f'{cmdstan} {text}'.encode()).hexdigest()[:12]}"
    if not program.exists():
        BUILDS.mkdir(exist_ok=True)
        program.with_suffix(".stan").write_text(text)
        subprocess.run(["make", str(program)], cwd=cmdstan, check=True, capture_output=True)
    return program


def theirs(program: Path, metric: str, folder: Path) -> float:
    method = ["sample", f"num_samples={STAN_DRAWS}", "algorithm=hmc", f"metric={metric}"]
    files = ["data", "file=data.json", "output", "file=stan.csv", "random", "seed=1"]
    seconds = cpu_time([str(program), *method, *files], folder)
    text = (folder / "stan.csv").read_text()
    warm_up, sampling = map(float, re.findall(r"([\d.]+) seconds \((?:Warm-up|Sampling)", text))
    header, *lines = (line.split(",") for line in text.splitlines() if not line.startswith("#"))
    columns = [column for name, column in zip(header, np.array(lines, float).T, strict=True) if name[-2:] != "__"]
    effective = min(min(each.ess_bulk, each.ess_tail) for each in (Mixing(column[None]) for column in columns))
    return seconds * (warm_up + sampling * ROWS / effective) / (warm_up + sampling)


def main(cmdstan: Path, names: list[str]) -> None:
    print("| Model | `metropolis` | CmdStan | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for model in names or CASES:
            own, program = ours(CASES[model], folder), compiled(CASES[model], cmdstan, folder)
            peer = min(theirs(program, metric, folder) for metric in ("diag_e", "dense_e"))
            print(f"| {model} | {own:.2f} s | {peer:.1f} s | {peer / own:.1f} |", flush=True)


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
