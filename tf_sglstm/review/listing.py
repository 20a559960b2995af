"""Fills the app's tables with every photo, its own text and the audit's verdicts."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tf_sglstm.corpus.collection import read_collection
from tf_sglstm.corpus.locate import find_photos
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.corpus.settings import ReadSettings, SourceSettings
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.parallel import batched
from tf_sglstm.progress import counted
from tf_sglstm.review import tables
from tf_sglstm.review.project import Project
from tf_sglstm.storage import database, hashing, parsing
from tf_sglstm.text.settings import TextSettings
from tf_sglstm.text.tokens import worded_sentences

NOT_AUDITED = "not audited"
PHOTOS_AT_ONCE = 500  # in one transaction, so that the app never waits long
Audit = Mapping[tuple[str, str], dict[str, Any]]  # by photo name and description


def all_photos(project: Project) -> list[Photo]:
    """The described ones, and the others in the photo folder. Size and time key those."""
    if project.is_experiment:
        photos = {photo.name: photo for photo in DataFolder(project.work.data).photos()}
    else:
        source = SourceSettings((str(project.photo_folder),))
        photos = dict(read_collection(source, ReadSettings(), TextSettings()).photos.items())
    own_files = project.work.path.resolve()
    holds_photos = project.photo_folder.resolve().is_relative_to(own_files)
    for path in find_photos(project.photo_folder):
        if path.exists() and (holds_photos or not path.resolve().is_relative_to(own_files)):
            name = path.relative_to(project.photo_folder).as_posix()
            photo = photos.setdefault(name, Photo(name))
            photo.key = photo.key or f"{os.path.getsize(path)} bytes at {os.path.getmtime(path)}"
    return list(photos.values())


def update_listing(project: Project, photos: Sequence[Photo], audit: Audit) -> None:
    stamp = hashing.digest(
        [[(p.name, p.key, [d.text for d in p.descriptions]) for p in photos], list(audit.values())]
    )
    with database.connect(project.database) as own:
        if tables.stamp(own, "listing") == stamp:
            return
    for batch in batched(counted(photos, "Listing", len(photos), "photos"), PHOTOS_AT_ONCE):
        ids = [photo.id for photo in batch]
        with tables.writing(project.database) as own:
            own.executemany(
                "insert into photos (id, name, content) values (?, cast(? as text), ?) "
                "on conflict (id) do update set content = excluded.content",
                [(photo.id, database.file_name(photo.name), photo.key) for photo in batch],
            )
            own.executemany("delete from verdicts where photo_id = ?", zip(ids, strict=True))
            rows = [row for photo in batch for row in _sentences(photo, audit)]
            own.executemany("insert or ignore into verdicts values (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            tables.lay_over(own, ids)
    with tables.writing(project.database) as own:
        # A photo that has gone keeps its edits, in case it comes back.
        present = [json.dumps([photo.id for photo in photos])]
        own.execute("delete from photos where id not in (select value from json_each(?))", present)
        own.execute("delete from verdicts where photo_id not in (select id from photos)")
        own.execute("delete from words where rowid not in (select number from photos)")
        tables.set_stamp(own, "listing", stamp)


def read_audit(project: Project) -> Audit:
    path = project.work.audit
    if not (project.is_experiment and path.exists()):
        return {}
    with parsing.fields_of(path):
        rows = parsing.read_json_rows(path)
        return {(row["image"], row["description"]): row for _, row in rows}


def _sentences(photo: Photo, audit: Audit) -> Iterator[tuple[Any, ...]]:
    for description, description_id in zip(photo.descriptions, photo.description_ids, strict=True):
        if description.is_correction:
            continue
        row, album = (
            audit.get((photo.name, description.text)),
            hashing.digest(description.spaced)[:16],
        )
        judged = {part["text"]: part for part in (row or {}).get("by_sentence", [])}
        for sentence in worded_sentences(description.text):
            if sentence in judged:
                verdict, keep = judged[sentence]["verdict"], judged[sentence]["keep"]
            elif row:  # Release 0.1 said only what to keep.
                keep = row["keep"] and sentence in row["sentences"]
                verdict = "fits" if keep else "does not fit"
            else:
                verdict, keep = NOT_AUDITED, True
            own_id = hashing.digest([description_id, sentence])[:16]
            yield own_id, photo.id, description_id, description.text, sentence, verdict, keep, album
