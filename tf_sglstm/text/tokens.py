"""Sentences and tokens, keeping what the paper keeps: 5th, 9/11, macy's, sight-seeing, :-)."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from tf_sglstm.text.languages import UNSPACED, WIDE_MARKS

SENTENCE_ENDS = frozenset(".!?。！？")
EMOTICON = r"(?:[:;=]['\-^]?[)(dp]|:-?[/|o*]|<3|\^_?\^)(?![\w/])"
# Replacements that take out the spaces which a script does not have. Python and TensorFlow both
# read these patterns, and as TensorFlow has no look-ahead, overlapping matches need a second pass.
JOINS = (
    (f" ([,.!?{WIDE_MARKS}])", r"\1"),
    (f"([{WIDE_MARKS}]) ", r"\1"),
    *[(f"([{UNSPACED}]) ([{UNSPACED}])", r"\1\2")] * 2,
)
# Letters whose accent Unicode does not take apart.
UNACCENTED = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_ABBREVIATIONS = "mr mrs ms dr st mt ft jr sr vs no ca approx ave blvd rd gen lt col sgt capt prof"
_SENTENCE_BREAK = re.compile(
    r"(?:(?<=[.!?])|(?<=[.!?][\"')\]]))"
    + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS.split())
    + r"(?<!\b[a-z]\.) +|(?<=[。！？])|\s*\n\s*",
    re.IGNORECASE,
)


@functools.cache
def _tokenizer() -> Any:
    from nltk.tokenize import RegexpTokenizer

    # \w leaves out combining marks, which would cut up Hindi, Thai and Arabic words.
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    letters = rf"(?:[^\W_{UNSPACED}]|[{marks}])+"
    word = rf"{letters}(?:(?:['\-&]|(?<=\d)[/.,:](?=\d)){letters})*"
    character = f"[{UNSPACED}][{marks}]*"  # Where there are no spaces, each is a token.
    initials = r"(?:[a-z]\.){2,20}(?!\w)"
    return RegexpTokenizer(rf"{initials}|{character}|{word}|{EMOTICON}|\.+|[,!?{WIDE_MARKS}]")


def tokenize(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", text).lower().replace("’", "'")
    return ["." if token[0] == "." else token for token in _tokenizer().tokenize(text)]


def sentences(text: str) -> list[str]:
    return [part for part in _SENTENCE_BREAK.split(text) if part and not part.isspace()]


def worded_sentences(text: str) -> list[str]:
    """The parts of a description that the audit judges."""
    return [sentence for sentence in sentences(text) if words_of(sentence)] or [text]


def is_word(token: str) -> bool:
    return token[0].isalnum()


def count_words(tokens: Sequence[str]) -> int:
    return sum(map(is_word, tokens))


def is_unspaced(token: str) -> bool:
    return bool(re.match(f"[{UNSPACED}]", token))


def cut(tokens: Sequence[str], limit: int) -> Sequence[str]:
    """At most `limit` tokens, up to the end of a sentence where there is one."""
    if len(tokens) <= limit:
        return tokens
    ends = (end for end in range(limit, 1, -1) if tokens[end - 1] in SENTENCE_ENDS)
    return tokens[: next(ends, limit)]


def plain_words(text: str) -> list[str]:
    """In lower case, and without NLTK, which takes seconds to load."""
    return re.findall(r"[^\W_]+(?:'[^\W_]+)?", text.lower())


def words_of(text: str) -> list[str]:
    return list(filter(is_word, tokenize(text)))


def folded(text: str) -> str:
    """Without case or accents, for comparing what people type."""
    plain = unicodedata.normalize("NFKD", text.casefold().translate(UNACCENTED))
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", plain))


def tidy_spaces(text: str) -> str:
    """The text as it is written: "a dog ." loses a space, and "一 只 狗" both."""
    text = " ".join(text.split())
    for pattern, replacement in JOINS:
        text = re.sub(pattern, replacement, text)
    return text


def as_sentence(text: str) -> str:
    """With a capital and, after a Latin letter or a digit, a full stop. "iPhone" keeps its case."""
    text = tidy_spaces(text)
    if text.partition(" ")[0].islower():
        text = text[0].upper() + text[1:]
    return f"{text}." if re.search(r"[a-zA-Z0-9À-ɏ]$", text) else text
