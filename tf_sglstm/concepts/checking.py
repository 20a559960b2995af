"""Checks a sentence against a photo: each of its nouns by the bank, and the whole by SigLIP."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tf_sglstm.concepts.bank import Bank
from tf_sglstm.matching.base import Matcher

# Two logistic regressions that tell true captions from near misses on validation photos.
# `python -m scripts.built_in.near_misses` fits them. The last weight is the intercept.
NOUN_WEIGHTS = np.array([0.3, 0.322, 2.93])
SENTENCE_WEIGHTS = np.array([0.222, 0.78, 1.12])
TINY = 1e-30


@dataclass(frozen=True)
class Evidence:
    """What the bank sees in one photo."""

    bank: Bank
    confidences: np.ndarray  # [concepts]

    @classmethod
    def of(cls, bank: Bank, pooled: np.ndarray) -> "Evidence":
        return cls(bank, bank.confidences(pooled[None])[0])

    def noun_signs(self, index: int) -> np.ndarray:
        """A noun's confidence, and its share within its family."""
        own, family = self.confidences[[index, self.bank.lineage(index)[-1]]] + TINY
        return np.array([np.log(own), np.log(own / family), 1])

    def support(self, index: int) -> float:
        """The log-odds that a caption is right to name this concept."""
        return float(self.noun_signs(index) @ NOUN_WEIGHTS)

    def sentence_signs(self, sentence: str, logit: float) -> np.ndarray:
        supports = [self.support(noun.concept) for noun in self.bank.nouns(sentence)]
        return np.array([logit, min(supports, default=0.0), 1])

    def ceiling(self, sentence: str) -> float:
        """A photo shows one landmark, and mostly one sort of animal: a name fits no better than
        the detector is sure of it."""
        bank = self.bank
        named = [noun.concept for noun in bank.nouns(sentence)]
        landmarks = [self.confidences[i] for i in named if bank.concepts[i].is_proper]
        animal = bank.find("animal")
        animals = [
            self.confidences[index] / (self.confidences[animal] + TINY)
            for index in named
            if animal in bank.lineage(index)
        ]
        return float(min([*landmarks, max(animals, default=1.0)]))


def fit_of(
    sentences: Sequence[str], pooled: np.ndarray, evidence: Sequence[Evidence], matcher: Matcher
) -> list[float]:
    """The chance that each sentence is true of its photo, and no near miss."""
    logits = matcher.score_pairs(pooled, sentences)
    fits = []
    for sentence, logit, own in zip(sentences, logits, evidence, strict=True):
        log_odds = own.sentence_signs(sentence, logit) @ SENTENCE_WEIGHTS
        fits.append(min(float(1 + np.tanh(log_odds / 2)) / 2, own.ceiling(sentence)))
    return fits
