"""Lets a decoder copy from its guiding text, which is how it writes a name that it never saw."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_sglstm.layers.linear import Linear


class Copyable(NamedTuple):
    tokens: tf.Tensor  # [photos, items]
    keys: tf.Tensor  # [photos, items, width]
    shares: tf.Tensor  # [photos, items]: 1 over how often the token occurs, and 0 for padding


class CopyBonus(keras.layers.Layer):
    """Adds two terms to the logit of each token of the guiding text.

    One is the match of the decoder's state with that token. The other applies only where the token
    before it is the one just written, which carries a name through its subwords.
    """

    def __init__(self, width: int, pad: int, name: str, **linear: Any) -> None:
        super().__init__(name=name)
        self.width, self.pad = width, pad
        self.key = Linear(width, name="key", **linear)
        self.query = Linear(width, name="query", **linear)
        self.follow = Linear(1, name="follow", **linear)

    def build(self, input_shape: Any) -> None:
        for layer in (self.key, self.query, self.follow):
            layer.build(input_shape)

    def read(self, tokens: tf.Tensor, embedded: tf.Tensor) -> Copyable:
        keys = tf.reshape(self.key(tf.reshape(embedded, [-1, self.width])), tf.shape(embedded))
        same = tf.expand_dims(tokens, 1) == tf.expand_dims(tokens, 2)
        counts = tf.reduce_sum(tf.cast(same, tf.float32), -1)
        return Copyable(tokens, keys, tf.cast(tokens != self.pad, tf.float32) / counts)

    def bonuses(self, x: tf.Tensor, last: tf.Tensor, text: Copyable) -> tuple[tf.Tensor, tf.Tensor]:
        """From states [rows, width] and their last tokens, to tokens and bonuses [rows, items]."""
        photos, items = tf.unstack(tf.shape(text.tokens), 2)
        queries = tf.reshape(self.query(x), [photos, -1, self.width])
        match = tf.matmul(queries, text.keys, transpose_b=True) * self.width**-0.5
        before = tf.pad(text.tokens[:, :-1], [[0, 0], [1, 0]], constant_values=-1)
        follows = tf.reshape(last, [photos, -1, 1]) == tf.expand_dims(before, 1)
        follows &= tf.expand_dims(text.tokens, 1) != self.pad
        follow = tf.reshape(self.follow(x), [photos, -1, 1]) * tf.cast(follows, tf.float32)
        bonuses = tf.reshape(match * tf.expand_dims(text.shares, 1) + follow, [-1, items])
        return tf.repeat(text.tokens, tf.shape(queries)[1], 0), bonuses


def add_bonuses(logits: tf.Tensor, tokens: tf.Tensor, bonuses: tf.Tensor) -> tf.Tensor:
    rows = tf.broadcast_to(tf.range(tf.shape(tokens)[0])[:, None], tf.shape(tokens))
    return tf.tensor_scatter_nd_add(logits, tf.stack([rows, tokens], -1), bonuses)
