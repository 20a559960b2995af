"""A run's first weights: random, or another model's."""

import dataclasses
from pathlib import Path

import numpy as np

from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.errors import InputError
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.models.base import CaptionModel
from tf_sglstm.settings import ModelSettings

ARCHITECTURE = """model emb_size rnn_size mm_size num_rnn_layers rnn_type multimodal_type
    output_tanh tied_softmax standardize""".split()


def require_same_architecture(settings: ModelSettings, source: TrainedModel, folder: Path) -> None:
    theirs = dataclasses.asdict(source.members[0].settings)
    if wrong := [f"--{n}={theirs[n]}" for n in ARCHITECTURE if theirs[n] != getattr(settings, n)]:
        raise InputError(f"To start from {folder}, the model needs {' '.join(wrong)}.")


def warm_start(model: CaptionModel, source: CaptionModel) -> None:
    """Known words come first in the vocabulary and keep their rows. New words start rare."""
    arrays, known = model.arrays(), source.arrays()
    arrays["softmax/bias"][:] = known["softmax/bias"].min()
    for name, array in known.items():
        arrays[name][: len(array)] = array
    model.assign(arrays)


def standardize(model: CaptionModel, data: DataFolder, keys: np.ndarray) -> None:
    """Centres each feature, and scales all alike so that their mean square is a tenth."""
    count, total, squares = 0, 0.0, 0.0
    for _, encoded in data.stream(keys):
        features = encoded.features.astype(np.float64)
        count, total, squares = (
            count + len(features),
            total + features.sum(0),
            squares + (features**2).sum(0),
        )
    mean = total / count
    variance = float(np.mean(squares / count - mean**2))
    model.photo_mean.assign(mean)
    model.photo_scale.assign(np.full(model.photo_width, np.sqrt(0.1 / max(variance, 1e-12))))
