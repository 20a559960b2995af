"""Runs a network as a photo encoder, and checks that it is the one a folder was made with."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from absl import logging

from tf_sglstm.errors import InputError, first_line
from tf_sglstm.features.identity import FEATURE_FILES, SAVED_MODEL, EncoderIdentity
from tf_sglstm.features.networks import ENCODERS, Recipe, saved_model
from tf_sglstm.settings import EncoderSettings

BATCH_SIZE = 16
TOP_LABELS = 10


class Encoded(NamedTuple):
    features: np.ndarray  # [photos, width]
    labels: np.ndarray  # [photos, TOP_LABELS], or [photos, 0] with no classifier
    probabilities: np.ndarray  # of those labels


class Encoder:
    """Turns photos of `identity.image_size` into features, on the GPU when one is visible."""

    def __init__(self, settings: EncoderSettings) -> None:
        name, weights = settings.encoder or "inception_v3", settings.encoder_weights
        if name in ENCODERS:
            recipe = ENCODERS[name]
            advice = (
                f"It needs {recipe.weights}. Name a copy on disk with --encoder_weights "
                "(see BUILD.md), or choose another --encoder."
            )
        elif "://" in name or Path(name).is_dir():
            recipe = Recipe(saved_model, settings.image_size, "its own", "RGB, 0 to 1")
            advice = (
                f"It must take floats [photos, {recipe.image_size}, {recipe.image_size}, 3] "
                "(see --image_size). For a copy on disk, name its folder with --encoder."
            )
        else:
            raise InputError(
                f"--encoder={name} is not {', '.join(ENCODERS)}, a TF Hub handle or a folder."
            )
        if weights == "random":
            logging.warning("%s has random weights, which is only good for a trial.", name)
        size = recipe.image_size
        signature = [tf.TensorSpec([None, size, size, 3], tf.uint8)]
        self.graph = tf.function(self._encode, input_signature=signature, autograph=False)
        try:
            self._network = recipe.build(weights if name in ENCODERS else name)
            probe = self(_probe_picture(size))
        except InputError:
            raise
        except Exception as error:  # Downloaders and loaders share no error type.
            raise InputError(
                f"Could not load the encoder {name}: {first_line(error).rstrip('.')}. {advice}"
            ) from error
        feature = probe.features[0]
        directions = np.random.RandomState(0).standard_normal((16, len(feature)))
        self.identity = EncoderIdentity(
            name=name if name in ENCODERS else SAVED_MODEL,
            weights="random" if weights == "random" else recipe.weights,
            preprocessing=f"whole photo, bicubic to {size} x {size}, {recipe.preprocessing}",
            image_size=size,
            width=len(feature),
            classifier=probe.labels.size > 0,
            fingerprint=[float(f"{value:.5g}") for value in directions @ feature],
        )

    def _encode(self, pixels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        # Without AVX-512, oneDNN convolves a batch of one in reference code, which takes minutes.
        count = tf.shape(pixels)[0]
        two_or_more = tf.concat([pixels, pixels[: tf.maximum(2 - count, 0)]], 0)
        features, probabilities = self._network(tf.cast(two_or_more, tf.float32))
        features = features[:count]
        if probabilities is None:
            return features, tf.cast(features[:, :0], tf.int32), features[:, :0]
        best = tf.math.top_k(probabilities[:count], TOP_LABELS)
        return features, best.indices, best.values

    def __call__(self, pixels: np.ndarray) -> Encoded:
        return Encoded(*(part.numpy() for part in self.graph(pixels)))


def encoder_for(identity: EncoderIdentity, settings: EncoderSettings, folder: Path) -> Encoder:
    """The encoder that a folder was made with. A folder never chooses code to load."""
    if identity.name == FEATURE_FILES:
        raise InputError(
            f"{folder} was made from feature files, so it has no encoder for new photos. "
            "Prepare their features with --vf_dir, and caption them with sglstm-evaluate --output."
        )
    if not settings.encoder and identity.name not in ENCODERS:
        raise InputError(
            f"{folder} was made with a TF Hub or SavedModel encoder. That is code, so name it "
            "yourself with --encoder."
        )
    name = settings.encoder or identity.name
    weights = settings.encoder_weights or ("random" if identity.weights == "random" else "")
    encoder = Encoder(EncoderSettings(name, weights, identity.image_size))
    identity.require(encoder.identity, folder, f"--encoder={name}")
    return encoder


def _probe_picture(size: int) -> np.ndarray:
    rows, columns = np.mgrid[:size, :size] * 255 // size
    squares = (rows // 32 + columns // 32) % 2 * 255
    return np.stack([rows, columns, squares], -1).astype(np.uint8)[None]
