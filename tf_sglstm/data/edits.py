"""What a person decided in sglstm-review. Nothing rebuilds or prunes these tables."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tf_sglstm.storage import database

FILE = "review.sqlite"
OWN_FOLDER = ".sglstm-review"  # holds it inside a photo folder that no experiment has met
APPROVED, EDITED, REJECTED = "approved", "edited", "rejected"
SCHEMA = """
create table if not exists caption_edits (
    photo_id text primary key, name text, state text, caption text
);
create table if not exists sentence_edits (
    sentence_id text primary key, name text, description text, sentence text, keep integer
);
create table if not exists history (number integer primary key, label text, before_json text);
create table if not exists photo_folder (path text);
"""


@dataclass(frozen=True)
class Edits:
    # By photo name. A rejected caption is empty.
    captions: dict[str, str] = field(default_factory=dict)
    # Rows as --verdicts takes them.
    sentences: list[dict[str, Any]] = field(default_factory=list)
    photo_folder: str = ""  # which the names start from

    @classmethod
    def load(cls, work_dir: Path) -> "Edits":
        if not (work_dir / FILE).exists():
            return cls()
        with database.connect(work_dir / FILE) as tables:
            tables.executescript(SCHEMA)
            captions = tables.execute("select name, caption from caption_edits order by name")
            rows = tables.execute(
                "select name, description, sentence, keep from sentence_edits order by sentence_id"
            )
            sentences = [
                {"image": name, "description": text, "sentence": sentence, "keep": bool(keep)}
                for name, text, sentence, keep in rows
            ]
            folder = tables.execute("select path from photo_folder").fetchone()
            return cls(dict(captions), sentences, folder[0] if folder else "")

    @property
    def corrections(self) -> dict[str, str]:
        """The captions that a person wrote or approved."""
        return {name: caption for name, caption in self.captions.items() if caption}

    def by_path(self) -> dict[str, str]:
        """The captions, by each photo's real path."""
        root = Path(self.photo_folder)
        return {os.path.realpath(root / name): caption for name, caption in self.captions.items()}
