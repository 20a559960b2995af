"""Captions the photos of a data folder from their stored features."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import logging

from tf_sglstm.corpus.photo import Photo
from tf_sglstm.data.folder import MANIFEST, DataFolder
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import Features, rows_of
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.diversity import warn_if_collapsed
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.matching.siglip import SiglipMatcher
from tf_sglstm.parallel import batched
from tf_sglstm.progress import ProgressBar
from tf_sglstm.storage.scratch import DiskList

if TYPE_CHECKING:
    from tf_sglstm.captioning.lite_model import LiteModel
    from tf_sglstm.captioning.trained import TrainedModel

SHARDS_IN_MEMORY = 8
BLOCK = 10_000  # photos whose captions are in memory at once


class StoredFeatures:
    """A data folder's features, by the digest of a photo's content."""

    def __init__(self, data: DataFolder) -> None:
        self._data, self._read = data, functools.lru_cache(SHARDS_IN_MEMORY)(data.read)
        data.has("")  # Reads the index now, and not in the threads that load photos.

    @classmethod
    def for_model(
        cls, model: "TrainedModel | LiteModel", model_dir: Path, data_dir: Path | None
    ) -> "StoredFeatures | None":
        """With no `data_dir`, those of the experiment that the model is in, if they still serve."""
        path = data_dir or model_dir.absolute().parent.parent / "data"
        if not (
            data_dir
            or (model_dir.absolute().parent.name == "models" and (path / MANIFEST).exists())
        ):
            return None
        try:
            data = DataFolder(path)
            model.require_features(data.encoder, model_dir, path)
            return cls(data)
        except (InputError, OSError) as error:
            if data_dir:
                raise
            logging.info(
                "Every photo is encoded afresh, because %s does not serve: %s", path, error
            )
            return None

    def __contains__(self, key: str) -> bool:
        return self._data.has(key)

    def row(self, key: str) -> Features:
        [shard], rows = self._data.find([key])
        return rows_of(self._read(int(shard)), rows)


def caption_stored(
    model: "TrainedModel",
    name: object,
    data: DataFolder,
    photos: Sequence[Photo],
    settings: DecodeSettings | None = None,
    with_fit: bool = True,
    texts: Sequence[str] | None = None,
) -> list[Caption]:
    return list(stream_captions(model, name, data, photos, settings, with_fit, texts))


def stream_captions(
    model: "TrainedModel",
    name: object,
    data: DataFolder,
    photos: Sequence[Photo],
    settings: DecodeSettings | None = None,
    with_fit: bool = True,
    texts: Sequence[str] | None = None,
) -> Iterator[Caption]:
    """`name` is what messages call the model. Fit takes far longer than the caption itself."""
    model.require_features(data.encoder, name, data.path)
    needs_matcher = model.calibration and (with_fit or model.reranker)
    matcher = SiglipMatcher(data.encoder_weights, data) if needs_matcher else None
    with ProgressBar("Captioning", len(photos), "photos") as bar:
        for number, keys in enumerate(batched((photo.key for photo in photos), BLOCK)):
            captions = dict[int, Caption]()
            for places, features in data.stream(keys):
                own = [texts[number * BLOCK + i] for i in places] if texts else None
                found = model.caption(features, settings, [keys[i] for i in places], matcher, own)
                captions.update(zip(places, found, strict=True))
                bar.advance(len(found))
            if number == 0:
                warn_if_collapsed(Counter(result.caption for result in captions.values()), name)
            yield from (captions[place] for place in range(len(keys)))


def coco_results(
    photos: Iterable[Photo], captions: Iterable[Caption], n_best: bool = False
) -> DiskList[dict[str, Any]]:
    pairs = zip(photos, captions, strict=True)
    return DiskList(caption.to_json(photo.coco_id, photo.name, n_best) for photo, caption in pairs)
