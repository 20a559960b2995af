"""The multimodal block, m_t = g(W_i I + W_d e_t + W_l h_t + W_t T), and its guiding input."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sglstm.layers.linear import Function, ProductLayer, bind_product, product, register


def scaled_tanh(x: tf.Tensor) -> tf.Tensor:
    """The paper's g."""
    return 1.7159 * tf.tanh(x * (2 / 3))


@register
class GuidingInput(ProductLayer):
    """W_t T, where T is the guiding textual feature."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.W_t = self.uniform("W_t", input_shape[-1], self.units)

    def call(self, guide: tf.Tensor) -> tf.Tensor:
        return product(guide, self.read(self.W_t))


@register
class Multimodal(ProductLayer):
    """Takes [I, e_t, h_t], and in an sgLSTM also the output of `GuidingInput`."""

    def build(self, input_shape: Sequence[tuple[int, ...]]) -> None:
        self.W_i = self.uniform("W_i", input_shape[0][-1], self.units)
        self.W_d = self.uniform("W_d", input_shape[1][-1], self.units)
        self.W_l = self.uniform("W_l", input_shape[2][-1], self.units)

    def context(self, photo: tf.Tensor, guided: tf.Tensor | None = None) -> tf.Tensor:
        """The terms that are the same for every word of a text."""
        seen = product(photo, self.read(self.W_i))
        return seen if guided is None else seen + guided

    def bind(self) -> Function:
        W_d, W_l = (bind_product(self.read(weight)) for weight in (self.W_d, self.W_l))
        return lambda context, e, h: scaled_tanh(context + W_d(e) + W_l(h))

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        photo, e, h, *guided = inputs
        return self.bind()(self.context(photo, *guided), e, h)
