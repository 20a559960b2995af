"""Notices when the files that an experiment reads have changed."""

import os
from collections.abc import Iterator
from pathlib import Path

from tf_sglstm.corpus.collection import photo_root, sources
from tf_sglstm.corpus.folders import find_photos
from tf_sglstm.corpus.readers.token_file import SPLIT_LISTS
from tf_sglstm.data.prepare import Preparation
from tf_sglstm.errors import InputError
from tf_sglstm.storage import hashing


def source_stamps(preparation: Preparation, work_dir: Path) -> Iterator[tuple[str, int, int]]:
    """Sizes and times only. If they change and the content has not, no model is rebuilt."""
    source, encoder = preparation.source, preparation.encoder
    given = [path for path, _ in sources(source)]
    for path in given:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
    lists = [path.parent / n for path in given for names in SPLIT_LISTS.values() for n in names]
    others = filter(None, (source.vocab_path, encoder.encoder, encoder.encoder_weights))
    root, own = photo_root(source), os.path.abspath(work_dir) + os.sep
    paths = list(find_photos(root, (".txt",)) if source.vf_dir else find_photos(root))
    for path in [*given, *lists, *map(Path, others)]:
        paths += find_photos(path, ("",)) if path.is_dir() else [path]
    for name in map(os.path.abspath, paths):
        if not name.startswith(own) and os.path.exists(name):
            yield name, os.stat(name).st_size, os.stat(name).st_mtime_ns


def content_digest(path: str) -> str:
    """Of a file, or of all the files in a folder."""
    below = find_photos(Path(path), ("",)) if Path(path).is_dir() else [Path(path)]
    return hashing.digest(list(map(hashing.file_digest, below)))
