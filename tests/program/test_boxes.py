"""Bounds over boxes in several variables contain the exact value: with sums over data, elements, and choices."""

import mpmath
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from truth import Extreme, Formula, Unreal, extended

from sampler_cli import BadInput
from sampler_cli.model import make_density

DATA = {"g": ["p", "q", "p", "p", "q", "p", "q"], "d": [0.5, -2.0, 3.25, 1.0, 0.125, -0.75, 2.0]}
ROWS = [{"d": mpmath.mpf(d), "element": "pq".index(g)} for d, g in zip(DATA["d"], DATA["g"], strict=True)]
SCALARS = [
    Formula("x", lambda at: at["x"]),
    Formula("y", lambda at: at["y"]),
    Formula("(x-y)", lambda at: at["x"] - at["y"]),
    Formula("(x*y-x+2)", lambda at: at["x"] * at["y"] - at["x"] + 2),
]
IN_A_ROW = [Formula("(x-d)", lambda at: at["x"] - at["d"]), Formula("(d*y+x)", lambda at: at["d"] * at["y"] + at["x"])]
ELEMENT = Formula("(a[g]-d)", lambda at: at["a"][at["element"]] - at["d"])


def summed(body):
    return Formula(f"sum({body.text})", lambda at: mpmath.fsum(body.value(at | row) for row in ROWS))


def chosen(test, yes, no):
    def value(at):
        return (yes if test.value(at) < 0.5 else no).value(at)

    return Formula(f"where({test.text}<0.5,{yes.text},{no.text})", value)


def grown(leaves, most):
    return st.recursive(leaves, lambda inner: extended(inner) | st.builds(chosen, inner, inner, inner), max_leaves=most)


def formulas(row_leaves):
    sums = grown(st.sampled_from(row_leaves), 3).map(summed)
    return st.tuples(sums, grown(st.sampled_from(SCALARS) | sums, 4))


seeded = settings(
    max_examples=80, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def check_containment(pair, seed, names):
    first, second = pair
    try:
        density = make_density(f"abs({first.text}+{second.text})", vars=names, data=DATA)
    except BadInput:  # such as x/(x-x)
        return
    random, size = np.random.default_rng(seed), len(density.names)
    lo = random.normal(size=(size, 1)) * 10.0 ** random.integers(-1, 2)
    width = 10.0 ** random.integers(-6, 1, (size, 1))
    bounds = density.over_centred_boxes(lo, lo + width, lo + 0.4 * width)
    for point in (lo + width * random.choice([0, 0.2, 0.9, 1], (size, 4))).T:
        values = []
        for digits in (40, 80):
            with mpmath.workdps(digits):
                x, y, *a = map(mpmath.mpf, point)
                try:
                    values.append(abs(sum(part.value({"x": x, "y": y, "a": a}) for part in pair)))
                except (Unreal, Extreme):
                    break
        if (
            len(values) == 2
            and values[1]
            and abs(values[0] / values[1] - 1) < 1e-20
            and abs(log := mpmath.log(values[1])) < 1e290
        ):
            slack = 1e-13 * (1 + abs(log))  # for constants, which are rounded to floats
            assert bounds.low[0, 0] - slack <= log <= bounds.high[0, 0] + slack


@seeded
@given(formulas(IN_A_ROW), st.integers(0, 99))
def test_in_two_variables(pair, seed):
    check_containment(pair, seed, "x,y")


@seeded
@given(formulas([*IN_A_ROW, ELEMENT]), st.integers(0, 99))
def test_with_an_indexed_variable(pair, seed):
    check_containment(pair, seed, "x,y,a[g]")


@pytest.mark.parametrize(
    ("formula", "names"), [("-(x^2-2000*x*y+1e6*y^2)", "x,y"), ("-sum(x^2-2000*x*y+1e6*y^2)", "x[30],y")]
)
def test_the_mean_value_form_survives_cancellation(formula, names):
    """Also the control: the bounds are far tighter than the tests above would need."""
    density = make_density(log_density=formula, vars=names)
    lo = np.r_[[1000.5] * (len(density.names) - 1), 1.0][:, None]
    width = lo * 1e-6
    low, high, _ = density.over_centred_boxes(lo, lo + width, lo + width / 2)
    plain = density.over_boxes(lo, lo + width)
    assert low[0] <= density.log_at(*lo) <= high[0]
    assert high[0] - low[0] < (plain.high - plain.low) / 1000
