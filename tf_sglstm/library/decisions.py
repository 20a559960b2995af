"""What a person can decide about photos. Each function adds one step, and says what it did."""

import json
import re
from collections.abc import Sequence
from typing import Any

from tf_sglstm.captioning.result import Caption
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import LONGEST_CAPTION
from tf_sglstm.library.anonymous import anonymous_form
from tf_sglstm.library.database import Decision, Entry, Library
from tf_sglstm.library.history import add_step, settle
from tf_sglstm.photos.exported import APPROVED, MODEL, REJECTED, REPLACED, TYPED
from tf_sglstm.text.languages import UNSPACED
from tf_sglstm.text.proper_names import is_common
from tf_sglstm.text.tokens import as_sentence

BEFORE_REJECTION = """
select source, text, null, anonymous from captions join steps_in_force using (step)
where photo = ? and source != 'rejected' order by time desc limit 1
"""
# The photo, source, text and anonymous text of each card in a list, unless its picture has gone.
UNREAD = """
select files.photo, coalesce(source, 'model'),
    coalesce(nullif(text, ''), json_extract(answer_json, '$.caption'), model_text),
    case when source = 'replaced' then anonymous
        else json_extract(coalesce(answer_json, model_json), '$.anonymous_caption') end
from json_each(?) cross join files on number = cast(substr(value, instr(value, '-') + 1) as integer)
    left join decided on decided.photo = files.photo
where files.photo || '-' || number = value and present
"""
LONGEST_KEYWORD = 100
Change = tuple[Entry, Decision]


def approve(library: Library, entries: Sequence[Entry], unread: Sequence[str] = ()) -> str:
    """Copies each caption, so that no later model changes it.

    A rejected one comes back as it was, but only when it is approved by itself. `unread` has the
    ids of more cards, which may be too many to make an entry of each.
    """
    changes, rejected = list[Change](), 0
    for entry in entries:
        found = entry.decision
        if found.source == REJECTED and len(entries) == 1 and not unread:
            found = before_rejection(library, entry)
        if found.source == MODEL:
            found = Decision(MODEL, entry.proposal, None, _models_anonymous(entry))
        if found.text:
            source = TYPED if found.source == TYPED else APPROVED
            changes.append((entry, found._replace(source=source, fit=None)))
        rejected += found.source == REJECTED
    others = library.query(UNREAD, json.dumps(sorted(unread)))  # in the order of the tables' keys
    rejected += sum(row[1] == REJECTED for row in others)
    rows = [
        (photo, APPROVED, text, None, anonymous or "")
        for photo, source, text, anonymous in others
        if text and source in (MODEL, REPLACED)
    ]
    left = f", and left {rejected:,} rejected" if rejected else ""
    return _decide(library, "Approved", changes, rows) + left


def before_rejection(library: Library, entry: Entry) -> Decision:
    """Returns what was in force for a photo until it was rejected."""
    return Decision(*next(iter(library.query(BEFORE_REJECTION, entry.photo)), ()))


def rejected_text(library: Library, entry: Entry) -> str:
    """Returns the caption that approving a rejected photo would bring back."""
    return before_rejection(library, entry).text or entry.proposal


def reject(library: Library, entries: Sequence[Entry]) -> str:
    """Leaves the photos with no caption."""
    return _decide(library, "Rejected", [(entry, Decision(REJECTED, "")) for entry in entries])


def reset(library: Library, entries: Sequence[Entry]) -> str:
    """Gives the photos the model's caption again, in place of a writer's answer too."""
    changed = [e for e in entries if e.decision.source != MODEL or e.decision.answer_json]
    label = f"Reset {_captions_of(changed)}"
    captions = [(entry.photo, MODEL, "", None, None) for entry in changed]
    answers = [(entry.photo, None) for entry in changed if entry.decision.answer_json]
    add_step(library, label, captions=captions, answers=answers)
    return label


def edit(library: Library, entries: Sequence[Entry], text: str) -> str:
    """Sets the caption. A sentence of the model's is only approved: it is not a person's words."""
    text = tidy(text)
    changes: list[Change] = []
    for entry in entries:
        query = "select anonymous from captions where photo = ? and text = ? and source != 'typed'"
        if earlier := library.query(query, entry.photo, text):
            changes.append((entry, Decision(APPROVED, text, None, earlier[0][0])))
        elif text in model_sentences(entry):
            changes.append((entry, Decision(APPROVED, text, None, _chosen_anonymous(entry, text))))
        else:
            changes.append(
                (entry, Decision(TYPED, text, None, anonymous_form(text, entry.caption)))
            )
    return _decide(library, "Edited", changes)


def replace(library: Library, entries: Sequence[Entry], old: str, new: str) -> str:
    """Replaces whole words, in any case. A caption that nobody has read stays unreviewed."""
    return _decide(library, "Replaced it in", replacements(entries, old, new))


def replacements(entries: Sequence[Entry], old: str, new: str) -> list[Change]:
    """Returns what `replace` would make of the captions that it changes."""
    if not old.strip():
        raise InputError("Type the words to find.")
    letter = rf"[^\W{UNSPACED}]"
    pattern = re.compile(rf"(?<!{letter}){re.escape(old.strip())}(?!{letter})", re.IGNORECASE)

    def replacement(match: re.Match[str]) -> str:
        keeps_capital = match[0][0].isupper() and (match.start() == 0 or old.islower())
        return new[:1].upper() + new[1:] if keeps_capital else new

    changes: list[Change] = []
    for entry in entries:
        if (text := pattern.sub(replacement, entry.text)) != entry.text:
            source = REPLACED if entry.decision.source == MODEL else entry.decision.source
            anonymous = pattern.sub(replacement, entry.caption.anonymous_caption)
            changes.append((entry, Decision(source, tidy(text), entry.caption.fit, anonymous)))
    return changes


