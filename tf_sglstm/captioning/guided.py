"""Captions with a concept bank: it guides the model, and then checks what the model wrote.

The model writes once around a slot for the photo's subject, and once freely. Each sentence is cut
back to what the photo supports, and the best of what is left wins.
"""

import dataclasses
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tf_sglstm.concepts import slots
from tf_sglstm.concepts.bank import Bank, Concept
from tf_sglstm.concepts.checking import Evidence, fit_of
from tf_sglstm.concepts.sentences import cut_before, first_repeat, without_stock_phrases
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import Features, rows_of
from tf_sglstm.evaluation.results import Candidate, Caption
from tf_sglstm.guidance.own_text import joined_guide
from tf_sglstm.guidance.photo_text import PhotoText, roles_in, with_names
from tf_sglstm.matching.base import Matcher
from tf_sglstm.text.proper_names import describing_part, without_names
from tf_sglstm.text.tokens import sentences, words_of
from tf_sglstm.text.wordnet import FUNCTION_WORDS

if TYPE_CHECKING:
    from tf_sglstm.captioning.assembly import Model

SEARCHED = 4  # sentences under each guide
# Chosen on validation photos. They add to a sentence's log-likelihood per token.
NAMING_BONUS, LEARNED_BONUS, OWN_WORD_BONUS = 0.2, 5.0, 0.3
ALONE_PENALTY, SURENESS_BONUS = 1.0, 0.7
CUT_PENALTY, DOUBT_PENALTY, PLURAL_PENALTY, ASIDE_PENALTY = 0.5, 0.2, 0.3, 0.5
KIND_BELOW = 0.9  # the confidence in an animal's name under which its kind is said too
UNSUPPORTED_BELOW = -1.0  # the log-odds of a noun
SOUND_FIT = 0.15  # Below it, the subject alone is tried.
OWN_SENTENCE_FIT, OWN_SENTENCE_WORDS = 0.5, range(4, 31)
UNKNOWN, BLANK = "An image.", "A blank image."


class Hint(NamedTuple):
    """What is known of a photo besides its pixels."""

    own: PhotoText | None = None
    name: Concept | None = None  # One with an empty name says that the model's own do not apply.


@dataclass(frozen=True)
class _Photo:
    evidence: Evidence
    subject: Concept | None
    kinds: list[str]  # the subject's, the nearest first
    sureness: float
    is_learned: bool  # The subject is one of the collection's own names.
    own: PhotoText | None

    @property
    def said(self) -> Concept:
        """An animal that may be a look-alike gets its kind too: "a vizsla dog"."""
        subject = self.subject or Concept("")
        is_doubtful = self.sureness < KIND_BELOW and self.kinds[1:] and self.kinds[-1] == "animal"
        if not is_doubtful or " " in self.kinds[0] or self.kinds[0] in subject.name:
            return subject
        kind = self.evidence.bank.concepts[self.evidence.bank.find(self.kinds[0]) or 0]
        return subject._replace(
            name=f"{subject.name} {kind.name}", plural=f"{subject.name} {kind.plural}"
        )

    @functools.cached_property
    def own_words(self) -> list[str]:
        """Names are left out. The model would break them, so they are put in afterwards."""
        lines = str(self.own or "").split("\n")
        words = words_of(" ".join(without_names(describing_part(line)) for line in lines))
        return [
            word for word in dict.fromkeys(words) if word.isalpha() and word not in FUNCTION_WORDS
        ]


def caption_with_concepts(
    model: "Model",
    bank: Bank,
    features: Features,
    settings: DecodeSettings,
    matcher: Matcher | None,
    hints: Sequence[Hint] | None,
) -> list[Caption]:
    pooled = np.asarray(features["pooled"])
    hints = hints or [Hint()] * len(pooled)
    names = model.names.detect(pooled) if model.names else [None] * len(pooled)
    photos = [
        _look_at(Evidence(bank, confidences), hint.name or name, hint.own, settings)
        for confidences, hint, name in zip(bank.confidences(pooled), hints, names, strict=True)
    ]
    lists = [
        _ranked(photo, written, settings, model.concept_weight)
        for photo, written in zip(photos, _write(model, features, photos, settings), strict=True)
    ]
    fits: list[float | None] = [None] * len(photos)
    if matcher:
        lists, fits = _checked(photos, lists, pooled, matcher, settings, model.concept_weight == 1)
    results = []
    for photo, found, fit, is_blank in zip(photos, lists, fits, bank.is_blank(pooled), strict=True):
        keywords = bank.keywords(photo.evidence.confidences)
        if is_blank and _is_free(settings):
            found, fit, keywords = [Candidate(BLANK, 0.0)], fit and 1.0, ("blank",)
        elif photo.subject and photo.is_learned:
            keywords = (photo.subject.name, *keywords)
        if photo.own:
            found = [_with_own_names(each, photo) for each in found]
        guiding = None if photo.own is None else str(photo.own)
        best = tuple(found[: settings.n_best])
        results.append(Caption(best[0].caption, best[0].score, best, guiding, fit, keywords))
    return results


