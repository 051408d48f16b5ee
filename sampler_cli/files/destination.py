"""Where results go. A file appears whole, with all the others of its run, or not at all."""

import errno
import io
import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from sampler_cli.errors import BadInput

STDOUT = "-"
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD = {STDOUT: 1, "/dev/stdout": 1, "/dev/stderr": 2}


def _descriptor(path: str) -> int | None:
    """Reopening one of these by name would truncate a file that the shell opened to append."""
    match = _DESCRIPTOR.fullmatch(path)
    return int(match[1]) if match else _STANDARD.get(path)


class ClosedPipe(BaseException):
    """The reader has gone, as after `| head`. That is no error, and click would make one of a BrokenPipeError."""


def is_closed_pipe(error: OSError, descriptor: int) -> bool:
    """Windows reports a closed pipe as an invalid argument."""
    return error.errno == errno.EPIPE or (error.errno == errno.EINVAL and stat.S_ISFIFO(os.fstat(descriptor).st_mode))


@contextmanager
def _blamed_on(path: str, descriptor: int | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if descriptor is not None and is_closed_pipe(error, descriptor):
            raise ClosedPipe from None
        missing = error.errno == errno.ENOENT
        cause = "its folder does not exist" if missing else (error.strerror or str(error)).lower()
        raise BadInput(f"cannot write {'to standard output' if path == STDOUT else path}: {cause}.") from None


def print_text(text: str) -> None:
    """Text for people. Only `sys.stdout` knows how to put it on a Windows console; what it cannot encode becomes ?."""
    with _blamed_on(STDOUT, _STANDARD[STDOUT]):
        try:
            sys.stdout.write(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
            sys.stdout.flush()
        except OSError:
            sys.stdout.close()  # or Python would try again as it exits, and complain
            raise


class _Raw(io.FileIO):
    """Names the destination in any error, whichever library is writing."""

    path = ""

    def write(self, data: Any, /) -> int:
        with _blamed_on(self.path, self.fileno()):
            while (written := super().write(data)) is None:  # someone made the pipe non-blocking
                import select

                select.select([], [self], [])
            return written


class _Destination:
    def __init__(self, path: str) -> None:
        self.path, self.target, self.temporary = path, os.path.realpath(path), ""
        self.file: io.BufferedWriter | None = None

    def open(self) -> BinaryIO:
        with _blamed_on(self.path):
            if (descriptor := _descriptor(self.path)) is not None:
                raw = _Raw(descriptor, "w", closefd=False)
            elif self.path.endswith(os.sep) or (os.path.lexists(self.target) and not os.path.isfile(self.target)):
                raw = _Raw(self.path, "w")  # a FIFO or a device must be written to, not replaced
            else:
                raw = self._open_temporary()
        raw.path = self.path
        self.file = io.BufferedWriter(raw)
        if self.temporary and os.path.exists(self.target):
            with _blamed_on(self.path):
                os.chmod(self.temporary, stat.S_IMODE(os.stat(self.target).st_mode))
        return self.file

    def _open_temporary(self) -> _Raw:
        if os.path.exists(self.target):
            if not os.access(self.target, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            os.rename(self.target, self.target)  # changes nothing, but fails on Windows while another program holds it
        folder, name = os.path.split(self.target)
        self.temporary = os.path.join(folder, f".{name[:50]}.{os.urandom(4).hex()}.tmp")
        return _Raw(self.temporary, "x")

    def close(self) -> None:
        with _blamed_on(self.path):
            assert self.file
            self.file.close()

    def keep(self) -> None:
        if self.temporary:
            with _blamed_on(self.path):
                os.replace(self.temporary, self.target)

    def discard(self) -> None:
        if self.file:
            with suppress(OSError):
                self.file.raw.close()  # without flushing: the reader may have gone, or be stuck
        with suppress(OSError):
            os.unlink(self.temporary)  # Windows cannot delete a file that is still open


def _identity(path: str, is_output: bool) -> object:
    """Equal for two names of one file; None for what can safely be shared, such as /dev/null."""
    descriptor = _descriptor(path) if is_output else 0 if path == STDOUT else None
    try:
        status = os.stat(path if descriptor is None else descriptor)
    except OSError:
        return os.path.realpath(path)
    if stat.S_ISCHR(status.st_mode) or not (is_output or stat.S_ISREG(status.st_mode)):
        return None
    return status.st_dev, status.st_ino


@contextmanager
def destinations(outputs: Mapping[str, str], inputs: Mapping[str, str]) -> Iterator[dict[str, BinaryIO]]:
    """Open each output, by the option that named it. They take their places only if the block succeeds."""
    claimed = {_identity(path, is_output=False): option for option, path in inputs.items()}
    for option, path in outputs.items():
        if (identity := _identity(path, is_output=True)) and (other := claimed.setdefault(identity, option)) != option:
            what = "standard output" if path == STDOUT else path
            raise BadInput(f"{other} and {option} both name {what}, so one would overwrite the other.")
    pending = {option: _Destination(path) for option, path in outputs.items()}
    try:
        yield {option: destination.open() for option, destination in pending.items()}
        for destination in pending.values():
            destination.close()
        for destination in pending.values():
            destination.keep()
    finally:
        for destination in pending.values():
            destination.discard()
