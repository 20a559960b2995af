"""InceptionV3 (Szegedy et al. 2016), with torchvision's ImageNet weights.

Keras's own InceptionV3 cannot hold them: its batch norms have no scale, and its average pooling
leaves the padding out of the count.
"""

import functools

import numpy as np
import tensorflow as tf

from tf_sglstm.encoders.hub import MODEL_FILES, Checkpoint, weights_folder
from tf_sglstm.encoders.layers import ConvRelu, Dense, Pretrained
from tf_sglstm.encoders.registry import EncoderSpec

REPOSITORY = "timm/inception_v3.tv_in1k"
EPSILON = 0.001  # of the batch norms
# The convolutions that do not pad, with their strides. All others keep their input's size.
UNPADDED = {
    "Conv2d_1a_3x3": 2,
    "Conv2d_2a_3x3": 1,
    "Conv2d_4a_3x3": 1,
    "Mixed_6a.branch3x3": 2,
    "Mixed_6a.branch3x3dbl_3": 2,
    "Mixed_7a.branch3x3_2": 2,
    "Mixed_7a.branch7x7x3_4": 2,
}


def _convolution(checkpoint: Checkpoint, name: str) -> ConvRelu:
    """With its batch norm folded into its weights."""
    norm = checkpoint.under(f"{name}.bn")
    scale = norm["weight"] / np.sqrt(norm["running_var"] + EPSILON)
    weight = checkpoint[f"{name}.conv.weight"] * scale[:, None, None, None]
    bias = norm["bias"] - norm["running_mean"] * scale
    padding = "VALID" if name in UNPADDED else "SAME"
    return ConvRelu(weight, bias, checkpoint.precision, UNPADDED.get(name, 1), padding)


def _average(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.avg_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 1, "VALID")


def _halved(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.max_pool2d(x, 3, 2, "VALID")


class InceptionV3(Pretrained):
    def __init__(self, weights: str, precision: str = "float32") -> None:
        super().__init__()
        checkpoint = Checkpoint.open(weights_folder(REPOSITORY, MODEL_FILES, weights), precision)
        keys = checkpoint.file.keys()
        names = [key.removesuffix(".conv.weight") for key in keys if key.endswith(".conv.weight")]
        self.convolutions = {name: _convolution(checkpoint, name) for name in names}
        self.classify = Dense.load(checkpoint.under("fc"))

    def call(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        x = pixels / 127.5 - 1
        for names in (("1a_3x3", "2a_3x3", "2b_3x3"), ("3b_1x1", "4a_3x3")):
            for name in names:
                x = self.convolutions[f"Conv2d_{name}"](x)
            x = _halved(x)
        for block in ("5b", "5c", "5d"):  # 35 x 35
            x = self._block(block, x, {"5x5": 2, "3x3dbl": 3})
        branches = [self._branch("6a", x, "3x3"), self._chain("6a", x, "3x3dbl", 3), _halved(x)]
        x = tf.concat(branches, -1)
        for block in ("6b", "6c", "6d", "6e"):  # 17 x 17
            x = self._block(block, x, {"7x7": 3, "7x7dbl": 5})
        branches = [self._chain("7a", x, "3x3", 2), self._chain("7a", x, "7x7x3", 4), _halved(x)]
        x = tf.concat(branches, -1)
        for block in ("7b", "7c"):  # 8 x 8
            x = self._forked_block(block, x)
        pooled = tf.reduce_mean(tf.cast(x, tf.float32), (1, 2))
        logits = tf.cast(self.classify(pooled), tf.float32)
        return {"pooled": pooled, "probabilities": tf.nn.softmax(logits)}

    def _branch(self, block: str, x: tf.Tensor, name: str) -> tf.Tensor:
        return self.convolutions[f"Mixed_{block}.branch{name}"](x)

    def _chain(self, block: str, x: tf.Tensor, name: str, depth: int) -> tf.Tensor:
        for number in range(1, depth + 1):
            x = self._branch(block, x, f"{name}_{number}")
        return x

    def _block(self, block: str, x: tf.Tensor, depths: dict[str, int]) -> tf.Tensor:
        chains = [self._chain(block, x, name, depth) for name, depth in depths.items()]
        pooling = self._branch(block, _average(x), "_pool")
        return tf.concat([self._branch(block, x, "1x1"), *chains, pooling], -1)

    def _forked_block(self, block: str, x: tf.Tensor) -> tf.Tensor:
        """Its two chains each end in a 1 x 3 and a 3 x 1 convolution, side by side."""
        branch = functools.partial(self._branch, block)
        short, long = self._chain(block, x, "3x3", 1), self._chain(block, x, "3x3dbl", 2)
        forks = [branch(short, "3x3_2a"), branch(short, "3x3_2b")]
        forks += [branch(long, "3x3dbl_3a"), branch(long, "3x3dbl_3b")]
        return tf.concat([branch(x, "1x1"), *forks, branch(_average(x), "_pool")], -1)


SPEC = EncoderSpec(InceptionV3, 299, f"hf://{REPOSITORY}", "RGB, -1 to 1", half_precision=True)
