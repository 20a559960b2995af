"""The vocabulary, in TF-mRNN's file format."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from tf_sglstm.errors import InputError
from tf_sglstm.storage import atomic, parsing
from tf_sglstm.storage.scratch import DiskCounter
from tf_sglstm.text import wordnet
from tf_sglstm.text.settings import TextSettings

SPECIALS = ("<pad>", "<unk>", "<bos>")
PAD, UNK, BOS = range(3)
EOS = BOS  # As in TF-mRNN, one token both starts and ends a text.


class Vocabulary:
    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(dict.fromkeys([*SPECIALS, *words]))
        self.ids = {word: index for index, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self.ids.get(token, UNK) for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.words[index] for index in ids if index not in (PAD, EOS)]

    def save(self, path: Path) -> None:
        atomic.write_text(path, "\n".join(self.words) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Vocabulary":
        words = [word for line in parsing.read_text(path).split("\n") if (word := line.strip())]
        if tuple(words[:3]) != SPECIALS:
            raise InputError(f"{path}: a vocabulary must start with {', '.join(SPECIALS)}.")
        if repeated := [word for word, count in Counter(words).items() if count > 1]:
            raise InputError(f"{path}: the word {repeated[0]!r} is listed twice.")
        return cls(words)


def build_vocabulary(
    texts: Iterable[Sequence[str]], settings: TextSettings
) -> tuple[Vocabulary, float]:
    """The vocabulary of training texts, and the share of their tokens that WordNet refuses."""
    counts: Counter[str] = Counter()
    distinct_texts: Counter[str] = Counter()  # An album's blurb does not make a word frequent.
    for spaced, repeats in DiskCounter(map(" ".join, texts)).items():
        tokens = spaced.split(" ")
        counts.update(tokens * repeats)
        distinct_texts.update(set(tokens))
    refused = {
        word
        for word in (counts if settings.filters_by_wordnet else ())
        if word.isalpha()
        and distinct_texts[word] < settings.frequent_count
        and not wordnet.is_english(word)
    }
    words = [w for w, count in counts.items() if count >= settings.min_count and w not in refused]
    share = sum(counts[word] for word in refused) / max(1, counts.total())
    return Vocabulary(sorted(words, key=lambda word: (-counts[word], word))), share
