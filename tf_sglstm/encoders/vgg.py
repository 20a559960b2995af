"""VGG-16 (Simonyan and Zisserman 2015), with torchvision's ImageNet weights."""

import tensorflow as tf

from tf_sglstm.encoders.hub import MODEL_FILES, Checkpoint, weights_folder
from tf_sglstm.encoders.layers import ConvRelu, Dense, Pretrained
from tf_sglstm.encoders.registry import IMAGENET_DEVIATION, IMAGENET_MEAN, EncoderSpec

REPOSITORY = "timm/vgg16.tv_in1k"
# The checkpoint's number for each convolution. Each stage ends in a pooling.
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


class Vgg16(Pretrained):
    def __init__(self, weights: str, precision: str = "float32") -> None:
        super().__init__()
        checkpoint = Checkpoint.open(weights_folder(REPOSITORY, MODEL_FILES, weights), precision)

        def convolution(number: int) -> ConvRelu:
            layer = checkpoint.under(f"features.{number}")
            return ConvRelu(layer["weight"], layer["bias"], precision, 1, "SAME")

        self.stages = [list(map(convolution, stage)) for stage in STAGES]
        self.fc1 = Dense.load(checkpoint.under("pre_logits.fc1"))
        self.fc2 = Dense.load(checkpoint.under("pre_logits.fc2"))
        self.classify = Dense.load(checkpoint.under("head.fc"))

    def call(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        x = (pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION
        for stage in self.stages:
            for convolution in stage:
                x = convolution(x)
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        x = tf.nn.relu(self.fc1(tf.reshape(x, [-1, x.shape[1:].num_elements()])))
        pooled = tf.nn.relu(self.fc2(x))
        logits = tf.cast(self.classify(pooled), tf.float32)
        return {"pooled": tf.cast(pooled, tf.float32), "probabilities": tf.nn.softmax(logits)}


SPEC = EncoderSpec(Vgg16, 224, f"hf://{REPOSITORY}", "RGB, standardised", half_precision=True)
