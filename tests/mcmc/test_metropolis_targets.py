"""With no hints, targets of many shapes give their closed-form marginals; what is not a density is refused."""

from functools import cache

import numpy as np
import pytest
from scipy import special, stats

from sampler_cli import BadInput, Declined, Metropolis
from sampler_cli.mcmc import pilot

N = 20_000
# In standard errors at the promised effective size of N/2.
LIMIT = 4.5
LEVELS = np.array([0.005, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.995])


def names(count):
    return [f"x{i}" for i in range(count)]


def squares(count, centre=0):
    return "(" + "+".join(f"({x}-{centre})**2" for x in names(count)) + ")"


def density(text, vars="x,y", **options):
    return {"density": text, "vars": vars, **options}


def log_density(text, vars="x,y", **options):
    return {"log_density": text, "vars": vars, **options}


RNG = np.random.default_rng(0)
YEARS = np.linspace(1990, 2020, 40)
PRICES = 3e4 + 200 * YEARS + RNG.normal(0, 500, 40)
LINE = stats.linregress(YEARS, PRICES)
CLUSTERS = np.r_[RNG.normal(-5, 1, 15), RNG.normal(0, 1, 15), RNG.normal(6, 1, 15)]
DOSES = np.linspace(-2, 2, 30)
DEATHS = 1.0 * (RNG.random(30) < special.expit(1.5 * DOSES))
# Exact values at times symmetric about 0, so that the posterior of the frequency has its median very near 7.3.
TIMES = np.random.default_rng(1).uniform(0, 30, 30) * np.array([[1], [-1]])
WAVE = {"t": TIMES.ravel(), "y": np.sin(7.3 * TIMES.ravel())}
LOGISTIC = "sum(y*(a+b*u) - log(1+exp(a+b*u)))"

