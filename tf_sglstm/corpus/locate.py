"""Finds the photos in a folder, and the one that an annotation means by a name."""

import functools
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from tf_sglstm.corpus.annotation import PHOTO_SUFFIXES
from tf_sglstm.errors import InputError


def name_key(name: str, suffixes: tuple[str, ...] = PHOTO_SUFFIXES) -> str:
    """A name without its extension, its case, or the way that a system spells accents."""
    name = unicodedata.normalize("NFC", name.replace("\\", "/")).lower()
    return name.rpartition(".")[0] if name.endswith(suffixes) else name


def find_photos(folder: Path, suffixes: tuple[str, ...] = PHOTO_SUFFIXES) -> Iterator[Path]:
    """The photos below a folder in a fixed order, without hidden files and system litter."""
    seen = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(root)) in seen:  # a link back up
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX", "@eaDir")))
        for name in sorted(names):
            if not name.startswith(".") and name.lower().endswith(suffixes):
                yield Path(root, name)


class Locator:
    """Tries the name as given, then the one file below `root` whose path ends the same way."""

    def __init__(self, root: Path, feature_files: bool = False) -> None:
        self.root = root
        self.feature_files = feature_files

    def tried(self, name: str) -> str:
        name = name.replace("\\", "/")
        if self.feature_files:
            name = name[: len(name_key(name))] if name.isascii() else os.path.splitext(name)[0]
            name += ".txt"
        return os.path.normpath(name)

    def find(self, name: str) -> str:
        """The file's path from the root."""
        tried = self.tried(name)
        if os.path.isfile(os.path.join(self.root, tried)):
            inside = os.path.isabs(tried) and Path(tried).is_relative_to(self.root.absolute())
            return os.path.relpath(tried, self.root) if inside else tried
        parts = name_key(os.path.normpath(name.replace("\\", "/"))).split("/")
        matches = [
            (path, key)
            for path, key in self._by_stem.get(parts[-1].lstrip("0"), [])
            if key[-len(parts) : -1] == parts[-len(key) : -1]
            and (key[-1] == parts[-1] or key[-1].isdecimal())  # Spreadsheets drop leading zeros.
        ]
        suffix = os.path.splitext(tried)[1].lower()
        for better in (lambda m: m[1] == parts, lambda m: m[0].lower().endswith(suffix)):
            matches = list(filter(better, matches)) or matches
        if len(matches) > 1:
            raise InputError(f"ambiguous name: {matches[0][0]} or {matches[1][0]}")
        if not matches:
            raise InputError(f"missing: no file {self.root / tried}")
        return matches[0][0]

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, list[str]]]]:
        suffixes = (".txt",) if self.feature_files else PHOTO_SUFFIXES
        index: dict[str, list[tuple[str, list[str]]]] = {}
        for file in find_photos(self.root, suffixes):
            path = file.relative_to(self.root).as_posix()
            key = name_key(path, suffixes).split("/")
            index.setdefault(key[-1].lstrip("0"), []).append((path, key))
        return index
