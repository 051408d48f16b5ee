"""Results as aligned lines for people, and as JSON for programs."""

from collections.abc import Iterable, Mapping
from typing import Any


def aligned(lines: Iterable[tuple[str, str]]) -> str:
    """Labels in a column, each with its text; lines without text are left out."""
    shown = [(label, text) for label, text in lines if text]
    width = max(len(label) for label, _ in shown)
    return "\n".join(f"{label:{width}}  {text}".rstrip() for label, text in shown)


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
