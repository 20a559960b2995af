"""The encoders, by the name that --encoder takes, and what each one's file declares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255

# From RGB floats in 0..255, [photos, size, size, 3], to `pooled` [photos, width] and perhaps
# ImageNet `probabilities` [photos, 1000] and `patches` [photos, side, side, width].
Network = Callable[[Any], dict[str, Any]]


@dataclass(frozen=True)
class EncoderSpec:
    build: Callable[..., Network]  # takes --encoder_weights
    image_size: int
    weights: str
    preprocessing: str
    half_precision: bool = False  # whether `build` also takes "bfloat16" or "float16"
    alternative: str = ""  # the same architecture, with weights from elsewhere


# A network is imported only when it has to be built.
ENCODERS: dict[str, str | EncoderSpec] = {
    "inception_v3": "tf_sglstm.encoders.keras_applications:INCEPTION_V3",
    "vgg16": "tf_sglstm.encoders.keras_applications:VGG16",
    "inception_v3_tv": "tf_sglstm.encoders.inception:SPEC",
    "vgg16_tv": "tf_sglstm.encoders.vgg:SPEC",
    "resnet50": "tf_sglstm.encoders.resnet:SPEC",
    "dinov2-small": "tf_sglstm.encoders.dinov2:SPEC",
    "siglip": "tf_sglstm.encoders.siglip:SPEC",
}
