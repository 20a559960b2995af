"""What data and model folders record of their encoder."""

from dataclasses import dataclass

import numpy as np

from tf_sglstm.errors import InputError

SAVED_MODEL = "saved_model"
FEATURE_FILES = "feature_files"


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

    def __post_init__(self) -> None:
        if self.width < 1 or not (self.name == FEATURE_FILES or 8 <= self.image_size <= 2048):
            raise ValueError("no encoder has this width or image_size")

    def matches(self, other: "EncoderIdentity") -> bool:
        if (self.name, self.image_size, self.width) != (other.name, other.image_size, other.width):
            return False
        ours, theirs = np.array(self.fingerprint), np.array(other.fingerprint)
        # The slack covers other processors and a GPU's TensorFloat-32.
        return ours.shape == theirs.shape and bool(
            np.linalg.norm(ours - theirs) <= 0.02 * np.linalg.norm(ours)
        )

    def require(self, other: "EncoderIdentity", owner: object, stranger: object) -> None:
        if not self.matches(other):
            same = "other weights or preprocessing for " if self.name == other.name else ""
            raise InputError(
                f"{owner} needs features from the encoder {self.name}, but {stranger} has "
                f"{same}{other.name}."
            )
