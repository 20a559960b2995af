"""Reading and writing files so that a killed run never leaves one that looks complete."""

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_sglstm.errors import InputError, first_line

FORMAT_VERSION = 1
PARTIAL = ".sglstm-partial"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary name, which becomes `path` if the block ends well."""
    if path.exists() and not path.is_file() and not path.is_dir():  # /dev/stdout, a pipe
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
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
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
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


def read_manifest(path: Path, kind: str) -> dict[str, Any]:
    """The JSON at the head of a data or model folder, once its version is known to be readable."""
    if not path.is_file():
        raise InputError(f"{path.parent} is not a finished {kind} folder: it has no {path.name}.")
    manifest = read_json(path)
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format_version"), int):
        raise InputError(f"{path} is damaged: it has no format_version.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {manifest['format_version']}, and this tf_sglstm reads "
            f"up to {FORMAT_VERSION}. Upgrade tf_sglstm."
        )
    return manifest


@contextlib.contextmanager
def fields_of(path: Path) -> Iterator[None]:
    """Blames `path` for a field that the block finds missing or of the wrong kind."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"{path} is damaged: bad or missing field ({error}).") from error


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(value: Any) -> str:
    """A fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@contextlib.contextmanager
def claim(folder: Path, kind: str, shared: bool = False) -> Iterator[None]:
    """Holds `folder` for writing. The lock dies with the process, so a kill leaves none."""
    marker = folder / f"{kind}.lock"
    folder.mkdir(parents=True, exist_ok=True)
    others = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    if others and marker.name not in others and not marker.exists():
        raise InputError(
            f"{folder} holds other files ({others[0]}) and is not a tf_sglstm {kind} folder. "
            "Name a new or empty folder."
        )
    with marker.open("a+") as lock:
        try:
            fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"Another process is writing to {folder}. Wait for it.") from error
        if not shared:
            for leftover in folder.rglob(f".*{PARTIAL}"):
                leftover.unlink(missing_ok=True)
        yield
