"""Tells which folders and photos have changed since they were indexed, without opening a file."""

import contextlib
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tf_sglstm.library.database import Library
from tf_sglstm.photos.finding import LITTER, NEVER_ENTERED

NOT_ENTERED = (LITTER, *NEVER_ENTERED.values())
LISTED = b""  # the row of `folders` that has a digest of the files' names


def changed_folders(library: Library, photo_folder: Path, settings: str) -> dict[Path, str]:
    """Returns the new stamp of each folder whose files' names, sizes or times have changed.

    A folder's own time would miss a sidecar that is rewritten in place, so each file is asked.
    With other `settings`, every folder counts as changed.
    """
    stored = dict(library.query("select name, stamp from folders"))
    if stored.get(LISTED) != _listed(library):  # Another command found photos moved or missing.
        stored = {}
    waiting, changed = [photo_folder], {}
    seen = {os.path.realpath(library.location.folder)} - {os.path.realpath(photo_folder)}
    while waiting:
        if (real := os.path.realpath(folder := waiting.pop())) not in seen:
            seen.add(real)
            stamp, inner = _look_at(folder, settings)
            waiting += inner
            if stored.get(library.name_of(folder)) != stamp:
                changed[folder] = stamp
    return changed


def note_as_indexed(library: Library, stamps: Mapping[Path, str]) -> None:
    """Stores what `changed_folders` returned."""
    rows = [(library.name_of(folder), stamp) for folder, stamp in stamps.items()]
    library.insert("folders", [*rows, (LISTED, _listed(library))], "replace")


def known_folders(library: Library) -> list[Path]:
    """Returns the folders that a search has indexed."""
    rows = library.query("select name from folders where name != ?", LISTED)
    return [library.path_of(name) for [name] in rows]


def stamps_with_sidecars(photos: Sequence[Path]) -> Iterator[str]:
    """Yields for each photo a text that changes whenever it does, or a file beside it.

    A sidecar's name is the photo's as far as its first dot, so all such files share one stamp.
    """
    stamps: dict[str, dict[str, str]] = {}
    for folder, _, name in (str(photo).rpartition("/") for photo in photos):
        if folder not in stamps:
            lines = defaultdict(list)
            for line in _files_in(Path(folder or "/"))[0]:
                lines[_first_part(line)].append(line)
            stamps[folder] = {stem: _digest(its_lines) for stem, its_lines in lines.items()}
        yield stamps[folder].get(_first_part(name), "")


def _first_part(name: str) -> str:
    return name.partition(".")[0].partition("/")[0].lower()


def _digest(lines: Sequence[str]) -> str:
    return hashlib.sha256(os.fsencode("/".join(sorted(lines)))).hexdigest()


def _listed(library: Library) -> str:
    [[names]] = library.query("select cast(group_concat(name) as blob) from searchable")
    return hashlib.sha256(names or b"").hexdigest()


def _look_at(folder: Path, settings: str) -> tuple[str, list[Path]]:
    lines, inner = _files_in(folder)
    return _digest([settings, *lines]), sorted(inner)[::-1]


def _files_in(folder: Path) -> tuple[list[str], list[Path]]:
    """A line for each file and folder in it, and the folders to enter."""
    lines, inner = [], []
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        # By a descriptor, so that the system need not follow the whole path for each file.
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        for entry in stack.enter_context(os.scandir(descriptor)):
            try:
                if not entry.is_dir():
                    file = entry.stat()
                    lines.append(
                        f"{entry.name}/{file.st_size + file.st_mtime_ns + file.st_ctime_ns}"
                    )
                elif not any(pattern.fullmatch(entry.name) for pattern in NOT_ENTERED):
                    inner.append(folder / entry.name)
                    lines.append(entry.name)
            except OSError:  # a link that leads nowhere
                continue
    return lines, inner
