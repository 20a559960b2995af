"""Captions photos: the encoder, the guide, the model and the reranker in a row."""

import contextlib
import dataclasses
import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from absl import logging
from PIL import Image

from tf_sglstm.captioning.lite_model import LiteModel
from tf_sglstm.captioning.manifest import ModelVerdict, default_model
from tf_sglstm.captioning.stored import StoredFeatures
from tf_sglstm.corpus.locate import find_photos
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.encoder import BATCH_SIZE, Encoder, encoder_for
from tf_sglstm.encoders.identity import Features, joined, rows_of
from tf_sglstm.encoders.photos import PhotoSource, load_photo
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.diversity import warn_if_collapsed
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.matching.base import Matcher
from tf_sglstm.matching.siglip import SiglipMatcher
from tf_sglstm.parallel import batched, prefetch
from tf_sglstm.storage import hashing
from tf_sglstm.text.cleaning import clean

if TYPE_CHECKING:
    from tf_sglstm.captioning.trained import TrainedModel

Photos = PhotoSource | Iterable[PhotoSource]
WATCHED = 1000  # The first captions of a call, checked for being all the same.


class _Request(NamedTuple):
    number: int
    photo: PhotoSource
    text: str


class _Loaded(NamedTuple):
    pixels: np.ndarray | None  # None where its features are stored
    key: str  # the digest of its content, if anything needs it
    text: str


class Captioner:
    """A photo is a path, an open file, encoded bytes, a PIL image or an array, or a folder of them.

    Keyword arguments override the model's decoding settings, and are named as the flags are:
    `beam_size`, `n_best`, `length_penalty`, `no_repeat_ngram`, `sample` and so on. With a SigLIP
    model each result has a `fit` from 0 to 1, and `min_fit` leaves the captions below it empty.
    `text` is the photos' own title, tags or description: one string for all, or one for each.
    """

    def __init__(
        self,
        model: "TrainedModel | LiteModel",
        encoder: Encoder,
        matcher: Matcher | None = None,
        stored: StoredFeatures | None = None,
    ) -> None:
        self._model = model
        self._encoder = encoder
        self._matcher = matcher
        self._stored = stored

    @classmethod
    def load(
        cls,
        model_dir: str | os.PathLike[str] | None = None,
        *,
        encoder: str = "",
        encoder_weights: str = "",
        encoder_precision: str = "",
        precision: str = "float32",
        rerank: bool = True,
        data_dir: str | os.PathLike[str] | None = None,
    ) -> "Captioner":
        """Opens a model folder, or with none the model that comes with the package.

        Photos in `data_dir`, or in the model's own experiment, are not encoded again.
        """
        from tf_sglstm.captioning.model_folder import load_model

        folder = Path(model_dir or default_model(str(encoder), str(encoder_weights)))
        settings = EncoderSettings(
            str(encoder), str(encoder_weights), encoder_precision=encoder_precision
        )
        return open_captioner(load_model(folder, precision, rerank), folder, settings, data_dir)

    @property
    def gives_fit(self) -> bool:
        return self._matcher is not None

    def caption(self, photos: Photos, **decoding: Any) -> list[str]:
        """One caption a photo. Raises `InputError` at a photo that cannot be read."""
        return [result.caption for result in self.describe(photos, **decoding)]

    def describe(self, photos: Photos, **decoding: Any) -> list[Caption]:
        """Like `caption`, with each photo's score, fit, n-best list and guiding text."""
        results = []
        for _, result in self.stream(photos, **decoding):
            if isinstance(result, InputError):
                raise result
            results.append(result)
        return results

    def stream(
        self,
        photos: Photos,
        *,
        text: str | Iterable[str | None] | None = None,
        min_fit: float = 0.0,
        **decoding: Any,
    ) -> Iterator[tuple[PhotoSource, Caption | InputError]]:
        """Yields each photo with its result or its error, in order and in flat memory."""
        settings = dataclasses.replace(self._model.decoding, **decoding)
        check_min_fit(min_fit, self.gives_fit)
        if text is not None:
            self._model.require_own_text()
        watched, emptied = Counter[str](), 0
        for batch in batched(prefetch(self._load, _requests(photos, text)), BATCH_SIZE):
            good = [loaded for _, loaded in batch if not isinstance(loaded, InputError)]
            captions = self._caption(good, settings, text is not None) if good else []
            watched.update(result.caption for result in captions if watched.total() < WATCHED)
            captions = [result.emptied_below(min_fit) for result in captions]
            emptied += sum(not result.caption for result in captions)
            remaining = iter(captions)
            for request, loaded in batch:
                yield request.photo, loaded if isinstance(loaded, InputError) else next(remaining)
        warn_if_collapsed(watched, "The model")
        if min_fit:
            logging.info("Left %d captions empty, as their fit is below %g.", emptied, min_fit)

    def _load(self, request: _Request) -> _Loaded:
        photo, key = request.photo, ""
        is_path = isinstance(photo, str | os.PathLike)
        if (self._stored or self._model.reranker) and isinstance(photo, bytes | str | os.PathLike):
            with contextlib.suppress(OSError):  # load_photo says what is wrong with the file.
                key = hashing.file_digest(photo if isinstance(photo, bytes) else Path(photo))
        if self._stored and key in self._stored:
            return _Loaded(None, key, request.text)
        try:
            return _Loaded(load_photo(photo, self._encoder.identity.image_size), key, request.text)
        except InputError as error:
            name = str(photo) if is_path else f"photo {request.number}"
            raise InputError(f"{name}: {error}") from error

    def _caption(
        self, loaded: list[_Loaded], settings: DecodeSettings, use_text: bool
    ) -> list[Caption]:
        keys = [each.key for each in loaded]
        texts = [clean(each.text) for each in loaded] if use_text else None
        return self._model.caption(self._features(loaded), settings, keys, self._matcher, texts)

    def _features(self, loaded: list[_Loaded]) -> Features:
        pixels = [each.pixels for each in loaded if each.pixels is not None]
        parts = [self._encoder(np.stack(pixels))] if pixels else []
        if self._stored:
            parts += [self._stored.row(each.key) for each in loaded if each.pixels is None]
        shared = set.intersection(*map(set, parts))  # An older data folder has no grid.
        features = joined([{name: part[name] for name in shared} for part in parts])
        encoded_first = np.argsort([each.pixels is None for each in loaded], kind="stable")
        return rows_of(features, np.argsort(encoded_first))


