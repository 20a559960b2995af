"""The library's SQLite file: its tables, and the rows that the rest of the package works with."""

import contextlib
import dataclasses
import functools
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tf_sglstm.captioning.result import Caption
from tf_sglstm.errors import InputError
from tf_sglstm.photos.exported import MODEL, REPLACED
from tf_sglstm.photos.library_location import Location
from tf_sglstm.storage.database import SECONDS_TO_WAIT

VERSION = 3  # SQLite's user_version. `migration` reads the earlier ones.
SCHEMA = f"""
pragma user_version = {VERSION};
create table settings (name text primary key, value_json text);

-- A person's decisions are rows under a step of the history. None is ever changed or deleted.
create table history (step text primary key, time real, label text, state text, changed real);
create index history_in_order on history (state, time);
create view steps_in_force as select step, time from history where state in ('done', 'outside');
create table captions (
    step text, photo text, source text, text text, fit real, anonymous text,
    primary key (photo, step)
);
create table keywords (step text, photo text, removed text, primary key (photo, step, removed));
create table sentences (
    step text, photo text, description text, sentence text, keep integer,
    primary key (photo, step, description, sentence)
);
create table names (step text, id text, spelling text, photos_json text, primary key (id, step));

-- A photo's id is its picture's hash. The last five columns repeat the decisions in force.
create table photos (
    id text primary key, last_name blob, thumbnail blob, old_content text, successor text,
    source text, text text, fit real, anonymous text, removed_json text
);
create table files (
    number integer primary key autoincrement, name blob unique, photo text,
    present integer default 1,
    content text, stamp text, sidecars_stamp text, annotations_json text, own_text_json text,
    exported_json text, made_from text, model_json text, model_text text default '',
    trust real default 2, previous text, error text
);
create index files_by_photo on files (photo);
create index files_by_content on files (content);
create index files_by_trust on files (present, trust, number, photo, name, previous);
create index photos_by_source on photos (id, source);
create index photos_by_successor on photos (successor);
create index photos_by_name on photos (last_name);
create index photos_by_old_content on photos (old_content);
-- The files whose words have changed since the index last read them.
create table unindexed (number integer primary key);
create trigger caption_changed after update of model_json on files
begin insert or ignore into unindexed values (new.number); end;
create trigger decision_changed after update of text, removed_json on photos
begin insert or ignore into unindexed select number from files where photo = new.id; end;
create table learned_names (
    id text primary key, is_taught integer, concept_json text, photos_json text, direction blob,
    threshold real
);
-- Each text that a sidecar's field has held for a photo. `current` marks the last that was seen.
create table exports (
    place blob, field text, photo text, digest text, destination text, source text,
    current integer, primary key (place, field, photo, digest)
);
create index exports_by_digest on exports (digest);
create index exports_by_photo on exports (photo);
"""
IN_LIST = "in (select value from json_each(?))"
DECISION = "coalesce(source, 'model'), text, fit, anonymous, removed_json"
ENTRIES = f"""
select number, name, photo, present, content, stamp, sidecars_stamp, annotations_json,
    own_text_json, exported_json, made_from, model_json, model_text, previous, error, {DECISION}
from files join photos on photos.id = photo
"""


class Decision(NamedTuple):
    """What is in force for one photo. With the source `model`, nobody has settled its caption."""

    source: str = MODEL
    text: str | None = None
    fit: float | None = None  # of the caption that a bulk replace changed
    anonymous: str | None = None  # a model's words without the names from the photo's metadata
    removed_json: str | None = None  # the keywords that were removed

    def applied_to(self, found: Caption) -> Caption:
        """Returns the photo's caption: a person's if there is one, and else the model's."""
        if removed := json.loads(self.removed_json or "[]"):
            kept = tuple(word for word in found.keywords if word not in removed)
            branches = tuple(each for each in found.branches if each.rpartition("|")[2] in kept)
            found = dataclasses.replace(found, keywords=kept, branches=branches)
        if self.source == MODEL:
            return found
        fit = (found.fit if self.fit is None else self.fit) if self.source == REPLACED else None
        text, anonymous = self.text or "", self.anonymous or ""
        return dataclasses.replace(
            found,
            caption=text,
            fit=fit,
            source=self.source,
            anonymous_caption=anonymous,
            doubtful=tuple(phrase for phrase in found.doubtful if fit and phrase in text),
        )


