"""The captions that a run has made so far, so that the same command carries on after a kill."""

import contextlib
import dataclasses
import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from tf_sglstm import __version__
from tf_sglstm.captioning.manifest import MANIFEST, RERANKER, WEIGHTS
from tf_sglstm.encoders.encoder import BATCH_SIZE
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Candidate, Caption
from tf_sglstm.parallel import batched
from tf_sglstm.storage import atomic, hashing, locks

Found = Caption | InputError
Stream = Callable[[Iterable[Path]], Iterator[Found]]


@contextlib.contextmanager
def resuming(stream: Stream, target: Path, model_dir: Path, settings: Any) -> Iterator[Stream]:
    """`stream`, with its results kept beside `target` until the block ends well."""
    path = target.with_name(f".{hashing.digest(target.name)}.sglstm-journal")
    path.parent.mkdir(parents=True, exist_ok=True)
    run = [__version__, settings, model_stamps(model_dir)]
    with locks.locked(path, target) as file:
        atomic.discard_partials(target)
        yield lambda photos: _carry_on(file, run, photos, stream)
        path.unlink(missing_ok=True)


def _carry_on(file: BinaryIO, run: Any, photos: Iterable[Path], stream: Stream) -> Iterator[Found]:
    """A line holds a whole batch, so that the rest are batched and rounded as if unbroken."""
    batches: Iterator[tuple[list[Path], Any]]
    batches = ((batch, [run, stamps(batch)]) for batch in batched(photos, BATCH_SIZE))
    file.seek(0)
    for batch, inputs in batches:
        start, line = file.tell(), file.readline()
        payload = line.partition(b" ")[2].strip().decode("ascii", "replace")
        if line != _line(inputs, payload):  # Cut short, or of other photos or settings.
            file.truncate(start)
            batches = itertools.chain([(batch, inputs)], batches)
            break
        yield from map(from_json, json.loads(payload))

    ahead, behind = itertools.tee(batches)
    made = batched(stream(photo for batch, _ in ahead for photo in batch), BATCH_SIZE)
    for results, (_, inputs) in zip(made, behind, strict=True):
        try:
            os.write(file.fileno(), _line(inputs, json.dumps(list(map(to_json, results)))))
        except OSError as error:
            raise OSError(error.errno, error.strerror, file.name) from error
        yield from results


def _line(inputs: Any, payload: str) -> bytes:
    return f"{hashing.digest([inputs, payload])} {payload}\n".encode()


def model_stamps(model_dir: Path) -> list[Any]:
    return stamps([model_dir / name for name in (MANIFEST, WEIGHTS, RERANKER)])


def stamps(paths: Sequence[Path]) -> list[Any]:
    stats = (path.stat() if os.path.exists(path) else None for path in paths)
    return [
        (os.path.abspath(path), stat and (stat.st_size, stat.st_ctime_ns))
        for path, stat in zip(paths, stats, strict=True)
    ]


def to_json(found: Found) -> Any:
    return str(found) if isinstance(found, InputError) else dataclasses.asdict(found)


def from_json(value: Any) -> Found:
    if isinstance(value, str):
        return InputError(value)
    return Caption(**value | {"candidates": tuple(Candidate(**c) for c in value["candidates"])})
