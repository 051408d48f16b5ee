"""Rows of several variables, against exact draws of their density."""

from collections.abc import Callable, Iterator

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.fit.criteria import EVERYWHERE, Sign
from sampler_cli.fit.dependence import Chain, Order, chain_after_chain, find_order, is_spread_evenly
from sampler_cli.fit.reference import Comparison
from sampler_cli.fit.single import signs_in
from sampler_cli.fit.strays import impossible_rows
from sampler_cli.fit.tally import Tally
from sampler_cli.fit.verdict import (
    MOST_FINDINGS,
    Rows,
    Signs,
    Verdict,
    allowing_for,
    decline_coarse,
    decline_few,
    notes_on,
)
from sampler_cli.fit.views import Views
from sampler_cli.methods.ratio_of_uniforms import RatioOfUniforms
from sampler_cli.survey.survey import Survey
from sampler_cli.words import LISTED, label_text, names_text

# Each test with its part of alpha, those with the plainest findings first. With the next two, the parts add up to 1.
TESTS: dict[str, tuple[Callable[[Views], Iterator[Sign]], float]] = {
    "correlation": (Views.correlation, 0.2),
    "boxes in pairs": (Views.pair_boxes, 0.2),
    "boxes in triples": (Views.higher_boxes, 0.1),
    "directions": (Views.directions, 0.05),
    "level sets": (Views.level_sets, 0.1),
}
COLUMNS_PART, STRAY_PART = 0.3, 0.05
# A column with few rows gives about this part of its alpha to the half of its mass that may be missing.
HALF_PART = 1e-4
# Among many columns of independent rows, up to this share look by chance like a chain with a tau below this.
CHANCE_SHARE, FAINT_TAU = 0.05, 2.0
SMALLEST_P = 1e-300


@np.errstate(all="ignore")  # draws may be as large or as small as floats get
def judge_rows(columns: list[Array], sampler: RatioOfUniforms, alpha: float) -> Verdict:
    comparison = Comparison(columns, sampler)
    names = comparison.names
    is_random, chain = _order(comparison)
    impossible = list(impossible_rows(comparison, STRAY_PART))
    signs, chain = allowing_for(chain, lambda chain: _signs(comparison, chain, impossible), alpha)
    found = _findings(signs, alpha)
    if not found:
        decline_few(comparison.n, alpha, looks=len(names) / COLUMNS_PART / HALF_PART)
        for values, variable in zip(columns, comparison.variables, strict=True):
            if not variable.discrete:
                decline_coarse(np.sort(values), f"the draws of {label_text(variable.name)}")
    order = "" if is_random else "sorted or otherwise not in random order"
    test, strongest = signs[0]
    return Verdict(
        fits=not found,
        p_value=min(strongest.p_value, 1.0),
        alpha=alpha,
        test=test,
        findings=[sign.text for sign in found],
        places=[{names[i]: side for i, side in zip(sign.columns, sign.box, strict=True)} for sign in found if sign.box],
        notes=notes_on(comparison.n, _rounding_text(comparison), order, chain, fits=not found),
        n=comparison.n,
        effective_size=float(chain.effective_size if chain else comparison.n),
        evidence=Rows(comparison, [i for sign in found for i in sign.columns]),
    )


def _order(comparison: Comparison) -> Order:
    """A chain is as slow as the slowest of its columns and of log f."""
    series = [*comparison.given, np.nan_to_num(comparison.log_f.rows)]
    orders = [find_order(values, np.sort(values)) for values in series if np.ptp(values)]
    chains = [order.chain for order in orders if order.chain]
    patterned = sum(not order.is_random and not order.chain for order in orders)
    # In quasi-random rows a few columns resemble a chain, and the others give them away.
    if patterned > len(chains) or (chains and any(is_spread_evenly(np.sort(x)) for x in comparison.given)):
        return Order(is_random=False)
    slowest = max(chains, key=lambda chain: chain.tau, default=None)
    if not slowest or (len(chains) < CHANCE_SHARE * len(orders) and slowest.tau < FAINT_TAU):
        return Order(is_random=True)
    if any(chain.calm for chain in chains):
        calmest = max((chain.calm or chain for chain in chains), key=lambda chain: chain.tau)
        slowest = slowest._replace(calm=None if calmest is slowest else calmest)
    return Order(False, slowest)


def _signs(comparison: Comparison, chain: Chain | None, impossible: Signs) -> Signs:
    """Strongest first, with p-values on the scale of the whole alpha."""
    views = Views(comparison, chain)
    found = [(name, part, sign) for name, (test, part) in TESTS.items() for sign in test(views)]
    groups = comparison.sampler.groups
    alone = {i for shape, copies in groups if isinstance(shape, Survey) for (i,) in copies}
    for i in range(views.size):
        own = _exact_signs(comparison, i, chain) if i in alone else [("one column", sign) for sign in views.column(i)]
        found += [(name, COLUMNS_PART / views.size, sign) for name, sign in own]
    signs = [(name, sign._replace(p_value=float(sign.p_value / part))) for name, part, sign in found]
    return sorted(impossible + signs, key=lambda item: item[1].p_value)


def _exact_signs(comparison: Comparison, i: int, chain: Chain | None) -> Signs:
    """The tests in one variable, for a column that is independent of the others."""
    rounding = comparison.roundings[i]
    draws = rounding.widened(comparison.given[i])
    if chain:
        chain = chain._replace(series=chain_after_chain(draws, chain.interleaved))
    signs = []
    for test, sign in signs_in(Tally(np.sort(draws), comparison.marginal(i), rounding, chain)):
        box = () if sign.where == EVERYWHERE else (sign.where,)
        text = f"in {label_text(comparison.names[i])}, {sign.text}"
        signs.append((test, sign._replace(text=text, columns=(i,), box=box)))
    return signs


def _findings(signs: Signs, alpha: float) -> list[Sign]:
    """One fault trips many tests. Of those about as strong as the strongest, the plainest speaks for its columns."""
    left = [(test, sign) for test, sign in signs if sign.p_value <= alpha]
    kept: list[Sign] = []
    while left and len(kept) < MOST_FINDINGS:
        about_as_strong = max(left[0][1].p_value, SMALLEST_P) ** (1 / 3)
        strong = [(test, sign) for test, sign in left if sign.p_value <= about_as_strong]
        _, plainest = min(strong, key=lambda item: _obscurity(*item))
        kept.append(plainest)
        left = [(test, sign) for test, sign in left if set(sign.columns).isdisjoint(plainest.columns)]
    return kept


def _obscurity(test: str, sign: Sign) -> tuple[int, ...]:
    place = list(TESTS).index(test) if test in TESTS else -1
    return test != "support", test == "stray draw", not sign.is_gap, len(sign.columns), place


def _rounding_text(comparison: Comparison) -> str:
    columns: dict[str, list[str]] = {}
    for name, rounding in zip(comparison.names, comparison.roundings, strict=True):
        columns.setdefault(rounding.text, []).append(name)
    if len(columns) == 1:
        return next(iter(columns))
    return "; ".join([f"{text} in {names_text(names)}" for text, names in columns.items() if text][:LISTED])