def _models_anonymous(entry: Entry) -> str:
    found = entry.decision.answer or entry.model_caption
    return found.anonymous_caption if found else ""


def _chosen_anonymous(entry: Entry, text: str) -> str:
    """For an alternative. If its names cannot be taken out, the best sentence stands in."""
    found = entry.decision.answer or entry.model_caption
    if not (found and found.anonymous_caption) or text == found.sentence:
        return _models_anonymous(entry)
    has_names = any(word[0].isupper() for word in text.split()[1:]) or not is_common(
        text.split()[0]
    )
    return anonymous_form(text, found) or (found.anonymous_caption if has_names else "")


def _decide(
    library: Library, verb: str, changes: Sequence[Change], rows: Sequence[Sequence[Any]] = ()
) -> str:
    """A step that would change nothing is not made, so Redo outlasts it."""
    new = [
        (e, made) for e, made in changes if (e.decision.source, e.decision.text or "") != made[:2]
    ]
    label = f"{verb} {_captions_of([entry for entry, _ in new], len(rows))}"
    add_step(library, label, captions=[*((entry.photo, *made[:4]) for entry, made in new), *rows])
    return label


def remove_keyword(library: Library, entries: Sequence[Entry], keyword: str) -> str:
    """Removes a keyword for good, whichever model gives it."""
    entries = [e for e in entries if keyword not in json.loads(e.decision.removed_json or "[]")]
    label = f"Removed the keyword “{tidy(keyword)}” from {_captions_of(entries)}"
    add_step(library, label, keywords=[(entry.photo, keyword) for entry in entries])
    return label


def add_keywords(library: Library, entries: Sequence[Entry], typed: str) -> str:
    """Adds the keywords, which commas separate, whatever any model gives."""
    words = (" ".join(word.split()) for word in printable(typed).replace("\0", "").split(","))
    keywords = list(dict.fromkeys(filter(None, words)))
    if not keywords or any(len(word) > LONGEST_KEYWORD or "|" in word for word in keywords):
        raise InputError(f"A keyword needs 1 to {LONGEST_KEYWORD} characters, and none may be |.")
    rows, changed = [], []
    for entry in entries:
        present = {word.casefold() for word in entry.caption.keywords}
        if new := [(entry.photo, word) for word in keywords if word.casefold() not in present]:
            rows += new
            changed.append(entry)
    label = f"Added “{', '.join(keywords)}” to the keywords of {_captions_of(changed)}"
    add_step(library, label, added_keywords=rows)
    return label


def ask_writer(library: Library, entry: Entry) -> str:
    """Makes the question a step at once, so that Undo meets it where the person asked it."""
    label = f"Asked the writer about {printable(entry.name)}"
    add_step(library, label, answers=[(entry.photo, "")])
    return label


def store_answer(library: Library, step: str, photo: str, answer: Caption) -> None:
    """Completes the step of `ask_writer`."""
    with library.writing():
        library.insert("answers", [(step, photo, answer.to_bytes().decode())], "replace")
        settle(library, [photo], ["answers"])


def keep_sentences(library: Library, sentences: Sequence[Sequence[Any]], keep: bool | None) -> str:
    """Overrules the audit or, with None, follows it again.

    Each of `sentences` is a photo, a description and a sentence of it.
    """
    before = {photo: overruled_sentences(library, photo) for photo in {row[0] for row in sentences}}
    sentences = [row for row in sentences if before[row[0]].get((row[1], row[2])) != keep]
    verb = {True: "Kept", False: "Dropped", None: "Left to the audit"}[keep]
    photos = counted(len({row[0] for row in sentences}), "photo")
    label = f"{verb} {counted(len(sentences), 'sentence')} of {photos}"
    add_step(library, label, sentences=[(*row, keep) for row in sentences])
    return label


def overruled_sentences(library: Library, photo: str) -> dict[tuple[str, str], bool]:
    """Returns whether to keep each sentence, by description and sentence, where a person said."""
    rows = library.query(
        "select description, sentence, keep from sentences join steps_in_force using (step) "
        "where photo = ? order by time",
        photo,
    )
    latest = {(description, sentence): keep for description, sentence, keep in rows}
    return {key: bool(keep) for key, keep in latest.items() if keep is not None}


def model_sentences(entry: Entry) -> list[str]:
    """Returns any writer's answer, the model's caption, and then its other candidates."""
    others = entry.model_caption.candidates if entry.model_caption else ()
    sentences = [entry.proposal, entry.model_text, *(as_sentence(each.caption) for each in others)]
    return list(dict.fromkeys(filter(None, sentences)))


def tidy(text: str) -> str:
    """Returns a typed caption with single spaces, or refuses one that is empty or too long."""
    lines = printable(text).replace("\0", "").split("\n")
    text = "\n".join(" ".join(line.split()) for line in lines).strip()
    if not 0 < len(text) <= LONGEST_CAPTION:
        raise InputError(
            f"A caption needs 1 to {LONGEST_CAPTION:,} characters. To leave none, reject it."
        )
    return text


def printable(text: str) -> str:
    """Returns a text, such as a file's name, that can be written as UTF-8."""
    return text.encode(errors="replace").decode()


def counted(count: int, noun: str) -> str:
    """Returns "1 photo" or "2 photos"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _captions_of(entries: Sequence[Entry], more: int = 0) -> str:
    name = f" ({printable(entries[0].name)})" if len(entries) == 1 and not more else ""
    return counted(len(entries) + more, "caption") + name
