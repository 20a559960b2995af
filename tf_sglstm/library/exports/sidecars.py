"""Makes the files beside the photos agree with the library.

A photo whose caption, keywords and files are as at its last export is not looked at again.
"""

import contextlib
import errno
import itertools
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tf_sglstm.captioning.result import UNREVIEWED
from tf_sglstm.errors import InputError
from tf_sglstm.library.database import Entry
from tf_sglstm.library.exports import publication
from tf_sglstm.library.exports.publication import (
    LEFT_ALONE,
    FileChange,
    Policy,
    Publication,
    SidecarFormat,
)
from tf_sglstm.library.files import Scan
from tf_sglstm.library.record import SidecarRecord
from tf_sglstm.photos.exported import (
    APPROVED,
    KEYWORDS_ONLY,
    MODEL,
    TYPED,
    note_in_cache,
    text_digest,
)
from tf_sglstm.photos.marks import CAPTION_FIELDS
from tf_sglstm.photos.metadata import Metadata
from tf_sglstm.storage import atomic, hashing

FAILED = "left alone, as there was an error"
BUSY = "left alone, as another program is changing it"
GONE = "skipped, as the photo has gone"
# What the next export will find, if nothing changes.
SETTLED = dict.fromkeys(
    (publication.WRITTEN, publication.UPDATED, publication.REPLACED_THEIRS), publication.UNCHANGED
)


@dataclass
class _Plan:
    entry: Entry
    record: SidecarRecord
    steps: list[tuple[SidecarFormat, Publication, list[FileChange], str]] = field(
        default_factory=list
    )


