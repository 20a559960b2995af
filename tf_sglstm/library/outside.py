"""Takes in what other programs have made of a photo's exported captions and keywords.

A person's text in a field that no export has used is their own description, and is left there.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from absl import logging

from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import LONGEST_CAPTION
from tf_sglstm.library import history
from tf_sglstm.library.anonymous import anonymous_form
from tf_sglstm.library.decisions import printable, tidy
from tf_sglstm.library.record import LastSeen, SidecarRecord
from tf_sglstm.photos import marks
from tf_sglstm.photos.exported import (
    EDITED_KEYWORDS,
    KEYWORDS_ONLY,
    MODEL,
    OWNERS,
    RANKS,
    REJECTED,
    TYPED,
    read_loosely,
    text_digest,
)
from tf_sglstm.photos.marks import Mark
from tf_sglstm.photos.sidecars import XMP, existing_sidecars
from tf_sglstm.storage import xmp
from tf_sglstm.storage.xmp import Xmp
from tf_sglstm.text.machine_text import is_written_by_machine


class Field(NamedTuple):
    """A place for a caption: a text file, or one field of an XMP sidecar."""

    path: Path
    destination: str
    name: str
    text: str
    was_ours: bool  # by the file's own marks, or by an earlier format's record
    may_be_cleared: bool = True  # whether an empty one is a person's doing
    marked_source: str = ""
    marked_picture: str = ""
    marked_anonymous: str = ""
    made_at: float | None = None  # when it was saved, unless its file's time cannot be believed
    is_cut_short: bool = False  # alt text, of a caption that the description has whole


def take_in(record: SidecarRecord, extensions: Sequence[str], after: float) -> None:
    """Makes a decision of each change, and notes what every field now holds.

    `after` is the time of the library's last step, which any change that is found now has followed.
    """
    fields = list(_text_files(record, extensions))
    sidecars = (path for file in record.files for path in existing_sidecars(file, XMP))
    for path in dict.fromkeys(sidecars):
        with contextlib.suppress(InputError, OSError):  # An export says what is wrong with a file.
            if not record.is_another_pictures(path):
                fields += _xmp_fields(record, path, packet := Xmp(path.read_bytes(), path))
                _take_in_keywords(record, path, packet)
    # The last to be saved wins. In one file that is the description, or any text that is left.
    fields.sort(key=lambda f: (f.path.stat().st_mtime, bool(f.text), f.name == xmp.DESCRIPTION))
    for order, field in enumerate(fields):
        saved = field.path.stat().st_mtime + order / 1e6
        _take_in_field(record, field._replace(made_at=saved if saved > after else None))


def _take_in_field(record: SidecarRecord, field: Field) -> None:
    last = record.last_seen(field.path, field.name, field.destination, field.text)
    texts = {field.name: field.text}
    if last and _was_changed_for_the_last_picture(record, field, last):
        _take_in_field(SidecarRecord(record.library, record.photo, last.photo, ()), field)
        last = record.last_seen(field.path, field.name, field.destination, field.text)
    if not last or last.digest != text_digest(field.text):
        source = _take_in_change(record, field, last)
    elif last.photo == record.picture or last.source == OWNERS:
        source = last.source
    else:  # It was written for the picture that had this name before, so an export replaces it.
        record.note_coming(field.path, field.destination, texts, MODEL)
        return
    if field.text or source == REJECTED or (last and last.source == source):
        if last:
            record.forget(last.place, field.name)
        record.note(field.path, field.destination, texts, source)


def _was_changed_for_the_last_picture(record: SidecarRecord, field: Field, last: LastSeen) -> bool:
    """True if a person changed our text, and then renamed the photos without their sidecars."""
    if (
        last.photo == record.picture
        or last.source == OWNERS
        or field.marked_picture not in ("", last.photo)
    ):
        return False
    if last.digest == text_digest(field.text) or record.in_library(text_digest(field.text), None):
        return False
    status = field.path.stat()
    has_not_moved = status.st_ctime - status.st_mtime < 1  # Renaming a file sets only the first.
    return has_not_moved and status.st_ctime < record.photo.stat().st_ctime


def _take_in_change(record: SidecarRecord, field: Field, last: LastSeen | None) -> str:
    """Decides what a field's new text means, and returns the source to record it with."""
    is_this_photos = bool(last and last.photo == record.picture and last.source != OWNERS)
    was_ours = is_this_photos or (field.was_ours and not (last and last.source == OWNERS))
    if last and last.source in (KEYWORDS_ONLY, EDITED_KEYWORDS):  # That is no caption.
        return record.source_of(field.text, field.path) or OWNERS
    if not field.text:
        is_cleared = was_ours and field.may_be_cleared
        return _decide(record, field, REJECTED) if is_cleared else OWNERS
    recorded = record.in_library(text_digest(field.text), field.path)
    is_in_place = is_this_photos and last and last.place == record.library.name_of(field.path)
    if recorded in (TYPED, OWNERS) and is_in_place and field.made_at and not field.marked_source:
        return _decide(
            record, field, TYPED
        )  # Earlier words were typed again. No backup was restored.
    if recorded and not (recorded == OWNERS and field.marked_source):
        return recorded
    if source := field.marked_source or record.source_of(field.text, field.path):
        return _recover(record, field, source)
    if not (was_ours and _can_be_a_caption(field)):
        return OWNERS
    if not last and _is_in_history(record, field):  # Format 3 has taken it in already.
        return TYPED
    return _decide(record, field, TYPED)


