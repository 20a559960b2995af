"""Dropout that is a function of its seed, so that a resumed run repeats an unbroken one."""

import itertools

import tensorflow as tf


class Dropout:
    """Each call takes the next mask for a seed of two integers. With no seed it does nothing."""

    def __init__(self, seed: tf.Tensor | None = None) -> None:
        self._seed = seed
        self._calls = itertools.count()

    def __call__(self, x: tf.Tensor, keep_prob: float) -> tf.Tensor:
        if self._seed is None or keep_prob == 1:
            return x
        # Drawing random numbers is the slow part, so each is cut into four of 16 bits.
        seed = self._seed + [0, next(self._calls) << 48]
        draws = tf.random.stateless_uniform([(tf.size(x) + 3) // 4], seed, None, None, tf.int64)
        bits = tf.reshape(tf.bitcast(draws, tf.int16), [-1])[: tf.size(x)]
        kept = tf.reshape(bits < min(round(keep_prob * 65536), 65535) - 32768, tf.shape(x))
        return x * (tf.cast(kept, x.dtype) * (1 / keep_prob))
