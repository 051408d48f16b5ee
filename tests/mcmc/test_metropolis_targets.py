"""With no hints, targets of many shapes give their true marginals, in three spellings; what is no density is refused.

The first spelling goes the way that users' runs do. The others get no boxes, so that they test the chains.
"""

from functools import cache

import numpy as np
import pytest
from scipy import special, stats

from sampler_cli import BadInput, Declined, Metropolis
from sampler_cli.mcmc import budget, parts, scan, starts

ROWS = (5000, 1900, 1900)
# In standard errors at the promised effective size of half the rows.
LIMIT = 4.5
LEVELS = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])


def names(count):
    return [f"x{i}" for i in range(count)]


def squares(count, centre=0):
    return "(" + "+".join(f"({x}-{centre})**2" for x in names(count)) + ")"


def density(text, vars="x,y", **options):
    return {"density": text, "vars": vars, **options}


def log_density(text, vars="x,y", **options):
    return {"log_density": text, "vars": vars, **options}


def respelt(request, spelling):
    """With the log taken or undone; or under a power, and with the variables in reverse."""
    request = dict(request)
    is_log = "log_density" in request
    text = request.pop("log_density" if is_log else "density")
    if spelling == 2:
        variables = request["vars"]
        request["vars"] = (variables.split(",") if isinstance(variables, str) else variables)[::-1]
        return request | ({"density": f"exp(({text})/3)**3"} if is_log else {"density": f"sqrt(({text})**2)"})
    if spelling == 1:
        return request | ({"density": f"exp({text})"} if is_log else {"log_density": f"log({text})"})
    return request | {"log_density" if is_log else "density": text}


def on_grid(points, log):
    half = (points[1] - points[0]) / 2
    return stats.rv_histogram((np.exp(log - log.max()), np.r_[points - half, points[-1] + half]), density=True)


RNG = np.random.default_rng(0)
YEARS = np.linspace(1990, 2020, 40)
PRICES = 3e4 + 200 * YEARS + RNG.normal(0, 500, 40)
LINE = stats.linregress(YEARS, PRICES)
CLUSTERS = np.r_[RNG.normal(-5, 1, 15), RNG.normal(0, 1, 15), RNG.normal(6, 1, 15)]
DOSES = np.linspace(-2, 2, 30)
DEATHS = 1.0 * (RNG.random(30) < special.expit(1.5 * DOSES))
LOGISTIC = "sum(y*(a+b*u) - log(1+exp(a+b*u)))"
# At whole times, the frequencies w, 2 pi - w and 2 pi + w fit equally well.
TIMES = RNG.choice(400, 40, replace=False).astype(float)
WAVE = {"t": TIMES, "y": 3 * np.sin(1.3 * TIMES + 1) + RNG.normal(size=40)}
COUNTS = {"year": np.arange(30.0), "k": RNG.poisson(np.where(np.arange(30) < 12, 4.0, 1.5))}
GROUPS = {"g": np.arange(1, 9), "y": RNG.normal(3, 11, 8), "s": RNG.uniform(8, 16, 8)}
VISITS = {"g": np.arange(1, 13), "k": RNG.poisson(np.exp(RNG.normal(1.5, 0.6, 12)))}
DAYS = np.random.default_rng(1).choice(1500, 24, replace=False)
LONG_WAVE = {"t": DAYS, "y": 3 * np.sin(1.3 * DAYS) + np.random.default_rng(2).normal(size=24)}
CENTRED = "sum(log(dnorm(y,a[g],s)))+sum(log(dnorm(a,mu,tau)))"


def slope_of_logistic():
    a, b = np.linspace(-5, 5, 150), np.linspace(-1, 11, 300)
    eta = a[:, None, None] + b[:, None] * DOSES
    return on_grid(b, special.logsumexp((DEATHS * eta - np.logaddexp(0, eta)).sum(-1), axis=0))


def scale_of_groups():
    tau = np.arange(0.01, 200, 0.02)
    weights = 1 / (GROUPS["s"] ** 2 + tau[:, None] ** 2)
    mean = (weights @ GROUPS["y"] / weights.sum(1))[:, None]
    misfits = (weights * (GROUPS["y"] - mean) ** 2).sum(1)
    return on_grid(tau, (np.log(weights).sum(1) - np.log(weights.sum(1)) - misfits) / 2 - tau / 10)


