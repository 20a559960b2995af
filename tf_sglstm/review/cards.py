"""What the page shows of a photo, and of the collection's names."""

from collections.abc import Sequence
from typing import Any

from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.result import UNREVIEWED
from tf_sglstm.library import backlog, decisions, files, history, index, names
from tf_sglstm.library.database import Entry, Library
from tf_sglstm.library.exports.publication import usual_least_fit
from tf_sglstm.parallel import batched
from tf_sglstm.photos.exported import MODEL, REJECTED
from tf_sglstm.review.project import Project

ALTERNATIVES, EXAMPLES = 3, 4


def cards(project: Project, library: Library, entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """Returns all that the page shows of each photo."""
    folder = project.model_dir(library)
    model = "the built-in model" if folder == BUILT_IN else f"the model {folder.name}"
    model, describes = decisions.printable(model), library.setting("describes", False)
    return [_card(project, library, entry, model, describes) for entry in entries]


def _card(
    project: Project, library: Library, entry: Entry, model: str, describes: bool
) -> dict[str, Any]:
    found, answer = entry.caption, entry.decision.answer
    overruled = decisions.overruled_sentences(library, entry.photo)
    sentences = [
        {"id": id_, "description": each.description, "text": each.sentence, "verdict": each.verdict}
        | {"keep": overruled.get(each[:2], each.keep), "overruled": each[:2] in overruled}
        | {"album_size": album_size}
        for id_, each, album_size in index.sentences_of(library, entry.number)
    ]
    earlier = history.earlier_texts(library, entry.photo) + files.lost_texts(library, entry)
    offered = [text for text in decisions.model_sentences(entry) if text != entry.text]
    offered, is_unreviewed = offered[:ALTERNATIVES], found.state == UNREVIEWED
    is_waiting = found.source == MODEL and not answer and backlog.is_waiting(library, entry)
    return {
        "id": index.card_id(entry),
        "name": decisions.printable(project.name_of(library, entry)),
        "taken": index.day_of(library, entry),
        "state": found.state,
        "source": found.source,
        "caption": entry.text,
        "rejected": found.source == REJECTED and decisions.rejected_text(library, entry),
        "author": _author(entry, model),
        "fit": found.fit if is_unreviewed else None,
        "least_fit": usual_least_fit(found),
        "doubtful": found.doubtful if is_unreviewed else (),
        "is_waiting": is_waiting,
        "is_quick": bool(is_waiting and describes and entry.text and not found.describer),
        "error": entry.error,
        "answer": answer and {"text": answer.sentence, "writer": answer.writer},
        "previous": entry.previous if found.source == MODEL else None,
        "alternatives": offered,
        "earlier": [text for text in earlier if text not in (entry.text, *offered)],
        "keywords": found.keywords,
        "writing": found.writing,
        "sentences": sentences,
    }


def _author(entry: Entry, model: str) -> str:
    """The model whose words the caption has. Of an approved one that may no longer be known."""
    for found in filter(None, (entry.decision.answer, entry.model_caption)):
        if entry.caption.state == UNREVIEWED or entry.text == found.sentence:
            return found.writer or found.describer or model
    return "a model"


def listed_names(project: Project, library: Library) -> list[dict[str, Any]]:
    """Returns the collection's names, each with some cards that show it."""
    found = names.names_by_id(library, project.model_dir(library))
    return [
        {"id": id_, "name": name.concept.phrase, "count": len(name.photos)}
        | {"examples": index.cards_of(library, name.photos[:EXAMPLES])[:EXAMPLES]}
        for id_, name in sorted(found.items(), key=lambda item: item[1].concept.phrase.lower())
    ]


def up_to_date(library: Library, ids: Sequence[str]) -> list[Entry]:
    """Takes in what other programs have changed beside these cards, and returns their entries."""
    scan = files.Scan(library)
    for batch in batched(index.entries_of(library, ids), files.BATCH_SIZE):
        scan.sync([library.path_of(entry.name) for entry in batch])
    return index.entries_of(library, ids)
