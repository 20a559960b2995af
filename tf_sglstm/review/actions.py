"""What a person's request does to the library. It acts on the captions that the page showed."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pydantic

from tf_sglstm.captioning.manifest import has_bank
from tf_sglstm.errors import InputError
from tf_sglstm.library import decisions, files, history, index, names
from tf_sglstm.library.database import Entry, Library
from tf_sglstm.photos.exported import MODEL, REJECTED
from tf_sglstm.review.cards import up_to_date
from tf_sglstm.review.project import Project

PREVIEWED = 30
KEEP = {"keep": True, "drop": False, "follow_audit": None}


class Change(pydantic.BaseModel):
    """One thing that a person has decided."""

    action: Literal[
        "approve", "reject", "reset", "edit", "replace", "keep", "drop", "follow_audit",
        "add_keywords", "remove_keyword", "write", "teach", "rename", "undo", "redo",
    ]  # fmt: skip
    seen: dict[str, str] = {}  # cards to act on, each with the caption on show
    unread: list[str] = []  # more of them, which the page has not shown
    rejected: str | None = None  # the caption that a rejected card offers to bring back
    text: str = ""
    find: str = ""
    target: str = ""  # a sentence's or a name's id
    scope: Literal["sentence", "description", "album"] = "sentence"
    step: str | None = None


def apply(project: Project, library: Library, wanted: Change) -> str:
    """Makes the change as one step, and says what it did."""
    with library.writing():
        entries = _as_shown(library, wanted)
        if wanted.action == "approve":
            return decisions.approve(library, entries, wanted.unread)
        entries += index.entries_of(library, wanted.unread)
        match wanted.action:
            case "undo" | "redo":
                return history.undo_or_redo(library, wanted.action, wanted.step)
            case "keep" | "drop" | "follow_audit":
                if wanted.target:
                    sentences = index.sentences_like(library, wanted.target, wanted.scope)
                else:
                    sentences = index.all_sentences(library, entries)
                return decisions.keep_sentences(library, sentences, KEEP[wanted.action])
            case "reject":
                return decisions.reject(library, entries)
            case "reset":
                return decisions.reset(library, entries)
            case "edit":
                return decisions.edit(library, entries, wanted.text)
            case "replace":
                return decisions.replace(library, entries, wanted.find, wanted.text)
            case "add_keywords":
                return decisions.add_keywords(library, entries, wanted.text)
            case "remove_keyword":
                return decisions.remove_keyword(library, entries, wanted.text)
            case "write":
                if len(entries) != 1:
                    raise InputError("The writer is asked about one photo at a time.")
                return decisions.ask_writer(library, entries[0])
        return _change_name(project, library, wanted, entries)


def preview(project: Project, library: Library, wanted: Change) -> dict[str, Any]:
    """Returns the cards that a replace would change, and what it would make of the first few."""
    entries = index.entries_of(library, wanted.unread)
    changes = decisions.replacements(entries, wanted.find, wanted.text)
    rows = [
        {"id": index.card_id(entry), "before": entry.text, "after": made.text}
        | {"name": decisions.printable(project.name_of(library, entry))}
        for entry, made in changes[:PREVIEWED]
    ]
    return {"ids": [index.card_id(entry) for entry, _ in changes], "rows": rows}


def _change_name(
    project: Project, library: Library, wanted: Change, entries: Sequence[Entry]
) -> str:
    if not has_bank(model_dir := project.model_dir(library)):
        raise InputError("Names need the built-in model, or one adapted from it.")
    if wanted.action == "rename":
        return names.rename(library, model_dir, wanted.target, wanted.text)
    photos, features = [e.photo for e in entries], functools.partial(index.embeddings, library)
    return names.teach_name(library, model_dir, photos, wanted.text, features)


def _as_shown(library: Library, wanted: Change) -> list[Entry]:
    """Returns the entries as the page has them, or refuses to overwrite what it has not shown."""
    entries = _entries(library, wanted.seen)
    for place, (entry, shown) in enumerate(zip(entries, wanted.seen.values(), strict=True)):
        if wanted.action == "approve" and entry.decision.source == REJECTED:
            _require_offered(library, entry, wanted.rejected)
        if shown == entry.text:
            continue
        # A model's caption may have arrived since. The person then means the one that they read.
        is_models = entry.decision.source == MODEL
        earlier = files.as_it_was_shown(library, entry, shown) if is_models else None
        if not (earlier or (is_models and wanted.action not in ("approve", "replace"))):
            raise history.Conflict(
                f"{decisions.printable(entry.name)} was changed elsewhere, and now reads "
                f"“{entry.text}”."
            )
        if earlier and wanted.action != "reset":
            entries[place] = earlier
    # An outside change that is found only now came first, so this one wins.
    before = library.taken_in
    up_to_date(library, [index.card_id(entry) for entry in entries])
    for entry in entries if library.taken_in != before else ():
        answer = entry.decision.answer_json  # none, if the page has not shown it
        entry.decision = library.decision_of(entry.photo)._replace(answer_json=answer)
    return entries


def _require_offered(library: Library, entry: Entry, offered: str | None) -> None:
    if offered is not None and offered != (text := decisions.rejected_text(library, entry)):
        raise history.Conflict(f"Approving it would now bring back “{text}”.")


def _entries(library: Library, seen: Mapping[str, str]) -> list[Entry]:
    found = {index.card_id(entry): entry for entry in index.entries_of(library, list(seen))}
    entries = [found.get(each) or index.entry_showing(library, each) for each in seen]
    if not all(entries):
        raise history.Conflict("A photo is no longer in the folder.")
    return list(filter(None, entries))
