"""Converts TensorFlow functions to LiteRT, keeps them, and runs them without TensorFlow."""

import ctypes
import gc
import mmap
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from tf_sglstm.errors import InputError, first_line
from tf_sglstm.storage import atomic, hashing
from tf_sglstm.storage.cache import cache_folder, content_keys
from tf_sglstm.storage.locks import taking_turns

MOST_BYTES = 3 * 10**9  # of conversions in the cache. The least recently used go first.
_OPENING = threading.Lock()


class LiteFunction:
    """Takes and gives named arrays."""

    def __init__(self, path: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter

        threads = int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0)) or usable_cores()
        with _OPENING:
            others = _mappings_of(path)
            self._run = Interpreter(str(path), num_threads=threads).get_signature_runner()
            self._mapped = _mappings_of(path) - others
        self._lock = threading.Lock()  # An interpreter has one set of buffers.
        self.inputs = list(self._run.get_input_details())

    def __call__(self, **arrays: np.ndarray) -> dict[str, np.ndarray]:
        with self._lock:
            outputs = self._run(**arrays)
            # The first call copies the weights into the kernels' layout, so the file can leave
            # memory. A page of it that is still needed is read again.
            while self._mapped:
                start, end = self._mapped.pop()
                size = ctypes.c_size_t(end - start)
                ctypes.CDLL(None).madvise(ctypes.c_void_p(start), size, mmap.MADV_DONTNEED)
            return outputs


def _mappings_of(path: Path) -> set[tuple[int, int]]:
    """Returns the ranges of addresses at which the file is mapped to be read. Only Linux tells."""
    maps, name = Path("/proc/self/maps"), os.fsencode(path.resolve())
    lines = maps.read_bytes().splitlines() if maps.exists() else []
    rows = (line.split(maxsplit=5) for line in lines)
    ranges = (row[0].split(b"-") for row in rows if row[1] == b"r--s" and row[-1] == name)
    return {(int(start, 16), int(end, 16)) for start, end in ranges}


def usable_cores() -> int:
    """Returns how many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def convert(
    what: str, function: Callable[..., Any], specs: Mapping[str, Any], int8: bool = False
) -> bytes:
    """Returns a TensorFlow function of the named `specs` as a LiteRT model.

    With `int8` the weights have 8 bits, and each row of a product's input gets 8 as it runs.
    """
    import tensorflow as tf

    logging.info("Converting %s for LiteRT, which takes up to a minute.", what)
    named = [tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in specs.items()]
    graph = tf.function(
        lambda *arrays: function(**dict(zip(specs, arrays, strict=True))), autograph=False
    ).get_concrete_function(*named)
    owner = tf.Module()
    owner.weights = list(graph.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], owner)
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
    converter.exclude_conversion_metadata = True  # Adding it copies the whole model twice.
    try:
        return converter.convert()
    except Exception as error:  # The converter's own type is private.
        raise InputError(f"LiteRT cannot convert {what}: {first_line(error)}") from error


def cache_path(name: str, key: Any) -> Path:
    """Returns where a conversion is kept. `key` is all that decides it, with the code's version."""
    return cache_folder() / f"{name}-{hashing.digest(key)[:16]}.tflite"


def file_stamps(source: str) -> list[Any]:
    """Stands in a key for a file or folder too large to hash. Other names stand for themselves."""
    if not (source and os.path.exists(source)):
        return [source]
    paths: Iterable[Path] = sorted(Path(source).rglob("*")) or [Path(source)]
    return [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def cached(path: Path, make: Callable[[], bytes]) -> LiteFunction:
    """Opens the conversion at `path`. If it is missing or damaged, `make` gives it first."""
    digest_file = path.with_suffix(".digest")

    def is_whole() -> bool:
        digest = digest_file.read_bytes().decode("latin-1") if digest_file.exists() else ""
        return bool(digest) and content_keys([path]) == [digest]

    try:
        if not is_whole():
            # Converting takes gigabytes, and the process that is at it may be making this one.
            with taking_turns(path.with_name("conversions.lock")):
                if not is_whole():
                    if digest_file.exists() and path.exists():
                        logging.warning("%s is damaged, so it is made again.", path)
                    atomic.write_bytes(path, content := make())
                    atomic.write_text(digest_file, hashing.file_digest(content))
                    _prune(path.parent)
                    gc.collect()  # The network that was converted is held in reference cycles.
        elif os.access(digest_file, os.W_OK):
            digest_file.touch()  # It marks the use. Touching the conversion would have it hashed.
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}. LiteRT's conversions are kept in {path.parent}. "
            "Name another place with SGLSTM_CACHE."
        ) from error
    return LiteFunction(path)


def _prune(folder: Path) -> None:
    def last_use(path: Path) -> float:
        return max(map(os.path.getmtime, folder.glob(f"{path.stem}.*")))

    newest, *others = sorted(folder.glob(f"*-{'?' * 16}.tflite"), key=last_use, reverse=True)
    total = newest.stat().st_size
    for path in others:
        if (total := total + path.stat().st_size) > MOST_BYTES:
            for suffix in (".tflite", ".json", ".digest"):
                path.with_suffix(suffix).unlink(missing_ok=True)
