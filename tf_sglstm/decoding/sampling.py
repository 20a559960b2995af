"""Sampling captions, with temperature, top-k and top-p."""

from typing import Any

import tensorflow as tf

from tf_sglstm.corpus.vocabulary import BOS, END
from tf_sglstm.decoding.rules import Decoded, Rules, Step
from tf_sglstm.layers.packing import ragged_loop
from tf_sglstm.settings import DecodeSettings


def sample(step: Step, state: Any, rules: Rules, seeds: tf.Tensor) -> Decoded:
    """Draws `n_best` captions for each photo. Its seed in `seeds` [photos] alone decides them."""
    n, length = rules.settings.n_best, rules.settings.max_length + 1
    count = tf.size(seeds) * n
    draws = tf.map_fn(
        lambda seed: tf.random.stateless_uniform([n, length], tf.stack([seed, 0])),
        seeds,
        fn_output_signature=tf.float32,
    )
    draws = tf.reshape(draws, [count, length])

    def advance(t: Any, rows: Any, words: Any, state: Any, history: Any, scores: Any) -> Any:
        logits, state = step(words, state)
        allowed = rules.restrict(logits, t, tf.gather(history, rows))
        totals = tf.cumsum(tf.nn.softmax(_narrow(allowed, rules.settings)), 1)
        targets = (1 - tf.gather(draws[:, t], rows))[:, None] * totals[:, -1:]
        words = tf.searchsorted(totals, targets)[:, 0]
        gains = tf.gather(allowed, words, batch_dims=1) - tf.reduce_logsumexp(logits, 1)
        scores = tf.tensor_scatter_nd_add(scores, rows[:, None], gains)
        places = tf.stack([rows, tf.fill(tf.shape(rows), t)], 1)
        history = tf.tensor_scatter_nd_update(history, places, words)
        going = tf.where(words != END)[:, 0]
        rows, words, state = tf.nest.map_structure(
            lambda x: tf.gather(x, going), (rows, words, state)
        )
        return t + 1, rows, words, state, history, scores

    state = tf.nest.map_structure(lambda part: tf.gather(part, tf.range(count) // n), state)
    empty = (tf.zeros([count, length], tf.int32), tf.zeros([count]))
    start = (0, tf.range(count), tf.fill([count], BOS), state, *empty)
    *_, history, scores = ragged_loop(
        lambda t, rows, *_: (t < length) & (tf.size(rows) > 0), advance, start
    )
    scores = rules.normalise(scores, tf.math.count_nonzero(history, 1))
    best = tf.math.top_k(tf.reshape(scores, [-1, n]), n)
    words = tf.gather(tf.reshape(history, [-1, n, length]), best.indices, batch_dims=1)
    return Decoded(words, best.values)


def _narrow(logits: tf.Tensor, settings: DecodeSettings) -> tf.Tensor:
    logits /= settings.temperature
    if settings.top_k or settings.top_p < 1:
        size = logits.shape[1]
        best = tf.math.top_k(logits, min(settings.top_k or size, size)).values
        before = tf.cumsum(tf.nn.softmax(best), 1, exclusive=True)
        least = tf.reduce_min(tf.where(before < settings.top_p, best, best[:, :1]), 1)
        logits = tf.where(logits >= least[:, None], logits, float("-inf"))
    return logits
