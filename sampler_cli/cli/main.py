"""The `sampler` command: process settings, the list of commands, and the one place where errors become statuses."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from sampler_cli import __version__
from sampler_cli.errors import SamplerError
from sampler_cli.files.destination import ClosedPipe, is_closed_pipe

COMMANDS = ("rou", "box-muller", "metropolis", "invert", "transform", "describe", "check", "formulas")
# We run our own threads. Some values of these also crash the libraries as they load.
_ONE_THREAD = ("NUMEXPR_MAX_THREADS", "NUMEXPR_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_MATPLOTLIB_SETTINGS = ("MPLBACKEND", "MATPLOTLIBRC")
# What a shell reports of a process that SIGPIPE ended.
_CLOSED_PIPE_STATUS = 141
_KEPT_BY_MALLOC = 3 * 2**22


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.replace("-", "_")
        return getattr(import_module(f"sampler_cli.cli.{name}"), name) if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="sampler")
def sampler() -> None:
    """Type an unnormalised density, get right samples, fast.

    \b
    Example:
      sampler rou --density "exp(-abs(x)**5/2)" -n 1000 -o draws.csv --plot draws.png
    """


class Stopped(BaseException):
    """A signal arrived. Unlike KeyboardInterrupt and BrokenPipeError, click lets this through."""


def _stop(number: int, _: Any) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not cut the clean-up short
    raise Stopped(number)


def main() -> NoReturn:
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    for name in _MATPLOTLIB_SETTINGS:
        os.environ.pop(name, None)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGPIPE"):
        number = getattr(signal, name, None)
        # Python itself ignores SIGPIPE; the others are ignored only on purpose, as under nohup.
        if number and (name == "SIGPIPE" or signal.getsignal(number) != signal.SIG_IGN):
            signal.signal(number, _stop)
    gc.set_threshold(500_000)  # imports make many objects and no garbage
    # Freeing one large block teaches glibc's malloc to keep that much for reuse, which spares scratch arrays their
    # page faults. The block is never touched, so it is free.
    bytes(_KEPT_BY_MALLOC)
    try:
        status = _run()
    except Stopped as stopped:
        status = _end_by_signal(stopped.args[0])
    gc.freeze()  # nor is there any to collect on the way out
    sys.exit(status)


def _end_by_signal(number: int) -> int:
    """So that the shell or make sees why. On Windows that would give the signal's number as a status: 2 for Ctrl-C."""
    if sys.platform != "win32":
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
    return 128 + number


def _run() -> int:
    try:
        return int(sampler.main(prog_name="sampler", standalone_mode=False, windows_expand_args=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        return _fail(f"{error.format_message()}\nSee `{error.ctx.command_path if error.ctx else 'sampler'} --help`.", 2)
    except SamplerError as error:
        return _fail(str(error), error.status)
    except MemoryError:
        return _fail("there is not enough memory for this request.\nTry a smaller table, or fewer --jobs.", 3)
    except ClosedPipe:
        return _CLOSED_PIPE_STATUS
    except OSError as error:
        if error.filename is None and is_closed_pipe(error, 1):  # of help, which click writes
            return _CLOSED_PIPE_STATUS
        return _fail(f"{error.filename or 'input or output failed'}: {error.strerror}.", 2)


def _fail(message: str, status: int) -> int:
    with suppress(OSError):
        click.echo(f"Error: {message}", err=True)
    return status