def _is_free(settings: DecodeSettings) -> bool:
    """Whether a caption may be one that the search did not find."""
    return not (settings.opening or settings.sample or settings.min_length > 1)


def _look_at(
    evidence: Evidence, name: Concept | None, own: PhotoText | None, settings: DecodeSettings
) -> _Photo:
    bank, banned = evidence.bank, set(words_of(" ".join(settings.banned_words)))
    if name and name.name and banned.isdisjoint(words_of(name.name)):
        kind = bank.find(name.kind)
        kinds = [] if kind is None else [bank.concepts[i].name for i in bank.lineage(kind)]
        return _Photo(evidence, name, kinds, 1.0, True, own)
    stated = [noun.concept for noun in bank.mentions(str(own or ""))]
    index = bank.subject(evidence.confidences, stated)
    lineage = [] if index is None else bank.lineage(index)
    lineage = [i for i in lineage if banned.isdisjoint(words_of(bank.concepts[i].name))]
    if not lineage:
        return _Photo(evidence, None, [], 0.0, False, own)
    subject, *above = (bank.concepts[i] for i in lineage)
    sureness = 1.0 if lineage[0] in stated else float(evidence.confidences[lineage[0]])
    return _Photo(evidence, subject, [kind.name for kind in above], sureness, False, own)


def _write(
    model: "Model", features: Features, photos: Sequence[_Photo], settings: DecodeSettings
) -> list[list[Candidate]]:
    """Each photo's sentences under both guides, with their slots still open."""
    rows, guides = [], []
    for row, photo in enumerate(photos):
        subject = photo.subject
        options = [("", photo.own_words)]
        if subject and (model.concept_weight or photo.is_learned):
            # The model knows how to use a word that is one token, as that was frequent in training.
            is_known = not subject.is_proper and len(model.tokenizer.encode(subject.name)) == 1
            slot = "" if is_known else slots.slot_guide(subject, photo.kinds, model.tokenizer)
            options.append((slot, [subject.name] * is_known + photo.own_words))
        for slot, words in options:
            rows.append(row)
            guides.append(joined_guide(slot, " ".join(words)))
    wide = dataclasses.replace(settings, n_best=max(settings.n_best, SEARCHED))
    lists, _ = model.decode(rows_of(features, np.array(rows)), wide, guides)
    written: list[list[Candidate]] = [[] for _ in photos]
    for row, found in zip(rows, lists, strict=True):
        written[row] += found
    return written


def _ranked(
    photo: _Photo, written: Sequence[Candidate], settings: DecodeSettings, weight: float
) -> list[Candidate]:
    judged = [_judged(photo, each, settings, weight) for each in written]
    if not any(judged) or (photo.subject and _is_free(settings) and (weight or photo.is_learned)):
        score = max(each.score for each in written) - ALONE_PENALTY
        alone = Candidate(_subject_alone(photo), score)
        judged.append(_judged(photo, alone, settings, weight) or alone)
    distinct: dict[str, Candidate] = {}
    for each in sorted(filter(None, judged), key=lambda each: -each.score):
        distinct.setdefault(each.caption, each)
    return list(distinct.values())


def _judged(
    photo: _Photo, written: Candidate, settings: DecodeSettings, weight: float
) -> Candidate | None:
    """With its slot filled, cut back to its sound part, and scored."""
    subject, whole, bonus = photo.subject, written.caption, 0.0
    if slots.SLOT in whole:
        bonus -= PLURAL_PENALTY * bool(slots.PLURAL_SLOT in whole and subject and subject.article)
        bonus -= ASIDE_PENALTY * (not slots.AS_SUBJECT.match(whole))
        whole = slots.fill(whole, photo.said) or "" if subject else ""
    text = _sound_part(whole, photo, checks_nouns=weight == 1) if _is_free(settings) else whole
    if not text:
        return None
    named = [subject.name] if subject and _names(text, subject) else []
    used = sorted(set(photo.own_words).intersection(words_of(text)))
    supports = [photo.evidence.support(index) for index, _ in _other_nouns(text, photo)]
    for_naming = (
        LEARNED_BONUS
        if photo.is_learned
        else weight * (NAMING_BONUS + photo.sureness * SURENESS_BONUS)
    )
    bonus += for_naming * len(named) + OWN_WORD_BONUS * len(used) - CUT_PENALTY * (text != whole)
    bonus -= weight * DOUBT_PENALTY * float(np.logaddexp(0, -np.array(supports)).sum())
    return Candidate(text, written.score + bonus, written.score, bonus, (*named, *used))


