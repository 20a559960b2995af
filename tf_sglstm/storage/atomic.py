"""Writes files so that a killed run never leaves one that looks complete."""

import contextlib
import itertools
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_sglstm.errors import InputError
from tf_sglstm.storage.hashing import digest

PARTIAL = ".sglstm-partial"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary name, which becomes `path` if the block ends well."""
    if path.exists() and not path.is_file() and not path.is_dir():  # /dev/stdout, a pipe
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{digest(path.name)}-{uuid.uuid4().hex}{PARTIAL}")
    try:
        yield temporary
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def discard_partials(path: Path) -> None:
    """Deletes what killed writers of `path` left. The caller must be its only writer."""
    for leftover in path.parent.glob(f".{digest(path.name)}-*{PARTIAL}"):
        leftover.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.writelines(lines)


def write_text(path: Path, text: str) -> None:
    write_lines(path, [text])


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    write_lines(path, (json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def write_json_list(path: Path, rows: Iterable[Any]) -> None:
    """Streams a JSON list with an item a line, or JSON Lines if the name ends in .jsonl."""
    if path.suffix.lower() == ".jsonl":
        return write_json_lines(path, rows)
    items = (json.dumps(row, ensure_ascii=False) for row in rows)
    lines = (("," if index else "") + "\n" + item for index, item in enumerate(items))
    return write_lines(path, itertools.chain("[", lines, "\n]\n"))


def require_writable(path: Path) -> None:
    """For an output that is written only after long work."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise InputError(f"{path} cannot be written: {folder} is not a writable folder.")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
