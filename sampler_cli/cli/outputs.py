"""The files that a command's options name for its results."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

from sampler_cli.cli.options import input_files, suffix_of
from sampler_cli.errors import Declined, SamplerError
from sampler_cli.files.destination import destinations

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
