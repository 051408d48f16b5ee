from typing import Any

import click

from sampler_cli.cli.options import Command, density_request, formula_options, output_options
from sampler_cli.cli.run import sampling
from sampler_cli.words import number_text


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
    with sampling(options) as run:
        from sampler_cli.methods.box_muller import BoxMuller

        sampler = BoxMuller(mean=options["mean"], std=options["std"], **density_request(options))
        run.lines.append(("normal", f"mean {number_text(sampler.mean, 12)}, sd {number_text(sampler.std, 12)}"))
        run.diagnostics |= {"mean": sampler.mean, "std": sampler.std}
        with run.histogram(lambda: sampler.distribution):
            run.write_summarised(sampler)
