"""Keeps the library in step with the files: which photo each holds, and what is beside it.

A file and its sidecars are read only when their sizes or times have changed.
"""

import contextlib
import dataclasses
import functools
import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sglstm.library import history, outside
from tf_sglstm.library.database import IN_LIST, Entry, Library
from tf_sglstm.library.record import SidecarRecord, shared_stems
from tf_sglstm.parallel import batched, prefetch
from tf_sglstm.photos import likeness
from tf_sglstm.photos.exported import TEXT_EXTENSIONS
from tf_sglstm.photos.identity import picture_hash
from tf_sglstm.photos.library_location import FILE, INDEX
from tf_sglstm.photos.sidecars import XMP
from tf_sglstm.photos.suffixes import is_photo_name, is_video_name
from tf_sglstm.storage import atomic, hashing
from tf_sglstm.storage.cache import file_stamp

BATCH_SIZE = 64  # photos to a transaction, so that no other process waits long
SHORTLIST = 3  # missing photos that a new picture is aligned with
IS_MISSING = """successor is null
    and not exists (select 1 from files where photo = photos.id and present)"""
HAS_DECISION = " or ".join(
    f"exists (select 1 from {table} where photo = photos.id)" for table in history.PHOTO_TABLES
)


class Identity(NamedTuple):
    """What a file holds."""

    content: str
    photo: str
    thumbnail: bytes | None  # None in a temporary copy, which has no use for it


class LostDecision(NamedTuple):
    """A decision whose photo cannot be found."""

    last_name: str
    source: str
    text: str


