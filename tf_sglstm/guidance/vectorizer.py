"""Fuses a guiding text's word vectors into T, the guiding textual feature."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tf_sglstm.corpus.vocabulary import SPECIALS, Vocabulary
from tf_sglstm.guidance.word_vectors import WordVectors


@dataclass(frozen=True)
class Vectorizer:
    vectors: np.ndarray  # [the guide's vocabulary, width]
    weights: np.ndarray  # [the guide's vocabulary]: 1 or the IDF, and 0 for a word with no vector

    @classmethod
    def fit(
        cls,
        vocabulary: Vocabulary,
        vectors: WordVectors,
        fusion: str,
        texts: Iterable[Sequence[str]],
    ) -> "Vectorizer":
        """`fusion` is ave or tfidf. The IDF comes from `texts`."""
        zero = np.zeros_like(next(iter(vectors.values())))
        table = np.stack([vectors.get(word, zero) for word in vocabulary.words])
        weights = np.array([w in vectors and w not in SPECIALS for w in vocabulary.words], float)
        if fusion == "tfidf":
            total, holding = 0, Counter[str]()
            for text in texts:
                total += 1
                holding.update(set(text))
            # The added one keeps a word that is in every text from weighing nothing.
            weights *= np.log([(total + 1) / max(1, holding[word]) for word in vocabulary.words])
        return cls(table.astype(np.float32), weights.astype(np.float32))

    @property
    def width(self) -> int:
        return int(self.vectors.shape[1])

    def __call__(self, words: tf.Tensor) -> tf.Tensor:
        """From padded ids [texts, steps] to T [texts, width]. A repeated word counts each time."""
        weights = tf.gather(self.weights, words)
        weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, 1, keepdims=True))
        return tf.reduce_sum(weights[..., None] * tf.gather(self.vectors, words), 1)
