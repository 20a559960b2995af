"""Keras layers that take their weights from a PyTorch checkpoint, and are never trained.

In the Transformer's layers the tokens are flat: [items * tokens, width].
"""

from collections.abc import Callable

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
    """Its output has the type of its weights, and is float32 if those are int8.

    In int8 it holds no weights and runs only in LiteRT: see `quantizing.convert`.
    """

    def __init__(
        self, read_weight: Callable[[], np.ndarray], bias: np.ndarray | None, precision: str
    ) -> None:
        """`read_weight` gives [outputs, inputs]."""
        super().__init__()
        self.precision, self.read_weight = precision, read_weight
        self.kernel = None if precision == "int8" else self.frozen(read_weight().T, precision)
        own_type = "float32" if precision == "int8" else precision
        self.negative_bias = None if bias is None else self.frozen(-bias, own_type)

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> "Dense":
        """A convolution that covers its whole input loads too, for inputs flattened row by row."""

        def read_weight() -> np.ndarray:
            weight = np.moveaxis(checkpoint["weight"], 1, -1)
            return weight.reshape(len(weight), -1)

        bias = checkpoint["bias"] if checkpoint.has("bias") else None
        return cls(read_weight, bias, checkpoint.precision)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        if self.precision == "int8":
            products = tf.matmul(x, self.kernel, transpose_b=True)
        else:
            products = tf.matmul(tf.cast(x, self.precision), self.kernel)
        if self.negative_bias is None:
            return products
        # oneDNN fuses a sum into the product. That pays in half precision, but in float32 it
        # takes another kernel, up to half as fast with AVX2. A difference is left alone.
        if self.precision == "float32":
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


def layer_norm(x: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor, epsilon: float) -> tf.Tensor:
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    return tf.nn.bias_add(centred * tf.math.rsqrt(variance + epsilon) * scale, offset)


class LayerNorm(Pretrained):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.scale, self.offset = self.frozen(checkpoint["weight"]), self.frozen(checkpoint["bias"])

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return layer_norm(x, self.scale, self.offset, 1e-6)


class FeedForward(Pretrained):
    def __init__(
        self, widen: Dense, narrow: Dense, activation: Callable[[tf.Tensor], tf.Tensor]
    ) -> None:
        super().__init__()
        self.widen, self.narrow, self.activation = widen, narrow, activation

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.narrow(self.activation(self.widen(x))), tf.float32)


class Attention(Pretrained):
    def __init__(self, query: Dense, key: Dense, value: Dense, output: Dense, heads: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.join = query, key, value, output
        self.heads = heads

    def call(self, x: tf.Tensor, memory: tf.Tensor, *, queries: int, keys: int) -> tf.Tensor:
        width = x.shape[-1]
        depth = width // self.heads

        def by_head(flat: tf.Tensor, tokens: int) -> tf.Tensor:  # [items, heads, tokens, depth]
            return tf.transpose(tf.reshape(flat, [-1, tokens, self.heads, depth]), [0, 2, 1, 3])

        query, key = by_head(self.query(x) * depth**-0.5, queries), by_head(self.key(memory), keys)
        shares = tf.nn.softmax(tf.matmul(query, key, transpose_b=True))
        mixed = tf.matmul(shares, by_head(self.value(memory), keys))
        joined = self.join(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, width]))
        return tf.cast(joined, tf.float32)


class Block(Pretrained):
    def __init__(
        self,
        first_norm: LayerNorm,
        attention: Attention,
        second_norm: LayerNorm,
        feed_forward: FeedForward,
    ) -> None:
        super().__init__()
        self.first_norm, self.attention = first_norm, attention
        self.second_norm, self.feed_forward = second_norm, feed_forward

    def call(self, x: tf.Tensor, *, tokens: int, last_only: bool = False) -> tf.Tensor:
        """With `last_only`, only each item's last token is computed."""
        memory = self.first_norm(x)
        wanted = slice(tokens - 1, None, tokens)
        x, asking = (x[wanted], memory[wanted]) if last_only else (x, memory)
        x += self.attention(asking, memory, queries=1 if last_only else tokens, keys=tokens)
        return x + self.feed_forward(self.second_norm(x))
