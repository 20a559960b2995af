"""Settings of the photo encoder."""

from dataclasses import dataclass

from tf_sglstm.options import Settings, option


@dataclass(frozen=True)
class EncoderSettings(Settings):
    """The photo encoder"""

    encoder: str = option(
        "",
        "siglip, inception_v3, resnet50, dinov2-small, vgg16, a TF Hub handle or a SavedModel "
        "folder. "
        "Default: the model's own, or inception_v3 for new data.",
    )
    encoder_weights: str = option("", "The encoder's weights on disk, or 'random' for a trial.")
    image_size: int = option(224, "The input size of a Hub or SavedModel encoder.", 8, 2048)
