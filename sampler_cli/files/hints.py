"""What a user may say about a table that cannot be read unaided."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Hints(NamedTuple):
    skip: int | None = None  # lines above the header, or above the first row if there is no header
    delimiter: str | None = None
    encoding: str | None = None


NO_HINTS = Hints()


def hints_in(options: Mapping[str, Any]) -> Hints:
    return Hints(*map(options.get, Hints._fields))
