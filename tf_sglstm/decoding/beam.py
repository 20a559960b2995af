"""Beam search, batched over photos and beams."""

import math
from typing import Any

import tensorflow as tf

from tf_sglstm.decoding.rules import NEVER, Decoded, Rules, Step, append, take_rows
from tf_sglstm.layers.packing import ragged_loop
from tf_sglstm.models.base import State

GROUP = 32


def beam_search(step: Step, state: State, rules: Rules) -> Decoded:
    """As in TF-mRNN, each beam offers its best tokens, and EOS among them ends a caption.

    A photo leaves the batch once no live beam could still enter its n-best list.
    """
    settings, special = rules.settings, rules.special
    n_best, length = settings.n_best, settings.max_length + 1
    width = max(settings.beam_size, n_best)
    offers = min(width, rules.masks.shape[1])
    count = tf.shape(tf.nest.flatten(state)[0])[0]

    def advance(t: Any, photos: Any, live: Any, state: State, done: Decoded) -> Any:
        # Rows are photo by photo, beam by beam. The first step has only one beam a photo.
        tokens, history, scores, ranking = live
        active = tf.size(photos)
        beams = tf.size(tokens) // active
        logits, state = step(tokens, state, t)
        values, offered = top_k(rules.restrict(logits, t, history), offers)  # [rows, offers]
        gains = values - _log_sum_exp(logits)
        totals = scores[:, None] + gains
        ending = offered == special.eos

        ended = rules.normalise(tf.reduce_max(tf.where(ending, totals, NEVER), 1), t + 1)
        pool = tf.concat([tf.gather(done.scores, photos), tf.reshape(ended, [active, beams])], 1)
        texts = tf.reshape(append(history, t, special.eos), [active, beams, length])
        texts = tf.concat([tf.gather(done.tokens, photos), texts], 1)
        best = tf.math.top_k(pool, n_best)
        kept = (tf.gather(texts, best.indices, batch_dims=1), best.values)
        done = Decoded(
            *(
                tf.tensor_scatter_nd_update(old, photos[:, None], new)
                for old, new in zip(done, kept, strict=True)
            )
        )

        # `ranking` is the score less the penalties for not taking a beam's first choice.
        ranked = ranking[:, None] + gains - settings.diversity * tf.range(float(offers))
        ranked = tf.reshape(tf.where(ending, NEVER, ranked), [active, beams * offers])
        chosen = tf.math.top_k(ranked, tf.minimum(width, beams * offers)).indices
        chosen += tf.range(active)[:, None] * beams * offers  # [active, beams], among all offers
        totals = tf.reshape(tf.where(ending, NEVER, totals), [-1])
        # A log-likelihood can only fall, and a length penalty favours the longest caption most.
        bound = rules.normalise(tf.reduce_max(tf.gather(totals, chosen), 1), length)
        staying = tf.cast(tf.where(bound > best.values[:, -1])[:, 0], tf.int32)
        chosen = tf.reshape(tf.gather(chosen, staying), [-1])
        parents = chosen // offers
        tokens = tf.gather(tf.reshape(offered, [-1]), chosen)
        history = append(tf.gather(history, parents), t, tokens)
        live = (
            tokens,
            history,
            tf.gather(totals, chosen),
            tf.gather(tf.reshape(ranked, [-1]), chosen),
        )
        shared = tf.cond(  # Copying a Transformer's memory at every step would be slow.
            tf.size(staying) < active,
            lambda: take_rows(state.shared, staying),
            lambda: state.shared,
        )
        state = State(shared, take_rows(state.own, parents))
        return t + 1, tf.gather(photos, staying), live, state, done

    zeros = tf.zeros([count])
    live = (tf.fill([count], special.bos), tf.fill([count, length], special.pad), zeros, zeros)
    done = Decoded(tf.fill([count, n_best, length], special.pad), tf.fill([count, n_best], NEVER))
    start = (0, tf.range(count), live, state, done)
    return ragged_loop(lambda t, photos, *_: (t < length) & (tf.size(photos) > 0), advance, start)[
        -1
    ]


def top_k(logits: tf.Tensor, k: int) -> tuple[tf.Tensor, tf.Tensor]:
    """As `tf.math.top_k`, but faster: the best k tokens lie in the k groups with the best peaks."""
    groups = -(-logits.shape[1] // GROUP)
    if groups <= k:
        return tuple(tf.math.top_k(logits, k))
    filling = [[0, 0], [0, groups * GROUP - logits.shape[1]]]
    grouped = tf.reshape(tf.pad(logits, filling, constant_values=-math.inf), [-1, groups, GROUP])
    best = tf.math.top_k(tf.reduce_max(grouped, 2), k).indices
    top = tf.math.top_k(tf.reshape(tf.gather(grouped, best, batch_dims=1), [-1, k * GROUP]), k)
    starts = tf.gather(best, top.indices // GROUP, batch_dims=1) * GROUP
    return top.values, starts + top.indices % GROUP


def _log_sum_exp(logits: tf.Tensor) -> tf.Tensor:
    """By way of softmax, which is one fused pass."""
    peak, chance = (tf.reduce_max(x, 1, keepdims=True) for x in (logits, tf.nn.softmax(logits)))
    return peak - tf.math.log(chance)
