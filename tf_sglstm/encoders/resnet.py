"""ResNet-50, with timm's ImageNet weights."""

import tensorflow as tf

from tf_sglstm.encoders.hub import MODEL_FILES, weights_folder
from tf_sglstm.encoders.registry import IMAGENET_DEVIATION, IMAGENET_MEAN, EncoderSpec, Network

REPOSITORY = "timm/resnet50.a1_in1k"


def _build(weights: str, precision: str = "float32") -> Network:
    import keras_hub

    model = keras_hub.models.ImageClassifier.from_preset(
        str(weights_folder(REPOSITORY, MODEL_FILES, weights)),
        dtype=precision if precision == "float32" else f"mixed_{precision}",
        preprocessor=None,
    )

    def network(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        maps = model.backbone((pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION, training=False)
        pooled = tf.reduce_mean(tf.cast(maps, tf.float32), (1, 2))
        logits = tf.cast(model.output_dense(pooled), tf.float32)
        return {"pooled": pooled, "probabilities": tf.nn.softmax(logits)}

    return network


SPEC = EncoderSpec(_build, 224, f"hf://{REPOSITORY}", "RGB, standardised", half_precision=True)
