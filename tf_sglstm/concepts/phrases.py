"""Splits a caption into phrases, so that each can be checked, and a doubtful one left out."""

import itertools
import re
from collections.abc import Sequence

from tf_sglstm.text.proper_names import is_common
from tf_sglstm.text.wordnet import FUNCTION_WORDS

# A phrase can begin with one of these.
JOINTS = frozenset(
    """on in at with near by next under over behind beside inside outside through across along down
    up into onto from and while that which as against around above below between during is are
    holding wearing showing playing carrying standing sitting looking surrounded""".split()
)
# No sentence ends with one of these, which await their object or place: "A marimba sits".
LOOSE_ENDS = (
    FUNCTION_WORDS
    | JOINTS
    | set(
        """sits sit stands stand lays lies close front side full made holds wears looks shows set
        rests rides poses written seen shown hung lit worn visible leads stretches says""".split()
    )
)
# Unlike other words that end so, these are no verbs.
NOUNS_LIKE_VERBS = frozenset(
    """building ceiling painting drawing clothing railing evening morning setting wedding meeting
    lightning icing frosting topping ring wing swing string spring king thing bed shed sled
    red""".split()
)
COLOURS = frozenset(
    "black white blue red green yellow brown gray grey orange silver gold pink purple".split()
)
MAY_RECUR = COLOURS | {"large", "small", "man", "woman"}
WORD = re.compile(r"""["“][^"”]*["”]\S*|\S+""")  # A quotation counts as one word.
# A way to begin that claims nothing about what is shown, as "An archive photo of" does.
FRAME = re.compile(
    r"^(?:[\w-]+ ){0,3}?(?:photo(?:graph)?|picture|image|view|close.?up|portrait|shot)s? of ",
    re.IGNORECASE,
)
ABBREVIATION = re.compile(r"[A-Z][a-z]?\.")  # an initial, or "St."
Span = tuple[int, int]  # of characters


def phrases_of(text: str) -> list[Span]:
    """Returns the phrases in order, without the punctuation between them.

    The text could end after any of them: "A dog", "is running on a beach", "at sunset".
    """
    words, starts = list(WORD.finditer(text)), [0]
    for index, (before, word) in enumerate(itertools.pairwise(words), 1):
        last, is_first = before[0].rstrip(",").lower(), len(starts) == 1
        begins = word[0] in JOINTS or (
            before[0].endswith(",") and not is_first and last not in COLOURS
        )
        # In "A man and a woman" or "black and white" the first half says too little.
        is_pair = word[0] == "and" and (is_first or last in COLOURS)
        if before[0].rstrip('"”').endswith((".", "!", "?")) and word[0][0].isupper():
            starts += [] if ABBREVIATION.fullmatch(before[0]) else [index]
        elif begins and not (is_pair or is_loose_end(last)):
            starts.append(index)
    spans = [
        (words[start].start(), words[end - 1].end())
        for start, end in itertools.pairwise([*starts, len(words)] if words else [])
    ]
    return [(start, start + len(text[start:end].rstrip(",;.!?"))) for start, end in spans]


def is_loose_end(word: str) -> bool:
    """True for a word that is no noun, and that something must follow."""
    return word in LOOSE_ENDS or (word.endswith(("ing", "ed")) and word not in NOUNS_LIKE_VERBS)


def cut_after(text: str, end: int) -> str:
    """Returns the text as far as a phrase's end, with its full stop."""
    return text if end >= len(text.rstrip(",;.!?")) else re.sub(r'(?<!\.")$', ".", text[:end])


def cut_before(text: str, place: int) -> str:
    """Returns the phrases before the one that holds `place`, or "" if that is the first."""
    ends = [end for _, end in phrases_of(text) if end <= place]
    return cut_after(text, ends[-1]) if ends else ""


def without_phrase(text: str, words: Span) -> str:
    """Leaves out the phrase that holds the words, and those that only continue it.

    Returns "" if it is the first.
    """
    spans, place = phrases_of(text), words[0]
    before = [end for _, end in spans if end <= place]
    later = (start for start, _ in spans if start >= words[1])
    start = next((s for s in later if text[s:].split()[0] in JOINTS - {"and", "that"}), None)
    return f"{text[: before[-1]]} {text[start:]}" if before and start else cut_before(text, place)


def replaced(text: str, span: Span, words: str) -> str:
    """Puts other words, or none, in a span's place, and mends the article and the capital."""
    before, after = text[: span[0]], f"{words}{text[span[1] :]}".lstrip(", ")
    if not words:
        before = re.sub(r"(?:,| very) $", " ", re.sub(r"^(\w+ \w+) and $", r"\1 ", before))
    if (article := re.search(r"\b[Aa]n? $", before)) and after:
        ending = "n " if after[0].lower() in "aeiou" else " "
        before = before[: article.start() + 1] + ending
    return before + after if before else after[:1].upper() + after[1:]


def as_clause(sentence: str) -> str:
    """Returns it without its first capital, unless it begins with a name."""
    return sentence[0].lower() + sentence[1:] if is_common(sentence.split()[0]) else sentence


def places_of(words: str, text: str) -> list[Span]:
    """Returns where the text has these whole words, in any letter case."""
    found = re.finditer(rf"(?<!\w){re.escape(words.strip())}(?!\w)", text, re.IGNORECASE)
    return [match.span() for match in found if match[0]]


def is_within(span: Span, others: Sequence[Span]) -> bool:
    """True if one of the others covers the span."""
    return any(start <= span[0] and span[1] <= end for start, end in others)


def first_repeat(text: str) -> int | None:
    """Returns where a word that names something comes for the second time, if one does."""
    words = list(re.finditer(r"[^\W\d_]+", text))
    stems = [word[0].lower().removesuffix("s") for word in words]
    for index, (word, stem) in enumerate(zip(words, stems, strict=True)):
        may_recur = word[0].lower() in FUNCTION_WORDS | MAY_RECUR
        is_idiom = index > 1 and stems[index - 2] == stem and stems[index - 1] in ("by", "to")
        if stems[index - 1 : index] == [stem] or (
            stem in stems[:index] and not (may_recur or is_idiom)
        ):
            return word.start()
    return None
