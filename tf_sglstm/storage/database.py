"""SQLite files, with errors that name them."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from tf_sglstm.errors import InputError

SECONDS_TO_WAIT = 60  # for another process's write


@contextlib.contextmanager
def connect(path: Path, read_only: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction, which is on disk when the block ends well."""
    address = path.absolute().as_uri() + ("?mode=ro" if read_only else "")
    try:
        opened = sqlite3.connect(address, SECONDS_TO_WAIT, uri=True, check_same_thread=False)
        with contextlib.closing(opened) as database, database:
            database.text_factory = lambda raw: raw.decode(errors="surrogateescape")
            yield database
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}.") from error


def file_name(name: str) -> bytes:
    """For `cast(? as text)`. A file's name need not be UTF-8, and sqlite3 takes no such string."""
    return name.encode(errors="surrogateescape")
