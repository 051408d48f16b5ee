"""Probabilities and their log-odds, with the digits of both tails."""

from sampler_cli.functions import forms, sums
from sampler_cli.functions.forms import Form
from sampler_cli.program import elementary as op
from sampler_cli.program import tree
from sampler_cli.program.tree import ONE, Node

# Below this, 1 - p loses three digits at most.
NEAR_ONE = 0.999


def expit(u: Form) -> Form:
    return forms.sigmoid(u.value)._replace(real=u.real)


def complement(p: Form) -> Form:
    """1 - p. Near 1, the logarithm of p may have digits that its value has lost."""
    rest = sums.add([forms.number(1.0), forms.negate(p)])
    if not p.value.names:
        near_one = forms.indicator(tree.less(NEAR_ONE, p.value), ONE)
        return forms.where(near_one, forms.plain(-op.expm1(p.log), p.real), rest)
    return forms.from_log(rest.sign, rest.log, rest.real) if p.steep and rest.value.op is tree.ADD else rest


def log_odds(p: Form) -> Node:
    return p.value.args[0] if p.value.op is op.sigmoid else p.log - complement(p).log


def logit(p: Form) -> Form:
    return forms.plain(log_odds(p), p.real)._replace(steep=False)


def logaddexp(a: Form, b: Form) -> Form:
    return forms.plain(op.log_add(a.value, b.value), op.every(a.real, b.real))._replace(steep=False)


def chance_of(outcome: Node, p: Form) -> Form:
    """p where the outcome is 1, and 1 - p where it is 0. A logistic p costs one logarithm, and not two."""
    if p.value.op is op.sigmoid:
        return forms.sigmoid((2 * outcome - 1) * p.value.args[0])._replace(real=p.real)
    return forms.where(forms.indicator(tree.equal(outcome, 1.0), ONE), p, complement(p))
