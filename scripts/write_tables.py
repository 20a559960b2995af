"""Writes the manual's tables of measurements from docs/figures.toml.

    python -m scripts.write_tables

A page marks a table's place with `<!-- figures: NAME -->` and `<!-- end -->`.
"""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("docs/*.md")), ROOT / "tf_sglstm/builtin/MODEL_CARD.md"]
MARKED = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(page: str) -> str:
    """The page with each marked table, and the command that measured it, filled in."""
    figures = tomllib.loads((ROOT / "docs/figures.toml").read_text("utf-8"))

    def filled(mark: re.Match[str]) -> str:
        own = figures[mark[2]]
        rows = [own["columns"], ["---"] * len(own["columns"]), *own["rows"]]
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        return f"{mark[1]}```bash\n{own['command'].strip()}\n```\n\n{table}\n{mark[3]}"

    return MARKED.sub(filled, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_tables(path.read_text("utf-8")), "utf-8")
