"""The checker: the chance that each phrase of a caption is true, whoever wrote it.

It is two logistic regressions on named signs, which scripts/fit_checker.py fits to real errors.
One gives a phrase's chance, if the phrases before it are true. The other gives the chance that a
true caption is also fit to publish. Each writer has its own signs, and so its own weights.
"""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tf_sglstm.captioning.manifest import BUILT_IN, CHECKER
from tf_sglstm.concepts.evidence import Signs
from tf_sglstm.concepts.phrases import phrases_of
from tf_sglstm.storage import atomic
from tf_sglstm.storage.manifests import read_as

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


@dataclass(frozen=True)
class Checker:
    """Weights by the kind of writer, and then by the name of the sign."""

    truth: dict[str, dict[str, float]]
    merit: dict[str, dict[str, float]]

    def check(self, writer: str, text: str, phrases: Sequence[Signs]) -> Checked:
        """Weighs the signs of each phrase."""
        return Checked(text, [_chance(self.truth[writer], signs) for signs in phrases])

    def worth(self, writer: str, signs: Signs) -> float:
        """Returns the chance that a true caption with these signs is fit to publish."""
        return _chance(self.merit[writer], signs)

    def save(self, folder: Path) -> None:
        """Writes the weights into a model folder."""
        atomic.write_json(folder / CHECKER, dataclasses.asdict(self))


@functools.cache
def built_in_checker() -> Checker:
    """Returns the built-in model's checker, which also serves every model adapted from it."""
    return read_as(BUILT_IN / CHECKER, Checker)


def _chance(weights: Mapping[str, float], signs: Signs) -> float:
    log_odds = sum(w * (1 if name == BIAS else signs[name]) for name, w in weights.items())
    return 1 / (1 + math.exp(-max(log_odds, -30)))
