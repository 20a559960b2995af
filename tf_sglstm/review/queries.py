"""Finds photos, least trusted first, and gathers what the page shows of each."""

import json
import sqlite3
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

from tf_sglstm.review.tables import search_words

PAGE_SIZE = 24
FILTERS = {
    "all": "true",
    "unreviewed": "state = 'unreviewed'",
    "approved": "state = 'approved'",
    "edited": "state = 'edited'",
    "rejected": "state = 'rejected'",
    "changed": "changed",
    "disputed": "disputed",
}


class View(BaseModel):
    """What the page's controls are set to."""

    state: Literal["all", "unreviewed", "approved", "edited", "rejected", "changed", "disputed"] = (
        "all"
    )
    mode: Literal["words", "name", "content"] = "words"
    query: str = ""


def _where(view: View) -> tuple[str, list[str]]:
    query, where = view.query.strip(), FILTERS[view.state]
    if query and view.mode == "name":
        return f"{where} and instr(lower(name), lower(?))", [query]
    if query and view.mode == "words":
        phrases = (" ".join(search_words(part)) for part in query.split())
        match = " ".join(f'"{phrase}"' for phrase in phrases if phrase) or '""'
        return f"{where} and number in (select rowid from words where words match ?)", [match]
    return where, []


def find(
    tables: sqlite3.Connection,
    view: View,
    ranked: Sequence[int] | None,
    offset: int = 0,
    limit: int = -1,
) -> tuple[int, list[str]]:
    """How many photos there are, and the ids of some. `ranked` is a search by content's result."""
    where, values = _where(view)
    source, order = "photos", "trust, number"
    if ranked is not None:
        source, order = "json_each(?) as hit join photos on number = hit.value", "hit.key"
        values = [json.dumps(ranked), *values]
    [count] = tables.execute(f"select count(*) from {source} where {where}", values).fetchone()
    query = f"select photos.id from {source} where {where} order by {order} limit ? offset ?"
    return count, [row[0] for row in tables.execute(query, [*values, limit, offset])]


def details(tables: sqlite3.Connection, photo_id: str) -> dict[str, Any]:
    photo = tables.execute(
        "select id, name, state, photos.caption, model.caption as model_caption, fit, error, "
        "iif(changed, previous, null) as previous, alternatives_json "
        "from photos left join model_captions as model on photo_id = id where id = ?",
        [photo_id],
    )
    [row] = _dicts(photo)
    row["alternatives"] = json.loads(row.pop("alternatives_json") or "[]")
    sentences = tables.execute(
        "select own.sentence_id as id, description_id, own.sentence as text, verdict, "
        "coalesce(edit.keep, own.keep) as keep, edit.keep is not null as overruled, "
        "(select count(distinct photo_id) from verdicts where album = own.album) as album_size "
        "from verdicts as own left join sentence_edits as edit using (sentence_id) "
        "where photo_id = ? order by own.rowid",
        [photo_id],
    )
    return row | {"sentences": _dicts(sentences)}


def _dicts(cursor: sqlite3.Cursor) -> list[dict[str, Any]]:
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]
