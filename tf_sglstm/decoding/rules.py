"""What a caption may hold, as masks on the next word's logits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_sglstm.corpus.tokens import is_word, tokenize
from tf_sglstm.corpus.vocabulary import END, PAD, UNK, Vocabulary
from tf_sglstm.errors import InputError
from tf_sglstm.settings import DecodeSettings

NEVER = -1e9
# From words [rows] and a nest of tensors [rows, ...] to logits [rows, vocabulary] and a new nest.
Step = Callable[[tf.Tensor, Any], tuple[tf.Tensor, Any]]


class Decoded(NamedTuple):
    words: tf.Tensor  # [photos, n_best, max_length + 1]: a caption, its end sign, padding
    scores: tf.Tensor  # [photos, n_best], best first; near NEVER where there is no such caption


@dataclass(frozen=True)
class Rules:
    settings: DecodeSettings
    masks: np.ndarray  # [phases, vocabulary], 0 or NEVER
    phases: list[int]  # which mask each step takes

    @classmethod
    def make(cls, settings: DecodeSettings, vocabulary: Vocabulary) -> "Rules":
        opening = tokenize(settings.opening) if settings.opening else []  # NLTK is slow to load.
        banned = [token for word in settings.banned_words for token in tokenize(word)]
        for word in opening:
            if word not in vocabulary.ids or word in banned:
                cause = "is banned" if word in banned else "is not in the model's vocabulary"
                raise InputError(f"--opening has {word!r}, which {cause}.")
        if len(opening) > settings.max_length:
            raise InputError(f"--opening is longer than --max_length={settings.max_length}.")
        allowed = np.zeros((4 + len(opening), len(vocabulary)), bool)
        first, early, free, last = range(4)
        allowed[[first, early, free]] = True
        allowed[:, [PAD, UNK, END, *vocabulary.encode(banned)]] = False
        allowed[first] &= list(map(is_word, vocabulary.words))  # so that "." is no caption
        allowed[[free, last], END] = True
        allowed[range(4, len(allowed)), vocabulary.encode(opening)] = True
        if not allowed[first].any():
            raise InputError("--banned_words leaves the model no word to write.")
        phases = [first, *[early] * (settings.min_length - 1)]
        phases += [*[free] * (settings.max_length - settings.min_length), last]
        phases[: len(opening)] = range(4, len(allowed))
        return cls(settings, np.where(allowed, 0, NEVER).astype(np.float32), phases)

    def restrict(self, logits: tf.Tensor, t: tf.Tensor, history: tf.Tensor) -> tf.Tensor:
        """`history` [rows, max_length + 1] holds the `t` words so far."""
        logits = tf.nn.bias_add(logits, tf.gather(self.masks, tf.gather(self.phases, t)))
        n = self.settings.no_repeat_ngram
        if not 0 < n <= self.settings.max_length:
            return logits
        grams = tf.signal.frame(history, n, 1)  # [rows, starts, n]
        begun = tf.pad(history, [[0, 0], [n - 1, 0]])[:, None, t : t + n - 1]
        seen = tf.reduce_all(grams[..., :-1] == begun, -1) & (grams[..., -1] != PAD)
        places = tf.cast(tf.where(seen), tf.int32)
        repeats = tf.stack([places[:, 0], tf.gather_nd(grams[..., -1], places)], 1)
        return tf.tensor_scatter_nd_update(logits, repeats, tf.fill(tf.shape(repeats)[:1], NEVER))

    def normalise(self, scores: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        """Applies the length penalty. The length counts the end sign."""
        scaled = scores / tf.cast(length, tf.float32) ** self.settings.length_penalty
        return tf.where(scores > NEVER / 2, scaled, NEVER)


def append(history: tf.Tensor, t: tf.Tensor, words: tf.Tensor | int) -> tf.Tensor:
    return history + tf.one_hot(t, history.shape[-1], dtype=tf.int32) * tf.expand_dims(words, -1)
