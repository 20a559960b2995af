"""Captions, and the COCO results files that hold them."""

import dataclasses
import io
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_sglstm.corpus.cells import scalar
from tf_sglstm.corpus.photo import coco_id
from tf_sglstm.errors import InputError, shown
from tf_sglstm.storage import parsing

LONGEST_CAPTION = 5000  # characters
UNREVIEWED, APPROVED, EDITED, REJECTED = "unreviewed", "approved", "edited", "rejected"


@dataclass(frozen=True)
class Candidate:
    """The last three fields are set by reranking, and `score` is then their blend."""

    caption: str
    score: float
    sentence_score: float | None = None
    concept_score: float | None = None
    concepts: tuple[str, ...] | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            name: value for name, value in dataclasses.asdict(self).items() if value is not None
        }


@dataclass(frozen=True)
class Caption:
    """One photo's caption. `candidates` is its n-best list, best first."""

    caption: str
    score: float
    candidates: tuple[Candidate, ...] = ()
    guiding_text: str | None = None
    fit: float | None = None  # from 0 to 1, where SigLIP can judge it
    keywords: tuple[str, ...] = ()  # the concepts that the detector is confident of
    writer: str = ""  # the model on a server that wrote it, if one did
    state: str = UNREVIEWED

    def replaced_by(self, text: str, state: str) -> "Caption":
        """With a person's text. The model's fit is no measure of that."""
        return dataclasses.replace(self, caption=text, fit=None, state=state)

    def emptied_below(self, min_fit: float) -> "Caption":
        """With no text if its fit is too low. The candidates keep theirs."""
        doubtful = self.fit is not None and self.fit < min_fit
        return dataclasses.replace(self, caption="") if doubtful else self

    def to_bytes(self) -> bytes:
        """All of it, for the cache."""
        return json.dumps(dataclasses.asdict(self)).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Caption":
        fields = json.loads(content)
        candidates = tuple(
            Candidate(**own | {"concepts": own["concepts"] and tuple(own["concepts"])})
            for own in fields["candidates"]
        )
        return cls(**fields | {"candidates": candidates, "keywords": tuple(fields["keywords"])})

    def to_json(self, image_id: int | str, file_name: str, n_best: bool) -> dict[str, Any]:
        row = {"image_id": image_id, "caption": self.caption, "file_name": file_name}
        row["score"] = self.score  # type: ignore[assignment]
        extra: dict[str, Any] = self.candidates[0].to_json() if self.candidates else {}
        extra["caption"] = self.caption
        if self.fit is not None:
            extra["fit"] = round(self.fit, 4)
        if self.keywords:
            extra["keywords"] = list(self.keywords)
        if self.writer:
            extra["writer"] = self.writer
        if self.guiding_text is not None:
            extra["guiding_text"] = self.guiding_text
        if n_best:
            extra["candidates"] = [candidate.to_json() for candidate in self.candidates]
        return row | extra


def read_results(path: Path, field: str = "caption") -> list[dict[str, Any]]:
    """A COCO results list, JSON Lines of the same, or an object from each id to its `field`."""
    text = parsing.read_text(path)
    if path.suffix.lower() == ".jsonl" or parsing.looks_like_json_lines(text):
        rows: Any = [row for _, row in parsing.json_rows(io.StringIO(text), path)]
    else:
        rows = parsing.parse_json(text, path)
    if isinstance(rows, dict):
        rows = [{"image_id": key, field: value} for key, value in rows.items()]
    if not isinstance(rows, list) or not rows:
        raise InputError(f"{path}: expected a list of objects with image_id and {field}.")
    seen = set()
    for number, row in enumerate(rows, 1):
        place = f"{path}, item {number}"
        if (
            not isinstance(row, dict)
            or field not in row
            or not row.keys() & {"image_id", "file_name"}
        ):
            raise InputError(f"{place}: expected an object with image_id and {field}.")
        row.setdefault("image_id", coco_id(str(row.get("file_name"))))
        name = (
            scalar(row["image_id"], place, "image_id"),
            scalar(row.get("file_name"), place, "file_name"),
        )
        if name in seen:
            raise InputError(f"{place}: the photo {shown(name[0])} is listed twice.")
        seen.add(name)
    return rows


def caption_of(row: Mapping[str, Any], path: Path) -> str:
    match row["caption"]:
        case str(caption) | [str(caption)]:
            return _within_limit(caption, row, path)
    raise InputError(
        f"{path}: the photo {shown(row['image_id'])} needs exactly one caption, as text."
    )


def _within_limit(text: str, row: Mapping[str, Any], path: Path) -> str:
    """ROUGE and METEOR take time in proportion to a caption's length times its references'."""
    if len(text) > LONGEST_CAPTION:
        raise InputError(
            f"{path}: the photo {shown(row['image_id'])} has a caption of {len(text):,} "
            f"characters, and the limit is {LONGEST_CAPTION:,}."
        )
    return text


def scored_texts(row: Mapping[str, Any], field: str, path: Path) -> list[tuple[str, float]]:
    """A row's `candidates` or `concepts`: objects, pairs, or one object from text to number."""
    text_key, number_key = (
        ("caption", "score") if field == "candidates" else ("concept", "confidence")
    )
    items = list(row[field].items()) if isinstance(row[field], dict) else row[field]
    pairs = []
    for item in items if isinstance(items, list) else [None]:
        if isinstance(item, dict):
            item = (item.get(text_key), item.get(number_key, item.get("score")))
        match item:
            case (str(text), int(number) | float(number) | str(number)) if _is_finite(number):
                pairs.append((_within_limit(text, row, path), float(number)))
            case _:
                raise InputError(
                    f"{path}, photo {shown(row['image_id'])}: each of its {field} needs a "
                    f"{text_key} and a finite {number_key}, but one is {str(item)[:80]}."
                )
    return pairs


def _is_finite(number: float | str) -> bool:
    """Also of a number that is written as text."""
    try:
        return math.isfinite(float(number))
    except (ValueError, OverflowError):
        return False
