"""TF-mRNN's GRU, whose reset gate acts before the recurrent product."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_sglstm.layers.linear import Function, ProductLayer, plus_bias, product, register
from tf_sglstm.layers.packing import Rows, States, endings, ragged_loop, step_array


@register
class GRUCell(ProductLayer):
    """Gates are ordered update, reset, candidate, as in Keras."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.state_size = [units]
        self.output_size = units

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.uniform("kernel", input_shape[-1], 3 * self.units)
        self.gate_kernel = self.uniform("gate_kernel", self.units, 2 * self.units)
        self.candidate_kernel = self.uniform("candidate_kernel", self.units, self.units)
        self.bias = self.add_weight(shape=(3 * self.units,), initializer="zeros", name="bias")
        self.bias.assign(np.repeat([1.0, 1.0, 0.0], self.units))

    def _gates(self, sums: tf.Tensor, h: tf.Tensor, W_gates: tf.Tensor, W_h: tf.Tensor) -> States:
        gates, candidate = tf.split(sums, [2 * self.units, self.units], 1)
        update, reset = tf.split(tf.sigmoid(gates + product(h, W_gates)), 2, 1)
        candidate = tf.tanh(candidate + product(reset * h, W_h))
        return candidate + update * (h - candidate), update, reset, candidate

    def bind(self) -> Function:
        kernel, *recurrent = map(self.read, (self.kernel, self.gate_kernel, self.candidate_kernel))

        def step(inputs: Rows, states: States, parents: tf.Tensor | None = None) -> Any:
            sums = inputs.map(lambda e: plus_bias(product(e, kernel), self.bias))
            h = self._gates(sums, states[0], *recurrent)[0]
            return h, [h]

        return step

    def call(self, inputs: tf.Tensor, states: States) -> tuple[tf.Tensor, States]:
        return self.bind()(Rows(inputs), states)

    def unroll(self, inputs: tf.Tensor, sizes: tf.Tensor, states: States) -> tf.Tensor:
        """h_t for packed inputs [words, width], as `PeepholeLSTMCell.unroll`."""
        sums = plus_bias(product(inputs, self.read(self.kernel)), self.bias)

        @tf.custom_gradient
        def run(sums: tf.Tensor, h: tf.Tensor, *kernels: tf.Tensor) -> Any:
            weights = [tf.cast(kernel, self.precision) for kernel in kernels]
            outputs, saved = self._forward(sums, sizes, h, weights)
            return outputs, lambda d_outputs: self._backward(d_outputs, sizes, saved, weights)

        kernels = [tf.convert_to_tensor(w.value) for w in (self.gate_kernel, self.candidate_kernel)]
        return run(sums, states[0], *kernels)

    def _forward(
        self, sums: tf.Tensor, sizes: tf.Tensor, h: tf.Tensor, weights: States
    ) -> tuple[tf.Tensor, list[tf.TensorArray]]:
        steps, ends = tf.size(sizes), tf.cumsum(sizes)

        def step(t: tf.Tensor, h: tf.Tensor, arrays: list[tf.TensorArray]) -> Any:
            h = h[: sizes[t]]
            values = (*self._gates(sums[ends[t] - sizes[t] : ends[t]], h, *weights), h)
            return t + 1, values[0], [a.write(t, v) for a, v in zip(arrays, values, strict=True)]

        arrays = [step_array(steps, self.units) for _ in range(5)]
        outputs, *saved = ragged_loop(lambda t, *_: t < steps, step, (0, h, arrays))[-1]
        return outputs.concat(), saved

    def _backward(
        self, d_outputs: tf.Tensor, sizes: tf.Tensor, saved: list[tf.TensorArray], weights: States
    ) -> tuple[tf.Tensor, ...]:
        steps, ends = tf.size(sizes), tf.cumsum(sizes)
        (W_gates, W_h), ending = map(tf.transpose, weights), endings(sizes)

        def step(t: tf.Tensor, d_h: tf.Tensor, d_sums: tf.TensorArray) -> Any:
            update, reset, candidate, h = (array.read(t) for array in saved)
            d_h = tf.pad(d_h, [[0, ending[t]], [0, 0]])
            d_h += d_outputs[ends[t] - sizes[t] : ends[t]]
            d_candidate = tf.raw_ops.TanhGrad(y=candidate, dy=d_h * (1 - update))
            d_reset_h = product(d_candidate, W_h)
            d_update = tf.raw_ops.SigmoidGrad(y=update, dy=d_h * (h - candidate))
            d_gates = tf.concat([d_update, tf.raw_ops.SigmoidGrad(y=reset, dy=d_reset_h * h)], 1)
            d_h = d_h * update + d_reset_h * reset + product(d_gates, W_gates)
            return t - 1, d_h, d_sums.write(t, tf.concat([d_gates, d_candidate], 1))

        start = (steps - 1, tf.zeros([0, self.units]), step_array(steps, 3 * self.units))
        _, d_h, d_sums = ragged_loop(lambda t, *_: t >= 0, step, start)
        d_sums, reset, h = d_sums.concat(), saved[1].concat(), saved[3].concat()
        d_gates, d_candidate = tf.split(tf.cast(d_sums, W_h.dtype), [2 * self.units, self.units], 1)
        d_gate_kernel = product(h, d_gates, transpose_a=True)
        return d_sums, d_h, d_gate_kernel, product(reset * h, d_candidate, transpose_a=True)
