"""Checks a sentence against a photo: each of its nouns by the bank, and the whole by SigLIP."""

from dataclasses import dataclass

import numpy as np

from tf_sglstm.concepts.bank import PROPER_NAME_ABOVE, Bank
from tf_sglstm.concepts.matchers import Matcher

# Two logistic regressions that tell true captions from near misses on validation photos.
# `python -m scripts.built_in.near_misses` fits them.
NOUN_WEIGHTS = np.array([0.339, 0.261, 2.902, 0.697, 1.038])
SENTENCE_WEIGHTS = np.array([0.256, 0.755, 1.206])
UNSUPPORTED_BELOW = -1.0  # the log-odds of a noun
RIVAL_BELOW = 0.1  # an animal's share of all the animals' confidence
TINY = 1e-30


@dataclass(frozen=True)
class Evidence:
    """What the bank sees in one photo."""

    bank: Bank
    confidences: np.ndarray  # [concepts]
    person: float  # the log-odds that its subject is a person

    @classmethod
    def of(cls, bank: Bank, pooled: np.ndarray) -> "Evidence":
        [evidence] = cls.of_each(bank, pooled[None])
        return evidence

    @classmethod
    def of_each(cls, bank: Bank, pooled: np.ndarray) -> list["Evidence"]:
        pairs = zip(bank.confidences(pooled), pooled @ bank.person, strict=True)
        return [cls(bank, confidences, float(person)) for confidences, person in pairs]

    def noun_signs(self, index: int) -> np.ndarray:
        """A noun's confidence and its share within its family, or for a person the photo's odds.

        People lose the softmax to what they wear and do, so their confidence says little.
        """
        root = self.bank.lineage(index)[-1]
        if self.bank.concepts[root].name == "person":
            return np.array([0, 0, 0, self.person, 1])
        own, family = self.confidences[[index, root]] + TINY
        return np.array([np.log(own), np.log(own / family), 1, 0, 0])

    def support(self, index: int) -> float:
        """The log-odds that a caption is right to name this concept."""
        return float(self.noun_signs(index) @ NOUN_WEIGHTS)

    def is_against(self, index: int) -> bool:
        """Whether no caption should name it."""
        return (
            self.support(index) < UNSUPPORTED_BELOW or self._share_of_animals(index) < RIVAL_BELOW
        )

    def _share_of_animals(self, index: int) -> float:
        """1 for what is no animal."""
        animal = self.bank.find("animal")
        if animal not in self.bank.lineage(index):
            return 1.0
        return float(self.confidences[index] / (self.confidences[animal] + TINY))

    def sentence_signs(self, sentence: str, logit: float) -> np.ndarray:
        supports = [self.support(noun.concept) for noun in self.bank.nouns(sentence)]
        return np.array([logit, min(supports, default=0.0), 1])

    def sureness(self, sentence: str) -> float:
        """That the landmark and the animals that it names are not their look-alikes."""
        bank = self.bank
        named = {mention.concept for mention in bank.mentions(sentence)}
        named -= {kind for index in named for kind in bank.lineage(index)[1:]}
        any_landmark = max(self.confidences[bank.is_proper].sum(), PROPER_NAME_ABOVE)
        landmarks = [self.confidences[i] / any_landmark for i in named if bank.is_proper[i]]
        animals = [
            self._share_of_animals(i) for i in named if bank.find("animal") in bank.lineage(i)
        ]
        return float(min(landmarks, default=1.0) * min(sum(animals or [1.0]), 1.0))

    def fit(self, sentence: str, logit: float) -> float:
        """The chance that a sentence is true and no near miss, given SigLIP's logit."""
        log_odds = self.sentence_signs(sentence, logit) @ SENTENCE_WEIGHTS
        return float(1 + np.tanh(log_odds / 2)) / 2 * self.sureness(sentence)


def fit_of(sentence: str, pooled: np.ndarray, evidence: Evidence, matcher: Matcher) -> float:
    return evidence.fit(sentence, matcher.score_pairs(pooled[None], [sentence])[0])
