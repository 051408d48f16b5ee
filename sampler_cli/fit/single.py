"""Draws of one variable, against its exact distribution."""

from collections.abc import Callable, Iterator

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.fit import criteria
from sampler_cli.fit.criteria import EVERYWHERE, Sign
from sampler_cli.fit.dependence import find_order
from sampler_cli.fit.pairs import Pairs, log_density, pair_up, residues
from sampler_cli.fit.rounding import Rounding, rounding_of
from sampler_cli.fit.tally import Tally
from sampler_cli.fit.verdict import (
    MOST_FINDINGS,
    Column,
    Signs,
    Verdict,
    allowing_for,
    decline_coarse,
    decline_few,
    notes_on,
)
from sampler_cli.survey.distribution import Distribution

# Each test with its part of alpha. The parts add up to 1; a draw outside the support needs none.
TESTS: dict[str, tuple[Callable[[Tally], Iterator[Sign]], float]] = {
    "support": (criteria.outside_support, 1.0),
    "missing tail": (criteria.missing_tail, 0.15),
    "stray draw": (criteria.stray_draw, 0.05),
    "location": (criteria.location, 0.2),
    "spread": (criteria.spread, 0.15),
    "binomial scan": (criteria.stretch_counts, 0.25),
    "chi-squared": (criteria.chi_squared, 0.1),
}
PAIRED_TESTS: dict[str, tuple[Callable[[Tally, Pairs], Iterator[Sign]], float]] = {
    "log density": (log_density, 0.05),
    "residues": (residues, 0.05),
}
LABEL_TOLERANCE = 1e-6  # relative; enough for float32, printed or not


@np.errstate(all="ignore")  # draws may be as large or as small as floats get
def judge(draws: Array, distribution: Distribution, alpha: float) -> Verdict:
    variable = distribution.density.variable
    if variable.labels is not None:
        draws = _as_labels(draws, variable.labels)
    ordered = np.sort(draws)
    spread = ordered[distribution.atoms.at(ordered) == 0] if distribution.atoms else ordered
    rounding = rounding_of(spread, variable) if len(spread) else Rounding()
    draws, ordered = map(rounding.widened, (draws, ordered))
    is_random, chain = find_order(draws, ordered)

    signs, chain = allowing_for(chain, lambda chain: signs_in(Tally(ordered, distribution, rounding, chain)), alpha)
    found = _findings(signs, alpha)
    if not found:
        decline_few(len(draws), alpha, looks=2 / TESTS["missing tail"][1])
        if len(spread) and not variable.discrete:
            decline_coarse(spread)
    order = "all equal" if ordered[0] == ordered[-1] else "sorted or otherwise not in random order"
    test, strongest = signs[0]
    return Verdict(
        fits=not found,
        p_value=min(strongest.p_value, 1.0),
        alpha=alpha,
        test=test,
        findings=[sign.text for sign in found],
        places=[sign.where for sign in found if sign.where != EVERYWHERE],
        notes=notes_on(len(draws), rounding.text, "" if is_random else order, chain, fits=not found),
        n=len(draws),
        effective_size=float(chain.effective_size if chain else len(draws)),
        evidence=Column(ordered, rounding, distribution),
    )


def _as_labels(draws: Array, labels: Array) -> Array:
    """A table's value is still itself after a trip through narrower floats."""
    nearest = labels[np.searchsorted(labels[:-1] / 2 + labels[1:] / 2, draws)]
    is_near = np.isclose(draws, nearest, rtol=LABEL_TOLERANCE, atol=0) | (draws == nearest.astype(np.float16))
    return np.where((nearest % 1 != 0) & is_near, nearest, draws)


def signs_in(tally: Tally) -> Signs:
    """Strongest first, with p-values on the scale of the whole alpha."""
    pairs = pair_up(tally)
    found = [(name, part, test(tally)) for name, (test, part) in TESTS.items()]
    found += [(name, part, test(tally, pairs)) for name, (test, part) in PAIRED_TESTS.items()]
    signs = [(name, sign._replace(p_value=float(sign.p_value / part))) for name, part, some in found for sign in some]
    return sorted(signs, key=lambda item: item[1].p_value)


def _findings(signs: Signs, alpha: float) -> list[Sign]:
    """One fault trips many tests. The strongest sign leads; gaps follow, and other places if the first is local."""
    significant = [sign for _, sign in signs if sign.p_value <= alpha]
    kept = significant[:1]
    for sign in sorted(significant[1:], key=lambda sign: not sign.is_gap):
        if kept[0].where == EVERYWHERE and not sign.is_gap:
            break
        lo, hi = sign.where
        if all(hi < other.where[0] or other.where[1] < lo for other in kept if other.where != EVERYWHERE):
            kept.append(sign)
    return kept[:MOST_FINDINGS]
