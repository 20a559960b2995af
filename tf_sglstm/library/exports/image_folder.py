"""A Hugging Face image folder: clean copies of the photos, and metadata.jsonl."""

import contextlib
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tf_sglstm.captioning.result import UNREVIEWED, Caption
from tf_sglstm.errors import InputError
from tf_sglstm.library import history
from tf_sglstm.library.anonymous import is_same_sentence
from tf_sglstm.library.exports.publication import LEFT_ALONE, THEIRS, Policy, Result, outcome
from tf_sglstm.photos import likeness
from tf_sglstm.photos.exported import MODEL, REPLACED, TYPED, text_digest
from tf_sglstm.photos.finding import IMAGE_FOLDER_MARK
from tf_sglstm.photos.identity import picture_hash
from tf_sglstm.photos.pixels import open_photo
from tf_sglstm.photos.suffixes import is_video_name
from tf_sglstm.storage import atomic, parsing
from tf_sglstm.storage.cache import content_keys
from tf_sglstm.storage.locks import taking_turns

METADATA = "metadata.jsonl"
# `datasets` takes these for splits, but only in lower case, and then leaves out all other files.
SPLIT_WORD = re.compile(r"(?<![a-zA-Z])(?:train|test|val|dev|eval)")
LOSSLESS = (".png", ".gif", ".bmp")


