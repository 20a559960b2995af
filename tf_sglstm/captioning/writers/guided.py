"""Captions by the small model: once freely, and once around the subject that the bank sees."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tf_sglstm.captioning import ranking
from tf_sglstm.captioning.checker import SMALL, built_in_checker
from tf_sglstm.captioning.drafts import Draft, check_any, draft_of
from tf_sglstm.captioning.ranking import Option
from tf_sglstm.captioning.repairs import Limits
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import Hint, Scene, scenes_of
from tf_sglstm.concepts import slots
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.matchers import Matcher
from tf_sglstm.concepts.phrases import cut_before, first_repeat
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import Features, rows_of
from tf_sglstm.guidance.own_text import joined_guide

if TYPE_CHECKING:
    from tf_sglstm.captioning.assembly import Model

SEARCHED = 4  # sentences under each guide, whatever --n_best is, so that the best is the same
POOR_FIT = 0.12  # Below it, an adapted model's caption gives way to the subject alone.


def caption_with_concepts(
    model: "Model",
    bank: Bank,
    features: Features,
    settings: DecodeSettings,
    matcher: Matcher | None,
    hints: Sequence[Hint] | None,
) -> list[Caption]:
    """Returns each photo's caption. With no `matcher`, SigLIP reads no text."""
    scenes = scenes_of(bank, model.names, features, hints, settings, copies_words=True)
    # These settings ask for just what the search finds.
    may_cut = not (settings.opening or settings.sample or settings.min_length > 1)
    written = write(model, features, scenes, settings, SEARCHED)
    is_wide = settings.n_best > SEARCHED
    wider = write(model, features, scenes, settings, settings.n_best) if is_wide else written
    results = []
    for scene, found, more in zip(scenes, written, wider, strict=True):
        if scene.is_blank and may_cut:
            results.append(ranking.blank_caption())
            continue
        options = _ranked(scene, found, model.concept_weight, may_cut, matcher)
        if may_cut and not scene.banned:
            options = ranking.own_sentence(scene, matcher, options[0].score) + options
        if is_wide:
            known = {option.text for option in options}
            others = _ranked(scene, more, model.concept_weight, may_cut, None)
            options += [option for option in others if option.text not in known]
        results.append(ranking.caption_of(scene, options, settings.n_best))
    return results


def write(
    model: "Model",
    features: Features,
    scenes: Sequence[Scene],
    settings: DecodeSettings,
    count: int,
) -> list[list[Candidate]]:
    """Returns each photo's best `count` sentences under each guide, with their slots filled."""
    guides = [_guides(model, scene) for scene in scenes]
    rows = [row for row, own in enumerate(guides) for _ in own]
    lists, _ = model.decode(
        rows_of(features, np.array(rows)),
        dataclasses.replace(settings, n_best=count),
        [guide for own in guides for guide in own],
    )
    written: list[list[Candidate]] = [[] for _ in scenes]
    for row, found in zip(rows, lists, strict=True):
        for each in found:
            text: str | None = each.caption
            if slots.SLOT in each.caption:
                text = scenes[row].subject and slots.fill(each.caption, scenes[row].said)
            written[row] += [Candidate(text, each.score)] if text else []
    return written


def drafts_of(scene: Scene, written: Sequence[Candidate]) -> list[Draft]:
    """Returns the sentences with their signs."""
    texts = [each.caption for each in written]
    return [
        draft_of(scene, each.caption, texts[:place] + texts[place + 1 :], likelihood=each.score)
        for place, each in enumerate(written)
    ]


def _guides(model: "Model", scene: Scene) -> list[str]:
    options = [("", scene.own_words)]
    if (subject := scene.subject) and (model.concept_weight or scene.is_learned):
        # The model knows how to use a word that is one token, as that was frequent in training.
        # An adapted model has practised only the slot.
        is_token = not subject.is_proper and len(model.tokenizer.encode(subject.name)) == 1
        is_known = is_token and model.concept_weight == 1
        slot = "" if is_known else slots.slot_guide(subject, scene.kind_names, model.tokenizer)
        options.append((slot, [subject.name, *scene.own_words] if is_known else scene.own_words))
    return [joined_guide(slot, " ".join(words)) for slot, words in options]


def _ranked(
    scene: Scene, written: list[Candidate], weight: float, may_cut: bool, matcher: Matcher | None
) -> list[Option]:
    """`weight` is how far the bank overrules the model. It is 1 unless the model was adapted."""
    lowest = min((each.score for each in written), default=0.0)
    alone = Candidate(scene.said.sentence if scene.subject else ranking.UNKNOWN, lowest)
    limits = Limits(scene.evidence.bank, scene.given, shows_people=scene.shows_people)
    repaired = (Candidate(limits.repaired(each.caption), each.score) for each in written)
    sound = [_before_repeat(scene, each) if may_cut else each for each in repaired]
    sound = [each for each in sound if each.caption]
    if weight < 1:
        return _by_own_style(scene, sound or [alone], weight, may_cut, matcher)
    if may_cut and scene.is_mostly_writing:  # It cannot read, so whatever it adds is made up.
        sound = []
    if not sound or (may_cut and scene.subject and not scene.is_learned):
        sound.append(alone)
    return ranking.ranked(scene, SMALL, drafts_of(scene, sound), may_cut)


def _before_repeat(scene: Scene, written: Candidate) -> Candidate:
    place = first_repeat(scene.without_given(written.caption))
    return (
        written if place is None else Candidate(cut_before(written.caption, place), written.score)
    )


def _by_own_style(
    scene: Scene, written: list[Candidate], weight: float, may_cut: bool, matcher: Matcher | None
) -> list[Option]:
    """An adapted model knows what its collection would publish, so its own likelihood leads."""
    options = []
    for draft in drafts_of(scene, written):
        checked = built_in_checker().check(SMALL, draft.text, draft.phrases)
        score = draft.signs["likelihood"] + weight * math.log(checked.fit) / len(checked.chances)
        options.append(ranking.with_bonus(scene, checked, score, weight / ranking.NAMING_BONUS))
    best, *others = ranking.best_first(options)
    if not matcher:
        return [best, *others]
    # Its errors are not those that the small model's weights were fitted on.
    best = best._replace(checked=check_any(scene, best.text, matcher))
    if weight and may_cut and scene.subject and best.checked.fit < POOR_FIT:
        alone = best._replace(checked=check_any(scene, scene.said.sentence, matcher))
        return [alone, best, *others] if alone.checked.fit > best.checked.fit else [best, *others]
    return [best, *others]
