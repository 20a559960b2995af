"""The libraries of whichever photos a command or a program names, each opened once."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from absl import logging

from tf_sglstm.errors import InputError
from tf_sglstm.library import migration, opening
from tf_sglstm.library.database import Library
from tf_sglstm.photos.library_location import (
    FILE,
    FOLDER,
    Location,
    find_library,
    with_links_followed,
)
from tf_sglstm.storage.cache import file_stamp

MOST_OPEN = 16
ANYWHERE = Path("/")  # the root of the empty copy that photos with no library share


class Libraries:
    """Unless it `writes`, it opens copies, and leaves no trace beside the photos."""

    def __init__(
        self,
        work_dir: str | os.PathLike[str] | None = None,
        model_dir: str | os.PathLike[str] | None = None,
        writes: bool = False,
        roots: Sequence[Path] = (),
    ) -> None:
        """`roots` are the folders to make a library in, for photos that have none.

        `model_dir` is only where an earlier release may have left edits.
        """
        self._work_dir = Path(os.path.abspath(work_dir)) if work_dir else None
        self._model_dir = Path(os.path.abspath(model_dir)) if model_dir else None
        self._writes, self._roots = writes, set(map(with_links_followed, roots))
        named = None if writes else self._work_dir
        if named and not ((named / FILE).exists() or opening.is_experiment(named)):
            raise InputError(f"--work_dir={work_dir} has no edits: it has no {FILE}.")
        self._open: dict[
            Path, tuple[dict[Path, str], Library]
        ] = {}  # by root, with its files' stamps
        self.look_again()

    def look_again(self) -> None:
        """Forgets where the libraries are, and any copy that now differs from its library."""
        self._absolute = functools.lru_cache(1000)(with_links_followed)
        self.of = functools.lru_cache(MOST_OPEN)(self._library_of)
        self._open = (
            self._open
            if self._writes
            else {
                root: (stamps, library)
                for root, (stamps, library) in self._open.items()
                if all(file_stamp(path) == stamp for path, stamp in stamps.items())
                and find_library(root) in (None, library.location)
                and not library.taken_in
            }
        )

    def unopened(self) -> "Libraries":
        """Returns the same for another thread."""
        return Libraries(self._work_dir, self._model_dir, self._writes, list(self._roots))

    def opened(self) -> list[Library]:
        """Returns those that are open now."""
        return [library for _, library in self._open.values()]

    def absolute(self, photo: Path) -> Path:
        """Returns the path by which a photo's library knows it."""
        return self._absolute(photo.parent) / photo.name

    def _library_of(self, photo_folder: Path | None) -> Library:
        folder = self._absolute(photo_folder) if photo_folder else ANYWHERE
        found, named = find_library(folder), self._work_dir
        also = []
        if self._model_dir and not named:
            also = opening.earlier_review_beside(self._model_dir, folder)
        if found:
            root = found.root
        elif self._writes:
            root = next(
                (up for up in (*reversed(folder.parents), folder) if up in self._roots), folder
            )
        else:
            root = self._root_without_pointer(folder, [named] if named else also)
        if root not in self._open:
            files = [
                each / FILE
                for each in (found.folder if found else root / FOLDER, named, *also)
                if each
            ]
            stamps = {path: file_stamp(path) for path in files}
            library = (opening.open_library if self._writes else opening.open_copy)(
                root, named, also
            )
            if library.query("select 1 from steps_in_force limit 1"):
                logging.info(
                    "A person's edits in %s replace the model's captions.", library.location.folder
                )
            self._open = dict(list(self._open.items())[-MOST_OPEN:]) | {root: (stamps, library)}
        return self._open[root][1]

    @staticmethod
    def _root_without_pointer(folder: Path, work_dirs: list[Path]) -> Path:
        """An earlier format names its photos from a folder, which may have moved since."""
        for work_dir in work_dirs:
            if opening.is_earlier_format(Location(folder, work_dir)):
                name = (migration.recorded_root(work_dir / FILE) or folder).name
                return next((up for up in (folder, *folder.parents) if up.name == name), folder)
        return ANYWHERE
