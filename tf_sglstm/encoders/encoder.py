"""Runs a network as a photo encoder, and checks that it is the one a folder was made with."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from absl import logging

from tf_sglstm.encoders import xla
from tf_sglstm.encoders.identity import (
    FEATURE_FILES,
    GRID_SIDE,
    SAVED_MODEL,
    EncoderIdentity,
    Features,
)
from tf_sglstm.encoders.registry import ENCODERS
from tf_sglstm.encoders.saved_model import saved_model
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.encoders.spec import EncoderSpec
from tf_sglstm.errors import InputError, first_line

BATCH_SIZE = 16
TOP_LABELS = 10


class Encoder:
    """Turns photos of `identity.image_size` into features, on the GPU when one is visible."""

    def __init__(self, settings: EncoderSettings) -> None:
        name, weights = settings.encoder or "inception_v3", settings.encoder_weights
        if name in ENCODERS:
            spec = ENCODERS[name]
            advice = (
                f"It needs {spec.weights}. Name a copy on disk with --encoder_weights "
                "(see BUILD.md), or choose another --encoder."
            )
        elif "://" in name or Path(name).is_dir():
            spec = EncoderSpec(saved_model, settings.image_size, "its own", "RGB, 0 to 1")
            advice = (
                f"It must take floats [photos, {spec.image_size}, {spec.image_size}, 3] "
                "(see --image_size). For a copy on disk, name its folder with --encoder."
            )
        else:
            raise InputError(
                f"--encoder={name} is not {', '.join(ENCODERS)}, a TF Hub handle or a folder."
            )
        if weights == "random":
            logging.warning("%s has random weights, which is only good for a trial.", name)
        size = spec.image_size
        signature = [tf.TensorSpec([None, size, size, 3], tf.uint8)]
        self.graph = tf.function(self._encode, input_signature=signature, autograph=False)
        with_xla = spec.xla_rows and not tf.config.get_visible_devices("GPU")
        self._run = xla.compiled(self._encode, spec.xla_rows) if with_xla else self.graph
        try:
            self._network = spec.build(weights if name in ENCODERS else name)
            probe = self(_probe_picture(size))
        except InputError:
            raise
        except Exception as error:  # Downloaders and loaders share no error type.
            raise InputError(
                f"Could not load the encoder {name}: {first_line(error).rstrip('.')}. {advice}"
            ) from error
        feature = probe["pooled"][0]
        directions = np.random.RandomState(0).standard_normal((16, len(feature)))
        self.identity = EncoderIdentity(
            name=name if name in ENCODERS else SAVED_MODEL,
            weights="random" if weights == "random" else spec.weights,
            preprocessing=f"whole photo, bicubic to {size} x {size}, {spec.preprocessing}",
            image_size=size,
            width=len(feature),
            classifier="labels" in probe,
            fingerprint=[float(f"{value:.5g}") for value in directions @ feature],
            grid_width=probe["grid"].shape[-1] if "grid" in probe else 0,
        )

    def _encode(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        # Without AVX-512, oneDNN convolves a batch of one in reference code, which takes minutes.
        count = tf.shape(pixels)[0]
        two_or_more = tf.concat([pixels, pixels[: tf.maximum(2 - count, 0)]], 0)
        outputs = self._network(tf.cast(two_or_more, tf.float32))
        features = {"pooled": outputs["pooled"][:count]}
        if "probabilities" in outputs:
            best = tf.math.top_k(outputs["probabilities"][:count], TOP_LABELS)
            features |= {"labels": best.indices, "probabilities": best.values}
        if "patches" in outputs:
            patches = outputs["patches"][:count]
            shares = _area_shares(patches.shape[1])
            grid = tf.einsum("ay,bx,nyxw->nabw", shares, shares, patches)
            flat = tf.reshape(grid, [-1, GRID_SIDE**2, grid.shape[-1]])
            features["grid"] = tf.cast(flat, tf.float16)
        return features

    def __call__(self, pixels: np.ndarray) -> Features:
        return {name: np.asarray(array) for name, array in self._run(pixels).items()}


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


def _area_shares(side: int) -> np.ndarray:
    """[GRID_SIDE, side]: each patch's share of each cell. XLA has no resize by area."""
    slivers = np.eye(side, dtype=np.float32).repeat(GRID_SIDE, 0)
    return slivers.reshape(GRID_SIDE, side, side).mean(1)


def _probe_picture(size: int) -> np.ndarray:
    rows, columns = np.mgrid[:size, :size] * 255 // size
    squares = (rows // 32 + columns // 32) % 2 * 255
    return np.stack([rows, columns, squares], -1).astype(np.uint8)[None]
