"""InceptionV3 and VGG-16, the papers' encoders, with Keras's ImageNet weights."""

from typing import Any

import keras
import numpy as np

from tf_sglstm.encoders.registry import EncoderSpec, Network

WEIGHTS = "Keras's ImageNet weights"


def _application(build: Any, preprocess: Any, layer: str, weights: str) -> Network:
    model = build(weights=None if weights == "random" else weights or "imagenet")
    if weights == "random":
        _randomize(model)
    outputs = {"pooled": model.get_layer(layer).output, "probabilities": model.output}
    both = keras.Model(model.input, outputs)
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


INCEPTION_V3 = EncoderSpec(
    _inception_v3, 299, WEIGHTS, "RGB, -1 to 1", alternative="inception_v3_tv"
)
VGG16 = EncoderSpec(
    _vgg16,
    224,
    WEIGHTS,
    "BGR, less the ImageNet mean",
    alternative="vgg16_tv",
)
