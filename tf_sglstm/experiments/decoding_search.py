"""Chooses a model's decoding settings on validation photos, with the same search for every run."""

import dataclasses
import functools
from collections.abc import Callable

from tf_sglstm.decoding.settings import DecodeSettings

CHOICES = {
    "length_penalty": (0.0, 0.4, 0.7, 1.0),
    "no_repeat_ngram": (0, 2, 3),
    "beam_size": (1, 3, 5),
}
START = {"length_penalty": 0.0, "no_repeat_ngram": 3, "beam_size": 3}


def best_decoding(own: DecodeSettings, score: Callable[[DecodeSettings], float]) -> DecodeSettings:
    """One setting at a time. It starts from the same place whatever the preset had chosen."""
    score, best = functools.cache(score), dataclasses.replace(own, **START)  # type: ignore[arg-type]
    for name, values in CHOICES.items():
        options = [dataclasses.replace(best, **{name: value}) for value in values]  # type: ignore[arg-type]
        best = max(options, key=score)
    return best
