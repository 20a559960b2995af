"""Annotations from delimited text and spreadsheets."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from tf_sglstm.corpus.annotation import PHOTO_SUFFIXES, Annotation, Columns, scalar
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.errors import InputError, first_line

HEADER_WITHIN = 30  # rows; a title or notes may stand above the header
DELIMITERS = ",\t;|"
Row = tuple[int, list[str]]

csv.field_size_limit(2**31 - 1)  # An overlong description is refused alone, not with its file.


def read_delimited(path: Path, text: str, settings: ReadSettings) -> Iterator[Annotation]:
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(path, lines[:HEADER_WITHIN], settings)
    try:
        rows = _rows(path, lines, start, delimiter, csv.QUOTE_MINIMAL)
    except InputError:
        if delimiter not in "\t|":
            raise
        # Such files are mostly written with no quoting, and then a quote is part of the text.
        rows = _rows(path, lines, start, delimiter, csv.QUOTE_NONE)
    columns = Columns.find(header, settings)
    for line, cells in rows:
        place = f"{path}, line {line}"
        if header == ["image_name", "comment_number", "comment"] and len(cells) == 2:
            cells = [cells[0], *cells[1].split(None, 1)]  # Flickr30k's row with no separator
        while len(cells) > len(header) and not cells[-1].strip():
            cells.pop()
        if len(cells) > len(header):
            if columns.texts != header[-1:]:
                raise InputError(
                    f"{place}: {len(cells)} cells under {len(header)} columns. "
                    f"Put quotes around text that holds {delimiter!r}."
                )
            cells[len(header) - 1 :] = [delimiter.join(cells[len(header) - 1 :])]
        yield from _annotations(columns, header, cells, place)


def _annotations(
    columns: Columns, header: list[str], cells: list[str], place: str
) -> Iterator[Annotation]:
    cells = [cell.strip() for cell in cells]
    if any(cells) and cells[: len(header)] != header:  # Joined files repeat their header.
        yield from columns.annotations(dict(zip(header, cells, strict=False)), place)


def _rows(path: Path, lines: list[str], start: int, delimiter: str, quoting: int) -> list[Row]:
    reader = csv.reader(lines[start:], delimiter=delimiter, quoting=quoting, strict=True)  # type: ignore[arg-type]
    rows, line = [], start + 1
    try:
        for cells in reader:
            # After ", " a quote still opens a quoted cell. Reading every row that way would lose
            # the spaces in text whose commas were left unquoted.
            if quoting != csv.QUOTE_NONE and f'{delimiter} "' in lines[line - 1]:
                cells = _spaced(lines[line - 1 : start + reader.line_num], delimiter, cells)
            rows.append((line, cells))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quote is not closed or not doubled.") from error
    return rows


def _spaced(lines: list[str], delimiter: str, cells: list[str]) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return cells


def _find_header(
    path: Path, lines: list[str], settings: ReadSettings
) -> tuple[int, str, list[str]]:
    """The index of the first data line, the delimiter and the column names."""
    candidates = [
        (index, mark, _header(next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])))
        for index, line in enumerate(lines)
        for mark in DELIMITERS
    ]
    for index, delimiter, header in candidates:
        if _is_header(header, settings):
            _refuse_repeats(f"{path}, line {index + 1}", header, settings)
            return index + 1, delimiter, header
    index, delimiter, header = max(candidates[: len(DELIMITERS) * 5], key=lambda c: len(c[2]))
    if not settings.image_column and not settings.text_column:
        for start, mark, cells in candidates:
            if len(cells) == 2 and re.search(r"#\d+$", cells[0]) is None and _is_photo(cells[0]):
                if start == next(i for i, line in enumerate(lines) if line.strip()):
                    return start, mark, ["image", "text"]  # no header: a photo and its text
                break
    Columns.find(header, settings).require(path, header)
    raise AssertionError("a usable header was passed over")


def _is_photo(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES)


def _header(cells: Iterable[str]) -> list[str]:
    header = [cell.strip() for cell in cells]
    while header and not header[-1]:
        header.pop()
    return header


def _is_header(cells: list[str], settings: ReadSettings) -> bool:
    return Columns.find(cells, settings).usable


def _refuse_repeats(place: str, header: list[str], settings: ReadSettings) -> None:
    columns = Columns.find(header, settings)
    lowered = [name.lower() for name in header]
    for name in columns.names["image"][:1] + columns.texts:
        if lowered.count(name.lower()) > 1:
            raise InputError(f"{place}: two columns are named {name!r}. Rename one.")


def read_spreadsheet(path: Path, settings: ReadSettings) -> Iterator[Annotation]:
    """Reads every sheet that has a photo column and a text column."""
    sheets, found = _sheets(path), False
    for title, rows in sheets.items():
        top = enumerate(map(_header, rows[:HEADER_WITHIN]))
        for index, header in itertools.islice((r for r in top if _is_header(r[1], settings)), 1):
            found, columns = True, Columns.find(header, settings)
            _refuse_repeats(f"{path}, sheet {title}, row {index + 1}", header, settings)
            for number, cells in enumerate(rows[index + 1 :], index + 2):
                place = f"{path}, sheet {title}, row {number}"
                yield from _annotations(columns, header, cells, place)
    if not found:
        headers = [_header(row) for rows in sheets.values() for row in rows[:5]]
        header = max(headers, key=len, default=[])
        Columns.find(header, settings).require(path, header)


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions that do not matter here
        try:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # Some programs record them wrongly.
            return {
                sheet.title: [[scalar(v, str(path), "cell") for v in row] for row in sheet.values]
                for sheet in sheets
            }
        except Exception as error:  # zip, XML and openpyxl errors alike
            raise InputError(f"{path}: not a readable .xlsx file ({first_line(error)}).") from error
