"""Writes captions beside their photos. A photo itself is never written to."""

import os
import re
from pathlib import Path

from tf_sglstm.corpus.annotation import PHOTO_SUFFIXES
from tf_sglstm.errors import InputError
from tf_sglstm.storage import atomic
from tf_sglstm.storage.xmp import ALT_TEXT, DESCRIPTION, Xmp


class TextFiles:
    """Writes a caption beside its photo, and counts the files that it leaves alone."""

    def __init__(self, overwrite: bool, extension: str = ".txt") -> None:
        self.overwrite, self.extension = overwrite, "." + extension.lstrip(".")
        if not re.fullmatch(r"\.\w[\w.-]{0,30}", self.extension) or self.extension.lower().endswith(
            (*PHOTO_SUFFIXES, ".xmp")
        ):
            raise InputError(f"{extension!r} is no ending for a text file. Try .caption.")
        self.kept = 0
        self._folder, self._written = Path(), set[Path]()

    def write(self, photo: Path, caption: str) -> None:
        if photo.parent != self._folder:
            self._folder, self._written = photo.parent, set()
        path = photo.with_suffix(self.extension)
        if path in self._written:  # a.jpg and a.png
            path = Path(f"{photo}{self.extension}")
        self._written.add(path)
        text = caption + "\n"
        if self.overwrite or not os.path.lexists(path):
            atomic.write_text(path, text)
        else:  # One that a killed run wrote already is no loss.
            self.kept += not _holds(path, text)


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and path.read_bytes() == text.encode()


class XmpFiles:
    """Writes a caption as the description and IPTC's alt text, and keeps every other field.

    digiKam and darktable read photo.jpg.xmp, and Lightroom photo.xmp, so both are written.
    """

    extension = ".xmp"

    def __init__(self, overwrite: bool) -> None:
        self.overwrite = overwrite
        self.kept = 0
        self._folder, self._written = Path(), set[Path]()

    def write(self, photo: Path, caption: str) -> None:
        if photo.parent != self._folder:
            self._folder, self._written = photo.parent, set()
        # a.xmp goes to the first of a.jpg and a.png.
        for path in sorted(
            {Path(f"{photo}.xmp"), photo.with_suffix(".xmp")} - self._written, reverse=True
        ):
            self._written.add(path)
            if not path.exists() and path.with_suffix(".XMP").exists():
                path = path.with_suffix(".XMP")
            self._update(path, caption)

    def _update(self, path: Path, caption: str) -> None:
        packet = Xmp(path.read_bytes(), path) if path.exists() else Xmp()
        other = [n for n in (DESCRIPTION, ALT_TEXT) if packet.values(n)[:1] != [caption]]
        to_set = [name for name in other if self.overwrite or not packet.values(name)]
        self.kept += len(to_set) < len(other)
        for name in to_set:
            packet.set_text(name, caption)
        if to_set:
            with atomic.replacing(path) as temporary:
                temporary.write_bytes(packet.to_bytes())
