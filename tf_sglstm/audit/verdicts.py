"""A verdict on every description: its score, whether to keep it, and why."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from absl import logging
from scipy import special

from tf_sglstm.audit.evidence import compact_features, gather_evidence
from tf_sglstm.audit.mixture import log_odds
from tf_sglstm.corpus.photo import Description, Photo
from tf_sglstm.corpus.tokens import count_words, sentences, tokenize
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.features.verdicts import Verdicts

ALBUM = 5  # photos under one description
LEAST_SIGNAL = 5  # standard errors by which the mean fit must beat chance


@dataclass(frozen=True)
class Verdict:
    photo: Photo
    description: Description
    score: float  # the log-odds that its best sentence describes the photo
    keep: bool
    reason: str
    sentences: list[str]  # those to train on, if it is kept
    repeats: int

    def to_json(self) -> dict[str, Any]:
        photo = self.photo
        known = {
            "tags": photo.tags,
            "owner": photo.owner,
            "license": photo.license,
            "url": photo.url,
        }
        return {
            "image": photo.name,
            "description": self.description.text,
            "score": round(self.score, 4),
            "keep": self.keep,
            "reason": self.reason,
            "sentences": self.sentences,
            "split": photo.split,
        } | {name: value for name, value in known.items() if value}


def audit(
    data: DataFolder, splits: Sequence[str] = ("train",), keep_above: float = 0.5
) -> list[Verdict]:
    """Only the training text is learned from, and tags and owners are never looked at."""
    photos = [photo for photo in data.photos() if photo.split in ("train", *splits)]
    pairs = [(photo, description) for photo in photos for description in photo.descriptions]
    parts = [
        [s for s in sentences(d.text) if count_words(tokenize(s))] or [d.text] for _, d in pairs
    ]
    pair = np.repeat(np.arange(len(pairs)), list(map(len, parts)))  # of each sentence
    keys, photo_of_pair = np.unique([photo.key for photo, _ in pairs], return_inverse=True)
    teaches = np.array([photo.split == "train" for photo, _ in pairs])[pair]
    texts = [sentence for each in parts for sentence in each]
    evidence = gather_evidence(texts, photo_of_pair[pair], compact_features(data, keys), teaches)

    repeats = Counter(text for _, text in {(photo.key, d.spaced) for photo, d in pairs})
    repeated = np.log([repeats[d.spaced] for _, d in pairs])[pair]
    odds = log_odds(evidence.fit, np.column_stack([evidence.usual, repeated]))
    judged = evidence.fit[teaches].sum() > LEAST_SIGNAL * np.sqrt(teaches.sum())
    if not judged:
        logging.warning(
            "The photos of %s predict their text no better than chance, so nothing is rejected. "
            "The audit needs some hundreds of true descriptions.",
            data.path,
        )

    verdicts, threshold = [], special.logit(keep_above)
    each_odds = np.split(odds, np.cumsum(list(map(len, parts)))[:-1])
    for (photo, description), texts, scores in zip(pairs, parts, each_odds, strict=True):
        kept = [
            t for t, score in zip(texts, scores, strict=True) if score >= threshold or not judged
        ]
        count = repeats[description.spaced]
        reason = _reason(len(kept), len(texts), count) if judged else "too little evidence to judge"
        if photo.split in splits:
            best = float(scores.max())
            verdicts.append(
                Verdict(photo, description, best, bool(kept), reason, kept or texts, count)
            )
    return verdicts


def overrule(verdict: Verdict, overrules: Verdicts) -> Verdict:
    kept = overrules.kept(verdict.photo, verdict.description)
    if kept is None or kept == (verdict.sentences if verdict.keep else []):
        return verdict
    changes = {"keep": bool(kept), "sentences": kept or verdict.sentences}
    return dataclasses.replace(verdict, reason="overruled", **changes)  # type: ignore[arg-type]


def _reason(kept: int, total: int, repeats: int) -> str:
    if not kept:
        album = f"repeated under {repeats} photos, and "
        return f"{album if repeats >= ALBUM else ''}does not fit this photo"
    return "fits the photo" if kept == total else f"{kept} of its {total} sentences fit the photo"
