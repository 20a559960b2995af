"""The text inside a photo or in its XMP sidecar: XMP, IPTC and EXIF, in that order."""

import dataclasses
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pillow_heif
from PIL import ExifTags, Image, IptcImagePlugin

from tf_sglstm.corpus.annotation import BAD_SIDECAR, PHOTO_SUFFIXES, Annotation, is_photo_name
from tf_sglstm.corpus.readers.beside import Sidecars
from tf_sglstm.corpus.readers.source import Source
from tf_sglstm.errors import InputError
from tf_sglstm.storage import xmp
from tf_sglstm.storage.xmp import Xmp
from tf_sglstm.text.cleaning import is_written_by_camera, repaired

IPTC = {"description": (2, 120), "title": (2, 5), "keywords": (2, 25), "creator": (2, 80)}
Fields = dict[str, list[str]]


def recognises(source: Source) -> bool:
    """A folder is read this way only where a photo has no text file, or by --format=embedded."""
    return is_photo_name(source.path.name) and source.path.is_file()


def read(source: Source) -> Iterator[Annotation]:
    beside = Sidecars(source)
    for photo in source.files_ending(*PHOTO_SUFFIXES):
        name = photo.relative_to(source.path).as_posix() if source.path.is_dir() else photo.name
        row = Annotation(name, "", str(photo))
        try:
            yield read_photo(source, photo, beside.find(photo, [".xmp"]), row)
        except (InputError, OSError) as error:
            yield dataclasses.replace(row, dropped=BAD_SIDECAR, detail=str(error))
    beside.note_unused()


def read_photo(source: Source, photo: Path, sidecar: Path | None, row: Annotation) -> Annotation:
    """`row` with the photo's description or, if it has none, its title."""
    places = {"XMP sidecars": _from_xmp(Xmp(sidecar.read_bytes(), sidecar))} if sidecar else {}
    places |= _inside(photo)

    def first(*fields: str) -> list[str]:
        for field in fields:
            for place, found in places.items():
                # A camera's own words in one place must not hide a person's in the next.
                if values := [v for v in found.get(field, []) if not is_written_by_camera(v)]:
                    source.use(f"{field} from {place}")
                    return values
        return []

    return dataclasses.replace(
        row,
        text="".join(first("description", "title")[:1]),
        tags=row.tags or tuple(tag.lower() for tag in first("keywords")),
        owner=row.owner or ", ".join(first("creator")),
    )


def _from_xmp(packet: Xmp) -> Fields:
    return {
        "description": packet.values(xmp.DESCRIPTION) or packet.values(xmp.ALT_TEXT),
        "title": packet.values(xmp.TITLE),
        "keywords": packet.values(xmp.KEYWORDS),
        "creator": packet.values(xmp.CREATOR),
    }


def _inside(photo: Path) -> dict[str, Fields]:
    pillow_heif.register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(photo) as image:
            # A PNG's EXIF may follow its pixels, and getexif() would decode them all to see.
            lacks_exif = image.format == "PNG" and "exif" not in image.info
            exif = Image.Exif() if lacks_exif else image.getexif()
            comment = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment)
            iptc, info = IptcImagePlugin.getiptcinfo(image) or {}, image.info
    except Exception:  # Encoding lists a broken photo, with the cause.
        return {}
    packet = info.get("xmp")
    places = (
        {"XMP": _from_xmp(Xmp(packet, photo))}
        if isinstance(packet, bytes) and packet.strip()
        else {}
    )
    places["IPTC"] = {field: _texts(iptc.get(key)) for field, key in IPTC.items()}
    keywords = _windows_text(exif.get(ExifTags.Base.XPKeywords))
    places["EXIF"] = {
        "description": _texts(exif.get(ExifTags.Base.ImageDescription))
        + _windows_text(exif.get(ExifTags.Base.XPComment))
        + _user_comment(comment, exif.endian),
        "title": _windows_text(exif.get(ExifTags.Base.XPTitle)),
        "keywords": [word.strip() for text in keywords for word in text.split(";") if word.strip()],
        "creator": _texts(exif.get(ExifTags.Base.Artist)),
    }
    places["PNG text"] = {name: _texts(info.get(name.title())) for name in ("description", "title")}
    return places


def _texts(value: Any) -> list[str]:
    """IPTC and EXIF hold UTF-8 or Latin-1 and seldom say which. Pillow reads EXIF as the latter."""
    items = value if isinstance(value, list) else [value]
    texts = (item.decode("latin-1") if isinstance(item, bytes) else item for item in items)
    stripped = (repaired(text).strip("\0 \r\n") for text in texts if isinstance(text, str))
    return list(filter(None, stripped))


def _windows_text(value: Any) -> list[str]:
    return (
        _texts(bytes(value).decode("utf-16-le", "ignore"))
        if isinstance(value, bytes | tuple)
        else []
    )


def _user_comment(value: Any, endian: str | None) -> list[str]:
    """Its first eight bytes name its encoding. Cameras put binary data under no name."""
    if isinstance(value, bytes) and value.startswith(b"UNICODE"):
        return _texts(value[8:].decode("utf-16-le" if endian == "<" else "utf-16-be", "ignore"))
    return _texts(value[8:]) if isinstance(value, bytes) and value.startswith(b"ASCII") else []
