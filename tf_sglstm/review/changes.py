"""A person's changes. Each is one transaction, and one step of the undo history."""

import json
import re
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from tf_sglstm.data.edits import APPROVED, EDITED, REJECTED
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import LONGEST_CAPTION
from tf_sglstm.review.tables import lay_over
from tf_sglstm.storage.database import file_name
from tf_sglstm.text.languages import UNSPACED

Scope = Literal["sentence", "description", "album"]
# From each table of edits to its key, and how to write a row. A name need not be UTF-8.
TABLES = {
    "caption_edits": ("photo_id", "(?, cast(? as text), ?, ?)"),
    "sentence_edits": ("sentence_id", "(?, cast(? as text), ?, ?, ?)"),
}
IN_LIST = "in (select value from json_each(?))"


class Conflict(InputError):
    """The caption is no longer the one that the page showed."""


def _captions(tables: sqlite3.Connection, ids: Sequence[str]) -> list[tuple[str, str, str, str]]:
    """Each photo's id, name, state and caption."""
    query = f"select id, name, state, caption from photos where id {IN_LIST}"
    return tables.execute(query, [json.dumps(ids)]).fetchall()


def require_unchanged(tables: sqlite3.Connection, seen: Mapping[str, str]) -> None:
    for photo_id, name, _, caption in _captions(tables, list(seen)):
        if caption != seen[photo_id]:
            raise Conflict(
                f"{name} was changed elsewhere, and now reads “{caption}”. Nothing was saved."
            )


def approve(tables: sqlite3.Connection, ids: Sequence[str]) -> str:
    """It copies the caption, so that no later model can change it."""
    rows = [
        (photo_id, name, EDITED if state == EDITED else APPROVED, caption)
        for photo_id, name, state, caption in _captions(tables, ids)
        if caption
    ]
    return _apply(tables, "caption_edits", rows, f"Approved {_count(rows, 'caption')}")


def reject(tables: sqlite3.Connection, ids: Sequence[str]) -> str:
    rows = [(photo_id, name, REJECTED, "") for photo_id, name, _, _ in _captions(tables, ids)]
    return _apply(tables, "caption_edits", rows, f"Rejected {_count(rows, 'caption')}")


def edit(tables: sqlite3.Connection, ids: Sequence[str], text: str) -> str:
    rows = [
        (photo_id, name, EDITED, _tidy(text)) for photo_id, name, _, _ in _captions(tables, ids)
    ]
    return _apply(tables, "caption_edits", rows, f"Edited {_count(rows, 'caption')}")


def replace(tables: sqlite3.Connection, ids: Sequence[str], old: str, new: str) -> str:
    """Whole words, in any case."""
    if not old.strip():
        raise InputError("Type the words to find.")
    letter = rf"[^\W{UNSPACED}]"
    pattern = re.compile(rf"(?<!{letter}){re.escape(old.strip())}(?!{letter})", re.IGNORECASE)
    rows = [
        (photo_id, name, EDITED, _tidy(changed))
        for photo_id, name, _, caption in _captions(tables, ids)
        if (changed := pattern.sub(lambda _: new, caption)) != caption
    ]
    return _apply(tables, "caption_edits", rows, f"Replaced it in {_count(rows, 'caption')}")


def keep_sentence(tables: sqlite3.Connection, sentence_id: str, scope: Scope, keep: bool) -> str:
    column = {"sentence": "sentence_id", "description": "description_id", "album": "album"}[scope]
    where = f"{column} = (select {column} from verdicts where sentence_id = ?)"
    return _keep(tables, where, sentence_id, keep)


def keep_all_text(tables: sqlite3.Connection, ids: Sequence[str], keep: bool) -> str:
    return _keep(tables, f"photo_id {IN_LIST}", json.dumps(ids), keep)


def _keep(tables: sqlite3.Connection, where: str, value: str, keep: bool) -> str:
    rows = tables.execute(
        "select sentence_id, name, description, sentence, ? from verdicts "
        f"join photos on id = photo_id where {where}",
        [keep, value],
    ).fetchall()
    return _apply(
        tables,
        "sentence_edits",
        rows,
        f"{'Kept' if keep else 'Dropped'} {_count(rows, 'sentence')}",
    )


def undo(tables: sqlite3.Connection) -> str:
    last = tables.execute("select * from history order by number desc limit 1").fetchone()
    if not last:
        raise InputError("There is nothing to undo.")
    number, label, before = last
    _write(tables, *json.loads(before))
    tables.execute("delete from history where number = ?", [number])
    return f"Undone: {label}"


def _apply(tables: sqlite3.Connection, table: str, rows: Sequence[Any], label: str) -> str:
    if keys := [row[0] for row in rows]:
        query = f"select * from {table} where {TABLES[table][0]} {IN_LIST}"
        before = tables.execute(query, [json.dumps(keys)]).fetchall()
        tables.execute(
            "insert into history values (null, ?, ?)", [label, json.dumps([table, keys, before])]
        )
        _write(tables, table, keys, rows)
    return label


def _write(tables: sqlite3.Connection, table: str, keys: list[str], rows: Sequence[Any]) -> None:
    """Leaves `rows` as the only ones under `keys`."""
    key, placeholders = TABLES[table]
    tables.execute(f"delete from {table} where {key} {IN_LIST}", [json.dumps(keys)])
    encoded = [(own, file_name(name), *rest) for own, name, *rest in rows]
    tables.executemany(f"insert into {table} values {placeholders}", encoded)
    if table == "caption_edits":
        lay_over(tables, keys)


def _tidy(text: str) -> str:
    text = " ".join(text.encode(errors="replace").decode().replace("\0", "").split())
    if not 0 < len(text) <= LONGEST_CAPTION:
        raise InputError(
            f"A caption needs 1 to {LONGEST_CAPTION:,} characters. To leave none, reject it."
        )
    return text


def _count(rows: Sequence[Any], noun: str) -> str:
    return f"{len(rows):,} {noun}{'' if len(rows) == 1 else 's'}"
