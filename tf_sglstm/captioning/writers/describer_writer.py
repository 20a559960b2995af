"""Captions by the describer. It is guided by beginning its answer, and then checked."""

import dataclasses
import re
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from tf_sglstm.captioning import people, ranking
from tf_sglstm.captioning.checker import DESCRIBER, DOUBTFUL_BELOW, Checked, built_in_checker
from tf_sglstm.captioning.drafts import Draft, draft_of, shared_words, siglip_logits
from tf_sglstm.captioning.ranking import Option
from tf_sglstm.captioning.repairs import Limits
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import Scene
from tf_sglstm.captioning.writers.own_names import MOST_NAMES, listed
from tf_sglstm.captioning.writers.styles import ONE_SENTENCE, SHORT_CAPTION, STYLES, Style, as_title
from tf_sglstm.concepts.evidence import Signs, content_words
from tf_sglstm.concepts.matchers import Matcher
from tf_sglstm.concepts.phrases import cut_after, phrases_of
from tf_sglstm.describer.chat import SENTENCE_END, PhotoChat, Prompt, Token, write_together
from tf_sglstm.describer.model import NAME
from tf_sglstm.text.tokens import sentences

CAPTION_TOKENS = 40
VIEW = "A view of"  # Begun by a landmark's name alone, it recites facts from memory.
LEAST_LOG_PROBABILITY = -9  # of a landmark's name, to the describer. Chosen on validation photos.
Reply = tuple[Prompt, str]  # and the text of its answer


