from typing import TYPE_CHECKING, Any

import click

from sampler_cli.cli.options import (
    FILE,
    Command,
    density_request,
    formula_options,
    law_options,
    plot_option,
    table_options,
)
from sampler_cli.cli.outputs import open_outputs
from sampler_cli.cli.text import aligned, json_bytes
from sampler_cli.diagnostics.facts import density_lines
from sampler_cli.files.destination import print_text
from sampler_cli.words import number_text, shortened

if TYPE_CHECKING:
    from sampler_cli.fit import Verdict

SMALLEST_P = 1e-300  # below this it underflows


@click.command(cls=Command, short_help="Do these samples, from any source, follow this density?")
@click.argument("file", type=FILE, default="-")
@formula_options
@law_options
@table_options
@click.option("--alpha", type=float, default=1e-4, show_default=True, metavar="A", help="The chance of a false alarm.")
@click.option("--json", is_flag=True, help="Print JSON.")
@plot_option("--plot", "The draws against the density, with any misfit marked, as PNG, SVG or PDF.")
def check(file: str, **options: Any) -> int:
    """Do the draws in FILE follow this density? The status is 0 if they fit, 1 if not, 3 if they cannot tell.

    FILE is a text table or an NPY file; without it, or with -, standard input is read. Draws may be rounded or
    autocorrelated. With --table, --columns takes the column of the draws, the table's two, or all three in that order.
    With --vars, columns are found by the variables' names, or else taken in order, or by --columns.

    \b
    Example:
      sampler box-muller -n 1e5 | sampler check --density "exp(-x**2/2)"
    """
    with open_outputs(options | {"output": "-"}, {"FILE": file}) as outputs:
        from sampler_cli import fit

        verdict = fit.check(file, alpha=options["alpha"], **density_request(options))
        if options["plot"]:
            with outputs.plotting() as (plot, kind):
                from sampler_cli.plots.fit import plot_fit

                plot_fit(plot, kind, verdict)
        if options["json"]:
            outputs.file("output").write(json_bytes(verdict.as_dict()))
        else:
            print_text(_text(verdict))
    return 0 if verdict.fits else 1


def _text(verdict: "Verdict") -> str:
    p = f"p = {number_text(verdict.p_value, 2)}" if verdict.p_value > SMALLEST_P else f"p < {SMALLEST_P:g}"
    lines = [
        ("verdict", verdict.headline),
        *(("misfit", finding) for finding in verdict.findings),
        (
            "test",
            f"{p} for all tests together, against alpha = {number_text(verdict.alpha)}; strongest: {verdict.test}",
        ),
        *(("note", note) for note in verdict.notes),
        *_density_lines(verdict),
    ]
    return aligned(lines) + "\n"


def _density_lines(verdict: "Verdict") -> list[tuple[str, str]]:
    from sampler_cli.fit.verdict import Column

    if isinstance(verdict.evidence, Column):
        return density_lines(verdict.evidence.distribution.survey)
    return [("density", shortened(verdict.evidence.comparison.density.text))]
