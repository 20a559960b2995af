"""Finds the photo that an annotation means by a name."""

import functools
import os
import posixpath
import re
import unicodedata
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import unquote

from tf_sglstm.corpus.annotation import PHOTO_SUFFIXES, is_photo_name
from tf_sglstm.corpus.folders import find_photos
from tf_sglstm.errors import InputError, shown
from tf_sglstm.storage.scratch import DiskGroups

MISSING, AMBIGUOUS, OUTSIDE = "missing photo", "ambiguous name", "outside the photo folder"
LONGEST_NAME = 4096
Value = TypeVar("Value")


def name_key(name: str, suffixes: tuple[str, ...] = PHOTO_SUFFIXES) -> str:
    """A name without its extension, its case, or the way that a system spells accents."""
    name = unicodedata.normalize("NFC", name.replace("\\", "/")).lower()
    return name.rpartition(".")[0] if name.endswith(suffixes) else name


def path_parts(name: str, suffixes: tuple[str, ...] = PHOTO_SUFFIXES) -> tuple[str, ...]:
    """A name's folders and stem, as they are compared. Spreadsheets drop leading zeros."""
    *folders, stem = name_key(posixpath.normpath(name.replace("\\", "/")), suffixes).split("/")
    return (*folders, stem.lstrip("0") if stem.isdecimal() else stem)


class PathIndex(Generic[Value]):
    """Finds values by a path, of which either side may have left out the first folders."""

    def __init__(self) -> None:
        self._by_ending = DiskGroups[tuple[str, ...], Value]()
        self._by_whole = DiskGroups[tuple[str, ...], Value]()

    def add(self, parts: tuple[str, ...], value: Value) -> None:
        self._by_whole.add(parts, value)
        for start in range(len(parts)):
            self._by_ending.add(parts[start:], value)

    def find(self, parts: tuple[str, ...]) -> list[Value]:
        """The best matches: the same path, else longer ones, else the longest shorter one."""
        shorter = (self._by_whole.get(parts[start:]) for start in range(1, len(parts)))
        return (
            self._by_whole.get(parts)
            or self._by_ending.get(parts)
            or next(filter(None, shorter), [])
        )

    def named(self, parts: tuple[str, ...]) -> list[Value]:
        """All that have this stem, in any folder."""
        return self._by_ending.get(parts[-1:])


def closest(name: str, paths: list[str]) -> list[str]:
    """Among paths with the same parts, those that also agree in zeros and in their extension."""
    stem, suffix = name_key(name).rpartition("/")[2], os.path.splitext(name)[1].lower()
    paths = [path for path in paths if name_key(path).rpartition("/")[2] == stem] or paths
    return [path for path in paths if path.lower().endswith(suffix)] or paths


class NotFound(InputError):
    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(f"{cause}: {detail}")
        self.cause, self.detail = cause, detail

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return NotFound, (self.cause, self.detail)


class Locator:
    """Tries the name as given, then the one file below `root` whose path ends the same way."""

    def __init__(self, root: Path, feature_files: bool = False) -> None:
        self.root = root
        self.feature_files = feature_files

    def tried(self, name: str) -> str:
        name = without_query(name).replace("\\", "/")
        if self.feature_files:
            name = name[: len(name_key(name))] if name.isascii() else os.path.splitext(name)[0]
            name += ".txt"
        return os.path.normpath(name)

    def find(self, name: str, exact: bool = False) -> str:
        """The file's path from the root."""
        if len(name) > LONGEST_NAME:
            raise NotFound(MISSING, f"its name has more than {LONGEST_NAME:,} characters")
        name, tried = without_query(name), self.tried(name)
        path = os.path.abspath(os.path.join(self.root, tried))
        if os.path.isfile(path):
            inside = Path(path).is_relative_to(os.path.abspath(self.root))
            return os.path.relpath(path, os.path.abspath(self.root)) if inside else tried
        matches = [] if exact else closest(name, self._index.find(path_parts(name)))
        matches = [match for match in matches if not self._is_from_another_folder(name, match)]
        if len(matches) > 1:
            raise NotFound(AMBIGUOUS, f"{matches[0]} or {matches[1]}")
        if not matches:
            raise NotFound(MISSING, f"no file {shown(self.root / tried, 400)}")
        return matches[0]

    def _is_from_another_folder(self, name: str, match: str) -> bool:
        """Where there is a folder 2019, a missing 2019/a.jpg is not the a.jpg beside that."""
        folders = name.replace("\\", "/").split("/")[: -len(match.split("/"))]
        return bool(folders) and folders[-1].strip(".") != "" and (self.root / folders[-1]).is_dir()

    def same_named(self, name: str) -> list[str]:
        """The files of this name and extension, in any folder."""
        return closest(name, self._index.named(path_parts(name)))

    @functools.cached_property
    def _index(self) -> PathIndex[str]:
        suffixes = (".txt",) if self.feature_files else PHOTO_SUFFIXES
        index = PathIndex[str]()
        for file in find_photos(self.root, suffixes):
            path = file.relative_to(self.root).as_posix()
            index.add(path_parts(path, suffixes), path)
        return index


def without_query(name: str) -> str:
    """A downloaded photo is named by its URL's path alone."""
    path = re.split("[?#]", name)[0]
    is_url = "://" in name or ("?" in name and is_photo_name(path))
    return unquote(path) if is_url else name


def is_outside(name: str) -> bool:
    """Whether a path from the photo folder leaves it."""
    return os.path.isabs(name) or name.startswith("../")
