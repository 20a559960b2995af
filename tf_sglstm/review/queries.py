"""Finds photos by their words or by what they show, least trusted first."""

import functools
import json
import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from tf_sglstm.errors import InputError
from tf_sglstm.review.tables import KEYWORDS, search_words
from tf_sglstm.storage import database
from tf_sglstm.text.tokens import folded

State = Literal["all", "unreviewed", "approved", "edited", "rejected", "changed", "disputed"]
FILTERS = {"all": "true", "changed": "changed", "disputed": "disputed"}
MOST_FOUND = 2000
LEAST_LOGIT = -7.0  # Chosen on validation photos.


class View(BaseModel):
    """A search that the page has run."""

    state: State = "all"
    mode: Literal["words", "name", "content"] = "words"
    query: str = ""


def _source(
    tables: sqlite3.Connection, view: View, ranked: Sequence[int] | None
) -> tuple[str, list[str]]:
    query = view.query.strip()
    where = "where present = 1 and " + FILTERS.get(view.state, f"state = '{view.state}'")
    if ranked is not None:
        hits = "json_each(?) as hit join photos on number = hit.value"
        return f"{hits} {where}", [json.dumps(ranked)]
    if query and view.mode == "name":
        tables.create_function("folded", 1, lambda name: folded(name.decode(errors="replace")))
        return f"photos {where} and instr(folded(cast(name as blob)), ?)", [folded(query)]
    if query:
        phrases = (" ".join(search_words(part)) for part in query.split())
        match = " ".join(f'"{phrase}"' for phrase in phrases if phrase) or '""'
        matching = "select rowid from words where words match ?"
        return f"photos {where} and number in ({matching})", [match]
    return f"photos {where}", []


def find(tables: sqlite3.Connection, view: View, ranked: Sequence[int] | None) -> list[str]:
    """The ids, in order. `ranked` is the result of a search by content."""
    source, values = _source(tables, view, ranked)
    order = "trust, number" if ranked is None else "hit.key"
    return [
        row[0] for row in tables.execute(f"select photos.id from {source} order by {order}", values)
    ]


def count(tables: sqlite3.Connection, view: View, ranked: Sequence[int] | None) -> int:
    source, values = _source(tables, view, ranked)
    return int(tables.execute(f"select count(*) from {source}", values).fetchone()[0])


def details(tables: sqlite3.Connection, photo_id: str) -> dict[str, Any] | None:
    photo = tables.execute(
        "select id, name, state, photos.caption, model.caption as model_caption, fit, error, "
        "writer, iif(changed, previous, null) as previous, alternatives_json, "
        f"{KEYWORDS} as keywords_json "
        "from photos left join model_captions as model on photo_id = id where id = ? and present",
        [photo_id],
    )
    if not (row := next(iter(_dicts(photo)), None)):
        return None
    for name in ("alternatives", "keywords"):
        row[name] = json.loads(row.pop(f"{name}_json") or "[]")
    sentences = tables.execute(
        "select own.sentence_id as id, own.description, own.sentence as text, verdict, "
        "coalesce(edit.keep, own.keep) as keep, edit.keep is not null as overruled, "
        "(select count(distinct photo_id) from verdicts where album = own.album) as album_size "
        "from verdicts as own left join sentence_edits as edit using (sentence_id) "
        "where own.photo_id = ? order by own.rowid",
        [photo_id],
    )
    return row | {"sentences": _dicts(sentences)}


def _dicts(cursor: sqlite3.Cursor) -> list[dict[str, Any]]:
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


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
        from tf_sglstm.concepts.matchers import SiglipMatcher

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
