"""Brings the library and its index up to date with the photos, the model and the names."""

import dataclasses
import functools
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.drafts import check_any
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.pure_captioner import PureCaptioner, Request
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import scenes_of
from tf_sglstm.captioning.sources import listed_rows
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.dataset.annotation import Annotation
from tf_sglstm.dataset.collection import describe
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.locate import is_outside
from tf_sglstm.dataset.photo import UPLOADER, Description, Photo
from tf_sglstm.dataset.settings import ReadSettings
from tf_sglstm.encoders.encoder import BATCH_SIZE
from tf_sglstm.encoders.identity import SIGLIP
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.library import files, index, indexing, names
from tf_sglstm.library.database import Entry, Library
from tf_sglstm.library.run import CANDIDATES, EXPERIMENT, Annotations, Run, store_caption
from tf_sglstm.parallel import batched
from tf_sglstm.photos.exported import TYPED
from tf_sglstm.progress import counted
from tf_sglstm.review.project import Project
from tf_sglstm.storage import hashing, parsing
from tf_sglstm.storage.locks import taking_turns
from tf_sglstm.text.languages import mostly_latin
from tf_sglstm.text.tokens import worded_sentences

NOT_AUDITED = "not audited"
Audit = Mapping[tuple[str, str], dict[str, Any]]  # by photo name and description


def refresh(project: Project, names_only: bool = False) -> None:
    """Lists the photos, unless `names_only`, and then captions those that need it."""
    library = project.library()
    with taking_turns(project.location.folder / ".refresh.lock"):
        refresher = Refresher(project, library)
        if not names_only:
            refresher.list_photos()
        refresher.caption()


