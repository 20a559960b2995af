"""Runs an encoder's network in TensorFlow, a user's own too, and takes its fingerprint."""

import functools
import pkgutil
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from absl import logging

from tf_sglstm.encoders import litert, quantizing
from tf_sglstm.encoders.identity import (
    GRID_SIDE,
    SAVED_MODEL,
    SIGLIP,
    TOP_LABELS,
    EncoderIdentity,
    Features,
)
from tf_sglstm.encoders.registry import ENCODERS, EncoderSpec, Network
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError, first_line


class EncoderGraph:
    """`float32` is its graph from pixels [photos, size, size, 3] to features."""

    def __init__(self, settings: EncoderSettings) -> None:
        name, weights = settings.encoder, settings.encoder_weights
        self._spec, advice = _find(settings)
        self._source = weights if name in ENCODERS else name
        if weights == "random":
            logging.warning("%s has random weights, which is only good for a trial.", name)
        size = self._spec.image_size
        try:
            self._network = self._spec.build(self._source)
            self.float32 = self._trace(self._network)
            probe = {k: np.asarray(v) for k, v in self.float32(_probe_picture(size)).items()}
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
            weights="random" if weights == "random" else self._spec.weights,
            preprocessing=f"whole photo, bicubic to {size} x {size}, {self._spec.preprocessing}",
            image_size=size,
            width=len(feature),
            classifier="labels" in probe,
            fingerprint=[float(f"{value:.5g}") for value in directions @ feature],
            grid_width=probe["grid"].shape[-1] if "grid" in probe else 0,
        )

    def at(self, precision: str) -> Callable[[np.ndarray], Features]:
        if precision == "float32":
            return self.float32
        if not self._spec.half_precision:
            raise InputError(
                f"--encoder={self.identity.name} has no --encoder_precision={precision}."
            )
        return self._trace(self._spec.build(self._source, precision))

    @property
    def one_photo(self) -> dict[str, tf.TensorSpec]:
        """The input of `encode`, for LiteRT, which is fastest where every shape is fixed."""
        size = self._spec.image_size
        return {"pixels": tf.TensorSpec([1, size, size, 3], tf.uint8)}

    def converted(self, int8: bool) -> bytes:
        """Returns `encode` as a LiteRT model."""
        name, specs = self.identity.name, self.one_photo
        if int8 and name == SIGLIP:
            network = self._spec.build(self._source, "int8")
            return quantizing.convert(name, network, functools.partial(_features, network), specs)
        return litert.convert(name, self.encode, specs, int8)

    def encode(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        return _features(self._network, pixels)

    def _trace(self, network: Network) -> Callable[[np.ndarray], Features]:
        size = self._spec.image_size
        signature = [tf.TensorSpec([None, size, size, 3], tf.uint8)]
        encode = functools.partial(_features_of_two_or_more, network)
        return tf.function(encode, input_signature=signature, autograph=False)


def _find(settings: EncoderSettings) -> tuple[EncoderSpec, str]:
    """The encoder, and the advice to give if it does not load."""
    name, size = settings.encoder, settings.image_size
    if entry := ENCODERS.get(name):
        spec = entry if isinstance(entry, EncoderSpec) else pkgutil.resolve_name(entry)
        advice = (
            f"It needs {spec.weights}. Name a copy on disk with --encoder_weights "
            "(see BUILD.md), or choose another --encoder."
        )
        if spec.alternative:
            advice += f" --encoder={spec.alternative} gets its weights from Hugging Face."
        return spec, advice
    if "://" in name or Path(name).is_dir():
        return EncoderSpec(saved_model, size, "its own", "RGB, 0 to 1"), (
            f"It must take floats [photos, {size}, {size}, 3] (see --image_size). For a copy on "
            "disk, name its folder with --encoder."
        )
    raise InputError(f"--encoder={name} is not {', '.join(ENCODERS)}, a TF Hub handle or a folder.")


def _features_of_two_or_more(network: Network, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
    """Without AVX-512, oneDNN convolves a batch of one in reference code, which takes minutes."""
    count = tf.shape(pixels)[0]
    features = _features(network, tf.concat([pixels, pixels[: tf.maximum(2 - count, 0)]], 0))
    return {name: array[:count] for name, array in features.items()}


def _features(network: Network, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
    outputs = network(tf.cast(pixels, tf.float32))
    features = {"pooled": outputs["pooled"]}
    if "probabilities" in outputs:
        best = tf.math.top_k(outputs["probabilities"], TOP_LABELS)
        features |= {"labels": best.indices, "probabilities": best.values}
    if "patches" in outputs:
        _, side, _, width = outputs["patches"].shape
        patches = tf.reshape(outputs["patches"], [-1, side**2, width])
        grid = tf.matmul(_area_shares(side)[None], patches)
        features["grid"] = tf.cast(grid, tf.float16)
    return features


def _area_shares(side: int) -> np.ndarray:
    """[GRID_SIDE ** 2, side ** 2]: each patch's share of each cell. LiteRT cannot resize so."""
    slivers = np.eye(side, dtype=np.float32).repeat(GRID_SIDE, 0)
    along_one_side = slivers.reshape(GRID_SIDE, side, side).mean(1)
    return np.kron(along_one_side, along_one_side)


def _probe_picture(size: int) -> np.ndarray:
    rows, columns = np.mgrid[:size, :size] * 255 // size
    squares = (rows // 32 + columns // 32) % 2 * 255
    return np.stack([rows, columns, squares], -1).astype(np.uint8)[None]


def saved_model(handle: str) -> Network:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It imports pkg_resources, which warns.
        import tensorflow_hub as hub

    module = hub.load(handle)

    def network(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        signatures = getattr(module, "signatures", {})
        call = module if callable(module) else signatures.get("default")
        output = (call or signatures["serving_default"])(pixels / 255)
        if isinstance(output, dict):
            if len(output) > 1 and "default" not in output:
                raise ValueError(f"it has several outputs and no 'default': {sorted(output)}")
            output = output.get("default", next(iter(output.values())))
        if output.shape.rank > 2:  # a feature map, or tokens
            output = tf.reduce_mean(output, list(range(1, output.shape.rank - 1)))
        return {"pooled": tf.cast(output, tf.float32)}

    return network
