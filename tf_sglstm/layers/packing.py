"""Packed words, which hold no padding.

They are the first word of every text, then the second word of those that have one, and so on,
with the longest text first. So the texts alive at a step are the first rows of the step before.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_sglstm.layers.linear import Function

States = Sequence[tf.Tensor]


class Packing(NamedTuple):
    order: tf.Tensor  # [texts], longest first
    sizes: tf.Tensor  # [steps], the texts alive at each
    places: tf.Tensor  # [words, 2], each word's text and step in the padded batch


class Rows(NamedTuple):
    """A matrix in which rows with the same label are equal, as beams with one parent are."""

    values: tf.Tensor
    labels: tf.Tensor | None = None

    def map(self, function: Function) -> tf.Tensor:
        """Applies a function of rows to each distinct one once."""
        if self.labels is None:
            return function(self.values)
        distinct, places = tf.unique(self.labels)
        first = tf.math.unsorted_segment_min(tf.range(tf.size(places)), places, tf.size(distinct))
        return tf.gather(function(tf.gather(self.values, first)), places)


def pack(lengths: tf.Tensor) -> Packing:
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    alive = tf.transpose(tf.sequence_mask(tf.gather(lengths, order)))  # [steps, texts]
    steps, ranks = tf.unstack(tf.cast(tf.where(alive), tf.int32), 2, axis=1)
    sizes = tf.reduce_sum(tf.cast(alive, tf.int32), 1)
    return Packing(order, sizes, tf.stack([tf.gather(order, ranks), steps], 1))


def endings(sizes: tf.Tensor) -> tf.Tensor:
    """[steps], the texts whose last word is at each."""
    return sizes - tf.pad(sizes[1:], [[0, 1]])


def step_array(steps: tf.Tensor, width: int) -> tf.TensorArray:
    return tf.TensorArray(
        tf.float32, steps, infer_shape=False, element_shape=[None, width], clear_after_read=False
    )


def ragged_loop(condition: Function, body: Function, start: Any) -> Any:
    """A `tf.while_loop` whose tensors may change their number of rows from step to step.

    An axis that starts empty, such as that of a key-value cache, may grow too.
    """

    def shape(value: Any) -> tf.TensorShape:
        if isinstance(value, tf.TensorArray):
            return tf.TensorShape(None)
        known = tf.convert_to_tensor(value).shape
        return (
            tf.TensorShape([None, *(size or None for size in known[1:])]) if known.rank else known
        )

    return tf.while_loop(condition, body, start, tf.nest.map_structure(shape, start))
