"""Bootstrap intervals over test photos, and Student's over seeds."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tf_sglstm.evaluation.metrics import Tally, corpus_score

RESAMPLES = 1000


@functools.lru_cache(maxsize=1)
def _times_drawn(photos: int) -> np.ndarray:
    """[resamples, photos]"""
    chances = np.full(photos, 1 / photos)
    return np.random.default_rng(0).multinomial(photos, chances, RESAMPLES).astype(float)


def _resampled(tallies: Sequence[Tally], metric: str) -> np.ndarray:
    """The score of each resample, averaged over a run's seeds. All runs get the same resamples."""
    times = _times_drawn(len(tallies[0].counts[metric]))
    return np.mean([corpus_score(metric, times @ tally.counts[metric]) for tally in tallies], 0)


def mean_scores(tallies: Sequence[Tally]) -> dict[str, float]:
    scores = [tally.scores() for tally in tallies]
    return {name: float(np.mean([each[name] for each in scores])) for name in scores[0]}


def intervals(tallies: Sequence[Tally]) -> dict[str, list[float]]:
    """Each metric's 95% interval."""
    names = tallies[0].counts
    return {name: np.percentile(_resampled(tallies, name), [2.5, 97.5]).tolist() for name in names}


def interval_over_seeds(scores: Sequence[float]) -> list[float]:
    """The 95% interval of their mean. It needs two or more."""
    from scipy import stats

    margin = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
    return [float(np.mean(scores) - margin), float(np.mean(scores) + margin)]


def paired_test(first: Sequence[Tally], second: Sequence[Tally]) -> dict[str, dict[str, Any]]:
    """First less second on the same photos: the difference, its 95% interval and a two-sided p."""
    results: dict[str, dict[str, Any]] = {}
    ours, theirs = mean_scores(first), mean_scores(second)
    for name in filter(theirs.__contains__, ours):
        gaps = _resampled(first, name) - _resampled(second, name)
        fewer = int(min((gaps <= 0).sum(), (gaps >= 0).sum()))
        results[name] = {
            "difference": ours[name] - theirs[name],
            "interval": np.percentile(gaps, [2.5, 97.5]).tolist(),
            "p": min(1.0, 2 * (fewer + 1) / (RESAMPLES + 1)),
        }
    return results
