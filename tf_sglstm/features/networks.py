"""The networks behind the encoders, each with its own preprocessing."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sglstm.errors import InputError

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255

# From floats in 0..255, [photos, size, size, 3], to features and ImageNet probabilities or None.
Network = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor | None]]


def _application(build: Any, preprocess: Any, layer: str, weights: str) -> Network:
    model = build(weights=None if weights == "random" else weights or "imagenet")
    if weights == "random":
        _randomize(model)
    both = keras.Model(model.input, (model.get_layer(layer).output, model.output))
    return lambda pixels: both(preprocess(pixels), training=False)


def _randomize(model: keras.Model) -> None:
    """Seeded He initialisation: with Keras's default, a deep network's output fades to nothing."""
    random = np.random.RandomState(0)
    for weight in model.weights:
        if weight.name == "kernel":
            bound = np.sqrt(6 / np.prod(weight.shape[:-1]))
            weight.assign(random.uniform(-bound, bound, weight.shape).astype(np.float32))


def _inception_v3(weights: str) -> Network:
    module = keras.applications.inception_v3
    return _application(module.InceptionV3, module.preprocess_input, "avg_pool", weights)


def _vgg16(weights: str) -> Network:
    module = keras.applications.vgg16
    return _application(module.VGG16, module.preprocess_input, "fc2", weights)


def _preset(kind: str, repository: str, weights: str, **options: Any) -> keras.Model:
    import huggingface_hub
    import keras_hub

    if weights == "random":
        raise InputError("--encoder_weights=random is for inception_v3 and vgg16.")
    if not weights:
        names = ("config.json", "model.safetensors")
        paths = [huggingface_hub.try_to_load_from_cache(repository, name) for name in names]
        if not all(isinstance(path, str) for path in paths):  # Once cached, no network is needed.
            paths = [huggingface_hub.hf_hub_download(repository, name) for name in names]
        weights = os.path.dirname(str(paths[0]))
    elif not Path(weights).is_dir():
        raise FileNotFoundError(f"{weights} is not a folder")
    return getattr(keras_hub.models, kind).from_preset(os.path.abspath(weights), **options)


def _resnet50(weights: str) -> Network:
    model = _preset("ImageClassifier", "timm/resnet50.a1_in1k", weights, preprocessor=None)

    def network(pixels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        maps = model.backbone((pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION, training=False)
        features = tf.reduce_mean(maps, (1, 2))
        return features, tf.nn.softmax(model.output_dense(features))

    return network


def _dinov2_small(weights: str) -> Network:
    model = _preset("Backbone", "facebook/dinov2-small", weights, image_shape=(224, 224, 3))

    def network(pixels: tf.Tensor) -> tuple[tf.Tensor, None]:
        images = (pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION
        tokens = model({"images": images}, training=False)  # [photos, 1 + patches, 384]
        return tf.concat([tokens[:, 0], tf.reduce_mean(tokens[:, 1:], 1)], -1), None

    return network


def saved_model(handle: str) -> Network:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It imports pkg_resources, which warns.
        import tensorflow_hub as hub

    module = hub.load(handle)

    def network(pixels: tf.Tensor) -> tuple[tf.Tensor, None]:
        signatures = getattr(module, "signatures", {})
        call = module if callable(module) else signatures.get("default")
        output = (call or signatures["serving_default"])(pixels / 255)
        if isinstance(output, dict):
            if len(output) > 1 and "default" not in output:
                raise ValueError(f"it has several outputs and no 'default': {sorted(output)}")
            output = output.get("default", next(iter(output.values())))
        if output.shape.rank > 2:  # a feature map, or tokens
            output = tf.reduce_mean(output, list(range(1, output.shape.rank - 1)))
        return tf.cast(output, tf.float32), None

    return network


@dataclass(frozen=True)
class Recipe:
    build: Callable[[str], Network]
    image_size: int
    weights: str
    preprocessing: str


ENCODERS = {
    "inception_v3": Recipe(_inception_v3, 299, "Keras's ImageNet weights", "RGB, -1 to 1"),
    "vgg16": Recipe(_vgg16, 224, "Keras's ImageNet weights", "BGR, less the ImageNet mean"),
    "resnet50": Recipe(_resnet50, 224, "hf://timm/resnet50.a1_in1k", "RGB, standardised"),
    "dinov2-small": Recipe(_dinov2_small, 224, "hf://facebook/dinov2-small", "RGB, standardised"),
}
