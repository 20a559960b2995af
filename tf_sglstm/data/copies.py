"""Keys photos by their content, which finds copies and placeholders."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from absl import logging

from tf_sglstm.corpus.collection import Collection
from tf_sglstm.encoders.photos import load_photo
from tf_sglstm.errors import InputError
from tf_sglstm.parallel import prefetch
from tf_sglstm.progress import counted
from tf_sglstm.storage import atomic, hashing
from tf_sglstm.storage.scratch import DiskDict, DiskGroups, DiskList

KNOWN_KEYS = "photo_keys.txt"
KNOWN_KEY = re.compile(r"([0-9a-f]{32}) ([0-9a-f]{32})\n")  # a file's stamp, and its key


def key_photos(
    collection: Collection, data_dir: Path, look_for_placeholders: bool
) -> DiskDict[str, list[str]]:
    """Keys each photo by its content, and returns the names under each key."""
    groups, names = DiskGroups[str, str](), DiskDict[str, list[str]]()
    for name, key in _keys(collection, data_dir / KNOWN_KEYS):
        photo = collection.photos[name]
        photo.key = key
        collection.photos[name] = photo
        groups.add(key, name)
    for key, group in groups.items():
        if look_for_placeholders and len(group) > 2 and _is_placeholder(collection.root / group[0]):
            for name in group:
                collection.drop_photo(name, "placeholder photo", "one near-blank file, many names")
            continue
        names[key] = group
        if len(group) > 1:
            _keep_in_one_split(collection, group)
    return names


def _keys(collection: Collection, record: Path) -> Iterator[tuple[str, str]]:
    """Each photo's name and key. A file whose stamp is in `record` is not read again."""
    known, lines = DiskDict[str, str](), DiskList[str]()
    with contextlib.suppress(FileNotFoundError), record.open(errors="replace") as file:
        known.update((match[1], match[2]) for match in map(KNOWN_KEY.fullmatch, file) if match)

    def stamped() -> Iterator[tuple[str, str, str]]:
        for name in collection.photos:
            try:
                # No program can set a file's change time back, as it can the time of modification.
                stat = (collection.root / name).stat()
            except OSError as error:
                collection.drop_photo(name, "broken photo", str(error.strerror))
                continue
            stamp = hashing.digest([name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
            yield name, stamp, known.get(stamp, "")

    def key_of(photo: tuple[str, str, str]) -> str:
        name, _, known_key = photo
        try:
            return known_key or hashing.file_digest(collection.root / name)
        except OSError as error:
            raise InputError(error.strerror) from error

    keyed = counted(prefetch(key_of, stamped()), "Reading", len(collection.photos), "photos")
    for (name, stamp, _), key in keyed:
        if isinstance(key, InputError):
            collection.drop_photo(name, "broken photo", str(key))
        else:
            lines.append(f"{stamp} {key}\n")
            yield name, key
    atomic.write_lines(record, lines)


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
            collection.photos[photo.name] = photo


def _is_placeholder(path: Path) -> bool:
    """A notice such as Flickr's "photo unavailable" is a little ink on one flat grey."""
    with contextlib.suppress(InputError):
        pixels = load_photo(path, 64).reshape(-1, 3).astype(int)
        flat = (np.abs(pixels - np.median(pixels, 0)).max(1) <= 4).mean()
        return bool(0.7 < flat < 1 and np.ptp(pixels, 1).mean() < 8)
    return False
