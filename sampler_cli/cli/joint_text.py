"""What `describe` prints for several variables."""

import math
from typing import TYPE_CHECKING

from sampler_cli.cli.text import aligned, expectation_lines
from sampler_cli.joint.facts import group_lines, joint_bounds_line
from sampler_cli.words import exp_text, known_text, label_text, number_text, table_rows

if TYPE_CHECKING:
    from sampler_cli.joint.description import JointDescription
    from sampler_cli.joint.marginals import Marginal

MOST_VARIABLES, MOST_PAIRS = 12, 6
# A table of variables is read for its first digits, down to this share of the spread. --json has the rest.
FINEST = 1e-4
FLOAT_DIGITS = 15


def joint_text(found: "JointDescription") -> str:
    error = found.normalizer_error
    digits = int(min(10, 1 - math.log10(error)))
    marginals = list(found.variables.values())
    names = list(found.variables)[:MOST_VARIABLES]
    headings = ["mean", "sd", *(f"{100 * q['p']:.10g}%" for q in marginals[0].quantiles)]
    table = table_rows([headings, *map(_cells, marginals[:MOST_VARIABLES])])
    lines = [
        *group_lines(found.density, found.groups),
        ("C", f"{exp_text(found.log_normalizer, digits)} (relative error {number_text(error, 1)})"),
        ("log C", _shown(found.log_normalizer, max(error, 1e-9))),
        *zip(["", *map(label_text, names)], table, strict=True),
    ]
    if rest := len(marginals) - len(names):
        lines.append(("...", f"{rest:,} more in --json"))
    errors = f"quantiles within {number_text(max(marginal.quantile_error for marginal in marginals), 1)} in probability"
    if moment_error := max(marginal.moment_error for marginal in marginals):
        errors = f"moments within {number_text(moment_error, 1)} of the spread; {errors}"
    lines.append(("errors", errors))
    return (
        aligned(
            [
                *lines,
                ("correlations", _correlations(found)),
                *expectation_lines(found.expectations),
                joint_bounds_line(found.groups),
            ]
        )
        + "\n"
    )


def _shown(value: float, error: float) -> str:
    """Down to the decimal place of the error."""
    if not math.isfinite(value):
        return number_text(value)
    return "0" if abs(value) <= error else known_text(value, error / 10, FLOAT_DIGITS)


def _cells(marginal: "Marginal") -> list[str]:
    finite = [q["x"] for q in marginal.quantiles if math.isfinite(q["x"])]
    spread = marginal.sd or max(finite, default=0.0) - min(finite, default=0.0)
    cells = []
    for key, value in (("mean", marginal.mean), ("sd", marginal.sd)):
        missing = "undecided" if key in marginal.undecided else "none"
        cells.append(missing if value is None else _shown(value, max(marginal.moment_error, FINEST) * spread))
    for entry in marginal.quantiles:
        x = entry["x"]
        error = entry.get("error", FINEST * min(spread, abs(x)))
        cells.append(_shown(x, error))
    return cells


def _correlations(found: "JointDescription") -> str:
    """The strongest."""
    error = max(found.correlation_error, FINEST)
    pairs = [(a, b, r) for a, row in found.correlations.items() for b, r in row.items() if a < b]
    strong = sorted(((a, b, r) for a, b, r in pairs if r and abs(r) > error), key=lambda pair: -abs(pair[2]))
    texts = [f"{label_text(a)} with {label_text(b)} {_shown(r, error)}" for a, b, r in strong[:MOST_PAIRS]]
    if len(strong) > MOST_PAIRS:
        texts.append(f"{len(strong) - MOST_PAIRS:,} weaker in --json")
    if texts:
        return ", ".join(texts)
    if not pairs:
        return "none: the variables are independent"
    if all(r is None for _, _, r in pairs):
        return "undecided" if found.undecided else "none exists without an sd"
    return f"none above {number_text(error, 1)}"