def scale_of_visits():
    tau, mu, z = np.arange(0.01, 3, 0.02), np.linspace(-1, 4, 80), np.linspace(-6, 6, 121)
    eta = mu[:, None, None] + tau[:, None] * z
    log = sum(special.logsumexp(k * eta - np.exp(eta) - z**2 / 2, axis=-1) for k in VISITS["k"])
    return on_grid(tau, special.logsumexp(log, axis=0) - tau)


def chance_of_early_change():
    cut = np.arange(1, 30)
    before, after = np.cumsum(COUNTS["k"])[:-1] + 1, COUNTS["k"].sum() - np.cumsum(COUNTS["k"])[:-1] + 1
    log = special.gammaln(before) - before * np.log(cut + 1) + special.gammaln(after) - after * np.log(31 - cut)
    return float(special.softmax(log)[cut < 12].sum())


# For each target: quantities, with their distributions or, for an event, its probability.
TARGETS = {
    "disc beside a normal": (density("dnorm(x)*dnorm(y)+(hypot(x-20,y-30)<0.01)/(pi*1e-4)"), {"x > 10": 0.5}),
    "thin strip": (density("(abs(x-y)<1e-4)*(0<x<100)"), {"x": stats.uniform(0, 100)}),
    "far disc": (density("(x-1000)**2+(y+2000)**2<1"), {"(x-1000)**2+(y+2000)**2": stats.uniform()}),
    "two islands": (density("(x**2+y**2<1)+((x-500)**2+(y-70)**2<0.25)"), {"x>100": 0.2}),
    "scales far apart": (
        log_density("-(x/1e-20)**2/2-((y-1e18)/1e15)**2/2"),
        {"x": stats.norm(0, 1e-20), "y": stats.norm(1e18, 1e15)},
    ),
    "far needle": (density("exp(-(x**2+y**2)/2)+1e3*exp(-((x-12345)**2+(y+777)**2)/2e-4)"), {"x>100": 1 / 11}),
    "peak under min": (
        log_density(f"-min({squares(5)},25*{squares(5, 4)}-10*log(5))/2", names(5)),
        {"x0+x1+x2>9": 0.5},
    ),
    "peak multiplied out": (
        density(f"exp(-{squares(5)}/2)+1e5*exp(-50*({'+'.join(f'{x}**2-10*{x}+25' for x in names(5))}))", names(5)),
        {"x0+x1+x2>12": 0.5},
    ),
    "spike and slab": (
        density(f"exp(-{squares(6)}/2)+1e12*exp(-{squares(6)}/2e-4)", names(6)),
        {f"{squares(6)}<0.01": 0.5},
    ),
    "spike on a cone": (
        density(f"exp(-sqrt{squares(5)})+64e10/sqrt(2*pi)**5*pi**2*exp(-{squares(5)}/2e-4)", names(5)),
        {f"{squares(5)}<0.01": 0.5},
    ),
    "49 peaks": (log_density("20*cos(x)+20*cos(y)", domain=["x=-7*pi:7*pi", "y=-7*pi:7*pi"]), {"x>np.pi": 3 / 7}),
    "heavy tails": (density("(1+x**2+y**2)**-1.25"), {"x**2+y**2": stats.lomax(0.25)}),
    "inner pole": (density("exp(-hypot(x,y))/hypot(x,y)**1.2"), {"np.hypot(x,y)": stats.gamma(0.8)}),
    "Dirichlet with poles": (
        density("x**-0.5*y**2*(1-x-y)**-0.6*(x+y<1)", domain=["x=0:1", "y=0:1"]),
        {"x": stats.beta(0.5, 3.4), "1-x-y": stats.beta(0.4, 3.5)},
    ),
    "ordered": (density(f"0<{'<'.join(names(6))}<1", names(6)), {"x1": stats.beta(2, 5)}),
    "thin ridge": (log_density("-(x-y)**2/2e-12-(x+y)**2/2"), {"x-y": stats.norm(0, 1e-6), "x+y": stats.norm()}),
    "winding ridge": (log_density("-x**2/8-(y-2*sin(2*x))**2/0.18"), {"x": stats.norm(0, 2)}),
    "funnel": (log_density("-v**2/18-4.5*v-sum(x**2)*exp(-v)/2", "v,x[9]"), {"v": stats.norm(0, 3)}),
    "300 skewed variables": (log_density("sum(2*log(x)-x)", "x[300]", domain="x=0:"), {"c['x[7]']": stats.gamma(3)}),
    "regression": (
        log_density(
            "sum(-(p-a-b*t)**2/(2*s**2)-log(s))-log(s)", "a,b,s", domain="s=0:", data={"t": YEARS, "p": PRICES}
        ),
        {"b": stats.t(38, LINE.slope, LINE.stderr)},
    ),
    "logistic": (log_density(LOGISTIC, "a,b", data={"u": DOSES, "y": DEATHS}), {"b": slope_of_logistic()}),
    "aliases": (
        log_density("-sum((y-a*sin(w*t)-b*cos(w*t))^2)/2-(a^2+b^2)/50", "w,a,b", domain="w=0:9", data=WAVE),
        {"w<3": 1 / 3, "w>6": 1 / 3},
    ),
    "aliases with a phase": (
        log_density("-sum((y-a*sin(w*t+p))^2)/2", "w,a,p", domain=["w=0:9", "a=0:9", "p=0:2*pi"], data=LONG_WAVE),
        {"w<3": 1 / 3, "w>6": 1 / 3},
    ),
    "centred groups": (
        log_density(CENTRED + "-tau/10", "mu,tau,a[g]", domain="tau=0:", data=GROUPS),
        {"tau": scale_of_groups()},
    ),
    "Poisson groups": (
        log_density("sum(k*a[g]-exp(a[g]))+sum(log(dnorm(a,mu,tau)))-tau", "mu,tau,a[g]", domain="tau=0:", data=VISITS),
        {"tau": scale_of_visits()},
    ),
    "change point": (
        log_density(
            "sum(log(dpois(k,where(year<T,a,b))))-a-b",
            "T,a,b",
            integers="T",
            domain=["T=1:29", "a=0:", "b=0:"],
            data=COUNTS,
        ),
        {"T<12": chance_of_early_change()},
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


def drawn(request, n, seed=1):
    run = Metropolis(**request).run(n, seed=seed, jobs=1)
    columns = dict(zip(run.names, np.concatenate(list(run)).reshape(n, -1).T, strict=True))
    return run, {"c": columns} | columns


@cache
def finished(name, spelling):
    with pytest.MonkeyPatch.context() as patch:
        if spelling:
            patch.setattr(parts, "MOST_ENVELOPED", 1)
        return drawn(respelt(TARGETS[name][0], spelling), ROWS[spelling], seed=1 + spelling)


def misfit(values, truth):
    if isinstance(truth, float):
        seen, expected = values.mean(), truth
    else:
        seen, expected = (values <= truth.ppf(LEVELS)[:, None]).mean(1), LEVELS
    return np.max(np.abs(seen - expected) / np.sqrt(expected * (1 - expected) / (len(values) / 2)))


@pytest.mark.parametrize("spelling", range(3))
@pytest.mark.parametrize("name", TARGETS)
def test_marginals(name, spelling):
    run, columns = finished(name, spelling)
    for quantity, truth in TARGETS[name][1].items():
        assert misfit(eval(quantity, {"np": np}, columns), truth) < LIMIT, quantity
    real = [column for column, whole in zip(run.names, run.whole, strict=True) if not whole]
    assert len(np.unique(columns[real[0]])) > ROWS[spelling] - 3
    if not spelling and len(real) < 20:
        assert min(min(each.ess_bulk, each.ess_tail) for each in run.diagnostics.variables.values()) > ROWS[0] / 2


def test_wrong_truths_fail():
    assert misfit(finished("thin ridge", 0)[1]["x"], stats.norm(0, 0.58)) > LIMIT
    assert misfit(finished("two islands", 0)[1]["x"] > 100, 0.24) > LIMIT


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("far needle", [10 / 11, 1 / 11]),
        ("two islands", [0.8, 0.2]),
        ("switched labels", [1 / 6] * 6),
        ("one variable, far peaks", [0.75, 0.25]),
        ("49 peaks", [1 / 49] * 49),
        ("far disc", [1]),
        ("winding ridge", [1]),
    ],
)
@pytest.mark.parametrize("spelling", range(2))
def test_modes_and_their_weights(name, weights, spelling):
    assert [mode.weight for mode in finished(name, spelling)[0].diagnostics.modes] == pytest.approx(weights, abs=0.035)


