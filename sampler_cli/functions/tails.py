"""Builders of the CDFs and quantile functions that no formula gives. `lower` is R's lower.tail, as 1 or 0."""

import math

from sampler_cli.functions import forms, sums
from sampler_cli.functions.forms import Form
from sampler_cli.functions.logistic import complement, log_odds
from sampler_cli.program import elementary as op
from sampler_cli.program import inverses, quantiles, tree
from sampler_cli.program.incomplete import BETA, GAMMA, Law
from sampler_cli.program.quantiles import count_quantile, quantile
from sampler_cli.program.tails import log_tail
from sampler_cli.program.tree import MINUS_INFINITY, ONE, ZERO, Node


def _side(lower: Form) -> int:
    return 1 if lower.value is ONE else -1


def _real(*args: Form) -> Node:
    return op.every(*(arg.real for arg in args))


def _log_or_nothing(u: Form) -> Node:
    """Its logarithm, with what is negative counted as zero."""
    return op.choose(tree.less(0.0, u.sign), u.log, MINUS_INFINITY)


def _tail(law: Law, t: Node, shapes: list[Node], lower: Form, ends: tuple[Node, Node], real: Node) -> Form:
    """`ends` say whether the point is above the support's lower end, and below its upper end."""
    log = log_tail(law, _side(lower))(t, *shapes)
    nonzero = ends[0] if _side(lower) > 0 else ends[1]
    return forms.where(forms.indicator(nonzero, real), forms.from_log(ONE, log, ONE), forms.number(0.0))


def gamma_cdf(q: Form, shape: Form, rate: Form, lower: Form) -> Form:
    t = _log_or_nothing(q) + rate.log
    return _tail(GAMMA, t, [shape.value], lower, (tree.less(0.0, q.sign), ONE), _real(q, shape, rate))


def beta_cdf(q: Form, a: Form, b: Form, lower: Form) -> Form:
    rest = complement(q)
    t = log_odds(q) if q.value.op is op.sigmoid else _log_or_nothing(q) - _log_or_nothing(rest)
    ends = tree.less(0.0, q.sign), tree.less(0.0, rest.sign)
    return _tail(BETA, t, [a.value, b.value], lower, ends, _real(q, a, b))


def f_cdf(q: Form, df1: Form, df2: Form, lower: Form) -> Form:
    t = _log_or_nothing(q) + (df1.log - df2.log)
    return _tail(BETA, t, [df1.value / 2, df2.value / 2], lower, (tree.less(0.0, q.sign), ONE), _real(q, df1, df2))


def _odds(p: Form, lower: Form) -> Node:
    return _side(lower) * log_odds(p)


def normal_quantile(p: Form, mean: Form, sd: Form, lower: Form) -> Form:
    z = _side(lower) * inverses.normal_quantile(op.minimum(p.log, ZERO) if p.steep else p.log)
    return sums.add([mean, forms.multiply([sd, forms.plain(z, p.real)._replace(steep=False)])])


def gamma_quantile(p: Form, shape: Form, rate: Form, lower: Form) -> Form:
    return forms.from_log(ONE, quantile(GAMMA)(_odds(p, lower), shape.value) - rate.log, _real(p, shape, rate))


def beta_quantile(p: Form, a: Form, b: Form, lower: Form) -> Form:
    return forms.sigmoid(quantile(BETA)(_odds(p, lower), a.value, b.value))._replace(real=_real(p, a, b))


def f_quantile(p: Form, df1: Form, df2: Form, lower: Form) -> Form:
    t = quantile(BETA)(_odds(p, lower), df1.value / 2, df2.value / 2)
    return forms.from_log(ONE, t + (df2.log - df1.log), _real(p, df1, df2))


def t_quantile(p: Form, df: Form, lower: Form) -> Form:
    """Its square is an F variate, which stays below that square with the odds (exp(|s|) - 1)/2."""
    s = _odds(p, lower)
    odds = op.absolute(s) + op.log_one_minus_exp(-op.absolute(s)) - math.log(2)
    return forms.from_log(op.sign(s), (quantile(BETA)(odds, 0.5, df.value / 2) + df.log) / 2, _real(p, df))


def _count(law: quantiles.Counts, s: Node, parameters: list[Node], real: Node) -> Form:
    return forms.plain(count_quantile(law)(s, *parameters), real)._replace(steep=False)


def poisson_quantile(p: Form, mean: Form, lower: Form) -> Form:
    return _count(quantiles.POISSON, _odds(p, lower), [mean.log], _real(p, mean))


def binomial_quantile(p: Form, size: Form, prob: Form, lower: Form) -> Form:
    return _count(quantiles.BINOMIAL, _odds(p, lower), [size.value, log_odds(prob)], _real(p, size, prob))


def negative_binomial_quantile(p: Form, size: Form, prob: Form, lower: Form) -> Form:
    return _count(quantiles.NEGATIVE_BINOMIAL, _odds(p, lower), [size.value, log_odds(prob)], _real(p, size, prob))
