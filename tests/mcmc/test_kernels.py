"""Every move leaves the target invariant: exact draws, moved, are still exact. With a part left out, it fails."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from sampler_cli.mcmc.evidence import bridge
from sampler_cli.mcmc.kernel import Hamiltonian, Kernel, Tally, Umbrella
from sampler_cli.mcmc.mixture import Mixture, refitted
from sampler_cli.mcmc.space import Sinh, Space
from sampler_cli.mcmc.target import Effort, Joint, Target, unbijected
from sampler_cli.mcmc.textbook import Uniform, Walk
from sampler_cli.mcmc.walls import space_for
from sampler_cli.model import make_density

CHAINS = 30_000
LEVEL = 1e-4
EFFORT = Effort(1, lambda stage: None)

# One variable under each kind of bijector.
LAWS = [stats.gamma(2.5), stats.beta(2, 3), stats.t(3)]
VIEW = Joint(make_density("x**1.5*exp(-x)*y*(1-y)**2/(1+w**2/3)**2", vars="x,y,w", domain=["x=0:", "y=0:1"]))
SINH = Sinh(np.array([0, 2]), np.array([[0.1], [0.3]]), np.array([[1.0], [1.5]]))
TARGET = Target(VIEW, replace(Space.of(VIEW.outer), stretches=(SINH,)), EFFORT)
# A poor sketch of it on purpose, with unlike components, so that every correction matters.
SHAPES = Mixture.of(
    np.array([[0.0, -1.0, 0.0], [1.2, 0.3, -0.2]]),
    np.array([[[0.3, 0, 0], [0.2, 0.5, 0], [0, 0.1, 0.4]], [[1.0, 0.3, 0], [0, 1.2, 0], [0, 0, 1.0]]]),
)
SKETCH = replace(SHAPES, weights=np.array([0.05, 1.0]))
BETA = stats.beta(2, 3)
BETA_TARGET = unbijected(Joint(make_density("x*(1-x)**2", domain="0:1")), EFFORT)


@pytest.fixture(autouse=True)
def _quiet_floats():
    with np.errstate(all="ignore"):
        yield


def target_of(formula, **options):
    view = Joint(make_density(formula, **options))
    return Target(view, space_for(view.density, view.outer), EFFORT)


def exact_chains(kernel, rng):
    return kernel.at(TARGET.locate(np.array([law.rvs(CHAINS, random_state=rng) for law in LAWS]), rng))


def p_after_sweeps(kernel):
    """The least p-value of the marginals."""
    rng = np.random.default_rng(1)
    chains = exact_chains(kernel, rng)
    for _ in range(2):
        before, chains = chains, kernel.sweep(chains, rng, Tally())
        assert (chains.u != before.u).all()
    return min(stats.kstest(x, law.cdf).pvalue for x, law in zip(TARGET.place(chains.u)[0], LAWS, strict=True))


@pytest.mark.parametrize(("tries", "step"), [(1, None), (3, None), (1, 0.6)])
def test_a_sweep_moves_every_chain_and_keeps_the_target(tries, step):
    assert p_after_sweeps(Kernel(TARGET, SKETCH, tries, step and Hamiltonian(step, SKETCH))) > LEVEL


def test_local_moves_that_ignore_the_bars_fail():
    class Careless(Kernel):
        def slice_step(self, chains, bars, rng):
            return super().slice_step(chains, bars - np.inf, rng)

    assert p_after_sweeps(Careless(TARGET, SHAPES)) < LEVEL


def test_weights_undo_the_umbrella():
    rng, kernel = np.random.default_rng(1), Kernel(TARGET, SKETCH, tries=2)
    chains = exact_chains(kernel, rng).take(np.arange(3000))
    kernel = replace(kernel, umbrella=Umbrella(np.median(chains.excess), 1.0, 1.5))
    draws = kernel.record(chains, rng, 12, 1, Tally())[1].take(np.arange(8, 12)).pooled()
    above = draws.excess > kernel.umbrella.start
    assert above.mean() > 0.6
    assert np.average(above, weights=np.exp(-kernel.umbrella(draws.excess))) == pytest.approx(0.5, abs=0.03)


def test_bridge_sampling_finds_the_constant_within_its_error():
    rng, kernel = np.random.default_rng(1), Kernel(TARGET, SKETCH)
    found = bridge(exact_chains(kernel, rng).excess.reshape(300, -1), kernel.at(kernel.proposal.draw(rng, 9000)).excess)
    truth = np.log(0.75 * np.sqrt(np.pi) / 12 / stats.t(3).pdf(0))
    assert abs(found.log - truth) < 4 * found.error < 0.06


@pytest.mark.parametrize(
    ("move", "chains"),
    [(Walk(BETA_TARGET, np.array([0.4])), 2000), *((Uniform(BETA_TARGET, -1.0, 2.0), count) for count in (20, 2000))],
)
def test_the_textbook_moves(move, chains):
    draws = move.record(np.full((1, chains), 0.9), np.random.default_rng(1), 8000 // chains, 30, Tally()).ravel()
    assert len(draws) == 8000 and stats.kstest(draws, BETA.cdf).pvalue > LEVEL
    assert stats.kstest(draws, stats.beta(2, 2.7).cdf).pvalue < LEVEL


def test_one_step_with_a_scripted_generator():
    class Scripted:
        def standard_normal(self, shape):
            return np.array([[1.0, 1.0, -0.5]])

        def standard_exponential(self, count):
            return np.array([1.49, 1.51, 0.0])  # from 1 to 2, log f falls by 1.5

    walk, tally = Walk(unbijected(Joint(make_density("exp(-x**2/2)")), EFFORT), np.array([1.0])), Tally()
    assert walk.record(np.ones((1, 3)), Scripted(), 1, 1, tally).ravel().tolist() == [1.0, 2.0, 0.5]
    assert tally.rates == {"walk": 2 / 3}


@pytest.mark.parametrize(
    "target",
    [
        TARGET,
        replace(TARGET, space=replace(TARGET.space, stretches=(SINH._replace(radial=True),))),
        target_of("x*y**2*sqrt(1-x/2-y)*(x>0)*(y>0)*(w<x-y)*exp(w)", vars="x,y,w"),
        target_of("(0<x<y<w<3)*exp(x*y-w)", vars="x,y,w"),
    ],
)
def test_the_bijector_with_its_jacobian_and_gradient(target):
    rng = np.random.default_rng(1)
    u, steps = rng.normal(size=(3, 20)), 1e-6 * np.eye(3)[..., None]
    differences = [(target.log_at(u + h) - target.log_at(u - h)) / 2e-6 for h in steps]
    assert target.gradient_at(u, np.ones_like(u)) == pytest.approx(np.array(differences), rel=1e-5, abs=1e-6)
    jacobians = np.array([(target.place(u + h)[0] - target.place(u - h)[0]) / 2e-6 for h in steps]).T
    assert target.place(u)[1] == pytest.approx(np.linalg.slogdet(jacobians)[1], abs=1e-5)
    assert target.locate(target.place(u)[0], rng) == pytest.approx(u)


@pytest.mark.parametrize(
    "formula", ["x+y<1", "(1-x-y)**-0.5", "exp(log(1>=y+x))", "where(2*x<2-2*y,1,0)", "dexp(1-x-y)", "(x+y)**2<1"]
)
def test_a_wall_is_opened_out_however_it_is_spelt(formula):
    target = target_of(formula, vars="x,y", domain=["x=0:1", "y=0:1"])
    assert target.place(np.array([[0.0], [30.0]]))[0][:, 0] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("formula", ["1+(x+y<1)", "1-x-y", "(x+y<1)|(x>0.9)"])
def test_a_plane_that_does_not_end_the_support_is_no_wall(formula):
    target = target_of(formula, vars="x,y", domain=["x=0:1", "y=0:1"])
    assert target.place(np.array([[0.0], [30.0]]))[0][:, 0] == pytest.approx([0.5, 1.0])


def test_the_mixture_against_scipy():
    mixture = replace(SKETCH, weights=np.array([1.0, 3.0]))
    u = mixture.draw(np.random.default_rng(1), 20_000)
    parts = zip(mixture.centres, mixture.roots, mixture.freedoms, (0.25, 0.75), strict=True)
    expected = sum(weight * stats.multivariate_t(c, root @ root.T, nu).pdf(u.T) for c, root, nu, weight in parts)
    assert np.exp(mixture.log_terms(mixture.distances(u))).sum(0) == pytest.approx(expected)
    shifted = replace(mixture, centres=mixture.centres + 0.15)
    assert refitted(refitted(shifted, u), u).centres == pytest.approx(mixture.centres, abs=0.06)
