import click

from sampler_cli.cli.options import Command
from sampler_cli.cli.text import aligned


@click.command(cls=Command, short_help="List the functions and notation that a formula may use.")
def formulas() -> None:
    """List the functions and notation that a formula may use.

    \b
    Example:
      sampler formulas
    """
    from sampler_cli.functions.table import TABLE

    notation = [
        ("+ - * / ** ^ !", "arithmetic, powers and factorials; 2x and x(1-x) are products, |x| is abs(x)"),
        ("< <= > >= == !=", "1 where true and 0 where false; join with and, or, not; 0<x<1 works"),
        ("a if test else b", "where(test, a, b)"),
        ("pi e inf", "constants"),
        ("TRUE FALSE", "1 and 0, in any case"),
        ("r = x^2; exp(-r)", "definitions, then the density; a new line that begins NAME = needs no ;"),
        ("x[3] a[arm] a['new']", 'elements of variables declared as in --vars "x[10],a[arm]"'),
        ("arm == 'new'", "a test on a text column of --data"),
        ("sum(...) prod(...)", "over the rows of --data, or the elements of an indexed variable"),
        ("mean(y) sd(y)", "of a column of --data"),
        ("log=TRUE", "for a density, such as dnorm: its logarithm"),
        ("lower.tail= log.p=", "for a CDF or a quantile function, such as pnorm or qnorm: as in R"),
    ]
    click.echo(aligned([*notation, *((function.signature, function.description or " ") for function in TABLE)]))
