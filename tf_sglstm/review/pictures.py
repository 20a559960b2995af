"""The JPEGs that the page shows. Each is addressed by its picture, never by a file's name."""

import io
from typing import Literal

from tf_sglstm.errors import InputError
from tf_sglstm.library import index
from tf_sglstm.library.database import Library
from tf_sglstm.photos.identity import picture_hash
from tf_sglstm.photos.pixels import open_photo
from tf_sglstm.storage import versions
from tf_sglstm.storage.cache import Cache, file_stamp

Size = Literal["small", "large", "full"]
LONGEST_SIDES = {"small": 480, "large": 1920, "full": 8192}
THUMBNAILS = Cache(f"thumbnails {LONGEST_SIDES['small']} {versions.PIXELS}")


def jpeg_of(library: Library, card_id: str, size: Size) -> bytes | None:
    """Returns a card's picture with no metadata, or None if no known file holds it now."""
    if not (entry := index.entry_showing(library, card_id)):
        return None
    if size == "small" and (known := THUMBNAILS.find([entry.photo])):
        return known[entry.photo]
    path, side = library.path_of(entry.name), LONGEST_SIDES[size]
    try:
        stamp = file_stamp(path)
        if stamp != entry.stamp and picture_hash(path) != entry.photo:
            return None
        image = open_photo(path, side // 2)  # which decodes at twice that, or more
    except (InputError, OSError):
        return None
    if file_stamp(path) != stamp:  # It was renamed over meanwhile.
        return None
    image.thumbnail((side, side), reducing_gap=1)
    image.info.clear()
    image.save(file := io.BytesIO(), "JPEG", quality=75 if size == "small" else 88)
    if size == "small":
        THUMBNAILS.add({entry.photo: file.getvalue()})
    return file.getvalue()
