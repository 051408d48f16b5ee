"""Splitting a run into blocks and shards, and working through them in order on several threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from sampler_cli.errors import BadInput

MOST_ROWS = 10**15
MOST_JOBS = 256
# Rows in a block of one column: enough that its rare slow draws are worth a round of array calls.
BLOCK = 2**20
# A block of several columns has at most so many rows, and so many values.
WIDE_BLOCK, BLOCK_VALUES = 2**16, 2**21

Task = TypeVar("Task")
Result = TypeVar("Result")


def is_whole_within(number: float, least: int, most: int) -> bool:
    return not isinstance(number, str) and least <= number <= most and number == int(number)


def checked_count(n: float) -> int:
    """A number of rows, which may be typed as a float such as 1e6."""
    if not is_whole_within(n, 0, MOST_ROWS):
        raise BadInput(f"the number of rows must be a whole number from 0 to 1e15, not {n!r}.")
    return int(n)


def checked_jobs(jobs: int | None) -> int:
    """By default, the cores that this process may use."""
    if jobs is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not 1 <= jobs <= MOST_JOBS:
        raise BadInput(f"jobs must be from 1 to {MOST_JOBS}, not {jobs}.")
    return jobs


def block_rows(columns: int) -> int:
    """How many rows are drawn together: a power of two."""
    if columns == 1:
        return BLOCK
    return max(1, min(WIDE_BLOCK, BLOCK_VALUES >> (columns - 1).bit_length()))


def shard_rows(n: int, shard: tuple[int, int] | None, seeded: bool) -> range:
    """The rows of part K of N."""
    if shard is None:
        return range(n)
    part, parts = shard
    if not 1 <= part <= parts:
        raise BadInput(f"there is no shard {part}/{parts}: parts count from 1 to N.")
    if not seeded:
        raise BadInput("a shard needs a seed, the same for every part.\nTry --seed 1")
    return range(n * (part - 1) // parts, n * part // parts)


def ordered_map(work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int) -> Iterator[Result]:
    """`map` on threads. It runs only a little ahead of its reader, so a slow reader costs no memory."""
    if jobs <= 1:
        yield from map(work, tasks)
        return
    from concurrent.futures import ThreadPoolExecutor  # it brings in logging, which short runs can do without

    tasks, pool = iter(tasks), ThreadPoolExecutor(jobs)
    try:
        pending = deque(pool.submit(work, task) for task in islice(tasks, jobs + 1))
        while pending:
            result = pending.popleft().result()
            pending.extend(pool.submit(work, task) for task in islice(tasks, 1))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)
