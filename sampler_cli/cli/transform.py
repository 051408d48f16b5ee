from itertools import pairwise
from typing import Any

import click

import sampler_cli
from sampler_cli.cli.options import Command, each_option, output_options, param_option, points_option
from sampler_cli.cli.run import deliver, sampler_for


class _TakesFormulas(Command):
    """A formula may begin with a minus sign, where click would see a cluster of options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, valued = self.option_names()

        def is_formula(before: str, arg: str) -> bool:
            option = arg.startswith("--") or arg in ("-q", "-h", *valued) or (arg[:2] in valued and arg[2:3].isdigit())
            return arg.startswith("-") and not option and before not in valued

        spaced = [f" {arg}" if is_formula(before, arg) else arg for before, arg in pairwise(["", *args])]
        return super().parse_args(ctx, spaced)


@click.command(cls=_TakesFormulas, short_help="Draws as formulas of uniforms: the change-of-variables method.")
@click.argument("formulas", nargs=-1, required=True, metavar="[NAME=]FORMULA...")
@param_option
@points_option
@each_option
@output_options
def transform(**options: Any) -> None:
    """One column per formula. Each name that begins with u or v is an independent uniform inside (0, 1).

    \b
    Example:
      sampler transform "x=sqrt(-2*log(u1))*cos(2*pi*u2)" "y=sqrt(-2*log(u1))*sin(2*pi*u2)" -o draws.csv
    """
    deliver(options, lambda: sampler_for(sampler_cli.Transform, options, "points"))
