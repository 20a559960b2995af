"""The peephole LSTM: a plain cell for `keras.layers.RNN`, and its fast path over packed words."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_sglstm.layers.linear import (
    Function,
    ProductLayer,
    bind_product,
    plus_bias,
    product,
    register,
)
from tf_sglstm.layers.packing import Rows, States, endings, ragged_loop, step_array


class Gates(NamedTuple):
    i: tf.Tensor
    f: tf.Tensor
    candidate: tf.Tensor
    o: tf.Tensor
    C: tf.Tensor
    shown: tf.Tensor  # what the output gate lets through: C, or tanh(C)


@register
class PeepholeLSTMCell(ProductLayer):
    """The paper's cell, with diagonal peepholes. Gates are ordered i, f, candidate, o.

    `output_tanh=False` gives the printed h_t = o_t * C_t, and True gives TF-mRNN's o_t * tanh(C_t).
    """

    def __init__(self, units: int, output_tanh: bool = True, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.output_tanh = output_tanh
        self.state_size = [units, units]  # h, C
        self.output_size = units

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.uniform("kernel", input_shape[-1], 4 * self.units)  # W_*e
        self.recurrent_kernel = self.uniform("recurrent_kernel", self.units, 4 * self.units)  # W_*h
        self.peepholes = self.uniform("peepholes", 3, self.units)  # W_ic, W_fc, W_oc
        self.bias = self.add_weight(shape=(4 * self.units,), initializer="zeros", name="bias")
        self.bias.assign(np.repeat([0.0, 1.0, 0.0, 0.0], self.units))  # Start by remembering.

    def _gates(self, sums: tf.Tensor, previous: tf.Tensor, peepholes: States) -> Gates:
        i, f, candidate, o = tf.split(sums, 4, axis=1)
        W_ic, W_fc, W_oc = peepholes
        i = tf.sigmoid(i + W_ic * previous)
        f = tf.sigmoid(f + W_fc * previous)
        candidate = tf.tanh(candidate)
        C = f * previous + i * candidate
        o = tf.sigmoid(o + W_oc * C)
        return Gates(i, f, candidate, o, C, tf.tanh(C) if self.output_tanh else C)

    def bind(self) -> Function:
        W_e, W_h = (bind_product(self.read(w)) for w in (self.kernel, self.recurrent_kernel))
        peepholes = tf.unstack(self.peepholes)

        def step(inputs: Rows, states: States, parents: tf.Tensor | None = None) -> Any:
            sums = inputs.map(lambda e: plus_bias(W_e(e), self.bias))
            sums += Rows(states[0], parents).map(W_h)
            gates = self._gates(sums, states[1], peepholes)
            h = gates.o * gates.shown
            return h, [h, gates.C]

        return step

    def call(self, inputs: tf.Tensor, states: States) -> tuple[tf.Tensor, States]:
        sums = plus_bias(product(inputs, self.read(self.kernel)), self.bias)
        sums += product(states[0], self.read(self.recurrent_kernel))
        gates = self._gates(sums, states[1], tf.unstack(self.peepholes))
        h = gates.o * gates.shown
        return h, [h, gates.C]

    def unroll(self, inputs: tf.Tensor, sizes: tf.Tensor, states: States) -> tf.Tensor:
        """h_t for packed inputs [words, width]. Only the product with h is left in the loop."""
        sums = plus_bias(product(inputs, self.read(self.kernel)), self.bias)

        @tf.custom_gradient
        def run(
            sums: tf.Tensor, recurrent: tf.Tensor, peepholes: tf.Tensor, *states: tf.Tensor
        ) -> Any:
            weights = tf.cast(recurrent, self.precision), tf.unstack(peepholes)
            outputs, saved = self._forward(sums, sizes, states, *weights)
            return outputs, lambda d_outputs: self._backward(d_outputs, sizes, saved, *weights)

        weights = [tf.convert_to_tensor(w.value) for w in (self.recurrent_kernel, self.peepholes)]
        return run(sums, *weights, *states)

    def _forward(
        self, sums: tf.Tensor, sizes: tf.Tensor, states: States, W_h: tf.Tensor, peepholes: States
    ) -> tuple[tf.Tensor, list[tf.TensorArray]]:
        steps, ends, times_W_h = tf.size(sizes), tf.cumsum(sizes), bind_product(W_h)

        def step(t: tf.Tensor, h: tf.Tensor, C: tf.Tensor, arrays: list[tf.TensorArray]) -> Any:
            size, end = sizes[t], ends[t]
            h, C = h[:size], C[:size]
            gates = self._gates(sums[end - size : end] + times_W_h(h), C, peepholes)
            output = gates.o * gates.shown
            values = (output, h, C, *gates)
            written = [a.write(t, v) for a, v in zip(arrays, values, strict=True)]
            return t + 1, output, gates.C, written

        arrays = [step_array(steps, self.units) for _ in range(3 + len(Gates._fields))]
        outputs, *saved = ragged_loop(lambda t, *_: t < steps, step, (0, *states, arrays))[-1]
        return outputs.concat(), saved

    def _backward(
        self,
        d_outputs: tf.Tensor,
        sizes: tf.Tensor,
        saved: list[tf.TensorArray],
        W_h: tf.Tensor,
        peepholes: States,
    ) -> tuple[tf.Tensor, ...]:
        """Backpropagation through time, with one product for the recurrent weights' gradient."""
        steps, ends, ended = tf.size(sizes), tf.cumsum(sizes), endings(sizes)
        through_W_h, (W_ic, W_fc, W_oc) = bind_product(tf.transpose(W_h)), peepholes

        def step(t: tf.Tensor, d_h: tf.Tensor, d_C: tf.Tensor, d_peep: States, d_sums: Any) -> Any:
            size, end = sizes[t], ends[t]
            previous, i, f, candidate, o, C, shown = (array.read(t) for array in saved[1:])
            ending = [[0, ended[t]], [0, 0]]  # No gradient reaches a text from after its end.
            d_h = tf.pad(d_h, ending) + d_outputs[end - size : end]
            d_o = tf.raw_ops.SigmoidGrad(y=o, dy=d_h * shown)
            d_shown = tf.raw_ops.TanhGrad(y=shown, dy=d_h * o) if self.output_tanh else d_h * o
            d_C = tf.pad(d_C, ending) + d_shown + d_o * W_oc
            d_i = tf.raw_ops.SigmoidGrad(y=i, dy=d_C * candidate)
            d_f = tf.raw_ops.SigmoidGrad(y=f, dy=d_C * previous)
            d_candidate = tf.raw_ops.TanhGrad(y=candidate, dy=d_C * i)
            d_sum = tf.concat([d_i, d_f, d_candidate, d_o], 1)
            terms = (d_i * previous, d_f * previous, d_o * C)
            d_peep = [d + tf.reduce_sum(term, 0) for d, term in zip(d_peep, terms, strict=True)]
            d_C = d_C * f + d_i * W_ic + d_f * W_fc
            return t - 1, through_W_h(d_sum), d_C, d_peep, d_sums.write(t, d_sum)

        zeros, d_peep = tf.zeros([0, self.units]), [tf.zeros(self.units)] * 3
        start = (steps - 1, zeros, zeros, d_peep, step_array(steps, 4 * self.units))
        _, d_h, d_C, d_peep, d_sums = ragged_loop(lambda t, *_: t >= 0, step, start)
        d_sums = d_sums.concat()
        d_recurrent = product(saved[0].concat(), tf.cast(d_sums, W_h.dtype), transpose_a=True)
        return d_sums, d_recurrent, tf.stack(d_peep), d_h, d_C

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "output_tanh": self.output_tanh}
