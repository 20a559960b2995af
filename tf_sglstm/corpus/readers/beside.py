"""Finds the file that stands beside a photo, and keeps count of those that are never asked for."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tf_sglstm.corpus.annotation import is_photo_name
from tf_sglstm.corpus.readers.source import Source


class Sidecars:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._unused = {path for path in source.files if not is_photo_name(path.name)}
        # The ending may be in any case.
        self._files = {str(path.with_suffix(path.suffix.lower())): path for path in self._unused}

    def find_all(self, photo: Path, endings: Sequence[str]) -> list[Path]:
        """a.jpg.txt before a.txt, which a.png might share."""
        names = (f"{base}{e.lower()}" for e in endings for base in (photo, photo.with_suffix("")))
        found = [self._files[name] for name in names if name in self._files]
        self._unused.difference_update(found)
        return found

    def note_unused(self) -> None:
        by_ending = defaultdict(list)
        for path in sorted(self._unused):
            by_ending[path.suffix.lower()].append(path)
        for ending, (first, *others) in by_ending.items():
            name = first.relative_to(self._source.path)
            self._source.leave(
                f"{len(others) + 1:,} {ending} files, such as {name}" if others else str(name)
            )
