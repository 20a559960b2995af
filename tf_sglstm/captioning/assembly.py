"""From features to captions with their fit: the one way, for users, validation and scoring."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tf_sglstm.captioning.config import MAX_KEYWORDS
from tf_sglstm.captioning.manifest import tagger_for
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import Hint, blank_photos, learned_names
from tf_sglstm.captioning.writers.guided import caption_with_concepts
from tf_sglstm.concepts.keywords import KeywordChooser
from tf_sglstm.concepts.matchers import Matcher
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.decoding.settings import NEVER, DecodeSettings
from tf_sglstm.encoders.identity import Features, rows_of
from tf_sglstm.errors import InputError
from tf_sglstm.guidance.own_text import CANDIDATES
from tf_sglstm.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from tf_sglstm.captioning.loading import LoadedModel
    from tf_sglstm.captioning.trained import TrainedModel

    Model = LoadedModel | TrainedModel

Lists = list[list[Candidate]]
NO_OWN_TEXT = (
    "This model was not trained to read a photo's own text. The built-in model is, and so are "
    "those continued from it or trained with --use_text."
)


def write_captions(
    model: "Model",
    features: Features,
    settings: DecodeSettings,
    keys: Sequence[str] | None,
    matcher: Matcher | None,
    hints: Sequence[Hint] | None,
    chooser: KeywordChooser | None = None,
) -> list[Caption]:
    """Returns a caption for each row of `features`, with keywords if the model has a bank.

    `keys` keep a photo from voting for itself in the reranker. `matcher` is for fit and reranking.
    `chooser` is for keywords other than the usual ones.
    """
    captions = _sentences(model, features, settings, keys, matcher, hints)
    return with_keywords(model, captions, features, hints, chooser)


def with_keywords(
    model: "Model",
    captions: list[Caption],
    features: Features,
    hints: Sequence[Hint] | None,
    chooser: KeywordChooser | None,
) -> list[Caption]:
    """Returns the captions with their photos' keywords, if the model has a bank."""
    if not (model.bank and (tagger := tagger_for(model.bank))):
        return captions
    pooled = np.asarray(features["pooled"])
    learned = [name.name if name else "" for name in learned_names(model.names, pooled, hints)]
    choose = chooser or KeywordChooser(tagger, model.bank, MAX_KEYWORDS)
    found = choose(pooled, learned, blank_photos(model.bank, features).tolist())
    return [
        dataclasses.replace(caption, keywords=own.keywords, branches=own.branches)
        for caption, own in zip(captions, found, strict=True)
    ]


def _sentences(
    model: "Model",
    features: Features,
    settings: DecodeSettings,
    keys: Sequence[str] | None,
    matcher: Matcher | None,
    hints: Sequence[Hint] | None,
) -> list[Caption]:
    wanted, pooled = settings.n_best, features["pooled"]
    if model.reranker:
        count = max(wanted, model.reranker.beam_size)
        penalty = max(settings.length_penalty, model.reranker.length_penalty)
        settings = dataclasses.replace(settings, n_best=count, length_penalty=penalty)
    if model.bank and not model.reranker:
        return caption_with_concepts(model, model.bank, features, settings, matcher, hints)
    has_text = hints and any(hint.own is not None for hint in hints)
    texts = [str(hint.own or "") for hint in hints] if hints and has_text else None
    lists, written = model.decode(features, settings, texts)
    if texts:
        lists = _reranked_by_own_text(model, lists, features, texts, settings)
    if model.reranker:
        lists = model.reranker(lists, features, keys, matcher)
    fits: Sequence[float | None] = [None] * len(lists)
    if model.calibration and matcher:
        best = [found[0].caption for found in lists]
        fits = model.calibration(matcher.score_pairs(pooled, best)).tolist()
    guiding: Sequence[str | None] = written or texts or [None] * len(lists)
    return [
        Caption(found[0].caption, found[0].score, tuple(found[:wanted]), text, fit)
        for found, text, fit in zip(lists, guiding, fits, strict=True)
    ]


def _reranked_by_own_text(
    model: "Model", lists: Lists, features: Features, texts: Sequence[str], settings: DecodeSettings
) -> Lists:
    """Reranks a wider search for the rows that have text. The paper's sgLSTM does without."""
    own_text, rows = model.own_text, [row for row, text in enumerate(texts) if text.strip()]
    if not (own_text and rows) or own_text.vectorizer or settings.sample:
        return lists
    wide = dataclasses.replace(settings, n_best=max(settings.n_best, CANDIDATES))
    wider, _ = model.decode(rows_of(features, np.array(rows)), wide, [texts[r] for r in rows])
    reranked = list(lists)
    for row, more in zip(rows, wider, strict=True):
        reranked[row] = own_text.rerank(lists[row], more, texts[row], settings.length_penalty)
    return reranked


def candidate_lists(tokenizer: Tokenizer, tokens: np.ndarray, scores: np.ndarray) -> Lists:
    """Returns each photo's sentences, from `tokens` [photos, n_best, steps] and their `scores`."""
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
