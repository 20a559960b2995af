"""Turns annotation files into photos with cleaned text, and accounts for every row."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm.corpus.annotation import Annotation, TextOptional
from tf_sglstm.corpus.locate import Locator
from tf_sglstm.corpus.photo import Description, Photo
from tf_sglstm.corpus.readers import read_annotations
from tf_sglstm.corpus.settings import ReadSettings, SourceSettings
from tf_sglstm.errors import InputError
from tf_sglstm.text import cleaning, tokens
from tf_sglstm.text.settings import TextSettings

CORRECTION_WEIGHT = 3  # A person's caption counts as this many descriptions.


@dataclass
class Collection:
    root: Path
    strict: bool
    photos: dict[str, Photo] = field(default_factory=dict)
    rows: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # rows, by cause
    skipped: list[dict[str, str]] = field(default_factory=list)

    def drop(self, image: str, place: str, cause: str, detail: str = "", rows: int = 1) -> None:
        self.dropped[cause] += rows
        self.skipped.append({"image": image, "place": place, "cause": cause, "detail": detail})

    def add_corrections(self, captions: Mapping[str, str]) -> None:
        for name, caption in captions.items():
            if (description := describe(caption, clean=False)) and (self.root / name).is_file():
                own = dataclasses.replace(description, original="")
                self.photos.setdefault(name, Photo(name)).descriptions += [own] * CORRECTION_WEIGHT

    def drop_photo(self, name: str, cause: str, detail: str) -> None:
        if self.strict and cause == "broken photo":
            raise InputError(f"{self.root / name}: {detail}. Without --strict it is skipped.")
        photo = self.photos.pop(name)
        self.drop(name, str(self.root / name), cause, detail, len(photo.descriptions))


def sources(source: SourceSettings) -> list[tuple[Path, str]]:
    """Each annotation file with the split that it stands for, if any."""
    if not source.annotations:
        raise InputError("--annotations is required.")
    lists = {"": source.annotations, "val": source.val_annotations, "test": source.test_annotations}
    return [(Path(name), split) for split, names in lists.items() for name in names]


def photo_root(source: SourceSettings) -> Path:
    first = sources(source)[0][0]
    root = Path(source.vf_dir or source.image_dir or (first if first.is_dir() else first.parent))
    if (source.vf_dir or source.image_dir) and not root.is_dir():
        raise InputError(f"--{'vf_dir' if source.vf_dir else 'image_dir'}={root} is not a folder.")
    return root


def describe(original: str, clean: bool) -> Description | None:
    text = cleaning.clean(original) if clean else " ".join(original.split())
    found = tokens.tokenize(text)
    return Description(original, text, " ".join(found)) if tokens.count_words(found) else None


def read_collection(
    source: SourceSettings, reading: ReadSettings, text: TextSettings, need_photos: bool = True
) -> Collection:
    collection = Collection(photo_root(source), source.strict)
    rows = list(_rows(source, reading))
    collection.rows = len(rows)
    names = _locate(rows, source, collection.root, need_photos)
    described = functools.lru_cache(maxsize=10_000)(describe)  # Albums repeat their text.
    for row, split in rows:
        name = names.get(row.image)
        if not name:
            collection.drop("", row.place, "no photo named")
        elif isinstance(name, InputError):
            cause, _, detail = str(name).partition(": ")
            if source.strict:
                raise InputError(f"{row.place}: {detail}. Without --strict it is skipped.")
            collection.drop(row.image, row.place, cause.replace("missing", "missing photo"), detail)
        else:
            photo = collection.photos.setdefault(name, Photo(name))
            _merge(photo, row, split)
            if row.rejected:
                collection.drop(name, row.place, "keep is false", row.text[:200])
            elif len(row.text) > cleaning.MAX_CHARACTERS:
                detail = f"more than {cleaning.MAX_CHARACTERS:,} characters"
                collection.drop(name, row.place, "text too long", detail)
            elif description := described(row.text, text.clean):
                photo.descriptions.append(description)
            else:
                cause = "nothing left after cleaning" if row.text else "no text"
                collection.drop(name, row.place, cause, row.text[:200])
    # Test photos may lack references: they are still to be captioned.
    photos = collection.photos.items()
    collection.photos = {n: p for n, p in photos if p.descriptions or p.split == "test"}
    return collection


def _rows(source: SourceSettings, reading: ReadSettings) -> Iterator[tuple[Annotation, str]]:
    for path, split in sources(source):
        settings = TextOptional(**vars(reading)) if split == "test" else reading
        for row in read_annotations(path, settings):
            yield row, split or row.split


def _locate(
    rows: Iterable[tuple[Annotation, str]], source: SourceSettings, root: Path, need_photos: bool
) -> dict[str, Any]:
    """From each name in the annotations to its file, or to the reason that there is none."""
    locator = Locator(root, feature_files=bool(source.vf_dir))
    names: dict[str, Any] = dict.fromkeys(row.image for row, _ in rows if row.image)
    for name in names:
        try:
            names[name] = locator.find(name)
        except InputError as error:
            names[name] = error.with_traceback(None)
    missing = [name for name, found in names.items() if isinstance(found, InputError)]
    if 2 * len(missing) > len(names):
        message = (
            f"{len(missing):,} of the {len(names):,} photos were not found. For {missing[0]!r} "
            f"the path tried was {root / locator.tried(missing[0])}. "
            f"Check --{'vf_dir' if source.vf_dir else 'image_dir'}."
        )
        if len(missing) < len(names):
            logging.warning(message)
        elif need_photos or source.image_dir or source.vf_dir:
            raise InputError(message)
        else:
            logging.warning("No --image_dir, so only the text is looked at.")
            return {name: name for name in names}
    return names


def _merge(photo: Photo, row: Annotation, split: str) -> None:
    if split and photo.split not in ("", split):
        raise InputError(
            f"{row.place}: {row.image} is in the {split} split here and in the {photo.split} "
            "split earlier. A photo can be in only one."
        )
    photo.split = photo.split or split
    photo.tags = tuple(dict.fromkeys(photo.tags + row.tags))
    photo.owner = photo.owner or row.owner
    photo.license = photo.license or row.license
    photo.url = photo.url or row.url
    photo.image_id = row.image_id if photo.image_id is None else photo.image_id
