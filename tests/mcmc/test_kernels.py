"""Every move leaves the target invariant: exact draws, moved, are still exact. Without its correction it fails."""

import numpy as np
import pytest
from scipy import stats

from sampler_cli.mcmc.constraints import space_for
from sampler_cli.mcmc.fitting import proposal_from, refitted
from sampler_cli.mcmc.kernels import Glide, Jump, Kernel, NormalWalk, SurveyJump, UniformJump, Walk
from sampler_cli.mcmc.mixture import Mixture
from sampler_cli.mcmc.space import Simplex, Sinh, Space
from sampler_cli.mcmc.target import Target
from sampler_cli.mcmc.trace import record
from sampler_cli.model import make_density

CHAINS = 40_000
LEVEL = 1e-4

# One variable under each kind of warp.
LAWS = [stats.gamma(2.5), stats.beta(2, 3), stats.t(3)]
DENSITY = make_density("x**1.5*exp(-x)*y*(1-y)**2/(1+w**2/3)**2", vars="x,y,w", domain=["x=0:", "y=0:1"])
OPENED = Space.opened(DENSITY.domain)
SPACE = Space(OPENED.lo, OPENED.hi, (Sinh(np.array([2]), np.array([[0.3]]), np.array([[1.5]])), *OPENED.warps))
# A poor sketch of it on purpose, with unlike components, so that every correction matters.
SKETCH = Mixture.of(
    np.array([[0.0, -1.0, 0.0], [1.2, 0.3, -0.2]]),
    np.array([[[0.3, 0, 0], [0.2, 0.5, 0], [0, 0.1, 0.4]], [[1.0, 0.3, 0], [0, 1.2, 0], [0, 0, 1.0]]]),
)

BETA = stats.beta(2, 3)
BETA_DENSITY = make_density("x*(1-x)**2", domain="0:1")


@pytest.fixture(autouse=True)
def _quiet_floats():
    with np.errstate(all="ignore"):
        yield


class Uncorrected:
    def __init__(self, move):
        self.move = move

    def propose(self, kernel, now, rng):
        return self.move.propose(kernel, now, rng)[0], 0.0


def after_one_step(kernel, move, laws):
    """The least p-value of the marginals, and the acceptance rate."""
    rng, space = np.random.default_rng(1), kernel.target.space
    exact = np.array([law.rvs(CHAINS, random_state=rng) for law in laws])
    chains, rate = kernel.step(move, kernel.at(space.locate(exact)), rng)
    moved = space.place(chains.z)[0]
    return min(stats.kstest(column, law.cdf).pvalue for column, law in zip(moved, laws, strict=True)), rate


@pytest.mark.parametrize(
    "move",
    [Jump(), Walk(1.0), Glide(0.6, SKETCH), NormalWalk(np.array([1.5, 0.2, 1.0]))],
    ids=lambda m: type(m).__name__,
)
def test_moves_in_several_variables(move):
    kernel = Kernel(Target(DENSITY, SPACE), [move], proposal_from(SKETCH))
    p, rate = after_one_step(kernel, move, LAWS)
    assert p > LEVEL and 0.1 < rate < 1
    assert after_one_step(kernel, Uncorrected(move), LAWS)[0] < LEVEL


@pytest.mark.parametrize("move", [SurveyJump(BETA.ppf), UniformJump(0.0, 0.6)], ids=lambda m: type(m).__name__)
def test_moves_in_one_variable(move):
    kernel = Kernel(Target(BETA_DENSITY, Space.plain(BETA_DENSITY.domain)), [move])
    p, rate = after_one_step(kernel, move, [BETA])
    assert p > LEVEL and rate > 0.1
    assert after_one_step(kernel, Uncorrected(move), [BETA])[0] < LEVEL