def open_captioner(
    model: "TrainedModel | LiteModel",
    folder: Path,
    settings: EncoderSettings,
    data_dir: str | os.PathLike[str] | None,
    with_fit: bool = True,
) -> Captioner:
    """Fit costs a third as much again as the caption, so a caller that shows none leaves it out."""
    if (verdict := ModelVerdict.load(folder)) and not verdict.use:
        logging.warning("%s failed its experiment's check. %s", folder, verdict.why)
    stored = StoredFeatures.for_model(model, folder, Path(data_dir) if data_dir else None)
    encoder = encoder_for(model.encoder, settings, folder, lite=isinstance(model, LiteModel))
    matcher = None
    if model.calibration and (with_fit or model.reranker):
        matcher = SiglipMatcher(settings.encoder_weights, precision=encoder.identity.precision)
    return Captioner(model, encoder, matcher, stored)


def check_min_fit(min_fit: float, gives_fit: bool) -> None:
    if not 0 <= min_fit <= 1:
        raise InputError(f"--min_fit must be from 0 to 1, but is {min_fit}.")
    if min_fit and not gives_fit:
        raise InputError(
            "--min_fit needs a model that was trained on English text with --encoder=siglip. "
            "This one gives no fit."
        )


def _requests(photos: Photos, text: str | Iterable[str | None] | None) -> Iterator[_Request]:
    is_shared = text is None or isinstance(text, str)
    texts = itertools.repeat(text) if text is None or isinstance(text, str) else iter(text)
    for number, photo in enumerate(_each(photos)):
        if not isinstance(own := next(texts, False), str | None):
            raise InputError(f"text= has no string for photo {number}. Give one for each photo.")
        yield _Request(number, photo, own or "")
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
            yield from find_photos(Path(photo))
        else:
            yield photo  # type: ignore[misc]
