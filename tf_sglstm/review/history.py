"""Stores a person's changes. Each is one step of the history, which can be undone and redone."""

import json
import sqlite3
from collections.abc import Sequence
from typing import Any

from tf_sglstm.errors import InputError
from tf_sglstm.review.tables import IN_LIST, lay_over

KEYS = {  # of each table of edits
    "caption_edits": "photo_id",
    "keyword_edits": "photo_id",
    "sentence_edits": "sentence_id",
    "name_edits": "name",
}
NEXT = {
    "undo": "select number, label from history where not undone order by number desc limit 1",
    "redo": "select number, label from history where undone order by number limit 1",
}


class Conflict(InputError):
    """What is stored is no longer what the page showed."""


def apply(
    tables: sqlite3.Connection, table: str, keys: list[str], rows: Sequence[Any], label: str
) -> str:
    """Leaves `rows` as the only ones under `keys`. A step that changes nothing is a step too."""
    tables.execute("delete from history where undone")
    before = json.dumps([table, keys, _rows(tables, table, keys)])
    tables.execute("insert into history (label, before_json) values (?, ?)", [label, before])
    _write(tables, table, keys, rows)
    return label


def next_steps(tables: sqlite3.Connection) -> dict[str, Any]:
    """The number and the label of what Undo and Redo would act on."""
    return {action: tables.execute(query).fetchone() for action, query in NEXT.items()}


def travel(tables: sqlite3.Connection, action: str, seen: int | None) -> str:
    """`action` is undo or redo, and `seen` is the number of the step that the page offered."""
    if not (step := next_steps(tables)[action]):
        raise InputError(f"There is nothing to {action}.")
    number, label = step
    if number != seen:
        raise Conflict(f"Another tab has made a change since: {label}. Nothing was changed.")
    query = "select before_json, after_json from history where number = ?"
    before, after = tables.execute(query, [number]).fetchone()
    table, keys, rows = json.loads(before if action == "undo" else after)
    if action == "undo":
        after = json.dumps([table, keys, _rows(tables, table, keys)])
    query = "update history set undone = ?, after_json = ? where number = ?"
    tables.execute(query, [action == "undo", after, number])
    _write(tables, table, keys, rows)
    return f"{action.capitalize()}ne: {label}"


def _rows(tables: sqlite3.Connection, table: str, keys: list[str]) -> list[Any]:
    query = f"select * from {table} where {KEYS[table]} {IN_LIST}"
    return tables.execute(query, [json.dumps(keys)]).fetchall()


def _write(tables: sqlite3.Connection, table: str, keys: list[str], rows: Sequence[Any]) -> None:
    tables.execute(f"delete from {table} where {KEYS[table]} {IN_LIST}", [json.dumps(keys)])
    for row in rows:
        tables.execute(f"insert into {table} values ({', '.join('?' * len(row))})", row)
    if KEYS[table] == "photo_id":
        lay_over(tables, keys)
