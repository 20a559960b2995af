"""Reading and writing files so that a killed run never leaves one that looks complete."""

import contextlib
import hashlib
import io
import itertools
import json
import os
import re
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_sglstm.errors import InputError, first_line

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


def read_text(path: Path, encoding: str = "utf-8", advice: str = "Save it as UTF-8.") -> str:
    try:
        text = path.read_text(encoding=encoding)
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = before.count(b"\n") + 1
        raise InputError(f"{path}, line {line}: not {encoding} text. {advice}") from error
    if "\0" in text:
        raise InputError(f"{path}: not {encoding} text (it holds NUL bytes). {advice}")
    return text.removeprefix("\ufeff")


def parse_json(text: str, path: Path, first: int = 1) -> Any:
    """Parses text that starts at line `first` of `path`."""
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        place = f"line {first + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{path}, {place}: not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        cause = "nested too deeply" if isinstance(error, RecursionError) else first_line(error)
        raise InputError(f"{path}, line {first}: the JSON is refused: {cause}.") from error


def looks_like_json_lines(text: str) -> bool:
    return bool(re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text))


def parse_json_rows(text: str, path: Path) -> list[tuple[str, Any]]:
    """The place and value of each row of JSON Lines, or of each item of a JSON list."""
    if text.lstrip().startswith("["):
        return [(f"{path}, item {n}", item) for n, item in enumerate(parse_json(text, path), 1)]
    lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    return [(f"{path}, line {n}", parse_json(line, path, n)) for n, line in lines]


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Loads an .npz without pickle. The zip's checksums catch damage."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, ValueError, EOFError, TypeError) as error:
        raise InputError(f"{path} is damaged: not a whole archive of plain arrays.") from error


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


@contextlib.contextmanager
def fields_of(path: Path) -> Iterator[None]:
    """Blames `path` for a field that the block finds missing or of the wrong kind."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: bad or missing field ({error}).") from error


def file_digest(source: Path | bytes) -> str:
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(value: Any) -> str:
    """A fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
