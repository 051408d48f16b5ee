"""Definitions, indexed variables, columns of text, and how a model falls into groups."""

import pickle
import re

import numpy as np
import pytest

from sampler_cli import BadInput
from sampler_cli.model import Density, make_density
from sampler_cli.model.derived import Derived

DATA = {
    "arm": ["old", "new, high", "old", "new", "new"],
    "rival": ["new", "old", "new, high", "old", "old"],
    "y": [1.0, 7.0, 3.0, 4.0, 6.0],
    "ok": ["TRUE", "false", "True", "FALSE", "TRUE"],
    "k": [2, 1, 3, 3, 1],
}
Y, ARM, RIVAL = np.array(DATA["y"]), [0, 1, 0, 2, 2], [2, 0, 1, 0, 0]
A = np.array([0.3, 1.1, -0.8])


def test_true_and_false_are_two_labels_in_any_case():
    assert make_density(log_density="-sum((y-a[ok])^2)", vars="a[ok]", data=DATA).names == ("a[TRUE]", "a[false]")


def log_at(formula, point, **options):
    density = make_density(log_density=formula, **options)
    return density.log_at(*np.array(point, float)[:, None])[0]


@pytest.mark.parametrize(
    ("formula", "names", "expected"),
    [
        ("-sum((y-a[arm])^2)", "a[arm]", -((Y - A[ARM]) ** 2).sum()),
        ("sum(y*(a[arm]-a[rival]))", "a[arm]", (Y * (A[ARM] - A[RIVAL])).sum()),
        ("a['new, high']-prod(a)+sum(a^2)", "a[arm]", A[1] - A.prod() + (A**2).sum()),
        ("max(a)*min(y)+2*min(a^2)+max(y)", "a[3]", A.max() + 2 * (A**2).min() + 7),
        ("-max(abs(y-a[arm]))", "a[arm]", -np.abs(Y - A[ARM]).max()),
        ("sum(y*a[k])+a[3]", "a[3]", (Y * A[[1, 0, 2, 2, 0]]).sum() + A[2]),
        (
            "m=mean(a); sum((a-m)^2)+sd(a)*mean(y)/sd(y)",
            "a[arm]",
            3 * A.var() + A.std(ddof=1) * Y.mean() / Y.std(ddof=1),
        ),
        ("sum(y*(arm=='new')+(arm!='old'))*sum(a)", "a[3]", 13 * A.sum()),
        ("sum(where(ok and y>2,y,0))*a[1]", "a[3]", 9 * A[0]),
        ("r=y-a[arm]\nq=r^2\nf=-sum(q)+sum(r)", "a[arm]", (Y - A[ARM] - (Y - A[ARM]) ** 2).sum()),
    ],
)
def test_meaning(formula, names, expected):
    assert log_at(formula, A, vars=names, data=DATA) == pytest.approx(expected, rel=1e-13)
    unrolled = Density(make_density(log_density=formula, vars=names, data=DATA).model.unrolled())
    assert unrolled.log_at(*A[:, None])[0] == pytest.approx(expected, rel=1e-13)


def test_columns_are_named_in_order_of_first_appearance():
    density = make_density(log_density="m*sum(a)", vars="m,a[arm]", domain="a=0:", data=DATA)
    assert density.names == ("m", "a[old]", "a[new, high]", "a[new]")
    assert density.domain[1:] == ((0, np.inf),) * 3