class ImageFolder:
    """It changes only the copies and rows of the photos that it is given.

    The folder may gather several libraries' photos, so it keeps its own record: its mark file has a
    line for each copy and text, added before they are written.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._mark = folder, folder / IMAGE_FOLDER_MARK
        if folder.exists() and not self._mark.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} holds other files. Name a new or empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        self._mark.touch()
        self.label = f"The image folder {folder}"
        self._rows, self._changed = self._read_rows(), list[str]()
        lines = list(_whole_lines(self._mark))
        if self._rows and not lines and "caption_source" not in next(iter(self._rows.values())):
            # Release 0.2 kept no record, and all that is there is its own.
            lines = [
                {"file_name": n, "text": text_digest(str(r["text"]))} for n, r in self._rows.items()
            ]
            atomic.write_json_lines(self._mark, lines)
        with parsing.fields_of(self._mark):
            self._ours = {(line["file_name"], line["text"]) for line in lines}
        self._record = {n: line for line in lines if Path(n := line["file_name"]).name == n}
        # A name that is in the record is ours for good, so that no row comes to mean another photo.
        self._names = {
            line.get(key): n for n, line in self._record.items() for key in ("content", "picture")
        }
        self._taken = {name.lower() for name in (*os.listdir(folder), *self._rows, *self._record)}
        self._met = set[str]()

    def write(self, result: Result, policy: Policy, reviewed_only: bool) -> str:
        """Makes one photo's copy and row agree with its caption, and returns the outcome."""
        found = result.caption
        assert isinstance(found, Caption)
        if is_video_name(result.path.name):
            return "left out, as it is a video"
        [content] = content_keys([result.path])
        picture = result.entry.photo if result.entry else picture_hash(result.path)
        earlier = history.predecessors(result.scan.library, picture) if result.scan else []
        known = map(self._names.get, (content, picture, *earlier))
        name = next(filter(None, known), None) or self._name_for(result)
        if name in self._met:
            return "left out, as the same picture is there"
        before = self._rows.get(name, {})
        if before and self._is_a_persons(before):
            self._met.add(name)
            return THEIRS
        why = policy.why_withheld(found)
        if reviewed_only and found.state == UNREVIEWED:
            is_shown = before and before.get("caption_source", MODEL) in (MODEL, REPLACED)
            why = why if is_shown else UNREVIEWED
        # The names from a photo's metadata are as private as that metadata.
        text = "" if why else policy.prefixed(found.anonymous_caption or found.caption)
        is_seen = is_same_sentence(found.caption, found.anonymous_caption)
        if text:
            self._copy(result.path, name, {"content": content, "picture": picture}, text)
            self._rows[name] = before | {
                "file_name": name,
                "text": text,
                "caption_source": found.source if is_seen else MODEL,
            }
        elif name in self._record:
            (self._folder / name).unlink(missing_ok=True)
            self._rows.pop(name, None)
        self._met.update([name] if text else [])
        if has_changed := before != self._rows.get(name, {}):
            self._changed.append(name)
        return outcome(bool(before), bool(text), has_changed) or LEFT_ALONE.format(why)

    def finish(self) -> Counter[str]:
        """Writes the rows, and counts those of photos that this run did not meet."""
        with taking_turns(self._mark):  # A person or another export may have changed some since.
            self._ours |= {(line["file_name"], line["text"]) for line in _whole_lines(self._mark)}
            stored = self._read_rows()
            rows = {name: dict(row) for name, row in stored.items()}
            for name in self._changed:
                if name not in rows or not self._is_a_persons(rows[name]):
                    rows[name] = self._rows.get(name, {})
            rows = {name: row for name, row in rows.items() if row}
            for row in rows.values():
                source = TYPED if self._is_a_persons(row) else row.get("caption_source", MODEL)
                row["caption_source"] = source
            if rows != stored or not (self._folder / METADATA).exists():
                atomic.write_json_lines(self._folder / METADATA, rows.values())
        return Counter({"of other photos kept": len(rows.keys() - self._met)})

    def _read_rows(self) -> dict[str, dict[str, Any]]:
        with parsing.fields_of(path := self._folder / METADATA):
            rows = (row for _, row in parsing.read_json_rows(path)) if path.exists() else ()
            return {row["file_name"]: row | {"text": row["text"]} for row in rows}

    def _is_a_persons(self, row: dict[str, Any]) -> bool:
        return (row["file_name"], text_digest(str(row["text"]))) not in self._ours

    def _name_for(self, result: Result) -> str:
        """A free name in the one flat folder, or that of our copy of the photo before a crop."""
        flat = Path("_".join(part for part in Path(result.name).parts if part.strip("./")))
        stem = flat.stem.encode(errors="replace")[-200:].decode(errors="ignore").lstrip("._")
        stem = SPLIT_WORD.sub(lambda word: word[0].capitalize(), re.sub(r"[*?\[\]:\\]", "_", stem))
        suffix = ".png" if flat.suffix.lower() in LOSSLESS else ".jpg"
        names = (f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in itertools.count(1))
        return next(
            n for n in names if n.lower() not in self._taken or self._is_copy_of(n, result.path)
        )

    def _is_copy_of(self, name: str, photo: Path) -> bool:
        if name not in self._record or name in self._met:
            return False
        thumbnails = map(likeness.thumbnail_of, (self._folder / name, photo))
        return likeness.likeness(*thumbnails) >= likeness.LEAST_CORRELATION

    def _copy(self, photo: Path, name: str, identity: dict[str, str], text: str) -> None:
        line, last = (
            {"file_name": name, **identity, "text": text_digest(text)},
            self._record.get(name, {}),
        )
        is_current = last.get("content") == identity["content"] and (self._folder / name).exists()
        try:
            image = None if is_current else open_photo(photo)
        except InputError as error:
            raise InputError(f"{photo}: {error}.") from error
        if image:
            with atomic.replacing(self._folder / name) as temporary:
                pixels = Image.fromarray(np.asarray(image))  # The pixels alone: no GPS, no names.
                profile = image.info.get("icc_profile") or b""
                colours = {"icc_profile": profile} if profile[16:20] == b"RGB " else {}
                kind = "PNG" if name.endswith(".png") else "JPEG"
                pixels.save(temporary, kind, quality=95, **colours)
                atomic.keep_as_private(temporary, photo)
                self._add_to_record(line)
        elif last != line:
            self._add_to_record(line)

    def _add_to_record(self, line: dict[str, str]) -> None:
        name = line["file_name"]
        with self._mark.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps(line)}\n")  # after any line that was cut short
        self._record[name] = line
        self._names |= {line["content"]: name, line["picture"]: name}
        self._ours.add((name, line["text"]))
        self._taken.add(name.lower())


def _whole_lines(mark: Path) -> Iterator[dict[str, str]]:
    """A kill may have cut a line short. What it was about had not been written yet."""
    for line in mark.read_bytes().splitlines():
        with contextlib.suppress(ValueError):
            yield json.loads(line)
