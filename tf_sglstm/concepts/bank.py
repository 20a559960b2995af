"""The concept bank: names that SigLIP can recognise, each under its more general kind.

All the names compete for a photo, in one softmax with an extra class for "none of these". A
concept's confidence is the probability of itself and of everything below it. So where beagle and
foxhound divide the vote, dog is still certain.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sglstm.storage import atomic, parsing

NAMES, ARRAYS = "concepts.tsv", "concepts.npz"
PLAIN_ARRAYS = ("biases", "blanks", "usual", "person")
# Chosen on validation photos: the confidence that it takes to say a name.
NAME_ABOVE, ANIMAL_ABOVE, PROPER_NAME_ABOVE = 0.15, 0.35, 0.2
PROPER_SHARE = 0.6  # of all the landmarks' confidence, which the one that is named must hold
STATED_ABOVE, CONFIDENT_ABOVE = 0.01, 0.5
BLANK_ABOVE = 0.95  # the cosine with a picture of one flat colour
MOSTLY_WRITING = {"map", "chart", "diagram", "document", "screenshot"}
LONGEST_NAME = 4  # words
MANY_SORTS = 5


class Concept(NamedTuple):
    name: str
    article: str = ""  # a, an, the or none
    plural: str = ""  # none for a mass noun or a proper name
    kind: str = ""
    is_proper: bool = False

    @property
    def phrase(self) -> str:
        """The name with its article."""
        return f"{self.article} {self.name}".strip()

    @property
    def sentence(self) -> str:
        """A caption that says only the name."""
        return f"{self.phrase[0].upper()}{self.phrase[1:]}."


def as_concept(phrase: str) -> Concept:
    """From how a sentence would have it: "the Taj Mahal", "a kouign-amann", "Bled"."""
    words = phrase.split()
    article = words.pop(0).lower() if words[1:] and words[0].lower() in ("a", "an", "the") else ""
    name = " ".join(words)
    return Concept(name, article, is_proper=article == "the" or not (article or name.islower()))


class Mention(NamedTuple):
    """A concept's name in a sentence."""

    concept: int  # its index
    start: int
    end: int
    is_plural: bool


