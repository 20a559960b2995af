"""Looks for new and changed photos, and lists each with its own text and the audit's verdicts."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tf_sglstm.captioning.sources import listed_rows
from tf_sglstm.dataset.annotation import Annotation
from tf_sglstm.dataset.collection import describe
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.locate import is_outside
from tf_sglstm.dataset.photo import UPLOADER, Description, Photo
from tf_sglstm.dataset.settings import ReadSettings
from tf_sglstm.library import backlog, changes, files, index, indexing
from tf_sglstm.library.database import Entry, Library
from tf_sglstm.library.run import EXPERIMENT, Annotations, Run
from tf_sglstm.review.project import Project
from tf_sglstm.storage import hashing, parsing
from tf_sglstm.storage.cache import file_stamp
from tf_sglstm.text.tokens import worded_sentences

NOT_AUDITED = "not audited"
FIRST_PHOTOS = 12  # They are listed by themselves, so that a new folder's page fills at once.
Audit = Mapping[tuple[str, str], dict[str, Any]]  # by photo name and description


def look(
    project: Project, library: Library, run_with: Callable[[Annotations], Run]
) -> Iterator[None]:
    """Opens only the files that have changed. It yields after each batch that it has listed."""
    passed_over, described = Counter[str](), _described(project)
    paths = [*dict.fromkeys([*project.photos(passed_over), *map(Path, described)])]
    if project.is_experiment:
        rows = {path: _rows(photo) for path, photo in described.items()}
        annotations = Annotations(rows, EXPERIMENT, project.photo_folder)
    else:
        reading = ReadSettings(exclude=project.settings.exclude)
        rows = listed_rows(project.photo_folder, reading, passed_over)
        annotations = Annotations(rows, read_for=project.photo_folder)
    audited = file_stamp(project.work.audit) if project.is_experiment else None
    stamps = {
        library.name_of(path): f"{stamp} {audited} {ascii(rows.get(str(path)))}"
        for path, stamp in zip(paths, changes.stamps_with_sidecars(paths), strict=True)
    }
    unchanged = backlog.unchanged(library, stamps)
    numbers = list(unchanged.values())
    if new := [path for path, name in zip(paths, stamps, strict=True) if name not in unchanged]:
        lister = _Lister(run_with(annotations), described, _read_audit(project))
        for some in (new[:FIRST_PHOTOS], new[FIRST_PHOTOS:]):
            for found in indexing.enter(lister.run, some, "Listing"):
                lister.add(library, found, stamps)
                numbers += [entry.number for entry in found.values()]
                yield
    files.mark_missing(library)
    index.unlist_others(library, numbers)


class _Lister:
    """Puts files on the app's list, each with the sentences of its own text."""

    def __init__(self, run: Run, described: Mapping[str, Photo], audit: Audit) -> None:
        self.run, self._described, self._audit = run, described, audit
        self._by_content = {photo.key: photo for photo in described.values()}  # for renamed ones

    def add(
        self, library: Library, found: Mapping[Path, Entry], stamps: Mapping[bytes, str]
    ) -> None:
        listed, changed = index.text_digests(library, [*found.values()]), []
        for path, entry in found.items():
            photo = self._described.get(str(path)) or self._by_content.get(entry.content)
            source: Any = [*_audited(photo, self._audit)] if photo else self.run.text_of(entry).text
            if listed.get(entry.number) != (digest := hashing.digest(source)):
                changed.append((entry, digest, source if photo else _unaudited(source)))
        with library.writing():
            for each in changed:
                index.list_file(library, *each)
            on_disk = {entry.number: stamps[library.name_of(p)] for p, entry in found.items()}
            backlog.note_as_listed(library, on_disk)


def _described(project: Project) -> dict[str, Photo]:
    """An experiment's photos, by their absolute paths."""
    photos = DataFolder(project.work.data).photos() if project.is_experiment else ()
    shown = (p for p in photos if project.settings.show_outside_photos or not is_outside(p.name))
    return {os.path.normpath(project.photo_folder / photo.name): photo for photo in shown}


def _read_audit(project: Project) -> Audit:
    if not (project.is_experiment and (path := project.work.audit).exists()):
        return {}
    with parsing.fields_of(path):
        return {(row["image"], row["description"]): row for _, row in parsing.read_json_rows(path)}


def _uploaders(photo: Photo) -> list[Description]:
    return [each for each in photo.descriptions if each.source == UPLOADER]


def _rows(photo: Photo) -> list[Annotation]:
    return [Annotation(photo.name, each.text, "", tags=photo.tags) for each in _uploaders(photo)]


def _unaudited(text: str) -> list[index.Verdict]:
    return list(_verdicts(found, None)) if text and (found := describe(text, clean=True)) else []


def _audited(photo: Photo, audit: Audit) -> Iterator[index.Verdict]:
    for description in _uploaders(photo):
        yield from _verdicts(description, audit.get((photo.name, description.text)))


def _verdicts(description: Description, row: dict[str, Any] | None) -> Iterator[index.Verdict]:
    album = hashing.digest(description.spaced)[:16]
    judged = {part["text"]: part for part in (row or {}).get("by_sentence", [])}
    for sentence in worded_sentences(description.text):
        if sentence in judged:
            verdict, keep = judged[sentence]["verdict"], judged[sentence]["keep"]
        elif row:  # Release 0.1 said only what to keep.
            keep = row["keep"] and sentence in row["sentences"]
            verdict = "fits" if keep else "does not fit"
        else:
            verdict, keep = NOT_AUDITED, True
        yield index.Verdict(description.text, sentence, verdict, keep, album)
