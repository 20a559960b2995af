"""A folder of photos, each with its text in a file beside it, or else inside it."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tf_sglstm.corpus.annotation import BAD_SIDECAR, PHOTO_SUFFIXES, Annotation
from tf_sglstm.corpus.cells import SPLIT_NAMES
from tf_sglstm.corpus.columns import Columns, with_nested
from tf_sglstm.corpus.readers import embedded
from tf_sglstm.corpus.readers.beside import Sidecars
from tf_sglstm.corpus.readers.source import Source
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.errors import InputError
from tf_sglstm.storage import parsing

# Where there are both, .txt holds a list of tags.
TEXT_ENDINGS = (".caption", ".txt")


def recognises(source: Source) -> bool:
    return source.path.is_dir()


def text_endings(settings: ReadSettings, otherwise: Sequence[str]) -> Sequence[str]:
    return [f".{settings.text_extension.lstrip('.')}"] if settings.text_extension else otherwise


def read(source: Source) -> Iterator[Annotation]:
    source.require(source.path.is_dir(), "a folder")
    photos, beside = source.files_ending(*PHOTO_SUFFIXES), Sidecars(source)
    splits = {photo: _split_of(photo.relative_to(source.path)) for photo in photos}
    has_splits = "train" in splits.values()  # A lone folder named "dev" or "test" is an album.
    if has_splits:
        source.use("folder names as splits")
    for photo in photos:
        name = photo.relative_to(source.path).as_posix()
        try:
            rows = list(_read_photo(source, beside, photo, name))
        except (InputError, OSError) as error:
            rows = [Annotation(name, "", str(photo), dropped=BAD_SIDECAR, detail=str(error))]
        for row in rows:
            yield dataclasses.replace(row, split=row.split or (splits[photo] if has_splits else ""))
    beside.note_unused()


def _split_of(photo: Path) -> str:
    names = (re.sub(r"[-_ ]?\d*$", "", part.lower()) for part in photo.parent.parts)
    return ["", *filter(None, map(SPLIT_NAMES.get, names))][-1]


def _read_photo(source: Source, beside: Sidecars, photo: Path, name: str) -> Iterator[Annotation]:
    text_file = beside.find(photo, text_endings(source.settings, TEXT_ENDINGS))
    json_file = beside.find(photo, [".json"])
    text = source.read_text(text_file) if text_file else None
    fields = parsing.read_json(json_file) if json_file else {}
    if text_file:
        source.use(f"{text_file.suffix} files", "text_extension")
    rows = list(annotations(source, name, str(text_file or json_file or photo), text, fields))
    if text_file or rows[0].text or source.settings.text_extension or source.settings.text_column:
        yield from rows
    else:
        yield embedded.read_photo(source, photo, beside.find(photo, [".xmp"]), rows[0])


def annotations(
    source: Source, image: str, place: str, text: str | None, fields: Any
) -> Iterator[Annotation]:
    """From a photo's text file, if it has one, and its JSON."""
    settings = source.settings
    fields = fields if isinstance(fields, dict) else {"text": fields}
    if settings.text_column or settings.owner_column:
        fields = with_nested(fields)
    fields = {key: value for key, value in fields.items() if key != "image"}
    own, settings = list(fields), dataclasses.replace(settings, image_column="image")
    if text is not None and not settings.text_column:
        fields, settings = (
            fields | {"text": text},
            dataclasses.replace(settings, text_column=("text",)),
        )
        if "\n" in text.strip() and not settings.caption_per_line:
            source.leave(
                "line breaks: a file is one description, unless --caption_per_line is given"
            )
    columns = Columns.find(["image", *fields], settings)
    columns = dataclasses.replace(columns, names={**columns.names, "folder": []})
    for name in own:
        if name in columns.roles:
            source.use(f"JSON's {name} as {columns.roles[name]}")
        else:
            source.leave(f"JSON's {name}")
    if columns.texts:
        source.use("", "caption_per_line")
        source.use("", "text_column")
    if columns.names["owner"]:
        source.use("", "owner_column")
    return columns.annotations(fields | {"image": image}, place)
