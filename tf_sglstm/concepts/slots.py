"""How a name gets into a sentence whole: the model writes a slot, and the name then fills it.

Told "a § dog animal", the model writes "A brown § running on a beach." So it needs no sentence
about beagles to write one, and it never spells a name itself (Lu et al.'s Neural Baby Talk).
"""

import re
from collections.abc import Sequence

from tf_sglstm.concepts.bank import Concept
from tf_sglstm.text.tokenizers import Tokenizer
from tf_sglstm.text.wordnet import FUNCTION_WORDS

SLOT, PLURAL_SLOT = "§", "§s"
ARTICLES = ("a", "an", "the", "one", "some", "this")
MOST_ADJECTIVES = 4
# Where a subject stands: first, after "A plate of", or as what someone holds, rides or visits.
AS_SUBJECT = re.compile(
    rf"(?:(?!\b(?:with|on|in|at|to|by|near|next|is|are)\b)[^{SLOT}])*{SLOT}"
    rf"|An? (?:\w+ )*(?:plate|bowl|vase|glass|tray|table) (?:\w+ )?with (?:\w+ ){{0,2}}{SLOT}"
    rf"|(?:\w+ )*(?:man|woman|person|people|boy|girl|child) [^{SLOT}]*{SLOT}"
)


def slot_guide(concept: Concept, kinds: Sequence[str], tokenizer: Tokenizer) -> str:
    """The slot as the name is used, and the words that say what sort of thing it is."""
    is_plural = not concept.article and concept.plural == concept.name
    slot = (
        f"a {SLOT}" if concept.article or concept.is_proper else PLURAL_SLOT if is_plural else SLOT
    )
    last_word = [] if concept.is_proper else concept.name.lower().split()[-1:]
    words = dict.fromkeys([*last_word, *(word for kind in kinds for word in kind.lower().split())])
    return " ".join([slot, *(word for word in words if len(tokenizer.encode(word)) == 1)])


def fill(sentence: str, concept: Concept) -> str | None:
    """The sentence with the name in its one slot, or None if the name does not go there."""
    match = re.fullmatch(rf"((?:[^{SLOT}]* )?){SLOT}(s?)((?:\W[^{SLOT}]*)?)", sentence)
    if not match or (match[2] and not concept.plural):
        return None
    if concept.is_proper and match[3].startswith(" of "):
        return None
    before, name = match[1].split(), concept.plural if match[2] else concept.name
    start = _start_of_phrase(before)
    has_a = "".join(before[start : start + 1]).lower() in ("a", "an")
    if concept.is_proper:  # "A large white §" becomes "The Taj Mahal".
        before, name = before[:start], concept.phrase
    elif has_a and (match[2] or not concept.article):
        del before[start]
    elif has_a and start == len(before) - 1:
        before[start] = concept.article
    elif not before and concept.article and not match[2]:
        name = concept.phrase
    text = " ".join([*before, name]) + match[3]
    return text[0].upper() + text[1:]


def _start_of_phrase(before: Sequence[str]) -> int:
    """Where the slot's article stands or, with none, its first adjective."""
    start = len(before)
    while start > max(0, len(before) - MOST_ADJECTIVES - 1):
        word = before[start - 1].lower()
        if word in ARTICLES:
            return start - 1
        if (word in FUNCTION_WORDS and word not in ("and", "very")) or word.endswith("ing"):
            return start
        start -= 1
    return 0 if start == 0 else len(before)
