from typing import Any

import click

import sampler_cli
from sampler_cli.cli.options import FILE, Command, formula_options, output_options, sampler_keywords
from sampler_cli.cli.run import deliver


class Numbers(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """One number, or several with commas between them."""

    name = "numbers"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float | list[float]:
        numbers: list[float] = [click.FLOAT.convert(text, param, ctx) for text in value.split(",")]
        return numbers if len(numbers) > 1 else numbers[0]


@click.command("box-muller", cls=Command, short_help="Normal draws by the Box-Muller transform.")
@click.option("--mean", type=Numbers(), metavar="M", help="One value, or one for each variable: 1,-2. Default: 0.")
@click.option("--std", type=Numbers(), metavar="S", help="The standard deviation, likewise. Default: 1.")
@click.option("--cov", type=FILE, metavar="FILE", help="A covariance matrix; with --std, a correlation matrix.")
@formula_options
@output_options
def box_muller(**options: Any) -> None:
    """Normal draws by the Box-Muller transform, in one variable or several.

    Give --mean with --std or --cov, or a formula that is Gaussian. The header of --cov, or --vars, names the columns.

    \b
    Example:
      sampler box-muller --mean 10 --std 2 -n 1000 -o draws.csv
    """
    deliver(options, lambda: sampler_cli.BoxMuller(**sampler_keywords(options, "mean", "std", "cov")))
