"""Finds photos by what they show, with SigLIP."""

import functools
import threading
from pathlib import Path

import numpy as np

from tf_sglstm.errors import InputError
from tf_sglstm.storage import database

MOST_FOUND = 2000
LEAST_LOGIT = -7.0  # Chosen on validation photos.


class ContentSearch:
    """The text tower is loaded at the first search."""

    def __init__(self, path: Path, weights: str) -> None:
        self._path, self._weights = path, weights
        self._lock = threading.Lock()
        self._version: object = None
        self._numbers, self._embeddings = np.zeros(0, int), np.zeros((0, 0), np.float32)
        self._embed = functools.lru_cache(maxsize=100)(self._embed_afresh)

    def __call__(self, query: str) -> list[int]:
        """The numbers of the photos that show it, best first."""
        with self._lock:
            self._load()
            if not len(self._numbers):
                raise InputError("Search by content needs SigLIP, which has seen no photo yet.")
            weights, bias = self._embed(query)
            scores = self._embeddings @ weights + bias
            best = np.argsort(-scores)[:MOST_FOUND]
            return self._numbers[best[scores[best] > LEAST_LOGIT]].tolist()

    def _embed_afresh(self, query: str) -> tuple[np.ndarray, float]:
        from tf_sglstm.matching.siglip import SiglipMatcher

        matcher = SiglipMatcher(self._weights)
        return matcher.scale * matcher.embed_texts([f"a photo of {query}"])[0], matcher.bias

    def _load(self) -> None:
        with database.connect(self._path) as tables:
            latest = (
                "select max(rowid), (select value from stamps where name = 'listing') from siglip"
            )
            if (version := tables.execute(latest).fetchone()) != self._version:
                rows = tables.execute(
                    "select number, embedding from siglip join photos on id = photo_id "
                    "where present"
                ).fetchall()
                self._version, self._numbers = version, np.array([number for number, _ in rows])
                self._embeddings = np.array(
                    [np.frombuffer(row[1], np.float16) for row in rows], np.float32
                )