# For each target: quantities, with their distributions or, for an event, its probability.
TARGETS = {
    "disc beside a normal": (density("dnorm(x)*dnorm(y)+(hypot(x-20,y-30)<0.01)/(pi*1e-4)"), {"x > 10": 0.5}),
    "thin strip": (density("(abs(x-y)<1e-4)*(0<x<100)"), {"x": stats.uniform(0, 100)}),
    "frequency": (
        log_density("-2*sum((y-sin(w*t+p))^2)", "w,p", domain=["w=0:100", "p=-pi:pi"], data=WAVE),
        {"w > 7.3": 0.5},
    ),
    "far disc": (density("(x-1000)**2+(y+2000)**2<1"), {"(x-1000)**2+(y+2000)**2": stats.uniform()}),
    "tiny box": (density("(abs(x-3.3)<1e-6)&(abs(y-7e5)<1e-3)"), {"(x-3.3)*1e6": stats.uniform(-1, 2)}),
    "two islands": (density("(x**2+y**2<1)+((x-500)**2+(y-70)**2<0.25)"), {"x>100": 0.2}),
    "scales far apart": (
        log_density("-(x/1e-20)**2/2-((y-1e18)/1e15)**2/2"),
        {"x": stats.norm(0, 1e-20), "y": stats.norm(1e18, 1e15)},
    ),
    "far needle": (density("exp(-(x**2+y**2)/2)+1e3*exp(-((x-12345)**2+(y+777)**2)/2e-4)"), {"x>100": 1 / 11}),
    "needle without a slope": (
        log_density("-(x**2+y**2)/2+where((x-1)**2+(y-1)**2<1e-6, log(2e6*e), 0)"),
        {"(x-1)**2+(y-1)**2<1e-6": 0.5},
    ),
    "spike and slab": (
        density(f"exp(-{squares(10)}/2)+1e20*exp(-{squares(10)}/2e-4)", names(10)),
        {f"{squares(10)}<0.01": 0.5},
    ),
    "two peaks in 20 variables": (
        density(f"exp(-{squares(20)}/2)+3*2**20*exp(-2*{squares(20, 50)})", names(20)),
        {"x0>25": 0.75},
    ),
    "49 peaks": (log_density("20*cos(x)+20*cos(y)", domain=["x=-7*pi:7*pi", "y=-7*pi:7*pi"]), {"x>np.pi": 3 / 7}),
    "heavy tails": (density("(1+abs(x))**-1.2/(1+y**2)"), {"abs(x)": stats.lomax(0.2), "y": stats.cauchy()}),
    "inner pole": (density("exp(-hypot(x,y))/hypot(x,y)**1.5"), {"np.hypot(x,y)": stats.gamma(0.5)}),
    "Dirichlet with poles": (
        density("x**-0.5*y**2*(1-x-y)**-0.7*(x+y<1)", domain=["x=0:1", "y=0:1"]),
        {"x": stats.beta(0.5, 3.3), "1-x-y": stats.beta(0.3, 3.5)},
    ),
    "thin ridge": (log_density("-(x-y)**2/2e-12-(x+y)**2/2"), {"x-y": stats.norm(0, 1e-6), "x+y": stats.norm()}),
    "winding ridge": (log_density("-x**2/8-(y-2*sin(2*x))**2/0.18"), {"x": stats.norm(0, 2)}),
    "50 skewed variables": (
        log_density("+".join(f"2*log({x})-{x}" for x in names(50)), names(50), domain=dict.fromkeys(names(50), "0:")),
        {"x7": stats.gamma(3), "+".join(names(50)): stats.gamma(150)},
    ),
    "regression": (
        log_density(
            "sum(-(p-a-b*t)**2/(2*s**2)-log(s))-log(s)", "a,b,s", domain="s=0:", data={"t": YEARS, "p": PRICES}
        ),
        {"b": stats.t(38, LINE.slope, LINE.stderr)},
    ),
    "switched labels": (
        log_density(
            "sum(log(exp(-(y-a)**2/2)+exp(-(y-b)**2/2)+exp(-(y-c)**2/2)))-(a**2+b**2+c**2)/200",
            "a,b,c",
            data={"y": CLUSTERS},
        ),
        {"(a<b)&(b<c)": 1 / 6, "a<c": 0.5},
    ),
    "one variable, far peaks": (density("exp(-x**2/2)+3e3*exp(-(x-1e4)**2/2e-6)", "x"), {"x>100": 0.75}),
}


@cache
def finished(name):
    run = Metropolis(**TARGETS[name][0]).run(N, seed=1, jobs=1)
    return run, dict(zip(run.names, np.concatenate(list(run)).reshape(N, -1).T, strict=True))


def misfit(values, truth):
    if isinstance(truth, float):
        seen, expected = values.mean(), truth
    else:
        seen, expected = (values <= truth.ppf(LEVELS)[:, None]).mean(1), LEVELS
    return np.max(np.abs(seen - expected) / np.sqrt(expected * (1 - expected) / (len(values) / 2)))


@pytest.mark.parametrize("name", TARGETS)
def test_marginals(name):
    run, columns = finished(name)
    for quantity, truth in TARGETS[name][1].items():
        assert misfit(eval(quantity, {"np": np}, columns), truth) < LIMIT, quantity
    for estimates in run.diagnostics.variables.values():
        assert min(estimates.ess_bulk, estimates.ess_tail) > N / 2 and estimates.r_hat < 1.01


def test_wrong_truths_fail():
    assert misfit(finished("thin ridge")[1]["x"], stats.norm(0, 0.56)) > LIMIT
    assert misfit(finished("two islands")[1]["x"] > 100, 0.23) > LIMIT


