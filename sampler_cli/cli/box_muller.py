from typing import Any

import click

import sampler_cli
from sampler_cli.cli.options import Command, formula_options, output_options, sampler_keywords
from sampler_cli.cli.run import deliver


@click.command("box-muller", cls=Command, short_help="Normal draws by the Box-Muller transform.")
@click.option("--mean", type=float, metavar="M", help="Default: 0.")
@click.option("--std", type=float, metavar="S", help="The standard deviation. Default: 1.")
@formula_options
@output_options
def box_muller(**options: Any) -> None:
    """Normal draws by the Box-Muller transform, from --mean and --std or from a formula that is Gaussian.

    \b
    Example:
      sampler box-muller --mean 10 --std 2 -n 1000 -o draws.csv
    """
    deliver(options, lambda: sampler_cli.BoxMuller(**sampler_keywords(options, "mean", "std")))
