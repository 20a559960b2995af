"""The app's lists of cards: by their state of review and their folder, in some order."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from tf_sglstm.captioning.result import STATES, UNREVIEWED
from tf_sglstm.library.database import IN_LIST, Library

State = Literal[
    "all", "unreviewed", "approved", "edited", "rejected", "changed", "disputed", "overruled"
]
Sort = Literal["", "doubt", "newest", "oldest", "name"]
FILTERS = {state: f"source = '{source}'" for source, state in STATES.items()} | {
    "all": "true",
    "unreviewed": "source in ('model', 'replaced')",
    "changed": "is_new and source = 'model'",
    "disputed": "disputed",
    # With max(), SQLite takes `keep` from the latest row of each sentence.
    "overruled": """photo in (select photo from (
        select photo, keep, max(time) from sentences join steps_in_force using (step)
        group by photo, description, sentence
    ) where keep is not null)""",
}
ORDERS = {
    "doubt": "trust, number",
    "newest": "taken desc, name desc",
    "oldest": "coalesce(taken, 0) = 0, taken, name",
}


class Selection(NamedTuple):
    """Which cards to list, and how."""

    state: State = "all"
    sort: Sort = ""  # By default a search's own order, or else by doubt.
    folder: bytes = b""  # from the library's root. The folders inside it count too.
    staying: str = ""  # the id of a card that is listed whatever its state has become


def card_ids(library: Library, wanted: Selection, ranked: Sequence[int] | None = None) -> list[str]:
    """Returns the ids of the cards, in order. `ranked` has the numbers that a search found."""
    where = f"({FILTERS[wanted.state]} or id = ?)"
    values: list[object] = [wanted.staying]
    if wanted.folder:
        where += " and substr(name, 1, ?) = ?"
        values += [len(wanted.folder) + 1, wanted.folder + b"/"]
    if ranked is not None:
        where += f" and number {IN_LIST}"
        values.append(json.dumps(ranked))
    if wanted.sort == "name":
        rows = library.query(f"select id, name from cards where {where}", *values)
        return [id_ for id_, _ in sorted(rows, key=lambda row: _as_people_sort(row[1]))]
    if ranked is not None and not wanted.sort:
        ids = dict(library.query(f"select number, id from cards where {where}", *values))
        return [ids[number] for number in ranked if number in ids]
    query = f"select id from cards left join facts using (number) where {where}"
    rows = library.query(f"{query} order by {ORDERS[wanted.sort or 'doubt']}", *values)
    return [id_ for [id_] in rows]


def _as_people_sort(name: bytes) -> bytes:
    """IMG_9 comes before IMG_10."""
    return re.sub(rb"\d+", lambda digits: digits[0].zfill(20), name.lower())


def count(library: Library) -> int:
    """Returns how many cards there are."""
    return int(library.query("select count(*) from cards")[0][0])


def count_states(library: Library) -> dict[str, int]:
    """Returns how many cards are in each state, and how many have changed."""
    names = (UNREVIEWED, *STATES.values(), "changed")
    [row] = library.query(f"select {', '.join(f'total({FILTERS[n]})' for n in names)} from cards")
    return dict(zip(names, map(int, row), strict=True))


def count_folders(library: Library) -> dict[bytes, int]:
    """Returns how many cards are in or below each folder, in the order of the folders' tree."""
    own = Counter(name.rpartition(b"/")[0] for [name] in library.query("select name from cards"))
    below = Counter[bytes]()
    for folder, cards in own.items():
        while folder:
            below[folder] += cards
            folder = os.path.dirname(folder)
    return {f: below[f] for f in sorted(below, key=lambda f: _as_people_sort(f).split(b"/"))}
