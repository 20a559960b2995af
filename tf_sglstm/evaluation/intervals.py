"""Bootstrap intervals over test photos, and Student's over seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tf_sglstm.evaluation.metrics import Tally, corpus_score
from tf_sglstm.parallel import batched

RESAMPLES = 1000
MOST_DRAWS = 1_000_000  # in memory at once


def _resampled(tallies: Sequence[Tally]) -> dict[str, np.ndarray]:
    """Each metric's score on each resample, averaged over a run's seeds.

    All runs get the same resamples.
    """
    random, names = np.random.default_rng(0), tallies[0].counts
    photos, scores = len(next(iter(names.values()))), {name: list[float]() for name in names}
    for block in batched(range(RESAMPLES), max(1, MOST_DRAWS // photos)):
        times_drawn = random.multinomial(photos, np.full(photos, 1 / photos), len(block))
        weights = times_drawn.astype(float)  # [resamples, photos]
        for name, own in scores.items():
            own.extend(np.mean([corpus_score(name, weights @ t.counts[name]) for t in tallies], 0))
    return {name: np.array(own) for name, own in scores.items()}


def mean_scores(tallies: Sequence[Tally]) -> dict[str, float]:
    scores = [tally.scores() for tally in tallies]
    return {name: float(np.mean([each[name] for each in scores])) for name in scores[0]}


def intervals(tallies: Sequence[Tally]) -> dict[str, list[float]]:
    """Each metric's 95% interval."""
    scores = _resampled(tallies)
    return {name: np.percentile(own, [2.5, 97.5]).tolist() for name, own in scores.items()}


def interval_over_seeds(scores: Sequence[float]) -> list[float]:
    """The 95% interval of their mean. It needs two or more."""
    from scipy import stats

    margin = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
    return [float(np.mean(scores) - margin), float(np.mean(scores) + margin)]


def paired_test(first: Sequence[Tally], second: Sequence[Tally]) -> dict[str, dict[str, Any]]:
    """First less second on the same photos: the difference, its 95% interval and a two-sided p."""
    results: dict[str, dict[str, Any]] = {}
    ours, theirs = mean_scores(first), mean_scores(second)
    our_resamples, their_resamples = _resampled(first), _resampled(second)
    for name in filter(theirs.__contains__, ours):
        gaps = our_resamples[name] - their_resamples[name]
        fewer = int(min((gaps <= 0).sum(), (gaps >= 0).sum()))
        results[name] = {
            "difference": ours[name] - theirs[name],
            "interval": np.percentile(gaps, [2.5, 97.5]).tolist(),
            "p": min(1.0, 2 * (fewer + 1) / (RESAMPLES + 1)),
        }
    return results
