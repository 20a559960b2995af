"""Reads sglstm-audit's verdicts, and applies them to a data folder's photos."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm.corpus.photo import Description, Photo
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.errors import InputError
from tf_sglstm.storage import hashing, parsing
from tf_sglstm.storage.scratch import DiskDict
from tf_sglstm.text.tokens import tokenize, worded_sentences

EVERY_PHOTO = "*"


class KeptSentences:
    """Which sentences of each description to train on. Later rows overrule earlier ones.

    A row gives `keep`, and perhaps the `sentences` to keep. Or it names one `sentence`.
    With the image "*" it is an album's: it holds for that description under every photo.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self._whole = DiskDict[tuple[str, str], list[str]]()
        self._single: dict[tuple[str, str], dict[str, bool]] = {}  # A person gives these.
        self._albums: dict[str, list[str]] = {}  # and these
        self._is_empty = not paths
        for path in map(Path, paths):
            place = ""
            for place, row in parsing.read_json_rows(path):
                self._add(row, place)
            if not place:
                raise InputError(f"{path} holds no verdicts.")

    def _add(self, row: Any, place: str) -> None:
        match row:
            case {"image": str(image), "description": str(text), "keep": bool(keep)}:
                if isinstance(sentence := row.get("sentence"), str):
                    self._single.setdefault((image, text), {})[sentence] = keep
                    return
                parts = row.get("sentences") or [text]
                if isinstance(parts, list) and all(isinstance(part, str) for part in parts):
                    if image == EVERY_PHOTO:
                        self._albums[text] = parts if keep else []
                    else:
                        self._whole[image, text] = parts if keep else []
                        self._single.pop((image, text), None)
                    return
        raise InputError(f"{place}: expected image, description, and keep as true or false.")

    def require_match(self, data: DataFolder) -> None:
        if self._is_empty:
            return
        keys = (key for p in data.photos() for key in {(p.name, d.text) for d in p.descriptions})
        found = sum(key in self._single or key in self._whole for key in keys)
        named = len(self._whole) + sum(key not in self._whole for key in self._single)
        if not (found or self._albums):
            raise InputError(f"No row of --verdicts names a photo and description in {data.path}.")
        if missing := named - found:
            logging.warning("%d verdicts match nothing in %s.", missing, data.path)

    def kept(self, photo: Photo, description: Description, otherwise: list[str]) -> list[str]:
        key = (photo.name, description.text)
        kept = self._albums.get(description.text, self._whole.get(key, otherwise))
        if key not in self._single:
            return kept
        was_kept = {sentence for text in kept for sentence in worded_sentences(text)}
        parts = worded_sentences(description.text)
        return [part for part in parts if self._single[key].get(part, part in was_kept)]

    def apply(self, photo: Photo) -> Photo:
        """A description without a verdict stays, and so does a person's correction."""
        if self._is_empty:
            return photo
        descriptions = []
        for old in photo.descriptions:
            for text in [old.text] if old.is_correction else self.kept(photo, old, [old.text]):
                spaced = old.spaced if text == old.text else " ".join(tokenize(text))
                descriptions += [Description(old.original, text, spaced)] if spaced else []
        return dataclasses.replace(photo, descriptions=descriptions)


def kept_sentences(paths: Sequence[str]) -> KeptSentences:
    """Training goes over its photos several times, and reads the verdicts once."""
    return _cached(tuple(paths), tuple(hashing.file_digest(Path(path)) for path in paths))


@functools.lru_cache(maxsize=1)
def _cached(paths: tuple[str, ...], digests: tuple[str, ...]) -> KeptSentences:
    return KeptSentences(paths)
