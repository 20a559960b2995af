"""Writes captions as a table, a list, a gallery or a training set."""

import itertools
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_sglstm.corpus.photo import coco_id
from tf_sglstm.encoders.photos import thumbnail
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.parallel import batched
from tf_sglstm.storage import atomic
from tf_sglstm.storage.pages import write_page
from tf_sglstm.storage.spreadsheet import csv_lines
from tf_sglstm.text.tokens import as_sentence


@dataclass(frozen=True)
class Result:
    path: Path
    name: str  # relative to the folder that was given
    caption: Caption | InputError
    is_edited: bool = False  # whether a person wrote it

    @property
    def sentence(self) -> str:
        """For people to read. A model of whole words writes no capitals."""
        text = self.caption.caption if isinstance(self.caption, Caption) else ""
        return text if self.is_edited else as_sentence(text)


KNOWN_ENDINGS = (".json", ".jsonl", ".csv", ".html", ".htm", ".parquet")
ROWS_AT_ONCE = 4096
Originals = dict[str, list[str]] | None  # from each photo's absolute path to its own texts


def write_results(
    path: Path,
    results: Iterable[Result],
    n_best: bool,
    originals: Originals,
    with_fit: bool = False,
) -> None:
    """Streams them in the format that the name's ending asks for, or else as COCO results."""
    ending = path.suffix.lower()
    columns = ["file_name", "original_text", "caption", "score", "fit", "error"]
    absent = {"original_text": originals is None, "fit": not with_fit}
    columns = [name for name in columns if not absent.get(name)]
    rows = ({name: row[name] for name in columns} for row in (_row(r, originals) for r in results))
    if ending == ".csv":
        atomic.write_lines(path, csv_lines(columns, (list(row.values()) for row in rows)))
    elif ending == ".parquet":
        _write_parquet(path, columns, rows)
    elif ending in (".html", ".htm"):
        good = (result for result in results if isinstance(result.caption, Caption))
        cards = (
            _row(r, originals) | {"source": thumbnail(r.path, 512), "caption": r.sentence}
            for r in good
        )
        write_page(path, "gallery.html", cards=cards)
    else:
        objects = (
            r.caption.to_json(coco_id(r.name), r.name, n_best)
            | ({} if originals is None else {"original_text": _row(r, originals)["original_text"]})
            for r in results
            if isinstance(r.caption, Caption)
        )
        atomic.write_json_list(path, objects)


def _row(result: Result, originals: Originals) -> dict[str, Any]:
    texts, found = (originals or {}).get(os.path.abspath(result.path), []), result.caption
    row = {"file_name": result.name, "original_text": "\n".join(texts)}
    if isinstance(found, InputError):
        return row | {"caption": "", "score": None, "fit": None, "error": str(found)}
    fit = None if found.fit is None else round(found.fit, 4)
    return row | {"caption": found.caption, "score": round(found.score, 4), "fit": fit, "error": ""}


def _write_parquet(path: Path, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    import pyarrow
    from pyarrow import parquet

    schema = pyarrow.schema((n, "float64" if n in ("score", "fit") else "string") for n in columns)
    with (
        atomic.replacing(path) as temporary,
        temporary.open("wb") as file,
        parquet.ParquetWriter(file, schema) as writer,
    ):
        for batch in batched(rows, ROWS_AT_ONCE):
            for row in batch:  # A file's name need not be UTF-8.
                row |= {
                    k: row[k].encode(errors="backslashreplace").decode()
                    for k in ("file_name", "error")
                }
            writer.write_table(pyarrow.Table.from_pylist(batch, schema))


class ImageFolder:
    """A Hugging Face image folder: copies of the photos, and metadata.jsonl."""

    MARK = ".sglstm-image-folder"

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not (folder / self.MARK).exists() and any(folder.iterdir()):
            raise InputError(f"{folder} holds other files. Name a new or empty folder.")
        self._folder, self._rows = folder, dict[str, str]()
        atomic.write_text(folder / self.MARK, "")

    def write(self, result: Result, caption: str) -> None:
        # One flat folder, because Hugging Face would take a folder named "test" for a split.
        first = Path("_".join(part for part in Path(result.name).parts if part.strip("./")))
        numbered = (first.with_stem(f"{first.stem}-{n}") for n in itertools.count(2))
        name = next(str(n) for n in itertools.chain([first], numbered) if str(n) not in self._rows)
        with atomic.replacing(self._folder / name) as temporary:
            shutil.copyfile(result.path, temporary)
        self._rows[name] = caption

    def finish(self) -> None:
        rows = ({"file_name": name, "text": text} for name, text in self._rows.items())
        atomic.write_json_lines(self._folder / "metadata.jsonl", rows)
