"""Densities written as a step up less a step down."""

import pytest

from sampler_cli import BadInput, describe


@pytest.mark.parametrize(
    ("formula", "area", "mean"),
    [
        ("heaviside(x)-heaviside(x-1)", 1, 0.5),
        ("heaviside(x)-heaviside(x-1)+heaviside(x-1e6)-heaviside(x-1e6-1)", 2, 500_000.5),
        ("0.5*(x>0)-0.5*(x>2)", 1, 1),
        ("-0.5*(x>2)+0.5*(x>0)", 1, 1),
        ("x*(x>0)-x*(x>1)", 0.5, 2 / 3),
        ("x*heaviside(x)-heaviside(x-1)*x", 0.5, 2 / 3),
        ("(x>0)*(x-x*(x>1))", 0.5, 2 / 3),
        ("0.25*(x>0)+0.25*(x>1)-0.5*(x>2)", 0.75, 7 / 6),
    ],
)
def test_steps_cancel_exactly(formula, area, mean):
    found = describe(formula)
    assert (found.normalizer, found.mean) == pytest.approx((area, mean), rel=1e-9)


def test_steps_that_nearly_cancel_leave_an_infinite_integral():
    with pytest.raises(BadInput, match="infinite"):
        describe("heaviside(x)-0.999999999*heaviside(x-1)")
