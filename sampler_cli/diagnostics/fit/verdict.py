"""`check`: several tests share alpha, after allowing for rounded and for correlated draws."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, Unpack

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.fit import criteria
from sampler_cli.diagnostics.fit.criteria import EVERYWHERE, Sign
from sampler_cli.diagnostics.fit.dependence import Dependence, find_dependence
from sampler_cli.diagnostics.fit.rounding import Rounding, find_rounding
from sampler_cli.diagnostics.fit.tally import Tally
from sampler_cli.diagnostics.fit.wording import draws_text
from sampler_cli.errors import BadInput, Declined
from sampler_cli.files.hints import NO_HINTS, Hints
from sampler_cli.files.samples import column_of, read_samples
from sampler_cli.model import Density, DensityOptions, make_density
from sampler_cli.survey.distribution import Distribution

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# Each test with its part of alpha. The parts add up to 1; a draw outside the support needs none.
TESTS: dict[str, tuple[Callable[[Tally], Iterator[Sign]], float]] = {
    "support": (criteria.outside_support, 1.0),
    "missing tail": (criteria.missing_tail, 0.15),
    "stray draw": (criteria.stray_draw, 0.05),
    "location": (criteria.location, 0.25),
    "spread": (criteria.spread, 0.15),
    "binomial scan": (criteria.stretch_counts, 0.3),
    "chi-squared": (criteria.chi_squared, 0.1),
}
HOLD_FOR_ANY_CHAIN = ("support", "stray draw")
MOST_FINDINGS = 3
FEWEST_EFFECTIVE = 50  # below this a chain's autocorrelation time cannot be estimated, and a pass would mean nothing
FEW_DRAWS = 200  # about what it takes to see a shift of half a standard deviation
FEWEST_TO_SHOW_ORDER = 10
MOST_ON_TWO_VALUES = 0.95  # past this share of the draws, rounding has left no shape to test
LABEL_TOLERANCE = 1e-6  # relative; a table's value is still itself after a trip through float32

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
        hints = Hints(options.pop("skip", None), options.pop("delimiter", None), options.pop("encoding", None))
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
    density = distribution.density
    if density.variable.labels is not None:
        draws = _as_labels(draws, density.variable.labels)
    ordered, n = np.sort(draws), len(draws)
    rounding = Rounding() if density.variable.discrete else find_rounding(ordered)
    notes = [f"allowed for rounding to {rounding.text}"] if rounding.text else []

    is_sorted = (draws == ordered).all() or (draws == ordered[::-1]).all()
    dependence = None if is_sorted else find_dependence(draws, ordered)
    too_slow = dependence if dependence and dependence.effective_size < FEWEST_EFFECTIVE else None
    if too_slow:  # no allowance can be trusted, but draws that fit without one need none
        dependence = None
    signs = _signs(Tally(ordered, distribution, rounding, dependence))
    if too_slow and signs[0][1].p_value <= alpha:
        finding = _findings(signs, alpha)[0].text
        signs = [(test, sign) for test, sign in signs if test in HOLD_FOR_ANY_CHAIN and sign.p_value <= alpha]
        if not signs:
            _decline_slow(too_slow, finding)
    test, strongest = signs[0]
    fits, size = strongest.p_value > alpha, dependence.effective_size if dependence else n
    if fits and not density.variable.discrete:
        _decline_coarse(ordered)

    if dependence:
        kind = "autocorrelation" if dependence.lag == 1 else f"{dependence.lag:,} interleaved chains"
        notes.append(f"allowed for {kind}: the draws are worth about {size:,.0f} independent ones")
    elif n >= FEWEST_TO_SHOW_ORDER and (is_sorted or too_slow):
        order = "all equal" if ordered[0] == ordered[-1] else "sorted" if is_sorted else "not in random order"
        notes.append(f"the draws are {order}; their values were tested as if independent")
    if fits and size < FEW_DRAWS:
        notes.append("so few draws can show only a gross fault")
    p_value, found = min(strongest.p_value, 1.0), _findings(signs, alpha)
    findings, places = [sign.text for sign in found], [sign.where for sign in found if sign.where != EVERYWHERE]
    return Verdict(fits, p_value, alpha, test, findings, places, notes, n, float(size), ordered, rounding, distribution)


def _as_labels(draws: Array, labels: Array) -> Array:
    nearest = labels[np.searchsorted(labels[:-1] / 2 + labels[1:] / 2, draws)]
    return np.where((nearest % 1 != 0) & np.isclose(draws, nearest, rtol=LABEL_TOLERANCE, atol=0), nearest, draws)


def _signs(tally: Tally) -> list[tuple[str, Sign]]:
    """Strongest first, with p-values on the scale of the whole alpha."""
    signs = [
        (name, sign._replace(p_value=float(sign.p_value / part)))
        for name, (test, part) in TESTS.items()
        for sign in test(tally)
    ]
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


def _decline_slow(dependence: Dependence, finding: str) -> NoReturn:
    raise Declined(
        f"the {draws_text(len(dependence.series))} are so correlated that they are worth only about "
        f"{dependence.effective_size:.0f} independent ones, too few for a verdict. Taken as independent, they do "
        f"not fit: {finding}.\nRun the chain longer; or, if the draws are independent but grouped, shuffle them."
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
