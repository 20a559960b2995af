"""The small DINOv2."""

import tensorflow as tf

from tf_sglstm.encoders.hub import keras_hub_model
from tf_sglstm.encoders.spec import IMAGENET_DEVIATION, IMAGENET_MEAN, EncoderSpec, Network

REPOSITORY = "facebook/dinov2-small"
SIDE, WIDTH = 16, 384  # of its grid of patches


def _build(weights: str, precision: str = "float32") -> Network:
    model = keras_hub_model("Backbone", REPOSITORY, weights, precision, image_shape=(224, 224, 3))

    def network(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        images = (pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION
        # [photos, 1 + patches, WIDTH]
        tokens = tf.cast(model({"images": images}, training=False), tf.float32)
        return {
            "pooled": tf.concat([tokens[:, 0], tf.reduce_mean(tokens[:, 1:], 1)], -1),
            "patches": tf.reshape(tokens[:, 1:], [-1, SIDE, SIDE, WIDTH]),
        }

    return network


SPEC = EncoderSpec(_build, 224, f"hf://{REPOSITORY}", "RGB, standardised", half_precision=True)
