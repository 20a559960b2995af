"""What an encoder's file declares, and what its network gives."""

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
