"""The options that commands share. Nothing here imports NumPy, so help and usage errors come at once."""

import os
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

import click

from sampler_cli.errors import BadInput

PLOT_KINDS = ("png", "svg", "pdf")
LAW_KEYS = ("cdf", "survival", "hazard", "atom")
FORMULA_KEYS = ("density", "log_density", "cdf", "survival", "hazard")

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class Command(click.Command):
    """Explains the two slips that a shell or a Makefile makes: a formula in pieces, and a value that is missing."""

    allow_extra_args = True

    def option_names(self) -> tuple[set[str], set[str]]:
        """Those of all options, and those of the options that take a value."""
        options = [param for param in self.params if isinstance(param, click.Option)]
        valued = {name for option in options if not option.is_flag for name in option.opts}
        return {name for option in options for name in option.opts}, valued

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags, valued = self.option_names()
        for name, value in pairwise(args):
            if name in valued and (value in flags or not value) and not ctx.resilient_parsing:
                ctx.fail(f"{name} needs a value, and got {value or 'an empty one'}. Is a shell or Make variable empty?")
        try:
            extra = super().parse_args(ctx, list(args))
        except click.NoSuchOption as error:
            if error.option_name[2:] in LAW_KEYS:
                ctx.fail(
                    f"{ctx.info_name} does not take {error.option_name}. It is for rou, invert, describe and check."
                )
            if error.option_name.startswith("--") or not {f"--{key.replace('_', '-')}" for key in FORMULA_KEYS} & {
                *args
            }:
                raise
            extra = [error.option_name]
        if extra and not ctx.resilient_parsing:
            ctx.fail(f'unexpected {extra[0]!r}. A formula goes in quotes after its option: --density "exp(-x**2/2)"')
        return extra


class Count(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A whole number, which may be typed as 1e6 or 1_000_000."""

    name = "count"

    def __init__(self, least: int = 0, most: float = 1e15) -> None:
        self.least, self.most = least, most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            number = float(value)
        except ValueError:
            number = float("nan")
        if not (self.least <= number <= self.most and number.is_integer()):
            self.fail(f"{value!r} is not a whole number from {self.least} to {self.most:g}.", param, ctx)
        return int(number)


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def _plot_path(ctx: click.Context, param: click.Parameter, path: str | None) -> str | None:
    if path is not None and suffix_of(path) not in PLOT_KINDS:
        raise click.BadParameter(f"{path!r} must end in .png, .svg or .pdf, which picks the format.")
    return path


def _shard(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int] | None:
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text or "")
    if text is not None and not match:
        raise click.BadParameter(f"{text!r} is not K/N, such as 2/8.")
    return (int(match[1]), int(match[2])) if match else None


FILE = click.Path(allow_dash=True, readable=False)  # for completion; opening it gives the better messages


def plot_option(name: str, help: str) -> Callable[[Decorated], Decorated]:
    return click.option(name, type=FILE, metavar="FILE", callback=_plot_path, help=help)


def _by_table(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> str | dict[str, str] | None:
    """A plain value, or one for each table's name. A file's path and a column's header may hold = too."""
    tables = ctx.params.get("table")
    values: dict[str, str] = {}
    for text in texts:
        name, sign, value = text.partition("=")
        is_plain = os.path.exists(text) if param.name == "table" else not isinstance(tables, dict)
        name, value = (name.strip(), value) if sign and name.strip().isidentifier() and not is_plain else ("", text)
        if name in values or (values and param.name != "columns" and "" in (name, *values)):
            raise click.BadParameter("for several tables, each needs its own name, as in flux=...")
        values[name] = value
    return values if values.keys() - {""} else values.get("")


def _table_option(name: str, value: str, help: str, **more: Any) -> Callable[[Decorated], Decorated]:
    """--table is read first, since the others go by its names."""
    keywords = {"metavar": f"[NAME=]{value}", "callback": _by_table, "is_eager": name == "--table", **more}
    return click.option(name, multiple=True, help=help, **keywords)


def _together(*options: Callable[[Any], Any]) -> Callable[[Decorated], Decorated]:
    def decorate(command: Decorated) -> Decorated:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


param_option = click.option(
    "--param", "params", multiple=True, metavar="NAME=VALUE", help="A constant of the formula. Repeatable."
)
formula_options = _together(
    click.option("--density", metavar="FORMULA", help="The density, up to a constant. @FILE reads it from a file."),
    click.option("--log-density", metavar="FORMULA", help="Its logarithm, instead."),
    click.option("--domain", multiple=True, metavar="[NAME=]LO:HI", help="Such as 0:1, 0: or -pi:pi. Repeatable."),
    param_option,
    click.option("--vars", metavar="X,Y", help="The variables, in column order. Needed only for several."),
    click.option("--integers", metavar="K,M", help="These variables take whole numbers only."),
    click.option("--data", type=FILE, metavar="FILE", help="Columns for use inside sum(...) and prod(...)."),
    click.option("--skip", type=click.IntRange(0), metavar="N", help="Ignore the first N lines of the table or data."),
    click.option("--delimiter", metavar="C", help="What separates its cells: one character, tab or space."),
    click.option("--encoding", metavar="NAME", help="Its encoding, such as cp1250 or shift_jis."),
)
table_options = _together(
    _table_option("--table", "FILE", "The density as numbers. With a NAME, a function for the formula.", type=FILE),
    _table_option("--table-as", "KIND", "What it holds: points (the default), loglog, bins, cdf or grid."),
    _table_option("--columns", "A,B", "Which columns to read, by name or number."),
    click.option("--discrete", is_flag=True, help="A mass function on the integers, or weights on a table's points."),
)
law_options = _together(
    click.option("--cdf", metavar="FORMULA", help="The CDF, in place of the density. A jump is a point mass."),
    click.option("--survival", metavar="FORMULA", help="The survival function, 1 - CDF."),
    click.option("--hazard", metavar="FORMULA", help="The hazard rate, from the lower end of the domain."),
    click.option(
        "--atom", multiple=True, metavar="X=P", help="Probability P at X, which may be inf. The density has the rest."
    ),
)
each_option = click.option(
    "--each",
    type=FILE,
    metavar="FILE",
    help="Its columns are parameters. -n draws (default 1) for each row, after that row's own columns. - is a pipe.",
)
points_option = click.option(
    "--points",
    type=click.Choice(["random", "stratified", "sobol"]),
    default="random",
    help="The last two cover the distribution more evenly, and their rows are not independent.",
)
output_options = _together(
    click.option(
        "--derive", multiple=True, metavar="NAME=FORMULA", help="A further column, computed from each row. Repeatable."
    ),
    click.option("--select", multiple=True, metavar="A,B", help="Write only these columns, in this order."),
    click.option("-n", type=Count(), metavar="N", help="Rows, such as 1e6. Default: 1000."),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**63 - 1),
        metavar="S",
        help="Repeats a run. Without it, a new seed is drawn and shown in the summary.",
    ),
    click.option(
        "--stream",
        metavar="NAME",
        help="Runs with one seed and one stream share their random numbers. Without it, different requests do not.",
    ),
    click.option("-o", "--output", type=FILE, default="-", metavar="FILE", help="Default: standard output."),
    click.option("--format", type=click.Choice(["csv", "npy"]), help="Default: by the suffix, else csv."),
    click.option("--no-header", is_flag=True, help="Leave out the CSV header."),
    plot_option("--plot", "The draws against the density; for over two columns, a corner plot. PNG, SVG or PDF."),
    click.option("--report", type=FILE, metavar="FILE", help="A JSON record: request, seed, versions, diagnostics."),
    click.option("-j", "--jobs", type=Count(1, 256), metavar="N", help="Threads. Default: the usable cores."),
    click.option("--shard", callback=_shard, metavar="K/N", help="Only part K of N of the run. Needs --seed."),
    click.option("-q", "--quiet", is_flag=True, help="No summary or progress."),
)


