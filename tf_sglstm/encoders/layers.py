"""Keras layers that take their weights from a PyTorch checkpoint, and are never trained."""

import keras
import numpy as np
import tensorflow as tf

from tf_sglstm.encoders.hub import Checkpoint


class Pretrained(keras.layers.Layer):
    def __init__(self) -> None:
        super().__init__(trainable=False, autocast=False)
        self.built = True

    def frozen(self, array: np.ndarray, dtype: str = "float32") -> keras.Variable:
        return self.add_weight(
            shape=array.shape, dtype=dtype, initializer=lambda *_, **__: array, autocast=False
        )


class Dense(Pretrained):
    """Its output has the type of its weights."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, precision: str) -> None:
        super().__init__()
        self.kernel = self.frozen(weight.T, precision)
        self.negative_bias = self.frozen(-bias, precision)

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> "Dense":
        """A convolution that covers its whole input loads too, for inputs flattened row by row."""
        weight = np.moveaxis(checkpoint["weight"], 1, -1)
        return cls(weight.reshape(len(weight), -1), checkpoint["bias"], checkpoint.precision)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        products = tf.matmul(tf.cast(x, self.kernel.dtype), self.kernel)
        # oneDNN fuses a sum into the product. That pays in half precision, but in float32 it
        # takes another kernel, up to half as fast with AVX2. A difference is left alone.
        if self.kernel.dtype == "float32":
            return products - self.negative_bias
        return tf.nn.bias_add(products, -self.negative_bias)


class ConvRelu(Pretrained):
    def __init__(
        self, weight: np.ndarray, bias: np.ndarray, precision: str, stride: int, padding: str
    ) -> None:
        super().__init__()
        self.kernel = self.frozen(weight.transpose(2, 3, 1, 0), precision)
        self.bias = self.frozen(bias, precision)
        self.stride, self.padding = stride, padding

    def call(self, x: tf.Tensor) -> tf.Tensor:
        x = tf.nn.conv2d(tf.cast(x, self.kernel.dtype), self.kernel, self.stride, self.padding)
        return tf.nn.relu(tf.nn.bias_add(x, self.bias))
