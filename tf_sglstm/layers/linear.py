"""Matrix products at a chosen precision.

Layers here offer `bind()`, which reads and casts their weights once and returns a plain function.
A time loop calls that function, so it repeats none of that work.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

Function = Callable[..., Any]
register = keras.saving.register_keras_serializable(package="tf_sglstm")
SPARE_COLUMNS = 16


def product(inputs: tf.Tensor, kernel: tf.Tensor, **transposes: bool) -> tf.Tensor:
    """Multiplies in the kernel's type. Everything between matrix products stays in float32."""
    return tf.cast(tf.matmul(tf.cast(inputs, kernel.dtype), kernel, **transposes), tf.float32)


def plus_bias(products: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """The extra axis keeps oneDNN from fusing the sum, which takes a slower kernel in float32."""
    return tf.squeeze(tf.expand_dims(products, 0) + bias, 0)


def bind_product(kernel: tf.Tensor) -> Function:
    """`product` with one kernel, for a loop to call on a few rows at a time.

    Rows of 1,024, 2,048... floats all fall on the same few lines of a processor's cache. Some spare
    columns spread them, which can double the speed.
    """
    width = kernel.shape[1]
    if width % 1024:
        return lambda inputs: product(inputs, kernel)
    wider = tf.pad(kernel, [[0, 0], [0, SPARE_COLUMNS]])
    return lambda inputs: product(inputs, wider)[:, :width]


class ProductLayer(keras.layers.Layer):
    """A layer of `units` outputs, whose float32 weights multiply in `precision`."""

    def __init__(
        self, units: int, init_scale: float = 0.05, precision: str = "float32", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(units, int) or units < 1:
            raise ValueError(f"`units` must be a positive integer. Received: units={units!r}")
        self.units = units
        self.init_scale = init_scale
        self.precision = precision

    def uniform(self, name: str, *shape: int) -> keras.Variable:
        start = keras.initializers.RandomUniform(-self.init_scale, self.init_scale)
        return self.add_weight(shape=shape, initializer=start, name=name)

    def read(self, weight: keras.Variable) -> tf.Tensor:
        return tf.cast(tf.convert_to_tensor(weight.value), self.precision)

    def get_config(self) -> dict[str, Any]:
        own = {"units": self.units, "init_scale": self.init_scale, "precision": self.precision}
        return {**super().get_config(), **own}


@register
class Linear(ProductLayer):
    """W x + b."""

    def build(self, input_shape: Any) -> None:
        self.kernel = self.uniform("kernel", input_shape[-1], self.units)
        self.bias = self.add_weight(shape=(self.units,), initializer="zeros", name="bias")

    def bind(self) -> Function:
        times_kernel = bind_product(self.read(self.kernel))
        return lambda inputs: plus_bias(times_kernel(inputs), self.bias)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return plus_bias(product(inputs, self.read(self.kernel)), self.bias)