@pytest.mark.parametrize(
    ("name", "constant"),
    [
        ("two islands", 1.25 * np.pi),
        ("heavy tails", 4 * np.pi),
        ("ordered", 1 / 720),
        ("thin ridge", np.pi * 1e-6),
        ("funnel", 3 * (2 * np.pi) ** 5),
        ("300 skewed variables", 2.0**300),
    ],
)
@pytest.mark.parametrize("spelling", range(3))
def test_log_c_and_its_error(name, constant, spelling):
    found = finished(name, spelling)[0].diagnostics
    assert abs(found.log_normalizer - np.log(constant)) < 4 * found.normalizer_error + 1e-12 < 0.4


def test_a_heavy_tail_is_there_in_full():
    """A Plummer sphere. Far out the velocities are small, so the halo is the neck of a funnel."""
    _, c = drawn(density("max(1/sqrt(1+x^2+y^2+z^2)-(u^2+v^2+w^2)/2,0)^3.5", "x,y,z,u,v,w"), 40_000)
    for radius in (1, 5, 20):
        assert misfit(c["x"] ** 2 + c["y"] ** 2 + c["z"] ** 2 < radius**2, (1 + radius**-2.0) ** -1.5) < LIMIT


def test_a_peak_of_the_prior_is_found_beside_long_data():
    prior = f"-min({squares(5)},100*{squares(5, 3)}-10*log(10))/2"
    data = {"y": np.random.default_rng(1).normal(size=60)}
    _, c = drawn(log_density(prior + "+sum(dlogis(y,m-x0,1,log=TRUE))", [*names(5), "m"], data=data), 1000)
    assert misfit(c["x0"] + c["x1"] + c["x2"] > 8, 0.5) < LIMIT


