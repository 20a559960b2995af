"""Which photos sglstm-caption reads, and what people have already written of them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from absl import logging

from tf_sglstm.corpus.annotation import Annotation
from tf_sglstm.corpus.joining import Naming, join
from tf_sglstm.corpus.locate import Locator, find_photos
from tf_sglstm.corpus.readers import read_annotations
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.data.edits import Edits
from tf_sglstm.errors import shown


def named_photos(arguments: Sequence[str]) -> Iterator[tuple[Path, str]]:
    for given in map(Path, arguments):
        if given.is_dir():
            yield from ((path, path.relative_to(given).as_posix()) for path in find_photos(given))
        else:
            yield given, given.name


def rows_by_photo(
    annotations: Sequence[str], settings: ReadSettings, roots: Sequence[Path]
) -> dict[str, list[Annotation]]:
    """From each photo's absolute path to what the annotations say of it."""
    rows = [row for path in annotations for row in read_annotations(Path(path), settings)]
    rows = [row for row in rows if row.image and (row.text or row.tags) and not row.dropped]
    found: dict[str, list[Annotation]] = {}
    for root in roots:
        joined, rest = join(rows, Locator(root)), []
        for row in rows:
            if isinstance(name := joined[Naming.of(row)], str):
                found.setdefault(os.path.abspath(root / name), []).append(row)
            else:
                rest.append(row)
        rows = rest
    unmatched = {shown(row.image) for row in rows}
    if unmatched:
        logging.warning(
            "%d annotated photos were not found, such as %r.", len(unmatched), min(unmatched)
        )
    return found


def original_texts(rows: Mapping[str, list[Annotation]]) -> dict[str, list[str]]:
    return {path: [row.text for row in own if row.text] for path, own in rows.items()}


def guiding_texts(rows: Mapping[str, list[Annotation]]) -> dict[str, str]:
    """Each photo's texts, and then its tags."""

    def joined(own: list[Annotation]) -> str:
        tags = ", ".join(dict.fromkeys(tag for row in own for tag in row.tags))
        return "\n".join(filter(None, [*dict.fromkeys(row.text for row in own), tags]))

    return {path: joined(own) for path, own in rows.items()}


def reviewed_captions(folders: Iterable[Path]) -> dict[str, str]:
    """From each photo's real path to what a person settled on in sglstm-review."""
    captions: dict[str, str] = {}
    for folder in dict.fromkeys(folders):
        if own := Edits.load(folder).by_path():
            logging.info("A person's edits in %s replace the model's captions.", folder)
            captions = own | captions
    return captions
