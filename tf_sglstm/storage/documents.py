"""HTML pages and CSV files in which a user's text stays text: no markup, and no formula."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2

from tf_sglstm.storage import atomic


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tf_sglstm"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    atomic.write_lines(path, environment.get_template(template).generate(values))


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