class DescriberWriter:
    """Writes about one photo. `witnesses` are the small model's sentences, a second opinion."""

    def __init__(
        self,
        chat: PhotoChat,
        scene: Scene,
        matcher: Matcher,
        witnesses: Sequence[str],
        read_writing: Callable[[], str],
    ) -> None:
        if scene.said.is_proper and not _has_evidence(scene, chat, read_writing):
            scene = scene.with_kind_as_subject()
        self.chat, self.scene, self._matcher, self._witnesses = chat, scene, matcher, witnesses
        given = [*scene.given, scene.said.name, *str(scene.own or "").splitlines()]
        bank = scene.evidence.bank
        self._limits = Limits(bank, given, scene.banned, scene.shows_people, read_writing)

    def caption(self, written: Sequence[Reply], style: str, n_best: int) -> Caption:
        """Returns the best caption in one of STYLES, from the answers to its `prompts`."""
        scene = self.scene
        answers = self._repaired(written) or self._small_models_answers()
        options = self.ranked(answers, answers)
        if options:
            options = self._begun_with_people(options[0], answers) + options
        if options and STYLES[style].most_sentences > 1:
            options = [self._continued(options[0], STYLES[style], answers), *options]
        elif options and not (scene.opening or scene.banned):
            options = ranking.own_sentence(scene, self._matcher, options[0].score) + options
        found = ranking.caption_of(scene, list({o.text: o for o in options}.values()), n_best)
        if style == "title":
            found = found.reworded(as_title)
        is_theirs = found.caption == scene.own_sentence
        return dataclasses.replace(found, describer="" if is_theirs else NAME)

    def prompts(self) -> list[Prompt]:
        """Returns three free requests, and one whose answer begins with the subject."""
        scene, name = self.scene, self.scene.said
        prompts = [Prompt(request, scene.opening) for request in (SHORT_CAPTION, ONE_SENTENCE)]
        if scene.opening:
            return prompts
        prompts.append(Prompt(SHORT_CAPTION, choice=1))
        opening = name.sentence[:-1] if scene.subject else ""
        if name.is_proper and "animal" in scene.kind_names:
            opening += f" the {scene.kinds[0].name}"
        elif name.is_proper:
            opening = f"{VIEW} {name.phrase}"
        return prompts + [Prompt(SHORT_CAPTION, opening)] * bool(opening)

    def _repaired(self, written: Sequence[Reply]) -> list[Reply]:
        """Returns what may be said of each answer, if anything may."""
        repaired = ((prompt, self._limits.repaired(_finished(text))) for prompt, text in written)
        return [(prompt, text) for prompt, text in repaired if text]

    def ranked(self, answers: Sequence[Reply], all_answers: Sequence[Reply]) -> list[Option]:
        """Returns the answers and their shorter forms, best first."""
        return ranking.ranked(self.scene, DESCRIBER, self.drafts(answers, all_answers), True)

    def drafts(self, answers: Sequence[Reply], all_answers: Sequence[Reply]) -> list[Draft]:
        """Returns the answers with their signs. Each is compared with the rest of `all_answers`."""
        if not answers:
            return []
        scene, texts = self.scene, [text for _, text in answers]
        asked = dict.fromkeys(
            (prompt.request, text) for prompt, text in [*answers, *all_answers[:2]]
        )
        tokens_of = dict(zip(asked, self.chat.tokens_of(list(asked)), strict=True))
        judged = [tokens_of[prompt.request, text] for prompt, text in answers]
        usual = [tokens_of[prompt.request, text] for prompt, text in all_answers[:2]]
        unsureness = statistics.fmean(token.entropy for tokens in usual for token in tokens)
        drafts = []
        for answer, tokens, logit in zip(
            answers, judged, siglip_logits(scene, texts, self._matcher), strict=True
        ):
            prompt, text = answer
            begun = len(prompt.opening) if text.startswith(prompt.opening) else 0
            is_guessed = bool(begun) and not (scene.is_learned or scene.opening)
            is_guessed &= not any(name in prompt.opening for name in scene.people)
            surprise = sum(token.log_probability for token in tokens[1:] if token.end <= begun)
            others = [other[1] for other in all_answers if other is not answer]
            draft = draft_of(
                scene, text, others, siglip=logit, opening=surprise * is_guessed, unsure=unsureness
            )
            spans, claims = phrases_of(text), scene.without_given(text)
            claimed = [token for token in tokens if claims[token.end - 1 : token.end] != "_"]
            more: list[Signs] = [
                {
                    "entropy": _entropy(text, tokens, max(start, begun), end),
                    "small_model_agrees": share,
                    "opening": draft.signs["opening"] * (start == 0),
                }
                | _probed(claimed, start, end, "phrase_values")
                for (start, end), share in zip(
                    spans, shared_words(scene, text, self._witnesses), strict=True
                )
            ]
            cuts = [
                _probed(claimed, 0, end, "caption_values")
                | _probed(claimed, end - 1, end, "last_values")
                for _, end in spans
            ]
            drafts.append(draft.with_signs(more)._replace(cuts=cuts))
        return drafts

    def _small_models_answers(self) -> list[Reply]:
        """For a photo of which the describer says only what it may not."""
        opening = self.scene.opening
        texts = [f"{opening}."] if opening else map(self._limits.repaired, self._witnesses[:2])
        return [(Prompt(SHORT_CAPTION, opening), text) for text in texts if text]

    def _begun_with_people(self, best: Option, answers: Sequence[Reply]) -> list[Option]:
        """Returns a caption that opens with the photo's people, if they can only be its subject."""
        scene, bank, names = self.scene, self.scene.evidence.bank, self.scene.people
        if scene.opening or not 0 < len(names) <= MOST_NAMES:
            return []
        mentioned = bank.nouns_under("person", best.text)
        is_one = len(mentioned) == 1 and not re.search(rf"\b{people.MANY}\b", best.text)
        is_named = names[0] in ranking.caption_of(scene, [best], 1).caption
        if is_named or not mentioned or is_one != (len(names) == 1):
            return []
        prompt = Prompt(SHORT_CAPTION, listed(names))
        [written] = self.chat.write([prompt], CAPTION_TOKENS, 1)
        begun = self.ranked(self._repaired([(prompt, written)]), answers)
        return [
            option._replace(checked=option.checked._replace(text=text))
            for option in begun[:1]
            if (text := people.without_pronouns(option.text)).startswith(opening := listed(names))
            and len(phrases_of(text)) > 1
            and not people.people_in(text.removeprefix(opening), bank)
        ]

    def _continued(self, first: Option, style: Style, answers: Sequence[Reply]) -> Option:
        """Returns the caption with further sentences, each as far as its first doubtful phrase."""
        prompt = Prompt(style.describer_request, first.text)
        [whole] = self.chat.write([prompt], style.most_tokens, style.most_sentences - 1)
        text, chances = first.text, list(first.checked.chances)
        has_people = bool(people.people_in(text, self._limits.bank))
        limits = dataclasses.replace(
            self._limits, shows_people=self._limits.shows_people or has_people
        )
        for sentence in sentences(" ".join(whole.removeprefix(first.text).split())):
            sentence = limits.repaired(sentence.strip()) if SENTENCE_END.search(sentence) else ""
            if not sentence or sentence in text:
                continue
            [draft] = self.drafts([(Prompt(style.describer_request), sentence)], answers)
            signs = draft.phrases
            if style is STYLES["long"]:  # It asks for detail that the short captions do not have.
                signs = [each | {"unshared_words": 0, "agreement": 1} for each in signs]
            own = built_in_checker().check(DESCRIBER, sentence, signs).chances
            count = next((n for n, chance in enumerate(own) if chance < DOUBTFUL_BELOW), len(own))
            if count > 1 or count == len(own):  # A first phrase alone is mostly just "The sky".
                text += " " + cut_after(sentence, phrases_of(sentence)[count - 1][1])
                chances += own[:count]
        return first._replace(checked=Checked(text, chances))


