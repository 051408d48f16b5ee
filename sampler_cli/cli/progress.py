"""Signs of life on standard error, once a run has taken a while."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

# Seconds before anything appears, so that quick runs stay clean.
PATIENCE = 1.0


def _appearance(hidden: bool) -> float:
    """When signs of progress begin: never, except at a terminal."""
    return math.inf if hidden or not (sys.stderr and sys.stderr.isatty()) else time.monotonic() + PATIENCE


@contextmanager
def progress(label: str, total: int, hidden: bool) -> Iterator[Callable[[int], None]]:
    """A function to call with each amount done. At a terminal, a bar appears once the work has taken a while."""
    appears = _appearance(hidden)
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


@contextmanager
def status(hidden: bool) -> Iterator[Callable[[str], None]]:
    """At a terminal, one line that says how a long warm-up is going. Its length cannot be known, so there is no bar."""
    appears = _appearance(hidden)

    def show(text: str) -> None:
        if time.monotonic() > appears:
            click.echo(f"\r\033[K{text}", err=True, nl=False)

    try:
        yield show
    finally:
        show("")
