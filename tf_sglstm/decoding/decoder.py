"""One compiled graph from photo features to captions, for a model or an ensemble."""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sglstm.corpus.vocabulary import Vocabulary
from tf_sglstm.decoding.beam import beam_search
from tf_sglstm.decoding.rules import Decoded, Rules, Step
from tf_sglstm.decoding.sampling import sample
from tf_sglstm.models.base import CaptionModel
from tf_sglstm.settings import DecodeSettings

ROWS = 384  # photos times beams in one call


class Decoder:
    def __init__(
        self, members: Sequence[CaptionModel], vocabulary: Vocabulary, settings: DecodeSettings
    ) -> None:
        self.members = members
        self.rules = Rules.make(settings, vocabulary)
        signature = [
            tf.TensorSpec([None, members[0].photo_width]),
            tf.TensorSpec([None, members[0].guide_width]),
            tf.TensorSpec([None], tf.int32),
        ]
        self.graph = tf.function(self._decode, input_signature=signature, autograph=False)

    def _decode(self, photo: tf.Tensor, guide: tf.Tensor, seeds: tf.Tensor) -> Decoded:
        step = _averaged([member.bind_step() for member in self.members])
        state = [member.start(photo, guide) for member in self.members]
        if self.rules.settings.sample:
            return sample(step, state, self.rules, seeds)
        return beam_search(step, state, self.rules)

    def __call__(self, photo: np.ndarray, guide: np.ndarray, salt: int = 0) -> Decoded:
        """Decodes any number of photos, into NumPy arrays."""
        settings = self.rules.settings
        size = max(1, ROWS // max(settings.beam_size, settings.n_best))
        seeds = np.zeros(len(photo), np.int32)
        if settings.sample:  # A photo seeds its own draws, whatever its place in a batch.
            strongest = np.argsort(photo, 1)[:, -3:]
            seeds[:] = [zlib.crc32(row.tobytes(), settings.seed + salt) >> 1 for row in strongest]
        parts = [
            self.graph(*(array[start : start + size] for array in (photo, guide, seeds)))
            for start in range(0, len(photo), size)
        ]
        return Decoded(*map(np.concatenate, zip(*parts, strict=True)))


def _averaged(steps: Sequence[Step]) -> Step:
    """The step whose next-word probabilities are the mean of the members'."""

    def step(words: tf.Tensor, states: Any) -> tuple[tf.Tensor, Any]:
        results = [member(words, state) for member, state in zip(steps, states, strict=True)]
        logits, states = map(list, zip(*results, strict=True))
        if len(logits) == 1:
            return logits[0], states
        mean = tf.add_n([tf.nn.softmax(each) for each in logits]) / len(logits)
        return tf.math.log(mean + math.exp(-80)), states

    return step
