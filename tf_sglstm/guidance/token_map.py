"""Rewrites one tokenizer's ids as another's, in TensorFlow, so that it also runs in an export."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tf_sglstm.text.tokenizers import Tokenizer


class TokenMap:
    """Each token is encoded by itself, which is exact for whole words."""

    spec = tf.TensorSpec([None, None], tf.int32)

    def __init__(self, source: Tokenizer, encode: Callable[[str], Sequence[int]], pad: int) -> None:
        lists = [encode(piece.decode(errors="ignore")) for piece in source.pieces]
        self._flat = np.array([token for each in lists for token in each], np.int32)
        self._lengths = np.array(list(map(len, lists)), np.int64)
        self._pad = pad

    def __call__(self, tokens: tf.Tensor) -> tf.Tensor:
        """From padded ids [texts, steps] to the same, of another length."""
        table = tf.RaggedTensor.from_row_lengths(self._flat, self._lengths, validate=False)
        return tf.gather(table, tokens).merge_dims(1, 2).to_tensor(self._pad)
