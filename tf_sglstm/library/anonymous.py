"""Keeps the names that a model took from a photo's metadata private when its caption is changed."""

import difflib
import re

from tf_sglstm.captioning.result import Caption

PIECE = re.compile(r"\s*(?:[\w'’-]+|\S)")  # a word or a mark, with the space before it


def is_same_sentence(named: str, anonymous: str) -> bool:
    """False where the caption is the photo's own text, and the other a model's that nobody saw."""
    words, others = (set(re.findall(r"\b[a-z]\w*", text)) for text in (named, anonymous))
    return 2 * len(words & others) >= len(others)


def anonymous_form(text: str, before: Caption) -> str:
    """Returns the text without the names that were private in the caption before it, or "".

    So "Ida is standing in Newquay" follows "Ida is posing in Newquay" to "A woman is standing".
    """
    if not before.anonymous_caption or not is_same_sentence(
        before.caption, before.anonymous_caption
    ):
        return ""
    named, plain = PIECE.findall(before.caption), PIECE.findall(before.anonymous_caption)
    changed = text
    for _, a, b, c, d in difflib.SequenceMatcher(None, named, plain, False).get_opcodes():
        old, new = "".join(named[a:b]), "".join(plain[c:d])
        if old != new and old != old.lower():
            changed = changed.replace(old, new, 1)
    return "" if changed == text else changed
