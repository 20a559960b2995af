"""Captions the photos of a data folder from their stored features."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.evaluation.diversity import warn_if_collapsed
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.settings import DecodeSettings


def caption_stored(
    model: TrainedModel,
    name: object,
    data: DataFolder,
    photos: Sequence[Photo],
    settings: DecodeSettings | None = None,
) -> list[Caption]:
    """`name` is what messages call the model."""
    model.encoder.require(data.encoder, name, data.path)
    keys, captions = [photo.key for photo in photos], dict[int, Caption]()
    with tqdm(desc="Captioning", total=len(photos), leave=False, unit="photo", disable=None) as bar:
        for positions, encoded in data.stream(keys):
            found = model.caption(encoded, settings, keys=[keys[index] for index in positions])
            captions.update(zip(positions, found, strict=True))
            bar.update(len(found))
    warn_if_collapsed(Counter(result.caption for result in captions.values()), name)
    return [captions[index] for index in range(len(photos))]


def coco_results(
    photos: Sequence[Photo], captions: Sequence[Caption], n_best: bool = False
) -> list[dict[str, Any]]:
    pairs = zip(photos, captions, strict=True)
    return [caption.to_json(photo.coco_id, photo.name, n_best) for photo, caption in pairs]
