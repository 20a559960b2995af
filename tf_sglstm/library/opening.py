"""Opens a photo folder's one library, and merges into it any other that the folder has had."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm.errors import InputError
from tf_sglstm.library import choices, history, migration
from tf_sglstm.library.database import Library
from tf_sglstm.library.schema import FIRST_VERSION, SCHEMA, VERSION
from tf_sglstm.photos.exported import EARLIER_RECORD, RANKS
from tf_sglstm.photos.library_location import (
    FILE,
    FOLDER,
    INDEX,
    Location,
    decode_path,
    encode_path,
    find_library,
    library_of,
    point_to,
    require_present,
    retire,
)
from tf_sglstm.storage import atomic, hashing, locks
from tf_sglstm.storage.cache import file_stamp
from tf_sglstm.storage.locks import taking_turns

RETRAINING = Path("cache/corrections.jsonl")  # what a plain folder's work folder is trained on


def is_experiment(work_dir: Path) -> bool:
    """True for an experiment's work folder, unlike one that only holds a library's retraining."""
    return (work_dir / "data").exists() and not (work_dir / RETRAINING).exists()


def open_copy(folder: Path, work_dir: Path | None = None, also: Sequence[Path] = ()) -> Library:
    """Returns a temporary copy of a folder's library, which is empty if it has none.

    `also` has more folders whose libraries are merged in.
    """
    found = _existing(folder, work_dir)
    root = found.root if found else folder
    named = [Location(root, path) for path in (work_dir, *also) if path]
    places = [place for place in dict.fromkeys([found, *named]) if place and place.file.exists()]
    library = _copy_of(places[0]) if places else Library(Location.inside(root))
    for place in places[1:]:
        merge(library, place)
    if not (found and found.file.exists() and not is_earlier_format(found)):
        _keep_earlier_writer(library, [root])
    return library


def open_library(folder: Path, work_dir: Path | None = None, also: Sequence[Path] = ()) -> Library:
    """Opens a folder's library to write to, and makes one if it has none.

    `work_dir` moves it there. An experiment's work folder holds it only if the photos' cannot.
    """
    found = _existing(folder, work_dir)
    location = found or Location.inside(folder)
    if work_dir and not _stays_with_photos(location, work_dir):
        location = Location(location.root, work_dir)
    if obstacle := _obstacle(location.folder):
        raise InputError(
            f"The library cannot be kept in {location.folder}: {obstacle}. Name a folder on a "
            "local disk with --work_dir."
        )
    lock = location.folder / "experiment.lock"  # Retraining is an experiment in this folder.
    if location.folder.name == FOLDER or location.file.exists():
        location.folder.mkdir(exist_ok=True)
        lock.open("ab").close()
    elif not lock.exists():
        with locks.claim(location.folder, "experiment"):  # It refuses one that has other files.
            pass
    with taking_turns(location.folder / ".library.lock"):
        if is_new := not location.file.exists() or is_earlier_format(location):
            _create(location)
        library = Library(location, location.file)
        library.upgrade()
        _require_one_root(library)
        named = [Location(location.root, path) for path in (work_dir, *also) if path]
        for place in dict.fromkeys([found, *named]):
            if place and place.file.exists() and not place.file.samefile(location.file):
                merge(library, place)
        if is_new:
            _keep_earlier_writer(library, _folders_in(location.root))
        point_to(location)
    return library


def _keep_earlier_writer(library: Library, folders: Iterable[Path]) -> None:
    """Captions that were exported before there was a describer are not replaced unasked."""
    remembered = choices.remembered(library)
    if "fast" not in remembered and any((each / EARLIER_RECORD).exists() for each in folders):
        choices.remember(library, remembered | {"fast": True})
        message = (
            "An earlier release exported captions in %s, so the small model still writes there. "
            "Export or review once with --nofast for the describer's."
        )
        logging.log_first_n(logging.INFO, message, 1, library.root)


def _folders_in(folder: Path) -> Iterator[Path]:
    """Yields the folder and all below it that are not hidden."""
    for parent, names, _ in os.walk(folder):
        names[:] = sorted(name for name in names if not name.startswith("."))
        yield Path(parent)


def gather(library: Library, folder: Path, given: choices.Choices) -> None:
    """Merges in the libraries of the folders inside one, which then have none of their own.

    A library is captioned in one way. So if theirs differ, `given` must settle it.
    """
    _, *below = _folders_in(folder)
    inner = list(filter(None, map(library_of, below)))
    for location in inner:
        require_present(location)
        ours, theirs = (choices.in_effect(each, given) for each in (library, _copy_of(location)))
        if differing := sorted(
            n for n in ours.keys() | theirs.keys() if ours.get(n) != theirs.get(n)
        ):
            raise InputError(
                f"{location.root} is captioned with another --{differing[0]} than {folder}, whose "
                "library it is to join. Choose for them all with that flag, or start afresh with "
                "--model_dir, which may be builtin."
            )
    for location in inner:
        with in_use(location, alone=True):
            if not location.file.samefile(library.location.file):
                merge(library, location)
            retire(location.root)


def in_use(location: Location, alone: bool = False) -> contextlib.AbstractContextManager[Any]:
    """The app holds this while it runs, so that its library is not taken from under it."""
    if not os.access(location.folder, os.W_OK):
        return contextlib.nullcontext()
    target = f"the library of {location.root}, which sglstm-review may have open"
    return locks.locked(location.folder / ".use.lock", target, shared=not alone)


def merge(library: Library, other: Location) -> None:
    """Adds another library's history and records to this one's. Its file is left as it is."""
    mark, stamp = f"merged {hashing.digest(str(other.file))}", file_stamp(other.file)
    if library.setting(mark) == stamp:
        return
    source = _copy_of(other)
    with library.writing():
        outranking = list(_outranking(library, source))
        before = library.query("select count(*) from history")
        for row in source.query("select * from history"):
            library.query(
                "insert into history values (?, ?, ?, ?, ?) on conflict (step) do update "
                "set state = excluded.state, changed = excluded.changed "
                "where excluded.changed > changed",
                *row,
            )
        for table in (*history.TABLES, "learned_names"):
            library.insert(table, source.tables.execute(f"select * from {table}"))
        _merge_records(library, source)
        history.settle(library, (photo for [photo] in source.query("select id from photos")))
        rows = [row for row in outranking if library.decision_of(row[0])[:2] != row[1:3]]
        history.add_step(library, "Merged two libraries", state="outside", captions=rows)
        if source.root == library.root and not choices.remembered(library):
            choices.remember(library, choices.remembered(source))
        library.set_setting(
            "exports", source.setting("exports", {}) | library.setting("exports", {})
        )
        prefixes = {*source.setting("prefixes", []), *library.setting("prefixes", [])}
        library.set_setting("prefixes", sorted(prefixes))
        library.set_setting(mark, stamp)
        if not library.is_copy and before != library.query("select count(*) from history"):
            logging.info("The edits in %s are now in %s.", other.file, library.location.file)


def _outranking(one: Library, other: Library) -> Iterator[tuple[Any, ...]]:
    """The higher of two decisions about a photo, where neither library knew of the other's."""
    latest = """select step from captions join steps_in_force using (step)
        where photo = ? order by time desc"""
    for [photo] in other.query("select photo from decided where source is not null"):
        pairs = ((one, other), (other, one))
        steps = [(knower, row[0]) for own, knower in pairs for row in own.query(latest, photo)[:1]]
        if len(steps) == 2 and not any(
            k.query("select 1 from history where step = ?", s) for k, s in steps
        ):
            low, high = sorted(
                (each.decision_of(photo) for each in (one, other)), key=lambda d: RANKS[d.source]
            )
            if RANKS[low.source] < RANKS[high.source]:
                yield photo, *high[:4]


