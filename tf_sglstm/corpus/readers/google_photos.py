"""Google Takeout's photos, each with a JSON file whose name may be cut short."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tf_sglstm.corpus.annotation import BAD_SIDECAR, PHOTO_SUFFIXES, Annotation, is_photo_name
from tf_sglstm.corpus.cells import scalar
from tf_sglstm.corpus.readers.source import Source
from tf_sglstm.errors import InputError
from tf_sglstm.storage import parsing

LONGEST_STEM = 46  # Takeout cuts longer names at about this many characters.


def _is_photos_json(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"photoTakenTime"' in file.read(2**16)


def recognises(source: Source) -> bool:
    return source.path.is_dir() and any(map(_is_photos_json, source.files_ending(".json")[:50]))


def read(source: Source) -> Iterator[Annotation]:
    source.use("each photo's JSON: title, description and url")
    photos: dict[Path, set[str]] = defaultdict(set)
    for photo in source.files_ending(*PHOTO_SUFFIXES):
        photos[photo.parent].add(photo.name)
    for path in source.files_ending(".json"):
        place = str(path)
        try:
            row = parsing.read_json(path)
            if not isinstance(row, dict) or "photoTakenTime" not in row:
                source.leave(path.name)
                continue
            title, text, url = (
                scalar(row.get(k), place, k) for k in ("title", "description", "url")
            )
        except InputError as error:
            yield Annotation("", "", place, dropped=BAD_SIDECAR, detail=str(error))
            continue
        name = _photo_of(path, title, photos[path.parent])
        image = (path.parent / name).relative_to(source.path).as_posix()
        dropped = "" if is_photo_name(name) else "not a photo"
        yield Annotation(image, text, place, url=url, dropped=dropped, exact=True)


def _photo_of(path: Path, title: str, names: set[str]) -> str:
    """The second IMG.JPG of a folder is IMG(1).JPG, and its JSON is IMG.JPG(1).json."""
    stem, suffix = os.path.splitext(re.sub(r"[/\\]", "_", title))
    copy = re.search(r"\(\d+\)$", path.stem)
    number = copy[0] if copy else ""
    own = re.sub(r"\.s[a-z-]*$", "", path.stem.removesuffix(number))  # .supplemental-metadata
    stems = [
        stem,
        os.path.splitext(own)[0],
        *(stem[:n] for n in range(LONGEST_STEM, LONGEST_STEM + 3)),
    ]
    options = [f"{each}{number}{suffix}" for each in stems] + [f"{stem}{number}-edited{suffix}"]
    if number and stem.endswith(number):  # The number is the title's own.
        options.append(stem + suffix)
    return next(filter(names.__contains__, options), options[0])
