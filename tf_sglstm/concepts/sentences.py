"""Shortens a sentence to the part that can stand: before a repeat, or a noun that is not there."""

import re
from collections.abc import Iterator

from tf_sglstm.text.wordnet import FUNCTION_WORDS

# A sentence can end before one of these.
JOINTS = frozenset(
    """on in at with near by next under over behind beside inside outside through across along down
    up into onto from and while that which as against around above below between to for""".split()
)
# And not after one of these, nor after a verb that awaits its place: "A marimba is sitting".
LOOSE_ENDS = (
    FUNCTION_WORDS
    | JOINTS
    | set(
        """sitting sits sit standing stands stand laying lays lying lies next close front side
        full filled covered topped made holding holds wearing wears looking looks displayed placed
        surrounded hanging attached leaning showing shows going set located has resting rests
        riding rides using carrying pulling served mounted decorated lined growing parked perched
        posing poses dressed written""".split()
    )
)
OPENING_VERBS = frozenset("is are holding wearing showing playing carrying".split())
# The model ends with these where it has nothing to say.
FILLER = re.compile(r"\bin the (?:middle of|shape of|background)\b")
COLOUR = "(?:black|white|blue|red|green|yellow|brown|gr[ae]y|orange|silver|pink)"
MAY_RECUR = frozenset("white black red blue green brown yellow large small man woman".split())


def without_stock_phrases(sentence: str) -> str:
    """Those that the model writes out of habit, which no noun check would catch."""
    text = re.sub(
        r"^An? (?:\w+ and \w+|old|blurry) (?:photo|picture|image|photograph) of ", "", sentence
    )
    text = re.sub(r"\b(\w+) and \1\b", r"\1", text)
    text = re.sub(rf"^(An? ){COLOUR} and {COLOUR} (?=(\w))", _article, text)
    if re.match(r"An? (?!\w*\s?\w+ of )", text) and " and " not in text and "each other" in text:
        text = cut_before(text, text.index("each other"))
    return text[:1].upper() + text[1:]


def _article(match: re.Match[str]) -> str:
    return "An " if match[2].lower() in "aeio" else "A "


def cut_before(sentence: str, position: int) -> str:
    """Without the phrase that holds `position`, and all after it. Empty if that is the first."""
    words = re.findall(r"\S+", sentence[:position])
    joints = [
        index
        for index, word in enumerate(words[1:], 1)
        if word in JOINTS and not (word == "and" and words[index - 1].lower() in MAY_RECUR)
    ]
    if not joints:
        return ""
    text = _ended(words[: joints[-1]])
    # A list that loses its last item needs its "and" back.
    return re.sub(r",(?=[^,]*$)", " and", text) if words[joints[-1]] == "and" else text


def shorter_forms(sentence: str) -> Iterator[str]:
    """Without its last phrase, then its last two, and so on. A verb may open a phrase too."""
    words = sentence.split()
    verbs = [index for index, word in enumerate(words[2:], 2) if word in OPENING_VERBS]
    forms = cut_before(sentence, len(sentence)), _ended(words[: max(verbs, default=0)])
    if shorter := max(forms, key=len):
        yield shorter
        yield from shorter_forms(shorter)


def _ended(words: list[str]) -> str:
    while words and (words[-1].rstrip(",").lower() in LOOSE_ENDS or words[-2:] == ["on", "top"]):
        words = words[:-1]
    return " ".join(words).rstrip(",") + "." if words else ""


def first_repeat(sentence: str) -> int | None:
    """Where a word that names something comes for the second time. "Side by side" is no repeat."""
    words = list(re.finditer(r"[^\W\d_]+", sentence))
    stems = [word[0].lower().removesuffix("s") for word in words]
    for index, (word, stem) in enumerate(zip(words, stems, strict=True)):
        is_exempt = word[0].lower() in FUNCTION_WORDS | MAY_RECUR or (
            index and word[0][0].isupper()
        )
        is_idiom = index > 1 and stems[index - 2] == stem and stems[index - 1] in ("by", "to")
        if index and stems[index - 1] == stem and not word[0][0].isupper():
            return word.start()
        if stem in stems[:index] and not (is_exempt or is_idiom):
            return word.start()
    return None
