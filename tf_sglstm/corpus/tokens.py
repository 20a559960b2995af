"""Sentences and tokens, keeping what the paper keeps: 5th, 9/11, macy's, sight-seeing, :-)."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

MARKS = frozenset(",.!?")
SENTENCE_ENDS = frozenset(".!?")
EMOTICON = r"(?:[:;=]['\-^]?[)(dp]|:-?[/|o*]|<3|\^_?\^)(?![\w/])"
_CJK = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each character is a token
_ABBREVIATIONS = "mr mrs ms dr st mt ft jr sr vs no ca approx ave blvd rd gen lt col sgt capt prof"
_SENTENCE_BREAK = re.compile(
    r"(?:(?<=[.!?])|(?<=[.!?][\"')\]]))"
    + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS.split())
    + r"(?<!\b[a-z]\.) +|(?<=。)|\s*\n\s*",
    re.IGNORECASE,
)


@functools.cache
def _tokenizer() -> Any:
    from nltk.tokenize import RegexpTokenizer

    # \w leaves out combining marks, which would cut up Hindi, Thai and Arabic words.
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    letters = rf"(?:[^\W_{_CJK}]|[{marks}])+"
    word = rf"{letters}(?:(?:['\-&]|(?<=\d)[/.,:](?=\d)){letters})*"
    return RegexpTokenizer(rf"(?:[a-z]\.){{2,}}(?!\w)|{word}|{EMOTICON}|\.+|[,!?{_CJK}]")


def tokenize(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", text).lower().replace("’", "'")
    return ["." if token[0] == "." else token for token in _tokenizer().tokenize(text)]


def sentences(text: str) -> list[str]:
    return [part for part in _SENTENCE_BREAK.split(text) if part and not part.isspace()]


def is_word(token: str) -> bool:
    return token[0].isalnum()


def count_words(tokens: Sequence[str]) -> int:
    return sum(map(is_word, tokens))


def cut(tokens: Sequence[str], limit: int) -> Sequence[str]:
    """At most `limit` tokens, up to the end of a sentence where there is one."""
    if len(tokens) <= limit:
        return tokens
    ends = (end for end in range(limit, 1, -1) if tokens[end - 1] in SENTENCE_ENDS)
    return tokens[: next(ends, limit)]


def detokenize(tokens: Sequence[str]) -> str:
    return re.sub(r" ([,.!?])", r"\1", " ".join(tokens))
