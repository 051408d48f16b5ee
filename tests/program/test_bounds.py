"""The guarantee itself: bounds contain the exact value, and the log form is the formula as typed."""

import os

import mpmath
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from truth import Extreme, Unreal, formulas

from sampler_cli import BadInput
from sampler_cli.model import Flag, make_density
from sampler_cli.program import special, tree
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.interval import Interval
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program

DIGITS = 120
X = [tree.variable("x")]
seeded = settings(
    max_examples=int(os.environ.get("SAMPLER_EXAMPLES", "400")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
places = st.builds(lambda m, e: m * 10.0**e, st.floats(-9, 9).filter(lambda m: abs(m) > 0.01), st.integers(-3, 2))
widths = st.sampled_from([1e-9, 1e-4, 0.01, 0.3, 2.0, 30.0])


def exact(formula, x):
    """The value; None where it is not real. Raises Extreme unless twice the digits give the same."""
    values = []
    for digits in (DIGITS, 2 * DIGITS):
        with mpmath.workdps(digits):
            try:
                values.append(formula.value(mpmath.mpf(x)))
            except Unreal:
                return None
    if values[1] == 0 or abs(values[0] / values[1] - 1) > 1e-30:
        raise Extreme
    return values[1]


def form_of(formula):
    try:
        return make_density(formula.text).form
    except BadInput:  # such as x/(x-x)
        return None


@seeded
@given(formulas, places, widths)
def test_bounds_contain_the_exact_value(formula, a, width):
    if not (form := form_of(formula)):
        return
    b, point = a + width, a + 0.4 * width
    cell = Interval(np.array([[a], [point]]), np.array([[b], [point]]))
    log, sign, real = Bounds(Program([form.log, form.sign, form.real], X), centred=3)(cell)
    for row, x in ((0, a), (0, a + 0.13 * width), (0, a + 0.77 * width), (0, b), (1, point)):
        try:
            value = exact(formula, x)
        except Extreme:
            continue
        if value is None:
            assert real.lo[row] < 1
            continue
        with mpmath.workdps(DIGITS):
            exact_log = mpmath.log(abs(value))
            slack = 4e-16 * (1 + abs(exact_log))  # for constants such as log(300), which are rounded to floats
            assert real.hi[row] == 1
            assert sign.lo[row] <= mpmath.sign(value) <= sign.hi[row]
            assert log.lo[row, 0] - slack <= exact_log <= log.hi[row, 0] + slack


@seeded
@given(formulas, places)
def test_the_log_form_agrees_with_the_formula_as_typed(formula, x):
    try:
        value, form = exact(formula, x), form_of(formula)
    except Extreme:
        return
    if not form:
        return
    roots, at = [form.log, form.sign, form.real], np.array([x])
    log, sign, real = (float(found[0]) for found in Points(Program(roots, X))(at))
    log_bounds, sign_bounds, real_bounds = Bounds(Program(roots, X))(Interval(at, at))
    if real_bounds.lo == real_bounds.hi:
        assert (real == 1) == (value is not None)
    if value is not None and real_bounds.lo == 1 and sign_bounds.lo == sign_bounds.hi and np.isfinite(log_bounds).all():
        expected, noise = float(mpmath.log(abs(value))), float(log_bounds.hi[0] - log_bounds.lo[0])
        if noise < 1e-6 * (1 + abs(expected)):
            assert sign == mpmath.sign(value)
            assert log == pytest.approx(expected, abs=1e-11 + 100 * noise, rel=1e-11)


def test_a_wrong_value_is_outside_the_bounds():
    """The control: the bounds are tight enough to tell a formula from its near neighbour."""
    low, high, _ = make_density("exp(-x**2)*gamma(x)").over_boxes([np.array([2.5])], [np.array([2.5])])
    right = float(-6.25 + mpmath.loggamma(2.5))
    assert low < right < high
    assert not low < right + 1e-12 < high


def _log_i(u, v):
    return mpmath.log(mpmath.besseli(v, u, maxterms=10**6)) - u - v * mpmath.log(u)


def _log_k(u, v):
    return mpmath.log(mpmath.besselk(v, u)) + u


SIZES = [1e-300, 1e-40, 1e-6, 1e-3, 0.05, 0.9, 1.0001, 1.4616, 2.0, 7.3, 26.0, 31.0, 140.0]
HUGE = [1e5, 3e8, 1e15, 1e200]


@pytest.mark.parametrize(
    ("op", "truth", "order", "points"),
    [
        (special.log_gamma, mpmath.loggamma, None, SIZES + HUGE),
        (special.digamma, mpmath.digamma, None, [*SIZES, *HUGE, -0.5, -7.9]),
        (special.erfc, mpmath.erfc, None, [-3.0, *SIZES]),
        (special.log_erf, lambda u: mpmath.log1p(-mpmath.erfc(u)) if u > 1 else mpmath.log(mpmath.erf(u)), None, SIZES),
        (special.log_normal_cdf, lambda u: mpmath.log(mpmath.ncdf(u)), None, [-1e5, -38.0, -5.0, -0.1, 0.3, 7.0]),
        (special.log_rising_factorial, lambda u, n: mpmath.loggamma(u + n) - mpmath.loggamma(u), 2.5, SIZES + HUGE[:3]),
        *((special.log_reduced_i, _log_i, v, SIZES + HUGE[:3]) for v in (-0.5, 0, 1, 2.5, 99, 150, 700)),
        *((special.log_scaled_k, _log_k, v, SIZES + HUGE[:3]) for v in (0, 0.3, 1, 2.5, 99.5, 150.5)),
        *(
            (special.bessel_j, lambda u, v: mpmath.besselj(v, u), v, SIZES[1:] + HUGE[:2])
            for v in (-0.5, 0, 1, 2.5, 40)
        ),
    ],
)
def test_special_functions_are_within_their_stated_errors(op, truth, order, points):
    extra = () if order is None else (order,)
    x = np.array(points)
    (found,) = Bounds(Program([op(*X, *extra)], X))(Interval(x, x))
    with mpmath.workdps(60):
        for u, lo, hi in zip(points, *found, strict=True):
            assert lo <= truth(mpmath.mpf(u), *extra) <= hi, u
            assert hi - lo < 1e-7 * (1 + abs(lo)) or u > 1e8


def test_the_mean_value_form_survives_cancellation():
    density = make_density("exp(-(x**2-2000*x+1e6)/2)")
    a, b = np.array([1000.5]), np.array([1000.51])
    low, high, _ = density.over_cells(a, b, (a + b) / 2)
    assert -0.1302 < low[0] <= -0.13005
    assert -0.125 <= high[0] < -0.1248
    plain = density.over_boxes([a], [b])
    assert plain.high - plain.low > 10


@pytest.mark.parametrize(
    ("formula", "flag"),
    [("x", Flag.NEGATIVE), ("sqrt(x)", Flag.UNREAL), ("x**(1/3)", Flag.TWO_READINGS), ("x>0", Flag.ZERO)],
)
def test_flags(formula, flag):
    negative, positive = make_density(formula).over_boxes([np.array([-2.0, 1.0])], [np.array([-1.0, 2.0])]).flags
    assert negative & flag
    assert positive == 0