def _merge_records(library: Library, source: Library) -> None:
    """Their paths are from each library's own root. What the other last saw of a sidecar stands."""

    def here(name: bytes) -> bytes:
        return library.name_of(source.path_of(name))

    photos, files, exports = (
        source.tables.execute(f"select * from {t}") for t in ("photos", "files", "exports")
    )
    library.insert("photos", ((photo, here(name), *rest) for photo, name, *rest in photos))
    library.insert("files", ((None, here(name), *rest) for _, name, *rest in files))
    for place, field, *rest, is_current in exports:
        if is_current:
            query = "update exports set current = 0 where place = ? and field = ?"
            library.query(query, here(place), field)
        row = (here(place), field, *rest, is_current)
        library.insert("exports", [row], "replace" if is_current else "ignore")
    library.query("update files set sidecars_stamp = '?'")  # So they are all looked at again.


def _require_one_root(library: Library) -> None:
    """A copy of the photo folder points here too, and its old sidecars would undo edits."""
    stored = library.setting("root")
    first = decode_path(stored, library.location.folder) if stored else library.root
    is_other = first.exists() and not (
        first.is_relative_to(library.root) or first.samefile(library.root)
    )
    if (
        is_other
        and (own := library_of(first))
        and own.file.exists()
        and own.file.samefile(library.location.file)
    ):
        raise InputError(
            f"{library.location.file} is the library of {first}. Give {library.root} one of its "
            "own with another --work_dir."
        )
    library.set_setting("root", encode_path(library.root, library.location.folder))