class Scan:
    """One look at a library's files. What it learns of their folders lasts as long as it does."""

    def __init__(self, library: Library) -> None:
        self.library, self._shared_stems = library, functools.lru_cache(64)(_shared_stems)
        used = library.setting("exports", {}).keys() - {XMP}
        self._seen_copies, self._last_step = set[Path](), 0.0
        self._extensions = sorted({*TEXT_EXTENSIONS, *used})
        self._endings = [e for each in (XMP, *self._extensions) for e in (each, each.upper())]

    def sync(self, paths: Sequence[Path]) -> list[Entry | None]:
        """Returns the entries of these absolute paths, up to date. An unreadable file has none."""
        self._last_step = history.latest_time(self.library)
        entries, taken_in = self._sync(paths), self.library.taken_in
        photos, numbers = (
            json.dumps([getattr(e, name) for e in entries if e]) for name in ("photo", "number")
        )
        query = f"select name from files where photo {IN_LIST} and number not {IN_LIST} and present"
        copies = [
            self.library.path_of(name) for [name] in self.library.query(query, photos, numbers)
        ]
        for batch in batched(
            (path for path in copies if path not in self._seen_copies), BATCH_SIZE
        ):
            self._sync(batch)  # A change beside a copy is a change of this photo.
            self._seen_copies.update(batch)
        return entries if self.library.taken_in == taken_in else self._sync(paths)

    def _sync(self, paths: Sequence[Path]) -> list[Entry | None]:
        entries, stamps = self.library.entries_at(paths), list(map(file_stamp, paths))
        changed, identities = [], {}
        for path, entry, stamp in zip(paths, entries, stamps, strict=True):
            if stamp and not (entry and entry.present and entry.stamp == stamp):
                identities[path] = stamp
            elif not (stamp and entry) or entry.sidecars_stamp == self.sidecars_stamp(path):
                continue
            changed.append(path)
        if changed:
            unreadable = self._update(changed, identities)
            entries = self.library.entries_at(paths)
            stamps = ["" if p in unreadable else s for p, s in zip(paths, stamps, strict=True)]
        return [entry if stamp else None for entry, stamp in zip(entries, stamps, strict=True)]

    def record_of(self, entry: Entry) -> SidecarRecord:
        """Returns what is beside a file, and what is on record of that."""
        path = self.library.path_of(entry.name)
        return SidecarRecord(self.library, path, entry.photo, self._namesakes(str(path)))

    def sidecars_stamp(self, path: Path) -> str:
        """Returns a text that changes whenever a file beside the photo does, and is "" for none."""
        name = str(path)
        stem = name.rpartition(".")[0]
        others = [stem + other[other.rfind(".") :] for other in self._namesakes(name)]
        candidates = [base + ending for base in (name, stem) for ending in self._endings]
        candidates += others + [other + ending for other in others for ending in (XMP, ".XMP")]
        present = (each for each in candidates if os.access(each, os.F_OK))
        return " ".join(f"{ascii(each[len(stem) :])} {file_stamp(each)}" for each in present)

    def _namesakes(self, path: str) -> list[str]:
        folder, _, name = path.rpartition("/")
        group: Iterable[str] = self._shared_stems(folder or "/").get(name.rpartition(".")[0], ())
        # A Live Photo keeps the files of its stem, which its video must then leave alone.
        group = group if is_video_name(name) else filter(is_photo_name, group)
        return [other for other in group if other != name]

    def _update(self, paths: Sequence[Path], new_stamps: dict[Path, str]) -> set[Path]:
        """Returns the files that cannot be read. Photos are read before the library is locked."""
        library = self.library
        found = {p: i for p, i in prefetch(self._identify, new_stamps) if isinstance(i, Identity)}
        unreadable = new_stamps.keys() - found.keys()
        with library.writing():
            arrivals = [p for p in found if self._enter(p, found[p], new_stamps[p])]
            for path in arrivals if arrivals and self._has_decisions else ():
                self._recognise(path, found[path])
            readable = [path for path in paths if path not in unreadable]
            for path, entry in zip(readable, library.entries_at(readable), strict=True):
                assert entry
                if stamp := self.sidecars_stamp(path):
                    outside.take_in(self.record_of(entry), self._extensions, self._last_step)
                library.update_file(
                    entry.number, sidecars_stamp=stamp, own_text_json=None, exported_json=None
                )
        return unreadable

    def _identify(self, path: Path) -> Identity | None:
        try:
            content, photo = hashing.file_digest(path), picture_hash(path)
        except OSError:
            return None
        thumbnail = None if self.library.is_copy else likeness.thumbnail_of(path)
        return Identity(content, photo, thumbnail)

    def _enter(self, path: Path, identity: Identity, stamp: str) -> bool:
        """Stores what a file holds. True if its picture is new, or new under this name."""
        library, name = self.library, self.library.name_of(path)
        is_new = not library.query("select 1 from photos where id = ?", identity.photo)
        library.query(
            "insert into photos (id, last_name, thumbnail) values (?, ?, ?) on conflict (id) do "
            "update set last_name = ?2, thumbnail = coalesce(?3, thumbnail)",
            *(identity.photo, name, identity.thumbnail),
        )
        [entry] = library.entries_at([path])
        is_other = bool(entry and entry.photo != identity.photo)
        copies = library.entries("photo = ?", identity.photo) if not entry or is_other else []
        if moved := next((e for e in copies if not library.path_of(e.name).exists()), None):
            number = moved.number  # Its caption goes with it, and so does a change left behind.
            library.query("delete from files where name = ?", name)
            if self.sidecars_stamp(library.path_of(moved.name)):
                with contextlib.suppress(OSError):
                    outside.take_in(self.record_of(moved), self._extensions, self._last_step)
        else:  # A file keeps its number, and so its place in the app, when its picture changes.
            if not entry or is_other:
                row = (entry and entry.number, name, identity.photo)
                library.query("replace into files (number, name, photo) values (?, ?, ?)", *row)
            [[number]] = library.query("select number from files where name = ?", name)
        library.update_file(number, name=name, present=1, content=identity.content, stamp=stamp)
        for own in () if library.is_copy else (FILE, INDEX):  # as private as any of the photos
            with contextlib.suppress(OSError):
                atomic.keep_as_private(library.location.folder / own, path)
        return is_new or is_other

    def _recognise(self, path: Path, identity: Identity) -> None:
        """A picture that is like a missing one is that photo, cropped, turned or saved again."""
        library, status = self.library, path.stat()
        contents = (identity.content, f"{status.st_size} bytes at {status.st_mtime}")
        query = (
            f"select id from photos where {IS_MISSING} and (last_name = ? or old_content in (?, ?))"
        )
        shortlist = [photo for [photo] in library.query(query, library.name_of(path), *contents)]
        ids, outlines = self._missing
        if not (shortlist or ids):
            return
        thumbnail = identity.thumbnail or likeness.thumbnail_of(path)
        if thumbnail and ids:
            scores = (outlines @ likeness.outline(thumbnail).T).max(1)
            shortlist += [ids[index] for index in np.argsort(-scores)[:SHORTLIST]]
        query = (
            f"select thumbnail, old_content, last_name from photos where id = ? and {IS_MISSING}"
        )
        alike = []
        for photo in dict.fromkeys(shortlist):
            for other, content, name in library.query(query, photo):
                score = 1.0 if content in contents else likeness.likeness(other, thumbnail)
                has_its_name = name == library.name_of(path)
                if score >= (
                    likeness.LEAST_UNDER_ITS_NAME if has_its_name else likeness.LEAST_CORRELATION
                ):
                    alike.append((score, photo))
        if alike:
            history.hand_down(library, max(alike)[1], identity.photo)

    @functools.cached_property
    def _has_decisions(self) -> bool:
        return any(self.library.query(f"select 1 from {t} limit 1") for t in ("history", "exports"))

    @functools.cached_property
    def _missing(self) -> tuple[list[str], np.ndarray]:
        """The missing photos that have a decision, each with its outline."""
        mark_missing(self.library)
        rows = self.library.query(
            f"select id, thumbnail from photos where length(thumbnail) and {IS_MISSING} "
            f"and ({HAS_DECISION})"
        )
        return [row[0] for row in rows], np.array([likeness.outline(row[1])[0] for row in rows])


