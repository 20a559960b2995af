"""What a caption may hold, as masks on the next word's logits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_sglstm.decoding.bans import Bans
from tf_sglstm.decoding.settings import NEVER, DecodeSettings
from tf_sglstm.errors import InputError
from tf_sglstm.models.base import State
from tf_sglstm.text.tokenizers import SpecialIds, Tokenizer
from tf_sglstm.text.tokens import tokenize

# From tokens [rows], a state and the position to logits [rows, vocabulary] and the next state.
Step = Callable[[tf.Tensor, State, Any], tuple[tf.Tensor, State]]


class Decoded(NamedTuple):
    tokens: tf.Tensor  # [photos, n_best, max_length + 1]: a caption, EOS, padding
    scores: tf.Tensor  # [photos, n_best], best first; near NEVER where there is no such caption


@dataclass(frozen=True)
class Rules:
    settings: DecodeSettings
    special: SpecialIds
    masks: np.ndarray  # [phases, vocabulary], 0 or NEVER
    phases: list[int]  # which mask each step takes
    bans: Bans | None

    @classmethod
    def make(cls, settings: DecodeSettings, tokenizer: Tokenizer) -> "Rules":
        opening, special = _opening(settings, tokenizer), tokenizer.special
        bans = Bans.make(settings.banned_words, tokenizer) if settings.banned_words else None
        allowed = np.zeros((4 + len(opening), len(tokenizer)), bool)
        first, early, free, last = range(4)
        allowed[[first, early, free]] = list(map(bool, tokenizer.pieces))
        allowed[first] &= tokenizer.is_word  # so that "." is no caption
        allowed[[free, last], special.eos] = True
        allowed[range(4, len(allowed)), opening] = True
        if bans and bans.forbidden[0, allowed[first]].all():
            raise InputError("--banned_words leaves the model no word to write.")
        if not allowed[first].any():
            raise InputError("The model's vocabulary has no word. Lower --min_count.")
        phases = [first, *[early] * (settings.min_length - 1)]
        phases += [*[free] * (settings.max_length - settings.min_length), last]
        phases[: len(opening)] = range(4, len(allowed))
        if opening and tokenizer.pieces[opening[-1]][-1:].isalnum():  # Its last word is whole.
            lengthens = np.array([piece[:1].isalnum() for piece in tokenizer.pieces])
            allowed = np.vstack([allowed, allowed[phases[len(opening)]] & ~lengthens])
            phases[len(opening)] = len(allowed) - 1
        return cls(settings, special, np.where(allowed, 0, NEVER).astype(np.float32), phases, bans)

    def restrict(self, logits: tf.Tensor, t: tf.Tensor, history: tf.Tensor) -> tf.Tensor:
        """`history` [rows, max_length + 1] holds the `t` tokens so far."""
        logits = tf.nn.bias_add(logits, tf.gather(self.masks, tf.gather(self.phases, t)))
        if self.bans:
            logits = tf.where(self.bans(history[:, :t]), NEVER, logits)
        pad, n = self.special.pad, self.settings.no_repeat_ngram
        if not 0 < n <= self.settings.max_length:
            return logits
        # A token is a repeat if the n - 1 tokens before it are also the last n - 1.
        padded = tf.pad(history, [[0, 0], [n - 1, 0]], constant_values=pad)
        seen = history != pad
        for offset in range(n - 1):
            before = padded[:, offset : offset + history.shape[1]]
            seen &= before == tf.gather(padded, t + offset, axis=1)[:, None]
        places = tf.cast(tf.where(seen), tf.int32)
        repeats = tf.stack([places[:, 0], tf.gather_nd(history, places)], 1)
        return tf.tensor_scatter_nd_update(logits, repeats, tf.fill(tf.shape(repeats)[:1], NEVER))

    def normalise(self, scores: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        """Applies the length penalty. The length counts EOS."""
        scaled = scores / tf.cast(length, tf.float32) ** self.settings.length_penalty
        return tf.where(scores > NEVER / 2, scaled, NEVER)


def _opening(settings: DecodeSettings, tokenizer: Tokenizer) -> list[int]:
    if not settings.opening:  # NLTK is slow to load.
        return []
    banned = {token for word in settings.banned_words for token in tokenize(word)}
    for word in tokenize(settings.opening):
        if word in banned:
            raise InputError(f"--opening has {word!r}, which is banned.")
        if tokenizer.special.unk in tokenizer.encode(word):
            raise InputError(f"--opening has {word!r}, which is not in the model's vocabulary.")
    if len(opening := tokenizer.encode(settings.opening)) > settings.max_length:
        raise InputError(f"--opening is longer than --max_length={settings.max_length}.")
    return opening


def append(history: tf.Tensor, t: tf.Tensor, tokens: tf.Tensor | int) -> tf.Tensor:
    return tf.where(tf.range(history.shape[-1]) == t, tf.expand_dims(tokens, -1), history)


def take_rows(nest: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda part: tf.gather(part, rows), nest)
