from typing import TYPE_CHECKING, Any, BinaryIO

import click

import sampler_cli
from sampler_cli.cli.options import (
    Command,
    Count,
    formula_options,
    output_options,
    plot_option,
    sampler_keywords,
    table_options,
)
from sampler_cli.cli.run import deliver

if TYPE_CHECKING:
    from sampler_cli.mcmc import ChainRun

CHOICES = ("start", "chains", "burn_in", "step", "proposal", "thin", "with_chain")


@click.command(cls=Command, short_help="Draws in one variable or many, by Markov chains that tune themselves.")
@formula_options
@table_options
@output_options
@plot_option("--plot-chain", "Traces, and the autocorrelation of the first and the last tenth.")
@click.option("--with-chain", is_flag=True, help="Add the columns chain and draw.")
@click.option("--start", metavar="X,Y", help="Where every chain begins: 1,2 or x=1,y=2.")
@click.option("--chains", type=Count(1), metavar="N", help="How many chains share the rows.")
@click.option("--burn-in", type=Count(), metavar="N", help="Steps to discard from each chain.")
@click.option("--step", metavar="SD", help="Of the normal proposal: one value, or one for each variable.")
@click.option("--proposal", metavar="normal|uniform(A,B)", help="Use only this proposal.")
@click.option("--thin", type=Count(1), metavar="N", help="Keep every Nth step, and take the chain as it is.")
def metropolis(**options: Any) -> None:
    """Rows that can be used as independent draws, by Metropolis-Hastings.

    It finds its own starts, tunes, and thins, and it writes no row until a pilot run has converged. Options from
    --start on fix one choice and leave the rest automatic.

    The summary gives log C, the log of the density's integral, for comparing models. It also shows how often
    independence proposals and Hamiltonian steps were accepted.

    \b
    Example:
      sampler metropolis --log-density "-x**2/200-(y+0.03*x**2-3)**2/2" --vars x,y -o draws.csv
    """
    deliver(options, lambda: sampler_cli.Metropolis(**sampler_keywords(options, *CHOICES)), plot_chain=_chain)


def _chain(file: BinaryIO, kind: str, run: "ChainRun") -> None:
    from sampler_cli.plots.chain import plot_chain

    plot_chain(file, kind, run)
