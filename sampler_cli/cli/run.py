"""One run of a sampling command: its destinations, the stream of draws, and the summary and report."""

import math
import os
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

import click

from sampler_cli import __version__
from sampler_cli.cli.options import input_files, plot_kind
from sampler_cli.errors import BadInput, Declined, SamplerError
from sampler_cli.files.destination import destinations
from sampler_cli.words import number_text

if TYPE_CHECKING:
    from sampler_cli.arrays import Array
    from sampler_cli.survey.distribution import Distribution

# A progress bar appears after this many seconds, so that quick runs stay clean.
PATIENCE = 1.0
SUMMARY_WIDTH = 100
# Suffixes that promise a format which we do not write.
_OTHER_FORMATS = "bz2 feather gz h5 hdf5 json mat npz parquet pdf pkl png rds svg tsv xls xlsx xz zip zst"
_PLOTS = ("plot", "plot_region", "plot_chain")


class Sampler(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def blocks(
        self, n: float, seed: int | None = None, jobs: int | None = None, shard: tuple[int, int] | None = None
    ) -> Iterator["Array"]: ...


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


class Outputs:
    """The open destinations of a command, by the names of their options."""

    def __init__(self, options: dict[str, Any], files: dict[str, BinaryIO]) -> None:
        self.options, self._files = options, files

    def file(self, key: str) -> BinaryIO:
        return self._files[_flag(key)]

    @contextmanager
    def plotting(self, key: str = "plot") -> Iterator[tuple[BinaryIO, str]]:
        """The file and the format for a plot. Whatever goes wrong in drawing it becomes one message."""
        import warnings

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of missing glyphs and tight layouts, which the user cannot mend
                yield self.file(key), plot_kind(self.options[key])
        except (SamplerError, BrokenPipeError):
            raise
        except Exception as error:
            raise Declined(f"{_flag(key)} could not be drawn: {error}\nTry again without it.") from None


@contextmanager
def open_outputs(options: dict[str, Any], inputs: Mapping[str, str] | None = None) -> Iterator[Outputs]:
    """Check and open every destination before the work starts. Files take their places if the block succeeds."""
    paths = {_flag(key): options[key] for key in ("output", "report", *_PLOTS) if options.get(key)}
    with destinations(paths, input_files(options) | dict(inputs or {})) as files:
        if any(options.get(key) for key in _PLOTS):
            import logging

            logging.getLogger("matplotlib").setLevel(logging.ERROR)  # its font cache and rc files are not our news
        yield Outputs(options, files)


class Run:
    def __init__(self, outputs: Outputs, format: str) -> None:
        from sampler_cli.stream.blocks import shard_rows
        from sampler_cli.stream.seeds import checked_seed

        self.outputs, self.options, self._format = outputs, outputs.options, format
        self.rows = len(shard_rows(self.options["n"], self.options["shard"], self.options["seed"]))
        self.seed = checked_seed(self.options["seed"])
        self.lines: list[tuple[str, str]] = []  # of the summary: a label and its text
        self.diagnostics: dict[str, Any] = {}  # for the report
        self.watchers: list[Callable[[Array], None]] = []  # each sees every block

    def write(self, sampler: Sampler, counters: int = 0) -> None:
        """Stream the draws to the output. The first `counters` columns hold whole numbers."""
        from sampler_cli.files.draws import CsvWriter, NpyWriter

        options, file = self.options, self.outputs.file("output")
        blocks = sampler.blocks(options["n"], self.seed, options["jobs"], options["shard"])
        if self._format == "npy":
            writer: CsvWriter | NpyWriter = NpyWriter(file, sampler.names, self.rows, getattr(sampler, "dtype", float))
        else:
            first = not options["shard"] or options["shard"][0] == 1
            writer = CsvWriter(file, sampler.names if first and not options["no_header"] else None, counters)
        with progress("drawing", self.rows, options["quiet"] or file.isatty()) as advance:
            for block in blocks:
                writer.write(block)
                for watcher in self.watchers:
                    watcher(block)
                advance(len(block))
        file.flush()

    def write_summarised(self, sampler: Sampler) -> None:
        """Write, and note the mean, standard deviation and range of each column."""
        from sampler_cli.diagnostics.summary import Summary

        summaries: dict[str, Summary] = {name: Summary() for name in sampler.names}
        if self.options["report"] or not self.options["quiet"]:
            self.watch_columns([summary.add for summary in summaries.values()])
        self.write(sampler)
        self.diagnostics["draws"] = {name: summary.as_dict() for name, summary in summaries.items()}
        for name, figures in self.diagnostics["draws"].items():
            sd = figures.get("sd") or 1.0
            digits = min(15, 3 + len(f"{abs(figures.get('mean', 0)) / sd:.0f}"))  # enough to see the spread
            self.lines.append((name, ", ".join(f"{key} {number_text(x, digits)}" for key, x in figures.items())))

    def watch_columns(self, watchers: Sequence[Callable[["Array"], None]]) -> None:
        def watch(block: "Array") -> None:
            for watcher, column in zip(watchers, block.reshape(len(block), -1).T[-len(watchers) :], strict=True):
                watcher(column)

        self.watchers.append(watch)

    @contextmanager
    def histogram(self, distribution: Callable[[], "Distribution"]) -> Iterator[None]:
        """With --plot, count the last column of what is written inside the block, and then draw it."""
        if not self.options["plot"]:
            yield
            return
        with self.outputs.plotting():
            from sampler_cli.plots.histogram import histogram_for, plot_histogram

            counts = histogram_for(distribution(), self.rows)
        self.watch_columns([counts.add])
        yield
        with self.outputs.plotting() as (file, kind):
            plot_histogram(file, kind, counts, distribution())

    def report(self) -> bytes:
        from importlib.metadata import version

        context = click.get_current_context()
        versions = {name: version(name) for name in ("numpy", "numexpr", "scipy")}
        return json_bytes(
            {
                "command": context.info_name,
                "request": {key: value for key, value in self.options.items() if value not in (None, ())},
                "seed": self.seed,
                "rows": self.rows,
                "versions": {"sampler": __version__, "python": sys.version.split()[0], **versions},
                "diagnostics": self.diagnostics,
            }
        )


def _format(options: dict[str, Any]) -> str:
    suffix = os.path.splitext(options["output"])[1][1:].lower()
    if not options["format"] and suffix in _OTHER_FORMATS.split():
        mend = (
            "--plot FILE" if suffix in ("png", "svg", "pdf") else "a name that ends in .csv or .npy, or give --format"
        )
        raise BadInput(f"draws are written as CSV or NPY, not as .{suffix}.\nTry {mend}")
    return str(options["format"] or ("npy" if suffix == "npy" else "csv"))


@contextmanager
def sampling(options: dict[str, Any]) -> Iterator[Run]:
    """A run. When its block succeeds, the report is written, the files are kept and the summary is shown."""
    format = _format(options)
    with open_outputs(options) as outputs:
        if format == "npy" and outputs.file("output").isatty():
            raise BadInput("NPY is binary, and would garble the terminal.\nTry -o draws.npy, or a pipe.")
        run = Run(outputs, format)
        yield run
        if options["report"]:
            outputs.file("report").write(run.report())
    if not options["quiet"]:
        shard = " (shard {}/{})".format(*options["shard"]) if options["shard"] else ""
        place = "" if options["output"] == "-" else f" in {options['output']}"
        click.echo(aligned([*run.lines, ("wrote", f"{run.rows:,} rows{shard}{place}, seed {run.seed}")]), err=True)


def aligned(lines: Iterable[tuple[str, str]]) -> str:
    """Labels in a column, each with its text; lines without text are left out."""
    shown = [(label, text) for label, text in lines if text]
    width = max(len(label) for label, _ in shown)
    return "\n".join(f"{label:{width}}  {text}".rstrip() for label, text in shown)


def shortened(formula: str) -> str:
    return (
        formula if len(formula) <= 3 * SUMMARY_WIDTH else textwrap.shorten(formula, SUMMARY_WIDTH, placeholder=" ...")
    )


def json_bytes(record: Mapping[str, Any]) -> bytes:
    """JSON has no infinity, so an open end of a support is null."""
    import orjson

    def mended(value: Any) -> Any:  # a file name need not be valid Unicode
        if isinstance(value, Mapping):
            return {key: mended(item) for key, item in value.items()}
        return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value

    return orjson.dumps(
        mended(record), option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    )


@contextmanager
def progress(label: str, total: int, hidden: bool) -> Iterator[Callable[[int], None]]:
    """A function to call with each amount done. At a terminal, a bar appears once the work has taken a while."""
    appears = math.inf if hidden or not (sys.stderr and sys.stderr.isatty()) else time.monotonic() + PATIENCE
    bar: Any = None
    done = 0

    def advance(amount: int) -> None:
        nonlocal bar, done
        done += amount
        if time.monotonic() > appears:
            bar = bar or click.progressbar(length=total, label=label, file=sys.stderr, show_percent=True)
            bar.update(done - bar.pos)

    try:
        yield advance
    finally:
        if bar:
            click.echo("\r\033[K\033[?25h", err=True, nl=False)  # clear the line, and show the cursor again
