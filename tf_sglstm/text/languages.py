"""What depends on a text's language or script."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

from tf_sglstm.text.wordnet import COMMON_WORDS, FUNCTION_WORDS

ENGLISH = "en"
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
WIDE_MARKS = "，。！？、"  # Their width includes the space.
SAMPLE = 2000  # texts that show a collection's script
NOT_OTHERS = (ENGLISH, "pcm", "la")  # English titles pass for Pidgin, and species for Latin.
NOTICED_IN, SHORTEST, FEWEST = 300, 15, 4  # texts, their characters, and those that must agree


def mostly_latin(texts: Iterable[str]) -> bool:
    sample = "".join(text[:500] for text in itertools.islice(texts, SAMPLE))
    latin = len(re.findall("[A-Za-zÀ-ɏ]", sample))
    return 2 * latin >= sum(map(str.isalpha, sample))


def names_english(language: str) -> bool:
    return re.split("[-_]", language.lower())[0] in (ENGLISH, "eng", "english")


def is_english(language: str, texts: Iterable[str]) -> bool:
    """English is the default, so text in another script overrules it."""
    return names_english(language) and mostly_latin(texts)


def noticed_language(texts: Iterable[str]) -> str:
    """The code of another language than English that most of the texts are in, if there is one."""
    sample = [text[:500] for text in itertools.islice(texts, NOTICED_IN) if len(text) >= SHORTEST]
    words = re.findall(r"[^\W\d_]+", " ".join(sample).lower())
    if sum(word in FUNCTION_WORDS or word in COMMON_WORDS for word in words) >= len(words) / 2:
        return ""  # A short English text is often taken for another language.
    import py3langid

    counts = Counter(py3langid.classify(text)[0] for text in sample)
    language, count = next(iter(counts.most_common(1)), (ENGLISH, 0))
    return language if language not in NOT_OTHERS and count > max(FEWEST, len(sample) / 2) else ""
