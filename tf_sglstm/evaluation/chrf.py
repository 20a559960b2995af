"""chrF (Popović 2015): the F-score of character n-grams, which suits any language."""

from collections import Counter

import numpy as np

ORDERS = range(1, 7)
BETA = 2  # Recall counts this many times as much as precision.


def counts(caption: str, references: list[str]) -> np.ndarray:
    """For each order, the caption's n-grams, the best reference's, and those that they share."""
    ours = _ngrams(caption)
    each = [
        [
            count
            for own, other in zip(ours, _ngrams(reference), strict=True)
            for count in (own.total() if other else 0, other.total(), (own & other).total())
        ]
        for reference in references
    ]
    return np.array(each, float)[score(np.array(each, float)).argmax()]


def _ngrams(text: str) -> list[Counter[str]]:
    text = "".join(text.split())
    return [Counter(text[i : i + n] for i in range(len(text) - n + 1)) for n in ORDERS]


def score(totals: np.ndarray) -> np.ndarray:
    """From summed counts [..., 18]. Orders that are longer than the text are left out."""
    ours, theirs, shared = (totals[..., start::3] for start in range(3))
    orders = np.maximum(((ours > 0) & (theirs > 0)).sum(-1), 1)
    precision, recall = ((shared / np.maximum(n, 1)).sum(-1) / orders for n in (ours, theirs))
    return (1 + BETA**2) * precision * recall / np.maximum(BETA**2 * precision + recall, 1e-16)
