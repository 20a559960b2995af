"""Keeps banned words out of a caption, however the tokenizer may spell them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tf_sglstm.text.tokenizers import Tokenizer
from tf_sglstm.text.tokens import tokenize

OTHER_WORD = "qqq"  # stands for any unfinished word that cannot become a banned one


@dataclass(frozen=True)
class Bans:
    """A state is the unfinished word at the end of a caption. The first state is no word."""

    forbidden: np.ndarray  # [states, vocabulary]: whether the token would complete a banned word
    following: np.ndarray  # [states, vocabulary]: the state after the token

    @classmethod
    def make(cls, banned_words: Sequence[str], tokenizer: Tokenizer) -> "Bans":
        banned = {token for word in banned_words for token in tokenize(word)}
        pieces = [piece.decode(errors="replace").lower() for piece in tokenizer.pieces]
        continuing = [index for index, piece in enumerate(pieces) if piece[:1].strip()]
        prefixes = sorted({word[:end] for word in banned for end in range(1, len(word))})
        states = ["", OTHER_WORD, *prefixes] if continuing else [""]
        number = {state: index for index, state in enumerate(states)}

        def after(text: str) -> tuple[bool, int]:
            unfinished = re.split(r"[^\w'-]", text)[-1]
            state = number.get(unfinished, number.get(OTHER_WORD, 0))
            return not banned.isdisjoint(tokenize(text)), state

        table = np.tile(np.array(list(map(after, pieces)), np.int32), (len(states), 1, 1))
        for row, state in zip(table[1:], states[1:], strict=True):
            row[continuing] = [after(state + pieces[index]) for index in continuing]
        return cls(table[..., 0].astype(bool), table[..., 1])

    def __call__(self, history: tf.Tensor) -> tf.Tensor:
        """[rows, vocabulary]: the tokens that may not follow `history` [rows, steps]."""
        following = tf.constant(self.following)
        _, states = tf.while_loop(
            lambda t, _: t < tf.shape(history)[1],
            lambda t, now: (t + 1, tf.gather_nd(following, tf.stack([now, history[:, t]], 1))),
            (0, tf.zeros(tf.shape(history)[:1], tf.int32)),
        )
        return tf.gather(self.forbidden, states)
