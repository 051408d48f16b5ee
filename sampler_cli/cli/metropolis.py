from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from sampler_cli.cli.options import Command, Count, density_request, formula_options, output_options, plot_option
from sampler_cli.cli.progress import status
from sampler_cli.cli.run import sampling
from sampler_cli.cli.text import shortened
from sampler_cli.words import LISTED, digits_for, number_text, share_text

if TYPE_CHECKING:
    from sampler_cli.mcmc import Estimates, Run
    from sampler_cli.model import Density

CHOICES = ("start", "chains", "burn_in", "step", "proposal", "thin", "with_chain")
MOST_LISTED_VARIABLES = 12
HEADINGS = ("mean", "sd", "2.5%", "50%", "97.5%", "mcse", "R-hat", "ESS bulk", "ESS tail")


@click.command(cls=Command, short_help="Draws in one variable or many, by Markov chains that tune themselves.")
@formula_options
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
    --start on fix one choice and leave the rest automatic. With several variables, --plot is a corner plot.

    The summary shows how often each move was accepted: a jump anywhere, a walk nearby, or a glide along the gradient.

    \b
    Example:
      sampler metropolis --log-density "-x**2/200-(y+0.03*x**2-3)**2/2" --vars x,y -o draws.csv
    """
    with sampling(options) as run:
        from sampler_cli.mcmc import Metropolis

        sampler = Metropolis(**{key: options[key] for key in CHOICES}, **density_request(options))
        density, distribution = sampler.density, sampler.distribution
        with status(options["quiet"]) as watch:
            chains = sampler.run(options["n"], run.seed, options["jobs"], options["shard"], watch)
        for warning in chains.warnings:
            click.echo(f"Warning: {warning}", err=True)
        counters = len(sampler.names) - len(density.names)
        with run.histogram(lambda: distribution) if distribution else nullcontext():
            run.write(sampler.names, chains, counters=counters)
        if options["report"] or not options["quiet"]:
            run.lines += _summary(density, chains)
            run.diagnostics |= _record(density, chains)
        if options["plot"] and not distribution:
            with run.outputs.plotting() as (file, kind):
                from sampler_cli.plots.corner import plot_corner

                plot_corner(file, kind, density.text, density.names, chains.first_rows())
        if options["plot_chain"]:
            with run.outputs.plotting("plot_chain") as (file, kind):
                from sampler_cli.plots.chain import plot_chain

                plot_chain(file, kind, density.text, chains)


def _summary(density: "Density", chains: "Run") -> list[tuple[str, str]]:
    found = chains.diagnostics
    rates = ", ".join(f"{name} {rate:.0%}" for name, rate in found.acceptance.items())
    places = [f"{density.place(mode.place)} ({share_text(mode.weight)})" for mode in found.modes[:LISTED]]
    modes = f"{len(found.modes)} found: {'; '.join(places)}{'; ...' * (len(found.modes) > LISTED)}"
    names = list(found.variables)[:MOST_LISTED_VARIABLES]
    cells = [HEADINGS, *(_cells(found.variables[name]) for name in names)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    table = ["  ".join(map(str.rjust, row, widths)) for row in cells]
    burn_in = f", burn-in {chains.burn_in}" if chains.burn_in else ""
    lines = [
        ("density", shortened(density.text)),
        ("chains", f"{chains.chains}{burn_in}, thinned by {chains.thin}; accepted: {rates}"),
        ("modes", shortened(modes) if len(found.modes) > 1 else ""),
        *zip(["", *names], table if names else [], strict=False),
    ]
    if rest := list(found.variables.values())[len(names) :]:
        r_hat, size = max(each.r_hat for each in rest), min(min(each.ess_bulk, each.ess_tail) for each in rest)
        lines.append(("...", f"{len(rest)} more in --report: R-hat at most {r_hat:.3f}, ESS at least {size:,.0f}"))
    return lines


def _cells(estimates: "Estimates") -> tuple[str, ...]:
    low, median, high = (estimates.quantiles[p] for p in (0.025, 0.5, 0.975))
    digits = digits_for(median, high - low, 2)
    cells = (
        number_text(estimates.mean, digits),
        number_text(estimates.sd, 3),
        *(number_text(x, digits) for x in (low, median, high)),
        number_text(estimates.mcse, 2),
        f"{estimates.r_hat:.3f}",
        f"{estimates.ess_bulk:,.0f}",
        f"{estimates.ess_tail:,.0f}",
    )
    return tuple(cell.replace("nan", "-") for cell in cells)


def _record(density: "Density", chains: "Run") -> dict[str, Any]:
    found = chains.diagnostics
    return {
        "formula": density.text,
        **{key: getattr(chains, key) for key in ("chains", "warm_up", "burn_in", "thin", "warnings")},
        "acceptance": found.acceptance,
        "modes": [{"at": dict(zip(density.names, at, strict=True)), "weight": weight} for at, weight in found.modes],
        "rows_diagnosed": found.rows,
        "variables": {
            name: each._asdict() | {"quantiles": [{"p": p, "x": x} for p, x in each.quantiles.items()]}
            for name, each in found.variables.items()
        },
    }
