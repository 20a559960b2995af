"""Works through a stream in threads, or in batches."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tf_sglstm.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetch(
    work: Callable[[Item], Result], items: Iterable[Item], depth: int = 64
) -> Iterator[tuple[Item, Result | InputError]]:
    """Yields each item with its result or refusal, in order, working ahead in threads."""

    def attempt(item: Item) -> tuple[Item, Result | InputError]:
        try:
            return item, work(item)
        except InputError as error:
            return item, error

    remaining = iter(items)
    with ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        pending = deque(pool.submit(attempt, item) for item in itertools.islice(remaining, depth))
        while pending:
            pending.extend(pool.submit(attempt, item) for item in itertools.islice(remaining, 1))
            yield pending.popleft().result()


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch
