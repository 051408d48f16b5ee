"""From a path or a pipe to text."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import charset_normalizer

from sampler_cli.errors import BadInput

MOST_BYTES = 256 * 2**20  # ten million draws with all their digits fit
MOST_LINES = 20_000_000
UNICODE = ["ascii", "utf_8", "utf_16", "utf_32"]
# In these an ASCII byte always means itself, so a wrong guess cannot change a number or swallow a separator.
CODE_PAGES = ["cp1252", "cp1250", "cp1251", "latin_1"]
ENCODINGS = [*UNICODE, *CODE_PAGES]
ANY_MESS = 100.0  # by default the library turns down text that is mostly digits and signs

Source = str | os.PathLike[str]

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x1f\x8b": "compressed",
    b"\x93NUMPY": "an NPY array (as for --table-as grid)",
}


def label_of(source: Source) -> str:
    return "standard input" if source == "-" else os.fspath(source)


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Puts the file's name before whatever goes wrong inside."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot read {label_of(source)}: {error.strerror or error}.") from None
    except BadInput as error:
        raise BadInput(f"{label_of(source)}: {error}") from None


def read_bytes(source: Source) -> bytes:
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise BadInput("nothing is piped in.\nGive the name of a file in place of -.")
        raw: bytes | None = sys.stdin.buffer.read(MOST_BYTES + 1)
    else:
        with open(source, "rb") as file:
            raw = None if os.fstat(file.fileno()).st_size > MOST_BYTES else file.read(MOST_BYTES + 1)
    if raw is None or len(raw) > MOST_BYTES:
        raise BadInput(f"it is larger than the limit of {MOST_BYTES >> 20} MiB.\nTry a part of it.")
    return raw


def reject_binary(raw: bytes) -> None:
    for start, kind in _NOT_TEXT.items():
        if raw.startswith(start):
            raise BadInput(f"it is {kind}, not text.\nSave it as CSV.")


def decode(raw: bytes, encodings: list[str] | str = ENCODINGS) -> str:
    """With the likeliest of some encodings, or with the one that is named. Lines end in LF."""
    reject_binary(raw)
    try:
        text = raw.decode(encodings) if isinstance(encodings, str) else _likeliest(raw, encodings)
    except (LookupError, ValueError) as error:
        raise BadInput(f"{error}.\nTry another --encoding, such as utf-8, cp1252 or shift_jis.") from None
    # Joined files have byte-order marks inside, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").removesuffix("\x1a")
    if not text or text.isspace():
        raise BadInput("it is empty.")
    if text.count("\n") > MOST_LINES:
        raise BadInput(f"it has more than the limit of {MOST_LINES:,} lines.\nTry a part of it.")
    return text


def _likeliest(raw: bytes, encodings: list[str]) -> str:
    matches = charset_normalizer.from_bytes(raw, threshold=ANY_MESS, cp_isolation=encodings)
    if not matches:
        raise BadInput("it is not text in any known encoding.\nSave it in UTF-8.")
    # Best first; but the library can rank a code page above valid UTF-8 when a file has few letters.
    best = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset)
    # It breaks a tie by the alphabet, which would read año as ańo.
    tied = [match for match in matches if (match.chaos, match.coherence) == (best.chaos, best.coherence)]
    return str(min(tied, key=lambda match: min(map(encodings.index, {*match.could_be_from_charset} & {*encodings}))))


def misreadings(name: str) -> set[str]:
    """What a name may have become where the code page was guessed wrongly."""
    raws = [raw for page in CODE_PAGES if len(raw := name.encode(page, "ignore")) == len(name)]
    return {raw.decode(page, "replace") for raw in raws for page in CODE_PAGES}
