"""Each operation's bounds contain its value by mpmath and are narrow; so do those of its derivative."""

import itertools

import mpmath
import numpy as np
import pytest

from sampler_cli.program import inverses, quantiles, stirling, tree, voigt
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.derivatives import derivative
from sampler_cli.program.elementary import log_abs
from sampler_cli.program.incomplete import BETA, GAMMA
from sampler_cli.program.interval import Interval
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.program.tails import log_tail

VARIABLES = [tree.variable(name) for name in "abc"]


@pytest.fixture(autouse=True)
def _digits():
    with mpmath.workdps(80):
        yield


def _log_integral(log_density, t, side, width):
    """log of the tail beyond t, by quadrature in steps of its own scale. The density must fall from t outward."""
    at_t = log_density(t)
    step = min(width, 1 / abs(mpmath.diff(log_density, t)))
    cuts = [0, 1, 4, 16, 80]
    area = mpmath.quad(
        lambda u: mpmath.exp(log_density(t - side * step * u) - at_t), cuts, method="gauss-legendre", maxdegree=4
    )
    return at_t + mpmath.log(step * area)


def gamma_tail(side, t, a):
    if (t < mpmath.log(a)) != (side > 0) and a >= 1:
        return mpmath.log1p(-mpmath.exp(gamma_tail(-side, t, a)))
    if a > 500:
        constant = mpmath.loggamma(a)
        return _log_integral(lambda u: a * u - mpmath.exp(u) - constant, t, side, a**-0.5)
    x = mpmath.exp(t)
    if x < 1:
        lower = mpmath.gammainc(a, 0, x, regularized=True)
        return mpmath.log(lower) if side > 0 else mpmath.log1p(-lower)
    if side > 0 and x < a:
        return mpmath.log(mpmath.gammainc(a, 0, x, regularized=True))
    upper = mpmath.gammainc(a, x, regularized=True)
    return mpmath.log1p(-upper) if side > 0 else mpmath.log(upper)


def beta_tail(t, a, b):
    if t > mpmath.log(a / b):
        return mpmath.log1p(-mpmath.exp(beta_tail(-t, b, a)))
    if min(a, b) > 500 or a > 1e5:
        constant = mpmath.log(mpmath.beta(a, b))
        return _log_integral(
            lambda u: a * u - (a + b) * mpmath.log1p(mpmath.exp(u)) - constant, t, 1, min(a, b) ** -0.5
        )
    x = 1 / (1 + mpmath.exp(-t))
    series = mpmath.hyp2f1(a + b, 1, a + 1, x)
    return a * mpmath.log(x) + b * mpmath.log1p(-x) - mpmath.log(a * mpmath.beta(a, b) / series)


def voigt_truth(x, g):
    z = mpmath.mpc(x, g) / mpmath.sqrt(2)
    return mpmath.log((mpmath.exp(-z * z) * mpmath.erfc(-1j * z)).real / g / mpmath.sqrt(2 * mpmath.pi))


def normal_quantile(log):
    if log > -0.5:
        return -normal_quantile(mpmath.log(-mpmath.expm1(log)))
    return mpmath.findroot(lambda z: mpmath.log(mpmath.ncdf(z)) - log, -mpmath.sqrt(-2 * log))


DEVIATIONS = (-60, -31, -6, -4.2, -1, 0.3, 4.2, 6, 31, 60)
GAMMA_POINTS = [(t, a) for a in (1e-8, 0.5, 3, 150) for t in (-2000, -590, -30, -1, 1, 4, 5.3, 6.5, 7, 40)]
GAMMA_POINTS += [(np.log(a) + z / a**0.5, a) for a in (1e4, 1e7, 1e12) for z in DEVIATIONS]
SMALL_SHAPES = [(1e-6, 2), (0.5, 0.5), (3, 0.01), (40, 7), (400, 300)]
BETA_POINTS = [(t, a, b) for a, b in SMALL_SHAPES for t in (-900, -40, -2, 0.1, 3, 40, 900)]
BETA_POINTS += [
    (np.log(a / b) + z * (1 / a + 1 / b) ** 0.5, a, b) for a, b in [(1e4, 1e7), (3e11, 1e11)] for z in DEVIATIONS
]
BETA_POINTS += [(np.log(1e10 / q**2), 5e9, 0.5) for q in (6, 25, 40, 1000)]
COUNTS = [0.001, 1, 7.5, 15.9, 16, 1e3, 1e12]
POWERS = [-3, -1e-9, 1e-20, 0.4]