class Refresher:
    """One pass of the app's background job."""

    def __init__(self, project: Project, library: Library) -> None:
        self._project, self._library = project, library
        self._open = functools.cache(PureCaptioner)

    def _run(self, annotations: Annotations | None = None) -> Run:
        given = self._project.unremembered_choices(self._library)
        return Run(self._library, given, annotations, self._open)

    def list_photos(self) -> None:
        """Enters each photo, with the sentences of its own text and the audit's verdicts."""
        project, library, passed_over = self._project, self._library, Counter[str]()
        described, audit = self._described(), self._read_audit()
        paths = [*dict.fromkeys([*project.photos(passed_over), *map(Path, described)])]
        if project.is_experiment:
            annotations = Annotations(
                {p: _rows(photo) for p, photo in described.items()},
                EXPERIMENT,
                project.photo_folder,
            )
        else:
            reading = ReadSettings(exclude=project.settings.exclude)
            annotations = Annotations(
                listed_rows(project.photo_folder, reading, passed_over),
                read_for=project.photo_folder,
            )
        run, numbers = self._run(annotations), list[int]()
        by_content = {photo.key: photo for photo in described.values()}  # for one that was renamed
        for found in indexing.enter(run, paths, "Listing"):
            listed, changed = index.text_digests(library, list(found.values())), []
            for path, entry in found.items():
                photo = described.get(str(path)) or by_content.get(entry.content)
                source: Any = list(_audited(photo, audit)) if photo else run.text_of(entry).text
                if listed.get(entry.number) != (digest := hashing.digest(source)):
                    changed.append((entry, digest, source if photo else _unaudited(source)))
            if changed:
                with library.writing():
                    for each in changed:
                        index.list_file(library, *each)
            numbers += [entry.number for entry in found.values()]
        files.mark_missing(library)
        index.unlist_others(library, numbers)

    def _described(self) -> dict[str, Photo]:
        """An experiment's photos, by their absolute paths."""
        project = self._project
        photos = DataFolder(project.work.data).photos() if project.is_experiment else ()
        shown = (
            p for p in photos if project.settings.show_outside_photos or not is_outside(p.name)
        )
        return {os.path.normpath(project.photo_folder / photo.name): photo for photo in shown}

    def _read_audit(self) -> Audit:
        path = self._project.work.audit
        if not (self._project.is_experiment and path.exists()):
            return {}
        with parsing.fields_of(path):
            rows = parsing.read_json_rows(path)
            return {(row["image"], row["description"]): row for _, row in rows}

    def caption(self) -> None:
        """Captions what is out of date, and again if the new photos teach more names."""
        library, run = self._library, self._run()
        if library.setting("reviewed model") != run.model.fingerprint:
            library.query("update files set previous = null where previous is not null")
            library.set_setting("reviewed model", run.model.fingerprint)
        self._learn_names(run)
        self._caption_all(run := self._run())
        if self._learn_names(run):
            self._caption_all(self._run())
        if run.model.manifest.encoder.name != SIGLIP and self._project.settings.fit:
            self._add_fit()
        index.index_words(library)

    def _listed(self, label: str = "") -> Iterator[list[Entry]]:
        """With a label the folder's files, under a progress bar. With none, the whole library's."""
        library, where = self._library, "exists (select 1 from listed where number = files.number)"
        entries = (entry for batch in files.in_batches(library, where) for entry in batch)
        is_whole = self._project.photo_folder == library.root
        inside = (
            e for e in entries if is_whole or not is_outside(self._project.name_of(library, e))
        )
        [[total]] = library.query("select count(*) from cards")
        return batched(counted(inside, label, total, "photos") if label else entries, BATCH_SIZE)

    def _caption_all(self, run: Run) -> None:
        library = self._library
        for entries in self._listed("Captioning"):
            entries = indexing.caption(run, entries)
            if not run.model.has_bank:
                self._add_candidates(run, entries)
            if run.model.manifest.encoder.name == SIGLIP:
                indexing.keep_embeddings(library, run.captioner, entries)

    def _add_candidates(self, run: Run, entries: Sequence[Entry]) -> None:
        """By a second search, since a longer list can change the best caption."""
        entries = [e for e in entries if e.model_caption and len(e.model_caption.candidates) < 2]
        texts = [run.text_of(entry) if run.uses_text else None for entry in entries]
        task = run.task([*map(Request, self._paths(entries), texts)])
        wide = task._replace(decoding=dataclasses.replace(task.decoding, n_best=CANDIDATES))
        for entry, more in zip(entries, run.captioner.caption(wide), strict=True):
            if entry.model_caption and isinstance(more, Caption):
                candidates = (*entry.model_caption.candidates, *more.candidates)
                self._amend(entry, candidates=candidates)

    def _amend(self, entry: Entry, **changes: Any) -> None:
        assert entry.model_caption
        found = dataclasses.replace(entry.model_caption, **changes)
        store_caption(self._library, entry, found, entry.made_from or "")

    def _paths(self, entries: Sequence[Entry]) -> list[Path]:
        return [self._library.path_of(entry.name) for entry in entries]

    def _learn_names(self, run: Run) -> bool:
        """True if it had anything new to learn from."""
        library = self._library
        if not run.model.has_bank:
            return False

        def texts() -> Iterator[tuple[str, PhotoText]]:
            for entries in self._listed():
                known = index.embeddings(library, [entry.photo for entry in entries])
                for entry in (entry for entry in entries if entry.photo in known):
                    text = run.text_of(entry)
                    typed = entry.text if entry.decision.source == TYPED else ""
                    yield entry.photo, text._replace(text=f"{text.text}\n{typed}".strip())

        sources = functools.reduce(
            lambda *both: hashing.digest(both), texts(), names.edits_digest(library)
        )
        if library.setting("names learned from") == sources:
            return False
        names.learn(
            library,
            texts(),
            functools.partial(index.embeddings, library),
            Bank.load(run.config.model_dir),
        )
        library.set_setting("names learned from", sources)
        return True

    def _add_fit(self) -> None:
        """For a model of another encoder. The built-in model's parts judge its captions."""
        is_wanted = "model_text != '' and json_extract(model_json, '$.fit') is null"
        sample = self._library.query(
            f"select model_text from files where present and {is_wanted} limit 1000"
        )
        if not sample or not mostly_latin(text for [text] in sample):
            return
        logging.info(
            "The captions are ready. SigLIP now judges their fit. --nofit leaves that out."
        )
        judge, bank = self._open(CaptionerConfig(BUILT_IN)), Bank.load(BUILT_IN)
        for entries in self._listed("Judging fit"):
            entries = [
                e
                for e in entries
                if e.model_text and e.model_caption and e.model_caption.fit is None
            ]
            known = indexing.keep_embeddings(self._library, judge, entries)
            for entry in (entry for entry in entries if entry.photo in known):
                [scene] = scenes_of(bank, None, {"pooled": known[entry.photo][None]})
                self._amend(entry, fit=check_any(scene, entry.model_text, judge.model.matcher).fit)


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
