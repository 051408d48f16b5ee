"""describe --expect, against closed forms."""

import math

import pytest
from scipy import stats

from sampler_cli import BadInput, describe

NORMAL = {"density": "exp(-x^2/2)"}
ZERO_INFLATED = {"density": "dexp(x)", "atom": {0: 0.3}}
COUPLED = {"density": "exp(-x^2/2-y^2/2+x*y/2-z)", "vars": "x,y,z", "domain": "z=0:"}


@pytest.mark.parametrize(
    ("law", "formula", "truth", "digits"),
    [
        (NORMAL, "x^4", 3, 12),
        (NORMAL, "x>37", stats.norm.sf(37), 11),
        (NORMAL, "exp(20*x)", math.exp(200), 11),
        (NORMAL, "cos(x)", math.exp(-0.5), 12),
        (NORMAL | {"params": {"c": 9}}, "x < -c", stats.norm.sf(9), 12),
        ({"density": "dcauchy(x)"}, "x>1e100", 1e-100 / math.pi, 11),
        ({"density": "1", "domain": "0:1"}, "log(x)", -1, 12),
        (ZERO_INFLATED, "x==0", 0.3, 13),
        ({"density": "dgamma(x, 3)"}, "1/x", 0.5, 12),
        (ZERO_INFLATED, "x<=0", 0.3, 13),
        ({"density": "dpois(k,3)", "discrete": True, "atom": {0: 0.2}}, "(-1)^k", 0.2 + 0.8 * math.exp(-6), 12),
        ({"table": ([0.5, 4], [1, 3]), "discrete": True}, "1/x", 0.6875, 13),
        ({"hazard": "2*t", "domain": "0:"}, "t>20", math.exp(-400), 10),
        ({"density": "dexp(t)", "atom": {"inf": 0.5}}, "min(t,1)", 1 - 0.5 / math.e, 12),
        ({"hazard": "dnorm(t)/(1-pnorm(t))", "domain": "-inf:"}, "exp(t)", math.exp(0.5), 11),
        (COUPLED, "z^2", 2, 12),
        (COUPLED, "x>6", stats.norm.sf(6 * 0.75**0.5), 3),
    ],
    ids=str,
)
def test_the_error_is_small_and_honest(law, formula, truth, digits):
    (found,) = describe(expect=[formula], **law).expectations
    assert abs(found["value"] - truth) <= found["error"] <= 10.0**-digits * abs(truth)


def test_what_is_no_number_is_said():
    found = describe("dcauchy(x)", expect=["x^2", "-x^2", "x", "abs(x)^0.99"])
    assert [repr(each["value"]) for each in found.expectations] == ["inf", "-inf", "nan", "None"]
    notes = [each["note"].partition(",")[0] for each in found.expectations]
    assert notes == ["infinite", "minus infinity", "does not exist", "undecided"]
    assert found.undecided == ["E[abs(x)^0.99]"]


def test_a_tail_below_all_floats_is_zero():
    found = describe(expect="x>1e200", **NORMAL)
    assert found.expectations[0]["value"] == 0
    assert found.distribution.sf([1e5, 1e300]).tolist() == [0, 0]


def test_a_formula_without_a_value_is_refused():
    with pytest.raises(BadInput, match=r"no real value with probability 0\.5"):
        describe(expect="log(x)", **NORMAL)
