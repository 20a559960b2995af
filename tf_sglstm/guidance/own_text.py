"""Turns a photo's own title, tags or description into a model's guiding input."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tf_sglstm.guidance.vectorizer import Vectorizer
from tf_sglstm.models.registry import GUIDE_TOKENS, GUIDE_VECTOR
from tf_sglstm.text.tokenizers import Tokenizer

MOST_TOKENS = 40


@dataclass(frozen=True)
class OwnText:
    tokenizer: Tokenizer  # the guided model's own, so that it can copy a name
    vectorizer: Vectorizer | None = None  # An sgLSTM takes the text as one vector.

    @property
    def specs(self) -> dict[str, tf.TensorSpec]:
        if self.vectorizer:
            return {GUIDE_VECTOR: self.vectorizer.spec}
        return {GUIDE_TOKENS: tf.TensorSpec([None, None], tf.int32)}

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Padded ids [texts, steps]. An empty text is all padding."""
        plain = (re.sub(r"\w+", self._without_title_case, text) for text in texts)
        return self.tokenizer.padded([self.tokenizer.encode(t)[:MOST_TOKENS] for t in plain])

    def _without_title_case(self, word: re.Match[str]) -> str:
        """Common words lose their capitals, so that a capital marks a name."""
        lower = word[0].lower()
        return lower if len(self.tokenizer.encode(lower)) == 1 else word[0]

    def inputs(self, tokens: tf.Tensor) -> dict[str, tf.Tensor]:
        return (
            {GUIDE_VECTOR: self.vectorizer(tokens)} if self.vectorizer else {GUIDE_TOKENS: tokens}
        )
