"""Tunes a reranker for a model on a data folder's validation photos."""

import dataclasses

from tf_sglstm.captioning.stored import caption_stored
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.concepts.matching import Matches
from tf_sglstm.concepts.reranker import Detector, Reranker, detect_stored
from tf_sglstm.concepts.tuning import tune
from tf_sglstm.features.data_folder import DataFolder

N_BEST = 20


def tune_reranker(
    model: TrainedModel,
    name: object,
    data: DataFolder,
    detector: Detector,
    metric: str,
    num_concepts: int,
    n_best: int = N_BEST,
) -> Reranker:
    photos = data.held_out("val")
    settings = dataclasses.replace(model.decoding, n_best=n_best)
    lists = [found.candidates for found in caption_stored(model, name, data, photos, settings)]
    matches = list(map(Matches, lists, detect_stored(detector, data, photos, num_concepts)))
    references = [[d.text for d in photo.descriptions] for photo in photos]
    return Reranker(detector, tune(matches, references, metric), n_best)
