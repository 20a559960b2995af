"""Tunes a reranker for a model on a data folder's validation photos."""

import dataclasses

from tf_sglstm.captioning.stored import caption_stored
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.concepts.matching import Matches
from tf_sglstm.concepts.reranker import Detector, Reranker, detect_stored
from tf_sglstm.concepts.tuning import tune
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.settings import ConceptSettings

N_BEST = 20


def tune_reranker(
    model: TrainedModel,
    name: object,
    data: DataFolder,
    detector: Detector,
    metric: str,
    concepts: ConceptSettings,
    n_best: int = N_BEST,
) -> Reranker:
    photos = data.held_out("val")
    # Without a length penalty a wide beam fills with fragments, and reranking does harm.
    penalty = max(1.0, model.decoding.length_penalty)
    settings = dataclasses.replace(model.decoding, n_best=n_best, length_penalty=penalty)
    lists = [found.candidates for found in caption_stored(model, name, data, photos, settings)]
    found = detect_stored(detector, data, photos, concepts.num_concepts)
    form = concepts.concept_score
    matches = [Matches(*pair, form) for pair in zip(lists, found, strict=True)]
    references = [[d.text for d in photo.descriptions] for photo in photos]
    return Reranker(detector, tune(matches, references, metric), form, n_best, penalty)
