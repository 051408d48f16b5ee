"""Each operation's derivative against mpmath, by the forward pass and the reverse one."""

import mpmath
import numpy as np
import pytest
from truth import BINARY, UNARY, Extreme, Unreal

from sampler_cli.model import make_density
from sampler_cli.program import elementary, special, tree
from sampler_cli.program.derivatives import derivative, gradient
from sampler_cli.program.order import in_order
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program

X = tree.variable("x")
PLACES = [-2.3, -0.6, 0.35, 0.8, 1.7, 4.2]
# As text, and for mpmath.
FUNCTIONS = {template.format("x"): f for template, f in UNARY.items()}
FUNCTIONS |= {
    template.format("sin(x)", "((x*x+1)/4)"): lambda x, f=f: f(mpmath.sin(x), (x * x + 1) / 4)
    for template, f in BINARY.items()
}
FUNCTIONS |= {
    "where(x>0,x**2,exp(x))": lambda x: x**2 if x > 0 else mpmath.exp(x),
    "gamma(x*x+2.5)/gamma(x*x)": lambda x: mpmath.gamma(x * x + 2.5) / mpmath.gamma(x * x),
    "max(-exp(x),-exp(-x))": lambda x: -mpmath.exp(-abs(x)),
    "mod(x*x,x+3)": lambda x: mpmath.fmod(x * x, x + 3),
    "(x>0)*sqrt(x)+exp(-x)": lambda x: (mpmath.sqrt(x) if x > 0 else 0) + mpmath.exp(-x),
}


def slopes_of(f):
    """Where it is real and not zero: the places, and the derivatives of f and of log|f| there."""
    found = []
    with mpmath.workdps(40):
        for x in map(mpmath.mpf, PLACES):
            try:
                if f(x):
                    slope = mpmath.diff(f, x)
                    found.append((x, slope, slope / f(x)))
            except (Unreal, Extreme):
                continue
    return np.array(found, dtype=float).T


def by_second_ways(root):
    done = {}
    for node in in_order([root]):
        args = [done[arg] for arg in node.args]
        done[node] = args[1] if node.op is elementary.EITHER else node.op(*args) if node.op else node
    return done[root]


@pytest.mark.parametrize("text", FUNCTIONS)
def test_derivatives_agree_with_mpmath(text):
    form = make_density(text).form
    x, of_value, of_log = slopes_of(FUNCTIONS[text])
    assert len(x) >= 2
    for root, expected in ((form.value, of_value), (form.log, of_log)):
        slopes = [derivative(root, X), *gradient(root, [X]), *gradient(by_second_ways(root), [X])]
        for found in Points(Program(slopes, [X]))(x):
            assert found == pytest.approx(expected, rel=1e-5, abs=1e-11)


def test_those_functions_reach_every_operation():
    forms = [make_density(text).form for text in FUNCTIONS]
    reached = {node.op for form in forms for node in in_order([form.value, form.log])}
    ops = {op for module in (tree, elementary, special) for op in vars(module).values() if isinstance(op, tree.Op)}
    # The rest occur only in derivatives, whose values the test above compares.
    in_slopes = {node.op for form in forms for node in in_order([derivative(form.log, X)])}
    assert {op.name for op in ops if op.derivative} <= {op.name for op in reached | in_slopes if op}


def test_a_flipped_sign_is_seen(monkeypatch):
    monkeypatch.setattr(elementary.arccos, "derivative", elementary.arcsin.derivative)
    with pytest.raises(AssertionError):
        test_derivatives_agree_with_mpmath("acos(x)")


DATA = {"g": ["b", "a", "b", "c", "a", "b"], "y": [0.3, -1.2, 2.0, 0.7, 1.1, -0.4]}
GROUP = [0, 1, 0, 2, 1, 0]


def hierarchical(m, s, *a):
    rows = sum(
        mpmath.log(mpmath.exp(-((y - a[g]) ** 2)) + mpmath.exp(-abs(y - m)))
        for y, g in zip(DATA["y"], GROUP, strict=True)
    )
    return (
        rows
        + sum(-((each - m) ** 2) / s - mpmath.log(s) for each in a)
        + a[2] * mpmath.fprod(a)
        + mpmath.log(sum(map(mpmath.exp, a)))
    )


def test_the_reverse_pass_through_gathers_and_reductions():
    formula = "sum(log(exp(-(y-a[g])^2)+exp(-abs(y-m))))+sum(-(a-m)^2/s-log(s))+a['c']*prod(a)+log(sum(exp(a)))"
    density = make_density(log_density=formula, vars="m,s,a[g]", domain="s=0:", data=DATA)
    point = [0.4, 1.3, -0.7, 0.2, 1.9]
    expected = [float(mpmath.diff(hierarchical, point, tuple(order))) for order in np.eye(5, dtype=int).tolist()]
    assert density.gradient_at(*np.array(point)[:, None])[:, 0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("size", [3, 40, 150])
def test_a_gradient_costs_a_few_values_at_any_size(size):
    data = {f"c{i}": np.random.default_rng(i).normal(size=50) for i in range(size)}
    predictor = "+".join(f"b{i}*c{i}" for i in range(size))
    density = make_density(
        log_density=f"-sum(log(1+({predictor}-1)^2))", vars=[f"b{i}" for i in range(size)], data=data
    )

    def work(roots):
        return sum(node.width * len(node.args) for node in Program(roots, density.inputs).steps)

    assert work(gradient(density.form.log, density.inputs)) < 4 * work([density.form.log])
