import math
from typing import Any

import click

from sampler_cli.cli.facts import bounds_line, density_lines, survey_record
from sampler_cli.cli.options import (
    Command,
    density_request,
    formula_options,
    output_options,
    plot_option,
    table_options,
)
from sampler_cli.cli.run import sampling
from sampler_cli.words import exp_text


@click.command(cls=Command, short_help="Exact draws from any density in one variable. Start here.")
@formula_options
@table_options
@click.option("--envelope", type=click.Choice(["fan", "box"]), default="fan", help="box is the textbook rectangle.")
@output_options
@plot_option("--plot-region", "The region in the (u, v) plane, with accepted and rejected points.")
def rou(**options: Any) -> None:
    """Exact independent draws by ratio-of-uniforms, from a density, a mass function or a table.

    \b
    Example:
      sampler rou --density "x**(k-1)*exp(-x)" --param k=2.5 --domain 0: -n 1000 -o draws.csv
    """
    with sampling(options) as run:
        from sampler_cli.methods.box import Box
        from sampler_cli.methods.ratio_of_uniforms import RatioOfUniforms

        sampler = RatioOfUniforms(envelope=options["envelope"], **density_request(options))
        survey, envelope = sampler.survey, sampler.envelope
        run.lines += [*density_lines(survey), bounds_line(survey)]
        run.diagnostics |= survey_record(survey) | {"acceptance": envelope.acceptance}
        if isinstance(envelope, Box):
            u, left, right = (
                exp_text(envelope.log_top / 2 + math.log(side), 4) if side else "0"
                for side in (1.0, -envelope.v_min, envelope.v_max)
            )
            sides = f"0 < u < {u}, {'-' * (left != '0')}{left} < v < {right}"
            run.lines.append(("box", f"{sides}; accepts {envelope.acceptance:.1%}"))
        with run.histogram(lambda: sampler.distribution):
            run.write_summarised(sampler)
        if options["plot_region"]:
            with run.outputs.plotting("plot_region") as (file, kind):
                from sampler_cli.plots.region import plot_region

                plot_region(file, kind, sampler, run.seed)
