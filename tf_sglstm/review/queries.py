"""Finds photos, least trusted first, and gathers what the page shows of each."""

import json
import sqlite3
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

from tf_sglstm.review.tables import KEYWORDS, search_words
from tf_sglstm.text.tokens import folded

FILTERS = {"all": "true", "changed": "changed", "disputed": "disputed"}


class View(BaseModel):
    """A search that the page has run."""

    state: Literal["all", "unreviewed", "approved", "edited", "rejected", "changed", "disputed"] = (
        "all"
    )
    mode: Literal["words", "name", "content"] = "words"
    query: str = ""


def _source(
    tables: sqlite3.Connection, view: View, ranked: Sequence[int] | None
) -> tuple[str, list[str]]:
    query = view.query.strip()
    where = "where present = 1 and " + FILTERS.get(view.state, f"state = '{view.state}'")
    if ranked is not None:
        return f"json_each(?) as hit join photos on number = hit.value {where}", [
            json.dumps(ranked)
        ]
    if query and view.mode == "name":
        tables.create_function("folded", 1, lambda name: folded(name.decode(errors="replace")))
        return f"photos {where} and instr(folded(cast(name as blob)), ?)", [folded(query)]
    if query:
        phrases = (" ".join(search_words(part)) for part in query.split())
        match = " ".join(f'"{phrase}"' for phrase in phrases if phrase) or '""'
        return f"photos {where} and number in (select rowid from words where words match ?)", [
            match
        ]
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
