"""The index that photos are listed and found by. It is a second file, and can be made again."""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tf_sglstm.errors import InputError
from tf_sglstm.library.database import IN_LIST, Entry, Library
from tf_sglstm.library.decisions import printable
from tf_sglstm.library.files import BATCH_SIZE, in_batches
from tf_sglstm.photos.exported import MODEL
from tf_sglstm.photos.library_location import INDEX
from tf_sglstm.storage import atomic, hashing
from tf_sglstm.text.languages import UNSPACED
from tf_sglstm.text.proper_names import is_in_dictionary
from tf_sglstm.text.tokens import folded

SCHEMA = """
create table if not exists app.listed (
    number integer primary key, text_digest text, disputed integer
);
create table if not exists app.verdicts (
    id text, number integer, description text, sentence text, verdict text, keep integer, album text
);
create index if not exists app.verdicts_by_id on verdicts (id);
create index if not exists app.verdicts_by_number on verdicts (number);
create index if not exists app.verdicts_by_album on verdicts (album, number);
create table if not exists app.embeddings (photo text primary key, embedding blob);
-- What a file's metadata says. A name in `tags` is a person's or a place's, as its words.
create table if not exists app.facts (
    number integer primary key, stamp text, taken integer, own_text text
);
create index if not exists app.facts_by_day on facts (taken);
create table if not exists app.tags (
    name text, number integer, is_place integer, primary key (name, number, is_place)
) without rowid;
create index if not exists app.tags_by_number on tags (number);
-- `guessed` is what a model made of the picture, apart from names. `known` is all the rest.
create virtual table if not exists app.texts using fts5 (guessed, known, tokenize = 'porter ascii');
-- sglstm-search has its own list of files, so that its --exclude does not change the app's.
create table if not exists app.searched (number integer primary key);
create table if not exists app.folders (name blob primary key, stamp text);
-- How far the app's job has come with each file. `backlog` keeps it.
create table if not exists app.looks (number integer primary key, stamp text, captioned text);
create index if not exists app.looks_waiting on looks (number) where captioned is null;
"""
# The files that the app shows. A card's id names its picture, so it never comes to mean another.
CARDS = """
create temp view cards as
select number, photo || '-' || number as id, name, photo, trust, disputed,
    coalesce(source, 'model') as source, previous is not null as is_new
from files join listed using (number) left join decided using (photo)
where present = 1 and {0};
create temp view searchable as
select number, name, photo from files join searched using (number) where present = 1 and {0}
"""


class Verdict(NamedTuple):
    """What the audit made of one sentence of a photo's own text."""

    description: str
    sentence: str
    verdict: str
    keep: bool
    album: str  # a digest that is the same under each photo with this description


class Facts(NamedTuple):
    """What a file's metadata says, as far as a search uses it."""

    taken: int  # the day, as 20190701, or 0
    own_text: str
    people: Sequence[str]
    places: Sequence[str]


def attach_index(library: Library, photo_folder: Path) -> None:
    """Adds the index's tables to an open library, and the views of one folder's files."""
    path, inside = library.location.folder / INDEX, "true"
    if photo_folder != library.root:
        start = library.name_of(photo_folder) + b"/"
        inside = f"substr(name, 1, {len(start)}) = x'{start.hex()}'"
    try:
        library.tables.execute("attach cast(? as text) as app", [os.fsencode(path)])
        library.tables.execute(f"pragma app.mmap_size = {2**30}")  # Embeddings are read sooner.
        library.tables.executescript(f"begin; {SCHEMA} commit; {CARDS.format(inside)}")
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}. It holds no edits, and may be deleted.") from error
    atomic.keep_as_private(path, library.location.file)


def card_id(entry: Entry) -> str:
    """Returns the id under which the app shows a file."""
    return f"{entry.photo}-{entry.number}"


def entries_of(library: Library, ids: Sequence[str]) -> list[Entry]:
    """Returns the entries of these cards, in order, without those whose picture has gone."""
    numbers = [int(number) for each in ids if (number := each.rpartition("-")[2]).isdecimal()]
    found = {card_id(e): e for e in library.entries(f"number {IN_LIST}", json.dumps(numbers))}
    return [found[each] for each in ids if each in found and found[each].present]


def entry_showing(library: Library, id_: str) -> Entry | None:
    """Returns a card's entry or, once the photos are renamed, that of any file with its picture."""
    entries = library.entries("photo = ? and present", id_.partition("-")[0])
    return min(entries, key=lambda entry: card_id(entry) != id_, default=None)


def cards_of(library: Library, keys: Sequence[str]) -> list[str]:
    """Returns the ids of these photos' cards. A model's names know photos by their files."""
    numbers = f"select number from files where photo {IN_LIST} or content {IN_LIST}"
    query = f"select id from cards where number in ({numbers})"
    return [id_ for [id_] in library.query(query, json.dumps(keys), json.dumps(keys))]


def listed_entries(library: Library) -> Iterator[Entry]:
    """Yields the files that the app has listed, in any folder of the library."""
    for batch in in_batches(library, "exists (select 1 from listed where number = files.number)"):
        yield from batch


def day_of(library: Library, entry: Entry) -> int:
    """Returns the day on which a photo was taken, as 20190701, or 0."""
    rows = library.query("select taken from facts where number = ?", entry.number)
    return int(rows[0][0]) if rows else 0


def text_digests(library: Library, entries: Sequence[Entry]) -> dict[int, str]:
    """Returns the digest that each of these files was last listed with, by its number."""
    query = f"select number, text_digest from listed where number {IN_LIST}"
    return dict(library.query(query, json.dumps([entry.number for entry in entries])))


