"""Evidence that a sentence belongs to its photo, from models that never saw that pair.

A ridge regression predicts a photo's TF-IDF words from its feature. A sentence is then ranked by
how well it suits its own photo's prediction against other photos'. If the sentence has nothing to
do with its photo, that rank is uniform, whatever the sentence's words or style.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from tf_sglstm.corpus.tokens import is_word, tokenize
from tf_sglstm.features.data_folder import DataFolder

FOLDS = 10
COMPONENTS = 512
RIVALS = 1000  # other photos that a sentence is ranked against
WORDS = 10_000
PHOTO_PENALTY, TEXT_PENALTY = 20.0, 3.0


@dataclass(frozen=True)
class Evidence:
    fit: np.ndarray  # [sentences]: the rank as a normal score, so N(0, 1) for unrelated text
    usual: np.ndarray  # [sentences]: the fit that other photos' sentences with such words have


def compact_features(data: DataFolder, keys: np.ndarray) -> np.ndarray:
    """Centred, of unit length, and cut to their main components. No text is involved."""
    mean = sum(encoded.features.sum(0) for _, encoded in data.stream(keys)) / len(keys)
    scatter = sum((x := normalize(e.features - mean)).T @ x for _, e in data.stream(keys))
    axes = np.linalg.eigh(scatter)[1][:, -COMPONENTS:]
    features = np.empty((len(keys), axes.shape[1]), np.float32)
    for positions, encoded in data.stream(keys):
        features[positions] = normalize(encoded.features - mean) @ axes
    return features


def word_weights(texts: Sequence[str]) -> sparse.csr_matrix:
    """TF-IDF over stems. Case and punctuation play no part."""
    from nltk.stem import PorterStemmer

    stem = functools.cache(PorterStemmer().stem)
    vectorizer = TfidfVectorizer(
        analyzer=lambda text: [stem(token) for token in tokenize(text) if is_word(token)],
        binary=True,
        max_features=WORDS,
        dtype=np.float32,
    )
    return vectorizer.fit_transform(texts)


def gather_evidence(
    texts: Sequence[str], photo: np.ndarray, features: np.ndarray, teaches: np.ndarray
) -> Evidence:
    """`photo` indexes `features` for each text. Only texts marked in `teaches` are learned from."""
    words, repeats = word_weights(texts), Counter(texts)
    weights = teaches / np.array([repeats[text] for text in texts])  # An album counts once.
    folds = min(FOLDS, len(features))
    fold_of_photo = np.random.default_rng(0).permutation(len(features)) % folds
    fold = fold_of_photo[photo]
    fit, usual = np.zeros(len(texts)), np.zeros(len(texts))
    for held in range(folds):
        inside, outside = np.flatnonzero(fold == held), np.flatnonzero((fold != held) & teaches)
        if len(inside) and len(outside):
            ranker = Ranker(words[outside], features, photo[outside], weights[outside])
            rivals = np.flatnonzero(fold_of_photo == held)[:RIVALS]
            fit[inside] = ranker.fit(words[inside], photo[inside], rivals)
    for held in range(folds):
        inside, outside = np.flatnonzero(fold == held), np.flatnonzero((fold != held) & teaches)
        if len(inside) and len(outside):
            regression = Ridge(TEXT_PENALTY).fit(words[outside], fit[outside])
            usual[inside] = regression.predict(words[inside])
    return Evidence(fit, usual)


class Ranker:
    """The ridge regression from photos to words."""

    def __init__(
        self, words: sparse.csr_matrix, features: np.ndarray, photo: np.ndarray, weights: np.ndarray
    ) -> None:
        self.features = features
        spread = sparse.csr_matrix(
            (weights, (photo, np.arange(len(photo)))), (len(features), len(photo)), np.float32
        )
        mass = np.asarray(spread.sum(1))  # [photos, 1]
        self.mean = np.float32(weights @ words / weights.sum())
        targets = ((spread @ words).T @ features).T - (mass * features).sum(0)[:, None] * self.mean
        penalty = PHOTO_PENALTY * np.eye(features.shape[1], dtype="f")
        scatter = features.T @ (mass * features) + penalty
        self.matrix = np.linalg.solve(scatter, targets)  # [components, words]
        self._gram = self.matrix @ self.matrix.T

    def _scaled(self, photos: np.ndarray) -> np.ndarray:
        """Features scaled so that their predictions are of unit length."""
        features = self.features[photos]
        squares = ((features @ self._gram) * features).sum(1, keepdims=True)
        return features / np.sqrt(np.maximum(squares, 1e-18))

    def fit(self, words: sparse.csr_matrix, photo: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        queries = words @ self.matrix.T - self.matrix @ self.mean  # [texts, components]
        own = (queries * self._scaled(photo)).sum(1, keepdims=True)
        others = queries @ self._scaled(rivals).T  # [texts, rivals]
        counted = photo[:, None] != rivals
        ahead = ((np.sign(own - others) + 1) / 2 * counted).sum(1)
        return special.ndtri((ahead + 0.5) / (counted.sum(1) + 1))
