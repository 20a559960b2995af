"""What the bank and the tagger see in a photo, as signs that a phrase about it is true."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.phrases import COLOURS, Span
from tf_sglstm.concepts.tagger import Tagger
from tf_sglstm.text.wordnet import FUNCTION_WORDS

Signs = dict[str, Any]  # named numbers and vectors: the evidence that the checker weighs
COUNTS = frozenset("two three four five six seven eight nine ten".split())
LEAST_CHANCE = 1e-4  # A smaller one says no more, and its logarithm would outweigh all else.


@dataclass(frozen=True)
class Evidence:
    """What is seen in one photo."""

    bank: Bank
    confidences: np.ndarray  # [concepts]
    pooled: np.ndarray  # [width]: SigLIP's feature
    tagger: Tagger | None = None

    @classmethod
    def of_each(cls, bank: Bank, tagger: Tagger | None, pooled: np.ndarray) -> list["Evidence"]:
        """Returns the evidence of each row of `pooled`."""
        pairs = zip(bank.confidences(pooled), pooled, strict=True)
        return [cls(bank, confidences, own, tagger) for confidences, own in pairs]

    @property
    def person(self) -> float:
        """The log-odds that its subject is a person."""
        return float(self.pooled @ self.bank.person)

    def signs(self, text: str, phrases: list[Span]) -> list[Signs]:
        """Returns the signs of each phrase of a sentence."""
        bank, person, animal = self.bank, self.bank.find("person"), self.bank.find("animal")
        nouns, found = bank.nouns(text), []
        for start, end in phrases:
            words = content_words(text[start:end])
            lines = [bank.lineage(noun.concept) for noun in nouns if start <= noun.start < end]
            # People lose the softmax to what they wear and do, so their confidence says little.
            things = [line for line in lines if line[-1] != person]
            tags = [self._tags[word] for word in words if word in self._tags]
            named = [self.confidences[noun.concept] for noun in nouns if noun.start < end]
            found.append(
                {
                    "words": len(words),
                    "colours": len(COLOURS.intersection(words)),
                    "counts": len(COUNTS.intersection(words)),
                    "has_action": any(word.endswith("ing") for word in words),
                    "has_thing": bool(things),
                    "has_tag": bool(tags),
                    "all_tags": sum(tags),
                    "least_tag": min(tags, default=0),
                    "least_share_of_family": self._least_share([(t[0], t[-1]) for t in things]),
                    "least_share_of_animals": self._least_share(
                        [
                            (line[0], animal)
                            for line in things
                            if animal is not None and animal in line
                        ]
                    ),
                    "best_confidence": float(max(named, default=0)),
                }
            )
        return found

    def _least_share(self, pairs: list[tuple[int, int]]) -> float:
        """The logarithm of the least share that a concept has of its family's confidence."""
        shares = (self.confidences[own] / (self.confidences[all_] + 1e-30) for own, all_ in pairs)
        return float(np.log(min(shares, default=1) + LEAST_CHANCE))

    @functools.cached_property
    def _tags(self) -> dict[str, float]:
        """The logarithm of the tagger's chance, for each word that it knows and its plural."""
        if not (tagger := self.tagger):
            return {}
        chances = np.log(tagger.chances(self.pooled[None])[0] + LEAST_CHANCE).tolist()
        forms = [*tagger.plurals.tolist(), *tagger.words.tolist()]
        return dict(zip(forms, chances * 2, strict=True))


def content_words(text: str) -> list[str]:
    """Returns the words that say something of the photo, in lower case."""
    return [word for word in re.findall(r"[a-z]+", text.lower()) if word not in FUNCTION_WORDS]