def _names(text: str, subject: Concept) -> bool:
    forms = "|".join(map(re.escape, filter(None, [subject.name, subject.plural])))
    return bool(re.search(rf"(?<!\w)(?:{forms})(?!\w)", text, re.IGNORECASE))


def _other_nouns(text: str, photo: _Photo) -> list[tuple[int, int]]:
    """The index and place of each noun that neither is the subject nor stands in the own text."""
    name = photo.said.name if photo.said.name in text else (photo.subject or photo.said).name
    masked = re.sub(re.escape(name), "_" * len(name), text, flags=re.IGNORECASE) if name else text
    nouns = photo.evidence.bank.nouns(masked)
    return [
        (n.concept, n.start) for n in nouns if text[n.start : n.end].lower() not in photo.own_words
    ]


def _sound_part(text: str, photo: _Photo, checks_nouns: bool) -> str:
    text = without_stock_phrases(text)
    nouns = _other_nouns(text, photo) if checks_nouns else []
    faults = [start for index, start in nouns if photo.evidence.support(index) < UNSUPPORTED_BELOW]
    if (repeat := first_repeat(text)) is not None:
        faults.append(repeat)
    return cut_before(text, min(faults)) if faults else text


def _subject_alone(photo: _Photo) -> str:
    return photo.said.sentence if photo.subject else UNKNOWN


def _checked(
    photos: Sequence[_Photo],
    lists: Sequence[list[Candidate]],
    pooled: np.ndarray,
    matcher: Matcher,
    settings: DecodeSettings,
    may_shorten: bool,
) -> tuple[list[list[Candidate]], list[float | None]]:
    """Gives each best sentence its fit. Reading a sentence is slow, so few others get one."""

    def fits_of(texts: dict[int, str]) -> dict[int, float]:
        plain = [_without_copied_names(text, photos[row]) for row, text in texts.items()]
        evidence = [photos[row].evidence for row in texts]
        fits = fit_of(plain, pooled[list(texts)], evidence, matcher) if texts else []
        return dict(zip(texts, fits, strict=True))

    def replace(texts: dict[int, str], least: dict[int, float]) -> None:
        for row, fit in fits_of(texts).items():
            if fit > least[row]:
                rest = [each for each in ranked[row] if each.caption != texts[row]]
                ranked[row], fits[row] = [Candidate(texts[row], ranked[row][0].score), *rest], fit

    ranked = list(lists)
    fits = fits_of({row: found[0].caption for row, found in enumerate(ranked)})
    if _is_free(settings) and may_shorten:
        unsound = [
            row for row, photo in enumerate(photos) if photo.subject and fits[row] < SOUND_FIT
        ]
        replace({row: _subject_alone(photos[row]) for row in unsound}, dict(fits))
    if _is_free(settings) and not settings.banned_words:
        own = {row: text for row, photo in enumerate(photos) if (text := _own_sentence(photo))}
        replace(own, {row: min(fits[row], OWN_SENTENCE_FIT) for row in own})
    return ranked, list(fits.values())


def _own_sentence(photo: _Photo) -> str:
    """The first of its own text that could describe it. It is a caption if it fits."""
    lines = photo.own.text.split("\n") if photo.own else []
    parts = (part for line in lines for part in sentences(describing_part(line)))
    text = next((part for part in parts if len(part.split()) in OWN_SENTENCE_WORDS), "")
    return text and f"{text[0].upper()}{text[1:].rstrip('.!')}."


def _without_copied_names(text: str, photo: _Photo) -> str:
    """A name that came from text is no evidence that the sentence is true."""
    if photo.subject and photo.is_learned:
        kind = f"a {photo.kinds[0]}" if photo.kinds else "something"
        text = re.sub(re.escape(photo.subject.phrase), kind, text, flags=re.IGNORECASE)
    if photo.own and text == _own_sentence(photo):
        return without_names(text)
    return text


def _with_own_names(candidate: Candidate, photo: _Photo) -> Candidate:
    if not photo.own or candidate.caption == _own_sentence(photo):
        return candidate
    bank = photo.evidence.bank
    stated = (bank.concepts[noun.concept] for noun in bank.mentions(str(photo.own)))
    roles = roles_in(photo.own, [concept.phrase for concept in stated if concept.is_proper])
    is_pet = photo.subject and not photo.is_learned and {"dog", "cat"} & set(photo.kinds)
    pet = photo.subject.name if photo.subject and is_pet else ""
    return dataclasses.replace(candidate, caption=with_names(candidate.caption, roles, pet))