def _formula_file(text: str | None) -> str | None:
    """`@(` begins a MATLAB handle; any other `@` names a file."""
    return text[1:] if text and text.startswith("@") and not text[1:].lstrip().startswith("(") else None


def input_files(options: dict[str, Any]) -> dict[str, str]:
    """The files that a command reads, by the option that names each."""
    paths = {f"--{name}": options.get(name) for name in ("table", "data", "cov", "each")}
    if isinstance(tables := paths["--table"], dict):
        paths |= {"--table": None} | {f"--table {name}": path for name, path in tables.items()}
    paths |= {f"--{name.replace('_', '-')}": _formula_file(options.get(name)) for name in FORMULA_KEYS}
    return {option: path for option, path in paths.items() if path}


def density_request(options: dict[str, Any]) -> dict[str, Any]:
    """The keywords of the Python API that say which density."""
    keys = ("density", "log_density", "table", "columns", "domain", "params", "vars", "data", "discrete", "integers")
    request = {key: options[key] for key in keys if options.get(key)}
    request |= {key: options[key] for key in LAW_KEYS if options.get(key)}
    request |= {
        key: options[key] for key in ("table_as", "skip", "delimiter", "encoding") if options.get(key) is not None
    }
    if list(input_files(options).values()).count("-") > 1:
        raise BadInput("only one input can come from standard input.")
    for key in FORMULA_KEYS:
        if path := _formula_file(request.get(key)):
            from sampler_cli.files.text import UNICODE, decode, read_bytes, reading

            with reading(path):
                request[key] = decode(read_bytes(path), UNICODE)  # a wrong guess at another would change its meaning
    return request


def sampler_keywords(options: dict[str, Any], *own: str) -> dict[str, Any]:
    """The keywords of the Python API that make a sampler: the density, the columns, and the method's own."""
    return density_request(options) | {key: options[key] for key in ("derive", "select", *own)}
