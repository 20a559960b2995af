"""A JSON list or JSON Lines of objects, or one object from photos to their texts."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tf_sglstm.corpus.annotation import Annotation, is_photo_name
from tf_sglstm.corpus.columns import Columns, with_nested
from tf_sglstm.corpus.readers.nested import is_conversation, plain_rows
from tf_sglstm.corpus.readers.source import Source
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.errors import InputError

Rows = Iterable[tuple[str, Any]]  # each with its place


def recognises(source: Source) -> bool:
    return source.is_json


def read(source: Source) -> Iterable[Annotation]:
    if not source.head:
        return []
    if source.is_json_lines:
        return read_objects(source, source.json_rows)
    value = source.json
    if isinstance(value, dict):
        value = _rows_in(value, source.settings)
    if not isinstance(value, list):
        raise InputError(f"{source.path}: expected a JSON list or object.")
    items = [(f"{source.path}, item {n}", v) for n, v in enumerate(value, 1)]
    return read_objects(source, lambda: items)


def _rows_in(value: dict[str, Any], settings: ReadSettings) -> list[Any]:
    lists = {k: v for k, v in value.items() if v and isinstance(v, list) and isinstance(v[0], dict)}
    header = with_nested(value) if settings.image_column and not lists else value
    if Columns.find(header, settings).names["image"] or any(map(is_conversation, lists.values())):
        return [value]  # JSON Lines of one row
    if len(lists) == 1 and not is_photo_name(
        next(iter(lists))
    ):  # rows under a name, such as "data"
        return next(iter(lists.values()))
    return [
        {"image": image, **own} if isinstance(own, dict) else {"image": image, "text": own}
        for image, own in value.items()
    ]


def read_objects(source: Source, given: Callable[[], Rows]) -> Iterator[Annotation]:
    """Each call of `given` starts anew. They may differ in their keys, as when files are joined."""
    settings = source.settings

    def rows() -> Rows:
        return ((place, each) for place, row in given() for each in plain_rows(row, settings))

    if not (kinds := _kinds(rows())):
        return
    named = settings.image_column or settings.text_column or settings.owner_column
    is_nested = bool(named) or not Columns.find(_header(kinds), settings).usable

    def flat_rows() -> Rows:
        return ((place, with_nested(row) if is_nested else row) for place, row in rows())

    kinds = _kinds(flat_rows()) if is_nested else kinds
    columns = Columns.find(header := _header(kinds), settings)
    columns.require(source.path, header, columns.all_known and not settings.text_column)
    layouts = {keys: Columns.find(keys, settings) for keys in kinds}
    for keys, own in layouts.items():
        source.use_columns(own, keys)
    for place, row in flat_rows():
        if row:
            yield from layouts[tuple(row)].annotations(row, place)


def _kinds(rows: Rows) -> list[tuple[str, ...]]:
    """Each set of keys that a row has."""
    kinds = dict[tuple[str, ...], None]()
    for place, row in rows:
        if not isinstance(row, dict):
            raise InputError(f"{place}: expected an object with a photo and its text.")
        kinds[tuple(row)] = None
    return list(kinds)


def _header(kinds: Iterable[tuple[str, ...]]) -> list[str]:
    return list(dict.fromkeys(name for keys in kinds for name in keys))
