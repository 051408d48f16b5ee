"""Mass functions, and the gamma and beta densities, which are the same terms read along their other argument.

A term with small counts is written with log-gamma functions, whose parts can cancel against the rest of a formula.
With large ones those lose their digits, and the saddle-point form takes over.
"""

import math

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.functions import forms
from sampler_cli.functions.conditions import whole
from sampler_cli.functions.forms import Form
from sampler_cli.functions.logistic import chance_of, complement
from sampler_cli.program import elementary as op
from sampler_cli.program.special import log_gamma, log_rising_factorial
from sampler_cli.program.stirling import deviance, stirling_rest
from sampler_cli.program.tree import MINUS_INFINITY, ONE, ZERO, Node, at_most, less

# log k! is rounded by about 1e-10 here.
LARGE_COUNT = 1e5


def _is_small(count: Node) -> bool:
    return not count.names and bool(np.all(count.value <= LARGE_COUNT))


def _log_power(base: Form, count: Node) -> Node:
    """log(base**count), where 0**0 is 1."""
    if base.log.names:
        return op.times_log(count, base.log) if count.names or count.axis else count * base.log
    is_positive = less(MINUS_INFINITY, base.log)
    of_zero = op.choose(at_most(count, 0.0), ZERO, MINUS_INFINITY)
    return op.choose(is_positive, count * op.choose(is_positive, base.log, ZERO), of_zero)


def _log_poisson_term(k: Node, mean: Form) -> Node:
    if _is_small(k) or _is_small(mean.value):
        return _log_power(mean, k) - mean.value - log_gamma(k + 1)
    return -deviance(k, mean.value, mean.log) - stirling_rest(k)


def _deviances(hits: Node, misses: Node, trials: Node, p: Form, q: Form) -> Node:
    log_trials = op.log_abs(trials)
    of_hits = deviance(hits, trials * p.value, log_trials + p.log)
    return of_hits + deviance(misses, trials * q.value, log_trials + q.log)


def _stirling_rests(hits: Node, misses: Node, trials: Node) -> Node:
    return stirling_rest(trials) - stirling_rest(hits) - stirling_rest(misses)


def _log_ways(hits: Node, misses: Node, trials: Node) -> Node:
    return log_gamma(trials + 1) - log_gamma(hits + 1) - log_gamma(misses + 1)


def _log_binomial_term(hits: Node, misses: Node, trials: Node, p: Form, q: Form) -> Node:
    if _is_small(trials):
        return _log_ways(hits, misses, trials) + _log_power(p, hits) + _log_power(q, misses)
    return _stirling_rests(hits, misses, trials) - _deviances(hits, misses, trials, p, q)


def _count(u: Form) -> Node:
    """Its value, kept from the negative side: a box that reaches over the edge of the support still has bounds."""
    return u.value if u.sign is ONE else op.maximum(u.value, 0.0)


def _minus(a: Form, b: Form) -> Form:
    return forms.plain(a.value - b.value)


def _is_count(k: Form, *others: Form) -> Node:
    """Whether k is whole, and neither it nor the others, which then are too, round to a negative number."""
    signs = [ONE if u.sign is ONE else at_most(0.0 if u.value.whole else -0.5, u.value) for u in (k, *others)]
    return op.every(whole(k, "count"), *signs)


def _masked(inside: Node, log: Node, *args: Form) -> Form:
    real = op.every(*(arg.real for arg in args))
    return forms.where(forms.indicator(inside, real), forms.from_log(ONE, log, ONE), forms.number(0.0))


def poisson(k: Form, mean: Form) -> Form:
    return _masked(_is_count(k), _log_poisson_term(_count(k), mean), k, mean)


def binomial(k: Form, size: Form, prob: Form) -> Form:
    rest = _minus(size, k)
    if size.value is ONE and not k.value.names:
        log = chance_of(op.floor(k.value + 0.5), prob).log
    else:
        log = _log_binomial_term(_count(k), _count(rest), _count(size), prob, complement(prob))
    return _masked(_is_count(k, rest), log, k, size, prob)


