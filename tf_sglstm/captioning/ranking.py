"""The one ranking of all writers' sentences, and the Caption that is made of it.

Each draft is a candidate whole, and cut after each of its phrases. A candidate scores the logarithm
of the chance that it is true and fit to publish, and a bonus for saying what it was guided to.
"""

import dataclasses
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tf_sglstm.captioning.checker import Checked, built_in_checker
from tf_sglstm.captioning.drafts import Draft, check_any
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import Scene
from tf_sglstm.captioning.writers.own_names import with_own_names, with_subject_named
from tf_sglstm.concepts.evidence import Signs, content_words
from tf_sglstm.concepts.matchers import Matcher
from tf_sglstm.concepts.phrases import as_clause, cut_after, first_repeat, phrases_of
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.text.proper_names import without_names
from tf_sglstm.text.tokens import plain_words, sentences

# What no label says, chosen on validation photos: how much worse false is than thin, and what it
# is worth to name a subject that the bank is sure of, or to use a word of the photo's own text.
CAUTION, NAMING_BONUS, OWN_WORD_BONUS = 2.5, 7.0, 2.0
OWN_SENTENCE_FIT = 0.5
BLANK, UNKNOWN = "A blank image.", "An image."


class Option(NamedTuple):
    """A candidate, with what the checker says of it."""

    checked: Checked
    score: float
    bonus: float = 0.0
    concepts: tuple[str, ...] = ()  # the guiding words that it says

    @property
    def text(self) -> str:
        """Its sentence."""
        return self.checked.text


def ranked(scene: Scene, writer: str, drafts: Sequence[Draft], may_cut: bool) -> list[Option]:
    """Returns the distinct candidates, best first."""
    checker, options = built_in_checker(), []
    for draft in drafts:
        chances = checker.check(writer, draft.text, draft.phrases).chances
        whole_takes_names = _takes_own_names(scene, draft.text)
        for text, count, signs in forms_of(draft):
            if (may_cut and text.startswith(scene.opening)) or text == draft.text:
                checked = Checked(text, chances[:count])
                score = math.log(checker.worth(writer, signs)) + CAUTION * math.log(checked.fit)
                # A cut that hides a second person would name the wrong one.
                if whole_takes_names and _takes_own_names(scene, text):
                    score += OWN_WORD_BONUS
                options.append(with_bonus(scene, checked, score))
    # A learned name alone cannot be false, so it would win where it should not.
    is_name = [scene.is_learned and len(o.checked.chances) == 1 and o.concepts for o in options]
    fuller = [option for option, is_bare in zip(options, is_name, strict=True) if not is_bare]
    return best_first(fuller or options)


def forms_of(draft: Draft) -> Iterator[tuple[str, int, Signs]]:
    """Yields it cut after each phrase: the text, its count of phrases, and signs of its merit."""
    spans = phrases_of(draft.text)
    for count, (_, end) in enumerate(spans, 1):
        text = cut_after(draft.text, end)
        signs = {
            "detail": math.log1p(min(len(content_words(text)), 8)),
            "is_short": len(text.split()) <= 4,
            "is_one_phrase": count == 1,
            "is_cut": count < len(spans),
            "repeats": first_repeat(text) is not None,
            "best_confidence": draft.phrases[count - 1]["best_confidence"],
        }
        yield text, count, signs | draft.signs | (draft.cuts[count - 1] if draft.cuts else {})


def with_bonus(scene: Scene, checked: Checked, score: float, weight: float = 1.0) -> Option:
    """Adds `weight` times the bonus for the guiding words that it says."""
    named = [scene.subject.name] if scene.subject and scene.is_named_in(checked.text) else []
    used = sorted(set(scene.own_words).intersection(plain_words(checked.text)))
    bonus = weight * OWN_WORD_BONUS * len(used)
    if named and scene.is_learned:
        bonus += OWN_WORD_BONUS
    elif named and not scene.evidence.bank.is_general(scene.said.name):  # as "an animal" is
        bonus += weight * NAMING_BONUS * scene.sureness**2
    return Option(checked, score + bonus, bonus, (*named, *used))


def best_first(options: Sequence[Option]) -> list[Option]:
    """Sorts them, and keeps the best of those with the same text."""
    distinct: dict[str, Option] = {}
    for option in sorted(options, key=lambda each: -each.score):
        distinct.setdefault(option.text, option)
    return list(distinct.values())


def own_sentence(scene: Scene, matcher: Matcher | None, score: float) -> list[Option]:
    """Returns the photo's own sentence if it fits, since a person's words beat a writer's."""
    if not (matcher and (text := scene.own_sentence)):
        return []
    fit = check_any(scene, without_names(text), matcher).fit
    return [Option(Checked(text, [fit]), score)] if fit > OWN_SENTENCE_FIT else []


def blank_caption() -> Caption:
    """Returns the caption of a picture of one flat colour."""
    return Caption(BLANK, 0.0, (Candidate(BLANK, 0.0),), fit=1.0)


def caption_of(scene: Scene, options: Sequence[Option], n_best: int) -> Caption:
    """Returns the best options with the collection's and the photo's own names in them."""
    options = options or [Option(Checked(UNKNOWN, [0.0]), 0.0)]
    named = {_named(scene, option.text): option for option in reversed(options[:n_best])}
    candidates = [
        Candidate(text, each.score, each.checked.fit, each.bonus, each.concepts)
        for text, each in sorted(named.items(), key=lambda item: options.index(item[1]))
    ]
    best, text = options[0], candidates[0].caption
    anonymous = _anonymous(scene, options)
    return Caption(
        text,
        best.score,
        tuple(candidates),
        guiding_text=None if scene.own is None else str(scene.own),
        fit=best.checked.fit,
        anonymous_caption="" if anonymous == text else anonymous,
        doubtful=tuple(
            p for p in best.checked.doubtful if p in text and text != scene.own_sentence
        ),
    )


def _takes_own_names(scene: Scene, text: str) -> bool:
    """True if the people or the pet of the photo's own text can be the sentence's subject."""
    if not scene.own or scene.is_mostly_writing:
        return False
    return with_subject_named(text, scene.own, scene.evidence) != text


def _named(scene: Scene, text: str) -> str:
    """A learned name that the sentence has no place for goes before it."""
    if text == scene.own_sentence:
        return text
    if scene.own and not scene.is_mostly_writing:  # A map is of a place, and not in it.
        first, *later = sentences(text) or [text]
        text = " ".join([with_own_names(first, scene.own, scene.evidence), *map(str.strip, later)])
    if scene.is_learned and not (scene.is_named_in(text) or scene.opening):
        text = f"{scene.said.sentence[:-1]}: {as_clause(text)}"
    return text


def _anonymous(scene: Scene, options: Sequence[Option]) -> str:
    """Returns the best caption with only the names that the user gave."""
    if not (own := scene.own):
        return _named(scene, options[0].text)
    public = dataclasses.replace(scene, own=own.without_private_names())

    allowed = re.findall(r"\w+", f"{public.own} {scene.said.name}")
    private = {w for w in re.findall(r"\w+", str(own)) if not (w in allowed or own.names_nobody(w))}

    def is_private(text: str) -> bool:
        if text == scene.own_sentence:
            return text != public.own_sentence and not own.names_nobody(text)
        return not private.isdisjoint(re.findall(r"\w+", text))

    return _named(public, next((o.text for o in options if not is_private(o.text)), UNKNOWN))
