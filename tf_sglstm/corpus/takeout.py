"""How Google Takeout names a photo's JSON file, and marks a photo as trashed."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from tf_sglstm.corpus.annotation import DEVELOPED_SUFFIXES, is_photo_name

LONGEST_STEM = 46  # Takeout cuts longer names at about this many characters.


def is_photos_json(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"photoTakenTime"' in file.read(2**16)


def possible_names(path: Path, title: str) -> list[str]:
    """Of the photo that a JSON file is about, the likeliest first.

    The second IMG.JPG of a folder is IMG(1).JPG, and its JSON is IMG.JPG(1).json.
    """
    title = re.sub(r"[/\\]", "_", title)
    copy = re.search(r"\(\d+\)$", path.stem)
    number = copy[0] if copy else ""
    own = re.sub(r"\.s[a-z-]*$", "", path.stem.removesuffix(number))  # .supplemental-metadata
    stem, suffix = os.path.splitext(title)
    suffixes = [suffix]
    if not (is_photo_name(title) or re.fullmatch(r"\.[a-zA-Z\d]{2,4}", suffix)):
        stem, suffixes = title, [e for s in DEVELOPED_SUFFIXES for e in (s, s.upper())]
    stems = [stem, os.path.splitext(own)[0]]
    stems += [stem[:length] for length in range(LONGEST_STEM, LONGEST_STEM + 3)]
    stems = [f"{each}{number}" for each in stems] + [f"{stem}{number}-edited"]
    if number and stem.endswith(number):  # The number is the title's own.
        stems.append(stem)
    return [each + suffix for each in stems for suffix in suffixes]


def trashed_photos(folder: Path, names: Sequence[str]) -> set[str]:
    """Those of a folder's files that their JSON marks as trashed."""
    listings = [folder / name for name in names if name.lower().endswith(".json")]
    listings = list(filter(os.path.isfile, listings))
    trashed, present = set[str](), set(names)
    for path in listings if any(map(is_photos_json, listings[:3])) else []:
        content = path.read_bytes()
        if re.search(rb'"trashed"\s*:\s*true', content):
            title = re.search(rb'"title"\s*:\s*("(?:[^"\\]|\\.)*")', content)
            options = possible_names(path, json.loads(title[1], strict=False) if title else "")
            name = next(filter(present.__contains__, options), "")
            trashed |= {name, "-edited".join(os.path.splitext(name))}
    return trashed
