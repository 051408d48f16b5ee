"""A verdict, and what it takes to earn one: several tests share alpha, after allowing for correlated draws."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import Declined
from sampler_cli.fit.criteria import Sign
from sampler_cli.fit.dependence import Chain
from sampler_cli.fit.rounding import Rounding
from sampler_cli.fit.wording import draws_text
from sampler_cli.survey.distribution import Distribution

if TYPE_CHECKING:
    from sampler_cli.fit.reference import Comparison

HOLD_FOR_ANY_CHAIN = ("support", "stray draw")
MOST_FINDINGS = 3
# Effective draws of a chain. Below the first its tau cannot be estimated; below the second, a gross fault would pass.
FEWEST_FOR_MISFIT, FEWEST_FOR_FIT = 50, 100
FEW_DRAWS = 200  # about what it takes to see a shift of half a standard deviation
FEWEST_TO_SHOW_ORDER = 10
MOST_ON_TWO_VALUES = 0.95  # past this share of the draws, rounding has left no shape to test

Signs = list[tuple[str, Sign]]  # each with the name of its test, strongest first


class Column(NamedTuple):
    """What was tested, in one variable."""

    ordered: Array
    rounding: Rounding
    distribution: Distribution


class Rows(NamedTuple):
    """The same in several."""

    comparison: "Comparison"
    suspects: list[int]  # the columns of the findings


@dataclass(frozen=True)
class Verdict:
    fits: bool
    p_value: float  # of all the tests together; right draws give p_value <= alpha with probability at most alpha
    alpha: float
    test: str  # the one that came nearest to rejecting
    findings: list[str]  # where the misfit lies, if there is one
    places: list[Any]  # of those findings that have one: (lo, hi), or in several variables {name: (lo, hi)}
    notes: list[str]  # what was allowed for
    n: int
    effective_size: float
    evidence: Column | Rows = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.fits

    @property
    def headline(self) -> str:
        verb = ("fits", "fit") if self.fits else ("does not fit", "do not fit")
        return f"the {draws_text(self.n)} {verb[self.n > 1]} the density"

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "evidence"}


def allowing_for(
    chain: Chain | None, test: Callable[[Chain | None], Signs], alpha: float
) -> tuple[Signs, Chain | None]:
    """The signs that count, and the chain that was allowed for in them."""
    signs = test(chain)
    if chain and chain.effective_size < FEWEST_FOR_MISFIT:
        signs = [(name, sign) for name, sign in signs if name in HOLD_FOR_ANY_CHAIN]
    if not chain or any(sign.p_value <= alpha for _, sign in signs):
        return signs, chain
    if not chain.calm and chain.effective_size >= FEWEST_FOR_FIT:
        return signs, chain
    # Such an allowance would excuse a gross fault too, so the draws must fit without it.
    smaller = chain.calm if chain.effective_size >= FEWEST_FOR_FIT else None
    signs = test(smaller)
    _, strongest = signs[0]
    if strongest.p_value <= alpha:
        _decline_unmixed(chain, strongest.text)
    return signs, smaller


def notes_on(n: int, rounding: str, odd_order: str, chain: Chain | None, fits: bool) -> list[str]:
    notes = [f"allowed for rounding to {rounding}"] if rounding else []
    if chain:
        kind = "autocorrelation" if chain.interleaved == 1 else f"{chain.interleaved:,} interleaved chains"
        notes.append(f"allowed for {kind}: the draws are worth about {chain.effective_size:,.0f} independent ones")
    elif odd_order and n >= FEWEST_TO_SHOW_ORDER:
        notes.append(f"the draws are {odd_order}; their values were tested as if independent")
    if fits and (chain.effective_size if chain else n) < FEW_DRAWS:
        notes.append("so few draws can show only a gross fault")
    return notes


def _decline_unmixed(chain: Chain, finding: str) -> NoReturn:
    draws = draws_text(len(chain.series))
    if chain.effective_size >= FEWEST_FOR_FIT:
        raise Declined(
            f"the {draws} are correlated, and parts of the run disagree, so either a part is wrong or the chain has "
            f"not mixed. Taken as mixed, they do not fit: {finding}.\n"
            "Drop the warm-up, check each chain by itself, or run the chains longer."
        )
    raise Declined(
        f"the {draws} are so correlated that they are worth only about {chain.effective_size:.0f} independent ones, "
        f"too few for a verdict. Taken as independent, they do not fit: {finding}.\n"
        "Run the chain longer; or, if the draws are independent but grouped, shuffle them."
    )


def decline_few(n: int, alpha: float, looks: float) -> None:
    """So few that a test with 1/looks of alpha would pass them even if all lay on one side of the median."""
    fewest = math.ceil(math.log2(looks) - math.log2(alpha))
    if n < fewest:
        raise Declined(
            f"{draws_text(n)} would pass even with half of the mass missing, so a pass would mean nothing.\n"
            f"Give at least {fewest} draws; it takes about {FEW_DRAWS} to see a shift of half a standard deviation."
        )


def decline_coarse(ordered: Array, subject: str = "the draws") -> None:
    # Two values that hold nearly all the draws must include these quantiles.
    suspects = np.unique(ordered[np.linspace(0, len(ordered) - 1, 41).astype(np.intp)])
    counts = np.searchsorted(ordered, suspects, side="right") - np.searchsorted(ordered, suspects)
    if len(ordered) >= FEWEST_TO_SHOW_ORDER and np.sort(counts)[-2:].sum() > MOST_ON_TWO_VALUES * len(ordered):
        raise Declined(
            f"{subject} are rounded so coarsely that nearly all have one of two values, which leaves no shape to test."
            "\nSave them with more digits; or, for a mass function, add --discrete or --integers."
        )
