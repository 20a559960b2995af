"""Knows a result file that tf_sglstm wrote, wherever it has been moved, unless it was changed."""

from pathlib import Path

from tf_sglstm.storage import hashing
from tf_sglstm.storage.cache import Cache


def remember_output(path: Path, command: str) -> None:
    Cache("outputs").add({hashing.file_digest(path): command.encode()})


def writer_of(path: Path) -> str:
    """The command that wrote the file, if one did."""
    return b"".join(Cache("outputs").find([hashing.file_digest(path)]).values()).decode()


def is_own_output(path: Path) -> bool:
    return writer_of(path) == "caption"
