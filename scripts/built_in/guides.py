"""Simulates what guides the model in training: a subject to write about, and a photo's own text."""

import random
import re
from collections.abc import Sequence

import numpy as np
from gensim.parsing.preprocessing import STOPWORDS

from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.slots import PLURAL_SLOT, SLOT, slot_guide
from tf_sglstm.guidance.own_text import joined_guide
from tf_sglstm.text.tokenizers import Tokenizer

SUBJECT_SHARE = 0.55
TEXT_SHARES = {"none": 0.7, "fitting": 0.18, "foreign": 0.12}
# As for the many names that no caption has: how often a subject's word or kinds are kept back.
WITHOUT_WORD, WITHOUT_KINDS = 0.3, 0.2
TEMPERATURE = 1.5  # on the logits of a caption's nouns, for drawing its subject


def few_words(text: str, count: int, draw: random.Random) -> list[str]:
    words = dict.fromkeys(re.findall(r"[a-z]+", text.lower()))
    content = [word for word in words if word not in STOPWORDS and len(word) > 1]
    return draw.sample(content, min(count, len(content)))


class GuideSimulator:
    def __init__(self, captions: Sequence[str], bank: Bank, tokenizer: Tokenizer) -> None:
        self._captions, self._bank, self._tokenizer = captions, bank, tokenizer
        self._nouns = {caption: bank.nouns(caption) for caption in captions}
        self._draw = random.Random(0)

    def __call__(self, caption: str, siblings: Sequence[str], photo: np.ndarray) -> tuple[str, str]:
        """A target and its guide. `siblings` are the same photo's other captions."""
        draw, subject = self._draw, ""
        if self._nouns[caption] and draw.random() < SUBJECT_SHARE:
            caption, subject = self._with_slot(caption, photo)
        [kind] = draw.choices(list(TEXT_SHARES), list(TEXT_SHARES.values()))
        sources = {"none": [], "fitting": siblings, "foreign": self._captions}[kind]
        words = few_words(draw.choice(sources), draw.randint(1, 5), draw) if sources else []
        return caption, joined_guide(subject, " ".join(words))

    def _with_slot(self, caption: str, photo: np.ndarray) -> tuple[str, str]:
        """The subject is the noun that the detector would be likeliest to find."""
        bank, draw, nouns = self._bank, self._draw, self._nouns[caption]
        indices = [noun.concept for noun in nouns]
        logits = bank.embeddings[indices] @ photo + bank.biases[indices]
        [noun] = draw.choices(nouns, np.exp((logits - logits.max()) / TEMPERATURE).tolist())
        concept, *kinds = (bank.concepts[index] for index in bank.lineage(noun.concept))
        if draw.random() < WITHOUT_WORD:
            concept = concept._replace(name="", plural="?" * (concept.plural != concept.name))
            kinds = [] if draw.random() < WITHOUT_KINDS else kinds
        target = caption[: noun.start] + (PLURAL_SLOT if noun.is_plural else SLOT)
        guide = slot_guide(concept, [kind.name for kind in kinds], self._tokenizer)
        return target + caption[noun.end :], guide