def test_a_wave_too_long_to_scan_is_declined(monkeypatch):
    monkeypatch.setattr(scan, "WORK", 1e6)
    with pytest.raises(Declined, match="too many narrow peaks along w"):
        drawn(TARGETS["aliases with a phase"][0], 100)


def test_many_skewed_effects_move_a_group_at_a_time():
    run, c = drawn(log_density("sum(dgamma(a,4,s,log=TRUE))+2*log(s)-s", "s,a[30]", domain=["s=0:", "a=0:"]), 1500)
    total, found = sum(c["c"].values()) - c["s"], run.diagnostics
    for values, shape in ((c["s"], 3), (c["s"] * c["a[30]"], 4), (c["s"] * total, 120)):
        assert misfit(values, stats.gamma(shape)) < LIMIT
    assert "by group" in found.acceptance and abs(found.log_normalizer - np.log(2)) < 4 * found.normalizer_error < 0.4


def test_bounds_far_from_the_mass_change_nothing():
    request, truths = TARGETS["centred groups"]
    _, c = drawn(request | {"domain": ["tau=0:500", "mu=-900:900", "a=-900:900"]}, 2000)
    assert misfit(c["tau"], truths["tau"]) < LIMIT


def test_a_short_period_is_found_beside_a_long_one():
    rng = np.random.default_rng(1)
    t = rng.uniform(0, 1000, 60)
    data = {"t": t, "y": 6 * np.sin(2 * np.pi * t / 1.2345) + 3.5 * np.sin(2 * np.pi * t / 400) + rng.normal(size=60)}
    formula = "sum(dnorm(y,a*sin(2*pi*t/P)+b*cos(2*pi*t/P),s,log=TRUE))-log(s*P)"
    _, c = drawn(log_density(formula, "P,a,b,s", domain=["P=1:500", "s=0:"], data=data), 100)
    assert c["P"] == pytest.approx(1.2345, abs=0.001)


