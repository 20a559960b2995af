"""The bank's check for an exported graph, which cannot fill a slot.

Where the sentence names neither the photo's subject nor one of its kinds, the subject stands alone.
"""

import numpy as np
import tensorflow as tf

from tf_sglstm.concepts.bank import PROPER_SHARE, Bank
from tf_sglstm.text.tokenizers import Tokenizer

NO_TOKEN = -1
SURE_ABOVE = 0.4  # A guess is not worth a whole sentence.


class GraphSubjects:
    def __init__(self, bank: Bank, tokenizer: Tokenizer) -> None:
        self._bank = bank
        self.sentences = [concept.sentence.encode() for concept in bank.concepts]
        lineages = [bank.lineage(index) for index in range(len(bank.concepts))]
        self._below, self._above = np.array(
            [(index, kind) for index, lineage in enumerate(lineages) for kind in lineage], np.int32
        ).T
        self._words = np.full((len(lineages), 2 * max(map(len, lineages))), NO_TOKEN, np.int32)
        for row, lineage in zip(self._words, lineages, strict=True):
            concepts = [bank.concepts[index] for index in lineage]
            forms = (form.split()[-1] for c in concepts for form in (c.name, c.plural) if form)
            known = [ids[0] for ids in map(tokenizer.encode, forms) if len(ids) == 1]
            row[: len(known)] = NO_TOKEN if concepts[0].is_proper else known

    def __call__(self, pooled: tf.Tensor, tokens: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """For each photo: whether its subject stands alone, the subject, and its confidence."""
        bank = self._bank
        logits = (
            tf.matmul(pooled, bank.embeddings.astype(np.float32), transpose_b=True) + bank.biases
        )
        shares = tf.nn.softmax(tf.pad(logits, [[0, 0], [0, 1]]))[:, :-1]  # The last is "none".
        confidences = self._summed_below(shares)
        proper = bank.is_proper.astype(np.float32)
        least = proper * PROPER_SHARE * tf.reduce_sum(confidences * proper, 1, keepdims=True)
        least = tf.maximum(least, np.maximum(bank.thresholds, SURE_ABOVE).astype(np.float32))
        allowed = tf.cast(confidences >= least, tf.float32)
        most_exact = confidences * allowed * tf.cast(self._summed_below(allowed) < 1.5, tf.float32)
        subject, confidence = tf.argmax(most_exact, 1, tf.int32), tf.reduce_max(most_exact, 1)
        same = tf.expand_dims(tf.gather(self._words, subject), 1) == tf.expand_dims(tokens, 2)
        return (confidence > 0) & ~tf.reduce_any(same, [1, 2]), subject, confidence

    def _summed_below(self, values: tf.Tensor) -> tf.Tensor:
        """[photos, concepts]: each concept's value, with those of all that are below it."""
        parts = tf.gather(tf.transpose(values), self._below)
        return tf.transpose(tf.math.unsorted_segment_sum(parts, self._above, len(self.sentences)))