def test_logistic_regression_against_a_grid():
    a, b = np.meshgrid(np.linspace(-5, 5, 300), np.linspace(-1, 11, 600), indexing="ij")
    eta = a[..., None] + b[..., None] * DOSES
    mass = np.exp((DEATHS * eta - np.logaddexp(0, eta)).sum(-1)).sum(0)
    truth = stats.rv_histogram((mass, np.linspace(-1.01, 11.01, 601)), density=True)
    rows = Metropolis(**log_density(LOGISTIC, "a,b", data={"u": DOSES, "y": DEATHS})).sample(N, seed=1)
    assert misfit(rows[:, 1], truth) < LIMIT


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("far needle", [10 / 11, 1 / 11]),
        ("two islands", [0.8, 0.2]),
        ("switched labels", [1 / 6] * 6),
        ("one variable, far peaks", [0.75, 0.25]),
        ("far disc", [1]),
        ("winding ridge", [1]),
    ],
)
def test_modes_and_their_weights(name, weights):
    assert [mode.weight for mode in finished(name)[0].diagnostics.modes] == pytest.approx(weights, abs=0.02)


@pytest.mark.parametrize(
    ("request_", "says"),
    [
        (density("exp(-x**2)"), "integral is infinite.*y goes to infinity"),
        (density("1/(1+x**2+y**2)"), "integral is infinite.*together"),
        (density("exp(-x**2-y**2)+1e-30*exp(-y**2)/(1+abs(x))"), "integral is infinite.*x goes to infinity"),
        (density("exp(-x**2-y)/y", domain="y=0:"), "integral is infinite.*y goes to 0"),
        (density("x/(1-y)", domain=["x=0:1", "y=0:1"]), "integral (is infinite|diverges)"),
        (log_density("-(x+2.3*y-0.7*z-1)**2-(z-1)**2", "x,y,z"), "integral is infinite"),
        (log_density(LOGISTIC, "a,b", data={"u": DOSES, "y": 1.0 * (DOSES > 0.3)}), "integral is infinite"),
        (density("exp(-x**2-y**2)/((x-1)**2+(y-0.3)**2)"), "integral is infinite"),
        (log_density("-50*(x*y-1)**2"), "integral is infinite.*x goes to infinity and y goes to 0"),
        (log_density("x**2+y**2"), "integral is infinite"),
        (density("x*exp(-x**2-y**2)"), "negative"),
        (density("exp(-x**2-y**2)*((x-3)**2+(y-2)**2-1e-4)"), "negative"),
        (density("x**2+y**2<-1"), "zero"),
        (log_density("1e15*cos(x)-y**2", domain="x=-1:1"), "rounding"),
        (density("(1-x)**-0.95*y", domain=["x=0:1", "y=0:1"]), "64-bit floats"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(request_, says):
    with pytest.raises((BadInput, Declined), match=says):
        Metropolis(**request_).sample(100, seed=1)


def test_a_neck_that_chains_cannot_follow_is_declined(monkeypatch):
    """In the centred eight schools, chains mix well everywhere except in the last 1% of the mass, near tau = 0."""
    monkeypatch.setattr(pilot, "BUDGET", 3e9)
    schools = zip(names(8), [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18], strict=True)
    terms = "".join(f"-({x}-mu)**2/(2*tau**2)-({y}-{x})**2/{2 * s**2}" for x, y, s in schools)
    centred = log_density("-mu**2/50-log(1+tau**2/25)-8*log(tau)" + terms, ["mu", "tau", *names(8)], domain="tau=0:")
    with pytest.raises(Declined, match="non-centred"):
        Metropolis(**centred).sample(100, seed=1)


def test_the_gate_stays_shut_when_the_budget_runs_out(monkeypatch):
    monkeypatch.setattr(pilot, "BUDGET", 2e8)
    monkeypatch.setattr(pilot, "FEWEST_SWEEPS", 0)
    funnel = log_density(f"-v**2/18-4.5*v-{squares(9)}*exp(-v)/2", ["v", *names(9)])
    with pytest.raises(Declined, match=r"(?s)did not converge.*non-centred"):
        Metropolis(**funnel).sample(100, seed=1)
