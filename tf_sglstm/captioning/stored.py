"""Captions the photos of a data folder from their stored features."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.evaluation.diversity import warn_if_collapsed
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.matching.siglip import SiglipMatcher
from tf_sglstm.progress import ProgressBar


def caption_stored(
    model: TrainedModel,
    name: object,
    data: DataFolder,
    photos: Sequence[Photo],
    settings: DecodeSettings | None = None,
    with_fit: bool = True,
) -> list[Caption]:
    """`name` is what messages call the model. Fit takes far longer than the caption itself."""
    model.require_features(data.encoder, name, data.path)
    needs_matcher = model.calibration and (with_fit or model.reranker)
    matcher = SiglipMatcher(data.encoder_weights, data) if needs_matcher else None
    keys, captions = [photo.key for photo in photos], dict[int, Caption]()
    with ProgressBar("Captioning", len(photos), "photos") as bar:
        for positions, features in data.stream(keys):
            found = model.caption(features, settings, [keys[i] for i in positions], matcher)
            captions.update(zip(positions, found, strict=True))
            bar.advance(len(found))
    warn_if_collapsed(Counter(result.caption for result in captions.values()), name)
    return [captions[index] for index in range(len(photos))]


def coco_results(
    photos: Sequence[Photo], captions: Sequence[Caption], n_best: bool = False
) -> list[dict[str, Any]]:
    pairs = zip(photos, captions, strict=True)
    return [caption.to_json(photo.coco_id, photo.name, n_best) for photo, caption in pairs]
