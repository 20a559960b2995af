"""A photo encoder at a chosen precision, checked to be the one that a folder was made with."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tf_sglstm.devices import has_gpu
from tf_sglstm.encoders import litert
from tf_sglstm.encoders.identity import (
    FEATURE_FILES,
    SIGLIP,
    EncoderIdentity,
    Features,
    joined,
)
from tf_sglstm.encoders.registry import ENCODERS
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError
from tf_sglstm.storage import atomic, versions
from tf_sglstm.storage.manifests import read_as

if TYPE_CHECKING:
    from tf_sglstm.encoders.graph import EncoderGraph

BATCH_SIZE = 16


def default_encoder(weights: str) -> str:
    """InceptionV3. Only Keras's takes its weights from one file, or random ones."""
    return "inception_v3" if weights and not Path(weights).is_dir() else "inception_v3_tv"


def default_precision(name: str) -> str:
    """A faster precision is the default only where it was measured to cost under .01 CIDEr."""
    if name != SIGLIP:
        return "float32"
    return "float16" if has_gpu() else "int8"


class Encoder:
    """Turns photos of `identity.image_size` into features, on the GPU when one is visible.

    In int8, or with `lite`, it runs in LiteRT on the CPU. Once converted, that needs no TensorFlow.
    """

    def __init__(self, settings: EncoderSettings, lite: bool = False) -> None:
        name = settings.encoder or default_encoder(settings.encoder_weights)
        precision = settings.encoder_precision or default_precision(name)
        self._settings = dataclasses.replace(settings, encoder=name, encoder_precision=precision)
        if lite or precision == "int8":
            self._run, identity = self._converted(precision)
        else:
            self._run, identity = self.network.at(precision), self.network.identity
        self.identity = dataclasses.replace(identity, precision=precision)

    def __call__(self, pixels: np.ndarray) -> Features:
        return {name: np.asarray(array) for name, array in self._run(pixels).items()}

    @functools.cached_property
    def network(self) -> "EncoderGraph":
        """The TensorFlow network, which is built on first use."""
        from tf_sglstm.encoders.graph import EncoderGraph

        return EncoderGraph(self._settings)

    @property
    def graph(self) -> Callable[[Any], Features]:
        """In float32, for a TensorFlow graph to call."""
        return self.network.float32

    def _converted(self, precision: str) -> tuple[Callable[..., Features], EncoderIdentity]:
        if precision not in ("float32", "int8"):
            raise InputError(f"LiteRT takes --encoder_precision=float32 or int8, not {precision}.")
        name, weights = self._settings.encoder, self._settings.encoder_weights
        files = litert.file_stamps("" if name in ENCODERS else name), litert.file_stamps(weights)
        key = [versions.ENCODERS, name, files, self._settings.image_size, precision]
        path = litert.cache_path("encoder", key)

        def convert() -> bytes:
            from tf_sglstm.encoders.graph import EncoderGraph

            graph = EncoderGraph(self._settings)  # Not `network`, which would stay in memory.
            atomic.write_json(path.with_suffix(".json"), dataclasses.asdict(graph.identity))
            return graph.converted(precision == "int8")

        encode = litert.cached(path, convert)
        identity = read_as(path.with_suffix(".json"), EncoderIdentity)
        return lambda pixels: joined([encode(pixels=photo[None]) for photo in pixels]), identity


def encoder_for(
    identity: EncoderIdentity, settings: EncoderSettings, folder: Path, lite: bool = False
) -> Encoder:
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
    precision = settings.encoder_precision or usable_precision(identity)
    encoder = Encoder(EncoderSettings(name, weights, identity.image_size, precision), lite)
    identity.require(encoder.identity, folder, f"--encoder={name}")
    return encoder


def usable_precision(identity: EncoderIdentity) -> str:
    """Its own, except that int8 would leave a GPU idle, and float16 is very slow on a CPU."""
    precision = identity.precision
    if precision in ("int8", "float16") and identity.name == SIGLIP:
        return default_precision(SIGLIP)
    return precision
