"""What every contender is asked to do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tf_sglstm.models.settings import SIZES, ModelSettings
from tf_sglstm.text.vocabulary import EOS, PAD, SPECIALS

VOCABULARY_SIZES = {"small": 3000, "paper": 22_230}
BATCH_SIZE, FEWEST_STEPS, MOST_STEPS = 64, 13, 16
BEAMS, DECODED_STEPS = 3, 12
PHOTO_WIDTH, GUIDE_WIDTH = 2048, 50


class Contender(NamedTuple):
    """Each call does one batch, and returns when the work is finished."""

    train: Callable[[], object]
    decode: Callable[[], object]


@dataclass(frozen=True)
class Workload:
    """One batch for an sgLSTM."""

    settings: ModelSettings
    vocabulary_size: int
    words: np.ndarray  # [texts, steps]: a text, EOS, padding
    photo: np.ndarray
    guide: np.ndarray

    @classmethod
    def make(cls, size: str, precision: str) -> "Workload":
        random, count = np.random.default_rng(0), VOCABULARY_SIZES[size]
        lengths = np.resize(np.arange(FEWEST_STEPS, MOST_STEPS + 1), (BATCH_SIZE, 1))
        words = random.integers(len(SPECIALS), count, (BATCH_SIZE, MOST_STEPS), np.int32)
        left = lengths - np.arange(MOST_STEPS)
        words[left == 1], words[left < 1] = EOS, PAD
        settings = ModelSettings(model="sglstm", precision=precision, **SIZES[size])  # type: ignore[arg-type]
        # Centred, so that photos get different captions: shared words would flatter our decoder.
        photo, guide = (
            random.standard_normal((BATCH_SIZE, w), np.float32) for w in (PHOTO_WIDTH, GUIDE_WIDTH)
        )
        return cls(settings, count, words, photo, guide)

    @property
    def real_words(self) -> int:
        return int(np.count_nonzero(self.words))
