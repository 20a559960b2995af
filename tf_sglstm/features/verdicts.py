"""Reads sglstm-audit's verdicts, and applies them to a data folder's photos."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from absl import logging

from tf_sglstm import files
from tf_sglstm.corpus.photo import Description, Photo
from tf_sglstm.corpus.tokens import tokenize
from tf_sglstm.errors import InputError
from tf_sglstm.features.data_folder import DataFolder


class Verdicts:
    """Rows of sglstm-audit's output: whether to keep a description, and which of its sentences."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._kept: dict[tuple[str, str], list[str]] = {}
        for path in map(Path, paths):
            if not (rows := files.parse_json_rows(files.read_text(path), path)):
                raise InputError(f"{path} holds no verdicts.")
            for place, row in rows:
                self._add(row, place)

    def _add(self, row: object, place: str) -> None:
        match row:
            case {"image": str(image), "description": str(text), "keep": bool(keep)}:
                parts = row.get("sentences") or [text]  # type: ignore[attr-defined]
                if isinstance(parts, list) and all(isinstance(part, str) for part in parts):
                    self._kept[image, text] = parts if keep else []
                    return
        raise InputError(f"{place}: expected image, description, and keep as true or false.")

    def require_match(self, data: DataFolder) -> None:
        pairs = ((p.name, d.text) for p in data.photos() for d in p.descriptions)
        found = len(self._kept.keys() & pairs) if self._kept else 0
        if self._kept and not found:
            raise InputError(f"No row of --verdicts names a photo and description in {data.path}.")
        if found < len(self._kept):
            logging.warning("%d verdicts match nothing in %s.", len(self._kept) - found, data.path)

    def kept(self, photo: Photo, description: Description) -> list[str] | None:
        """The sentences to train on, or None where there is no verdict."""
        return self._kept.get((photo.name, description.text))

    def apply(self, photo: Photo) -> Photo:
        """A description without a verdict stays."""
        descriptions = []
        for old in photo.descriptions:
            for text in self._kept.get((photo.name, old.text), [old.text]):
                spaced = old.spaced if text == old.text else " ".join(tokenize(text))
                descriptions += [Description(old.original, text, spaced)] if spaced else []
        return dataclasses.replace(photo, descriptions=descriptions)
