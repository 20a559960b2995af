"""Reads text, JSON and arrays, with errors that name the file and the place."""

import codecs
import contextlib
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_sglstm.errors import InputError, first_line


def read_lines(
    path: Path, encoding: str = "utf-8", advice: str = "Save it as UTF-8."
) -> Iterator[str]:
    """Streams them, each with its line break. A byte-order mark wins over the default encoding."""
    number = 0
    try:
        with path.open("rb") as file:
            if encoding == "utf-8" and file.peek(2)[:2] in (codecs.BOM_LE, codecs.BOM_BE):
                encoding = json.detect_encoding(file.peek(4))
            for number, line in enumerate(io.TextIOWrapper(file, encoding), 1):
                if "\0" in line:
                    raise InputError(f"{path}: not {encoding} text (it holds NUL bytes). {advice}")
                yield line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError as error:  # Its object is the bytes after the lines that were given.
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        number += before.count(b"\n") + 1
        raise InputError(f"{path}, line {number}: not {encoding} text. {advice}") from error


def read_text(path: Path, encoding: str = "utf-8", advice: str = "Save it as UTF-8.") -> str:
    return "".join(read_lines(path, encoding, advice))


def parse_json(text: str, path: Path, first: int = 1, **options: Any) -> Any:
    """Parses text that starts at line `first` of `path`."""
    try:
        return json.loads(text, strict=False, **options)
    except json.JSONDecodeError as error:
        place = f"line {first + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{path}, {place}: not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        cause = "nested too deeply" if isinstance(error, RecursionError) else first_line(error)
        raise InputError(f"{path}, line {first}: the JSON is refused: {cause}.") from error


def looks_like_json_lines(text: str) -> bool:
    return bool(re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text))


def json_rows(lines: Iterable[str], path: Path) -> Iterator[tuple[str, Any]]:
    """The place and value of each row of JSON Lines, or of each item of a JSON list."""
    remaining, is_first = iter(lines), True
    for number, line in enumerate(remaining, 1):
        if is_first and line.lstrip().startswith("["):
            items = enumerate(parse_json(line + "".join(remaining), path, number), 1)
            yield from ((f"{path}, item {n}", item) for n, item in items)
        elif line.strip():
            is_first = False
            yield f"{path}, line {number}", parse_json(line.removesuffix("\n"), path, number)


def read_json_rows(path: Path) -> Iterator[tuple[str, Any]]:
    return json_rows(read_lines(path), path)


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Loads an .npz without pickle. The zip's checksums catch damage."""
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as arrays:
                return {name: np.asarray(arrays[name]) for name in arrays}
        except Exception as error:  # One changed byte can make zipfile or NumPy raise anything.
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
