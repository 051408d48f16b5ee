"""Sums of fractions and square roots whose terms cancel, rewritten by exact algebra so that nothing does.

Fractions go over a common denominator: 1/x - 1/(x + 1) is 1/(x*(x + 1)). A root is multiplied by its conjugate:
sqrt(x**2 + 1) - x is 1/(sqrt(x**2 + 1) + x). Numerators are multiplied out as polynomials, in which whatever is not
arithmetic is one more unknown. Denominators stay as they were typed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from sampler_cli.functions import forms, sums
from sampler_cli.functions.forms import Form
from sampler_cli.model.expression import Expression, make, number, product, total
from sampler_cli.model.rationals import Rationals
from sampler_cli.model.scope import expanded
from sampler_cli.program import elementary as op
from sampler_cli.program import tree

# What is longer, deeper or of higher degree is not worth multiplying out.
MOST_TERMS, MOST_MONOMIALS, DEEPEST, HIGHEST_POWER, MOST_DIGITS = 4, 40, 8, 6, 150
# A numerator with more terms could cancel in its turn, as (x - 1e9)**2 does once it is multiplied out.
MOST_LEFT = 2

_DEFINED_AS_POWERS = ("sqrt", "hypot", "pow", "square")

Polynomial = dict[tuple[int, ...], Fraction]  # for each monomial, the numbers of its unknowns in order


class _TooHard(Exception):
    pass


class _Term(NamedTuple):
    sign: int
    powers: list[tuple[Expression, Fraction]]

    @property
    def has_root(self) -> bool:
        return any(power.denominator == 2 and base.variables for base, power in self.powers)

    def squared(self, sign: int) -> "_Term":
        return _Term(sign, [(base.args[0] if _is_call(base, "abs") else base, 2 * p) for base, p in self.powers])


def without_cancellation(direct: Form, terms: Sequence[Expression], lower: Callable[[Expression], Form]) -> Form:
    """The `direct` form of their sum, or a better one if some parts of the terms cancel exactly."""
    try:
        better = _rewritten(direct, terms, lower) if len(terms) <= MOST_TERMS else None
    except _TooHard:
        better = None
    if not better:
        return direct
    if tree.ONE not in tree.parts(tree.ADD, [direct.value]):
        return better._replace(real=direct.real)
    # Close to 1, only the form 1 + u has the digits of its logarithm. Being steep makes functions go by that.
    log = op.either(op.TRUSTED(direct.log, direct.value, 0.5 / op.CANCELLED), better.log)
    return better._replace(log=log, real=direct.real, steep=True)


def _rewritten(direct: Form, terms: Sequence[Expression], lower: Callable[[Expression], Form]) -> Form | None:
    split = [_split(term) for term in terms]
    root = next((i for i, term in enumerate(split) if term.has_root), None)
    if root is None:
        has_fraction = any(power < 0 and base.variables for term in split for base, power in term.powers)
        fraction = _Algebra().one_fraction(split) if has_fraction else None
        return lower(fraction) if fraction else None
    rest = total([term for i, term in enumerate(terms) if i != root])
    squares = _Algebra().one_fraction([split[root].squared(1), _split(rest).squared(-1)])
    return _by_conjugate(direct, lower(terms[root]), lower(rest), lower(squares)) if squares else None


def _by_conjugate(direct: Form, a: Form, b: Form, squares: Form) -> Form:
    """a + b, given a**2 - b**2. Where their signs differ it is that over a - b, in which nothing cancels."""
    opposed = tree.less(op.sign_product(a.sign, b.sign), 0.0)
    both = sums.add([forms.absolute(u)._replace(sign=tree.ONE) for u in (a, b)])
    size = forms.multiply([squares], [both])
    quotient = size._replace(value=size.value * a.sign, sign=op.sign_product(size.sign, a.sign))
    alike = both._replace(value=direct.value, sign=a.sign if a.sign.is_number else direct.sign)
    return forms.where(forms.indicator(opposed, tree.ONE), quotient, alike)


def _is_call(part: Expression, *names: str) -> bool:
    return part.kind == "call" and part.text in names


def _rational(part: Expression) -> Fraction | None:
    if not part.is_constant:
        return None
    if part.kind == "number":  # the usual case, for much less work
        typed = Decimal(part.text)
        return Fraction(typed) if abs(typed.adjusted()) < MOST_DIGITS else None
    ratio = Rationals({})(part)
    return Fraction(ratio.top[0], ratio.bottom[0]) if ratio.known[0] and ratio.bits[0] < 3 * MOST_DIGITS else None


def _split(term: Expression, depth: int = DEEPEST) -> _Term:
    """As a product of whole powers and square roots."""
    if depth and _is_call(term, *_DEFINED_AS_POWERS) and (definition := expanded(term)):
        return _split(definition, depth - 1)
    if depth and term.kind in ("*", "negate", "inverse"):
        parts = [_split(arg, depth - 1) for arg in term.args]
        is_negative = (sum(part.sign < 0 for part in parts) + (term.kind == "negate")) % 2
        powers = [(base, -p if term.kind == "inverse" else p) for part in parts for base, p in part.powers]
        return _Term(-1 if is_negative else 1, powers)
    if term.kind == "**" and (p := _rational(term.args[1])) and p.denominator <= 2 and abs(p) <= HIGHEST_POWER:
        return _Term(1, [(term.args[0], p)])
    return _Term(1, [(term, Fraction(1))])


class _Algebra:
    def __init__(self) -> None:
        self._unknowns: dict[Expression, int] = {}
        self._polynomials: dict[Expression, Polynomial] = {}

    def one_fraction(self, terms: Sequence[_Term]) -> Expression | None:
        """Their sum over a common denominator, if that makes monomials cancel and leaves few."""
        common: Counter[Expression] = Counter()
        for term in terms:
            common |= _below(term)
        numerators = []
        for term in terms:
            above = [(base, p) for base, p in term.powers if not _is_below(base, p)]
            missing = [(base, Fraction(count)) for base, count in (common - _below(term)).items()]
            numerators.append(self._expanded(_Term(term.sign, above + missing), DEEPEST))
        numerator = _sum(numerators)
        unknowns = list(self._unknowns)
        varying = {tuple(i for i in monomial if unknowns[i].variables) for monomial in numerator}
        if not 0 < len(varying) <= MOST_LEFT or all(monomial in numerator for each in numerators for monomial in each):
            return None
        top = total([_monomial(c, Counter(unknowns[i] for i in monomial)) for monomial, c in numerator.items()])
        return product([top], [_power(base, Fraction(count)) for base, count in common.items()])

    def _expanded(self, term: _Term, depth: int) -> Polynomial:
        factors: list[Polynomial] = [{(): Fraction(term.sign)}]
        for base, power in term.powers:
            if power.denominator == 1 and (value := _rational(base)):
                factors.append({(): value ** int(power)})
            elif power.denominator == 1 and power > 0:
                factors += [self._polynomial(base, depth - 1)] * int(power)
            else:
                count = abs(power.numerator)
                factors += [self._unknown(_power(base, power / count))] * count
        return reduce(_product, factors)

    def _polynomial(self, part: Expression, depth: int) -> Polynomial:
        if part not in self._polynomials:
            term = _split(part)
            if depth <= 0 or (term.powers == [(part, Fraction(1))] and part.kind != "+"):
                self._polynomials[part] = {} if _rational(part) == 0 else self._unknown(part)
            elif part.kind == "+":
                self._polynomials[part] = _sum(self._expanded(_split(arg), depth) for arg in part.args)
            else:
                self._polynomials[part] = self._expanded(term, depth)
        return self._polynomials[part]

    def _unknown(self, part: Expression) -> Polynomial:
        if part.is_test or _is_call(part, "where"):  # it may mask a term that has no value
            raise _TooHard
        return {(self._unknowns.setdefault(part, len(self._unknowns)),): Fraction(1)}


def _is_below(base: Expression, power: Fraction) -> bool:
    return power < 0 and power.denominator == 1 and _rational(base) is None


def _below(term: _Term) -> Counter[Expression]:
    return Counter(base for base, power in term.powers if _is_below(base, power) for _ in range(-int(power)))


def _collected(monomials: Iterable[tuple[tuple[int, ...], Fraction]]) -> Polynomial:
    found: defaultdict[tuple[int, ...], Fraction] = defaultdict(Fraction)
    for monomial, coefficient in monomials:
        found[monomial] += coefficient
    sizes = (max(abs(c.numerator), c.denominator) for c in found.values())
    if len(found) > MOST_MONOMIALS or max(sizes, default=0) > 10 ** (2 * MOST_DIGITS):
        raise _TooHard
    if max(map(len, found), default=0) > 4 * HIGHEST_POWER:
        raise _TooHard
    return {monomial: coefficient for monomial, coefficient in found.items() if coefficient}


def _sum(terms: Iterable[Polynomial]) -> Polynomial:
    return _collected(item for term in terms for item in term.items())


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    return _collected((tuple(sorted(p + q)), a[p] * b[q]) for p in a for q in b)


def _power(base: Expression, power: Fraction) -> Expression:
    return base if power == 1 else make("**", base, number(float(power)))


def _monomial(coefficient: Fraction, powers: Counter[Expression]) -> Expression:
    factors = [_power(base, Fraction(count)) for base, count in powers.items()]
    return product([number(coefficient.numerator), *factors], [number(coefficient.denominator)])
