"""The app's job: it looks for new photos, and brings every caption up to date.

A photo with no caption first gets the quick model's. The describer takes seconds for each, so its
captions follow a few at a time. In every pass the photos on screen go first.
"""

import dataclasses
import functools
import itertools
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.drafts import check_any
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.pure_captioner import PureCaptioner, Request
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import scenes_of
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.dataset.locate import is_outside
from tf_sglstm.encoders.encoder import BATCH_SIZE
from tf_sglstm.encoders.identity import SIGLIP
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.library import backlog, files, index, indexing, listing, names
from tf_sglstm.library.database import Entry, Library
from tf_sglstm.library.run import CANDIDATES, Annotations, Run, store_caption
from tf_sglstm.parallel import batched
from tf_sglstm.photos.exported import MODEL, TYPED
from tf_sglstm.progress import ProgressBar, counted
from tf_sglstm.review import on_screen
from tf_sglstm.review.looking import look
from tf_sglstm.review.project import Project
from tf_sglstm.storage import hashing
from tf_sglstm.storage.locks import taking_turns
from tf_sglstm.text.languages import mostly_latin

FIRST_ON_SCREEN = 8  # A whole batch would keep a person waiting for the first of them.


def refresh(project: Project) -> None:
    """Lists the photos, and captions those that need it."""
    with taking_turns(project.location.folder / ".refresh.lock"):
        Refresher(project, project.library()).refresh()


class Refresher:
    """One pass of the app's background job."""

    def __init__(self, project: Project, library: Library) -> None:
        self._project, self._library = project, library
        self._open = functools.cache(PureCaptioner)

    def _run(self, annotations: Annotations | None = None, **more: Any) -> Run:
        given = self._project.unremembered_choices(self._library)
        return Run(self._library, given | more, annotations, self._open)

    def refresh(self) -> None:
        """Takes every step, the quick ones first."""
        library, run = self._library, self._run()
        quick = self._run(fast=True) if run.describes else run
        is_siglip = run.model.manifest.encoder.name == SIGLIP
        library.set_setting("describes", run.describes)
        # The captions that count as changed are those since the model or the names last changed.
        cause = [run.model.fingerprint, names.edits_digest(library)]
        if library.setting("reviewed model") != cause:
            backlog.forget_changes(library)
            library.set_setting("reviewed model", cause)

        for _ in look(self._project, library, self._run):
            shown = files.numbered(library, on_screen.numbers(self._project))
            new = [entry for entry in shown if not (entry.model_json or entry.error)]
            for entries in batched(new, FIRST_ON_SCREEN):
                self._caption_first(quick, entries, is_final=quick is run)
        for entries in self._in_turn("Captioning", backlog.without_caption(library, is_siglip)):
            self._caption_first(quick, entries, is_final=quick is run)

        self._learn_names(run)
        backlog.expect(library, (run := self._run()).fingerprint)
        if run.describes:
            self._describe(run)
        label = "Describing" if run.describes else "Captioning"
        for entries in self._in_turn(label, backlog.waiting(library), run.batch_size):
            self._caption(run, entries)
        if not is_siglip and self._project.settings.fit:
            self._add_fit()
        index.index_words(library)

    def _in_turn(
        self, label: str, numbers: Sequence[int], size: int = BATCH_SIZE
    ) -> Iterator[list[Entry]]:
        """Yields the files in batches, in their order but for those that the page shows now."""
        if not (left := OrderedDict.fromkeys(numbers)):
            return
        logging.info("%s: %s to go.", label, f"{len(left):,}")
        with ProgressBar(label, len(left), "photos") as bar:
            while left:
                shown = [number for number in on_screen.numbers(self._project) if number in left]
                batch = shown[: min(size, FIRST_ON_SCREEN)] or [*itertools.islice(left, size)]
                for number in batch:
                    del left[number]
                yield files.numbered(self._library, batch)
                bar.advance(len(batch))

    def _caption_first(self, quick: Run, entries: Sequence[Entry], is_final: bool) -> None:
        """Gives these files a caption and an embedding, where they have none."""
        new = [entry for entry in entries if not entry.model_json]
        if is_final:
            self._caption(quick, new)
        else:
            indexing.caption(quick, new)
        self._keep_embeddings(quick, entries)

    def _caption(self, run: Run, entries: Sequence[Entry]) -> None:
        """Gives these files the captions that they are to keep."""
        readable = indexing.caption(run, entries)
        if not run.model.has_bank:
            self._add_candidates(run, readable)
        self._keep_embeddings(run, readable)
        with self._library.writing():
            backlog.note_as_captioned(self._library, run.fingerprint, entries)
            if run.describes:  # That a quick caption gives way is no change to tell of.
                quick = [e for e in entries if e.model_caption and not e.model_caption.describer]
                backlog.forget_changes(self._library, quick)

    def _keep_embeddings(self, run: Run, entries: Sequence[Entry]) -> None:
        if run.model.manifest.encoder.name == SIGLIP:
            indexing.keep_embeddings(self._library, run.captioner, entries)

    def _describe(self, run: Run) -> None:
        """Describes the unreviewed photos. Those that a person has settled can wait for them."""
        library = self._library
        index.index_words(library)  # A search would otherwise wait for that.
        for numbers in batched(backlog.waiting(library), files.BATCH_SIZE):
            entries = files.numbered(library, numbers)
            stale = run.begin(list(map(Request, self._paths(entries)))).stale
            current = [entry for place, entry in enumerate(entries) if place not in stale]
            backlog.note_as_captioned(library, run.fingerprint, current)
        for entries in self._in_turn("Describing", backlog.waiting(library), run.batch_size):
            self._caption(run, [entry for entry in entries if entry.decision.source == MODEL])

    def _listed(self, label: str = "") -> Iterator[list[Entry]]:
        """With a label the folder's files, under a progress bar. With none, the whole library's."""
        library = self._library
        entries = index.listed_entries(library)
        is_whole = self._project.photo_folder == library.root
        inside = (
            e for e in entries if is_whole or not is_outside(self._project.name_of(library, e))
        )
        total = listing.count(library)
        return batched(counted(inside, label, total, "photos") if label else entries, BATCH_SIZE)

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

    def _learn_names(self, run: Run) -> None:
        """Only if there is anything new to learn from."""
        library = self._library
        if not run.model.has_bank:
            return

        def texts() -> Iterator[tuple[str, PhotoText]]:
            for entries in self._listed():
                known = index.embeddings(library, [entry.photo for entry in entries])
                for entry in (entry for entry in entries if entry.photo in known):
                    text = run.text_of(entry)
                    typed = entry.text if entry.decision.source == TYPED else ""
                    yield entry.photo, text._replace(text=f"{text.text}\n{typed}".strip())

        sources = hashing.digest([backlog.texts_digest(library), names.edits_digest(library)])
        if library.setting("names learned from") == sources:
            return
        names.learn(
            library,
            texts(),
            functools.partial(index.embeddings, library),
            Bank.load(run.config.model_dir),
        )
        library.set_setting("names learned from", sources)

    def _add_fit(self) -> None:
        """For a model of another encoder. The built-in model's parts judge its captions."""
        sample = backlog.captions_without_fit(self._library, 1000)
        if not sample or not mostly_latin(sample):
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