def test_two_thousand_groups():
    rng = np.random.default_rng(1)
    data = {"g": np.arange(2000), "y": rng.normal(5, np.hypot(2, 1), 2000), "s": np.ones(2000)}
    run, c = drawn(log_density(CENTRED, "mu,tau,a[g]", domain="tau=0:", data=data, select="mu,tau,a[0]"), 1000)
    # With flat priors, the variance of y is all but an inverse gamma.
    variance = stats.invgamma(998.5, scale=np.var(data["y"]) * 1000)
    assert misfit(c["tau"] ** 2 + 1, variance) < LIMIT and len(run.summary()) < 20
    shrunk = c["mu"] + (data["y"][0] - c["mu"]) * c["tau"] ** 2 / (1 + c["tau"] ** 2)
    assert misfit((c["a[0]"] - shrunk) * np.hypot(1, 1 / c["tau"]), stats.norm()) < LIMIT


TIED = {"y": np.round(np.r_[RNG.normal(0, 1, 20), RNG.normal(6, 1, 20)], 1)}
TWO_NORMALS = "sum(log(dnorm(y,a,s)+dnorm(y,b,t)))-(a^2+b^2)/200-s-t"


@pytest.mark.parametrize(
    ("request_", "says"),
    [
        (density("exp(-x**2)"), "integral is infinite.*y goes to"),
        (density("1/(1+x**2+y**2)"), "integral is infinite.*together"),
        (density("exp(-x**2-y**2-x*y)+1e-30*exp(-y**2)/(1+abs(x))"), "integral is infinite.*x goes to infinity"),
        (density("exp(-x**2-y-x*y**0.1)/y", domain="y=0:"), "integral is infinite.*y goes to 0"),
        (density("1/(1-x-y)*(x+y<1)", domain=["x=0:1", "y=0:1"]), "integral (is infinite|diverges)"),
        (log_density("-(x+2.3*y-0.7*z-1)**2-(z-1)**2", "x,y,z"), "integral is infinite"),
        (log_density("-sum((x-m)**2)", "m,x[300]"), "integral is infinite"),
        (log_density(LOGISTIC, "a,b", data={"u": DOSES, "y": 1.0 * (DOSES > 0.3)}), "integral is infinite"),
        (
            log_density(CENTRED + "-log(tau)", "mu,tau,a[g]", domain="tau=0:", data=GROUPS),
            "tau goes to 0|tau = .*diverges",
        ),
        (log_density(TWO_NORMALS, "a,b,s,t", domain=["s=0:", "t=0:"], data=TIED), "infinite.*[st] goes to 0"),
        (density("exp(-x**2-y**2)/((x-1)**2+(y-0.3)**2)"), "integral is infinite"),
        (log_density("-50*(x*y-1)**2"), "integral is infinite"),
        (log_density("-x**2*(9-y**2)-y**2"), "integral is infinite.*grows without end"),
        (density("exp(-x**2-y**2)*((x-3)**2+(y-2)**2-1e-4)"), "negative"),
        (density("sin(k-3)**2/(k-3)**2*exp(-(x-k)**2)", "k,x", integers="k", domain="k=1:5"), "0/0.* k = 3"),
        (
            log_density(
                "sum(dpois(k,r[g],log=TRUE))+sum(dgamma(r,a,b,log=TRUE))-log(a*b)",
                "a,b,r[g]",
                domain=["a=0:", "b=0:", "r=0:"],
                data=VISITS,
            ),
            "integral is infinite",
        ),
        (density("x**2+y**2<-1"), "zero"),
        (log_density("1e15*cos(x+y)-abs(y)", domain="x=-1:1"), "rounding"),
        (density("(1-x)**-0.95*(x+y)", domain=["x=0:1", "y=0:1"]), "64-bit floats"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(request_, says, monkeypatch):
    monkeypatch.setattr(parts, "MOST_ENVELOPED", 1)
    with pytest.raises((BadInput, Declined), match=says):
        Metropolis(**request_).sample(100, seed=1)


def test_the_gate_stays_shut_when_the_budget_runs_out(monkeypatch):
    monkeypatch.setattr(budget, "BUDGET", 2e8)
    monkeypatch.setattr(starts, "MOST_CHAINS", 256)
    with pytest.raises(Declined, match="did not converge"):
        Metropolis(**log_density("-v**2/18-5*v-sqrt(sum(x**2))*exp(-v)", "v,x[5]")).sample(100, seed=1)
