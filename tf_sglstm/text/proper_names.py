"""Finds a text's proper names by their capitals, and the part of it that describes a photo.

A capital does not say what a name is of. `guidance/roles.py` tells people from places.
"""

import functools
import re
from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

from tf_sglstm.text.tokens import sentences
from tf_sglstm.text.wordnet import COMMON_WORDS, FUNCTION_WORDS

WORD = re.compile(r"(?:St|Mt|Dr|Ft|[A-Z])\.|[^\W_]+(?:['’&-][^\W_]+)*")
CONNECTORS = frozenset("of de del della di da do la le van von der den upon am".split())
CALENDAR = frozenset(
    """monday tuesday wednesday thursday friday saturday sunday january february march april may
    june july august september october november december christmas easter halloween english i
    i'm i've i'd i'll ok img dsc jpg""".split()
)
# The first and second person: the writer is telling a story, or speaking to the reader.
PERSONAL = re.compile(r"\b(?:I|[Ww]e|us|[Mm]e|[Mm]y|[Oo]ur|[Yy]our?)\b")


class ProperName(NamedTuple):
    text: str
    before: str  # the word before it, past any "the", in lower case
    has_the: bool
    start: int
    end: int
    is_certain: bool = True  # unlike "Biscuit" at the start of a sentence, which may be a biscuit


def is_common(word: str) -> bool:
    """True of a word so frequent that its capital seldom marks a name."""
    lower = word.lower().replace("’", "'").removesuffix("'s")
    forms = (lower, lower.removesuffix("s"), lower.removesuffix("ing"), lower.removesuffix("ed"))
    return lower in FUNCTION_WORDS or not COMMON_WORDS.isdisjoint(forms)


@functools.cache
def _dictionary() -> frozenset[str]:
    return frozenset((files("tf_sglstm.text") / "dictionary.txt").read_text("utf-8").split())


def is_in_dictionary(word: str) -> bool:
    """True if each part of it is an ordinary English word."""
    parts = re.findall(r"[^\W\d_]{2,}", word.lower())
    return all(is_common(p) or {p, p.removesuffix("s")} & _dictionary() for p in parts)


def proper_names(text: str) -> Iterator[ProperName]:
    """Runs of capitalised words. A capital that only opens a sentence or a title marks no name."""
    words = list(WORD.finditer(text))
    is_title = is_title_case(text)
    start = 0
    while start < len(words):
        end = _end_of_run(text, words, start)
        run = words[start:end]
        opens = not run or not re.search(r"[\w,] +$", text[: run[0].start()])
        if run and (opens or is_title):
            run = _without_common_opening(run)
        is_certain = not (opens or is_title) or not all(is_in_dictionary(w[0]) for w in run)
        is_possible = not is_title and not all(is_common(word[0]) for word in run)
        if run and (is_certain or is_possible):
            earlier = [word[0].lower() for word in words[: words.index(run[0])]][-2:]
            has_the = earlier[-1:] == ["the"]
            before = "".join(earlier[: len(earlier) - has_the][-1:])
            name = re.sub("['’]s$", "", text[run[0].start() : run[-1].end()])
            first = run[0].start()
            yield ProperName(name, before, has_the, first, first + len(name), is_certain)
        start = max(end, start + 1)


def capitalised_runs(text: str) -> Iterator[list[str]]:
    """Yields the words of each run of capitals, whether or not it is a name."""
    words, start = list(WORD.finditer(text)), 0
    while start < len(words):
        if (end := _end_of_run(text, words, start)) > start:
            yield [word[0] for word in words[start:end]]
        start = max(end, start + 1)


def is_title_case(text: str) -> bool:
    """True if it has several words, and each but the function words has a capital."""
    words = WORD.findall(text)
    return len(words) > 1 and all(not word[0].islower() or word in FUNCTION_WORDS for word in words)


def _is_capitalised(word: str) -> bool:
    return word[0].isupper() and word.lower() not in CALENDAR


def _end_of_run(text: str, words: list[re.Match[str]], start: int) -> int:
    end = start
    for index in range(start, len(words)):
        if index > start and text[words[index - 1].end() : words[index].start()] != " ":
            break
        if _is_capitalised(words[index][0]) and words[index][0].lower() not in FUNCTION_WORDS:
            end = index + 1
        elif (
            index == start
            or words[index][0] not in CONNECTORS | {"the"}
            or index > end + 1
            or (words[index][0] == "the" and words[index - 1][0] != "of")
        ):
            break
    return end


def _without_common_opening(run: list[re.Match[str]]) -> list[re.Match[str]]:
    """ "Visiting Lisbon" names Lisbon, but "Tower of London" and "Lake Bled" are whole."""
    first = run[0][0].lower()
    is_verb = first.endswith(("ing", "ed")) and is_common(first)
    is_before_connector = len(run) > 1 and run[1][0] in CONNECTORS and first in LEADING_NOUNS
    if is_verb or first in LEADING_WORDS or is_before_connector:
        run = run[1:]
    while run and not run[0][0][0].isupper():
        run = run[1:]
    return run


LEADING_NOUNS = frozenset(
    "view views photo photos picture portrait map detail interior painting part top".split()
)
LEADING_WORDS = frozenset(
    "meet happy dear beautiful lovely sunny hello goodbye inside outside young baby".split()
)


def without_names(text: str) -> str:
    """Returns the text without the words that are certainly names."""
    if is_title_case(text):  # There a name does not show where it ends.
        return " ".join(filter(is_in_dictionary, text.split()))
    for name in reversed([name for name in proper_names(text) if name.is_certain]):
        text = text[: name.start] + text[name.end :]
    return " ".join(text.split())


def describing_part(text: str) -> str:
    """Returns each sentence up to a clause about its writer or reader. Names alone are dropped."""
    kept = []
    for sentence in sentences(text):
        clauses = re.split(r"((?:[,;:]| [-–—]) )", sentence)
        first = next((i for i, clause in enumerate(clauses) if PERSONAL.search(clause)), None)
        part = sentence if first is None else "".join(clauses[: max(0, first - 1)])
        words = re.findall(r"[^\W\d_]+", without_names(part).lower())
        if set(words) - FUNCTION_WORDS and not part.endswith("?"):
            kept.append(part)
    return " ".join(kept)
