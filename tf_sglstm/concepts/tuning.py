"""Tunes theta, the number of concepts m and the list's length k on validation photos."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tf_sglstm.concepts.matching import Matches, sentence_scores
from tf_sglstm.evaluation.metrics import References, Scorer, corpus_score, require_metric
from tf_sglstm.evaluation.results import Candidate

THETAS = np.linspace(0, 1, 21).round(2)
COUNTS = (1, 2, 3, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class Tuning:
    theta: float
    m: int
    k: int
    metric: str = ""
    curve: list[float] = field(default_factory=list)  # the validation score at each of THETAS
    oracle: float | None = None  # the validation score of each list's best sentence

    def __post_init__(self) -> None:
        if not 0 <= self.theta <= 1 or min(self.m, self.k) < 1:
            raise ValueError("theta must be from 0 to 1, and m and k at least 1")

    def __str__(self) -> str:
        chosen = f"theta {self.theta:g}, m = {self.m} concepts, k = {self.k} sentences"
        if not self.curve:
            return chosen
        return (
            f"{chosen}: validation {self.metric} {max(self.curve):.4f}, from {self.curve[0]:.4f} "
            f"at theta 0 (the lists allow {self.oracle:.4f})"
        )


def list_counts(
    lists: Sequence[Sequence[Candidate]], references: References, metric: str
) -> np.ndarray:
    """The metric's counts [photos, k, ...] for every sentence. A short list repeats its first."""
    scorer = Scorer(references)
    require_metric(metric, "metric", scorer.english)
    columns = (
        [each[rank if rank < len(each) else 0].caption for each in lists]
        for rank in range(max(map(len, lists)))
    )
    return np.stack([scorer.tally(column, [metric]).counts[metric] for column in columns], 1)


def oracle(counts: np.ndarray, metric: str) -> float:
    """The score if each photo took the sentence that its references like best."""
    return float(_score(counts, corpus_score(metric, counts).argmax(1), metric))


def _score(counts: np.ndarray, chosen: np.ndarray, metric: str) -> np.ndarray:
    return corpus_score(metric, counts[np.arange(len(counts)), chosen].sum(-2))


def tune(matches: Sequence[Matches], references: References, metric: str) -> Tuning:
    counts = list_counts([each.candidates for each in matches], references, metric)
    longest, most = counts.shape[1], max(1, *(len(each.names) for each in matches))
    best = Tuning(0, 1, 1, metric, [-1.0])
    for k in sorted({min(count, longest) for count in (*COUNTS[2:], longest)}):
        sentence = _padded([sentence_scores(each.candidates[:k]) for each in matches], k)
        for m in sorted({min(count, most) for count in (*COUNTS, most)}):
            concept = _padded([each.concept_scores(m)[:k] for each in matches], k)
            new = THETAS[:, None, None] * concept + (1 - THETAS[:, None, None]) * sentence
            curve = _score(counts, new.argmax(-1), metric)
            if curve.max() > max(best.curve):
                theta = float(THETAS[curve.argmax()])
                best = Tuning(theta, m, k, metric, curve.tolist(), oracle(counts, metric))
    return best


def _padded(rows: Sequence[np.ndarray], width: int) -> np.ndarray:
    return np.stack([np.pad(row, (0, width - len(row)), constant_values=-1) for row in rows])
