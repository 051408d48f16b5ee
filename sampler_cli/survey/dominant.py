"""A divergent term too faint to show anywhere in floats, as in exp(-x**2)*(1 + 1e-20/abs(x - 1)).

Close enough to a pole, or far enough out, a sum of positive terms is the one that grows fastest, however small.
"""

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.model import Density
from sampler_cli.program import tree
from sampler_cli.program.elementary import EITHER, WHERE, log_add
from sampler_cli.program.order import in_order
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.survey.laws import Law

# A term counts only if it is a power law this steady: the flank of a distant peak is not.
STEADY = 1e-5


def dominant_law(density: Density, law: Law) -> Law:
    """The law, with the exponent that f would have if each sum were its fastest-growing term."""

    def below(node: tree.Node) -> tuple[tree.Node, ...]:
        scaled = node.op is tree.MULTIPLY and len(node.args) == 2 and node.args[0].is_number
        return node.args if scaled or node.op in (tree.ADD, log_add, WHERE) else node.args[1:] * (node.op is EITHER)

    nodes = in_order([density.form.log], below)
    if law.log_level == -np.inf or not any(node.op is log_add for node in nodes):
        return law
    # From the place where the law was measured, away from the pole or from infinity.
    x = law.anchor + law.side * np.exp(law.log_distance + np.arange(3) * (-1.0 if law.is_tail else 1.0))
    x = np.round(x) if density.variable.discrete else x
    if not (density.variable.domain[0] < x.min() and x.max() < density.variable.domain[1]):
        return law
    log_d, leaves = np.log(np.abs(x - law.anchor)), [node for node in nodes if not below(node)]
    values = dict(zip(leaves, Points(Program(leaves, density.inputs))(x), strict=True))

    def growth(logs: Array) -> float:
        slopes = np.diff(logs) / np.abs(np.diff(log_d))
        return -slopes[0] if abs(slopes[0] - slopes[1]) < STEADY else -np.inf

    for node in nodes:
        if args := [values[arg] for arg in below(node)]:
            if node.op is log_add and max(map(growth, args)) > -np.inf:
                values[node] = max(args, key=growth)
            else:
                values[node] = args[0] if node.op is EITHER or not node.op else node.op.point(*args)
    exponent, further = np.diff(values[density.form.log] + log_d) / np.diff(log_d)
    drift = float(abs(exponent - further))
    return law._replace(exponent=float(exponent), drift=drift) if drift < STEADY else law