def _shared_stems(folder: str) -> dict[str, list[str]]:
    """The app looks beside photos at every key, and a large folder takes long to list."""
    with contextlib.suppress(OSError):
        # A change that comes within one tick of the disk's clock would leave the time as it is.
        if (changed := os.stat(folder).st_ctime) < time.time() - 3:
            return _stems_as_of(folder, changed)
    return shared_stems(folder)


@functools.lru_cache(64)
def _stems_as_of(folder: str, changed: float) -> dict[str, list[str]]:
    return shared_stems(folder)


def in_batches(library: Library, where: str = "true", *values: object) -> Iterator[list[Entry]]:
    """Yields the entries of the files that are present, in the order of their names."""
    last = b""
    order = f"present and ({where}) and name > ? order by name limit {BATCH_SIZE}"
    while entries := library.entries(order, *values, last):
        yield entries
        last = os.fsencode(entries[-1].name)


def numbered(library: Library, numbers: Sequence[int]) -> list[Entry]:
    """Returns the entries of those of the files that are present, in this order."""
    found = {e.number: e for e in library.entries(f"number {IN_LIST}", json.dumps(numbers))}
    return [found[number] for number in numbers if number in found and found[number].present]


def as_it_was_shown(library: Library, entry: Entry, shown: str) -> Entry | None:
    """Returns the entry with the model's caption that read so, if a newer one has replaced it."""
    decision = entry.decision._replace(answer_json=None)
    if shown in (entry.model_text, ""):
        return dataclasses.replace(entry, model_text=shown, decision=decision)
    query = "select model_json from superseded where number = ? and model_text = ?"
    for [earlier] in library.query(query, entry.number, shown):
        return dataclasses.replace(entry, model_json=earlier, model_text=shown, decision=decision)
    return None


def outside_the_root(library: Library) -> list[Entry]:
    """Returns the files that only an experiment's annotations have brought in."""
    return library.entries("present and substr(name, 1, 3) = ?", b"../")


def mark_missing(library: Library) -> None:
    """Notes which files are no longer there."""
    root, last = os.fsencode(library.root), 0
    query = "select number, name from files where present and number > ? order by 1 limit 10000"
    while rows := library.query(query, last):
        if gone := [number for number, name in rows if not os.access(root + b"/" + name, os.F_OK)]:
            with library.writing():
                for number in gone:
                    library.update_file(number, present=0)
        last = rows[-1][0]


def lost_texts(library: Library, entry: Entry) -> list[str]:
    """Returns people's captions of the missing photos that had this file's name."""
    where = f"last_name = ? and text != '' and {IS_MISSING}"
    query = f"select text from photos join decided on photo = id where {where}"
    return [text for [text] in library.query(query, os.fsencode(entry.name))]


def lost_decisions(library: Library) -> list[LostDecision]:
    """Returns the decisions whose photos were missing at the last look. They are kept."""
    where = f"source != 'model' and {IS_MISSING}"
    tables = "decided cross join photos on id = photo"  # in this order, as few may be decided
    query = f"select last_name, source, text from {tables} where {where}"
    return sorted(LostDecision(os.fsdecode(name), *rest) for name, *rest in library.query(query))


def is_as_listed(library: Library, entry: Entry) -> bool:
    """False once a file has changed: after a renumbering its name leads to another picture."""
    return file_stamp(library.path_of(entry.name)) == entry.stamp