def test_few_uniform_chains_follow_the_same_law_as_many():
    kernel = Kernel(Target(BETA_DENSITY, Space.plain(BETA_DENSITY.domain)), [UniformJump(-1.0, 2.0)])
    rng = np.random.default_rng(1)
    few = record(kernel, kernel.at(np.full((1, 20), 0.4)), rng, draws=400, thin=30)[1]
    many = record(kernel, kernel.at(np.full((1, 2000), 0.4)), rng, draws=4, thin=30)[1]
    assert stats.kstest(few.z.ravel(), BETA.cdf).pvalue > LEVEL
    assert few.rates == pytest.approx(many.rates, rel=0.03)
    assert few.log.ravel() == pytest.approx(kernel.target.log_at(few.points))


def test_one_step_with_a_scripted_generator():
    class Scripted:
        def standard_normal(self, shape):
            return np.array([[1.0, 1.0, -0.5]])

        def standard_exponential(self, count):
            return np.array([1.49, 1.51, 0.0])  # from 1 to 2, log f falls by 1.5

    density = make_density("exp(-x**2/2)")
    kernel = Kernel(Target(density, Space.plain(density.domain)), [])
    chains, rate = kernel.step(NormalWalk(np.array([1.0])), kernel.at(np.ones((1, 3))), Scripted())
    assert chains.z.tolist() == [[1.0, 2.0, 0.5]] and rate == 2 / 3


def test_recording_does_not_tune():
    walk = Walk(3.0)
    kernel = Kernel(Target(DENSITY, SPACE), [walk], proposal_from(SKETCH))
    chains, _ = record(kernel, kernel.at(np.zeros((3, 100))), np.random.default_rng(1), draws=5, thin=2)
    assert walk.step == 3.0
    record(kernel, chains, np.random.default_rng(1), draws=5, thin=2, tune=True)
    assert walk.step < 3.0


def test_the_gradient_through_the_warps():
    target, z = Target(DENSITY, SPACE), np.random.default_rng(1).normal(size=(3, 20))
    differences = [(target.log_at(z + h[:, None]) - target.log_at(z - h[:, None])) / 2e-6 for h in 1e-6 * np.eye(3)]
    assert target.gradient_at(z) == pytest.approx(np.array(differences), abs=1e-6)
    assert SPACE.locate(SPACE.place(z)[0]) == pytest.approx(z)


def test_a_simplex_is_read_from_the_formula():
    density = make_density("x*y**2*sqrt(1-x/2-y)*(x>0)*(y>0)", vars="x,y")
    target, z = Target(density, space_for(density)), np.random.default_rng(1).normal(size=(2, 20))
    shares = np.exp(np.vstack([z, np.zeros(20)])) / (1 + np.exp(z).sum(0))
    assert target.space.place(z)[0] == pytest.approx(shares[:2] * [[2], [1]])
    assert target.log_at(z) == pytest.approx(np.log(4) + [2, 3, 1.5] @ np.log(shares))
    assert target.gradient_at(z) == pytest.approx([[2], [3]] - 6.5 * shares[:2])
    assert target.space.locate(target.space.place(z)[0]) == pytest.approx(z)


@pytest.mark.parametrize("formula", ["1+(x+y<1)", "x+y>1", "1-x-y", "(x+y<1)|(x>0.9)"])
def test_a_plane_that_does_not_end_the_support_is_no_simplex(formula):
    assert not space_for(make_density(formula, vars="x,y", domain=["x=0:1", "y=0:1"])).rows_under(Simplex).any()


def test_the_mixture_against_scipy():
    rng = np.random.default_rng(1)
    mixture = SKETCH.weighted(np.array([1.0, 3.0]))
    z = mixture.draw(rng, 20_000)
    parts = zip(mixture.centres, mixture.roots, mixture.freedoms, (0.25, 0.75), strict=True)
    expected = sum(weight * stats.multivariate_t(c, root @ root.T, nu).pdf(z.T) for c, root, nu, weight in parts)
    assert mixture.log_at(z)[0] == pytest.approx(np.log(expected))
    assert refitted(mixture, z).centres == pytest.approx(mixture.centres, abs=0.04)