def geometric(k: Form, prob: Form) -> Form:
    return _masked(_is_count(k), prob.log + _log_power(complement(prob), _count(k)), k, prob)


def _log_multisets(size: float, k: Node) -> Node:
    """log(gamma(k + size)/(gamma(size) k!)), as one operation whose bounds stay tight however large k is."""
    if size == 1:
        return ZERO
    if size > 1:
        return log_rising_factorial(k + 1, size - 1) - math.lgamma(size)
    return -log_rising_factorial(k + size, 1 - size) - math.lgamma(size)


def negative_binomial(k: Form, size: Form, prob: Form) -> Form:
    hits, misses = _count(size), _count(k)
    if misses.names and hits.is_number and _is_small(hits):
        log = _log_multisets(float(hits.value), misses) + hits * prob.log + _log_power(complement(prob), misses)
    else:
        log = _log_binomial_term(hits, misses, hits + misses, prob, complement(prob))
        log -= op.log_abs_one_plus(misses / hits)
    return _masked(_is_count(k), log, k, size, prob)


def hypergeometric(k: Form, white: Form, black: Form, drawn: Form) -> Form:
    """Two binomial terms over a third. With the share drawn as their probability, the third has no deviance."""
    others = _minus(drawn, k)
    counts = [k, _minus(white, k), others, _minus(black, others)]
    balls = _count(white) + _count(black)
    left = op.maximum(balls - drawn.value, 0.0)
    p, q = (forms.plain(part / op.maximum(balls, 1.0), sign=ONE) for part in (_count(drawn), left))
    log = -_stirling_rests(_count(drawn), left, balls)
    for (hits, misses), trials in ((counts[:2], white), (counts[2:], black)):
        log += _log_binomial_term(_count(hits), _count(misses), _count(trials), p, q)
    enough = at_most(drawn.value, balls)
    if not enough.names and enough is not ONE:
        raise BadInput("it needs k <= m + n.")
    return _masked(_is_count(*counts), log, k, white, black, drawn)


def has_large_shapes(_: Form, *shapes: Form) -> bool:
    """Whether each is a constant of at least 2, and one is large. Otherwise a density's plain formula is the better."""
    if any(shape.value.names or np.any(shape.value.value < 2) for shape in shapes):
        return False
    return not all(_is_small(shape.value) for shape in shapes)


def has_large_shape(x: Form, shape: Form, _: Form) -> bool:
    return has_large_shapes(x, shape)


def gamma_density(x: Form, shape: Form, rate: Form) -> Form:
    log = _log_poisson_term(shape.value - 1, forms.multiply([x, rate])) + rate.log
    return _masked(less(0.0, x.sign), log, x, shape, rate)


def inverse_gamma_density(x: Form, shape: Form, scale: Form) -> Form:
    log = _log_poisson_term(shape.value + 1, forms.multiply([scale], [x]))
    return _masked(less(0.0, x.sign), log + shape.log + op.log_abs_one_plus(shape.value) - scale.log, x, shape, scale)


def beta_density(x: Form, a: Form, b: Form) -> Form:
    y, trials = complement(x), a.value + b.value - 2
    log = _log_binomial_term(a.value - 1, b.value - 1, trials, x, y) + op.log_abs_one_plus(trials)
    return _masked(op.every(less(0.0, x.sign), less(0.0, y.sign)), log, x, a, b)


def f_density(x: Form, df1: Form, df2: Form) -> Form:
    """That of the beta variate whose odds are df1 x/df2, times its derivative."""
    hits, misses, odds = df1.value / 2 - 1, df2.value / 2 + 1, x.log + (df1.log - df2.log)
    log = _log_binomial_term(hits, misses, hits + misses, forms.sigmoid(odds), forms.sigmoid(-odds))
    return _masked(at_most(0.0, x.sign), log + op.log_abs(df1.value * misses / (df1.value + df2.value)), x, df1, df2)
