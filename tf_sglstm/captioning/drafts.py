"""A writer's sentence with the signs that the checker weighs, as far as all writers share them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tf_sglstm.captioning.checker import OTHER, Checked, built_in_checker
from tf_sglstm.captioning.scenes import Scene
from tf_sglstm.concepts.evidence import Signs, content_words
from tf_sglstm.concepts.matchers import Matcher
from tf_sglstm.concepts.phrases import FRAME, phrases_of
from tf_sglstm.text.tokens import sentences


class Draft(NamedTuple):
    """One sentence as its writer left it."""

    text: str
    phrases: list[Signs]
    signs: Signs  # of the whole, which each of its shorter forms shares
    cuts: Sequence[Signs] = ()  # of the text as far as each phrase's end, if its writer has any

    def with_signs(self, more: Sequence[Signs]) -> "Draft":
        """Returns it with more signs for each phrase."""
        return self._replace(phrases=[a | b for a, b in zip(self.phrases, more, strict=True)])


def draft_of(scene: Scene, text: str, others: Sequence[str] = (), **whole: float) -> Draft:
    """`others` are the writer's other sentences. What only one of them says is often false."""
    spans, checked = phrases_of(text), scene.without_given(text)
    said = [_stems(other) for other in others]
    phrases = scene.evidence.signs(checked, spans)
    for (start, end), signs in zip(spans, phrases, strict=True):
        shares = [sum(s in other for other in said) for s in _stems(checked[start:end])]
        signs["unshared_words"] = shares.count(0)
        signs["agreement"] = sum(shares) / (len(shares) * len(said)) if shares and said else 1
    return Draft(text, [signs | whole for signs in phrases], whole)


def shared_words(scene: Scene, text: str, others: Sequence[str]) -> list[float]:
    """Returns for each phrase the share of its words that any of the other sentences has."""
    said, checked = set().union(*map(_stems, others)), scene.without_given(text)
    words = (_stems(checked[start:end]) for start, end in phrases_of(text))
    return [len(own & said) / len(own) if own else 1.0 for own in words]


def siglip_logits(scene: Scene, texts: Sequence[str], matcher: Matcher) -> list[float]:
    """Returns how well each whole sentence matches the photo, less what is no claim about it."""
    claims = [scene.with_kind_for_name(FRAME.sub("", text, 1) or text) for text in texts]
    return [float(logit) for logit in matcher.score(scene.evidence.pooled[None], claims)[0]]


def drafts_by_siglip(scene: Scene, texts: Sequence[str], matcher: Matcher) -> list[Draft]:
    """Returns the drafts of a writer that gives no signs of its own."""
    logits = siglip_logits(scene, texts, matcher)
    return [draft_of(scene, t, siglip=logit) for t, logit in zip(texts, logits, strict=True)]


def check_any(scene: Scene, text: str, matcher: Matcher) -> Checked:
    """Checks a text of any length by any writer, a sentence at a time."""
    drafts = drafts_by_siglip(scene, sentences(text) or [text], matcher)
    checked = (built_in_checker().check(OTHER, each.text, each.phrases) for each in drafts)
    return Checked(text, [chance for each in checked for chance in each.chances])


def _stems(text: str) -> set[str]:
    return {re.sub(r"(?:ing)?s?$", "", word) for word in content_words(text)}
