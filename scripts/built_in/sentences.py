"""Reads the captions that have no photos, in groups that each describe one photo."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from tf_sglstm.text.tokens import as_sentence
from tf_sglstm.text.wordnet import COMMON_WORDS, FUNCTION_WORDS

NOCAPS_GROUPS = (10, 9, 8)  # A photo has ten captions in a row, less those that were repeats.
SINGLE_FILES = ("vizwiz", "wikipedia_alt", "conceptual_captions")
FEWEST_WORDS, MOST_WORDS = 5, 18
OPENING_WORDS = set("a an two three several close map diagram graph portrait black view".split())
KNOWN_WORDS = COMMON_WORDS | FUNCTION_WORDS
# Chatter, stock agencies' boilerplate, and the words that stand where a name was taken out.
NO_DESCRIPTION = re.compile(
    r"\b(?:i|we|you|my|our|your|me|this|these|was|were|will|not|stock|vector|royalty|actor|actress"
    r"|artist|politician|celebrity|author|premiere|biological|unidentified|possibly|appears?|maybe"
    r"|seems?|quality|blurry|says|reads|labell?ed|brand|called|named|photographer)\b"
)
OPENING = re.compile(r"^(?:there (?:is|are)|(?:an? )?(?:image|picture|photo(?:graph)?) of) ", re.I)


def every_sentence(data: Path) -> list[str]:
    files = sorted((data / "sentences").glob("*.txt"))
    lines = [line for file in files for line in file.read_text("utf-8").splitlines()]
    return lines + [caption for group in _coco(data) for caption in group]


def caption_groups(data: Path) -> list[list[str]]:
    folder = data / "sentences"
    nocaps = _by_photo((folder / "nocaps.txt").read_text("utf-8").splitlines())
    halves = [half for group in nocaps for half in (group[:5], group[5:])]  # SigLIP reads no more.
    lines = (
        line for name in SINGLE_FILES for line in (folder / f"{name}.txt").open(encoding="utf-8")
    )
    singles = [[line] for line in dict.fromkeys(map(tidy, lines)) if _is_plain_description(line)]
    return [[tidy(caption) for caption in group] for group in [*_coco(data), *halves]] + singles


def tidy(caption: str) -> str:
    """Some captions are all in capitals, or in title case."""
    words = OPENING.sub("", caption.strip()).split()
    shouts = sum(word[0].isupper() for word in words) > len(words) / 2
    return as_sentence(" ".join(words).lower() if shouts else " ".join(words))


def _coco(data: Path) -> Iterator[list[str]]:
    for line in (data / "coco/text_only.jsonl").read_bytes().splitlines():
        yield json.loads(line)["captions"]


def _is_plain_description(sentence: str) -> bool:
    """One sentence of common words with no name in it, as the model could not see a name."""
    if not re.fullmatch(r"[A-Z][a-z ,-]+\.", sentence) or NO_DESCRIPTION.search(sentence.lower()):
        return False
    words = re.findall("[a-z]+", sentence.lower())
    known = KNOWN_WORDS
    is_known = words[0] in OPENING_WORDS and sum(word not in known for word in words) <= 2
    return is_known and FEWEST_WORDS <= len(words) <= MOST_WORDS


def _by_photo(captions: Sequence[str]) -> list[list[str]]:
    """Cuts the list where that leaves the most alike captions together."""
    words = TfidfVectorizer(stop_words="english").fit_transform(captions)
    reach = max(NOCAPS_GROUPS)
    # likeness[gap][i] is that of captions i and i + gap.
    likeness = {g: words[:-g].multiply(words[g:]).sum(1).A1 for g in range(1, reach)}
    best, last_size = np.full(len(captions) + 1, -np.inf), np.zeros(len(captions) + 1, int)
    best[0] = 0
    for end in range(1, len(best)):
        for size in (size for size in NOCAPS_GROUPS if best[max(end - size, 0)] > -np.inf):
            if end >= size:
                within = sum(likeness[g][end - size : end - g].sum() for g in range(1, size))
                if (total := best[end - size] + within / size - (reach - size) / 2) > best[end]:
                    best[end], last_size[end] = total, size
    groups, end = [], len(captions)
    while last_size[end]:
        groups.append(list(captions[end - last_size[end] : end]))
        end -= last_size[end]
    return groups[::-1]
