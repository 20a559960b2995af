"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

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
