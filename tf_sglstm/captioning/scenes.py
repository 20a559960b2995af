"""What a caption should be about: the photo's subject, by the bank or by the collection's names."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tf_sglstm.captioning.manifest import tagger_for
from tf_sglstm.captioning.people import indiscreet_words
from tf_sglstm.concepts.bank import MOSTLY_WRITING, STATED_ABOVE, Bank, Concept
from tf_sglstm.concepts.evidence import Evidence
from tf_sglstm.concepts.names import Names
from tf_sglstm.concepts.phrases import FRAME
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import Features
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.text.proper_names import describing_part, is_common, is_in_dictionary, without_names
from tf_sglstm.text.tokens import plain_words, sentences
from tf_sglstm.text.wordnet import FUNCTION_WORDS

OWN_SENTENCE_WORDS = range(4, 31)
KIND_BELOW = 0.9  # the confidence in a rare animal's name under which its kind is said too


class Hint(NamedTuple):
    """What is known of a photo besides its pixels."""

    own: PhotoText | None = None
    name: Concept | None = None  # An empty Concept turns off the model's learned names.


@dataclass(frozen=True)
class Scene:
    """All that is known of one photo before its caption is written."""

    evidence: Evidence
    own: PhotoText | None = None
    opening: str = ""  # the user's, for every caption
    banned: Sequence[str] = ()
    is_blank: bool = False
    subject: Concept | None = None
    kinds: tuple[Concept, ...] = ()  # the subject's, the nearest first
    sureness: float = 0.0
    is_learned: bool = False  # The subject is one of the collection's own names.
    is_stated: bool = False  # The subject is in the photo's own text, or on the user's list.

    def with_subject(self, name: Concept | None, copies_words: bool = False) -> "Scene":
        """Chooses the subject: `name` if given, else the bank's, and never a banned word.

        For a writer that `copies_words` from the photo's text, only a rare one becomes the subject.
        """
        bank, confidences = self.evidence.bank, self.evidence.confidences
        banned = set(plain_words(" ".join(self.banned)))

        def allowed(index: int | None) -> list[int]:
            lineage = [] if index is None else bank.lineage(index)
            return [i for i in lineage if banned.isdisjoint(plain_words(bank.concepts[i].name))]

        if name and name.name and banned.isdisjoint(plain_words(name.name)):
            kinds = tuple(bank.concepts[index] for index in allowed(bank.find(name.kind)))
            return replace(self, subject=name, kinds=kinds, sureness=1.0, is_learned=True)
        stated = [noun.concept for noun in bank.mentions(_without_people(self.own))]
        if copies_words:
            stated = [index for index in stated if not is_common(bank.concepts[index].name)]
        lineage = allowed(bank.subject(confidences, stated))
        if not lineage or bank.concepts[lineage[0]].name == "person":  # The writer says which.
            return self
        subject, *above = (bank.concepts[index] for index in lineage)
        if next(indiscreet_words(subject.name, bank, self.shows_people), None):
            return self
        sureness = 1.0 if lineage[0] in stated else float(confidences[lineage[0]])
        is_stated = lineage[0] in stated or subject.name.lower() in bank.listed
        return replace(
            self, subject=subject, kinds=tuple(above), sureness=sureness, is_stated=is_stated
        )

    def with_kind_as_subject(self) -> "Scene":
        """Returns it about "a pier", where it was about one pier."""
        common = [kind for kind in self.kinds if not kind.is_proper]
        return replace(self, subject=next(iter(common), None), kinds=tuple(common[1:]))

    @property
    def people(self) -> tuple[str, ...]:
        """Those that its metadata says it shows."""
        return self.own.people if self.own else ()

    @property
    def shows_people(self) -> bool:
        """True if its looks or its metadata say so."""
        return bool(self.people) or self.evidence.person > 0

    @property
    def given(self) -> list[str]:
        """Words that came from people, and so are no guess of a writer's."""
        learned = self.subject.name if self.subject and self.is_learned else ""
        return list(filter(None, [self.opening, learned, *self.people]))

    def without_given(self, text: str) -> str:
        """Blanks out what is no claim of the writer's: given words, and "Archive photo of"."""
        for pattern in (FRAME.pattern, *(rf"(?<!\w){re.escape(w)}(?!\w)" for w in self.given)):
            text = re.sub(pattern, lambda match: "_" * len(match[0]), text, flags=re.IGNORECASE)
        return text

    def with_kind_for_name(self, text: str) -> str:
        """Says "a dog" for a learned name, which SigLIP cannot know."""
        if not (self.subject and self.is_learned):
            return text
        kind = self.kinds[0] if self.kinds else Concept("place", "a")
        name = rf"{re.escape(self.subject.phrase)}(?: the {re.escape(kind.name)})?"
        return re.sub(name, kind.phrase, text, flags=re.IGNORECASE)

    @functools.cached_property
    def own_sentence(self) -> str:
        """The first sentence of its own text that could describe it.

        One that names nothing, such as "What a lovely day", would fit any photo.
        """
        lines = self.own.text.split("\n") if self.own else []
        parts = (
            part.strip() for line in lines for part in sentences(describing_part(line.strip()))
        )
        describing = (
            part
            for part in parts
            if len(part.split()) in OWN_SENTENCE_WORDS
            and (self.evidence.bank.nouns(part) or without_names(part) != part)
        )
        text = next(describing, "")
        return text and f"{text[0].upper()}{text[1:].rstrip('.!')}."

    @property
    def kind_names(self) -> list[str]:
        """The names of the subject's kinds, the nearest first."""
        return [kind.name for kind in self.kinds]

    @property
    def is_mostly_writing(self) -> bool:
        """True if the subject is a map, a chart, a document or the like."""
        return bool(self.subject and MOSTLY_WRITING & {self.subject.name, *self.kind_names})

    @functools.cached_property
    def said(self) -> Concept:
        """The subject as a caption has it. A look-alike may be meant, so: "a vizsla dog"."""
        subject, bank = self.subject or Concept(""), self.evidence.bank
        if self.sureness >= KIND_BELOW or "animal" not in self.kind_names[1:]:
            return subject
        kind, last_word = self.kinds[0], subject.name.split()[-1]
        is_a_kind = bank.is_general(last_word)
        says_its_kind = is_common(last_word) or kind.name in subject.name or is_a_kind
        if says_its_kind or not is_common(kind.name):
            return subject
        return subject._replace(
            name=f"{subject.name} {kind.name}", plural=f"{subject.name} {kind.plural}"
        )

    @functools.cached_property
    def own_words(self) -> list[str]:
        """The words of its text that guide the model. It would break a name, so those stay out."""
        bank, confidences = self.evidence.bank, self.evidence.confidences

        def is_ordinary(word: str) -> bool:
            if word.islower() or is_common(word):
                return is_in_dictionary(word) and word.lower() not in FUNCTION_WORDS
            index = bank.find(word)  # "Daisy" is a flower only in a photo that may show one.
            if index is None or bank.is_proper[index]:
                return False
            return bool(confidences[index] >= STATED_ABOVE)

        lines = _without_people(self.own and self.own._replace(place="")).split("\n")
        text = " ".join(without_names(describing_part(line)) for line in lines)
        words = filter(is_ordinary, re.findall(r"[^\W\d_]{2,}", text))
        return list(dict.fromkeys(map(str.lower, words)))

    def is_named_in(self, sentence: str) -> bool:
        """True if the sentence mentions the subject, or a kind of it."""
        if not self.subject or self._name_pattern.search(sentence):
            return bool(self.subject)
        bank = self.evidence.bank
        index = None if self.is_learned else bank.find(self.subject.name)
        return any(index in bank.lineage(noun.concept) for noun in bank.nouns(sentence))

    @functools.cached_property
    def _name_pattern(self) -> re.Pattern[str]:
        both = (self.said, self.subject or self.said)
        forms = "|".join(
            re.escape(form) for each in both for form in (each.plural, each.name) if form
        )
        return re.compile(rf"(?<!\w)(?:{forms})(?!\w)", re.IGNORECASE)


