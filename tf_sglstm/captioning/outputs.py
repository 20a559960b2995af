"""Which photos sglstm-caption reads, and the files that it writes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from absl import logging

from tf_sglstm.corpus.locate import Locator, find_photos
from tf_sglstm.corpus.photo import coco_id
from tf_sglstm.corpus.readers import read_annotations
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.storage import atomic
from tf_sglstm.storage.spreadsheet import csv_lines


@dataclass(frozen=True)
class Result:
    path: Path
    name: str  # relative to the folder that was given
    caption: Caption | InputError


def named_photos(arguments: Sequence[str]) -> Iterator[tuple[Path, str]]:
    for given in map(Path, arguments):
        if given.is_dir():
            yield from ((path, path.relative_to(given).as_posix()) for path in find_photos(given))
        else:
            yield given, given.name


def original_texts(
    annotations: Sequence[str], settings: ReadSettings, roots: Sequence[Path]
) -> dict[str, list[str]]:
    """From each photo's absolute path to the texts that the annotations give it."""
    locators, texts, unmatched = list(map(Locator, roots)), dict[str, list[str]](), set()
    for row in (row for path in annotations for row in read_annotations(Path(path), settings)):
        for locator in locators if row.image and row.text else []:
            try:
                path = os.path.abspath(locator.root / locator.find(row.image))
            except InputError:
                continue
            texts.setdefault(path, []).append(row.text)
            break
        else:
            unmatched |= {row.image} if row.text else set()
    if unmatched:
        logging.warning(
            "%d annotated photos were not found, such as %r.", len(unmatched), min(unmatched)
        )
    return texts


def write_results(
    path: Path, results: Iterable[Result], n_best: bool, originals: dict[str, list[str]] | None
) -> None:
    """Streams to CSV, JSON Lines or a COCO results list, by the name's ending."""

    def original(result: Result) -> dict[str, str]:
        if originals is None:
            return {}
        return {"original_text": "\n".join(originals.get(os.path.abspath(result.path), []))}

    def cells(result: Result) -> list[object]:
        found = result.caption
        values = (
            ["", "", str(found)]
            if isinstance(found, InputError)
            else [found.caption, round(found.score, 4), ""]
        )
        return [result.name, *original(result).values(), *values]

    if path.suffix.lower() == ".csv":
        header = ["file_name", *(["original_text"] if originals is not None else [])]
        atomic.write_lines(
            path, csv_lines([*header, "caption", "score", "error"], map(cells, results))
        )
        return
    rows = (
        result.caption.to_json(coco_id(result.name), result.name, n_best) | original(result)
        for result in results
        if isinstance(result.caption, Caption)
    )
    atomic.write_json_list(path, rows)


class TextFiles:
    """Writes a caption beside its photo, and counts the files that it leaves alone."""

    def __init__(self, overwrite: bool) -> None:
        self.overwrite = overwrite
        self.kept = 0
        self._folder, self._written = Path(), set[Path]()

    def write(self, photo: Path, caption: str) -> None:
        if photo.parent != self._folder:
            self._folder, self._written = photo.parent, set()
        path = photo.with_suffix(".txt")
        if path in self._written:  # a.jpg and a.png
            path = Path(f"{photo}.txt")
        self._written.add(path)
        text = caption + "\n"
        if self.overwrite or not os.path.lexists(path):
            atomic.write_text(path, text)
        else:  # One that a killed run wrote already is no loss.
            self.kept += not _holds(path, text)


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and path.read_bytes() == text.encode()
