"""What delimited text and spreadsheets share: finding the header, and reading a row."""

from collections.abc import Iterable, Iterator

from tf_sglstm.corpus.annotation import Annotation, is_photo_name
from tf_sglstm.corpus.columns import Columns
from tf_sglstm.corpus.readers.source import Source
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.errors import InputError

HEADER_WITHIN = 30  # rows; a title or notes may stand above the header


def trimmed(cells: Iterable[str]) -> list[str]:
    row = [cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row


def is_header(cells: list[str], settings: ReadSettings) -> bool:
    """A row that names a photo is data, even if it holds the numbers that the flags give."""
    return Columns.find(cells, settings).usable and not any(map(is_photo_name, cells))


def header_for(first: list[str], settings: ReadSettings) -> list[str] | None:
    """Names for the columns of a table that has none, from its first row."""
    flags = [settings.image_column, *settings.text_column]
    if not any(flags):
        return ["image", "text"] if len(first) == 2 and is_photo_name(first[0]) else None
    numbers = [str(number) for number in range(1, len(first) + 1)]
    return numbers if Columns.find(numbers, settings).usable else None


def find_columns(source: Source, place: str, header: list[str]) -> Columns:
    columns, lowered = Columns.find(header, source.settings), [name.lower() for name in header]
    for name in columns.names["image"][:1] + columns.texts:
        if lowered.count(name.lower()) > 1:
            raise InputError(f"{place}: two columns are named {name!r}. Rename one.")
    source.use_columns(columns, header)
    return columns


def row_annotations(
    columns: Columns, header: list[str], cells: list[str], place: str
) -> Iterator[Annotation]:
    cells = [cell.strip() for cell in cells]
    if any(cells) and cells[: len(header)] != header:  # Joined files repeat their header.
        yield from columns.annotations(dict(zip(header, cells, strict=False)), place)
