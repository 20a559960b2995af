"""The public Captioner: the pure one, with each photo's library laid over it."""

import functools
import itertools
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging
from PIL import Image

from tf_sglstm.captioning.loading import LoadedModel
from tf_sglstm.captioning.pure_captioner import PureCaptioner, Request, Task
from tf_sglstm.captioning.result import Caption
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.diversity import warn_if_collapsed
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.library import choices
from tf_sglstm.library.database import Entry
from tf_sglstm.library.libraries import Libraries
from tf_sglstm.library.run import Annotations, Batch, Run
from tf_sglstm.photos.exported import MODEL
from tf_sglstm.photos.finding import find_photos
from tf_sglstm.photos.pixels import PhotoSource

Photos = PhotoSource | Iterable[PhotoSource]
Texts = str | Iterable[str | PhotoText | None] | None
Workers = Callable[[list[Task]], Iterator[list[Caption | InputError]]]
WATCHED = 1000  # The first captions of a call, checked for being all the same.


class Captioner:
    """A photo is a path, an open file, encoded bytes, a PIL image or an array, or a folder of them.

    Keyword arguments override the model's decoding settings, and are named as the flags are:
    `beam_size`, `n_best`, `length_penalty`, `no_repeat_ngram`, `sample` and so on. With a SigLIP
    model each result has a `fit` from 0 to 1, and `min_fit` leaves the captions below it empty.
    `text` is the photos' own title, tags or description: one string for all, or one for each.
    """

    def __init__(self, given: choices.Choices, libraries: Libraries | None) -> None:
        """`given` holds what was chosen, by the flags' names. A photo's library has the rest."""
        self._given, self._first_libraries, self._thread = given, libraries, threading.local()
        self._open = functools.lru_cache(maxsize=2)(PureCaptioner)

    @classmethod
    def load(
        cls,
        model_dir: str | os.PathLike[str] | None = None,
        *,
        edits: bool = True,
        work_dir: str | os.PathLike[str] | None = None,
        **more: Any,
    ) -> "Captioner":
        """Opens a model folder. With none, a photo gets its library's model, or the built-in one.

        `edits=False` gives the model's own captions, whatever a library holds. Photos in
        `data_dir`, or in the model's own experiment, are not encoded again. The other arguments
        are named as sglstm-caption's flags are: `fast`, `writer_style`, `no_gender`, `subject`,
        `encoder`, `encoder_weights`, `ignore_verdict`, `names`, `writer` and so on.
        """
        given = {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in (more | {"model_dir": model_dir or None}).items()
            if value is not None
        }
        captioner = cls(given, Libraries(work_dir, model_dir) if edits else None)
        _ = captioner.model  # A bad folder or argument is refused at once.
        return captioner

    @property
    def _libraries(self) -> Libraries | None:
        """Each thread has its own, as SQLite's transactions belong to a connection."""
        if not hasattr(self._thread, "libraries"):
            is_main = threading.current_thread() is threading.main_thread()
            first = self._first_libraries
            self._thread.libraries = first if is_main or not first else first.unopened()
        return self._thread.libraries

    @property
    def model(self) -> LoadedModel:
        """The model for photos that have no library."""
        return self._open(choices.config_of(choices.combined(None, self._given))).model

    @property
    def gives_fit(self) -> bool:
        """True if that model's captions have a fit."""
        return self.model.gives_fit

    def caption(self, photos: Photos, **decoding: Any) -> list[str]:
        """Returns one caption a photo. Raises `InputError` at a photo that cannot be read."""
        return [result.caption for result in self.describe(photos, **decoding)]

    def describe(self, photos: Photos, **decoding: Any) -> list[Caption]:
        """Like `caption`, with each photo's score, fit, keywords, source and n-best list."""
        results = []
        for _, result in self.stream(photos, **decoding):
            if isinstance(result, InputError):
                raise result
            results.append(result)
        return results

    def stream(
        self, photos: Photos, *, text: Texts = None, min_fit: float = 0.0, **decoding: Any
    ) -> Iterator[tuple[PhotoSource, Caption | InputError]]:
        """Yields each photo with its result or its error, in order and in flat memory."""
        if unknown := decoding.keys() - {*choices.DECODING, "use_text"}:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        if self._libraries:
            self._libraries.look_again()
        requests = _requests(photos, text)
        for request, found, *_ in self.results(requests, decoding, min_fit=min_fit):
            yield request.photo, found

    def run_of(self, folder: Path) -> Run:
        """Returns how a folder's photos will be captioned."""
        library = self._libraries.of(folder) if self._libraries else None
        return Run(library, self._given, None, self._open)

    def results(
        self,
        requests: Iterable[Request],
        more: choices.Choices,
        annotations: Annotations | None = None,
        min_fit: float = 0.0,
        workers: Workers | None = None,
    ) -> Iterator[tuple[Request, Caption | InputError, Run, Entry | None]]:
        """Yields each request with its result, run and entry. `workers` caption elsewhere."""
        batches: Iterable[tuple[Batch, list[Request]]]
        batches, made = self._batches(requests, more, annotations, min_fit), None
        if workers:
            batches = list(batches)
            made = workers([batch.task for batch, _ in batches])
        watched, emptied, numbers = Counter[str](), 0, itertools.count()
        for batch, given in batches:
            new = next(made) if made else batch.run.captioner.caption(batch.task)
            results = batch.run.finish(batch, new)
            for request, found, entry in zip(given, results, batch.entries, strict=True):
                number = next(numbers)
                if isinstance(found, InputError):
                    found = InputError(f"{request.path or f'photo {number}'}: {found}")
                else:
                    if number < WATCHED and found.source == MODEL:
                        watched[found.caption] += 1
                    found, was = found.emptied_below(min_fit), found.caption
                    emptied += found.caption != was
                yield request, found, batch.run, entry
        warn_if_collapsed(watched, "The model")
        if min_fit:
            logging.info("Left %d captions empty, as their fit is below %g.", emptied, min_fit)

    def _batches(
        self,
        requests: Iterable[Request],
        more: choices.Choices,
        annotations: Annotations | None,
        min_fit: float,
    ) -> Iterator[tuple[Batch, list[Request]]]:
        """Each with its requests as they were given. A batch has the photos of one library."""
        libraries, runs = self._libraries, dict[Any, Run]()

        def library_of(request: Request) -> Any:
            return libraries and libraries.of(request.path and request.path.parent)

        for library, group in itertools.groupby(requests, library_of):
            if library not in runs:
                run = Run(library, {**self._given, **more}, annotations, self._open)
                check_min_fit(min_fit, run.model.gives_fit)
                runs = dict(list(runs.items())[-1:]) | {library: run}
            for given in runs[library].batches(group):
                placed: Sequence[Request] = given
                if libraries:
                    placed = [
                        r._replace(photo=libraries.absolute(r.path)) if r.path else r for r in given
                    ]
                yield runs[library].begin(placed), given


