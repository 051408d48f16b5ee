"""The one path of every sampling command: check the destinations, make the sampler, write, plot, report, summarise."""

import re
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import click

from sampler_cli import __version__
from sampler_cli.cli.options import PLOT_KINDS, sampler_keywords, suffix_of
from sampler_cli.cli.outputs import Outputs, open_outputs
from sampler_cli.cli.progress import progress, status
from sampler_cli.cli.text import aligned, json_bytes
from sampler_cli.errors import BadInput
from sampler_cli.stream.blocks import shard_rows
from sampler_cli.words import label_text

if TYPE_CHECKING:
    from sampler_cli.arrays import Array
    from sampler_cli.methods.sampler import Run, Sampler

# A suffix that is a short word promises a format, unlike those of part.1, sd0.5_a or mktemp's tmp.Xq3vT0b9Lk.
_FORMAT_NAME = re.compile(r"[a-z][a-z0-9]{0,8}|7z")
# Those that CSV text keeps: they promise plain text, or nothing.
_PLAIN_SUFFIXES = (
    "asc ascii bak csv dat data draws log new old out output part partial sample samples temp text tmp txt"
)

DEFAULT_ROWS = 1000

OwnRun = TypeVar("OwnRun", bound="Run")


def deliver(
    options: dict[str, Any], make: "Callable[[], Sampler[OwnRun]]", **own_plots: Callable[[BinaryIO, str, OwnRun], None]
) -> None:
    """Do all that the output options ask. A method's own plots go by the names of their options."""
    format = _format(options)
    if options["n"] is None:
        options["n"] = 1 if options.get("each") else DEFAULT_ROWS
    shard_rows(options["n"], options["shard"], seeded=options["seed"] is not None)  # a slip shows before the set-up
    with open_outputs(options) as outputs:
        if format == "npy" and outputs.file("output").isatty():
            raise BadInput("NPY is binary, and would garble the terminal.\nTry -o draws.npy, or a pipe.")
        sampler = make()
        with status(options["quiet"]) as watch:
            run = sampler.run(
                options["n"], options["seed"], options["jobs"], options["shard"], watch, stream=options["stream"]
            )
        for warning in run.warnings:
            click.echo(f"Warning: {warning}", err=True)
        blocks = iter(run) if options["report"] or not options["quiet"] else run.blocks()
        if options["plot"]:
            blocks = _plotted(blocks, run, outputs)
        _write(blocks, run, outputs, format)
        for key, plot in own_plots.items():
            if options[key]:
                with outputs.plotting(key) as (file, kind):
                    plot(file, kind, run)
        if options["report"]:
            outputs.file("report").write(_report(run, options))
        lines = [] if options["quiet"] else [*run.summary(), ("wrote", _written_text(run, options))]
    if lines:
        click.echo(aligned(lines), err=True)


def sampler_for(method: Any, options: dict[str, Any], *own: str) -> "Sampler[Any]":
    """That of a method which takes --each. `own` names its own options."""
    formulas, keywords = options.get("formulas", ()), sampler_keywords(options, *own)
    if not options["each"]:
        return method(*formulas, **keywords)  # type: ignore[no-any-return]
    from sampler_cli.methods.each.sampler import EachRow

    return EachRow(method, formulas, keywords | {"each": options["each"]}, beside=True)


def _format(options: dict[str, Any]) -> str:
    suffix = suffix_of(options["output"])
    if options["format"] or suffix == "npy":
        return str(options["format"] or suffix)
    if _FORMAT_NAME.fullmatch(suffix) and suffix not in _PLAIN_SUFFIXES.split():
        mend = "--plot FILE" if suffix in PLOT_KINDS else "a name that ends in .csv or .npy, or give --format csv"
        raise BadInput(f"draws are written as CSV or NPY, not as .{suffix}.\nTry {mend}")
    return "csv"


def _plotted(blocks: Iterator["Array"], run: "Run", outputs: Outputs) -> Iterator["Array"]:
    """The same blocks. Once they have passed, --plot is drawn."""
    with outputs.plotting():
        from sampler_cli.plots.draws import picture_of

        picture = picture_of(run)
    for block in blocks:
        with outputs.plotting():
            picture.add(block.reshape(len(block), -1)[:, len(run.sampler.counters) :])
        yield block
    with outputs.plotting() as (file, kind):
        picture.save(file, kind)


def _write(blocks: Iterator["Array"], run: "Run", outputs: Outputs, format: str) -> None:
    from sampler_cli.files.draws import CsvWriter, NpyWriter

    options, file = outputs.options, outputs.file("output")
    rows = len(run.settings.rows)
    writer: Any
    if options.get("each"):
        from sampler_cli.methods.each.writers import writer_beside

        writer = writer_beside(file, run, format, not options["no_header"])
    elif format == "npy":
        writer = NpyWriter(file, run.names, rows, run.sampler.dtype)
    else:
        has_header = run.settings.part == 0 and not options["no_header"]
        writer = CsvWriter(file, run.names if has_header else None, run.whole)
    with progress("drawing", rows, options["quiet"] or file.isatty() or bool(options.get("each"))) as advance:
        for block in blocks:
            writer.write(block)
            advance(len(block))
    file.flush()


def _report(run: "Run", options: dict[str, Any]) -> bytes:
    from importlib.metadata import version

    versions = {name: version(name) for name in ("numpy", "numexpr", "scipy")}
    return json_bytes(
        {
            "command": click.get_current_context().info_name,
            "request": {key: value for key, value in options.items() if value not in (None, ())},
            "digest": run.sampler.digest,
            "seed": run.settings.seed,
            "rows": len(run.settings.rows),
            "versions": {"sampler": __version__, "python": sys.version.split()[0], **versions},
            "diagnostics": run.report(),
        }
    )


def _written_text(run: "Run", options: dict[str, Any]) -> str:
    rows = len(run.settings.rows)
    text = "1 row" if rows == 1 else f"{rows:,} rows"
    if options["shard"]:
        text += " (shard {}/{})".format(*options["shard"])
    if options["output"] != "-":
        text += f" in {options['output']}"
    text += f", seed {run.settings.seed}"
    if options["stream"]:
        text += f", stream {label_text(options['stream'])}"
    return text
