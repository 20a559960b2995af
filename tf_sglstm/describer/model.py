"""The describer's files and its three networks, which run in LiteRT or, on a GPU, in TensorFlow."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from absl import logging
from PIL import Image

from tf_sglstm.encoders import litert
from tf_sglstm.encoders.hub import MODEL_FILES, PINNED, Checkpoint, loading, weights_folder
from tf_sglstm.photos.pixels import PhotoSource, open_photo
from tf_sglstm.storage import parsing, versions
from tf_sglstm.storage.cache import content_keys

NAME = "SmolVLM-500M"
REPOSITORY = f"HuggingFaceTB/{NAME}-Instruct"
FILES = (*MODEL_FILES, "tokenizer.json")
ADVICE = "Name a copy on disk with --describer_weights, or pass --fast."
Function = Callable[..., dict[str, Any]]


class Describer:
    """`weights` is a folder with the published files. With none they are downloaded."""

    def __init__(self, weights: str = "", in_int8: bool = True) -> None:
        import tokenizers

        self._weights, self._in_int8 = weights, in_int8
        with loading("the describer", REPOSITORY, ADVICE):
            self._folder = weights_folder(REPOSITORY, FILES, weights)
            self.config = parsing.read_json(self._folder / "config.json")
            self.image_size = self.config["vision_config"]["image_size"]
            self._checkpoint = Checkpoint.open(self._folder, "float32")
            tokenizer: Any = tokenizers.Tokenizer.from_file(str(self._folder / "tokenizer.json"))
            # Transformers, the benchmark's peer, still needs a release that has no `compile`.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        [digest] = content_keys([self._folder / "model.safetensors"])
        self.is_pinned = digest == PINNED[REPOSITORY]["model.safetensors"]
        if not self.is_pinned:
            logging.warning(
                "%s is not %s, which the checker was fitted on. So it does without its probes, "
                "and `fit` is less reliable.",
                *(weights, REPOSITORY),
            )

    def encode(self, text: str) -> list[int]:
        """Returns a text's token ids."""
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, ids: Sequence[int]) -> str:
        """Returns the text of token ids, without the special ones."""
        return str(self._tokenizer.decode(list(ids)))

    def pixels_of(self, photo: PhotoSource) -> np.ndarray:
        """Returns the whole photo as one square tile, or raises InputError."""
        image = open_photo(photo, self.image_size // 2)
        return np.asarray(image.resize([self.image_size] * 2, Image.Resampling.LANCZOS))

    def see(self, pixels: np.ndarray) -> np.ndarray:
        """Returns the photo's tokens, [64, width]."""
        return np.asarray(self._vision(pixels=pixels.astype(np.float32))["tokens"])

    def embed(self, ids: Sequence[int]) -> np.ndarray:
        """Returns [tokens, width]."""
        return self._checkpoint.rows("model.text_model.embed_tokens.weight", ids)

    def log_probabilities(self, states: np.ndarray) -> np.ndarray:
        """Returns [states, vocabulary], of the token that comes next."""
        logits = np.asarray(self._head(states=states)["logits"])
        logits = logits - logits.max(1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(1, keepdims=True))

    @functools.cached_property
    def llama(self) -> Function:
        """`network.Llama`, which takes its inputs by name."""
        return self._function("Llama")

    @functools.cached_property
    def _vision(self) -> Function:
        return self._function("VisionTower")

    @functools.cached_property
    def _head(self) -> Function:
        return self._function("Head")

    def _function(self, part: str) -> Function:
        if not self._in_int8:
            import tensorflow as tf

            layer = self._layer(part, "float32")
            graph = tf.function(layer, [dict(layer.specs)], autograph=False)
            return lambda **inputs: graph(inputs)

        def convert() -> bytes:
            from tf_sglstm.encoders import quantizing

            layer, what = self._layer(part, "int8"), f"the describer's {part}"
            return quantizing.convert(what, layer, lambda **inputs: layer(inputs), layer.specs)

        key = [versions.DESCRIBER, part, litert.file_stamps(self._weights)]
        return litert.cached(litert.cache_path("describer", key), convert)

    def _layer(self, part: str, precision: str) -> Any:
        from tf_sglstm.describer import network

        with loading("the describer", REPOSITORY, ADVICE):
            return getattr(network, part)(Checkpoint.open(self._folder, precision), self.config)
