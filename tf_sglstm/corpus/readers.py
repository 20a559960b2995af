"""Recognises an annotation file's format and reads it into `Annotation` records."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tf_sglstm.corpus import tables
from tf_sglstm.corpus.annotation import (
    PHOTO_SUFFIXES,
    Annotation,
    Columns,
    scalar,
    split_name,
    texts_in,
)
from tf_sglstm.corpus.locate import find_photos
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.errors import InputError, first_line
from tf_sglstm.storage import parsing

TOKEN_LINE = re.compile(r"\s*([^\t]+?)#\d+(?:[ ]*\t|\s+|$)(.*)")
SPLIT_LISTS = {
    "train": ("Flickr_8k.trainImages.txt", "train.txt"),
    "val": ("Flickr_8k.devImages.txt", "val.txt"),
    "test": ("Flickr_8k.testImages.txt", "test.txt"),
}
METADATA_FILES = ("metadata.jsonl", "metadata.csv", "descriptions.jsonl")


def read_annotations(path: Path, settings: ReadSettings) -> list[Annotation]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    kind = settings.format
    if path.is_dir():
        annotations = list(_read_folder(path, settings))
    elif kind == "folder":
        raise InputError(f"{path}: --format=folder needs a folder.")
    elif kind == "xlsx" or (kind == "auto" and path.suffix.lower() in (".xlsx", ".xlsm")):
        annotations = list(tables.read_spreadsheet(path, settings))
    elif kind == "tf_mrnn" or (kind == "auto" and path.suffix.lower() == ".npy"):
        annotations = list(_read_tf_mrnn(path, settings))
    elif kind == "auto" and path.suffix.lower() in (".xls", ".ods", ".numbers", ".parquet"):
        raise InputError(f"{path}: {path.suffix} is not read. Save it as .xlsx or CSV.")
    else:
        annotations = list(_read_text_file(path, settings))
    if not annotations:
        raise InputError(f"{path}: holds no annotations.")
    return annotations


def _text(path: Path, settings: ReadSettings) -> str:
    try:
        "a".encode(settings.encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"--encoding={settings.encoding} is not a known encoding.") from error
    advice = "Name its encoding with --encoding, such as --encoding=cp1252 or --encoding=utf-16."
    return parsing.read_text(path, settings.encoding, advice)


def _read_text_file(path: Path, settings: ReadSettings) -> Iterable[Annotation]:
    text, kind = _text(path, settings), settings.format
    if not text.strip():
        return []
    if kind == "auto":
        kind = _recognise(path, text)
    if kind == "token":
        return _read_token_file(path, text, settings)
    if kind in ("csv", "tsv"):
        return tables.read_delimited(path, text, settings)
    if kind == "jsonl":
        return _read_objects(path, parsing.parse_json_rows(text, path), settings)
    return _read_json(path, parsing.parse_json(text, path), settings)


def _recognise(path: Path, text: str) -> str:
    if parsing.looks_like_json_lines(text):
        return "jsonl"
    if re.match(r'\s*(\{\s*["}]|\[\s*[\[{\]"])', text) or path.suffix.lower() == ".json":
        return "json"
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return "jsonl"
    lines = [line for line in text[:20_000].split("\n") if line.strip()][:20]
    names = [match[1] for match in map(TOKEN_LINE.match, lines) if match]
    plain_names = [name for name in names if not re.search(r"[,;|]", name)]
    return "token" if 2 * len(plain_names) > len(lines) else "csv"


def _read_token_file(path: Path, text: str, settings: ReadSettings) -> Iterator[Annotation]:
    splits: dict[str, str] = {}
    for split, names in SPLIT_LISTS.items():
        for listing in filter(Path.is_file, map(path.with_name, names)):
            for name in _text(listing, settings).split("\n"):
                if name.strip() and splits.setdefault(_stem(name.strip()), split) != split:
                    raise InputError(f"{listing}: {name} is also in another split's list.")
    for number, line in enumerate(text.split("\n"), 1):
        place = f"{path}, line {number}"
        if match := TOKEN_LINE.match(line):
            yield Annotation(match[1], match[2].strip(), place, splits.get(_stem(match[1]), ""))
        elif line.strip():
            raise InputError(f"{place}: expected PHOTO#NUMBER, a tab and a caption.")


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(PHOTO_SUFFIXES) else name


def _read_json(path: Path, value: Any, settings: ReadSettings) -> Iterable[Annotation]:
    if isinstance(value, dict):
        if isinstance(value.get("images"), list):
            with parsing.fields_of(path):
                images = value["images"]
                if "annotations" not in value and images and "sentences" in images[0]:
                    return list(_read_karpathy(path, images))
                if "annotations" in value or (
                    images and "file_name" in images[0] and "info" in value
                ):
                    return list(_read_coco(path, value))
        lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if Columns.find(value, settings).names["image"] and not lists:  # JSON Lines of one row
            value = [value]
        elif len(lists) == 1:  # rows under a name, such as "data"
            value = lists[0]
        else:  # from each photo to its texts
            value = [{"image": image, "text": texts} for image, texts in value.items()]
    if not isinstance(value, list):
        raise InputError(f"{path}: expected a JSON list or object.")
    return _read_objects(path, [(f"{path}, item {n}", v) for n, v in enumerate(value, 1)], settings)


def _read_objects(
    path: Path, rows: list[tuple[str, Any]], settings: ReadSettings
) -> Iterator[Annotation]:
    for place, row in rows:
        if not isinstance(row, dict):
            raise InputError(f"{place}: expected an object with a photo and its text.")
    if rows:
        header = dict.fromkeys(name for _, row in rows for name in row)
        columns = Columns.find(header, settings)
        columns.require(path, header, text_optional=columns.all_known and not settings.text_column)
        # Rows may differ in their keys, as when files from two sources are joined.
        layouts = {tuple(row): Columns.find(row, settings) for row in _one_of_each(rows)}
        for place, row in rows:
            if row:
                yield from layouts[tuple(row)].annotations(row, place)


def _one_of_each(rows: list[tuple[str, Any]]) -> Iterable[dict[str, Any]]:
    return {tuple(row): row for _, row in rows}.values()


def _read_coco(path: Path, coco: dict[str, Any]) -> Iterator[Annotation]:
    licenses = {str(item.get("id")): item.get("name") for item in coco.get("licenses") or []}
    columns = Columns.find(("file_name", "flickr_url", "coco_url", "split"), ReadSettings())
    photos = {}
    for number, image in enumerate(coco["images"], 1):
        place = f"{path}, image {number}"
        key, licence = scalar(image["id"], place, "id"), scalar(image.get("license"), place, "id")
        photos[key] = dataclasses.replace(
            next(columns.annotations(image, place)),
            license=scalar(licenses.get(licence, licence), place, "licence"),
            image_id=int(key) if key.isdecimal() else None,
        )
    undescribed = dict(photos)
    for number, annotation in enumerate(coco.get("annotations", []), 1):
        place = f"{path}, annotation {number}"
        key = scalar(annotation.get("image_id"), place, "image_id")
        if "caption" not in annotation:
            raise InputError(f"{place}: it has no caption. Is this COCO's captions file?")
        if key not in photos:
            raise InputError(f"{place}: image_id {key!r} is not among the images.")
        undescribed.pop(key, None)
        text = scalar(annotation["caption"], place, "caption")
        yield dataclasses.replace(photos[key], text=text, place=place)
    yield from undescribed.values()


def _read_karpathy(path: Path, images: list[dict[str, Any]]) -> Iterator[Annotation]:
    for number, image in enumerate(images, 1):
        place = f"{path}, image {number}"
        name = os.path.join(image.get("filepath") or "", scalar(image["filename"], place, "name"))
        sentences = [
            s if isinstance(s, str) or "raw" in s else " ".join(s["tokens"])
            for s in image.get("sentences") or []
        ]
        split, cocoid = split_name(image.get("split"), place), image.get("cocoid")
        for text in texts_in(sentences, place) or [""]:
            yield Annotation(name, text, place, split, image_id=cocoid and int(cocoid))


def _read_tf_mrnn(path: Path, settings: ReadSettings) -> Iterator[Annotation]:
    if not settings.allow_pickle:
        raise InputError(
            f"{path}: a TF-mRNN list is a pickle, which can run code. "
            "If you trust the file, pass --allow_pickle."
        )
    try:
        items = np.load(path, allow_pickle=True, encoding="bytes").tolist()
    except Exception as error:  # Unpickling can raise anything.
        raise InputError(f"{path}: not a TF-mRNN list ({first_line(error)}).") from error

    def text(value: Any) -> str:  # Python 2's strings arrive as bytes.
        return value.decode(settings.encoding) if isinstance(value, bytes) else str(value)

    with parsing.fields_of(path):
        for number, item in enumerate(items, 1):
            item = {text(key): value for key, value in item.items()}
            name = os.path.join(text(item.get("file_path", "")), text(item["file_name"]))
            image_id = int(text(item["id"])) if text(item.get("id")).isdecimal() else None
            for tokens in item.get("sentences") or [[]]:
                sentence = " ".join(map(text, tokens))
                yield Annotation(name, sentence, f"{path}, item {number}", image_id=image_id)


def _read_folder(folder: Path, settings: ReadSettings) -> Iterator[Annotation]:
    """Hugging Face's metadata files if there are any, else a .txt beside each photo."""
    listings = [p for name in METADATA_FILES for p in sorted(folder.rglob(name))]
    for listing in listings if settings.format != "folder" else []:
        below = listing.parent.relative_to(folder)
        split = below.parts[0].lower() if below.parts else ""
        split = {"train": "train", "validation": "val", "val": "val", "test": "test"}.get(split, "")
        for row in read_annotations(listing, settings):
            yield dataclasses.replace(row, image=str(below / row.image), split=row.split or split)
    if listings and settings.format != "folder":
        return
    columns = Columns.find(("image", "text", "url", "tags", "owner", "license"), ReadSettings())
    for photo in find_photos(folder):
        texts = filter(Path.is_file, (photo.with_suffix(".txt"), Path(f"{photo}.txt")))
        source, sidecar = next(texts, None), photo.with_suffix(".json")
        extra = parsing.read_json(sidecar) if sidecar.is_file() else {}
        cells = {
            **(extra if isinstance(extra, dict) else {}),
            "image": photo.relative_to(folder).as_posix(),
            "text": _text(source, settings) if source else "",
        }
        yield from columns.annotations(cells, str(source or photo))
