"""The one annotation record, and its making from a row of any table."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.errors import InputError

PHOTO_SUFFIXES = tuple(".jpg .jpeg .jpe .jfif .png .webp .gif .tif .tiff .bmp .heic .heif".split())
SPLIT_NAMES = {
    "": "",
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# The names that each field goes by, best first, without case, spaces or punctuation.
COLUMNS = {
    "image": "filename imagepath imagefile imagefilename imagename photofile photoname photopath "
    "image filepath photo file path img picture imageid photoid",
    "text": "description caption text comment descriptions captions sentence sentences txt "
    "alttext alt",
    "split": "split",
    "tags": "tags keywords tag",
    "owner": "owner user uploader author photographer ownername userid",
    "license": "license licence",
    "url": "sourceurl url flickrurl cocourl",
    "image_id": "imageid",
    "keep": "keep",
}


@dataclass(frozen=True, slots=True)
class Annotation:
    """One text for one photo. The text is empty where a photo is listed without any."""

    image: str
    text: str
    place: str  # the file and the line, for messages
    split: str = ""
    tags: tuple[str, ...] = ()
    owner: str = ""
    license: str = ""
    url: str = ""
    image_id: int | None = None
    rejected: bool = False  # by sglstm-audit


class TextOptional(ReadSettings):
    """Settings for a file that may do without text: one of tags, or of test photos."""


@dataclass(frozen=True)
class Columns:
    """Which of a table's columns hold each field, best first."""

    names: Mapping[str, list[str]]
    texts: list[str]
    all_known: bool  # so none is text under an unusual name
    text_optional: bool

    @classmethod
    def find(cls, header: Iterable[str], settings: ReadSettings) -> "Columns":
        plain = {_plain(name): name for name in header}
        wanted = {field: names.split() for field, names in COLUMNS.items()}
        if settings.image_column:
            wanted["image"] = [_plain(settings.image_column)]
        names = {f: [plain[n] for n in options if n in plain] for f, options in wanted.items()}
        if settings.text_column:
            texts = [plain.get(_plain(name), "") for name in settings.text_column]
            texts = texts if all(texts) else []
        else:
            numbered = [v for k, v in plain.items() if re.fullmatch(r"(caption|description)\d+", k)]
            texts = names["text"][:1] + numbered
        all_known = set(plain.values()) == {name for found in names.values() for name in found}
        optional = isinstance(settings, TextOptional) and bool(all_known or names["tags"])
        return cls(names, texts, all_known, optional)

    @property
    def usable(self) -> bool:
        return bool(self.names["image"] and (self.texts or self.text_optional))

    def require(self, path: Path, header: Iterable[str], text_optional: bool = False) -> None:
        listed = ", ".join(repr(name[:40]) for name in list(header)[:20])
        if not self.names["image"]:
            raise InputError(
                f"{path}: found no photo column among {listed}. Name it with --image_column."
            )
        if not self.usable and not text_optional:
            raise InputError(
                f"{path}: found no text column among {listed}. Name it with --text_column."
            )

    def annotations(self, row: Mapping[str, Any], place: str) -> Iterator[Annotation]:
        def cell(field: str) -> Any:
            values = (row.get(name) for name in self.names[field])
            return next((value for value in values if value not in (None, "")), None)

        fields = {f: scalar(cell(f), place, f) for f in ("image", "owner", "license", "url")}
        split, tags = split_name(cell("split"), place), _tags(cell("tags"), place)
        number = str(cell("image_id"))
        image_id = int(number) if re.fullmatch(r"[0-9]{1,18}", number) else None
        texts = [text for name in self.texts for text in texts_in(row.get(name), place)]
        keep = str(cell("keep")).lower()
        if keep == "true" and row.get("sentences"):  # The audit may keep only some of them.
            texts = [" ".join(texts_in(row["sentences"], place))]
        known: dict[str, Any] = {"split": split, "tags": tags, "image_id": image_id, **fields}
        for text in texts or [""]:
            yield Annotation(text=text, place=place, rejected=keep == "false", **known)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def scalar(value: Any, place: str, field: str) -> str:
    """A cell as text, so that the ids 7, 7.0 and "7" are one id."""
    if isinstance(value, list | dict):
        raise InputError(f"{place}: the {field} must be text, but is a {type(value).__name__}.")
    if value is None or value != value:  # pandas writes an empty cell as NaN
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip().encode(errors="replace").decode()  # JSON can hold half an emoji.


def texts_in(value: Any, place: str) -> list[str]:
    """The texts in a string, a list of strings, or Karpathy's list of objects."""
    texts = []
    for item in _listed(value):
        if isinstance(item, dict):
            item = next(
                (item[k] for k in ("raw", "caption", "text", "_content") if k in item), item
            )
        texts.append(scalar(item, place, "text"))
    return [text for text in texts if text]


def _listed(value: Any) -> list[Any]:
    """A list, also where a spreadsheet holds one as JSON or as Python prints it."""
    if isinstance(value, str) and re.fullmatch(r"""\[\s*(['"].*['"])?\s*\]""", value, re.S):
        for parse in (json.loads, ast.literal_eval):
            try:
                return list(parse(value))
            except (ValueError, SyntaxError, TypeError, RecursionError):
                continue
    return value if isinstance(value, list) else [value]


def split_name(value: Any, place: str) -> str:
    name = scalar(value, place, "split")
    if name.lower() not in SPLIT_NAMES:
        raise InputError(f"{place}: the split is {name!r}, not train, val or test.")
    return SPLIT_NAMES[name.lower()]


def _tags(value: Any, place: str) -> tuple[str, ...]:
    tags = _listed(value)
    if tags == [value] and isinstance(value, str):
        tags = re.split(r"[,;|]", value) if re.search(r"[,;|]", value) else value.split()
    return tuple(filter(None, (scalar(tag, place, "tag").lower() for tag in tags)))
