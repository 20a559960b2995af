"""Makes up the photo feature of captions that have no photo, from their SigLIP embedding."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

FOLDS = 5
RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
SHRINKAGE = 0.3  # of the noise's covariance toward a sphere, as it has few samples for its width


@dataclass(frozen=True)
class PseudoPhotos:
    """A photo is taken to be a linear map of its captions' embedding, plus Gaussian noise."""

    text_mean: np.ndarray
    photo_mean: np.ndarray
    matrix: np.ndarray  # [width, width]
    noise_root: np.ndarray  # [width, width]: its Gram matrix is the noise's covariance

    @classmethod
    def regressed(cls, texts: np.ndarray, photos: np.ndarray) -> "PseudoPhotos":
        """By ridge regression, with noise that is shaped like its held-out errors."""
        x, y = texts - texts.mean(0), photos - photos.mean(0)
        errors = {ridge: _held_out_errors(x, y, ridge) for ridge in RIDGES}
        ridge = min(errors, key=lambda each: errors[each].var())
        sphere = errors[ridge].var() * np.eye(x.shape[1])
        covariance = (1 - SHRINKAGE) * np.cov(errors[ridge].T) + SHRINKAGE * sphere
        return cls(texts.mean(0), photos.mean(0), _fit(x, y, ridge), linalg.cholesky(covariance))

    def expected(self, texts: np.ndarray) -> np.ndarray:
        return (texts - self.text_mean) @ self.matrix + self.photo_mean

    def noise(self, count: int, random: np.random.Generator) -> np.ndarray:
        draws = random.standard_normal((count, len(self.noise_root)), np.float32)
        return draws @ self.noise_root.astype(np.float32)

    def reduction(self, texts: np.ndarray, width: int) -> np.ndarray:
        """[photo width, width]: the directions with most signal for their noise, Wiener-scaled."""
        signal, noise = np.cov(self.expected(texts).T), self.noise_root.T @ self.noise_root
        ratios, directions = linalg.eigh(signal, noise)
        ratios = ratios[-width:].clip(0)
        return directions[:, -width:] * np.sqrt(ratios) / (ratios + 1)


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    return float((x * y).sum() / (x * x).sum())


def _fit(x: np.ndarray, y: np.ndarray, ridge: float) -> np.ndarray:
    eye, slope = np.eye(x.shape[1]), _slope(x, y)
    return slope * eye + np.linalg.solve(x.T @ x + ridge * eye, x.T @ (y - slope * x))


def _held_out_errors(x: np.ndarray, y: np.ndarray, ridge: float) -> np.ndarray:
    held_out = [np.arange(len(x)) % FOLDS == fold for fold in range(FOLDS)]
    return np.concatenate([y[out] - x[out] @ _fit(x[~out], y[~out], ridge) for out in held_out])
