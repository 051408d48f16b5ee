"""One run of a sampling command: its destinations, the stream of draws, and the summary and report."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from sampler_cli import __version__
from sampler_cli.cli.options import PLOT_KINDS, input_files, suffix_of
from sampler_cli.cli.progress import progress
from sampler_cli.cli.text import aligned, json_bytes
from sampler_cli.errors import BadInput, Declined, SamplerError
from sampler_cli.files.destination import destinations
from sampler_cli.words import digits_for, number_text

if TYPE_CHECKING:
    from sampler_cli.arrays import Array
    from sampler_cli.methods.independent import IndependentSampler
    from sampler_cli.survey.distribution import Distribution

# A suffix that is a short word promises a format, unlike those of part.1, sd0.5_a or mktemp's tmp.Xq3vT0b9Lk.
_FORMAT_NAME = re.compile(r"[a-z][a-z0-9]{0,8}|7z")
# Those that CSV text keeps: they promise plain text, or nothing.
_PLAIN_SUFFIXES = (
    "asc ascii bak csv dat data draws log new old out output part partial sample samples temp text tmp txt"
)
_PLOTS = ("plot", "plot_region", "plot_chain")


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
                yield self.file(key), suffix_of(self.options[key])
        except SamplerError:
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

    def write(self, names: Sequence[str], blocks: Iterable["Array"], dtype: type = float, counters: int = 0) -> None:
        """Stream the draws to the output. The first `counters` columns hold whole numbers."""
        from sampler_cli.files.draws import CsvWriter, NpyWriter

        options, file = self.options, self.outputs.file("output")
        if self._format == "npy":
            writer: CsvWriter | NpyWriter = NpyWriter(file, names, self.rows, dtype)
        else:
            first = not options["shard"] or options["shard"][0] == 1
            writer = CsvWriter(file, names if first and not options["no_header"] else None, counters)
        with progress("drawing", self.rows, options["quiet"] or file.isatty()) as advance:
            for block in blocks:
                writer.write(block)
                for watcher in self.watchers:
                    watcher(block)
                advance(len(block))
        file.flush()

    def write_summarised(self, sampler: "IndependentSampler") -> None:
        """Write, and note the mean, standard deviation and range of each column."""
        from sampler_cli.diagnostics.summary import Summary

        summaries: dict[str, Summary] = {name: Summary() for name in sampler.names}
        if self.options["report"] or not self.options["quiet"]:
            self.watch_columns([summary.add for summary in summaries.values()])
        blocks = sampler.blocks(self.options["n"], self.seed, self.options["jobs"], self.options["shard"])
        self.write(sampler.names, blocks, sampler.dtype)
        self.diagnostics["draws"] = {name: summary.as_dict() for name, summary in summaries.items()}
        for name, figures in self.diagnostics["draws"].items():
            digits = digits_for(figures.get("mean", 0.0), figures.get("sd", 0.0), 3)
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
    suffix = suffix_of(options["output"])
    if options["format"] or suffix == "npy":
        return str(options["format"] or suffix)
    if _FORMAT_NAME.fullmatch(suffix) and suffix not in _PLAIN_SUFFIXES.split():
        mend = "--plot FILE" if suffix in PLOT_KINDS else "a name that ends in .csv or .npy, or give --format csv"
        raise BadInput(f"draws are written as CSV or NPY, not as .{suffix}.\nTry {mend}")
    return "csv"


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
        click.echo(
            aligned([*run.lines, ("wrote", f"{run.rows:,} row{'s' * (run.rows != 1)}{shard}{place}, seed {run.seed}")]),
            err=True,
        )
