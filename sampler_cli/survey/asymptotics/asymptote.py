"""What a formula's series says of its integral. d is |x| towards an infinite end, or the distance to a point."""

import math
from decimal import Decimal
from functools import lru_cache

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.model.expression import Expression
from sampler_cli.survey.asymptotics.expansion import expand, variable_series
from sampler_cli.survey.asymptotics.ranges import FLOAT_DIGITS, MANY_DIGITS, ONE, Unknown, arithmetic, exactly
from sampler_cli.survey.asymptotics.series import CONSTANT, Order, Term, compare, is_exact, log_of, order_product

# Terms that are kept: a few settle most formulas, and more see through cancellation and give values.
FEW_TERMS, MANY_TERMS = 2, 6
# 1/(t log t log log t ...) is the border between finite and infinite integrals. No formula follows it this far.
_BORDER = tuple(Term(depth, ONE) for depth in range(2, 12))


class Asymptote:
    """The first terms of |f|. With none, f is zero there."""

    def __init__(self, terms: tuple[Term, ...], is_tail: bool) -> None:
        self._terms = terms
        self._direction = 1 if is_tail else -1  # log t over log d

    def converges(self, moment: float = 0, attained: bool = False) -> bool | None:
        """Whether the integral of d**moment |f| is finite there. None if the series cannot tell.

        A first term such as sin(x)**2/x is only an upper bound, unless it is known to be `attained` again and again.
        """
        if not self._terms or self._order_converges(self._terms[0].order, moment):
            return True
        floor = self._terms[0] if attained else self._floor
        return False if floor and self._order_converges(floor.order, moment) is False else None

    @property
    def _floor(self) -> Term | None:
        """A term that f stays above."""
        for term in self._terms:
            if term.coefficient.lo > 0:
                return term
            if term.coefficient.lo < 0:
                break
        return None

    def _order_converges(self, order: Order, moment: float) -> bool | None:
        with arithmetic():
            try:
                return compare(order_product(self._per_log_d(order, moment), _BORDER), CONSTANT) < 0
            except ArithmeticError:
                return None

    def _per_log_d(self, order: Order, moment: float) -> Order:
        return order_product(order, (Term(1, exactly(self._direction * (moment + 1))),))

    @property
    def is_zero(self) -> bool:
        return not self._terms

    @property
    def is_upper_bound(self) -> bool:
        """Whether the first term comes down to zero, or may."""
        return bool(self._terms) and not self._terms[0].coefficient.has_sign

    @property
    def power(self) -> float:
        """The p of d**p in the first term, infinite where no power keeps up with it, and NaN if that is not known."""
        if not self._terms:
            return -self._direction * math.inf
        for order, coefficient in log_of(self._terms[0].order)[:1]:
            with arithmetic():
                try:
                    ahead = compare(order, 1)
                    if ahead > 0:
                        return self._direction * coefficient.sign * math.inf
                    return self._direction * float(coefficient.value) if ahead == 0 else 0.0
                except ArithmeticError:
                    return math.nan
        return 0.0

    @property
    def is_plain_power(self) -> bool:
        """Whether the first term has no factor that is slower than a power, such as a logarithm."""
        return math.isfinite(self.power) and len(log_of(self._terms[0].order)) == (self.power != 0)

    def log_bounds(self, log_d: Array, moment: float = 0) -> tuple[Array, Array]:
        """Of d**moment |f| per unit of log d, as far as the known terms go. NaN where they give no value."""
        known = [term for term in self._terms if not term.coefficient.is_vague]
        known = known[: next((i for i, term in enumerate(known) if not is_exact(term.order)), len(known))]
        if not known:
            return np.full(log_d.shape, np.nan), np.full(log_d.shape, np.nan)
        log_t = self._direction * log_d
        with arithmetic(), np.errstate(all="ignore"):
            try:
                logs = [_log_value(self._per_log_d(term.order, moment), log_t) for term in known]
            except Unknown:
                return np.full(log_d.shape, np.nan), np.full(log_d.shape, np.nan)
            low = _log_total([term.coefficient.lo for term in known], logs)
            if all(term.coefficient.is_exact for term in known):
                return low, low
            return low, _log_total([term.coefficient.hi for term in known], logs)


def _log_value(order: Order, log_t: Array) -> Array:
    total = np.zeros(log_t.shape)
    for inner, coefficient in log_of(order):
        if isinstance(inner, int) and inner > 0:
            value = log_t
            for _ in range(inner - 1):
                value = np.log(value)
        else:
            value = log_t if compare(inner, 1) == 0 else np.exp(_log_value(inner, log_t))
        total = np.where(np.isinf(total), total, total + float(coefficient.value) * value)
    return total


def _log_total(coefficients: list[Decimal], logs: list[Array]) -> Array:
    sizes = np.array([log + float(abs(c).ln()) for c, log in zip(coefficients, logs, strict=True)])
    top = np.nan_to_num(sizes.max(axis=0), nan=np.nan, posinf=np.inf)
    total = sum(math.copysign(1, c) * np.exp(size - top) for c, size in zip(coefficients, sizes, strict=True))
    return np.asarray(np.log(np.maximum(total, 0.0)) + top)


@lru_cache(maxsize=16)
def asymptote(expression: Expression, name: str, anchor: float, side: int, precise: bool = False) -> Asymptote | None:
    """As the one variable goes to the anchor. None where the analysis cannot tell, or the expression is not real.

    The side is 1 to the right of a finite anchor and -1 to its left; an infinite anchor has only one.
    `precise` keeps more terms than a verdict needs, for the sake of `log_bounds`.
    """
    with arithmetic(FLOAT_DIGITS if 0 < abs(anchor) < math.inf else MANY_DIGITS):
        series = expand(expression, name, variable_series(anchor, side, MANY_TERMS if precise else FEW_TERMS))
        if series is not None and series and series.terms[0].coefficient.hi <= 0:
            series = -series
    found = None if series is None else Asymptote(series.terms, math.isinf(anchor))
    if precise or (found and None not in [found.converges(moment) for moment in range(3)]):
        return found
    return asymptote(expression, name, anchor, side, True) or found
