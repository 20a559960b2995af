"""Captions photos in an Apache Beam pipeline, with the code that one machine runs."""

import functools
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from tf_sglstm.captioning import journal
from tf_sglstm.captioning.captioner import Captioner
from tf_sglstm.captioning.opening import CaptionJob
from tf_sglstm.distributed import run_pipeline
from tf_sglstm.encoders.encoder import BATCH_SIZE
from tf_sglstm.parallel import batched
from tf_sglstm.storage import atomic, hashing, parsing

PART_SIZE = 32 * BATCH_SIZE  # Whole batches, so that photos are batched as on one machine.
Part = list[tuple[str, str | None]]  # photos, each with its own text
_captioners: dict[str, Captioner] = {}  # A worker opens a model once.


def caption_in_pipeline(
    job: CaptionJob,
    photos: Iterable[Path],
    texts: Iterable[str | None],
    output: Path,
    options: str,
) -> Iterator[journal.Found]:
    """Workers leave their parts beside `output`. After a failure, those that are there stand."""
    folder = output.absolute().with_name(f".{hashing.digest(output.name)}.sglstm-parts")
    parts = list(batched(zip(map(str, photos), texts, strict=False), PART_SIZE))
    run = [repr(job), journal.model_stamps(job.model_dir)]
    names = (
        hashing.digest([run, part, journal.stamps([Path(p) for p, _ in part])]) for part in parts
    )
    files = [folder / f"{name}.json" for name in names]
    wanted = [(part, file) for part, file in zip(parts, files, strict=True) if not file.exists()]
    run_pipeline(functools.partial(_caption_part, job), wanted, options)
    for file in files:
        found = parsing.read_json(file)
        if file == files[-1]:  # The reader may stop at the last caption.
            shutil.rmtree(folder)
        yield from map(journal.from_json, found)


def _caption_part(job: CaptionJob, task: tuple[Part, Path]) -> None:
    part, file = task
    if repr(job) not in _captioners:
        _captioners[repr(job)] = job.open()
    texts = [text for _, text in part] if job.use_text else None
    stream = _captioners[repr(job)].stream([path for path, _ in part], text=texts, **job.decoding)
    atomic.write_json(file, [journal.to_json(found) for _, found in stream])
