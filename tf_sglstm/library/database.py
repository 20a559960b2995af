"""The library's SQLite file, and the rows that the rest of the package works with."""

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
from tf_sglstm.library.schema import SCHEMA, UPGRADES, VERSION
from tf_sglstm.parallel import batched
from tf_sglstm.photos.exported import MODEL, REPLACED
from tf_sglstm.photos.library_location import Location
from tf_sglstm.storage.database import SECONDS_TO_WAIT

CACHE_KB = 64_000  # at most. With SQLite's 2,000, a change of every photo reads pages many times.
IN_LIST = "in (select value from json_each(?))"
DECISION = "coalesce(source, 'model'), text, fit, anonymous, removed_json, added_json, answer_json"
ENTRIES = f"""
select number, name, photo, present, content, stamp, sidecars_stamp, annotations_json,
    own_text_json, exported_json, made_from, model_json, model_text, previous, error, {DECISION}
from files left join decided using (photo)
"""


class Decision(NamedTuple):
    """What is in force for one photo. With the source `model`, nobody has settled its caption."""

    source: str = MODEL
    text: str | None = None
    fit: float | None = None  # of the caption that a bulk replace changed
    anonymous: str | None = None  # a model's words without the names from the photo's metadata
    removed_json: str | None = None  # the keywords that were removed
    added_json: str | None = None  # and those that were added
    answer_json: str | None = None  # the caption that a person asked a writer for

    @property
    def answer(self) -> Caption | None:
        """The writer's caption, which stands in for the model's."""
        return Caption.from_bytes(self.answer_json.encode()) if self.answer_json else None

    def applied_to(self, found: Caption) -> Caption:
        """Returns the photo's caption: a person's if there is one, and else the model's."""
        if answer := self.answer:
            own = {name: getattr(found, name) for name in ("keywords", "branches", "writing")}
            found = dataclasses.replace(answer, **own)
        if removed := json.loads(self.removed_json or "[]"):
            kept = tuple(word for word in found.keywords if word not in removed)
            branches = tuple(each for each in found.branches if each.rpartition("|")[2] in kept)
            found = dataclasses.replace(found, keywords=kept, branches=branches)
        if added := [w for w in json.loads(self.added_json or "[]") if w not in found.keywords]:
            branches = found.branches and (*found.branches, *added)
            found = dataclasses.replace(
                found, keywords=(*found.keywords, *added), branches=branches
            )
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
        return self.proposal if self.decision.source == MODEL else self.decision.text or ""

    @property
    def proposal(self) -> str:
        """The sentence that the photo has unless a person decides otherwise."""
        return answer.sentence if (answer := self.decision.answer) else self.model_text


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
            self.tables.execute(f"pragma cache_size = -{CACHE_KB}")
            if self.is_copy:
                self.tables.executescript(SCHEMA)

    def upgrade(self) -> None:
        """Brings the tables of an earlier version up to date, each version in one transaction."""
        [[found]] = self.query("pragma user_version")
        for version in range(found + 1, VERSION + 1):
            script = f"begin immediate; {UPGRADES[version]} pragma user_version = {version};"
            with self.explaining(), self.tables:
                self.tables.executescript(script)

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
            for batch in batched(rows, 1000):
                marks = ", ".join("?" * len(batch[0]))
                self.tables.executemany(f"insert or {clash} into {table} values ({marks})", batch)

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
        entries, last = [], -len(Decision._fields)
        for row in map(list, self.query(f"{ENTRIES} where {where}", *values)):
            row[1], row[last:] = os.fsdecode(row[1]), [Decision(*row[last:])]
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
        rows = self.query(f"select {DECISION} from decided where photo = ?", photo)
        return Decision(*rows[0]) if rows else Decision()
