from functools import partial
from typing import Any

import click

from sampler_cli.cli.options import Command, output_options, param_option
from sampler_cli.cli.run import sampling
from sampler_cli.cli.text import shortened

# The plot's bins are chosen from this many rows, and it has a panel for at most this many columns.
PILOT_ROWS = 50_000
MOST_PLOTTED = 8


class _TakesFormulas(Command):
    """A formula may begin with a minus sign, where click would see a cluster of options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, valued = self.option_names()

        def is_formula(before: str, arg: str) -> bool:
            option = arg.startswith("--") or arg in ("-q", "-h", *valued) or (arg[:2] in valued and arg[2:3].isdigit())
            return arg.startswith("-") and not option and before not in valued

        return super().parse_args(
            ctx, [" " * is_formula(*pair) + pair[1] for pair in zip(["", *args], args, strict=False)]
        )


@click.command(cls=_TakesFormulas, short_help="Draws as formulas of uniforms: the change-of-variables method.")
@click.argument("formulas", nargs=-1, required=True, metavar="[NAME=]FORMULA...")
@param_option
@output_options
def transform(**options: Any) -> None:
    """One column per formula. Each name that begins with u or v is an independent uniform inside (0, 1).

    \b
    Example:
      sampler transform "x=sqrt(-2*log(u1))*cos(2*pi*u2)" "y=sqrt(-2*log(u1))*sin(2*pi*u2)" -o draws.csv
    """
    with sampling(options) as run:
        import numpy as np

        from sampler_cli.diagnostics.histogram import Histogram
        from sampler_cli.methods.transform import Transform

        sampler = Transform(*options["formulas"], params=options["params"])
        texts = [f"{name} = {text}" for name, text in zip(sampler.names, sampler.texts, strict=True)]
        run.lines += [("formula", shortened(text)) for text in texts]
        run.diagnostics |= {"formulas": texts, "uniforms": sampler.uniforms}
        if options["plot"]:
            pilot = sampler.sample(PILOT_ROWS, run.seed).reshape(PILOT_ROWS, -1)
            with run.outputs.plotting():
                histograms = [
                    Histogram(
                        partial(np.quantile, x, method="inverted_cdf"), run.rows, None if (x % 1).any() else "integers"
                    )
                    for x in pilot.T
                ]
            run.watch_columns([histogram.add for histogram in histograms])
        run.write_summarised(sampler)
        if options["plot"]:
            with run.outputs.plotting() as (file, kind):
                from sampler_cli.plots.histogram import plot_columns

                shown = dict(zip(sampler.names[:MOST_PLOTTED], histograms, strict=False))
                plot_columns(file, kind, "\n".join(texts[:MOST_PLOTTED]), shown)
