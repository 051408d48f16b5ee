"""`check`: several tests share alpha, after allowing for rounded and for correlated draws."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, Unpack

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.files.hints import NO_HINTS, hints_in
from sampler_cli.files.samples import column_of, read_samples
from sampler_cli.fit import criteria
from sampler_cli.fit.criteria import EVERYWHERE, Sign
from sampler_cli.fit.dependence import Chain, find_order
from sampler_cli.fit.pairs import Pairs, log_density, pair_up, residues
from sampler_cli.fit.rounding import BFLOAT16, FLOAT16, Rounding, find_integer_rounding, find_rounding
from sampler_cli.fit.tally import Tally
from sampler_cli.fit.wording import draws_text
from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.model.variables import Variable
from sampler_cli.survey.distribution import Distribution

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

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
HOLD_FOR_ANY_CHAIN = ("support", "stray draw")
MOST_FINDINGS = 3
# Effective draws of a chain. Below the first its tau cannot be estimated; below the second, a gross fault would pass.
FEWEST_FOR_MISFIT, FEWEST_FOR_FIT = 50, 100
FEW_DRAWS = 200  # about what it takes to see a shift of half a standard deviation
FEWEST_TO_SHOW_ORDER = 10
MOST_ON_TWO_VALUES = 0.95  # past this share of the draws, rounding has left no shape to test
LABEL_TOLERANCE = 1e-6  # relative; enough for float32, printed or not

Columns = Sequence[str | int] | None


@dataclass(frozen=True)
class Verdict:
    fits: bool
    p_value: float  # of all the tests together; right draws give p_value <= alpha with probability at most alpha
    alpha: float
    test: str  # the one that came nearest to rejecting
    findings: list[str]  # where the misfit lies, if there is one
    places: list[tuple[float, float]]  # the same as stretches of the line, for those findings that have one
    notes: list[str]  # what was allowed for
    n: int
    effective_size: float
    sorted_draws: Array = field(repr=False, compare=False)
    rounding: Rounding = field(repr=False, compare=False)
    distribution: Distribution = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.fits

    @property
    def headline(self) -> str:
        verb = ("fits", "fit") if self.fits else ("does not fit", "do not fit")
        return f"the {draws_text(self.n)} {verb[self.n > 1]} the density"

    def as_dict(self) -> dict[str, Any]:
        hidden = ("sorted_draws", "rounding", "distribution")
        return {name: value for name, value in vars(self).items() if name not in hidden}


def check(
    samples: "ArrayLike | os.PathLike[str]",
    density: str | Density | None = None,
    *,
    alpha: float = 1e-4,
    **options: Unpack[DensityOptions],
) -> Verdict:
    """Do the samples follow the density? They are an array, the path of a table or NPY file, or "-" for stdin."""
    if not 0 < alpha < 1:
        raise BadInput(f"--alpha is the chance of a false alarm, between 0 and 1, such as 1e-4, not {alpha:g}.")
    if sum(isinstance(source, str) and source == "-" for source in (samples, *options.values())) > 1:
        raise BadInput("only one file can come from standard input.\nGive the other by its name.")
    columns, options["columns"] = _share_columns(options.get("columns"), options.get("table") is not None)
    hints = NO_HINTS
    if not any(isinstance(options.get(key), str | os.PathLike) for key in ("table", "data")):  # else they are for that
        hints = hints_in(options)
        options.update({"skip": None, "delimiter": None, "encoding": None})
    distribution = Distribution(make_density(density, **options))
    if isinstance(samples, str | os.PathLike):
        return judge(read_samples(samples, columns, hints), distribution, alpha)
    try:
        array = (
            np.ma.filled(samples.astype(float), np.nan)
            if isinstance(samples, np.ma.MaskedArray)
            else np.asarray(samples)
        )
    except ValueError:
        raise BadInput("draws must be rows of real numbers, all of one length.") from None
    return judge(column_of(array, columns), distribution, alpha)


def _share_columns(columns: Columns, has_table: bool) -> tuple[Columns, Columns]:
    """The column of the draws, and the two of the table."""
    given = columns.split(",") if isinstance(columns, str) else list(columns or ())
    return (given[:-2], given[-2:]) if has_table and len(given) > 1 else (given, None)


@np.errstate(all="ignore")  # draws may be as large or as small as floats get
def judge(draws: Array, distribution: Distribution, alpha: float) -> Verdict:
    variable = distribution.density.variable
    if variable.labels is not None:
        draws = _as_labels(draws, variable.labels)
    ordered = np.sort(draws)
    rounding = _rounding(ordered, variable)
    if rounding.floats in (BFLOAT16, FLOAT16):  # the shortest spelling of such a float may lie right on a border
        draws, ordered = map(rounding.floats.nearest, (draws, ordered))
    is_random, chain = find_order(draws, ordered)

    signs = _signs(Tally(ordered, distribution, rounding, chain))
    if chain and chain.effective_size < FEWEST_FOR_MISFIT:
        signs = [(test, sign) for test, sign in signs if test in HOLD_FOR_ANY_CHAIN]
    if chain and not _findings(signs, alpha) and (chain.calm or chain.effective_size < FEWEST_FOR_FIT):
        # Such an allowance would excuse a gross fault too, so the draws must fit without it.
        smaller = chain.calm if chain.effective_size >= FEWEST_FOR_FIT else None
        signs = _signs(Tally(ordered, distribution, rounding, smaller))
        if found := _findings(signs, alpha):
            _decline_unmixed(chain, found[0].text)
        chain = smaller

    found = _findings(signs, alpha)
    size = chain.effective_size if chain else len(draws)
    notes = _notes(ordered, rounding, is_random, chain)
    if not found:
        _decline_few(len(draws), alpha)
        if not variable.discrete:
            _decline_coarse(ordered)
        if size < FEW_DRAWS:
            notes.append("so few draws can show only a gross fault")
    test, strongest = signs[0]
    return Verdict(
        fits=not found,
        p_value=min(strongest.p_value, 1.0),
        alpha=alpha,
        test=test,
        findings=[sign.text for sign in found],
        places=[sign.where for sign in found if sign.where != EVERYWHERE],
        notes=notes,
        n=len(draws),
        effective_size=float(size),
        sorted_draws=ordered,
        rounding=rounding,
        distribution=distribution,
    )


def _rounding(ordered: Array, variable: Variable) -> Rounding:
    if variable.labels is not None:
        return Rounding()
    return find_integer_rounding(ordered) if variable.discrete else find_rounding(ordered)


def _notes(ordered: Array, rounding: Rounding, is_random: bool, chain: Chain | None) -> list[str]:
    notes = [f"allowed for rounding to {rounding.text}"] if rounding.text else []
    if chain:
        kind = "autocorrelation" if chain.interleaved == 1 else f"{chain.interleaved:,} interleaved chains"
        notes.append(f"allowed for {kind}: the draws are worth about {chain.effective_size:,.0f} independent ones")
    elif not is_random and len(ordered) >= FEWEST_TO_SHOW_ORDER:
        order = "all equal" if ordered[0] == ordered[-1] else "sorted or otherwise not in random order"
        notes.append(f"the draws are {order}; their values were tested as if independent")
    return notes


def _as_labels(draws: Array, labels: Array) -> Array:
    """A table's value is still itself after a trip through narrower floats."""
    nearest = labels[np.searchsorted(labels[:-1] / 2 + labels[1:] / 2, draws)]
    is_near = np.isclose(draws, nearest, rtol=LABEL_TOLERANCE, atol=0) | (draws == nearest.astype(np.float16))
    return np.where((nearest % 1 != 0) & is_near, nearest, draws)


