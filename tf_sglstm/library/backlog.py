"""What the app's job has left to do, so that it passes over the other photos without a look.

For each listed file the index has a stamp of how the job last found it, on disk and in the
library, and a note of the run that has since given it its caption.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence

from tf_sglstm.library.database import IN_LIST, Entry, Library

STATES = """
select name, number, looks.stamp,
    json_array(photo, files.stamp, sidecars_stamp, annotations_json, own_text_json)
from files join listed using (number) left join looks using (number) where present
"""
IS_WAITING = "number in (select number from looks where captioned is null)"


def unchanged(library: Library, on_disk: Mapping[bytes, str]) -> dict[bytes, int]:
    """Returns the numbers of the files that are as the last look left them, by their names."""
    return {
        name: number
        for name, number, stamp, stored in library.query(STATES)
        if name in on_disk and stamp == _stamp(on_disk[name], stored)
    }


def note_as_listed(library: Library, on_disk: Mapping[int, str]) -> None:
    """Notes the look at these files, by their numbers. Their captions are then to be checked."""
    rows = library.query(f"{STATES} and number {IN_LIST}", json.dumps(list(on_disk)))
    looks = ((number, _stamp(on_disk[number], stored), None) for _, number, _, stored in rows)
    library.insert("looks", looks, "replace")


def _stamp(on_disk: str, stored: str) -> str:
    return hashlib.sha256(f"{on_disk} {stored}".encode()).hexdigest()[:16]


def without_caption(library: Library, or_embedding: bool) -> list[int]:
    """Returns the numbers of the cards that have no model's caption, or that lack an embedding."""
    rows = library.query(
        "select number from cards where number in (select number from files where trust = 2) "
        "or (? and photo not in (select photo from embeddings)) order by number",
        or_embedding,
    )
    return [number for [number] in rows]


def captions_without_fit(library: Library, most: int) -> list[str]:
    """Returns some of the model's captions whose fit nothing has judged."""
    rows = library.query(
        "select model_text from files where present and model_text != '' "
        "and json_extract(model_json, '$.fit') is null limit ?",
        most,
    )
    return [text for [text] in rows]


def expect(library: Library, run: str) -> None:
    """Makes every file wait whose caption is not known to be that of the run with this digest."""
    made_from = "(select made_from from files where files.number = looks.number)"
    library.query(
        f"update looks set captioned = null where captioned is not ? || {made_from} "
        "and captioned is not null",
        run,
    )


def note_as_captioned(library: Library, run: str, entries: Sequence[Entry]) -> None:
    """Ends these files' wait. One that could not be read is tried again by the next job."""
    made_from = "(select coalesce(made_from, '') from files where files.number = looks.number)"
    numbers = json.dumps([entry.number for entry in entries])
    library.query(
        f"update looks set captioned = ? || {made_from} where number {IN_LIST}", run, numbers
    )


def waiting(library: Library) -> list[int]:
    """Returns the numbers of the cards that wait for a caption, the least trusted first."""
    rows = library.query(f"select number from cards where {IS_WAITING} order by trust, number")
    return [number for [number] in rows]


def count_waiting(library: Library) -> int:
    """Returns how many unreviewed cards wait for a caption."""
    query = f"select count(*) from cards where {IS_WAITING} and source = 'model'"
    return int(library.query(query)[0][0])


def is_waiting(library: Library, entry: Entry) -> bool:
    """True if the job has yet to make or check this file's caption."""
    query = "select 1 from looks where number = ? and captioned is null"
    return bool(library.query(query, entry.number))


def texts_digest(library: Library) -> str:
    """Returns a digest of all the text from which the collection's names are learned."""
    rows = library.query(
        "select json_array(photo, own_text_json, case source when 'typed' then text end) "
        "from files join listed using (number) left join decided using (photo) "
        "where present and photo in (select photo from embeddings) order by number"
    )
    return hashlib.sha256("".join(row[0] for row in rows).encode()).hexdigest()[:32]


def forget_changes(library: Library, entries: Sequence[Entry] | None = None) -> None:
    """Takes these files, or all, out of the list of those whose caption has changed."""
    query = "update files set previous = null where previous is not null"
    if entries is None:
        library.query(query)
    else:
        library.query(f"{query} and number {IN_LIST}", json.dumps([e.number for e in entries]))
