"""Captions the photos of one library. The command, the app and Python all do it this way."""

import dataclasses
import itertools
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.known_text import own_text
from tf_sglstm.captioning.pure_captioner import DESCRIBED_AT_ONCE, PureCaptioner, Request, Task
from tf_sglstm.captioning.result import Caption
from tf_sglstm.dataset.annotation import Annotation
from tf_sglstm.encoders.encoder import BATCH_SIZE
from tf_sglstm.errors import InputError
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.library import choices
from tf_sglstm.library.database import Decision, Entry, Library
from tf_sglstm.library.decisions import printable
from tf_sglstm.library.files import Scan, is_as_listed
from tf_sglstm.library.names import names_digest, names_in_force
from tf_sglstm.photos.exported import MODEL
from tf_sglstm.photos.identity import picture_hash
from tf_sglstm.storage import hashing

CANDIDATES = 4  # that are kept of each caption, for the app to offer
PLAIN_BATCH_SIZE = 128  # photo files, for a model with no bank. It may be very quick.
FOLDER, EXPERIMENT, GIVEN = range(3)  # Where annotations are from. A later origin outranks.


class Annotations(NamedTuple):
    """What annotation files say of the photos, by each one's absolute path."""

    rows: Mapping[str, Sequence[Annotation]] = {}
    origin: int = FOLDER
    read_for: Path | None = None  # a folder in which a photo with no rows has no annotations


class Batch(NamedTuple):
    """Photos on their way through a run. `task` has those that need the model."""

    run: "Run"
    requests: Sequence[Request]
    entries: list[Entry | None]
    stale: dict[int, str]  # by place in the batch: what the new caption will be made from
    task: Task


