"""Results as aligned lines for people, and as JSON for programs."""

from collections.abc import Iterable, Mapping
from typing import Any

from sampler_cli.words import known_text, number_text, shortened

MOST_DIGITS = 10


def aligned(lines: Iterable[tuple[str, str]]) -> str:
    """Labels in a column, each with its text; lines without text are left out."""
    shown = [(label, text) for label, text in lines if text]
    width = max(len(label) for label, _ in shown)
    return "\n".join(f"{label:{width}}  {text}".rstrip() for label, text in shown)


def expectation_lines(expectations: Iterable[Mapping[str, Any]]) -> list[tuple[str, str]]:
    lines = []
    for each in expectations:
        value, error = each["value"], each["error"]
        if "note" in each:
            text = f": {each['note']}"
        else:
            text = f" = {known_text(value, error, MOST_DIGITS)}"
            text += f" (error {number_text(error, 1)})" if error else ""
        lines.append(("expect", f"E[{shortened(' '.join(each['formula'].split()))}]{text}"))
    return lines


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