@dataclass(frozen=True)
class Bank:
    concepts: Sequence[Concept]
    embeddings: np.ndarray  # [concepts, width], scaled so that a product is a logit
    biases: np.ndarray  # [concepts]. "None of these" has the logit 0.
    blanks: np.ndarray  # [colours, width]: the features of blank pictures
    usual: np.ndarray  # [width]: the mean feature of everyday photos
    person: np.ndarray  # [width]. Its product with a photo of a person is positive.
    listed: frozenset[str] = frozenset()  # the names that the user gave, in lower case

    def __post_init__(self) -> None:
        if not self.embeddings.shape[:1] == self.biases.shape == (len(self.concepts),):
            raise ValueError(f"it needs one row for each line of {NAMES}")

    @classmethod
    def load(cls, folder: Path) -> "Bank":
        """Reads the bank of a model folder."""
        arrays = parsing.read_arrays(folder / ARRAYS)
        with parsing.fields_of(folder / NAMES):
            _, *rows = (
                line.rstrip("\n").split("\t") for line in parsing.read_lines(folder / NAMES)
            )
            concepts = [Concept(n, a, p, kind, bool(proper)) for n, a, p, kind, proper in rows]
        with parsing.fields_of(folder / ARRAYS):
            embeddings = arrays["embeddings"] * arrays["steps"][:, None]
            biases, blanks, usual, person = (arrays[name] for name in PLAIN_ARRAYS)
            return cls(concepts, embeddings, biases, blanks, usual, person)

    def save(self, folder: Path) -> None:
        """Writes it, with its embeddings in 8 bits."""
        rows = [Concept._fields, *((*c[:4], "yes" if c.is_proper else "") for c in self.concepts)]
        atomic.write_lines(folder / NAMES, ("\t".join(map(str, row)) + "\n" for row in rows))
        steps = np.maximum(np.abs(self.embeddings).max(1), 1e-9) / 127
        arrays = {
            "embeddings": np.rint(self.embeddings / steps[:, None]).astype(np.int8),
            "steps": steps.astype(np.float32),
        } | {name: getattr(self, name).astype(np.float32) for name in PLAIN_ARRAYS}
        atomic.write_arrays(folder / ARRAYS, arrays)

    def confidences(self, pooled: np.ndarray) -> np.ndarray:
        """Returns [photos, concepts]: the probability of each one, or of any sort of it."""
        logits = pooled @ self.embeddings.T + self.biases
        peak = np.maximum(logits.max(1, keepdims=True), 0)
        odds = np.exp(logits - peak)
        shares = (odds / (odds.sum(1, keepdims=True) + np.exp(-peak))).T.copy()
        for level in self._deepest_first:
            np.add.at(shares, self.parents[level], shares[level])
        return np.minimum(shares.T, 1)

    def subject(self, confidences: np.ndarray, stated: Sequence[int] = ()) -> int | None:
        """The most exact name that one photo's confidences allow, if they allow any.

        A name that is `stated` in the photo's own text needs far less, and comes first.
        """
        allowed = np.array([index for index in stated if confidences[index] >= STATED_ABOVE], int)
        least = self.is_proper * PROPER_SHARE * confidences[self.is_proper].sum()
        confident = np.flatnonzero(confidences >= np.maximum(self.thresholds, least))
        if len(allowed):
            below = [index for index in confident if set(self.lineage(index)) & set(allowed)]
            confident = np.union1d(allowed, np.array(below, int))
        kinds = [kind for index in confident for kind in self.lineage(index)[1:]]
        most_exact = np.setdiff1d(confident, kinds)
        if len(most_exact):
            return int(most_exact[confidences[most_exact].argmax()])
        # SigLIP matches a map to the place that it shows, which leaves "map" little confidence.
        best = int(confidences.argmax())
        return best if self.concepts[best].name in MOSTLY_WRITING else None

    def confident(self, confidences: np.ndarray) -> list[int]:
        """Returns the concepts that one photo likely shows, the most exact first."""
        found = np.flatnonzero(confidences >= CONFIDENT_ABOVE).tolist()
        return sorted(found, key=lambda index: -len(self.lineage(index)))

    def best(self, pooled: np.ndarray, count: int) -> list[tuple[str, float]]:
        """One photo's likeliest names, with their confidences."""
        [confidences] = self.confidences(pooled[None])
        return [
            (self.concepts[i].name, float(confidences[i]))
            for i in np.argsort(-confidences)[:count].tolist()
        ]

    def is_blank(self, pooled: np.ndarray) -> np.ndarray:
        """Returns [photos]: true for a picture of one flat colour."""
        return (pooled @ self.blanks.T).max(1, initial=0) > BLANK_ABOVE

    def lineage(self, index: int | np.integer) -> list[int]:
        """The concept, its kind, the kind of that, and so on."""
        line = [int(index)]
        while (parent := int(self.parents[line[-1]])) >= 0 and parent not in line:
            line.append(parent)
        return line

    def find(self, name: str) -> int | None:
        """Returns the index of a name or its plural, in any letter case."""
        return self._forms.get(_key(name), (None,))[0]

    def mentions(self, sentence: str) -> Iterator[Mention]:
        """Yields the sentence's concepts from left to right, each as long as it can be."""
        words, start = list(re.finditer(r"[^\W_]+(?:'[^\W_]+)?", sentence)), 0
        while start < len(words):
            for end in range(min(start + LONGEST_NAME + 1, len(words)), start, -1):
                span = words[start].start(), words[end - 1].end()
                if found := self._forms.get(_key(sentence[slice(*span)])):
                    yield Mention(found[0], *span, is_plural=found[1])
                    start = end - 1
                    break
            start += 1

    def nouns(self, sentence: str) -> list[Mention]:
        """The mentions that end their phrase, unlike "orange" in "an orange shirt"."""
        found = list(self.mentions(sentence))
        starts = {mention.start for mention in found}
        return [
            mention
            for mention in found
            if mention.end + 1 not in starts
            and "-" not in sentence[mention.start - 1] + sentence[mention.end :][:1]
        ]

    def nouns_under(self, kind: str, sentence: str) -> list[Mention]:
        """Returns the sentence's nouns that are this kind, or a sort of it."""
        wanted = self.find(kind)
        return [noun for noun in self.nouns(sentence) if wanted in self.lineage(noun.concept)]

    @functools.cached_property
    def parents(self) -> np.ndarray:
        """[concepts]: the index of each one's kind, or -1."""
        index = {concept.name: number for number, concept in enumerate(self.concepts)}
        return np.array([index.get(concept.kind, -1) for concept in self.concepts])

    def is_general(self, name: str) -> bool:
        """True for a word with many sorts below it, such as "gull" or "building"."""
        return bool(np.sum(self.parents == self.find(name)) >= MANY_SORTS)

    @functools.cached_property
    def _deepest_first(self) -> list[np.ndarray]:
        depths = np.array([len(self.lineage(index)) for index in range(len(self.concepts))])
        return [np.flatnonzero(depths == depth) for depth in range(depths.max(), 1, -1)]

    @functools.cached_property
    def thresholds(self) -> np.ndarray:
        """[concepts]: the confidence that it takes to say each one."""
        animal = self.find("animal")
        is_animal = [animal in self.lineage(index) for index in range(len(self.concepts))]
        above = [PROPER_NAME_ABOVE, ANIMAL_ABOVE]
        return np.select([self.is_proper, is_animal], above, NAME_ABOVE)

    @functools.cached_property
    def is_proper(self) -> np.ndarray:
        """[concepts]: true for a landmark or another proper name."""
        return np.array([concept.is_proper for concept in self.concepts])

    @functools.cached_property
    def _forms(self) -> dict[str, tuple[int, bool]]:
        """From each way to write a concept to its index, and whether that is its plural."""
        numbered = list(enumerate(self.concepts))
        singulars = {_key(c.name): (index, False) for index, c in numbered}
        return singulars | {
            _key(c.plural): (index, True)
            for index, c in numbered
            if c.plural and (c.plural != c.name or not c.article)
        }


def _key(name: str) -> str:
    return name.lower().replace("-", " ")
