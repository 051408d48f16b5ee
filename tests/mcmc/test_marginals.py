"""Integrating out what is normal: the expansion and its factorisation, against the density itself and dense algebra."""

import numpy as np
import pytest

from sampler_cli.mcmc.collapse import target_for
from sampler_cli.mcmc.marginal import Marginal, Standardised
from sampler_cli.mcmc.target import Effort, Joint
from sampler_cli.model import make_density

RNG = np.random.default_rng(0)
DATA = {
    "g": RNG.integers(1, 7, 50),
    "h": RNG.integers(1, 4, 50),
    "x": RNG.normal(size=50),
    "err": RNG.uniform(1, 2, 50),
    "y": RNG.normal(size=50),
    "k": RNG.poisson(3, 50),
}
PRIOR = "+sum(log(dnorm(a,m,t)))-m^2"
# For each: the formula, its variables, and those that are left.
NORMAL = {
    "slopes by group": ("sum(log(dnorm(y,a[g]+b[g]*x,s)))-sum((b-a)^2)" + PRIOR, "m,s,t,a[g],b[g]", "s t"),
    "crossed": ("-sum((y-a[g]-b[h]-c*x)^2/err)/s^2-sum(b^2)-c^2" + PRIOR, "m,c,s,t,a[g],b[h]", "s t"),
    "not centred": ("-sum((y-m-t*a[g])*(y-m-t*a[g]))/s-sum(a^2)-m^2", "m,s,t,a[g]", "s t"),
    "added errors": ("sum(dnorm(y,a[g]+c*x,sqrt(err^2+s^2),log=TRUE))" + PRIOR, "m,c,s,t,a[g]", "s t"),
    "waves": ("log(prod(dnorm(y,a*sin(t*x)+b*exp(-s*err),err)))", "a,b,s,t", "s t"),
    "single elements": ("-sum((a[g]-s*x)^2)-(a['1']-c*t-a['2'])^2" + PRIOR, "m,c,s,t,a[g]", "s t"),
    "far from zero": ("-sum((y+1e7-m-c*x)^2)/s^2-t*c^2", "m,c,s,t", "s t"),
}
NEARLY_NORMAL = {
    "Poisson": ("sum(log(dpois(k,exp(a[g]+s*x))))" + PRIOR, "m,s,t,a[g]", ["s=0:", "t=0:"]),
    "logistic": ("sum(log(dbinom(k>2,1,plogis(m+c*x+t*a[g]))))-sum(a^2)/2-m^2", "m,c,t,a[g]", ["t=0:"]),
    "gamma": ("sum(log(dpois(k,a[g])))+sum(log(dgamma(a,s,t)))-s-t", "s,t,a[g]", ["s=0:", "t=0:", "a=0:"]),
    "beta": ("sum(log(dbinom(k>2,1,a[g])))+sum(log(dbeta(a,s,t)))-s-t", "s,t,a[g]", ["s=0:", "t=0:", "a=0:1"]),
}


@pytest.fixture(autouse=True)
def _quiet_floats():
    with np.errstate(all="ignore"):
        yield


def view_of(formula, vars, domain=("s=0:", "t=0:")):
    density = make_density(log_density=formula, vars=vars, domain=list(domain), data=DATA)
    return target_for(density, Effort(1, lambda stage: None), np.random.default_rng(1)).view


@pytest.mark.parametrize("name", NORMAL)
def test_the_marginal_and_the_conditional_multiply_to_the_density(name):
    view, rng = view_of(*NORMAL[name][:2]), np.random.default_rng(1)
    assert isinstance(view, Marginal) and [variable.name for variable in view.outer] == NORMAL[name][2].split()
    t, e = rng.uniform(0.5, 2, (2, 5)), rng.normal(size=(view.normals, 5))
    x = view.complete(t, e)
    columns = [view.complete(t, e + step[:, None]) - x for step in np.eye(len(e))]
    log_volume = np.linalg.slogdet(np.array(columns).T[:, view.split.z_columns])[1]
    conditional = -(e**2).sum(0) / 2 - len(e) / 2 * np.log(2 * np.pi) - log_volume
    assert view.log_at(t) + conditional == pytest.approx(view.density.log_at(*x), abs=1e-5)


def test_the_cost_does_not_grow_with_the_rows():
    formula, costs = "sum(log(dnorm(y,a[g]+c*x,s*err)))" + PRIOR, []
    for copies in (1, 40):
        data = {name: np.tile(column, copies) for name, column in DATA.items()}
        density = make_density(log_density=formula, vars="m,c,s,t,a[g]", domain=["s=0:", "t=0:"], data=data)
        costs.append(target_for(density, Effort(1, print), np.random.default_rng(1)).view.cost)
    assert costs[0] == costs[1]


@pytest.mark.parametrize("name", NEARLY_NORMAL)
def test_standardised_effects_keep_the_density_and_are_nearly_normal(name):
    view, rng = view_of(*NEARLY_NORMAL[name]), np.random.default_rng(1)
    assert isinstance(view, Standardised)
    outer = len(view.outer)
    point = np.vstack([rng.uniform(0.1, 0.6, (outer, 4)), rng.normal(size=(view.inner, 4))])
    x, steps = view.complete(point, None), 1e-6 * np.eye(len(point))[..., None]
    jacobians = np.array([view.complete(point + h, None) - view.complete(point - h, None) for h in steps]).T / 2e-6
    assert view.log_at(point) == pytest.approx(view.density.log_at(*x) + np.linalg.slogdet(jacobians)[1], abs=1e-5)
    assert view.reduce(x) == pytest.approx(point)
    differences = np.array([view.log_at(point + h) - view.log_at(point - h) for h in steps[outer:]]) / 2e-6
    assert view.gradient_at(point) == pytest.approx(differences, abs=1e-5)
    assert np.median(np.abs(differences + point[outer:])) < 0.5


def test_effects_that_may_have_two_peaks_are_left_to_the_search():
    formula = "sum(log(dnorm(a,-m-3)+dnorm(a,m+3)))-m^2-sum((y-a[g])^2)/1000"
    assert isinstance(view_of(formula, "m,a[g]", ()), Joint)
