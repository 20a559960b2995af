"""The user's cache: what can be computed again, kept by content so that it outlasts a move.

An entry's rowid is the number of bytes that had been written when it was, so rowids order the
entries by age. The oldest go when the cache is full. One that is read is written anew only if half
a cacheful has been written since, so that reading seldom costs a write.
"""

import atexit
import contextlib
import os
import re
import sqlite3
import stat
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tf_sglstm.errors import InputError
from tf_sglstm.parallel import batched, in_threads
from tf_sglstm.storage import database, hashing
from tf_sglstm.storage.locks import taking_turns

FILE = "cache.sqlite"
GIGABYTES = "10"  # two million photos, with the built-in model
SCHEMA = """
pragma journal_mode = wal;
pragma synchronous = normal;
create table if not exists entries (kind text, key text, value blob, primary key (kind, key));
"""
WRITTEN = "(select coalesce(max(rowid), 0) from entries)"
KEYS_A_QUERY = 500
MOST_BYTES_DROPPED = 10**7  # in one call


def cache_folder() -> Path:
    """Returns SGLSTM_CACHE, or else tf_sglstm in the user's folder of caches."""
    if folder := os.environ.get("SGLSTM_CACHE"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tf_sglstm")


class Cache:
    """The entries of one kind, such as the captions of one model."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def find(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Returns the values of those keys that are in the cache."""
        rows: list[tuple[str, bytes, int]] = []
        with _CONNECTION.transaction() as tables:
            for some in batched(keys, KEYS_A_QUERY):
                rows += tables.execute(
                    f"select key, value, {WRITTEN} - rowid from entries "
                    f"where kind = ? and key in ({','.join('?' * len(some))})",
                    [self._kind, *some],
                )
        old = _most_bytes() / 2
        self.add({key: value for key, value, age in rows if age > old})
        return {key: value for key, value, _ in rows}

    def add(self, values: Mapping[str, bytes]) -> None:
        """Stores the values, and drops the least recently used entries if the cache is full."""
        if not values:
            return
        with _CONNECTION.transaction() as tables:
            tables.executemany(
                f"replace into entries (rowid, kind, key, value) values ({WRITTEN} + ?, ?, ?, ?)",
                [
                    (len(self._kind) + len(key) + len(value), self._kind, key, value)
                    for key, value in values.items()
                ],
            )
            # A cache that is far over its limit shrinks over many calls, so that none takes long.
            limit = max(_most_bytes(), _bytes_in_use(tables) - MOST_BYTES_DROPPED)
            oldest = "delete from entries where rowid = (select min(rowid) from entries)"
            while _bytes_in_use(tables) > limit and tables.execute(oldest).rowcount:
                pass


def _most_bytes() -> float:
    gigabytes = os.environ.get("SGLSTM_CACHE_GB") or GIGABYTES
    if not re.fullmatch(r"\d*\.?\d+", gigabytes):
        raise InputError(f"SGLSTM_CACHE_GB must be a number, such as 50, but is {gigabytes!r}.")
    return float(gigabytes) * 1e9


def _bytes_in_use(tables: sqlite3.Connection) -> int:
    pages, free, size = (
        tables.execute(f"pragma {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


class _Connection:
    """The process's one connection, which its threads use in turn."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tables: sqlite3.Connection | None = None
        self._file: os.stat_result | None = None
        release = self._lock.release
        os.register_at_fork(before=self._let_fork, after_in_parent=release, after_in_child=release)
        atexit.register(self._close)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        path = cache_folder() / FILE
        try:
            with self._lock, self._open(path) as tables:
                yield tables
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"The cache cannot be used: {path}: {getattr(error, 'strerror', None) or error}. "
                "It may be deleted, and SGLSTM_CACHE names another place for it."
            ) from error

    def _open(self, path: Path) -> sqlite3.Connection:
        """Connects again if the cache has been deleted, or is now somewhere else."""
        with contextlib.suppress(FileNotFoundError):
            if self._tables and self._file and os.path.samestat(self._file, path.stat()):
                return self._tables
        self._close()
        with taking_turns(path.with_suffix(".lock")):  # SQLite does not wait to turn WAL on.
            if not path.exists():
                for leftover in ("-wal", "-shm"):  # of a deleted cache that is still open somewhere
                    path.with_name(FILE + leftover).unlink(missing_ok=True)
                path.touch(mode=0o600)  # It tells of private photos, and the folder may be shared.
            self._tables = sqlite3.connect(path, database.SECONDS_TO_WAIT, check_same_thread=False)
            self._tables.executescript(SCHEMA)
            self._file = path.stat()
        return self._tables

    def _close(self) -> None:
        if self._tables:
            self._tables.close()
        self._tables = self._file = None

    def _let_fork(self) -> None:
        """A child that inherits a connection believes that it holds the parent's file locks."""
        self._lock.acquire()
        self._close()


_CONNECTION = _Connection()


def content_keys(paths: Sequence[Path]) -> list[str]:
    """Returns each file's digest, or "" if it cannot be read. An unchanged file is read once."""
    stamps = list(map(_stamp, paths))
    known = Cache("files").find(stamps)
    unknown = {s: path for s, path in zip(stamps, paths, strict=True) if s and s not in known}
    digests = in_threads(_digest_if_readable, list(unknown.values()))
    new = {stamp: digest.encode() for stamp, digest in zip(unknown, digests, strict=True) if digest}
    Cache("files").add(new)
    known |= new
    return [known.get(stamp, b"").decode() for stamp in stamps]


def _digest_if_readable(path: Path) -> str:
    try:
        return hashing.file_digest(path)
    except OSError:
        return ""


def file_stamp(path: Path | str) -> str:
    """Returns "" for no file, or else a text that changes whenever the file does.

    No program can set a file's change time back.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return stamp if stat.S_ISREG(status.st_mode) else ""


def _stamp(path: Path) -> str:
    stamp = file_stamp(path)
    return stamp and hashing.digest([os.path.abspath(path), stamp])


def remember_output(path: Path, command: str) -> None:
    """Notes that this command wrote the file, as it now is."""
    Cache("outputs").add({hashing.file_digest(path): command.encode()})


def writer_of(path: Path) -> str:
    """Returns the command that wrote the file, or "" if none did or it has changed since."""
    return b"".join(Cache("outputs").find([hashing.file_digest(path)]).values()).decode()
