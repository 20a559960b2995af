"""Settings of the photo encoder."""

import dataclasses
import os
from dataclasses import dataclass

from tf_sglstm.encoders.registry import ENCODERS
from tf_sglstm.options import Settings, option

PRECISIONS = ("float32", "bfloat16", "float16", "int8")


@dataclass(frozen=True)
class EncoderSettings(Settings):
    """The photo encoder"""

    encoder: str = option(
        "",
        "siglip, inception_v3, inception_v3_tv, vgg16, vgg16_tv, resnet50, dinov2-small, a TF Hub "
        "handle or a SavedModel folder. Default: the model's own, or inception_v3_tv for new data.",
    )
    encoder_weights: str = option("", "The encoder's weights on disk, or 'random' for a trial.")
    image_size: int = option(224, "The input size of a Hub or SavedModel encoder.", 8, 2048)
    encoder_precision: str = option(
        "",
        "The encoder's dtype: float32, bfloat16, float16, or int8, which runs in LiteRT "
        "on the CPU. Default: what the folder was made with. For new data and the built-in model, "
        "SigLIP takes int8 on a CPU and float16 on a GPU.",
        choices=("", *PRECISIONS),
    )

    def with_absolute_paths(self) -> "EncoderSettings":
        """For a worker, which may run in another folder."""

        def absolute(name: str) -> str:
            return os.path.abspath(name) if os.path.exists(name) and name not in ENCODERS else name

        return dataclasses.replace(
            self, encoder=absolute(self.encoder), encoder_weights=absolute(self.encoder_weights)
        )
