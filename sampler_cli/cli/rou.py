from typing import TYPE_CHECKING, Any, BinaryIO

import click

import sampler_cli
from sampler_cli.cli.options import (
    Command,
    each_option,
    formula_options,
    law_options,
    output_options,
    plot_option,
    table_options,
)
from sampler_cli.cli.run import deliver, sampler_for
from sampler_cli.errors import BadInput

if TYPE_CHECKING:
    from sampler_cli.methods.sampler import Run


@click.command(cls=Command, short_help="Exact draws in one variable or several. Start here.")
@formula_options
@law_options
@table_options
@click.option("--envelope", type=click.Choice(["fan", "box"]), default="fan", help="box is the textbook rectangle.")
@each_option
@output_options
@plot_option("--plot-region", "The region in the (u, v) plane, with accepted and rejected points.")
def rou(**options: Any) -> None:
    """Exact independent draws by ratio-of-uniforms, from a density, a mass function or a table.

    Several variables are split into independent groups. Each group may be a normal of any size, or have up to about
    four variables.

    \b
    Example:
      sampler rou --density "x**(k-1)*exp(-x)" --param k=2.5 --domain 0: -n 1000 -o draws.csv
    """
    if options["plot_region"] and ("," in (options["vars"] or "") or options["each"]):
        raise BadInput("--plot-region shows the region of one variable, and of one density.\nTry --plot")
    deliver(options, lambda: sampler_for(sampler_cli.RatioOfUniforms, options, "envelope"), plot_region=_region)


def _region(file: BinaryIO, kind: str, run: "Run") -> None:
    from sampler_cli.plots.region import plot_region

    assert isinstance(run.sampler, sampler_cli.RatioOfUniforms)
    plot_region(file, kind, run.sampler, run.settings.key)
