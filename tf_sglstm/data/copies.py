"""Keys photos by their content, which finds copies and placeholders."""

import contextlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from absl import logging

from tf_sglstm.corpus.collection import Collection
from tf_sglstm.encoders.photos import load_photo
from tf_sglstm.errors import InputError
from tf_sglstm.parallel import prefetch
from tf_sglstm.storage import atomic, hashing
from tf_sglstm.storage.manifests import read_as

KNOWN_KEYS = "photo_keys.json"  # from each file's stamp to its key


def key_photos(
    collection: Collection, data_dir: Path, look_for_placeholders: bool
) -> dict[str, list[str]]:
    """Keys each photo by its content, and returns the names under each key."""
    known, seen = _known_keys(data_dir / KNOWN_KEYS), {}

    def key_of(name: str) -> str:
        try:
            # No program can set a file's change time back, as it can the time of modification.
            stat = (path := collection.root / name).stat()
            stamp = hashing.digest([name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
            seen[stamp] = known.get(stamp) or hashing.file_digest(path)
        except OSError as error:
            raise InputError(error.strerror) from error
        return seen[stamp]

    names = defaultdict(list)
    for name, key in prefetch(key_of, list(collection.photos)):
        if isinstance(key, InputError):
            collection.drop_photo(name, "broken photo", str(key))
        else:
            collection.photos[name].key = key
            names[key].append(name)
    if seen != known:
        atomic.write_json(data_dir / KNOWN_KEYS, dict(sorted(seen.items())))
    for key, group in list(names.items()):
        if look_for_placeholders and len(group) > 2 and _is_placeholder(collection.root / group[0]):
            for name in names.pop(key):
                collection.drop_photo(name, "placeholder photo", "one near-blank file, many names")
        elif len(group) > 1:
            _keep_in_one_split(collection, group)
    return names


def _known_keys(path: Path) -> dict[str, str]:
    try:
        return read_as(path, dict[str, str]) if path.exists() else {}
    except InputError as error:
        logging.warning("%s Every photo is read again.", error)
        return {}


def _keep_in_one_split(collection: Collection, copies: list[str]) -> None:
    """Copies of one photo follow the first that has a given split, held-out ones before train."""
    photos = [collection.photos[name] for name in copies]
    leader = min(
        photos, key=lambda photo: (photo.drawn, not photo.drawn and photo.split == "train")
    )
    for photo in photos:
        if photo.split != leader.split:
            if not photo.drawn:
                logging.warning(
                    "%s is the same file as %s, so it moves from %s to %s.",
                    *(photo.name, leader.name, photo.split, leader.split),
                )
            photo.split = leader.split


def _is_placeholder(path: Path) -> bool:
    """A notice such as Flickr's "photo unavailable" is a little ink on one flat grey."""
    with contextlib.suppress(InputError):
        pixels = load_photo(path, 64).reshape(-1, 3).astype(int)
        flat = (np.abs(pixels - np.median(pixels, 0)).max(1) <= 4).mean()
        return bool(0.7 < flat < 1 and np.ptp(pixels, 1).mean() < 8)
    return False