def _signs(tally: Tally) -> list[tuple[str, Sign]]:
    """Strongest first, with p-values on the scale of the whole alpha."""
    pairs = pair_up(tally)
    found = [(name, part, test(tally)) for name, (test, part) in TESTS.items()]
    found += [(name, part, test(tally, pairs)) for name, (test, part) in PAIRED_TESTS.items()]
    signs = [(name, sign._replace(p_value=float(sign.p_value / part))) for name, part, some in found for sign in some]
    return sorted(signs, key=lambda item: item[1].p_value)


def _findings(signs: list[tuple[str, Sign]], alpha: float) -> list[Sign]:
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


def _decline_few(n: int, alpha: float) -> None:
    """So few that the test for a missing tail would pass them even if all lay on one side of the median."""
    fewest = math.ceil(math.log2(2 / TESTS["missing tail"][1]) - math.log2(alpha))
    if n < fewest:
        raise Declined(
            f"{draws_text(n)} would pass even with half of the mass missing, so a pass would mean nothing.\n"
            f"Give at least {fewest} draws; it takes about {FEW_DRAWS} to see a shift of half a standard deviation."
        )


def _decline_coarse(ordered: Array) -> None:
    # Two values that hold nearly all the draws must include these quantiles.
    suspects = np.unique(ordered[np.linspace(0, len(ordered) - 1, 41).astype(np.intp)])
    counts = np.searchsorted(ordered, suspects, side="right") - np.searchsorted(ordered, suspects)
    if len(ordered) >= FEWEST_TO_SHOW_ORDER and np.sort(counts)[-2:].sum() > MOST_ON_TWO_VALUES * len(ordered):
        raise Declined(
            "the draws are rounded so coarsely that nearly all have one of two values, which leaves no shape to test."
            "\nSave them with more digits; or, for a mass function, add --discrete."
        )
