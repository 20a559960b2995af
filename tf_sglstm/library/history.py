"""The history of a person's decisions, to which steps are only ever added.

A step is `done`, `undone`, or `abandoned` once a new step has ended the chance to redo it. One that
was taken in from another program is `outside`, and Undo passes over it.
"""

import json
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from tf_sglstm.errors import InputError
from tf_sglstm.library.database import IN_LIST, Library

# Each row of these begins with a step and a photo.
PHOTO_TABLES = ("captions", "keywords", "added_keywords", "answers", "sentences")
TABLES = (*PHOTO_TABLES, "names")
Direction = Literal["undo", "redo"]
LATEST = "join steps_in_force using (step) where photo = decided.photo"
# A keyword counts as added or removed by the last step that names it.
KEYWORDS = f"""(removed_json, added_json) = (
    select json_group_array(word) filter (where not is_added),
        json_group_array(word) filter (where is_added)
    from (select word, is_added, max(time) from (
        select removed as word, false as is_added, time from keywords {LATEST}
        union all select added, true, time from added_keywords {LATEST}
    ) group by word)
)"""
# What each table's rows settle in `decided`.
SETTLED = {
    "captions": f"""(source, text, fit, anonymous) = (
        select source, text, fit, anonymous from captions {LATEST} order by time desc limit 1
    )""",
    "keywords": KEYWORDS,
    "added_keywords": KEYWORDS,
    "answers": f"""answer_json = (
        select answer_json from answers {LATEST} and answer_json is not ''
        order by time desc limit 1
    )""",
}


class Conflict(InputError):
    """What is stored is no longer what the person was shown."""


def add_step(
    library: Library,
    label: str,
    *,
    state: str = "done",
    made_at: float | None = None,
    **rows: Sequence[Sequence[Any]],
) -> None:
    """Adds a step with these rows, by table. Without `made_at` it is the latest, so it wins."""
    if not any(rows.values()):
        return
    with library.writing():
        if state == "done":
            query = "update history set state = 'abandoned', changed = ? where state = 'undone'"
            library.query(query, time.time())
        if made_at is None:  # after every other, even if the clock has been put back
            made_at = max(time.time(), latest_time(library) + 1e-3)
        step = uuid.uuid4().hex[:16]
        library.insert("history", [(step, made_at, label, state, time.time())])
        for table, its_rows in rows.items():
            library.insert(table, ((step, *row) for row in its_rows))
        for table in rows.keys() & SETTLED.keys():
            settle(library, (row[0] for row in rows[table]), [table])


def latest_time(library: Library) -> float:
    """Returns the time of the last step in force."""
    query = "select max(time) from history where state = ?"
    return max(library.query(query, state)[0][0] or 0 for state in ("done", "outside"))


def settle(library: Library, photos: Iterable[str], tables: Iterable[str] = SETTLED) -> None:
    """Works out these photos' decisions again, from some tables: the latest in force wins."""
    listed, columns = json.dumps(sorted(photos)), ", ".join({SETTLED[each] for each in tables})
    library.query("insert or ignore into decided (photo) select value from json_each(?)", listed)
    library.query(f"update decided set {columns} where photo {IN_LIST}", listed)


def photos_of(library: Library, step: str, tables: Sequence[str] = PHOTO_TABLES) -> list[str]:
    """Returns the photos that a step is about."""
    query = " union ".join(f"select photo from {table} where step = ?1" for table in tables)
    return [photo for [photo] in library.query(query, step)]


def next_steps(library: Library) -> dict[str, Any]:
    """Returns the id and the label of what Undo and Redo would each act on."""
    query = "select step, label from history where state = ? order by time {} limit 1"
    return {
        "undo": next(iter(library.query(query.format("desc"), "done")), None),
        "redo": next(iter(library.query(query.format("asc"), "undone")), None),
    }


def undo_or_redo(library: Library, direction: Direction, offered: str | None) -> str:
    """Acts on the next step, which must be the one that was offered, and says what it did."""
    with library.writing():
        if not (found := next_steps(library)[direction]):
            raise InputError(f"There is nothing to {direction}.")
        step, label = found
        if step != offered:
            raise Conflict(f"Another tab has made a change since: {label}. Nothing was changed.")
        state = "undone" if direction == "undo" else "done"
        query = "update history set state = ?, changed = ? where step = ?"
        library.query(query, state, time.time(), step)
        for table in SETTLED:
            settle(library, photos_of(library, step, [table]), [table])
    return f"{direction.capitalize()}ne: {label}"


def earlier_texts(library: Library, photo: str) -> list[str]:
    """Returns every text that a person typed or approved for a photo, the latest first."""
    rows = library.query(
        "select text from captions join history using (step) "
        "where photo = ? and source in ('typed', 'approved') order by time desc",
        photo,
    )
    return list(dict.fromkeys(text for [text] in rows))


def predecessors(library: Library, photo: str) -> list[str]:
    """Returns the pictures that a photo was before it was cropped or saved again."""
    rows = library.query(
        "with recursive before(id) as (select ? union "
        "select photos.id from photos join before on successor = before.id) select id from before",
        photo,
    )
    return [row[0] for row in rows if row[0] != photo]


def hand_down(library: Library, photo: str, successor: str) -> None:
    """Gives a cropped or re-saved picture the decisions and the exports of the one that it was."""
    for table in PHOTO_TABLES:
        rows = library.query(f"select * from {table} where photo = ?", photo)
        library.insert(table, ((step, successor, *rest) for step, _, *rest in rows))
    rows = library.query("select * from exports where photo = ?", photo)
    library.query("update exports set current = 0 where photo = ?", photo)
    library.insert(
        "exports", ((place, field, successor, *rest) for place, field, _, *rest in rows), "replace"
    )
    library.query("update photos set successor = ? where id = ?", successor, photo)
    library.query("update photos set successor = null where id = ?", successor)
    settle(library, [successor])
