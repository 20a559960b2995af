"""Makes plain rows of those that hold a conversation, or a list of photos with their texts."""

from collections.abc import Iterator
from typing import Any

from tf_sglstm.corpus.columns import Columns
from tf_sglstm.corpus.settings import ReadSettings

ANSWERING = ("gpt", "assistant", "model", "bot")


def plain_rows(row: Any, settings: ReadSettings) -> Iterator[Any]:
    """Any other row stays as it is."""
    lists = (
        {name: cell for name, cell in row.items() if _is_table(cell)}
        if isinstance(row, dict)
        else {}
    )
    for name, records in lists.items():
        rest = {key: cell for key, cell in row.items() if key != name}
        if is_conversation(records):
            yield _photo_and_answer(rest, records)
            return
        if _lists_photos(records, rest, settings):
            yield from (rest | record for record in records)
            return
    yield row


def is_conversation(records: list[Any]) -> bool:
    return _is_table(records) and all(map(_is_turn, records))


def _is_table(cell: Any) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(item, dict) for item in cell)


def _is_turn(record: dict[str, Any]) -> bool:
    """As ShareGPT, OpenAI or The Cauldron writes one."""
    layouts = ({"from", "value"}, {"role", "content"}, {"user", "assistant"})
    return any(keys <= record.keys() for keys in layouts)


def _photo_and_answer(row: dict[str, Any], turns: list[dict[str, Any]]) -> dict[str, Any]:
    """The first answer is the description. Later ones answer other questions."""
    photos, answers = [], []
    for turn in turns:
        content = turn.get("assistant", turn.get("value", turn.get("content")))
        parts: Any = content if _is_table(content) else [{"text": content}]
        for part in parts:
            photo = part.get("image") or part.get("image_url")
            photos += [photo.get("url") if isinstance(photo, dict) else photo] if photo else []
        if "assistant" in turn or str(turn.get("from", turn.get("role"))).lower() in ANSWERING:
            answers.append(" ".join(str(part.get("text") or "") for part in parts))
    named = row.pop("images", None) or row.pop("image", None) or photos
    if isinstance(named, list):  # An answer about several photos describes none of them.
        named = named[0] if len(named) == 1 else None
    return {"image": named} | row | {"description": "".join(answers[:1])}


def _lists_photos(
    records: list[dict[str, Any]], rest: dict[str, Any], settings: ReadSettings
) -> bool:
    has_own_photo = Columns.find(rest, settings).names["image"]
    return not has_own_photo and bool(Columns.find(records[0], settings).names["image"])
