"""Tells the app's job, which is another process, which photos the page shows."""

import contextlib
from collections.abc import Sequence

from tf_sglstm.review.project import Project

FILE = ".on-screen"


def note(project: Project, ids: Sequence[str]) -> None:
    """Notes these cards, the most urgent first. It is only a hint, so a full disk is no error."""
    with contextlib.suppress(OSError):
        lines = (f"{each.rpartition('-')[2]}\n" for each in ids)
        (project.location.folder / FILE).write_text("".join(lines))


def numbers(project: Project) -> list[int]:
    """Returns the numbers of their files."""
    try:
        lines = (project.location.folder / FILE).read_text().split()
    except (OSError, ValueError):
        return []
    return list(dict.fromkeys(int(line) for line in lines if line.isdecimal()))