@pytest.mark.parametrize(
    ("formula", "options", "says"),
    [
        ("z=x-3; -x^2", {}, "'z' is not used"),
        ("sum(y-a)", {"vars": "a[arm]", "data": DATA}, "mixes the rows of --data with the elements for each arm"),
        ("sum(a*b)", {"vars": "a[2],b[3]"}, "mixes"),
        ("-a^2", {"vars": "a[3]"}, "inside sum(...)"),
        ("a[0]+sum(a)", {"vars": "a[3]"}, "no element '0'. Its labels are: '1', '2', '3'"),
        ("sum(b*(arm=='New'))", {"data": DATA}, "never holds 'New'. Its labels are: 'old', 'new, high', 'new'"),
        ("sum(b*arm)", {"data": DATA}, "not a finite number"),
        ("sum(a[y])", {"vars": "a[arm]", "data": DATA}, "no element '1'"),
        ("sum(b*(y and ok))", {"data": DATA}, "join comparisons"),
        ("sum(a)", {"vars": "a[group]", "data": DATA}, "Its columns are: arm"),
        ("sum(a)", {"vars": "a[1000001]"}, "100,000 elements"),
        ("sum(a)", {"vars": "a[3]", "domain": "a[1]=0:"}, "--domain a=0:"),
        ("-x^2", {"derive": "x=2*x"}, "taken"),
        ("sum(y*b)", {"data": DATA, "derive": "r=y-b"}, "inside sum(...) or mean(...)"),
    ],
)
def test_slips_are_named(formula, options, says):
    with pytest.raises(BadInput, match=re.escape(says)):
        make_density(log_density=formula, **options)


def test_a_long_chain_of_definitions_is_shared_and_pickles():
    steps = [f"z{i + 1}=sin(z{i})+z{i}/9" for i in range(400)]
    density = pickle.loads(pickle.dumps(make_density(log_density=";".join([*steps, "z400"]), vars="z0")))
    expected = 0.3
    for _ in steps:
        expected = np.sin(expected) + expected / 9
    assert density.log_at(np.array([0.3]))[0] == pytest.approx(expected)


def test_derived_columns_use_definitions_parameters_and_elements():
    derive = ["theta=m+c*z", "spread=sd(theta)", "r=r"]
    model = make_density(log_density="r=m^2; -sum(z^2)", vars="m,z[2]", params={"c": 3}, derive=derive).model
    derived = Derived(model)
    assert derived.names == ("theta[1]", "theta[2]", "spread", "r")
    assert derived(np.array([[2.0, 1.0, -1.0]]))[0] == pytest.approx([5, -1, 18**0.5, 4])
    assert model.key == make_density(log_density="-sum(z^2)", vars="m,z[2]").key


@pytest.mark.parametrize(
    ("formula", "groups"),
    [
        ("exp(-x)*y*(1+z)", "x y z"),
        ("exp(-(x+y*z)/3)", "x yz"),
        ("1/((1+x^2)*(1+y^2+z^2))^2", "x yz"),
        ("sqrt(x*y*z)*2^(-x-y)", "x y z"),
        ("exp(log(x*(1+y))-2*log(z))", "x y z"),
        ("where(x<1 and y<z,x*z,0)", "x yz"),
        ("where(x>1 or y>1,0,z)", "x y z"),
        ("x*exp(-z)+y*exp(-z)", "xy z"),
        ("dnorm(x,y)*dexp(z)", "xy z"),
        ("sqrt((x-1)*(y-1))*z", "xy z"),
        ("exp(-(x+y)^2)*(y<z)", "xyz"),
    ],
)
def test_groups_are_found_however_the_product_is_spelt(formula, groups):
    density = make_density(formula, vars="x,y,z", domain=["x=0:2", "y=0:2", "z=0:2"])
    parts = density.model.groups()
    assert " ".join("".join(part.names) for part in parts) == groups
    points = dict(zip("xyz", np.random.default_rng(1).uniform(0, 2, (3, 200)), strict=True))
    logs = sum(Density(part).log_at(*map(points.get, part.names)) for part in parts)
    assert logs == pytest.approx(density.log_at(*points.values()))


def test_squared_residuals_cost_nothing_for_further_rows():
    random = np.random.default_rng(2)
    x, error = random.normal(size=(2, 5000))
    data = {"x": x + 1e4, "y": 2 * x + error, "w": 1 + x**2}
    density = make_density(log_density="sum(log(dnorm(y,a+b*x,s)))-sum(((y-a)/w)^2)", vars="a,b,s", data=data)
    a, b, s = -2e4, 2.0, 1.1
    expected = -(((data["y"] - a - b * data["x"]) / s) ** 2 / 2 + np.log(s * np.sqrt(2 * np.pi))).sum()
    expected -= (((data["y"] - a) / data["w"]) ** 2).sum()
    assert density.log_at(*np.array([[a], [b], [s]]))[0] == pytest.approx(expected, rel=1e-12)
    assert density.program.width() == 1
