"""The word embedding and the softmax that may share its weights."""

from typing import Any

import tensorflow as tf

from tf_sglstm.layers.linear import Function, ProductLayer, plus_bias, product, register


@register
class TiedSoftmax(ProductLayer):
    """Gives logits over `units` words: the input times the transposed embedding, plus a bias.

    With `tied=False` the logits have a matrix of their own, as the paper draws it.
    Every weight has one row a word.
    """

    def __init__(self, units: int, emb_size: int, tied: bool = True, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.emb_size = emb_size
        self.tied = tied

    def build(self, input_shape: Any) -> None:
        if self.tied and input_shape[-1] != self.emb_size:
            raise ValueError(
                f"A tied softmax needs inputs as wide as `emb_size`={self.emb_size}. "
                f"Received: input_shape={input_shape}"
            )
        self.W_e = self.uniform("W_e", self.units, self.emb_size)
        self.bias = self.add_weight(shape=(self.units,), initializer="zeros", name="bias")
        if not self.tied:
            self.kernel = self.uniform("kernel", self.units, input_shape[-1])

    def embed(self, words: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.W_e.value, words)

    def _kernel(self) -> tf.Tensor:
        return self.read(self.W_e if self.tied else self.kernel)

    def bind(self) -> Function:
        """Transposing once pays over a loop."""
        kernel = tf.transpose(self._kernel())
        return lambda inputs: plus_bias(product(inputs, kernel), self.bias)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return plus_bias(product(inputs, self._kernel(), transpose_b=True), self.bias)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "emb_size": self.emb_size, "tied": self.tied}
