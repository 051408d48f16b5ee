"""What a user may say about a table that cannot be read unaided."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from sampler_cli.errors import BadInput


class Hints(NamedTuple):
    skip: int | None = None  # lines at the top
    delimiter: str | None = None
    encoding: str | None = None


NO_HINTS = Hints()


def hints_in(options: Mapping[str, Any]) -> Hints:
    skip, delimiter, encoding = map(options.get, Hints._fields)
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(delimiter).lower(), delimiter)
    if delimiter is not None and not re.fullmatch(r'[^\w".+\r\n-]', str(delimiter)):
        raise BadInput(f"--delimiter takes tab, space or one sign such as ';', not {delimiter!r}.")
    if skip is not None and not str(skip).isdecimal():
        raise BadInput(f"--skip takes a number of lines, not {skip!r}.")
    return Hints(int(skip) if skip else None, delimiter, encoding)
