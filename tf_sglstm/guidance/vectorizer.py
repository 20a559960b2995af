"""Fuses a guiding text's word vectors into T, the guiding textual feature."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tf_sglstm.errors import InputError
from tf_sglstm.guidance.word_vectors import WordVectors


@dataclass(frozen=True)
class Vectorizer:
    vectors: np.ndarray  # [the guide's vocabulary, width]
    weights: np.ndarray  # [the guide's vocabulary]: 1 or the IDF, and 0 for a word with no vector

    @classmethod
    def fit(
        cls,
        words: Sequence[str],
        vectors: WordVectors,
        fusion: str,
        texts: Iterable[Sequence[str]],
    ) -> "Vectorizer":
        """`words` are the guide's tokens. `fusion` is ave or tfidf. `texts` give the IDF."""
        zero = np.zeros_like(next(iter(vectors.values())))
        table = np.stack([vectors.get(word, zero) for word in words])
        weights = np.array([bool(w) and w in vectors for w in words], float)
        if fusion == "tfidf":
            total, holding = 0, Counter[str]()
            for text in texts:
                total += 1
                holding.update(set(text))
            # The added one keeps a word that is in every text from weighing nothing.
            weights *= np.log([(total + 1) / max(1, holding[word]) for word in words])
        return cls(table.astype(np.float32), weights.astype(np.float32))

    def standardized(self, tokens: np.ndarray, norm: float) -> "Vectorizer":
        """Over these texts, T gets mean 0 and this typical length, equal in every dimension.

        T is a weighted mean of word vectors, so it is enough to move and scale those.
        """
        fused = self(tokens[self.weights[tokens].any(1)]).numpy()
        if len(np.unique(fused, axis=0)) < 2:
            raise InputError("--standardize_guide needs guiding texts that differ. These do not.")
        scale = norm / np.sqrt(fused.shape[1]) / np.maximum(fused.std(0), 1e-6)
        return Vectorizer(((self.vectors - fused.mean(0)) * scale).astype(np.float32), self.weights)

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, self.vectors.shape[1]])

    def __call__(self, tokens: tf.Tensor) -> tf.Tensor:
        """From padded ids [texts, steps] to T [texts, width]. A repeated word counts each time."""
        weights = tf.gather(self.weights, tokens)
        weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, 1, keepdims=True))
        return tf.reduce_sum(weights[..., None] * tf.gather(self.vectors, tokens), 1)
