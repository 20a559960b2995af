"""CIDEr-D with fixed document frequencies, quick enough to be a training reward."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

Text = Sequence[Hashable]
Gram = tuple[Hashable, ...]
SIGMA = 6.0


class Weighted(NamedTuple):
    grams: dict[Gram, float]
    norms: list[float]  # for n from 1 to 4
    length: int


def _grams(text: Text) -> Counter[Gram]:
    text = tuple(text)
    return Counter(text[i : i + n] for n in range(1, 5) for i in range(len(text) - n + 1))


class CiderReward:
    """pycocoevalcap takes its frequencies from the batch that it scores, and a batch is too few."""

    def __init__(self, references: Iterable[Iterable[Text]]) -> None:
        photos, holding = 0, Counter[Gram]()
        for texts in references:
            photos += 1
            holding.update({gram for text in texts for gram in _grams(text)})
        self._rarest = math.log(max(1, photos))
        self._idf = {gram: self._rarest - math.log(n) for gram, n in holding.items() if n > 1}

    def weigh(self, text: Text) -> Weighted:
        grams = {g: count * self._idf.get(g, self._rarest) for g, count in _grams(text).items()}
        squares = [0.0] * 4
        for gram, weight in grams.items():
            squares[len(gram) - 1] += weight * weight
        return Weighted(grams, [math.sqrt(square) or 1.0 for square in squares], len(text))

    @staticmethod
    def score(caption: Weighted, references: Sequence[Weighted]) -> float:
        total = 0.0
        for reference in references:
            overlap = 0.0
            for gram in caption.grams:
                if theirs := reference.grams.get(gram):
                    norm = caption.norms[len(gram) - 1] * reference.norms[len(gram) - 1]
                    overlap += min(caption.grams[gram], theirs) * theirs / norm
            total += overlap * math.exp(
                -((caption.length - reference.length) ** 2) / (2 * SIGMA**2)
            )
        return 10 * total / (4 * len(references))
