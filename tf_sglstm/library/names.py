"""A collection's names: the model's and those learned from its text, as a person has left them.

A learned name's id is how it was first spelled, in lower case. A taught one's is random.
"""

import json
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sglstm.concepts.bank import ARRAYS, Bank, Concept, as_concept
from tf_sglstm.concepts.names import Name, Names, learn_names, teach
from tf_sglstm.errors import InputError
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.library.database import Library
from tf_sglstm.library.decisions import counted, printable
from tf_sglstm.library.history import Conflict, add_step
from tf_sglstm.storage import hashing

LONGEST_NAME = 100
Features = Callable[[Sequence[str]], Mapping[str, np.ndarray]]  # of those photos that have them


class Edit(NamedTuple):
    """What a person has made of one name."""

    spelling: str  # empty once it is removed
    photos: list[str]  # that it was taught from
    keys: set[str]  # every spelling that it has had


def key_of(spelling: str) -> str:
    """Returns what is the same for "the Old Mill" and "old mill"."""
    return as_concept(spelling).name.lower()


def names_by_id(library: Library, model_dir: Path) -> dict[str, Name]:
    """Returns the names that apply. One that is learned again under a new spelling counts once."""
    edits, found = _edits(library), dict[str, Name]()
    owners = {key: id_ for id_, edit in edits.items() for key in edit.keys}
    owners |= {key_of(edit.spelling): id_ for id_, edit in edits.items() if edit.spelling}
    of_model = Names.load(model_dir)
    learned = [(key_of(n.concept.phrase), False, n) for n in (of_model.names if of_model else ())]
    for id_, is_taught, name in [*_stored(library), *learned]:
        id_ = id_ if id_ in edits else owners.get(id_, id_)
        edit = edits.get(id_)
        if (
            id_ in found
            or (edit and not edit.spelling)
            or (is_taught and not (edit and edit.photos))
        ):
            continue
        concept = (
            as_concept(edit.spelling)._replace(kind=name.concept.kind) if edit else name.concept
        )
        found[id_] = name._replace(concept=concept)
    return found


def names_in_force(library: Library, model_dir: Path) -> Names | None:
    """Returns the names to caption with, or None if the library adds nothing to the model's."""
    if not any(library.query(f"select 1 from {t} limit 1") for t in ("names", "learned_names")):
        return None
    with np.load(model_dir / ARRAYS) as arrays:  # The whole bank takes far longer to read.
        usual = arrays["usual"].astype(np.float32)
    names = names_by_id(library, model_dir).values()
    return Names([name for name in names if name.direction.shape == usual.shape], usual)


def names_digest(names: Names | None) -> str:
    """Returns a digest of all that decides which photos get which name."""
    parts = ((n.concept, n.threshold, n.direction.tolist()) for n in (names.names if names else ()))
    return hashing.digest(names and list(parts))


def edits_digest(library: Library) -> str:
    """Returns a digest of what a person has made of the names."""
    return hashing.digest({id_: edit[:2] for id_, edit in _edits(library).items()})


def learn(
    library: Library, texts: Iterable[tuple[str, PhotoText]], features: Features, bank: Bank
) -> None:
    """Learns the names again from the photos' texts. A taught one outlasts its photos."""
    edits = {id_: edit for id_, edit in _edits(library).items() if edit.spelling and edit.photos}
    taught = {edit.spelling: list(features(edit.photos)) for edit in edits.values()}
    ids = {key_of(edit.spelling): id_ for id_, edit in edits.items()}

    def stacked(photos: Sequence[str]) -> np.ndarray:
        return np.stack(list(map(features(photos).__getitem__, photos)))

    names = learn_names(texts, stacked, bank, {s: photos for s, photos in taught.items() if photos})
    with library.writing():
        library.query("delete from learned_names where not is_taught")
        for name in names.names:
            key = key_of(name.concept.phrase)
            store(library, ids.get(key, key), key in ids, name)


def store(library: Library, id_: str, is_taught: bool, name: Name) -> None:
    """Keeps what it takes to recognise a name."""
    direction = name.direction.astype(np.float32).tobytes()
    row = (json.dumps(name.concept), json.dumps(name.photos), direction, name.threshold)
    library.insert("learned_names", [(id_, is_taught, *row)], "replace")


def rename(library: Library, model_dir: Path, id_: str, spelling: str) -> str:
    """Renames a name or, with no spelling, removes it. A removed keyword stays removed."""
    if not (name := names_by_id(library, model_dir).get(id_)):
        raise Conflict("That name is no longer there.")
    old, new, edit = name.concept, spelling and _checked(spelling), _edits(library).get(id_)
    if new and new == old.phrase:  # A step would end the chance to redo.
        return f"It is “{new}” already"
    query = "select photo from keywords join steps_in_force using (step) where removed = ?"
    removed = [(photo, as_concept(new).name) for [photo] in library.query(query, old.name) if new]
    label = f"Renamed “{old.phrase}” to “{new}”" if new else f"Removed the name “{old.phrase}”"
    photos = json.dumps(edit.photos if edit and new else [])
    add_step(library, label, names=[(id_, new, photos)], keywords=removed)
    return label


def teach_name(
    library: Library, model_dir: Path, photos: Sequence[str], spelling: str, features: Features
) -> str:
    """Teaches a name from these photos. One that is spelled so already gains them."""
    spelling = _checked(spelling)
    if not (photos := list(features(photos))):
        raise InputError("Select photos that have a caption, and then teach their name.")
    label = f"Taught “{spelling}” from {counted(len(photos), 'photo')}"
    known = names_by_id(library, model_dir)
    same = (id_ for id_, name in known.items() if key_of(name.concept.phrase) == key_of(spelling))
    id_, bank = next(same, uuid.uuid4().hex[:16]), Bank.load(model_dir)
    teach(spelling, photos, np.stack(list(features(photos).values())), bank)  # It refuses people.
    pooled = features([*photos, *(known[id_].photos if id_ in known else ())])
    store(library, id_, True, teach(spelling, list(pooled), np.stack([*pooled.values()]), bank))
    add_step(library, label, names=[(id_, spelling, json.dumps(list(pooled)))])
    return label


def _edits(library: Library) -> dict[str, Edit]:
    edits: dict[str, Edit] = {}
    query = (
        "select id, spelling, photos_json from names join steps_in_force using (step) order by time"
    )
    for id_, spelling, photos in library.query(query):
        keys = edits[id_].keys if id_ in edits else set()
        edits[id_] = Edit(spelling, json.loads(photos), keys | {key_of(spelling)})
    return edits


def _stored(library: Library) -> list[tuple[str, bool, Name]]:
    """The taught ones come first."""
    rows = library.query("select * from learned_names order by is_taught desc, id")
    return [
        (
            id_,
            is_taught,
            Name(
                Concept(*json.loads(concept)),
                tuple(json.loads(photos)),
                np.frombuffer(direction, np.float32),
                threshold,
            ),
        )
        for id_, is_taught, concept, photos, direction, threshold in rows
    ]


def _checked(spelling: str) -> str:
    spelling = " ".join(printable(spelling).replace("\0", "").split())
    if not 0 < len(spelling) <= LONGEST_NAME:
        raise InputError(f"A name needs 1 to {LONGEST_NAME} characters.")
    return spelling
