"""What a person decided about a collection's photos, as captioning and training read it."""

import dataclasses
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tf_sglstm.collection import database
from tf_sglstm.collection.photos import REVIEWED, Known, known_photos, recognise
from tf_sglstm.corpus.exported import text_digest
from tf_sglstm.corpus.folders import find_photos
from tf_sglstm.corpus.photo import Correction
from tf_sglstm.evaluation.results import APPROVED, EDITED, UNREVIEWED, Caption
from tf_sglstm.storage.cache import content_keys


@dataclass
class Edit:
    photo: Known
    state: str = UNREVIEWED
    caption: str = ""  # A rejected one is empty.
    removed_keywords: list[str] = field(default_factory=list)
    sentences: list[dict[str, Any]] = field(default_factory=list)  # as --verdicts takes them
    seen_outside: str = ""  # the digest of the last correction that came from another program

    def applied_to(self, found: Caption) -> Caption:
        keywords = tuple(word for word in found.keywords if word not in self.removed_keywords)
        found = dataclasses.replace(found, keywords=keywords)
        return found if self.state == UNREVIEWED else found.replaced_by(self.caption, self.state)

    def knows_of(self, outside_text: str) -> bool:
        return self.seen_outside == text_digest(outside_text)


class Edits:
    def __init__(self, work_dir: Path) -> None:
        self.work_dir, self._edits = work_dir, dict[str, Edit]()
        if (work_dir / database.FILE).exists():
            with database.reading(work_dir / database.FILE) as tables:
                self._read(tables)
        self._by_content, self._by_file_name = defaultdict(list), defaultdict(list)
        for edit in self._edits.values():
            self._by_content[edit.photo.content].append(edit)
            self._by_file_name[os.path.basename(edit.photo.name)].append(edit)

    def _read(self, tables: Any) -> None:
        reviewed = known_photos(tables, f"{REVIEWED} or seen_outside != ''")
        edits = self._edits = {photo.id: Edit(photo) for photo in reviewed}
        for own, state, caption in tables.execute("select * from caption_edits"):
            edits[own].state, edits[own].caption = state, caption
        for own, removed in tables.execute("select * from keyword_edits"):
            edits[own].removed_keywords = json.loads(removed)
        for _, own, text, sentence, keep in tables.execute(
            "select * from sentence_edits order by 1"
        ):
            row = {"description": text, "sentence": sentence, "keep": bool(keep)}
            edits[own].sentences.append(row)
        for own, seen in tables.execute(
            "select id, seen_outside from photos where seen_outside != ''"
        ):
            edits[own].seen_outside = seen

    def __bool__(self) -> bool:
        return bool(self._edits)

    def of(self, path: Path | None, content: str) -> Edit | None:
        """For one photo, wherever it is now. Of two copies, the one at its own path wins."""

        def is_at_path(edit: Edit) -> bool:
            return bool(path) and f"{os.path.abspath(path or '')}".endswith(f"/{edit.photo.name}")

        if same := self._by_content.get(content) if content else None:
            return max(same, key=is_at_path)
        named = filter(is_at_path, self._by_file_name.get(path.name, []) if path else [])
        return next((edit for edit in named if path and edit.photo.is_pictured_in(path)), None)

    def by_name(self, root: Path) -> dict[str, Edit]:
        """Under the photos' present paths from `root`. It is searched only if some have moved."""
        known = [edit.photo for edit in self._edits.values()]
        found = recognise(known, _contents(root, [photo.name for photo in known]), root)
        if len(found) < len(known):
            names = [path.relative_to(root).as_posix() for path in find_photos(root)]
            found = recognise(known, _contents(root, [*found, *names]), root)
        return {name: self._edits[found[name].id] for name in sorted(found)}


def _contents(root: Path, names: list[str]) -> dict[str, str]:
    keys = content_keys([root / name for name in names])
    return {name: key for name, key in zip(names, keys, strict=True) if key}


def corrections(edits: dict[str, Edit]) -> dict[str, Correction]:
    """The captions that a person wrote or approved."""
    return {
        name: Correction(edit.caption, is_own_words=edit.state == EDITED)
        for name, edit in edits.items()
        if edit.state in (APPROVED, EDITED)
    }


def sentence_verdicts(edits: dict[str, Edit]) -> list[dict[str, Any]]:
    return [{"image": name} | row for name, edit in edits.items() for row in edit.sentences]


def folders_above(photo: Path) -> Iterator[Path]:
    """Where the review of a plain folder may have kept this photo's edits, the nearest first."""
    for parent in Path(os.path.abspath(photo)).parents:
        if os.path.exists(parent / database.OWN_FOLDER / database.FILE):
            yield parent / database.OWN_FOLDER