class Run:
    """One library's photos, captioned by the choices given and, for the rest, those remembered."""

    def __init__(
        self,
        library: Library | None,
        given: choices.Choices,
        annotations: Annotations | None = None,
        open_captioner: Callable[[CaptionerConfig], PureCaptioner] = PureCaptioner,
    ) -> None:
        """With no library it gives the model's own captions."""
        self.library, self._annotations = library, annotations or Annotations()
        self.scan = Scan(library) if library else None
        self.choices = choices.combined(library, given)
        self.config = choices.config_of(self.choices)
        self.captioner = open_captioner(self.config)
        model = self.model = self.captioner.model
        self.describes = model.describes
        self.batch_size = DESCRIBED_AT_ONCE if self.describes else BATCH_SIZE
        style = given.get("writer_style", "caption")
        if style != "caption" and not (self.describes or self.config.writer.writer):
            raise InputError(
                f"--writer_style={style} needs the describer or --writer. The small model writes "
                "only captions. Pass --nofast."
            )
        asked = {name: self.choices[name] for name in choices.DECODING if name in self.choices}
        self.decoding = dataclasses.replace(model.manifest.decoding, **asked)
        self.uses_text = bool(self.choices.get("use_text"))
        model.require_possible(self.decoding, self.uses_text)
        self._n_best = self.decoding.n_best
        if model.has_bank:  # It weighs that many anyway, so the best is the same.
            self.decoding = dataclasses.replace(self.decoding, n_best=max(self._n_best, CANDIDATES))
        self.names = (
            names_in_force(library, self.config.model_dir) if library and model.has_bank else None
        )
        parts = [self.captioner.fingerprint, vars(self.decoding), names_digest(self.names)]
        self._fingerprint = hashing.digest(parts)
        has_its_model = self.choices.get("model_dir", "") == choices.remembered(library).get(
            "model_dir", ""
        )
        self._keeps_writers = has_its_model and "writer" not in given
        self._is_blank = bool(library and library.is_copy and not library.setting("exists"))

    def batches(self, requests: Iterator[Request]) -> Iterator[list[Request]]:
        """They start small and grow, since a batch's first caption waits for its last."""
        size = 1 if self.describes else self.batch_size
        while batch := list(itertools.islice(requests, size)):
            yield batch
            is_light = batch[-1].path and not self.model.has_bank  # Other photos are in memory.
            size = min(2 * size, PLAIN_BATCH_SIZE if is_light else self.batch_size)

    def begin(self, requests: Sequence[Request]) -> Batch:
        """Brings the library in step with these files, and finds which of them need the model."""
        entries, stale, needed = self._sync(requests), {}, []
        for place, (request, entry) in enumerate(zip(requests, entries, strict=True)):
            text = request.text
            if text is None and self.uses_text:
                text = self.text_of(entry) if entry else self._text_without_library(request.path)
            made_from = (
                f"{self._fingerprint} {entry and entry.content} {text and hashing.digest(text)}"
            )
            is_settled = self._decision(request, entry).source != MODEL
            stored = entry and entry.model_caption
            is_current = bool(entry and stored and stored.caption and entry.made_from == made_from)
            if stored and stored.writer and not self._writers_caption(request, entry):
                is_current = False
            if not is_current or (self.config.writer.writer and not is_settled):
                stale[place] = made_from
                needed.append(Request(request.photo, text, not is_settled))
        return Batch(self, requests, entries, stale, self.task(needed))

    def finish(
        self, batch: Batch, made: Sequence[Caption | InputError]
    ) -> list[Caption | InputError]:
        """Stores what the model made, and returns each photo's caption."""
        new = dict(zip(batch.stale, made, strict=True))
        for place, found in list(new.items()):
            if not (isinstance(found, Caption) and (entry := batch.entries[place])):
                continue
            if self.library and not is_as_listed(self.library, entry):
                new[place] = InputError("it changed while it was being captioned. Run this again")
                batch.entries[place] = None
            elif not found.caption and entry.model_text:  # A writer's refusal replaces no caption.
                del new[place]
            elif kept := self._writers_caption(batch.requests[place], entry):
                fresh = {n: getattr(found, n) for n in ("keywords", "branches", "writing")}
                new[place] = dataclasses.replace(kept, **fresh)
        if new and self.library and not self.library.is_copy:
            with self.library.writing():
                for place, found in new.items():
                    if entry := batch.entries[place]:
                        store_caption(self.library, entry, found, batch.stale[place])
            paths = [self.library.path_of(entry.name) for entry in batch.entries if entry]
            stored = iter(self.library.entries_at(paths))  # with what was decided meanwhile
            batch.entries[:] = [entry and next(stored) for entry in batch.entries]
        results = []
        for place, (request, entry) in enumerate(zip(batch.requests, batch.entries, strict=True)):
            result = new.get(place) or (entry and entry.model_caption)
            assert result
            if isinstance(result, Caption):
                result = dataclasses.replace(result, candidates=result.candidates[: self._n_best])
                result = self._decision(request, entry).applied_to(result)
            results.append(result)
        return results

    def _writers_caption(self, request: Request, entry: Entry | None) -> Caption | None:
        """A writer's sentence, if this run keeps it. Its keywords are still brought up to date."""
        stored = entry.model_caption if entry else None
        is_kept = self._keeps_writers and request.text is None
        return stored if is_kept and stored and stored.writer and stored.caption else None

    @property
    def fingerprint(self) -> str:
        """A digest of all that this run's captions depend on, apart from the photos."""
        return hashing.digest([self._fingerprint, self.uses_text])

    def task(self, requests: Sequence[Request]) -> Task:
        """Returns the work of captioning these photos as this run does."""
        return Task(self.config, self.decoding, self.names, requests)

    def text_of(self, entry: Entry) -> PhotoText:
        """Returns a file's own text. The library keeps it until the file or its sidecars change."""
        assert self.library and self.scan
        if not entry.own_text_json:
            origin, texts = json.loads(entry.annotations_json or "[0, []]")
            rows = [Annotation(entry.name, text, "", tags=tuple(tags)) for text, tags in texts]
            record = self.scan.record_of(entry)
            entry.own_text_json = json.dumps(own_text(record.photo, rows, origin == GIVEN, record))
        fields = json.loads(entry.own_text_json)
        return PhotoText._make(tuple(each) if isinstance(each, list) else each for each in fields)

    def sync(self, paths: Sequence[Path], with_text: bool) -> list[Entry | None]:
        """Returns the entries of these absolute paths, with their annotations and perhaps text."""
        assert self.library and self.scan
        entries, changed = self.scan.sync(paths), []
        for path, entry in zip(paths, entries, strict=True):
            if entry:
                before = entry.annotations_json, entry.own_text_json
                self._annotate(entry, path)
                if with_text and not entry.own_text_json:
                    self.text_of(entry)
                changed += (
                    [entry] if (entry.annotations_json, entry.own_text_json) != before else []
                )
        if changed:
            with self.library.writing():
                for entry in changed:
                    values = {n: getattr(entry, n) for n in ("annotations_json", "own_text_json")}
                    self.library.update_file(entry.number, **values)
        return entries

    def _annotate(self, entry: Entry, path: Path) -> None:
        rows, origin, read_for = self._annotations
        is_known = str(path) in rows or (self.library and read_for == self.library.root)
        if is_known and origin >= json.loads(entry.annotations_json or "[0]")[0]:
            texts = [(row.text, row.tags) for row in rows.get(str(path), ())]
            if (new := json.dumps([origin, texts]) if texts else None) != entry.annotations_json:
                entry.annotations_json, entry.own_text_json = new, None

    def _sync(self, requests: Sequence[Request]) -> list[Entry | None]:
        paths = {place: r.path for place, r in enumerate(requests) if r.path}
        if not self.scan or (
            self._is_blank and not any(map(self.scan.sidecars_stamp, paths.values()))
        ):
            return [None] * len(requests)  # Nothing can have been decided about them.
        found = dict(zip(paths, self.sync(list(paths.values()), self.uses_text), strict=True))
        return [found.get(place) for place in range(len(requests))]

    def _decision(self, request: Request, entry: Entry | None) -> Decision:
        if self.library and not self._is_blank and isinstance(request.photo, bytes):
            return self.library.decision_of(picture_hash(request.photo))
        return entry.decision if entry else Decision()

    def _text_without_library(self, path: Path | None) -> PhotoText:
        rows, origin, _ = self._annotations
        if not path:
            return PhotoText()
        return own_text(path, rows.get(os.path.abspath(path), []), origin == GIVEN)


def store_caption(
    library: Library, entry: Entry, found: Caption | InputError, made_from: str
) -> None:
    """Stores the model's caption of a file. A photo that is unreadable for now keeps its last."""
    if isinstance(found, InputError):
        return library.update_file(entry.number, made_from=None, error=printable(str(found)))
    if entry.model_text not in ("", found.sentence):
        library.update_file(entry.number, previous=entry.model_text)
    return library.update_file(
        entry.number,
        made_from=made_from,
        model_json=found.to_bytes().decode(),
        model_text=printable(found.sentence),
        trust=1 / (1 - min(found.score, 0)) if found.fit is None else found.fit,
        error=None,
    )
