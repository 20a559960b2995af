"""Tells a command's own earlier result, which it may replace, from a file of the user's."""

import json
from collections.abc import Callable
from pathlib import Path

from tf_sglstm.storage import pages

Test = Callable[[Path], bool]
PHOTO = "image_id file_name"
RERANKED = "sentence_score concept_score concepts"


def _rows_of(required: str, optional: str = "") -> Test:
    """Every row has these fields and no others, and is printed just as tf_sglstm prints it."""
    least, most = set(required.split()), set(f"{required} {optional}".split())

    def is_ours(line: str) -> bool:
        row = json.loads(line)
        fits = isinstance(row, dict) and least <= row.keys() <= most
        return fits and json.dumps(row, ensure_ascii=False) == line

    def test(path: Path) -> bool:
        try:
            with path.open(encoding="utf-8", newline="") as file:
                lines = (line.removesuffix("\n") for line in file)
                return all(line in "[]" or is_ours(line.removesuffix(",")) for line in lines)
        except (ValueError, RecursionError):
            return False

    return test


captions = _rows_of(
    f"{PHOTO} caption score", f"{RERANKED} fit guiding_text candidates original_text"
)
concepts = _rows_of(f"{PHOTO} concepts")
reranked = _rows_of(f"image_id caption score candidates {RERANKED}", "file_name")
verdicts = _rows_of(
    "image description score keep reason sentences split",
    "verdict description_id by_sentence tags owner license url",
)


def page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(pages.OPENING)) == pages.OPENING.encode()


def gallery(path: Path) -> bool:
    with path.open("rb") as file:
        return page(path) and b"<title>Photos</title>" in file.read(2000)