def _recover(record: SidecarRecord, field: Field, source: str) -> str:
    """A caption that another library exported. It cannot displace one of a higher rank."""
    is_a_decision = source not in (MODEL, KEYWORDS_ONLY, EDITED_KEYWORDS)
    if is_a_decision and not (field.is_cut_short or _is_in_history(record, field)):
        current = record.library.decision_of(record.picture).source
        is_format_3 = field.was_ours and not field.marked_picture  # It called typed ones approved.
        rank = RANKS[TYPED] if is_format_3 else RANKS.get(source, 0)
        made_at = field.path.stat().st_mtime if rank >= RANKS[current] else 0
        _decide(record, field._replace(made_at=made_at), source)
    return source


def _is_in_history(record: SidecarRecord, field: Field) -> bool:
    photos = filter(None, (record.picture, field.marked_picture))
    texts = (text for photo in photos for text in history.earlier_texts(record.library, photo))
    return text_digest(_without_prefix(record, field.text)) in map(text_digest, texts)


def _can_be_a_caption(field: Field) -> bool:
    if len(field.text) <= LONGEST_CAPTION and not set(field.text) & {"\0", "\ufffd"}:
        return True
    cause = "is too long for a caption" if len(field.text) > LONGEST_CAPTION else "is not UTF-8"
    logging.warning(
        "%s %s, so it is left as it is, and its text is not taken in.", field.path, cause
    )
    return False


def _without_prefix(record: SidecarRecord, text: str) -> str:
    prefixes = sorted(record.library.setting("prefixes", []), key=len, reverse=True)
    return next((text[len(each) + 1 :] for each in prefixes if text.startswith(f"{each} ")), text)


def _decide(record: SidecarRecord, field: Field, source: str) -> str:
    library, text = record.library, field.text and tidy(_without_prefix(record, field.text))
    if library.decision_of(record.picture)[:2] != (source, text):
        anonymous = field.marked_anonymous
        if source == TYPED:
            entries = library.entries("files.photo = ?", record.picture)
            anonymous = next((anonymous_form(text, entry.caption) for entry in entries), "")
        label, row = (
            f"Took in {printable(field.path.name)}",
            (record.picture, source, text, None, anonymous),
        )
        history.add_step(library, label, state="outside", made_at=field.made_at, captions=[row])
        library.taken_in += 1
    return source


def _text_files(record: SidecarRecord, extensions: Sequence[str]) -> Iterator[Field]:
    earlier = {name for name in record.earlier_destinations() if name.startswith(".")}
    for extension in sorted({*extensions, *earlier}):
        for path in existing_sidecars(record.photo, extension):
            with contextlib.suppress(OSError):
                if not record.is_another_pictures(path):
                    text = read_loosely(path)
                    yield Field(path, extension, "", text, bool(text) and extension in earlier)


def _xmp_fields(record: SidecarRecord, path: Path, packet: Xmp) -> Iterator[Field]:
    picture = packet.text(Mark.PICTURE)
    marked = marks.marked_fields(packet)
    for name in marks.CAPTION_FIELDS:
        text = packet.text(name)
        source = marks.marked_source(packet, name, text)
        is_copy = marks.mark_for(name, text) in packet.values(Mark.COPIED)
        if not is_copy and (source or not (text and is_written_by_machine(text))):
            was_ours = name in marked and picture in ("", record.picture)
            may_clear = name in marked and name != xmp.IMAGE_DESCRIPTION and not _is_stale(packet)
            is_cut = name == xmp.ALT_TEXT and text.endswith("…") and xmp.DESCRIPTION in marked
            anonymous = packet.text(Mark.ANONYMOUS)
            yield Field(
                path, XMP, name, text, was_ours, may_clear, source, picture, anonymous, None, is_cut
            )


def _take_in_keywords(record: SidecarRecord, path: Path, packet: Xmp) -> None:
    if packet.text(Mark.PICTURE) in ("", record.picture) and not _is_stale(packet):
        removed = json.loads(record.library.decision_of(record.picture).removed_json or "[]")
        rows = [(record.picture, w) for w in marks.keywords_taken_out(packet) if w not in removed]
        label = f"Took in {printable(path.name)}"
        history.add_step(record.library, label, state="outside", keywords=rows)
        record.library.taken_in += bool(rows)


def _is_stale(packet: Xmp) -> bool:
    """darktable writes a sidecar from its own database, and so drops all that it has not read."""
    has_none = not set(packet.values(Mark.KEYWORDS)) & set(packet.values(xmp.KEYWORDS))
    has_caption = marks.marked_source(packet, xmp.DESCRIPTION, packet.text(xmp.DESCRIPTION))
    return bool(packet.values("darktable:xmp_version")) and has_none and not has_caption