def list_file(library: Library, entry: Entry, digest: str, verdicts: Sequence[Verdict]) -> None:
    """Lists a file with the sentences of its own text. `digest` is of all that they come from."""
    library.query("delete from verdicts where number = ?", entry.number)
    rows = {hashing.digest([entry.number, *each[:2]])[:16]: each for each in verdicts}
    library.insert("verdicts", ((id_, entry.number, *each) for id_, each in rows.items()))
    disputed = not all(each.keep for each in verdicts)
    library.insert("listed", [(entry.number, digest, disputed)], "replace")


def unlist_others(library: Library, numbers: Iterable[int]) -> None:
    """Takes out the folder's files that are not among these, such as those that are excluded."""
    query = f"select number from cards where number not {IN_LIST}"
    if others := [number for [number] in library.query(query, json.dumps(list(numbers)))]:
        with library.writing():
            for table in ("verdicts", "listed"):
                library.query(f"delete from {table} where number {IN_LIST}", json.dumps(others))


def search_words(text: str) -> list[str]:
    """Returns a text's words as the index has them: no case or accents, and digits apart."""
    return re.findall(rf"[{UNSPACED}]|\d+|[^\W\d_{UNSPACED}]+", folded(text))


def facts_stamps(library: Library, entries: Sequence[Entry]) -> dict[int, str]:
    """Returns the stamp that each of these files' facts were stored with, by its number."""
    query = f"select number, stamp from facts where number {IN_LIST}"
    return dict(library.query(query, json.dumps([entry.number for entry in entries])))


def store_facts(library: Library, number: int, stamp: str, facts: Facts) -> None:
    """Keeps what a file's metadata says. A person is also known by a part of their name.

    That is the first part, or any that is no ordinary word, so "snow" does not mean Jon Snow.
    """
    text = "\n".join([facts.own_text, *facts.people, *facts.places])
    library.insert("facts", [(number, stamp, facts.taken, printable(text))], "replace")
    library.query("delete from tags where number = ?", number)
    parts = [
        part
        for person in facts.people
        for place, part in enumerate(person.split())
        if len(part) > 2 and not (place and is_in_dictionary(folded(part)))
    ]
    for names, is_place in (([*facts.people, *parts], False), (facts.places, True)):
        library.insert("tags", ((" ".join(search_words(n)), number, is_place) for n in names))
    library.insert("unindexed", [(number,)])


def index_words(library: Library) -> None:
    """Indexes the words of the files that have changed since it last did."""
    some = f"number in (select number from unindexed limit {16 * BATCH_SIZE})"
    while library.query("select 1 from unindexed limit 1"):
        with library.writing():
            own_texts = dict(library.query(f"select number, own_text from facts where {some}"))
            for entry in library.entries(some):
                found = entry.caption
                known = [own_texts.get(entry.number, ""), found.writing, entry.name]
                known += [word for word in found.keywords if not word.islower()]  # names
                known += json.loads(entry.decision.added_json or "[]")
                guessed = [*filter(str.islower, found.keywords), *found.branches]
                (guessed if found.source == MODEL else known).append(entry.text)
                columns = (" ".join(search_words(" ".join(each))) for each in (guessed, known))
                query = "replace into texts (rowid, guessed, known) values (?, ?, ?)"
                library.query(query, entry.number, *columns)
            library.query(f"delete from unindexed where {some}")


def numbers_of(library: Library, query: str, *values: Any) -> np.ndarray:
    """Returns the column `number` of a query. As one text it comes several times sooner."""
    [[text]] = library.query(f"select group_concat(number) from ({query})", *values)
    return np.fromstring(text or "", np.int64, sep=",")


def store_embeddings(library: Library, pooled: Mapping[str, np.ndarray]) -> None:
    """Keeps SigLIP's embedding of each of these photos."""
    rows = ((photo, values.astype(np.float16).tobytes()) for photo, values in pooled.items())
    library.insert("embeddings", rows, "replace")


def embeddings(library: Library, photos: Sequence[str]) -> dict[str, np.ndarray]:
    """Returns the embeddings of those of the photos that have one, in their order."""
    rows = dict(
        library.query(f"select * from embeddings where photo {IN_LIST}", json.dumps(photos))
    )
    return {p: np.frombuffer(rows[p], np.float16).astype(np.float32) for p in photos if p in rows}


def sentences_of(library: Library, number: int) -> list[tuple[str, Verdict, int]]:
    """Returns each sentence of a file's own text, with its id and the size of its album."""
    rows = library.query(
        "select id, description, sentence, verdict, keep, album, "
        "(select count(distinct number) from verdicts where album = this.album) "
        "from verdicts as this where number = ? order by rowid",
        number,
    )
    return [(id_, Verdict(*verdict), album_size) for id_, *verdict, album_size in rows]


def sentences_like(library: Library, sentence_id: str, scope: str) -> list[Any]:
    """Returns one sentence, its description or its album's, as `decisions.keep_sentences` takes."""
    columns = {"sentence": "id", "description": "number, description", "album": "album"}[scope]
    return _sentences(
        library, f"({columns}) = (select {columns} from verdicts where id = ?)", sentence_id
    )


def all_sentences(library: Library, entries: Sequence[Entry]) -> list[Any]:
    """Returns all these files' sentences, as `decisions.keep_sentences` takes them."""
    return _sentences(library, f"number {IN_LIST}", json.dumps([entry.number for entry in entries]))


def _sentences(library: Library, where: str, value: str) -> list[Any]:
    query = "select distinct photo, description, sentence from verdicts join files using (number)"
    return library.query(f"{query} where present and {where}", value)
