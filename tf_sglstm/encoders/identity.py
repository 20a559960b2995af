"""What data and model folders record of their encoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tf_sglstm.encoders.settings import PRECISIONS
from tf_sglstm.errors import InputError

SAVED_MODEL = "saved_model"
FEATURE_FILES = "feature_files"
SIGLIP = "siglip"
GRID_SIDE = 4
TOP_LABELS = 10
WIDEST = 2**18

# A batch of photos' arrays, by name:
#   pooled         [photos, width], always
#   grid           [photos, GRID_SIDE ** 2, grid_width] in float16, row by row
#   labels         [photos, 10], the best ImageNet classes, and their `probabilities`
Features = dict[str, np.ndarray]


@dataclass(frozen=True)
class EncoderIdentity:
    """The fingerprint is the encoder's answer to a fixed picture.

    Unlike a hash of files, it is the same for downloaded and local weights and across library
    versions, and it changes with the weights or the preprocessing.
    """

    name: str
    weights: str
    preprocessing: str
    image_size: int
    width: int
    classifier: bool
    fingerprint: list[float]
    grid_width: int = 0  # 0 where there is no grid
    precision: str = "float32"  # to encode at. The fingerprint is always in float32.

    def __post_init__(self) -> None:
        has_size = self.name == FEATURE_FILES or 8 <= self.image_size <= 2048
        if not (has_size and 0 < self.width <= WIDEST and 0 <= self.grid_width <= WIDEST):
            raise ValueError("no encoder has this width or image_size")
        if self.precision not in PRECISIONS:
            raise ValueError("no encoder has this precision")

    def matches(self, other: "EncoderIdentity") -> bool:
        if (self.name, self.image_size, self.width) != (other.name, other.image_size, other.width):
            return False
        ours, theirs = np.array(self.fingerprint), np.array(other.fingerprint)
        # The slack covers other processors and a GPU's TensorFloat-32.
        return ours.shape == theirs.shape and bool(
            np.linalg.norm(ours - theirs) <= 0.02 * np.linalg.norm(ours)
        )

    def require(
        self, other: "EncoderIdentity", owner: object, stranger: object, with_grid: bool = False
    ) -> None:
        if not self.matches(other):
            same = "other weights or preprocessing for " if self.name == other.name else ""
            raise InputError(
                f"{owner} needs features from the encoder {self.name}, but {stranger} has "
                f"{same}{other.name}."
            )
        if with_grid and not other.grid_width:
            raise InputError(
                f"{owner} attends to a grid of patches, and {stranger} was prepared before those "
                "were kept. Prepare the photos into a new folder."
            )


def rows_of(features: Features, rows: np.ndarray | slice) -> Features:
    return {name: array[rows] for name, array in features.items()}


def joined(batches: Sequence[Features]) -> Features:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
