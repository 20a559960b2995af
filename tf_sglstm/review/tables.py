"""The app's tables. They are made from the data, the audit and the model, with edits laid over."""

import contextlib
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from tf_sglstm.data import edits
from tf_sglstm.storage import database
from tf_sglstm.text.languages import UNSPACED

UNREVIEWED = "unreviewed"
SCHEMA = """
create table if not exists photos (
    number integer primary key, id text unique, name text, content text,
    state text default 'unreviewed', caption text default '', trust real default 2,
    changed integer default 0, disputed integer default 0
);
create index if not exists photos_by_trust on photos (trust, number, state, changed, disputed);
create table if not exists model_captions (
    photo_id text primary key, made_from text, caption text, score real, fit real,
    alternatives_json text, previous text, error text
);
create table if not exists verdicts (
    sentence_id text primary key, photo_id text, description_id text, description text,
    sentence text, verdict text, keep integer, album text
);
create index if not exists verdicts_by_photo on verdicts (photo_id);
create index if not exists verdicts_by_album on verdicts (album, photo_id);
create table if not exists features (
    photo_id text, encoder text, content text, arrays blob, primary key (photo_id, encoder)
);
create table if not exists siglip (photo_id text primary key, embedding blob);
create table if not exists stamps (name text primary key, value text);
create virtual table if not exists words using fts5 (text, tokenize = 'ascii');
"""
LAY_OVER = """
update photos set
    state = coalesce(edit.state, 'unreviewed'),
    caption = coalesce(edit.caption, model.caption, ''),
    trust = coalesce(model.fit, 1 / (1 - min(model.score, 0)), 2),
    changed = model.previous is not null and edit.state is null,
    disputed = exists (select 1 from verdicts where photo_id = photos.id and not keep)
from json_each(?) as wanted
    left join caption_edits as edit on edit.photo_id = wanted.value
    left join model_captions as model on model.photo_id = wanted.value
where photos.id = wanted.value
"""


def create(path: Path, photo_folder: Path) -> None:
    with database.connect(path) as tables:
        tables.executescript(edits.SCHEMA + SCHEMA)
        tables.execute("delete from photo_folder")
        tables.execute(
            "insert into photo_folder values (cast(? as text))",
            [database.file_name(str(photo_folder))],
        )


@contextlib.contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """No other writer comes between what the block reads and what it writes."""
    with database.connect(path) as tables:
        tables.execute("begin immediate")
        yield tables


def search_words(text: str) -> list[str]:
    return re.findall(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+", text.casefold())


def lay_over(tables: sqlite3.Connection, photo_ids: Iterable[str]) -> None:
    """Brings up to date what these photos are sorted, filtered and found by."""
    wanted = [json.dumps(list(photo_ids))]
    tables.execute(LAY_OVER, wanted)
    rows = tables.execute(
        "select number, caption || ' ' || coalesce("
        "(select group_concat(sentence, ' ') from verdicts where photo_id = photos.id), '') "
        "from photos where id in (select value from json_each(?))",
        wanted,
    ).fetchall()
    searchable = [(number, " ".join(search_words(text))) for number, text in rows]
    tables.executemany("replace into words (rowid, text) values (?, ?)", searchable)


def stamp(tables: sqlite3.Connection, name: str) -> str:
    row = tables.execute("select value from stamps where name = ?", [name]).fetchone()
    return row[0] if row else ""


def set_stamp(tables: sqlite3.Connection, name: str, value: str) -> None:
    tables.execute("replace into stamps values (?, ?)", [name, value])
