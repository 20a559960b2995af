"""Captions photos in an Apache Beam pipeline, with the code that one machine runs."""

import functools
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from tf_sglstm.captioning.pure_captioner import PureCaptioner, Task
from tf_sglstm.captioning.result import Caption
from tf_sglstm.errors import InputError
from tf_sglstm.parallel import batched, run_pipeline
from tf_sglstm.storage import atomic, hashing, parsing

PART_SIZE = 8  # tasks
_captioner = functools.lru_cache(maxsize=1)(PureCaptioner)  # A worker opens a model once.


def caption_in_pipeline(
    tasks: Iterable[Task], output: Path, pipeline_options: str
) -> Iterator[list[Caption | InputError]]:
    """Yields each task's captions. Workers leave them beside `output`, and open no library."""
    folder = output.absolute().with_name(f".{hashing.digest(output.name)}.sglstm-parts")
    batches = batched(map(_for_any_folder, tasks), PART_SIZE)
    parts = [(part, folder / f"{number}.json") for number, part in enumerate(batches)]
    run_pipeline(_caption_part, parts, pipeline_options)
    for _, file in parts:
        results = parsing.read_json(file)
        if file == parts[-1][1]:  # The reader may stop at the last caption.
            shutil.rmtree(folder)
        for rows in results:
            yield [InputError(error) if error else Caption.from_bytes(text) for text, error in rows]


def _for_any_folder(task: Task) -> Task:
    requests = [each._replace(photo=os.path.abspath(str(each.path))) for each in task.requests]
    return task._replace(config=task.config.with_absolute_paths(), requests=requests)


def _caption_part(part: tuple[list[Task], Path]) -> None:
    tasks, file = part
    results = (map(_as_row, _captioner(task.config).caption(task)) for task in tasks)
    atomic.write_json(file, list(map(list, results)))


def _as_row(found: Caption | InputError) -> tuple[str, str]:
    return (found.to_bytes().decode(), "") if isinstance(found, Caption) else ("", str(found))