def is_earlier_format(location: Location) -> bool:
    """True if an earlier release's file is there."""
    return location.file.exists() and _version(location) < FIRST_VERSION


def earlier_review_beside(model_dir: Path, folder: Path) -> list[Path]:
    """Returns a model's work folder, if an earlier release kept its edits of these photos there."""
    location = Location(folder, model_dir.parent.parent)
    if not is_earlier_format(location):
        return []
    recorded = migration.recorded_root(location.file) or folder
    if recorded.exists():
        are_related = folder.is_relative_to(recorded) or recorded.is_relative_to(folder)
    else:
        are_related = recorded.name in folder.parts
    return [location.folder] if are_related else []


def _existing(folder: Path, work_dir: Path | None) -> Location | None:
    found = find_library(folder)
    if found and not (work_dir and (work_dir / FILE).exists()):
        require_present(found)
    return found


def _stays_with_photos(location: Location, work_dir: Path) -> bool:
    if not is_experiment(work_dir) or location.root.is_relative_to(work_dir):
        return False  # Photos that an experiment has unpacked go when its data folder does.
    there = Location(location.root, work_dir)
    is_there = there.file.exists() and not is_earlier_format(there)
    has_moved = location.folder.name != FOLDER and not location.file.exists()
    return not (is_there and has_moved) and not _obstacle(location.folder)


def _obstacle(folder: Path) -> str:
    """Why SQLite cannot work there, or "". A network share may take files and yet not lock them."""
    place = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        with (
            tempfile.NamedTemporaryFile(dir=place, prefix=".", suffix=atomic.PARTIAL) as trial,
            contextlib.closing(sqlite3.connect(trial.name, timeout=0)) as tables,
        ):
            tables.execute("begin exclusive")
    except OSError as error:
        return str(error.strerror).lower()
    except sqlite3.Error as error:
        return f"SQLite cannot lock a file there ({error})"
    is_fixed = (folder / FILE).exists() and not os.access(folder / FILE, os.W_OK)
    return f"{FILE} is read-only" if is_fixed else ""


def _version(location: Location) -> int:
    path = location.file
    with path.open("rb") as file:
        header = file.read(100)
    if not header.startswith(b"SQLite format 3\0"):
        raise InputError(
            f"{path} is {'damaged' if header else 'empty'}, so the edits that it held are not "
            "there. Restore it from a backup, or delete it to go on without them."
        )
    if (version := int.from_bytes(header[60:64])) > VERSION:
        raise InputError(f"{path} was written by a later tf_sglstm. Upgrade tf_sglstm.")
    return version


def _copy_of(location: Location) -> Library:
    copy = Library(location)
    if _version(location) < FIRST_VERSION:
        migration.read_earlier(location, copy)
    else:
        stored = Library(location, location.file)
        with stored.explaining(), contextlib.closing(stored.tables) as tables:
            tables.execute("begin")
            tables.execute("select 1 from settings")  # It waits for a writer, but not for ever.
            tables.backup(copy.tables)
        copy.upgrade()
    copy.set_setting("exists", True)
    return copy


def _create(location: Location) -> None:
    """An earlier format's file is converted, and stays beside the new one."""
    with atomic.replacing(location.file) as temporary:
        with contextlib.closing(sqlite3.connect(temporary)) as tables:
            if location.file.exists():
                _copy_of(location).tables.backup(tables)
                shutil.copy2(location.file, location.folder / f"{FILE}.before-0.4")
            else:
                tables.executescript(f"begin; {SCHEMA} commit;")
        (location.folder / INDEX).unlink(missing_ok=True)
