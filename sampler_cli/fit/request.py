"""`check`: from what the user gave to a verdict."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.files.hints import NO_HINTS, hints_in
from sampler_cli.files.samples import Columns, read_samples
from sampler_cli.fit.single import judge
from sampler_cli.fit.verdict import Verdict
from sampler_cli.laws import LawOptions, make_law
from sampler_cli.model import Density
from sampler_cli.model.request import files_in
from sampler_cli.survey.distribution import distribution_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def check(
    samples: "ArrayLike | os.PathLike[str]",
    density: str | Density | None = None,
    *,
    alpha: float = 1e-4,
    **options: Unpack[LawOptions],
) -> Verdict:
    """Do the samples follow the density? They are an array, a DataFrame, a file's path, or "-" for stdin."""
    if not 0 < alpha < 1:
        raise BadInput(f"--alpha is the chance of a false alarm, between 0 and 1, such as 1e-4, not {alpha:g}.")
    if sum(isinstance(source, str) and source == "-" for source in (samples, *files_in(options))) > 1:
        raise BadInput("only one file can come from standard input.\nGive the other by its name.")
    columns, options["columns"] = _share_columns(options)
    hints = NO_HINTS
    if not files_in(options):  # else they are for those
        hints = hints_in(options)
        options.update({"skip": None, "delimiter": None, "encoding": None})
    made = make_law(density, **options)
    if len(made.names) == 1:
        distribution = distribution_of(made)
        infinite = bool(np.isinf(made.model.atoms.x).any())
        return judge(read_samples(samples, made.names, columns, hints, infinite)[0], distribution, alpha)
    from sampler_cli.fit.joint import judge_rows
    from sampler_cli.fit.reference import exact_sampler

    return judge_rows(read_samples(samples, made.names, columns, hints), exact_sampler(made), alpha)


def _share_columns(options: LawOptions) -> tuple[Columns, Any]:
    """The columns of the draws, and those of the table: the last two, or for bins three, or those under its name."""
    columns, table, kind = options.get("columns"), options.get("table"), options.get("table_as")
    if isinstance(columns, Mapping):
        return columns.get(""), {name: each for name, each in columns.items() if name}
    given = columns.split(",") if isinstance(columns, str) else list(columns or ())
    if table is None or isinstance(table, Mapping) or kind == "grid" or len(given) < 2:
        return given, None
    count = 3 if kind == "bins" else 2
    return given[:-count], given[-count:]