def scenes_of(
    bank: Bank,
    names: Names | None,
    features: Features,
    hints: Sequence[Hint] | None = None,
    settings: DecodeSettings = DecodeSettings(),  # noqa: B008 (It is frozen.)
    copies_words: bool = False,
) -> list[Scene]:
    """Returns the scene of each row of `features`. `names` are those that the model has learned."""
    pooled = np.asarray(features["pooled"])
    rows = zip(
        Evidence.of_each(bank, tagger_for(bank), pooled),
        hints or [Hint()] * len(pooled),
        blank_photos(bank, features).tolist(),
        learned_names(names, pooled, hints),
        strict=True,
    )
    return [
        Scene(seen, hint.own, settings.opening, settings.banned_words, is_blank).with_subject(
            name, copies_words
        )
        for seen, hint, is_blank, name in rows
    ]


def learned_names(
    names: Names | None, pooled: np.ndarray, hints: Sequence[Hint] | None
) -> list[Concept | None]:
    """Returns the collection's name for each photo: its hint's, or else one of the model's."""
    found = names.detect(pooled) if names else [None] * len(pooled)
    return [
        hint.name or own for hint, own in zip(hints or [Hint()] * len(found), found, strict=True)
    ]


def blank_photos(bank: Bank, features: Features) -> np.ndarray:
    """Returns [photos]: true for a picture of one flat colour."""
    # The bank knows few colours, but stored features come without their photos' pixels.
    is_flat = np.asarray(features.get("is_flat", False))
    return bank.is_blank(np.asarray(features["pooled"])) | is_flat


def _without_people(own: PhotoText | None) -> str:
    """Its text without its people's names, so that Rose is not taken for a flower."""
    text = str(own or "")
    for word in re.findall(r"\w+", " ".join(own.people)) if own else ():
        text = re.sub(rf"\b{word}\b", "", text)
    return text
