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
    build: Callable[[str], Network]  # takes --encoder_weights
    image_size: int
    weights: str
    preprocessing: str
    xla_rows: int = 0  # On a CPU, XLA runs it on this many photos at a time. 0: XLA is no gain.
