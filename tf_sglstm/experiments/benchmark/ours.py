"""The step that sglstm-train runs, and the decoder that sglstm-caption runs."""

import numpy as np
import tensorflow as tf

from tf_sglstm.corpus.vocabulary import SPECIALS, Vocabulary
from tf_sglstm.decoding.decoder import Decoder
from tf_sglstm.experiments.benchmark.workload import BEAMS, DECODED_STEPS, Contender, Workload
from tf_sglstm.features.pipeline import Batch
from tf_sglstm.models.architectures import build_model
from tf_sglstm.models.base import CaptionModel
from tf_sglstm.settings import DecodeSettings, TrainSettings
from tf_sglstm.training.distribution import Cluster
from tf_sglstm.training.step import Trainer


def make_model(load: Workload) -> CaptionModel:
    return build_model(
        load.settings, load.vocabulary_size, load.photo.shape[1], load.guide.shape[1]
    )


def full_length(load: Workload) -> tuple[Vocabulary, DecodeSettings]:
    """No beam may end before the last step."""
    vocabulary = Vocabulary(f"w{index}" for index in range(load.vocabulary_size - len(SPECIALS)))
    tokens = DECODED_STEPS - 1
    return vocabulary, DecodeSettings(beam_size=BEAMS, min_length=tokens, max_length=tokens)


def make_trainer(load: Workload) -> Trainer:
    return Trainer(make_model(load), TrainSettings(), Cluster(tf.distribute.get_strategy()))


def make_batch(load: Workload) -> Batch:
    rows = len(load.words)
    parts = (load.words, load.photo, load.guide, np.ones(rows, "f"), np.arange(rows, dtype="i"))
    return Batch(*map(tf.constant, parts))


def contender(load: Workload) -> Contender:
    trainer, batch = make_trainer(load), make_batch(load)
    decoder = Decoder([trainer.model], *full_length(load))

    def train() -> object:
        trainer.step(batch, np.int64(0))
        return trainer.take_totals()

    return Contender(train, lambda: decoder(load.photo, load.guide))
