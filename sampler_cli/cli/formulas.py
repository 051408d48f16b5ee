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
        ("sum(...) prod(...)", "over the rows of --data"),
    ]
    click.echo(aligned([*notation, *((function.signature, function.description or " ") for function in TABLE)]))
