"""The tags of a data folder's training photos."""

import dataclasses
from pathlib import Path

from absl import logging

from tf_sglstm.corpus.annotation import TextOptional
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.corpus.readers import read_annotations
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.photo_index import PhotoIndex
from tf_sglstm.text.wordnet import FUNCTION_WORDS


def content_words(photo: Photo) -> tuple[str, ...]:
    tokens = (token for description in photo.descriptions for token in description.tokens)
    return tuple(dict.fromkeys(t for t in tokens if t.isalpha() and t not in FUNCTION_WORDS))


def tagged_photos(data: DataFolder, tags_file: str, reading: ReadSettings) -> list[Photo]:
    """Only training photos, so that held-out ones tell a detector nothing. Text is left out."""
    joined = read_tags(Path(tags_file), reading) if tags_file else None
    from_text = not joined and not any(photo.tags for photo in data.photos("train"))
    if from_text:
        logging.info("%s has no tags, so the content words of its training text serve.", data.path)
    photos = {}
    for photo in data.photos("train"):
        if from_text:
            photo.tags = content_words(photo)
        elif joined and (row := joined.get(photo.name, photo.image_id)):
            photo.tags, photo.owner = row.tags or photo.tags, row.owner or photo.owner
        if photo.tags:
            photos[photo.key] = dataclasses.replace(photo, descriptions=[])
    if not photos:
        raise InputError(f"{tags_file or data.path} has tags for none of the training photos.")
    return list(photos.values())


def read_tags(path: Path, reading: ReadSettings) -> PhotoIndex:
    merged: dict[str, Photo] = {}
    for row in read_annotations(path, TextOptional(**vars(reading))):
        photo = merged.setdefault(row.image, Photo(row.image, image_id=row.image_id))
        photo.tags = tuple(dict.fromkeys([*photo.tags, *map(str.lower, row.tags)]))
        photo.owner = photo.owner or row.owner
    if not any(photo.tags for photo in merged.values()):
        raise InputError(f"--tags={path} has no tags. It needs a column named tags or keywords.")
    index = PhotoIndex(path)
    for photo in merged.values():
        index.add(photo.name, photo.image_id, photo)
    return index