@dataclass
class SidecarExport:
    """Writes one or more formats. With `reviewed_only`, it adds no caption that nobody has read."""

    formats: Sequence[SidecarFormat]
    policies: Mapping[str, Policy]  # by extension
    reviewed_only: bool = False
    errors: list[str] = field(default_factory=list)

    def export(self, scan: Scan, entries: Sequence[Entry | None]) -> Iterator[tuple[str, str]]:
        """Yields a format's label and an outcome, for each of the entries in each format."""
        pending, labels = list[Path](), [kind.label for kind in self.formats]
        for entry in entries:
            if outcomes := self._as_last_time(entry) if entry else [GONE] * len(self.formats):
                yield from zip(labels, outcomes, strict=True)
            elif entry:
                pending.append(scan.library.path_of(entry.name))
        for is_last_try in (False, True):  # One photo's export may change a file that two share.
            outcomes_of = self._export(scan, pending) if pending else {}
            pending = [path for path, outcomes in outcomes_of.items() if not outcomes]
            for outcomes in outcomes_of.values():
                if outcomes or is_last_try:
                    yield from zip(labels, outcomes or [BUSY] * len(labels), strict=True)

    def _export(self, scan: Scan, paths: list[Path]) -> dict[Path, list[str]]:
        """A photo has no outcomes if its sidecars changed after they were read."""
        # Captioning takes time, so outside changes are taken in once more. The new texts are on
        # record before any is written.
        with scan.library.writing():
            entries = dict(zip(paths, scan.sync(paths), strict=True))
            plans = {path: self._plan(scan, entry) for path, entry in entries.items() if entry}
        note_in_cache(
            (plan.entry.photo, text, wanted.source)
            for plan in plans.values()
            for _, wanted, changes, _ in plan.steps
            for change in changes
            for text in filter(None, change.texts.values())
        )
        with scan.library.writing():
            done = {path: list(self._carry_out(scan, plan)) for path, plan in plans.items()}
        return {path: done.get(path, [GONE] * len(self.formats)) for path in paths}

    def _digest(self, entry: Entry, kind: SidecarFormat) -> str:
        wanted = kind.publication(self.policies[kind.extension], entry.caption)
        return hashing.digest([wanted, kind.replaces, self._is_held_back(entry)])

    def _is_held_back(self, entry: Entry) -> bool:
        return self.reviewed_only and entry.caption.state == UNREVIEWED

    def _as_last_time(self, entry: Entry) -> list[str] | None:
        last = json.loads(entry.exported_json or "{}")
        found = [last.get(kind.extension, ("", "")) for kind in self.formats]
        if [digest for digest, _ in found] != [self._digest(entry, kind) for kind in self.formats]:
            return None
        return [
            self._explained(entry, kind, done)
            for kind, (_, done) in zip(self.formats, found, strict=True)
        ]

    def _explained(self, entry: Entry, kind: SidecarFormat, done: str) -> str:
        why = self.policies[kind.extension].why_withheld(entry.caption)
        if why and done == publication.WITHDRAWN:
            return f"{done}, as the caption is {why}"
        return (done or LEFT_ALONE).format(UNREVIEWED if self._is_held_back(entry) else why)

    def _plan(self, scan: Scan, entry: Entry) -> _Plan:
        plan = _Plan(entry, record := scan.record_of(entry))
        if entry.decision.source == TYPED:
            _note_owners(record, entry.text)
        for kind in self.formats:
            wanted = kind.publication(self.policies[kind.extension], entry.caption)
            changes, done = list[FileChange](), ""
            shown = record.sources_shown(kind.extension) if self._is_held_back(entry) else None
            is_taken_back = shown is not None and shown <= {APPROVED, TYPED, KEYWORDS_ONLY}
            if shown == {KEYWORDS_ONLY}:
                wanted = Publication(keywords=wanted.keywords, source=KEYWORDS_ONLY)
            elif is_taken_back:
                wanted = Publication()
            is_uncaptioned = entry.decision.source == MODEL and not entry.model_json
            try:
                if not os.access(record.photo.parent, os.W_OK):
                    raise InputError(f"{record.photo.parent} is read-only: use --output.")
                if is_taken_back or not is_uncaptioned:
                    changes, done = kind.plan(record, wanted)
            except (InputError, OSError) as error:
                done = self.failed(error, record.photo)
            for change in changes:
                record.note_coming(change.path, kind.extension, change.texts, wanted.source)
            plan.steps.append((kind, wanted, changes, done))
        return plan

    def _carry_out(self, scan: Scan, plan: _Plan) -> Iterator[str]:
        entry, record = plan.entry, plan.record
        if scan.sidecars_stamp(record.photo) != entry.sidecars_stamp:
            return
        exported = json.loads(entry.exported_json or "{}")
        for kind, wanted, changes, done in plan.steps:
            try:
                for change in changes:
                    _write(change, record.photo)
                    record.note(change.path, kind.extension, change.texts, wanted.source)
                    record.note_keywords(change.path, change.keywords)
            except OSError as error:
                done = self.failed(error, record.photo)
            exported.pop(kind.extension, None)
            if done == publication.REPLACED_THEIRS:  # That changes what the other formats may do.
                exported.clear()
            elif done not in (FAILED, publication.WITHDRAWN) and entry.model_json:
                exported[kind.extension] = (self._digest(entry, kind), SETTLED.get(done, done))
            yield self._explained(entry, kind, done)
        stamp = scan.sidecars_stamp(record.photo)
        scan.library.update_file(
            entry.number, sidecars_stamp=stamp, exported_json=json.dumps(exported)
        )

    def failed(self, error: InputError | OSError, photo: Path) -> str:
        """Notes an error that concerns one photo, and returns that photo's outcome."""
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise error  # Every other photo would fail too.
        cause = (
            error
            if isinstance(error, InputError)
            else f"{error.filename or photo}: {error.strerror}."
        )
        if (message := f"{cause} It is left as it is.") not in self.errors[-1:]:
            self.errors.append(message)
        return FAILED


def _note_owners(record: SidecarRecord, caption: str) -> None:
    """A person may type the very description that the photo has inside it. That stays theirs."""
    with contextlib.suppress(InputError, OSError):
        for _, text in Metadata(record.photo, [], record).texts(*CAPTION_FIELDS):
            if text_digest(text) == text_digest(caption):
                record.note_owners(text)


def _write(change: FileChange, photo: Path) -> None:
    path = change.path
    if change.needs_copy:  # as a.txt.original, and after that as a.txt.original2
        names = (Path(f"{path}.original{n if n > 1 else ''}") for n in itertools.count(1))
        with atomic.replacing(next(name for name in names if not os.path.lexists(name))) as copy:
            shutil.copy2(path, copy)
    if change.content is None:
        path.unlink(missing_ok=True)
    elif os.path.exists(path) and path.read_bytes() == change.content:
        atomic.keep_as_private(path, photo)
    else:
        atomic.write_bytes(path, change.content, as_private_as=photo)
