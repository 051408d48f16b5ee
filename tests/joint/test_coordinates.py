"""A shear or a mirror changes the coordinates and nothing else, whatever the formula."""

import math
import random

import numpy as np
import pytest

from sampler_cli.boxes.mirror import mirrored
from sampler_cli.boxes.shear import Shear, sheared
from sampler_cli.model import make_density

FORMS = ["x", "y", "z", "(x-3)", "(y-2*x)", "(z/4-y+0.5)", "(-(x+y+z)*3)", "(x+0.1*y^2-1)", "(x*y)", "(2*x-2*x+y)"]
FACTORS = [
    "exp(-abs({a}))",
    "dnorm({a},{b},2)",
    "(1+{a}^2+{b}^4)^-2",
    "(2+sin({a})*{b}^3/(1+{b}^4))",
    "(1+({a}<{b}))",
    "(2+cos({a}+{b}))",
    "prod(dcauchy(w-{a}-t*{b}))",
]
DATA = {"t": [2001.0, 2002.0, 2004.5], "w": [1.0, -2.0, 0.5]}


def random_density(seed):
    pick = random.Random(seed)
    formula = "*".join(pick.choice(FACTORS).format(a=pick.choice(FORMS), b=pick.choice(FORMS)) for _ in range(2))
    options = {"data": DATA} if "prod" in formula else {}
    return make_density(formula, vars="x,y,z", domain=pick.choice([None, "y=-9:9", "x=-9:"]), **options)


def test_the_density_and_its_volumes_stay_the_same():
    changed = set()
    for seed in range(150):
        density = random_density(seed)
        shear = mirrored(sheared(density.model))
        x = np.random.default_rng(seed).uniform(-3, 3, (3, 20))
        u = x if shear.matrix is None else np.linalg.solve(shear.matrix, x - shear.shift)
        half = np.where(np.isin(range(3), shear.mirrored)[:, None], np.abs(u), u)
        found = shear.density.log_at(*half) - len(shear.mirrored) * math.log(2)
        assert found == pytest.approx(density.log_at(*x), abs=1e-5, rel=1e-6), density.text
        assert shear.matrix is None or np.linalg.det(shear.matrix) == pytest.approx(1)
        changed.add((shear.matrix is not None, bool(shear.mirrored)))
    assert len(changed) == 4


@pytest.mark.parametrize(
    ("formula", "even"),
    [
        ("exp(-abs(x*y)-x^2-y^2)", (0, 1)),
        ("(2+sin(x*y))*exp(-x^2-y^2)", ()),
        ("(2+x*sin(x*y))*exp(-x^2-y^2)", (0,)),
        ("(2+cos(x+y^2))*exp(-x^2-y^2)", (1,)),
        ("(x^3<y^2)*dnorm(x)*dnorm(y)", (1,)),
        ("2^(x/(1+y^2))*dnorm(x)*dnorm(y,0.1)", ()),
    ],
)
def test_only_even_variables_are_mirrored(formula, even):
    density = make_density(formula, vars="x,y")
    assert mirrored(Shear(density, density)).mirrored == even
