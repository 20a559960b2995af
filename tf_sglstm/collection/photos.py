"""Follows photos by their content, so that edits outlast a rename and no new photo inherits any.

A photo manager may rewrite a file's metadata. The same picture at the same path is then still the
same photo, which a tiny copy of each reviewed one shows.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sglstm.collection.database import ANY_PICTURE
from tf_sglstm.encoders.photos import load_photo
from tf_sglstm.errors import InputError
from tf_sglstm.storage import database, hashing

PICTURE_SIZE, TOLERANCE = 16, 2  # in pixels, and in levels of 255: decoders differ a little
REVIEWED = """id in (
    select photo_id from caption_edits union select photo_id from sentence_edits
    union select photo_id from keyword_edits
    union select value from name_edits, json_each(photo_ids_json)
)"""


class Known(NamedTuple):
    id: str
    name: str  # its last path from the photo folder
    content: str
    picture: bytes | None

    def is_pictured_in(self, path: Path) -> bool:
        if self.picture in (None, b"", ANY_PICTURE):
            return self.picture == ANY_PICTURE
        ours, theirs = (np.frombuffer(p, np.uint8) for p in (self.picture, tiny_picture(path)))
        return ours.shape == theirs.shape and np.abs(ours.astype(int) - theirs).max() <= TOLERANCE


def tiny_picture(path: Path) -> bytes:
    try:
        return load_photo(path, PICTURE_SIZE).tobytes()
    except InputError:
        return b""


def known_photos(tables: sqlite3.Connection, where: str = "true") -> list[Known]:
    query = f"select id, name, coalesce(content, ''), picture from photos where {where}"
    return [Known(*row) for row in tables.execute(query + " order by present desc, number")]


def recognise(known: Iterable[Known], files: Mapping[str, str], root: Path) -> dict[str, Known]:
    """From the names of `files`, which come with their content's digest, to the photos they are."""
    found, moved = dict[str, Known](), defaultdict[str, list[Known]](list)
    for photo in known:
        if files.get(photo.name) == photo.content and photo.name not in found:
            found[photo.name] = photo
        else:
            moved[photo.content].append(photo)
    for name, content in files.items():
        if name not in found and moved.get(content):
            found[name] = moved[content].pop(0)
    for photo in (photo for group in moved.values() for photo in group):
        is_free = photo.name in files and photo.name not in found
        if is_free and photo.is_pictured_in(root / photo.name):
            found[photo.name] = photo
    return found


def follow(tables: sqlite3.Connection, files: Mapping[str, str], root: Path) -> dict[str, str]:
    """Brings `photos` up to date with the files, and returns each name's id."""
    found = recognise(known_photos(tables), files, root)
    tables.execute("update photos set present = 0")
    ids = {}
    for name, content in files.items():
        number = tables.execute("select max(number) from photos").fetchone()[0]
        ids[name] = found[name].id if name in found else hashing.digest([content, number])[:16]
        tables.execute(
            "insert into photos (id, name, content) values (?, cast(? as text), ?) "
            "on conflict (id) do update set name = excluded.name, content = excluded.content, "
            "present = 1, picture = nullif(picture, ?)",
            (ids[name], database.file_name(name), content, ANY_PICTURE),
        )
    return ids


def remember_pictures(path: Path, root: Path, most: int = -1) -> None:
    """Of the reviewed photos that have none yet."""
    query = f"select id, name from photos where present and picture is null and {REVIEWED} limit ?"
    with database.connect(path) as tables:
        rows = tables.execute(query, [most]).fetchall()
    pictures = [(tiny_picture(root / name), photo_id) for photo_id, name in rows]
    with database.connect(path) as tables:
        tables.executemany("update photos set picture = ? where id = ?", pictures)
