"""Joins rows to photo files, and refuses a row rather than give its text to the wrong photo."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tf_sglstm.corpus.annotation import Annotation, is_photo_name
from tf_sglstm.corpus.locate import AMBIGUOUS, MISSING, Locator, NotFound, path_parts
from tf_sglstm.errors import shown
from tf_sglstm.storage.scratch import DiskDict, DiskGroups, DiskList


class Naming(NamedTuple):
    """All that a row says of which photo it means."""

    image: str
    fallback: str
    rival: str
    exact: bool

    @classmethod
    def of(cls, row: Annotation) -> "Naming":
        return cls(row.image, row.fallback, row.rival, row.exact)


Joined = DiskDict[Naming, str | NotFound]  # to the file's path from the root


def join(rows: Sequence[Annotation], locator: Locator) -> Joined:
    joined = Joined()
    for row in rows:
        if row.image and (naming := Naming.of(row)) not in joined:
            joined[naming] = _find(naming, locator)
    _refuse_strays(joined, locator)
    _refuse_contradictions(joined, locator)
    _refuse_names_without_folders(rows, joined, locator)
    return joined


def _try(name: str, exact: bool, locator: Locator) -> str | NotFound:
    try:
        return locator.find(name, exact)
    except NotFound as error:
        return error


def _find(naming: Naming, locator: Locator) -> str | NotFound:
    found = _try(naming.image, naming.exact, locator)
    if isinstance(found, NotFound) and naming.fallback:
        second = _try(naming.fallback, naming.exact, locator)
        found = found if isinstance(second, NotFound) and second.cause == MISSING else second
    if naming.rival and isinstance(other := _try(naming.rival, naming.exact, locator), str):
        if isinstance(found, NotFound):
            return other
        if path_parts(other)[-1] != path_parts(found)[-1]:
            return NotFound(
                AMBIGUOUS, f"the row names both {found} and {other}. See --image_column"
            )
    return found


def _refuse_strays(joined: Joined, locator: Locator) -> None:
    """Where most rows give their photo's true path, a missing 2019/a.jpg is not a.jpg."""

    def left_out(naming: Naming, found: str) -> int:
        """How many of the name's folders the file's path lacks."""
        return max(0, len(path_parts(naming.image)) - len(path_parts(found)))

    shortened = DiskList(
        naming
        for naming, found in joined.items()
        if isinstance(found, str) and left_out(naming, found) and not _is_full_path(naming.image)
    )
    if 2 * len(shortened) <= len(joined):
        for naming in shortened:
            joined[naming] = NotFound(MISSING, f"no file {shown(locator.root / naming.image, 400)}")


def _is_full_path(name: str) -> bool:
    """Whether it is a URL or a full path, which may be from another machine."""
    return bool(re.match(r"[/\\.]|\w+:", name))


def _agree(first: str, second: str) -> bool:
    """Whether two names can be one file's, as a/x.jpg and x.jpg can."""
    endings = {os.path.splitext(name)[1].lower() for name in (first, second) if is_photo_name(name)}
    parts = zip(reversed(path_parts(first)), reversed(path_parts(second)), strict=False)
    return len(endings) < 2 and all(ours == theirs for ours, theirs in parts)


def _refuse_contradictions(joined: Joined, locator: Locator) -> None:
    """Where names that differ have led to one file, it belongs to those that match its path."""
    by_file = DiskGroups[str, Naming]()
    for naming, found in joined.items():
        if isinstance(found, str):
            by_file.add(found, naming)
    for found, namings in by_file.items():
        if len(namings) == 1:
            continue
        longest = max((naming.image for naming in namings), key=len)
        if not all(_agree(naming.image, longest) for naming in namings):
            whole = os.path.abspath(locator.root / found)
            whole = os.path.splitext(whole)[0] if locator.feature_files else whole
            for naming in namings:
                if not _agree(naming.image, whole):
                    detail = f"no file {shown(naming.image)}, and other rows name {found} too"
                    joined[naming] = NotFound(MISSING, detail)


def _refuse_names_without_folders(
    rows: Iterable[Annotation], joined: Joined, locator: Locator
) -> None:
    """A listing that left the folders out has a row, or an id, for each photo of one name."""
    mentions = DiskGroups[Naming, tuple[str, int | str | None]]()
    for row in rows:
        if len(path_parts(row.image)) == 1 and isinstance(joined.get(Naming.of(row)), str):
            mentions.add(Naming.of(row), (row.place, row.image_id))
    counts = DiskList(
        (naming, len({place for place, _ in own}), len({image_id for _, image_id in own} - {None}))
        for naming, own in mentions.items()
    )
    has_a_row_a_file = len({places for _, places, _ in counts}) > 1 and all(
        places == len(locator.same_named(naming.image)) for naming, places, _ in counts
    )
    for naming, places, ids in counts:
        is_suspect = ids > 1 or (has_a_row_a_file and places > 1)
        if is_suspect and len(files := locator.same_named(naming.image)) > 1:
            joined[naming] = NotFound(
                AMBIGUOUS, f"{files[0]} or {files[1]}. Give each row its folder"
            )
