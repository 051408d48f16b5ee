"""A constant means the same inline and as a parameter, and keeps its digits at any size."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import special

from sampler_cli import describe
from sampler_cli.errors import BadInput
from sampler_cli.model import make_density

LOG_TEN = math.log(10)
NINE = range(1, 10)


def log_at(formula, x, **options):
    return make_density(formula, **options).log_at(np.array([float(x)]))[0]


@pytest.mark.parametrize(
    ("constant", "log"),
    [
        ("gamma(201)/gamma(200)", math.log(200)),
        ("10^400-10^400+2", math.log(2)),
        ("(1+1e-20)^1e20", 1),
        ("log(cosh(1e-9))*2e18", 0),
        ("(sqrt(1+1e-30)-1)*2e30", 0),
        ("(1.00000000000000000001-1)*1e20", 0),
        ("1.5e-320*10^320", math.log(1.5)),
        ("1-pnorm(40)", special.log_ndtr(-40)),
        ("1-tanh(400)", math.log(2) - 800),
        ("log(1+exp(-800))", -800),
        ("sin(10^-400)", -400 * LOG_TEN),
        ("gamma(10^-400)", 400 * LOG_TEN),
        ("asinh(10^400)", math.log(math.log(2) + 400 * LOG_TEN)),
        ("2+sin(pi*1e17)", math.log(2)),
        ("binomial(1e12,2)", math.log(math.comb(10**12, 2))),
        ("2+(-1)^(2^53+1)", 0),
        ("mod(10^400,7)", math.log(10**400 % 7)),
        ("1+(0.1*3==0.3)", math.log(2)),
        ("1+(gamma(300)==gamma(301))", 0),
    ],
)
def test_a_constant_keeps_its_digits(constant, log):
    assert log_at(f"exp(-x^2)*({constant})", 0) == pytest.approx(log, rel=1e-12, abs=1e-12)
    assert log_at("exp(-x^2)*c", 0, params={"c": constant}) == pytest.approx(log, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize(
    ("formula", "x", "log"),
    [
        ("exp(lgamma(1e15+1)+x-lgamma(1e15))", 0, 15 * LOG_TEN),
        ("exp(x+1e20+1-1e20)", 1, 2),
        ("(x*1e200)*1e200+1", 1, 400 * LOG_TEN),
        ("exp(-x*1e-200*1e-200*1e300*1e100)", 1, -1),
        ("cosh(1e-9)^x", 2e18, 1),
        ("+".join(f"x*gamma(1e12+{i})/gamma(1e12+{i - 1})" for i in NINE), 1, math.log(9e12 + 36)),
        ("+".join(f"x*10^{400 + i}" for i in NINE), 1, math.log(1111111110) + 400 * LOG_TEN),
        ("+".join(f"(1-{i}e-17)^x" for i in NINE), 1e17, special.logsumexp([-i for i in NINE])),
    ],
)
def test_constants_keep_their_digits_beside_a_variable(formula, x, log):
    assert log_at(formula, x) == pytest.approx(log, rel=1e-12)


@pytest.mark.parametrize("params", [{"Z": "gamma(201)", "w": 1}, {"Z": 1, "w": "1/200!"}])
def test_an_extreme_parameter_keeps_its_term(params):
    found = describe("w*x^200*exp(-x)/Z+exp(-x)", domain="0:", params=params)
    assert (found.normalizer, found.mean) == pytest.approx((2, 101))


def test_an_odd_root_by_a_parameter_has_two_readings():
    with pytest.raises(BadInput, match="abs"):
        describe("exp(-x^2)*x^(2/a)", params={"a": 3})


@pytest.mark.parametrize("domain", ["10^-400:1", "0:gamma(200)"])
def test_an_end_that_floats_cannot_hold_is_refused(domain):
    with pytest.raises(BadInput, match="floats cannot hold"):
        make_density("x^-0.999", domain=domain)


def test_ordinary_formulas_do_not_load_mpmath():
    formulas = [
        "dgamma(x,2.5,0.1)*(1-0.999)+dlnorm(x,log(2),sqrt(0.5))",
        "dnorm(x,1/3,2.355/(2*sqrt(2*log(2))))/sqrt(2)^2*tanh(5)*sin(pi/2)",
        "exp(-x^2)*1000^500/gamma(500)*binomial(500,200)*(1-1/365)^x",
        "where(x==0,1,sin(x)/x)^2*(sqrt(x^2+0.1)-x)",
    ]
    script = (
        f"import sys; from sampler_cli.model import make_density as m; [m(f) for f in {formulas}]; "
        "import sampler_cli; sampler_cli.describe('floor(k/3)*mod(k!,7)*dbinom(k,100,0.3)', discrete=True); "
        "print('mpmath' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
