"""Joins files that name the same photos in different ways."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tf_sglstm.corpus.annotation import scalar
from tf_sglstm.corpus.locate import name_key
from tf_sglstm.corpus.photo import coco_id
from tf_sglstm.corpus.readers import read_annotations
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.errors import InputError


class PhotoIndex:
    """Finds what is known of a photo by its path, file name or id, as a number or as text."""

    def __init__(self, source: object) -> None:
        self.source = source
        self._names: dict[str, list[int]] = {}
        self._values: list[Any] = []

    def add(self, name: str, image_id: object, value: Any) -> None:
        for alias in _aliases(name, image_id):
            self._names.setdefault(alias, []).append(len(self._values))
        self._values.append(value)

    def __len__(self) -> int:
        return len(self._values)

    def get(self, name: str, image_id: object = None) -> Any:
        found = [self._names[a] for a in _aliases(name, image_id) if a in self._names]
        if found and all(len(places) > 1 for places in found):
            raise InputError(f"{self.source}: several photos go by the name {name or image_id}.")
        return next((self._values[places[0]] for places in found if len(places) == 1), None)

    def require(self, row: Mapping[str, Any], what: str) -> Any:
        value = self.get(str(row.get("file_name") or ""), row["image_id"])
        if value is None:
            raise InputError(f"{self.source} has no {what} for the photo {row['image_id']}.")
        return value


def _aliases(name: str, image_id: object) -> list[str]:
    name = name.replace("\\", "/")
    known = [name, scalar(image_id, name, "image_id"), str(coco_id(name))]
    return list(dict.fromkeys(filter(None, [*known, *map(name_key, known)])))


def read_references(path: Path, settings: ReadSettings) -> PhotoIndex:
    """Each photo's texts, from a file in any annotation format."""
    texts: dict[tuple[str, int | None], list[str]] = {}
    for row in read_annotations(path, settings):
        if row.text:
            texts.setdefault((row.image, row.image_id), []).append(row.text)
    index = PhotoIndex(path)
    for (name, image_id), references in texts.items():
        index.add(name, image_id, references)
    return index


def index_rows(rows: list[dict[str, Any]], source: object) -> PhotoIndex:
    index = PhotoIndex(source)
    for row in rows:
        index.add(str(row.get("file_name") or ""), row["image_id"], row)
    return index
