"""Spreads work: over threads, in batches, or over the workers of an Apache Beam pipeline."""

import itertools
import math
import os
import shlex
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tf_sglstm.errors import InputError, first_line

Item = TypeVar("Item")
Result = TypeVar("Result")
THREADS = min(16, os.cpu_count() or 1)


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
    with ThreadPoolExecutor(THREADS) as pool:
        pending = deque(pool.submit(attempt, item) for item in itertools.islice(remaining, depth))
        while pending:
            pending.extend(pool.submit(attempt, item) for item in itertools.islice(remaining, 1))
            yield pending.popleft().result()


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Returns each item's result. A thread takes its share at once, which suits quick work."""
    shares = batched(items, max(1, math.ceil(len(items) / THREADS)))
    with ThreadPoolExecutor(THREADS) as pool:
        return list(itertools.chain(*pool.map(lambda share: list(map(work, share)), shares)))


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def require_beam() -> None:
    try:
        import apache_beam  # noqa: F401
    except ImportError as error:
        raise InputError("--pipeline_options needs Apache Beam: pip install '.[beam]'.") from error


def run_pipeline(work: Callable[[Item], None], items: Iterable[Item], options: str) -> None:
    """`work` leaves its result in a file. A runner may repeat it, so that must do no harm."""
    require_beam()
    os.environ["PYTHONSAFEPATH"] = "1"  # A worker must import nothing from the current folder.
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions

    try:
        with beam.Pipeline(options=PipelineOptions(shlex.split(options))) as pipeline:
            # Without the reshuffle, a runner may give all the items to one worker.
            _ = pipeline | beam.Create(list(items)) | beam.Reshuffle() | beam.Map(work)
    except Exception as error:  # Each runner wraps a worker's error in its own way.
        cause = str(error).strip().rpartition("\n")[2] or first_line(error)
        raise InputError(f"The Beam pipeline failed: {cause}") from error
