"""Joins rows to photo files, and refuses a row rather than give its text to the wrong photo."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tf_sglstm.corpus.annotation import Annotation, is_photo_name
from tf_sglstm.corpus.locate import AMBIGUOUS, MISSING, Locator, NotFound, path_parts
from tf_sglstm.errors import shown


class Naming(NamedTuple):
    """All that a row says of which photo it means."""

    image: str
    fallback: str
    rival: str
    exact: bool

    @classmethod
    def of(cls, row: Annotation) -> "Naming":
        return cls(row.image, row.fallback, row.rival, row.exact)


Joined = dict[Naming, str | NotFound]  # to the file's path from the root


def join(rows: Sequence[Annotation], locator: Locator) -> Joined:
    namings = dict.fromkeys(Naming.of(row) for row in rows if row.image)
    joined = {naming: _find(naming, locator) for naming in namings}
    _refuse_contradictions(joined, locator)
    _refuse_names_without_folders(rows, joined, locator)
    return joined


def _try(name: str, exact: bool, locator: Locator) -> str | NotFound:
    try:
        return locator.find(name, exact)
    except NotFound as error:
        return NotFound(error.cause, error.detail)  # without the frames that it came through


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


def _agree(first: str, second: str) -> bool:
    """Whether two names can be one file's, as a/x.jpg and x.jpg can."""
    endings = {os.path.splitext(name)[1].lower() for name in (first, second) if is_photo_name(name)}
    parts = zip(reversed(path_parts(first)), reversed(path_parts(second)), strict=False)
    return len(endings) < 2 and all(ours == theirs for ours, theirs in parts)


def _refuse_contradictions(joined: Joined, locator: Locator) -> None:
    """Where names that differ have led to one file, it belongs to those that match its path."""
    by_file = defaultdict(list)
    for naming, found in joined.items():
        if isinstance(found, str):
            by_file[found].append(naming)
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
    places, ids = defaultdict(set), defaultdict(set)
    for row in rows:
        if (
            isinstance(joined.get(naming := Naming.of(row)), str)
            and len(path_parts(row.image)) == 1
        ):
            places[naming].add(row.place)
            ids[naming].add(row.image_id)
    counts = Counter({naming: len(own) for naming, own in places.items()})
    suspects = [naming for naming in places if len(ids[naming] - {None}) > 1]
    uneven = len(set(counts.values())) > 1
    if uneven and all(n == len(locator.same_named(naming.image)) for naming, n in counts.items()):
        suspects += [naming for naming, count in counts.items() if count > 1]
    for naming in suspects:
        if len(files := locator.same_named(naming.image)) > 1:
            joined[naming] = NotFound(
                AMBIGUOUS, f"{files[0]} or {files[1]}. Give each row its folder"
            )