CASES = {
    "lower gamma": (log_tail(GAMMA, 1), lambda *args: gamma_tail(1, *args), GAMMA_POINTS),
    "upper gamma": (log_tail(GAMMA, -1), lambda *args: gamma_tail(-1, *args), GAMMA_POINTS),
    "lower beta": (log_tail(BETA, 1), beta_tail, BETA_POINTS),
    "upper beta": (log_tail(BETA, -1), lambda t, a, b: beta_tail(-t, b, a), BETA_POINTS),
    "stirling": (
        stirling.stirling_rest,
        lambda k: mpmath.loggamma(k + 1) - k * mpmath.log(k) + k,
        [(k,) for k in COUNTS],
    ),
    "deviance": (
        lambda k, mean: stirling.deviance(k, mean, log_abs(mean)),
        lambda k, mean: k * mpmath.log(k / mean) + mean - k,
        [(k, k * ratio) for k in COUNTS for ratio in (1e-295, 0.3, 0.81, 0.82, 1 + 1e-7, 1.22, 1.23, 1e9)],
    ),
    "arctan2": (inverses.arctan2, mpmath.atan2, list(itertools.product([-3, -1e-9, 0.2], [-2, 1e-3, 5]))),
    "erfinv": (inverses.erfinv, mpmath.erfinv, [(u,) for u in (-1 + 1e-10, -0.5, 1e-30, 1e-7, 0.3, 0.999)]),
    "normal quantile": (
        inverses.normal_quantile,
        normal_quantile,
        [(u,) for u in (-1e9, -1e5, -3e3, -745, -30, -2.01, -0.7, -0.69, -0.1, -1e-20)],
    ),
    "box-cox": (
        inverses.box_cox,
        lambda u, p: mpmath.expm1(p * u) / p,
        list(itertools.product([-5, 0.1, 200], POWERS)),
    ),
    "inverse box-cox": (
        inverses.log_inverse_box_cox,
        lambda y, p: mpmath.log1p(p * y) / p,
        list(itertools.product([-2.49, 0.1, 0.333], POWERS)),
    ),
    "voigt": (
        voigt.log_reduced_voigt,
        voigt_truth,
        list(itertools.product([1e-8, 0.5, 4, 8.5, 30, 4e3, 6e3, 2e9], [1e-12, 1e-3, 1, 9, 4e3, 1e10])),
    ),
}


def readings(node, points):
    """Its values and its bounds at points."""
    columns = np.array(points, float).T
    program = Program([node], VARIABLES[: len(columns)])
    (bounds,) = Bounds(program)(*(Interval(column, column) for column in columns))
    return Points(program)(*columns)[0], *bounds


@pytest.mark.parametrize("name", CASES)
def test_bounds_contain_the_value_and_are_narrow(name):
    op, truth, points = CASES[name]
    node = op(*VARIABLES[: len(points[0])])
    for point, value, lo, hi in zip(points, *readings(node, points), strict=True):
        exact = truth(*map(mpmath.mpf, point))
        assert lo <= exact <= hi, point
        assert lo <= value <= hi, point
        assert hi - lo < 1e-5 * abs(exact) + 1e-280 or hi - lo < 1e-13, point


