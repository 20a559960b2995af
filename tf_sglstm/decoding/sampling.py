"""Sampling captions, with temperature, top-k and top-p."""

from typing import Any

import tensorflow as tf

from tf_sglstm.decoding.rules import Decoded, Rules, Step, take_rows
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.layers.packing import ragged_loop
from tf_sglstm.models.base import State


def sample(step: Step, state: State, rules: Rules, seeds: tf.Tensor) -> Decoded:
    """Draws `n_best` captions for each photo. Its seed in `seeds` [photos] alone decides them."""
    n, length = rules.settings.n_best, rules.settings.max_length + 1
    count, special = tf.size(seeds) * n, rules.special
    draws = tf.map_fn(
        lambda seed: tf.random.stateless_uniform([n, length], tf.stack([seed, 0])),
        seeds,
        fn_output_signature=tf.float32,
    )
    draws = tf.reshape(draws, [count, length])

    def advance(t: Any, rows: Any, tokens: Any, state: Any, history: Any, scores: Any) -> Any:
        logits, state = step(tokens, state, t)
        allowed = rules.restrict(logits, t, tf.gather(history, rows))
        totals = tf.cumsum(tf.nn.softmax(_narrow(allowed, rules.settings)), 1)
        targets = (1 - tf.gather(draws[:, t], rows))[:, None] * totals[:, -1:]
        tokens = tf.searchsorted(totals, targets)[:, 0]
        gains = tf.gather(allowed, tokens, batch_dims=1) - tf.reduce_logsumexp(logits, 1)
        scores = tf.tensor_scatter_nd_add(scores, rows[:, None], gains)
        places = tf.stack([rows, tf.fill(tf.shape(rows), t)], 1)
        history = tf.tensor_scatter_nd_update(history, places, tokens)
        going = tf.where(tokens != special.eos)[:, 0]
        rows, tokens, state = take_rows((rows, tokens, state), going)
        return t + 1, rows, tokens, state, history, scores

    state = take_rows(state, tf.range(count) // n)  # Each draw is a photo with one beam.
    empty = (tf.fill([count, length], special.pad), tf.zeros([count]))
    start = (0, tf.range(count), tf.fill([count], special.bos), state, *empty)
    *_, history, scores = ragged_loop(
        lambda t, rows, *_: (t < length) & (tf.size(rows) > 0), advance, start
    )
    scores = rules.normalise(scores, tf.math.count_nonzero(history != special.pad, 1))
    best = tf.math.top_k(tf.reshape(scores, [-1, n]), n)
    tokens = tf.gather(tf.reshape(history, [-1, n, length]), best.indices, batch_dims=1)
    return Decoded(tokens, best.values)


def _narrow(logits: tf.Tensor, settings: DecodeSettings) -> tf.Tensor:
    logits /= settings.temperature
    if settings.top_k or settings.top_p < 1:
        size = logits.shape[1]
        best = tf.math.top_k(logits, min(settings.top_k or size, size)).values
        before = tf.cumsum(tf.nn.softmax(best), 1, exclusive=True)
        least = tf.reduce_min(tf.where(before < settings.top_p, best, best[:, :1]), 1)
        logits = tf.where(logits >= least[:, None], logits, float("-inf"))
    return logits
