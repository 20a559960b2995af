"""CSV that a spreadsheet opens as text."""

import csv
import io
from collections.abc import Iterable, Sequence


def _cell(value: object) -> object:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value


def csv_line(row: Sequence[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, row))
    return line.getvalue()


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterable[str]:
    yield "\ufeff" + csv_line(header)  # Excel needs the mark to know that it is UTF-8.
    yield from map(csv_line, rows)
