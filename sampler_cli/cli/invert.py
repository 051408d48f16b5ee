from typing import Any

import click

import sampler_cli
from sampler_cli.cli.options import (
    Command,
    each_option,
    formula_options,
    law_options,
    output_options,
    points_option,
    table_options,
)
from sampler_cli.cli.run import deliver, sampler_for


@click.command(cls=Command, short_help="Draws by the inverse CDF, from random, stratified or Sobol points.")
@formula_options
@law_options
@table_options
@points_option
@each_option
@output_options
def invert(**options: Any) -> None:
    """Draws by the inverse CDF, accurate to 1e-10 in probability or to the spacing of floats.

    Several variables must be independent. Each takes its own dimension of the points, in the order of --vars.

    \b
    Example:
      sampler invert --density "x**3/(exp(x)-1)" --domain 0: --points sobol -n 1024 -o draws.csv
    """
    deliver(options, lambda: sampler_for(sampler_cli.Inversion, options, "points"))
