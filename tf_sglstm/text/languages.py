"""What depends on a text's language or script."""

import itertools
import re
from collections.abc import Iterable

ENGLISH = "en"
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
WIDE_MARKS = "，。！？、"  # Their width includes the space.
SAMPLE = 2000  # texts that show a collection's script


def mostly_latin(texts: Iterable[str]) -> bool:
    sample = "".join(text[:500] for text in itertools.islice(texts, SAMPLE))
    latin = len(re.findall("[A-Za-zÀ-ɏ]", sample))
    return 2 * latin >= sum(map(str.isalpha, sample))


def names_english(language: str) -> bool:
    return re.split("[-_]", language.lower())[0] in (ENGLISH, "eng", "english")


def is_english(language: str, texts: Iterable[str]) -> bool:
    """English is the default, so text in another script overrules it."""
    return names_english(language) and mostly_latin(texts)