def check_min_fit(min_fit: float, gives_fit: bool) -> None:
    """Refuses a limit on the fit that is out of range, or that the model cannot meet."""
    if not 0 <= min_fit <= 1:
        raise InputError(f"--min_fit must be from 0 to 1, but is {min_fit}.")
    if min_fit and not gives_fit:
        raise InputError(
            "--min_fit needs a model that was trained on English text with --encoder=siglip. "
            "This one gives no fit."
        )


def _requests(photos: Photos, text: Texts) -> Iterator[Request]:
    is_shared = text is None or isinstance(text, str)
    texts = itertools.repeat(text) if text is None or isinstance(text, str) else iter(text)
    for number, photo in enumerate(_each(photos)):
        if not isinstance(given := next(texts, False), str | PhotoText | None):
            raise InputError(f"text= has no string for photo {number}. Give one for each photo.")
        photo_text = given if isinstance(given, PhotoText) else PhotoText(given or "")
        content = photo.read() if hasattr(photo, "read") else photo  # It may be needed twice.
        yield Request(content, None if text is None else photo_text)
    if not is_shared and any(True for _ in texts):
        raise InputError("text= has more strings than there are photos. Give one for each photo.")


def _each(photos: Photos) -> Iterator[PhotoSource]:
    single = isinstance(photos, str | os.PathLike | bytes | Image.Image)
    single = single or hasattr(photos, "read")
    if isinstance(photos, np.ndarray):  # Pixels, unless it lists paths or photos.
        photos = photos.tolist() if photos.dtype.kind in "UO" else photos
        single = isinstance(photos, str) or (isinstance(photos, np.ndarray) and photos.ndim < 4)
    for photo in [photos] if single else photos:  # type: ignore[union-attr]
        if isinstance(photo, str | os.PathLike) and os.path.isdir(photo):
            yield from find_photos(Path(photo), videos=True)
        else:
            yield photo  # type: ignore[misc]
