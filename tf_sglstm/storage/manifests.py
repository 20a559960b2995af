"""The JSON that tf_sglstm's own folders hold, checked against the dataclass that declares it."""

import functools
from pathlib import Path
from typing import Any, TypeVar

from tf_sglstm.errors import InputError
from tf_sglstm.storage import parsing

FORMAT_VERSION = 3
Schema = TypeVar("Schema")


class NewerFormat(InputError):
    """A folder that a later release wrote. Unlike a damaged one, it must not be made again."""


def read_manifest(path: Path, kind: str, schema: type[Schema]) -> Schema:
    """The file at the head of a folder. Its version is looked at before its fields."""
    if not path.is_file():
        raise InputError(f"{path.parent} is not a finished {kind} folder: it has no {path.name}.")
    value = parsing.read_json(path)
    if not isinstance(value, dict) or not isinstance(value.get("format_version"), int):
        raise InputError(f"{path} is damaged: it has no format_version.")
    if value["format_version"] > FORMAT_VERSION:
        raise NewerFormat(
            f"{path} has format version {value['format_version']}, and this tf_sglstm reads "
            f"up to {FORMAT_VERSION}. Upgrade tf_sglstm."
        )
    return _checked(value, path, schema)


def read_as(path: Path, schema: type[Schema]) -> Schema:
    return _checked(parsing.read_json(path), path, schema)


def _checked(value: Any, path: Path, schema: Any) -> Any:
    import pydantic

    try:
        return _adapter(schema).validate_python(value, extra="forbid")
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "the top level"
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"{path} is damaged at {field}: {cause}.") from error


@functools.cache
def _adapter(schema: Any) -> Any:
    import pydantic

    return pydantic.TypeAdapter(schema)