@pytest.mark.parametrize("name", CASES)
def test_derivatives(name):
    op, truth, points = CASES[name]
    points = points[:: 1 + len(points) // 7]
    node = op(*VARIABLES[: len(points[0])])
    for i, variable in enumerate(VARIABLES[: len(points[0])]):
        for point, value, lo, hi in zip(points, *readings(derivative(node, variable), points), strict=True):
            step = mpmath.mpf(1e-18) * point[i]
            above, below = (
                truth(*(mpmath.mpf(u) + (i == j) * change for j, u in enumerate(point))) for change in (step, -step)
            )
            exact = float((above - below) / (2 * step))
            assert lo - 1e-12 * abs(lo) - 1e-30 <= exact <= hi + 1e-12 * abs(hi) + 1e-30, point
            assert value == pytest.approx(exact, rel=1e-3, abs=1e-6), point


QUANTILES = {
    "gamma quantile": (quantiles.quantile(GAMMA), None, [(s, a) for s in (-30, -1, 2, 25) for a in (0.01, 3, 1e6)]),
    "beta quantile": (
        quantiles.quantile(BETA),
        None,
        [(s, *shapes) for s in (-30, 0.2, 25) for shapes in SMALL_SHAPES],
    ),
    "poisson": (quantiles.count_quantile(quantiles.POISSON), None, [(-3, 2), (0.5, -1), (9, 20)]),
    "binomial": (quantiles.count_quantile(quantiles.BINOMIAL), None, [(-3, 20, 0.5), (2, 1e6, -4)]),
    "negative binomial": (quantiles.count_quantile(quantiles.NEGATIVE_BINOMIAL), None, [(-3, 20, 0.5), (2, 0.3, -4)]),
}


@pytest.mark.parametrize("name", [*CASES, *QUANTILES])
def test_bounds_over_a_box_contain_the_values_and_the_chords_inside_it(name):
    op, _, points = (CASES | QUANTILES)[name]
    rng = np.random.default_rng(0)
    centres = np.array(points, float).T
    program = Program([op(*VARIABLES[: len(centres)])], VARIABLES[: len(centres)])
    lows, highs = np.sort(centres * rng.uniform(0.3, 1.7, (2, *centres.shape)), 0)
    if name == "binomial":
        lows[1], highs[1] = np.floor(lows[1]), np.ceil(highs[1])
    (bounds,) = Bounds(program)(*map(Interval, lows, highs))
    for _ in range(4):
        inside = rng.uniform(lows, highs)
        if name == "binomial":
            inside[1] = np.round(inside[1])
        (value,) = Points(program)(*inside)
        assert not ((value < bounds.lo) | (value > bounds.hi)).any()
        assert not np.isnan(value).any() or name == "erfinv"
    for i, variable in enumerate(program.inputs):
        (slope,) = Bounds(Program([derivative(program.roots[0], variable)], program.inputs))(
            *map(Interval, lows, highs)
        )
        start, end = ([*inside[:i], ends[i], *inside[i + 1 :]] for ends in (lows, highs))
        before, after = (Bounds(program)(*map(Interval, point, point))[0] for point in (start, end))
        with np.errstate(all="ignore"):
            run = highs[i] - lows[i]
            assert not ((after.lo - before.hi > slope.hi * run) | (after.hi - before.lo < slope.lo * run)).any()


def test_an_angle_is_bounded_across_its_cut():
    y, x = VARIABLES[:2]
    angle = inverses.arctan2(y, x)
    box = Interval(np.array([-0.1]), np.array([0.0])), Interval(np.array([-2.0]), np.array([-1.0]))
    value, slope = Bounds(Program([angle, derivative(angle, y)], [y, x]))(*box)
    assert value.lo < -3.14 < 3.14 < value.hi
    assert slope.hi == np.inf


@pytest.mark.parametrize("constant_shapes", [False, True])
@pytest.mark.parametrize(
    "shapes",
    [(1e-5,), (0.3,), (40,), (1e7,), (1e12,), *SMALL_SHAPES, (1e-3, 1e-3), (0.5, 5e9), (1e4, 1e7), (3e11, 1e11)],
)
def test_the_bounds_of_a_quantile_lie_on_either_side_of_its_probability(shapes, constant_shapes):
    law = GAMMA if len(shapes) == 1 else BETA
    odds = np.r_[-1e5, -800, np.linspace(-25, 25, 41) + 0.001, 0, 800, 1e5]
    arguments = shapes if constant_shapes else VARIABLES[1 : 1 + len(shapes)]
    node = quantiles.quantile(law)(VARIABLES[0], *arguments)
    points = [(s, *shapes) for s in odds]
    _, lo, hi = readings(node, points)

    def odds_at(t):
        with np.errstate(all="ignore"):
            return log_tail(law, 1).point(t, *shapes) - log_tail(law, -1).point(t, *shapes)

    assert (odds_at(lo) < odds).all()
    assert (odds < odds_at(hi)).all()
    assert (hi - lo < 1e-10 * (1 + np.abs(lo))).all()
    slope = readings(derivative(node, VARIABLES[0]), points)[0]
    step = 1e-4 * slope
    assert odds_at(lo + step) - odds_at(lo - step) == pytest.approx(2e-4, rel=0.02)
