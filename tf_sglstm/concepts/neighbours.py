"""Nearest neighbours by Euclidean distance, with FAISS."""

from collections.abc import Callable, Iterable
from pathlib import Path

import faiss
import numpy as np

from tf_sglstm.errors import InputError
from tf_sglstm.storage import atomic

EXACT_UP_TO = 100_000
LISTS, PROBED, SAMPLE = 1024, 32, 50_000
# Each call starts again, and yields ids [photos] with their features [photos, width].
Chunks = Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]]


def build_index(
    chunks: Chunks, count: int, width: int, exact_up_to: int = EXACT_UP_TO
) -> faiss.Index:
    """Exact for a small collection. A large one is clustered, and keeps one byte a number."""
    if count <= exact_up_to:
        index = faiss.index_factory(width, "IDMap,Flat")
    else:
        index = faiss.index_factory(width, f"IVF{min(LISTS, max(1, count // 40))},SQ8")
        random = np.random.default_rng(0)
        sample = [part[random.random(len(part)) < SAMPLE / count] for _, part in chunks()]
        index.train(np.concatenate(sample))
        index.nprobe = PROBED
    for ids, features in chunks():
        index.add_with_ids(features, ids.astype(np.int64))
    return index


def save_index(index: faiss.Index, path: Path) -> None:
    with atomic.replacing(path) as temporary, temporary.open("wb") as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))


def load_index(path: Path) -> faiss.Index:
    with path.open("rb") as file:
        try:
            return faiss.read_index(faiss.PyCallbackIOReader(file.read))
        except RuntimeError as error:
            raise InputError(f"{path} is damaged: not a whole FAISS index.") from error
