"""Searches a folder of photos, and first brings its index up to date."""

import contextlib
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import logging

from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.pure_captioner import PureCaptioner, Request
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.sources import listed_rows
from tf_sglstm.dataset.settings import ReadSettings
from tf_sglstm.encoders.identity import SIGLIP
from tf_sglstm.errors import InputError
from tf_sglstm.library import changes, choices, files, index, indexing, opening
from tf_sglstm.library.database import IN_LIST, Entry, Library
from tf_sglstm.library.ranking import Ranker, siglip_weights
from tf_sglstm.library.run import Annotations, Run
from tf_sglstm.photos.finding import find_photos
from tf_sglstm.photos.library_location import (
    find_library,
    library_of,
    require_present,
    with_links_followed,
)
from tf_sglstm.photos.pixels import PhotoSource
from tf_sglstm.storage import hashing
from tf_sglstm.storage.cache import content_keys
from tf_sglstm.storage.locks import taking_turns


class Match(NamedTuple):
    """One photo that a search found."""

    path: Path  # which begins with the folder as it was given
    caption: Caption


class Found(NamedTuple):
    """What a search found, best first. `note` says how it read the query."""

    matches: list[Match]
    note: str
    is_weak: bool


def search(
    folder: str | os.PathLike[str],
    query: PhotoSource,
    *,
    limit: int = 0,
    exclude: Sequence[str] = (),
    work_dir: str | os.PathLike[str] | None = None,
    encoder: str = "",
    encoder_weights: str = "",
) -> Found:
    """Finds a folder's photos by a string, or those like a photo: a Path, bytes or an image.

    The small model captions the photos that have no caption yet, and none is changed. The other
    arguments are as sglstm-search's flags.
    """
    if limit < 0:
        raise InputError(f"--limit must be 0 or more, but is {limit}.")
    given = {"encoder": encoder, "encoder_weights": encoder_weights}
    given = {name: value for name, value in given.items() if value}
    photo_folder = with_links_followed(Path(folder))
    library = _open(Path(folder), photo_folder, work_dir)
    with contextlib.closing(library.tables), taking_turns(library.location.folder / ".search.lock"):
        index.attach_index(library, photo_folder)
        _update(library, photo_folder, ReadSettings(exclude=exclude), given)  # type: ignore[arg-type]
        ranker = Ranker(siglip_weights(library, given), in_app=False)
        if isinstance(query, str):
            ranking = ranker.rank(library, query)
            numbers, note, is_weak = ranking.sure + ranking.doubtful, ranking.note, ranking.is_weak
        else:
            numbers = ranker.rank_like(library, _embedding(Run(library, given), query))
            note, is_weak = "Read as a photo, to find those like it.", False
        numbers = numbers[: limit or None]
        entries = {e.number: e for e in library.entries(f"number {IN_LIST}", json.dumps(numbers))}
    skip = (
        0 if photo_folder == library.root else len(str(photo_folder.relative_to(library.root))) + 1
    )
    found = (entries[number] for number in numbers if number in entries)
    return Found([Match(Path(folder, e.name[skip:]), e.caption) for e in found], note, is_weak)


def _open(named: Path, folder: Path, work_dir: str | os.PathLike[str] | None) -> Library:
    """A folder without photos gets no library."""
    if not folder.is_dir() or not (
        find_library(folder) or next(find_photos(folder, videos=True), None)
    ):
        raise InputError(f"{named} is not a folder of photos.")
    return opening.open_library(folder, Path(os.path.abspath(work_dir)) if work_dir else None)


def stamp_settings(library: Library, folder: Path, exclude: Sequence[str]) -> str:
    """Returns what decides, besides the files, which of them a search lists."""
    return hashing.digest([os.fsdecode(library.name_of(folder)), list(exclude)])


def _update(library: Library, folder: Path, reading: ReadSettings, given: choices.Choices) -> None:
    """Indexes the photos of the folders that have changed, and those that are new to the list."""
    settings = stamp_settings(library, folder, reading.exclude)
    changed = changes.changed_folders(library, folder, settings)
    for each in {*changed, *changes.known_folders(library)} - {library.root}:
        if each.is_relative_to(folder) and (inner := library_of(each)):  # It stays in use.
            require_present(inner)
            opening.merge(library, inner)
    if not changed:
        return
    passed_over = Counter[str]()
    paths = list(
        indexing.photos_below(folder, reading.exclude, passed_over, library.location.folder)
    )
    rows = listed_rows(folder, reading, passed_over)  # A table may tell of any folder's photos.
    run = Run(library, {**given, "fast": True}, Annotations(rows, read_for=folder))
    known = dict(library.query("select name, number from searchable"))
    annotated = {
        n for [n] in library.query("select number from files where annotations_json != ''")
    }
    new, others = [], set(known.values())
    for path in paths:
        number = known.get(library.name_of(path))
        if number is None or rows or number in annotated or path.parent in changed:
            new.append(path)
        else:
            others.remove(number)
    siglip, unreadable = _siglip(run), list[Entry]()
    for found in indexing.enter(run, new, "Indexing"):
        entries = list(found.values())
        indexing.caption(run, [entry for entry in entries if not entry.model_json])
        embedded = indexing.keep_embeddings(library, siglip, entries)
        unreadable += [entry for entry in entries if entry.photo not in embedded]
        entries = [entry for entry in entries if entry.photo in embedded]
        library.insert("searched", ((entry.number,) for entry in entries))
        others -= {entry.number for entry in entries}
    if others:
        files.mark_missing(library)
        library.query(f"delete from searched where number {IN_LIST}", json.dumps(list(others)))
    if unreadable:
        example = library.path_of(unreadable[0].name)
        logging.warning("Photos that cannot be read: %d, such as %s.", len(unreadable), example)
    changes.note_as_indexed(library, changed)


def _siglip(run: Run) -> PureCaptioner:
    """For a model of another encoder, the built-in one gives the embeddings."""
    is_siglip = run.model.manifest.encoder.name == SIGLIP
    return run.captioner if is_siglip else PureCaptioner(CaptionerConfig(BUILT_IN))


def _embedding(run: Run, photo: PhotoSource) -> np.ndarray:
    path = Request(photo).path
    [features] = _siglip(run).model.features([photo], content_keys([path]) if path else [""])
    if isinstance(features, InputError):
        raise InputError(f"{path or 'The photo to search by'}: {features}")
    return features["pooled"][0].astype(np.float32)
