"""Spreads tasks over the workers of an Apache Beam pipeline. They must see the same files."""

import shlex
from collections.abc import Callable, Iterable
from typing import TypeVar

from tf_sglstm.errors import InputError, first_line

Item = TypeVar("Item")


def require_beam() -> None:
    try:
        import apache_beam  # noqa: F401
    except ImportError as error:
        raise InputError("--pipeline_options needs Apache Beam: pip install '.[beam]'.") from error


def run_pipeline(work: Callable[[Item], None], items: Iterable[Item], options: str) -> None:
    """`work` leaves its result in a file. A runner may repeat it, so that must do no harm."""
    require_beam()
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions

    try:
        with beam.Pipeline(options=PipelineOptions(shlex.split(options))) as pipeline:
            # Without the reshuffle, a runner may give all the items to one worker.
            _ = pipeline | beam.Create(list(items)) | beam.Reshuffle() | beam.Map(work)
    except Exception as error:  # Each runner wraps a worker's error in its own way.
        cause = str(error).strip().rpartition("\n")[2] or first_line(error)
        raise InputError(f"The Beam pipeline failed: {cause}") from error