@dataclass
class Entry:
    """One file, with the photo that it holds. Copies of a photo share its decision."""

    number: int
    name: str  # its path from the library's root
    photo: str
    present: bool
    content: str  # the digest of the whole file
    stamp: str
    sidecars_stamp: str
    annotations_json: str | None
    own_text_json: str | None
    exported_json: str | None  # by destination: a digest of what it was given, and the outcome
    made_from: str | None  # a digest of all that the model's caption depends on
    model_json: str | None
    model_text: str
    previous: str | None  # what the model wrote before it or the names last changed
    error: str | None  # why the model could not caption it
    decision: Decision

    @functools.cached_property
    def model_caption(self) -> Caption | None:
        """What the model wrote, if it has been asked."""
        return Caption.from_bytes(self.model_json.encode()) if self.model_json else None

    @functools.cached_property
    def caption(self) -> Caption:
        """The photo's caption."""
        return self.decision.applied_to(self.model_caption or Caption("", 0.0))

    @property
    def text(self) -> str:
        """The photo's caption, as a sentence."""
        return self.model_text if self.decision.source == MODEL else self.decision.text or ""


class Library:
    """An open library, or a temporary copy for a run that writes nothing beside the photos."""

    def __init__(self, location: Location, path: Path | None = None) -> None:
        """`path` is the file to open, which must exist. With none it is an empty copy."""
        self.location, self.root, self.is_copy = location, location.root, path is None
        self.taken_in = 0  # changes of other programs, since it was opened
        self._prefix = os.path.join(self.root, "")
        with self.explaining():
            address = f"{path.as_uri()}?mode=rw" if path else ""
            self.tables = sqlite3.connect(
                address, SECONDS_TO_WAIT, isolation_level=None, uri=True, check_same_thread=False
            )
            if self.is_copy:
                self.tables.executescript(SCHEMA)

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns SQLite's errors into ones that name the library."""
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(f"{self.location.file}: {error}.") from error

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. No other writer comes between what it reads and what it writes."""
        if self.tables.in_transaction:
            yield
            return
        with self.explaining(), self.tables:
            self.tables.execute("begin immediate")
            yield

    def query(self, statement: str, *values: Any) -> list[Any]:
        """Runs one statement, and returns its rows."""
        with self.explaining():
            return self.tables.execute(statement, values).fetchall()

    def insert(self, table: str, rows: Iterable[Sequence[Any]], clash: str = "ignore") -> None:
        """Adds whole rows. `clash` is what to do where a key is taken: ignore or replace."""
        with self.writing():
            for row in rows:
                marks = ", ".join("?" * len(row))
                self.tables.execute(f"insert or {clash} into {table} values ({marks})", row)

    def update_file(self, number: int, **values: Any) -> None:
        """Sets columns of one file's row."""
        columns = ", ".join(f"{name} = ?" for name in values)
        self.query(f"update files set {columns} where number = ?", *values.values(), number)

    def setting(self, name: str, default: Any = None) -> Any:
        """Returns a stored setting."""
        rows = self.query("select value_json from settings where name = ?", name)
        return json.loads(rows[0][0]) if rows else default

    def set_setting(self, name: str, value: Any) -> None:
        """Stores anything that JSON can hold."""
        if self.setting(name) != json.loads(json.dumps(value)):
            self.insert("settings", [(name, json.dumps(value))], "replace")

    def name_of(self, path: Path | str) -> bytes:
        """Returns an absolute path as it is stored: from the root, and as bytes."""
        text = str(path)
        is_inside = text.startswith(self._prefix)
        return os.fsencode(
            text[len(self._prefix) :] if is_inside else os.path.relpath(text, self.root)
        )

    def path_of(self, name: str | bytes) -> Path:
        """Returns the absolute path of a stored name."""
        return Path(os.path.normpath(self._prefix + os.fsdecode(name)))

    def entries(self, where: str, *values: Any) -> list[Entry]:
        """Returns the files that meet an SQL condition."""
        entries = []
        for row in map(list, self.query(f"{ENTRIES} where {where}", *values)):
            row[1], row[-5:] = os.fsdecode(row[1]), [Decision(*row[-5:])]
            entries.append(Entry(*row))
        return entries

    def entries_at(self, paths: Sequence[Path]) -> list[Entry | None]:
        """Returns the entry of each absolute path, as it was last seen."""
        names = list(map(self.name_of, paths))
        rows = self.entries(f"name in ({', '.join('?' * len(names))})", *names)
        found = {entry.name: entry for entry in rows}
        return [found.get(os.fsdecode(name)) for name in names]

    def decision_of(self, photo: str) -> Decision:
        """Returns what is in force for a picture, whichever file holds it."""
        rows = self.query(f"select {DECISION} from photos where id = ?", photo)
        return Decision(*rows[0]) if rows else Decision()
