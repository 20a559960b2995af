"""Captions the photos of a data folder from their stored features."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import Hint
from tf_sglstm.concepts.matchers import SiglipMatcher
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.photo import Photo
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.evaluation.diversity import warn_if_collapsed
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.parallel import batched
from tf_sglstm.progress import ProgressBar
from tf_sglstm.storage.scratch import DiskList

if TYPE_CHECKING:
    from tf_sglstm.captioning.trained import TrainedModel

BLOCK = 10_000  # photos whose captions are in memory at once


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
    needs_matcher = model.calibration and (with_fit or model.reranker or model.bank)
    matcher = SiglipMatcher(data.encoder_weights, data) if needs_matcher else None
    with ProgressBar("Captioning", len(photos), "photos") as bar:
        for number, keys in enumerate(batched((photo.key for photo in photos), BLOCK)):
            captions = dict[int, Caption]()
            for places, features in data.stream(keys):
                own = (
                    [Hint(PhotoText(texts[number * BLOCK + i])) for i in places] if texts else None
                )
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
