"""Tunes a reranker for a model on a data folder's validation photos."""

import dataclasses

from absl import logging

from tf_sglstm.captioning.stored import caption_stored
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.concepts.matching import Matches
from tf_sglstm.concepts.reranker import Detector, Reranker, detect_stored
from tf_sglstm.concepts.tuning import tune
from tf_sglstm.corpus.photo import reference_texts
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
    photos, form = data.held_out("val"), concepts.concept_score
    found = detect_stored(detector, data, photos, concepts.num_concepts)
    references = reference_texts(photos)

    def tuned(count: int, penalty: float) -> Reranker:
        settings = dataclasses.replace(model.decoding, n_best=count, length_penalty=penalty)
        lists = (each.candidates for each in caption_stored(model, name, data, photos, settings))
        matches = [Matches(*pair, form) for pair in zip(lists, found, strict=True)]
        return Reranker(detector, tune(matches, references, metric), form, count, penalty)

    own = model.decoding
    wide = tuned(n_best, max(1.0, own.length_penalty))  # With no penalty it fills with fragments.
    narrow = tuned(min(n_best, own.beam_size), own.length_penalty)
    if max(wide.tuning.curve) >= narrow.tuning.curve[0]:
        return wide
    # A wide search can turn up the blurbs that a model of noisy text has learned by heart.
    logging.info("Reranking %d sentences does worse than none, so it takes fewer.", n_best)
    return narrow
