"""The order in which to work through a graph whose parts are shared."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TypeVar

Part = TypeVar("Part")


def in_order(roots: Iterable[Part], below: Callable[[Part], Iterable[Part]] = attrgetter("args")) -> list[Part]:
    """Every part once, each after those below it. Not recursive, so depth is no limit."""
    ordered: dict[Part, None] = {}
    stack = [(root, False) for root in roots]
    while stack:
        part, ready = stack.pop()
        if ready:
            ordered[part] = None
        elif part not in ordered:
            stack.append((part, True))
            for arg in below(part):  # twice as fast as extending by a generator
                stack.append((arg, False))
    return list(ordered)
