"""Each layer against the equations in NumPy, and each fast path against the plain one."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_sglstm.layers.dropout import Dropout
from tf_sglstm.layers.gru import GRUCell
from tf_sglstm.layers.linear import bind_product
from tf_sglstm.layers.lstm import PeepholeLSTMCell
from tf_sglstm.layers.multimodal import GuidingInput, Multimodal
from tf_sglstm.layers.packing import Rows, pack
from tf_sglstm.layers.softmax import TiedSoftmax


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("f")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("output_tanh", [True, False])
def test_lstm_in_keras_rnn_follows_the_equations(output_tanh):
    cell, e = PeepholeLSTMCell(4, output_tanh, init_scale=0.7), normal(2, 5, 3)
    outputs = keras.layers.RNN(cell, return_sequences=True)(e)
    W_ie, W_fe, W_ce, W_oe = np.split(cell.kernel.numpy(), 4, 1)
    W_ih, W_fh, W_ch, W_oh = np.split(cell.recurrent_kernel.numpy(), 4, 1)
    (W_ic, W_fc, W_oc) = cell.peepholes.numpy()
    (b_i, b_f, b_c, b_o) = np.split(cell.bias.numpy(), 4)
    h = C = np.zeros((2, 4))
    for t in range(5):
        i = sigmoid(W_ic * C + h @ W_ih + e[:, t] @ W_ie + b_i)
        f = sigmoid(W_fc * C + h @ W_fh + e[:, t] @ W_fe + b_f)
        C = f * C + i * np.tanh(h @ W_ch + e[:, t] @ W_ce + b_c)
        o = sigmoid(W_oc * C + h @ W_oh + e[:, t] @ W_oe + b_o)
        h = o * (np.tanh(C) if output_tanh else C)
        close(outputs[:, t], h)


def test_gru_equals_keras_gru():
    cell = GRUCell(4, init_scale=0.7)
    theirs = keras.layers.GRU(4, reset_after=False)
    e = normal(2, 5, 3)
    ours = keras.layers.RNN(cell)(e)
    theirs.build(e.shape)
    recurrent = np.hstack([cell.gate_kernel.numpy(), cell.candidate_kernel.numpy()])
    theirs.set_weights([cell.kernel.numpy(), recurrent, cell.bias.numpy()])
    close(ours, theirs(e))


def test_multimodal_and_guiding_input_follow_the_equation():
    block, guiding = Multimodal(6, init_scale=1.0), GuidingInput(6, init_scale=1.0)
    photo, e, h, T = normal(2, 5), normal(2, 3), normal(2, 4), normal(2, 7)
    plain, guided = block([photo, e, h]), block([photo, e, h, guiding(T)])
    total = photo @ block.W_i.numpy() + e @ block.W_d.numpy() + h @ block.W_l.numpy()
    close(plain, 1.7159 * np.tanh(2 * total / 3))
    close(guided, 1.7159 * np.tanh(2 * (total + T @ guiding.W_t.numpy()) / 3))


@pytest.mark.parametrize("tied", [True, False])
def test_softmax_follows_the_equation(tied):
    layer, m = TiedSoftmax(9, 3, tied), normal(2, 3)
    layer.build(m.shape)
    layer.bias.assign(normal(9))
    close(layer(m), m @ (layer.W_e if tied else layer.kernel).numpy().T + normal(9))
    close(layer.embed([4]), layer.W_e.numpy()[[4]])


def test_layers_save_and_load_in_a_keras_model(tmp_path):
    inputs = e, photo, T = keras.Input((5, 3)), keras.Input((6,)), keras.Input((2,))
    h = keras.layers.RNN(PeepholeLSTMCell(4, output_tanh=False))(e)
    m = Multimodal(3)([photo, keras.layers.RNN(GRUCell(2))(e), h, GuidingInput(3)(T)])
    model = keras.Model(inputs, TiedSoftmax(9, 3)(m))
    values = (normal(2, 5, 3), normal(2, 6), normal(2, 2))
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras")(values), model(values)
    )


@pytest.mark.parametrize("lengths", [[3, 6, 1, 6, 4], [1]])
@pytest.mark.parametrize(
    "kind, options",
    [(PeepholeLSTMCell, {}), (PeepholeLSTMCell, {"output_tanh": False}), (GRUCell, {})],
)
def test_fast_path_has_the_plain_cells_outputs_and_gradients(kind, options, lengths):
    cell, packing = kind(4, init_scale=0.7, **options), pack(tf.constant(lengths))
    rnn, e = keras.layers.RNN(cell, return_sequences=True), tf.Variable(normal(len(lengths), 6, 3))
    first = [tf.Variable(normal(len(lengths), 4) + i) for i in range(len(cell.state_size))]
    rnn.build(e.shape)

    def plain():
        return tf.gather_nd(
            rnn(e * 1, initial_state=[state * 1 for state in first]), packing.places
        )

    def fast():
        states = [tf.gather(state, packing.order) for state in first]
        return cell.unroll(tf.gather_nd(e, packing.places), packing.sizes, states)

    def with_gradients(function):
        with tf.GradientTape() as tape:
            cost = tf.reduce_sum((h := function()) * normal(sum(lengths), 4))
        return h, *map(tf.convert_to_tensor, tape.gradient(cost, [e, *first, *cell.weights]))

    for ours, theirs in zip(
        tf.function(with_gradients, autograph=False)(fast), with_gradients(plain), strict=True
    ):
        close(ours, theirs)


@pytest.mark.parametrize("width", [5, 1024])
def test_spare_columns_change_no_product(width):
    close(
        bind_product(tf.constant(normal(3, width)))(normal(2, 3)), normal(2, 3) @ normal(3, width)
    )


def test_equal_rows_are_worked_once():
    labels, given = np.array([2, 0, 2, 2, 1, 0]), []
    values = normal(3, 4)[labels]
    close(Rows(values, labels).map(lambda rows: given.append(len(rows)) or 2 * rows), 2 * values)
    assert given == [3]


def test_dropout_keeps_its_share_and_depends_only_on_its_seed():
    seed, ones = tf.constant([1, 2], tf.int64), tf.ones([301, 101])
    dropout = Dropout(seed)
    first, second = dropout(ones, 0.3).numpy(), dropout(ones, 0.3).numpy()
    assert np.mean(first > 0) == pytest.approx(0.3, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert np.mean(first * second > 0) == pytest.approx(0.09, abs=0.01)
    assert (Dropout(seed)(ones, 0.3).numpy() == first).all()
