"""From decoded tokens to captions with their fit. Both runtimes share it."""

from collections.abc import Sequence

import numpy as np

from tf_sglstm.decoding.settings import NEVER
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Candidate, Caption
from tf_sglstm.matching.base import Matcher
from tf_sglstm.matching.fit import Calibration
from tf_sglstm.text.tokenizers import Tokenizer


def candidate_lists(
    tokenizer: Tokenizer, tokens: np.ndarray, scores: np.ndarray
) -> list[list[Candidate]]:
    """From `tokens` [photos, n_best, steps] and their `scores` [photos, n_best]."""
    lists = [
        [
            Candidate(tokenizer.decode(ids), float(score))
            for ids, score in zip(*row, strict=True)
            if score > NEVER / 2
        ]
        for row in zip(tokens, scores, strict=True)
    ]
    if not all(lists):
        raise InputError(
            "No caption satisfies the decoding settings. Relax --no_repeat_ngram, "
            "--min_length, --opening or --banned_words."
        )
    return lists


def captions_of(
    lists: Sequence[Sequence[Candidate]],
    guiding_texts: Sequence[str] | None,
    pooled: np.ndarray,
    matcher: Matcher | None,
    calibration: Calibration | None,
) -> list[Caption]:
    texts: Sequence[str | None] = guiding_texts or [None] * len(lists)
    fits: Sequence[float | None] = [None] * len(lists)
    if calibration and matcher:
        fits = calibration(
            matcher.score_pairs(pooled, [found[0].caption for found in lists])
        ).tolist()
    return [
        Caption(found[0].caption, found[0].score, tuple(found), text, fit)
        for found, text, fit in zip(lists, texts, fits, strict=True)
    ]
