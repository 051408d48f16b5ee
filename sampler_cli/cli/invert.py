from typing import Any

import click

from sampler_cli.cli.facts import bounds_line, density_lines, survey_record
from sampler_cli.cli.options import Command, density_request, formula_options, output_options, table_options
from sampler_cli.cli.run import sampling


@click.command(cls=Command, short_help="Draws by the inverse CDF, from random, stratified or Sobol points.")
@formula_options
@table_options
@click.option(
    "--points",
    type=click.Choice(["random", "stratified", "sobol"]),
    default="random",
    help="The last two cover the distribution more evenly, and are not independent.",
)
@output_options
def invert(**options: Any) -> None:
    """Draws by the inverse CDF, accurate to 1e-10 in probability or to the spacing of floats.

    \b
    Example:
      sampler invert --density "x**3/(exp(x)-1)" --domain 0: --points sobol -n 1024 -o draws.csv
    """
    with sampling(options) as run:
        from sampler_cli.methods.inversion import Inversion

        sampler = Inversion(points=options["points"], **density_request(options))
        survey = sampler.distribution.survey
        run.lines += [*density_lines(survey), bounds_line(survey)]
        run.diagnostics |= survey_record(survey) | {"cdf_error": sampler.distribution.error}
        with run.histogram(lambda: sampler.distribution):
            run.write_summarised(sampler)
