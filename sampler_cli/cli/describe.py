import math
import sys
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from sampler_cli.cli.options import Command, density_request, formula_options, law_options, plot_option, table_options
from sampler_cli.cli.outputs import open_outputs
from sampler_cli.cli.text import MOST_DIGITS, aligned, expectation_lines, json_bytes
from sampler_cli.diagnostics.facts import bounds_line, density_lines
from sampler_cli.files.destination import print_text
from sampler_cli.words import LISTED, exp_text, known_text, number_text

if TYPE_CHECKING:
    from sampler_cli.joint.description import JointDescription
    from sampler_cli.survey.description import Description
    from sampler_cli.survey.distribution import Distribution
    from sampler_cli.survey.moments import Moment

SKETCH_WIDTH, SKETCH_HEIGHT = 64, 4
FLOAT_DIGITS = 17
# A quantile that is less certain than this, relative to its size or the spread, is shown as a range.
ROUGH_QUANTILE = 0.1
_BARS, _ASCII_BARS = " ▁▂▃▄▅▆▇█", " ...::::#"


@click.command(cls=Command, short_help="The normalising constant, support, modes, moments and quantiles.")
@formula_options
@law_options
@table_options
@click.option("--quantile", "quantiles", type=float, multiple=True, metavar="P", help="Such as 0.95. Repeatable.")
@click.option("--expect", multiple=True, metavar="FORMULA", help="Its mean; of a test, its probability. Repeatable.")
@click.option("--json", is_flag=True, help="Print JSON, with every digit.")
@plot_option("--plot", "The normalised density, as PNG, SVG or PDF.")
def describe(**options: Any) -> None:
    """What is C? The normalising constant of a density, with its support, modes, moments and quantiles.

    With several variables: the constant, and each variable's moments, quantiles and correlations.

    \b
    Example:
      sampler describe --density "t**-3.5*exp(-1/(2*t))" --domain 0: --quantile 0.95
    """
    with open_outputs(options | {"output": "-"}) as outputs:
        from sampler_cli.joint import description
        from sampler_cli.survey.description import USUAL_QUANTILES

        found = description.describe(
            quantiles=options["quantiles"] or USUAL_QUANTILES, expect=options["expect"], **density_request(options)
        )
        if options["plot"]:
            with outputs.plotting() as (file, kind):
                _plot(file, kind, found)
        if options["json"]:
            outputs.file("output").write(json_bytes(found.as_dict()))
        elif isinstance(found, description.JointDescription):
            from sampler_cli.cli.joint_text import joint_text

            print_text(joint_text(found))
        else:
            print_text(_text(found))


def _plot(file: BinaryIO, kind: str, found: "Description | JointDescription") -> None:
    from sampler_cli.joint.description import JointDescription
    from sampler_cli.plots.histogram import histogram_for, plot_histogram

    if isinstance(found, JointDescription):
        from sampler_cli.plots.draws import plot_exact_draws

        plot_exact_draws(file, kind, found.density)
        return
    plot_histogram(file, kind, histogram_for(found.distribution, 10**6), found.distribution)


def _text(found: "Description") -> str:
    import numpy as np

    distribution, error = found.distribution, found.normalizer_error
    # Far from zero, a position needs more digits before it shows the spread.
    lower, upper = map(float, distribution.density_quantiles(np.array([0.25, 0.75])))
    places = _most_digits(lower / (upper - lower) if upper > lower else 0.0)
    modes = ", ".join(number_text(x, places) for x in found.modes[: 2 * LISTED])
    if len(found.modes) > 2 * LISTED:
        modes += f", ... ({len(found.modes)} in all)"
    constant = exp_text(found.log_normalizer, min(MOST_DIGITS, int(-math.log10(error))))
    rough_moments = found.moment_error > max(1e-9, 10 * error)
    lines = [
        *density_lines(distribution.survey),
        ("C", f"{constant} (relative error {number_text(error, 1)})"),
        ("log C", known_text(found.log_normalizer, error, _most_digits(found.log_normalizer))),
        ("modes" if len(found.modes) > 1 else "mode", modes or "none: the top is flat"),
        ("mean", "infinite" if math.inf in distribution.atoms.x else _moment_text(distribution.mean, places)),
        ("sd", _moment_text(distribution.sd, MOST_DIGITS)),
        ("moments", f"relative error {number_text(found.moment_error, 1)}" if rough_moments else ""),
        *((f"{100 * q['p']:.10g}%", _quantile_text(distribution, q["p"], q["x"], places)) for q in found.quantiles),
        ("quantiles", f"within {number_text(found.quantile_error, 1)} in probability"),
        *expectation_lines(found.expectations),
        bounds_line(distribution.survey),
    ]
    return f"{aligned(lines)}\n\n{_sketch(distribution)}\n"


def _most_digits(size: float) -> int:
    return min(FLOAT_DIGITS, MOST_DIGITS + int(math.log10(1 + abs(size))))


def _moment_text(moment: "Moment", most_digits: int) -> str:
    if moment.value is None:
        return "undecided" if moment.undecided else "does not exist"
    return known_text(moment.value, moment.error, most_digits)


def _quantile_text(distribution: "Distribution", p: float, x: float, most_digits: int) -> str:
    if p in (0, 1) or x in distribution.atoms.x:
        return number_text(x, most_digits)
    error = distribution.most_error
    lo, hi = map(float, distribution.ppf([max(0.0, p - error), min(1.0, p + error)]))
    doubt = max(x - lo, hi - x)
    if distribution.density.variable.discrete and distribution.cdf(x) - p <= error < distribution.pdf(x):
        doubt = 0.0  # the CDF reaches p exactly, as at the median of a die
    if doubt > max(abs(x), float(distribution.ppf(0.75) - distribution.ppf(0.25))) * ROUGH_QUANTILE:
        return f"between {number_text(lo, 3)} and {number_text(hi, 3)}"
    return known_text(x, doubt, FLOAT_DIGITS - 2 if distribution.density.variable.discrete else most_digits)


def _sketch(distribution: "Distribution") -> str:
    """The mass in equal steps along the axis that a plot would have, so that no needle falls between columns."""
    import numpy as np

    from sampler_cli.diagnostics.histogram import Histogram

    windows = Histogram(distribution.shown_quantiles(), 1).windows
    windows = [window for window in windows if distribution.shown_masses(window.edges).any()] or windows
    width = SKETCH_WIDTH // len(windows)
    edges = [window.spaced(width + 1) for window in windows]
    if distribution.density.variable.discrete:  # the first value belongs to the first column
        edges = [np.r_[np.nextafter(row[0], -np.inf), row[1:]] for row in edges]
    masses = [distribution.shown_masses(row) for row in edges]
    bars = _BARS if sys.stdout.encoding.lower().startswith("utf") else _ASCII_BARS
    eighths = [np.ceil(mass / max(map(np.max, masses)) * 8 * SKETCH_HEIGHT - 0.1).astype(int) for mass in masses]
    rows = [
        [("".join(bars[level] for level in np.clip(heights - 8 * row, 0, 8))) for heights in eighths]
        for row in reversed(range(SKETCH_HEIGHT))
    ]
    labels = []
    for window in windows:
        lo, hi = window.edges[0], window.edges[-1]
        left, right = (number_text(x, 3 + int(math.log10(1 + abs(lo) / (hi - lo)))) for x in (lo, hi))
        middle = "" if window.scale == "linear" else f"({window.scale} scale)"
        labels.append(left + middle.center(width - len(left) - len(right)) + right)
    return "\n".join(" | ".join(row).rstrip() for row in (*rows, labels))
