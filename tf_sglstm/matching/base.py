"""A matcher scores how well texts fit photos."""

import abc
from collections.abc import Sequence

import numpy as np


class Matcher(abc.ABC):
    """A score is a product of two embeddings. Photos are given as features, [photos, width]."""

    bias = 0.0

    @abc.abstractmethod
    def embed_photos(self, photos: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray: ...

    def score(self, photos: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """[photos, texts]. Higher is a better fit."""
        return self.embed_photos(photos) @ self.embed_texts(texts).T + self.bias

    def score_pairs(self, photos: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """[pairs]: each photo with its own text."""
        return (self.embed_photos(photos) * self.embed_texts(texts)).sum(1) + self.bias
