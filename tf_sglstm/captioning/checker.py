"""The checker: the chance that each phrase of a caption is true, whoever wrote it.

It is two logistic regressions on named signs, which scripts/fit_checker.py fits to real errors.
One gives a phrase's chance, if the phrases before it are true. The other gives the chance that a
true caption is also fit to publish. Each writer has its own signs, and so its own weights.
The describer's include vectors from inside its network, whose weights are linear probes.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tf_sglstm.captioning.manifest import BUILT_IN, CHECKER
from tf_sglstm.concepts.evidence import Signs
from tf_sglstm.concepts.phrases import phrases_of
from tf_sglstm.storage import atomic, parsing

DESCRIBER, SMALL, OTHER = "describer", "small", "other"  # the kinds of writer
BIAS = "bias"
DOUBTFUL_BELOW = 0.7


class Checked(NamedTuple):
    """A sentence, and the chance of each of its phrases."""

    text: str
    chances: Sequence[float]

    @property
    def fit(self) -> float:
        """The chance that all of it is true."""
        return math.prod(self.chances)

    @property
    def doubtful(self) -> tuple[str, ...]:
        """The phrases that may well be false."""
        pairs = zip(phrases_of(self.text), self.chances, strict=False)
        return tuple(self.text[a:b] for (a, b), chance in pairs if chance < DOUBTFUL_BELOW)


class Weight(NamedTuple):
    """Both are numbers, or both vectors. A sign that is a vector may be missing, and adds 0."""

    slope: Any
    mean: Any = 0.0


Regression = dict[str, Weight]  # by the name of the sign


@dataclass(frozen=True)
class Checker:
    """The two regressions of each kind of writer."""

    truth: dict[str, Regression]
    merit: dict[str, Regression]

    def check(self, writer: str, text: str, phrases: Sequence[Signs]) -> Checked:
        """Weighs the signs of each phrase."""
        return Checked(text, [_chance(self.truth[writer], signs) for signs in phrases])

    def worth(self, writer: str, signs: Signs) -> float:
        """Returns the chance that a true caption with these signs is fit to publish."""
        return _chance(self.merit[writer], signs)

    def save(self, folder: Path) -> None:
        """Writes the weights into a model folder."""
        arrays = {
            f"{part}/{writer}/{name}": np.array(weight, np.float32)
            for part, regressions in vars(self).items()
            for writer, regression in regressions.items()
            for name, weight in regression.items()
        }
        atomic.write_arrays(folder / CHECKER, arrays)

    @classmethod
    def load(cls, folder: Path) -> "Checker":
        """Reads what `save` wrote."""
        checker = cls({}, {})
        for key, (slope, mean) in parsing.read_arrays(folder / CHECKER).items():
            part, writer, name = key.split("/")
            getattr(checker, part).setdefault(writer, {})[name] = Weight(slope, mean)
        return checker


@functools.cache
def built_in_checker() -> Checker:
    """Returns the built-in model's checker, which also serves every model adapted from it."""
    return Checker.load(BUILT_IN)


def _chance(regression: Regression, signs: Signs) -> float:
    log_odds = sum(
        slope if name == BIAS else np.dot(slope, signs[name] - mean)
        for name, (slope, mean) in regression.items()
        if name in signs or not np.ndim(slope)
    )
    return 1 / (1 + math.exp(-max(log_odds, -30)))
