"""A JSON list or JSON Lines of objects, or one object from photos to their texts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tf_sglstm.corpus.annotation import Annotation, is_photo_name
from tf_sglstm.corpus.columns import Columns, with_nested
from tf_sglstm.corpus.readers.source import Source
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.errors import InputError


def recognises(source: Source) -> bool:
    return source.is_json


def read(source: Source) -> Iterable[Annotation]:
    if not source.text.strip():
        return []
    if source.is_json_lines:
        return read_objects(source, source.json_lines)
    value = source.json
    if isinstance(value, dict):
        value = _rows_in(value, source.settings)
    if not isinstance(value, list):
        raise InputError(f"{source.path}: expected a JSON list or object.")
    return read_objects(source, [(f"{source.path}, item {n}", v) for n, v in enumerate(value, 1)])


def _rows_in(value: dict[str, Any], settings: ReadSettings) -> list[Any]:
    lists = {k: v for k, v in value.items() if v and isinstance(v, list) and isinstance(v[0], dict)}
    header = with_nested(value) if settings.image_column and not lists else value
    if Columns.find(header, settings).names["image"]:  # JSON Lines of one row
        return [value]
    if len(lists) == 1 and not is_photo_name(
        next(iter(lists))
    ):  # rows under a name, such as "data"
        return next(iter(lists.values()))
    return [
        {"image": image, **own} if isinstance(own, dict) else {"image": image, "text": own}
        for image, own in value.items()
    ]


def read_objects(source: Source, rows: Sequence[tuple[str, Any]]) -> Iterator[Annotation]:
    """`rows` have their places. They may differ in their keys, as when two files are joined."""
    settings = source.settings
    for place, row in rows:
        if not isinstance(row, dict):
            raise InputError(f"{place}: expected an object with a photo and its text.")
    if not rows:
        return
    named = settings.image_column or settings.text_column or settings.owner_column
    if named or not Columns.find(_header(rows), settings).usable:
        rows = [(place, with_nested(row)) for place, row in rows]
    columns = Columns.find(header := _header(rows), settings)
    columns.require(source.path, header, columns.all_known and not settings.text_column)
    layouts = {keys: Columns.find(keys, settings) for keys in {tuple(row): 0 for _, row in rows}}
    for keys, own in layouts.items():
        source.use_columns(own, keys)
    for place, row in rows:
        if row:
            yield from layouts[tuple(row)].annotations(row, place)


def _header(rows: Sequence[tuple[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for _, row in rows for name in row))