def captions_by(writers: Sequence[DescriberWriter], style: str, n_best: int) -> list[Caption]:
    """Returns each one's caption. Their chats share a tree, so all their answers grow together."""
    answers = [writer.chat.begin(writer.prompts()) for writer in writers]
    write_together([answer for own in answers for answer in own], CAPTION_TOKENS, 1)
    return [
        writer.caption([(answer.prompt, answer.text) for answer in own], style, n_best)
        for writer, own in zip(writers, answers, strict=True)
    ]


def _has_evidence(scene: Scene, chat: PhotoChat, read_writing: Callable[[], str]) -> bool:
    """The bank takes any pier for the one that it knows, so a landmark needs a second witness."""
    if scene.is_learned or scene.is_stated:
        return True
    [tokens] = chat.tokens_of([(SHORT_CAPTION, f"{VIEW} {scene.said.phrase}")])
    if sum(t.log_probability for t in tokens if t.end > len(VIEW)) > LEAST_LOG_PROBABILITY:
        return True
    return Limits(scene.evidence.bank, read_writing=read_writing).is_read(scene.said.name)


def _finished(text: str) -> str:
    """Ends it with a full stop. One that ran out of tokens loses its last phrase."""
    text = re.sub(r"^A (?=[AaIi])", "An ", " ".join(text.split()))  # "A" came before its noun.
    spans = phrases_of(text)
    if not spans or SENTENCE_END.match(text, len(text.rstrip('"”')) - 1):
        return text
    is_broken_off = len(text.split()) > CAPTION_TOKENS / 2 and len(spans) > 1
    return cut_after(text, spans[-2][1]) if is_broken_off else f"{text.rstrip(',;:')}."


def _probed(tokens: Sequence[Token], start: int, end: int, name: str) -> Signs:
    """Returns the mean of the tokens' values in a part of the text, if any has them."""
    values = [t.values for t in tokens if start < t.end <= end and t.values is not None]
    return {name: np.mean(values, 0)} if values else {}


def _entropy(text: str, tokens: Sequence[Token], start: int, end: int) -> float:
    """Returns how unsure the describer was of the words that say something, in all."""
    starts = [0, *(token.end for token in tokens)]
    return sum(
        token.entropy
        for begins, token in zip(starts[1:], tokens[1:], strict=False)
        if start < token.end <= end and content_words(text[begins : token.end])
    )
